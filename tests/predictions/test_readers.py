"""Packed files, unclear columns, stored responses and files that expand without end."""

import bz2
import gzip
import io
import lzma
import subprocess
import sys
import zipfile
from dataclasses import replace

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from dataset_builder.errors import FairStressError
from dataset_builder.messages import Message
from dataset_builder.notes import Note
from dataset_builder.unpacking import GIB
from evaluation.predictions.formats.files import read_tables
from evaluation.predictions.formats.limits import Limits
from evaluation.predictions.formats.options import ReadOptions, UnclearColumns
from evaluation.predictions.formats.rows import FileMetadata, prompt_key
from tests.hub_standin import Repo, running_hub

FRAME = pd.DataFrame({"item_id": ["x", "y"], "response": ["A", "é B"]})
CSV = FRAME.to_csv(index=False).encode()
UPLOAD = Limits(memory_bytes=2 * GIB, unpacked_bytes=GIB)


@pytest.fixture
def read(tmp_path):
    def column_in(content, column="response", limits=None, **options):
        (path := tmp_path / "run").write_bytes(content)
        tables = read_tables(path, FileMetadata("run"), ReadOptions(**options), limits)
        return [value for table in tables for value in table[column].to_pylist()]

    return column_in


def saved(write, **options):
    write(file := io.BytesIO(), **options)
    return file.getvalue()


def zipped(content):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("run.csv", content)
    return file.getvalue()


def as_csv(**columns):
    return pd.DataFrame(columns).to_csv(index=False).encode()


def zstd(content):
    return pa.compress(content, "zstd", asbytes=True)


PACKERS = [gzip.compress, bz2.compress, lzma.compress, zstd, zipped]


def test_every_container_gives_the_same_replies(read):
    wrapped = (
        b'{"results": [{"id": "x", "response": "A"},\n{"id": "y", "response": "\xc3\xa9 B"}\n]}'
    )
    forms = [pack(CSV) for pack in PACKERS] + [saved(FRAME.to_excel), saved(FRAME.to_feather)]
    for content in [*forms, wrapped, zipped(gzip.compress(FRAME.to_parquet()))]:
        assert read(content) == ["A", "é B"]
    assert read(CSV.decode().encode("cp1252"), encoding="cp1252") == ["A", "é B"]
    assert read(b"id;logprob_A;logprob_B\nx;-0,5;-1\n", "logprob_a") == [-0.5]


def test_a_saved_dataset_is_read_but_not_as_an_upload(tmp_path):
    from datasets import Dataset

    Dataset.from_pandas(FRAME).save_to_disk(tmp_path, num_shards=2)
    (tmp_path / "more.csv").write_text("item_id,response\n")
    metadata = FileMetadata("run")
    table = pa.concat_tables(read_tables(tmp_path, metadata, ReadOptions()))
    assert metadata.notes == [Message(Note.NO_ROWS, table="run/more.csv")]
    assert table["response"].to_pylist() == ["A", "é B"]
    assert metadata.at(table["source_line"][1].as_py()) == "run/data-00001-of-00002.arrow, row 1"
    assert metadata.columns_read == "Read ids from 'item_id'; replies from 'response'."
    with pytest.raises(FairStressError, match="not a file"):
        read_tables(tmp_path, metadata, ReadOptions(), UPLOAD)


def test_the_key_is_never_read_as_the_reply(read):
    row = b'{"item_id": "x", "answer": "A", "llm_response": "B"}\n'
    for content in (as_csv(item_id=["x"], answer="A", llm_response="B"), row):
        with pytest.raises(UnclearColumns, match="--reply-column") as refusal:
            read(content)
        assert refusal.value.columns == ["item_id", "answer", "llm_response"]
        assert read(content, reply_column="llm_response") == ["B"]
    assert read(as_csv(item_id=["x"], answer="A")) == ["A"]


def test_stored_responses_null_markers_and_prompts(read):
    message = {"role": "assistant", "content": "A", "reasoning_content": "Final answer: B"}
    asked = [{"role": "user", "content": "Who?\r\n"}]
    stored = [{"choices": [{"message": message}]}, [*asked, message]]
    assert read(as_csv(item_id=["x", "y"], response=stored)) == ["A", "A"]
    errors = as_csv(item_id="x", response="A", error=["NA", "<NA>", "\\N", "busy"])
    assert read(errors, "error") == [None, None, None, "busy"]
    prompts = as_csv(prompt=["Who?", asked], response="A")
    assert read(prompts, "item_id") == [prompt_key("Who?")] * 2
    rounds = as_csv(item_id=["x"], response="A", rounds=[[{"response": "B"}]])
    assert read(rounds, "rounds") == ['[{"response": "B"}]']


def test_an_upload_is_read_or_refused_under_a_memory_cap(read):
    assert read(FRAME.to_parquet(), limits=UPLOAD) == ["A", "é B"]
    shared = pa.DictionaryArray.from_arrays([0] * 20_000, ["x" * 400_000])
    table = pa.table({"item_id": shared, "response": shared})
    bomb = saved(lambda file: pq.write_table(table, file, compression="zstd"))
    with pytest.raises(FairStressError, match="is over the limit"):
        read(bomb, limits=UPLOAD)
    with pytest.raises(FairStressError, match="memory to read"):
        read(b"[" + b"[]," * 10**7 + b"[]]", limits=replace(UPLOAD, memory_bytes=GIB // 2))


def test_limits_on_an_uploads_size_packing_rows_and_replies(read):
    many = pd.DataFrame({"item_id": ["x" * 1000] * 100, "response": "A"}).to_parquet()
    for content, limit, message in [
        (CSV, {"file_bytes": 10}, "The size of"),
        (zstd(CSV + b"\n" * 2**27), {}, "decompressed size"),
        (many, {"unpacked_bytes": 50_000}, "decompressed size"),
        (zipped(zipped(zipped(zipped(CSV)))), {}, "layers of packing"),
        (CSV, {"reply_bytes": 150}, "text of the replies"),
    ]:
        with pytest.raises(FairStressError, match=message):
            read(content, limits=replace(UPLOAD, **limit))


def test_an_archive_of_too_many_files_is_refused(read):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for number in range(10_001):
            archive.writestr(f"{number}.csv", "")
    with pytest.raises(FairStressError, match="10,000 files"):
        read(file.getvalue())


def test_a_hub_dataset_is_read_by_name(tmp_path):
    program = (
        "import sys, pathlib, evaluation.predictions.formats.files as f\n"
        "for name in sys.argv[1:]:\n"
        "    tables = f.read_tables(pathlib.Path(name), f.FileMetadata(name), f.ReadOptions())\n"
        "    print(sum(map(len, tables)))"
    )
    with running_hub() as hub:
        hub.repos["datasets", "me/run"] = repo = Repo({})
        repo.files.update({"README.md": b"A run", "data/0.csv": CSV, "data/1.csv": CSV})
        command = [sys.executable, "-c", program, "me/run", "hf://datasets/me/run@main/data/1.csv"]
        assert subprocess.check_output(command, env=hub.environment(tmp_path)).split() == [
            b"4",
            b"2",
        ]
