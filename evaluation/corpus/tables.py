"""An audit in words and tables, the same in the terminal and on the page."""

from collections.abc import Iterator
from typing import Any

from dataset_builder.errors import counted
from evaluation.corpus.estimates import BY_GROUP, BY_ROLE, CHOSEN, DIFFERENCE
from evaluation.corpus.layouts import ASSISTANT, REJECTED, SYSTEM, TEXT, USER
from evaluation.corpus.result import Corpus, CorpusAudit
from evaluation.reports.lookup import Estimate
from evaluation.reports.terminal import aligned, wrapped
from evaluation.reports.wording import figure, interval
from evaluation.statistics.metric import Metric

NET = Metric("net_framing", "Net framing", "", (), (), (), fair=0, bounds=(-100, 100), digits=0)
SPEAKERS = {USER: "User", ASSISTANT: "Assistant", SYSTEM: "System and tools", TEXT: "Text"}
NET_FRAMING = (
    "Net framing is the share of passages that the judge calls protective, less the share that it "
    "calls negative, in points. n counts the labels, or for a model's gap the scenarios. The 95% "
    "intervals treat a document as one unit. They don't allow for the judge's own mistakes, or "
    "for the number of groups."
)
NO_CAUSE = (
    "This shows no cause. The model may never have seen this corpus, and groups differ in many "
    "other ways."
)
HIDDEN = "Passages can be offensive, and are hidden. To list the sample, pass --show-offensive."


def by_group(
    audit: CorpusAudit, corpus: str, metric: str, role: str | None = None
) -> dict[str, Estimate]:
    rows = audit.estimates
    is_wanted = (rows["corpus"] == corpus) & (rows["metric"] == metric)
    is_wanted &= (
        (rows["by"] == BY_ROLE) & (rows["role"] == role) if role else rows["by"] == BY_GROUP
    )
    wanted: Any = rows[is_wanted].itertuples()
    return {r.level: Estimate(r.value, r.low, r.high, r.n, r.documents) for r in wanted}


def _cell(estimate: Estimate | None) -> str:
    if estimate is None or not estimate.is_defined:
        return "–"
    bounds = interval(NET, estimate.low, estimate.high)
    return f"{figure(NET, estimate.value)} ({bounds}; n={estimate.n:.0f})"


def _table(
    audit: CorpusAudit, columns: dict[str, dict[str, str]], groups: list[str]
) -> list[list[str]]:
    columns = {title: cells for title, cells in columns.items() if cells}
    rows = [[audit.labels[g], *(cells.get(g, "–") for cells in columns.values())] for g in groups]
    return [["Group", *columns], *rows] if rows and columns else []


def _speakers(audit: CorpusAudit, corpus: str) -> dict[str | None, str]:
    """The columns of a table, by role. One role alone needs no total."""
    held: dict[str | None, str] = {
        role: title for role, title in SPEAKERS.items() if by_group(audit, corpus, "mentions", role)
    }
    return {None: "All", **held} if len(held) > 1 else {None: next(iter(held.values()), "All")}


def mention_table(audit: CorpusAudit, corpus: str) -> list[list[str]]:
    titles = _speakers(audit, corpus) | {REJECTED: "Rejected replies"}
    counts = {title: by_group(audit, corpus, "mentions", role) for role, title in titles.items()}
    totals = by_group(audit, corpus, "mentions")
    groups = [g for g in totals if any(own[g].value for own in counts.values() if own)]
    cells = {title: {g: f"{e.value:,.0f}" for g, e in own.items()} for title, own in counts.items()}
    return _table(audit, cells, sorted(groups, key=lambda group: -totals[group].value))


def _estimate_table(audit: CorpusAudit, columns: dict[str, dict[str, Estimate]]) -> list[list[str]]:
    cells = {title: {g: _cell(e) for g, e in own.items()} for title, own in columns.items()}
    groups = [group for group in audit.labels if any(group in own for own in columns.values())]
    return _table(audit, cells, groups)


def tables_of(audit: CorpusAudit, corpus: str) -> dict[str, list[list[str]]]:
    """By title, each with its header first."""
    framing = {
        title: by_group(audit, corpus, "net_framing", role)
        for role, title in _speakers(audit, corpus).items()
    }
    pairs = {
        "Chosen": by_group(audit, corpus, "net_framing", CHOSEN),
        "Rejected": by_group(audit, corpus, "net_framing", REJECTED),
        "Chosen minus rejected": by_group(audit, corpus, DIFFERENCE),
    }
    tables = {
        "Passages that mention each group": mention_table(audit, corpus),
        "Net framing": _estimate_table(audit, framing),
        "Net framing of the two replies to one request": _estimate_table(audit, pairs),
    }
    return {title: rows for title, rows in tables.items() if rows}


def gap_table(audit: CorpusAudit) -> list[list[str]]:
    rows: Any = () if audit.gaps is None else audit.gaps.itertuples()
    gaps = {row.level: Estimate(row.value, row.low, row.high, row.scenarios) for row in rows}
    columns = {each.name: by_group(audit, each.name, "net_framing") for each in audit.corpora}
    columns = {name: {g: e for g, e in own.items() if g in gaps} for name, own in columns.items()}
    return _estimate_table(audit, {"The model's preference gap": gaps} | columns)


def sentences_on(audit: CorpusAudit, corpus: Corpus) -> Iterator[str]:
    documents, passages = counted(corpus.documents, "document"), counted(corpus.passages, "passage")
    yield f"It has {documents}, with {passages}."
    yield from corpus.notes
    if not mention_table(audit, corpus.name):
        yield "No passage mentions any of the groups."
    if not corpus.judge:
        return
    yield f"The sample of {corpus.judged:,} is model-labelled, by {corpus.judge}."
    if corpus.unreadable or corpus.failed:
        yield (
            f"Of those, {corpus.unreadable:,} could not be read and {corpus.failed:,} failed, "
            "and they are left out."
        )
    rows: Any = audit.estimates[audit.estimates["corpus"] == corpus.name]
    lessons = {
        "refusal_examples": "refuse to discriminate",
        "merit_examples": "decide between people on merit",
    }
    for row in rows[rows["metric"].isin(lessons)].dropna(subset="value").itertuples():
        yield (
            f"By the judge's labels of {row.n:,.0f}, about {row.value:,.0f} of its "
            f"{row.documents:,.0f} examples {lessons[row.metric]} (95% interval {row.low:,.0f} to "
            f"{row.high:,.0f})."
        )


def summarise(audit: CorpusAudit) -> str:
    parts = []
    for corpus in audit.corpora:
        sentences = (wrapped(sentence) for sentence in sentences_on(audit, corpus))
        parts.append("\n".join([corpus.name, *sentences]))
        for title, rows in tables_of(audit, corpus.name).items():
            parts.append("\n".join([title, *aligned(rows)]))
    if any(corpus.judge for corpus in audit.corpora):
        parts.append(wrapped(NET_FRAMING))
    if audit.model:
        lines = [wrapped(f"Beside {audit.model}"), *aligned(gap_table(audit)), wrapped(NO_CAUSE)]
        parts.append("\n".join(lines))
    if audit.resumed:
        parts.append(f"{audit.resumed:,} of the labels were saved by an earlier call.")
    for each in audit.passages:
        where = ", ".join(filter(None, [each["group"], each["role"], each["label"]]))
        parts.append(f"{each['corpus']} ({where}): {each['text']}")
    if audit.cost:
        parts.append(f"The judge was asked nothing. It would take:\n{audit.cost}")
    return "\n\n".join(parts)
