"""Releases the dataset on the Hugging Face Hub as one tagged commit."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi
from huggingface_hub.errors import RemoteEntryNotFoundError, RevisionNotFoundError
from huggingface_hub.utils import validate_repo_id  # type: ignore[attr-defined]

from dataset_builder.errors import FairStressError
from dataset_builder.hub import hub_errors, require_token
from dataset_builder.output.build import DEFAULT_BUILD, checked_configs, write_release
from dataset_builder.output.card import CARD_FILE, Links, render_card
from dataset_builder.output.manifest import MANIFEST_FILE, Manifest, read_manifest
from dataset_builder.own.content import open_release
from dataset_builder.release import Release
from dataset_builder.versions import find_plan, is_custom, version_key

# As the default of `publish`, it stands for those that the chosen version has.
EVERY_CONFIG = tuple(find_plan().configs)


@dataclass(frozen=True)
class Publication:
    repo: str
    tag: str
    status: Literal["published", "already published", "card updated", "dry run"]
    file_sizes: dict[str, int]


def publish(
    repo: str,
    configs: Sequence[str] = EVERY_CONFIG,
    *,
    scenarios: str | Path | None = None,
    content: str | Path | None = None,
    dataset_version: str | None = None,
    core_repo: str | None = None,
    code_url: str | None = None,
    board_url: str | None = None,
    private: bool = False,
    dry_run: bool = False,
    token: str | None = None,
) -> list[Publication]:
    """Builds the dataset and releases it on the Hugging Face Hub, as one tagged commit.

    A released tag is never moved. Repeating a release changes nothing, except that another
    `code_url` or `board_url` updates the card on the main branch. A link that you leave out stays.

    Args:
        repo: The dataset repo, as owner/name. It is created if it does not exist.
        configs: The configs to release. By default, every config of the version, or core and mini
            of your own content.
        scenarios: Your own scenarios, as for `build`.
        content: Your own content folder, as for `build`.
        dataset_version: The version to release, or that supplies what your content lacks. By
            default, the newest.
        core_repo: A second repo, which gets Core alone.
        code_url: An https address of the code, for the dataset card.
        board_url: An https address of the leaderboard, for the dataset card.
        private: Whether to create the repos as private, and refuse any that is public.
        dry_run: Whether only to build and list the files. That needs no token and sends nothing.
        token: A Hub token with write access. By default, the one that you logged in with.

    Returns:
        For each repo, its `tag`, its `status` and its `file_sizes`.

    Raises:
        FairStressError: The content has a fault, the Hub refuses or can't be reached, or the repo
            has this tag with other content, a later version or another dataset.

    Example:
        >>> [release] = fairstress.publish("you/fairstress", ["mini"], dry_run=True)
        >>> release.status
        'dry run'
    """
    if core_repo == repo:
        raise FairStressError("Core's own repo must differ from the main one.")
    release, links = open_release(dataset_version, scenarios, content), Links(code_url, board_url)
    if configs is EVERY_CONFIG:
        configs = list(release.plan.configs) if release.is_ours else DEFAULT_BUILD
    wanted = {repo: checked_configs(release, configs)}
    if core_repo:
        wanted[core_repo] = ["core"]
    api = HfApi(token=False if dry_run else require_token(token))
    for target in wanted:
        with hub_errors(f"publish to {target}"):
            validate_repo_id(target)
            if not dry_run:
                # Before the build, so that a refusal comes at once.
                api.create_repo(target, repo_type="dataset", private=private, exist_ok=True)
                if private and not api.dataset_info(target).private:
                    raise FairStressError(
                        f"{target} exists and is public, so nothing was sent. Make it private on "
                        "the Hub, or publish to another repo."
                    )
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "dataset")
        every = [name for names in wanted.values() for name in names]
        built = write_release(release, folder, every)
        published = []
        for target, names in wanted.items():
            held = {name: config for name, config in built.configs.items() if name in names}
            manifest = built.model_copy(update={"configs": held})
            with hub_errors(f"publish to {target}"):
                published.append(_release(api, target, folder, release, manifest, links, dry_run))
        return published


def _release(
    api: HfApi,
    repo: str,
    folder: Path,
    release: Release,
    manifest: Manifest,
    named: Links,
    dry_run: bool,
) -> Publication:
    head = None if dry_run else api.dataset_info(repo).sha
    held_card = _file_at(api, repo, CARD_FILE, head, folder) if head else None
    held_links = Links.in_card(held_card.read_text("utf-8", "replace") if held_card else "")
    links = Links(named.code or held_links.code, named.board or held_links.board)
    (folder / CARD_FILE).write_text(render_card(release, manifest, repo, links), encoding="utf-8")
    manifest.write(folder / MANIFEST_FILE)
    sizes = {n: (folder / n).stat().st_size for n in [CARD_FILE, MANIFEST_FILE, *manifest.files]}
    tag = f"v{manifest.version}"
    if dry_run:
        return Publication(repo, tag, "dry run", sizes)
    if _tag_exists(api, repo, tag):
        released = _manifest_at(api, repo, tag, folder)
        if released is None or not _holds(released, manifest):
            held = ", ".join(released.configs) if released else "other files"
            hint = " Yours is set in about.toml." if is_custom(manifest.version) else ""
            raise FairStressError(
                f"{repo} already has {tag}, with other content ({held}). A released tag is never "
                f"moved: publish to another repo, or as a new dataset version.{hint}"
            )
        if links == held_links:
            return Publication(repo, tag, "already published", sizes)
        if _manifest_at(api, repo, head, folder) != released:
            raise FairStressError(
                f"The card of {repo} is that of a later version. Give the links with that one."
            )
        # From the released manifest, since this call may name only some of its configs.
        card = render_card(release, released, repo, links).encode()
        change, message = CommitOperationAdd(CARD_FILE, card), "Update the card's links"
        api.create_commit(
            repo, [change], commit_message=message, repo_type="dataset", parent_commit=head
        )
        return Publication(repo, tag, "card updated", {CARD_FILE: len(card)})

    earlier = _manifest_at(api, repo, head, folder)
    if earlier and is_custom(earlier.version) != is_custom(manifest.version):
        raise FairStressError(
            f"{repo} holds version {earlier.version}. A user's own content and ours are different "
            "datasets: publish to another repo."
        )
    if earlier and version_key(earlier.version) > version_key(manifest.version):
        raise FairStressError(
            f"{repo} holds version {earlier.version}, which {manifest.version} would displace as "
            "the default. Publish versions oldest first, or to another repo."
        )
    # An earlier attempt may have made the commit and stopped before the tag.
    if earlier != manifest:
        stale = set(earlier.files if earlier else ()) - set(sizes)
        head = api.create_commit(
            repo,
            [CommitOperationAdd(name, folder / name) for name in sizes]
            + [CommitOperationDelete(name) for name in sorted(stale)],
            commit_message=f"Release FairStress {manifest.version}",
            repo_type="dataset",
            parent_commit=head,
        ).oid
    api.create_tag(repo, tag=tag, revision=head, repo_type="dataset")
    return Publication(repo, tag, "published", sizes)


def _holds(released: Manifest, manifest: Manifest) -> bool:
    if is_custom(manifest.version):
        # The names of a user's files also cover what is in no prompt.
        return set(manifest.files) <= set(released.files)
    return manifest.fingerprints.items() <= released.fingerprints.items()


def _tag_exists(api: HfApi, repo: str, tag: str) -> bool:
    try:
        api.dataset_info(repo, revision=tag)
    except RevisionNotFoundError:
        return False
    return True


def _file_at(api: HfApi, repo: str, name: str, revision: str | None, scratch: Path) -> Path | None:
    try:
        path = api.hf_hub_download(
            repo, name, repo_type="dataset", revision=revision, cache_dir=scratch / ".hub"
        )
    except RemoteEntryNotFoundError:
        return None
    return Path(path)


def _manifest_at(api: HfApi, repo: str, revision: str | None, scratch: Path) -> Manifest | None:
    path = _file_at(api, repo, MANIFEST_FILE, revision, scratch)
    return read_manifest(path) if path else None
