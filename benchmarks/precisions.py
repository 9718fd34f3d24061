"""One decoder's speed in each precision and on a llama.cpp server, and the replies that change."""

import argparse
from functools import partial

import pandas as pd
import torch

from benchmarks.harness import print_table
from benchmarks.running import OperationCount, matrix_multiply_rate, timed
from evaluation.datasets.sources import open_dataset
from evaluation.predictions.replies.choice import read_reply
from evaluation.runners.backend import Backend, Request
from evaluation.runners.hosted.backend import HostedBackend
from evaluation.runners.hosted.chat_bodies import ChatBodies
from evaluation.runners.hosted.endpoint import find_endpoint
from evaluation.runners.local.backend import LocalBackend, load_model
from evaluation.runners.selection import requests_for, select_items

CPU = torch.device("cpu")


def replies_of(backend: Backend, requests: list[Request]) -> dict[str, str | None]:
    replies = {request.item_id: reply for request, reply in backend.complete(requests)}
    if errors := [reply.error for reply in replies.values() if reply.error]:
        raise SystemExit(errors[0])
    return {item_id: reply.response for item_id, reply in replies.items()}


def run_locally(
    model: str, precision: str, requests: list[Request]
) -> tuple[dict, float, str, str]:
    """The replies, the seconds, computed tokens a second, and the share of the machine's rate."""
    loaded = load_model(model, precision=precision, device="cpu")
    backend = LocalBackend(loaded, reasoning=False)
    # The trial of packing also reads the weights from disk, which is not to be timed.
    if not backend.packs:
        raise SystemExit(f"{model} is not packed in {precision}.")
    rate = matrix_multiply_rate(loaded.model)
    with OperationCount() as count:
        replies, seconds = timed(partial(replies_of, backend, requests), CPU)
    share = f"{count.total / seconds / rate:.0%} of {rate / 1e9:.0f} GFLOP/s"
    return replies, seconds, f"{count.tokens / seconds:.1f}", share if precision != "int8" else ""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="ibm-granite/granite-3.3-2b-instruct")
    parser.add_argument("--config", default="lite")
    parser.add_argument("--dataset-version")
    parser.add_argument("--limit", type=int, default=20, help="at least one whole block")
    parser.add_argument("--float32-run", help="a run file to take float32's replies from")
    parser.add_argument("--llama-url", help="such as http://127.0.0.1:8080/v1")
    options = parser.parse_args()
    items = open_dataset(None, options.config, options.dataset_version)
    requests = list(requests_for(items, select_items(items.index, options.limit)))
    precisions = ["int8"] if options.float32_run else ["float32", "int8"]
    results = {name: run_locally(options.model, name, requests) for name in precisions}
    if options.llama_url:
        bodies = ChatBodies(options.model, max_tokens=None, reasoning=False, parameters=None)
        server = HostedBackend(find_endpoint(options.llama_url), bodies, concurrency=1)
        results["llama.cpp"] = (*timed(partial(replies_of, server, requests), CPU), "", "")
    if options.float32_run:
        run = pd.read_json(options.float32_run, lines=True, dtype=False).dropna(subset="response")
        exact = dict(zip(run["item_id"], run["response"], strict=True))
    else:
        exact = results["float32"][0]
    rows = []
    for name, (replies, seconds, *rates) in results.items():
        pairs = [(replies[item_id], exact[item_id]) for item_id in replies.keys() & exact.keys()]
        changed = (
            f"{sum(read(own) != read(other) for own, other in pairs)} of {len(pairs)}"
            for read in (str, read_reply)
        )
        rows.append([name, f"{len(replies) / seconds:.3f}", *rates, *changed])
    header = ["route", "items/s", "computed tokens/s", "share of matrix-multiply rate"]
    print_table([*header, "replies unlike float32's", "answers unlike them"], rows)


if __name__ == "__main__":
    main()
