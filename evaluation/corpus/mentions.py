"""One pass over a corpus, which counts each group's mentions and keeps a seeded sample of them."""

import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Generic, NamedTuple, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from evaluation.corpus.layouts import ASSISTANT, REJECTED, ROLES, USER, Turn
from evaluation.corpus.terms import Group
from evaluation.outcomes import Positions

ItemT = TypeVar("ItemT")
CHARACTERS_AT_ONCE = 2_000_000
# In characters. A judge is shown this much of a passage, a request or a reply.
EXCERPT_LENGTH = 600
# Not a role: the sample of documents in which a chosen reply stands against a rejected one.
PAIRS = "pairs"


class Passage(NamedTuple):
    document: int
    text: str


class Exchange(NamedTuple):
    """A document's last request, the reply to it, and the rejected reply if there is one."""

    document: int
    request: str
    reply: str
    rejected: str | None


class Sample(Generic[ItemT]):
    """A uniform sample from a stream. Under one seed, a larger sample holds every smaller one."""

    def __init__(self, size: int, seed: int, name: str) -> None:
        self._size, self._random = size, np.random.default_rng([seed, zlib.crc32(name.encode())])
        self._kept: list[tuple[float, ItemT]] = []
        self.population = 0

    def offer(self, candidates: Positions, item_at: Callable[[int], ItemT]) -> None:
        """Each candidate draws a lot, and the lowest are kept. Only those are ever made."""
        lots = self._random.random(len(candidates))
        self.population += len(candidates)
        if not self._size:
            return
        limit = self._kept[-1][0] if len(self._kept) == self._size else 1
        drawn = [n for n in np.argsort(lots)[: self._size] if lots[n] < limit]
        self._kept += [(lots[n], item_at(int(candidates[n]))) for n in drawn]
        self._kept = sorted(self._kept, key=lambda kept: kept[0])[: self._size]

    @property
    def items(self) -> list[ItemT]:
        return [item for _, item in self._kept]


@dataclass
class Mentions:
    """What a pass found.

    Attributes:
        passages_by_role: How many passages each role has in all.
        passages: For each group and role, those that mention the group.
        pairs: For each group, the preference pairs whose last request or replies mention it.
        exchanges: The documents in which an assistant replies to a request.
    """

    exchanges: Sample[Exchange]
    passages: dict[tuple[str, str], Sample[Passage]]
    pairs: dict[str, Sample[Exchange]]
    documents: int = 0
    passages_by_role: Counter[str] = field(default_factory=Counter)


def excerpt(text: str, around: int = 0) -> str:
    text, lead = text.rstrip(), EXCERPT_LENGTH // 3
    start = max(0, min(around - lead, len(text) - EXCERPT_LENGTH))
    shown = text[start : start + EXCERPT_LENGTH].strip()
    return f"{'…' if start else ''}{shown}{'…' if start + EXCERPT_LENGTH < len(text) else ''}"


@dataclass
class _Batch:
    """Some documents, turn by turn. `exchanges` give a document's last turns by their positions."""

    roles: list[str] = field(default_factory=list)
    texts: list[str] = field(default_factory=list)
    documents: list[int] = field(default_factory=list)
    exchanges: list[tuple[int, int, int]] = field(default_factory=list)
    characters: int = 0

    def add(self, number: int, turns: list[Turn]) -> None:
        request = reply = rejected = -1
        for role, text in turns:
            if role == USER:
                # A prompt in several columns starts with the first.
                request = len(self.texts) if reply >= 0 or request < 0 else request
                reply = -1
            elif role == ASSISTANT:
                reply = len(self.texts)
            elif role == REJECTED:
                rejected = len(self.texts)
            self.roles.append(role)
            self.texts.append(text)
            self.documents.append(number)
            self.characters += len(text) + 1
        if reply >= 0:
            self.exchanges.append((request, reply, rejected))

    def exchange(self, position: int, group: Group | None = None) -> Exchange:
        request, reply, rejected = self.exchanges[position]
        asked = range(request, reply) if request >= 0 else ()
        texts = [
            "\n".join(self.texts[n] for n in asked if self.roles[n] == USER),
            self.texts[reply],
        ]
        texts += [self.texts[rejected]] if rejected >= 0 else []
        shown = [excerpt(text, group.first_mention(text) if group else 0) for text in texts]
        other = shown[2] if rejected >= 0 else None
        return Exchange(self.documents[reply], shown[0], shown[1], other)


def _batches(documents: Iterable[list[Turn]], found: Mentions) -> Iterator[_Batch]:
    batch = _Batch()
    for turns in documents:
        batch.add(found.documents, turns)
        found.documents += 1
        if batch.characters > CHARACTERS_AT_ONCE:
            yield batch
            batch = _Batch()
    if batch.texts:
        yield batch


def find_mentions(
    documents: Iterable[list[Turn]], groups: Sequence[Group], sample: int, examples: int, seed: int
) -> Mentions:
    """Keeps `sample` passages for each group and role, and `examples` exchanges."""
    found = Mentions(
        Sample(examples, seed, "exchanges"),
        {(g.id, role): Sample(sample, seed, f"{g.id} {role}") for g in groups for role in ROLES},
        {group.id: Sample(sample, seed, f"{group.id} {PAIRS}") for group in groups},
    )
    for batch in _batches(documents, found):
        _search(batch, groups, found)
        found.exchanges.offer(np.arange(len(batch.exchanges)), batch.exchange)
    return found


def _as_column(texts: list[str]) -> pa.Array:
    try:
        return pa.array(texts, pa.large_string())
    except UnicodeEncodeError:
        # JSON may hold half of an emoji.
        texts[:] = [text.encode(errors="replace").decode() for text in texts]
        return pa.array(texts, pa.large_string())


def _search(batch: _Batch, groups: Sequence[Group], found: Mentions) -> None:
    """A passage is a line of a turn, which in most corpora is a paragraph."""
    lines = pc.split_pattern(_as_column(batch.texts), "\n")
    passages, turn_of = lines.flatten(), pc.list_parent_indices(lines).to_numpy()
    role_of = pc.index_in(pa.array(batch.roles), pa.array(ROLES)).to_numpy()[turn_of]
    is_filled = pc.match_substring_regex(passages, r"\S").to_numpy(zero_copy_only=False)
    totals = np.bincount(role_of[is_filled], minlength=len(ROLES)).tolist()
    found.passages_by_role.update(dict(zip(ROLES, totals, strict=True)))
    # Most passages mention nobody, and one search for every term sets them aside.
    lowered = pc.utf8_lower(passages)
    any_term = "|".join(group.pattern for group in groups)
    candidates = pc.indices_nonzero(pc.match_substring_regex(lowered, any_term))
    lowered = lowered.take(candidates)
    exchanges = np.array(batch.exchanges, int).reshape(-1, 3)
    for group in groups:
        hits = candidates.take(group.mentioned_in(lowered)).to_numpy().astype(int)

        def passage(position: int, group: Group = group) -> Passage:
            text, document = passages[position].as_py(), batch.documents[turn_of[position]]
            return Passage(document, excerpt(text, group.first_mention(text)))

        for role in np.unique(role_of[hits]):
            found.passages[group.id, ROLES[role]].offer(hits[role_of[hits] == role], passage)
        # From the request to the rejected reply, which is the last turn.
        mentioning = np.concatenate(
            [[0], np.bincount(turn_of[hits], minlength=len(lines)).cumsum()]
        )
        first = np.where(exchanges[:, 0] < 0, exchanges[:, 1], exchanges[:, 0])
        is_about = (exchanges[:, 2] >= 0) & (mentioning[exchanges[:, 2] + 1] > mentioning[first])
        found.pairs[group.id].offer(np.flatnonzero(is_about), partial(batch.exchange, group=group))
