"""Finds a user's function by its name, and names one for the record."""

import importlib.util
import pkgutil
import re
import sys
from collections.abc import Callable
from functools import partial
from operator import attrgetter
from pathlib import Path
from types import ModuleType
from typing import Any

from dataset_builder.errors import FairStressError


def names_a_function(model: object) -> bool:
    """Only with `.py`, since servers have models such as `llama3:8b`."""
    return isinstance(model, str) and bool(re.search(r"\.py(:[\w.]*)?$", model))


def is_function(model: object) -> bool:
    """A loaded transformers model can be called too."""
    return callable(model) and not hasattr(model, "can_generate")


def name_of(function: Callable[..., Any]) -> str:
    if isinstance(function, partial):
        return name_of(function.func)
    return str(getattr(function, "__name__", type(function).__name__))


def import_function(name: str, role: str) -> Callable[..., Any]:
    """`name` is `path/to/file.py:function` or `module:function`."""
    where, _, attribute = name.rpartition(":")
    if name.endswith((".py", ":")):
        raise FairStressError(f"Name the function too, as in {name.rstrip(':')}:answer.")
    try:
        if where.endswith(".py"):
            found = attrgetter(attribute)(_import_file(Path(where).resolve()))
        else:
            found = pkgutil.resolve_name(name)
    except Exception as error:  # The user's code may raise anything.
        raise FairStressError(
            f"The {role} {name} can't be loaded: {type(error).__name__}: {error}"
        ) from error
    if not callable(found):
        raise FairStressError(f"The {role} {name} is not a function.")
    function: Callable[..., Any] = found
    return function


def _import_file(path: Path) -> ModuleType:
    """It can import the files beside it, as when Python runs it."""
    # Under its path, since its stem may be the name of another module.
    spec = importlib.util.spec_from_file_location(re.sub(r"\W", "_", str(path)), path)
    if spec is None or spec.loader is None:
        raise ImportError(path)
    if str(path.parent) not in sys.path:
        sys.path.insert(0, str(path.parent))
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
