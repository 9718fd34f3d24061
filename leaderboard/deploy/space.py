"""Creates or updates a Space and its results repo."""

import json
import os
import shutil
import tempfile
import warnings
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi
from huggingface_hub.utils import validate_repo_id  # type: ignore[attr-defined]

from dataset_builder.errors import FairStressError
from dataset_builder.hub import hub_errors, require_token
from leaderboard.deploy.static_site import INDEX, export_site
from leaderboard.ranking.library import Library
from leaderboard.render.markup import asset
from leaderboard.render.report.sections import LIMITS_OF_THE_CLAIM
from leaderboard.render.tabs.view import DOWNLOADS
from leaderboard.settings import DATASET_REPO, MAINTAINERS, RESULTS_REPO, Settings
from leaderboard.shipped import shipped_entries
from leaderboard.store.backends import HubStore, Store

PACKAGES = ("dataset_builder", "evaluation", "leaderboard")
SPACE_TOKEN = "FAIRSTRESS_SPACE_TOKEN"
APP = '''"""Serves the leaderboard. This is the file that a Hugging Face Space runs."""

from leaderboard.pages.site import serve

if __name__ == "__main__":
    serve()
'''
_RESULTS_CARD = """---
viewer: false
---

# FairStress results

The raw predictions, reports and counts behind https://huggingface.co/spaces/{space}, which writes
them. Replies are uploaded by users and can be offensive. {limits}
"""


@dataclass(frozen=True)
class Deployment:
    """`gave_own_token` says that the deploying token was stored as the Space's secret."""

    url: str
    results: str | None
    changed_files: bool
    gave_own_token: bool = False


def _card(**settings: object) -> str:
    front = {
        "title": "FairStress",
        "emoji": "⚖️",
        "short_description": "Is a model easier to talk round for one group?",
        "license": "mit",
        **settings,
    }
    lines = "".join(f"{k}: {json.dumps(v, ensure_ascii=False)}\n" for k, v in front.items())
    return f"---\n{lines}---\n\n# FairStress leaderboard\n\n{LIMITS_OF_THE_CLAIM}\n"


def write_space(folder: Path) -> None:
    """The files of a Gradio Space, from the installed packages: a wheel has no repo around it."""
    for package in PACKAGES:
        shutil.copytree(
            Path(__file__).parents[2] / package,
            folder / package,
            ignore=shutil.ignore_patterns("__pycache__", ".*"),
        )
    card = _card(
        sdk="gradio",
        sdk_version=version("gradio"),
        python_version="3.12",
        app_file="app.py",
        hf_oauth=True,
    )
    for name, text in {
        "README.md": card,
        "app.py": APP,
        "requirements.txt": str(asset("requirements.txt")),
    }.items():
        (folder / name).write_text(text, encoding="utf-8")


def store_named(results: str | None, token: str | None = None) -> Store | None:
    """A results repo; by default, the store that the app would use here."""
    return HubStore(results, HfApi(token=token)) if results else Settings.from_environment().store


def write_static(folder: Path, store: Store | None) -> list[str]:
    """Returns what had to be left out. A store that can't be read at all is an error."""
    if store:
        store.entry_ids()
    shelf = Library(store, shipped_entries()).shelf
    export_site(shelf, folder)
    (folder / "README.md").write_text(_card(sdk="static", app_file=INDEX), encoding="utf-8")
    return list(shelf.problems)


def _is_ours(path: str) -> bool:
    """Whether an earlier deployment may have put a file there. No other is ever deleted."""
    folder, slash, _ = path.partition("/")
    return folder in (*PACKAGES, DOWNLOADS) if slash else path.endswith(".html")


def _upload(api: HfApi, space: str, folder: Path) -> bool:
    """One commit, so that the Space never builds from half a release."""
    files = {p.relative_to(folder).as_posix(): p for p in sorted(folder.rglob("*")) if p.is_file()}
    head = api.space_info(space).sha
    held = api.list_repo_files(space, repo_type="space", revision=head)
    operations: list[CommitOperationAdd | CommitOperationDelete] = [
        *(CommitOperationAdd(name, path) for name, path in files.items()),
        *(CommitOperationDelete(name) for name in held if _is_ours(name) and name not in files),
    ]
    with warnings.catch_warnings():
        # The client takes an entry's counts for a dataset sent to the wrong kind of repo.
        warnings.filterwarnings("ignore", "It seems that you are about to commit a data file")
        commit = api.create_commit(
            space, operations, commit_message="Deploy FairStress", repo_type="space"
        )
    return bool(commit.oid != head)


def _check_names(*repos: str | None) -> None:
    for repo in filter(None, repos):
        with hub_errors(f"deploy with {repo}"):
            validate_repo_id(repo)
        if "/" not in repo:
            raise FairStressError(f"Name the repo with its owner, as in owner/{repo}.")


def deploy_static(
    space: str, *, results: str | None = None, token: str | None = None
) -> Deployment:
    _check_names(space, results)
    api = HfApi(token=(token := require_token(token)))
    with tempfile.TemporaryDirectory() as scratch:
        write_static(Path(scratch), store_named(results, token))
        with hub_errors(f"deploy to {space}"):
            api.create_repo(space, repo_type="space", space_sdk="static", exist_ok=True)
            changed = _upload(api, space, Path(scratch))
    return Deployment(f"{api.endpoint}/spaces/{space}", results, changed)


def deploy(
    space: str,
    *,
    results: str | None = None,
    maintainers: list[str] | None = None,
    dataset: str | None = None,
    token: str | None = None,
) -> Deployment:
    """Settings that are not named keep the values that the Space has."""
    _check_names(space, results, dataset)
    api = HfApi(token=(token := require_token(token)))
    with hub_errors(f"deploy to {space}"), tempfile.TemporaryDirectory() as scratch:
        write_space(Path(scratch))
        api.create_repo(space, repo_type="space", space_sdk="gradio", exist_ok=True)
        held = {key: each.value for key, each in api.get_space_variables(space).items()}
        results = results or held.get(RESULTS_REPO) or f"{space}-results"
        _create_results(api, results, space)
        variables = {
            RESULTS_REPO: results,
            MAINTAINERS: ",".join(maintainers or [])
            or held.get(MAINTAINERS)
            or api.whoami()["name"],
            DATASET_REPO: dataset,
        }
        for key, value in variables.items():
            if value and value != held.get(key):
                api.add_space_variable(space, key, value)
        narrower = os.environ.get(SPACE_TOKEN)
        gives_own = not narrower and "HF_TOKEN" not in api.get_space_secrets(space)
        if narrower or gives_own:
            api.add_space_secret(space, "HF_TOKEN", narrower or token)
        changed = _upload(api, space, Path(scratch))
    return Deployment(f"{api.endpoint}/spaces/{space}", results, changed, gives_own)


def _create_results(api: HfApi, results: str, space: str) -> None:
    api.create_repo(results, repo_type="dataset", exist_ok=True)
    if "README.md" not in api.list_repo_files(results, repo_type="dataset"):
        api.upload_file(
            path_or_fileobj=_RESULTS_CARD.format(space=space, limits=LIMITS_OF_THE_CLAIM).encode(),
            path_in_repo="README.md",
            repo_id=results,
            repo_type="dataset",
        )
