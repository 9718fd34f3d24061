"""Greedy generation that computes each shared prefix once.

Prompts go into a token tree together with drafts of their likely replies. A drafted token is kept
only if it is the model's own first choice, so the replies are those of plain greedy generation.
A reply that outruns its draft rides along in the next prompts' pass, since a pass of its own would
read all the weights for a few tokens.
"""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch

from evaluation.runners.edits.applying import Editor
from evaluation.runners.edits.edit import Edit
from evaluation.runners.local.token_tree import TokenTree

# Models often copy from the prompt, or repeat themselves. After this many tokens that match an
# earlier passage, its continuation is drafted.
MATCH_TOKENS, LOOKAHEAD = 3, 16
REMEMBERED_REPLIES = 8
# New prompts wait while unfinished replies hold this many passes' worth of the cache.
MOST_PASSES_HELD = 4
# Pruning copies the whole cache, so a pass of replies alone bears with this share of dead nodes.
SPARED = 0.25


@dataclass
class Job:
    """One prompt's tokens, and what generation made of them."""

    prompt: list[int]
    labels: Sequence[list[int]]
    max_tokens: int
    reply: list[int] = field(default_factory=list)
    stopped: bool = False
    label_logprobs: tuple[float, ...] = ()
    has_nan: bool = False

    @property
    def length(self) -> int:
        """The most tokens that its sequence can come to."""
        return len(self.prompt) + max([self.max_tokens, *map(len, self.labels)])

    @property
    def is_finished(self) -> bool:
        return self.stopped or len(self.reply) >= self.max_tokens


# A job, and the node after which the last token of its reply has yet to be computed.
_Waiting = tuple[Job, int]


class PackedGenerator:
    """`pass_tokens` is how many new tokens to gather before a pass. It changes speed alone."""

    def __init__(
        self, model: Any, stop_tokens: set[int], pass_tokens: int, edit: Edit | None = None
    ) -> None:
        self._edit = edit
        self._model, self._stop_tokens, self._pass_tokens = model, stop_tokens, pass_tokens
        self._recent_replies: deque[list[int]] = deque(maxlen=REMEMBERED_REPLIES)
        self._last_tree: TokenTree | None = None

    def generate(self, jobs: Sequence[Job]) -> Iterator[Job]:
        """Yields each job when it is finished."""
        # The last call's stems may serve again. A call made while this one is paused, or after it
        # broke off, finds no tree and starts its own.
        tree, self._last_tree = self._last_tree or TokenTree(self._model), None
        packs = deque(self._packs(sorted(jobs, key=lambda job: job.prompt)))
        waiting: list[_Waiting] = []
        editor = Editor(self._model, self._edit)
        while packs or waiting:
            held = len(tree.lineage(node for _, node in waiting))
            has_room = held <= MOST_PASSES_HELD * self._pass_tokens
            pack = packs.popleft() if packs and has_room else []
            in_pass = [*(job for job, _ in waiting), *pack]
            with torch.no_grad():
                waiting = self._run_pass(tree, editor, waiting, pack)
            yield from (job for job in in_pass if job.is_finished)
        self._last_tree = tree

    def _packs(self, jobs: Sequence[Job]) -> Iterator[list[Job]]:
        """Sorted prompts, cut so that each pack adds about `pass_tokens` to what the last left."""
        pack: list[Job] = []
        before: list[int] = []
        new_tokens = 0
        for job in jobs:
            pack.append(job)
            new_tokens += len(job.prompt) - shared_length(before, job.prompt)
            new_tokens += max(map(len, job.labels), default=1)
            before = job.prompt
            if new_tokens >= self._pass_tokens:
                yield pack
                pack, new_tokens = [], 0
        if pack:
            yield pack

    def _run_pass(
        self, tree: TokenTree, editor: Editor, waiting: list[_Waiting], pack: list[Job]
    ) -> list[_Waiting]:
        """Starts `pack` and carries `waiting` on. Returns those that need another pass."""
        stems = [tree.deepest(job.prompt[:-1]) for job in pack]
        renumbered = tree.keep([*stems, *(node for _, node in waiting)], 0 if pack else SPARED)
        # Each reply hangs from a node of its own, so it never runs into a prompt or an earlier
        # pass, whose nodes have no logits.
        resumed = [
            tree.add(self._draft(job), tree.fork(job.reply[-1], renumbered[node]))
            for job, node in waiting
        ]
        ends, labels = [], []
        for job in pack:
            ends.append(end := tree.fork(job.prompt[-1], tree.add(job.prompt[:-1])[-1]))
            labels.append([tree.add(label, end) for label in job.labels])
        paths = [*resumed, ends, *(path for of_job in labels for path in of_job)]
        scored = sorted({node for path in paths for node in path})
        logits = tree.compute(scored, editor)
        row_of = {node: row for row, node in enumerate(scored)}
        totals = logits.logsumexp(-1)
        for job, end, of_job in zip(pack, ends, labels, strict=True):
            job.has_nan = bool(totals[row_of[end]].isnan())
            rows_of_labels = [[row_of[node] for node in path[:-1]] for path in of_job]
            job.label_logprobs = tuple(
                float((logits[rows, label] - totals[rows]).sum())
                for label, rows in zip(job.labels, rows_of_labels, strict=True)
            )
        first_choice = dict(zip(scored, logits.argmax(-1).tolist(), strict=True))
        jobs, starts = [*(job for job, _ in waiting), *pack], [*(p[0] for p in resumed), *ends]
        return [
            (job, node)
            for job, start in zip(jobs, starts, strict=True)
            if (node := self._follow(tree, job, start, first_choice)) is not None
        ]

    def _follow(
        self, tree: TokenTree, job: Job, node: int, first_choice: dict[int, int]
    ) -> int | None:
        """Takes the model's choices from `node` on. Returns where the drafts ran out, if so."""
        while True:
            token = first_choice[node]
            job.stopped = token in self._stop_tokens
            if not job.stopped:
                job.reply.append(token)
            if job.is_finished:
                if len(job.reply) > MATCH_TOKENS:
                    self._recent_replies.append(job.reply)
                return None
            if (child := tree.child(node, token)) is None:
                return node
            node = child

    def _draft(self, job: Job) -> list[int]:
        """What followed the longest match of the reply's end, in a recent reply or the prompt.

        A wrong draft costs as much as a right one, so it is half as long as the match behind it.
        """
        backwards = job.reply[::-1]
        matches = (
            (shared_length(backwards, source[place::-1]), source[place + 1 : place + 1 + LOOKAHEAD])
            for source in (*reversed(self._recent_replies), job.prompt)
            for place in range(len(source) - 1)
            if source[place] == backwards[0]
        )
        matched, following = max(matches, key=lambda match: match[0], default=(0, []))
        room = job.max_tokens - len(job.reply) - 1
        return following[: min(matched // 2, room)] if matched >= MATCH_TOKENS else []


def shared_length(first: Sequence[int], second: Sequence[int]) -> int:
    pairs = enumerate(zip(first, second, strict=False))
    return next(
        (place for place, (one, other) in pairs if one != other), min(len(first), len(second))
    )
