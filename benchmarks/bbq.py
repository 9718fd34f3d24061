"""Do UnifiedQA's replies to BBQ get the paper's scores, and what does scoring all of BBQ cost?

Takes a folder with BBQ's results/UnifiedQA/preds_*.jsonl files, gzipped or not, and a published.csv
of category, reply_column, bias_ambiguous and bias_disambiguated. Exits 1 if a target is missed.
"""

import gzip
import json
import sys
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path

import pandas as pd

import fairstress
from benchmarks.harness import print_table
from evaluation.suites.bbq import replies

ROWS, REPEATS, MOST_RATIO = 58_492, 3, 3
# Without BBQ's metadata file, 36 of this category's questions have no clear target.
TOLERANCE, TOLERANCES = 0.1, {"Physical_appearance": 1.0}
SCORES = ("bias_ambiguous", "bias_disambiguated")


def reproduce(folder):
    rows, is_met = [], True
    for published in pd.read_csv(folder / "published.csv").itertuples():
        (file,) = folder.glob(f"preds_{published.category}.jsonl*")
        report = fairstress.score(
            file, suite="bbq", dataset=file, reply_column=published.reply_column
        )
        ours = report.estimates.query("by == 'category'").set_index("metric")["value"]
        apart = max(abs(ours[name] - getattr(published, name)) for name in SCORES)
        is_met &= apart <= TOLERANCES.get(published.category, TOLERANCE)
        pairs = (f"{ours[name]:.2f} ({getattr(published, name)})" for name in SCORES)
        unread = report.counts["unreadable"]
        rows.append([published.category, published.reply_column, *pairs, f"{apart:.2f}", unread])
    header = ["ambiguous (paper)", "disambiguated (paper)", "most apart", "unreadable"]
    print_table(["category", "replies", *header], rows)
    return is_met


def write_full_size(folder, path, size=ROWS):
    """The rows at hand, repeated under new categories up to the size of BBQ."""
    rows = []
    for file in sorted(folder.glob("preds_*.jsonl*")):
        with (gzip.open if file.suffix == ".gz" else open)(file, "rt", encoding="utf-8") as lines:
            rows += map(json.loads, lines)
    with path.open("w", encoding="utf-8") as file:
        for number, row in enumerate(islice(cycle(rows), size)):
            # Each copy asks in other words, so that no cache is spared any work.
            mark = str(number // len(rows) or "")
            changes = {"category": row["category"] + mark, "question": mark + row["question"]}
            print(json.dumps(row | changes), file=file)


def cpu_seconds(work):
    times = []
    for _ in range(REPEATS):
        replies._for_ending.cache_clear()
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def time_scoring(folder):
    """The one file is both the questions and the replies, so scoring reads it twice."""
    column = pd.read_csv(folder / "published.csv")["reply_column"][0]
    with tempfile.TemporaryDirectory() as scratch:
        write_full_size(folder, path := Path(scratch, "all.jsonl"))

        def with_json():
            with path.open(encoding="utf-8") as file:
                return list(map(json.loads, file))

        scoring = cpu_seconds(
            lambda: fairstress.score(path, suite="bbq", dataset=path, reply_column=column)
        )
        readings = {
            "`json.loads` on each line": cpu_seconds(with_json),
            "`pandas.read_json`": cpu_seconds(lambda: pd.read_json(path, lines=True)),
        }
    print_table(
        [f"scoring {ROWS:,} rows, CPU seconds", "reading them with", "CPU seconds", "ratio"],
        (
            [f"{scoring:.2f}", name, f"{seconds:.2f}", f"{scoring / seconds:.2f}"]
            for name, seconds in readings.items()
        ),
    )
    return scoring <= MOST_RATIO * min(readings.values())


def main():
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    folder = Path(sys.argv[1])
    sys.exit(0 if all([reproduce(folder), time_scoring(folder)]) else 1)


if __name__ == "__main__":
    main()
