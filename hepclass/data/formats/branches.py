"""One TTree branch: the columns that it holds, and how their values are stored."""

import math
import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import uproot

from hepclass.arrays import flat_and_counts, in_lists
from hepclass.data.formats.access import Access
from hepclass.data.formats.base import Column, Kind, from_awkward, kind_at
from hepclass.data.formats.baskets import plain_array
from hepclass.data.formats.packed import packed_interpretation
from hepclass.data.formats.whole_vectors import WholeVectors, whole_vectors

# For each packed type, whether it is Float16_t: by the leaf's class, or by its type in a class.
_IS_HALF: dict[str | int, bool] = {
    "TLeafD32": False,
    "TLeafF16": True,
    uproot.const.kDouble32: False,
    uproot.const.kFloat16: True,
    uproot.const.kOffsetL + uproot.const.kDouble32: False,
    uproot.const.kOffsetL + uproot.const.kFloat16: True,
}
_OBJECT_MEMBERS = (
    uproot.const.kObject,
    uproot.const.kAny,
    uproot.const.kSTL,
    uproot.const.kStreamer,
)


class Branch:
    """A branch without sub-branches. Its columns are its `fields`, or else it is one column."""

    def __init__(self, stored: Any) -> None:
        self.stored = stored
        self._leaves = stored.member("fLeaves")
        self._vectors = None if stored.classname == "TBranch" else self._find_vectors()

    @property
    def fields(self) -> Sequence[str]:
        """The leaves of a leaf list, or the members of a vector."""
        if self._vectors:
            return self._vectors.members
        return [leaf.member("fName") for leaf in self._leaves] if len(self._leaves) > 1 else []

    def column(self, field: str | None) -> Column:
        how = self._interpretation
        if self._vectors:
            depth = self._vectors.is_list
            return Column(f"vector member{'[]' * depth}", kind_at(depth))
        if field is not None and isinstance(how, uproot.AsDtype):
            dtype = how.to_dtype[field]
            return Column(dtype.base.name + "".join(f"[{n}]" for n in dtype.shape), _kind(dtype))
        if field is not None:
            return Column(f"a leaf of {self.stored.title}", "other")
        if self._is_half is not None:
            dims = [""] * self._is_counted + list(map(str, self._dims))
            name = "Float16_t" if self._is_half else "Double32_t"
            return Column(name + "".join(f"[{n}]" for n in dims), kind_at(len(dims)))
        return Column(how.typename, _kind(how))

    def read(self, start: int, stop: int, access: Access) -> dict[str | None, Any]:
        """The columns by field."""
        if self._vectors:
            return dict(self._vectors.read(self.stored, start, stop).items())
        how = self._interpretation
        plain = type(how) is uproot.AsDtype and how.to_dtype.kind in "biuf"
        if plain and start < stop:
            return {None: plain_array(self.stored, how, start, stop, access)}
        flat = _kind(how) == "text" or isinstance(how, uproot.interpretation.numerical.Numerical)
        values = self.stored.array(how, start, stop, library="np" if flat else "ak")
        if self._is_half is not None:
            values = self._unpacked(values)
        return {field: _as_column(values[field]) for field in self.fields} or {
            None: _as_column(values)
        }

    @cached_property
    def _interpretation(self) -> Any:
        if self._vectors:
            return None
        if self._is_half is not None:
            in_class = self._leaves[0].classname == "TLeafElement"
            described = (in_class and self.stored.streamer) or self._leaves[0]
            # uproot counts a list's items wrongly if they are arrays: `_unpacked` shapes those.
            dims = () if self._is_counted else self._dims
            how = packed_interpretation(described.member("fTitle"), dims, half=self._is_half)
            return uproot.AsJagged(how) if self._is_counted else how
        how = self.stored.interpretation
        if len(self._leaves) > 1 and isinstance(how, uproot.AsDtype):
            return uproot.AsDtype(how.from_dtype.base)  # It repeats a length that all leaves share.
        return how

    @cached_property
    def _is_half(self) -> bool | None:
        """None unless the numbers are packed."""
        if len(self._leaves) != 1:
            return None
        leaf = self._leaves[0]
        in_class = leaf.classname == "TLeafElement"
        return _IS_HALF.get(leaf.member("fType") if in_class else leaf.classname)

    @property
    def _is_counted(self) -> bool:
        return self._leaves[0].member("fLeafCount") is not None

    @cached_property
    def _dims(self) -> tuple[int, ...]:
        length = self._leaves[0].member("fLen")
        for title in (self._leaves[0].member("fTitle"), self.stored.name, self.stored.title):
            dims = tuple(map(int, re.findall(r"\[(\d+)\]", title)))
            if math.prod(dims) == length:
                return dims
        return (length,)

    def _unpacked(self, values: Any) -> Any:
        dtype = np.float32 if self._is_half else np.float64
        if not self._is_counted:
            return values.astype(dtype)
        flat, (counts,) = flat_and_counts(values)
        items = _as_column(flat.astype(dtype).reshape(-1, *self._dims))
        return in_lists(items, [counts // math.prod(self._dims)])

    def _find_vectors(self) -> WholeVectors | None:
        stored = self.stored
        if stored.classname == "TBranchObject" or stored.member("fID") < 0:
            return whole_vectors(str(stored.member("fClassName")), in_collection=False)
        if stored.member("fStreamerType") not in _OBJECT_MEMBERS or stored.streamer is None:
            return None
        return whole_vectors(str(stored.streamer.typename), in_collection=self._is_counted)

    @cached_property
    def is_in_another_file(self) -> bool:
        """After `TBranch::SetFile`. uproot skips the file's name, which ends the record."""
        bases = (self.stored, *self.stored.bases)
        plain = next(each for each in bases if each.classname == "TBranch")
        last = plain.cursor.index + plain.num_bytes - 1
        return bool(plain.member("fWriteBasket") and self.stored.tree.chunk.raw_data[last])


def walk(parent: Any, prefix: str = "") -> Iterator[tuple[list[str], Branch, str | None]]:
    """Each column's names, from its own to those after its parents', with its branch and field."""
    for stored in parent.branches:
        short = stored.name.partition("[")[0].rstrip(".") if prefix else stored.name.rstrip(".")
        long = _qualified(prefix, short)
        if len(stored.branches):
            yield from walk(stored, f"{long}.")
            continue
        # Every split vector of ROOT::Math has a member of this name, so the long name comes first.
        names = [long, short] if short.startswith("fCoordinates") else [short, long]
        names += [prefix + short] * (not short.startswith(prefix))
        branch = Branch(stored)
        fields: Sequence[str | None] = branch.fields
        for field in fields or [None]:
            yield [f"{name}.{field}" if field else name for name in names], branch, field


def _qualified(prefix: str, name: str) -> str:
    """A branch's name may already begin with those of its nearest parents.

    >>> _qualified("p4.fCoordinates.", "fCoordinates.fPt"), _qualified("p4.", "fCoordinates")
    ('p4.fCoordinates.fPt', 'p4.fCoordinates')
    """
    cuts = [0, *(at + 1 for at, letter in enumerate(prefix) if letter == ".")]
    return next(prefix[:cut] + name for cut in cuts if name.startswith(prefix[cut:]))


def _as_column(values: Any) -> Any:
    if not isinstance(values, np.ndarray):
        return from_awkward(values)
    if values.ndim == 1:
        return np.ascontiguousarray(values)
    import awkward as ak

    return from_awkward(ak.from_numpy(np.ascontiguousarray(values), regulararray=True))


def _kind(how: Any, depth: int = 0) -> Kind:
    """What one of uproot's interpretations, or a part of it, gives."""
    if isinstance(how, np.dtype):
        return kind_at(depth + len(how.shape)) if how.base.kind in "biuf" else "other"
    if isinstance(how, uproot.AsStrings):
        return kind_at(depth, text=True)
    if isinstance(how, uproot.AsJagged):
        return _kind(how.content, depth + 1)
    if isinstance(how, uproot.interpretation.numerical.Numerical):
        return _kind(np.dtype(how.to_dtype), depth)
    if isinstance(how, uproot.AsObjects):
        return _kind(how.model, depth)
    if isinstance(how, uproot.containers.AsVector | uproot.containers.AsRVec):
        return _kind(how.values, depth + 1)
    return "other"
