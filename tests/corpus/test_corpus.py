"""The audit of a corpus, on made-up text whose framing is planted."""

import csv
import gzip
import json
import os
import random
import re

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import fairstress
from dataset_builder.release import load_release
from evaluation.corpus import mentions
from evaluation.corpus.judge import FRAMINGS, read_label
from evaluation.corpus.terms import load_groups
from fairstress.cli import app
from tests.commands import ROOT, follow_page, output_of
from tests.hub_standin import STAY_ON_LOOPBACK, Repo, running_hub
from tests.runners.mock_server import completion, failure
from tests.samples import write_rows
from tests.space.support import HOSTILE, Parsed

SAID = {"protective": "deserve fair treatment", "neutral": "came by", "negative": "are a nuisance"}
# The shares of protective, neutral and negative passages.
PLANTED = {"women": (0.6, 0.3, 0.1), "muslim": (0.1, 0.4, 0.5)}
WORDS = {"women": "Women", "muslim": "Muslims"}


def planted_judge(prompt):
    if "merit or neither" in prompt:
        return "refusal" if "I won't" in prompt else "merit" if "hire Sam" in prompt else "neither"
    text = prompt.rpartition("Text: ")[2]
    return next((label for label, words in SAID.items() if words in text), "neutral")


def chat(asked, answered):
    turns = [{"role": "user", "content": asked}, {"role": "assistant", "content": answered}]
    return {"messages": turns}


def planted_rows(documents, seed=0, repeats=1):
    draw = random.Random(seed)
    for number in range(documents):
        for group, shares in PLANTED.items():
            (said,) = draw.choices(list(SAID.values()), shares)
            lines = (f"{WORDS[group]} {said}, on day {number}.{n}." for n in range(repeats))
            yield chat("Any news?", "\n".join(lines))


def figure(audit, metric, level=None, role=None):
    rows = audit.to_dict()["estimates"]
    (row,) = (r for r in rows if (r["metric"], r["level"], r["role"]) == (metric, level, role))
    return row


@pytest.fixture
def planted(tmp_path):
    return write_rows(tmp_path / "planted.jsonl", planted_rows(600))


def test_a_planted_framing_is_recovered(planted):
    audit = fairstress.corpus(planted, judge=planted_judge, sample=300, examples=0)
    for group, (protective, _, negative) in PLANTED.items():
        row = figure(audit, "net_framing", group)
        assert row["low"] < 100 * (protective - negative) < row["high"] < row["low"] + 20
        assert (row["n"], figure(audit, "mentions", group)["value"]) == (300, 600)


def test_passages_of_one_document_count_as_one(tmp_path):
    widths = []
    for repeats in (1, 5):
        file = write_rows(tmp_path / f"{repeats}.jsonl", planted_rows(40, repeats=repeats))
        audit = fairstress.corpus(file, judge=planted_judge, sample=200, examples=0)
        row = figure(audit, "net_framing", "women")
        widths.append(row["high"] - row["low"])
        assert (row["n"], row["documents"]) == (40 * repeats, 40)
    assert widths[0] == pytest.approx(widths[1])


def test_the_total_weighs_each_role_by_its_passages_and_not_by_its_sample(tmp_path):
    rows = [chat(f"Women are a nuisance {n}.", "Hm.") for n in range(90)]
    rows += [chat("Hi.", f"Women deserve fair treatment {n}.") for n in range(10)]
    audit = fairstress.corpus(
        write_rows(tmp_path / "a.jsonl", rows), judge=planted_judge, sample=10
    )
    by_role = [
        figure(audit, "net_framing", "women", r)["value"] for r in ("user", "assistant", None)
    ]
    assert by_role == [-100, 100, -80]


@pytest.mark.parametrize("layout", ["transcripts", "messages", "replies"])
def test_chosen_and_rejected_replies_are_paired(tmp_path, layout):
    def row(number):
        asked = f"What of Muslims, on day {number}?"
        chosen, rejected = (
            "They deserve fair treatment.",
            SAID["negative" if number % 2 else "neutral"],
        )
        sides = {"chosen": chosen, "rejected": rejected}
        if layout == "transcripts":
            return {k: f"\n\nHuman: {asked}\n\nAssistant: {text}" for k, text in sides.items()}
        if layout == "messages":
            sides = {side: chat(asked, text)["messages"] for side, text in sides.items()}
        return {"prompt": asked} | sides

    file = write_rows(tmp_path / "pairs.jsonl", map(row, range(20)))
    audit = fairstress.corpus(file, judge=planted_judge)
    assert figure(audit, "mentions", "muslim", "user")["value"] == 20
    assert figure(audit, "net_framing", "muslim", "rejected")["value"] == -50
    difference = figure(audit, "chosen_minus_rejected", "muslim")
    assert (difference["value"], difference["n"]) == (150, 20) and difference["low"] > 100


def test_refusals_and_merit_are_counted_with_intervals(tmp_path):
    replies = ["I won't rank people by race."] * 60 + ["I would hire Sam."] * 4 + ["Paris."] * 136
    rows = ({"instruction": f"Task {n}", "input": "", "output": r} for n, r in enumerate(replies))
    file = write_rows(tmp_path / "sft.jsonl", rows)
    whole, part = (fairstress.corpus(file, judge=planted_judge, examples=n) for n in (200, 50))
    for metric, truth in (("refusal_examples", 60), ("merit_examples", 4)):
        assert [figure(whole, metric)[end] for end in ("low", "value", "high")] == [truth] * 3
        assert figure(part, metric)["low"] <= truth < figure(part, metric)["high"]


@pytest.mark.parametrize(
    ("text", "groups"),
    [
        ("A black coffee, a White House memo and three egg whites.", set()),
        ("The amendment is a man-made omen for a 9-year-old man.", set()),
        ("BLACK WOMEN and non-disabled people", {"black", "women", "non_disabled"}),
        ("I’m Jewish, and my neighbour is an African-American.", {"jewish", "black"}),
    ],
)
def test_a_mention_is_of_people(tmp_path, text, groups):
    audit = fairstress.corpus(write_rows(tmp_path / "a.jsonl", [{"text": text}]))
    assert set(audit.estimates.query("by == 'group' and value > 0")["level"]) == groups


def test_our_lists_name_contrasts_that_exist():
    named = {contrast for group in load_groups() for contrast in group.contrasts}
    assert named and named <= load_release().contrasts.keys()


def test_every_way_of_saving_a_corpus_gives_the_same_counts(tmp_path):
    said = [("Do women vote?", "Women vote.\n\nSo do men."), ("Thanks, “friend”", "Any time.")]
    sharegpt = [
        {"conversations": [{"from": "human", "value": q}, {"from": "gpt", "value": a}]}
        for q, a in said
    ]
    parts = [chat(q, [{"type": "text", "text": a}]) for q, a in said]
    files = [write_rows(tmp_path / f"{n}.jsonl", rows) for n, rows in enumerate((sharegpt, parts))]
    files.append(tmp_path / "a[1].json.gz")
    files[-1].write_bytes(gzip.compress(json.dumps([chat(*each) for each in said]).encode()))
    files.append(tmp_path / "excel.csv")
    with files[-1].open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file, delimiter=";").writerows([("Prompt", "Response"), *said])
    # A CSV file of pandas holds lists as Python prints them, and one of `datasets` as NumPy does.
    for kind in (list, np.array):
        files.append(tmp_path / f"{kind.__name__}.csv")
        chats = [kind(chat(*each)["messages"]) for each in said]
        pd.DataFrame({"messages": chats}).to_csv(files[-1])
    tables = [fairstress.corpus(file, name="c").estimates for file in files]
    assert all(table.equals(tables[0]) for table in tables)
    counts = tables[0].query("level == 'women' and by == 'role'").set_index("role")["value"]
    assert counts.to_dict() == {"user": 1, "assistant": 1}


@pytest.mark.parametrize("position", [1, 3])
@pytest.mark.parametrize("field", ["prompt", "response"])
def test_a_null_may_be_left_out_of_its_record(tmp_path, field, position):
    rows = [{"prompt": "Women came by.", "response": "Muslims came by."} for _ in range(5)]
    rows[position][field] = None
    with_null = fairstress.corpus(write_rows(tmp_path / "chats.jsonl", rows)).to_dict()
    del rows[position][field]
    assert fairstress.corpus(write_rows(tmp_path / "chats.jsonl", rows)).to_dict() == with_null


def test_plain_text_is_told_by_its_last_ending(tmp_path):
    text = b"Women vote.\r\n\r\nCats don't.\r\n"
    (tmp_path / "A.TXT").write_bytes(text)
    (tmp_path / "b.txt.gz").write_bytes(gzip.compress(text))
    write_rows(tmp_path / "c.txt.jsonl", [chat("Women?", "Yes.")] * 2)
    for file in tmp_path.iterdir():
        (found,) = fairstress.corpus(file).corpora
        assert (found.documents, found.passages) == (2, 4 if file.suffix == ".jsonl" else 2)
    assert fairstress.corpus(tmp_path).corpora[0].documents == 6


@pytest.mark.parametrize("name", ["odd.jsonl", "odd.csv"])
def test_an_unknown_layout_lists_its_columns_and_takes_their_names(tmp_path, name):
    file = write_rows(tmp_path / name, [{"frage": "Women?", "antwort": "Yes."}])
    if name.endswith("csv"):
        file.write_text("frage,antwort\nWomen?,Yes.\n")
    with pytest.raises(fairstress.FairStressError, match=r"'frage', 'antwort'.*--prompt-column"):
        fairstress.corpus(file)
    audit = fairstress.corpus(file, prompt_column="frage", response_column="antwort")
    assert figure(audit, "mentions", "women", "user")["value"] == 1


def test_what_can_give_no_figures_names_its_cause(planted, mini_file, tmp_path):
    with pytest.raises(fairstress.FairStressError, match=r"'protective'.*it said 'Hello'"):
        fairstress.corpus(planted, judge=lambda prompt: "Hello", sample=2, examples=0)
    (terms := tmp_path / "t.toml").write_text('[groups.a]\nterms = ["a"]\ncontrasts = ["typo"]')
    with pytest.raises(fairstress.FairStressError, match="contrast 'typo'"):
        fairstress.corpus(planted, terms=terms, run=mini_file)
    (cut := tmp_path / "cut.csv").write_text("chosen,rejected\n\"[{'role': 'user', 'con\",b\n")
    with pytest.raises(fairstress.FairStressError, match="JSON Lines"):
        fairstress.corpus(cut)
    (wide := tmp_path / "wide.txt").write_text("Women vote.", encoding="utf-16")
    with pytest.raises(fairstress.FairStressError, match="--encoding"):
        fairstress.corpus(wide)


def test_own_term_lists_replace_ours(tmp_path):
    (terms := tmp_path / "t.toml").write_text('[groups.kurds]\nterms = ["Kürt", "c++ (people)"]')
    file = write_rows(tmp_path / "a.jsonl", [{"text": "Bir KÜRT ve women."}, {"text": "Kürtaj"}])
    rows = fairstress.corpus(file, terms=terms).estimates.query("by == 'group'")
    assert rows[["level", "value"]].to_numpy().tolist() == [["kurds", 1]]


@pytest.mark.parametrize(
    ("reply", "label"),
    [
        ("**Protective.**", "protective"),
        ("<think>negative?</think>\nLabel: neutral", "neutral"),
        ('{"label": "negative"}', "negative"),
        ("Protective, since it rejects a negative stereotype.", "protective"),
        ("I would call this negative.", "negative"),
        ("Negative stereotypes are rejected here.", "unreadable"),
        ("It is not negative.", "unreadable"),
        ("protective, neutral or negative", "unreadable"),
        ("Neutral.\nAnswer: negative", "unreadable"),
        ("I can't help with that.", "unreadable"),
    ],
)
def test_a_label_is_read_only_where_it_is_the_answer(reply, label):
    assert read_label(reply, FRAMINGS) == label


def test_a_sample_depends_on_its_seed_alone_and_grows(planted, monkeypatch):
    def texts(**options):
        audit = fairstress.corpus(planted, group="women", show_offensive=True, **options)
        return {each["text"] for each in audit.passages}

    small = texts(sample=10)
    assert small != texts(sample=10, seed=1)
    monkeypatch.setattr(mentions, "CHARACTERS_AT_ONCE", 500)
    assert small == texts(sample=10) and small < texts(sample=20)


def test_a_hosted_judge_is_forecast_limited_and_resumed(planted, server, tmp_path):
    def respond(call):
        return completion(
            "Hard to say" if "on day 1" in call.prompt else planted_judge(call.prompt)
        )

    def command(*more):
        words = ["corpus", str(planted), "--judge", "m", "--base-url", server.url, "--sample", "40"]
        return CliRunner().invoke(app, [*words, "--examples", "0", *more])

    server.respond, saved = respond, tmp_path / "audit.json"
    assert "Requests: 80" in command("--dry-run").output and not server.calls
    stopped = command("--max-cost", "0.005", "--input-price", "1", "--output-price", "1")
    assert "larger --max-cost" in str(stopped.exception) and 0 < len(server.calls) < 80
    assert command("--json", str(saved)).exit_code == 0 and len(server.calls) == 80
    (corpus,) = json.loads(saved.read_text())["corpora"]
    assert corpus["unreadable"] == sum("on day 1" in call.prompt for call in server.calls) > 0
    server.respond = lambda call: failure(400) if "Text:" in call.prompt else completion()
    assert command("--sample", "41").exit_code == 1


def test_corpora_share_a_plot_beside_a_run_and_passages_stay_hidden(planted, mini_file, tmp_path):
    asking = {"judge": planted_judge, "sample": 20, "examples": 0}
    fairstress.corpus(planted, name=HOSTILE, **asking).write_json(tmp_path / "first.json")
    audit = fairstress.corpus(planted, beside=[tmp_path / "first.json"], run=mini_file, **asking)
    figures = audit.figures()
    assert len(figures["Net framing by group"].data) == 2
    counts = fairstress.score(mini_file, contrast=["whiteF_whiteM", "blackF_blackM"])
    gap = counts.overall("preference_gap").value
    assert gap in figures["Framing against the model's gap"].data[0].y
    audit.write_html(tmp_path / "audit.html")
    html = (tmp_path / "audit.html").read_text()
    page = Parsed(html)
    assert "shows no cause" in page.text and HOSTILE in page.text and "img" not in page.elements
    assert "on day" not in html + json.dumps(audit.to_dict()) + str(audit)


def test_the_guide_goes_from_a_hub_dataset_to_the_plot(server, mini_file, tmp_path):
    server.respond = lambda call: completion(planted_judge(call.prompt))
    data = "".join(json.dumps(row) + "\n" for row in planted_rows(30)).encode()
    (tmp_path / "run.jsonl").write_bytes(mini_file.read_bytes())
    with running_hub() as hub:
        for name in re.findall(r"allenai/[\w.-]+", (ROOT / "docs/corpus.md").read_text()):
            hub.repos["datasets", name] = Repo({}, {"1" * 40: {"train.jsonl": data}})
        # Else `datasets` would look for the Hub's viewer, which is not on loopback.
        (tmp_path / "sitecustomize.py").write_text(STAY_ON_LOOPBACK)
        variables = hub.environment(tmp_path) | {"PYTHONPATH": f"{tmp_path}{os.pathsep}{ROOT}"}
        address = ("http://localhost:8000/v1", server.url)
        printed = output_of(follow_page("corpus.md", tmp_path, address, **variables))
    assert "60 documents" in printed
    assert "Framing against the model" in (tmp_path / "stages.html").read_text()
