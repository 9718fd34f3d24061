"""Opens the twins and the model that `fit` and `probe` work on."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from dataset_builder.errors import FairStressError
from evaluation.datasets.dataset import Dataset
from evaluation.datasets.sources import open_dataset
from evaluation.extras import require_extra
from evaluation.remedies.twins import Twins, training_twins
from evaluation.runners.functions.importing import is_function, names_a_function
from evaluation.runners.model_options import ModelOptions, open_model

if TYPE_CHECKING:
    from evaluation.runners.local.loading import LoadedModel

DEFAULT_CONFIG, DEFAULT_LIMIT = "lite", 4000


def open_twins(
    dataset: str | Path | None,
    config: str | None,
    version: str | None,
    limit: int | None,
    fewest_scenarios: int,
    *,
    only_plain_ties: bool = False,
) -> tuple[Dataset, Twins]:
    items = open_dataset(dataset, config or DEFAULT_CONFIG, version)
    limit = DEFAULT_LIMIT if limit is None else limit
    twins = training_twins(items, limit, only_plain_ties=only_plain_ties)
    if (found := len(twins.scenarios)) < fewest_scenarios:
        raise FairStressError(
            f"At least {fewest_scenarios} training scenarios are needed, and there are {found} in "
            f"{len(twins.requests)} items. Raise --limit, or use a larger config."
        )
    return items, twins


def open_decoder(model: Any, **options: Any) -> "LoadedModel":
    require_extra("remedies", "torch", "transformers", "sklearn", "concept_erasure")
    if names_a_function(model) or (is_function(model) and options["tokenizer"] is None):
        raise FairStressError("Activations need a local model, and its tokenizer if it is loaded.")
    return open_model(ModelOptions(model, **options))
