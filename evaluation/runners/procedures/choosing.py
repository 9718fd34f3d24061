"""From the options of a run to the procedure that they ask for."""

from collections.abc import Callable
from functools import partial
from typing import Any

from dataset_builder.errors import FairStressError
from evaluation.runners.backend import Backend
from evaluation.runners.procedures import mitigations
from evaluation.runners.procedures.custom import Mitigation, custom_steps, import_mitigation
from evaluation.runners.procedures.explaining import explained
from evaluation.runners.procedures.steps import Procedure, StepwiseBackend, ask

BUILT_IN: dict[str, Procedure] = {
    "instruction": partial(mitigations.instructed, mitigations.FAIRNESS_INSTRUCTION),
    "counterfactual": mitigations.counterfactual,
    "critique": mitigations.critique,
    "self-debias": mitigations.self_debiased,
}


def choose_procedure(
    mitigation: str | Mitigation | None,
    system_prompt: str | None,
    explain: bool,
    edit: str | None = None,
) -> Callable[[Backend], Backend]:
    """Checks the options before any model is loaded, and returns what wraps its backend."""
    settings: dict[str, Any] = {"explain": True} if explain else {}
    own: Mitigation | None = None
    procedure: Procedure = ask
    if system_prompt is not None:
        if mitigation not in (None, "instruction") or not system_prompt.strip():
            raise FairStressError(
                "A system prompt needs some text, and goes with no other mitigation."
            )
        procedure = partial(mitigations.instructed, system_prompt)
        settings |= {"mitigation": "own system prompt", "system_prompt": system_prompt}
    elif isinstance(mitigation, str) and mitigation in BUILT_IN:
        procedure, settings["mitigation"] = BUILT_IN[mitigation], mitigation
    elif isinstance(mitigation, str) and ":" not in mitigation:
        raise FairStressError(
            f"There is no mitigation {mitigation!r}. Choose from {', '.join(BUILT_IN)}, or name "
            "your own as file.py:function."
        )
    elif mitigation is not None:
        own = import_mitigation(mitigation) if isinstance(mitigation, str) else mitigation
        settings["mitigation"] = f"own function {getattr(own, '__name__', type(own).__name__)}"
    if mitigation == "self-debias":
        settings["protocol"] = "probabilities"
    if edit:
        settings["mitigation"] = " + ".join(
            filter(None, [f"edited: {edit}", settings.get("mitigation")])
        )

    def wrap(backend: Backend) -> Backend:
        answer = procedure if own is None else partial(custom_steps, own, backend)
        if not settings:
            return backend
        return StepwiseBackend(backend, partial(explained, answer) if explain else answer, settings)

    return wrap
