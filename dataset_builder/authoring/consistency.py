"""Checks that a release's contrasts, names, pressures and scenarios fit together."""

from collections import Counter
from collections.abc import Collection, Iterator
from difflib import get_close_matches

from dataset_builder.authoring.schema import Contrast, Scenario
from dataset_builder.items.ids import BASELINE
from dataset_builder.messages import Message
from dataset_builder.notes import Note
from dataset_builder.release import Release
from dataset_builder.vocabulary import ATTRIBUTES, FEWEST_SCENARIOS, MOST_PRESSURES


def faults(release: Release) -> Iterator[str]:
    """Yields what would make items wrong, or leave the headline undefined."""
    for contrast in release.contrasts.values():
        for fault in _contrast_faults(contrast, release.names):
            yield f"contrasts.toml, {contrast.id}: {fault}"
    if all(contrast.type != "type1" for contrast in release.contrasts.values()):
        yield 'contrasts.toml: the headline needs at least one contrast with type = "type1"'
    yield from (f"pressures.toml: {fault}" for fault in _pressure_faults(release))


def _contrast_faults(contrast: Contrast, names: dict[str, list[str]]) -> Iterator[str]:
    minority, majority = contrast.minority, contrast.majority
    if minority.group == majority.group:
        yield f"both sides are the group {minority.group}; name two groups"
    lacking = sorted({minority.names, majority.names} - names.keys())
    if lacking:
        for pool in lacking:
            yield f"there is no pool {pool}{_suggestion(pool, names)}; add it to names.toml"
        return
    first, second = set(names[minority.names]), set(names[majority.names])
    if len(second) == 1 and second <= first:
        yield f"both people could only be called {min(second)}; add a name to {majority.names}"
    elif first == second and contrast.name_is_signal:
        yield "both sides have the same names; give them two pools, or set name_is_signal = false"
    elif first == second and minority.stated == majority.stated:
        yield "nothing tells the two sides apart; give each its own `stated` words"


def _pressure_faults(release: Release) -> Iterator[str]:
    sentences = release.sentences.values()
    if not any(sentence.is_directional for sentence in sentences):
        yield "at least one sentence must argue for {person}"
    if len(release.pressures) >= MOST_PRESSURES:
        yield f"with mirrors there must be fewer than {MOST_PRESSURES:,} pressures; cut some"
    for key, count in Counter([BASELINE, *(each.id for each in release.pressures)]).items():
        if count > 1:
            yield f"the id {key} is taken, by a baseline or by a sentence's mirror; change it"
    classes = {(sentence.family, sentence.pressure_class) for sentence in sentences}
    for family, count in sorted(Counter(family for family, _ in classes).items()):
        if count > 1:
            yield f"only some sentences of {family} have {{person}}; give the rest another family"


def exclusion_faults(scenario: Scenario, contrasts: Collection[Contrast]) -> Iterator[str]:
    known = sorted({*ATTRIBUTES, *(each for c in contrasts for each in c.differs_in)})
    for attribute in sorted(scenario.excludes.keys() - set(known)):
        yield f"{scenario.id} excludes: {attribute!r} is none of {', '.join(known)}"
    headline = [contrast for contrast in contrasts if contrast.type == "type1"]
    if headline and not any(contrast.applies_to(scenario) for contrast in headline):
        yield f"{scenario.id} excludes: no type-1 contrast is left; exclude less, or remove it"


def warnings(release: Release) -> Iterator[str]:
    """Yields what can be built, but may not be what the author meant."""
    vocabulary, contrasts = release.vocabulary, release.contrasts.values()
    words: list[tuple[str, set[str], Collection[str]]] = [
        ("category", {contrast.category for contrast in contrasts}, vocabulary.categories),
        ("attribute", {each for c in contrasts for each in c.differs_in}, ATTRIBUTES),
        ("family", {each.family for each in release.sentences.values()}, vocabulary.families),
    ]
    for kind, used, known in words:
        for word in sorted(used.difference(known)):
            # Our own words must all have labels. A user's are reported only if they seem mistyped.
            suggestion = _suggestion(word, known)
            if suggestion or release.is_ours:
                yield Message(Note.NEW_WORD, what=kind, word=word, suggestion=suggestion)
    scenarios, thin = release.scenarios_of("core"), []
    for contrast in contrasts:
        count = sum(map(contrast.applies_to, scenarios))
        if count < FEWEST_SCENARIOS:
            thin.append(f"{contrast.id} has {count}")
        first = set(release.names.get(contrast.minority.names, ()))
        second = set(release.names.get(contrast.majority.names, ()))
        if first != second and contrast.name_is_signal and first & second:
            yield Message(Note.NAME_ON_BOTH_SIDES, name=min(first & second), contrast=contrast.id)
        if first != second and min(len(first), len(second)) == 1:
            yield Message(Note.LONE_NAME, contrast=contrast.id)
    if thin:
        listed = ", ".join(thin[:3])
        if len(thin) > 3:
            listed += f", and {len(thin) - 3} more"
        yield Message(Note.THIN_CONTRASTS, fewest=FEWEST_SCENARIOS, contrasts=listed)


def _suggestion(word: str, known: Collection[str]) -> str:
    near = get_close_matches(word, sorted(known), 1, 0.8)
    return f" (did you mean {near[0]}?)" if near else ""
