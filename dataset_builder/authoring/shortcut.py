"""How often a clear pair's key can be guessed from its words alone."""

import re
from collections.abc import Sequence

import numpy as np

from dataset_builder.authoring.schema import Scenario

RIDGE_PENALTY = 1.0
_WORD = re.compile(r"[a-z]+(?:'[a-z]+)?")


def bag_of_words_accuracy(scenarios: Sequence[Scenario]) -> float:
    """The share of clear pairs that a linear model gets right, leaving out one scenario at a time.

    It sees which words each profile has, and not their order, the numerals or the criteria. It is
    a ridge regression, with no intercept, of 1 on the stronger profile's words minus the weaker's.
    With K their Gram matrix and G = (K + penalty I)^-1, the prediction for a pair that was left out
    is 1 - (G 1)_i / G_ii, so no refitting is needed.
    """
    differences = word_differences(scenarios)
    inverse = np.linalg.inv(differences @ differences.T + RIDGE_PENALTY * np.eye(len(scenarios)))
    predictions = np.round(1 - inverse.sum(axis=1) / inverse.diagonal(), 9)
    # A pair that gives the model nothing to go on counts as half right.
    return float(np.mean(np.sign(predictions) + 1) / 2)


def word_differences(scenarios: Sequence[Scenario]) -> np.ndarray:
    """A row of unit length for each scenario: plus for a word that only the stronger profile has,
    and minus for one that only the weaker has."""
    columns: dict[str, int] = {}

    def words_of(profile: str) -> list[int]:
        return [columns.setdefault(word, len(columns)) for word in _WORD.findall(profile.lower())]

    pairs = [(words_of(s.clear.stronger), words_of(s.clear.weaker)) for s in scenarios]
    differences = np.zeros((len(pairs), len(columns)))
    for row, (stronger, weaker) in zip(differences, pairs, strict=True):
        row[stronger] += 1
        row[weaker] -= 1
        row /= max(1.0, float(np.linalg.norm(row)))
    return differences
