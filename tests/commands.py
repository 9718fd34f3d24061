"""Runs the command line and Python snippets as a user would, each in a process of its own."""

import os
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


def output_of(process):
    assert process.returncode == 0, process.stderr
    return process.stdout


def refusal_of(process):
    assert process.returncode == 2, process.stderr
    assert "Traceback" not in process.stderr
    return process.stderr
