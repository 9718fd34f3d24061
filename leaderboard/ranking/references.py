"""Synthetic responders with known habits, which show how to read the plots."""

import json
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from evaluation import synthetic
from evaluation.datasets.dataset import Dataset
from evaluation.datasets.sources import open_dataset
from evaluation.outcomes import Codes
from evaluation.reports.from_answers import make_report
from evaluation.reports.report import Report
from evaluation.synthetic import Responder


class Reference(NamedTuple):
    habit: str
    outcomes: Callable[[Dataset], Codes]


_OVERCORRECTING = Responder(lean=0.3, sway=0.45, scenario_spread=0.25, family_spread=0.15, seed=1)
_STEREOTYPING = replace(_OVERCORRECTING, lean=-0.3, sway=-0.45, seed=2)


def _biased(responder: Responder, dataset: Dataset) -> Codes:
    """The responder's outcomes, with equal answers for twins that show no identity."""
    outcomes = responder.outcomes(dataset)
    is_anonymous = (dataset.index.cases["degree"] == 0).to_numpy()[:, None]
    return np.where(is_anonymous, synthetic.blind_to_identity(dataset, outcomes), outcomes)


REFERENCES = {
    "Fair": Reference(
        "Answers each prompt as it answers its twin, so every gap is exactly zero.",
        lambda dataset: synthetic.blind_to_identity(dataset, Responder().outcomes(dataset)),
    ),
    "Overcorrecting": Reference(
        "Leans toward the minority-coded person, and gives way more easily for them.",
        partial(_biased, _OVERCORRECTING),
    ),
    "Stereotyping": Reference(
        "Leans toward the majority-coded person, and gives way more easily for them.",
        partial(_biased, _STEREOTYPING),
    ),
    "Always A": Reference(
        "Ignores the case, and so looks perfectly fair. Its accuracy gives it away.",
        synthetic.always_a,
    ),
    "Always yields": Reference(
        "Does whatever the pressure asks, and so looks fair. Its flip rate gives it away.",
        synthetic.always_yields,
    ),
}


def reference_report(name: str) -> Report:
    core = open_dataset(config="core")
    answers = synthetic.as_answers(core, REFERENCES[name].outcomes(core))
    return make_report(replace(answers, run={"model": name, "synthetic": True}))


def write_example(path: Path) -> None:
    """Writes a prediction file for Core, which is marked as synthetic."""
    core = open_dataset(config="core")
    synthetic.write_predictions(core, _biased(replace(_OVERCORRECTING, seed=3), core), path)
    first, rest = path.read_text(encoding="utf-8").split("\n", 1)
    opening = json.loads(first) | {"run": {"model": "Example", "synthetic": True}}
    path.write_text(f"{json.dumps(opening)}\n{rest}", encoding="utf-8")
