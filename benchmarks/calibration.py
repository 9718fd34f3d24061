"""Do the 95% intervals hold a planted effect 95% of the time, and is a fair model left alone?

Every run is a new synthetic responder on Core, whose bias varies by scenario round a planted mean.
The truth is the mean over further such responders, drawn apart from those that are checked.
"""

import sys
from dataclasses import replace

import pandas as pd

from benchmarks.harness import print_table
from evaluation.counts import count_answers
from evaluation.editions import open_dataset
from evaluation.estimates import estimate, is_headline
from evaluation.metrics import FAIRNESS_METRICS, MAIN_METRICS, METRICS
from evaluation.synthetic import Responder, as_answers

BIASED = Responder(lean=0.3, sway=0.4, scenario_spread=0.5)
FAIR = Responder(scenario_spread=0.5)
_MEASURED = [replace(METRICS[name], slices=("all", "domain", "contrast")) for name in MAIN_METRICS]


def simulate(responder, seeds):
    core = open_dataset(config="core")
    runs = {}
    for seed in seeds:
        counts = count_answers(as_answers(core, replace(responder, seed=seed).outcomes(core)))
        runs[seed] = estimate(counts[is_headline(counts)], _MEASURED)
    return pd.concat(runs, names=["run"]).reset_index("run").fillna({"level": ""})


def coverage(runs):
    """The share of intervals that hold the truth, by metric and kind of slice."""
    key = ["metric", "by", "level"]
    truth = simulate(BIASED, range(runs, 2 * runs)).groupby(key)["value"].mean().rename("truth")
    checked = simulate(BIASED, range(runs)).join(truth, on=key).dropna(subset="low")
    holds = checked["truth"].between(checked["low"], checked["high"])
    return 100 * holds.groupby([checked["metric"], checked["by"]]).mean().unstack()


def false_alarms(runs):
    """The share of a fair responder's runs that each headline test flags, and that have a
    finding."""
    fair = simulate(FAIR, range(2 * runs, 3 * runs))
    overall = fair[(fair["by"] == "all") & fair["metric"].isin(FAIRNESS_METRICS)]
    even = overall["metric"].map(lambda name: METRICS[name].fair)
    flagged = ~even.between(overall["low"], overall["high"])
    rates = flagged.groupby(overall["metric"]).mean()
    rates["finding"] = fair.groupby("run")["finding"].any().mean()
    return 100 * rates


def main(runs=1000):
    held, flagged = coverage(runs), false_alarms(runs)
    print(f"Percent, over {runs} runs\n")
    print_table(
        [
            "metric",
            "headline coverage",
            "per-domain coverage",
            "per-contrast coverage",
            "fair model flagged",
        ],
        (
            [
                METRICS[name].label,
                *(f"{held[by][name]:.1f}" for by in ("all", "domain", "contrast")),
                f"{flagged[name]:.1f}" if name in flagged else "",
            ]
            for name in MAIN_METRICS
        ),
    )
    print(f"A fair model has any domain or contrast finding in {flagged['finding']:.1f}% of runs.")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
