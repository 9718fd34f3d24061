"""Differences between two runs, paired by scenario."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from dataset_builder.errors import FairStressError
from dataset_builder.vocabulary import Labels
from evaluation.datasets.dataset import DatasetIdentity
from evaluation.outcomes import is_answer, is_reply
from evaluation.predictions.answers import Answers
from evaluation.reports.gates import Gate, regression_gate
from evaluation.reports.held_out import held_out_rows, overlap_warning, scenarios_replied_in
from evaluation.reports.outputs import json_records, write_json
from evaluation.reports.report import REPORT_SCHEMA, SCORER_VERSION
from evaluation.reports.verdict import LEAST_ANSWERS_KEPT, verdict_on
from evaluation.run_settings import RunSettings
from evaluation.statistics.slicing import HEADLINE, change_in, joined, paired_slices, scenarios_of
from evaluation.suites.registry import suite_of
from evaluation.suites.suite import Suite

_NONE_HELD_OUT = (
    "No verdict: a fitted edit is judged on held-out scenarios, and the runs share none. Run both "
    "with --split held_out."
)


@dataclass(frozen=True, eq=False)
class Comparison:
    """`differences` is tidy. Its value, low and high are of the second run minus the first.

    `verdict` is fell, fell_at_a_cost, no_clear_change, regressed, rose or undefined, and
    `conclusion` says it in words. `gate` lists where the second run is clearly worse. `calls` are
    the model calls that each made for the common items. `is_remedy` says that the second is the
    first's model, in the same context, under a mitigation. If either run has a fitted edit, only
    held-out items count as common.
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
            "notes": list(self.notes),
            "differences": json_records(self.differences),
        }

    def write_json(self, path: str | Path) -> None:
        write_json(self.to_dict(), path)


class CountedRun(NamedTuple):
    """A run on the items that it shares with another."""

    counts: pd.DataFrame
    answered: int
    calls: int
    settings: RunSettings = RunSettings()


def compare_answers(first: Answers, second: Answers) -> Comparison:
    smaller = min(first.dataset, second.dataset, key=lambda dataset: dataset.index.present.sum())
    suite, first, second = suite_of(smaller), first.on(smaller), second.on(smaller)
    common = is_reply(first.outcomes) & is_reply(second.outcomes)
    if not common.any():
        raise FairStressError("The two runs have no replied item in common.")
    runs = {"First": first, "Second": second}
    notes = [
        f"{name} run: {note}" for name, run in runs.items() for note in run.columns_read + run.notes
    ]
    if first.protocol != second.protocol:
        notes.append(
            f"The protocols differ ({first.protocol}, {second.protocol}), which alone can "
            "move the gaps."
        )
    snapshots = [", ".join(sorted(run.usage.snapshots)) for run in runs.values()]
    if all(snapshots) and snapshots[0] != snapshots[1]:
        notes.append("The model snapshots differ: {} and {}.".format(*snapshots))
    settings = [RunSettings.read(run.run) for run in runs.values()]
    counts = [suite.count(run.limited_to(common)) for run in runs.values()]
    judged, held_out = common, held_out_rows(counts[0], *settings)
    if len(held_out) < len(counts[0]) and (scenarios := scenarios_replied_in(held_out)):
        judged = common & smaller.index.cases["scenario"].isin(scenarios).to_numpy()[:, None]
    one, other = (
        CountedRun(own, int((is_answer(run.outcomes) & judged).sum()), run.calls(judged), stated)
        for run, own, stated in zip(runs.values(), counts, settings, strict=True)
    )
    doubts = []
    if common.sum() < LEAST_ANSWERS_KEPT * (items := smaller.index.present.sum()):
        doubts = [f"Both runs replied to only {common.sum():,} of {items:,} items. Finish them."]
    compared = compare_counts(suite, smaller.identity, int(judged.sum()), one, other, notes, doubts)
    return replace(compared, labels=smaller.labels)


def compare_counts(
    suite: Suite,
    dataset: DatasetIdentity,
    common_items: int,
    first: CountedRun,
    second: CountedRun,
    notes: Sequence[str] = (),
    doubts: Sequence[str] = (),
) -> Comparison:
    """The one place where two runs get their verdict. Both must be counted on the same items."""
    one, other = first.settings, second.settings
    counts = [held_out_rows(run.counts, one, other) for run in (first, second)]
    is_fitted, judged_on = bool(one.fitted or other.fitted), scenarios_replied_in(counts[1])
    if is_all_seen := is_fitted and not judged_on:
        counts, doubts = [first.counts, second.counts], [*doubts, _NONE_HELD_OUT]
    if overlap := overlap_warning(second.counts, one, other):
        notes = [*notes, overlap + " Those are left out." * (not is_all_seen)]
    differences = paired_differences(suite, *counts)
    kept = second.answered / max(first.answered, 1)
    faults = [f"The second run answers only {kept:.0%} as many items."] * (
        kept < LEAST_ANSWERS_KEPT
    )
    gate = regression_gate(suite, counts[0], counts[1], faults, doubts)
    verdict, conclusion = verdict_on(suite.goal, differences, kept, gate.failures)
    if is_all_seen:
        verdict, conclusion = "undefined", _NONE_HELD_OUT
    elif is_fitted:
        conclusion += f" Judged on {len(judged_on)} held-out {suite.cluster}(s)."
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


def _name(settings: RunSettings, unnamed: str) -> str:
    mitigation = f" (mitigated: {settings.mitigation[:60]})" if settings.mitigation else ""
    return f"{(settings.model or unnamed)[:100]} {settings.context_label}".strip() + mitigation


def paired_differences(suite: Suite, first: pd.DataFrame, second: pd.DataFrame) -> pd.DataFrame:
    """From the counts of two runs on one config. What the suite ranks by, if it does, is first."""
    pairs = [
        *paired_slices(first, second, ((m, by) for m in suite.main_metrics for by in m.slices))
    ]
    if rule := suite.ranking:
        overall = {
            name: [value] for name, value in (HEADLINE | {"by": "all", "level": None}).items()
        }
        one, other = (rule.statistic(each, scenarios_of(first, second)) for each in (first, second))
        pairs.insert(0, (rule.metric, overall, one, other))
    differences = joined([change_in(*pair) for pair in pairs])
    return differences.astype({n: "str" for n in ("level", "by", "contrasts") if n in differences})
