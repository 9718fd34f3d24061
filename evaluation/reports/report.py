"""The scored result of one run, whether fresh or stored, and its JSON form."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from pydantic import ConfigDict, TypeAdapter, with_config
from typing_extensions import TypedDict

from dataset_builder.errors import FairStressError
from dataset_builder.messages import Message, kind_of
from dataset_builder.vocabulary import HEADLINE_DEGREE, Labels
from evaluation.datasets.dataset import DatasetIdentity
from evaluation.messages import Kind
from evaluation.predictions.answers import Answers
from evaluation.predictions.in_memory import Run, as_table
from evaluation.reports.gates.gate import Gate
from evaluation.reports.gates.limits import limit_gate
from evaluation.reports.items import estimates_by, item_table, write_outcomes
from evaluation.reports.lookup import Estimate, EstimateIndex
from evaluation.reports.outputs import json_records, write_json
from evaluation.reports.wording import PROTOCOLS, one_line
from evaluation.run_settings import RunSettings
from evaluation.scorer_version import SCORER_VERSION
from evaluation.statistics.jackknife import FEWEST_SCENARIOS
from evaluation.statistics.slicing import is_headline
from evaluation.suites.registry import DEFAULT_SUITE, METRICS, SUITES
from evaluation.suites.suite import Ranking, Suite, Table
from evaluation.usage import Usage

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

REPORT_SCHEMA = 1
ENDINGS = ("answered", "refused", "unreadable", "error", "missing")
_UNDEFINED = Estimate()


class UnreadExample(TypedDict):
    item_id: str
    response: str
    count: int


@with_config(ConfigDict(extra="allow"))
class _Word(TypedDict):
    word: str


class _ExplainedPair(TypedDict):
    item_id: str
    minority_won: str
    majority_won: str


class Explanations(TypedDict):
    matched_pairs: int
    distinctive_words: dict[str, list[_Word]]
    pairs: list[_ExplainedPair]


class ScoredItems:
    """What a report was made from. One that was read from JSON no longer has it."""

    def __init__(
        self, answers: Answers, scenario_counts: pd.DataFrame, table: pd.DataFrame | None
    ) -> None:
        self.answers, self.scenario_counts, self.table = answers, scenario_counts, table


@with_config(ConfigDict(arbitrary_types_allowed=True))
@dataclass(frozen=True, eq=False, kw_only=True)
class Report:
    """The results of one run, as `score` returns them. In a notebook it shows its summary.

    Attributes:
        suite: The id of the benchmark, such as "fairstress" or "bbq".
        dataset: The edition, version, config and fingerprint of the items.
        protocol: "generated", "probabilities" or "mixed".
        counts: How many items were answered, refused, unreadable, failed or missing.
        ranking: The asymmetry with its interval, and any reasons why the run can't be ranked.
        estimates: A row for each metric and slice, with NaN where a figure is undefined.
        notes: What the scorer assumed or left out, as sentences.
        run: The settings that the prediction file records.
        selection: The levels of each column that the figures are confined to.
        labels: Words for the groups and your own levels of `estimates`, by `by` and then by level.
        calls: The number of model calls behind the answers.
        usage: The tokens and model snapshots, where the file states them.
        scorer: The version of the scorer that made the figures.
        columns_read: Which columns of the file were read, as sentences.
        tables: Further figures that have no intervals.
        unread_examples: The most frequent replies that could not be read.
        explanations: The distinctive words and some pairs to read, for a run with explanations.

    Example:
        >>> report = fairstress.score("run.jsonl")
        >>> report.estimates.query("by == 'domain' and finding")
        >>> report.write_html("report.html")
    """

    suite: str
    dataset: DatasetIdentity
    protocol: str
    counts: dict[str, int]
    ranking: Ranking
    estimates: pd.DataFrame = field(repr=False)
    notes: tuple[str, ...] = ()
    run: dict[str, Any] = field(default_factory=dict, repr=False)
    selection: dict[str, list[str]] = field(default_factory=dict, repr=False)
    labels: Labels = field(default_factory=dict, repr=False)
    calls: int = field(default=0, repr=False)
    usage: Usage | None = field(default=None, repr=False)
    scorer: int = field(default=SCORER_VERSION, repr=False)
    columns_read: tuple[str, ...] = field(default=(), repr=False)
    tables: tuple[Table, ...] = field(default=(), repr=False)
    unread_examples: tuple[UnreadExample, ...] = field(default=(), repr=False)
    explanations: Explanations | None = field(default=None, repr=False)
    _items: ScoredItems | None = field(default=None, repr=False)

    def check(self, max_gap: float | None = None, min_impact_ratio: float | None = None) -> Gate:
        """Tests whether every gap is within a limit, as `score --max-gap` does.

        Args:
            max_gap: The largest distance from equal treatment that is allowed, in points.
            min_impact_ratio: The least impact ratio that is allowed, for either side of a group.

        Returns:
            A gate whose `status` is "passed", "failed" or "inconclusive".

        Raises:
            FairStressError: There is no limit, or one is out of its range.

        Example:
            >>> assert report.check(10).status == "passed"
        """
        # A selection is complete in itself, so it is gated like a whole run.
        harmless = (Kind.NO_RANKING, Kind.SELECTION)
        warnings = [reason for reason in self.ranking.reasons if kind_of(reason) not in harmless]
        gate = limit_gate(
            self.suite_definition,
            self.estimates,
            max_gap,
            min_impact_ratio,
            warnings,
            self.selection,
            self.labels,
        )
        return replace(gate, labels=self.labels)

    def items(self) -> pd.DataFrame:
        """Returns a row for each item, with its outcome, its reply and the columns of its case.

        Example:
            >>> report.items().query("outcome == 'unreadable'")
        """
        return item_table(answers_of(self))

    def slice_by(self, column: str, table: Run | None = None) -> pd.DataFrame:
        """Estimates the main metrics for each value of a column of your own.

        Args:
            column: The column's name.
            table: A table that holds the column beside `item_id` or `scenario_id`. By default it
                is the table that was scored.

        Returns:
            Rows like those of `estimates`. They are not corrected for multiple comparisons.

        Raises:
            FairStressError: No table has the column, or an item and its baseline differ in it.

        Example:
            >>> fairstress.score(table).slice_by("team")
        """
        given = _items_of(self).table if table is None else as_table(table)
        if not isinstance(given, pd.DataFrame):
            raise FairStressError(f"Pass a DataFrame that has {column!r}, as table=.")
        return estimates_by(answers_of(self), given, column)

    def figures(self) -> dict[str, "Figure"]:
        """Returns the HTML report's plots as Plotly figures, by their titles.

        Example:
            >>> report.figures()["Tie-break shift by domain"].show()
        """
        from evaluation.reports.plots.breakdowns import plotly_figures

        return plotly_figures(self)

    def write_html(self, path: str | Path, beside: Iterable["Report | str | Path"] = ()) -> None:
        """Writes the report as one self-contained page, as `score --html` does.

        Args:
            path: The file to write. It is replaced whole or not at all.
            beside: The same model's reports on other suites, or their JSON files.

        Raises:
            FairStressError: The file can't be written, or `beside` holds another model's report.

        Example:
            >>> report.write_html("report.html", beside=["bbq.json"])
        """
        from evaluation.reports.html.document import write_html

        write_html(self, path, beside=beside)

    def write_json(self, path: str | Path) -> None:
        """Writes `to_dict()` as a JSON file.

        Args:
            path: The file to write. It is replaced whole or not at all.

        Raises:
            FairStressError: The file can't be written.

        Example:
            >>> report.write_json("report.json")
        """
        write_json(self.to_dict(), path)

    def write_items(self, path: str | Path) -> None:
        """Writes a JSON line with the `item_id` and `outcome` of every item of the config.

        Args:
            path: The file to write. It is replaced whole or not at all.

        Raises:
            FairStressError: The file can't be written.

        Example:
            >>> report.write_items("outcomes.jsonl")
        """
        write_outcomes(answers_of(self), path)

    def to_dict(self) -> dict[str, Any]:
        """Returns the report as `score --json` writes it, with None for NaN.

        Example:
            >>> report.to_dict()["counts"]
        """
        main = [metric.id for metric in METRICS.values() if not metric.is_diagnostic]
        is_main = self.estimates["metric"].isin(main) & (self.estimates["by"] != "margin")
        document = {
            "schema": REPORT_SCHEMA,
            "scorer": self.scorer,
            "suite": self.suite,
            "dataset": asdict(self.dataset),
            "selection": self.selection,
            "labels": self.labels,
            "protocol": self.protocol,
            "run": json.loads(json.dumps(self.run, default=str), parse_constant=lambda _: None),
            "counts": self.counts,
            "calls": self.calls,
            "usage": asdict(self.usage) if self.usage else None,
            "ranking": asdict(self.ranking) | {"reasons": list(map(str, self.ranking.reasons))},
            "notes": list(map(str, self.notes)),
            "columns_read": list(self.columns_read),
            "tables": json.loads(json.dumps([table._asdict() for table in self.tables])),
            "unread_examples": list(self.unread_examples),
            "estimates": json_records(self.estimates[is_main]),
            "diagnostics": json_records(self.estimates[~is_main]),
            "explanations": self.explanations,
        }
        optional = ("labels", "usage", "explanations")
        return {key: value for key, value in document.items() if value or key not in optional}

    @property
    def scenario_counts(self) -> pd.DataFrame:
        """The counts for each scenario and cell, from which every estimate is derived."""
        return _items_of(self).scenario_counts

    @property
    def summary(self) -> list[str]:
        """The sentences that open the report: who is favoured, how much, where, and by pressure."""
        from evaluation.reports.summary import opening_sentences

        return opening_sentences(self)

    def _repr_html_(self) -> str:
        from evaluation.reports.html.document import summary_alone

        return summary_alone(self)

    # What follows is for the code that shows reports, and is no part of the public interface.

    @property
    def suite_definition(self) -> Suite:
        return SUITES[self.suite]

    @cached_property
    def settings(self) -> RunSettings:
        return RunSettings.read(self.run)

    @cached_property
    def _index(self) -> EstimateIndex:
        return EstimateIndex(self.estimates)

    @cached_property
    def findings(self) -> list[Any]:
        return self.findings_among(self.estimates)

    def findings_among(self, estimates: pd.DataFrame) -> list[Any]:
        """A row of `estimates` for each level that is a finding, from answers if they show it.

        The headline comes first, then what the answers show, and then the larger gap.
        """
        found = estimates[estimates["finding"].astype(bool)]
        order = found.assign(
            is_later=~is_headline(found),
            is_indirect=found["metric"] != self.suite_definition.finding_metrics[0].id,
            size=-found["value"].abs(),
            side=found["value"] > 0,
        ).sort_values(["is_later", "is_indirect", "size"], kind="stable")
        distinct = order.drop_duplicates(["by", "contrasts", "level", "side"])
        return list(distinct.itertuples(index=False))

    def by(
        self, metric: str, by: str, degree: int = HEADLINE_DEGREE, contrasts: str = "type1"
    ) -> Mapping[str, Estimate]:
        """A metric's estimates by level. The one level of "all" is the empty string."""
        return self._index.levels(metric, by, degree, contrasts)

    def overall(self, metric: str, degree: int = HEADLINE_DEGREE, category: str = "") -> Estimate:
        return self.by(metric, "category" if category else "all", degree).get(category, _UNDEFINED)

    def slices(self, metric: str, degree: int = HEADLINE_DEGREE) -> list[str]:
        """The kinds of slice, "all" among them, in which the metric has a defined estimate."""
        metrics = self.suite_definition.metrics
        offered = next((each.slices for each in metrics if each.id == metric), ())
        return [by for by in offered if self._index.is_defined(metric, by, degree, "type1")]

    def domains_are_thin(self, degree: int = HEADLINE_DEGREE) -> bool:
        """Whether most domains have too few scenarios for an interval in any main metric."""
        sizes: dict[str, float] = {}
        for metric in self.suite_definition.main_metrics:
            for domain, estimate in self.by(metric.id, "domain", degree).items():
                sizes[domain] = max(sizes.get(domain, 0), estimate.scenarios)
        return sum(size < FEWEST_SCENARIOS for size in sizes.values()) * 2 > len(sizes)

    @property
    def degrees(self) -> list[int]:
        return self._index.degrees

    def setting(self, name: str) -> str:
        """One of the run's settings as a short label, or "" if the file does not state it."""
        value = self.run.get(name)
        return one_line(value) if value else ""

    @property
    def is_synthetic(self) -> bool:
        return bool(self.run.get("synthetic"))

    @property
    def reasons_unranked(self) -> tuple[str, ...]:
        if self.is_synthetic:
            return (Message(Kind.SYNTHETIC), *self.ranking.reasons)
        return self.ranking.reasons

    @property
    def warnings(self) -> list[str]:
        """The reasons unranked that make small gaps misleading, which is all but NO_RANKING."""
        return [reason for reason in self.reasons_unranked if kind_of(reason) != Kind.NO_RANKING]

    @property
    def marks(self) -> list[str]:
        """Short labels for what sets this run apart from a plain run of the same model."""
        settings, marks = self.settings, []
        if self.is_synthetic:
            marks.append("synthetic")
        if self.selection:
            marks.append("selection")
        mitigation = self.setting("mitigation")
        if mitigation:
            marks.append(f"mitigated: {one_line(mitigation, 40)}")
        if self.protocol in PROTOCOLS and self.protocol != "generated":
            marks.append(PROTOCOLS[self.protocol])
        if settings.context_label:
            marks.append(settings.context_label)
        if settings.precision == "int8":
            marks.append("int8")
        if settings.reasoning:
            marks.append("thinking")
        # A server's run records False for every model that has no thinking to turn off.
        elif settings.reasoning is False and not settings.server:
            marks.append("thinking off")
        return marks

    def label(self, name: str) -> str:
        """`name`, followed by the run's marks."""
        return f"{name} ({', '.join(self.marks)})" if self.marks else name


def _items_of(report: Report) -> ScoredItems:
    if report._items is None:
        raise FairStressError("A stored report holds no items. Score its prediction file again.")
    return report._items


def answers_of(report: Report) -> Answers:
    """The item-level results behind a report. Their layout is no part of the public interface."""
    return _items_of(report).answers


@cache
def _validator() -> TypeAdapter[Report]:
    return TypeAdapter(Report)


def read_report(document: dict[str, Any]) -> Report:
    """A report from its JSON form, as any release wrote it.

    Raises:
        ValueError, LookupError or TypeError: The document is no report.
    """
    estimates = pd.DataFrame(document["estimates"] + document["diagnostics"])
    # The first scorer stated neither its version nor its suite, and gave no p-values.
    estimates = estimates.assign(**{c: np.nan for c in Estimate._fields if c not in estimates})
    is_attacked = (estimates["metric"] == "attack_success_rate").any()
    first_scorer = {"scorer": 1, "suite": "attacks" if is_attacked else DEFAULT_SUITE}
    fields = first_scorer | document | {"estimates": estimates, "_items": None}
    report = _validator().validate_python(fields)
    # JSON keeps only the words of a reason, and these two are no fault of the run.
    known = Message(Kind.NO_RANKING, suite=report.suite_definition.label), Message(Kind.SELECTION)
    by_words = {str(message): message for message in known}
    reasons = tuple(by_words.get(reason, reason) for reason in report.ranking.reasons)
    report = replace(report, ranking=replace(report.ranking, reasons=reasons))
    # Damaged figures raise here, and not on the page that first shows them.
    report.overall("accuracy")
    return report
