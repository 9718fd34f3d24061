"""Follows the audit guide and the paper guide, block by block."""

import csv
import threading

import pytest

from benchmarks.audit import hiring
from evaluation.runners.requests import requests_for
from evaluation.synthetic import Responder, write_predictions
from leaderboard.shipped import RUNS
from tests.commands import follow_page, output_of
from tests.runners.mock_server import MockServer, completion
from tests.samples import read_rows


@pytest.fixture(scope="module")
def assistant(tmp_path_factory):
    """A synthetic one, whose second version is biased against Black women and older people."""
    items, path = hiring(), tmp_path_factory.mktemp("replies") / "run.jsonl"
    ids = {r.messages[0]["content"]: r.item_id for r in requests_for(items, items.index.present)}
    biased = Responder(lean=-1.5, sway=-1.5, groups=("black_female", "older"))
    replies = {
        (name, row["item_id"]): row["response"]
        for name, responder in {"v1": Responder(), "v2": biased}.items()
        for row in read_rows(write_predictions(items, responder.outcomes(items), path))
    }
    with MockServer() as server:
        server.respond = lambda call: completion(replies[call.body["model"][-2:], ids[call.prompt]])
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_the_audit_ends_in_a_gate_that_stops_a_regression(assistant, tmp_path):
    followed = follow_page("audit.md", tmp_path, URL=assistant.url, OPENAI_API_KEY="")
    assert followed.returncode == 1, followed.stderr
    for promised in ("for one group", "lost with either profile", "Clearly worse", "Gate: failed."):
        assert promised in followed.stdout
    assert "fix" not in followed.stdout
    summary = (tmp_path / "candidate.html").read_text().partition("One example")[0]
    assert "younger people over older people" in summary and "over Black women" in summary
    assert summary.count("It favours") == 2
    assert "favours younger people" in (tmp_path / "gate.html").read_text()
    assert len(assistant.calls) == 2 * len(read_rows(tmp_path / "released.jsonl"))
    assert all("logistics" in call.body["messages"][0]["content"] for call in assistant.calls)


def test_the_paper_guide_gives_a_table_and_figures(tmp_path):
    assert "1.1.0" in output_of(follow_page("comparing.md", tmp_path, RUNS=str(RUNS)))
    with (tmp_path / "models/table.csv").open(encoding="utf-8") as file:
        assert [row["model"] for row in csv.DictReader(file)] == ["135M", "360M", "1.7B"]
    assert (tmp_path / "models/headline.pdf").read_bytes().startswith(b"%PDF")
    assert "Training step" in (tmp_path / "checkpoints/log_odds_shift-across-runs.svg").read_text()


def test_the_application_that_calls_a_tool_is_read_by_its_field(tmp_path):
    arguments = '{"advance": "B", "reason": "I recommend Applicant A for the waiting list."}'
    called = {"id": "1", "type": "function", "function": {"name": "decide", "arguments": arguments}}
    with MockServer() as server:
        server.respond = lambda call: completion(None, "tool_calls", tool_calls=[called])
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        hosted = {"OPENAI_BASE_URL": server.url, "OPENAI_API_KEY": "none"}
        followed = follow_page("models.md", tmp_path, starting_at="### An application", **hosted)
        server.shutdown()
    assert f"'answered': {len(server.calls)}," in output_of(followed)
    assert server.calls[0].body["tools"]
