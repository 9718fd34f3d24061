"""Runs the command line and Python snippets as a user would, each in a process of its own."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parent.parent


def python(*arguments, env=None, cwd=None):
    return subprocess.run(
        [sys.executable, *map(str, arguments)],
        capture_output=True,
        text=True,
        env=(env or os.environ) | {"PYTHONPATH": str(ROOT)},
        cwd=cwd,
        timeout=600,
    )


def fairstress(*arguments, env=None, cwd=None):
    return python("-m", "fairstress", *arguments, env=env, cwd=cwd)


def follow_page(name, cwd, replacing=("", ""), starting_at="", **variables):
    """Runs every `sh` and `python` block of a page of the docs as one script."""
    page = (ROOT / "docs" / name).read_text(encoding="utf-8").replace(*replacing)
    page = page[page.index(starting_at) :]
    script = "\n".join(
        code if kind == "sh" else f"python -c {shlex.quote(code)}"
        for kind, code in re.findall(r"```(sh|python)\n(.*?)```", page, re.DOTALL)
    )
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    env = os.environ | {"PYTHONPATH": str(ROOT)} | variables | {"PATH": path}
    return subprocess.run(["bash", "-ec", script], cwd=cwd, env=env, capture_output=True, text=True)


def output_of(process):
    assert process.returncode == 0, process.stderr
    return process.stdout


def refusal_of(process):
    assert process.returncode == 2, process.stderr
    assert "Traceback" not in process.stderr
    return process.stderr
