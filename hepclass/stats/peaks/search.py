"""Finding and measuring a peak in one spectrum, when no simulation gives its shape."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hepclass.arrays import Floats
from hepclass.config.peak import BackgroundChoice, ShapeName
from hepclass.errors import InputError
from hepclass.stats.fitting import FitError
from hepclass.stats.peaks.backgrounds import PENALTY, Background, candidate_functions
from hepclass.stats.peaks.look_elsewhere import scan
from hepclass.stats.peaks.shapes import TAILS, PeakShape, Span
from hepclass.stats.peaks.unbinned import (
    BACKGROUND_YIELD,
    SIGNAL_YIELD,
    SpectrumFit,
    SpectrumModel,
    WeightedValues,
    at_bounds,
    covariance,
    fit_spectrum,
    gradients,
    quietly,
)

# A floating width stays between these shares of the range.
NARROWEST, WIDEST = 1 / 400, 1 / 6
# Bins this narrow change a fitted width by 0.01%.
_BINS_PER_WIDTH = 20
# A peak must be this many of its widths inside the range.
_MARGIN = 2.0
# Above this global Z there is a peak, whose tails can be fitted and whose place can be wrong.
EVIDENT = 3.0


class FoundPeak(NamedTuple):
    """Its yields are sums of the weights as they were given."""

    fit: SpectrumFit
    free: list[str]
    covariance: Floats
    """Of the parameters in `free`."""
    yield_error: float
    """With the choice of the background function."""
    z: float
    global_z: float
    functions: list[Background]


@dataclass(frozen=True, eq=False)
class PeakSearch:
    """A mean or width of None floats."""

    x: Floats
    weight: Floats
    limits: Span
    shape: ShapeName
    background: BackgroundChoice
    mean: float | None = None
    width: float | None = None

    def run(self) -> FoundPeak:
        functions = self._functions()
        null = _best([self._fit(None, each, {}) for each in functions])
        excesses, region = scan(self.events, null, self._typical_shape, self._means, self._widths)
        starts = [
            {SIGNAL_YIELD: min(max(each.events, 1.0), 0.9 * self.events.total)}
            | {"mean": each.mean, "width": each.width}
            for each in excesses
        ]
        # With fixed tails, the search is over the mean and the width alone, as `region` assumes.
        best = _best([self._with_peak(null, start) for start in starts])
        fits = self._refits(best, functions, tails=False)
        global_z = region.global_z(self._z(null, _best(fits)))
        if global_z > EVIDENT:
            if TAILS[self.shape]:
                fits = self._refits(_best(fits), functions, tails=True)
            self._require_inside(_best(fits))
        return self._measured(null, fits, global_z)

    @cached_property
    def events(self) -> WeightedValues:
        span = self.limits[1] - self.limits[0]
        bins = math.ceil(_BINS_PER_WIDTH * span / min(self._widths[0], NARROWEST * span))
        return WeightedValues.of(self.x, self.weight, self.limits, bins)

    @property
    def _means(self) -> Span:
        return self.limits if self.mean is None else (self.mean, self.mean)

    @property
    def _widths(self) -> Span:
        span = self.limits[1] - self.limits[0]
        return (NARROWEST * span, WIDEST * span) if self.width is None else (self.width, self.width)

    @property
    def _typical_shape(self) -> PeakShape:
        tails = {name: tail.start for name, tail in TAILS[self.shape].items()}
        return PeakShape(self.shape, self.limits, self._means[0], self._widths[0], tails)

    def _functions(self) -> list[Background]:
        """Orders are tested with the peak in the fit, or it would call for a high one."""
        family, order = self.background
        if family and order is not None:
            return [Background(family, order)]
        null = _best([self._fit(None, Background(family or "exponential", 2), {})])
        first = scan(self.events, null, self._typical_shape, self._means, self._widths)[0][0]
        start = {SIGNAL_YIELD: 1.0, "mean": first.mean, "width": first.width}
        peak = self._with_peak(null, start)

        def deviance(function: Background) -> float:
            fit = self._refits(peak, [function], tails=False)[0]
            return fit.deviance if fit.converged else math.inf

        return candidate_functions(self.background, self.limits, self.events.total, deviance)

    def _with_peak(self, null: SpectrumFit, start: dict[str, float]) -> SpectrumFit:
        rest = {BACKGROUND_YIELD: self.events.total - start[SIGNAL_YIELD]}
        return self._fit(self.shape, null.model.background, null.values | start | rest)

    def _refits(
        self, fit: SpectrumFit, functions: list[Background], *, tails: bool
    ) -> list[SpectrumFit]:
        peak = {k: v for k, v in fit.values.items() if k not in fit.model.coefficients}
        starts = [fit.values if each == fit.model.background else peak for each in functions]
        return [
            fit if start is fit.values and not tails else self._fit(self.shape, each, start, tails)
            for each, start in zip(functions, starts, strict=True)
        ]

    def _fit(
        self,
        shape: ShapeName | None,
        background: Background | None,
        start: dict[str, float],
        tails: bool = False,
    ) -> SpectrumFit:
        model = SpectrumModel(self.limits, shape, background)
        ranges = {"mean": self._means, "width": self._widths}
        bounds = {name: (low, high) for name, (low, high) in ranges.items() if low < high}
        fixed = [*(ranges.keys() - bounds.keys()), *(() if tails else TAILS[self.shape])]
        if shape:
            bounds[SIGNAL_YIELD] = (0.0 if bounds else self._lowest_yield(model, start), math.inf)
        return fit_spectrum(self.events, model, start, bounds, fixed)

    def _lowest_yield(self, model: SpectrumModel, start: dict[str, float]) -> float:
        """A deficit may not make the density negative."""
        values = dict.fromkeys(model.coefficients, 0.0) | dict(self._typical_shape.tails) | start
        peak, smooth = model.components(np.array([values["mean"]]), values)
        return float(-0.9 * self.events.total * smooth[0] / peak[0])

    def _z(self, null: SpectrumFit, best: SpectrumFit) -> float:
        """√(2ΔNLL). Weights scale it by the variance that they give the slope at no signal."""
        if best.values[SIGNAL_YIELD] <= 0:
            return 0.0
        q0 = max(_penalised(null) - _penalised(best), 0.0)
        if not (events := self.events).weighted:
            return math.sqrt(q0)
        peak = best.model.components(events.x, best.values)[0]
        slope = peak / np.maximum(null.model.density(events.x, null.values), 1e-300)
        others = gradients(events.x, null, null.model.names)
        weighted = others.T * events.weight
        own = slope - others @ np.linalg.lstsq(weighted @ others, weighted @ slope)[0]
        scale = float((events.weight @ own**2) / (events.variance @ own**2))
        return math.sqrt(q0 * max(scale, 0.0))

    def _require_inside(self, fit: SpectrumFit) -> None:
        peak = fit.model.peak(fit.values)
        require_inside(peak.mean, peak.resolution, self.limits)
        narrowest, widest = self._widths
        if self.width is None and peak.width > 0.99 * widest:
            raise FitError(
                f"the excess around {peak.mean:.6g} is too wide to be told from the background. "
                "Widen --range, or try --background auto."
            )
        if self.width is None and peak.resolution < 1.01 * narrowest:
            raise FitError(
                f"the peak at {peak.mean:.6g} is narrower than {narrowest:.3g}, the least width "
                "that is tried in this range. Narrow --range, or give --width."
            )

    def _yield_error(self, fit: SpectrumFit, free: list[str], matrix: Floats) -> float:
        """Floating tails make the likelihood far from a parabola, so MINOS follows its profile."""
        error, events = math.sqrt(matrix[0, 0]), self.events
        if not TAILS[self.shape].keys() & free or not fit.minuit.valid:
            return error
        with quietly(fit.minuit):
            found = fit.minuit.minos(SIGNAL_YIELD).merrors[SIGNAL_YIELD]
        held = set(fit.values).difference(free)
        counted = covariance(replace(events, variance=events.weight), fit, held)
        if not (found.is_valid and counted):
            return error
        return float(found.upper - found.lower) / 2 * error / math.sqrt(counted[1][0, 0])

    def _error_without_signal(self, null: SpectrumFit, best: SpectrumFit) -> float:
        """Where a deficit is as deep as it can be, the likelihood has no curvature to go by."""
        edges = np.linspace(*self.limits, round(4 / NARROWEST))
        peak = np.diff(best.model.peak(best.values).cumulative(edges))
        return float(np.sum(peak**2 / np.maximum(null.expected(edges)[1], 1e-300)) ** -0.5)

    def _measured(self, null: SpectrumFit, fits: list[SpectrumFit], global_z: float) -> FoundPeak:
        best = _best(fits)
        z = self._z(null, best)
        at_bound = SIGNAL_YIELD in at_bounds(best)
        errors = covariance(self.events, best)
        if errors is None:  # The data may say nothing of a tail, or of a fluctuation's width.
            held = TAILS[self.shape] if global_z > EVIDENT else ("mean", "width")
            errors = covariance(self.events, best, held)
        if errors is None:
            raise FitError(_NO_CONVERGENCE)
        low, high = [], []
        for fit in fits:
            room = 1 - (_penalised(fit) - _penalised(best))
            own = errors if fit is best else room > 0 and covariance(self.events, fit)
            if own and fit.converged:
                reach = math.sqrt(room) * self._yield_error(fit, *own)
                low.append(fit.values[SIGNAL_YIELD] - reach)
                high.append(fit.values[SIGNAL_YIELD] + reach)
        functions = [fit.model.background for fit in fits if fit.model.background]
        (free, matrix), unit = errors, self.events.unit
        units = dict.fromkeys(best.values, 1.0) | {SIGNAL_YIELD: unit, BACKGROUND_YIELD: unit}
        best = best._replace(values={name: v * units[name] for name, v in best.values.items()})
        scale = np.array([units[name] for name in free])
        matrix = matrix * np.outer(scale, scale)
        error = unit * (max(high) - min(low)) / 2
        if at_bound:
            error = unit * self._error_without_signal(null, best)
        return FoundPeak(best, free, matrix, error, z, min(global_z, z), functions)


_NO_CONVERGENCE = (
    "the fit did not converge. Try a simpler --signal or --background, another --range, or give "
    "--mean and --width."
)


def require_inside(mean: float, width: float, limits: Span) -> None:
    if not limits[0] + _MARGIN * width <= mean <= limits[1] - _MARGIN * width:
        raise InputError(
            f"the peak at {mean:.6g} is at the edge of the range {limits[0]:g} to {limits[1]:g}, "
            "or beyond it. Without background on both sides, its yield cannot be measured. Widen "
            "the range."
        )


def _penalised(fit: SpectrumFit) -> float:
    return fit.deviance + PENALTY * len(fit.model.coefficients)


def _best(fits: list[SpectrumFit]) -> SpectrumFit:
    """A fit that did not converge may not be passed over if it is the best: Z could be too high."""
    best = min(fits, key=lambda fit: np.nan_to_num(_penalised(fit), nan=math.inf))
    if not best.converged:
        raise FitError(_NO_CONVERGENCE)
    return best
