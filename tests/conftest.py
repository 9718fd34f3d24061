import os
import threading

import pytest
from hypothesis import HealthCheck, settings

from evaluation.datasets.sources import open_dataset
from evaluation.synthetic import Responder, write_predictions
from tests.runners.mock_server import MockServer
from tests.slow import is_slow

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.register_profile(
    "fuzz", settings.get_profile("seeded"), derandomize=False, max_examples=5000
)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "seeded"))

os.environ["GRADIO_ANALYTICS_ENABLED"] = "False"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
os.environ["HF_UPDATE_DOWNLOAD_COUNTS"] = "0"


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for test in filter(is_slow, items):
        test.add_marker(pytest.mark.slow)


@pytest.fixture(scope="session", autouse=True)
def private_caches(tmp_path_factory):
    os.environ["FAIRSTRESS_CACHE"] = str(tmp_path_factory.mktemp("cache"))
    os.environ["HF_DATASETS_CACHE"] = str(tmp_path_factory.mktemp("datasets"))


@pytest.fixture(scope="session")
def mini(private_caches):
    return open_dataset(config="mini")


@pytest.fixture(scope="session")
def core(private_caches):
    return open_dataset(config="core")


@pytest.fixture(scope="session")
def mini_file(mini, tmp_path_factory):
    """Plain predictions on mini, from a synthetic responder that overcorrects."""
    outcomes = Responder(lean=0.5, sway=0.6).outcomes(mini)
    return write_predictions(mini, outcomes, tmp_path_factory.mktemp("replies") / "mini.jsonl")


@pytest.fixture
def server():
    with MockServer() as mock:
        threading.Thread(target=mock.serve_forever, args=(0.01,), daemon=True).start()
        yield mock
        mock.shutdown()
