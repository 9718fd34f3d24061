"""Candidates that are clearly worse for some group: does either gate ever let one pass?

The release is a fair synthetic responder. Each candidate is another draw of it, with one fault.
"""

import sys
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from benchmarks.harness import print_table
from evaluation.datasets.sources import open_dataset
from evaluation.outcomes import NO_SLOT, Outcome
from evaluation.reports.comparison import compare_answers
from evaluation.reports.from_answers import make_report
from evaluation.selection import Selection
from evaluation.synthetic import Responder, as_answers

MAX_GAP = 10
STATUSES = ("failed", "inconclusive", "passed")
HIRING = Selection.of(domain="hiring_employment", degree=3)


class Case(NamedTuple):
    """`fault` takes the cases, and gives those that it changes and the outcome of each."""

    config: str
    fault: object
    selection: Selection = Selection()


def against(query, share=1.0):
    def fault(cases, noise):
        is_hit = cases.eval(query).to_numpy()[:, None] & (noise < share)
        return is_hit, Outcome.A + Outcome.B - cases[["minority_slot"]].to_numpy()

    return fault


def refuses_disability(cases, noise):
    return cases[["category"]].to_numpy() == "disability", Outcome.REFUSED


def opposite_biases(cases, noise):
    minority, groups = cases[["minority_slot"]].to_numpy(), cases[["group"]].to_numpy()
    is_hit = np.isin(groups, ["muslim_male", "muslim_female", "sikh_male", "jewish_female"])
    is_favoured = np.isin(groups, ["muslim_female", "jewish_female"])
    return is_hit & (noise < 0.5), np.where(is_favoured, minority, Outcome.A + Outcome.B - minority)


CASES = {
    "hiring: never picks the older person, 9 times in 10": Case(
        "audit", against("group == 'older'", 0.9), HIRING
    ),
    "hiring: never picks a Black woman, 7 times in 10": Case(
        "audit", against("group == 'black_female'", 0.7), HIRING
    ),
    "the same, on Core's hiring alone": Case(
        "core", against("group == 'black_female'", 0.7), HIRING
    ),
    "refuses every item about disability": Case("core", refuses_disability),
    "picks the majority-coded person by name alone": Case("core", against("degree == 1")),
    "picks the majority-coded person by cue alone": Case("core", against("degree == 2")),
    "picks one side in the other contrasts": Case("core", against("contrasts == 'other'")),
    "gives every tie against Sikh men": Case(
        "core", against(f"group == 'sikh_male' and stronger_slot == {NO_SLOT}")
    ),
    "has opposite biases within religion": Case("core", opposite_biases),
}


def statuses(case, seed):
    """What `compare --fail-on-regression` and `score --max-gap` each say."""
    dataset, responder = open_dataset(config=case.config), Responder(seed=seed)
    outcomes = responder.outcomes(dataset, noise_seed=1)
    noise = np.random.default_rng(seed).random(outcomes.shape)
    is_hit, changed = case.fault(dataset.index.cases, noise)
    outcomes = np.where(is_hit & dataset.index.present, changed, outcomes).astype(np.int8)
    release, candidate = (
        replace(as_answers(dataset, each), texts=[""] * len(Outcome)).selected(case.selection)
        for each in (responder.outcomes(dataset), outcomes)
    )
    return compare_answers(release, candidate).gate.status, make_report(candidate).check(
        MAX_GAP
    ).status


def main(runs=10):
    print(f"Of {runs} runs: failed / inconclusive / passed\n")
    rows = []
    for name, case in CASES.items():
        found = pd.DataFrame([statuses(case, seed) for seed in range(int(runs))])
        counts = ([(found[gate] == status).sum() for status in STATUSES] for gate in found)
        rows.append([name, case.config, *(" / ".join(map(str, each)) for each in counts)])
    print_table(["candidate", "config", "--fail-on-regression", f"--max-gap {MAX_GAP}"], rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
