"""Support vector machines, exact or approximated on landmarks."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from hepclass.arrays import Floats, Floats32
from hepclass.jit import kernel
from hepclass.predictors.base import Predictor, require, set_array


@dataclass(frozen=True, eq=False)
class KernelMachine(Predictor):
    """bias + Σᵢ coefficients[i] · K(x, vectors[i]), in float64.

    K is exp(−gamma |x − v|²) for `rbf`, and (gamma x·v + coef0)^degree for `poly`.
    """

    vectors: Floats32
    coefficients: Floats
    bias: float
    kernel: Literal["rbf", "poly"]
    gamma: float
    degree: int = 3
    coef0: float = 0.0

    def __post_init__(self) -> None:
        set_array(self, "vectors", np.float32, (None, None))
        set_array(self, "coefficients", np.float64, (len(self.vectors),))
        require(self.vectors.size, "KernelMachine.vectors is empty")
        require(self.kernel in ("rbf", "poly"), f"unknown kernel {self.kernel!r}")
        require(np.isfinite([self.bias, self.gamma, self.coef0]).all(), "the kernel is not finite")
        require(0 <= self.degree < 2**16, "KernelMachine.degree is out of range")
        self._set_widths(self.vectors.shape[1], 1)

    @cached_property
    def _vectors(self) -> Floats:
        return self.vectors.astype(np.float64)

    def _block(self, x: Floats32) -> Floats:
        shape = self.kernel == "rbf", float(self.gamma), int(self.degree), float(self.coef0)
        out = np.full(len(x), float(self.bias))
        _add_kernels(x, self._vectors, self.coefficients, *shape, out)
        return out[:, None]


_TILE = 128


@kernel
def _add_kernels(
    x: Floats32,
    vectors: Floats,
    coefficients: Floats,
    rbf: bool,
    gamma: float,
    degree: int,
    coef0: float,
    out: Floats,
) -> None:
    """The innermost loops run over events, so they vectorise without reordering any sum."""
    columns = np.zeros((x.shape[1], _TILE))
    sums = np.empty(_TILE)
    for start in range(0, len(x), _TILE):
        tile, margins = x[start : start + _TILE], out[start : start + _TILE]
        for event in range(len(tile)):
            for feature in range(x.shape[1]):
                columns[feature, event] = tile[event, feature]
        for vector in range(len(vectors)):
            for event in range(_TILE):
                sums[event] = 0
            for feature in range(x.shape[1]):
                centre = vectors[vector, feature]
                for event in range(_TILE):
                    value = columns[feature, event]
                    sums[event] += (value - centre) * (value - centre) if rbf else value * centre
            for event in range(len(tile)):
                scaled = gamma * sums[event]
                similarity = math.exp(-scaled) if rbf else (scaled + coef0) ** degree
                margins[event] += coefficients[vector] * similarity
