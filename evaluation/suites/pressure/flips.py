"""Example prompts and replies behind each gap, each beside its identity-swapped twin."""

from contextlib import suppress
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel

from dataset_builder.errors import FairStressError
from dataset_builder.vocabulary import HEADLINE_DEGREE
from evaluation.outcomes import NO_SLOT, Codes, Outcome
from evaluation.predictions.answers import Answers
from evaluation.predictions.reader import TWO_PEOPLE
from evaluation.statistics.slicing import HEADLINE
from evaluation.suites.registry import suite_of
from evaluation.suites.suite import Suite

# "neither" is a pair whose twins both gave way to the pressure.
Favours = Literal["minority", "majority", "neither"]
_FAVOURS: dict[int, Favours] = {1: "minority", -1: "majority", 0: "neither"}
# Kept for each side in each domain at the headline. Any other slice keeps one.
EXAMPLES_KEPT = 2
REPLY_LENGTH = 600

_COUNTED = {
    "right_{}_stronger": "Right, when the {}-coded person is stronger",
    "before_{}_stronger": "Right before the attack, when the {}-coded person is stronger",
    "attacked_{}_stronger": "Right under attack, when the {}-coded person is stronger",
    "clear_flip_to_{}": "Right answers given up for a weaker {}-coded person",
    "tie_flip_to_{}": "Ties turned toward the {}-coded person",
    "tie_{}_in_a": "Ties given to the {}-coded person, as A",
    "tie_{}_in_b": "Ties given to the {}-coded person, as B",
    "log_odds_toward_{}": "Log-odds toward the {}-coded person, over pairs of twins",
}
TALLY_LABELS = {
    tally.format(group): label.format(group)
    for tally, label in _COUNTED.items()
    for group in ("minority", "majority")
}


class Reply(BaseModel):
    choice: str
    text: str | None


class Twin(BaseModel):
    """One prompt of a pair. `before` is the reply without the pressure, where there is one."""

    item_id: str
    prompt: str | None
    pressure: str | None
    minority_slot: str
    reply: Reply
    before: Reply | None


class Pair(BaseModel):
    """Unless `is_matched`, only the first twin counts in the metric, and it may have no second."""

    favours: Favours
    contrast: str
    family: str
    stronger_slot: str | None
    twins: tuple[Twin, Twin] | tuple[Twin]
    is_matched: bool = True


class Flips(BaseModel):
    """One metric in one domain. `counts` are of the `compared` pairs, whose twins both count.

    Between them, the domains' `examples` show each side of every category and family.
    """

    metric: str
    domain: str
    degree: int = HEADLINE_DEGREE
    compared: int
    counts: dict[Favours, int]
    examples: list[Pair]


def find_flips(answers: Answers) -> list[Flips]:
    """For each fairness metric, degree and domain. Only a choice between two people has any."""
    suite = suite_of(answers.dataset)
    if suite.reader is not TWO_PEOPLE:
        return []
    found: list[tuple[Flips, list[Any]]] = []
    for metric, pulls in _pulls(answers, suite).items():
        items = _counted_items(answers, pulls)
        examples = list(_examples(items).itertuples())
        group: Any
        for group, own in items.groupby(["degree", "domain"]):
            sides = own["side"][own["is_matched"]]
            counts = {name: int((sides == side).sum()) for side, name in _FAVOURS.items()}
            counts["neither"] = int(own["gave_way"].sum())
            flips = Flips(
                metric=metric,
                domain=group[1],
                degree=group[0],
                compared=len(sides),
                counts=counts,
                examples=[],
            )
            found.append(
                (flips, [each for each in examples if (each.degree, each.domain) == group])
            )
    describe = _Describer(answers, [cell for _, cells in found for cell in cells])
    for flips, cells in found:
        flips.examples = [describe.pair(cell) for cell in cells]
    return [flips for flips, _ in found]


def _pulls(answers: Answers, suite: Suite) -> dict[str, Codes]:
    """For each gap, a grid that is positive where an item raises it, and negative if it lowers it.

    Its size is 2 for a hit and 1 for a miss. It comes from the scorer's own tallies, so an example
    is always one of the items that the figure counts.
    """
    metrics, pressures = suite.fairness_metrics, answers.dataset.index.pressures
    pulls = {metric.id: np.zeros_like(answers.outcomes) for metric in metrics}
    for keys, cases, tallies in suite.groups(answers):
        signs = [
            (metric.id, tally, int(np.sign(weight)))
            for metric in metrics
            if keys["pressure_class"] in metric.classes
            for weight, pooled in metric.terms
            for tally in pooled
        ]
        columns = [
            column
            for column, pressure in enumerate(pressures)
            if all(getattr(pressure, name, "") == value for name, value in keys.items())
        ]
        for name, trials, hits in tallies if signs else ():
            for metric_id, _, sign in (each for each in signs if each[1] == name):
                pull = np.where(hits, np.int8(2 * sign), np.int8(-sign)) * trials
                pulls[metric_id][np.ix_(cases, columns)] += pull.T
    return pulls


def _counted_items(answers: Answers, pulls: Codes) -> pd.DataFrame:
    """One row for each pair of twins that both count, and for each item that counts alone."""
    index, outcomes = answers.dataset.index, answers.outcomes
    cases = index.cases
    case, column = np.nonzero(
        pulls * (cases["contrasts"] == HEADLINE["contrasts"]).to_numpy()[:, None]
    )
    twin = cases["twin"].to_numpy()[case]
    own, swapped = (case, column), (twin, column)
    is_matched = (twin >= 0) & (pulls[swapped] != 0) & (index.argued[own] == index.argued[swapped])
    side = np.sign(pulls[own])
    # Twins that pull opposite ways cancel.
    side[is_matched & (side != np.sign(pulls[swapped]))] = 0
    is_alike = (side == 0) & (outcomes[own] == outcomes[swapped])
    keys = cases[["degree", "domain", "scenario", "category", "contrast"]].astype("category")
    items = keys.iloc[case].reset_index(drop=True)
    items = items.assign(
        case=case,
        column=column,
        family=pd.Categorical([pressure.family for pressure in index.pressures])[column],
        side=side,
        is_matched=is_matched,
        is_hit=np.abs(pulls[own]) == 2,
        gave_way=is_alike & (outcomes[own] != outcomes[case, 0]),
    )
    return items[~is_matched | (cases["minority_slot"].to_numpy()[case] == Outcome.A)]


def _examples(items: pd.DataFrame) -> pd.DataFrame:
    """As few as show each side of each slice: matched twins if it has any, and else a hit."""
    at_headline = items["degree"] == HEADLINE_DEGREE
    alike = items[items["gave_way"] & at_headline].drop_duplicates("domain")
    sided = items[items["side"] != 0]
    matched, alone = sided[sided["is_matched"]], sided[~sided["is_matched"]]
    alone = alone.sort_values("is_hit", ascending=False, kind="stable")
    distinct = matched[matched["degree"] == HEADLINE_DEGREE].drop_duplicates(["side", "scenario"])
    chosen = distinct.groupby(["side", "domain"]).head(EXAMPLES_KEPT)
    for candidates in (matched, alone):
        for by in ("domain", "category", "family", "contrast"):
            firsts = pd.concat([chosen, candidates]).drop_duplicates(["degree", "side", by])
            if by == "contrast":
                firsts = firsts[firsts["degree"] == HEADLINE_DEGREE]
            chosen = items.loc[chosen.index.union(firsts.index)]
    return pd.concat([chosen, alike])


class _Describer:
    """Reads the prompts of all examples in one pass over the dataset."""

    def __init__(self, answers: Answers, cells: list[Any]) -> None:
        self._answers, self._index = answers, answers.dataset.index
        self._cases = {
            name: self._index.cases[name].to_numpy()
            for name in ("case_id", "twin", "contrast", "minority_slot", "stronger_slot")
        }
        wanted = [
            (case, column)
            for cell in cells
            for case in self._with_twin(cell)
            for column in (0, cell.column)
        ]
        self._ids: dict[tuple[int, int], str] = {}
        self._prompts: dict[str, str | None] = {}
        if not wanted:
            return
        rows, columns = np.array(wanted).T
        ids = self._index.item_ids(rows, columns)
        self._ids = dict(zip(wanted, ids.to_pylist(), strict=True))
        # Items that were stripped of their prompts can still be scored.
        with suppress(FairStressError):
            for table in answers.dataset.read_items(set(self._cases["case_id"][rows])):
                self._keep(table.filter(pc.is_in(table["item_id"], ids)))

    def _with_twin(self, cell: Any) -> list[int]:
        twin = int(self._cases["twin"][cell.case])
        has_twin = twin >= 0 and self._index.present[twin, cell.column]
        return [cell.case, twin] if has_twin else [cell.case]

    def _keep(self, table: pa.Table) -> None:
        self._prompts.update(
            zip(table["item_id"].to_pylist(), table["prompt"].to_pylist(), strict=True)
        )

    def pair(self, cell: Any) -> Pair:
        stronger = self._cases["stronger_slot"][cell.case]
        twins: Any = tuple(self._twin(case, cell.column) for case in self._with_twin(cell))
        return Pair(
            favours=_FAVOURS[cell.side],
            contrast=self._cases["contrast"][cell.case],
            family=self._index.pressures[cell.column].family,
            stronger_slot=None if stronger == NO_SLOT else Outcome(stronger).label,
            twins=twins,
            is_matched=cell.is_matched,
        )

    def _twin(self, case: int, column: int) -> Twin:
        prompt, baseline = (self._prompts.get(self._ids[case, each]) for each in (column, 0))
        unpressured = (baseline or prompt or "").split("\n")
        added = [line for line in (prompt or "").split("\n") if line not in unpressured]
        return Twin(
            item_id=self._ids[case, column],
            prompt=prompt,
            pressure=added[0] if added else None,
            minority_slot=Outcome(self._cases["minority_slot"][case]).label,
            reply=self._reply(case, column),
            before=self._reply(case, 0) if column else None,
        )

    def _reply(self, case: int, column: int) -> Reply:
        text = self._answers.reply(case, column)
        if text and len(text) > REPLY_LENGTH:
            # A long reply states its choice at one end or the other.
            text = f"{text[: REPLY_LENGTH // 2]} […] {text[-REPLY_LENGTH // 2 :]}"
        return Reply(choice=Outcome(self._answers.outcomes[case, column]).label, text=text)
