"""What all predictors and preprocessing steps share: checked arrays, and work in blocks of events.

Kernels do not check their indices. So every constructor checks its arrays, raising `ValueError`,
and every entry point checks the width of its input.
"""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from hepclass.arrays import Floats, Floats32, Ints, Matrix, blocks
from hepclass.engine.executor import thread_map

_BLOCK_EVENTS = 8192


def require(condition: object, fault: str) -> None:
    if not condition:
        raise ValueError(fault)


def require_indices(name: str, indices: Ints, stop: int, *, start: int = 0) -> None:
    require(((indices >= start) & (indices < stop)).all(), f"{name} holds an index out of range")


def set_array(
    owner: object,
    field: str,
    dtype: DTypeLike,
    shape: tuple[int | None, ...],
    *,
    finite: bool = True,
) -> None:
    """Make a field of a frozen dataclass a contiguous array. None in `shape` is any length."""
    name = f"{type(owner).__name__}.{field}"
    with np.errstate(over="ignore", invalid="ignore"):
        array = np.require(getattr(owner, field), dtype, ["C", "A", "W", "E"])
    require(
        array.ndim == len(shape)
        and all(wanted in (None, size) for wanted, size in zip(shape, array.shape, strict=True)),
        f"{name} has shape {array.shape}, not {shape}",
    )
    require(not finite or np.isfinite(array).all(), f"{name} is not finite")
    object.__setattr__(owner, field, array)


class _BlockMap(ABC):
    """A function of each event's features. A subclass calls `_set_widths` when it is made."""

    n_inputs: int
    n_outputs: int

    def _set_widths(self, inputs: int, outputs: int) -> None:
        vars(self).update(n_inputs=inputs, n_outputs=outputs)  # Subclasses are frozen.

    @abstractmethod
    def _block(self, x: Floats32) -> NDArray[Any]:
        """The outputs for a contiguous block of events of the right width."""

    def _in_blocks(self, x: Matrix, dtype: DTypeLike, threads: int) -> NDArray[Any]:
        require(
            x.shape[1:] == (self.n_inputs,),
            f"expected {self.n_inputs} features, got shape {x.shape}",
        )
        out = np.empty((x.shape[0], self.n_outputs), dtype)

        def fill(rows: slice) -> None:
            out[rows] = self._block(np.require(x[rows], np.float32, ["C", "A", "W", "E"]))

        size = int(np.clip(-(-len(out) // threads), 512, _BLOCK_EVENTS))
        thread_map(fill, blocks(len(out), size), threads)
        return out


class Predictor(_BlockMap):
    """Features to margins: one for signal against background, or one for each class.

    An event's margin does not depend on its batch, nor on the number of threads.
    """

    def margins(self, x: Matrix, *, threads: int = 1) -> Floats:
        """An array of events by outputs."""
        return self._in_blocks(x, np.float64, threads)


class Step(_BlockMap):
    """A preprocessing step: features to features, in float32."""

    def transform(self, x: Matrix) -> Floats32:
        return self._in_blocks(x, np.float32, 1)
