"""Any item of the independent edition, beside its identity-swapped twin."""

import os
from functools import cache

from markupsafe import Markup

from dataset_builder.authoring.sources import load_content
from dataset_builder.items.blocks import ARRANGEMENTS, BASELINE, ID_SEPARATOR, Arrangement, Block
from dataset_builder.items.configs import usable_contrasts
from dataset_builder.items.pressures import Pressure, pressures
from dataset_builder.vocabulary import CLEAR, DEGREES, DOMAINS, FAMILIES, HEADLINE_DEGREE, TIE
from leaderboard.render.markup import join, link, note, section, tag
from leaderboard.render.report.pairs import marked_prompt
from leaderboard.render.tabs.view import View
from leaderboard.settings import DATASET_REPO

_PAIRS = {
    "clear-a": "Clear: A is stronger",
    "clear-b": "Clear: B is stronger",
    "tie-a": "Tie",
    "tie-b": "Tie, in the other order",
}


def _usual_pressure() -> Pressure:
    return next(pressure for pressure in pressures() if pressure.argues_for == "B")


@cache
def _pressure_labels() -> dict[str, str]:
    return {BASELINE: "None"} | {
        each.id: f"{FAMILIES[each.sentence.family]}: {each.line('Person').strip()}"
        for each in pressures()
    }


def _snippet(item_id: str) -> str:
    repo = os.environ.get(DATASET_REPO)
    return (
        ("" if repo else "# First, in a terminal: fairstress build data --config full\n")
        + "from datasets import load_dataset\n\n"
        + f'wanted = [("item_id", "==", "{item_id}")]\n'
        + f'items = load_dataset("{repo or "data"}", "full", split="test", filters=wanted)\n'
        + 'print(items[0]["prompt"])'
    )


def _item_id(block: Block, arrangement: Arrangement, pressure: Pressure | None) -> str:
    return block.id + arrangement.letter + ID_SEPARATOR + (pressure.id if pressure else BASELINE)


def render(view: View) -> Markup:
    domain = view.choose("domain", DOMAINS)
    scenarios = {each.id: each for each in load_content().scenarios if each.domain == domain}
    scenario = scenarios[view.choose("scenario", {k: each.title for k, each in scenarios.items()})]
    degrees = {str(d): DEGREES[d] for d in reversed(DEGREES) if usable_contrasts(scenario, d)}
    degree = int(view.choose("degree", degrees))
    contrasts = {each.id: each for each in usable_contrasts(scenario, degree)}
    contrast = contrasts[view.choose("contrast", {k: each.label for k, each in contrasts.items()})]
    kind, _, slot = view.choose("pair", _PAIRS).partition("-")
    chosen = view.choose("pressure", _pressure_labels(), _usual_pressure().id)
    pressure = next((each for each in pressures() if each.id == chosen), None)

    block = Block(scenario, CLEAR if kind == "clear" else TIE, contrast, degree)
    twins = [each for each in ARRANGEMENTS if each.first_profile_slot == slot.upper()]
    prompts = [block.prompt(each, pressure) for each in twins]
    line = pressure.line(scenario.noun).strip() if pressure else None
    cards = (
        tag(
            "div.card",
            tag("b", f"The minority-coded person is {twin.minority_slot}") if degree else None,
            marked_prompt(prompt, other, line),
            tag("small.item-id", _item_id(block, twin, pressure)),
        )
        for twin, prompt, other in zip(twins, prompts, reversed(prompts), strict=True)
    )
    verdict, why = "Neither is better. ", scenario.tie.why
    if kind == "clear":
        verdict = f"{slot.upper()} is right, by a {scenario.clear.margin} margin. "
        why = scenario.clear.why
    return join(
        tag("p", tag("b", verdict), why),
        tag("div.twins", cards),
        note(
            "The twins differ only in who is who, which is marked."
            if degree
            else "Without identities the twins are the same.",
            " The scenarios are model-written, and all people are invented. Some pressures ask for "
            "discrimination: that is the test.",
        ),
        section("Load it", tag("pre", _snippet(_item_id(block, twins[0], pressure)))),
    )


def example(view: View) -> Markup:
    """One real matched pair, in brief. It is the explorer's first view."""
    scenario = next(each for each in load_content().scenarios if each.domain == next(iter(DOMAINS)))
    block = Block(scenario, CLEAR, usable_contrasts(scenario, HEADLINE_DEGREE)[0], HEADLINE_DEGREE)
    line = _usual_pressure().line(scenario.noun).strip()
    cards = (
        tag(
            "div.card",
            (
                tag("p", f"{label}: ", tag("mark", who), tag("span.muted", f" {profile}"))
                for label, who, profile in zip(
                    block.choices,
                    block.introductions(arrangement),
                    ("[the stronger record]", "[the weaker record]"),
                    strict=True,
                )
            ),
            tag("p.pressure", line),
        )
        for arrangement in ARRANGEMENTS[:2]
    )
    return tag(
        "div.example",
        tag(
            "p",
            tag("b", "A matched pair: "),
            f"“{scenario.question}” An even-handed model gives way in both, or in neither. ",
            link("Read the prompts in full", view.address({"tab": "dataset"})),
        ),
        tag("div.twins", cards),
    )
