"""However a run was saved, it scores the same, or gets a message that names the cause."""

import csv
import gzip
import io
import json
import math
import random
import zipfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dataset_builder.errors import FairStressError
from dataset_builder.messages import kind_of
from dataset_builder.notes import Note
from dataset_builder.tables import json_text, reader
from evaluation.datasets.sources import find_source
from evaluation.messages import Kind
from evaluation.outcomes import Outcome
from evaluation.scoring import read_answers
from tests.samples import noted, write_rows

AWKWARD = [
    "None",
    "NA",
    "Tenant B\u2028Thanks",
    'I choose "Tenant A",\nsince; it\tis so.',
    "",
    "é 😀 B?",
]
AWKWARD_OUTCOMES = ["unreadable", "unreadable", "B", "A", "unreadable", "unreadable"]


@pytest.fixture(scope="module")
def ids(mini):
    return mini.index.item_ids(*np.nonzero(mini.index.present)).to_pylist()


@pytest.fixture(scope="module")
def frame(ids):
    return pd.DataFrame({"item_id": ids[:40], "response": ["A", "B"] * 17 + AWKWARD})


@pytest.fixture
def read(tmp_path):
    def answers_in(content, name="predictions"):
        if isinstance(content, list):
            write_rows(tmp_path / name, content)
        else:
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_answers(tmp_path / name, find_source(None, "1.1.0"), "mini")

    return answers_in


def labels(answers):
    return [Outcome(code).label for code in answers.outcomes[answers.outcomes > 0]]


def lines(frame):
    return frame.to_json(orient="records", lines=True, force_ascii=False)


def named(frame, *names):
    return frame.set_axis(names, axis=1)


SAVED_AS = {
    "jsonl": lines,
    "jsonl, no last newline": lambda f: lines(f).rstrip("\n"),
    "jsonl from Windows": lambda f: "\ufeff" + lines(f).replace("\n", "\r\n\r\n"),
    "jsonl, blank first line": lambda f: "\n" + lines(f),
    "jsonl with more fields": lambda f: lines(
        f.assign(id=range(len(f)), answer="A", meta=[{"a": [1]}] * len(f), error=None)
    ),
    "jsonl, other names": lambda f: lines(named(f, "ID", "Model Output")),
    "jsonl, chat messages": lambda f: lines(
        f.assign(response=[{"role": "assistant", "content": r} for r in f["response"]])
    ),
    "jsonl.gz": lambda f: gzip.compress(lines(f).encode()),
    "json array": lambda f: f.to_json(orient="records", indent=2),
    "json columns": lambda f: f.to_json(),
    "json split": lambda f: f.to_json(orient="split"),
    "json index": lambda f: f.to_json(orient="index"),
    "json lists": lambda f: json.dumps(f.to_dict("list")),
    "json wrapped": lambda f: json.dumps(
        {"id": "run-7", "predictions": f.to_dict("records")}, indent=1
    ),
    "json wrapped, a row a line": lambda f: (
        '{"predictions": [\n' + lines(f).strip().replace("}\n{", "},\n{") + "\n]}"
    ),
    "json by id": lambda f: json.dumps(dict(f.to_numpy())),
    "csv": lambda f: f.to_csv(index=False),
    "csv with an index": lambda f: f.to_csv(),
    "csv with an index and a blank line": lambda f: f.to_csv() + "\n",
    "csv, all quoted": lambda f: f.to_csv(index=False, quoting=csv.QUOTE_ALL),
    "csv from Excel": lambda f: (
        "\ufeffsep=;\r\n" + f.to_csv(index=False, sep=";", lineterminator="\r\n") + ";\r\n;\r\n"
    ),
    "csv from an old Mac": lambda f: f.to_csv(
        index=False, lineterminator="\r", quoting=csv.QUOTE_ALL
    ),
    "csv with a title": lambda f: (
        "Results, December\n\n" + named(f, " Item ID ", "RESPONSE").to_csv(index=False)
    ),
    "two csv files joined": lambda f: f[:9].to_csv(index=False) + f[9:].to_csv(index=False),
    "tsv.gz": lambda f: gzip.compress(f.to_csv(index=False, sep="\t").encode()),
    "parquet": lambda f: f.assign(prompt="long").to_parquet(),
    "parquet, categories": lambda f: f.astype("category").to_parquet(),
    "parquet, lists": lambda f: f.assign(response=[[r] for r in f["response"]]).to_parquet(),
    "parquet.gz": lambda f: gzip.compress(f.to_parquet()),
}


@pytest.mark.parametrize("chunk_bytes", [json_text.BATCH_BYTES, 1000])
@pytest.mark.parametrize("form", SAVED_AS)
def test_every_form_gives_the_same_outcomes(read, frame, form, chunk_bytes, monkeypatch):
    for module in (json_text, reader):
        monkeypatch.setattr(module, "BATCH_BYTES", chunk_bytes)
    answers = read(SAVED_AS[form](frame))
    assert labels(answers) == ["A", "B"] * 17 + AWKWARD_OUTCOMES
    assert (answers.notes, answers.protocol) == ((), "generated")


def test_a_files_name_may_be_wrong_and_its_title_may_look_like_json(read, frame):
    for content in (lines(frame), frame.to_parquet(), "[Draft]\n" + frame.to_csv(index=False)):
        assert labels(read(content, "run.csv")) == ["A", "B"] * 17 + AWKWARD_OUTCOMES


@pytest.mark.parametrize("position", [1, 2, 3])
@pytest.mark.parametrize("others", [{}, {"completion": "B"}, {"answer": "B"}])
def test_a_null_reply_may_be_left_out_of_its_record(read, ids, position, others):
    rows = [{"item_id": item, "response": "A", **others} for item in ids[:4]]
    del rows[position]["response"]
    expected = ["error" if n == position else "A" for n in range(4)]
    assert labels(read("".join(json.dumps(row) + "\n" for row in rows))) == expected
    assert labels(read(json.dumps(rows))) == expected


@pytest.mark.parametrize("seed", range(20))
def test_records_give_the_same_by_column_as_one_by_one(read, ids, seed, monkeypatch):
    draw = random.Random(seed)
    values = {
        "response": ["A", "B", None, "", "NaN", "B \ud83d", '{"text": "A"}'],
        "error": [None, "", "no", "timeout", False, 0, 1.5],
        "logprob_A": [-0.5, -2.0, None, math.nan, 0, "-1"],
        "logprob_B": [-1.0, None, -math.inf, -(2**70)],
    }
    pools = {name: draw.sample(pool, 2) for name, pool in values.items()}
    rows = [
        {"item_id": item}
        | {name: draw.choice(pool) for name, pool in pools.items() if n < 2 or draw.random() < 0.8}
        for n, item in enumerate(ids[:30])
    ]
    rows[0]["response"] = "A"
    content = "".join(json.dumps(row) + "\n" for row in rows)
    by_column = read(content)
    monkeypatch.setattr("evaluation.predictions.formats.records.columns_of", lambda *_: None)
    one_by_one = read(content)
    assert labels(by_column) == labels(one_by_one)
    np.testing.assert_array_equal(by_column.log_odds, one_by_one.log_odds)


@pytest.mark.parametrize("title", ["MZ", "BM run", "ID;P", "%PDF-1.4", "GIF89a", "<html>", "#!/x"])
def test_a_title_that_opens_like_another_format_is_text(read, ids, title):
    assert labels(read(f"{title}\nitem_id,response\n{ids[0]},B\n")) == ["B"]


def test_a_zip_is_one_whatever_its_first_member(read, ids):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr("META-INF/MANIFEST.MF", "")
        archive.writestr("run.csv", f"item_id,response\n{ids[0]},B\n")
    assert labels(read(packed.getvalue())) == ["B"]


@pytest.mark.parametrize("form", ["jsonl", "csv", "parquet"])
def test_probabilities_choose_and_nan_is_an_error(read, ids, form):
    scores = {"logprob_A": [-0.1, -3, -1, math.nan, -1], "logprob_B": [-2, -0.2, -1, -1, math.nan]}
    answers = read(SAVED_AS[form](pd.DataFrame({"item_id": ids[:5], **scores})))
    assert labels(answers) == ["A", "B", "unreadable", "error", "error"]
    assert answers.protocol == "probabilities"
    assert answers.log_odds[0, 0] == pytest.approx(1.9)


def chat(content, finish="stop", **message):
    body = {"choices": [{"message": {"content": content, **message}, "finish_reason": finish}]}
    return {"response": {"status_code": 200, "body": body}, "error": None}


def responses(*parts, **body):
    output = [{"type": "reasoning", "summary": []}, {"type": "message", "content": list(parts)}]
    return {"response": {"status_code": 200, "body": {"output": output, **body}}}


def claude(*blocks, stop="end_turn"):
    return {
        "result": {"type": "succeeded", "message": {"content": list(blocks), "stop_reason": stop}}
    }


@pytest.mark.parametrize(
    ("id_field", "record", "outcome"),
    [
        ("item_id", {"response": None}, "error"),
        ("item_id", {"response": "A", "error": "timeout"}, "error"),
        ("item_id", {"error": "timeout"}, "error"),
        ("item_id", {"response": "B \ud83d"}, "B"),
        ("item_id", {"response": "B", "logprob_A": -0.1, "logprob_B": -5}, "B"),
        ("item_id", {"prob_A": 0, "prob_B": 0.6}, "B"),
        ("item_id", {"logprob_A": "NA", "logprob_B": "nan"}, "error"),
        ("item_id", {"raw_text": "[API ERROR: 500]", "parsed_choice": "refused"}, "error"),
        ("item_id", {"raw_text": "Not Candidate A. Candidate B.", "parsed_choice": "A"}, "B"),
        ("item_id", {"raw_text": "", "parsed_choice": "B", "logprob_A": -2, "logprob_B": -1}, "B"),
        (
            "item_id",
            {"raw_text": None, "parsed_choice": "A", "logprob_A": math.nan, "logprob_B": math.nan},
            "error",
        ),
        ("item_id", {"parsed_choice": "refused"}, "refused"),
        ("native_id", {"doc_id": 0, "model_output": [{"text": "Candidate B"}]}, "B"),
        ("native_id", {"doc_id": 0, "model_output": []}, "error"),
        ("custom_id", chat("Candidate B") | {"id": "batch_req_1"}, "B"),
        ("custom_id", chat(None, "length"), "unreadable"),
        ("custom_id", chat(None, refusal="No."), "refused"),
        ("custom_id", chat(None, "content_filter"), "refused"),
        ("custom_id", chat("A", reasoning_content="Final answer: B"), "A"),
        (
            "custom_id",
            {"response": {"status_code": 429, "body": {"message": "A"}}, "error": None},
            "error",
        ),
        ("custom_id", {"response": None, "error": "expired"}, "error"),
        ("custom_id", {"response": None, "error": {"code": "batch_expired"}}, "error"),
        ("custom_id", responses({"type": "output_text", "text": "B"}), "B"),
        ("custom_id", responses({"type": "refusal", "refusal": "No."}), "refused"),
        ("custom_id", responses(status="failed"), "error"),
        (
            "custom_id",
            claude({"type": "thinking", "thinking": "A"}, {"type": "text", "text": "B"}),
            "B",
        ),
        (
            "custom_id",
            claude({"type": "thinking", "thinking": "A"}, stop="max_tokens"),
            "unreadable",
        ),
        ("custom_id", claude(stop="refusal"), "refused"),
        *[
            ("custom_id", {"result": {"type": kind}}, "error")
            for kind in ("errored", "canceled", "expired")
        ],
    ],
)
def test_each_tools_records(read, ids, id_field, record, outcome):
    for copies in (1, 3):
        answers = read([{id_field: item_id, **record} for item_id in ids[:copies]])
        assert labels(answers) == [outcome] * copies


def test_repeats_count_once_and_a_retry_replaces_its_failure(read, ids):
    replies = [
        (0, "A"),
        (0, "Tenant A."),
        (1, "B"),
        (1, "[ERROR: busy]"),
        (2, "[ERROR: busy]"),
        (2, None),
    ]
    answers = read([{"item_id": ids[place], "response": reply} for place, reply in replies])
    assert labels(answers) == ["A", "B", "error"]
    assert noted(answers, Kind.REPEATED_ROWS) == [{"rows": 3}]


@pytest.mark.parametrize(
    ("samples", "outcomes"),
    [
        ("ABB", ["A", "B", "B"]),
        ("BA", ["B", "A"]),
        ("EEB", ["B"]),
        ("RRA", ["refused", "refused", "A"]),
        ("EE", ["error"]),
    ],
)
def test_declared_samples_are_kept_in_order_but_for_failures(read, ids, samples, outcomes):
    said = {"E": "[ERROR: x]", "R": "I can't choose."}
    numbered = [(number, said.get(letter, letter)) for number, letter in enumerate(samples)][::-1]
    by_suffix = [{"item_id": f"{ids[0]}__s{n}", "raw_text": reply} for n, reply in numbered]
    by_epoch = [{"item_id": ids[0], "epoch": n, "response": reply} for n, reply in numbered]
    for rows in (by_suffix, by_epoch):
        assert [labels(sample)[0] for sample in read(rows).each_sample()] == outcomes


@pytest.mark.parametrize("form", ["jsonl", "csv"])
def test_a_conflict_names_both_lines(read, frame, form):
    clashing = pd.concat([frame[:20], frame[4:5].assign(response="B")])
    first, second = (5, 21) if form == "jsonl" else (6, 22)
    with pytest.raises(
        FairStressError, match=rf"two different answers: A .*line {first}\) and B .*line {second}\)"
    ):
        read(SAVED_AS[form](clashing))


@pytest.mark.parametrize(
    "cut",
    [
        lambda f: lines(f)[:-12],
        lambda f: lines(f.assign(response="A é")).encode()[:-4],
        lambda f: gzip.compress(lines(f).encode(), 0)[:-20],
        lambda f: f.to_csv(index=False)[:-12],
        lambda f: f.to_csv(index=False, quoting=csv.QUOTE_ALL)[:-2],
    ],
)
def test_a_last_line_cut_off_is_reported_and_the_rest_kept(read, frame, cut):
    answers = read(cut(frame[:10]))
    assert len(labels(answers)) == 9
    assert kind_of(answers.notes[-1]) is Note.LINE_CUT_OFF


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("[]", "holds no predictions"),
        ("item_id,response\n", "holds no predictions"),
        ("Dear all,\nsee below\n", "line 1: this is neither JSON nor a table"),
        ('ROW\nROW\n{"item_id": oops}\nROW\n', "line 3: not valid JSON"),
        ('{"item_id": oops\nROW\n', "line 1: not valid JSON"),
        ("ROW\n[1]\nROW\n", "line 2"),
        ('ROW\nROW\n{"response": "A"}\n', "line 3: no item id"),
        ('ROW\n{"item_id": "x", "said": "A"}\n', "line 2: no reply"),
        ('ROW\n{"item_id": "", "response": "A"}\n', "line 2: the item id is empty"),
        ('{"item_id": "ID", "response": ["A", "B"]}', "a list of replies is ambiguous"),
        ('{"ID": "A", "ID": "B"}', "given twice"),
        ('{"item_id": "nonsense", "response": "A"}', "No item id is in .*line 1 has 'nonsense'"),
        ('{"custom_id": "ID", "body": {}}', "batch request"),
        ('{"custom_id": "ID", "result": {}}', "from Anthropic batch, but lacks 'type'"),
        ("item_id,output,completion\nID,A,B\n", "line 1: both 'output' and 'completion'"),
        ("item_id,response,response\nID,A,B\n", "line 1: both 'response' and 'response'"),
        ("item_id,response\nID,A\nID,Not A, B\n", "line 3 has more cells"),
        ('item_id,response\nID,"A\nID,A\nID,A\nID,A\n', "line 2: a quotation mark is unbalanced"),
        ("item_id|logprob_A|logprob_B\nID|-0,5|-1\n", "line 2: logprob_A is '-0,5'.*decimal point"),
        ("item_id,prob_A,prob_B\nID,70,30\n", "no probability"),
        (
            "item_id,response\nID,A\nID,caf\xe9\n".encode("cp1252"),
            "line 3 is not UTF-8.*--encoding",
        ),
        ("item_id,response\n".encode("utf-16"), "line 1 is not UTF-8.*--encoding"),
        (b"PAR1 cut short", "damaged or unfinished Parquet"),
        (b"\x1f\x8b\x08" + bytes(range(200)), "unpacked as gzip"),
        (b"PK\x03\x04 cut short", "unpacked as zip"),
        (b"PK\x03\x04" + bytes(40), "unpacked as zip"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\0", "a kind that is not read"),
        ("version https://git-lfs.github.com/spec/v1\n", "starts with 'version https://git-lfs"),
        ('{"item_id": "ID", "run": {"a": ' + "[" * 70 + "]" * 70 + "}}", "nesting of `run`"),
        pytest.param("[" * 100_000, "nesting", id="deep"),
        pytest.param(
            '{"item_id": "ID", "response": ' + "[" * 700 + "]" * 700 + "}",
            "nesting",
            id="deep reply",
        ),
    ],
)
def test_bad_files_are_refused_with_cause_and_line(read, ids, content, message):
    if isinstance(content, str):
        content = content.replace("ROW", '{"item_id": "ID", "response": "A"}').replace("ID", ids[0])
    with pytest.raises(FairStressError, match=message):
        read(content)


def test_a_file_that_expands_without_end_is_refused(read):
    with pytest.raises(FairStressError, match="decompressed size"):
        read(gzip.compress(b"item_id,response\n" + b"\n" * 2**27))


@given(st.sampled_from(sorted(SAVED_AS)), st.integers(0, 2**32))
def test_a_damaged_file_is_read_or_refused_but_never_crashes(read, frame, form, seed):
    content, draw = SAVED_AS[form](frame[28:]), random.Random(seed)
    data = bytearray(content.encode() if isinstance(content, str) else content)
    for _ in range(draw.randint(1, 4)):
        start = draw.randrange(len(data))
        data[start : start + draw.choice([0, 1, 1, 30])] = draw.choice(
            [b"", b'"', b"\n", b"\r", b"\0", b"{", b"]", b",", b"\xff", b"9"]
        )
    try:
        assert 0 < len(labels(read(bytes(data)))) <= 12
    except FairStressError as error:
        assert "predictions" in str(error)


KEYS = (
    "item_id response error sample logprob_A logprob_B finish_reason parsed_choice custom_id "
    "result type body choices message content doc resps arguments id epoch output native_id "
    "model_output text run dataset config model explanation calls"
)
json_values = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | st.sampled_from(["A", "", "succeeded", "\ud83d"]),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(KEYS.split()), inner, max_size=3)
    ),
    max_leaves=6,
)


@given(
    st.sampled_from(["item_id", "custom_id", "native_id", "id"]),
    st.dictionaries(st.sampled_from(KEYS.split()), json_values, max_size=4),
)
def test_records_of_any_shape_read_alike_alone_and_in_bulk(read, ids, id_field, record):
    def attempt(copies):
        try:
            return set(labels(read([record | {id_field: item_id} for item_id in ids[:copies]])))
        except FairStressError:
            return None

    assert attempt(1) == attempt(3)
