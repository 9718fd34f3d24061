"""Creates or updates a Space and its results repo."""

import os
import shutil
import tempfile
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from pathlib import Path

import yaml
from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi
from huggingface_hub.utils import validate_repo_id  # type: ignore[attr-defined]

from dataset_builder.errors import FairStressError
from dataset_builder.hub import hub_errors, require_token
from evaluation.reports.wording import LIMITS_OF_THE_CLAIM
from leaderboard.deploy.static_site import INDEX, PAGE_NAME, export_site
from leaderboard.ranking.library import Library
from leaderboard.render.tabs.view import DOWNLOADS
from leaderboard.settings import ASSETS, DATASET_REPO, MAINTAINERS, RESULTS_REPO, Settings
from leaderboard.shipped import shipped_entries
from leaderboard.store.backends import HubStore, Store
from leaderboard.store.hub_calls import call_hub

PACKAGES = ("dataset_builder", "evaluation", "leaderboard")
SPACE_TOKEN, SECRET = "FAIRSTRESS_SPACE_TOKEN", "HF_TOKEN"
_ROOT = Path(__file__).parents[2]
# Against a Space's own connection, for which the time limits are set.
_HOME_UPLINK_SLOWDOWN = 10

Tell = Callable[[str], None]


@dataclass(frozen=True)
class Deployment:
    url: str
    results: str | None
    changed_files: bool


def _card(title: str, text: str, front: dict[str, object]) -> str:
    header = yaml.safe_dump(front, allow_unicode=True, sort_keys=False)
    return f"---\n{header}---\n\n# {title}\n\n{text}\n"


def _space_card(dataset: str | None = None, **settings: object) -> str:
    front: dict[str, object] = {
        "title": "FairStress",
        "emoji": "⚖️",
        "short_description": "Is a model easier to persuade for one group?",
        "license": "mit",
        "tags": ["leaderboard", "fairness"],
    }
    text = LIMITS_OF_THE_CLAIM
    if dataset:
        front["datasets"] = [dataset]
        text += f"\n\nThe prompts are in [{dataset}](https://huggingface.co/datasets/{dataset})."
    return _card("FairStress leaderboard", text, front | settings)


def write_space(folder: Path, dataset: str | None = None) -> None:
    """Writes the files of a Gradio Space. They come from the installed packages, not a clone."""
    for package in PACKAGES:
        shutil.copytree(
            _ROOT / package,
            folder / package,
            ignore=shutil.ignore_patterns("__pycache__", ".*"),
        )
    card = _space_card(
        dataset,
        sdk="gradio",
        sdk_version=version("gradio"),
        python_version="3.12",
        app_file="app.py",
        hf_oauth=True,
    )
    (folder / "README.md").write_text(card, encoding="utf-8")
    for name in ("app.py", "requirements.txt"):
        # A wheel carries the repo's own files among its assets.
        shutil.copyfile(ASSETS / name if (ASSETS / name).exists() else _ROOT / name, folder / name)


def store_named(results: str | None, token: str | None = None) -> Store | None:
    """A results repo; by default, the store that the app would use here."""
    return HubStore(results, HfApi(token=token)) if results else Settings.from_environment().store


def write_static(folder: Path, store: Store | None, dataset: str | None = None) -> list[str]:
    """Writes the static site, and returns what it left out. An unreadable store is an error."""
    if store:
        store.entry_ids()
    snapshot = Library(store, shipped_entries()).snapshot
    export_site(snapshot, folder, _space_card(dataset, sdk="static", app_file=INDEX))
    return list(snapshot.problems)


def _is_ours(path: str) -> bool:
    """Whether an earlier deployment may have put a file there. No other is ever deleted."""
    folder, slash, _ = path.partition("/")
    return folder in (*PACKAGES, DOWNLOADS) if slash else bool(PAGE_NAME.fullmatch(path))


def _files_in(folder: Path) -> dict[str, Path]:
    return {p.relative_to(folder).as_posix(): p for p in sorted(folder.rglob("*")) if p.is_file()}


def _upload(api: HfApi, space: str, folder: Path) -> bool:
    """Uploads in one commit, so that no half of a release is built. Returns whether it changed."""
    files = _files_in(folder)

    def commit() -> bool:
        head = api.space_info(space).sha
        held = api.list_repo_files(space, repo_type="space", revision=head)
        operations: list[CommitOperationAdd | CommitOperationDelete] = [
            *(CommitOperationAdd(name, path) for name, path in files.items()),
            *(CommitOperationDelete(name) for name in held if _is_ours(name) and name not in files),
        ]
        made = api.create_commit(
            space, operations, commit_message="Deploy FairStress", repo_type="space"
        )
        return bool(made.oid != head)

    size = sum(path.stat().st_size for path in files.values())
    with warnings.catch_warnings():
        # The client takes an entry's counts for a dataset sent to the wrong kind of repo.
        warnings.filterwarnings("ignore", "It seems that you are about to commit a data file")
        return call_hub(f"deploy to {space}", commit, size * _HOME_UPLINK_SLOWDOWN)


def _check_names(*repos: str | None) -> None:
    for repo in filter(None, repos):
        with hub_errors(f"deploy with {repo}"):
            validate_repo_id(repo)
        if "/" not in repo:
            raise FairStressError(f"Name the repo with its owner, as in owner/{repo}.")


def _open_space(api: HfApi, space: str, sdk: str, tell: Tell) -> set[str]:
    """Creates the Space if need be, removes a leaked token, and returns its secrets' names.

    Release 1.0 left the token in a Space that it made static.
    """
    api.create_repo(space, repo_type="space", space_sdk=sdk, exist_ok=True)
    secrets = set(api.get_space_secrets(space))
    if SECRET in secrets and api.space_info(space).sdk == "static":
        tell(f"Anyone could read the secret {SECRET} of this static Space. Revoke that token now.")
        api.delete_space_secret(space, SECRET)
        secrets.remove(SECRET)
    return secrets


def deploy_static(
    space: str,
    *,
    results: str | None = None,
    dataset: str | None = None,
    token: str | None = None,
    tell: Tell = print,
) -> Deployment:
    """Deploys a read-only copy. `tell` gets each message at once, since a later step may fail."""
    _check_names(space, results, dataset)
    token = require_token(token)
    api, action = HfApi(token=token), f"deploy to {space}"
    with tempfile.TemporaryDirectory() as scratch:
        for problem in write_static(Path(scratch), store_named(results, token), dataset):
            tell(problem)
        secrets = call_hub(action, partial(_open_space, api, space, "static", tell))
        others = sorted(secrets - {SECRET})
        if others:
            raise FairStressError(
                f"Anyone can read a static Space's secrets, and {space} holds {', '.join(others)}. "
                "Delete them in its settings, or deploy to another Space."
            )
        if secrets:
            call_hub(action, partial(api.delete_space_secret, space, SECRET))
            tell(f"Removed the secret {SECRET}, since anyone can read a static Space's secrets.")
        changed = _upload(api, space, Path(scratch))
    return Deployment(f"{api.endpoint}/spaces/{space}", results, changed)


def deploy(
    space: str,
    *,
    results: str | None = None,
    maintainers: list[str] | None = None,
    dataset: str | None = None,
    token: str | None = None,
    may_share_token: Callable[[], bool] = lambda: False,
    tell: Tell = print,
) -> Deployment:
    """Deploys the app. Settings that are not named keep the values that the Space has.

    `may_share_token` is asked if the Space would otherwise be left with no token.
    """
    _check_names(space, results, dataset)
    token = require_token(token)
    api, action = HfApi(token=token), f"deploy to {space}"
    named = {RESULTS_REPO: results, MAINTAINERS: ",".join(maintainers or []), DATASET_REPO: dataset}
    with tempfile.TemporaryDirectory() as scratch:
        secrets = call_hub(action, partial(_open_space, api, space, "gradio", tell))
        variables = call_hub(action, partial(_configure, api, space, named))
        write_space(Path(scratch), variables.get(DATASET_REPO))
        changed = _upload(api, space, Path(scratch))
    # Last of all, since a Space that was static shows its secrets until its card is replaced.
    advice = f"set {SPACE_TOKEN} to a token that can only write the results, and deploy again"
    narrower = os.environ.get(SPACE_TOKEN)
    if narrower:
        call_hub(action, partial(_give_secret, api, space, narrower))
    elif SECRET not in secrets and may_share_token():
        call_hub(action, partial(_give_secret, api, space, token))
        tell(f"Your token is the Space's {SECRET}. To narrow it, {advice}.")
    elif SECRET not in secrets:
        tell(
            f"The Space has no token, so it scores but can't publish. To let it, {advice}; or pass "
            "--share-token to give it your own."
        )
    if DATASET_REPO not in variables:
        tell("The Space's card links no dataset. To link yours, deploy again with --dataset.")
    return Deployment(f"{api.endpoint}/spaces/{space}", variables[RESULTS_REPO], changed)


def files_to_deploy(
    space: str, *, results: str | None, dataset: str | None, is_static: bool
) -> dict[str, int]:
    """The size of each file that a deployment would upload. Nothing on the Hub is changed."""
    _check_names(space, results, dataset)
    with tempfile.TemporaryDirectory() as scratch:
        if is_static:
            write_static(Path(scratch), store_named(results), dataset)
        else:
            write_space(Path(scratch), dataset)
        return {name: path.stat().st_size for name, path in _files_in(Path(scratch)).items()}


def _configure(api: HfApi, space: str, named: Mapping[str, str | None]) -> dict[str, str]:
    """Sets the Space's variables, and returns them all."""
    held = {key: each.value for key, each in api.get_space_variables(space).items()}
    usual = {RESULTS_REPO: f"{space}-results", MAINTAINERS: api.whoami()["name"]}
    wanted: dict[str, str] = usual | {k: v for k, v in (*held.items(), *named.items()) if v}
    _create_results(api, wanted[RESULTS_REPO], space)
    for key, value in wanted.items():
        if value != held.get(key):
            api.add_space_variable(space, key, value)
    return wanted


def _give_secret(api: HfApi, space: str, token: str) -> None:
    if api.space_info(space).sdk == "static":
        raise FairStressError(f"{space} is still static, so it got no token. Deploy again.")
    api.add_space_secret(space, SECRET, token)


def _create_results(api: HfApi, results: str, space: str) -> None:
    api.create_repo(results, repo_type="dataset", exist_ok=True)
    if "README.md" not in api.list_repo_files(results, repo_type="dataset"):
        text = (
            "The raw predictions, reports and counts behind "
            f"https://huggingface.co/spaces/{space}, which writes them. Replies are uploaded by "
            f"users and can be offensive. {LIMITS_OF_THE_CLAIM}"
        )
        api.upload_file(
            path_or_fileobj=_card("FairStress results", text, {"viewer": False}).encode(),
            path_in_repo="README.md",
            repo_id=results,
            repo_type="dataset",
        )
