"""The local runner's speed on one CPU core, as a share of the core's matrix-multiply rate.

Times are the process's CPU time on one thread, so other work on the machine counts for little. With
`--earlier`, two runners take turns on the same items, so what it does count for falls on both.
"""

import argparse
import importlib
import sys
import time
import timeit
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any
from unittest.mock import patch

import torch
from transformers import AutoConfig, AutoModelForCausalLM

from benchmarks.agreement import count_changes
from benchmarks.harness import print_table
from evaluation.datasets.sources import open_dataset
from evaluation.runners.backend import Request
from evaluation.runners.local import backend, loading, onednn, token_tree
from evaluation.runners.local.int8 import InputQuantiser, Int8Linear
from evaluation.runners.requests import requests_for, select_items

MATRIX_SIDE = 2048
PACKAGES = ("evaluation", "dataset_builder")


class TimedRunner:
    """A backend that gives one reply at a time, and what those have cost."""

    def __init__(self, name: str, local: Any, tree: Any, requests: list[Request]) -> None:
        # The trial of packing also reads the weights from disk, which is not to be timed.
        if not local.packs:
            raise SystemExit("This model's prompts are not packed.")
        self.name, self._tree = name, tree
        self._replies = local.complete(requests)
        self.responses: dict[str, str] = {}
        self.seconds = 0.0
        self.tokens = self.scored_tokens = 0

    def take_reply(self) -> None:
        compute = self._tree.compute

        def counted(tree: Any, scored: list[int], *rest: Any) -> Any:
            self.tokens += tree.pending
            self.scored_tokens += len(scored)
            return compute(tree, scored, *rest)

        with patch.object(self._tree, "compute", counted):
            start = time.process_time()
            request, reply = next(self._replies)
            self.seconds += time.process_time() - start
        if reply.error:
            raise SystemExit(reply.error)
        self.responses[request.item_id] = reply.response


@contextmanager
def importing_from(folder: str) -> Iterator[None]:
    """Within this, the project's modules are those in `folder`."""

    def unload() -> dict[str, Any]:
        names = [name for name in sys.modules if name.partition(".")[0] in PACKAGES]
        return {name: sys.modules.pop(name) for name in names}

    ours = unload()
    try:
        with patch.object(sys, "path", [folder, *sys.path]):
            yield
    finally:
        unload()
        sys.modules.update(ours)


def matrix_rate(precision: str) -> float:
    """Operations a second on square matrices, by the fastest of a few tries of each route."""
    matrix = torch.randn(MATRIX_SIDE, MATRIX_SIDE)
    if precision == "int8":
        # The quantiser remembers its input, so the later tries are of the product alone.
        layer = Int8Linear(torch.nn.Linear(MATRIX_SIDE, MATRIX_SIDE, bias=False), InputQuantiser())
        products = [partial(layer, matrix)]
    else:
        products = [partial(torch.mm, matrix, matrix), partial(onednn.linear, matrix, matrix)]
    tries = [timeit.repeat(product, timer=time.process_time, number=1) for product in products]
    return 2 * MATRIX_SIDE**3 / min(map(min, tries))


def count_weights(name: str) -> tuple[int, int]:
    """Of the linear layers that every token passes, and of the head, which scored tokens pass."""
    with torch.device("meta"):
        model = AutoModelForCausalLM.from_config(AutoConfig.from_pretrained(name))
    layers = [module for module in model.modules() if isinstance(module, torch.nn.Linear)]
    head = model.get_output_embeddings().weight.numel()
    return sum(layer.weight.numel() for layer in layers) - head, head


def start_runners(options: argparse.Namespace, requests: list[Request]) -> list[TimedRunner]:
    loaded = loading.load_model(options.model, precision=options.precision, device="cpu")
    local = backend.LocalBackend(loaded, reasoning=False)
    runners = [TimedRunner("this", local, token_tree.TokenTree, requests)]
    if options.earlier:
        with importing_from(options.earlier):
            old_backend = importlib.import_module(backend.__name__)
            old_loading = importlib.import_module(loading.__name__)
            old_tree = importlib.import_module(token_tree.__name__).TokenTree
        loaded = old_loading.load_model(options.model, precision=options.precision)
        local = old_backend.LocalBackend(loaded, reasoning=False)
        runners.append(TimedRunner("earlier", local, old_tree, requests))
    return runners


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="ibm-granite/granite-3.3-2b-instruct")
    parser.add_argument("--precision", choices=["int8", "float32"], default="int8")
    parser.add_argument("--limit", type=int, default=100, help="most items of lite")
    parser.add_argument("--earlier", help="a folder with another version of this project")
    options = parser.parse_args()
    torch.set_num_threads(1)
    items = open_dataset(config="lite", version="1.1.0")
    requests = list(requests_for(items, select_items(items.index, options.limit)))
    runners = start_runners(options, requests)
    rates = []
    for number in range(len(requests)):
        if number % 20 == 0:
            rates.append(matrix_rate(options.precision))
        for runner in runners:
            runner.take_reply()

    body_weights, head_weights = count_weights(options.model)
    rows = []
    for runner in runners:
        operations = 2 * (runner.tokens * body_weights + runner.scored_tokens * head_weights)
        rows.append(
            [
                runner.name,
                len(requests),
                f"{len(requests) / runner.seconds:.3f}",
                f"{runner.seconds / runners[0].seconds:.2f}",
                f"{operations / runner.seconds / max(rates):.0%} of {max(rates) / 1e9:.0f} GOP/s",
                *count_changes(runner.responses, runners[0].responses),
            ]
        )
    header = ["runner", "items", "items a CPU second", "time, to this one's", "share of rate"]
    print_table([*header, "replies unlike this one's", "answers unlike them"], rows)


if __name__ == "__main__":
    main()
