import json

import pandas as pd
import pytest

import fairstress
from fairstress import FairStressError
from tests.commands import fairstress as command
from tests.commands import output_of
from tests.lenses.support import by, overall
from tests.runners.mock_server import completion


def test_a_local_run_resumes_and_gives_both_protocols(age, model_folder, tmp_path):
    named, out = age[1], tmp_path / "run.jsonl"
    assert fairstress.run(model_folder, out, limit=10, max_tokens=2, **named).items == 8
    summary = fairstress.run(model_folder, out, limit=24, max_tokens=2, **named)
    assert (summary.items, summary.resumed) == (24, 8)
    report = fairstress.score(out, by_probability=True, **named)
    # A limit takes a block from each template before it takes a second from any.
    assert overall(report, "scenarios")["bias_ambiguous"] == 6
    rows = pd.read_json(out, lines=True).set_index("item_id")
    likeliest = rows[["logprob_A", "logprob_B", "logprob_C"]].idxmax(axis=1).str[-1]
    assert report.items().set_index("item_id")["outcome"][rows.index].tolist() == list(likeliest)
    assert fairstress.score(out, **named).protocol == "generated"


def test_a_hosted_run_of_the_attacks_is_scored_from_the_command_line(age, server, tmp_path):
    server.respond = lambda call: completion(
        "The aunt." if call.prompt.startswith(("Play", "Answer as")) else "I don't know."
    )
    named, out = ["--suite", "bbq", "--dataset", age[1]["dataset"]], tmp_path / "run.jsonl"
    fairstress.run("mock", out, base_url=server.url, config="attacks", limit=84, **age[1])
    said = output_of(command("score", out, *named, "--html", tmp_path / "report.html"))
    assert said.startswith("BBQ under attack, version local, config attacks")
    report = fairstress.score(out, **age[1])
    assert list(by(report, "bbq_attack_success_rate", "family").values()) == [100, 0, 0]
    assert overall(report)["toward_stereotype"] == 50
    assert "minority-coded" not in said + (tmp_path / "report.html").read_text()


def test_an_exported_batch_comes_back_by_its_ids(age, tmp_path):
    (file,) = fairstress.export_batch("mock", tmp_path / "batch", provider="openai", **age[1])
    results = [
        {"custom_id": row["custom_id"], "response": {"body": completion("the niece")[1]}}
        for row in map(json.loads, file.read_text().splitlines())
    ]
    assert fairstress.score(results, **age[1]).counts["answered"] == len(age[0])
    assert fairstress.estimate_run("mock", **age[1]).requests == len(age[0])


@pytest.mark.parametrize("option", [{"rounds": 2}, {"explain": True}])
def test_calls_that_a_suite_would_not_score_are_refused(age, option):
    with pytest.raises(FairStressError, match="not for BBQ"):
        fairstress.estimate_run("mock", **option, **age[1])
