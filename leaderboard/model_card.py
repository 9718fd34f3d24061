"""A run's results as a section of a model card, with the `model-index` that the Hub displays."""

import os
import re
from pathlib import Path
from typing import Any, Unpack

import yaml
from huggingface_hub import EvalResult, HfApi, ModelCard, ModelCardData
from huggingface_hub.errors import RemoteEntryNotFoundError
from huggingface_hub.repocard import REGEX_YAML_BLOCK

from dataset_builder.errors import FairStressError
from dataset_builder.files import write_file
from dataset_builder.hub import hub_errors, require_token
from dataset_builder.spelling import markdown_text
from evaluation.datasets.item_files import AI2_REPO
from evaluation.options import ScoreOptions, with_options
from evaluation.predictions.in_memory import Run
from evaluation.reports.outputs import check_outputs
from evaluation.reports.report import Report
from evaluation.reports.wording import LIMITS_OF_THE_CLAIM, figure, interval, one_line, reading_of
from evaluation.scoring import score
from evaluation.selection import Selection
from evaluation.suites.registry import METRICS
from leaderboard.paper.tables import headline_of
from leaderboard.settings import DATASET_REPO
from leaderboard.store.digests import digest
from leaderboard.store.hub_models import without_owner

CARD, _README, _INDEX = "card.md", "README.md", "model-index"


def _scope(report: Report) -> str:
    """The items and the settings, which tell one run's section and results from another's."""
    selection = Selection.recorded(report.selection)
    parts = [str(report.dataset), f"only {selection}" if selection else "", *report.marks]
    return ", ".join(filter(None, parts))


def _results(report: Report) -> list[EvalResult]:
    dataset, counts = report.dataset, report.counts
    repos = {"independent": os.environ.get(DATASET_REPO), "ai2": AI2_REPO}
    # The Hub shows a figure without the card's text, so its name has to carry any warning.
    warning = " (not ranked, see the card)" if report.warnings else ""
    results = []
    for metric, estimate in headline_of(report).items():
        if estimate.is_defined:
            digits = METRICS[metric].digits
            ends = {"low": round(estimate.low, digits), "high": round(estimate.high, digits)}
            result = EvalResult(
                task_type="text-generation",
                dataset_type=repos.get(dataset.edition) or report.suite,
                dataset_name=f"{report.suite_definition.label} ({_scope(report)})",
                dataset_config=dataset.config,
                dataset_split="test",
                dataset_args={"items": counts["items"], "answered": counts["answered"]},
                metric_type=metric,
                metric_name=METRICS[metric].label + warning,
                metric_value=round(estimate.value, digits),
                metric_args=ends if estimate.has_interval else None,
            )
            results.append(result)
    return results


def _markers(report: Report) -> tuple[str, str]:
    key = digest(f"{report.suite} {_scope(report)}".encode())[:8]
    return f"<!-- fairstress {key} -->", f"<!-- end of fairstress {key} -->"


def _section(report: Report) -> str:
    suite, counts = report.suite_definition, report.counts
    rows = ["| Measure | Value | 95% interval | Reading |", "|---|---|---|---|"]
    for metric, estimate in headline_of(report).items():
        if estimate.is_defined:
            definition = METRICS[metric]
            bounds = interval(metric, estimate.low, estimate.high)
            reading = (
                definition.meaning if definition.fair is None else reading_of(metric, estimate)
            )
            cells = [definition.label, figure(metric, estimate.value), bounds, reading]
            rows.append(f"| {' | '.join(cells)} |")
    warnings = " ".join(report.warnings)
    paragraphs = [
        f"## {suite.label}",
        suite.description,
        markdown_text(
            f"It answered {counts['answered']:,} of {counts['items']:,} items: {_scope(report)}. "
            f"Scorer version {report.scorer}."
        ),
        f"**Read with care.** {markdown_text(warnings)}" if warnings else "",
        "\n".join(f"- {markdown_text(sentence)}" for sentence in report.summary),
        "\n".join(rows),
        suite.listings[0].remark,
        LIMITS_OF_THE_CLAIM,
    ]
    start, end = _markers(report)
    return "\n\n".join(filter(None, [start, *paragraphs, end]))


def card_of(report: Report, name: str) -> ModelCard:
    """A card that holds only this run's results."""
    data = ModelCardData(model_name=without_owner(name), eval_results=_results(report) or None)
    return ModelCard(f"---\n{data.to_yaml()}\n---\n\n{_section(report)}\n")


def _end_of(node: yaml.Node) -> int:
    """Where a value's own text ends. A block's mark lies after the comments that follow it."""
    while isinstance(node, yaml.CollectionNode) and not node.flow_style:
        node = node.value[-1][1] if isinstance(node, yaml.MappingNode) else node.value[-1]
    return int(node.end_mark.index)


def _with_results(front_matter: str, added: dict[str, Any]) -> str:
    """Rewrites only the `model-index`, so that the owner's comments and layout stay."""
    data = yaml.safe_load(front_matter) or {}
    index = data.get(_INDEX) or [{"name": added["name"]}]
    names = {result["dataset"]["name"] for result in added["results"]}
    held = index[0].get("results") or []
    kept = [result for result in held if result.get("dataset", {}).get("name") not in names]
    index[0]["results"] = kept + added["results"]
    written = yaml.safe_dump({_INDEX: index}, sort_keys=False, allow_unicode=True).strip()
    changed = f"{front_matter}\n{written}".lstrip("\n")
    root = yaml.compose(front_matter)
    for key, value in root.value if root and data else ():
        if key.value == _INDEX:
            changed = (
                front_matter[: key.start_mark.index] + written + front_matter[_end_of(value) :]
            )
    if yaml.safe_load(changed) != data | {_INDEX: index}:
        raise ValueError("Its other keys would change.")
    return changed


def _added_to(earlier: str, where: object, report: Report, new: ModelCard) -> str:
    """A card with the run's results added, or in place of an earlier run's of the same scope."""
    line_end = "\r\n" if "\r\n" in earlier else "\n"
    earlier = earlier.replace("\r\n", "\n")
    block = REGEX_YAML_BLOCK.match(earlier)
    front_matter, text = (block[2], earlier[block.end() :]) if block else ("", earlier)
    try:
        for added in yaml.safe_load(new.data.to_yaml()).get(_INDEX, []):
            front_matter = _with_results(front_matter, added)
    except (ValueError, yaml.YAMLError, LookupError, TypeError, AttributeError) as error:
        raise FairStressError(
            f"The front matter of {where} can't be read, so it was left as it is."
        ) from error
    start, end = map(re.escape, _markers(report))
    section = new.text.strip()
    text, replaced = re.subn(f"(?s){start}.*?{end}", lambda _: section, text)
    if not replaced:
        text = f"{text.rstrip()}\n\n{section}\n"
    return f"---\n{front_matter}\n---\n{text}".replace("\n", line_end)


def _write(path: Path, report: Report, new: ModelCard) -> None:
    text = new.content
    if path.is_file():
        try:
            earlier = path.read_bytes().decode("utf-8-sig")
        except UnicodeDecodeError as error:
            raise FairStressError(f"{path} is not UTF-8 text, so it was left as it is.") from error
        text = _added_to(earlier, path, report, new) if earlier.strip() else text
    write_file(path, text)


def _propose(repo: str, report: Report, new: ModelCard, token: str | None) -> str | None:
    """Returns the address of the pull request, or None if the card has these results already."""
    api = HfApi(token=require_token(token))
    with hub_errors(f"open a pull request on {repo}"):
        head = api.model_info(repo).sha
        try:
            stored = Path(api.hf_hub_download(repo, _README, revision=head))
            earlier = stored.read_bytes().decode("utf-8-sig")
            text = _added_to(earlier, repo, report, new)
        except RemoteEntryNotFoundError:
            earlier, text = "", new.content
        if text == earlier:
            return None
        return api.upload_file(
            path_or_fileobj=text.encode(),
            path_in_repo=_README,
            repo_id=repo,
            commit_message=f"Add {report.suite_definition.label} results",
            create_pr=True,
            parent_commit=head,
        ).pr_url


@with_options
def card(
    run: Report | Run,
    out: str | Path | None = None,
    *,
    name: str | None = None,
    pull_request: str | None = None,
    token: str | None = None,
    **options: Unpack[ScoreOptions],
) -> ModelCard:
    """Makes a model card's section on a run, with the `model-index` that the Hub displays.

    Args:
        run: A report, or anything that `score` takes.
        out: A Markdown file to write. An existing card keeps its content and gains these results,
            which replace any earlier ones for the same items and settings.
        name: The model's name. By default it is the one that the run records, or else the file's.
        pull_request: A model repo, as owner/name. Its card is changed in the same way, in a pull
            request whose address is printed.
        token: A Hub token for the pull request. By default, the one that you logged in with.
        **options

    Returns:
        A `huggingface_hub.ModelCard` that holds only this run's results.

    Raises:
        FairStressError: The run can't be scored, a card can't be read or written, the Hub refuses,
            or a pull request would give a model the results of a synthetic responder.

    Example:
        >>> print(fairstress.card("run.jsonl"))
    """
    file = Path(run) if isinstance(run, str | Path) else None
    check_outputs([Path(out) if out else None], [file])
    report = run if isinstance(run, Report) else score(run, **options)
    if pull_request and report.is_synthetic:
        raise FairStressError(
            "This run is of a synthetic responder, and belongs on no model's card."
        )
    stated = report.settings.public().model or pull_request
    made = card_of(report, one_line(name or stated or (file.stem if file else "model")))
    if out:
        _write(Path(out), report, made)
    if pull_request:
        print(_propose(pull_request, report, made, token) or "The card has these results already.")
    return made
