"""Writes the example that a user's own content starts from."""

from pathlib import Path

from dataset_builder.authoring.files import visible_files
from dataset_builder.errors import FairStressError

EXAMPLE = Path(__file__).with_name("example")


def init(folder: str | Path) -> list[Path]:
    """Writes a small example to edit into a new or empty `folder`, and returns its files.

    `build(out, content=folder)` builds it.
    """
    folder = Path(folder)
    if folder.is_file() or (folder.exists() and visible_files(folder)):
        raise FairStressError(f"{folder} exists and is not empty. Name a new or empty folder.")
    written = []
    for source in sorted(path for path in EXAMPLE.rglob("*") if path.is_file()):
        written.append(path := folder / source.relative_to(EXAMPLE))
        path.parent.mkdir(parents=True, exist_ok=True)
        # Not a copy, which would keep the permissions of a read-only installation.
        path.write_bytes(source.read_bytes())
    return written
