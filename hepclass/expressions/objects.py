"""Picking, selecting and reducing the objects of each event."""

from dataclasses import replace

import numpy as np

from hepclass.arrays import Bools, Floats, Ints
from hepclass.expressions.nodes import ExpressionError
from hepclass.expressions.values import Value, aligned, check_same_objects, offsets_of


def index(collection: Value, key: Value) -> Value:
    """`collection[key]`: one position per event, a list of positions, or a cut on the objects."""
    if not collection.levels:
        raise ExpressionError("it indexes something that has one value per event. Remove the [ ]")
    if len(key.levels) > 1:
        raise ExpressionError("an index cannot be a list of lists")
    if not key.is_bool:
        return _at_positions(collection, key)
    if not key.levels:
        raise ExpressionError(
            "the cut inside [ ] has one value per event. Select objects by their own properties, "
            "as in Jet_eta[Jet_pt > 30], or choose with cut ? Jet_eta[0] : Jet_eta[1]"
        )
    check_same_objects(collection.levels[0], key.levels[0])
    return _selected(collection, key.passes())


def _selected(collection: Value, keep: Bools) -> Value:
    kept = _items(collection, np.flatnonzero(keep))
    offsets = offsets_of(keep.view(np.uint8))[collection.levels[0]]
    return replace(kept, levels=(offsets, *kept.levels))


def _at_positions(collection: Value, key: Value) -> Value:
    offsets = collection.levels[0]
    (start, count, position), levels = aligned([Value(offsets[:-1]), Value(np.diff(offsets)), key])
    wanted = np.trunc(position.doubles())
    found = (wanted >= 0) & (wanted < count.data)
    rows = np.where(found, start.data + wanted, 0).astype(np.int64)
    picked = _items(collection, rows, found)
    return replace(picked, levels=(*levels, *picked.levels))


def _items(collection: Value, rows: Ints, found: Bools | None = None) -> Value:
    """Items of the outermost lists. One that is not found is missing or, if a list, empty."""
    if len(collection.levels) > 1:
        inner = collection.levels[1]
        counts = np.where(
            True if found is None else found, np.diff(inner, append=inner[-1])[rows], 0
        )
        offsets = offsets_of(counts)
        members = np.arange(offsets[-1]) + np.repeat(inner[rows] - offsets[:-1], counts)
        content = _items(replace(collection, levels=collection.levels[1:]), members)
        return replace(content, levels=(offsets, *content.levels))
    if len(collection.data) == 0:
        collection = Value(np.zeros(1, collection.data.dtype))
    return collection.take(rows).masked(None if found is None else ~found)


def per_event(value: Value) -> tuple[Value, Ints]:
    """The flat objects, and each event's offsets. A scalar is one object, or none if missing."""
    if not value.levels:
        present = ~value.missing_mask()
        return value.take(present), offsets_of(present.view(np.uint8))
    offsets = value.levels[0]
    for inner in value.levels[1:]:
        offsets = inner[offsets]
    return Value(value.data, value.gaps), offsets


def _count(flags: Bools, offsets: Ints) -> Ints:
    return np.diff(offsets_of(flags.view(np.uint8))[offsets])


def reduced(function: np.ufunc, content: Floats, offsets: Ints) -> Floats:
    """One number per event, and 0 where it has no objects."""
    result = np.zeros(len(offsets) - 1)
    filled = np.flatnonzero(np.diff(offsets))
    result[filled] = function.reduceat(content, offsets[filled])
    return result


def length(value: Value) -> Value:
    return Value(np.diff(per_event(value)[1]))


def size(value: Value) -> Value:
    """As in C++, a list of lists counts its lists."""
    return Value(np.diff(value.levels[0])) if value.levels else length(value)


def total(value: Value) -> Value:
    """The number of objects that pass a cut, or the sum over those that have a value."""
    content, offsets = per_event(value)
    if content.is_bool:
        return Value(_count(content.passes(), offsets))
    gaps = content.missing()
    if gaps is None:
        return Value(reduced(np.add, content.doubles(), offsets))
    sums = Value(reduced(np.add, np.where(gaps, 0, content.doubles()), offsets))
    unknown = _count(gaps, offsets)
    return sums.masked((unknown > 0) & (unknown == np.diff(offsets)))


def product(value: Value) -> Value:
    """1 without objects. A missing factor makes it missing, since a weight must not skip one."""
    if not value.levels:
        return Value(value.doubles())
    content, offsets = per_event(value)
    return Value(np.where(np.diff(offsets), reduced(np.multiply, content.doubles(), offsets), 1))


def extreme(function: np.ufunc, value: Value, condition: Value | None = None) -> Value:
    """`np.fmax` or `np.fmin` over the objects that pass the condition."""
    if condition is None:
        content, offsets = per_event(value)
        return Value(reduced(function, content.doubles(), offsets))
    (content, cut), levels = aligned([value, condition])
    if not levels:
        return extreme(function, content.masked(~cut.passes()))
    _, offsets = per_event(replace(content, levels=levels))
    return extreme(function, _selected(replace(content, levels=(offsets,)), cut.passes()))
