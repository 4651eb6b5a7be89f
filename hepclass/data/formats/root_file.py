"""Opening a ROOT file, checking that it is whole, and finding objects in it."""

import queue
import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import Any

import uproot

from hepclass.data.formats.access import Access
from hepclass.data.formats.base import NoTreeError, blamed_on
from hepclass.data.formats.baskets import as_chunk
from hepclass.data.sources import Source, natural_order
from hepclass.errors import InputError, nearest, require_known

RNTUPLE = "ROOT::RNTuple"
_TABLES = ("TTree", "TNtuple", "TNtupleD", RNTUPLE)
# NanoAOD keeps these beside its events.
_METADATA_TREES = ("Runs", "LuminosityBlocks", "MetaData", "ParameterSets")
# ALICE splits each table over directories, one for each data frame.
_DATA_FRAME = re.compile(r"^DF_\d+/")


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
            as_chunk(self, *span, data)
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
            file = self._open()
            self._check_whole(file)
            self._directory = file.root_directory
            self.classes: dict[str, str] = self._directory.classnames(cycle=False)

    @property
    def trees(self) -> list[str]:
        """The TTrees and RNTuples, with their directories."""
        return [name for name, kind in self.classes.items() if kind in _TABLES]

    @property
    def tables(self) -> list[str]:
        """`trees`, with one glob in place of the trees that are parts of one table."""
        return list(dict.fromkeys(_DATA_FRAME.sub("DF_*/", name) for name in self.trees))

    def matching(self, pattern: str) -> list[str]:
        """The trees that a name or a glob stands for."""
        name = pattern.strip("/")
        if name.partition(";")[0] in self.trees:
            return [pattern]
        if matches := [tree for tree in self.trees if fnmatchcase(tree, name)]:
            return sorted(matches, key=natural_order)
        message = f"{self.name} has no tree {pattern!r}.{nearest(pattern, self.tables)}"
        raise NoTreeError(message, pattern)

    def only_tree(self) -> str:
        trees = self.tables
        if "Events" in trees:
            trees = [name for name in trees if name not in _METADATA_TREES]
        if len(trees) == 1:
            return trees[0]
        if not trees:
            raise InputError(f"{self.name} holds no TTree or RNTuple.")
        raise InputError(
            f"{self.name} holds several trees: {', '.join(map(repr, trees))}. "
            f"Choose one with --tree (in a config, `tree`), or write {self.name}:{trees[0]}."
        )

    def tree_with_friends(self, name: str) -> Any:
        """A tree with all its metadata, which takes longer to read."""
        return self._open(minimal_ttree_metadata=False).root_directory[name.strip("/")]

    def bin_content(self, name: str, where: int | str) -> float:
        """A histogram's bin, by its label or by ROOT's number."""
        histograms = [key for key, kind in self.classes.items() if kind.startswith("TH1")]
        if name.strip("/").partition(";")[0] not in histograms:
            raise InputError(f"{self.name} has no histogram {name!r}.{nearest(name, histograms)}")
        histogram = self.get(name)
        values = histogram.values(flow=True)
        if isinstance(where, str):
            labels = histogram.axis().member("fLabels") or []
            bins = {str(label): label.member("@fUniqueID") for label in labels}
            message = f"{self.name}: histogram {name!r} has no bin labelled {where!r}."
            require_known(where, bins, message)
            where = bins[where]
        if int(where) >= len(values):
            raise InputError(f"{self.name}: histogram {name!r} has {len(values) - 2} bins.")
        return float(values[where])

    def _open(self, **options: Any) -> Any:
        return uproot.ReadOnlyFile(
            self.name,
            handler=_Bytes,
            access=self.access,
            object_cache=None,
            array_cache=None,
            **options,
        )

    def get(self, name: str) -> Any:
        with blamed_on(self.name):
            return self._directory[name.strip("/")]  # Without a cycle, this is the newest.

    def _check_whole(self, file: Any) -> None:
        size = self.access.size
        if size < file.fEND:
            raise InputError(
                f"{self.name} is truncated: it has {size:,} of its {file.fEND:,} bytes. "
                "Copy it again."
            )
        # Closing records the free space and the end. Stale bytes may follow it, but no record.
        beyond = self.access.read(file.fEND, min(size, file.fEND + 26)) if size > file.fEND else b""
        if file.fSeekFree == 0 or _is_record_at(file.fEND, beyond):
            raise InputError(
                f"{self.name} was not closed: the job that wrote it died or is still running. "
                "Make it again, or recover it with ROOT's hadd."
            )


def _is_record_at(position: int, start: bytes) -> bool:
    """A record begins with its length, and later has its own position in 4 or 8 bytes."""
    wide = int.from_bytes(start[4:6]) > 1000
    own_position = int.from_bytes(start[18 : 26 if wide else 22])
    return int.from_bytes(start[:4], signed=True) > 0 and own_position == position
