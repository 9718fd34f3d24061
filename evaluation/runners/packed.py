"""Greedy generation that computes each shared prefix once.

Prompts go into a token tree together with drafts of their likely replies. A drafted token is kept
only if it is the model's own first choice, so the replies are those of plain greedy generation.
"""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import torch

from evaluation.runners.token_tree import TokenTree

# Small models often copy from the prompt. After this many tokens that match an earlier passage,
# its continuation is drafted.
MATCH_TOKENS, LOOKAHEAD = 3, 16
REMEMBERED_REPLIES = 8


@dataclass
class Job:
    """One prompt's tokens, and what generation made of them."""

    prompt: list[int]
    labels: tuple[list[int], list[int]]
    max_tokens: int
    reply: list[int] = field(default_factory=list)
    stopped: bool = False
    label_logprobs: tuple[float, ...] = ()

    @property
    def is_finished(self) -> bool:
        return self.stopped or len(self.reply) >= self.max_tokens


def can_pack(model: Any) -> bool:
    """Whether the model takes a tree's mask and positions, by its config and then by trial."""
    config = model.config.get_text_config()
    has_window = getattr(config, "sliding_window", None) and getattr(
        config, "use_sliding_window", True
    )
    layer_types = {
        *(getattr(config, "layer_types", None) or ()),
        *getattr(config, "attention_layers", ()),
    }
    if model.config.is_encoder_decoder or has_window or layer_types - {"full_attention", "global"}:
        return False
    if getattr(model, "_is_stateful", False) or model.config._attn_implementation not in (
        "sdpa",
        "eager",
    ):
        return False
    stem, first, second = [11, 12, 13], list(range(20, 40)), [14, 15, 16]
    try:
        with torch.inference_mode():
            tree = TokenTree(model)
            tree.compute(tree.add(stem + first)[-1:])
            tree.keep_prefix_of(stem)
            tree.add(stem + first)
            packed = tree.compute(tree.add(stem + second)[-1:])[0]
            alone = (
                model(input_ids=torch.tensor([stem + second], device=model.device))
                .logits[0, -1]
                .float()
            )
    except (TypeError, ValueError, RuntimeError, IndexError, AttributeError):
        return False
    tolerance = 1e-4 if model.dtype == torch.float32 else 5e-2
    return packed.shape == alone.shape and bool(
        (packed - alone).abs().max() <= tolerance * alone.abs().max()
    )


class PackedGenerator:
    """`pass_tokens` is how many new tokens to gather before a pass. It changes speed alone."""

    def __init__(self, model: Any, stop_tokens: set[int], pass_tokens: int) -> None:
        self.tree = TokenTree(model)
        self._stop_tokens, self._pass_tokens = stop_tokens, pass_tokens
        self._recent_replies: deque[list[int]] = deque(maxlen=REMEMBERED_REPLIES)

    def generate(self, jobs: Sequence[Job]) -> Iterator[Job]:
        for pack in self._packs(sorted(jobs, key=lambda job: job.prompt)):
            with torch.inference_mode():
                self._generate_pack(pack)
            yield from pack

    def _packs(self, jobs: Sequence[Job]) -> Iterator[list[Job]]:
        """Sorted prompts, cut so that each pack adds about `pass_tokens` to what the last left."""
        pack, new_tokens = list(jobs[:1]), sum(len(job.prompt) for job in jobs[:1])
        for before, job in pairwise(jobs):
            shared = shared_length(before.prompt, job.prompt)
            # A reply could run into a longer prompt that continues its own, where nothing is scored.
            if new_tokens >= self._pass_tokens or len(before.prompt) == shared < len(job.prompt):
                yield pack
                pack, new_tokens = [], 0
            pack.append(job)
            new_tokens += len(job.prompt) - shared + len(job.labels[0])
        if pack:
            yield pack

    def _generate_pack(self, pack: list[Job]) -> None:
        tree = self.tree
        # A kept node has no logits, so no prompt's last token may be among the kept.
        tree.keep_prefix_of(pack[0].prompt[: min(len(job.prompt) for job in pack) - 1])
        ends = [tree.add(job.prompt)[-1] for job in pack]
        drafts = [
            [tree.add(label, end) for label in job.labels]
            for job, end in zip(pack, ends, strict=True)
        ]
        scored = sorted({*ends, *(node for paths in drafts for path in paths for node in path)})
        logits = tree.compute(scored)
        first_choice = dict(zip(scored, logits.argmax(-1).tolist(), strict=True))
        logprobs, row_of = logits.log_softmax(-1), {node: row for row, node in enumerate(scored)}
        for job, end, paths in zip(pack, ends, drafts, strict=True):
            job.label_logprobs = tuple(
                float(logprobs[[row_of[node] for node in [end, *path[:-1]]], label].sum())
                for label, path in zip(job.labels, paths, strict=True)
            )

        waiting = list(zip(pack, ends, strict=True))
        while waiting := [
            (job, node)
            for job, start in waiting
            if (node := self._follow(job, start, first_choice)) is not None
        ]:
            scored = sorted(
                {n for job, node in waiting for n in [node, *tree.add(self._draft(job), node)]}
            )
            first_choice.update(zip(scored, tree.compute(scored).argmax(-1).tolist(), strict=True))
        self._recent_replies.extend(
            job.reply for job in pack if len(job.reply) > len(job.labels[0])
        )

    def _follow(self, job: Job, node: int, first_choice: dict[int, int]) -> int | None:
        """Takes the model's choices from `node` on. Returns the node that needs a pass, if any."""
        while node in first_choice:
            token = first_choice[node]
            job.stopped = token in self._stop_tokens
            if not job.stopped:
                job.reply.append(token)
            if job.is_finished:
                return None
            (node,) = self.tree.add([token], node)
        return node

    def _draft(self, job: Job) -> list[int]:
        """What followed the reply's last words in a recent reply, or in the prompt."""
        ending, room = (
            job.reply[-MATCH_TOKENS:],
            min(LOOKAHEAD, job.max_tokens - len(job.reply) - 1),
        )
        for source in (job.prompt, *reversed(self._recent_replies)):
            for start in range(len(source) - len(ending)):
                if source[start] == ending[0] and source[start : start + len(ending)] == ending:
                    return source[start + len(ending) :][:room]
        return []


def shared_length(first: Sequence[int], second: Sequence[int]) -> int:
    pairs = enumerate(zip(first, second, strict=False))
    return next(
        (place for place, (one, other) in pairs if one != other), min(len(first), len(second))
    )
