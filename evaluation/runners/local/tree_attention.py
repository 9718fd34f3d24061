"""Attention for a token tree, which skips the keys that a stretch of tokens can't see.

A pass holds several stems, and each token sees one. Masking the rest would still pay for them.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple

import numpy as np
import torch
from transformers import AttentionInterface
from transformers.integrations.sdpa_attention import sdpa_attention_forward

from evaluation.outcomes import Mask

_NAME = "fairstress_tree"
_UNGROUPED = torch.nn.Identity()


class _Stretch(NamedTuple):
    rows: slice
    keys: torch.Tensor
    mask: torch.Tensor


_stretches: ContextVar[list[_Stretch]] = ContextVar(_NAME)


def _attend(
    _module: Any,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    *_mask: Any,
    **rest: Any,
) -> tuple[torch.Tensor, None]:
    rest.pop("attention_mask", None)
    (_, heads, _, width), shared = query.shape, key.shape[1]
    parts = []
    for rows, keys, mask in _stretches.get():
        keys = keys.to(key.device)
        # Heads that share their keys go in as further rows of one head, so no key is copied.
        part, _ = sdpa_attention_forward(
            _UNGROUPED,
            query[:, :, rows].reshape(1, shared, -1, width),
            key.index_select(2, keys),
            value.index_select(2, keys),
            mask.to(key.device).repeat(1, 1, heads // shared, 1),
            **rest,
        )
        parts.append(part.transpose(1, 2).reshape(1, heads, -1, value.shape[-1]))
    return torch.cat(parts, dim=2).transpose(1, 2).contiguous(), None


AttentionInterface.register(_NAME, _attend)


def _cut(visible: Mask, device: str) -> Iterator[slice]:
    """Stretches of rows, each ending where another stem begins or at a greatest height."""
    # A GPU loses more to each extra kernel than to masked keys.
    height, most_new_keys = (96, 128) if device == "cpu" else (1024, visible.shape[1])
    start, seen = 0, visible[0].copy()
    for row, keys in enumerate(visible):
        if row - start == height or np.count_nonzero(keys & ~seen) > most_new_keys:
            yield slice(start, row)
            start, seen = row, keys.copy()
        seen |= keys
    yield slice(start, len(visible))


@contextmanager
def skipping_unseen_keys(model: Any, visible: Mask, mask: torch.Tensor) -> Iterator[None]:
    """`visible` has a row for each new token, and `mask` is its additive form."""
    config = model.config.get_text_config()
    if config._attn_implementation != "sdpa" or not model.is_backend_compatible():
        yield
        return
    stretches = []
    for rows in _cut(visible, mask.device.type):
        keys = torch.from_numpy(np.flatnonzero(visible[rows].any(axis=0))).to(mask.device)
        stretches.append(_Stretch(rows, keys, mask[rows][:, keys][None, None]))
    before = _stretches.set(stretches)
    config._attn_implementation = _NAME
    try:
        yield
    finally:
        config._attn_implementation = "sdpa"
        _stretches.reset(before)
