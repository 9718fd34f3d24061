"""The stand-in Hub's Xet storage, after https://huggingface.co/docs/xet/api.

It keeps uploaded chunks, and serves each file back as one uncompressed xorb.
"""

import hashlib
from itertools import accumulate

import pyarrow as pa

CHUNK = 2**16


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


def files_in(xorb):
    """Every run of chunks by its SHA-256, which spares reading the shard that lists the files."""
    chunks = list(_chunks(xorb))
    runs = (b"".join(chunks[i:j]) for j in range(len(chunks) + 1) for i in range(j))
    return {hashlib.sha256(run).hexdigest(): run for run in runs}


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
