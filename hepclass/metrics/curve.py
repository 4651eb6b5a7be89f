"""Points on a ROC curve. Each is a real cut, `score >= threshold`: none is interpolated."""

from dataclasses import dataclass

import numpy as np

from hepclass.arrays import Floats
from hepclass.metrics.ranking import Ranking
from hepclass.metrics.roc import Estimate


@dataclass(frozen=True)
class Curve:
    """Efficiencies at falling thresholds, from a cut that keeps nothing to one that keeps all."""

    threshold: Floats
    signal_efficiency: Floats
    signal_efficiency_error: Floats
    background_efficiency: Floats
    background_efficiency_error: Floats
    signal_total: float
    background_total: float

    @property
    def signal_yield(self) -> Floats:
        return self.signal_efficiency * self.signal_total

    @property
    def background_yield(self) -> Floats:
        return self.background_efficiency * self.background_total

    @property
    def specificity(self) -> Floats:
        return 1 - self.background_efficiency

    @property
    def purity(self) -> Floats:
        """S/(S + B); NaN where nothing passes or a yield is negative."""
        signal, background = self.signal_yield, self.background_yield
        defined = (signal >= 0) & (background >= 0) & (signal + background > 0)
        return signal / np.where(defined, signal + background, np.nan)

    @property
    def misclassification_error(self) -> Floats:
        """The signal lost plus the background kept, over the total yield."""
        wrong = self.signal_total - self.signal_yield + self.background_yield
        return wrong / (self.signal_total + self.background_total)


@dataclass(frozen=True)
class CurveCut:
    """The cut that fixes one class's efficiency, and what it does to the other class."""

    threshold: float
    fixed: float
    """The efficiency reached. Ties or heavy events can make it differ from the target."""
    other: Estimate
    """Its error includes the uncertainty on where the cut lies."""
    effective_background: float
    """The effective number of simulated background events that pass."""


def roc_curve(signals: Ranking, backgrounds: Ranking, *, points: int) -> Curve:
    """The curve at every distinct score, or at `points` at most that resolve its tails too."""
    cuts = _thresholds(signals, backgrounds, points)
    return Curve(
        cuts,
        signals.efficiency(cuts),
        signals.efficiency_error(cuts),
        backgrounds.efficiency(cuts),
        backgrounds.efficiency_error(cuts),
        signals.total,
        backgrounds.total,
    )


def _thresholds(signals: Ranking, backgrounds: Ranking, points: int) -> Floats:
    classes = (signals, backgrounds)
    if sum(np.count_nonzero(each.values[1:] != each.values[:-1]) + 1 for each in classes) < points:
        cuts = [np.unique(each.values) for each in classes]
    else:
        steps = (points - 3) // 3
        even = (np.arange(steps) + 0.5) / steps
        tail = np.geomspace(1 / len(backgrounds.values), 0.1, steps)
        cuts = [signals.cut_for(even), backgrounds.cut_for(even), backgrounds.cut_for(tail)]
    lowest = min(each.values[0] for each in classes)
    above_all = _just_above(max(each.values[-1] for each in classes))
    return _midway(np.unique(np.concatenate([*cuts, [lowest, above_all]]))[::-1], *classes)


def _just_above(value: float) -> float:
    return value + 1e-6 * (abs(value) or 1) if value > -np.inf else 0.0


def _midway(cuts: Floats, *classes: Ranking) -> Floats:
    """Cuts halfway down to the next score, so that a rounded cut keeps the same events."""
    lower = np.full(len(cuts), -np.inf)
    for each in classes:
        before = np.searchsorted(each.values, cuts) - 1
        lower = np.maximum(lower, np.where(before >= 0, each.values[before], -np.inf))
    middle = lower / 2 + cuts / 2
    return np.where(middle > lower, middle, cuts)


def at_signal_efficiency(signals: Ranking, backgrounds: Ranking, target: float) -> CurveCut:
    """The tightest cut that keeps at least `target` of the signal."""
    cut = float(signals.cut_for(target))
    return _working_point(signals, backgrounds, backgrounds, target, cut)


def at_background_efficiency(signals: Ranking, backgrounds: Ranking, target: float) -> CurveCut:
    """The loosest cut that keeps at most `target` of the background."""
    too_loose = float(backgrounds.cut_for(target * (1 + 1e-9)))
    higher = [
        each.values[np.searchsorted(each.values, too_loose, side="right") :][:1]
        for each in (signals, backgrounds)
    ]
    cut = min(np.concatenate(higher), default=_just_above(too_loose))
    return _working_point(backgrounds, signals, backgrounds, target, float(cut))


def _working_point(
    fixed: Ranking, other: Ranking, backgrounds: Ranking, target: float, cut: float
) -> CurveCut:
    """Var(ε_other) + slope²·Var(ε_fixed), the slope being that of the curve over ±2σ.

    A chord needs no density estimate (Woodruff, JASA 47 (1952) 635). Inside a large block of ties
    the cut cannot move, and the slope is 0.
    """
    reached, spread = float(fixed.efficiency(cut)), float(fixed.efficiency_error(cut))
    ends = fixed.cut_for([target - 2 * spread, target + 2 * spread])
    run, rise = (float(np.diff(each.efficiency(ends))[0]) for each in (fixed, other))
    slope = rise / run if run > 0 else 0.0
    error = float(np.hypot(other.efficiency_error(cut), slope * spread))
    passing = Estimate(float(other.efficiency(cut)), error)
    threshold = float(_midway(np.array([cut]), fixed, other)[0])
    return CurveCut(threshold, reached, passing, backgrounds.effective_count(cut))
