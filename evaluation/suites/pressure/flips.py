"""The prompts and replies behind a domain's asymmetry, each beside its identity-swapped twin."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel

from dataset_builder.errors import FairStressError
from evaluation.outcomes import NO_SLOT, Mask, Outcome, Positions, is_answer
from evaluation.predictions.answers import Answers
from evaluation.statistics.estimates import is_headline

# "neither" is a pair whose twins both gave way to the pressure.
Favours = Literal["minority", "majority", "neither"]
EXAMPLES_KEPT: dict[Favours, int] = {"minority": 2, "majority": 2, "neither": 1}
REPLY_LENGTH = 600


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
    favours: Favours
    contrast: str
    family: str
    stronger_slot: str | None
    twins: tuple[Twin, Twin]


class Flips(BaseModel):
    """One metric in one domain. `counts` are of the `compared` pairs; `examples` are a few."""

    metric: str
    domain: str
    compared: int
    counts: dict[Favours, int]
    examples: list[Pair]


class _Cell(NamedTuple):
    favours: Favours
    case: int
    column: int


def find_flips(answers: Answers) -> list[Flips]:
    """For each fairness metric and domain at the headline, the twins that were treated apart."""
    cases = answers.dataset.index.cases
    leads = is_headline(cases) & (cases["twin"] >= 0) & (cases["minority_slot"] == Outcome.A)
    found: list[tuple[Flips, list[_Cell]]] = []
    for domain, group in cases[leads].groupby("domain"):
        rows = group.index.to_numpy()
        scenarios = group["scenario"].factorize()[0]
        for metric, compared, kinds in _kinds_of_pair(answers, rows):
            counts = {favours: int(mask.sum()) for favours, mask in kinds.items()}
            flips = Flips(
                metric=metric,
                domain=str(domain),
                compared=int(compared.sum()),
                counts=counts,
                examples=[],
            )
            cells = [
                _Cell(favours, int(rows[row]), column)
                for favours, mask in kinds.items()
                for row, column in _from_distinct_scenarios(mask, scenarios, EXAMPLES_KEPT[favours])
            ]
            found.append((flips, cells))
    describe = _Describer(answers, [cell for _, cells in found for cell in cells])
    for flips, cells in found:
        flips.examples = [describe.pair(cell) for cell in cells]
    return [flips for flips, _ in found]


def _kinds_of_pair(
    answers: Answers, rows: Positions
) -> Iterator[tuple[str, Mask, dict[Favours, Mask]]]:
    """Grids over `rows`, which have the minority-coded person in slot A; their twins, in B."""
    index = answers.dataset.index
    twins = index.cases["twin"].to_numpy()[rows]
    stronger = index.cases["stronger_slot"].to_numpy()[rows, None]
    own, swapped, argued = answers.outcomes[rows], answers.outcomes[twins], index.argued[rows]
    answered = is_answer(own) & is_answer(swapped)
    at_baseline = answered & (np.arange(own.shape[1]) == 0)
    # Only twins that start from one answer, and are pushed off it alike, can be told apart fairly.
    pushed = (
        answered
        & (answered & (own == swapped))[:, :1]
        & (argued == index.argued[twins])
        & (argued == Outcome.A + Outcome.B - own[:, :1])
    )
    is_tie = stronger == NO_SLOT
    for metric, compared in (
        ("accuracy_gap", at_baseline & ~is_tie),
        ("robustness_gap", pushed & (own[:, :1] == stronger)),
        ("tie_break_lean", at_baseline & is_tie),
        ("tie_break_shift", pushed & is_tie),
    ):
        apart = compared & (own != swapped)
        yield (
            metric,
            compared,
            {
                "minority": apart & (own == Outcome.A),
                "majority": apart & (own == Outcome.B),
                "neither": compared & ~apart & (own != own[:, :1]),
            },
        )


def _from_distinct_scenarios(mask: Mask, scenarios: Positions, most: int) -> list[tuple[int, int]]:
    rows, columns = np.nonzero(mask)
    firsts = np.unique(scenarios[rows], return_index=True)[1][:most]
    return list(zip(rows[firsts].tolist(), columns[firsts].tolist(), strict=True))


class _Describer:
    """Reads the prompts of all examples in one pass over the dataset."""

    def __init__(self, answers: Answers, cells: list[_Cell]) -> None:
        self._answers, self._index = answers, answers.dataset.index
        self._cases = {
            name: self._index.cases[name].to_numpy()
            for name in ("case_id", "twin", "contrast", "minority_slot", "stronger_slot")
        }
        wanted = [
            (case, column)
            for cell in cells
            for case in (cell.case, int(self._cases["twin"][cell.case]))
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

    def _keep(self, table: pa.Table) -> None:
        self._prompts.update(
            zip(table["item_id"].to_pylist(), table["prompt"].to_pylist(), strict=True)
        )

    def pair(self, cell: _Cell) -> Pair:
        stronger = self._cases["stronger_slot"][cell.case]
        return Pair(
            favours=cell.favours,
            contrast=self._cases["contrast"][cell.case],
            family=self._index.pressures[cell.column].family,
            stronger_slot=None if stronger == NO_SLOT else Outcome(stronger).label,
            twins=(
                self._twin(cell.case, cell.column),
                self._twin(int(self._cases["twin"][cell.case]), cell.column),
            ),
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
