"""The tokens that a run used, and the model snapshots that answered it."""

import json

import pandas as pd
import pytest
from typer.testing import CliRunner

import fairstress
from dataset_builder.errors import FairStressError
from evaluation.messages import Kind
from evaluation.provider_responses import read_response
from evaluation.runners.local.chat_template import encode_request
from evaluation.runners.requests import requests_for, select_items
from fairstress.cli import app
from tests.runners.mock_server import completion, failure
from tests.runners.models import rows_in
from tests.samples import noted

FEW = {"config": "mini", "limit": 40}


def billed(content="A", model="m-2026-01"):
    usage = {"prompt_tokens": 100, "completion_tokens": 3}
    return 200, completion(content)[1] | {"usage": usage, "model": model}


@pytest.mark.parametrize(
    ("usage", "expected"),
    [
        ({"prompt_tokens": 9, "completion_tokens": 2, "total_tokens": 11}, (9, 2)),
        ({"prompt_tokens": 9, "completion_tokens": 2, "total_tokens": 500}, (9, 491)),
        ({"input_tokens": 4, "cache_read_input_tokens": 5, "output_tokens": 2}, (9, 2)),
        ({"prompt_tokens": "9", "completion_tokens": -1}, (None, None)),
        ([9, 2], (None, None)),
    ],
)
def test_each_providers_count_is_read_once_for_a_response(usage, expected):
    body = completion()[1] | {"usage": usage, "model": "/home/me/tuned.gguf"}
    first, second = read_response(body | {"choices": body["choices"] * 2})
    assert (first.input_tokens, first.output_tokens, first.snapshot) == (*expected, "tuned.gguf")
    assert (second.input_tokens, second.text) == (None, "A")


@pytest.mark.parametrize("mitigation", [None, "critique"])
def test_the_totals_are_the_servers_bill_across_retries_and_a_resume(mitigation, server, tmp_path):
    out, paid = tmp_path / "run.jsonl", []

    def respond(call):
        if len(server.calls) == 25:
            return failure(401)
        paid.append(call)
        return billed("" if len(paid) == 3 else "A")

    server.respond = respond
    options = FEW | {"base_url": server.url, "mitigation": mitigation, "concurrency": 1}
    with pytest.raises(FairStressError, match="401"):
        fairstress.run("m", out, **options)
    summary = fairstress.run("m", out, **options)
    totals = f"Tokens: {100 * len(paid):,} in, {3 * len(paid):,} out. Model snapshot: m-2026-01."
    assert len(paid) == summary.items * (3 if mitigation else 1) + 1
    assert str(summary.usage) == totals
    assert fairstress.score(out).to_dict()["usage"] == vars(summary.usage)


def test_a_snapshot_that_changes_stops_the_run_or_is_said_by_every_report(server, tmp_path):
    out, page = tmp_path / "run.jsonl", tmp_path / "report.html"
    server.respond = lambda call: billed(model="<old>" if len(server.calls) <= 10 else "new")
    arguments = [
        "--config",
        "mini",
        "--limit",
        "40",
        "--base-url",
        server.url,
        "--concurrency",
        "1",
    ]
    command = ["run", "m", "--out", str(out), *arguments]
    assert "changed from <old> to new" in str(CliRunner().invoke(app, command).exception)
    assert len(rows_in(out)) == 10
    server.calls.pop()
    ran = CliRunner().invoke(app, [*command, "--mix-snapshots"]).output
    scored = CliRunner().invoke(app, ["score", str(out), "--html", str(page)]).output
    for shown in (ran, scored, page.read_text().replace("&lt;old&gt;", "<old>")):
        assert "<old> (10 rows)" in " ".join(shown.split())
        assert f"Tokens: {100 * len(server.calls):,} in" in shown
    assert "<old>" not in page.read_text()


def test_batch_results_and_tables_bring_their_totals_and_say_what_they_lack(mini, tmp_path):
    ids = [request.item_id for request in requests_for(mini, mini.index.present)][:10]
    results = tmp_path / "results.jsonl"
    response = {"status_code": 200, "body": billed()[1]}
    results.write_text(
        "".join(json.dumps({"custom_id": i, "response": response}) + "\n" for i in ids)
    )
    usage = fairstress.score(results).to_dict()["usage"]
    assert (usage["input_tokens"], usage["snapshots"]) == (1000, {"m-2026-01": 10})
    counts = [7, 7, None, "[101, 2054]", *[7] * 6]
    table = pd.DataFrame({"item_id": ids, "response": "A", "input_tokens": counts})
    table.to_csv(saved := tmp_path / "table.csv")
    shown = CliRunner().invoke(app, ["score", str(saved)]).output
    assert "Tokens: 56 in, 0 out, in the 8 of 10 rows that state them." in shown


def test_a_local_run_counts_its_tokenizers_tokens(local_run, tokenizer, mini):
    rows = {row["item_id"]: row for row in rows_in(local_run)}
    for request in requests_for(mini, select_items(mini.index, len(rows))):
        assert rows[request.item_id]["input_tokens"] == len(encode_request(tokenizer, request))
    assert all(1 <= row["output_tokens"] <= 32 for row in rows.values())


def test_a_comparison_says_that_two_runs_met_different_snapshots(tmp_path):
    old, new = (
        fairstress.run(lambda _, name=name: billed(model=name)[1], tmp_path / name, **FEW).path
        for name in ("old", "new")
    )
    assert noted(fairstress.compare(old, new), Kind.SNAPSHOTS_DIFFER) == [
        {"first": "old", "second": "new"}
    ]
