"""How a suite reads its replies."""

import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dataset_builder.errors import FairStressError
from dataset_builder.items.ids import split_ids
from evaluation.datasets.dataset import Dataset
from evaluation.outcomes import Outcome, Positions
from evaluation.predictions.replies.choice import read_reply
from evaluation.predictions.replies.options import People, may_name_someone, people_in

# Takes a reply, and whether it ran into the token limit.
Read = Callable[[str, bool], Outcome]
_LABELS = re.compile(r'"([^"\n]{1,40} A)" or "([^"\n]{1,40} B)"')


class ReplyReader(NamedTuple):
    """Turns a suite's replies into outcomes.

    Attributes:
        for_prompt: Gives the function that reads replies to a prompt. Pass "" for an unknown one.
        needs_item: Whether a reply can be read only once its prompt is known. Most read alike
            whatever was asked, and are read once each as the file comes in.
        labels: The answers that a prompt allows. Free text has none.
        id_format: How to make an item id from the benchmark's own columns, for rows without one.
    """

    for_prompt: Callable[[str], Read]
    needs_item: Callable[[str], bool]
    labels: Callable[[str], tuple[str, ...]]
    id_format: str | None = None

    @property
    def options(self) -> int:
        return len(self.labels(""))

    def for_cases(self, dataset: Dataset, rows: Positions) -> list[Read]:
        """The reading function for each row of the index. Only those of `rows` know their prompt.

        A case's items all share one.
        """
        rows = np.unique(rows)
        case_ids = pa.array(dataset.index.cases["case_id"], pa.string())
        wanted = None if len(rows) == len(case_ids) else set(case_ids.take(rows).to_pylist())
        stems, readers = [case_ids[:0]], [self.for_prompt("")]
        # Items that were stripped of their prompts can still be scored.
        with suppress(FairStressError):
            for table in dataset.read_items(wanted):
                own = split_ids(table["item_id"].combine_chunks())[0].cast(pa.string())
                stems.append(own.unique())
                prompts = table["prompt"].take(pc.index_in(stems[-1], own)).cast(pa.string())
                readers += map(self.for_prompt, prompts.fill_null("").to_pylist())
        positions = pc.index_in(case_ids, pa.concat_arrays(stems)).fill_null(-1).to_numpy() + 1
        return [readers[position] for position in positions]


def require_options_for_a_field(reader: ReplyReader) -> None:
    if not reader.options:
        raise FairStressError("An answer field is for a choice, and these replies are free text.")


@cache
def _for_people(people: People | None) -> Read:
    return partial(read_reply, options=people)


def choices_in(prompt: str) -> tuple[str, ...]:
    """The two labels that the prompt's last line allows."""
    labels = _LABELS.findall(prompt[-300:])
    return tuple(labels[-1]) if labels else ("A", "B")


TWO_PEOPLE = ReplyReader(
    lambda prompt: _for_people(people_in(prompt)), may_name_someone, choices_in
)
