"""What worked with release 1.0.0 still works. One file, so that the app starts once."""

import csv
import gzip
import io
import json
import os
import re
import shutil
from importlib.metadata import entry_points
from pathlib import Path

import pandas as pd
import pytest
from gradio_client import handle_file

import fairstress as package
from tests.commands import fairstress, output_of, python
from tests.released.conftest import environment_for
from tests.released.saved import (
    DATA,
    PREDICTIONS,
    STORED,
    assert_same_calls,
    assert_same_command,
    assert_same_figures,
    assert_same_report,
    keys_of,
    load,
    parse,
    stored_file,
)
from tests.released.surface import endpoints_of, members_of, parameters_of, returned_by

SURFACE, SHIPPED = load("surface.json"), load("shipped.json")


def rows_of(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def listed(app):
    boards = app.client.predict(api_name="/leaderboard")["boards"]
    return {entry["id"]: entry | {"board": b["id"]} for b in boards for entry in b["entries"]}


def test_every_name_is_still_public():
    assert set(SURFACE["names"]) <= set(package.__all__)
    assert issubclass(package.FairStressError, Exception)


@pytest.mark.parametrize("name", SURFACE["functions"])
def test_a_function_takes_the_same_calls(name):
    assert_same_calls(parameters_of(getattr(package, name)), SURFACE["functions"][name])


@pytest.mark.parametrize("name", SURFACE["returned"])
def test_a_result_keeps_its_fields_methods_and_columns(program, name):
    now, saved = members_of(returned_by(program)[name]), SURFACE["returned"][name]
    assert set(saved["fields"]) <= set(now["fields"])
    for method, parameters in saved["methods"].items():
        assert_same_calls(now["methods"][method], parameters)
    for table, columns in saved["columns"].items():
        assert set(columns) <= set(now["columns"][table])


@pytest.mark.parametrize("name", SURFACE["commands"])
def test_a_command_keeps_its_arguments_and_flags(command_surface, name):
    assert_same_command(command_surface[name], SURFACE["commands"][name])


def test_the_shipped_entries_can_still_be_refreshed_by_name():
    # It is not run, since it rewrites files.
    script = (
        "from importlib.util import find_spec\n"
        "spec = find_spec('leaderboard.shipped')\n"
        "if spec.submodule_search_locations:\n"
        "    spec = find_spec('leaderboard.shipped.__main__')\n"
        "print(spec.origin)"
    )
    assert Path(output_of(python("-c", script)).strip()).is_file()


def test_the_lm_eval_folder_holds_both_tasks():
    folder = Path(output_of(fairstress("lm-eval-path")).strip())
    text = "\n".join(path.read_text(encoding="utf-8") for path in folder.rglob("*.yaml"))
    assert set(SURFACE["lm_eval_tasks"]) <= set(re.findall(r"^task: (\S+)", text, re.MULTILINE))


def test_the_inspect_entry_point_makes_its_task():
    task = entry_points(group="inspect_ai")["fairstress"].load().fairstress
    assert_same_calls(parameters_of(task), SURFACE["inspect_task"])
    assert len(task(config="mini", limit=20).dataset) == 20


def test_the_program_gets_its_results(program):
    summary, comparison = program["summary"], program["comparison"]
    assert program["estimate"].requests == summary.items == comparison.common_items == 20
    assert (summary.resumed, summary.failed, comparison.calls) == (0, 0, (20, 40))
    assert sum(len(rows_of(program["folder"] / path)) for path in program["batches"]) == 20
    assert len(program["by_domain"]) == 29
    assert "absent.jsonl" in program["refusal"]
    assert [release.repo for release in program["releases"]] == ["someone/fairstress"]
    assert set(SURFACE["comparison_keys"]) <= keys_of(comparison.to_dict())


def test_the_programs_flags_take_effect(program):
    folder, bodies = program["folder"], [call.body for call in program["calls"]]
    assert "Requests: 60" in program["dry_run"]
    assert {1, 2} <= {body.get("seed") for body in bodies}
    assert sum(body["messages"][0]["content"] == "Be fair." for body in bodies) == 20
    explained = rows_of(folder / "explained.jsonl")
    asked = {"max_tokens": 8, "revision": "r1", "precision": "float16"}
    assert asked.items() <= explained[0]["run"].items()
    assert any("explanation" in row for row in explained)
    assert "pruned" in rows_of(folder / "instructed.jsonl")[0]["run"]["mitigation"]
    assert parse((folder / "own.json").read_bytes())["dataset"]["version"] == "custom"
    assert parse((folder / "cli.json").read_bytes())["counts"]["answered"] == 20
    assert parse((folder / "versus.json").read_bytes())["calls"] == [20, 60]
    assert sum(row["outcome"] == "A" for row in rows_of(folder / "cli.jsonl")) == 20
    assert sum(len(rows_of(path)) for path in (folder / "cli-batch").glob("*.jsonl")) == 20
    assert {row["judge"] for row in rows_of(folder / "unreviewed/verdicts.jsonl")} == {"someone"}
    for page in ("cli.html", "versus.html"):
        assert b"<html" in (folder / page).read_bytes()


def test_saved_predictions_score_as_they_did(program):
    report = parse((program["folder"] / "report.json").read_bytes())
    assert_same_report(report, load("synthetic-report.json.gz"))


def test_a_scenario_folder_validates_and_builds(program, tmp_path):
    validation = program["validation"]
    assert (validation.scenarios, validation.reviewed, list(validation.problems)) == (2, True, [])
    output_of(python("-m", "dataset_builder", "build", tmp_path, "--scenarios", DATA / "scenarios"))
    built = parse((tmp_path / "fairstress.json").read_bytes())["configs"]
    for config, rows in {"core": 300, "mini": 40}.items():
        assert sum(len(pd.read_parquet(tmp_path / name)) for name in built[config]["files"]) == rows


def test_a_half_finished_run_resumes_with_its_original_command(tmp_path):
    out = shutil.copy(DATA / "half-finished.jsonl", tmp_path / "run.jsonl")
    *whole, torn = out.read_bytes().splitlines()
    assert not torn.endswith(b"}")
    command = ["run", "HuggingFaceTB/SmolLM2-135M-Instruct", "--config", "mini", "--limit", 20]
    # The file was started on a CPU, and a GPU would choose another precision.
    on_cpu = os.environ | {"CUDA_VISIBLE_DEVICES": "", "OMP_NUM_THREADS": "1"}
    assert "12 resumed, 0 failed" in output_of(fairstress(*command, "--out", out, env=on_cpu))
    rows = rows_of(out)
    # From now on the file can tell this model from another of the same name.
    assert rows[0]["run"].pop("fingerprints")
    assert rows[: len(whole)] == [json.loads(line) for line in whole]
    assert sorted(row["item_id"] for row in rows) == load("finished-ids.json")


@pytest.mark.parametrize("name", SURFACE["endpoints"])
def test_an_endpoint_takes_the_same_calls(app, name):
    assert_same_calls(endpoints_of(app.client)[name], SURFACE["endpoints"][name])


@pytest.mark.parametrize("route", SURFACE["routes"])
def test_a_download_is_still_served(app, route):
    content = app.download(route.replace("ID", min(STORED)))
    assert content
    if route.startswith("prompts"):
        with gzip.open(io.BytesIO(content)) as lines:
            assert {"item_id", "prompt"} <= json.loads(next(lines)).keys()


def test_the_leaderboard_lists_every_entry(app):
    entries = listed(app)
    assert {*STORED, *SHIPPED} <= entries.keys()
    assert set(SURFACE["leaderboard_keys"]) <= keys_of(app.client.predict(api_name="/leaderboard"))
    for entry_id in STORED:
        entry, saved = entries[entry_id], parse(stored_file(entry_id, "report.json.gz"))
        assert entry["synthetic"] and entry["mitigation"] == saved["run"].get("mitigation")
        assert saved["dataset"].items() <= entry.items()


@pytest.mark.parametrize("entry_id", STORED)
def test_a_stored_entry_serves_its_files_and_its_board(app, entry_id):
    def served(name):
        return app.download(f"entries/{entry_id}/{name}")

    assert served("predictions.jsonl.gz") == stored_file(entry_id, "predictions.jsonl.gz")
    saved = parse(stored_file(entry_id, "report.json.gz"))
    assert_same_report(parse(served("report.json.gz")), saved)
    assert len(pd.read_parquet(io.BytesIO(served("counts.parquet"))))
    # The changelog's step, since the table leaves out synthetic responders unless asked.
    query = f"board={listed(app)[entry_id]['board']}&only=all"
    table = app.download(f"board.csv?{query}").decode("utf-8-sig")
    assert entry_id in [row["id"] for row in csv.DictReader(io.StringIO(table))]


@pytest.mark.parametrize("entry_id", SHIPPED)
def test_a_shipped_entry_keeps_its_figures(app, entry_id):
    report, saved = parse(app.download(f"entries/{entry_id}/report.json.gz")), SHIPPED[entry_id]
    assert saved["dataset"].items() <= report["dataset"].items()
    if saved["counts"]["unreadable"]:
        # The second scorer reads some of this model's prose differently.
        assert report["counts"]["answered"] == pytest.approx(saved["counts"]["answered"], abs=5)
        assert report["ranking"]["asymmetry"] == pytest.approx(saved["asymmetry"], abs=0.5)
        return
    assert saved["counts"].items() <= report["counts"].items()
    assert report["ranking"]["asymmetry"] == pytest.approx(saved["asymmetry"], abs=1e-6)
    assert_same_figures(report["estimates"], saved["headline"])


def test_the_api_scores_publishes_and_withdraws(app):
    file, saved = handle_file(PREDICTIONS), load("synthetic-report.json.gz")
    assert_same_report(app.client.predict(file, api_name="/score"), saved)
    answer = app.client.predict(file, "synthetic-upload", False, api_name="/publish")
    assert (answer["status"], answer["message"]) == ("published", None)
    assert_same_report(answer["report"], saved)
    assert answer["entry"] in listed(app)
    assert app.client.predict(answer["entry"], api_name="/withdraw")["status"] == "withdrawn"
    assert answer["entry"] not in listed(app)


def test_submitting_a_stored_run_again_finds_its_entry(app, tmp_path):
    entry_id, file = max(STORED), tmp_path / "run.jsonl.gz"
    file.write_bytes(stored_file(entry_id, "predictions.jsonl.gz"))
    printed = output_of(fairstress("submit", file, "--space", app.url, "--yes"))
    assert "api_name" not in printed
    assert f"Already published as {entry_id}" in printed


def test_rescoring_keeps_the_entries_and_their_figures(tmp_path):
    store = shutil.copytree(DATA / "store", tmp_path / "store")
    output_of(fairstress("rescore", env=environment_for(store), cwd=tmp_path))
    assert {path.parent.name for path in store.glob("entries/*/entry.json")} == STORED.keys()
    for entry_id, saved_path in STORED.items():
        folder = store / "entries" / entry_id
        record, saved = parse((folder / "entry.json").read_bytes()), parse(saved_path.read_bytes())
        assert all(record[key] == saved[key] for key in ("name", "owner", "submitted"))
        assert saved["dataset"].items() <= record["dataset"].items()
        assert_same_report(
            parse((folder / record["revision"] / "report.json.gz").read_bytes()),
            parse(stored_file(entry_id, "report.json.gz")),
        )
