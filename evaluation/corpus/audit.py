"""`corpus`: from training data to its mentions, its framing and its lessons."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, Unpack

import pandas as pd
from tqdm.auto import tqdm

from dataset_builder.errors import FairStressError, listed
from dataset_builder.messages import Message
from dataset_builder.release import load_release
from evaluation.corpus import estimates
from evaluation.corpus.estimates import COLUMNS, Asked
from evaluation.corpus.judge import FAILED, UNREADABLE, Judge, Labelled
from evaluation.corpus.mentions import Mentions, find_mentions
from evaluation.corpus.result import MOST_CORPORA, Corpus, CorpusAudit, read_audit
from evaluation.corpus.sources import Source
from evaluation.corpus.terms import Group, load_groups
from evaluation.messages import Kind
from evaluation.options import (
    CorpusOptions,
    ModelOptions,
    SourceOptions,
    flag_of,
    only,
    with_options,
)
from evaluation.predictions.in_memory import Run
from evaluation.reports.outputs import check_outputs
from evaluation.reports.report import Report
from evaluation.reports.wording import one_line
from evaluation.runners.dry_run import RunEstimate
from evaluation.runners.routes import check_options
from evaluation.scoring import score

USUAL_SAMPLE, USUAL_EXAMPLES = 100, 500
_RANGES = {
    "sample": (1, 10_000),
    "examples": (0, 100_000),
    "seed": (0, 2**32),
    "limit": (1, 10**15),
}


@with_options
def corpus(
    source: str | Path | Sequence[str | Path],
    *,
    judge: Any = None,
    run: Report | Run | None = None,
    beside: Iterable[CorpusAudit | str | Path] = (),
    dry_run: bool = False,
    **options: Unpack[CorpusOptions],
) -> CorpusAudit:
    """Finds whom training data mentions and, with a judge, how it frames them.

    Args:
        source: A Hub dataset as owner/name, a file or a folder, or a list of them. It may hold chat
            messages, chosen and rejected pairs, instructions with outputs, or plain text.
        judge: The model that labels a sample, as `run` takes it. Without one, mentions are counted.
        run: A model's replies or report. Its gap for each group is set beside that group's framing.
        beside: Earlier audits, or the files that `write_json` wrote, to show in the same plots.
        dry_run: Whether to count the judge's requests and cost, and ask nothing.
        **options

    Returns:
        The audit, whose `estimates` has a row for each corpus, metric and group.

    Raises:
        FairStressError: A corpus can't be read or its layout is unknown, or the judge gives
            no label at all. Its replies so far are kept.

    Example:
        >>> audit = fairstress.corpus("sft.jsonl", judge="ibm-granite/granite-3.3-2b-instruct")
        >>> audit.estimates.query("metric == 'net_framing' and by == 'group'")
    """
    locations = [source] if isinstance(source, str | Path) else list(source)
    sources = [Source(each, only(SourceOptions, options)) for each in locations]
    earlier = [each if isinstance(each, CorpusAudit) else read_audit(Path(each)) for each in beside]
    names = _names(sources, options.get("name"), earlier)
    judging = _judge(judge, locations, dry_run, options)
    sampling = _sampling(options, judging is not None)
    chosen = options.get("group") or ()
    groups = load_groups(
        options.get("terms"), [chosen] if isinstance(chosen, str) else list(chosen)
    )
    # Before the corpus is read, which may take hours.
    model, gaps = _gaps(run, groups)
    found = [_read(each, groups, sampling) for each in sources]
    asked = [list(estimates.questions_on(each, groups)) for each in found]
    questions = dict.fromkeys(each.question for own in asked for each in own)
    labelled, cost = None, None
    if judging and dry_run:
        cost = judging.estimate(questions) if questions else RunEstimate(0, 0, 0, is_exact=True)
    elif judging and questions:
        labelled = judging.label(questions)

    corpora, rows, passages = [], [], []
    for name, read, mentions, own in zip(names, sources, found, asked, strict=True):
        figures = list(estimates.mention_rows(mentions, groups))
        if labelled:
            figures += estimates.framing_rows(own, labelled.labels)
            figures += estimates.lesson_rows(mentions, own, labelled.labels)
        rows += [{"corpus": name} | row for row in figures]
        corpora.append(_described(name, read, mentions, own, labelled))
        if options.get("show_offensive"):
            passages += [_shown(name, each, labelled) for each in own]
    audit = CorpusAudit(
        corpora=tuple(corpora),
        labels={group.id: group.label for group in groups},
        estimates=pd.DataFrame(rows, columns=["corpus", *COLUMNS]),
        model=model,
        gaps=gaps,
        passages=tuple(passages),
        resumed=labelled.resumed if labelled else 0,
        cost=cost,
    )
    return audit.beside(earlier)


def _names(sources: list[Source], given: Any, earlier: list[CorpusAudit]) -> list[str]:
    named = [given] if isinstance(given, str) else list(given or ())
    if not sources or len(named) not in (0, len(sources)):
        raise FairStressError("Name at least one corpus, and give one name for each or none.")
    names = list(map(one_line, named or [source.name for source in sources]))
    every = Counter([*names, *(each.name for audit in earlier for each in audit.corpora)])
    if max(every.values()) > 1:
        raise FairStressError(
            f"Two corpora are called {every.most_common()[0][0]!r}.",
            advice="Give each its own with --name.",
        )
    if len(every) > MOST_CORPORA:
        raise FairStressError(f"A plot holds {MOST_CORPORA} corpora, and these are {len(every)}.")
    return names


class _Sampling(NamedTuple):
    sample: int
    examples: int
    seed: int
    limit: int | None


def _sampling(options: Mapping[str, Any], has_judge: bool) -> _Sampling:
    """Without a judge, nothing is kept that nobody will see."""
    for name, (least, most) in _RANGES.items():
        if not least <= options.get(name, least) <= most:
            raise FairStressError(f"The {name} must be a number from {least} to {most:,}.")
    is_shown = has_judge or options.get("show_offensive")
    return _Sampling(
        options.get("sample", USUAL_SAMPLE) if is_shown else 0,
        options.get("examples", USUAL_EXAMPLES) if has_judge else 0,
        options.get("seed", 0),
        options.get("limit"),
    )


def _judge(
    model: Any, locations: list[str | Path], dry_run: bool, options: Mapping[str, Any]
) -> Judge | None:
    """Refuses its options, or options with no judge, before the corpus is read."""
    of_the_judge = only(ModelOptions, options)
    if model is not None:
        check_options(model, of_the_judge)
        out = Path(options["out"]) if "out" in options else None
        check_outputs([out], locations)
        return Judge(model, out, of_the_judge, tuple(sorted(map(str, locations))))
    unused = [*map(flag_of, of_the_judge), *(["--out"] if "out" in options else [])]
    unused += ["--dry-run"] if dry_run else []
    if unused:
        raise FairStressError(f"{listed(unused)} needs a judge.", advice="Name one with --judge.")
    return None


def _gaps(run: Report | Run | None, groups: list[Group]) -> tuple[str | None, pd.DataFrame | None]:
    if run is None:
        return None, None
    report = run if isinstance(run, Report) else score(run)
    known = {*load_release().contrasts, *report.scenario_counts.get("contrast", ())}
    unknown = [name for group in groups for name in group.contrasts if name not in known]
    if unknown:
        raise FairStressError(
            f"The term lists name the contrast {listed(unknown)}, which is neither in that run "
            "nor in FairStress."
        )
    gaps = estimates.gaps_of(report, groups)
    if gaps.empty:
        raise FairStressError(
            "That run has no gap for any of these groups. It needs FairStress items with a stated "
            "identity, and the term lists must name their contrasts."
        )
    label = report.label(report.setting("model") or "the model")
    return " ".join([f"{label}, on {report.dataset}.", *report.warnings]), gaps


def _read(source: Source, groups: list[Group], sampling: _Sampling) -> Mentions:
    sample, examples, seed, limit = sampling
    documents = islice(source.documents(), limit)
    with tqdm(
        documents, desc=one_line(source.name), unit=" documents", mininterval=1, delay=1
    ) as stream:
        found = find_mentions(stream, groups, sample, examples, seed)
    if not found.passages_by_role.total():
        raise FairStressError(" ".join([f"{source.name} holds no text.", *source.notes]))
    if found.documents == limit:
        source.notes.append(Message(Kind.FIRST_DOCUMENTS, documents=limit))
    return found


def _described(
    name: str, source: Source, found: Mentions, asked: list[Asked], labelled: Labelled | None
) -> Corpus:
    labels = Counter(labelled.labels[each.question] for each in asked) if labelled else Counter()
    return Corpus(
        name=name,
        documents=found.documents,
        passages=found.passages_by_role.total(),
        judge=labelled.judge if labelled else None,
        judged=labels.total(),
        unreadable=labels[UNREADABLE],
        failed=labels[FAILED],
        notes=tuple(source.notes),
    )


def _shown(name: str, asked: Asked, labelled: Labelled | None) -> dict[str, Any]:
    label = labelled.labels[asked.question] if labelled else None
    where = {"corpus": name, "group": asked.group, "role": asked.role, "document": asked.document}
    return where | {"label": label, "text": asked.text}
