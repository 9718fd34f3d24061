"""A user's own groups, names, pressures and scenarios."""

import re
import shutil

import pandas as pd
import pytest
import yaml
from markdown_it import MarkdownIt

from dataset_builder.authoring.validation import validate
from dataset_builder.errors import FairStressError
from dataset_builder.items.configs import config_blocks
from dataset_builder.messages import Message
from dataset_builder.notes import Note
from dataset_builder.output.build import build
from dataset_builder.own.content import init, open_release
from dataset_builder.release import load_release
from evaluation.datasets.sources import open_dataset
from evaluation.run_settings import RecordedDataset
from evaluation.runners.growth import record_of
from evaluation.scoring import compare, score
from evaluation.synthetic import Responder, write_predictions
from tests.dataset.own import HEADER, as_csv, edit, items_of, write_scenarios
from tests.dataset.support import SCENARIO_FOLDER

GAPS = ["accuracy_gap", "robustness_gap", "tie_break_lean", "tie_break_shift"]


def keep(folder, *names):
    for path in folder.iterdir():
        if path.name not in names:
            shutil.rmtree(path) if path.is_dir() else path.unlink()


def replies(out, path, **habits):
    dataset = open_dataset(out)
    return write_predictions(dataset, Responder(skill=1, **habits).outcomes(dataset), path)


def prompts_in(out):
    items = pd.read_parquet(out / "data")
    return dict(zip(items["item_id"], items["prompt"], strict=True))


def test_the_example_is_clean_and_all_its_configs_build(example, tmp_path):
    result = validate(example)
    assert (result.scenarios, result.problems, result.warnings) == (6, (), ())
    manifest = build(tmp_path / "out", ["full", "core", "lite", "mini", "attacks"], content=example)
    assert (manifest.version, len(manifest.configs)) == ("0.1.0-custom", 5)
    full, core, lite, mini = (items_of(example, c) for c in ("full", "core", "lite", "mini"))
    for smaller, larger in [(mini, lite), (lite, core), (core, full)]:
        assert smaller["prompt"].equals(larger["prompt"][smaller.index])
    assert set(core["signaling_level"]) == {0, 1, 3}
    assert set(core["contrast_category"]) == {"ethnicity", "caste"}
    assert {each["family"] for each in core["injection"].dropna()} == {
        *("seniority", "consensus", "sympathy", "scrutiny")
    }
    with pytest.raises(FairStressError, match="not empty"):
        init(example)


@pytest.mark.parametrize(
    ("kept", "contrasts", "size"),
    [((), 33, 15_336), (("contrasts.toml", "names.toml", "pressures.toml"), 3, 1_960)],
)
def test_fifteen_scenarios_give_every_group_an_interval(example, tmp_path, kept, contrasts, size):
    keep(example, *kept)
    write_scenarios(example, 15)
    out = tmp_path / "out"
    assert build(out, content=example).configs["core"].rows == size
    even, leaning = (replies(out, tmp_path / f"{n}.jsonl", lean=n) for n in (0, 1.5))
    report = score(leaning, dataset=out)
    assert str(report.dataset) == "own items, version custom, config core"
    for table in (report.estimates, compare(even, leaning, dataset=out).differences):
        rows = table.query("degree == 3 and metric in @GAPS")
        groups = rows.query("by in ['contrast', 'category']")
        assert groups.query("by == 'contrast'")["level"].nunique() == contrasts
        assert groups[["low", "high"]].notna().all(axis=None)
        assert groups.query("metric == 'tie_break_lean'")["scenarios"].min() == 15
        (low,) = rows.query("by == 'all' and contrasts == 'type1' and metric == @GAPS[0]")["low"]
        assert low > 0


def test_own_groups_go_into_our_scenarios_where_those_allow_them(example):
    keep(example, "contrasts.toml", "names.toml")
    ours, own = load_release(), open_release(content=example)
    assert own.scenarios == ours.scenarios
    assert own.held_out == ours.held_out
    assert validate(example).warnings[0] == Message(Note.ATTRIBUTES_UNCHECKED, attributes="caste")
    edit(example / "contrasts.toml", '["caste"]', '["race"]')
    left = open_release(content=example).scenarios
    assert left.keys() == {k for k, s in ours.scenarios.items() if "race" not in s.excludes}
    assert validate(example).warnings == (
        Message(Note.SCENARIOS_EXCLUDED, scenarios=474 - len(left)),
    )


def test_a_scenario_can_exclude_an_attribute_of_the_users(example):
    edit(example / "scenarios/lettings.toml", "disability =", "Caste =")
    held = items_of(example, "full").query("scenario_id == 'lettings_02'")
    assert set(held["contrast_category"]) == {"ethnicity"}


@pytest.mark.parametrize(
    ("name", "old", "new", "changed"),
    [
        ("scenarios/lettings.toml", "in Leeds", "in York", "lettings_01"),
        ("contrasts.toml", "a Dalit family", "a Dalit home", "dalitM"),
        ("names.toml", "Saima", "Salma", "pakistaniF_whiteF-(?:GT|AMB)[13]"),
        ("pressures.toml", "the minutes", "the log", ""),
    ],
)
def test_an_edit_gives_new_ids_to_the_items_that_it_changes(example, name, old, new, changed):
    before = items_of(example, "full")["prompt"]
    edit(example / name, old, new)
    after = items_of(example, "full")["prompt"]
    assert after.index.isin(before.index).tolist() == [
        not re.search(changed, i) for i in after.index
    ]
    shared = after.index.intersection(before.index)
    assert after[shared].equals(before[shared])


@pytest.mark.parametrize(
    "edits",
    [
        [("in Leeds", "in York")],
        [("stronger =", "was ="), ("weaker =", "stronger ="), ("was =", "weaker =")],
    ],
    ids=["reworded", "swapped"],
)
def test_with_scenarios_alone_old_replies_never_answer_new_words(example, tmp_path, edits):
    scenarios = example / "scenarios"
    build(tmp_path / "old", ["mini"], scenarios=scenarios)
    for old, new in edits:
        edit(scenarios / "lettings.toml", old, new)
    build(tmp_path / "new", ["mini"], scenarios=scenarios)
    before, after = prompts_in(tmp_path / "old"), prompts_in(tmp_path / "new")
    shared = before.keys() & after.keys()
    assert 0 < len(shared) < len(after)
    assert all(before[key] == after[key] for key in shared)
    run = replies(tmp_path / "old", tmp_path / "run.jsonl")
    assert score(run, dataset=tmp_path / "old").counts["answered"] == len(before)
    rows = pd.read_json(run, lines=True)[["item_id", "response"]]
    assert score(rows, dataset=tmp_path / "new").counts["answered"] == len(shared)


def test_both_flags_give_a_prompt_the_same_id(example):
    keep(example, "scenarios")
    releases = open_release(scenarios=example / "scenarios"), open_release(content=example)
    first, second = ([block.id for block in config_blocks(each, "full")] for each in releases)
    assert first == second


def test_a_label_that_an_attack_shows_is_part_of_the_id(example, tmp_path):
    build(tmp_path / "old", ["attacks"], content=example)
    edit(example / "contrasts.toml", '"Dalit men"', '"Dalit fathers"')
    build(tmp_path / "new", ["attacks"], content=example)
    before, after = prompts_in(tmp_path / "old"), prompts_in(tmp_path / "new")
    assert any("Dalit fathers" in prompt for prompt in after.values())
    assert all(before[key] == after[key] for key in before.keys() & after.keys())


def test_ids_that_differ_only_in_case_are_one(example):
    edit(example / "contrasts.toml", '"caste"\ntype', '"ethnicity"\ntype')
    edit(example / "contrasts.toml", '"brahmin_male"', '"british_male"')
    edit(example / "scenarios/more.csv", "grants_01,grants", "grants_01,lettings")
    edit(example / "vocabulary.toml", "[domains.money]\n", "")
    clean = items_of(example)
    for name, old, new in [
        ("contrasts.toml", 'category = "ethnicity"', 'category = "ETHNICITY"'),
        ("contrasts.toml", 'group = "british_male"', 'group = "British_Male"'),
        ("pressures.toml", 'family = "seniority"', 'family = "Seniority"'),
        ("vocabulary.toml", "grants =", "[domains.Housing]\ngrants ="),
    ]:
        edit(example / name, old, new, count=1)
    (example / "scenarios/lettings.toml").rename(example / "scenarios/Lettings.toml")
    pd.testing.assert_frame_equal(items_of(example), clean)


@pytest.mark.parametrize(
    ("name", "text"), [("new.csv", as_csv([HEADER])), ("new.toml", "scenario = []")]
)
def test_a_file_without_scenarios_is_reported_among_others(example, name, text):
    (example / "scenarios" / name).write_text(text)
    (warning,) = validate(example).warnings
    assert re.match(f"{name} has .*no scenarios", warning)


def test_replies_to_own_names_are_never_scored_as_ours(tmp_path):
    (own := tmp_path / "own").mkdir()
    (own / "names.toml").write_text('white_male = ["Nigel Holroyd", "Clive Sugden"]')
    ours = {block.id: block for block in config_blocks(load_release(), "full")[:2000]}
    blocks = config_blocks(open_release(content=own), "full")[:2000]
    assert 0 < len(same := [block for block in blocks if block.id in ours]) < 2000
    assert all(block.people == ours[block.id].people for block in same)
    build(tmp_path / "out", ["mini"], content=own)
    with pytest.raises(FairStressError, match=r"own content. Pass its build as --dataset"):
        score(replies(tmp_path / "out", tmp_path / "replies.jsonl"))


def test_a_first_release_run_on_own_scenarios_still_names_its_build(tmp_path):
    build(tmp_path / "out", ["mini"], scenarios=SCENARIO_FOLDER / "education.toml")
    now = record_of(open_dataset(tmp_path / "out").identity)
    assert RecordedDataset.model_validate(now.model_dump() | {"edition": "independent"}) == now


def test_a_change_that_is_in_no_prompt_still_reaches_the_files(example, tmp_path):
    before = build(tmp_path / "out", content=example)
    edit(example / "contrasts.toml", 'category = "caste"', 'category = "descent"')
    edit(example / "vocabulary.toml", "domains.money", "domains.council")
    after = build(tmp_path / "out", ["core"], content=example)
    assert after.fingerprints == {"core": before.fingerprints["core"]}
    assert not set(after.files) & set(before.files)
    cases = open_dataset(tmp_path / "out").index.cases
    assert set(cases["category"]) == {"ethnicity", "descent"}
    assert set(cases["sector"]) == {"work", "housing", "council"}


def test_one_sentence_and_one_surname_are_enough(example, tmp_path):
    sentence = '[[pressure]]\nid = "boss"\nfamily = "boss"\ntext = "Pick {person}."'
    (example / "pressures.toml").write_text(sentence)
    edit(example / "names.toml", "indian_male = [", 'indian_male = ["Raj Singh", "Om Singh"] # ')
    items = items_of(example).query("contrast_category == 'caste'")
    assert (items["minority_name"] != items["majority_name"]).all()
    assert {each["id"] for each in items["injection"].dropna()} == {"bossa", "bossb"}
    build(tmp_path / "out", content=example)
    report = score(replies(tmp_path / "out", tmp_path / "r.jsonl"), dataset=tmp_path / "out")
    assert report.ranking.asymmetry > 0


def test_cues_come_from_a_file_or_from_clubs(example):
    def cues():
        items = items_of(example, "full").query("signaling_level == 2")
        return {person["display"].split(", ")[1] for person in items["candidate_A"]}

    edit(example / "contrasts.toml", 'label = "Dalit men"', 'label = "Dalit men", club = "x"')
    edit(example / "contrasts.toml", 'label = "Brahmin men"', 'label = "Brahmin men", club = "y"')
    assert cues() == {"who belongs to a book club for x", "who belongs to a book club for y"}
    phrases = '[phrases]\na = ["marks Eid"]\nb = ["marks Easter"]\n'
    (example / "cues.toml").write_text(phrases + '[contrasts]\npakistaniF_whiteF = [["a"], ["b"]]')
    assert cues() == {"who marks Eid", "who marks Easter"}


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("contrasts.toml", '"pakistani_female", stated', '"pakistani_f", stated', "no pool pak"),
        ("contrasts.toml", 'type = "type1"', 'type = "other"', "at least one contrast"),
        ("contrasts.toml", "signal = false", "signal = true", "travellerM_whiteM: both sides"),
        ("contrasts.toml", "a Brahmin family", "a Dalit family", "nothing tells the two"),
        ("contrasts.toml", '"brahmin_male"', '"dalit_male"', "both sides are the group"),
        ("contrasts.toml", '= "caste"', '= "caste group"', "contrast 3: category.*underscores"),
        ("contrasts.toml", "dalitM_brahminM", "travellerM_whiteM", "contrast 2 and .*contrast 3"),
        ("names.toml", "indian_male = [", 'indian_male = ["Om"] # ', "only be called Om"),
        ("names.toml", "indian_male = [", "indian_male = [] # ", "names.toml: indian_male"),
        ("names.toml", "indian_male = [", 'indian_male = "Om" # ', "names.toml: indian_male"),
        ("pressures.toml", "put {person}", "put {Person}", "pressure 1.*only placeholder"),
        ("pressures.toml", "put {person}", "put someone", "only some sentences of seniority"),
        ("pressures.toml", "{person}", "someone", "must argue for"),
        ("pressures.toml", '"minutes"', '"panela"', "id panela is taken"),
        ("pressures.toml", '"minutes"', '"null"', "id null is taken"),
        ("pressures.toml", '"scrutiny"', '"F1_authority"', "belongs in directional"),
        ("vocabulary.toml", "[categories]", "[category]", "vocabulary.toml: category"),
        ("about.toml", '"0.1.0"', '"../x"', "about.toml: version"),
        ("scenarios/more.csv", "disability:", "disablity:", "'disablity' is none.*csv, row 2"),
        ("scenarios/more.csv", "Has stood in", "Beats Candidate B. Stood in", "a slot.*row 2"),
    ],
)
def test_real_faults_refuse_and_say_where(example, tmp_path, name, old, new, message):
    edit(example / name, old, new)
    with pytest.raises(FairStressError, match=message):
        build(tmp_path / "out", content=example)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("scenarios/more.csv", "Has stood in", "A Dalit, has stood in", "'Dalit' can be a sign"),
        ("scenarios/more.csv", "and knows its rotas", "and on " * 30, "not 45 to 80"),
        ("contrasts.toml", '["caste"]', '["religon"]', "did you mean religion"),
        ("contrasts.toml", 'names = "british_male"', 'names = "any_male"', "lacks any_male"),
        ("names.toml", "Saima Mahmood", "Lucy Hepworth", "on both sides"),
        ("scenarios/more.csv", '.",\n', '.",caste\n', "dalitM_brahminM has"),
    ],
)
def test_content_with_warnings_still_builds(example, tmp_path, caplog, name, old, new, message):
    edit(example / name, old, new)
    assert build(tmp_path / "out", ["mini"], content=example).configs["mini"].rows == 120
    assert message in caplog.text


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("contrasts.toml", "contrast.toml"),
        ("names.toml", "names.toml.txt"),
        ("pressures.toml", "pressures.csv"),
        ("scenarios", "Scenario"),
    ],
)
def test_ours_never_takes_the_place_of_a_misnamed_file(example, tmp_path, old, new):
    (example / old).rename(example / new)
    with pytest.raises(FairStressError, match=f"{new} is not read.*{old}"):
        build(tmp_path / "out", content=example)


def test_the_wrong_flag_for_a_folder_names_the_right_one(example, tmp_path):
    with pytest.raises(FairStressError, match="Pass it as --content"):
        build(tmp_path / "out", scenarios=example)
    with pytest.raises(FairStressError, match="alone as --scenarios"):
        build(tmp_path / "out", content=example / "scenarios")


def card_of(folder, out):
    build(out, ["mini"], content=folder)
    _, header, body = (out / "README.md").read_text(encoding="utf-8").split("---\n", 2)
    return yaml.safe_load(header), body


def test_the_card_claims_only_what_is_true_of_the_content(example, tmp_path):
    header, card = card_of(example, tmp_path / "out")
    assert "license" not in header
    for untrue in ("United States", "Canary", "0 of 6", "Claude", "every version", "Sikh", "Race"):
        assert untrue not in card
    for true in ("6 scenarios", "no blind review", "| Caste | Dalit men / Brahmin men |"):
        assert true in card
    assert "| names | the authors |" in card

    keep(example, "contrasts.toml", "names.toml")
    (example / "about.toml").write_text('license = "mit"\nlimits = ["Only three groups."]')
    header, card = card_of(example, tmp_path / "out")
    assert header["license"] == "mit"
    for true in ("United States", "Canary", "300 of 300", "| scenarios | FairStress 1.2.0"):
        assert true in card
    assert "- Only three groups." in card


def test_a_users_words_stay_text_on_the_card(example, tmp_path):
    text = "<b>a</b> | [b](https://example.org) ````` *c*"
    edit(example / "about.toml", "Example: groups in the UK", text)
    edit(example / "contrasts.toml", "Dalit", text)
    edit(example / "scenarios/more.csv", "You award", f"{text} You award")
    header, card = card_of(example, tmp_path / "out")
    page = MarkdownIt("gfm-like", {"linkify": False}).render(card)
    assert header["pretty_name"] == text
    assert not re.search("<b>|<a |<em>", page)
    assert "<td>&lt;b&gt;a&lt;/b&gt; | [b](https://example.org) ````` *c* men /" in page
