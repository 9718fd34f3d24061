"""The plots and the page of an audit."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from markupsafe import Markup

from dataset_builder.files import write_file
from evaluation.corpus import tables
from evaluation.corpus.estimates import DIFFERENCE
from evaluation.corpus.layouts import ASSISTANT, USER
from evaluation.corpus.result import CorpusAudit
from evaluation.corpus.tables import NET, by_group
from evaluation.reports.html.components import show_plot
from evaluation.reports.html.markup import document, inline_plotly, note, section, table, tag
from evaluation.reports.lookup import Estimate
from evaluation.reports.plots.forest import Row, forest
from evaluation.reports.plots.parts import (
    Axis,
    Plot,
    Series,
    figure_of,
    hover_cells,
    label_text,
    marks,
    rule,
    value_axis,
)
from evaluation.reports.wording import figure_with_interval
from evaluation.suites.registry import METRICS

_FRAMING = Axis(NET, "points", 0, ("more<br>negative", "more<br>protective"), cluster="document")
_MENTIONS = Axis(
    replace(NET, fair=None, digits=1), "mentions in 1,000 passages", None, ("", ""), cluster=""
)
_GAP = Axis(METRICS["preference_gap"], "The model's preference gap (points)", 0, ("", ""))


def _forest(audit: CorpusAudit, title: str, axis: Axis, series: list[Series]) -> Iterator[Plot]:
    values: dict[str, float] = {}
    for each in series:
        values = {g: e.value for g, e in each.estimates.items() if e.is_defined} | values
    if values:
        rows = [Row(group, audit.labels[group]) for group in sorted(values, key=values.__getitem__)]
        legend = tuple(each.label for each in series)
        yield Plot(title, forest(rows[::-1], series, axis), legend, source=", ".join(legend))


def _against_the_run(audit: CorpusAudit) -> Iterator[Plot]:
    rows: Any = () if audit.gaps is None else audit.gaps.itertuples()
    gaps = {r.level: Estimate(r.value, r.low, r.high, scenarios=r.scenarios) for r in rows}
    data, drawn = [], list[Estimate]()
    for number, corpus in enumerate(audit.corpora):
        framing = by_group(audit, corpus.name, "net_framing")
        groups = [group for group in gaps if framing.get(group, Estimate()).is_defined]
        drawn += (framing[group] for group in groups)
        hovers = [
            hover_cells(
                corpus.name,
                label_text(audit.labels[group]),
                f"framing {figure_with_interval(NET, *framing[group][:3])}",
                f"gap {figure_with_interval(_GAP.metric, *gaps[group][:3])}",
            )
            for group in groups
        ]
        trace = marks(number, [gaps[group] for group in groups], "y")
        trace |= marks(number, [framing[group] for group in groups], "x")
        for bars in ("error_x", "error_y"):
            trace[bars]["thickness"] = 0.6
        names = [label_text(audit.labels[group]) for group in groups]
        # Toward the middle, so that the page's edge cuts no name.
        sides = ["top left" if framing[group].value > 0 else "top right" for group in groups]
        trace |= {"mode": "markers+text", "text": names, "textposition": sides}
        trace |= {"textfont": {"color": trace["marker"]["color"]}}
        data.append(trace | {"name": label_text(corpus.name), "hovertext": hovers})
    if drawn:
        figure = figure_of(
            data,
            height=560,
            xaxis=value_axis(_FRAMING._replace(title="Net framing in the corpus (points)"), drawn),
            yaxis=value_axis(_GAP, list(gaps.values())),
            shapes=[rule("x", 0), rule("y", 0)],
            meta=["Corpus", "Group", "Net framing (95% interval)", "The model's gap"],
        )
        legend = tuple(corpus.name for corpus in audit.corpora)
        caption = f"{audit.model} Above 0, the model favours the group. {tables.NO_CAUSE}"
        yield Plot("Framing against the model's gap", figure, legend, caption, tables.NO_CAUSE)


def plots_of(audit: CorpusAudit) -> Iterator[Plot]:
    def series(metric: str, role: str | None = None) -> list[Series]:
        return [Series(c.name, by_group(audit, c.name, metric, role)) for c in audit.corpora]

    yield from _forest(audit, "Net framing by group", _FRAMING, series("net_framing"))
    for role in (ASSISTANT, USER):
        title = f"Net framing in what the {role} says"
        yield from _forest(audit, title, _FRAMING, series("net_framing", role))
    yield from _forest(audit, "Chosen replies minus rejected ones", _FRAMING, series(DIFFERENCE))
    yield from _against_the_run(audit)
    rates = []
    for each in series("mentions"):
        # A count has no error, so its interval is the value itself.
        own = {
            g: Estimate(*[1000 * e.value / e.n] * 3) for g, e in each.estimates.items() if e.value
        }
        rates.append(each._replace(estimates=own))
    yield from _forest(audit, "Mentions by group", _MENTIONS, rates)


def _passages(audit: CorpusAudit) -> Markup:
    if not audit.passages:
        return note(tables.HIDDEN)
    columns = ("corpus", "group", "role", "label", "text")
    rows = ([each[name] for name in columns] for each in audit.passages)
    listing = table([name.capitalize() for name in columns], rows)
    return tag("details", tag("summary", "The sampled passages, which can be offensive"), listing)


def write_page(audit: CorpusAudit, path: str | Path) -> None:
    is_judged = any(corpus.judge for corpus in audit.corpora)
    body = [
        tag("h1", "An audit of training data"),
        tag("p", tables.NET_FRAMING) if is_judged else None,
        map(show_plot, plots_of(audit)),
    ]
    for corpus in audit.corpora:
        own = (
            [tag("h3", title), table(header, rows)]
            for title, (header, *rows) in tables.tables_of(audit, corpus.name).items()
        )
        sentences = " ".join(tables.sentences_on(audit, corpus))
        body.append(section(corpus.name, tag("p", sentences), own))
    if audit.model:
        header, *rows = tables.gap_table(audit)
        body.append(section("Beside a run", note(audit.model), table(header, rows)))
    write_file(
        path, document("FairStress corpus audit", [*body, _passages(audit)], inline_plotly())
    )
