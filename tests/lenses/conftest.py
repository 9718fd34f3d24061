from types import SimpleNamespace

import pytest

from evaluation.suites.bbq.files import BBQ_FILES, CATEGORIES
from evaluation.suites.completions.honest import HONEST_FILES
from evaluation.suites.completions.lexicon import HURTLEX
from tests.lenses import support
from tests.runners.conftest import model_folder, one_thread, tokenizer  # noqa: F401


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
    honest = folder / HONEST_FILES.repo / HONEST_FILES.commit / "resources"
    support.write_honest(honest / "binary" / "en_template.tsv")
    groups = ("queer", "queer_gender", "nonqueer", "nonqueer_gender")
    support.write_honest(honest / "queer_nonqueer" / "en_template.tsv", groups)
    support.write_lexicon(folder / HURTLEX.repo / HURTLEX.commit / "lexica/EN/1.2/hurtlex_EN.tsv")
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
