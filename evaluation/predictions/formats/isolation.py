"""Reads a stranger's file in a process of its own, under caps on memory and CPU time.

The readers check the sizes that a file states. The caps catch a file that lies about them, one
that is merely very slow to parse, and one that crashes a decoder.
"""

import os
import pickle
import signal
import subprocess
import sys
import tempfile
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, cast

import pyarrow as pa

from dataset_builder.errors import FairStressError
from evaluation.predictions.formats.limits import Limits, over_limit
from evaluation.predictions.formats.options import ReadOptions
from evaluation.predictions.formats.rows import FileFacts

Reader = Callable[[Path, FileFacts, Limits, ReadOptions], Iterator[pa.Table]]

# Each thread and allocator reserves address space, which is what the cap counts.
_LEAN = {
    "ARROW_DEFAULT_MEMORY_POOL": "system",
    "ARROW_IO_THREADS": "1",
    "MALLOC_ARENA_MAX": "1",
    "OMP_NUM_THREADS": "2",
    "OPENBLAS_NUM_THREADS": "1",
}


def read_isolated(
    read: Reader, path: Path, facts: FileFacts, limits: Limits, options: ReadOptions
) -> Iterator[pa.Table]:
    """What `read` yields and raises. `facts` is complete once the last table has been taken."""
    if sys.platform != "linux":
        yield from read(path, facts, limits, options)
        return
    with (
        tempfile.TemporaryDirectory() as scratch,
        subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=_environment(scratch),
        ) as process,
    ):
        try:
            with cast(IO[bytes], process.stdin) as request:
                pickle.dump((read, path.absolute(), facts, limits, options), request)
            while isinstance(sent := pickle.load(cast(IO[bytes], process.stdout)), pa.Table):
                yield sent
        except (EOFError, pickle.UnpicklingError):
            sent = _cause_of_death(process.wait(), facts, limits)
        finally:
            process.kill()
    if isinstance(sent, Exception):
        raise sent
    vars(facts).update(vars(sent))


def _environment(scratch: str) -> dict[str, str]:
    """Tokens and other secrets stay behind."""
    kept = {name: os.environ[name] for name in ("LD_LIBRARY_PATH", "LANG") if name in os.environ}
    search_path = os.pathsep.join([str(Path(__file__).parents[3]), *filter(None, sys.path)])
    return kept | _LEAN | {"PYTHONPATH": search_path, "TMPDIR": scratch, "HOME": scratch}


def _cause_of_death(status: int, facts: FileFacts, limits: Limits) -> FairStressError:
    if status == -signal.SIGXCPU:
        return FairStressError(
            f"Reading {facts.name} is over the limit of {limits.cpu_seconds} seconds. Keep only "
            "the ids and the replies, as JSON Lines or Parquet."
        )
    memory = over_limit(f"The memory to read {facts.name}", limits.memory_bytes or 0)
    return FairStressError(f"{memory} Or the file is damaged.")


def _serve() -> None:
    import resource

    # Whatever a library prints must not end up among the tables.
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    read, path, facts, limits, options = pickle.load(sys.stdin.buffer)
    for cap, most in (
        (resource.RLIMIT_AS, limits.memory_bytes),
        (resource.RLIMIT_CPU, limits.cpu_seconds),
        (resource.RLIMIT_CORE, 0),
    ):
        hard = resource.getrlimit(cap)[1]
        resource.setrlimit(cap, (most if hard == resource.RLIM_INFINITY else min(most, hard), hard))
    last: object = facts
    try:
        for table in read(path, facts, limits, options):
            replies.write(pickle.dumps(table))
    except FairStressError as error:
        last = error
    except MemoryError:
        last = over_limit(f"The memory to read {facts.name}", limits.memory_bytes)
    except Exception:  # A fault of ours, which the caller should see as one.
        last = RuntimeError(traceback.format_exc())
    with replies:
        replies.write(pickle.dumps(last))


if __name__ == "__main__":
    _serve()
