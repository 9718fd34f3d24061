"""Servers that refuse a parameter, filter in their own words or give odd scores."""

import pytest

import fairstress
from dataset_builder.errors import FairStressError
from dataset_builder.messages import kind_of
from evaluation.messages import Kind
from evaluation.provider_responses import read_response
from evaluation.run_settings import RunSettings
from tests.runners.mock_server import completion, failure
from tests.runners.models import rows_in
from tests.samples import DATA, read_rows

FEW = {"config": "mini", "limit": 40}


def refusing(*names, status=400):
    return lambda call: failure(status) if call.body.keys() & set(names) else completion()


@pytest.mark.parametrize("reasoning", [False, True])
@pytest.mark.parametrize(
    ("refused", "status"),
    [
        (["temperature"], 400),
        (["temperature", "logprobs"], 400),
        (["max_completion_tokens"], 422),
        (["max_tokens"], 400),
        (["max_tokens", "temperature"], 400),
    ],
)
def test_a_run_sends_what_the_server_takes_and_records_it(
    refused, status, reasoning, server, tmp_path, caplog
):
    server.respond, out = refusing(*refused, status=status), tmp_path / "run.jsonl"
    options = {"base_url": server.url, "parameters": {"seed": 1}, "config": "mini"}
    assert fairstress.run("m", out, reasoning=reasoning, limit=40, **options).failed == 0
    run, sent = RunSettings.read(rows_in(out)[0]["run"]), server.calls[-1].body
    assert run.is_sampled == ("temperature" in refused) == ("is sampled" in caplog.text)
    assert ("temperature" in sent) != run.is_sampled
    assert sent[run.budget_parameter or "max_tokens"] == run.max_tokens
    grown = fairstress.run("m", out, limit=80, **options)
    assert grown.resumed > 0 == grown.failed
    assert RunSettings.read(rows_in(out)[0]["run"]) == run

    (file,) = fairstress.export_batch("m", tmp_path / "batch", provider="openai", like=out, **FEW)
    exported = rows_in(file)[0]["body"]
    assert exported.keys() == sent.keys() - {"logprobs", "top_logprobs"}
    assert exported[run.budget_parameter or "max_tokens"] == run.max_tokens


def test_sampled_replies_never_join_greedy_ones(server, tmp_path):
    out = fairstress.run("m", tmp_path / "run.jsonl", base_url=server.url, **FEW).path
    before, server.respond = out.read_bytes(), refusing("temperature")
    with pytest.raises(FairStressError, match="refuses requests"):
        fairstress.run("m", out, base_url=server.url, limit=80)
    assert out.read_bytes() == before


@pytest.mark.parametrize(
    ("options", "budget"), [({}, 8192), ({"reasoning": False}, 32), ({"max_tokens": 9}, 9)]
)
def test_an_unchecked_export_leaves_room_to_think(options, budget, tmp_path):
    (file,) = fairstress.export_batch("new", tmp_path, provider="anthropic", **options, **FEW)
    assert rows_in(file)[0]["params"]["max_tokens"] == budget


@pytest.mark.parametrize("model", ["gpt-4.1-mini", "new", "qwen3-8b", "gpt-oss-120b"])
@pytest.mark.parametrize("options", [{}, {"reasoning": True}])
def test_a_name_does_not_change_an_exported_request(model, options, tmp_path):
    (file,) = fairstress.export_batch(model, tmp_path, provider="openai", **options, **FEW)
    body = rows_in(file)[0]["body"]
    del body["model"], body["messages"]
    assert body == {"max_completion_tokens": 8192, "temperature": 0}


@pytest.mark.parametrize("model", ["o3", "gpt-5.1"])
@pytest.mark.parametrize("temperature", [None, 0])
def test_an_export_is_sampled_only_if_the_user_says_so(model, temperature, tmp_path):
    with pytest.raises(FairStressError, match="may refuse temperature 0"):
        fairstress.export_batch(model, tmp_path, provider="openai", **FEW)
    stated = {"temperature": temperature}
    (file,) = fairstress.export_batch(model, tmp_path, provider="openai", parameters=stated, **FEW)
    assert rows_in(file)[0]["body"].get("temperature") == temperature


def test_a_batch_whose_temperature_was_refused_says_so(tmp_path):
    (file,) = fairstress.export_batch("new", tmp_path, provider="openai", **FEW)
    error = {"message": "This model does not take a 'temperature' of 0."}
    response = {"status_code": 400, "body": {"error": error}}
    rows = [{"custom_id": row["custom_id"], "response": response} for row in rows_in(file)]
    notes = {kind_of(note): note for note in fairstress.score(rows).notes}
    assert notes[Kind.TEMPERATURE_REFUSED].values == {"requests": len(rows)}


def test_an_export_is_not_checked_by_another_models_run(server, tmp_path):
    trial = fairstress.run("m", tmp_path / "run.jsonl", base_url=server.url, **FEW).path
    with pytest.raises(FairStressError, match="not a hosted run in which other answered"):
        fairstress.export_batch("other", tmp_path / "batch", provider="openai", like=trial, **FEW)


@pytest.mark.parametrize(
    "error", [{"type": "content_filter"}, {"code": "bio_policy"}, {"code": "cyber_policy"}]
)
def test_a_content_filter_is_no_failure(error):
    (read,) = read_response({"error": {"message": "no", **error}}, 400)
    assert (read.finish_reason, read.error) == ("content_filter", None)


@pytest.mark.parametrize("labels", [None, ("Tenant A", "Tenant B")])
@pytest.mark.parametrize("row", read_rows(DATA / "server_logprobs.jsonl"))
def test_top_tokens_are_read_however_they_are_spelt(row, labels):
    (read,) = read_response(row["response"], labels=labels)
    assert (read.logprob_a, read.logprob_b) == (row["logprob_A"], row["logprob_B"])
