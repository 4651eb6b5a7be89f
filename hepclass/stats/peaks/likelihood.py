"""The binned likelihood of a peak of known shape, in several categories at once.

It fits many data sets in one go, which toys and profiles need. The bins are so fine that they lose
next to nothing: see `bins.fit_edges`.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import special
from scipy.interpolate import PchipInterpolator

from hepclass.arrays import Bools, Floats, Ints, blocks, concatenated
from hepclass.stats.peaks.backgrounds import PENALTY, Background
from hepclass.stats.peaks.shapes import PeakShape

# Spread evenly over each category, this part of an event keeps empty spectra from running away.
_STABILISER = 0.01
_TOLERANCE = 2e-4
_GOOD_ENOUGH = 0.02
_MOST_STEPS, _MOST_HALVINGS = 60, 25
_BLOCK_VALUES = 1 << 15


@dataclass(frozen=True, eq=False)
class PeakNuisance:
    """What one standard deviation does."""

    name: str
    up: Floats
    """(processes, categories): the factors on the signal, and then on each template."""
    down: Floats
    shift: float = 0.0
    """Of the peak's mean."""
    stretch: float = 0.0
    """Of the logarithm of its width."""
    free: bool = False
    """If so, it has no constraint, and the factor 1 + θ (up − 1) may have either sign."""


class Spectra(NamedTuple):
    """Data sets: (sets, categories, bins) counts, and (sets, nuisances) auxiliary measurements."""

    counts: Floats
    auxiliary: Floats

    def take(self, rows: Ints | slice) -> "Spectra":
        return Spectra(self.counts[rows], self.auxiliary[rows])


class PeakFits(NamedTuple):
    theta: Floats
    """(sets, parameters): μ, the nuisances, and each category's background coefficients."""
    deviance: Floats
    """−2 ln L with the penalty for the coefficients. It is NaN if the fit failed."""


class _Effects(NamedTuple):
    odd: Floats
    even: Floats
    linear: Floats
    moves: Floats
    """(nuisances, the shift and the stretch)"""


@dataclass(frozen=True, eq=False)
class PeakLikelihood:
    """ν = μ · signal · peak + templates + a smooth function, in each category."""

    edges: Floats
    shapes: Sequence[PeakShape]
    signal: Floats
    templates: Floats
    """(samples, categories, bins): backgrounds whose shape comes from simulation."""
    nuisances: Sequence[PeakNuisance] = ()
    functions: Sequence[Background] = ()
    used: Bools | slice = field(default_factory=lambda: slice(None))
    """The bins that enter a fit."""

    @cached_property
    def constrained(self) -> Floats:
        return np.array([float(not each.free) for each in self.nuisances])

    @property
    def pulled(self) -> slice:
        """The nuisances among the parameters."""
        return slice(1, 1 + len(self.nuisances))

    @cached_property
    def _coefficients(self) -> list[slice]:
        ends = self.pulled.stop + np.cumsum([0, *(each.order + 1 for each in self.functions)])
        return list(map(slice, ends[:-1], ends[1:]))

    @cached_property
    def _bases(self) -> list[Floats]:
        centres = (self.edges[1:] + self.edges[:-1]) / 2
        return [each.basis(centres, self.shapes[0].limits) for each in self.functions]

    @cached_property
    def _shares(self) -> Floats:
        return np.asarray(np.diff(self.edges) / np.ptp(self.edges))

    @cached_property
    def _effects(self) -> _Effects:
        n, columns = len(self.nuisances), len(self.shapes)
        odd, even, linear = np.zeros((3, n, 1 + len(self.templates), columns))
        moves = np.array([[each.shift, each.stretch] for each in self.nuisances]).reshape(n, 2)
        for k, each in enumerate(self.nuisances):
            if each.free:
                linear[k] = each.up - 1
            else:
                odd[k], even[k] = np.log(each.up / each.down) / 2, np.log(each.up * each.down) / 2
        return _Effects(odd, even, linear, moves)

    def category(self, index: int) -> "PeakLikelihood":
        """One category on its own."""
        own = slice(index, index + 1)
        return replace(
            self,
            shapes=self.shapes[own],
            signal=self.signal[own],
            templates=self.templates[:, own],
            nuisances=[replace(n, up=n.up[:, own], down=n.down[:, own]) for n in self.nuisances],
            functions=self.functions[own],
        )

    def rebinned(self, edges: Floats) -> "PeakLikelihood":
        """The same curves in other bins of the same range."""
        below = np.insert(np.cumsum(self.templates, axis=-1), 0, 0, axis=-1)
        templates = np.diff(PchipInterpolator(self.edges, below, axis=-1)(edges))
        return replace(self, edges=edges, templates=templates)

    def dataset(self, counts: Floats) -> Spectra:
        return Spectra(counts[None], np.zeros((1, len(self.nuisances))))

    def asimov(self, theta: Floats) -> Spectra:
        """The data that these parameters describe exactly."""
        return Spectra(self.expected(theta), theta[:, self.pulled])

    def draw(self, theta: Floats, random: np.random.Generator) -> Spectra:
        """One toy for each row, with the auxiliary measurements redrawn too."""
        counts, auxiliary = self.asimov(theta)
        return Spectra(random.poisson(counts).astype(np.float64), random.normal(auxiliary))

    def flat_start(self, data: Spectra) -> Floats:
        theta = np.zeros((len(data.counts), self._coefficients[-1].stop))
        level = (data.counts[..., self.used].sum(axis=-1) + 0.1) / self._shares[self.used].sum()
        for own, function, height in zip(self._coefficients, self.functions, level.T, strict=True):
            theta[:, own.start] = np.log(height) if function.logarithmic else height
        return theta

    def expected(self, theta: Floats) -> Floats:
        signal, templates, smooth = self.components(theta)
        return np.asarray(theta[:, 0, None, None] * signal + templates.sum(axis=1) + smooth)

    def components(self, theta: Floats) -> tuple[Floats, Floats, Floats]:
        """The signal for μ = 1, the templates and the smooth background."""
        scale = np.multiply(*self._factors(theta))[..., None]
        signal = scale[:, 0] * self.signal[:, None] * self._peaks(theta)
        return signal, scale[:, 1:] * self.templates, self._smooth(theta)

    def _factors(self, theta: Floats) -> tuple[Floats, Floats]:
        """From the constrained and from the free nuisances: (sets, processes, categories)."""
        pulls, effects = theta[:, self.pulled], self._effects
        # It is 1 at ±1 and smooth at 0, and grows no faster than θ.
        bend = np.sqrt(1 + 3 * pulls**2) - 1
        logarithm = _summed(pulls, effects.odd) + _summed(bend, effects.even)
        return np.exp(logarithm), 1 + _summed(pulls, effects.linear)

    def _moved_edges(self, theta: Floats) -> tuple[list[Floats], Floats]:
        """Where the edges lie for each category's nominal peak, and the factor on the width."""
        shift, stretch = (theta[:, self.pulled] @ self._effects.moves).T[..., None]
        factor = np.exp(stretch)
        return [s.mean + (self.edges - s.mean - shift) / factor for s in self.shapes], factor

    @cached_property
    def _nominal_peaks(self) -> Floats:
        return np.array([np.diff(shape.cumulative(self.edges)) for shape in self.shapes])

    def _peaks(self, theta: Floats) -> Floats:
        if not (theta[:, self.pulled] @ self._effects.moves).any():
            return self._nominal_peaks
        moved = zip(self.shapes, self._moved_edges(theta)[0], strict=True)
        return np.stack([np.diff(shape.cumulative(edges)) for shape, edges in moved], axis=1)

    def _smooth(self, theta: Floats) -> Floats:
        parts = zip(self.functions, self._coefficients, self._bases, strict=True)
        series = ((function, theta[:, own] @ basis.T) for function, own, basis in parts)
        heights = [np.exp(each) if function.logarithmic else each for function, each in series]
        return np.asarray(np.stack(heights, axis=1) * self._shares)

    def jacobian(self, theta: Floats) -> tuple[Floats, Floats]:
        """ν, and its derivatives: (sets, parameters, categories, bins)."""
        (signal, templates, smooth), effects = self.components(theta), self._effects
        mu, pulls = theta[:, 0, None, None], theta[:, self.pulled, None, None]
        result = np.zeros((*theta.shape, *smooth.shape[1:]))
        result[:, 0] = signal
        slopes = effects.odd + effects.even * 3 * pulls / np.sqrt(1 + 3 * pulls**2)
        constrained, free = self._factors(theta)
        of_factor = (slopes * free[:, None] + effects.linear) * constrained[:, None]
        by_pull = result[:, self.pulled]
        if len(self.templates):
            by_pull += np.einsum("tnkc,kcb->tncb", of_factor[:, :, 1:], self.templates)
        if mu.any():
            by_pull += slopes[:, :, 0, :, None] * (mu * signal)[:, None]
            size = mu * (constrained[:, 0] * self.signal)[..., None]
            moved, stretch = self._moved_edges(theta)
            for c, (shape, edges) in enumerate(zip(self.shapes, moved, strict=True)):
                height = -size[:, c] * shape.density(edges)
                moves = np.stack([height / stretch, height * (edges - shape.mean)], axis=1)
                by_pull[:, :, c] += effects.moves @ np.diff(moves)
        for c, (function, own) in enumerate(zip(self.functions, self._coefficients, strict=True)):
            factor = smooth[:, None, c] if function.logarithmic else self._shares
            result[:, own, c] = self._bases[c].T * factor
        return mu * signal + templates.sum(axis=1) + smooth, result

    def deviance(self, data: Spectra, theta: Floats) -> Floats:
        """Infinite where a bin expects no events, or fewer."""
        with np.errstate(all="ignore"):
            terms = special.kl_div(self._stabilised(data), self.expected(theta)[..., self.used])
        total = 2 * terms.sum(axis=(1, 2))
        total += (theta[:, self.pulled] - data.auxiliary) ** 2 @ self.constrained
        penalty = PENALTY * sum(each.order for each in self.functions)
        return np.where(np.isnan(total), np.inf, total + penalty)

    def _stabilised(self, data: Spectra) -> Floats:
        return np.asarray((data.counts + _STABILISER * self._shares)[..., self.used])

    def slopes(self, data: Spectra, theta: Floats) -> tuple[Floats, Floats]:
        """The gradient of ln L, and Fisher's information."""
        expected, jacobian = self.jacobian(theta)
        root = np.sqrt(np.maximum(expected[..., self.used], 1e-300))
        whitened = (jacobian[..., self.used] / root[:, None]).reshape(*theta.shape, -1)
        residual = (self._stabilised(data) / root - root).reshape(len(theta), -1, 1)
        gradient, information = (whitened @ residual)[..., 0], whitened @ whitened.swapaxes(1, 2)
        gradient[:, self.pulled] -= (theta[:, self.pulled] - data.auxiliary) * self.constrained
        information[:, self.pulled, self.pulled] += np.diag(self.constrained)
        return gradient, information

    def fit(self, data: Spectra, start: Floats, *, float_mu: bool, held: int = 0) -> PeakFits:
        """One fit for each row of `start`. A single data set serves them all.

        `held` is the place of a nuisance that stays where it starts.
        """
        if len(data.counts) < len(start):
            data = data.take(np.zeros(len(start), dtype=np.intp))
        size = max(1, _BLOCK_VALUES // data.counts[0].size)
        free: Ints | slice = slice(0 if float_mu else 1, None)
        free = np.setdiff1d(np.arange(start.shape[1])[free], held) if held else free
        parts = [self._fit(data.take(b), start[b].copy(), free) for b in blocks(len(start), size)]
        return concatenated(parts)

    def _fit(self, data: Spectra, theta: Floats, free: Ints | slice) -> PeakFits:
        """Fisher's scoring, with each step halved until it gains enough."""
        deviance = self.deviance(data, theta)
        rows, left = np.flatnonzero(np.isfinite(deviance)), np.zeros(len(theta))
        for _ in range(_MOST_STEPS):
            if not len(rows):
                break
            gradient, information = self.slopes(data.take(rows), theta[rows])
            step = np.zeros_like(gradient)
            covariance = inverse(information[:, free][:, :, free])
            step[:, free] = (covariance @ gradient[:, free, None])[..., 0]
            left[rows] = np.sum(step * gradient, axis=1)
            rows, step = rows[left[rows] > _TOLERANCE], step[left[rows] > _TOLERANCE]
            trying = np.arange(len(rows))
            for length in 0.5 ** np.arange(_MOST_HALVINGS):
                if not len(own := rows[trying]):
                    break
                trial = theta[own] + length * step[trying]
                reached = self.deviance(data.take(own), trial)
                better = reached <= deviance[own] - 0.5 * length * left[own]
                theta[own[better]], deviance[own[better]] = trial[better], reached[better]
                trying = trying[~better]
            rows = np.delete(rows, trying)
        # A deficit can stop at an empty bin's zero, where there is no minimum to converge to.
        done = (left < _GOOD_ENOUGH) | (theta[:, 0] < 0)
        return PeakFits(theta, np.where(done, deviance, np.nan))


def _summed(pulls: Floats, effects: Floats) -> Floats:
    return np.asarray(np.einsum("tn,nkc->tkc", pulls, effects))


def inverse(information: Floats) -> Floats:
    """A parameter that the data say nothing about gets a huge variance, and no error."""
    scale = np.sqrt(np.maximum(np.diagonal(information, axis1=-2, axis2=-1), 1e-100))
    scales = scale[..., :, None] * scale[..., None, :]
    return np.asarray(
        np.linalg.inv(information / scales + 1e-11 * np.eye(scale.shape[-1])) / scales
    )
