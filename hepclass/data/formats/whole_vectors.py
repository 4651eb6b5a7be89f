"""ROOT's vectors in a branch that is not split into their members.

uproot fails on those of `Double32_t` and on half-split lists, and reads others entry by entry.
Each is a record of fixed length that starts with that length and ends with its coordinates.
"""

import re
from typing import Any, NamedTuple

import numpy as np
import uproot

from hepclass.arrays import flat_and_counts, in_lists
from hepclass.errors import InputError
from hepclass.expressions.vectors import CLASSES

_LIST = re.compile(r"(?:\w+::)*(?:vector|RVec)<(.+)>")
_GENERIC = re.compile(
    r"(ROOT::Math::(?:Lorentz|Displacement|Position)Vector(?:[23]D)?<)?"
    r"ROOT::Math::(\w+)<(double|float|Double32_t)>[\w:,>]*"
)
# The bytes before a record's coordinates: lengths, versions, and checksums or TObject's members.
_HEADERS = {"TLorentzVector": 32, "TVector3": 16, "TVector2": 16}
_GENERIC_HEADER = 10
_LONGEST_LIST_HEADER = 16
_LENGTH_MARK = 0x40000000


class WholeVectors(NamedTuple):
    """How the vectors of one branch are stored."""

    members: list[str]
    stored: str
    headers: tuple[int, ...]
    """What may come before the coordinates. Lists leave out the outer header of some classes."""
    is_list: bool

    def read(self, branch: Any, start: int, stop: int) -> dict[str, Any]:
        entries = branch.array(uproot.AsJagged(uproot.AsDtype("u1")), start, stop)
        data, (lengths,) = flat_and_counts(entries)
        for header in self.headers:
            if found := self._records(data, lengths, header):
                counts, numbers = found
                columns = zip(self.members, numbers.T.astype(float, order="C"), strict=True)
                return {k: in_lists(v, [counts]) if self.is_list else v for k, v in columns}
        raise InputError(
            f"{branch.file.file_path}: the vectors in branch {branch.name!r} are stored in an "
            "unusual way, and cannot be read. Write their coordinates to branches of numbers."
        )

    def _records(self, data: Any, lengths: Any, header: int) -> tuple[Any, Any] | None:
        """Each entry's count and all coordinates, or None if the records are not like this."""
        size = header + len(self.members) * np.dtype(self.stored).itemsize
        counts = lengths // size if self.is_list else np.ones_like(lengths)
        before = lengths - counts * size
        if (before < 0).any() or (before > _LONGEST_LIST_HEADER).any():
            return None
        starts = np.repeat(np.cumsum(before), counts) + size * np.arange(counts.sum())
        padded = data if len(starts) else np.zeros(size, np.uint8)
        records = np.lib.stride_tricks.sliding_window_view(padded, size)[starts]
        if (records[:, :4].view(">u4") != _LENGTH_MARK + size - 4).any():
            return None
        return counts, records[:, header:].view(self.stored)


def whole_vectors(type_name: str, *, in_collection: bool) -> WholeVectors | None:
    """None unless the C++ type is a vector of ROOT's, or a list of them.

    >>> whole_vectors("vector<ROOT::Math::Polar2D<float> >", in_collection=False)
    WholeVectors(members=['fR', 'fPhi'], stored='>f4', headers=(10, 20), is_list=True)
    """
    name = type_name.replace(" ", "")
    if not in_collection and (inner := _LIST.fullmatch(name)):
        return whole_vectors(inner[1], in_collection=True)
    generic = _GENERIC.fullmatch(name)
    kind = next((each for each in CLASSES if each.name == (generic[2] if generic else name)), None)
    if kind is None:
        return None
    if not generic:
        return WholeVectors(list(kind.members), ">f8", (_HEADERS[name],), in_collection)
    members = [each if generic[1] else each.rpartition(".")[2] for each in kind.members]
    stored = ">f8" if generic[3] == "double" else ">f4"
    return WholeVectors(members, stored, (_GENERIC_HEADER, 2 * _GENERIC_HEADER), in_collection)
