"""Which files of a folder, an archive or a Hub dataset hold predictions."""

import re
from collections.abc import Iterable
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

from dataset_builder.errors import FairStressError
from dataset_builder.hub import hub_errors
from evaluation.predictions.formats.columns import listed
from evaluation.predictions.formats.limits import Limits, over_limit
from evaluation.predictions.formats.rows import FileFacts

_DATA = re.compile(
    r".*\.(jsonl?|ndjson|csv|tsv|xlsx|parquet|pq|arrow|feather|eval|zip|gz|bz2|xz|zstd?)", re.I
)
# What operating systems, Excel, Spark and `save_to_disk` leave beside the data.
_CLUTTER = re.compile(
    r"(.*/)?((\.|__MACOSX|~\$).*|_SUCCESS|README[^/]*|LICENSE[^/]*|cache-\w+\.arrow"
    r"|(state|dataset_infos?|dataset_dict)\.json)"
)
# A Path drops one slash of `hf://`.
_HUB_URL = re.compile(r"hf:/+datasets/([^/]+/[^/@]+)(?:@([^/]+))?(?:/(.+))?")
_HUB_NAME = re.compile(r"(\w[\w.-]*/[\w.-]+)(?:@(.+))?()")


def data_files(names: Iterable[str], kind: str, facts: FileFacts) -> list[str]:
    """Of the relative paths `names`, those to read. A lone file may have any name."""
    files = sorted(name for name in names if not _CLUTTER.fullmatch(name))
    chosen = files if len(files) == 1 else list(filter(_DATA.fullmatch, files))
    if not chosen:
        raise FairStressError(
            f"{facts.name} is {kind} with no prediction files, such as .jsonl, .csv or .parquet."
        )
    if others := sorted(set(files) - set(chosen)):
        facts.notes.append(f"{len(others):,} file(s) in {facts.name} not read: {listed(others)}.")
    return chosen


def files_at(path: Path, facts: FileFacts, limits: Limits) -> dict[str, Path] | None:
    """The files to read by their names, if `path` names a folder or a Hub dataset."""
    if path.is_dir():
        files = {f.relative_to(path).as_posix(): f for f in path.rglob("*") if f.is_file()}
        facts.name = facts.name or str(path)
        return {name: files[name] for name in data_files(files, "a folder", facts)}
    name = path.as_posix()
    is_repo_name = not _DATA.fullmatch(name) and _HUB_NAME.fullmatch(name)
    if path.exists() or not (named := _HUB_URL.fullmatch(name) or is_repo_name):
        return None
    repo, revision, inside = named.groups()
    facts.name = "/".join(filter(None, [repo, inside]))
    with hub_errors(f"load {facts.name}, which is no file or folder here, from the Hub"):
        return _download(repo, revision and unquote(revision), inside or "", facts, limits)


def _download(
    repo: str, revision: str | None, inside: str, facts: FileFacts, limits: Limits
) -> dict[str, Path]:
    from huggingface_hub import HfApi, RepoFile

    api = HfApi()
    commit = api.dataset_info(repo, revision=revision).sha
    entries = api.list_repo_tree(repo, repo_type="dataset", revision=commit, recursive=True)
    files = {
        path.name if entry.path == inside else str(path.relative_to(inside)): entry
        for entry in entries
        if isinstance(entry, RepoFile)
        and (path := PurePosixPath(entry.path)).is_relative_to(inside)
    }
    names = data_files(files, "a place on the Hub", facts)
    if len(names) > limits.files:
        raise FairStressError(f"{facts.name} is over the limit of {limits.files:,} files.")
    if max(files[name].size for name in names) > limits.file_bytes:
        raise over_limit(f"The size of a file in {facts.name}", limits.file_bytes)
    return {
        name: Path(
            api.hf_hub_download(repo, files[name].path, repo_type="dataset", revision=commit)
        )
        for name in names
    }
