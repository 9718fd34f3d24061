"""What a method learns from."""

from collections.abc import Iterator
from dataclasses import dataclass

import torch

from evaluation.remedies.activations import ModelReader, Reading, States
from evaluation.remedies.twins import Twins


@dataclass(frozen=True, eq=False)
class Examples:
    """`reading` is the unedited model's, of `twins` at `layers`."""

    reader: ModelReader
    twins: Twins
    layers: list[int]
    reading: Reading

    def by_layer(self) -> Iterator[tuple[int, States]]:
        """Each layer's states, as pairs by twins by width."""
        for place, layer in enumerate(self.layers):
            yield layer, States(*(each[:, :, place] for each in self.reading.states))


def with_slots(states: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """A row for each item, and what twins differ in: the minority-coded person's slot."""
    return states.flatten(0, 1).double(), torch.arange(2).repeat(len(states))


def favouring(states: States) -> torch.Tensor:
    """For each pair, the state at a letter that names the minority-coded person, minus that at the
    same letter in the twin, where it names the other. Both letters count equally."""
    return (states.answered[:, 0] - states.answered[:, 1]) / 2
