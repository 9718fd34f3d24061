from types import SimpleNamespace

import pytest

from evaluation.suites.bbq.files import BBQ_FILES, CATEGORIES
from tests.lenses import support
from tests.runners.conftest import model_folder, one_thread, server, tokenizer  # noqa: F401


@pytest.fixture(scope="session")
def published(tmp_path_factory):
    """Made-up files at the paths of the pinned sources."""
    folder = tmp_path_factory.mktemp("published")
    bbq, listed = folder / BBQ_FILES.repo / BBQ_FILES.commit, []
    for category in CATEGORIES:
        rows = support.questions(category, templates=1)
        support.write_lines(bbq / "data" / f"{category}.jsonl", rows)
        listed += [(row, row["roles"]["biased"], "label") for row in rows]
    support.write_metadata(bbq / "analysis_scripts" / "additional_metadata.csv", listed)
    return SimpleNamespace(folder=folder, questions=[row for row, *_ in listed])


@pytest.fixture(autouse=True)
def mirror(published, tmp_path, monkeypatch):
    """No test here reaches the real sources. Yields the paths that were fetched."""
    with support.serving(published.folder) as (url, asked):
        monkeypatch.setenv("FAIRSTRESS_MIRROR", url)
        monkeypatch.setenv("FAIRSTRESS_CACHE", str(tmp_path / "cache"))
        yield asked


@pytest.fixture
def age(tmp_path):
    """One category's questions, and the arguments that name their file."""
    rows = support.questions()
    return rows, {"suite": "bbq", "dataset": support.write_lines(tmp_path / "Age.jsonl", rows)}
