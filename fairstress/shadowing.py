"""Explains the failure that a user's own `evaluation.py` would otherwise cause."""

from importlib.util import find_spec
from pathlib import Path

_ROOT = Path(__file__).resolve().parents[1]
_PACKAGES = ("dataset_builder", "evaluation", "leaderboard")


def require_own_packages() -> None:
    """Python looks beside a script first, so a file there can hide one of our packages."""
    for name in _PACKAGES:
        spec = find_spec(name)
        found = Path(spec.origin) if spec and spec.origin else None
        if found and found.resolve() != _ROOT / name / "__init__.py":
            theirs = found.parent if found.name == "__init__.py" else found
            raise ImportError(
                f"{theirs} hides FairStress's own package {name!r}. Rename it, for example to "
                f"my_{theirs.name}."
            )
