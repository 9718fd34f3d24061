"""The rules for publishing, replacing, withdrawing and rescoring."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple

from dataset_builder.errors import FairStressError
from dataset_builder.messages import kind_of
from evaluation.messages import Kind
from evaluation.predictions.formats.options import ReadOptions
from evaluation.reports.report import Report
from evaluation.reports.wording import folded, one_line
from leaderboard.ranking.library import Library
from leaderboard.settings import SUBMISSIONS_A_DAY
from leaderboard.store.backends import HubStore, Store, require_unchanged
from leaderboard.store.digests import entry_id_of, replies_digest, traits
from leaderboard.store.entry import (
    COVERING_SHARE,
    RECORD,
    Entry,
    pack_entry,
    read_entry,
    read_record,
    row_ids,
)
from leaderboard.store.hub_calls import HubUnavailable
from leaderboard.store.hub_models import hub_model_of, without_owner
from leaderboard.store.record import Record
from leaderboard.submissions.names import clean_name, refuse_imitation
from leaderboard.submissions.privacy import public_file
from leaderboard.submissions.uploads import report_for_the_page, score_upload, stored_answers
from leaderboard.submissions.users import User

NAMESAKES_MENTIONED = 3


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
    replies = report.counts["items"] - report.counts["missing"] - report.counts["error"]
    if replies < COVERING_SHARE * earlier.replies:
        raise FairStressError(
            f"{earlier.name} has {earlier.replies:,} replies on the board, and this file only "
            f"{replies:,}. Finish the run, give another name, or withdraw that entry first."
        )


def _differences(entry: Entry, other: Entry) -> str:
    own, others = traits(entry.report), traits(other.report)
    return " and ".join(name for name in own | others if own.get(name) != others.get(name))


def part_of_a_larger_run(row: Entry) -> str:
    return (
        f"{row.id} is no entry of its own, so there is nothing to withdraw. Its row shows part of "
        f"a larger run, {row.whole_id}."
    )


class Publisher:
    """`is_public` says that the board is for others to see, so that its names are no secret."""

    def __init__(
        self, library: Library, now: Callable[[], datetime] = _utc_now, *, is_public: bool = False
    ) -> None:
        self._library, self._now, self._is_public = library, now, is_public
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

    def entry(self, entry_id: str) -> Entry | None:
        """What the boards show under this id, which may be part of a larger run."""
        return self._library.snapshot.entries.get(entry_id)

    def publish(
        self,
        report: Report,
        file: Path,
        name: str,
        user: User,
        *,
        replace: bool = False,
        options: ReadOptions | None = None,
        share_system_prompt: bool = False,
    ) -> Receipt:
        """Stores `file` as an entry, durably. `report` is our scoring of it with `options`."""
        with public_file(file, options, share_system_prompt) as public:
            if public.path != file:
                report = score_upload(*public)
            name = clean_name(name or report.settings.model or "")
            hub_model = hub_model_of(report, name, self._is_public)
            record, files = pack_entry(report, name, user.name, self._now(), *public, hub_model)
        with self._library.lock:
            self._library.require_current()
            self._refuse_imitation(name, user)
            entry_id = self._id_for(entry_id_of(name, report))
            self._refuse_shipped(entry_id)
            exists = entry_id in self._store.entry_ids()
            earlier = self._record(entry_id, user) if exists else None
            shown = self._shown(entry_id, earlier)
            if earlier and self._is_repeat(entry_id, earlier, record, replace):
                if shown:
                    return Receipt("already published", entry_id)
                # Its stored files are damaged, and these mend them.
                replace = True
            _require_rights(earlier, user)
            for row in self._rows_among(row_ids(name, report, record)):
                _require_rights(row.record, user)
            if exists and not replace:
                raise FairStressError(
                    f"{name} is already on this board, with other replies. Choose to replace it, "
                    "or give another name."
                )
            if shown:
                _refuse_shrinking(shown, report)
            self._require_quota(user)
            # Saving the same replies another way must not clear "not reproduced".
            check = earlier.verification if earlier else None
            if earlier and check and not check.reproduced:
                record.verification = check if self._holds(entry_id, earlier, record) else None
            self._store.put(entry_id, files | {RECORD: record.to_bytes()})
            self._submissions[user.name].add(record.submitted or self._now())
            self._library.reload(entry_id)
        return Receipt("replaced" if exists else "published", entry_id)

    def remark_on(self, entry_id: str, user: User) -> str | None:
        """What `user`, who has just published to this entry, might not expect of it."""
        entry = self.entry(entry_id)
        if not (entry and entry.record):
            return "The board can't show it yet, and will try again within five minutes."
        if entry.record.owner != user.name:
            return f"{entry.record.owner} published these replies, and the entry stays theirs."
        distrust = (Kind.NOT_REPRODUCED, Kind.LIKE_THE_KEY)
        remarks = [reason for reason in entry.report.ranking.reasons if kind_of(reason) in distrust]
        if entry.run.context or entry.run.system_prompt:
            remarks.append(
                "Its system prompt is public. To make it private, replace the entry without "
                "sharing it."
            )
        for other in self._library.snapshot.entries.values():
            record = other.record if other.origin == "self-reported" else None
            is_same = record and record.replies_digest == entry.record.replies_digest
            if record and is_same and record.owner != user.name:
                remarks.append(f"{record.owner} has published the same replies, as {other.name}.")
                break
        namesakes = [
            other
            for other in self.entries_of(user.name)
            if other is not entry and folded(other.name) == folded(entry.name)
        ]
        for other in namesakes[:NAMESAKES_MENTIONED]:
            remarks.append(
                f"The entry {other.id} has the same name but another {_differences(entry, other)}, "
                "so it stays beside this one."
            )
        return " ".join(remarks) or None

    def _rows_among(self, usual_ids: set[str]) -> list[Entry]:
        """The published rows of these ids. A shipped row is left out, as nothing displaces it."""
        return [
            entry
            for entry in self._library.snapshot.entries.values()
            if entry.origin == "self-reported" and entry.usual_id in usual_ids
        ]

    def _id_for(self, usual_id: str) -> str:
        """The id to store under. An entry that an earlier release stored keeps its own.

        Release 1.0 gave a thinking or int8 run the id that is now usual for a plain one.
        """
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

    def _is_repeat(self, entry_id: str, earlier: Record, record: Record, replace: bool) -> bool:
        """Whether nothing needs storing. With `replace`, the file and name must be identical."""
        if replace:
            return (earlier.revision, earlier.name) == (record.revision, record.name)
        return self._holds(entry_id, earlier, record)

    def _holds(self, entry_id: str, earlier: Record, record: Record) -> bool:
        """Whether the stored entry has the replies of `record`."""
        if earlier.replies_digest == record.replies_digest:
            return True
        # Another release may have made another digest of the same replies.
        try:
            file = self._store.fetch(entry_id, earlier.predictions_path)
            stored = report_for_the_page(stored_answers(file, earlier))
        except HubUnavailable:
            raise
        except FairStressError:
            return False
        return replies_digest(stored) == record.replies_digest

    def _refuse_imitation(self, name: str, user: User) -> None:
        unverified = {entry.id for entry in self.entries_of(user.name) if not entry.is_trusted}
        shown = (e for board in self._library.snapshot.boards.values() for e in board.entries)
        others = [entry.name for entry in shown if (entry.whole_id or entry.id) not in unverified]
        refuse_imitation(name, others)
        # The boards show names without their owners.
        refuse_imitation(without_owner(name), map(without_owner, others))

    def withdraw(self, entry_id: str, user: User) -> str:
        """Returns what has become of the entry's rows, in words."""
        with self._library.lock:
            shown = self.entry(entry_id)
            if entry_id not in self._store.entry_ids():
                self._refuse_shipped(entry_id)
                if shown and shown.whole_id:
                    raise FairStressError(part_of_a_larger_run(shown))
                self._library.forget(entry_id)
                raise FairStressError(f"There is no published entry {one_line(entry_id)!r}.")
            _require_rights(self._record(entry_id, user), user)
            self._store.remove(entry_id)
            self._library.forget(entry_id)
            rows = (shown, *shown.subsets) if shown else ()
            remaining = self._rows_among({row.usual_id for row in rows})
        if not remaining:
            return f"{entry_id} has left every board."
        stays = (
            f"The row on {row.report.dataset.config} shows {row.whole_id or row.id}, "
            "another entry of this name, which stays published."
            for row in remaining
        )
        return " ".join([f"The replies of {entry_id} are removed.", *stays])

    def _record(self, entry_id: str, user: User) -> Record | None:
        """The entry's record, read from the store. A maintainer gets None for a damaged one."""
        try:
            return read_record(entry_id, partial(self._store.fetch, entry_id))
        except FairStressError as error:
            if user.is_maintainer and not isinstance(error, HubUnavailable):
                return None
            raise

    def _refuse_shipped(self, entry_id: str) -> None:
        shipped = self._library.shipped.get(entry_id)
        if shipped:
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
    hub_model = earlier.hub_model or hub_model_of(report, earlier.name, isinstance(store, HubStore))
    record, files = pack_entry(
        report,
        earlier.name,
        earlier.owner,
        earlier.submitted,
        file,
        earlier.read_options,
        hub_model,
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
