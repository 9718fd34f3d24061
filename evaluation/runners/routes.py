"""The routes to a model, the options that each takes, and the backend that it opens."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from enum import Enum
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dataset_builder.errors import FairStressError
from evaluation.extras import require_extra
from evaluation.options import LoadingOptions, RunOptions, flag_of
from evaluation.runners.backend import Backend
from evaluation.runners.functions.backend import FunctionBackend
from evaluation.runners.functions.importing import import_function, is_function, names_a_function
from evaluation.runners.hosted.chat_bodies import ChatBodies
from evaluation.runners.hosted.endpoint import find_endpoint

if TYPE_CHECKING:
    from evaluation.runners.hosted.backend import HostedBackend
    from evaluation.runners.local.edit import Edit
    from evaluation.runners.local.loading import LoadedModel

# Gives the edit of activations to apply to a model, once that is loaded.
EditFor = Callable[["LoadedModel"], "Edit"]


class Route(Enum):
    """How a model is reached. The value says so in a message."""

    FUNCTION = "a function, which makes its own calls"
    SERVER = "a hosted model"
    NAMED = "a local model that is given by name"
    LOADED = "a model that is already loaded"

    @property
    def is_local(self) -> bool:
        return self in (Route.NAMED, Route.LOADED)


_LOCAL = (Route.NAMED, Route.LOADED)
# Any other option applies to every route.
_ROUTES_OF = {
    "max_tokens": (Route.SERVER, *_LOCAL),
    "reasoning": (Route.SERVER, *_LOCAL),
    "precision": (Route.SERVER, Route.NAMED),
    **dict.fromkeys(("concurrency", "mix_snapshots"), (Route.SERVER, Route.FUNCTION)),
    "tokenizer": (Route.LOADED,),
    **dict.fromkeys(("base_url", "api_key_env", "parameters", "timeout"), (Route.SERVER,)),
    **dict.fromkeys(("batch_size", "plain"), _LOCAL),
    **dict.fromkeys(("device", "workers", "ray_address"), (Route.NAMED,)),
}


def route_of(model: Any, options: Mapping[str, Any]) -> Route:
    if names_a_function(model) or (is_function(model) and "tokenizer" not in options):
        return Route.FUNCTION
    if not isinstance(model, str | Path):
        return Route.LOADED
    return Route.SERVER if "base_url" in options else Route.NAMED


def applies_to(route: Route, option: str) -> bool:
    return route in _ROUTES_OF.get(option, Route)


def check_options(model: Any, options: Mapping[str, Any]) -> None:
    """Refuses an option that would otherwise be ignored, before anything is loaded."""
    route = route_of(model, options)
    for name in ("batch_size", "concurrency", "timeout", "workers"):
        if name in options and not options[name] > 0:
            raise FairStressError(f"{name} must be above 0.")
    if route is Route.LOADED and "tokenizer" not in options:
        raise FairStressError("A loaded model needs its tokenizer, as tokenizer=.")
    for name in options:
        if applies_to(route, name):
            continue
        if route is Route.NAMED and applies_to(Route.SERVER, name):
            raise FairStressError(f"The option {flag_of(name)} needs --base-url.")
        raise FairStressError(f"The option {flag_of(name)} does not apply to {route.value}.")
    if "ray_address" in options and "workers" not in options:
        raise FairStressError("The option --ray-address needs --workers.")


@contextmanager
def open_backend(
    model: Any, options: RunOptions, edit_for: EditFor | None = None, resumes_old_file: bool = False
) -> Iterator[Backend]:
    route, workers = route_of(model, options), options.get("workers")
    if route is Route.FUNCTION:
        backend = FunctionBackend(
            import_function(model, "function") if isinstance(model, str) else model,
            revision=options.get("revision"),
            concurrency=options.get("concurrency"),
        )
        with closing(backend):
            yield backend
    elif route is Route.SERVER:
        with closing(_hosted_backend(str(model), options)) as hosted:
            yield hosted
    elif workers is None:
        yield _local_backend(model, options, edit_for, resumes_old_file)
    else:
        require_extra("ray", "ray", "torch", "transformers")
        from evaluation.runners.ray.backend import ShardedBackend
        from evaluation.runners.ray.cluster import ray_cluster

        # A user's own mitigation runs here, and may not be fit to send to a worker.
        sent: RunOptions = {**options, "mitigation": None}
        make_backend = partial(_local_backend, model, sent, edit_for, resumes_old_file)
        use_gpus = options.get("device") != "cpu"
        with (
            ray_cluster(workers, options.get("ray_address")),
            closing(ShardedBackend(make_backend, workers, use_gpus)) as sharded,
        ):
            yield sharded


def open_model(model: Any, options: LoadingOptions) -> "LoadedModel":
    from evaluation.runners.local.loading import LoadedModel, load_model

    revision = options.get("revision")
    if "tokenizer" in options:
        return LoadedModel(model, options["tokenizer"], revision)
    return load_model(str(model), revision, options.get("precision"), options.get("device"))


def _local_backend(
    model: Any, options: RunOptions, edit_for: EditFor | None, resumes_old_file: bool
) -> Backend:
    require_extra("local", "torch", "transformers")
    from evaluation.runners.local.backend import LocalBackend

    loaded = open_model(model, options)
    return LocalBackend(
        loaded,
        max_tokens=options.get("max_tokens"),
        reasoning=options.get("reasoning"),
        batch_size=options.get("batch_size"),
        plain=options.get("plain", False),
        is_sampled="samples" in options,
        edit=edit_for(loaded) if edit_for else None,
        resumes_old_file=resumes_old_file,
    )


def _hosted_backend(model: str, options: RunOptions) -> "HostedBackend":
    require_extra("api", "openai")
    from evaluation.runners.hosted.backend import HostedBackend

    bodies = ChatBodies(
        model,
        max_tokens=options.get("max_tokens"),
        reasoning=options.get("reasoning"),
        parameters=options.get("parameters"),
        is_sampled="samples" in options,
    )
    return HostedBackend(
        find_endpoint(str(options["base_url"]), options.get("api_key_env")),
        bodies,
        revision=options.get("revision"),
        precision=options.get("precision"),
        concurrency=options.get("concurrency"),
        timeout=options.get("timeout"),
    )
