"""The fast way from a TTree's baskets to their values."""

import struct
from bisect import bisect_left, bisect_right
from typing import Any

import deflate
import numpy as np
import uproot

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
    """Bytes of a file for uproot. A ZLIB basket is given as if it were stored unpacked.

    libdeflate is two to three times as fast as zlib, and uproot has no setting for reading with it.
    """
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


def plain_array(branch: Any, how: Any, start: int, stop: int) -> Any:
    """One number per entry, with one copy, and without a look at every basket in the tree."""
    offsets = branch.entry_offsets
    values = np.empty(stop - start, how.to_dtype.newbyteorder("="))
    for number in range(bisect_right(offsets, start) - 1, bisect_left(offsets, stop)):
        first, last = offsets[number : number + 2]
        size = (last - first) * how.from_dtype.itemsize
        stored = _basket_bytes(branch, number, size).view(how.from_dtype)
        if len(stored) != last - first:
            raise ValueError(f"a basket of branch {branch.name!r} has the wrong length")
        low, high = max(first, start), min(last, stop)
        values[low - start : high - start] = stored[low - first : high - first]
    return values


def _basket_bytes(branch: Any, number: int, size: int) -> Any:
    """A basket's values. Building uproot's object for it takes longer than unpacking 32 kB."""
    if number < branch.num_baskets - len(branch.embedded_baskets):  # Others lie inside the tree.
        chunk, cursor = branch.basket_chunk_cursor(number)
        stored, _, unpacked, _, header = cursor.fields(chunk, _KEY, {}, move=False)
        if unpacked == size:
            cursor.skip(header)
            if stored - header == size:
                return cursor.bytes(chunk, size, {})
            return uproot.compression.decompress(chunk, cursor, {}, stored - header, size).raw_data
    return branch.basket(number).data
