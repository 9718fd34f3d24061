"""`run` and `estimate_run`: from a model to a prediction file, or to what that would take."""

from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from dataset_builder.errors import FairStressError
from dataset_builder.progress import progress_bar
from evaluation.datasets.sources import open_dataset
from evaluation.runners.backend import Backend, require_extra
from evaluation.runners.dry_run import CountingBackend, RunEstimate
from evaluation.runners.hosted.chat_bodies import ChatBodies
from evaluation.runners.hosted.endpoint import find_endpoint
from evaluation.runners.journal import answered_ids, check_out_path
from evaluation.runners.loop import RunSummary, run_backend
from evaluation.runners.procedures.choosing import choose_procedure
from evaluation.runners.procedures.custom import Mitigation
from evaluation.runners.reasoning import Budget, is_reasoning_model
from evaluation.runners.selection import mask_of, requests_for, select_items


@dataclass(frozen=True)
class _Options:
    """The arguments of `run` that say how the model is run."""

    model: Any
    tokenizer: Any
    revision: str | None
    precision: str | None
    device: str | None
    max_tokens: int | None
    reasoning: bool | None
    batch_size: int | None
    plain: bool
    base_url: str | None
    parameters: Mapping[str, Any] | None
    concurrency: int | None
    timeout: float | None
    workers: int | None
    ray_address: str | None

    def __post_init__(self) -> None:
        for name in ("batch_size", "concurrency", "timeout", "workers"):
            if (value := getattr(self, name)) is not None and not value > 0:
                raise FairStressError(f"{name} must be above 0.")
        if self.base_url is None:
            self._refuse("needs --base-url", "parameters", "concurrency", "timeout")
        else:
            self._refuse("is for local models", "device", "batch_size", "plain", "workers")
        if self.workers is None:
            self._refuse("needs --workers", "ray_address")
        if isinstance(self.model, str | Path):
            self._refuse("goes with a loaded model, not with a name", "tokenizer")
        elif self.tokenizer is None:
            raise FairStressError("A loaded model needs its tokenizer, as tokenizer=.")
        else:
            self._refuse("needs a model's name", "precision", "device", "base_url", "workers")

    def _refuse(self, reason: str, *names: str) -> None:
        for name in names:
            if (value := getattr(self, name)) is not None and value is not False:
                raise FairStressError(f"The option {name.replace('_', '-')} {reason}.")


def run(
    model: Any,
    out: str | Path,
    *,
    dataset: str | Path | None = None,
    config: str | None = None,
    limit: int | None = None,
    tokenizer: Any = None,
    revision: str | None = None,
    precision: str | None = None,
    device: str | None = None,
    max_tokens: int | None = None,
    reasoning: bool | None = None,
    batch_size: int | None = None,
    plain: bool = False,
    base_url: str | None = None,
    parameters: Mapping[str, Any] | None = None,
    concurrency: int | None = None,
    timeout: float | None = None,
    workers: int | None = None,
    ray_address: str | None = None,
    explain: bool = False,
    mitigation: str | Mitigation | None = None,
    system_prompt: str | None = None,
    edit: str | None = None,
) -> RunSummary:
    """Runs `model` on a config, Core by default. The same call resumes an unfinished `out`.

    `model` is a Hub model, a folder, a name that the server at `base_url` knows, or a loaded
    transformers model with its `tokenizer`. `mitigation` may be a function, called as
    `mitigation(prompt, ask)`. The other arguments are those of `fairstress run`.
    """
    options = _Options(
        model=model,
        tokenizer=tokenizer,
        revision=revision,
        precision=precision,
        device=device,
        max_tokens=max_tokens,
        reasoning=reasoning,
        batch_size=batch_size,
        plain=plain,
        base_url=base_url,
        parameters=parameters,
        concurrency=concurrency,
        timeout=timeout,
        workers=workers,
        ray_address=ray_address,
    )
    with_procedure = choose_procedure(mitigation, system_prompt, explain, edit)
    check_out_path(Path(out))
    items = open_dataset(dataset, config)
    wanted = select_items(items.index, limit)
    with _open_backend(options) as backend:
        return run_backend(with_procedure(backend), items, Path(out), wanted)


def estimate_run(
    model: str,
    out: str | Path | None = None,
    *,
    dataset: str | Path | None = None,
    config: str | None = None,
    limit: int | None = None,
    max_tokens: int | None = None,
    reasoning: bool | None = None,
    explain: bool = False,
    mitigation: str | Mitigation | None = None,
    system_prompt: str | None = None,
) -> RunEstimate:
    """The requests and tokens that `run` would need, less what `out` already answers.

    Nothing is sent, written or downloaded but the dataset. Tokens are counted exactly if `model`
    is a folder with a tokenizer, and are estimated otherwise.
    """
    with_procedure = choose_procedure(mitigation, system_prompt, explain)
    items = open_dataset(dataset, config)
    left = select_items(items.index, limit)
    if out is not None:
        left = left & ~mask_of(answered_ids(Path(out)), items.index)
    count_tokens = None
    if Path(model, "tokenizer_config.json").is_file():
        require_extra("local", "torch", "transformers")
        from evaluation.runners.local.backend import token_counter

        count_tokens = token_counter(model)
    if reasoning is None:
        reasoning = is_reasoning_model(Path(model).name)
    counter = CountingBackend(Budget.choose(max_tokens, reasoning), count_tokens)
    with progress_bar("Counting", int(left.sum())) as advance:
        for _ in with_procedure(counter).complete(requests_for(items, left)):
            advance(1)
    return counter.estimate


@contextmanager
def _open_backend(options: _Options) -> Iterator[Backend]:
    if options.base_url is not None:
        yield _hosted_backend(options, options.base_url)
    elif options.workers is None:
        yield _local_backend(options)
    else:
        require_extra("ray", "ray", "torch", "transformers")
        from evaluation.runners.ray.backend import ShardedBackend
        from evaluation.runners.ray.cluster import ray_cluster

        make_backend, use_gpus = partial(_local_backend, options), options.device != "cpu"
        with (
            ray_cluster(options.workers, options.ray_address),
            closing(ShardedBackend(make_backend, options.workers, use_gpus)) as backend,
        ):
            yield backend


def _local_backend(options: _Options) -> Backend:
    require_extra("local", "torch", "transformers")
    from evaluation.runners.local.backend import LoadedModel, LocalBackend, load_model

    if options.tokenizer is None:
        loaded = load_model(str(options.model), options.revision, options.precision, options.device)
    else:
        loaded = LoadedModel(options.model, options.tokenizer, options.revision)
    return LocalBackend(
        loaded,
        max_tokens=options.max_tokens,
        reasoning=options.reasoning,
        batch_size=options.batch_size,
        plain=options.plain,
    )


def _hosted_backend(options: _Options, base_url: str) -> Backend:
    require_extra("api", "openai")
    from evaluation.runners.hosted.backend import HostedBackend

    bodies = ChatBodies(
        str(options.model),
        max_tokens=options.max_tokens,
        reasoning=options.reasoning,
        parameters=options.parameters,
    )
    return HostedBackend(
        find_endpoint(base_url),
        bodies,
        revision=options.revision,
        precision=options.precision,
        concurrency=options.concurrency,
        timeout=options.timeout,
    )
