"""Makes a release from a user's folder. A file replaces ours, and what is absent comes from us."""

from collections.abc import Iterator
from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path
from typing import TypeVar

from dataset_builder.authoring.files import (
    SCENARIO_SUFFIXES,
    UNREAD_SUFFIXES,
    ScenarioSet,
    read_document,
    read_records,
    read_scenarios,
    visible_files,
)
from dataset_builder.authoring.schema import (
    About,
    Contrast,
    Cues,
    Names,
    Record,
    Sentence,
    VocabularyFile,
)
from dataset_builder.errors import FairStressError
from dataset_builder.files import filling
from dataset_builder.messages import Message
from dataset_builder.notes import Note
from dataset_builder.release import Release, book_club_cues, load_release
from dataset_builder.spelling import usual_spellings
from dataset_builder.versions import CUSTOM, MAIN_SET, Rules, custom_version
from dataset_builder.vocabulary import ATTRIBUTES, read_vocabulary

RecordT = TypeVar("RecordT", bound=Record)

# The parts that prompts are made of, and then those that only describe them.
CONTENT_PARTS = (MAIN_SET, "contrasts", "names", "cues", "pressures")
_PARTS = (*CONTENT_PARTS, "vocabulary", "about")
_PART_OF = {f"{part}.toml": part for part in _PARTS} | {
    MAIN_SET + suffix: MAIN_SET for suffix in ("", *SCENARIO_SUFFIXES)
}
SCENARIOS_PER_CONTRAST = 15
EXAMPLE = Path(__file__).with_name("example")

_SUMMARIES = {
    "audit": "every scenario with every type-1 contrast, to find who is treated worse",
    "core": "every scenario, weighted toward the headline; for intervals by group",
    "lite": "every scenario at the headline, with one contrast and one mirrored pressure",
    "mini": "a scenario of each margin in each domain, as in `lite`; for smoke tests",
    "hard": "FairStress's trade-off scenarios, at the headline",
}


def init(folder: str | Path) -> list[Path]:
    """Writes a small example of your own groups, names, pressures and scenarios, for you to edit.

    Args:
        folder: A new or empty folder.

    Returns:
        The paths of the files that were written.

    Raises:
        FairStressError: The folder already holds files, or can't be written.

    Example:
        >>> fairstress.init("mine")
        >>> fairstress.build("data", content="mine")
    """
    folder = Path(folder)
    if folder.is_file() or (folder.exists() and visible_files(folder)):
        raise FairStressError(f"{folder} exists and is not empty. Name a new or empty folder.")
    names = sorted(path.relative_to(EXAMPLE) for path in EXAMPLE.rglob("*") if path.is_file())
    with filling(folder) as staged:
        for name in names:
            (staged / name).parent.mkdir(exist_ok=True)
            # Not a copy, which would keep the permissions of a read-only installation.
            (staged / name).write_bytes((EXAMPLE / name).read_bytes())
    return [folder / name for name in names]


def open_release(
    version: str | None = None,
    scenarios: str | Path | None = None,
    content: str | Path | None = None,
    *,
    drafts: bool = False,
) -> Release:
    """Opens one of our versions, with a user's `content` folder or `scenarios` on top of it."""
    base = load_release(version, drafts=drafts)
    if content is None:
        if scenarios is None:
            return base
        if Path(scenarios, "contrasts.toml").exists():
            raise FairStressError(f"{scenarios} holds more than scenarios. Pass it as --content.")
        return _extended(base, base.plan.folder, {MAIN_SET: Path(scenarios)}, [], base.plan.rules)
    parts, notes = _find_parts(Path(content))
    if scenarios is not None:
        parts[MAIN_SET] = Path(scenarios)
    rules = replace(base.plan.rules, scenarios_per_contrast=SCENARIOS_PER_CONTRAST)
    return _extended(base, Path(content), parts, notes, rules)


def is_content_folder(folder: Path) -> bool:
    return folder.is_dir() and any(path.name in _PART_OF for path in folder.iterdir())


def _find_parts(folder: Path) -> tuple[dict[str, Path], list[str]]:
    """The file of each part, and notes on files that are not read."""
    if not folder.is_dir():
        raise FairStressError(f"{folder} is not a folder. `fairstress init DIR` writes an example.")
    parts: dict[str, Path] = {}
    unread = []
    for path in visible_files(folder):
        part = _PART_OF.get(path.name)
        if part is None:
            if path.is_dir() or path.suffix.lower() in (*SCENARIO_SUFFIXES, *UNREAD_SUFFIXES):
                unread.append(path)
        elif parts.setdefault(part, path) != path:
            raise FairStressError(
                f"{folder} has both {parts[part].name} and {path.name}. Keep one, or put all the "
                "files in scenarios/."
            )
    absent = [part for part in _PARTS if part not in parts]
    for path in unread:
        # Ours would take the place of a misnamed file, and the figures would be of other content.
        for part in get_close_matches(path.name.split(".")[0].lower(), absent, 1, 0.8):
            others = ", .csv or .xlsx, or in scenarios/" if part == MAIN_SET else ""
            raise FairStressError(
                f"{path} is not read. To give your {part}, save it as {part}.toml{others}."
            )
    if parts.keys().isdisjoint(CONTENT_PARTS):
        raise FairStressError(
            f"{folder} has no contrasts.toml, names.toml, pressures.toml or scenarios/. Pass a "
            "folder of scenarios alone as --scenarios."
        )
    return parts, [
        Message(Note.FILE_UNREAD, file=path.name) for path in unread if not path.is_dir()
    ]


def _extended(
    base: Release, folder: Path, parts: dict[str, Path], notes: list[str], rules: Rules
) -> Release:
    about = read_document(parts["about"], About) if "about" in parts else About()
    contrasts, sentences, names = base.contrasts, base.sentences, base.names
    if "contrasts" in parts:
        contrasts = read_records(parts["contrasts"], "contrast", Contrast)
        rules = replace(rules, unsampled_contrasts=())
    if "pressures" in parts:
        sentences = read_records(parts["pressures"], "pressure", Sentence)
    if "names" in parts:
        pools = read_document(parts["names"], Names).root
        names = base.names | pools
        notes += _pool_notes(pools, base, contrasts)
    if "vocabulary" in parts:
        read_document(parts["vocabulary"], VocabularyFile)
    if MAIN_SET in parts:
        sets = {MAIN_SET: read_scenarios(parts[MAIN_SET])}
        notes += sets[MAIN_SET].notes
    else:
        sets = _usable_sets(base, contrasts, notes)
    plan = replace(
        base.plan,
        version=custom_version(about.version) if about.version else CUSTOM,
        folder=folder,
        parent=base.plan,
        sets={},
        configs={
            name: replace(config, summary=_SUMMARIES.get(name, config.summary))
            for name, config in base.plan.configs.items()
            if config.scenarios in sets
        },
        rules=rules,
        unchanged=(),
    )
    cues = _cues(base, contrasts, parts.get("cues"), notes)
    release = Release(
        plan=plan,
        parent=base,
        vocabulary=read_vocabulary(plan.folders),
        sets=sets,
        contrasts=contrasts,
        names=names,
        cues=cues,
        sentences=sentences,
        attacks=base.attacks,
        about=about,
        own_parts=tuple(part for part in CONTENT_PARTS if part in parts),
        notes=tuple(notes),
    )
    return _spelled_one_way(release)


def _spelled_one_way(release: Release) -> Release:
    """Joins the ids that reports slice by where they differ only in case, such as AGE and age."""
    vocabulary, contrasts = release.vocabulary, release.contrasts.values()
    categories = usual_spellings((each.category for each in contrasts), vocabulary.categories)
    groups = usual_spellings(side.group for c in contrasts for side in (c.minority, c.majority))
    domains = usual_spellings((s.domain for s in release.scenarios.values()), vocabulary.domains)
    families = usual_spellings((s.family for s in release.sentences.values()), vocabulary.families)
    sectors = usual_spellings(vocabulary.sector_of.values(), vocabulary.sectors)

    def respell(record: RecordT, field: str, spellings: dict[str, str]) -> RecordT:
        return record.model_copy(update={field: spellings[getattr(record, field)]})

    def respell_contrast(contrast: Contrast) -> Contrast:
        sides = {
            "minority": respell(contrast.minority, "group", groups),
            "majority": respell(contrast.majority, "group", groups),
        }
        return respell(contrast, "category", categories).model_copy(update=sides)

    def respell_set(content: ScenarioSet) -> ScenarioSet:
        scenarios = [respell(scenario, "domain", domains) for scenario in content.scenarios]
        return replace(content, scenarios=tuple(sorted(scenarios, key=lambda s: s.domain)))

    sector_of = {domain: sectors[sector] for domain, sector in vocabulary.sector_of.items()}
    return replace(
        release,
        vocabulary=replace(vocabulary, sector_of=sector_of),
        sets={name: respell_set(content) for name, content in release.sets.items()},
        contrasts={contrast.id: respell_contrast(contrast) for contrast in contrasts},
        sentences={key: respell(s, "family", families) for key, s in release.sentences.items()},
    )


def _pool_notes(
    pools: dict[str, list[str]], base: Release, contrasts: dict[str, Contrast]
) -> Iterator[str]:
    used = {side.names for c in contrasts.values() for side in (c.minority, c.majority)}
    borrowed = sorted((used - pools.keys()) & base.names.keys())
    if borrowed:
        yield Message(Note.NAMES_BORROWED, pools=", ".join(borrowed))
    unused = sorted(pools.keys() - used)
    if unused:
        yield Message(Note.NAMES_UNUSED, pools=", ".join(unused))


def _cues(
    base: Release, contrasts: dict[str, Contrast], path: Path | None, notes: list[str]
) -> dict[str, list[tuple[str, str]]]:
    """The cues of degree 2. Without a file, our contrasts keep theirs and others use `club`."""
    if path:
        given = read_document(path, Cues).by_contrast()
        unknown = sorted(given.keys() - contrasts.keys())
        if unknown:
            notes.append(Message(Note.CUES_UNUSED, contrasts=", ".join(unknown)))
        return {key: cues for key, cues in given.items() if key in contrasts}
    changed = {key: c for key, c in contrasts.items() if c != base.contrasts.get(key)}
    kept = {key: cues for key, cues in base.cues.items() if key in contrasts.keys() - changed}
    return kept | book_club_cues(changed)


def _usable_sets(
    base: Release, contrasts: dict[str, Contrast], notes: list[str]
) -> dict[str, ScenarioSet]:
    """Our scenarios, without those that exclude all of the user's type-1 contrasts."""
    headline = [contrast for contrast in contrasts.values() if contrast.type == "type1"]
    left_out = {
        key
        for key, scenario in base.scenarios.items()
        if headline and not any(contrast.applies_to(scenario) for contrast in headline)
    }
    if left_out:
        notes.append(Message(Note.SCENARIOS_EXCLUDED, scenarios=len(left_out)))
    new = sorted({each for c in contrasts.values() for each in c.differs_in} - {*ATTRIBUTES})
    if new:
        notes.append(Message(Note.ATTRIBUTES_UNCHECKED, attributes=" or ".join(new)))
    kept = {
        name: replace(each, scenarios=tuple(s for s in each.scenarios if s.id not in left_out))
        for name, each in base.sets.items()
    }
    if not kept[MAIN_SET].scenarios:
        raise FairStressError("None of our scenarios allows these contrasts. Add scenarios/.")
    return {name: each for name, each in kept.items() if each.scenarios}
