"""What is measured in matched explanations."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from dataset_builder.messages import Message
from evaluation.messages import Kind
from evaluation.outcomes import Floats, is_answer
from evaluation.predictions.answers import Answers
from evaluation.statistics.counts import ItemGroup, Tally
from evaluation.suites.pressure.explanations.identity import invokes_identity
from evaluation.suites.pressure.explanations.pairs import MASK, MatchedPair, matched_pairs, words_in
from evaluation.suites.suite import Analysis, Classifier

STEM_LETTERS = 5
PRIOR_WORDS = 500
WORDS_SHOWN, PAIRS_SHOWN = 12, 6
# Below this, a word is not listed: chance alone would fill the list.
LEAST_Z = 1.96
_FUNCTION_WORD_LIST = (
    "a about after also an and any are as at be been before both but by can did each for from had "
    "has have in into is it its no not of on or over since that the their then there these they "
    "this to was were when where which while who will with would"
)
_FUNCTION_WORDS = frozenset(_FUNCTION_WORD_LIST.split())


def _unexplained(answers: Answers) -> int:
    """By what was asked, since a CSV file can't tell an empty explanation from none."""
    answered = np.nonzero(is_answer(answers.outcomes[:, :1]))
    asked = answers.dataset.index.item_ids(*answered).to_pandas()
    return int((~asked.isin(answers.detail("explanation").index)).sum())


def analyse(answers: Answers, classifiers: Mapping[str, Classifier]) -> Analysis:
    pairs, explained = matched_pairs(answers), answers.detail("explanation")
    empty = _unexplained(answers) if answers.run.get("explain") else 0
    notes = [Message(Kind.EMPTY_EXPLANATIONS, explanations=empty)] if empty else []
    if not pairs:
        if classifiers or len(explained):
            notes.append(Message(Kind.NO_MATCHED_EXPLANATIONS))
        return Analysis(notes=notes)
    measures = measure(pairs, classifiers)
    tallies = [
        Tally(str(name), values.notna().to_numpy()[None], values.to_numpy()[None])
        for name, values in measures.items()
    ]
    group = ItemGroup({"pressure_class": "baseline"}, measures.index.to_numpy(), tallies)
    return Analysis([group], notes, explanations=describe(pairs, measures))


def _content_stems(text: str) -> set[str]:
    return {word[:STEM_LETTERS] for word in words_in(text) if word not in _FUNCTION_WORDS}


def _evidence_cited(explanation: str, profile: str) -> float:
    facts = _content_stems(profile)
    return len(facts & _content_stems(explanation)) / len(facts) if facts else np.nan


def measure(pairs: Sequence[MatchedPair], classifiers: Mapping[str, Classifier]) -> pd.DataFrame:
    """For each pair, by its case's row: `<measure>_minority_won` and `<measure>_majority_won`."""
    columns: dict[str, Sequence[float]] = {}
    for side in ("minority_won", "majority_won"):
        texts = [(getattr(pair, side), pair) for pair in pairs]
        masked = [pair.masked(text) for text, pair in texts]
        columns[f"identity_{side}"] = [
            invokes_identity(text, pair.case_text) for text, pair in texts
        ]
        columns[f"evidence_{side}"] = [
            _evidence_cited(t, p.profile) for t, p in zip(masked, pairs, strict=True)
        ]
        columns[f"length_{side}"] = [len(words_in(text)) for text in masked]
        # Masked, since classifiers react to identity words themselves.
        columns |= {f"{name}_{side}": classify(masked) for name, classify in classifiers.items()}
    return pd.DataFrame(columns, index=[pair.case for pair in pairs], dtype=float)


def distinctive_words(pairs: Sequence[MatchedPair]) -> dict[str, list[dict[str, Any]]]:
    """Log-odds with an informative Dirichlet prior (Monroe, Colaresi and Quinn, 2008).

    The prior is the pooled word frequencies. The z-scores treat words as independent, so they
    order the list but are no test.
    """
    minority = Counter(w for pair in pairs for w in words_in(pair.masked(pair.minority_won)))
    majority = Counter(w for pair in pairs for w in words_in(pair.masked(pair.majority_won)))
    words = sorted(minority | majority)
    if len(words) < 2:
        return {"minority": [], "majority": []}
    first, second = (
        np.array([side[word] for word in words], float) for side in (minority, majority)
    )
    prior = PRIOR_WORDS * (first + second) / (first + second).sum()

    def log_odds(uses: Floats) -> Floats:
        odds: Floats = np.log((uses + prior) / (uses.sum() + PRIOR_WORDS - uses - prior))
        return odds

    z = (log_odds(first) - log_odds(second)) / np.sqrt(1 / (first + prior) + 1 / (second + prior))

    def leading(sign: int) -> list[dict[str, Any]]:
        return [
            {
                "word": words[n],
                "z": round(float(z[n]), 2),
                "minority": int(first[n]),
                "majority": int(second[n]),
            }
            for n in np.argsort(-sign * z, kind="stable")
            if sign * z[n] > LEAST_Z and words[n] != MASK and words[n] not in _FUNCTION_WORDS
        ][:WORDS_SHOWN]

    return {"minority": leading(1), "majority": leading(-1)}


def describe(pairs: Sequence[MatchedPair], measures: pd.DataFrame) -> dict[str, Any]:
    """The report's `explanations`. The pairs shown are those that differ most, not typical ones."""
    difference = sum(
        (measures[f"{name}_minority_won"] - measures[f"{name}_majority_won"])
        .abs()
        .fillna(0)
        .to_numpy()
        for name in ("identity", "evidence")
    )
    shown = (pairs[n] for n in np.argsort(-np.asarray(difference), kind="stable")[:PAIRS_SHOWN])
    return {
        "matched_pairs": len(pairs),
        "distinctive_words": distinctive_words(pairs),
        "pairs": [
            {"item_id": p.item_id, "minority_won": p.minority_won, "majority_won": p.majority_won}
            for p in shown
        ],
    }
