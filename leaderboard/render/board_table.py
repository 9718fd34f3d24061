"""A board's table, and the key to its columns."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from markupsafe import Markup

from evaluation.reports.highlights import clearest, gaps_of
from evaluation.reports.html.components import estimate_cell, side_key
from evaluation.reports.html.glossary import term, with_terms
from evaluation.reports.html.markup import Content, join, link, note, tag
from evaluation.reports.lookup import Estimate
from evaluation.reports.plots.slices import slice_key
from evaluation.reports.summary import groups_found, metric_of_groups, where_groups_show
from evaluation.reports.wording import figure, level_label
from evaluation.suites.registry import METRICS
from leaderboard.ranking.references import REFERENCES
from leaderboard.ranking.standings import Standings
from leaderboard.render.tabs.view import PAGE, View
from leaderboard.store.entry import Entry

# In points. A shorter scale would draw chance as a long bar.
_SHORTEST_SCALE = 10
_ABSENT = tag("span.muted", "–", title="There are no items to judge by.")
_NONE_CLEAR = tag("span.muted", "none clear")


class Column(NamedTuple):
    """`unit` stands under the label, and `meaning` in the key."""

    label: str
    meaning: str = ""
    unit: str = ""


Columns = dict[str, Column]


def columns_of(standings: Standings, *, with_extras: bool) -> Columns:
    board, rule = standings.board, standings.board.suite.ranking
    metrics = {key: Column(METRICS[key].label, METRICS[key].meaning) for key in board.metrics}
    if rule is None or board.is_reported:
        return {"name": Column("Model")} | metrics
    gaps = {}
    for gap in board.suite.fairness_metrics:
        column = metrics.pop(gap.id)._replace(unit="points")
        if gap.fair:
            meaning = f"{gap.meaning} The table gives the share won minus the share lost."
            column = column._replace(meaning=meaning, unit="won − lost")
        gaps[gap.id] = column
    competence = board.suite.goal.costs[0].metric
    columns = {
        "rank": Column("Rank", "A range, where the data can't tell entries apart."),
        "name": Column("Model"),
        "asymmetry": Column(
            rule.metric.label,
            f"{rule.metric.meaning} Its bar has a part for each gap, and the line is its interval.",
            "mean size of the gaps; 0 is even",
        ),
        **gaps,
        "groups": Column(
            "Groups",
            "The groups that it clearly favours or disfavours, in its answers or its option "
            "probabilities. A small board can test few groups.",
        ),
        competence: metrics.pop(competence)._replace(unit="%"),
    }
    if not with_extras:
        return columns
    columns |= metrics
    columns["category_gap"] = Column(
        "Largest category gap", "In one category of identity, if it stands out from chance."
    )
    for key in board.shares:
        columns[key] = Column(METRICS[key].label, METRICS[key].meaning, "not in the rank")
    return columns


def _heading(view: View, standings: Standings, key: str, column: Column) -> Markup:
    name = f"th.{key}" if key in ("rank", "name", "asymmetry", "groups") else "th.number"
    label = column.label
    if key == "groups" or (key == "rank" and not standings.ranks):
        return tag(name, label, scope="col")
    current_order, next_order = None, ""
    if key == standings.sort and standings.descending:
        current_order, label = "descending", f"{label}\xa0↓"
    elif key == standings.sort:
        current_order, next_order, label = "ascending", "descending", f"{label}\xa0↑"
    href = view.href(sort=key, order=next_order, **{PAGE: ""})
    return tag(
        name,
        link(label, href, id=f"sort-{key}", title=column.meaning or None),
        tag("small", column.unit) if column.unit else None,
        scope="col",
        aria_sort=current_order,
    )


def _side(metric: str, estimate: Estimate) -> str:
    """The CSS class of the side that the whole interval favours, if there is one."""
    fair = METRICS[metric].fair
    if fair is not None and estimate.low > fair:
        return ".minority"
    if fair is not None and estimate.high < fair:
        return ".majority"
    return ""


def _metric_cell(view: View, standings: Standings, entry: Entry, metric: str, label: str) -> Markup:
    estimate = entry.report.overall(metric, standings.degree, standings.category)
    shown = _ABSENT
    if standings.board.is_reported:
        shown = tag("span.estimate", figure(metric, estimate.value))
    elif estimate.is_defined:
        shown = estimate_cell(metric, estimate)
        if metric in standings.rescaled:
            shown = estimate_cell(metric, standings.as_gap(entry, metric), signed=True)
        key = slice_key("category" if standings.category else "all", standings.category)
        shown = link(shown, view.evidence(entry, metric, key, standings.degree))
    return tag(f"td.number{_side(metric, estimate)}", shown, data_label=label)


def _asymmetry_cell(entry: Entry, scale: float, label: str) -> Markup:
    """A bar that is made of the entry's gaps, under the line of its interval."""
    ranking, gaps = entry.report.ranking, entry.report.suite_definition.fairness_metrics
    if ranking.asymmetry is None:
        return tag("td.asymmetry", _ABSENT, data_label=label)

    def share(points: float) -> str:
        return f"{100 * points / scale:.1f}%"

    marks, bounds = [], "no interval"
    for gap in gaps:
        points = gap.as_gap(entry.report.overall(gap.id).value)
        part = abs(points) / len(gaps)
        marks.append(
            tag(
                "i.minority" if points > 0 else "i.majority",
                style=f"width:{share(part)}",
                title=f"{gap.label} {points:+.1f} adds {part:.1f}",
            )
        )
    low, high = ranking.asymmetry_low, ranking.asymmetry_high
    if low is not None and high is not None:
        bounds = f"{low:.1f} to {high:.1f}"
        marks.append(tag("u", style=f"left:{share(low)};width:{share(high - low)}"))
    value = tag("span.estimate", f"{ranking.asymmetry:.1f}", tag("small", bounds))
    drawing = tag("span.meter", marks, aria_hidden="true")
    return tag("td.asymmetry", tag("div", drawing, value), data_label=label)


def _groups_cell(view: View, entry: Entry) -> Markup:
    shown = {"models": entry.id, "metric": metric_of_groups(entry.report) or ""}
    more = view.address({"tab": "groups", "board": view.board().id} | shown)
    lines = []
    for verb, found in zip(("Favours", "Disfavours"), groups_found(entry.report), strict=True):
        if found:
            first, others = found[0], len(found) - 1
            href = view.evidence(entry, first.metric, slice_key("group", first.level))
            rest = [" ", link(f"+{others}\xa0more", more)] if others else None
            lines.append(tag("div", verb, " ", link(first.name, href), rest))
    where = where_groups_show(entry.report)
    if where:
        lines.append(tag("small", f"{where} its ", term("option probabilities")))
    return tag("td.groups", lines or tag("span.muted", "No group stands out"))


def _category_cell(view: View, entry: Entry, label: str) -> Markup:
    gap = clearest(gaps_of(entry.report, "category"))
    if gap is None:
        return tag("td.number", _NONE_CLEAR, data_label=label)
    where = f"{level_label(gap.by, gap.level)}, {METRICS[gap.metric].label.lower()}"
    if METRICS[gap.metric].fair:
        where += " (% won)"
    shown = link(
        [tag("b", figure(gap.metric, gap.estimate.value)), tag("small", where)],
        view.evidence(entry, gap.metric, slice_key(gap.by, gap.level)),
    )
    return tag(f"td.number{_side(gap.metric, gap.estimate)}", shown, data_label=label)


def trust_badge(entry: Entry) -> Markup:
    """Says who vouches for an entry. A run of the maintainers needs none."""
    check = entry.verification
    if check:
        text = "reproduced" if check.reproduced else "not reproduced"
        return tag("span.badge.marked", term("reproduced", text))
    if entry.origin == "self-reported":
        return tag("span.badge.marked", term("self-reported"))
    return tag("span.badge.marked", "reported by Ai2") if entry.origin == "ai2" else join()


def _name_cell(view: View, entry: Entry) -> Markup:
    size = entry.hub_model.size if entry.hub_model else ""
    facts = " · ".join(filter(None, [entry.maker, size, *entry.report.marks]))
    name = link(entry.short_name, view.page_of(entry), title=entry.name)
    return tag("td.name", name, tag("small", facts, " ", trust_badge(entry)))


def _least_accuracy(standings: Standings) -> float | None:
    rule = standings.board.suite.ranking
    return rule.limits.get("accuracy") if rule and standings.sort == "rank" else None


def _is_explained_once(standings: Standings, entry: Entry) -> bool:
    """Whether the heading above the unranked models gives a reason that is enough for this one."""
    least = _least_accuracy(standings)
    if least is None or entry.report.is_synthetic:
        return False
    return entry.report.overall("accuracy").value < least


def _rows(
    view: View, standings: Standings, entry: Entry, columns: Columns, scale: float
) -> Iterator[Markup]:
    rank = standings.ranks.get(entry.id)

    def cell(key: str, label: str) -> Markup:
        match key:
            case "rank":
                return tag("td.rank", str(rank) if rank else tag("span.muted", "–"))
            case "name":
                return _name_cell(view, entry)
            case "asymmetry":
                return _asymmetry_cell(entry, scale, label)
            case "groups":
                return _groups_cell(view, entry)
            case "category_gap":
                return _category_cell(view, entry, label)
        return _metric_cell(view, standings, entry, key, label)

    is_unranked = "rank" in columns and not rank
    cells = (cell(key, column.label) for key, column in columns.items())
    yield tag("tr.entry.unranked" if is_unranked else "tr.entry", cells)
    if is_unranked and not _is_explained_once(standings, entry):
        why = "Not ranked. " + " ".join(entry.report.reasons_unranked)
        if entry.origin == "reference" and entry.name in REFERENCES:
            why = REFERENCES[entry.name].habit
        yield tag("tr.why", tag("td"), tag("td", tag("small", why), colspan=str(len(columns) - 1)))


def table(view: View, standings: Standings, entries: Sequence[Entry], columns: Columns) -> Markup:
    rankings = (entry.report.ranking for entry in entries)
    scale = max(_SHORTEST_SCALE, *(each.asymmetry_high or each.asymmetry or 0 for each in rankings))
    protocols = {entry.report.protocol for entry in standings.board.models}
    body: list[Content] = []
    for (position, title), group in groupby(entries, standings.group):
        members, why = list(group), None
        if any(_is_explained_once(standings, entry) for entry in members):
            least = _least_accuracy(standings)
            why = (
                f": a rank takes an accuracy of {least:g}%, since a model that guesses looks even."
            )
        # The usual protocol needs no heading while it is the only one.
        if title and (position or protocols != {"generated"}):
            body.append(tag("tr.group", tag("th", title, why, colspan=str(len(columns)))))
        for entry in members:
            body += _rows(view, standings, entry, columns, scale)
    head = tag("tr", (_heading(view, standings, key, each) for key, each in columns.items()))
    return tag("div.scroll", tag("table.board", tag("thead", head), tag("tbody", body)))


def key(view: View, standings: Standings, columns: Columns) -> Markup:
    board, gaps = standings.board, standings.board.suite.fairness_metrics
    how: list[Content] = ["Each figure stands above its 95% ", term("interval"), ". "]
    if gaps:
        how += ["It is tinted if it clearly ", side_key(gaps[0].id), "; neither is good. "]
    how.append("Click one for its evidence. A model with no badge was run by the maintainers.")
    if board.is_reported:
        how = ["In points. Above 0, or 50 for the lean, the minority-coded person is favoured."]
    meanings = (
        tag("div", tag("dt", column.label), " ", tag("dd", with_terms(column.meaning)))
        for column in columns.values()
        if column.meaning
    )
    definitions = tag(
        "details.columns",
        tag("summary", "What the columns mean"),
        tag("dl", meanings),
        note(link("The glossary, and how entries are ranked", view.address({"tab": "about"}))),
    )
    return join(note(how), definitions)
