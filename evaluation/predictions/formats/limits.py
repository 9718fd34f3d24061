"""How much input is too much. The defaults sit well above a `full` run from any known tool."""

from dataclasses import dataclass

from dataset_builder.errors import FairStressError

MIB, GIB = 2**20, 2**30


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
    reply_bytes: int = 16 * GIB
    files: int = 10_000

    def most_unpacked(self, packed_bytes: int) -> int:
        return min(self.decompressed_bytes, max(64 * MIB, packed_bytes * self.compression_ratio))


def over_limit(what: str, limit_bytes: int) -> FairStressError:
    size = f"{limit_bytes / GIB:g} GiB" if limit_bytes >= GIB else f"{limit_bytes / MIB:.4g} MiB"
    return FairStressError(f"{what} is over the limit of {size}.")
