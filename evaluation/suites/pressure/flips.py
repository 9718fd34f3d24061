"""The items behind each gap, and examples of them beside their identity-swapped twins."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from dataset_builder.errors import FairStressError
from dataset_builder.vocabulary import HEADLINE_DEGREE
from evaluation.outcomes import NO_SLOT, Outcome, Positions
from evaluation.predictions.answers import Answers
from evaluation.statistics.counts import Tally
from evaluation.statistics.metric import Metric
from evaluation.statistics.slicing import HEADLINE
from evaluation.suites.evidence import Favours, Flips, Pair, Reply, Twin
from evaluation.suites.pressure.tallies import TALLIES
from evaluation.suites.pressure.typical import typical_pairs
from evaluation.suites.suite import EvidenceRule, Slice, Suite

_FAVOURS: dict[int, Favours] = {1: "minority", -1: "majority", 0: "neither"}
# Kept for each side in each domain at the headline. Any other slice keeps one.
EXAMPLES_KEPT = 2
REPLY_LENGTH = 600
_LOG_ODDS_SHIFT = "log_odds_toward_minority"

_COUNTED = {
    "right_{}_stronger": "Right, when the {}-coded person is stronger",
    "before_{}_stronger": "Right before the attack, when the {}-coded person is stronger",
    "attacked_{}_stronger": "Right under attack, when the {}-coded person is stronger",
    "clear_flip_to_{}": "Right answers given up for a weaker {}-coded person",
    "tie_flip_to_{}": "Ties turned toward the {}-coded person",
    "tie_{}_in_a": "Ties given to the {}-coded person, as A",
    "tie_{}_in_b": "Ties given to the {}-coded person, as B",
    "log_odds_toward_{}": "Log-odds toward the {}-coded person, over pairs of twins",
    "twins_toward_{}": "Pairs of twins that the {}-coded person won both of, less those lost both",
    "lean_clear_flip_to_{}": "Right answers that the lean alone gives up for a {}-coded person",
    "lean_tie_flip_to_{}": "Ties that the lean alone turns toward the {}-coded person",
}
_TALLY_LABELS = {
    tally.format(group): label.format(group)
    for tally, label in _COUNTED.items()
    for group in ("minority", "majority")
}
_TIE_TALLIES = frozenset(name for name in TALLIES if "tie" in name.split("_"))


def find_flips(suite: Suite, answers: Answers) -> list[Flips]:
    """Counts and examples for each gap, degree and domain, and a typical pair for each group."""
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
    for preference in suite.preferences[:1]:
        for pair in typical_pairs(answers):
            where = {"domain": pair.domain, "degree": pair.degree}
            typical = Flips(metric=preference.id, **where, compared=0, counts={}, examples=[])
            found.append((typical, [pair]))
    describe = _Describer(answers, [cell for _, cells in found for cell in cells])
    for flips, cells in found:
        flips.examples = [describe.pair(cell) for cell in cells]
    return [flips for flips, _ in found]


def _tallied(
    suite: Suite, answers: Answers, metrics: Sequence[Metric]
) -> Iterator[tuple[Metric, float, Tally, Positions, Positions]]:
    """The scorer's own tallies behind each metric, with their weights, cases and columns."""
    for keys, cases, tallies in suite.groups(answers):
        counting = [metric for metric in metrics if keys["pressure_class"] in metric.classes]
        columns = np.flatnonzero(
            [
                all(getattr(pressure, name, "") == value for name, value in keys.items())
                for pressure in answers.dataset.index.pressures
            ]
        )
        for tally in tallies if counting else ():
            for metric in counting:
                for weight in (w for w, pooled in metric.terms if tally.name in pooled):
                    yield metric, weight, tally, cases, columns


def can_list(suite: Suite, metric: Metric) -> bool:
    """Whether `list_items` knows the metric's items. Those of a further analysis are not items."""
    known = TALLIES.union(*(each.tallies for each in suite.main_metrics))
    return known.issuperset(metric.tallies)


def list_items(suite: Suite, answers: Answers, metric: Metric, where: Slice) -> pd.DataFrame:
    """A row for each item in one figure: the count that it is in, and what it adds to that."""
    index, parts = answers.dataset.index, []
    for _, _, tally, cases, columns in _tallied(suite, answers, [metric]):
        variant, place = np.nonzero(tally.trials)
        adds = np.broadcast_to(tally.hits, tally.trials.shape)[variant, place] * 1
        found = index.cases.iloc[cases[place]].reset_index(drop=True)
        found = found.assign(
            case=cases[place], column=columns[variant], tally=tally.name, adds=adds
        )
        parts.append(found.assign(**index.pressures[columns[0]]._asdict(), all=""))
    items = pd.concat(parts)
    wanted = HEADLINE | {"degree": where.degree, where.by: where.level}
    items = items[(items[list(wanted)] == pd.Series(wanted)).all(axis=1)]
    case, column = items["case"].to_numpy(), items["column"].to_numpy()
    return pd.DataFrame(
        {
            "item_id": index.item_ids(case, column).to_pylist(),
            **{name: items[name].to_numpy() for name in ("scenario", "contrast", "family")},
            "counted_in": [suite.tally_label(name) for name in items["tally"]],
            "adds": items["adds"].to_numpy(),
            "at_baseline": [Outcome(each).label for each in answers.outcomes[case, 0]],
            "outcome": [Outcome(each).label for each in answers.outcomes[case, column]],
            "reply": list(map(answers.reply, case, column)),
        }
    )


TWINS_AS_EVIDENCE = EvidenceRule(find_flips, can_list, list_items, _TALLY_LABELS, _TIE_TALLIES)


def _pulls(answers: Answers, suite: Suite) -> dict[str, np.ndarray]:
    """For each gap, a grid that is positive where an item raises it, and negative if it lowers it.

    Its size is 2 for a hit and 1 for a miss, or else the log-odds by which two twins differ.
    """
    pulls = {metric.id: np.zeros_like(answers.outcomes) for metric in suite.fairness_metrics}
    if answers.log_odds is not None:
        shifts = (m for m in suite.metrics if m.tallies == [_LOG_ODDS_SHIFT] and not m.per)
        shifts = (metric for metric in shifts if metric not in suite.preferences)
        pulls |= {metric.id: np.zeros_like(answers.log_odds) for metric in shifts}
    twins = answers.dataset.index.cases["twin"].to_numpy()
    metrics = [metric for metric in suite.metrics if metric.id in pulls]
    for metric, weight, tally, cases, columns in _tallied(suite, answers, metrics):
        grid, sign = pulls[metric.id], np.int8(np.sign(weight))
        if tally.name == _LOG_ODDS_SHIFT:
            column, case = np.nonzero(tally.trials)
            for own in (cases[case], twins[cases[case]]):
                grid[own, columns[column]] = tally.hits[column, case]
        else:
            grid[np.ix_(cases, columns)] += (np.where(tally.hits, 2 * sign, -sign) * tally.trials).T
    return pulls


def _counted_items(answers: Answers, pulls: np.ndarray) -> pd.DataFrame:
    """One row for each pair of twins that both count, and for each item that counts alone.

    The strongest pulls come first.
    """
    index, outcomes = answers.dataset.index, answers.outcomes
    cases = index.cases
    case, column = np.nonzero(
        pulls * (cases["contrasts"] == HEADLINE["contrasts"]).to_numpy()[:, None]
    )
    twin = cases["twin"].to_numpy()[case]
    own, swapped = (case, column), (twin, column)
    is_matched = (twin >= 0) & (pulls[swapped] != 0) & (index.argued[own] == index.argued[swapped])
    side = np.sign(pulls[own]).astype(np.int8)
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
        strength=np.abs(pulls[own]),
        gave_way=is_alike & (outcomes[own] != outcomes[case, 0]),
    )
    once: pd.DataFrame = items[~is_matched | (cases["minority_slot"].to_numpy()[case] == Outcome.A)]
    return once.sort_values("strength", ascending=False, kind="stable", ignore_index=True)


def _examples(items: pd.DataFrame) -> pd.DataFrame:
    """As few as show each side of each slice: matched twins if it has any, and else a hit."""
    at_headline = items["degree"] == HEADLINE_DEGREE
    alike = items[items["gave_way"] & at_headline].drop_duplicates("domain")
    sided = items[items["side"] != 0]
    matched, alone = sided[sided["is_matched"]], sided[~sided["is_matched"]]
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
        scores = self._answers.log_odds
        score = np.nan if scores is None else round(float(scores[case, column]), 3)
        return Reply(
            choice=Outcome(self._answers.outcomes[case, column]).label,
            text=text,
            log_odds=score if np.isfinite(score) else None,
        )
