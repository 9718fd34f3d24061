"""Scoring uploads, and the rules for publishing, replacing, withdrawing and rescoring."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple

from huggingface_hub import HfApi

from dataset_builder.errors import FairStressError
from dataset_builder.hub import hub_errors
from evaluation.datasets.codebook import SEPARATOR
from evaluation.datasets.dataset import Edition, Source
from evaluation.datasets.item_files import AI2_REPO
from evaluation.datasets.sources import edition_of, find_source
from evaluation.predictions.answers import place_answers
from evaluation.predictions.matching import choose_dataset
from evaluation.predictions.reading import read_predictions
from evaluation.reports.report import Report, make_report
from evaluation.scoring import read_answers
from leaderboard.ranking.library import Library
from leaderboard.settings import SUBMISSIONS_A_DAY, UPLOAD_LIMITS, Settings
from leaderboard.store.backends import Store
from leaderboard.store.digests import entry_id_of
from leaderboard.store.entry import pack_entry, read_entry, read_record
from leaderboard.store.record import Record
from leaderboard.store.results import LABEL_LENGTH, one_line

BECOMES_PUBLIC = (
    "Publishing makes the whole file public, with every reply in it, under the name that you give "
    "and your user name."
)


class User(NamedTuple):
    name: str
    is_maintainer: bool = False


class Receipt(NamedTuple):
    status: Literal["published", "replaced", "already published"]
    entry_id: str


# Whoever can reach a local app's folder can change it anyway.
LOCAL_USER = User("local", is_maintainer=True)


def identify(settings: Settings, token: str | None) -> User:
    """Asks the Hub whose token this is: one from an API client arrives unchecked."""
    if not settings.needs_sign_in:
        return LOCAL_USER
    if not token:
        raise FairStressError("Sign in with Hugging Face first. Scoring alone needs no sign-in.")
    if not (token.isascii() and token.isprintable()) or " " in token:
        raise FairStressError("Could not check your sign-in: that is not a token.")
    with hub_errors("check your sign-in"):
        name: str = HfApi().whoami(token)["name"]
    return User(name, name.casefold() in settings.maintainers)


def _source_of(edition: Edition | None, version: str | None = None) -> Source:
    return find_source(AI2_REPO) if edition == "ai2" else find_source(None, version)


def score_upload(path: Path) -> Report:
    """Scores a stranger's file, under tighter limits, against the edition that its ids are of."""
    predictions = read_predictions([path], UPLOAD_LIMITS)
    editions = (edition_of(case_id + SEPARATOR) for case_id in predictions.case_ids.values)
    edition = next(filter(None, editions), None)
    source = _source_of(edition)
    if edition is None:
        # Ids of no known shape are refused without the seconds that opening `full` takes.
        source = Source(tuple(name for name in source.configs if name != "full"), source.open)
    dataset = choose_dataset(predictions, source, None)
    return make_report(place_answers(predictions, dataset))


def _utc_now() -> datetime:
    return datetime.now(UTC)


class Publisher:
    def __init__(self, library: Library, now: Callable[[], datetime] = _utc_now) -> None:
        self._library, self._now = library, now
        self._submissions: defaultdict[str, set[datetime]] = defaultdict(set)

    @property
    def _store(self) -> Store:
        if self._library.store is None:
            raise FairStressError("This Space has no durable store, so it can't publish.")
        return self._library.store

    def publish(
        self, report: Report, file: Path, name: str, user: User, *, replace: bool = False
    ) -> Receipt:
        """Returns once the entry is durable. `report` is our own scoring of `file`."""
        if len(name) > LABEL_LENGTH:
            raise FairStressError(f"A name may have at most {LABEL_LENGTH} characters.")
        if not (name := one_line(name.strip() or report.run.get("model") or "")):
            raise FairStressError("Give the model a name.")
        entry_id = entry_id_of(name, report)
        record, files = pack_entry(report, name, user.name, self._now(), file)
        with self._library.lock:
            exists = entry_id in self._store.entry_ids()
            earlier = self._record(entry_id, user) if exists else None
            if earlier and earlier.replies_digest == record.replies_digest:
                self._library.reload(entry_id)
                if entry_id in self._library.shelf.entries:
                    return Receipt("already published", entry_id)
                replace = True
            self._require_rights(entry_id, earlier, user)
            if exists and not replace:
                raise FairStressError(
                    f"{name} is already on this board, with other replies. Choose to replace it, "
                    "or give another name."
                )
            self._require_quota(user)
            self._store.put(entry_id, files)
            self._submissions[user.name].add(record.submitted or self._now())
            self._library.reload(entry_id)
        return Receipt("replaced" if exists else "published", entry_id)

    def withdraw(self, entry_id: str, user: User) -> None:
        with self._library.lock:
            self._require_rights(entry_id, None, user)
            if entry_id not in self._store.entry_ids():
                raise FairStressError(f"There is no published entry {one_line(entry_id)!r}.")
            self._require_rights(entry_id, self._record(entry_id, user), user)
            self._store.remove(entry_id)
            self._library.forget(entry_id)

    def _record(self, entry_id: str, user: User) -> Record | None:
        """From the store itself, which has the last word on who owns what."""
        try:
            return read_record(entry_id, partial(self._store.fetch, entry_id))
        except FairStressError:
            if user.is_maintainer:
                return None
            raise

    def _require_rights(self, entry_id: str, record: Record | None, user: User) -> None:
        if shipped := self._library.shipped.get(entry_id):
            raise FairStressError(
                f"{shipped.name} ships with the leaderboard, and can't be changed here. "
                "To publish your own run of it, give another name."
            )
        if record and record.owner != user.name and not user.is_maintainer:
            raise FairStressError(
                f"{record.name} belongs to {record.owner}. Only its owner or a maintainer can "
                "replace or withdraw it. To publish your own run, give another name."
            )

    def _require_quota(self, user: User) -> None:
        times = self._submissions[user.name]
        # The entries on the board carry the count across a restart.
        for entry in self._library.shelf.entries.values():
            if entry.record and entry.record.submitted and entry.record.owner == user.name:
                times.add(entry.record.submitted)
        recent = sorted(time for time in times if self._now() - time < timedelta(days=1))
        if len(recent) >= SUBMISSIONS_A_DAY and not user.is_maintainer:
            raise FairStressError(
                f"You have published {SUBMISSIONS_A_DAY} times in 24 hours, which is the limit. "
                f"Try after {recent[-SUBMISSIONS_A_DAY] + timedelta(days=1):%d %B, %H:%M} UTC."
            )


def rescore(store: Store) -> Iterator[tuple[str, str | FairStressError]]:
    """Scores every entry afresh from its raw predictions. One that fails is left as it is."""
    for entry_id in store.entry_ids():
        try:
            yield entry_id, "rescored" if _rescore_entry(store, entry_id) else "unchanged"
        except FairStressError as error:
            yield entry_id, error


def _rescore_entry(store: Store, entry_id: str) -> bool:
    fetch = partial(store.fetch, entry_id)
    earlier = read_record(entry_id, fetch)
    file = fetch(f"{earlier.revision}/{earlier.predictions}")
    source = _source_of(earlier.dataset.edition, earlier.dataset.version)
    report = make_report(read_answers(file, source, earlier.dataset.config))
    if report.dataset != earlier.dataset:
        raise FairStressError(f"It answers other data than is installed ({earlier.dataset}).")
    record, files = pack_entry(report, earlier.name, earlier.owner, earlier.submitted, file)
    # Scoring takes a while, in which the owner may have replaced or withdrawn the entry.
    if entry_id not in store.entry_ids() or read_record(entry_id, fetch) != earlier:
        raise FairStressError("It was changed meanwhile.")
    if record == earlier and _is_readable(entry_id, fetch):
        return False
    store.put(entry_id, files)
    return True


def _is_readable(entry_id: str, fetch: Callable[[str], Path]) -> bool:
    try:
        entry = read_entry(entry_id, fetch, "self-reported")
        entry.counts()
        entry.flips()
    except FairStressError:
        return False
    return True
