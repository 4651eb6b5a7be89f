"""The extended unbinned likelihood of one spectrum, minimised by MINUIT."""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np
from iminuit import Minuit

from hepclass.arrays import Floats
from hepclass.config.peak import ShapeName
from hepclass.stats.peaks.backgrounds import Background
from hepclass.stats.peaks.shapes import TAILS, PeakShape, Span

SIGNAL_YIELD, BACKGROUND_YIELD = "signal_yield", "background_yield"
_NODES, _NODE_WEIGHTS = np.polynomial.legendre.leggauss(96)
_TINY = 1e-300
_CORNERS = ((1, 1), (1, -1), (-1, 1), (-1, -1))


@dataclass(frozen=True, eq=False)
class WeightedValues:
    """The events of a spectrum. Each point may stand for several events that lie very close."""

    limits: Span
    x: Floats
    weight: Floats
    variance: Floats
    """Σw² of each point."""
    unit: float
    """Σw²/Σw, by which the weights were divided. So fits count effective events."""

    @classmethod
    def of(cls, x: Floats, weight: Floats, limits: Span, most: int) -> "WeightedValues":
        """Over `most` events are gathered at the centres of that many bins."""
        total, variance = weight, weight**2
        if len(x) > most:
            step = (limits[1] - limits[0]) / most
            index = np.minimum(((x - limits[0]) / step).astype(np.intp), most - 1)
            sums = np.array([np.bincount(index, terms, most) for terms in (total, variance)])
            used = np.flatnonzero(sums[1])
            x, (total, variance) = limits[0] + (used + 0.5) * step, sums[:, used]
        unit = float(variance.sum() / total.sum())
        return cls(limits, x, total / unit, variance / unit**2, unit)

    @cached_property
    def total(self) -> float:
        return float(self.weight.sum())

    @cached_property
    def weighted(self) -> bool:
        return not np.allclose(self.weight, self.variance, rtol=1e-9, atol=0)


@dataclass(frozen=True, eq=False)
class SpectrumModel:
    """A peak, a background, or both."""

    limits: Span
    shape: ShapeName | None
    background: Background | None

    @property
    def coefficients(self) -> list[str]:
        return [f"c{k + 1}" for k in range(self.background.order if self.background else 0)]

    @cached_property
    def names(self) -> list[str]:
        peak = [SIGNAL_YIELD, "mean", "width", *TAILS[self.shape]] if self.shape else []
        return peak + ([BACKGROUND_YIELD, *self.coefficients] if self.background else [])

    def peak(self, values: Mapping[str, float]) -> PeakShape:
        assert self.shape
        tails = {name: values[name] for name in TAILS[self.shape]}
        return PeakShape(self.shape, self.limits, values["mean"], values["width"], tails)

    def basis(self, x: Floats) -> Floats:
        """What `components` needs of the points x, whatever the parameters are."""
        if not self.background:
            return np.empty(0)
        low, high = self.limits
        points = np.append(low + (high - low) * (_NODES + 1) / 2, x)
        return np.ascontiguousarray(self.background.basis(points, self.limits)[:, 1:])

    def components(
        self, x: Floats, values: Mapping[str, float], basis: Floats | None = None
    ) -> tuple[Floats, Floats]:
        """The densities of the peak and of the background, each normalised to 1."""
        peak = self.peak(values).density(x) if self.shape else np.zeros(len(x))
        if not self.background:
            return peak, np.zeros(len(x))
        basis = self.basis(x) if basis is None else basis
        series = basis @ [values[name] for name in self.coefficients]
        if self.background.logarithmic:
            height = np.exp(series - series.max())
        else:
            height = np.maximum(1 + series, 0)
        area = height[: len(_NODES)] @ _NODE_WEIGHTS * (self.limits[1] - self.limits[0]) / 2
        return peak, height[len(_NODES) :] / max(area, _TINY)

    def density(
        self, x: Floats, values: Mapping[str, float], basis: Floats | None = None
    ) -> Floats:
        """Events per unit of x."""
        peak, smooth = self.components(x, values, basis)
        return values.get(SIGNAL_YIELD, 0) * peak + values.get(BACKGROUND_YIELD, 0) * smooth


class SpectrumFit(NamedTuple):
    model: SpectrumModel
    values: dict[str, float]
    deviance: float
    """−2 ln L."""
    converged: bool
    minuit: Minuit

    def expected(self, edges: Floats) -> tuple[Floats, Floats]:
        """The events of the peak and of the background in each bin."""
        model, values = self.model, self.values
        peak = np.diff(model.peak(values).cumulative(edges)) if model.shape else 0 * edges[1:]
        inside = edges[:-1, None] + np.diff(edges)[:, None] * (np.arange(4) + 0.5) / 4
        smooth = model.components(inside.ravel(), values)[1].reshape(-1, 4).mean(axis=1)
        smooth *= np.diff(edges) * values.get(BACKGROUND_YIELD, 0)
        return values.get(SIGNAL_YIELD, 0) * peak, smooth


def fit_spectrum(
    events: WeightedValues,
    model: SpectrumModel,
    start: Mapping[str, float],
    bounds: Mapping[str, Span] | None = None,
    fixed: Collection[str] = (),
) -> SpectrumFit:
    """Parameters that `start` lacks begin at usual values."""
    tails = TAILS[model.shape] if model.shape else {}
    usual = dict.fromkeys(model.coefficients, 0.0) | {BACKGROUND_YIELD: events.total}
    first = usual | {name: tail.start for name, tail in tails.items()} | dict(start)
    limits = {name: (tail.low, tail.high) for name, tail in tails.items()}
    limits |= {BACKGROUND_YIELD: (0.0, math.inf), **(bounds or {})}
    basis = model.basis(events.x)
    # Measured from a flat spectrum, the sum stays small, and so do its rounding errors.
    flat = events.total / (model.limits[1] - model.limits[0])

    def deviance(parameters: Floats) -> float:
        values = dict(zip(model.names, parameters, strict=True))
        density = np.maximum(model.density(events.x, values, basis) / flat, 1e-30)
        excess = values.get(SIGNAL_YIELD, 0) + values.get(BACKGROUND_YIELD, 0) - events.total
        return float(2 * (excess - events.weight @ np.log(density)))

    minuit = Minuit(deviance, np.array([first[name] for name in model.names]), name=model.names)
    minuit.strategy, minuit.tol = 0, 0.01
    for name, step in _steps(events, model, first):
        minuit.errors[name] = step
        minuit.limits[name] = limits.get(name)
        minuit.fixed[name] = name in fixed
    with quietly(minuit):
        if not minuit.migrad(iterate=1).valid:
            minuit.strategy = 1
            minuit.migrad(ncall=1000, iterate=3)
    found = minuit.fmin
    converged = math.isfinite(found.fval) and found.edm < 0.01 and not found.has_reached_call_limit
    return SpectrumFit(model, minuit.values.to_dict(), found.fval, converged, minuit)


@contextmanager
def quietly(minuit: Minuit) -> Iterator[None]:
    """MINUIT reports troubles that it overcomes on stdout, where they would spoil `--json`."""
    level, minuit.print_level = minuit.print_level, -1
    try:
        with np.errstate(all="ignore"):
            yield
    finally:
        minuit.print_level = level  # It is common to all of MINUIT's users.


def _steps(
    events: WeightedValues, model: SpectrumModel, first: Mapping[str, float]
) -> Iterable[tuple[str, float]]:
    """Rough errors, which spare MINUIT from finding each parameter's scale."""
    in_peak = math.sqrt(abs(first.get(SIGNAL_YIELD, 0)) + 10)
    for name in model.names:
        if name in ("mean", "width"):
            yield name, first["width"] / in_peak
        elif name in (SIGNAL_YIELD, BACKGROUND_YIELD):
            yield name, in_peak if name == SIGNAL_YIELD else math.sqrt(events.total)
        else:
            yield name, 2 / math.sqrt(events.total) if name in model.coefficients else 5 / in_peak


def gradients(x: Floats, fit: SpectrumFit, names: Iterable[str]) -> Floats:
    """Points by parameters: the derivatives of the logarithm of the density."""
    basis = fit.model.basis(x)

    def derivative(name: str) -> Floats:
        step = 1e-3 * min(fit.minuit.errors[name], abs(fit.values[name]) + 1e-3)
        up, down = (
            fit.model.density(x, fit.values | {name: fit.values[name] + shift}, basis)
            for shift in (step, -step)
        )
        return np.asarray((up - down) / (step * np.maximum(up + down, _TINY)))

    return np.column_stack([derivative(name) for name in names])


def covariance(
    events: WeightedValues, fit: SpectrumFit, held: Collection[str] = ()
) -> tuple[list[str], Floats] | None:
    """The parameters that the data determine, and their covariance. None if there is none.

    With weights it is H⁻¹(Σ w² g gᵀ)H⁻¹, for the Hessian H and each event's gradient g
    (Langenbruch, arXiv:1911.01303).
    """
    held = {*held, *at_bounds(fit)} - {SIGNAL_YIELD}
    if fit.values[BACKGROUND_YIELD] < 1:
        held.update(fit.model.coefficients)
    names = [name for name in fit.model.names if not (fit.minuit.fixed[name] or name in held)]
    slopes = gradients(events.x, fit, names)
    # Σ w g gᵀ estimates H too, and stays positive where the likelihood is far from a parabola.
    for hessian in (_hessian(fit, names), (slopes.T * events.weight) @ slopes):
        scales = np.sqrt(np.abs(np.outer(np.diag(hessian), np.diag(hessian)))) + _TINY
        if np.isfinite(hessian).all() and np.linalg.eigvalsh(hessian / scales)[0] > 1e-9:
            inverse = np.linalg.inv(hessian / scales) / scales
            if not events.weighted:
                return names, inverse
            return names, inverse @ (slopes.T * events.variance) @ slopes @ inverse
    return None


def _hessian(fit: SpectrumFit, names: list[str]) -> Floats:
    """Of −ln L. HESSE would work in transformed parameters, which misleads near their bounds."""
    centre, free = np.array(fit.minuit.values), [fit.model.names.index(name) for name in names]
    steps = np.diag(0.05 * np.array(fit.minuit.errors))[free]
    result = np.empty((len(names), len(names)))
    for i, j in combinations_with_replacement(range(len(names)), 2):
        corners = (
            a * b * fit.minuit.fcn(centre + a * steps[i] + b * steps[j]) for a, b in _CORNERS
        )
        result[i, j] = result[j, i] = sum(corners) / (8 * steps[i].sum() * steps[j].sum())
    return result


def at_bounds(fit: SpectrumFit) -> list[str]:
    return [
        name
        for name, value in fit.values.items()
        if min(abs(value - bound) for bound in fit.minuit.limits[name])
        < 0.1 * fit.minuit.errors[name]
    ]
