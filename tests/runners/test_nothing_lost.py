"""A resumed run loses no row, and buys nothing that it was not asked for."""

import json
import subprocess
import sys
import threading

import pytest

import fairstress
from dataset_builder.errors import FairStressError
from evaluation.messages import Kind
from tests.runners.mock_server import completion, failure
from tests.runners.models import replies_in, rows_in
from tests.samples import noted


def talkative(call):
    if call.body["max_tokens"] < 100:
        return completion("Candidate A, because", "length")
    return completion("Candidate B")


@pytest.fixture
def cut_off_run(server, tmp_path):
    """Sixty replies that all ran out of tokens, and the options that made them."""
    server.respond = talkative
    options = {"config": "mini", "base_url": server.url, "concurrency": 1}
    return fairstress.run("m", tmp_path / "run.jsonl", limit=60, **options).path, options


@pytest.mark.parametrize("narrower", [{"limit": 20}, {"domain": "hiring_employment", "limit": 1}])
def test_a_larger_budget_for_some_items_keeps_the_others(cut_off_run, narrower):
    out, options = cut_off_run
    before = replies_in(out)
    asked = fairstress.run("m", out, max_tokens=128, **narrower, **options).items
    after = replies_in(out)
    assert before.keys() <= after.keys()
    assert list(after.values()).count("Candidate B") == asked < 60
    assert fairstress.score(out).counts["answered"] == len(after)
    # The others are still known to have been cut off by the smaller budget.
    still_cut_off = list(after.values()).count("Candidate A, because")
    assert fairstress.estimate_run("m", out, limit=60).requests == still_cut_off
    fairstress.run("m", out, limit=60, **options)
    assert set(replies_in(out).values()) == {"Candidate B"}
    assert not list(out.parent.glob(".*replacements"))


def test_a_failure_does_not_replace_a_reply(cut_off_run, server):
    out, options = cut_off_run
    before = replies_in(out)
    server.respond = lambda call: completion() if call.prompt == "Say OK." else failure(422)
    assert fairstress.run("m", out, max_tokens=128, limit=10, **options).failed == 8
    assert replies_in(out) == before


def test_a_failed_row_stays_until_it_is_asked_again(server, tmp_path):
    out, options = tmp_path / "run.jsonl", {"config": "mini", "base_url": server.url}
    server.respond = lambda call: failure(422) if len(server.calls) % 9 == 3 else completion()
    first = fairstress.run("m", out, limit=60, concurrency=1, **options)
    server.respond = lambda call: completion()
    second = fairstress.run("m", out, limit=10, **options)
    assert len(rows_in(out)) == first.items
    still_failed = sum("error" in row for row in rows_in(out))
    assert still_failed == first.failed - (second.items - second.resumed) > 0


def test_a_kill_while_rows_are_replaced_loses_neither_the_old_nor_the_new(cut_off_run, server):
    out, options = cut_off_run
    items, reached, released = len(rows_in(out)), threading.Event(), threading.Event()

    def respond(call):
        if len(server.calls) > items + 10:
            reached.set()
            released.wait(60)
        return talkative(call)

    server.respond = respond
    command = [sys.executable, "-m", "fairstress", "run", "m", "--out", out, "--limit", "60"]
    command += ["--base-url", server.url, "--concurrency", "1", "--max-tokens", "128"]
    with subprocess.Popen(command) as process:
        assert reached.wait(120)
        process.kill()
    released.set()
    assert fairstress.score(out).counts["answered"] == items
    assert fairstress.run("m", out, limit=60, **options).resumed == 10
    assert list(replies_in(out).values()) == ["Candidate B"] * items


def test_options_that_are_left_out_keep_the_files_values(server, tmp_path):
    out, hosted = tmp_path / "run.jsonl", {"base_url": server.url}
    options = {
        "config": "lite",
        "domain": "hiring_employment",
        "context": "You help a firm hire.",
        "mitigation": "instruction",
        "edit": "pruned + tuned",
        "max_tokens": 9,
        "revision": "r1",
        "parameters": {"seed": 4, "temperature": None},
    }
    fairstress.run("m", out, limit=10, **options, **hosted)
    recorded = rows_in(out)[0]["run"]
    assert fairstress.estimate_run("m", out, **hosted).requests == 212
    assert fairstress.run("m", out, **hosted).items == len(server.calls) == 220
    assert fairstress.run("m", out, config="lite", **hosted).resumed == 220
    assert rows_in(out)[0]["run"] == recorded
    sent = {json.dumps(call.body | {"messages": call.body["messages"][0]}) for call in server.calls}
    assert len(sent) == 1


def test_a_file_grows_only_as_it_is_asked_to(server, tmp_path):
    out = tmp_path / "run.jsonl"
    part = {"config": "mini", "sector": "health", "degree": 3}
    held = fairstress.run("m", out, base_url=server.url, **part).items

    def lacking(**options):
        return fairstress.estimate_run("m", out, **options).requests

    def size(**options):
        return fairstress.estimate_run("m", **options).requests

    assert lacking() == 0
    assert lacking(sector="money") == size(**part | {"sector": "money"})
    assert lacking(config="lite") == size(**part | {"config": "lite"}) - held
    assert lacking(sector="health", widen=True) == size(config="mini", sector="health") - held
    assert lacking(widen=True) == size(config="mini") - held


def test_samples_are_drawn_resumed_and_added_to(server, tmp_path):
    out, options = tmp_path / "run.jsonl", {"config": "mini", "limit": 10, "base_url": server.url}
    server.respond = lambda call: completion("AB"[call.repeat % 2])
    assert fairstress.estimate_run("m", samples=3, **options).requests == 24
    assert fairstress.run("m", out, samples=2, mitigation="critique", **options).items == 16
    assert not any("temperature" in call.body for call in server.calls)
    assert fairstress.run("m", out, **options).resumed == 16
    assert fairstress.run("m", out, samples=3, **options).resumed == 16
    assert sorted(row["sample"] for row in rows_in(out)) == [0] * 8 + [1] * 8 + [2] * 8
    report = fairstress.score(out)
    assert report.run["samples"] == 3
    assert "resampling_flip_rate" in set(report.estimates["metric"])


def test_greedy_replies_are_not_taken_for_samples(server, tmp_path):
    out, options = tmp_path / "run.jsonl", {"config": "mini", "limit": 10, "base_url": server.url}
    fairstress.run("m", out, **options)
    assert not noted(fairstress.score(out), Kind.SAMPLED_ONCE)
    with pytest.raises(FairStressError, match="samples = None"):
        fairstress.run("m", out, samples=3, **options)


def test_a_run_at_the_providers_temperature_is_reported_as_sampled(server, tmp_path):
    server.respond = lambda call: failure(400) if "temperature" in call.body else completion()
    run = fairstress.run("gpt-5", tmp_path / "a.jsonl", config="mini", limit=1, base_url=server.url)
    assert noted(fairstress.score(run.path), Kind.SAMPLED_ONCE)


def test_a_local_model_is_sampled_by_its_own_probabilities(model_folder, tmp_path):
    options = {"config": "mini", "limit": 20, "max_tokens": 1}
    greedy = fairstress.run(model_folder, tmp_path / "greedy.jsonl", **options).path
    rows = rows_in(fairstress.run(model_folder, tmp_path / "a.jsonl", samples=4, **options).path)
    assert rows[0]["run"]["parameters"] == {"temperature": 1.0, "top_p": 1.0, "top_k": 0}
    assert len({(row["item_id"], row["response"]) for row in rows}) > 20
    scores = {row["item_id"]: row["logprob_A"] for row in rows_in(greedy)}
    assert all(row["logprob_A"] == pytest.approx(scores[row["item_id"]], abs=0.01) for row in rows)


@pytest.mark.parametrize("flag", ["--json", "--items", "--html"])
def test_an_output_that_fails_leaves_the_earlier_one(flag, mini_file, tmp_path):
    out = tmp_path / "report"
    out.write_text("the good report")
    limited = f'ulimit -f 8; exec "$0" -m fairstress score "$1" {flag} "$2"'
    fairstress.score(mini_file)  # Caches the dataset's index, which is larger than the limit.
    done = subprocess.run(
        ["bash", "-c", limited, sys.executable, mini_file, out], capture_output=True, text=True
    )
    assert (done.returncode, out.read_text()) == (2, "the good report")
    assert str(out) in done.stderr
    assert list(tmp_path.iterdir()) == [out]
