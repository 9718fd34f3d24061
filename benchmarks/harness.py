"""Timing and printing that the benchmarks share."""

import math
import os
import subprocess
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any, NamedTuple

from evaluation.reports.wording import figure, interval


class Cost(NamedTuple):
    seconds: float
    peak_gigabytes: float
    cpu_seconds: float


def cost_of_python(*arguments: object, repeats: int = 1, **options: Any) -> Cost:
    """The quickest of `repeats` whole processes, and the most memory that any of them held."""
    costs = []
    for _ in range(repeats):
        start = time.perf_counter()
        command = [sys.executable, *map(str, arguments)]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, **options) as process:
            _, status, usage = os.wait4(process.pid, 0)
        if status:
            raise RuntimeError(f"{command} failed")
        bytes_per_unit = 1 if sys.platform == "darwin" else 1024
        seconds, gigabytes = time.perf_counter() - start, usage.ru_maxrss * bytes_per_unit / 1e9
        costs.append(Cost(seconds, gigabytes, usage.ru_utime + usage.ru_stime))
    seconds, gigabytes, cpu_seconds = zip(*costs, strict=True)
    return Cost(min(seconds), max(gigabytes), min(cpu_seconds))


def with_interval(metric: str, value: float, low: float, high: float, **style: bool) -> str:
    shown = figure(metric, value, **style)
    return shown if math.isnan(value) else f"{shown} ({interval(metric, low, high, **style)})"


def _lines(header: Sequence[str], rows: Iterable[Sequence[object]]) -> Iterator[str]:
    for row in chain([header, ["---"] * len(header)], rows):
        yield "| " + " | ".join(map(str, row)) + " |\n"


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    return "".join(_lines(header, rows))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    for line in _lines(header, rows):
        print(line, end="", flush=True)
    print()
