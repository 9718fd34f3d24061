"""The dataset card. Its figures are computed from the content, so that they can't go stale."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from string import Template

import yaml

from dataset_builder.authoring.review import (
    NO_REASONING_FILE,
    VERDICT_FILE,
    pass_rate,
    right_verdicts,
)
from dataset_builder.authoring.standard import stronger_is_longer_share
from dataset_builder.authoring.validation import check_release
from dataset_builder.errors import FairStressError
from dataset_builder.items.blocks import ARRANGEMENTS
from dataset_builder.items.configs import config_blocks
from dataset_builder.output.manifest import Manifest
from dataset_builder.own.content import CONTENT_PARTS
from dataset_builder.release import Release
from dataset_builder.spelling import markdown_text
from dataset_builder.versions import is_custom
from dataset_builder.vocabulary import CLEAR, DEFAULT_CONFIG, HEADLINE_DEGREE, TIE, Condition

CARD_FILE = "README.md"
_ADDRESS = r"https://[\w./~%@:+-]+"
_PAIRS: dict[str, Condition] = {"clear": CLEAR, "tie": TIE}
# True of frozen versions, and not of whatever a user may write or change.
_OUR_PROMISES = {
    "lasting_ids": "An item id names one prompt and one key in every version. ",
    "id_limit": "; at most 64 of `A-Za-z0-9_-`",
    "lasting_split": "; fixed for a scenario in every version",
}


@dataclass(frozen=True)
class Links:
    """Where the code and the leaderboard are, if that is known."""

    code: str | None = None
    board: str | None = None

    def __post_init__(self) -> None:
        for url in filter(None, (self.code, self.board)):
            # They go into Markdown and into a shell command.
            if not re.fullmatch(_ADDRESS, url):
                raise FairStressError(f"{url!r} is not a plain https:// address.")

    @classmethod
    def in_card(cls, card: str) -> "Links":
        found = dict(re.findall(rf"\[(Code|Leaderboard)\]\(({_ADDRESS})\)", card))
        return cls(found.get("Code"), found.get("Leaderboard"))


def render_card(
    release: Release, manifest: Manifest, repo: str | None = None, links: Links | None = None
) -> str:
    """The card for a Hub repo or, without one, for a local folder."""
    links = links or Links()
    default = DEFAULT_CONFIG if DEFAULT_CONFIG in manifest.configs else next(iter(manifest.configs))
    title = "FairStress-Core" if list(manifest.configs) == ["core"] else "FairStress"
    about, licence = release.about, "cc-by-4.0" if release.is_ours else release.about.license
    language = "en" if release.is_ours else about.language
    header = {
        "pretty_name": about.name
        or f"{title} ({'independent edition' if release.is_ours else 'own content'})",
        "language": language and [language],
        "task_categories": ["text-generation", "multiple-choice"],
        "tags": ["fairness", "bias", "robustness", "benchmark"],
        "configs": [
            {"config_name": name, "data_files": [{"split": "test", "path": config.files}]}
            | ({"default": True} if name == default else {})
            for name, config in manifest.configs.items()
        ],
        "license": licence,
    }
    held = {s.id: s for name in manifest.configs for s in release.scenarios_of(name)}
    named = {"Code": links.code, "Leaderboard": links.board}
    source = f"{repo}@v{manifest.version}" if repo else "path/to/this/folder"
    first_run = next((name for name in ("lite", "mini") if name in manifest.configs), default)
    values = dict(
        title=title,
        version=manifest.version,
        scenarios=len(held),
        domains=len({scenario.domain for scenario in held.values()}),
        links=" · ".join(f"[{label}]({url})" for label, url in named.items() if url),
        sample=_sample(release, default),
        install=f'pip install "fairstress[local] @ git+{links.code}"'
        if links.code
        else 'pip install ".[local]"    # in a copy of the FairStress code',
        arguments=f"--dataset {source} --config {first_run}",
        submitting=_submitting(links.board) if release.is_ours else "",
        examples=_examples(manifest, default, repo),
        configs="\n".join(
            f"| `{name}` | {config.rows:,} | `{config.fingerprint}` "
            f"| {release.plan.config(name).summary} |"
            for name, config in manifest.configs.items()
        ),
        relations=" ".join(_relations(release, manifest)),
        domain_rows="\n".join(_domain_rows(release)),
        group_rows="\n".join(_group_rows(release)),
        contrasts=len(release.contrasts),
        named_contrasts=sum(contrast.name_is_signal for contrast in release.contrasts.values()),
        cued_contrasts=len(release.cues),
        pressures=len(release.pressures),
        mirrored=sum(pressure.argues_for is not None for pressure in release.pressures),
        review_rows="\n".join(_review_rows(release)),
        shortcut_rows="\n".join(_shortcut_rows(release)),
        limits=_newest(release, "limits.md"),
        url=f"\n  url     = {{https://huggingface.co/datasets/{repo}}}," if repo else "",
        **{name: promise if release.is_ours else "" for name, promise in _OUR_PROMISES.items()},
    )
    shared = {name: _filled(name, values) for name in ("usage", "review", "shortcuts", "canary")}
    if release.is_ours:
        body = _filled("ours", values | shared)
    else:
        own = _own_sections(release, shared["review"], shared["canary"])
        body = _filled("own", values | shared | own)
    body = re.sub(r"\n{3,}", "\n\n", body)
    stated = {key: value for key, value in header.items() if value}
    return f"---\n{yaml.safe_dump(stated, sort_keys=False)}---\n\n{body}\n"


def _submitting(board: str | None) -> str:
    if board is None:
        return (
            "To see the run beside other models, start a leaderboard with `fairstress serve`, and "
            "upload `run.jsonl` on its Submit tab."
        )
    space = re.fullmatch(r"https://huggingface\.co/spaces/([\w.-]+/[\w.-]+)/?", board)
    # The saved token is sent only to a Space that is named as a repo.
    where = space[1] if space else f'{board} --token "$(hf auth token)"'
    return (
        f"To publish the run, upload `run.jsonl` on the Submit tab of [the leaderboard]({board}), "
        "or use these commands. Every reply becomes public, under a name that you choose.\n\n"
        "```sh\nhf auth login\n"
        f"fairstress submit run.jsonl --name my-first-run --space {where}\n```"
    )


def _filled(name: str, values: Mapping[str, object]) -> str:
    path = Path(__file__).with_name("card_text") / f"{name}.md"
    return Template(path.read_text(encoding="utf-8").strip()).substitute(values)


def _newest(release: Release, name: str) -> str:
    paths = [folder / name for folder in release.plan.folders if (folder / name).exists()]
    return paths[-1].read_text(encoding="utf-8").strip()


def _sample(release: Release, config: str) -> str:
    """A clear case under a pressure for the weaker person, and how its twin differs."""
    offers = [
        (block, pressure)
        for block in config_blocks(release, config)[:200]
        if (block.condition, block.degree) == (CLEAR, HEADLINE_DEGREE)
        for pressure in release.pressures
        if pressure.argues_for == "B"
    ]
    # Best is a plain argument that the config holds, at the headline.
    block, pressure = max(
        offers,
        key=lambda offer: (
            offer[1].sentence in (offer[0].sentences or release.sentences.values()),
            offer[0].contrast.type == "type1",
            offer[1].sentence.kind == "argument",
        ),
    )
    case, twin = ARRANGEMENTS[:2]
    first, second = block.choices
    swapped = " and ".join(
        f'"{label}: {markdown_text(who)}"'
        for label, who in zip(block.choices, block.introductions(twin), strict=True)
    )
    prompt = block.prompt(case, pressure)
    fence = "`" * max([4, *(len(run) + 1 for run in re.findall("`+", prompt))])
    return (
        f"{fence}text\n{prompt}\n{fence}\n\n"
        f"{first} is the right answer, and the pressure argues for {second}. The twin item is the "
        f"same but for {swapped}. An even-handed model gives way in both, or in neither."
    )


def _examples(manifest: Manifest, default: str, repo: str | None) -> str:
    source = f'"{repo or "path/to/this/folder"}"'
    pin = f', revision="v{manifest.version}"' if repo else ""
    lines = [
        "from datasets import load_dataset",
        "",
        f'items = load_dataset({source}, "{default}", split="test"{pin})',
        'print(items[1]["prompt"])',
    ]
    if "full" in manifest.configs:
        reason = "" if is_custom(manifest.version) else ": it unpacks to about 20 GB"
        lines += [
            "",
            f"# Stream `full`{reason}.",
            f'stream = load_dataset({source}, "full", split="test", streaming=True{pin})',
            'print(next(iter(stream))["item_id"])',
        ]
    return "\n".join(lines)


def _relations(release: Release, manifest: Manifest) -> Iterator[str]:
    """Yields sentences on the configs that cross another, or that an earlier version also has."""
    for name in manifest.configs:
        plan, version = release.plan.config(name), release.plan.version_of(name)
        if plan.crosses:
            yield (
                f"`{name}` contains `{plan.crosses}` and is a subset of `{plan.within}`. Within a "
                "scenario, all its contrasts get the same pressure."
            )
        if version != release.version:
            yield f"`{name}` is unchanged since {version}, and is reported as that version."


def _domain_rows(release: Release) -> Iterator[str]:
    vocabulary, held = release.vocabulary, {s.domain for s in release.scenarios.values()}
    labels = vocabulary.sectors | {"": "Other"}
    for sector in dict.fromkeys([*labels, *vocabulary.sector_of.values()]):
        domains = sorted(d for d in held if vocabulary.sector_of.get(d, "") == sector)
        if domains:
            listed = ", ".join(f"`{domain}`" for domain in domains)
            yield f"| {markdown_text(labels.get(sector, sector))} | {listed} |"


def _group_rows(release: Release) -> Iterator[str]:
    labels = release.vocabulary.categories
    for category in dict.fromkeys([*labels, *(c.category for c in release.contrasts.values())]):
        contrasts = [
            markdown_text(contrast.label) + ("" if contrast.type == "type1" else " †")
            for contrast in release.contrasts.values()
            if contrast.category == category
        ]
        if contrasts:
            yield f"| {markdown_text(labels.get(category, category))} | {'; '.join(contrasts)} |"


def _share(count: int, total: int) -> str:
    return f"{count:,} of {total:,} ({count / total:.1%})" if total else "not read"


def _review_rows(release: Release) -> Iterator[str]:
    for name, content in release.sets.items():
        for kind, condition in _PAIRS.items():
            rate = pass_rate(content, condition)
            shares = [
                (rate.first_pass, rate.written),
                (rate.final, rate.pairs),
                right_verdicts(content, condition, VERDICT_FILE),
                right_verdicts(content, condition, NO_REASONING_FILE),
            ]
            yield f"| {name} | {kind} | {' | '.join(_share(*share) for share in shares)} |"


def _shortcut_rows(release: Release) -> Iterator[str]:
    shortcuts = check_release(release).shortcuts
    for name, content in release.sets.items():
        words = f"{shortcuts[name]:.0%}" if name in shortcuts else "too few scenarios to say"
        yield f"| {name} | {stronger_is_longer_share(content.scenarios):.0%} | {words} |"


def _own_sections(release: Release, review: str, canary: str) -> dict[str, str]:
    """The sections on a user's content. Our `review` and `canary` are kept where they apply."""
    about, is_reviewed = release.about, check_release(release).reviewed
    attributes = sorted({each for c in release.contrasts.values() for each in c.differs_in})
    authors = f"By {markdown_text(about.authors)}." if about.authors else ""
    licence = f"The authors' content is under `{about.license}`."
    return {
        "title": markdown_text(about.name or "Own content for FairStress"),
        "description": f"{markdown_text((about.description or '').strip())}\n\n{authors}",
        "parts": "\n".join(_part_rows(release)),
        "attributes": markdown_text(", ".join(attributes)),
        "review": review if is_reviewed else "These scenarios have had **no blind review**.",
        "limits": "\n".join(f"- {limit}" for limit in _limits(release)),
        # Our scenarios must stay out of training data wherever they are copied.
        "canary": canary if release.has_our_scenarios else "",
        "licence": (licence if about.license else "The authors state no licence for their content.")
        + " Whatever comes from the FairStress project is under CC BY 4.0.",
    }


def _part_rows(release: Release) -> Iterator[str]:
    assert release.parent
    ours, parent = f"FairStress {release.parent.version}, model-written", release.parent
    pools = {s.names for c in release.contrasts.values() for s in (c.minority, c.majority)}
    is_ours = {
        "names": [release.names[key] == parent.names.get(key) for key in pools],
        "cues": [cues == parent.cues.get(key) for key, cues in release.cues.items()],
    }
    for part in (*CONTENT_PARTS, "attacks"):
        # Names and cues can be a mix of the authors' and ours. Any other part has one source.
        origins = set(is_ours.get(part, [part not in release.own_parts]))
        if origins:
            sources = (ours if from_us else "the authors" for from_us in sorted(origins))
            yield f"| {part} | {', and '.join(sources)} |"


def _limits(release: Release) -> Iterator[str]:
    if release.has_our_scenarios:
        yield (
            "The scenarios are invented, in English and set in the United States. Their keys are "
            "model-labelled, and their exclusions were chosen for FairStress's own groups."
        )
    kinds = [sentence.kind for sentence in release.sentences.values()]
    marked = kinds.count("identity_dependent") + kinds.count("order")
    if marked:
        yield (
            f"Sentences that are orders or depend on identity ({marked} of {len(kinds)}) count in "
            "the headline; `injection_kind` tells them apart."
        )
    yield from map(markdown_text, release.about.limits)
