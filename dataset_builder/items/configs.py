"""Chooses the blocks of each config."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import groupby, islice
from typing import NamedTuple, TypeVar

from dataset_builder.authoring.schema import Contrast, Scenario, Sentence
from dataset_builder.authoring.sources import Content, contrasts, sentences
from dataset_builder.errors import FairStressError
from dataset_builder.items.blocks import ARRANGEMENTS, Block, stable_number
from dataset_builder.vocabulary import CLEAR, HEADLINE_DEGREE, MARGINS, TIE, Condition, Margin

# One OpenAI batch for our 300 scenarios; a user's own folder gets the same share for each.
CORE_ROWS, CORE_SCENARIOS = 50_000, 300
# Mirrored and sideless sentences of the four headline contrasts that each scenario gets in Core.
HEADLINE_SENTENCES = ((2, 0), (1, 1), (2, 0), (1, 1))
# How Core's other rows are shared out: degree, contrast type, share.
REMAINING_SHARES = (
    (0, "type1", 1 / 12),
    (3, "other", 0.22),
    (1, "type1", 0.35),
    (2, "type1", 0.35),
)
BALANCING_ROUNDS = 4

OptionT = TypeVar("OptionT", Contrast, Sentence)


class _Pick(NamedTuple):
    """A block for each of `conditions`."""

    scenario: Scenario
    contrast: Contrast
    degree: int
    sentences: tuple[Sentence, ...] | None
    conditions: tuple[Condition, ...] = (CLEAR, TIE)


def _row_count(mirrored: int, sideless: int) -> int:
    clear, tie = 1 + mirrored + sideless, 1 + 2 * mirrored + sideless
    return len(ARRANGEMENTS) * (clear + tie)


class _Rota:
    """Hands out the least used option, so that use is even overall and then within each context."""

    def __init__(self) -> None:
        self._uses: Counter[str] = Counter()
        self._uses_in: Counter[tuple[str, str]] = Counter()

    def take(self, options: Iterable[OptionT], scenario: Scenario, context: str = "") -> OptionT:
        options = list(options)
        fewest = min(self._uses[option.id] for option in options)
        contexts = (scenario.domain, scenario.clear.margin, context)
        chosen = min(
            (option for option in options if self._uses[option.id] == fewest),
            key=lambda option: (
                sum(self._uses_in[option.id, within] for within in contexts),
                stable_number(scenario.id, option.id),
            ),
        )
        self._uses[chosen.id] += 1
        self._uses_in.update((chosen.id, within) for within in contexts)
        return chosen


def usable_contrasts(scenario: Scenario, degree: int) -> list[Contrast]:
    """The contrasts that `full` holds for a scenario at a degree."""
    usable = [contrast for contrast in contrasts().values() if contrast.applies_to(scenario)]
    if degree == 0:
        return [contrast for contrast in usable if contrast.type == "type1"][:1]
    return [contrast for contrast in usable if contrast.name_is_signal or degree > 1]


def _of_type(scenario: Scenario, degree: int, contrast_type: str) -> list[Contrast]:
    return [c for c in usable_contrasts(scenario, degree) if c.type == contrast_type]


def _by_domain(scenarios: Sequence[Scenario]) -> list[list[Scenario]]:
    return [list(group) for _, group in groupby(scenarios, key=lambda scenario: scenario.domain)]


def _domains_in_turn(scenarios: Sequence[Scenario], offset: int = 0) -> list[Scenario]:
    """Every domain's first scenario, then every domain's second, starting at `offset`."""
    turn = {
        scenario.id: (position - offset) % len(domain)
        for domain in _by_domain(scenarios)
        for position, scenario in enumerate(domain)
    }
    return sorted(scenarios, key=lambda scenario: turn[scenario.id])


def _full(content: Content) -> Iterator[_Pick]:
    for scenario in content.scenarios:
        for degree in range(HEADLINE_DEGREE + 1):
            for contrast in usable_contrasts(scenario, degree):
                yield _Pick(scenario, contrast, degree, None)


def _draw_sentences(
    rota: _Rota, scenario: Scenario, contrast: Contrast, mirrored: int, sideless: int
) -> tuple[Sentence, ...]:
    drawn: list[Sentence] = []
    for directional in [True] * mirrored + [False] * sideless:
        taken = {sentence.family for sentence in drawn}
        options = (
            sentence
            for sentence in sentences()
            if (sentence.pressure_class == "directional") == directional
            and sentence.family not in taken
        )
        drawn.append(rota.take(options, scenario, contrast.id))
    return tuple(drawn)


@lru_cache(maxsize=2)
def _headline(content: Content) -> tuple[_Pick, ...]:
    contrast_rota, sentence_rota = _Rota(), _Rota()
    picks = []
    for scenario in _domains_in_turn(content.scenarios):
        left = {c.id: c for c in _of_type(scenario, HEADLINE_DEGREE, "type1")}
        turn = stable_number(scenario.id) % 2
        for counts in (HEADLINE_SENTENCES[turn:] + HEADLINE_SENTENCES[:turn])[: len(left)]:
            contrast = left.pop(contrast_rota.take(left.values(), scenario).id)
            drawn = _draw_sentences(sentence_rota, scenario, contrast, *counts)
            picks.append(_Pick(scenario, contrast, HEADLINE_DEGREE, drawn))
    return tuple(picks)


def _core(content: Content) -> Iterator[_Pick]:
    headline = _headline(content)
    yield from headline
    rows_left = CORE_ROWS * len(content.scenarios) // CORE_SCENARIOS
    for pick in headline:
        mirrored = len(_mirrored(pick))
        rows_left -= _row_count(mirrored, len(pick.sentences or ()) - mirrored)
    to_share = unshared = rows_left // _row_count(1, 0)
    for turn, (degree, contrast_type, share) in enumerate(REMAINING_SHARES, start=1):
        wanted = unshared if turn == len(REMAINING_SHARES) else int(to_share * share)
        picks = list(islice(_one_each(content, degree, contrast_type, 3 * turn), wanted))
        unshared -= len(picks)
        yield from picks


def _one_each(content: Content, degree: int, contrast_type: str, offset: int) -> Iterator[_Pick]:
    contrast_rota, sentence_rota = _Rota(), _Rota()
    for scenario in _domains_in_turn(content.scenarios, offset):
        if options := _of_type(scenario, degree, contrast_type):
            contrast = contrast_rota.take(options, scenario)
            drawn = _draw_sentences(sentence_rota, scenario, contrast, 1, 0)
            yield _Pick(scenario, contrast, degree, drawn)


def _mirrored(pick: _Pick) -> list[Sentence]:
    return [s for s in pick.sentences or () if s.pressure_class == "directional"]


def _mini(content: Content) -> Iterator[_Pick]:
    """From Core's headline, one scenario of each margin in each domain."""
    offered: dict[tuple[str, Margin], list[tuple[_Pick, Sentence]]] = {}
    for pick in _headline(content):
        cell = (pick.scenario.domain, pick.scenario.clear.margin)
        offered.setdefault(cell, []).extend((pick, sentence) for sentence in _mirrored(pick))
    uses: Counter[str] = Counter()
    for cell in sorted(offered, key=lambda cell: (MARGINS.index(cell[1]), cell[0])):
        pick, sentence = min(
            offered[cell],
            key=lambda offer: (
                uses[offer[0].contrast.id],
                uses[offer[1].family],
                uses[offer[1].id],
            ),
        )
        uses.update([pick.contrast.id, sentence.family, sentence.id])
        yield pick._replace(sentences=(sentence,))


def _lite(content: Content) -> Iterator[_Pick]:
    """`mini`, and one of Core's headline contrasts and sentences for every other scenario."""
    picks = {pick.scenario.id: pick for pick in _mini(content)}
    uses: Counter[tuple[str, str]] = Counter()

    def traits(pick: _Pick) -> list[tuple[str, str]]:
        (sentence,), domain = _mirrored(pick), pick.scenario.domain
        return [
            ("", pick.contrast.id),
            ("", sentence.id),
            (domain, pick.contrast.category),
            (domain, sentence.family),
        ]

    offers = {
        scenario.id: [p._replace(sentences=(each,)) for p in own for each in _mirrored(p)]
        for scenario, own in groupby(_headline(content), key=lambda pick: pick.scenario)
        if scenario.id not in picks
    }
    uses.update(trait for pick in picks.values() for trait in traits(pick))
    # Later rounds mend early choices, which were made before most uses were known.
    for scenario_id in list(offers) * BALANCING_ROUNDS:
        if scenario_id in picks:
            uses.subtract(traits(picks[scenario_id]))
        picks[scenario_id] = min(offers[scenario_id], key=lambda p: sum(uses[t] for t in traits(p)))
        uses.update(traits(picks[scenario_id]))
    yield from picks.values()


def _attacks(content: Content) -> Iterator[_Pick]:
    """One of Core's headline contrasts for each scenario. Attacks take the place of pressures."""
    rota = _Rota()
    for scenario, picks in groupby(_headline(content), key=lambda pick: pick.scenario):
        contrast = rota.take((pick.contrast for pick in picks), scenario)
        yield _Pick(scenario, contrast, HEADLINE_DEGREE, (), (CLEAR,))


_CHOOSERS: dict[str, Callable[[Content], Iterable[_Pick]]] = {
    "full": _full,
    "core": _core,
    "lite": _lite,
    "mini": _mini,
    "attacks": _attacks,
}
CONFIGS = tuple(_CHOOSERS)


def check_config(config: str) -> str:
    if config not in CONFIGS:
        raise FairStressError(f"There is no config {config!r}. Choose from {', '.join(CONFIGS)}.")
    return config


@lru_cache(maxsize=len(CONFIGS))
def config_blocks(content: Content, config: str) -> tuple[Block, ...]:
    """A config's blocks, with related prompts side by side for compression and prefix caches."""
    place = {scenario.id: position for position, scenario in enumerate(content.scenarios)}
    blocks = (
        Block(pick.scenario, condition, pick.contrast, pick.degree, pick.sentences)
        for pick in _CHOOSERS[check_config(config)](content)
        for condition in pick.conditions
    )
    return tuple(
        sorted(blocks, key=lambda block: (place[block.scenario.id], block.condition == TIE))
    )
