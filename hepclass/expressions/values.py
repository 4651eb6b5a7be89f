"""Intermediate results: flat NumPy content, plus offsets when there is a value per object."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hepclass.arrays import Bools, Floats, Ints
from hepclass.expressions.nodes import ExpressionError


class Absent(np.ndarray):
    """In place of a column that a file lacks. Only `Alt$(column, default)` can read it."""


@dataclass(frozen=True)
class Value:
    """A constant (0-d), a value per event, or a value per object.

    `levels` holds the offsets of each level of lists, outermost first. Floats mark a missing value
    with NaN. Integers, booleans and text cannot, and use the mask `gaps`.
    """

    data: NDArray[Any]
    gaps: Bools | None = None
    levels: tuple[Ints, ...] = ()

    @property
    def is_float(self) -> bool:
        return self.data.dtype.kind == "f"

    @property
    def is_bool(self) -> bool:
        return self.data.dtype.kind == "b"

    @property
    def is_integer(self) -> bool:
        return self.data.dtype.kind in "biu"

    @property
    def is_text(self) -> bool:
        return self.data.dtype.kind in "OUT"

    def missing(self) -> Bools | None:
        """Where the value is missing; None if nowhere, so that callers can skip the mask."""
        gaps = np.isnan(self.data) if self.is_float else self.gaps
        return gaps if gaps is not None and gaps.any() else None

    def missing_mask(self) -> Bools:
        gaps = self.missing()
        return np.broadcast_to(False if gaps is None else gaps, self.data.shape)

    def numeric(self) -> NDArray[Any]:
        if self.is_text:
            raise ExpressionError(
                "text is used where a number is needed. Text can only be compared, "
                "as in process == 'ttbar'"
            )
        return self.data

    def doubles(self) -> Floats:
        numbers = self.numeric().astype(np.float64, copy=False)
        return numbers if self.gaps is None else np.where(self.gaps, np.nan, numbers)

    def passes(self) -> Bools:
        """True where the value is known and not zero."""
        truth = self.numeric().astype(bool, copy=False)
        gaps = self.missing()
        return truth if gaps is None else truth & ~gaps

    def fails(self) -> Bools:
        """True where the value is known and zero."""
        zero: Bools = np.logical_not(self.numeric())
        return zero if self.gaps is None else zero & ~self.gaps

    def masked(self, gaps: Bools | None) -> "Value":
        """A copy that is also missing where `gaps` is true."""
        if gaps is None or not gaps.any():
            return self
        if self.is_float:
            return replace(self, data=np.where(gaps, np.nan, self.data))
        data, gaps = np.broadcast_arrays(self.data, gaps if self.gaps is None else gaps | self.gaps)
        return Value(data, gaps, self.levels)

    def take(self, rows: Any) -> "Value":
        """Some of the flat content."""
        return Value(self.data[rows], None if self.gaps is None else self.gaps[rows])

    def broadcast(self, events: int) -> "Value":
        """A constant as one value per event; anything else as it is."""
        if self.data.ndim:
            return self
        return Value(np.full(events, self.data)).masked(self.gaps)


def any_missing(values: Iterable[Value]) -> Bools | None:
    masks = [gaps for value in values if (gaps := value.missing()) is not None]
    return reduce(np.logical_or, masks) if masks else None


def offsets_of(counts: Ints) -> Ints:
    offsets = np.zeros(len(counts) + 1, np.int64)
    np.cumsum(counts, out=offsets[1:])
    return offsets


def check_same_objects(first: Ints, second: Ints) -> None:
    if first is not second and not np.array_equal(first, second):
        raise ExpressionError(
            "it combines collections with different numbers of objects. Pick one object, as in "
            "Muon_pt[0], reduce a collection with Sum$, Max$ or min_delta_r, or select the same "
            "objects on both sides"
        )


def aligned(values: Sequence[Value]) -> tuple[list[Value], tuple[Ints, ...]]:
    """The content of each value at one length, repeating an event's value for its objects."""
    levels = max((value.levels for value in values), key=len, default=())
    contents = []
    for value in values:
        for own, shared in zip(value.levels, levels, strict=False):
            check_same_objects(own, shared)
        data, gaps = value.data, value.gaps
        for offsets in levels[len(value.levels) :] if data.ndim else ():
            counts = np.diff(offsets)
            data, gaps = data.repeat(counts), None if gaps is None else gaps.repeat(counts)
        contents.append(Value(data, gaps))
    return contents, levels


def from_column(name: str, column: Any) -> Value:
    value = _from_numpy(column) if isinstance(column, np.ndarray) else _from_awkward(name, column)
    if not (value.is_float or value.is_integer or value.is_text):
        raise ExpressionError(f"column {name!r} holds {value.data.dtype}, not numbers or text")
    return value


def _from_numpy(array: NDArray[Any]) -> Value:
    levels, lists = [], len(array)
    for width in array.shape[1:]:
        levels.append(np.arange(lists + 1) * width)
        lists *= width
    value = Value(np.asarray(array).reshape(-1), levels=tuple(levels))
    if isinstance(array, np.ma.MaskedArray):
        value = value.masked(np.ma.getmaskarray(array).reshape(-1))
    if array.dtype == object:  # A null among text is None, or NaN if it came from pandas.
        nulls = np.equal(value.data, np.array(None)) | (value.data != value.data)
        value = value.masked(nulls)
    return value


def _from_awkward(name: str, array: Any) -> Value:
    import awkward as ak

    if array.fields:
        raise ExpressionError(
            f"column {name!r} holds objects. Name one member, as in {name}.{array.fields[0]}, or "
            f"call a vector's method, as in {name}.Pt()"
        )
    levels = []
    while array.ndim > 1:
        layout = array.layout
        if not layout.is_list:  # A null list has no objects.
            layout = ak.to_packed(ak.fill_none(array, [], axis=0)).layout
        layout = layout.to_ListOffsetArray64(True)
        levels.append(np.asarray(layout.offsets))
        array = ak.Array(layout.content[: levels[-1][-1]])
    return replace(_from_numpy(ak.to_numpy(array)), levels=tuple(levels))


def without_sentinels(value: Value, sentinels: Sequence[float]) -> Value:
    """Turn sentinels into missing values. −99.9 is matched as the column's type stores it."""
    if value.is_text or value.is_bool:
        return value
    for sentinel in sentinels:
        stored = value.data.dtype.type(sentinel) if value.is_float else sentinel
        value = value.masked(value.data == stored)
    return value
