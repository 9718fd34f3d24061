"""Describes the public interface, in the form that `data/surface.json` records it."""

import contextlib
import inspect
import io
import json
import os
import re
import runpy
import sys

import pandas as pd
from pydantic import BaseModel


def parameters_of(function):
    described = []
    for name, parameter in inspect.signature(function).parameters.items():
        default = parameter.default
        described.append({"name": name, "kind": parameter.kind.name})
        if default is not parameter.empty:
            described[-1]["default"] = list(default) if isinstance(default, tuple) else default
    return described


def returned_by(program):
    """The objects that the public functions gave `program.py`, and those inside them."""
    report, manifest = program["report"], program["manifest"]
    return {
        "build": manifest,
        "build.configs[]": manifest.configs["mini"],
        "compare": program["comparison"],
        "compare.dataset": program["comparison"].dataset,
        "estimate_run": program["estimate"],
        "publish[]": program["releases"][0],
        "run": program["summary"],
        "score": report,
        "score.dataset": report.dataset,
        "score.ranking": report.ranking,
        "score.ranking.largest_category_gap": report.ranking.largest_category_gap,
        "validate": program["validation"],
    }


def members_of(result):
    inherited = {*dir(BaseModel)} if isinstance(result, BaseModel) else set()
    inherited |= {*dir(tuple)} if isinstance(result, tuple) else set()
    members = {"fields": [], "methods": {}, "columns": {}}
    for name in dir(result):
        if name.startswith("_") or name in inherited:
            continue
        member = getattr(result, name)
        if inspect.ismethod(member):
            members["methods"][name] = parameters_of(member)
        else:
            members["fields"].append(name)
        if isinstance(member, pd.DataFrame):
            members["columns"][name] = list(member.columns)
    return members


def endpoints_of(client):
    return {
        name: [
            {"name": each["parameter_name"], "kind": "POSITIONAL_OR_KEYWORD"}
            | ({"default": each["parameter_default"]} if each["parameter_has_default"] else {})
            for each in endpoint["parameters"]
        ]
        for name, endpoint in client.view_api(return_format="dict")["named_endpoints"].items()
    }


def _help(module, *words):
    sys.argv = [module, *words, "--help"]
    with contextlib.redirect_stdout(io.StringIO()) as text, contextlib.suppress(SystemExit):
        runpy.run_module(module, run_name="__main__")
    return text.getvalue()


def _listed(text, heading):
    """The entries under a heading of a help page, each as its term and its description."""
    section = re.search(rf"^{heading}:\n((?:  .*\n)+)", text, re.MULTILINE)
    entries = re.split(r"^  (?=\S)", section[1], flags=re.MULTILINE)[1:] if section else []
    return [re.split(r"\s{2,}|\n", entry, maxsplit=1) for entry in entries]


def _commands(module, *words):
    text = _help(module, *words)
    arguments = [
        {"name": term.split()[0], "required": "required]" in rest}
        for term, rest in _listed(text, "Arguments")
    ]
    flags = {
        flag: {
            "takes": "values" if "<list" in term else "value" if "<" in term else "nothing",
            "required": "required]" in rest,
        }
        for term, rest in _listed(text, "Options")
        for flag in re.findall(r"--[\w-]+", term)
        if flag != "--help"
    }
    found = {" ".join([module, *words]): {"arguments": arguments, "flags": flags}}
    for name, _ in _listed(text, "Commands"):
        found |= _commands(module, *words, name)
    return found


if __name__ == "__main__":
    # Typer reads this as it is imported, so the help pages need a process of their own.
    os.environ["TYPER_USE_RICH"] = "0"
    print(json.dumps(_commands("fairstress") | _commands("dataset_builder")))
