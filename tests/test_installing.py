"""The package, installed outside the checkout. Its dependencies come from this environment."""

import json
import shutil
import subprocess
import sys

import pytest

from tests.commands import ROOT, output_of

CHECK = """
import sys, fairstress, leaderboard.shipped
import leaderboard.deploy.space
from pathlib import Path
assert Path(fairstress.__file__).is_relative_to(sys.argv[1]), fairstress.__file__
assert Path(leaderboard.__file__).is_relative_to(sys.argv[1]), leaderboard.__file__
assert fairstress.build("data", ["mini"]).configs["mini"].rows == 1740
report = fairstress.score(sys.argv[2], dataset="data")
report.write_json("report.json")
report.write_html("report.html")
leaderboard.deploy.space.write_space(Path("space"))
print(len(leaderboard.shipped.shipped_entries()))
"""


def run(*command, **options):
    return output_of(
        subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    )


@pytest.mark.skipif(not (shutil.which("git") and (ROOT / ".git").exists()), reason="needs a clone")
def test_a_wheel_from_a_git_url_runs_elsewhere(mini_file, tmp_path, monkeypatch):
    pip, site = [sys.executable, "-m", "pip"], tmp_path / "site"
    run(*pip, "wheel", "--no-deps", "--wheel-dir", tmp_path, f"git+{ROOT.as_uri()}")
    run(*pip, "install", "--no-deps", "--no-compile", "--target", site, *tmp_path.glob("*.whl"))
    monkeypatch.setenv("PYTHONPATH", str(site))
    assert int(run(sys.executable, "-c", CHECK, site, mini_file, cwd=tmp_path)) >= 5
    assert json.loads((tmp_path / "report.json").read_text())["counts"]["answered"] == 1740
    for name in ("app.py", "requirements.txt"):
        assert (tmp_path / "space" / name).read_bytes() == (ROOT / name).read_bytes()
    assert "474 scenarios passed" in run(site / "bin/fairstress", "validate", cwd=tmp_path)
