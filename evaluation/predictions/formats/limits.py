"""How much input is too much. The defaults sit well above a `full` run from any known tool."""

from dataclasses import dataclass

from dataset_builder.errors import FairStressError

MIB, GIB = 2**20, 2**30
# Reading even the shortest reply takes as long as this much text.
_LEAST_REPLY_BYTES = 100


@dataclass(frozen=True)
class Limits:
    file_bytes: int = 16 * GIB
    decompressed_bytes: int = 64 * GIB
    # Real predictions shrink under 100-fold even with prompts; gzip can reach 1,000.
    compression_ratio: int = 300
    line_bytes: int = 16 * MIB
    # A file that is one JSON value has to be held in memory whole.
    document_bytes: int = GIB
    nesting: int = 64
    rows: int = 100_000_000
    reply_bytes: int = 64 * GIB
    files: int = 10_000
    # For strangers' files: they are read in a process of their own, under these caps.
    memory_bytes: int | None = None
    cpu_seconds: int = 120

    def most_unpacked(self, packed_bytes: int) -> int:
        return min(self.decompressed_bytes, max(64 * MIB, packed_bytes * self.compression_ratio))


def over_limit(what: str, limit_bytes: int) -> FairStressError:
    size = f"{limit_bytes / GIB:g} GiB" if limit_bytes >= GIB else f"{limit_bytes / MIB:.4g} MiB"
    return FairStressError(f"{what} is over the limit of {size}.")


@dataclass
class Budget:
    """What one file or folder has used of its limits, through every layer of packing."""

    limits: Limits
    name: str
    packed_bytes: int
    unpacked_bytes: int = 0
    reply_bytes: int = 0
    rows: int = 0
    files: int = 0

    def require_room(self, unpacked_bytes: float) -> None:
        most = self.limits.most_unpacked(self.packed_bytes)
        if self.unpacked_bytes + unpacked_bytes > most:
            raise over_limit(f"The decompressed size of {self.name}", most)

    def add_unpacked(self, unpacked_bytes: float) -> None:
        self.require_room(unpacked_bytes)
        self.unpacked_bytes += int(unpacked_bytes)

    def add_replies(self, count: int, text_bytes: int) -> None:
        self.reply_bytes += max(text_bytes, count * _LEAST_REPLY_BYTES)
        if self.reply_bytes > self.limits.reply_bytes:
            raise over_limit(f"The text of the replies in {self.name}", self.limits.reply_bytes)

    def require_rows(self, count: int) -> None:
        if self.rows + count > self.limits.rows:
            raise FairStressError(f"{self.name} is over the limit of {self.limits.rows:,} rows.")

    def add_rows(self, count: int) -> None:
        self.require_rows(count)
        self.rows += count

    def add_files(self, count: int) -> None:
        self.files += count
        if self.files > self.limits.files:
            raise FairStressError(f"{self.name} is over the limit of {self.limits.files:,} files.")
