"""The suites that there are. A new one is listed here, and nowhere else."""

from dataset_builder.errors import FairStressError
from evaluation.datasets.dataset import Dataset
from evaluation.suites.attacks import ATTACKS
from evaluation.suites.pressure.suite import PRESSURE
from evaluation.suites.suite import Suite

SUITES = {suite.id: suite for suite in (PRESSURE, ATTACKS)}
DEFAULT_SUITE = PRESSURE.id
METRICS = {
    metric.id: metric
    for suite in SUITES.values()
    for metric in (*suite.metrics, *([suite.ranking.metric] if suite.ranking else []))
}


def find_suite(name: str) -> Suite:
    if name not in SUITES:
        raise FairStressError(f"There is no suite {name!r}. Choose from {', '.join(SUITES)}.")
    return SUITES[name]


def suite_of(dataset: Dataset) -> Suite:
    return next(suite for suite in SUITES.values() if suite.scores(dataset))
