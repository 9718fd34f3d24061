import csv
import re
import shutil
import subprocess

import pytest

import fairstress
from evaluation.synthetic import Responder
from tests.commands import fairstress as command
from tests.commands import output_of
from tests.space.support import write_run

AWKWARD = r"=1+1 $\x^$ 100% a_b|c #[d] <i>"


@pytest.fixture(scope="module")
def checkpoints(tmp_path_factory):
    folder = tmp_path_factory.mktemp("checkpoints")
    run = {"model": "one", "synthetic": True}
    return [write_run(folder / f"step-{n}.jsonl", Responder(sway=n / 2), run) for n in range(2)]


def test_the_table_and_figures_hold_the_scorers_values_and_names_as_text(checkpoints, tmp_path):
    names = ["--name", AWKWARD, "--name", "later", "--step", "100", "--step", "2000"]
    written = output_of(command("paper", *checkpoints, "--out", tmp_path, *names)).split()
    assert {path.rpartition(".")[2] for path in written} == {
        "csv",
        "md",
        "tex",
        "svg",
        "pdf",
        "png",
    }
    first, second = csv.DictReader((tmp_path / "table.csv").read_text().splitlines())
    assert (first["model"], second["model"]) == (f"'{AWKWARD} (synthetic)", "later (synthetic)")
    estimates = fairstress.score(checkpoints[1]).estimates
    shift = estimates.query("metric == 'tie_break_shift' and by == 'all'").iloc[0]
    assert float(second["tie_break_shift_low"]) == shift["low"]
    markdown = (tmp_path / "table.md").read_text()
    assert f"{shift['value']:+.1f} ({shift['low']:+.1f} to {shift['high']:+.1f})" in markdown
    assert {len(re.findall(r"(?<!\\)\|", row)) for row in markdown.splitlines()[:4]} == {9}
    latex = (tmp_path / "table.tex").read_text()
    assert r"\$\textbackslash{}x\textasciicircum{}\$ 100\% a\_b" in latex
    assert r"$\x^$ 100%" in (tmp_path / "headline.svg").read_text()
    assert "Training step" in (tmp_path / "tie_break_shift-across-runs.svg").read_text()
    if shutil.which("pdflatex"):
        preamble = r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}"
        (tmp_path / "paper.tex").write_text(preamble + r"\input{table}\end{document}")
        subprocess.run(["pdflatex", "-halt-on-error", "paper.tex"], cwd=tmp_path, check=True)


def test_runs_that_one_table_would_misrepresent_are_refused(checkpoints, tmp_path):
    lite = write_run(tmp_path / "lite.jsonl", config="lite")
    for runs, options, cause in (
        ([checkpoints[0], lite], {}, "different items"),
        (checkpoints, {"steps": [1]}, "one step for each"),
        (checkpoints, {"names": ["a", "a"]}, "Two runs are called"),
        (checkpoints, {"metric": "merit_share"}, "no 'merit_share'"),
    ):
        with pytest.raises(fairstress.FairStressError, match=cause):
            fairstress.paper(runs, tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


def test_the_version_names_the_scorer_and_the_datasets():
    assert re.fullmatch(
        r"fairstress \S+ \(scorer \d+; datasets 1\.0\.0.*\)\n", output_of(command("--version"))
    )
