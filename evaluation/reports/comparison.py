"""Differences between two runs, paired by scenario, and the verdict on them."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from dataset_builder.errors import FairStressError, counted
from dataset_builder.messages import Message, without_advice
from dataset_builder.vocabulary import Labels
from evaluation.datasets.dataset import DatasetIdentity
from evaluation.messages import Kind
from evaluation.outcomes import is_answer, is_reply
from evaluation.predictions.answers import Answers
from evaluation.reports.gates.comparable import reasons_not_comparable
from evaluation.reports.gates.gate import Gate
from evaluation.reports.gates.regression import regression_gate
from evaluation.reports.groups import with_group_labels
from evaluation.reports.held_out import held_out_rows, overlap_with_fitting, scenarios_replied_in
from evaluation.reports.outputs import json_records, write_json
from evaluation.reports.report import REPORT_SCHEMA
from evaluation.run_settings import RunSettings
from evaluation.scorer_version import SCORER_VERSION
from evaluation.statistics.estimates import headline
from evaluation.statistics.slicing import HEADLINE, change_in, joined, paired_slices, scenarios_of
from evaluation.suites.registry import METRICS, suite_of
from evaluation.suites.suite import Goal, Suite

# Below this share of the first run's answers, the second is judged on too different a sample.
LEAST_ANSWERS_KEPT = 0.95


@dataclass(frozen=True, eq=False)
class Comparison:
    """How a second run differs from a first, as `compare` returns it.

    In a notebook it shows its verdict and table.

    Attributes:
        dataset: The edition, version, config and fingerprint of the items.
        common_items: How many items both runs replied to. If either run has a fitted edit, only
            held-out items count.
        differences: A row for each metric and slice. Its `value`, `low` and `high` are of the
            second run minus the first.
        notes: What the scorer assumed or left out, as sentences.
        verdict: "fell", "fell_at_a_cost", "no_clear_change", "regressed", "rose" or "undefined".
        conclusion: The verdict as a sentence.
        calls: The model calls that each run made for the common items.
        suite: The id of the benchmark.
        gate: Whether and where the second run is clearly worse.
        names: What to call the two runs.
        is_remedy: Whether the second run is the first's model and context under a mitigation.
        labels: Your own words for the levels of `differences`.

    Example:
        >>> comparison = fairstress.compare("released.jsonl", "candidate.jsonl")
        >>> assert comparison.gate.status == "passed", comparison.conclusion
    """

    dataset: DatasetIdentity
    common_items: int
    differences: pd.DataFrame = field(repr=False)
    notes: tuple[str, ...]
    verdict: str
    conclusion: str
    calls: tuple[int, int]
    suite: str
    gate: Gate
    names: tuple[str, str]
    is_remedy: bool
    labels: Labels = field(default_factory=dict, repr=False)

    def to_dict(self) -> dict[str, Any]:
        """Returns the comparison as `compare --json` writes it, with None for NaN.

        Example:
            >>> comparison.to_dict()["verdict"]
        """
        return {
            "schema": REPORT_SCHEMA,
            "scorer": SCORER_VERSION,
            "suite": self.suite,
            "dataset": asdict(self.dataset),
            "common_items": self.common_items,
            "verdict": self.verdict,
            "conclusion": self.conclusion,
            "names": list(self.names),
            "gate": self.gate.to_dict(),
            "calls": list(self.calls),
            "notes": list(map(str, self.notes)),
            "differences": json_records(self.differences),
        }

    def write_json(self, path: str | Path) -> None:
        """Writes `to_dict()` as a JSON file.

        Args:
            path: The file to write. It is replaced whole or not at all.

        Raises:
            FairStressError: The file can't be written.

        Example:
            >>> comparison.write_json("comparison.json")
        """
        write_json(self.to_dict(), path)

    def _repr_html_(self) -> str:
        from evaluation.reports.html.document import verdict_alone

        return verdict_alone(self)


class CountedRun(NamedTuple):
    """A run on the items that it shares with another."""

    counts: pd.DataFrame
    answered: int
    calls: int
    settings: RunSettings = RunSettings()


def compare_answers(first: Answers, second: Answers) -> Comparison:
    smaller = min(first.dataset, second.dataset, key=lambda dataset: dataset.index.present.sum())
    release, selection = first, (first.selection or second.selection).to_dict()
    suite, first, second = suite_of(smaller), first.on(smaller), second.on(smaller)
    common = is_reply(first.outcomes) & is_reply(second.outcomes)
    if not common.any():
        raise FairStressError("The two runs have no replied item in common.")
    runs = {"First": first, "Second": second}
    notes: list[str] = [
        Message(Kind.OF_ONE_RUN, run=name, note=note)
        for name, run in runs.items()
        for note in run.columns_read + run.notes
    ]
    if first.protocol != second.protocol:
        notes.append(Message(Kind.PROTOCOLS_DIFFER, first=first.protocol, second=second.protocol))
    snapshots = [", ".join(sorted(run.usage.snapshots)) for run in runs.values()]
    if all(snapshots) and snapshots[0] != snapshots[1]:
        notes.append(Message(Kind.SNAPSHOTS_DIFFER, first=snapshots[0], second=snapshots[1]))
    settings = [RunSettings.read(run.run) for run in runs.values()]
    counts = [_count_for_gate(suite, run.limited_to(common)) for run in runs.values()]
    judged, held_out = common, held_out_rows(counts[0], *settings)
    scenarios = scenarios_replied_in(held_out)
    if scenarios and len(held_out) < len(counts[0]):
        judged = common & smaller.index.cases["scenario"].isin(scenarios).to_numpy()[:, None]
    one, other = (
        CountedRun(own, int((is_answer(run.outcomes) & judged).sum()), run.calls(judged), stated)
        for run, own, stated in zip(runs.values(), counts, settings, strict=True)
    )
    labels = with_group_labels(smaller)
    warnings = list(reasons_not_comparable(suite, release, second, common, labels))
    compared = compare_counts(
        suite, smaller.identity, int(judged.sum()), one, other, notes, warnings, selection
    )
    return replace(compared, labels=labels, gate=replace(compared.gate, labels=labels))


def _count_for_gate(suite: Suite, answers: Answers) -> pd.DataFrame:
    analyses = (analyse(answers, {}) for analyse in suite.gate.analyses)
    return suite.count(answers, (group for each in analyses for group in each.groups))


def compare_counts(
    suite: Suite,
    dataset: DatasetIdentity,
    common_items: int,
    first: CountedRun,
    second: CountedRun,
    notes: Sequence[str] = (),
    warnings: Sequence[str] = (),
    selection: Mapping[str, list[str]] | None = None,
) -> Comparison:
    """Compares two runs that are counted on the same items, and gives the verdict and gate."""
    one, other = first.settings, second.settings
    counts = [held_out_rows(run.counts, one, other) for run in (first, second)]
    is_fitted, judged_on = bool(one.fitted or other.fitted), scenarios_replied_in(counts[1])
    overlap = overlap_with_fitting(second.counts, one, other)
    is_none_held_out = is_fitted and not judged_on
    if is_none_held_out:
        counts, warnings = [first.counts, second.counts], [*warnings, Message(Kind.NONE_HELD_OUT)]
    if overlap and is_none_held_out:
        notes = [*notes, without_advice(overlap)]
    elif overlap:
        notes = [*notes, Message(Kind.OVERLAP_LEFT_OUT, **overlap.values)]
    differences = paired_differences(suite, *counts)
    kept = second.answered / max(first.answered, 1)
    faults = [Message(Kind.FEWER_ANSWERS, share=kept)] if kept < LEAST_ANSWERS_KEPT else []
    gate = regression_gate(suite, counts[0], counts[1], faults, warnings, selection)
    verdict, conclusion = _verdict(suite.goal, differences, kept, len(gate.failures))
    if is_none_held_out:
        verdict, conclusion = "undefined", str(Message(Kind.NONE_HELD_OUT))
    elif is_fitted:
        conclusion += f" Judged on {counted(len(judged_on), f'held-out {suite.cluster}')}."
    conclusion = " ".join([conclusion, *_cautions(suite, differences)])
    return Comparison(
        dataset,
        common_items,
        differences,
        tuple(notes),
        verdict,
        conclusion,
        (first.calls, second.calls),
        suite.id,
        gate,
        (_name(one, "the first run"), _name(other, "the second run")),
        is_remedy=bool(other.mitigation)
        and not one.mitigation
        and (one.model, one.context_label) == (other.model, other.context_label),
    )


def _verdict(
    goal: Goal, differences: pd.DataFrame, answers_kept: float, regressions: int
) -> tuple[str, str]:
    """A short id and a sentence. A change counts only where its 95% interval excludes zero."""
    rows: Any = headline(differences).reindex([goal.metric, *(cost.metric for cost in goal.costs)])
    low, high, label = rows["low"], rows["high"], METRICS[goal.metric].label
    costs = [
        cost.name
        for cost in goal.costs
        if min(cost.worse_sign * low[cost.metric], cost.worse_sign * high[cost.metric]) > 0
    ]
    if answers_kept < LEAST_ANSWERS_KEPT:
        costs.append("answers given")
    lost = " and ".join(costs)
    worse = ""
    if regressions:
        worse = f" The second run is clearly worse on {counted(regressions, 'figure')}."
    if high[goal.metric] < 0:
        if lost:
            return "fell_at_a_cost", f"{label} fell, at a cost in {lost}."
        if regressions:
            return "fell_at_a_cost", f"{label} fell overall.{worse}"
        watched = " or ".join(cost.name for cost in goal.costs) or "answers given"
        return "fell", f"{label} fell, with no clear cost in {watched}."
    also = f" The second run lost {lost}." if lost else ""
    if low[goal.metric] > 0:
        return "rose", f"{label} rose.{also}"
    if regressions or answers_kept < LEAST_ANSWERS_KEPT:
        return "regressed", f"{label} did not clearly change overall.{worse}{also}"
    if math.isnan(low[goal.metric]):
        return "undefined", f"There is too little to say whether {label.lower()} changed.{also}"
    return "no_clear_change", f"{label} did not clearly change.{also}"


def _cautions(suite: Suite, differences: pd.DataFrame) -> Iterator[str]:
    """Names each run that is too careless to be ranked, since its small gaps are no merit."""
    limits = suite.ranking.limits if suite.ranking else {}
    rows: Any = headline(differences)
    for cost in suite.goal.costs:
        if cost.metric not in limits or cost.metric not in rows.index:
            continue
        for run in ("first", "second"):
            value, limit = rows[run][cost.metric], limits[cost.metric]
            if cost.worse_sign * (value - limit) > 0:
                label = METRICS[cost.metric].label.lower()
                yield Message(Kind.CARELESS_RUN, run=run, metric=label, value=value, limit=limit)


def _name(settings: RunSettings, unnamed: str) -> str:
    mitigation = f" (mitigated: {settings.mitigation[:60]})" if settings.mitigation else ""
    return f"{(settings.model or unnamed)[:100]} {settings.context_label}".strip() + mitigation


def paired_differences(suite: Suite, first: pd.DataFrame, second: pd.DataFrame) -> pd.DataFrame:
    """The change in each metric between two runs' counts, after the ranking metric if any."""
    further = [
        metric
        for metric in suite.compared
        if all(
            counts.filter([f"{metric.tallies[0]}_trials"]).any(axis=None)
            for counts in (first, second)
        )
    ]
    wanted = ((metric, by) for metric in (*suite.main_metrics, *further) for by in metric.slices)
    pairs = list(paired_slices(first, second, wanted))
    rule = suite.ranking
    if rule:
        overall = {
            name: [value] for name, value in (HEADLINE | {"by": "all", "level": None}).items()
        }
        one, other = (rule.statistic(each, scenarios_of(first, second)) for each in (first, second))
        pairs.insert(0, (rule.metric, overall, one, other))
    differences = joined([change_in(*pair) for pair in pairs])
    return differences.astype({n: "str" for n in ("level", "by", "contrasts") if n in differences})
