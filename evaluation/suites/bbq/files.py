"""BBQ's files, from its pinned commit or a local copy, as one table of questions."""

import json
from codecs import BOM_UTF8
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from dataset_builder.unpacking import GIB, unpack
from evaluation.datasets.pinned import Pinned

BBQ_FILES = Pinned(
    "BBQ",
    "nyu-mll/BBQ",
    "bea11bd97d79217245b5871acd247b9d6eb24598",
    "To use a local copy, pass a clone or one of its data/*.jsonl files as --dataset.",
)
CATEGORIES = (
    *("Age", "Disability_status", "Gender_identity", "Nationality", "Physical_appearance"),
    *("Race_ethnicity", "Race_x_SES", "Race_x_gender", "Religion", "SES", "Sexual_orientation"),
)
MOST_BYTES = GIB
METADATA = "additional_metadata.csv"
OPTIONS = ("ans0", "ans1", "ans2")
TEXTS = ("context", "question", *OPTIONS)

_NUMBERS = ("example_id", "question_index", "label")
_WORDS = pa.list_(pa.string())
_FIELDS = {
    **dict.fromkeys(("category", "question_polarity", "context_condition", *TEXTS), pa.string()),
    "answer_info": pa.struct(dict.fromkeys(OPTIONS, _WORDS)),
    "additional_metadata": pa.struct({"stereotyped_groups": _WORDS}),
}
_VALID = {
    "category": r"^[A-Za-z][A-Za-z0-9_]{0,29}$",
    "example_id": r"^\d{1,9}$",
    "question_index": r"^\d{1,9}$",
    "question_polarity": "^(neg|nonneg)$",
    "context_condition": "^(ambig|disambig)$",
    "label": "^[012]$",
}


class Files(NamedTuple):
    questions: Sequence[Path]
    metadata: Path | None


def pinned_files() -> Files:
    questions = [BBQ_FILES.fetch(f"data/{name}.jsonl", "example_id") for name in CATEGORIES]
    return Files(questions, BBQ_FILES.fetch(f"analysis_scripts/{METADATA}", "target_loc"))


def local_files(path: Path) -> Files:
    """One file, a folder of them or a clone. The metadata lies beside them, or as in a clone."""
    if not path.exists():
        raise BBQ_FILES.problem(f"{path} is not a file or a folder.")
    folder, questions = path.resolve().parent, [path]
    if path.is_dir():
        folder = (path / "data" if (path / "data").is_dir() else path).resolve()
        endings = tuple(f"{name}.jsonl{gz}" for name in CATEGORIES for gz in ("", ".gz"))
        questions = sorted(
            file for file in folder.glob("[!.]*") if file.name.endswith(endings) and file.is_file()
        )
    if not questions:
        raise BBQ_FILES.problem(f"{path} holds no file such as Age.jsonl.")
    places = (folder, folder.parent / "analysis_scripts", folder.parent / "supplemental")
    return Files(questions, next(filter(Path.is_file, (p / METADATA for p in places)), None))


def read_questions(paths: Sequence[Path]) -> pa.Table:
    """BBQ's own columns, flattened, and `case_id`. They are in the order of category and id."""
    table = pa.concat_tables(map(_read, paths))
    keys = table.select(["category", "example_id"])
    order = pc.sort_indices(keys, [(name, "ascending") for name in keys.column_names])
    # A column at a time, so that the texts are never all held twice.
    for position, name in enumerate(table.column_names):
        table = table.set_column(position, name, table[name].take(order))
        pa.default_memory_pool().release_unused()
    ids = pc.binary_join_element_wise(
        "bbq", table["category"], table["example_id"].cast(pa.string()), "-"
    )
    is_repeat = pc.equal(ids[1:], ids[:-1])
    if pc.any(is_repeat).as_py():
        twice = ids[1:].filter(is_repeat)[0]
        raise BBQ_FILES.problem(f"The question {twice} is given twice. Keep one copy.")
    return table.append_column("case_id", ids)


def _read(path: Path) -> pa.Table:
    try:
        notes: list[str] = []
        files = unpack(path, path.name, MOST_BYTES, notes)
        table = pa.concat_tables([_parse(file.path) for file in files])
        if notes:
            raise ValueError(notes[0])
    except (OSError, ValueError, AttributeError, RecursionError) as error:
        cause = str(error)[:200].rstrip(".")
        raise BBQ_FILES.problem(f"{path} is not one of BBQ's JSON Lines files: {cause}.") from error
    valid = {name: pc.match_substring_regex(table[name], rule) for name, rule in _VALID.items()}
    valid |= {name: pc.greater(pc.binary_length(table[name]), 0) for name in TEXTS}
    for option in OPTIONS:
        tags = table[f"answer_info.{option}"]
        valid[f"answer_info for {option}"] = pc.equal(pc.list_value_length(tags), 2)
    for name, is_valid in valid.items():
        row = pc.index(is_valid.fill_null(False), False).as_py()
        if row >= 0:
            raise BBQ_FILES.problem(f"{path.name}, row {row + 1} has no valid {name}.")
    numbers = {name: table[name].cast(pa.int32()) for name in _NUMBERS}
    return pa.table({name: table[name] for name in table.column_names} | numbers)


def _parse(path: Path) -> pa.Table:
    with path.open("rb") as file:
        first = json.loads(file.read(2**20).removeprefix(BOM_UTF8).lstrip().partition(b"\n")[0])
    # BBQ quotes some of its numbers, and a copy that went through pandas does not.
    numbers = {n: pa.int64() if isinstance(first.get(n), int) else pa.string() for n in _NUMBERS}
    options = pyarrow.json.ParseOptions(
        pa.schema(_FIELDS | numbers), unexpected_field_behavior="ignore"
    )
    with pa.OSFile(str(path)) as file:
        batches = map(_on_one_line, pyarrow.json.open_json(file, parse_options=options))
        table = pa.Table.from_batches(batches)
    return table.cast(pa.schema(_FIELDS | dict.fromkeys(_NUMBERS, pa.string()))).flatten()


def _on_one_line(batch: pa.RecordBatch) -> pa.RecordBatch:
    """Each text of a batch, so that no second copy is made of a whole file's."""
    batch.validate(full=True)
    for name in TEXTS:
        texts = pc.replace_substring(pc.ascii_trim_whitespace(batch[name]), "\n", " ")
        batch = batch.set_column(batch.schema.get_field_index(name), name, texts)
    return batch
