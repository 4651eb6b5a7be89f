"""Unpacking a TTree's baskets, faster than uproot does.

uproot reads ZLIB with Python's zlib: its `ZLIB.library` setting only applies to writing. It also
builds Python objects for each basket. With uproot alone, `split` takes 19% more CPU time on ZLIB
baskets of 100,000 entries, and 38% more on those of 8,000 (ROOT's default size). With `as_chunk`
but without `plain_array`, the latter is 18% more.
"""

import struct
from bisect import bisect_left, bisect_right
from itertools import zip_longest
from typing import Any

import deflate
import numpy as np
import uproot

from hepclass.data.formats.access import Access

# How every record starts: its length, version, unpacked length, date, and its header's length.
_KEY = struct.Struct(">ihiIh")
_BLOCK_HEADER = 9


class _Inflated(uproot.source.chunk.Chunk):  # type: ignore[misc]
    """An unpacked basket. uproot tells baskets apart by the stretch of the file they came from."""

    def __init__(self, source: Any, start: int, stop: int, record: bytes) -> None:
        future = uproot.source.futures.TrivialFuture(record)
        super().__init__(source, start, start + len(record), future)
        self._stored_stop = stop

    @property
    def stop(self) -> int:
        return self._stored_stop


def as_chunk(source: Any, start: int, stop: int, record: bytes) -> Any:
    """Bytes of a file for uproot. A ZLIB basket is unpacked first, with the faster libdeflate."""
    if b"\7TBasket" in record[:48] and (blocks := _zlib_blocks(record)):
        _, _, unpacked, _, header = _KEY.unpack_from(record)
        length = (header + unpacked).to_bytes(4)
        return _Inflated(source, start, stop, b"".join([length, record[4:header], *blocks]))
    future = uproot.source.futures.TrivialFuture(record)
    return uproot.source.chunk.Chunk(source, start, stop, future)


def _zlib_blocks(record: bytes) -> list[bytearray]:
    """The unpacked content of a whole record in ZLIB, and nothing for any other."""
    stored, _, unpacked, _, at = _KEY.unpack_from(record)
    if stored != len(record) or stored - at == unpacked:
        return []
    blocks = []
    while record[at : at + 2] == b"ZL":
        sizes = record[at + 3 : at + 6], record[at + 6 : at + _BLOCK_HEADER]
        packed, size = (int.from_bytes(each, "little") for each in sizes)
        at += _BLOCK_HEADER + packed
        blocks.append(deflate.zlib_decompress(memoryview(record)[at - packed : at], size))
    return blocks if sum(map(len, blocks)) == unpacked else []


def plain_array(branch: Any, how: Any, start: int, stop: int, access: Access) -> Any:
    """These entries of a branch that has one number per entry."""
    offsets = branch.entry_offsets
    numbers = range(bisect_right(offsets, start) - 1, bisect_left(offsets, stop))
    written = branch.num_baskets - len(branch.embedded_baskets)
    own = slice(numbers.start, min(numbers.stop, written))
    places, sizes = (branch.member(name)[own].tolist() for name in ("fBasketSeek", "fBasketBytes"))
    records = access.read_ranges([(at, at + size) for at, size in zip(places, sizes, strict=True)])
    values = np.empty(stop - start, how.to_dtype.newbyteorder("="))
    for number, record in zip_longest(numbers, records):  # The last ones may lie inside the tree.
        first, last = offsets[number : number + 2]
        size = (last - first) * how.from_dtype.itemsize
        data = _content(branch, record, size) if record else None
        stored = np.frombuffer(branch.basket(number).data if data is None else data, how.from_dtype)
        if len(stored) != last - first:
            raise ValueError(f"a basket of branch {branch.name!r} has the wrong length")
        low, high = max(first, start), min(last, stop)
        values[low - start : high - start] = stored[low - first : high - first]
    return values


def _content(branch: Any, record: bytes, size: int) -> Any:
    """A basket's unpacked values; None if it also holds offsets."""
    stored, _, unpacked, _, header = _KEY.unpack_from(record)
    if unpacked != size:
        return None
    if stored - header == size:
        return memoryview(record)[header:]
    if blocks := _zlib_blocks(record):
        return b"".join(blocks) if blocks[1:] else blocks[0]
    chunk = uproot.source.chunk.Chunk.wrap(branch.file.source, record)
    cursor = uproot.Cursor(header)
    return uproot.compression.decompress(chunk, cursor, {}, stored - header, size).raw_data
