"""Reading byte ranges of a local or remote file."""

import io
import os
import tempfile
import weakref
from bisect import bisect_right
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import IO, Any, cast

from hepclass.data.remote import request
from hepclass.data.sources import Source, Stamp
from hepclass.files import naming_a_full_disk

_BUFFER_BYTES = 4 * 2**20
# Ranges this close together are fetched in one request, up to that size.
_GAP_BYTES, _REQUEST_BYTES = 2**15, 8 * 2**20
_last_seen: dict[str, Stamp] = {}


class Access:
    """A file that can be read at any position. `path` is None while it stays on its server."""

    def __init__(self, source: Source) -> None:
        self.location = source.location
        stamp = source.stamp()
        self.size = stamp.size or 0
        self.path = None if source.remote else Path(source.location)
        if not source.remote:
            return
        if _last_seen.setdefault(self.location, stamp) != stamp:
            # fsspec-xrootd keeps files open, and would go on reading the replaced one.
            request(self.location, lambda filesystem, _: filesystem.invalidate_cache())
            _last_seen[self.location] = stamp
        if not request(self.location, self._serves_ranges):
            self.path = self._download()
            self.size = self.path.stat().st_size

    def open(self, *, buffered: bool = False) -> IO[bytes]:
        if self.path is not None:
            return self.path.open("rb")
        file = _RemoteFile(self)
        return cast(IO[bytes], io.BufferedReader(file, _BUFFER_BYTES) if buffered else file)

    def read(self, start: int, stop: int) -> bytes:
        return self.read_ranges([(start, stop)])[0]

    def read_ranges(self, ranges: Sequence[tuple[int, int]]) -> list[bytes]:
        """The bytes from each start to its stop, or to the end of the file. None may overlap."""
        if self.path is not None:
            with self.path.open("rb", buffering=0) as file:
                return [_read(file, start, stop) for start, stop in ranges]
        from fsspec.utils import merge_offset_ranges

        clipped = [(start, min(stop, self.size)) for start, stop in ranges]
        if not (wanted := {(start, stop) for start, stop in clipped if start < stop}):
            return [b""] * len(ranges)
        starts, stops = map(list, zip(*wanted, strict=True))
        paths = [self.location] * len(wanted)
        _, starts, stops = merge_offset_ranges(paths, starts, stops, _GAP_BYTES, _REQUEST_BYTES)
        fetched = request(self.location, partial(_fetch, starts, stops))
        found = []
        for start, stop in clipped:
            at = bisect_right(starts, start) - 1
            found.append(fetched[at][start - starts[at] : stop - starts[at]])
        return found

    def _serves_ranges(self, filesystem: Any, path: str) -> bool:
        if self.size <= 2 or not path.startswith(("http://", "https://")):
            return self.size > 2
        try:
            with filesystem.open(path, "rb", cache_type="none") as file:
                return len(_read(file, 1, 2)) == 1
        except ValueError:  # How fsspec says that a web server only sends whole files.
            return False

    def _download(self) -> Path:
        handle, name = tempfile.mkstemp(prefix="hepclass-")
        os.close(handle)
        weakref.finalize(self, Path(name).unlink, missing_ok=True)

        def download(filesystem: Any, path: str) -> None:
            with naming_a_full_disk(Path(name)):
                filesystem.get_file(path, name)

        request(self.location, download)
        return Path(name)


class _RemoteFile(io.RawIOBase):
    """Holds nothing open on the server, so closing it cannot disturb another thread."""

    def __init__(self, access: Access) -> None:
        self._access = access
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._access.size)[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        data = self._access.read(self._position, self._position + len(buffer))
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)

    def readall(self) -> bytes:
        return self.read(max(0, self._access.size - self._position)) or b""


def _read(file: IO[bytes], start: int, stop: int) -> bytes:
    file.seek(start)
    return file.read(stop - start)


def _fetch(starts: list[int], stops: list[int], filesystem: Any, path: str) -> list[bytes]:
    parts: list[Any] = filesystem.cat_ranges([path] * len(starts), starts, stops)
    for part, start, stop in zip(parts, starts, stops, strict=True):
        if isinstance(part, Exception):
            raise part
        if len(part) != stop - start:
            raise ConnectionError(
                f"the server sent {len(part):,} bytes in place of {stop - start:,}"
            )
    return parts
