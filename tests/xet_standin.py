"""The stand-in Hub's Xet storage, after https://huggingface.co/docs/xet/api.

It keeps uploaded chunks, and serves each file back as one uncompressed xorb.
"""

import hashlib
import struct
from itertools import accumulate, islice

import pyarrow as pa

CHUNK, RECORD = 2**16, 48


def _chunks(xorb):
    """A chunk's header holds a version, its packed size, its compression and its size."""
    while xorb[:1] == b"\0":
        packed, size = (int.from_bytes(part, "little") for part in (xorb[1:4], xorb[5:8]))
        data, scheme, xorb = xorb[8 : 8 + packed], xorb[4], xorb[8 + packed :]
        data = pa.decompress(data, size, "lz4").to_pybytes() if scheme else data
        if scheme == 2:
            # Bytes were grouped by their place modulo 4 before they were compressed.
            grouped, data = data, bytearray(size)
            ends = [0, *accumulate(len(data[place::4]) for place in range(4))]
            for place in range(4):
                data[place::4] = grouped[ends[place] : ends[place + 1]]
        yield bytes(data)


def files_in(shard, xorbs):
    """The files that a shard lists, by their SHA-256. One may use chunks of earlier uploads."""
    records = (shard[start : start + RECORD] for start in range(RECORD, len(shard), RECORD))
    files = {}
    while (header := next(records))[:32] != b"\xff" * 32:
        flags, count = struct.unpack_from("<II", header, 32)
        data = b""
        for term in islice(records, count):
            *words, _, _, first, end = struct.unpack("<4Q4I", term)
            xorb = xorbs["".join(f"{word:016x}" for word in words)]
            data += b"".join(islice(_chunks(xorb), first, end))
        files[hashlib.sha256(data).hexdigest()] = data
        # Two flags say whether a check for each term, and a record of metadata, follow.
        list(islice(records, count * (flags >> 31) + (flags >> 30 & 1)))
    return files


def xorb_of(data):
    chunks = [data[start : start + CHUNK] for start in range(0, len(data), CHUNK)]
    return b"".join((b"\0" + len(each).to_bytes(3, "little")) * 2 + each for each in chunks)


def reconstruction(name, data, url):
    chunks = {"start": 0, "end": -(-len(data) // CHUNK)}
    span = {"start": 0, "end": len(xorb_of(data)) - 1}
    return {
        "offset_into_first_range": 0,
        "terms": [{"hash": name, "unpacked_length": len(data), "range": chunks}],
        "fetch_info": {name: [{"range": chunks, "url": url, "url_range": span}]},
    }
