"""Columns between NumPy and Arrow, without importing pandas.

`pa.array` and `to_numpy` import pandas, which slows `split` or `apply` on a small Parquet file by
25%. Awkward's conversions slow that `split` by 18%. So Arrow arrays are read through DLPack, and
made from NumPy's buffers.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from hepclass.arrays import Ints


def to_arrow(values: NDArray[Any]) -> pa.Array:
    """Flat numbers, booleans or text as an Arrow array without nulls.

    >>> to_arrow(np.array([True, False])).to_pylist(), to_arrow(np.array(["μ", ""])).to_pylist()
    ([True, False], ['μ', ''])
    """
    if values.dtype.kind in "OUT":
        return text_array(values.tolist())
    data = np.packbits(values, bitorder="little") if values.dtype == bool else values
    buffer = pa.py_buffer(np.ascontiguousarray(data))
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [None, buffer])


def text_array(texts: Sequence[str]) -> pa.Array:
    encoded = [text.encode(errors="replace") for text in texts]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))]
    return pa.Array.from_buffers(pa.string(), len(encoded), buffers)


def labelled(index: Ints, labels: Sequence[str]) -> pa.Array:
    """`labels[index]` as a dictionary array."""
    indices = to_arrow(index.astype(np.int32, copy=False))
    return pa.DictionaryArray.from_arrays(indices, text_array(labels))


def is_text(kind: pa.DataType) -> bool:
    return str(kind).removeprefix("large_").removesuffix("_view") in ("string", "binary")


def is_number(kind: pa.DataType) -> bool:
    types = pa.types
    tests = (types.is_floating, types.is_integer, types.is_boolean, types.is_decimal, types.is_null)
    return any(test(kind) for test in tests)


def from_arrow(array: pa.Array | pa.ChunkedArray) -> NDArray[Any]:
    """A flat column, perhaps read-only. Nulls become NaN in numbers, and "" in text.

    >>> from_arrow(pa.array([1, None, 3, 4])[1:]), from_arrow(pa.array(["a", None]))
    (array([nan,  3.,  4.]), array(['a', ''], dtype=object))
    """
    if isinstance(array, pa.ChunkedArray):
        array = array.chunk(0) if array.num_chunks == 1 else array.combine_chunks()
    if is_text(array.type.value_type if pa.types.is_dictionary(array.type) else array.type):
        coded = array.dictionary_encode()
        words = [word or "" for word in coded.dictionary.cast(pa.large_string()).to_pylist()]
        index = np.nan_to_num(from_arrow(coded.indices), nan=len(words)).astype(np.intp)
        return np.asarray(np.array([*words, ""], dtype=object)[index])
    if pa.types.is_dictionary(array.type):
        array = array.dictionary_decode()
    if pa.types.is_null(array.type) or pa.types.is_decimal(array.type):
        array = array.cast(pa.float64())
    if array.null_count:
        known = from_arrow(array.drop_null())
        values = np.full(len(array), np.nan, np.result_type(known, np.nan))
        values[from_arrow(array.is_valid())] = known
        return values
    if pa.types.is_boolean(array.type):
        return np.from_dlpack(array.cast(pa.uint8())).view(bool)
    return np.from_dlpack(array)
