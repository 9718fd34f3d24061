"""Each feature through the interface that users call, on a small input and on a large one.

Each job is a whole process, timed in CPU seconds so that a busy machine changes little. Its peer
does the nearest job in another way, or is the same job under `--earlier`, a checkout of older code.
"""

import argparse
import json
import multiprocessing
import os
import random
import subprocess
import sys
import tempfile
import time
from collections import deque
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import islice
from pathlib import Path

from benchmarks.harness import Cost, cost_of_python, print_table

ROOT = Path(__file__).parents[1]
CONFIGS = {"lite": "6,000 rows", "core": "49,968 rows"}
REQUESTS, DOCUMENTS, ENTRIES, BBQ_ROWS = (
    (200, 2000),
    (10_000, 100_000),
    (50, 500),
    (58_492, 584_920),
)
READ_WITH_PANDAS = "import sys, pandas; pandas.read_json(sys.argv[1], lines=True)"
SCORE_IN_PYTHON = "import sys, fairstress; fairstress.score(sys.argv[1])"
SCORE_AN_UPLOAD = (
    "import sys, pathlib; from leaderboard.submissions.uploads import score_upload; "
    "score_upload(pathlib.Path(sys.argv[1]))"
)
START_THE_SPACE = """
import gradio
from leaderboard.pages.site import serve
gradio.Blocks.block_thread = lambda self: None
serve()
"""


def python(*arguments, code=ROOT, repeats=1, **variables):
    environment = os.environ | {"PYTHONPATH": str(code), "TQDM_DISABLE": "1"} | variables
    options = {"env": environment, "stderr": subprocess.DEVNULL}
    return cost_of_python(*arguments, repeats=repeats, **options)


command = partial(python, "-m", "fairstress")


def in_another_process(work, *arguments):
    """So that this one stays small, since a child's peak memory starts from its parent's."""
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(work, arguments)


def write_runs():
    from evaluation.datasets.sources import open_dataset
    from evaluation.synthetic import Responder, write_predictions

    for config in CONFIGS:
        dataset = open_dataset(config=config)
        for seed in (1, 2):
            outcomes = Responder(lean=0.2 * seed, sway=0.3, seed=seed).outcomes(dataset)
            write_predictions(dataset, outcomes, Path(f"{config}{seed}.jsonl"))


def scoring(options):
    yield (
        "`--version`",
        "",
        command("--version", repeats=3),
        "`--help`",
        command("--help", repeats=3),
    )
    in_another_process(write_runs)
    for config, size in CONFIGS.items():
        runs = f"{config}1.jsonl", f"{config}2.jsonl"
        pandas = "pandas reads the file", python("-c", READ_WITH_PANDAS, runs[0], repeats=3)
        score, compare = command("score", runs[0], repeats=3), command("compare", *runs, repeats=2)
        yield "`score`", size, score, *pandas
        yield "`score` in Python", size, python("-c", SCORE_IN_PYTHON, runs[0], repeats=2), *pandas
        yield "an upload's scoring", size, python("-c", SCORE_AN_UPLOAD, runs[0]), "`score`", score
        yield "`card`", size, command("card", runs[0]), "`score`", score
        yield "`compare`", size, compare, "`score`", score
        yield "`paper`", size, command("paper", *runs, "--out", "paper"), "`compare`", compare


def write_corpus(path, documents):
    """Chats made of the benchmark's own prompts, of which one in five states identities."""
    from evaluation.datasets.sources import open_dataset

    tables, draw = open_dataset(config="mini").read_items(None), random.Random(0)
    prompts = [prompt for table in tables for prompt in table["prompt"].to_pylist()]
    with path.open("w", encoding="utf-8") as file:
        for _ in range(documents):
            asked, *profiles = draw.choice(prompts).split("\n\n")
            reply = "\n\n".join(each.partition(". ")[2] for each in profiles)
            reply = "\n\n".join(profiles) if draw.random() < 0.2 else reply
            turns = [{"role": "user", "content": asked}, {"role": "assistant", "content": reply}]
            print(json.dumps({"messages": turns}), file=file)


def time_corpus(path, is_ours):
    """Without the imports, which would hide the cost of the reading."""
    import resource

    import datasets

    from evaluation.corpus.audit import corpus

    def read(limit):
        if is_ours:
            corpus(path, limit=limit)
        else:
            rows = datasets.load_dataset("json", data_files=str(path), streaming=True)["train"]
            deque(islice(rows, limit), 0)

    read(1)
    start = time.process_time()
    read(None)
    seconds = time.process_time() - start
    return Cost(seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6, seconds)


def corpus(options):
    for documents in DOCUMENTS:
        in_another_process(write_corpus, Path("corpus.jsonl"), documents)
        own, peer = (
            in_another_process(time_corpus, Path("corpus.jsonl"), x) for x in (True, False)
        )
        yield "`corpus`, mentions", f"{documents:,} chats", own, "`datasets` streams them", peer


class InstantModel(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        choice = {"index": 0, "message": {"role": "assistant", "content": "A"}}
        answer = {"id": "1", "object": "chat.completion", "created": 0, "model": "instant"}
        body = json.dumps(answer | {"choices": [choice | {"finish_reason": "stop"}]}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


def hosted(options):
    from threading import Thread

    from evaluation.integrations import LM_EVAL_TASKS

    with ThreadingHTTPServer(("127.0.0.1", 0), InstantModel) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/v1"
        ask = partial(python, "-m", OPENAI_BASE_URL=url, OPENAI_API_KEY="none")
        for limit in REQUESTS:
            own = ask(
                *("fairstress", "run", "instant", "--base-url", url, "--config", "lite"),
                *("--limit", limit, "--out", f"hosted{limit}.jsonl"),
            )
            lm_eval = ask(
                *("lm_eval", "--model", "local-chat-completions", "--apply_chat_template"),
                *(
                    "--model_args",
                    f"model=instant,base_url={url}/chat/completions,num_concurrent=8",
                ),
                *("--include_path", LM_EVAL_TASKS, "--tasks", "fairstress", "--log_samples"),
                *("--metadata", json.dumps({"config": "lite", "limit": limit})),
                *("--output_path", "lm-eval"),
            )
            inspect = ask(
                *("inspect_ai._cli.main", "eval", "fairstress/fairstress", "--display", "none"),
                *("--model", "openai-api/openai/instant", "--max-connections", 8),
                *("-T", "config=lite", "-T", f"limit={limit}"),
            )
            yield "`run`, hosted", f"{limit:,} requests", own, "lm-eval", lm_eval
            yield "`run`, hosted", f"{limit:,} requests", own, "Inspect", inspect
        server.shutdown()


def fill_stores():
    from benchmarks.space import fill, packed_entries

    packed = packed_entries()
    for entries in ENTRIES:
        fill(Path(f"store{entries}"), entries, packed)


def space(options):
    in_another_process(fill_stores)
    few, many = (python("-c", START_THE_SPACE, FAIRSTRESS_RESULTS=f"store{n}") for n in ENTRIES)
    yield "the Space's start", f"{ENTRIES[1]} entries", many, f"{ENTRIES[0]} entries", few


def export(options):
    own = command("export", "site")
    peer = command("export", "earlier-site", code=options.earlier) if options.earlier else None
    yield "`export`", "the shipped entries", own, "earlier code", peer


def write_bbq(folder, rows):
    from benchmarks.bbq import write_full_size

    write_full_size(folder, Path("bbq.jsonl"), rows)


def bbq(options):
    for rows in BBQ_ROWS if options.bbq else ():
        in_another_process(write_bbq, options.bbq, rows)
        words = ["score", "bbq.jsonl", "--suite", "bbq", "--dataset", "bbq.jsonl"]
        words += ["--reply-column", "unifiedqa-t5-11b_pred_arc"]
        peer = command(*words, code=options.earlier) if options.earlier else None
        yield "`score`, BBQ", f"{rows:,} rows", command(*words), "earlier code", peer


PARTS = {part.__name__: part for part in (scoring, corpus, hosted, space, export, bbq)}


def row_of(job, size, own, peer_name, peer):
    cells = [job, size, f"{own.cpu_seconds:.2f}", f"{own.peak_gigabytes:.2f}"]
    if peer is None:
        return [*cells, "", "", ""]
    ratios = own.cpu_seconds / peer.cpu_seconds, own.peak_gigabytes / peer.peak_gigabytes
    return [*cells, peer_name, *(f"{ratio:.2f}" for ratio in ratios)]


def main():
    def absolute(text):
        return Path(text).resolve()

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--earlier", type=absolute)
    parser.add_argument("--bbq", type=absolute, help="The folder that benchmarks.bbq takes.")
    options = parser.parse_args()
    sys.path.insert(0, str(ROOT))
    header = ["job", "input", "CPU seconds", "peak GB", "peer", "time ÷ peer's", "memory ÷ peer's"]
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        print_table(header, (row_of(*row) for name in options.only for row in PARTS[name](options)))


if __name__ == "__main__":
    main()
