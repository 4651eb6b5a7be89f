"""What all predictors and preprocessing steps share: checked arrays, and work in blocks of events.

Kernels do not check their indices. So every constructor checks its arrays, raising `ValueError`,
and every entry point checks the width of its input.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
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


def map_blocks(
    function: Callable[[Floats32], NDArray[Any]], x: Matrix, out: NDArray[Any], threads: int
) -> None:
    """Fill `out` with `function` of each block of events, so that temporaries stay small."""

    def fill(rows: slice) -> None:
        out[rows] = function(np.require(x[rows], np.float32, ["C", "A", "W", "E"]))

    size = int(np.clip(-(-len(out) // threads), 512, _BLOCK_EVENTS))
    list(thread_map(fill, list(blocks(len(out), size)), threads))


def _require_width(x: Matrix, inputs: int) -> None:
    require(x.shape[1:] == (inputs,), f"expected {inputs} features, got shape {x.shape}")


class Predictor(ABC):
    """Features to margins. An event's margin does not depend on its batch, nor on the threads."""

    @property
    @abstractmethod
    def n_inputs(self) -> int: ...

    @property
    @abstractmethod
    def n_outputs(self) -> int:
        """One for signal against background, or the number of classes."""

    @abstractmethod
    def _block(self, x: Floats32) -> Floats:
        """The margins of a contiguous block of the right width."""

    def margins(self, x: Matrix, *, threads: int = 1) -> Floats:
        """An array of events by outputs."""
        _require_width(x, self.n_inputs)
        out = np.empty((x.shape[0], self.n_outputs))
        map_blocks(self._block, x, out, threads)
        return out


class Step(ABC):
    """Features to features, in float32."""

    @property
    @abstractmethod
    def n_inputs(self) -> int: ...

    @property
    def n_outputs(self) -> int:
        return self.n_inputs

    @abstractmethod
    def _block(self, x: Floats32) -> Floats32:
        """The new features of a contiguous block of the right width."""

    def transform(self, x: Matrix, *, threads: int = 1) -> Floats32:
        _require_width(x, self.n_inputs)
        out = np.empty((x.shape[0], self.n_outputs), np.float32)
        map_blocks(self._block, x, out, threads)
        return out
