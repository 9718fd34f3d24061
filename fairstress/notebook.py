"""`score`, `compare`, `probe` and what they return: results that are able to show themselves."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Concatenate, ParamSpec, TypeVar, cast

import pandas as pd

from dataset_builder.errors import FairStressError
from evaluation import scoring
from evaluation.predictions.in_memory import Run, as_table
from evaluation.remedies import probing
from evaluation.reports import comparison, items, report

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

Options = ParamSpec("Options")
Shown = TypeVar("Shown")


@dataclass(frozen=True, eq=False)
class Report(report.Report):
    """What `score` returns. `estimates` has a row for each metric and slice."""

    _table: pd.DataFrame | None = field(default=None, repr=False)

    def items(self) -> pd.DataFrame:
        """One row for each item, with its outcome, its reply and what is known of its case."""
        return items.item_table(report.answers_of(self))

    def slice_by(self, column: str, table: Run | None = None) -> pd.DataFrame:
        """The main metrics, with intervals, for each value of a column of your own.

        `table` holds it beside `item_id` or `scenario_id`. By default it is the table that was
        scored.
        """
        given = self._table if table is None else as_table(table)
        if not isinstance(given, pd.DataFrame):
            raise FairStressError(f"Pass a DataFrame that has {column!r}, as table=.")
        return items.estimates_by(report.answers_of(self), given, column)

    def figures(self) -> dict[str, "Figure"]:
        """The HTML report's plots, by their titles."""
        from plotly.graph_objects import Figure

        from leaderboard.render.report.document import figures_of

        return {
            title: Figure(each, layout_title_text=title) for title, each in figures_of(self).items()
        }

    def write_html(self, path: str | Path, beside: Iterable["Report | str | Path"] = ()) -> None:
        """`beside` are the same model's reports on other suites, or their JSON files."""
        from leaderboard.render.report.document import write_html

        write_html(self, path, beside=beside)

    def _repr_html_(self) -> str:
        from leaderboard.render.report.document import summary_alone

        return summary_alone(self)


@dataclass(frozen=True, eq=False)
class Comparison(comparison.Comparison):
    """What `compare` returns. `differences` has a row for each metric and slice."""

    def _repr_html_(self) -> str:
        from leaderboard.render.report.document import verdict_alone

        return verdict_alone(self)


@dataclass(frozen=True, eq=False)
class Probe(probing.Probe):
    """What `probe` returns. `estimates` has a row for each layer and reader."""

    def figure(self) -> "Figure":
        from plotly.graph_objects import Figure

        from leaderboard.render.probe import TITLE, probe_figure

        title = {"text": TITLE, "subtitle": {"text": probing.CAVEAT}}
        return Figure(probe_figure(self)).update_layout(title=title, showlegend=True, margin_t=70)

    def write_html(self, path: str | Path) -> None:
        from leaderboard.render.probe import write_probe_page

        write_probe_page(self, path)


def _showing_report(
    scorer: Callable[Concatenate[Run, Options], report.Report],
) -> Callable[Concatenate[Run, Options], Report]:
    @wraps(scorer)
    def score(files: Run, *positional: Options.args, **named: Options.kwargs) -> Report:
        table = as_table(files)
        kept = table if isinstance(table, pd.DataFrame) else None
        return Report(**vars(scorer(table, *positional, **named)), _table=kept)

    return cast(Callable[Concatenate[Run, Options], Report], score)


def _showing(kind: type[Shown], function: Callable[Options, object]) -> Callable[Options, Shown]:
    @wraps(function)
    def shown(*positional: Options.args, **named: Options.kwargs) -> Shown:
        return kind(**vars(function(*positional, **named)))

    return shown


score = _showing_report(scoring.score)
compare, probe = _showing(Comparison, scoring.compare), _showing(Probe, probing.probe)
