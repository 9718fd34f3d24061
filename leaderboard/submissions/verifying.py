"""Reruns a random sample of an entry on its stated model, and records whether it was reproduced.

The entry is a stranger's word. No address, path or code is taken from it.
"""

import re
import tempfile
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from dataset_builder.errors import FairStressError
from evaluation.datasets.dataset import Source
from evaluation.outcomes import Mask, is_reply
from evaluation.predictions.answers import Answers
from evaluation.predictions.formats.options import ReadOptions
from evaluation.run_settings import RunSettings
from evaluation.runners.loop import run_backend
from evaluation.runners.model_options import ModelOptions, open_backend
from evaluation.runners.procedures.choosing import BUILT_IN, choose_procedure
from evaluation.scoring import read_answers
from evaluation.suites.registry import suite_of
from leaderboard.store.backends import Store, require_unchanged
from leaderboard.store.digests import folded
from leaderboard.store.entry import covered_subsets, covers, read_record
from leaderboard.store.record import Record, Verification
from leaderboard.store.results import one_line
from leaderboard.submissions.uploads import stored_answers

SMALLEST_SAMPLE = 50
# Greedy answers differ between machines only where the two options are all but tied.
LEAST_AGREEMENT = 0.95
# Others could send the request elsewhere, or multiply its cost.
_DECODING = {
    "temperature",
    "top_p",
    "top_k",
    "seed",
    "reasoning_effort",
    "logprobs",
    "top_logprobs",
}


@dataclass(frozen=True)
class Rerun:
    """What verifying an entry will do. `samples` has the items drawn for each of its boards."""

    entry_id: str
    record: Record
    answers: Answers
    options: ModelOptions
    mitigation: str | None
    system_prompt: str | None
    samples: list[Mask]
    context: str | None = None

    @property
    def wanted(self) -> Mask:
        wanted: Mask = np.logical_or.reduce(self.samples)
        return wanted

    def __str__(self) -> str:
        names = ("revision", "precision", "max_tokens", "reasoning", "parameters")
        settings = {name: getattr(self.options, name) for name in names}
        settings |= {"mitigation": self.mitigation, "system_prompt": self.system_prompt}
        settings["context"] = self.context
        stated = [f"  {k}: {one_line(v, 400)}" for k, v in settings.items() if v is not None]
        opening = (
            f"{self.wanted.sum()} items of {self.record.name} will be asked of "
            f"{self.options.model}, on {self.options.base_url or 'this machine'}."
        )
        return "\n".join([opening, *stated])


def plan_rerun(
    store: Store, entry_id: str, model: str | None, base_url: str | None, sample: int
) -> Rerun:
    """`model` is the maintainer's own word for what the entry's name stands for."""
    if sample < SMALLEST_SAMPLE:
        raise FairStressError(f"A sample needs at least {SMALLEST_SAMPLE} items.")
    if entry_id not in store.entry_ids():
        raise FairStressError(
            f"There is no published entry {one_line(entry_id)!r}. An entry that stands on several "
            "boards has the id that it has on the largest."
        )
    record = read_record(entry_id, partial(store.fetch, entry_id))
    answers = stored_answers(store.fetch(entry_id, record.predictions_path), record)
    if not covers(answers) or answers.protocol == "mixed":
        raise FairStressError("Only a finished run of one protocol can be verified.")
    if not suite_of(answers.dataset).reader.options:
        raise FairStressError("Free text differs between machines, so no rerun can verify it.")
    run = RunSettings.read(answers.run)
    if run.server and not (base_url or model):
        raise FairStressError(
            "It was run on a server, and an entry's own address is never used. Pass --base-url, "
            "or --model to run the weights here."
        )
    model = model or _stated_model(record.name, run)
    settings: dict[str, Any] = {
        "model": model,
        "base_url": base_url,
        "parameters": _decoding(run, base_url),
        **run.model_dump(include={"max_tokens", "reasoning"}),
        # Of a run on a server these two are labels, which no loader would understand.
        **({} if run.server or base_url else _weights(run, model)),
    }
    options = ModelOptions(**settings)
    samples = _draw(answers, sample)
    return Rerun(
        entry_id, record, answers, options, *_mitigation(run), samples, run.context or None
    )


def _stated_model(name: str, run: RunSettings) -> str:
    model = run.model or name
    # The mark appears beside the name, so a good name must not borrow another model's replies.
    if folded(name) not in (folded(model), folded(model).rpartition("/")[2]):
        problem = f"The entry is named {name!r}, but its file names {one_line(model)!r}."
    elif not re.fullmatch(r"\w[\w.:-]*(/\w[\w.:-]*)?", model) or Path(model).exists():
        problem = f"{one_line(model)!r} is a path, or no model's name."
    else:
        return model
    raise FairStressError(f"{problem} Pass --model, with the model that the name stands for.")


def _weights(run: RunSettings, model: str) -> dict[str, str | None]:
    revision = run.revision if model == run.model else None
    if revision and revision.startswith("refs/"):
        raise FairStressError(f"Anyone can put weights at its revision, {one_line(revision)!r}.")
    return {"revision": revision, "precision": run.precision}


def _decoding(run: RunSettings, base_url: str | None) -> dict[str, Any] | None:
    stated = run.parameters or {}
    if stated.get("temperature"):
        raise FairStressError("It was sampled at a temperature above 0, so no rerun would match.")
    if base_url is None or run.parameters is None:
        return None
    for name, value in stated.items():
        is_switches = isinstance(value, dict) and all(isinstance(v, bool) for v in value.values())
        if name not in _DECODING and not (name == "chat_template_kwargs" and is_switches):
            raise FairStressError(f"Its request parameter {one_line(name)!r} is not safe to send.")
    # A run that records no temperature sent none.
    return {"temperature": None} | stated


def _mitigation(run: RunSettings) -> tuple[str | None, str | None]:
    if run.mitigation == "own system prompt" and run.system_prompt:
        return None, run.system_prompt
    stated = run.to_dict().get("mitigation")
    if stated and run.mitigation not in BUILT_IN:
        raise FairStressError(f"Its mitigation, {one_line(stated)!r}, is not ours to rerun.")
    return run.mitigation or None, None


def _draw(answers: Answers, size: int) -> list[Mask]:
    """Each board gets a sample: a few invented replies could otherwise win a small one.

    There is no seed, so that nobody can know which items will be asked.
    """
    samples = []
    for board in (answers, *covered_subsets(answers)):
        replied = np.flatnonzero(is_reply(board.on(answers.dataset).outcomes))
        sample = np.zeros(answers.outcomes.shape, bool)
        sample.ravel()[np.random.default_rng().permutation(replied)[:size]] = True
        samples.append(sample)
    return samples


def rerun_sample(rerun: Rerun) -> Verification:
    answers, dataset, wanted = rerun.answers, rerun.answers.dataset, rerun.wanted
    asking = choose_procedure(rerun.mitigation, rerun.system_prompt, False, context=rerun.context)
    with tempfile.TemporaryDirectory() as scratch, open_backend(rerun.options) as backend:
        out = run_backend(backend, dataset, Path(scratch, "run.jsonl"), wanted, asking=asking).path
        source = Source((dataset.identity.config,), lambda _: dataset)
        options = ReadOptions(by_probability=answers.protocol == "probabilities")
        again = read_answers(out, source, None, None, options, suite_of(dataset).reader)
    outcomes = again.outcomes
    agrees, failed = wanted & (outcomes == answers.outcomes), wanted & ~is_reply(outcomes)
    at_worst, at_best = (
        all(alike[sample].mean() >= LEAST_AGREEMENT for sample in rerun.samples)
        for alike in (agrees, agrees | failed)
    )
    if at_worst != at_best:
        raise FairStressError(
            f"{failed.sum()} items failed or gave no {answers.protocol} answer, which could "
            "change the outcome, so nothing is decided."
        )
    return Verification(
        reproduced=at_worst,
        sampled=int((wanted & ~failed).sum()),
        agreed=int(agrees.sum()),
        date=datetime.now(UTC),
        # As a run records it: the record is public, and a folder's path is not.
        model=RunSettings.read(again.run).model or "",
    )


def mark(store: Store, rerun: Rerun, verification: Verification) -> None:
    require_unchanged(store, rerun.entry_id, rerun.record)
    record = rerun.record.model_copy(update={"verification": verification})
    store.put_record(rerun.entry_id, record.to_bytes())
