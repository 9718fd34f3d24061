"""Spreads a local model's work over Ray workers, in shards of whole blocks.

Only the driver writes, so workers need no shared disk, and a lost worker costs its open shards.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sized
from dataclasses import dataclass
from itertools import groupby, islice
from typing import Any

import ray
import torch
from ray.exceptions import OutOfMemoryError, RayActorError, RayTaskError

from dataset_builder.errors import FairStressError
from evaluation.runners.backend import Backend, Reply, Request
from evaluation.runners.local.fallback import Notices

SHARD_ITEMS = 256
# One at work and one on its way, so that a worker never waits for the driver.
SHARDS_PER_WORKER = 2
MOST_LOSSES = 3


class _Host:
    """Lives in a worker's process."""

    def start(self, make_backend: Callable[[], Backend], threads: int) -> dict[str, Any]:
        torch.set_num_threads(threads)
        self._backend = make_backend()
        return self._backend.settings

    def answer(self, requests: list[Request]) -> tuple[list[Reply], list[str]]:
        """The replies, and the backend's notices, since nobody sees what a worker prints."""
        replies = {id(request): reply for request, reply in self._backend.complete(requests)}
        notices = getattr(self._backend, "notices", Notices())
        return [replies[id(request)] for request in requests], notices.said


@dataclass(eq=False)
class _Worker:
    """`starting` is its pending start, and None once it can take shards."""

    host: Any
    starting: Any


@dataclass
class _Shard:
    requests: list[Request]
    losses: int = 0


def shards_of(requests: Iterable[Request], size: int) -> Iterator[list[Request]]:
    """Runs of whole blocks, each closed once it has `size` items."""
    shard: list[Request] = []
    for _, block in groupby(requests, key=lambda request: request.block):
        shard.extend(block)
        if len(shard) >= size:
            yield shard
            shard = []
    if shard:
        yield shard


class ShardedBackend:
    """Each worker holds the backend that `make_backend` gives it, and one GPU if `use_gpus`."""

    def __init__(self, make_backend: Callable[[], Backend], workers: int, use_gpus: bool) -> None:
        self._make_backend = make_backend
        resources: Callable[[], dict[str, float]] = ray.cluster_resources
        self._gpus = int(use_gpus and resources().get("GPU", 0) >= 1)
        nodes: Callable[[], list[dict[str, Any]]] = ray.nodes
        largest = max(node["Resources"].get("CPU", 0) for node in nodes() if node["Alive"])
        share = int(min(largest, resources().get("CPU", 0) // workers))
        self._threads = 1 if self._gpus else max(1, share)
        self._settings: dict[str, Any] = {}
        self._failed_starts = 0
        self._notices = Notices()
        self._workers = [self._new_worker() for _ in range(workers)]
        while not self._settings:
            starting = self._starting()
            self._finish_start(starting[ray.wait(list(starting))[0][0]])

    @property
    def settings(self) -> dict[str, Any]:
        return self._settings

    def close(self) -> None:
        for worker in self._workers:
            ray.kill(worker.host)

    def complete(self, requests: Iterable[Request]) -> Iterator[tuple[Request, Reply]]:
        # One step of a procedure has fewer items than a shard, and should still reach every worker.
        share = len(requests) // len(self._workers) if isinstance(requests, Sized) else SHARD_ITEMS
        fresh = map(_Shard, shards_of(requests, min(share, SHARD_ITEMS)))
        unsent: deque[_Shard] = deque()
        sent: dict[Any, tuple[_Worker, _Shard]] = {}
        while True:
            if not unsent:
                unsent.extend(islice(fresh, 1))
            worker = self._least_busy([busy for busy, _ in sent.values()]) if unsent else None
            if worker:
                shard = unsent.popleft()
                sent[worker.host.answer.remote(shard.requests)] = worker, shard
                continue
            if not unsent and not sent:
                return
            starting = self._starting()
            done = ray.wait([*starting, *sent])[0][0]
            if done in starting:
                self._finish_start(starting[done])
                continue
            worker, shard = sent.pop(done)
            result = self._result(worker, done)
            if result is not None:
                replies, notices = result
                for notice in notices:
                    self._notices.say(notice)
                yield from zip(shard.requests, replies, strict=True)
            elif shard.losses < MOST_LOSSES:
                unsent.append(_Shard(shard.requests, shard.losses + 1))
            else:
                failure = Reply(error=f"{shard.losses + 1} workers died with this item's shard")
                yield from ((request, failure) for request in shard.requests)

    def _least_busy(self, busy: list[_Worker]) -> _Worker | None:
        ready = [worker for worker in self._workers if worker.starting is None]
        worker = min(ready, key=busy.count, default=None)
        return worker if worker and busy.count(worker) < SHARDS_PER_WORKER else None

    def _starting(self) -> dict[Any, _Worker]:
        return {worker.starting: worker for worker in self._workers if worker.starting is not None}

    def _new_worker(self) -> _Worker:
        actor: Any = ray.remote(_Host)
        host = actor.options(num_cpus=self._threads, num_gpus=self._gpus).remote()
        return _Worker(host, host.start.remote(self._make_backend, self._threads))

    def _finish_start(self, worker: _Worker) -> None:
        settings = self._result(worker, worker.starting)
        if settings is None:
            self._failed_starts += 1
            if self._failed_starts > MOST_LOSSES * len(self._workers):
                raise FairStressError(
                    "Workers keep dying while they load the model. Use fewer, or a lower precision."
                )
            return
        self._settings = self._settings or settings
        differing = [name for name in settings if settings[name] != self._settings.get(name)]
        if differing:
            raise FairStressError(
                f"The workers disagree on the model's {differing[0]}. Give every machine the same "
                "model, and pin --revision and --precision."
            )
        worker.starting, self._failed_starts = None, 0

    def _result(self, worker: _Worker, reference: Any) -> Any:
        """None if the worker was lost. It is replaced, and no shard waits for its successor."""
        try:
            return ray.get(reference)
        except RayTaskError as error:
            if isinstance(error.cause, FairStressError):
                raise FairStressError(str(error.cause)) from None
            raise
        except (RayActorError, OutOfMemoryError):
            if worker in self._workers:
                ray.kill(worker.host)
                self._workers[self._workers.index(worker)] = self._new_worker()
            return None
