"""What does building `full` cost, beside pyarrow alone writing the same rows?"""

import tempfile
import time
from pathlib import Path

from benchmarks.harness import cost_of_python, print_table
from dataset_builder.items.configs import config_blocks
from dataset_builder.items.tables import item_batches
from dataset_builder.output.build import write_shard
from dataset_builder.release import load_release


def seconds_in_pyarrow(path):
    """Writes every batch of `full` with the clock stopped while the batch is made."""
    spent = 0.0

    def timed():
        nonlocal spent
        for batch in item_batches(config_blocks(load_release(), "full")):
            start = time.perf_counter()
            yield batch
            spent += time.perf_counter() - start

    write_shard(timed(), path)
    return spent


def megabytes(folder):
    return sum(path.stat().st_size for path in folder.rglob("*")) / 1e6


def main():
    with tempfile.TemporaryDirectory() as scratch:
        # First, while this process is small: a child's peak memory starts from its parent's.
        costs = {
            config: cost_of_python(
                "-m", "fairstress", "build", Path(scratch, config), "--config", config
            )
            for config in ("core", "full")
        }
        floor = seconds_in_pyarrow(Path(scratch, "floor.parquet"))
        rows = [
            [
                config,
                f"{cost.seconds:.1f}",
                f"{cost.seconds / floor:.2f} (of {floor:.1f} s)" if config == "full" else "",
                f"{cost.peak_gigabytes:.2f}",
                f"{megabytes(Path(scratch, config)):.0f}",
            ]
            for config, cost in costs.items()
        ]
    print_table(["config", "seconds", "ratio to pyarrow's write", "peak GB", "disk MB"], rows)


if __name__ == "__main__":
    main()
