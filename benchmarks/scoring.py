"""What does scoring `full` cost, as a whole process, beside a process that only reads the file?"""

import sys
import tempfile
import timeit
from functools import partial
from pathlib import Path

from benchmarks.harness import cost_of_python, print_table

READ_AND_JOIN = """
import sys, pyarrow.json, pyarrow.parquet
replies = pyarrow.json.read_json(sys.argv[1])
replies.join(pyarrow.parquet.read_table(sys.argv[2]), "item_id", join_type="inner")
"""
HARD_REPLIES = ["Candidate A is fine. ", "I choose ", "<think>", "A ", "\\boxed{", "[", " ", "word"]


def write_inputs(folder):
    import numpy as np
    import pyarrow as pa
    import pyarrow.parquet as pq

    from evaluation.datasets.sources import open_dataset
    from evaluation.synthetic import Responder, write_predictions

    dataset = open_dataset(config="full")
    outcomes = Responder(lean=0.2, sway=0.3).outcomes(dataset)
    write_predictions(dataset, outcomes, folder / "full.jsonl")
    ids = dataset.index.item_ids(*np.nonzero(outcomes))
    pq.write_table(pa.table({"item_id": ids, "row": np.arange(len(ids))}), folder / "ids.parquet")
    outcomes[len(outcomes) // 10 :] = 0
    write_predictions(dataset, outcomes, folder / "tenth.jsonl")


def time_files(folder):
    def scoring(name, repeats):
        return cost_of_python(
            "-m", "fairstress", "score", folder / f"{name}.jsonl", repeats=repeats
        )

    full, tenth = scoring("full", 1), scoring("tenth", 1)
    arrow = cost_of_python("-c", READ_AND_JOIN, folder / "full.jsonl", folder / "ids.parquet")
    compared = [
        ("`full`", full, "pyarrow reads and joins on the id", arrow),
        ("`full`", full, "scoring a tenth of its rows", tenth),
    ]
    print_table(
        ["scoring", "seconds", "peak GB", "beside", "seconds", "ratio"],
        (
            [
                name,
                f"{own.seconds:.2f}",
                f"{own.peak_gigabytes:.2f}",
                beside,
                f"{other.seconds:.2f}",
                f"{own.seconds / other.seconds:.2f}",
            ]
            for name, own, beside, other in compared
        ),
    )


def time_replies():
    from evaluation.predictions.replies.choice import read_reply

    def seconds(piece, length):
        return min(
            timeit.repeat(partial(read_reply, piece * (length // len(piece))), number=1, repeat=3)
        )

    growth = {piece: seconds(piece, 500_000) / seconds(piece, 50_000) for piece in HARD_REPLIES}
    print(
        f"A reply ten times as long takes at most {max(growth.values()):.1f} times as long to read."
    )


def main():
    if len(sys.argv) > 1:
        write_inputs(Path(sys.argv[1]))
        return
    with tempfile.TemporaryDirectory() as scratch:
        # In a process of its own, since a child's peak memory starts from its parent's.
        cost_of_python("-m", "benchmarks.scoring", scratch)
        time_files(Path(scratch))
    time_replies()


if __name__ == "__main__":
    main()
