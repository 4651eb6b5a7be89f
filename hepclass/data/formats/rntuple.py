"""RNTuple fields as raw columns."""

import re
import threading
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import awkward as ak

from hepclass.arrays import Columns
from hepclass.data.formats.base import Column, Reader, from_awkward, kind_at
from hepclass.data.sources import Source

_OF_CHAR = re.compile(r"(.+<)?char(,\d+|>)*")


class RNTupleReader(Reader):
    format = "RNTuple"

    def __init__(self, source: Source, ntuple: Any) -> None:
        super().__init__(source)
        self._ntuple = ntuple
        self._lock = threading.Lock()
        form, _ = ntuple.to_akform()
        self._fields = {".".join(path): (path, column) for path, column in _walk(form, (), 0)}
        self.entries = int(ntuple.num_entries)
        # An imported TTree keeps its arrays in such collections, and shows them under their names.
        self.names = [name for name in self._fields if not name.startswith("_collection")]

    def column(self, name: str) -> Column | None:
        if name not in self._fields:
            return None
        return self._fields[name][1]._replace(note=self._notes.get(name, ""))

    @cached_property
    def _notes(self) -> dict[str, str]:
        return {field.path: field.description or "" for field in self._ntuple.values()}

    def boundaries(self, names: Sequence[str]) -> Sequence[int]:
        starts = (int(cluster.num_first_entry) for cluster in self._ntuple.cluster_summaries)
        return sorted({0, *starts, self.entries})

    def _read(self, names: Sequence[str], start: int, stop: int, threads: int) -> Columns:
        if not names:
            return {}
        wanted = set(names)
        with self._lock:  # uproot fills its page tables on first use.
            self._ntuple.page_link_list  # noqa: B018
        arrays = self._ntuple.arrays(
            filter_field=lambda field: field.path in wanted, entry_start=start, entry_stop=stop
        )
        return {name: self._column(name, arrays[self._fields[name][0]]) for name in names}

    def _column(self, name: str, values: Any) -> Any:
        signed = name in self._characters
        return from_awkward(ak.values_astype(values, "int8") if signed else values)

    @cached_property
    def _characters(self) -> set[str]:
        """The fields of `char`, which is signed in ROOT, but not in uproot."""
        fields = self._ntuple.values(recursive=True)
        return {field.path for field in fields if _OF_CHAR.fullmatch(field.typename)}


def _walk(form: Any, path: tuple[str, ...], depth: int) -> Iterator[tuple[tuple[str, ...], Column]]:
    """The fields that are not records, each with the names that lead to it."""
    text = form.parameter("__array__") in ("string", "bytestring")
    if isinstance(form, ak.forms.RecordForm) and not form.is_tuple:
        for name, content in zip(form.fields, form.contents, strict=True):
            yield from _walk(content, (*path, name), depth)
    elif not text and (form.is_list or form.is_option or form.is_indexed):
        yield from _walk(form.content, path, depth + form.is_list)
    else:
        kind = kind_at(depth, text=text) if text or form.is_numpy else "other"
        yield path, Column(f"{form.type}{'[]' * depth}", kind)
