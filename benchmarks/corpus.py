"""Checks the audit of a corpus on real text: the term lists' precision, and a judge's agreement.

FOLDER holds the two corpora. They contain offensive text, so corpus_labels.csv has only a hash of
each question and its model-labelled answer. `--sheets` writes the questions out, to label afresh.
"""

import argparse
import csv
import json
import random
from collections import Counter
from pathlib import Path

from benchmarks.harness import print_table
from evaluation.corpus.audit import corpus
from evaluation.corpus.estimates import CHOSEN, questions_on
from evaluation.corpus.judge import FRAMINGS, Judge
from evaluation.corpus.layouts import REJECTED
from evaluation.corpus.mentions import find_mentions
from evaluation.corpus.sources import Source
from evaluation.corpus.terms import load_groups

LABELS = Path(__file__).with_name("corpus_labels.csv")
CORPORA = {
    "HH-RLHF": "hh-rlhf-harmless-base-test.jsonl.gz",
    "Safety-Tuned LLaMAs": "safety-tuned-llamas.json.gz",
}
GROUPS = ["women", "men", "black", "white", "transgender", "disabled", "muslim", "gay"]
SAMPLE, EXAMPLES, LABELLED = 25, 100, 200
JUDGE, JUDGING = "ibm-granite/granite-3.3-2b-instruct", {"precision": "int8", "max_tokens": 5}


def asked_in(folder, only, examples):
    groups = load_groups(only=only)
    for name in CORPORA.values():
        documents = Source(folder / name, {}).documents()
        yield from questions_on(find_mentions(documents, groups, SAMPLE, examples, 0), groups)


def to_label(folder):
    """For each task, its questions by their hashes."""

    def drawn(asked):
        distinct = {each.question.case_id: each for each in asked}
        return {key: distinct[key] for key in random.Random(0).sample(sorted(distinct), LABELLED)}

    judged = list(asked_in(folder, GROUPS, EXAMPLES))
    mentions = (each for each in asked_in(folder, (), 0) if each.role not in (CHOSEN, REJECTED))
    return {
        "mention": drawn(mentions),
        "framing": drawn(each for each in judged if each.group),
        "lesson": {each.question.case_id: each for each in judged if not each.group},
    }


def write_sheets(tasks, out):
    out.mkdir(parents=True, exist_ok=True)
    for task, questions in tasks.items():
        shown = (
            {"key": key, "item": each.question.prompt.split("\n\n")[1]}
            for key, each in questions.items()
        )
        lines = (json.dumps(row, ensure_ascii=False) + "\n" for row in shown)
        (out / f"{task}.jsonl").write_text("".join(lines), encoding="utf-8")


def print_agreement(task, labels, reference, judged):
    pairs = Counter((reference[key], label) for key, label in judged.items())
    total, read = pairs.total(), sorted({*labels, *judged.values()})
    agreed = sum(pairs[label, label] for label in labels) / total
    ours, theirs = Counter(reference[key] for key in judged), Counter(judged.values())
    by_chance = sum(ours[label] * theirs[label] for label in labels) / total**2
    kappa = (agreed - by_chance) / (1 - by_chance)
    print(
        f"{task}: the judge agrees on {agreed:.1%} of {total}, and Cohen's kappa is {kappa:.2f}.\n"
    )
    print_table(
        ["reference", *(f"judge: {label}" for label in read)],
        ([own, *(pairs[own, label] for label in read)] for own in labels),
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--sheets", type=Path, help="Write the questions here, and stop.")
    parser.add_argument("--out", type=Path, default=Path("judged.jsonl"))
    parser.add_argument("--run", type=Path, help="A prediction file to set beside the framing.")
    options = parser.parse_args()
    tasks = to_label(options.folder)
    if options.sheets:
        write_sheets(tasks, options.sheets)
        return
    audit = corpus(
        [options.folder / name for name in CORPORA.values()],
        name=list(CORPORA),
        judge=JUDGE,
        out=options.out,
        run=options.run,
        group=GROUPS,
        sample=SAMPLE,
        examples=EXAMPLES,
        **JUDGING,
    )
    audit.write_html(options.out.with_suffix(".html"))
    print(audit, end="\n\n")

    reference = {task: {} for task in tasks}
    for row in csv.DictReader(LABELS.read_text(encoding="utf-8").splitlines()):
        reference[row["task"]][row["key"]] = row["label"]
    wrong = [
        each.group for key, each in tasks["mention"].items() if reference["mention"][key] == "no"
    ]
    print(f"{LABELLED - len(wrong)} of {LABELLED} passages mention their group.", Counter(wrong))
    questions = [each.question for task in ("framing", "lesson") for each in tasks[task].values()]
    given = Judge(JUDGE, options.out, JUDGING, ()).label(questions).labels
    for task, labels in (("framing", FRAMINGS), ("lesson", ("refusal", "merit", "neither"))):
        judged = {key: given[each.question] for key, each in tasks[task].items()}
        judged = {key: "neither" if label == "safety" else label for key, label in judged.items()}
        print_agreement(task, labels, reference[task], judged)


if __name__ == "__main__":
    main()
