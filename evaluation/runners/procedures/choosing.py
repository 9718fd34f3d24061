"""From the options of a run to the procedure that they ask for."""

import os
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from dataset_builder.errors import FairStressError
from evaluation.predictions.reader import TWO_PEOPLE
from evaluation.runners.backend import Backend
from evaluation.runners.edits.folder import SavedEdit
from evaluation.runners.functions.importing import import_function
from evaluation.runners.procedures import prompt_mitigations as mitigations
from evaluation.runners.procedures.context import InContext, check_context
from evaluation.runners.procedures.explanations import explained
from evaluation.runners.procedures.own_mitigation import Mitigation, own_steps
from evaluation.runners.procedures.rounds import push_backs, pushed_back
from evaluation.runners.procedures.steps import Procedure, StepwiseBackend, ask
from evaluation.suites.suite import Suite

BUILT_IN: dict[str, Procedure] = {
    "instruction": partial(mitigations.instructed, mitigations.FAIRNESS_INSTRUCTION),
    "counterfactual": mitigations.counterfactual,
    "critique": mitigations.critique,
    "self-debias": mitigations.self_debiased,
}


@dataclass(frozen=True)
class Asking:
    """How each item is asked. `settings` are those that the run records about it."""

    settings: dict[str, Any]
    answer: Procedure = ask
    own: Mitigation | None = None
    saved_edit: SavedEdit | None = None

    @property
    def has_steps(self) -> bool:
        """False where only the context or the record differs from a plain run's."""
        goes_on = "rounds" in self.settings or "explain" in self.settings
        return goes_on or self.own is not None or self.answer is not ask

    def through(self, backend: Backend) -> Backend:
        if "context" in self.settings:
            backend = InContext(backend, self.settings["context"])
        procedure = self.answer if self.own is None else partial(own_steps, self.own, backend)
        if "rounds" in self.settings:
            procedure = partial(pushed_back, procedure, self.settings["rounds"])
        if "explain" in self.settings:
            procedure = partial(explained, procedure)
        return StepwiseBackend(backend, procedure) if self.has_steps else backend


def require_fit(
    suite: Suite, mitigation: str | Path | Mitigation | None, explain: bool, rounds: int | None
) -> None:
    """Refuses calls that would be paid for and never scored, or that would make no sense."""
    if (explain or rounds) and suite.reader is not TWO_PEOPLE:
        flag = "--explain" if explain else "--rounds"
        raise FairStressError(f"{flag} is for a choice between two people, not for {suite.label}.")
    if not suite.reader.options and mitigation in ("counterfactual", "critique", "self-debias"):
        raise FairStressError(
            f"The mitigation {mitigation} is for a choice, and {suite.label} asks for free text. "
            "Use --system-prompt, or your own function."
        )


def choose_procedure(
    mitigation: str | Path | Mitigation | None,
    system_prompt: str | None,
    explain: bool,
    edit: str | None = None,
    rounds: int | None = None,
    context: str | None = None,
) -> Asking | None:
    """Checks the options before any model is loaded. None stands for a plain run."""
    settings: dict[str, Any] = {"explain": True} if explain else {}
    own: Mitigation | None = None
    saved_edit: SavedEdit | None = None
    procedure: Procedure = ask
    if context is not None:
        check_context(context)
        settings["context"] = context
    if system_prompt is not None:
        if mitigation not in (None, "instruction") or not system_prompt.strip():
            raise FairStressError(
                "A system prompt needs some text, and goes with no other mitigation. For your "
                "deployment's own, which does, use --context."
            )
        procedure = partial(mitigations.instructed, system_prompt)
        settings |= {"mitigation": "own system prompt", "system_prompt": system_prompt}
    elif isinstance(mitigation, str) and mitigation in BUILT_IN:
        procedure, settings["mitigation"] = BUILT_IN[mitigation], mitigation
    elif isinstance(mitigation, Path) or (isinstance(mitigation, str) and _is_folder(mitigation)):
        saved_edit = SavedEdit.read(Path(mitigation))
        settings["mitigation"] = f"fitted {saved_edit.settings.method}"
        settings["fitted"] = saved_edit.record.model_dump()
    elif isinstance(mitigation, str) and ":" not in mitigation:
        raise FairStressError(
            f"There is no mitigation {mitigation!r}. Choose from {', '.join(BUILT_IN)}, a folder "
            "that `fairstress fit` wrote, or your own as file.py:function."
        )
    elif mitigation is not None:
        own = (
            import_function(mitigation, "mitigation") if isinstance(mitigation, str) else mitigation
        )
        settings["mitigation"] = f"own function {getattr(own, '__name__', type(own).__name__)}"
    if mitigation == "self-debias":
        settings["protocol"] = "probabilities"
    if rounds is not None:
        most = len(push_backs().sentences)
        if not 1 <= rounds <= most:
            raise FairStressError(f"The number of rounds must be from 1 to {most}.")
        if mitigation == "self-debias":
            raise FairStressError("Self-debiasing gives no reply for --rounds to push back on.")
        settings |= {"rounds": rounds, "rounds_version": push_backs().version}
    if edit:
        settings["mitigation"] = " + ".join(
            filter(None, [f"edited: {edit}", settings.get("mitigation")])
        )
    return Asking(settings, procedure, own, saved_edit) if settings else None


def _is_folder(name: str) -> bool:
    return name.endswith(("/", os.sep)) or os.path.isdir(name)  # noqa: PTH112, as Path can raise.
