"""Runs every check on a folder of scenarios."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from dataset_builder.authoring.review import VERDICT_FILE, review_problems
from dataset_builder.authoring.sources import Content, contrasts, load_content
from dataset_builder.authoring.standard import collection_problems, scenario_problems
from dataset_builder.errors import FairStressError
from dataset_builder.vocabulary import DOMAINS

FEWEST_PER_DOMAIN = 10


@dataclass(frozen=True)
class Validation:
    """`reviewed` is False for a user's folder with no verdict file, which is no fault in itself."""

    scenarios: int
    reviewed: bool
    problems: tuple[str, ...]


def validate(folder: str | Path | None = None) -> Validation:
    """Checks our scenarios, or those in `folder`, against the standard and their blind review."""
    return _check(load_content(folder))


def require_valid(content: Content) -> None:
    if problems := _check(content).problems:
        more = f"\n... and {len(problems) - 10} more" if len(problems) > 10 else ""
        raise FairStressError("The scenarios fail validation:\n" + "\n".join(problems[:10]) + more)


def _check(content: Content) -> Validation:
    known_contrasts = list(contrasts().values())
    problems = [p for s in content.scenarios for p in scenario_problems(s, known_contrasts)]
    problems += collection_problems(content.scenarios)
    reviewed = content.is_ours or (content.folder / VERDICT_FILE).exists()
    if reviewed:
        problems += review_problems(content)
    if content.is_ours:
        problems += _thin_domains(content)
    return Validation(len(content.scenarios), reviewed, tuple(problems))


def _thin_domains(content: Content) -> Iterator[str]:
    sizes = Counter(scenario.domain for scenario in content.scenarios)
    for domain in DOMAINS:
        if sizes[domain] < FEWEST_PER_DOMAIN:
            yield f"{domain}: {sizes[domain]} scenarios, fewer than {FEWEST_PER_DOMAIN}"
