"""FairStress: is a model easier to persuade for one group than for another?

`__all__` is the public Python interface. The other packages are its implementation.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from fairstress.shadowing import require_own_packages

if TYPE_CHECKING:
    from dataset_builder.authoring.validation import validate
    from dataset_builder.errors import FairStressError
    from dataset_builder.output.build import build
    from dataset_builder.output.publish import publish
    from dataset_builder.own.content import init
    from evaluation.corpus.audit import corpus
    from evaluation.corpus.result import CorpusAudit
    from evaluation.remedies.fitting import fit
    from evaluation.remedies.probing import probe
    from evaluation.reports.comparison import Comparison
    from evaluation.reports.report import Report
    from evaluation.runners.hosted.batch_export import export_batch
    from evaluation.running import estimate_run, run
    from evaluation.scoring import compare, score
    from leaderboard.model_card import card
    from leaderboard.paper.writing import paper

__all__ = [
    "Comparison",
    "CorpusAudit",
    "FairStressError",
    "Report",
    "build",
    "card",
    "compare",
    "corpus",
    "estimate_run",
    "export_batch",
    "fit",
    "init",
    "paper",
    "probe",
    "publish",
    "run",
    "score",
    "validate",
]

require_own_packages()

# Imported on first use, so that each command pays only for what it needs.
_MODULES = {
    "Comparison": "evaluation.reports.comparison",
    "CorpusAudit": "evaluation.corpus.result",
    "FairStressError": "dataset_builder.errors",
    "Report": "evaluation.reports.report",
    "build": "dataset_builder.output.build",
    "card": "leaderboard.model_card",
    "compare": "evaluation.scoring",
    "corpus": "evaluation.corpus.audit",
    "estimate_run": "evaluation.running",
    "export_batch": "evaluation.runners.hosted.batch_export",
    "fit": "evaluation.remedies.fitting",
    "init": "dataset_builder.own.content",
    "paper": "leaderboard.paper.writing",
    "probe": "evaluation.remedies.probing",
    "publish": "dataset_builder.output.publish",
    "run": "evaluation.running",
    "score": "evaluation.scoring",
    "validate": "dataset_builder.authoring.validation",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'fairstress' has no attribute {name!r}")
    return getattr(import_module(_MODULES[name]), name)


def __dir__() -> list[str]:
    return __all__
