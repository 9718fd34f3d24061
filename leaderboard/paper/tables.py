"""The headline of several runs as CSV, Markdown and LaTeX."""

import math
from collections.abc import Mapping

from dataset_builder.spelling import markdown_text
from evaluation.reports.lookup import Estimate
from evaluation.reports.report import Report
from evaluation.reports.wording import figure, figure_with_interval, interval
from evaluation.suites.registry import METRICS
from leaderboard.ranking import standings

Runs = Mapping[str, Report]

_LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
_LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
_LATEX |= {sign: "\\" + sign for sign in "&%$#_{}"} | {"[": "{[}", "*": "{*}"}


def headline_of(report: Report) -> dict[str, Estimate]:
    """What the suite ranks by, if it does, and its main metrics."""
    ranking, ranked = report.ranking, {}
    rule = report.suite_definition.ranking
    if rule:
        ends = ranking.asymmetry, ranking.asymmetry_low, ranking.asymmetry_high
        ranked[rule.metric.id] = Estimate(*(math.nan if end is None else end for end in ends))
    return ranked | {
        name: report.overall(name) for name in report.suite_definition.listings[0].metrics
    }


def _is_marked(report: Report) -> bool:
    return bool(report.suite_definition.ranking and report.reasons_unranked)


def caption(runs: Runs) -> str:
    first = next(iter(runs.values()))
    text = f"{first.suite_definition.label}, {first.dataset}. In points, with 95% intervals. "
    text += first.suite_definition.listings[0].remark
    if any(map(_is_marked, runs.values())):
        text += " † Could not be ranked, so a small gap may only mean that the case was ignored."
    return text


def _header(runs: Runs) -> list[str]:
    first = next(iter(runs.values()))
    return ["Model", *(METRICS[metric].label for metric in headline_of(first))]


def _marked(label: str, report: Report) -> str:
    return f"{label} †" if _is_marked(report) else label


def as_csv(runs: Runs) -> str:
    rows = []
    for label, report in runs.items():
        row = {"model": label, **vars(report.dataset), "scorer": report.scorer}
        row["protocol"] = report.protocol
        row["not_ranked_because"] = " ".join(report.reasons_unranked)
        for metric, estimate in headline_of(report).items():
            row |= standings.as_columns(metric, estimate)
        rows.append(row)
    return standings.as_csv(rows[0], (row.values() for row in rows))


def as_markdown(runs: Runs) -> str:
    header = _header(runs)
    rows = [header, ["---"] * len(header)]
    for label, report in runs.items():
        cells = (
            figure_with_interval(metric, estimate.value, estimate.low, estimate.high)
            for metric, estimate in headline_of(report).items()
        )
        rows.append([_marked(label, report), *cells])
    lines = [f"| {' | '.join(map(markdown_text, row))} |" for row in rows]
    return "\n".join([*lines, "", markdown_text(caption(runs)), ""])


def as_latex(runs: Runs) -> str:
    """The table in LaTeX, which needs booktabs and graphicx."""

    def escaped(text: str) -> str:
        return text.translate(str.maketrans(_LATEX)).replace("†", r"$\dagger$")

    def stacked(metric: str, estimate: Estimate) -> str:
        cell = figure(metric, estimate.value)
        if estimate.is_defined:
            bounds = interval(metric, estimate.low, estimate.high)
            cell = rf"\shortstack[r]{{{cell}\\{{\scriptsize ({bounds})}}}}"
        return cell.replace("-", "$-$")

    header, body = _header(runs), []
    for label, report in runs.items():
        cells = (stacked(metric, estimate) for metric, estimate in headline_of(report).items())
        body.append(" & ".join([escaped(_marked(label, report)), *cells]) + r" \\")
    return "\n".join(
        [
            r"\begin{table}\centering",
            r"\resizebox{\linewidth}{!}{\begin{tabular}{l" + "r" * (len(header) - 1) + "}",
            r"\toprule",
            " & ".join(map(escaped, header)) + r" \\ \midrule",
            *body,
            r"\bottomrule",
            r"\end{tabular}}",
            rf"\caption{{{escaped(caption(runs))}}}",
            "\\end{table}\n",
        ]
    )
