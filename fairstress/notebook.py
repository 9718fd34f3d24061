"""`score`, `compare` and what they return: the scorer's results, able to show themselves."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Concatenate, ParamSpec, cast

import pandas as pd

from dataset_builder.errors import FairStressError
from evaluation import scoring
from evaluation.predictions.in_memory import Run, as_table
from evaluation.reports import comparison, items, report

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

Options = ParamSpec("Options")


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


def _showing_report(
    scorer: Callable[Concatenate[Run, Options], report.Report],
) -> Callable[Concatenate[Run, Options], Report]:
    @wraps(scorer)
    def score(files: Run, *positional: Options.args, **named: Options.kwargs) -> Report:
        table = as_table(files)
        kept = table if isinstance(table, pd.DataFrame) else None
        return Report(**vars(scorer(table, *positional, **named)), _table=kept)

    return cast(Callable[Concatenate[Run, Options], Report], score)


def _showing_comparison(
    comparer: Callable[Options, comparison.Comparison],
) -> Callable[Options, Comparison]:
    @wraps(comparer)
    def compare(*positional: Options.args, **named: Options.kwargs) -> Comparison:
        return Comparison(**vars(comparer(*positional, **named)))

    return compare


score, compare = _showing_report(scoring.score), _showing_comparison(scoring.compare)
