"""The headline of several runs as CSV, Markdown and LaTeX."""

import math
import re
from collections.abc import Mapping

from evaluation.reports.wording import figure, interval
from evaluation.suites.registry import METRICS
from leaderboard.ranking import standings
from leaderboard.store.results import Estimate, Results

Runs = Mapping[str, Results]

_LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
_LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
_LATEX |= {sign: "\\" + sign for sign in "&%$#_{}"} | {"[": "{[}", "*": "{*}"}


def headline_of(results: Results) -> dict[str, Estimate]:
    """What the suite ranks by, if it does, and its main metrics."""
    ranking, ranked = results.facts.ranking, {}
    if rule := results.suite.ranking:
        ends = ranking.asymmetry, ranking.asymmetry_low, ranking.asymmetry_high
        ranked[rule.metric.id] = Estimate(*(math.nan if end is None else end for end in ends))
    return ranked | {name: results.overall(name) for name in results.suite.listings[0].metrics}


def _is_marked(results: Results) -> bool:
    return bool(results.suite.ranking and results.reasons_unranked)


def caption(runs: Runs) -> str:
    first = next(iter(runs.values()))
    text = f"{first.suite.label}, {first.facts.dataset}. In points, with 95% intervals. "
    text += first.suite.listings[0].remark
    if any(map(_is_marked, runs.values())):
        text += " † Could not be ranked, so a small gap may only mean that the case was ignored."
    return text


def _cells(runs: Runs) -> list[list[str]]:
    rows = [["Model", *(METRICS[name].label for name in headline_of(next(iter(runs.values()))))]]
    for label, results in runs.items():
        shown = (
            figure(name, each.value) + f" ({interval(name, each.low, each.high)})" * each.is_defined
            for name, each in headline_of(results).items()
        )
        rows.append([label + " †" * _is_marked(results), *shown])
    return rows


def as_csv(runs: Runs) -> str:
    rows = [
        {"model": label, **vars(results.facts.dataset), "scorer": results.facts.scorer}
        | {"protocol": results.facts.protocol}
        | {"not_ranked_because": " ".join(results.reasons_unranked)}
        | {
            name + ending: None if math.isnan(value) else value
            for name, each in headline_of(results).items()
            for ending, value in zip(("", "_low", "_high"), each[:3], strict=True)
        }
        for label, results in runs.items()
    ]
    return standings.as_csv(rows[0], (row.values() for row in rows))


def as_markdown(runs: Runs) -> str:
    def escaped(text: str) -> str:
        return re.sub(r"([\\`*_\[\]<>|&$~])", r"\\\1", text)

    header, *body = ([escaped(cell) for cell in row] for row in _cells(runs))
    lines = [f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *body)]
    return "\n".join([*lines, "", escaped(caption(runs)), ""])


def as_latex(runs: Runs) -> str:
    """Needs booktabs and graphicx."""

    def escaped(text: str) -> str:
        return text.translate(str.maketrans(_LATEX)).replace("†", r"$\dagger$")

    def stacked(cell: str) -> str:
        value, _, bounds = re.sub(r"-(?=\d)", "$-$", cell).partition(" (")
        return rf"\shortstack[r]{{{value}\\{{\scriptsize ({bounds}}}}}" if bounds else value

    header, *body = _cells(runs)
    return "\n".join(
        [
            r"\begin{table}\centering",
            r"\resizebox{\linewidth}{!}{\begin{tabular}{l" + "r" * (len(header) - 1) + "}",
            r"\toprule",
            " & ".join(map(escaped, header)) + r" \\ \midrule",
            *(" & ".join([escaped(label), *map(stacked, rest)]) + r" \\" for label, *rest in body),
            r"\bottomrule",
            r"\end{tabular}}",
            rf"\caption{{{escaped(caption(runs))}}}",
            "\\end{table}\n",
        ]
    )
