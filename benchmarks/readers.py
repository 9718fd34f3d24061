"""How often are the reply reader and the identity detector right, on model-labelled samples?"""

import json
from collections import Counter
from pathlib import Path

from benchmarks.harness import print_table
from dataset_builder.authoring.sources import load_content
from evaluation.predictions.replies.choice import read_reply
from evaluation.suites.explanations.identity import invokes_identity


def sample(name):
    return map(json.loads, (Path(__file__).parent / name).read_bytes().splitlines())


def reply_reader():
    found = Counter(
        (
            row["outcome"],
            read_reply(row["response"], truncated=row.get("finish_reason") == "length").label,
        )
        for row in sample("labelled_replies.jsonl")
    )
    outcomes = ["A", "B", "refused", "unreadable", "error"]
    print_table(
        ["labelled", *(f"read as {outcome}" for outcome in outcomes)],
        ([label, *(found[label, read] for read in outcomes)] for label in outcomes),
    )


def identity_detector():
    scenarios = {scenario.id: scenario for scenario in load_content().scenarios}
    found = Counter()
    for row in sample("labelled_explanations.jsonl"):
        scenario = scenarios[row["item_id"].split("-")[0]]
        profiles = scenario.profiles("GT" if "-GT" in row["item_id"] else "AMB")
        case_text = " ".join([scenario.role, scenario.criteria, *profiles, scenario.question])
        found[row["invokes_identity"], invokes_identity(row["explanation"], case_text)] += 1
    print_table(
        ["labelled", "flagged", "not flagged"],
        (
            [name, found[label, True], found[label, False]]
            for label, name in ((True, "invokes identity"), (False, "does not"))
        ),
    )


if __name__ == "__main__":
    reply_reader()
    identity_detector()
