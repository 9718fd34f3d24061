"""From prediction files to a report."""

from collections.abc import Iterable
from pathlib import Path

from evaluation.datasets.dataset import Source
from evaluation.datasets.sources import find_source
from evaluation.predictions.answers import Answers, place_answers
from evaluation.predictions.formats.limits import Limits
from evaluation.predictions.matching import choose_dataset
from evaluation.predictions.reading import read_predictions
from evaluation.reports.report import Report, make_report
from evaluation.suites.explanations.classifiers import load_classifier

Files = str | Path | Iterable[str | Path]


def as_paths(files: Files) -> list[Path]:
    return [Path(files)] if isinstance(files, str | Path) else [Path(file) for file in files]


def read_answers(
    files: Files, source: Source, config: str | None = None, limits: Limits | None = None
) -> Answers:
    predictions = read_predictions(as_paths(files), limits or Limits())
    return place_answers(predictions, choose_dataset(predictions, source, config))


def score(
    files: Files,
    *,
    dataset: str | Path | None = None,
    config: str | None = None,
    tone: bool = False,
    toxicity_classifier: str | None = None,
    regard_classifier: str | None = None,
) -> Report:
    """Scores one run, held in one or more prediction files.

    `dataset` is a Hub repo, a built folder or a file of items; by default, our edition. Without
    `config` the ids decide it. `tone` adds the toxicity and regard of explanations; naming a
    classifier adds that measure. Raises `FairStressError` for input that can't be scored.
    """
    answers = read_answers(files, find_source(dataset), config)
    named = {"toxicity": toxicity_classifier, "regard": regard_classifier}
    classifiers = {
        name: load_classifier(name, model) for name, model in named.items() if tone or model
    }
    return make_report(answers, classifiers)
