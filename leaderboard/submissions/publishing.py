"""The rules for publishing, replacing, withdrawing and rescoring."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple

from dataset_builder.errors import FairStressError
from evaluation.predictions.formats.options import ReadOptions
from evaluation.reports.report import Report
from evaluation.run_settings import RunSettings
from leaderboard.ranking.library import Library
from leaderboard.settings import SUBMISSIONS_A_DAY
from leaderboard.store.backends import Store, require_unchanged
from leaderboard.store.digests import entry_id_of, folded
from leaderboard.store.entry import (
    COVERING_SHARE,
    RECORD,
    Entry,
    pack_entry,
    read_entry,
    read_record,
)
from leaderboard.store.hub_calls import HubUnavailable
from leaderboard.store.record import Record, Verification
from leaderboard.store.results import one_line
from leaderboard.submissions.names import clean_name, refuse_imitation
from leaderboard.submissions.uploads import report_for_the_page, stored_answers
from leaderboard.submissions.users import User

BECOMES_PUBLIC = (
    "Publishing makes the whole file public, with every reply in it, under the name that you give "
    "and your user name."
)


class Receipt(NamedTuple):
    status: Literal["published", "replaced", "already published"]
    entry_id: str


def _utc_now() -> datetime:
    return datetime.now(UTC)


def _require_rights(record: Record | None, user: User) -> None:
    if record and record.owner != user.name and not user.is_maintainer:
        raise FairStressError(
            f"{record.name} belongs to {record.owner}. Only its owner or a maintainer can "
            "replace or withdraw it. To publish your own run, give another name."
        )


def _refuse_shrinking(earlier: Entry, report: Report) -> None:
    before, after = (
        counts["items"] - counts["missing"] - counts["error"]
        for counts in (earlier.results.facts.counts, report.counts)
    )
    if after < COVERING_SHARE * before:
        raise FairStressError(
            f"{earlier.name} has {before:,} replies on the board, and this file only "
            f"{after:,}. Finish the run, give another name, or withdraw that entry first."
        )


def _failed_verification(earlier: Record | None, record: Record) -> Verification | None:
    """Saving the same replies another way must not clear "not reproduced"."""
    check = earlier and earlier.replies_digest == record.replies_digest and earlier.verification
    return check if check and not check.reproduced else None


def _differences(entry: Entry, other: Entry) -> str:
    own, others = entry.traits, other.traits
    return " and ".join(name for name in own | others if own.get(name) != others.get(name))


class Publisher:
    def __init__(self, library: Library, now: Callable[[], datetime] = _utc_now) -> None:
        self._library, self._now = library, now
        self._submissions: defaultdict[str, set[datetime]] = defaultdict(set)

    @property
    def _store(self) -> Store:
        if self._library.store is None:
            raise FairStressError("This Space has no durable store, so it can't publish.")
        return self._library.store

    def entries_of(self, owner: str) -> list[Entry]:
        return [
            entry
            for entry in self._library.snapshot.entries.values()
            if entry.record and entry.record.owner == owner and entry.whole_id is None
        ]

    def whole_of(self, entry_id: str) -> Entry | None:
        entries = self._library.snapshot.entries
        entry = entries.get(entry_id)
        return entries.get(entry.whole_id) if entry and entry.whole_id else entry

    def publish(
        self,
        report: Report,
        file: Path,
        name: str,
        user: User,
        *,
        replace: bool = False,
        options: ReadOptions | None = None,
    ) -> Receipt:
        """Returns once the entry is durable. `report` is our scoring of `file` with `options`."""
        name = clean_name(name or RunSettings.read(report.run).model or "")
        record, files = pack_entry(report, name, user.name, self._now(), file, options)
        usual_id = entry_id_of(name, report)
        with self._library.lock:
            self._library.require_current()
            self._refuse_imitation(name, user)
            entry_id = self._id_for(usual_id)
            self._refuse_shipped(entry_id)
            exists = entry_id in self._store.entry_ids()
            earlier = self._record(entry_id, user) if exists else None
            shown = self._shown(entry_id, earlier)
            if earlier and self._is_repeat(entry_id, earlier, record, file, replace):
                if shown:
                    return Receipt("already published", entry_id)
                # Its stored files are damaged, and these mend them.
                replace = True
            _require_rights(earlier or (shown.record if shown else None), user)
            if exists and not replace:
                raise FairStressError(
                    f"{name} is already on this board, with other replies. Choose to replace it, "
                    "or give another name."
                )
            if exists and shown:
                _refuse_shrinking(shown, report)
            self._require_quota(user)
            record.verification = _failed_verification(earlier, record)
            self._store.put(entry_id, files | {RECORD: record.to_bytes()})
            self._submissions[user.name].add(record.submitted or self._now())
            self._library.reload(entry_id)
        return Receipt("replaced" if exists else "published", entry_id)

    def remark_on(self, entry_id: str, report: Report) -> str | None:
        """What whoever has just published `report` might not expect of its entry."""
        entry = self._library.snapshot.entries.get(entry_id)
        if not (entry and entry.record):
            return "The board can't show it yet, and will try again within five minutes."
        doubts = [r for r in entry.results.facts.ranking.reasons if r not in report.ranking.reasons]
        namesakes = [
            f"The entry {other.id} has the same name but another {_differences(entry, other)}, "
            "so it stays beside this one."
            for other in self.entries_of(entry.record.owner)
            if other is not entry and folded(other.name) == folded(entry.name)
        ]
        return " ".join([*doubts, *namesakes[:3]]) or None

    def _id_for(self, usual_id: str) -> str:
        """Release 1.0 gave a thinking or int8 run the id that is usual for a plain one."""
        entries = self._library.snapshot.entries
        wholes = {key: each for key, each in entries.items() if not each.whole_id}
        unused = f"{usual_id}-plain" if usual_id in wholes else usual_id
        return next((key for key, each in wholes.items() if each.usual_id == usual_id), unused)

    def _shown(self, entry_id: str, stored: Record | None) -> Entry | None:
        """What the boards hold under this id, once they have caught up with the store's record."""
        shown = self._library.snapshot.entries.get(entry_id)
        if stored and not (shown and shown.record == stored):
            self._library.reload(entry_id)
            self._library.require_current()
        return self._library.snapshot.entries.get(entry_id)

    def _is_repeat(
        self, entry_id: str, earlier: Record, record: Record, file: Path, replace: bool
    ) -> bool:
        """Asked to replace, only the very same file and name change nothing."""
        if replace:
            return (earlier.revision, earlier.name) == (record.revision, record.name)
        if earlier.replies_digest == record.replies_digest:
            return True
        # Another scorer may have made another digest of the same file.
        return (
            earlier.scorer != record.scorer
            and earlier.read_options == record.read_options
            and self._store.fetch(entry_id, earlier.predictions_path).read_bytes()
            == file.read_bytes()
        )

    def _refuse_imitation(self, name: str, user: User) -> None:
        unverified = {entry.id for entry in self.entries_of(user.name) if not entry.is_trusted}
        shown = (e for board in self._library.snapshot.boards.values() for e in board.entries)
        refuse_imitation(name, (e.name for e in shown if (e.whole_id or e.id) not in unverified))

    def withdraw(self, entry_id: str, user: User) -> None:
        with self._library.lock:
            if entry_id not in self._store.entry_ids():
                self._refuse_shipped(entry_id)
                whole = self.whole_of(entry_id)
                if whole and whole.id != entry_id:
                    raise FairStressError(f"That is part of {whole.id}. Withdraw the whole entry.")
                self._library.forget(entry_id)
                raise FairStressError(f"There is no published entry {one_line(entry_id)!r}.")
            _require_rights(self._record(entry_id, user), user)
            self._store.remove(entry_id)
            self._library.forget(entry_id)

    def _record(self, entry_id: str, user: User) -> Record | None:
        """From the store itself, which has the last word on who owns what."""
        try:
            return read_record(entry_id, partial(self._store.fetch, entry_id))
        except FairStressError as error:
            if user.is_maintainer and not isinstance(error, HubUnavailable):
                return None
            raise

    def _refuse_shipped(self, entry_id: str) -> None:
        if shipped := self._library.shipped.get(entry_id):
            raise FairStressError(
                f"{shipped.name} ships with the leaderboard, and can't be changed here. "
                "To publish your own run of it, give another name."
            )

    def _require_quota(self, user: User) -> None:
        times = self._submissions[user.name]
        # The entries on the board carry the count across a restart.
        for entry in self._library.snapshot.entries.values():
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
    file = fetch(earlier.predictions_path)
    report = report_for_the_page(stored_answers(file, earlier))
    record, files = pack_entry(
        report, earlier.name, earlier.owner, earlier.submitted, file, earlier.read_options
    )
    record.verification = earlier.verification
    require_unchanged(store, entry_id, earlier)
    if record == earlier and _is_readable(entry_id, fetch):
        return False
    store.put(entry_id, files | {RECORD: record.to_bytes()})
    return True


def _is_readable(entry_id: str, fetch: Callable[[str], Path]) -> bool:
    try:
        entry = read_entry(entry_id, fetch, "self-reported")
        for each in (entry, *entry.subsets):
            each.counts()
            each.flips()
    except FairStressError:
        return False
    return True
