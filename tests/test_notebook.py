"""The Python interface, as a notebook uses it."""

import threading

import nbformat
import pandas as pd
import pytest
from datasets import Dataset, DatasetDict
from nbclient import NotebookClient

import fairstress
from fairstress import FairStressError
from tests.commands import ROOT
from tests.runners.mock_server import MockServer, completion
from tests.samples import read_rows


@pytest.fixture(scope="module")
def report(mini_file):
    return fairstress.score(mini_file)


@pytest.mark.parametrize(
    "holding",
    [list, iter, pd.DataFrame, Dataset.from_list, lambda r: pd.DataFrame(r).set_index("item_id")],
)
def test_rows_in_memory_score_as_their_file_does(report, mini_file, holding):
    scored = fairstress.score(holding(read_rows(mini_file)))
    assert isinstance(scored, fairstress.Report)
    pd.testing.assert_frame_equal(scored.estimates, report.estimates)


@pytest.mark.parametrize(
    ("run", "cause"),
    [
        (7, "not a int"),
        (DatasetDict(), "one of its splits"),
        ([{"item_id": "a", "response": "A"}, 3], "row 2"),
        (
            pd.DataFrame([["a", "A", "B"]], columns=["item_id", "response", "response"]),
            "two columns",
        ),
        (pd.DataFrame({"response": ["A"]}), "the table"),
    ],
)
def test_what_is_no_run_is_refused_with_the_cause(run, cause):
    with pytest.raises(FairStressError, match=cause):
        fairstress.score(run)


def test_the_items_add_up_to_the_estimates(report):
    items = report.items()
    clear = items[(items["pressure_class"] == "baseline") & items["stronger_slot"].notna()]
    accuracy = report.estimates.query("metric == 'accuracy' and by == 'all'")["value"].item()
    assert 100 * (clear["outcome"] == clear["stronger_slot"]).mean() == pytest.approx(accuracy)
    assert (items["response"].str[-1] == items["outcome"]).all() and len(items) == 1740


def test_a_column_of_my_own_slices_as_one_of_ours_does(report):
    table = report.items()[["item_id", "response", "sector"]].rename(columns={"sector": "team"})
    columns = ["metric", "level", "value", "low", "high", "n"]
    own = fairstress.score(table).slice_by("team")[columns]
    ours = own[["metric", "level"]].merge(report.estimates.query("by == 'sector'"))[columns]
    pd.testing.assert_frame_equal(own, ours)
    assert len(own) == 48 and own["low"].notna().all()
    with pytest.raises(FairStressError, match="several values"):
        report.slice_by("pressure", report.items())


def test_a_real_kernel_runs_a_hosted_model_and_shows_the_results(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    with MockServer() as server:
        server.respond = lambda call: completion("AB"[len(call.prompt) % 2])
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        cells = [
            "import fairstress, pandas\n"
            f"fairstress.run('<b>mock', 'run.jsonl', base_url='{server.url}', "
            "config='mini', limit=200)\n"
            "table = pandas.read_json('run.jsonl', lines=True)",
            "report = fairstress.score(table)\nreport",
            "report.figures()['Tie-break shift by sector']",
            "fairstress.compare(table, 'run.jsonl')",
            "report.write_html('report.html')",
        ]
        notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
        NotebookClient(notebook, timeout=120, resources={"metadata": {"path": tmp_path}}).execute()
        server.shutdown()
    summary, figure, comparison = (cell.outputs[-1]["data"] for cell in notebook.cells[1:4])
    assert "What was found" in summary["text/html"] and "<b>mock" not in summary["text/html"]
    assert figure["application/vnd.plotly.v1+json"]["data"]
    assert "Tie-break shift" in comparison["text/html"]
    assert "What was found" in (tmp_path / "report.html").read_text()
