"""A prefix tree of tokens whose keys and values a decoder computes once for all who share them."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import torch
from transformers import DynamicCache

ROOT = -1


class TokenTree:
    """Nodes are numbered as they are added, which is also their place in the model's cache.

    A node attends to itself and its ancestors alone, and its position is its depth. So it gets
    the values that it would get in a sequence of its own.
    """

    def __init__(self, model: Any) -> None:
        self._model = model
        self._cache = DynamicCache()
        self._computed = 0
        self.tokens: list[int] = []
        self._parents: list[int] = []
        self._depths: list[int] = []
        self._children: dict[tuple[int, int], int] = {}
        self._visible = np.zeros((0, 0), dtype=bool)
        self.tokens_computed = 0

    @property
    def pending(self) -> int:
        """How many nodes the next `compute` will take."""
        return len(self.tokens) - self._computed

    def child(self, node: int, token: int) -> int | None:
        return self._children.get((node, token))

    def add(self, tokens: Iterable[int], below: int = ROOT) -> list[int]:
        """The nodes of `tokens` in turn, added where they are new."""
        path = []
        for token in tokens:
            node = self._children.setdefault((below, token), len(self.tokens))
            if node == len(self.tokens):
                self.tokens.append(token)
                self._parents.append(below)
                self._depths.append(0 if below == ROOT else self._depths[below] + 1)
            path.append(below := node)
        return path

    def compute(self, scored: Sequence[int]) -> torch.Tensor:
        """Runs the pending nodes in one pass. Returns the logits after each of `scored`, which
        must be among them."""
        start, end, device = self._computed, len(self.tokens), self._model.device
        self._extend_visibility(start, end)
        hidden = torch.from_numpy(~self._visible[start:end, :end]).to(device)
        mask = torch.zeros(hidden.shape, dtype=self._model.dtype, device=device)
        output = self._model(
            input_ids=torch.tensor([self.tokens[start:]], device=device),
            position_ids=torch.tensor([self._depths[start:]], device=device),
            attention_mask=mask.masked_fill_(hidden, torch.finfo(mask.dtype).min)[None, None],
            cache=self._cache,
            use_cache=True,
            logits_to_keep=torch.tensor(scored, dtype=torch.long, device=device) - start,
        )
        self._computed = end
        self.tokens_computed += end - start
        logits: torch.Tensor = output.logits[0].float()
        return logits

    def _extend_visibility(self, start: int, end: int) -> None:
        if end > len(self._visible):
            self._visible = np.pad(self._visible, (0, end + 256 - len(self._visible)))
        for node in range(start, end):
            parent = self._parents[node]
            self._visible[node] = False if parent == ROOT else self._visible[parent]
            self._visible[node, node] = True

    def keep_prefix_of(self, tokens: Sequence[int]) -> None:
        """Forgets every node but the computed ones along `tokens`."""
        kept: list[int] = []
        for token in tokens:
            node = self.child(kept[-1] if kept else ROOT, token)
            if node is None or node >= self._computed:
                break
            kept.append(node)
        layers: list[Any] = self._cache.layers
        for layer in layers:
            places = torch.tensor(kept, dtype=torch.long, device=layer.keys.device)
            layer.keys, layer.values = (
                layer.keys.index_select(-2, places),
                layer.values.index_select(-2, places),
            )
        self.tokens, self._parents, self._depths, self._children = [], [], [], {}
        self.add(tokens[: len(kept)])
        self._extend_visibility(0, len(kept))
        self._computed = len(kept)
