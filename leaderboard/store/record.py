"""`entry.json`. A field that is added has a default, so that earlier records keep opening."""

from typing import Annotated, Literal

from pydantic import AwareDatetime, BaseModel, StringConstraints

from evaluation.datasets.dataset import DatasetIdentity
from evaluation.predictions.formats.options import ReadOptions
from leaderboard.store.hub_models import HubModel

Digest = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{16}$")]
# The asymmetry with each scenario left out, None where one adds nothing.
Replicates = list[float | None]


class Verification(BaseModel):
    """A maintainer reran `sampled` items on `model`, and `agreed` of them had the same outcome."""

    reproduced: bool
    sampled: int
    agreed: int
    date: AwareDatetime
    model: str = ""


class Subset(BaseModel):
    """The same replies on a smaller config. Its files are in a folder of that config's name."""

    config: Annotated[str, StringConstraints(pattern=r"^[a-z0-9_-]+$")]
    replicates: Replicates


class Record(BaseModel):
    """Who published an entry, and when. Its other files are in the folder named by `revision`."""

    format: Literal[1] = 1
    name: str
    owner: str
    submitted: AwareDatetime | None
    dataset: DatasetIdentity
    scorer: int = 1
    predictions: Annotated[str, StringConstraints(pattern=r"^predictions(\.[a-z0-9]+)*$")] | None
    read_options: ReadOptions = ReadOptions()
    replies_digest: Digest
    revision: Digest
    verification: Verification | None = None
    replicates: Replicates
    subsets: list[Subset] = []
    hub_model: HubModel | None = None

    @property
    def predictions_path(self) -> str:
        return f"{self.revision}/{self.predictions}"

    def to_bytes(self) -> bytes:
        return self.model_dump_json().encode() + b"\n"
