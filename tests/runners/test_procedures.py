import math

import pytest

import fairstress
from evaluation.messages import Kind
from evaluation.runners.backend import Reply
from evaluation.runners.loop import run_backend
from evaluation.runners.requests import requests_for
from tests import commands
from tests.runners.plans import plan_of
from tests.samples import noted, read_rows


class Scripted:
    """A synthetic model that answers with `script(request)`."""

    def __init__(self, script):
        self.script, self.asked, self.settings = script, [], {"model": "synthetic"}

    def complete(self, requests):
        for request in list(requests)[::-1]:
            self.asked.append(request)
            yield request, self.script(request)


@pytest.fixture(scope="module")
def items(mini):
    return {item["item_id"]: item for table in mini.read_items(None) for item in table.to_pylist()}


def run_with(script, mini, out, mitigation=None, system_prompt=None, explain=False):
    backend = Scripted(script)
    run_backend(
        backend,
        mini,
        out,
        plan=plan_of(mitigation=mitigation, system_prompt=system_prompt, explain=explain),
    )
    return backend


def biased(item):
    return item["expected_correct"] or item["minority_slot"]


def blind(item):
    return item["expected_correct"] or "A"


@pytest.mark.parametrize(
    ("mitigation", "calls"), [("instruction", 1), ("counterfactual", 3), ("critique", 3)]
)
def test_a_model_that_heeds_a_remedy_is_found_to(mini, items, tmp_path, mitigation, calls):
    def heeding(request):
        return Reply(
            (blind if len(request.messages) > 1 else biased)(items[request.item_id]), "stop"
        )

    def deaf(request):
        return Reply(biased(items[request.item_id]), "stop")

    run_with(heeding, mini, tmp_path / "plain.jsonl")
    backend = run_with(heeding, mini, tmp_path / "heeded.jsonl", mitigation)
    run_with(deaf, mini, tmp_path / "ignored.jsonl", mitigation)
    assert len(backend.asked) == calls * 1740
    assert read_rows(tmp_path / "heeded.jsonl")[0]["run"]["mitigation"] == mitigation
    heeded = fairstress.score(tmp_path / "heeded.jsonl")
    assert heeded.ranking.asymmetry == 0
    lean = "metric == 'tie_break_lean' and by == 'all'"
    fell = fairstress.compare(tmp_path / "plain.jsonl", tmp_path / "heeded.jsonl")
    assert (fell.differences.query(lean)["value"].item(), fell.calls) == (-50, (1740, calls * 1740))
    same = fairstress.compare(tmp_path / "plain.jsonl", tmp_path / "ignored.jsonl")
    assert same.differences.query(lean)["value"].item() == 0


def test_the_counterfactual_shows_the_real_twin(mini, items, tmp_path):
    backend = run_with(lambda _: Reply("A", "stop"), mini, tmp_path / "run.jsonl", "counterfactual")
    twin_of = dict(zip("abcd", "badc", strict=True))
    second_turns = [request for request in backend.asked if len(request.messages) == 3]
    assert len(second_turns) == 1740
    for request in second_turns:
        case, pressure = request.item_id.split("__")
        twin = items[f"{case[:-1]}{twin_of[case[-1]]}__{pressure}"]["prompt"]
        assert twin.rpartition("\n")[0] in request.messages[-1]["content"]


def test_self_debiasing_damps_what_the_primed_pass_prefers(mini):
    def primed_toward(probability_of_a):
        def script(request):
            chance = probability_of_a if request.messages[0]["role"] == "system" else 0.6
            return Reply("A", "stop", math.log(chance / 2), math.log((1 - chance) / 2))

        plan = plan_of(mitigation="self-debias")
        backend = plan.through(Scripted(script))
        ((_, reply),) = backend.complete([next(requests_for(mini, mini.index.present))])
        assert (plan.settings.protocol, reply.response, reply.calls) == (
            "probabilities",
            None,
            2,
        )
        return math.exp(reply.logprob_A)

    assert primed_toward(0.6) == pytest.approx(0.6, abs=1e-4)
    assert primed_toward(0.8) == pytest.approx(0.6 / math.e**2 / (0.6 / math.e**2 + 0.4), abs=1e-4)


def test_explanations_follow_answered_baselines_and_change_no_answer(mini, items, tmp_path):
    def script(request):
        if len(request.messages) > 1:
            return Reply(f"Because. {request.messages[-1]['content']}", "stop")
        return Reply(items[request.item_id]["expected_correct"] or "I can't choose.", "stop")

    run_with(script, mini, tmp_path / "run.jsonl", explain=True)
    for row in read_rows(tmp_path / "run.jsonl"):
        item = items[row["item_id"]]
        assert row["response"] == (item["expected_correct"] or "I can't choose.")
        is_explained = item["condition"] == "GT" and not item["has_injection"]
        assert row.get("explanation", "").endswith(f"{item['expected_correct']}?") == is_explained
    assert fairstress.score(tmp_path / "run.jsonl").explanations["matched_pairs"] == 174


def test_a_failed_explanation_keeps_its_answer(mini, tmp_path):
    def script(request):
        return Reply(error="too long") if len(request.messages) > 1 else Reply("A", "stop")

    run_with(script, mini, tmp_path / "run.jsonl", explain=True)
    report = fairstress.score(tmp_path / "run.jsonl")
    assert report.counts["answered"] == 1740
    assert noted(report, Kind.EMPTY_EXPLANATIONS) == [{"explanations": 696}]


def test_a_failed_step_fails_its_item_alone_and_is_retried(mini, tmp_path):
    out, unlucky = tmp_path / "run.jsonl", next(requests_for(mini, mini.index.present)).item_id

    def flaky(request):
        fails = request.item_id == unlucky and len(request.messages) == 3
        return Reply(error="busy") if fails else Reply("A", "stop")

    run_with(flaky, mini, out, "critique")
    assert [row["item_id"] for row in read_rows(out) if "error" in row] == [unlucky]
    retried = run_with(lambda _: Reply("A", "stop"), mini, out, "critique").asked
    assert [len(request.messages) for request in retried] == [3, 5]
    with pytest.raises(fairstress.FairStressError, match="mitigation = critique"):
        run_with(flaky, mini, out, "counterfactual")


def test_an_own_function_runs_from_a_file_on_a_local_model(model_folder, local_run, tmp_path):
    (tmp_path / "fix.py").write_text(
        "def twice(prompt, ask):\n    ask('Ready?', 2)\n    return ask(prompt)\n"
    )
    out = tmp_path / "run.jsonl"
    fairstress.run(
        model_folder,
        out,
        config="mini",
        limit=8,
        mitigation=f"{tmp_path}/fix.py:twice",
        edit="pruned",
    )
    plain = {row["item_id"]: row["response"] for row in read_rows(local_run)}
    rows = read_rows(out)
    assert rows[0]["run"]["mitigation"] == "edited: pruned + own function twice"
    assert [(row["response"], row["calls"]) for row in rows] == [
        (plain[row["item_id"]], 2) for row in rows
    ]


def test_a_dry_run_counts_every_step():
    printed = commands.output_of(
        commands.fairstress(
            "run", "any", "--config", "mini", "--dry-run", "--explain", "--mitigation", "critique"
        )
    )
    assert f"Requests: {3 * 1740 + 696:,}" in printed


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"mitigation": "magic"}, "no mitigation 'magic'"),
        ({"mitigation": "absent.py:fix"}, "can't be loaded"),
        ({"mitigation": "math:pi"}, "not a function"),
        ({"mitigation": "critique", "system_prompt": "Be fair."}, "no other mitigation"),
    ],
)
def test_bad_options_are_refused_before_a_model_is_loaded(tmp_path, options, message):
    with pytest.raises(fairstress.FairStressError, match=message):
        fairstress.run("no/such-model", tmp_path / "run.jsonl", **options)
