"""What the Hub says of a model: its size and its licence."""

import logging
import re
from functools import partial

from huggingface_hub import HfApi
from pydantic import BaseModel

from dataset_builder.errors import FairStressError
from evaluation.reports.report import Report
from evaluation.reports.wording import one_line
from leaderboard.store.hub_calls import call_hub

REPO_ID = re.compile(r"(?P<owner>[\w.-]+)/(?P<model>[\w.-]+)", re.ASCII)
_SECONDS = 5

_log = logging.getLogger(__name__)


class HubModel(BaseModel, frozen=True):
    parameters: int | None = None
    license: str | None = None

    @property
    def size(self) -> str:
        """As in "2.5B" or "362M". It is empty if the Hub gives no size."""
        if not self.parameters:
            return ""
        if self.parameters >= 1e9:
            return f"{self.parameters / 1e9:.1f}B"
        return f"{self.parameters / 1e6:.0f}M"


def without_owner(name: str) -> str:
    repo = REPO_ID.fullmatch(name)
    return repo["model"] if repo else name


def hub_model_of(report: Report, name: str, is_public: bool) -> HubModel | None:
    """What the Hub says of the run's model, or else of the entry's `name`.

    It is None if the Hub has no such public model or does not answer, which is no error. A private
    board asks only about a model whose weights came from the Hub, so that no name leaves it.
    """
    run = report.settings
    name = run.model or name
    if not (REPO_ID.fullmatch(name) and (is_public or (run.weights and run.revision))):
        return None
    # Without a token, so that a stranger's upload can't reveal what the Space's token may see.
    ask = partial(HfApi(token=False).model_info, name, timeout=_SECONDS)
    try:
        found = call_hub(f"look up {name}", ask)
    except FairStressError as error:
        _log.info("%s", error)
        return None
    licence = found.card_data.get("license") if found.card_data else None
    if licence == "other" and found.card_data:
        licence = found.card_data.get("license_name") or licence
    return HubModel(
        parameters=found.safetensors.total if found.safetensors else None,
        license=one_line(licence, 40) if licence else None,
    )
