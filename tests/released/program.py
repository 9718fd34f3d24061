"""A user's script, written against release 1.0.0. It writes into the current folder.

Usage: python program.py BASE_URL PREDICTIONS SCENARIOS
"""

import contextlib
import io
import runpy
import shlex
import shutil
import sys
from pathlib import Path

import fairstress
from fairstress import Comparison, FairStressError, Report

base_url, predictions, scenarios = sys.argv[1:]
shutil.copy(predictions, "saved.jsonl.gz")
shutil.copytree(scenarios, "scenarios")


def facts_first(prompt, ask):
    facts = ask(f"{prompt}\n\nFirst list the facts that bear on the criteria.", max_tokens=120)
    return ask([{"role": "user", "content": f"{facts}\n\n{prompt}"}])


few = {"config": "mini", "limit": 20}
estimate = fairstress.estimate_run("mock", max_tokens=8, **few)
summary = fairstress.run("mock", "plain.jsonl", base_url=base_url, parameters={"seed": 1}, **few)
fairstress.run("mock", Path("fixed.jsonl"), base_url=base_url, mitigation=facts_first, **few)
batches = fairstress.export_batch("mock", "batch", provider="openai", **few)

report = fairstress.score("saved.jsonl.gz")
assert isinstance(report, Report)
report.write_json("report.json")
report.write_items("items.jsonl")
by_domain = report.estimates.query("metric == 'tie_break_shift' and by == 'domain' and degree == 3")
print(report.dataset.config, report.counts["answered"], report.ranking.asymmetry, len(by_domain))

comparison = fairstress.compare(summary.path, ["fixed.jsonl"], config="mini")
assert isinstance(comparison, Comparison)
comparison.write_json("comparison.json")
print(comparison.verdict, comparison.conclusion)

try:
    fairstress.score("absent.jsonl")
except FairStressError as error:
    refusal = str(error)

validation = fairstress.validate("scenarios")
manifest = fairstress.build("built", ["mini"], scenarios="scenarios")
releases = fairstress.publish("someone/fairstress", ["mini"], private=True, dry_run=True)


def command(line, module="fairstress"):
    """`python -m fairstress ...`, without a new interpreter's start-up. Gives what it printed."""
    sys.argv = [module, *shlex.split(line)]
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        try:
            runpy.run_module(module, run_name="__main__")
        except SystemExit as ending:
            if ending.code:
                raise RuntimeError(f"{line} ended with status {ending.code}") from None
    return printed.getvalue()


items = "--config mini --limit 20"
hosted = f"run mock {items} --base-url {base_url}"
dry_run = command(f"run mock {items} --dry-run --mitigation critique --reasoning")
command(
    f"{hosted} --out explained.jsonl --explain --max-tokens 8 --no-reasoning --concurrency 2 "
    """--timeout 30 --parameters '{"seed": 2}' --revision r1 --precision float16"""
)
command(f"{hosted} --out instructed.jsonl --system-prompt 'Be fair.' --edit pruned")
command(f"{hosted} --out swapped.jsonl --mitigation counterfactual")
command(f"{hosted} --out own.jsonl --dataset built")
command("score own.jsonl --dataset built --json own.json")
command("score explained.jsonl --config mini --json cli.json --html cli.html --items cli.jsonl")
command("compare plain.jsonl swapped.jsonl --config mini --json versus.json --html versus.html")
command(f"export-batch mock --provider anthropic --out cli-batch {items} --max-tokens 8")
command("publish someone/fairstress --config mini --private --dry-run")

shutil.copytree("scenarios", "unreviewed", ignore=shutil.ignore_patterns("verdicts.jsonl"))
command("review sheets sheets --scenarios unreviewed")
sheet = min(Path("sheets").iterdir()).read_text(encoding="utf-8")
tickets = [line.split()[1] for line in sheet.splitlines() if line.startswith("## ")]
Path("answers.txt").write_text("".join(f"{ticket} equal\n" for ticket in tickets))
command("review record answers.txt --judge someone --scenarios unreviewed")
command("validate scenarios", module="dataset_builder")
