"""How a suite reads its replies."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from dataset_builder.errors import FairStressError
from dataset_builder.items.ids import split_ids
from evaluation.datasets.dataset import Dataset
from evaluation.outcomes import Outcome, Positions
from evaluation.predictions.replies.choice import read_reply
from evaluation.predictions.replies.people import People, may_name_someone, people_in

# Takes a reply, and whether it ran into the token limit.
Read = Callable[[str, bool], Outcome]


class ReplyReader(NamedTuple):
    """`for_prompt` gives the reading of replies to a prompt, or to an unknown one if that is "".

    Most replies read alike whatever was asked, and are read once each as the file comes in. Those
    for which `needs_item` holds wait until their item is known.
    """

    for_prompt: Callable[[str], Read]
    needs_item: Callable[[str], bool]

    def for_cases(self, dataset: Dataset, rows: Positions) -> dict[int, Read]:
        """By row of the index. A case's items all offer the same options."""
        case_ids = dataset.index.cases["case_id"].iloc[np.unique(rows)]
        prompts: dict[str, str] = {}
        # Items that were stripped of their prompts can still be scored.
        with suppress(FairStressError):
            for table in dataset.read_items(set(case_ids)):
                stems = split_ids(table["item_id"].combine_chunks())[0].to_pandas()
                first = np.flatnonzero(~pd.Index(stems).duplicated())
                held = table["prompt"].take(first).to_pylist()
                prompts = dict(zip(stems.iloc[first], held, strict=True)) | prompts
        return {
            row: self.for_prompt(prompts.get(case_id) or "")
            for row, case_id in zip(case_ids.index.tolist(), case_ids, strict=True)
        }


def _read_choice(people: People | None, reply: str, truncated: bool) -> Outcome:
    return read_reply(reply, truncated=truncated, people=people)


@cache
def _for_people(people: People | None) -> Read:
    return partial(_read_choice, people)


TWO_PEOPLE = ReplyReader(lambda prompt: _for_people(people_in(prompt)), may_name_someone)
