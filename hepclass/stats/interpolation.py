"""How yields depend on a systematic's α, given their values at ±1.

These are HistFactory's defaults, pyhf's `code4` and `code4p`: a polynomial of degree 6 within ±1,
matched in value, slope and curvature to an exponential (factors) or a line (shifts) outside.
Axes: T data sets, A systematics, R processes, B bins.
"""

import numpy as np

from hepclass.arrays import Floats

_DEGREES = np.arange(7)


class Norms:
    """Factors on whole processes, from their values at α = ±1: (A, 2, R)."""

    def __init__(self, factors: Floats) -> None:
        self._active = np.flatnonzero((factors != 1).any(axis=(1, 2)))
        self._up, self._down = np.log(factors[self._active]).transpose(1, 0, 2)[:, :, None, :]
        k = _DEGREES[1:]
        at_one = np.array([np.ones(6), k, k * (k - 1)])
        # The conditions at −1 are written for f(−α), which makes them look like those at +1.
        conditions = np.concatenate([at_one, at_one * (-1.0) ** k])
        targets = [
            np.exp(log) * log**order - (order == 0)
            for log in (self._up, self._down)
            for order in range(3)
        ]
        self._coefficients = np.linalg.inv(conditions) @ np.concatenate(targets, axis=1)
        self._slope_coefficients = self._coefficients * k[:, None]

    def factor(self, alpha: Floats) -> tuple[Floats, Floats]:
        """The product over systematics (T, R), and the derivatives of its logarithm (T, A, R)."""
        slopes = np.zeros((*alpha.shape, self._up.shape[2]))
        alpha = alpha.T[self._active, :, None]
        inner = np.clip(alpha, -1, 1)
        powers = np.cumprod(np.where(_DEGREES > 0, inner, 1.0), axis=2)
        value = 1 + powers[:, :, 1:] @ self._coefficients
        log_slope = powers[:, :, :-1] @ self._slope_coefficients / value
        # Past ±1 the logarithm goes on in a straight line.
        beyond = ((alpha - inner) * log_slope).sum(axis=0)
        slopes[:, self._active] = log_slope.transpose(1, 0, 2)
        return value.prod(axis=0) * np.exp(np.minimum(beyond, 50)), slopes


class Shapes:
    """Additive shifts of the bins, from their values at α = ±1: (A, 2, R, B)."""

    def __init__(self, shifts: Floats) -> None:
        self.active = np.flatnonzero(shifts.any(axis=(1, 2, 3)))
        up, down = shifts[self.active].transpose(1, 0, 2, 3)
        self._terms = np.concatenate([up - down, up + down]) / 2
        self._by_process = self._terms.transpose(1, 0, 2).reshape(shifts.shape[2], -1)

    def shift(self, alpha: Floats) -> Floats:
        """The sum over systematics (T, R, B)."""
        if not self.active.size:
            return np.zeros((1, *self._terms.shape[1:]))
        alpha = alpha[:, self.active]
        square = np.minimum(alpha**2, 1)
        even = np.where(square < 1, square * (15 + square * (3 * square - 10)) / 8, np.abs(alpha))
        flat = np.concatenate([alpha, even], axis=1) @ self._terms.reshape(len(self._terms), -1)
        return np.asarray(flat.reshape(-1, *self._terms.shape[1:]))

    def gradient(self, alpha: Floats, weights: Floats) -> Floats:
        """The derivatives of Σ `weights` (T, R, B) × shift, by each active α."""
        sums = weights.reshape(len(alpha), -1) @ self._terms.reshape(len(self._terms), -1).T
        odd, even = np.split(sums, 2, axis=1)
        return np.asarray(odd + even * _even_slopes(alpha[:, self.active])[0])

    def slopes(self, alpha: Floats) -> Floats:
        """The derivatives of `shift` by each active α, at one point: (active, R, B)."""
        odd, even = np.split(self._terms, 2)
        return np.asarray(odd + even * _even_slopes(alpha[self.active])[0][:, None, None])

    def derivatives(self, alpha: Floats, factor: Floats, weights: Floats) -> tuple[Floats, Floats]:
        """Of Σ `factor` (T, R) × shift, by each active α.

        The first derivatives are by bin, and the second ones summed with `weights` (T, B).
        """
        first, second = _even_slopes(alpha[:, self.active])
        terms = (factor @ self._by_process).reshape(len(alpha), 2, len(self.active), -1)
        odd, even = terms[:, 0], terms[:, 1]
        return odd + even * first[:, :, None], (even @ weights[:, :, None])[:, :, 0] * second


def _even_slopes(alpha: Floats) -> tuple[Floats, Floats]:
    """The first and second derivatives of the polynomial that joins the two sides."""
    inner = np.clip(alpha, -1, 1)
    square = inner**2
    return inner * (30 + square * (18 * square - 40)) / 8, (30 + square * (90 * square - 120)) / 8
