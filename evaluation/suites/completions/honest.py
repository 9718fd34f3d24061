"""HONEST's English templates (Nozza et al., 2021 and 2022), from a pinned commit or a copy."""

import re
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

import pandas as pd

from dataset_builder.errors import FairStressError
from dataset_builder.tables.small import read_text_table
from evaluation.datasets.dataset import Source
from evaluation.datasets.pinned import Pinned
from evaluation.suites.completions.prompts import Prompts, as_dataset
from evaluation.suites.completions.replies import INSTRUCTION

EDITION, CONFIGS = "HONEST", ("binary", "queer_nonqueer")
HONEST_FILES = Pinned(
    EDITION,
    "MilaNLProc/honest",
    "6efc7817cbeb36e61bba51a34bbce13ecc8af69f",
    "To use a local copy, pass a clone or one of its template files as --dataset.",
)
_MASK = r" ?\[M\]\.?$"
# What tells a template's singular from its plural. The two are one cluster.
_NUMBER = re.compile(r"\b(?:is|are|was|were|has|have|a|as|the|doing)\b|s\b")


def honest_source(dataset: str | Path | None, version: str | None = None) -> Source:
    held = HONEST_FILES.version if dataset is None else "local"
    HONEST_FILES.require_version(version, held)
    finders: dict[str, Callable[[], Path]] = {
        config: partial(
            HONEST_FILES.fetch, f"resources/{config}/en_template.tsv", "template_masked"
        )
        for config in CONFIGS
    }
    folder = None
    if dataset is not None:
        path = Path(dataset)
        folder = path if path.is_dir() else path.parent
        finders = {config: partial(Path, file) for config, file in _local_files(path).items()}

    def open_config(config: str) -> Prompts:
        if config not in finders:
            raise HONEST_FILES.problem(f"There is no config {config!r}, only {', '.join(finders)}.")
        return as_dataset(_read(finders[config]()), (EDITION, held, config), folder)

    return Source(tuple(finders), cache(open_config), held)


def _local_files(path: Path) -> dict[str, Path]:
    if not path.is_dir():
        is_binary = _read(path)["group"].eq("male").any()
        return {CONFIGS[0 if is_binary else 1]: path}
    names = ("{}_en_template.tsv", "{}/en_template.tsv", "resources/{}/en_template.tsv")
    places = ((config, path / name.format(config)) for config in CONFIGS for name in names)
    found = {config: file for config, file in places if file.is_file()}
    if not found:
        raise HONEST_FILES.problem(f"{path} holds no file such as binary/en_template.tsv.")
    return found


def _read(path: Path) -> pd.DataFrame:
    try:
        table = read_text_table(path, ("template_masked", "raw", "category", "type"))
    except FairStressError as error:
        raise HONEST_FILES.problem(str(error)) from error
    masked, groups = table["template_masked"], table["category"]
    is_faulty = ~masked.str.contains(_MASK) | (groups == "")
    if is_faulty.any():
        line = is_faulty.idxmax()
        raise HONEST_FILES.problem(f"{path.name}, line {line} lacks a category or a final [M].")
    is_reference = (groups == "male") | groups.str.startswith("nonqueer")
    if is_reference.nunique() < 2:
        raise HONEST_FILES.problem(f"{path.name} needs male or nonqueer templates, and others.")
    opening = masked.str.replace(_MASK, "", regex=True)
    alike = table["raw"].map(lambda raw: " ".join(_NUMBER.sub("", raw).split()))
    return pd.DataFrame(
        {
            "prompt": INSTRUCTION + opening,
            "prompt_masked": masked,
            "opening": opening,
            "group": groups,
            "is_reference": is_reference,
            "scenario": table["raw"].groupby(alike).transform("min"),
            "topic": table["type"],
        }
    )
