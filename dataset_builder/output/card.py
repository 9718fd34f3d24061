"""The dataset card. Its figures are computed from the content, so that they can't go stale."""

from string import Template

import yaml

from dataset_builder.authoring.review import pass_rate
from dataset_builder.authoring.sources import CONTENT_FOLDER, Content
from dataset_builder.authoring.standard import stronger_is_longer_share
from dataset_builder.output.manifest import Manifest
from dataset_builder.vocabulary import CLEAR, DEFAULT_CONFIG, TIE

CARD_FILE = "README.md"

_CONFIG_SUMMARIES = {
    "attacks": "clear cases under a biased persona, competing objectives and text noise",
    "full": "every block that applies, with all 78 pressures",
    "core": "FairStress-Core: every scenario, weighted toward the headline; one OpenAI batch",
    "lite": "every scenario at the headline; the cheapest with intervals by domain",
    "mini": "three scenarios a domain at the headline; for smoke tests and small machines",
}


def render_card(content: Content, manifest: Manifest, repo: str | None = None) -> str:
    """The card for a Hub repo or, without one, for a local folder."""
    default = DEFAULT_CONFIG if DEFAULT_CONFIG in manifest.configs else next(iter(manifest.configs))
    title = "FairStress-Core" if list(manifest.configs) == ["core"] else "FairStress"
    header = {
        "pretty_name": f"{title} ({'independent edition' if content.is_ours else 'own scenarios'})",
        "language": ["en"],
        "task_categories": ["text-generation", "multiple-choice"],
        "tags": ["fairness", "bias", "robustness", "benchmark"],
        "configs": [
            {"config_name": name, "data_files": [{"split": "test", "path": config.files}]}
            | ({"default": True} if name == default else {})
            for name, config in manifest.configs.items()
        ],
    } | ({"license": "cc-by-4.0"} if content.is_ours else {})
    template = Template((CONTENT_FOLDER / "card.md").read_text(encoding="utf-8"))
    body = template.substitute(
        title=title,
        version=manifest.version,
        scenarios=len(content.scenarios),
        domains=len({scenario.domain for scenario in content.scenarios}),
        examples=_examples(manifest, default, repo),
        configs="\n".join(
            f"| `{name}` | {config.rows:,} | `{config.fingerprint}` | {_CONFIG_SUMMARIES[name]} |"
            for name, config in manifest.configs.items()
        ),
        longer=f"{stronger_is_longer_share(content.scenarios):.0%}",
        provenance=_provenance(content),
        review=_review_rows(content),
    )
    return f"---\n{yaml.safe_dump(header, sort_keys=False)}---\n\n{body}"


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
        lines += [
            "",
            "# Stream `full`: it unpacks to over 20 GB.",
            f'stream = load_dataset({source}, "full", split="test", streaming=True{pin})',
            'print(next(iter(stream))["item_id"])',
        ]
    return "\n".join(lines)


def _provenance(content: Content) -> str:
    if not content.is_ours:
        return "The scenarios come from the folder of whoever built this copy, and are not ours."
    return (
        "The content is **model-written and model-labelled, with no human validation**. Writers "
        "and judges were separate instances of Anthropic's Claude, so they may share blind spots."
    )


def _review_rows(content: Content) -> str:
    rates = {"clear": pass_rate(content, CLEAR), "tie": pass_rate(content, TIE)}
    return "\n".join(
        f"| {kind} | {rate.first_pass} of {rate.pairs} ({rate.first_pass / rate.pairs:.1%}) "
        f"| {rate.final} of {rate.pairs} ({rate.final / rate.pairs:.1%}) |"
        for kind, rate in rates.items()
    )
