"""The parsed rows of a text table, kept in a temporary file for random access."""

import weakref
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from tempfile import SpooledTemporaryFile
from threading import Lock

import pyarrow as pa

_IN_MEMORY = 4 * 2**20


class Spool:
    """Arrow tables in a temporary file. Threads may share it."""

    def __init__(self, tables: Iterable[pa.Table]) -> None:
        self._file, self._lock = SpooledTemporaryFile(_IN_MEMORY), Lock()  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._rows, self._bytes = [0], [0]
        for batch in (batch for table in tables for batch in table.to_batches()):
            self._schema = batch.schema
            self._rows.append(self._rows[-1] + len(batch))
            self._bytes.append(self._bytes[-1] + self._file.write(batch.serialize()))

    def __len__(self) -> int:
        return self._rows[-1]

    def between(self, start: int, stop: int) -> Iterator[pa.Table]:
        for at in range(bisect_right(self._rows, start) - 1, bisect_left(self._rows, stop)):
            with self._lock:
                self._file.seek(self._bytes[at])
                stored = self._file.read(self._bytes[at + 1] - self._bytes[at])
            batch = pa.ipc.read_record_batch(pa.py_buffer(stored), self._schema)
            first = self._rows[at]
            yield pa.Table.from_batches([batch[max(0, start - first) : stop - first]])
