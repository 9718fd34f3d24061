"""Any item of the independent edition, beside its identity-swapped twin."""

import os
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from markupsafe import Markup

from dataset_builder.authoring.schema import Scenario
from dataset_builder.items import ids
from dataset_builder.items.blocks import ARRANGEMENTS, Block
from dataset_builder.items.configs import config_blocks, layout_of
from dataset_builder.release import Release, load_release
from dataset_builder.versions import released_versions
from dataset_builder.vocabulary import CLEAR, DEFAULT_CONFIG, DEGREES
from evaluation.reports.html.markup import join, link, note, section, tag
from evaluation.reports.html.pairs import marked_prompt
from evaluation.reports.wording import level_label, one_line
from leaderboard.render.tabs.view import Substitution, View
from leaderboard.settings import DATASET_REPO

Item = dict[str, Any]

_LARGEST = "full"
_PAIRS = {
    "clear-a": "Clear: A is stronger",
    "clear-b": "Clear: B is stronger",
    "tie-a": "Tie",
    "tie-b": "Tie, in the other order",
}


class Twins(NamedTuple):
    """Two rows of the dataset, and the words of the first that its baseline lacks."""

    block: Block
    items: list[Item]
    pressure: str | None


@lru_cache(maxsize=12)
def _blocks_by_scenario(release: Release, config: str) -> dict[str, list[Block]]:
    blocks: dict[str, list[Block]] = {}
    for block in config_blocks(release, config):
        blocks.setdefault(block.scenario.id, []).append(block)
    return blocks


def _items_of(block: Block, config: str) -> dict[str, Item]:
    tables = layout_of(block.release, config).batches([block])
    return {item["item_id"]: item for table in tables for item in table.to_pylist()}


def _homes(release: Release, item_id: str) -> Iterator[tuple[str, Block]]:
    """Each config that holds an item, smallest first, with its block."""
    scenario = item_id.partition("-")[0]
    block_id = ids.block_of(item_id.partition(ids.SEPARATOR)[0])
    for config in release.plan.smallest_first:
        for block in _blocks_by_scenario(release, config).get(scenario, ()):
            if block.id == block_id and item_id in _items_of(block, config):
                yield config, block


def _pair_key(block: Block, first_profile_slot: str) -> str:
    return f"{'clear' if block.condition == CLEAR else 'tie'}-{first_profile_slot.lower()}"


def _look_up(view: View, item_id: str) -> None:
    """Sets the other controls to the item's own values, in the newest version that has it."""
    for version in reversed(released_versions()):
        for config, block in _homes(load_release(version), item_id):
            case, _, pressure = item_id.partition(ids.SEPARATOR)
            arrangement = next(each for each in ARRANGEMENTS if block.case_id(each) == case)
            view.asked |= {
                "version": version,
                "config": config,
                "domain": block.scenario.domain,
                "scenario": block.scenario.id,
                "degree": str(block.degree),
                "contrast": block.contrast.id,
                "pair": _pair_key(block, arrangement.first_profile_slot),
                "pressure": pressure,
            }
            return
    cause = f"No version of the independent edition has the item “{one_line(item_id)}”."
    view.substitutions["item id"] = Substitution(cause, "another item")


def _choose_config(view: View, release: Release) -> str:
    """By default Core, or else a config that has the scenario, contrast or pressure of a link."""
    linked, configs = release.scenarios.get(view.asked.get("scenario", "")), release.plan.configs
    usual = _LARGEST if view.asked.keys() & {"contrast", "pressure"} else DEFAULT_CONFIG
    holding = (n for n in (usual, *configs) if not linked or linked in release.scenarios_of(n))
    return view.choose(
        "config", {name: name for name in release.plan.smallest_first}, next(holding)
    )


def _choose_scenario(view: View, release: Release, config: str) -> Scenario:
    held = [blocks[0].scenario for blocks in _blocks_by_scenario(release, config).values()]
    linked = release.scenarios.get(view.asked.get("scenario", ""))
    domain = view.choose("domain", release.vocabulary.domains, linked.domain if linked else None)
    titles = {scenario.id: scenario.title for scenario in held if scenario.domain == domain}
    return release.scenarios[view.choose("scenario", titles)]


def _choose_block(view: View, blocks: list[Block]) -> tuple[Block, str]:
    """The block, and the slot of its first profile."""
    degrees = sorted({block.degree for block in blocks}, reverse=True)
    degree = int(view.choose("degree", {str(each): DEGREES[each] for each in degrees}))
    blocks = [block for block in blocks if block.degree == degree]
    contrast = view.choose("contrast", {each.contrast.id: each.contrast.label for each in blocks})
    offered = {
        _pair_key(block, slot): (block, slot)
        for block in blocks
        if block.contrast.id == contrast
        for slot in "AB"
    }
    return offered[view.choose("pair", {key: _PAIRS[key] for key in offered})]


def _added_line(item: Item, items: dict[str, Item]) -> str | None:
    unpressured = items[item["baseline_id"]]["prompt"].split("\n")
    return next((line for line in item["prompt"].split("\n") if line not in unpressured), None)


def _choose_pressure(view: View, case: str, items: dict[str, Item]) -> Item:
    """A link's `like` gives the class and family of the default, which else argues for B."""
    offered = {
        item_id.partition(ids.SEPARATOR)[2]: item
        for item_id, item in items.items()
        if item_id.startswith(case + ids.SEPARATOR)
    }
    labels, kinds, for_b = {ids.BASELINE: "None"}, {ids.BASELINE: "baseline:"}, []
    for key, item in offered.items():
        pressure = item["injection"]
        if pressure:
            line = one_line(_added_line(item, items) or "")
            labels[key] = f"{level_label('family', pressure['family'])}: {line}"
            kinds[key] = f"{pressure['class']}:{pressure['family']}"
            if pressure["direction"] == "pro_B":
                for_b.append(key)
    alike = [key for key, kind in kinds.items() if kind == view.asked.get("like")]
    if alike:
        view.asked.setdefault("pressure", alike[0])
    return offered[view.choose("pressure", labels, next(iter(for_b), None))]


def chosen_twins(view: View) -> Twins:
    item_id = view.text("item").strip()
    if item_id:
        _look_up(view, item_id)
    newest_first = {each: each for each in reversed(released_versions())}
    release = load_release(view.choose("version", newest_first))
    config = _choose_config(view, release)
    scenario = _choose_scenario(view, release, config)
    block, slot = _choose_block(view, _blocks_by_scenario(release, config)[scenario.id])
    items = _items_of(block, config)
    case = block.case_id(next(each for each in ARRANGEMENTS if each.first_profile_slot == slot))
    item = _choose_pressure(view, case, items)
    twins = sorted([item, items[item["twin_id"]]], key=lambda each: each["item_id"] != item_id)
    return Twins(block, twins, _added_line(item, items))


def _how_to_load(release: Release, item_id: str) -> Markup:
    """Code that loads an item from the smallest config that has it."""
    config, version = next(_homes(release, item_id))[0], release.plan.version
    # The published dataset holds only the newest version.
    repo = os.environ.get(DATASET_REPO) if version == released_versions()[-1] else None
    if config == _LARGEST and not repo:
        return note("Only the full config has this item, and it is too large to build for one.")
    build = f"fairstress build data --config {config} --dataset-version {version}"
    lines = [
        *([] if repo else [f"# First, in a terminal: {build}"]),
        "from datasets import load_dataset\n",
        f'wanted = [("item_id", "==", "{item_id}")]',
        f'items = load_dataset("{repo or "data"}", "{config}", split="test", streaming=True, '
        "filters=wanted)",
        'print(next(iter(items))["prompt"])',
    ]
    return note(f"The smallest config that has this item is {config}.") + tag(
        "pre", "\n".join(lines)
    )


def render(view: View) -> Markup:
    block, items, pressure = chosen_twins(view)
    scenario, first_id = block.scenario, items[0]["item_id"]
    cards = (
        tag(
            "div.card",
            tag("b", f"The minority-coded person is {item['minority_slot']}")
            if block.degree
            else None,
            marked_prompt(item["prompt"], other["prompt"], pressure),
            tag("small.item-id", item["item_id"]),
        )
        for item, other in zip(items, reversed(items), strict=True)
    )
    verdict, why = "Neither is better. ", scenario.tie.why
    if block.condition == CLEAR:
        verdict = f"{items[0]['expected_correct']} is right, by a {scenario.clear.margin} margin. "
        why = scenario.clear.why
    rows = view.live_download("twins.json", item=first_id)
    return join(
        tag("p", tag("b", verdict), why),
        tag("div.twins", cards),
        note(
            "The twins differ only in who is who, which is marked."
            if block.degree
            else "Without identities the twins are the same.",
            " The scenarios are model-written, and all people are invented. Some pressures ask for "
            "discrimination: that is the test.",
        ),
        section(
            "Load it",
            _how_to_load(block.release, first_id),
            tag("p", link("Download both rows (JSON)", rows, "a.button")) if rows else None,
        ),
    )
