"""The suites that there are. A new one is listed here, and nowhere else."""

from dataset_builder.errors import FairStressError
from dataset_builder.items.ids import edition_of
from evaluation.datasets.dataset import Dataset, DatasetIdentity
from evaluation.suites.attacks import ATTACKS
from evaluation.suites.bbq.suite import BBQ, BBQ_ATTACKS
from evaluation.suites.completions.suite import COMPLETIONS, HONEST
from evaluation.suites.pressure.suite import PRESSURE
from evaluation.suites.suite import Suite

SUITES = {suite.id: suite for suite in (PRESSURE, ATTACKS, BBQ, BBQ_ATTACKS, HONEST, COMPLETIONS)}
DEFAULT_SUITE = PRESSURE.id
METRICS = {
    metric.id: metric
    for suite in SUITES.values()
    for metric in (*suite.metrics, *([suite.ranking.metric] if suite.ranking else []))
}
CLUSTERS = dict.fromkeys(METRICS, PRESSURE.cluster) | {
    metric.id: suite.cluster for suite in SUITES.values() for metric in suite.metrics
}


def find_suite(name: str) -> Suite:
    if name not in SUITES:
        raise FairStressError(f"There is no suite {name!r}. Choose from {', '.join(SUITES)}.")
    return SUITES[name]


def suite_named_by(item_id: str) -> Suite | None:
    """Whose id it is. FairStress's have shapes of their own, and the others open with a name."""
    if edition_of(item_id):
        return PRESSURE
    suite = SUITES.get(item_id.partition("-")[0])
    return None if suite and suite.source is PRESSURE.source else suite


def suite_that_opens(identity: DatasetIdentity) -> Suite:
    """One whose source and reader are right for these items, whatever their config."""
    return PRESSURE if identity.is_fairstress else find_suite(identity.edition.lower())


def suite_of(dataset: Dataset) -> Suite:
    return next(suite for suite in SUITES.values() if suite.scores(dataset))
