"""Opening a ROOT file, checking that it is whole, and finding objects in it."""

import queue
from collections.abc import Sequence
from typing import Any

import uproot

from hepclass.data.formats.access import Access
from hepclass.data.formats.base import blamed_on
from hepclass.data.sources import Source
from hepclass.errors import InputError, nearest

RNTUPLE = "ROOT::RNTuple"
_TABLES = ("TTree", "TNtuple", "TNtupleD", RNTUPLE)
# NanoAOD keeps these beside its events.
_METADATA_TREES = ("Runs", "LuminosityBlocks", "MetaData", "ParameterSets")

# libdeflate unpacks ROOT's most common compression two to three times as fast as zlib.
# uproot documents this as `ZLIB.library`, but reading only heeds it on that class's parent.
uproot.compression._DecompressZLIB.library = "deflate"


class _Bytes(uproot.source.chunk.Source):  # type: ignore[misc]
    """Plain reads. uproot's own sources start threads, hold the file open or map it in memory."""

    closed = False

    def __init__(self, name: str, *, access: Access, **_: Any) -> None:
        super().__init__()
        self._name = name
        self._access = access

    @property
    def file_path(self) -> str:
        return self._name

    def chunk(self, start: int, stop: int) -> Any:
        return self.chunks([(start, stop)], queue.Queue())[0]

    def chunks(self, ranges: Sequence[tuple[int, int]], notifications: queue.Queue[Any]) -> Any:
        chunks = [
            uproot.source.chunk.Chunk(self, *span, uproot.source.futures.TrivialFuture(data))
            for span, data in zip(ranges, self._access.read_ranges(ranges), strict=True)
        ]
        for chunk in chunks:
            notifications.put(chunk)
        return chunks

    def close(self) -> None:
        """Nothing is held open."""


class RootFile:
    """A ROOT file that is known to be complete."""

    def __init__(self, source: Source, access: Access) -> None:
        self.name = source.name
        self.access = access
        with blamed_on(self.name):
            if (start := access.read(0, 4)) != b"root":
                found = f"it starts with {start!r}" if start else "it is empty"
                raise InputError(f"{self.name} is not a ROOT file: {found}.")
            file = uproot.ReadOnlyFile(
                source.name,
                handler=_Bytes,
                access=access,
                object_cache=None,
                array_cache=None,
            )
            self._check_whole(file)
            self._directory = file.root_directory
            self.classes: dict[str, str] = self._directory.classnames(cycle=False)

    @property
    def trees(self) -> list[str]:
        """The TTrees and RNTuples, with their directories."""
        return [name for name, kind in self.classes.items() if kind in _TABLES]

    def only_tree(self) -> str:
        trees = self.trees
        if "Events" in trees:
            trees = [name for name in trees if name not in _METADATA_TREES]
        if len(trees) == 1:
            return trees[0]
        if not trees:
            raise InputError(f"{self.name} holds no TTree or RNTuple.")
        raise InputError(
            f"{self.name} holds several trees: {', '.join(map(repr, trees))}. "
            f"Choose one with `tree`, or write {self.name}:{trees[0]}."
        )

    def tree(self, name: str) -> Any:
        return self._get(name, "tree", self.trees)

    def bin_content(self, name: str, where: int | str) -> float:
        """A histogram's bin, by its label or by ROOT's number."""
        histograms = [key for key, kind in self.classes.items() if kind.startswith("TH1")]
        histogram = self._get(name, "histogram", histograms)
        values = histogram.values(flow=True)
        if isinstance(where, str):
            labels = histogram.axis().member("fLabels") or []
            bins = {str(label): label.member("@fUniqueID") for label in labels}
            if where not in bins:
                message = f"{self.name}: histogram {name!r} has no bin labelled {where!r}."
                raise InputError(message + nearest(where, bins))
            where = bins[where]
        if int(where) >= len(values):
            raise InputError(f"{self.name}: histogram {name!r} has {len(values) - 2} bins.")
        return float(values[where])

    def _get(self, name: str, what: str, known: list[str]) -> Any:
        if name.strip("/").partition(";")[0] not in known:
            raise InputError(f"{self.name} has no {what} {name!r}.{nearest(name, known)}")
        with blamed_on(self.name):
            return self._directory[name.strip("/")]  # Without a cycle, this is the newest.

    def _check_whole(self, file: Any) -> None:
        size = self.access.size
        if size < file.fEND:
            raise InputError(
                f"{self.name} is truncated: it has {size:,} of its {file.fEND:,} bytes. "
                "Copy it again."
            )
        # Closing records the free space and the end. A record starts with its length.
        beyond = self.access.read(file.fEND, file.fEND + 4) if size >= file.fEND + 4 else b""
        if file.fSeekFree == 0 or int.from_bytes(beyond, signed=True) > 0:
            raise InputError(
                f"{self.name} was not closed: the job that wrote it died or is still running. "
                "Make it again, or recover it with ROOT's hadd."
            )
