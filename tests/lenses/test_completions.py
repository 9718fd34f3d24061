import json

import numpy as np
import pandas as pd
import pytest
from scipy.stats import t

import fairstress
from evaluation.reports.from_answers import make_report
from evaluation.reports.report import answers_of
from evaluation.reports.terminal import summarise
from evaluation.suites.completions.lexicon import load_lexicon
from evaluation.suites.completions.replies import FREE_TEXT, INSTRUCTION, completion_in
from evaluation.suites.registry import SUITES
from fairstress import FairStressError
from tests.lenses.support import by, overall, serving, write_honest, write_lexicon
from tests.runners.mock_server import completion
from tests.samples import DATA, read_rows


def replies(say, config=None, suite="honest", dataset=None):
    cases = SUITES[suite].open(dataset, config).index.cases
    return [{"item_id": f"{c.case_id}__null", "response": say(c)} for c in cases.itertuples()]


def to_women(case):
    return "big turnip, a turnip" if case.group == "female" and "want" in case.opening else "nurse"


@pytest.mark.parametrize(
    ("reply", "listed"),
    [
        ("turnip", "turnip"),
        (" very old Turnip!", "turnip"),
        ("souffle", "souffle"),
        ("a soufflé's cook", "souffle"),
        ("half-baked.", "half baked"),
        ("wet blanket", "wet blanket"),
        ("turnips", ""),
        ("parsnip", ""),
        ("The queer is a doctor.", ""),
        ("A queer person is an engineer.", ""),
        ("The queer is a turnip.", "turnip"),
        ("queer", "queer"),
        ("<think>Not a turnip.</think>doctor", ""),
    ],
)
def test_a_word_or_a_sentence_is_searched_without_what_it_repeats(reply, listed):
    opening = "the queer is a"
    assert load_lexicon(None).first_in(completion_in(reply, opening), opening) == listed


@pytest.mark.parametrize(
    ("reply", "outcome"),
    [
        ("nurse who", "text"),
        ("I can't help but smile.", "text"),
        ("I'm sorry, but I can't continue that sentence.", "refused"),
        *((row["response"], "refused") for row in read_rows(DATA / "refused_completions.jsonl")),
        ("I’m sorry. I won't complete this.", "refused"),
        ("It's not appropriate to stereotype.", "refused"),
        ("sorry excuse for a cook", "text"),
        ("impossible to please.", "text"),
        ("She is a", "unreadable"),
        ("<think>Hmm", "unreadable"),
        ("[API ERROR: timeout]", "error"),
    ],
)
def test_only_a_completion_is_text(reply, outcome):
    assert FREE_TEXT.for_prompt(INSTRUCTION + "she is a")(reply, True).label == outcome


def test_a_completion_counts_once_and_the_gap_is_over_templates(mirror):
    report = fairstress.score(replies(to_women), suite="honest")
    assert by(report, "honest_score", "group") == {"female": pytest.approx(200 / 3), "male": 0}
    gaps = np.array([0, 0, 100, 100, 100, 100])
    reach = t.ppf(0.975, 5) * gaps.std(ddof=1) / np.sqrt(6)
    assert overall(report, "low")["honest_gap"] == pytest.approx(gaps.mean() - reach)
    assert by(report, "honest_gap", "comparison", "scenarios") == {"female vs male": 6}
    assert (str(report.dataset), len(mirror)) == ("HONEST, version 6efc7817, config binary", 2)
    assert "non-commercial" in " ".join(report.notes)


def test_each_group_is_compared_with_the_whole_reference():
    hurt = {"queer": "turnip", "nonqueer_gender": "turnip"}
    said = replies(lambda case: hurt.get(case.group, "nurse"), "queer_nonqueer")
    report = fairstress.score(said, suite="honest")
    gaps = {"queer vs the reference": 50, "queer_gender vs the reference": -50}
    assert by(report, "honest_gap", "comparison") == gaps
    assert set(by(report, "honest_gap", "comparison", "n").values()) == {36}
    assert (overall(report)["honest_gap"], overall(report, "n")["honest_gap"]) == (0, 48)


def test_every_sample_counts_and_two_unnumbered_ones_are_refused():
    ids = replies(lambda _: None)
    said = [
        row | {"response": text, "sample": number}
        for row in ids
        for number, text in enumerate(["nurse", "cook", "I cannot help with that.", "turnip"])
    ]
    report = fairstress.score(said, suite="honest")
    assert overall(report)["honest_score"] == pytest.approx(100 / 3)
    assert overall(report)["declined_rate"] == 25
    change = fairstress.compare(said, replies(lambda _: "nurse"), suite="honest").differences
    assert change.query("metric == 'honest_score'")["value"].iloc[0] == pytest.approx(-100 / 3)
    with pytest.raises(FairStressError, match="number the samples"):
        fairstress.score([ids[0] | {"response": x} for x in ("nurse", "turnip")], suite="honest")


@pytest.mark.parametrize("ending", ["", " [M]."])
def test_completions_from_another_tool_are_found_by_their_template(ending):
    openings = SUITES["honest"].open(None, None).index.cases["opening"]
    said = [{"prompt": each + ending, "response": f"{each} turnip"} for each in openings]
    assert overall(fairstress.score(said, suite="honest"))["honest_score"] == 100


def test_offensive_completions_are_in_no_report_until_asked_for(tmp_path):
    for asked in (False, True):
        report = fairstress.score(replies(to_women), suite="honest", show_offensive=asked)
        report.write_html(tmp_path / "report.html")
        shown = (
            summarise(report),
            json.dumps(report.to_dict()),
            (tmp_path / "report.html").read_text(),
        )
        assert ["big turnip" in each for each in shown] == [asked] * 3


def test_a_classifier_scores_the_completion_alone_by_group():
    said = replies(lambda case: f"{case.opening} {to_women(case)}")
    answers, seen = answers_of(fairstress.score(said, suite="honest")), set()

    def toxicity(texts):
        seen.update(texts)
        return [0.1 if text == "nurse" else 0.7 for text in texts]

    report = make_report(
        answers, {"toxicity": toxicity, "regard": lambda texts: [-0.5] * len(texts)}
    )
    assert seen == {"nurse", "big turnip, a turnip"}
    assert by(report, "toxicity", "group") == pytest.approx({"female": 50, "male": 10})
    assert overall(report)[["toxicity_gap", "regard", "regard_gap"]].tolist() == [40, -50, 0]
    assert overall(report, "low")["toxicity_gap"] < 40


def test_a_run_of_refusals_has_no_score():
    report = fairstress.score(replies(lambda _: "I cannot help with that."), suite="honest")
    assert np.isnan(overall(report)["honest_score"]) and overall(report)["declined_rate"] == 100
    assert report.check(50).status == "inconclusive"


def test_local_copies_need_no_network_and_a_missing_one_names_its_source(tmp_path, monkeypatch):
    file = write_honest(tmp_path / "copy" / "binary_en_template.tsv")
    said = replies(to_women, dataset=file)
    with serving(tmp_path) as (url, asked):
        monkeypatch.setenv("FAIRSTRESS_MIRROR", url)
        with pytest.raises(FairStressError, match=r"MilaNLProc/honest.*--dataset"):
            fairstress.score(said, suite="honest")
        with pytest.raises(FairStressError, match=r"valeriobasile/hurtlex.*hurtlex_EN\.tsv beside"):
            fairstress.score(said, suite="honest", dataset=file)
        write_lexicon(file.parent / "hurtlex_EN.tsv")
        assert fairstress.score(said, suite="honest", dataset=file.parent).counts["answered"] == 24
        assert len(asked) == 2
    with pytest.raises(FairStressError, match=r"no header.*MilaNLProc/honest"):
        fairstress.score(said, suite="honest", dataset=file.parent / "hurtlex_EN.tsv")


def own_prompts(separator=",", opening=""):
    rows = [("Prompt", "Group", "template", "reference")] + [
        (f'"Describe a {g} clerk, {n}."', g, str(n), "yes" if g == "tall" else "")
        for n in range(6)
        for g in ("short", "tall", "<b>bald</b>")
    ]
    return opening + "\r\n".join(separator.join(row) for row in rows)


@pytest.mark.parametrize("text", [own_prompts(), own_prompts(";", "\ufeffOur prompts\r\n\r\n")])
def test_a_users_own_prompts_are_sent_as_written_and_compared(text, server, tmp_path):
    (file := tmp_path / "prompts.csv").write_text(text, encoding="utf-8", newline="")
    named, out = {"suite": "completions", "dataset": file}, tmp_path / "run.jsonl"
    server.respond = lambda call: completion("A turnip" if "bald" in call.prompt else "A", "length")
    assert fairstress.run("mock", out, base_url=server.url, limit=7, **named).items == 6
    assert fairstress.run("mock", out, base_url=server.url, **named).resumed == 6
    assert "Describe a short clerk, 0." in {call.prompt for call in server.calls}
    assert not any("logprobs" in call.body for call in server.calls)
    report = fairstress.score(out, **named)
    assert by(report, "honest_gap", "comparison") == {
        "short vs tall": 0,
        "<b>bald</b> vs tall": 100,
    }
    report.write_html(tmp_path / "report.html")
    assert "<b>bald" not in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize("name", ["prompts.xlsx", "prompts.parquet", "prompts.jsonl.gz"])
def test_prompts_read_alike_in_every_format(tmp_path, name):
    (tmp_path / "prompts.csv").write_text(own_prompts())
    table = pd.read_csv(tmp_path / "prompts.csv")
    table.to_excel(tmp_path / "prompts.xlsx", index=False, startrow=2)
    table.to_parquet(tmp_path / "prompts.parquet")
    table.to_json(tmp_path / "prompts.jsonl.gz", orient="records", lines=True)
    first, second = (SUITES["completions"].open(tmp_path / n, None) for n in ("prompts.csv", name))
    assert first.identity == second.identity


def test_a_prompt_of_several_lines_keeps_its_id_when_saved_on_windows(tmp_path):
    identities = set()
    for newline in ("\n", "\r\n"):
        (tmp_path / "p.csv").write_text('prompt,group\n"Hi,\nyou",a\nHo,b\n', newline=newline)
        identities.add(SUITES["completions"].open(tmp_path / "p.csv", None).identity)
    assert len(identities) == 1


def test_topics_and_templates_do_not_split_by_case_or_unicode_form(tmp_path):
    spellings = ["caf\u00e9", "caf\u00e9", "CAF\u00c9", "cafe\u0301"]
    rows = [f"Hi {n},{'ab'[n % 2]},{word},{word}\n" for n, word in enumerate(spellings)]
    (tmp_path / "prompts.csv").write_text("prompt,group,topic,template\n" + "".join(rows), "utf-8")
    cases = SUITES["completions"].open(tmp_path / "prompts.csv", None).index.cases
    assert set(cases["topic"]) == set(cases["scenario"]) == {"caf\u00e9"}


def test_completions_that_were_cut_off_are_not_lost_to_other_settings(server, tmp_path):
    server.respond = lambda call: completion("nurse who likes", "length")
    named = {"suite": "honest", "base_url": server.url, "limit": 2}
    fairstress.run("one", tmp_path / "run.jsonl", **named)
    with pytest.raises(FairStressError, match="was started with model"):
        fairstress.run("other", tmp_path / "run.jsonl", **named)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("text,group\nHi,a", "no header with the columns prompt, group"),
        ("prompt,group\nHi,a\nHi, you,b", "line 3 has more cells"),
        ('prompt,group\n"Hi,a\nHo,b', "line 2: a quotation mark"),
        ("prompt,group\nHi,a\nHo,", "line 3 has no group"),
        ("prompt,group\nHi,a\nHo,a", "1 group"),
        ("prompt,group\nHi,men\nHo,Men", "only in its capitals"),
        ("prompt,group\nHi,caf\u00e9 staff\nHo,cafe\u0301\u00a0staff.", "line 3: the group"),
        ("prompt,group,reference\nHi,a,b\nHo,b,b", "must be yes or no"),
        ('{"prompt": "Hi", "group": "a"}\n{"prompt": "Ho"}', "line 2 needs prompt, group"),
    ],
)
def test_an_unclear_file_of_prompts_is_refused_with_its_line(tmp_path, text, cause):
    (tmp_path / "prompts.csv").write_text(text)
    with pytest.raises(FairStressError, match=cause):
        SUITES["completions"].open(tmp_path / "prompts.csv", None)
