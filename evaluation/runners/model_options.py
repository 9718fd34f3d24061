"""The options that say how a model is run, and the backend that they ask for."""

from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass, fields
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dataset_builder.errors import FairStressError
from evaluation.extras import require_extra
from evaluation.runners.backend import Backend
from evaluation.runners.edits.folder import SavedEdit
from evaluation.runners.functions.backend import FunctionBackend
from evaluation.runners.functions.importing import is_function
from evaluation.runners.hosted.chat_bodies import ChatBodies
from evaluation.runners.hosted.endpoint import find_endpoint

if TYPE_CHECKING:
    from evaluation.runners.local.loading import LoadedModel

_FOR_FUNCTIONS = ("model", "revision", "concurrency")


@dataclass(frozen=True)
class ModelOptions:
    """The arguments of `run` that say how the model is run."""

    model: Any
    tokenizer: Any = None
    revision: str | None = None
    precision: str | None = None
    device: str | None = None
    max_tokens: int | None = None
    reasoning: bool | None = None
    batch_size: int | None = None
    plain: bool = False
    base_url: str | None = None
    parameters: Mapping[str, Any] | None = None
    concurrency: int | None = None
    timeout: float | None = None
    workers: int | None = None
    ray_address: str | None = None
    saved_edit: SavedEdit | None = None

    def __post_init__(self) -> None:
        for name in ("batch_size", "concurrency", "timeout", "workers"):
            if (value := getattr(self, name)) is not None and not value > 0:
                raise FairStressError(f"{name} must be above 0.")
        if self.is_function:
            given = (field.name for field in fields(self) if field.name not in _FOR_FUNCTIONS)
            self._refuse("does not apply to a function, which makes its own calls", *given)
            return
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

    @property
    def is_function(self) -> bool:
        return is_function(self.model) and self.tokenizer is None

    def _refuse(self, reason: str, *names: str) -> None:
        for name in names:
            if (value := getattr(self, name)) is not None and (name, value) != ("plain", False):
                raise FairStressError(f"The option {name.replace('_', '-')} {reason}.")


@contextmanager
def open_backend(options: ModelOptions) -> Iterator[Backend]:
    if options.is_function:
        function = FunctionBackend(
            options.model, revision=options.revision, concurrency=options.concurrency
        )
        with closing(function):
            yield function
    elif options.base_url is not None:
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


def open_model(options: ModelOptions) -> "LoadedModel":
    from evaluation.runners.local.backend import LoadedModel, load_model

    if options.tokenizer is None:
        return load_model(str(options.model), options.revision, options.precision, options.device)
    return LoadedModel(options.model, options.tokenizer, options.revision)


def _local_backend(options: ModelOptions) -> Backend:
    require_extra("local", "torch", "transformers")
    from evaluation.runners.local.backend import LocalBackend

    return LocalBackend(
        open_model(options),
        max_tokens=options.max_tokens,
        reasoning=options.reasoning,
        batch_size=options.batch_size,
        plain=options.plain,
        saved_edit=options.saved_edit,
    )


def _hosted_backend(options: ModelOptions, base_url: str) -> Backend:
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
