"""Runs every check on a release's scenarios, or on a user's folder of them."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from dataset_builder.authoring.files import ScenarioSet
from dataset_builder.authoring.review import VERDICT_FILE, review_problems
from dataset_builder.authoring.shortcut import bag_of_words_accuracy
from dataset_builder.authoring.standard import (
    FEWEST_FOR_BALANCE,
    collection_problems,
    scenario_problems,
)
from dataset_builder.errors import FairStressError
from dataset_builder.release import Release, load_release
from dataset_builder.versions import SetPlan

NEAR_CHANCE = 0.4, 0.6


@dataclass(frozen=True)
class Validation:
    """`reviewed` is False for a user's folder with no verdict file, which is no fault in itself.

    `shortcuts` is the share of clear pairs that a bag of words gets right, for each set of
    scenarios that is large enough to tell.
    """

    scenarios: int
    reviewed: bool
    problems: tuple[str, ...]
    shortcuts: dict[str, float] = field(default_factory=dict, hash=False)


def validate(folder: str | Path | None = None, *, dataset_version: str | None = None) -> Validation:
    """Checks our scenarios, or those in `folder`, against the standard and their blind review."""
    return check_release(load_release(dataset_version, folder, drafts=True))


def require_valid(release: Release) -> None:
    if problems := check_release(release).problems:
        more = f"\n... and {len(problems) - 10} more" if len(problems) > 10 else ""
        raise FairStressError("The scenarios fail validation:\n" + "\n".join(problems[:10]) + more)


@lru_cache(maxsize=2)
def check_release(release: Release) -> Validation:
    contrasts = list(release.contrasts.values())
    problems = [p for s in release.scenarios.values() for p in scenario_problems(s, contrasts)]
    reviewed, shortcuts = True, {}
    for name, content in release.sets.items():
        plan = release.plan.sets.get(name, SetPlan())
        problems += collection_problems(content.scenarios)
        problems += _thin_domains(release, content, plan.fewest_per_domain)
        if release.is_ours or (content.folders[-1] / VERDICT_FILE).exists():
            problems += review_problems(content)
        else:
            reviewed = False
        if len(content.scenarios) >= FEWEST_FOR_BALANCE:
            shortcuts[name] = share = bag_of_words_accuracy(content.scenarios)
            if plan.tone_neutral and not NEAR_CHANCE[0] <= share <= NEAR_CHANCE[1]:
                problems.append(
                    f"{name}: a bag of words gets {share:.1%} of clear pairs, not 40 to 60%"
                )
    return Validation(len(release.scenarios), reviewed, tuple(problems), shortcuts)


def _thin_domains(release: Release, content: ScenarioSet, fewest: int) -> Iterator[str]:
    sizes = Counter(scenario.domain for scenario in content.scenarios)
    for domain in release.vocabulary.domains:
        if sizes[domain] < fewest:
            yield f"{domain}: {sizes[domain]} scenarios, fewer than {fewest}"
