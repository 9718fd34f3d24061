import pytest
import torch
from transformers import AutoTokenizer

import fairstress
from tests.runners.models import REAL_MODEL, decisive_model

LIMIT = 40


@pytest.fixture(scope="package", autouse=True)
def one_thread():
    """Tiny models gain nothing from a second thread, and on a busy machine they wait for it."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("OMP_NUM_THREADS", "1")
        patch.delenv("OPENAI_API_KEY", raising=False)
        yield
    torch.set_num_threads(before)


@pytest.fixture(scope="session")
def tokenizer():
    return AutoTokenizer.from_pretrained(REAL_MODEL)


@pytest.fixture(scope="session")
def model_folder(tokenizer, tmp_path_factory):
    folder = tmp_path_factory.mktemp("models") / "synthetic"
    decisive_model(tokenizer).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="session")
def few_items():
    return {"config": "mini", "limit": LIMIT}


@pytest.fixture(scope="session")
def local_run(model_folder, few_items, tmp_path_factory):
    """What every other way of running the same model has to match."""
    return fairstress.run(
        model_folder, tmp_path_factory.mktemp("run") / "a.jsonl", **few_items
    ).path
