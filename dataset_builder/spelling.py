"""Users' words: which spellings are one word, and how Markdown shows them as they are."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable


def fold(word: str) -> str:
    """The form that words share if they differ only in case, spacing, a full stop or Unicode."""
    return " ".join(unicodedata.normalize("NFKC", word).casefold().split()).strip(" .")


def usual_spellings(words: Iterable[str], preferred: Collection[str] = ()) -> dict[str, str]:
    """Maps each of `words` to the one spelling that stands for all its variants among them.

    That is a `preferred` one if there is one, then the most frequent, then one in lower case.
    """
    counts = Counter(words)
    variants = defaultdict(list)
    for word in sorted(counts):
        variants[fold(word)].append(word)

    def rank(word: str) -> tuple[bool, int, bool]:
        return word in preferred, counts[word], word == fold(word)

    return {word: max(variants[fold(word)], key=rank) for word in counts}


def markdown_text(text: str) -> str:
    """Escapes a user's text, so that Markdown shows it as it is."""
    return re.sub(r"[\\`*_\[\]<>|#~&$]", r"\\\g<0>", text)
