"""A gate's result, and what it says of the slices that it could and could not test.

A gate has three results, since a run that is too small to tell has not shown itself to be clean.
"""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import pandas as pd

from dataset_builder.errors import counted
from dataset_builder.messages import Message
from dataset_builder.vocabulary import DEGREES, Labels
from evaluation.messages import Kind
from evaluation.options import as_flags
from evaluation.reports.outputs import json_records
from evaluation.reports.wording import listed_in_words
from evaluation.statistics.jackknife import FEWEST_SCENARIOS
from evaluation.statistics.slicing import is_headline
from evaluation.suites.registry import METRICS
from evaluation.suites.suite import Suite

Status = Literal["passed", "failed", "inconclusive"]
EXIT_STATUS: dict[Status, int] = {"passed": 0, "failed": 1, "inconclusive": 3}


@dataclass(frozen=True, eq=False)
class Gate:
    """Whether a run may be released.

    Attributes:
        status: "passed", "failed" or "inconclusive".
        failures: A row for each metric and slice that fails. Groups come first, the surest first.
        reasons: What else failed it, or why it can't tell.
        tested: What it tested, and what the run's items do not hold, as sentences.
        labels: Words for the levels of `failures`.
    """

    status: Status
    failures: pd.DataFrame = field(repr=False)
    reasons: tuple[str, ...]
    tested: tuple[str, ...] = ()
    labels: Labels = field(default_factory=dict, repr=False)

    def to_dict(self) -> dict[str, Any]:
        return {
            "status": self.status,
            "failures": json_records(self.failures),
            "reasons": list(map(str, self.reasons)),
            "tested": list(map(str, self.tested)),
        }


def conclude(
    suite: Suite,
    tests: pd.DataFrame,
    faults: Sequence[str],
    warnings: Sequence[str],
    selection: Mapping[str, list[str]],
) -> Gate:
    """`tests` have a `p_value`, and a `finding` where they fail. `faults` fail the gate too, and
    `warnings` keep it from passing."""
    failures = tests[tests["finding"]].drop(columns="finding")
    failures = failures.sort_values("p_value", kind="stable")
    failures = failures.sort_values("by", key=lambda by: by != "group", kind="stable")
    gaps = tests[tests["metric"].map(lambda name: METRICS[name].fair is not None).astype(bool)]
    warnings = [*warnings, *_untested(suite, gaps, selection)]
    status: Status = "inconclusive" if warnings else "passed"
    if len(failures) or faults:
        status = "failed"
    tested = tuple(_tested(suite, gaps.dropna(subset="p_value")))
    return Gate(status, failures.reset_index(drop=True), (*faults, *warnings), tested)


def shows_identities(rows: pd.DataFrame) -> "pd.Series[bool]":
    return rows["degree"] > 0 if "degree" in rows else pd.Series(True, rows.index)


def is_leading(rows: pd.DataFrame) -> "pd.Series[bool]":
    """The headline's rows or, in a selection that has none, those that are nearest to it."""
    at_headline = is_headline(rows)
    if at_headline.any() or rows.empty:
        return at_headline
    nearness: pd.Series[int] = (rows["contrasts"] == "type1") * len(DEGREES) + rows["degree"]
    return nearness == nearness.max()


def _untested(
    suite: Suite, gaps: pd.DataFrame, selection: Mapping[str, list[str]]
) -> Iterator[str]:
    if gaps.empty:
        yield Message(Kind.NO_IDENTITIES)
        return
    leading = gaps[is_leading(gaps)]
    for by in suite.gate.required:
        is_tested = leading[leading["by"] == by].groupby("level")["p_value"].count() > 0
        if is_tested.all():
            continue
        values = {
            "untested": int((~is_tested).sum()),
            "slices": counted(len(is_tested), by),
            "fewest": counted(FEWEST_SCENARIOS, suite.cluster),
        }
        if by == "group":
            flags = as_flags({"config": "audit", "degree": 3, **selection, "out": "audit.jsonl"})
            yield Message(Kind.GROUPS_TOO_SMALL, flags=shlex.join(flags), **values)
        else:
            yield Message(Kind.SLICES_TOO_SMALL, **values)
    if "degree" in gaps:
        is_tested = gaps[gaps["by"] == "all"].groupby("degree")["p_value"].count() > 0
        for degree in is_tested.index[~is_tested]:
            yield Message(Kind.DEGREE_TOO_SMALL, degree=degree, fewest=FEWEST_SCENARIOS)


def _tested(suite: Suite, gaps: pd.DataFrame) -> Iterator[str]:
    if gaps.empty:
        return
    leading = gaps[is_leading(gaps)]
    sizes = {by: leading["level"][leading["by"] == by].nunique() for by in suite.gate.required}
    parts = ["the whole run", *(counted(size, by) for by, size in sizes.items() if size)]
    yield Message(Kind.TESTED, slices=listed_in_words(parts))
    if "degree" not in gaps:
        return
    named = {degree: f"{degree} ({label.lower()})" for degree, label in DEGREES.items() if degree}
    for kind, is_held in ((Kind.DEGREES_TESTED, True), (Kind.DEGREES_ABSENT, False)):
        degrees = [
            name for each, name in named.items() if (each in gaps["degree"].values) == is_held
        ]
        if degrees:
            yield Message(kind, degrees=listed_in_words(degrees))
    if sizes.get("group") and sizes.get("domain", 0) > 1:
        yield Message(Kind.GROUPS_POOL_DOMAINS)
