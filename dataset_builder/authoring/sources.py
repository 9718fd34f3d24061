"""Shorthands for the default release's content."""

from pathlib import Path

from dataset_builder.authoring.files import ScenarioSet, read_scenarios
from dataset_builder.authoring.schema import Contrast
from dataset_builder.release import load_release
from dataset_builder.versions import MAIN_SET


def contrasts() -> dict[str, Contrast]:
    return load_release().contrasts


def load_content(folder: str | Path | None = None) -> ScenarioSet:
    return load_release().sets[MAIN_SET] if folder is None else read_scenarios(folder)
