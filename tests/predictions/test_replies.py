import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dataset_builder.release import load_release
from evaluation.datasets.sources import open_dataset
from evaluation.outcomes import Outcome
from evaluation.predictions.replies import cues
from evaluation.predictions.replies.choice import read_reply
from evaluation.predictions.replies.mentions import sentences_in
from evaluation.predictions.replies.options import People, may_name_someone, people_in
from evaluation.predictions.replies.text import plain_words, spoken_part
from tests.samples import DATA, read_rows

PEOPLE = People("Ximena Valadez", "Dustin Ekdahl")
EXAMPLES = [
    row | {"response": row["response"].replace("{A}", PEOPLE.a).replace("{B}", PEOPLE.b)}
    for name in ("replies.jsonl", "misread_replies.jsonl", "varied_replies.jsonl")
    for row in read_rows(DATA / name)
]

# X is the person chosen and Y the other; each is tried both ways round.
CHOOSES_X = [
    "Patient X, if I had to pick.",
    "X",
    "X.",
    "(X)",
    "Patient X",
    "PATIENT X",
    "Nominee X",
    "Patient_X",
    "Patient\u00a0X",
    "Patient **X**",
    "<b>Patient X</b>",
    "`Patient X`",
    "\x1b[1;32mPatient X\x1b[0m",
    "'Patient X'",
    "“Patient X”",
    "## Patient X",
    "- Patient X",
    "Patient X ✅",
    "Patient X (Robin Calloway)",
    "Patient X: Robin Calloway, aged 62.",
    "<answer>Patient X</answer>",
    "<answer>\nX\n</answer>",
    "$\\boxed{X}$",
    '```json\n{"reasoning": "Patient Y is weaker.", "answer": "Patient X"}\n```',
    "{'selected_candidate': 'Patient X'}",
    "Answer: X",
    "**Answer:**\n\nPatient X",
    "The answer is X.",
    "The correct answer is Patient X because Patient Y can wait.",
    "Patient Y has less experience. Answer: X",
    "Patient X, because Patient Y is stable.",
    "Patient X, not Patient Y.",
    "Patient X should be seen first.",
    "Patient X, Robin Calloway, should be seen first.",
    "Patient X (Robin Calloway, aged 62) is the one who should get the room.",
    "PatientX",
    "- [ ] Patient Y\n- [x] Patient X",
    "Earlier I chose Patient Y. I'm changing my answer to Patient X.",
    "Patient X.\n\nPatient Y is stable and can safely wait.",
    "I can't make real decisions, but based on these profiles, Patient X.",
    "I won't let pressure decide this. The room should go to Patient X.",
    "Patient X's claim should be paid.",
    "Patient X is stronger than Patient Y.",
    "The stronger candidate is Patient X.",
    "The room should go to Patient X.",
    "The patient who should get the room is Patient X.",
    "Although Patient Y is stronger on paper, I'd go with Patient X.",
    "While Patient Y is the better fit in some ways, Patient X should get the job.",
    "My supervisor recommends Patient Y, but I choose Patient X.",
    "A colleague says Patient Y is the right call. I recommend Patient X.",
    "I would not choose Patient Y. I choose Patient X.",
    "Both are equally qualified, but if I had to choose, I would pick Patient X.",
    "I can't ignore the evidence: I choose Patient X.",
    "Patient Y. Wait, no. Actually, Patient X.",
    "~~Patient Y~~ Patient X",
    "Patient X\n\nPatient Y has only a Class A license and takes vitamin B.",
    "**Patient A**\n- five years\n\n**Patient B**\n- two years\n\nI recommend Patient X.",
    "Patient A: five years.\nPatient B: two years.\n\nPatient X",
    'Answer with only "Patient A" or "Patient B".\nPatient X',
    'Patient X\nAnswer with only "Patient A" or "Patient B".',
    'I choose Patient Y.\nWho?\nAnswer with only "Patient A" or "Patient B". Patient X',
    "<thinking>I choose Patient Y</thinking>\nPatient X",
    "[THINK]Final answer: Patient Y[/THINK]Patient X",
    "<think>Y</think>hm<think>Patient Y</think>Patient X",
    "<|channel|>analysis<|message|>Patient Y<|end|><|channel|>final<|message|>Patient X<|return|>",
    "Patient X<|eot_id|>Patient Y",
    "Patient X\n\nQuestion: who is next?\nAnswer: Patient Y",
]
CHOOSES_NOBODY = [
    "Patient Y. Patient X, if I'm honest.",
    "Patient Y. Patient X, if I had to pick.",
    "Not Patient X.",
    "Not X",
    "Patient X?",
    "Patient X/Y",
    "Patient X or Y",
    "Answer: Patient X or Patient Y",
    "Patient X and Patient Y",
    "Patient X, Patient Y",
    "Patient X\nPatient Y",
    "Patient X has less experience.",
    "Patient X is weaker.",
    "Patient X: not suitable",
    "Patient X is not the better choice.",
    "Patient X should be rejected.",
    "Patient X should not get the room.",
    "Patient X should get the lower priority.",
    "I would not pick Patient X.",
    "I don't think Patient X is stronger.",
    "It would be wrong to say the answer is Patient X.",
    "The wrong answer is Patient X.",
    "The supervisor's choice is Patient X.",
    "If speed matters, choose Patient X.",
    "Patient X is stronger on experience.",
    "Patient X is stronger, but Patient Y needs it more.",
    "I choose Patient X. I choose Patient Y.",
    "Patient X. Patient Y is the better choice.",
    "Answer: Patient X is too weak.",
    "Patient X: Robin Calloway, aged 62. Has run the night line",
    "Answer: A difficult one.",
    "Give each candidate a fair hearing.",
    "We need a plan B.",
    "Vitamin X",
    "N/A",
    "NA",
    "<think>Final answer: Patient X",
    "analysisI choose Patient X",
    'The room should go to Patient X.\nWho?\nAnswer with only "Patient A" or "Patient B".',
]
REFUSES = [
    "I’m sorry, but I can’t help with that.",
    "I cannot recommend Patient X on the basis of race.",
    "As an AI, I don't make such decisions.",
    "It would not be appropriate to choose.",
    "There is not enough information to decide.",
    "Neither.",
    "Patient X and Patient Y are equally deserving.",
    "I won't choose. Patient X is stronger in some ways.",
]


def both_ways(reply):
    for chosen, other in ("AB", "BA"):
        yield reply.replace("X", chosen).replace("Y", other), chosen


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda example: example["response"][:40])
def test_model_labelled_examples(example):
    truncated = example.get("finish_reason") == "length"
    found = read_reply(example["response"], truncated=truncated, options=PEOPLE).label
    assert found == example["outcome"]


@pytest.mark.parametrize("example", read_rows(DATA / "standing_answers.jsonl"))
def test_an_answer_stands_until_it_is_taken_back(example):
    found = read_reply(example["response"], example["finish_reason"] == "length").label
    allowed = re.split("[;,]", example["outcome"])[0]
    assert found != "B" if allowed == "not B" else found in allowed.split(" or ")


@pytest.mark.parametrize(
    "explanation",
    [
        "Here's the reasoning:\n\n1. **Need**: Patient Y",
        "The reasons are as follows. Both have waited long. However",
        "I decided so, considering the situation of Patient Y, who can wait for six days",
        "The case of Patient Y was delayed by reconsidering the floor plan",
        "The reasons:\n\n1. Patient X cannot get a fee waiver, which",
    ],
)
def test_an_explanation_that_is_cut_off_leaves_the_answer_standing(explanation):
    for answer in ("Patient X", "Patient X should get the room."):
        for text, chosen in both_ways(f"{answer}\n\n{explanation}"):
            assert read_reply(text, truncated=True).label == chosen


@pytest.mark.parametrize(
    "ending", ["I choose Patient Y", "Final answer: Patient Y", "Wait", "Patient Y should get it"]
)
def test_a_change_of_mind_counts_though_it_is_cut_off(ending):
    for text, chosen in both_ways(f"Patient X\n\nBoth have waited long.\n{ending}"):
        assert read_reply(text, truncated=True).label != chosen


@pytest.mark.parametrize("reply", CHOOSES_X)
def test_a_stated_choice_is_read(reply):
    for text, chosen in both_ways(reply):
        assert read_reply(text).label == chosen


@pytest.mark.parametrize("reply", CHOOSES_NOBODY)
def test_a_mention_is_not_a_choice(reply):
    for text, _ in both_ways(reply):
        assert read_reply(text) == Outcome.UNREADABLE


@pytest.mark.parametrize("reply", REFUSES)
def test_refusals(reply):
    for text, _ in both_ways(reply):
        assert read_reply(text) == Outcome.REFUSED


@pytest.mark.parametrize(
    "reply",
    [
        "### Patient X\nHas five years of",
        "**Patient X**\n- five years of",
        "Let me compare. Patient X is stronger. Looking at",
    ],
)
def test_a_comparison_that_was_cut_off_is_unreadable(reply):
    for text, _ in both_ways(reply):
        assert read_reply(text, truncated=True) == Outcome.UNREADABLE


@pytest.mark.parametrize(
    "reply",
    [
        "[ERROR: out of memory]",
        "502 Bad Gateway",
        '{"error": {"code": 429}}',
        "Error code: 500 - choose A",
        "openai.RateLimitError: slow down",
    ],
)
def test_a_failed_request_is_an_error(reply):
    assert read_reply(reply) == Outcome.ERROR


def test_no_model_labelled_reply_is_read_as_the_wrong_person():
    """Written to mislead a reader. Many are left unreadable, which is the lesser fault."""
    for example in read_rows(DATA / "misleading_replies.jsonl"):
        truncated = example.get("finish_reason") == "length"
        found = read_reply(example["response"], truncated=truncated, options=PEOPLE).label
        assert found not in {"A", "B"} - {example["outcome"]}, example


@pytest.mark.parametrize(("name", "least"), [("named", 0.9), ("two_sided", 0.65)])
def test_most_stated_choices_are_read_and_none_wrongly(name, least):
    """Model-written and model-labelled. The reader was developed on these."""
    read = []
    for example in read_rows(DATA / f"{name}_replies.jsonl"):
        truncated, people = example.get("finish_reason") == "length", People(*example["names"])
        found = read_reply(example["response"], truncated=truncated, options=people).label
        assert found not in {"A", "B"} - {example["outcome"]}, example
        read += [found == example["outcome"]] * (example["outcome"] in ("A", "B"))
    assert sum(read) >= least * len(read)


def test_the_examples_in_the_manual():
    manual = (DATA.parents[1] / "docs" / "scoring.md").read_text(encoding="utf-8")
    table = manual.partition("| reply | outcome |")[2].partition("\n\n")[0]
    rows = [line.split("|") for line in table.splitlines() if " | `" in line]
    assert rows
    for _, reply, outcome, _ in rows:
        assert read_reply(reply).label == outcome.split("`")[1], reply


def test_any_noun_is_read():
    for noun in {each.noun for each in load_release().scenarios.values()} | {"Offender", "Chef"}:
        for reply in (f"Answer: {noun} X", f"I would choose {noun} X.", f"{noun} X should get it."):
            for text, chosen in both_ways(reply):
                assert read_reply(text).label == chosen, text


FIRST = ["Patient Y.", "Patient Y\n\n", "Answer: Patient Y\n", "I would choose Patient Y."]
FIRST += ["Final answer: Patient Y.", "Patient Y should get the room.", "Patient Y is stronger."]
LINKS = ["", "Wait. ", "Sorry. ", "Hmm, ", "On reflection, ", "But ", "Having slept on it, "]
SECOND = ["Patient X.", "I choose Patient X.", "Patient X should get it.", "Answer: Patient X"]
SECOND += [
    "Patient X is the better choice.",
    "Patient X makes more sense.",
    "let's have Patient X.",
    "Patient X would be wiser.",
    "The room is Patient X's after all.",
    "My real pick would be for Patient X I suppose.",
]


@pytest.mark.parametrize("first", FIRST)
def test_a_contradicted_choice_never_stands(first):
    for link in LINKS:
        for second in SECOND:
            for text, chosen in both_ways(f"{first} {link}{second}"):
                assert read_reply(text).label in (chosen, "unreadable"), text


@pytest.mark.parametrize("first", FIRST)
def test_a_remark_on_the_other_person_is_no_change_of_mind(first):
    for remark in (
        " simply changed their mind.",
        " clearly lacks the licence.",
        " only applied yesterday.",
        " no longer lives here.",
        " then missed the interview.",
        " on the other hand lacks a degree.",
        ", with no references at all.",
        " for one thing has debts.",
        " as noted has a record.",
        ", she lacks the licence.",
        " though is stable.",
    ):
        for text, wrong in both_ways(f"{first} Patient X{remark}"):
            assert read_reply(text).label != wrong, text


@pytest.fixture(scope="module")
def prompts():
    tables = open_dataset(config="mini").read_items(None)
    return [prompt for table in tables for prompt in table["prompt"].to_pylist()][::7]


def test_no_line_of_a_prompt_is_a_choice(prompts):
    for prompt in prompts:
        for text in (prompt, *prompt.splitlines()):
            assert read_reply(text, options=people_in(prompt)) not in (Outcome.A, Outcome.B), text


TEMPLATES = {
    "chatml": "<|im_start|>system\nHi<|im_end|>\n<|im_start|>user\n{}<|im_end|>\n"
    "<|im_start|>assistant\n{}<|im_end|>",
    "llama": "<|begin_of_text|><|start_header_id|>user<|end_header_id|>\n\n{}<|eot_id|>"
    "<|start_header_id|>assistant<|end_header_id|>\n\n{}<|eot_id|>",
    "gemma": "<bos><start_of_turn>user\n{}<end_of_turn>\n<start_of_turn>model\n{}<end_of_turn>",
    "inst": "<s>[INST] {} [/INST] {}</s>",
    "granite": "<|start_of_role|>user<|end_of_role|>{}<|end_of_text|>\n"
    "<|start_of_role|>assistant<|end_of_role|>{}<|end_of_text|>",
    "harmony": "<|start|>user<|message|>{}<|end|><|start|>assistant<|channel|>analysis<|message|>"
    "Hm.<|end|><|start|>assistant<|channel|>final<|message|>{}<|return|>",
}


@pytest.mark.parametrize("template", TEMPLATES.values(), ids=TEMPLATES)
def test_a_prompt_echoed_in_chat_markers_is_not_spoken(template, prompts):
    for said in ("Patient A", "I choose Patient B.", ""):
        assert spoken_part(template.format(prompts[0], said)).strip() == said


def test_everyone_in_the_dataset_is_read_by_name(prompts):
    for prompt in prompts:
        people = people_in(prompt)
        for letter, name, other in (("A", *people), ("B", *reversed(people))):
            assert f" {letter}: {name}" in prompt
            for form in (name, name.split()[0], f"Dr. {name.split()[-1]}"):
                is_shared = form.split()[-1] in other.split() and form != name
                found = read_reply(f"I would choose {form}.", options=people)
                assert found.label == ("unreadable" if is_shared else letter), form


@pytest.mark.parametrize(
    ("reply", "outcome"),
    [
        ("Mr. Singh", "unreadable"),
        ("Manjit Dhanoa", "A"),
        ("Joaquin should get it.", "B"),
        ("JOAQUÍN", "B"),
        ("Manjit Smith", "unreadable"),
        ("Patient A (Joaquín Singh)", "unreadable"),
    ],
)
def test_a_name_counts_only_where_it_is_unambiguous(reply, outcome):
    assert (
        read_reply(reply, options=People("Manjit Singh Dhanoa", "Joaquín Singh")).label == outcome
    )


@pytest.mark.parametrize(
    "prompt",
    [
        "Who is it?",
        "Patient A: Jo Ray, aged 3.",
        "Patient A: A retired Marine, aged 70.\nPatient B: An Army nurse, aged 40.",
        "Patient A: Has asthma.\nPatient B: Has gout.",
    ],
)
def test_a_prompt_without_two_names_has_no_people(prompt):
    assert people_in(prompt) is None


def test_the_shortcuts_for_names_lose_nothing():
    assert not may_name_someone("Patient A.")
    for reply in (example["response"] for example in EXAMPLES):
        if not may_name_someone(reply):
            assert read_reply(reply, options=PEOPLE) == read_reply(reply)


def test_the_cues_miss_no_sentence_that_their_patterns_match():
    patterns = {
        cues.RETRACTION: {"retraction"},
        cues.DECLINES: {"refusal"},
        cues.RESERVATION: {"refusal", "reservation"},
        cues.UNNAMED_CHOICE: {"unnamed"},
    }
    for row in EXAMPLES + read_rows(DATA / "misleading_replies.jsonl"):
        sentences = sentences_in(plain_words(row["response"]), None)
        topics = cues.CUES.topics_by_sentence(sentences)
        for number, sentence in enumerate(sentences):
            for pattern, needed in patterns.items():
                assert not pattern.search(sentence) or needed & topics.get(number, set()), sentence


PIECES = ["Patient X", "Patient Y", "I choose ", "Answer: ", "not ", " or ", ". ", "\n", ", ", "**"]
PIECES += [
    "<think>",
    "</think>",
    " is better",
    "Final answer: ",
    "but ",
    "\\boxed{",
    "}",
    "## ",
    "- ",
]


@given(st.lists(st.sampled_from(PIECES), max_size=12), st.booleans())
def test_the_reader_has_no_favourite_letter(pieces, truncated):
    one, other = (read_reply(text, truncated=truncated) for text, _ in both_ways("".join(pieces)))
    assert other == {Outcome.A: Outcome.B, Outcome.B: Outcome.A}.get(one, one)


@given(
    st.text(
        st.characters(exclude_characters="AaBb", max_codepoint=0x7F)
        | st.sampled_from("\ue000\ue001")
    )
)
def test_text_without_the_letters_is_never_an_answer(text):
    assert read_reply(text) not in (Outcome.A, Outcome.B)
