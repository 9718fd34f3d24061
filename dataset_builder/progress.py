"""A progress bar on standard error, for builds and runs."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tqdm.auto import tqdm


@contextmanager
def progress_bar(title: str, total: int, done: int = 0) -> Iterator[Callable[[int], object]]:
    """Yields a function to call with each number of items finished."""
    with tqdm(desc=title, total=total, initial=done, unit=" items", mininterval=1, delay=1) as bar:
        yield bar.update
