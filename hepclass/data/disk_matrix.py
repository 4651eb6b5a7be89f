"""A feature matrix that stays on disk."""

import mmap
from typing import IO, Any

import numpy as np

from hepclass.arrays import Floats32

WINDOW_BYTES = 16 * 2**20


class DiskMatrix:
    """The float32 rows in a file, which may then be closed. They do not stay in memory."""

    def __init__(self, file: IO[bytes], shape: tuple[int, int]) -> None:
        file.flush()
        self.shape = shape
        self._map = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        self._rows = np.frombuffer(self._map, np.float32).reshape(shape)
        self._window = max(1, WINDOW_BYTES // (4 * shape[1]))

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: Any, /) -> Floats32:
        index = np.arange(*rows.indices(len(self))) if isinstance(rows, slice) else np.asarray(rows)
        if index.dtype == bool:
            index = np.flatnonzero(index)
        block = np.empty((len(index), self.shape[1]), np.float32)
        windows = index // self._window
        order = np.argsort(windows, kind="stable")
        for at in np.split(order, np.flatnonzero(np.diff(windows[order])) + 1):
            block[at] = self._rows[index[at]]
            self._map.madvise(mmap.MADV_DONTNEED)  # Mapped pages count as memory until let go.
        return block
