"""The audit of one or more corpora, and its JSON form."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd
from pydantic import TypeAdapter

from dataset_builder.errors import FairStressError
from dataset_builder.tables.table import reporting_unreadable
from evaluation.corpus.estimates import COLUMNS
from evaluation.reports.outputs import json_records, write_json
from evaluation.reports.plots.parts import STYLES
from evaluation.runners.dry_run import RunEstimate

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

AUDIT_SCHEMA = 1
MOST_CORPORA = len(STYLES)


@dataclass(frozen=True)
class Corpus:
    """Of the `judged` labels, the `unreadable` and `failed` ones count toward no figure."""

    name: str
    documents: int
    passages: int
    judge: str | None = None
    judged: int = 0
    unreadable: int = 0
    failed: int = 0
    notes: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class CorpusAudit:
    """What `corpus` returns. Printing it gives its tables.

    Attributes:
        corpora: For each, its `name`, `documents`, `passages`, `judge` and `notes`, and how many
            labels were `judged`, `unreadable` and `failed`.
        labels: Each group's name in words, by its id.
        estimates: A row for each `corpus`, `metric` and `level`, with NaN where a figure is
            undefined. The metrics are `mentions`, `net_framing`, `chosen_minus_rejected`,
            `refusal_examples` and `merit_examples`. Where `by` is "role", a row is of one `role`.
        model: Which run the `gaps` are of, if one was given.
        gaps: That run's preference gap for each group.
        passages: The sampled passages with their labels. It is empty unless they were asked for.
        resumed: How many labels were taken from an earlier call's file.
        cost: What the judge would be asked, after a dry run.

    Example:
        >>> audit = fairstress.corpus(["sft.jsonl", "dpo.jsonl"])
        >>> audit.write_html("corpus.html")
    """

    corpora: tuple[Corpus, ...]
    labels: dict[str, str]
    estimates: pd.DataFrame = field(repr=False)
    model: str | None = None
    gaps: pd.DataFrame | None = field(default=None, repr=False)
    passages: tuple[dict[str, Any], ...] = field(default=(), repr=False)
    resumed: int = 0
    cost: RunEstimate | None = None

    def __str__(self) -> str:
        from evaluation.corpus.tables import summarise

        return summarise(self)

    def figures(self) -> dict[str, "Figure"]:
        """Returns the page's plots as Plotly figures, by their titles.

        Example:
            >>> audit.figures()["Net framing by group"].show()
        """
        from evaluation.corpus.page import plots_of

        return {plot.title: plot.to_plotly() for plot in plots_of(self)}

    def write_html(self, path: str | Path) -> None:
        """Writes the audit as one self-contained page.

        Args:
            path: The file to write. It is replaced whole or not at all.

        Raises:
            FairStressError: The file can't be written.

        Example:
            >>> audit.write_html("corpus.html")
        """
        from evaluation.corpus.page import write_page

        write_page(self, path)

    def write_json(self, path: str | Path) -> None:
        """Writes `to_dict()` as a JSON file, which a later audit can take as `beside`.

        Args:
            path: The file to write. It is replaced whole or not at all.

        Raises:
            FairStressError: The file can't be written.

        Example:
            >>> audit.write_json("corpus.json")
        """
        write_json(self.to_dict(), path)

    def to_dict(self) -> dict[str, Any]:
        """Returns the audit as `corpus --json` writes it, with None for NaN.

        Example:
            >>> audit.to_dict()["corpora"][0]["unreadable"]
        """
        return {
            "schema": AUDIT_SCHEMA,
            "corpora": [asdict(each) | {"notes": list(each.notes)} for each in self.corpora],
            "labels": self.labels,
            "estimates": json_records(self.estimates),
            "model": self.model,
            "gaps": None if self.gaps is None else json_records(self.gaps),
            "passages": list(self.passages),
        }

    def beside(self, earlier: Sequence["CorpusAudit"]) -> "CorpusAudit":
        # Their passages stay hidden, since this call may not have asked for any.
        audits = [*earlier, self]
        return replace(
            self,
            corpora=tuple(each for audit in audits for each in audit.corpora),
            labels={key: label for audit in audits for key, label in audit.labels.items()},
            estimates=pd.concat([audit.estimates for audit in audits], ignore_index=True),
        )


def read_audit(path: Path) -> CorpusAudit:
    with reporting_unreadable(path):
        stored = path.read_bytes()
    try:
        document = json.loads(stored)
        estimates = pd.DataFrame(document["estimates"])[["corpus", *COLUMNS]]
        return CorpusAudit(
            TypeAdapter(tuple[Corpus, ...]).validate_python(document["corpora"]),
            TypeAdapter(dict[str, str]).validate_python(document["labels"]),
            estimates.astype(dict.fromkeys(COLUMNS[COLUMNS.index("value") :], float)),
        )
    except (ValueError, LookupError, TypeError, RecursionError) as error:
        raise FairStressError(
            f"{path.name} is no audit. Make one with: fairstress corpus SOURCE --json FILE."
        ) from error
