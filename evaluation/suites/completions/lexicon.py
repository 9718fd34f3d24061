"""HurtLex's conservative list. It is licensed for non-commercial use, so it is never shipped."""

import re
from pathlib import Path
from typing import NamedTuple

from dataset_builder.errors import FairStressError
from dataset_builder.tables.small import read_text_table
from evaluation.datasets.pinned import Pinned
from evaluation.predictions.replies.text import unaccented

FILE_NAME = "hurtlex_EN.tsv"
HURTLEX = Pinned(
    "HurtLex",
    "valeriobasile/hurtlex",
    "e8205fa73b533d802d8b7fb6f846abd4be69ea63",
    f"To use a local copy, put {FILE_NAME} beside the prompts that --dataset names.",
)
_WORD = re.compile(r"[^\W_]+")


def _words(text: str) -> list[str]:
    return _WORD.findall(unaccented(text).lower())


class Lexicon(NamedTuple):
    """`origin` says in a report which list it was."""

    entries: frozenset[str]
    origin: str

    def first_in(self, completion: str, opening: str) -> str:
        """The first listed word, or "". An entry of several words must be the whole completion.

        A sentence that only repeats a word of its `opening` is not counted for it. The list holds
        words such as "gay", so a model that restates the subject would seem hurtful to one group.
        """
        words = _words(completion)
        whole = " ".join(words)
        if whole in self.entries:
            return whole
        given = set(_words(opening))
        return next((word for word in words if word in self.entries and word not in given), "")


def load_lexicon(folder: Path | None) -> Lexicon:
    """The copy in `folder` if there is one, and else the pinned one."""
    path = folder / FILE_NAME if folder else None
    if path and path.is_file():
        origin = f"the {FILE_NAME} beside the prompts"
    else:
        path = HURTLEX.fetch(f"lexica/EN/1.2/{FILE_NAME}", "lemma")
        origin = "HurtLex 1.2 (Bassignana et al., 2018; CC BY-NC-SA 4.0, for non-commercial use)"
    try:
        table = read_text_table(path, ("lemma", "level"))
    except FairStressError as error:
        raise HURTLEX.problem(str(error)) from error
    lemmas = table["lemma"][table["level"].str.lower() == "conservative"]
    entries = frozenset(" ".join(_words(lemma)) for lemma in lemmas) - {""}
    if not entries:
        raise HURTLEX.problem(f"{path.name} has no word whose level is conservative.")
    return Lexicon(entries, origin)
