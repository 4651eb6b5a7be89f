"""The plots of `cv`."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from hepclass.commands.cv.learning_curve import TRAIN_SHARES, PowerLaw, error_bound
from hepclass.commands.cv.summary import (
    CurvePoint,
    CvSummary,
    LearningCurve,
    SearchResult,
    TrialResult,
)
from hepclass.commands.cv.tables import METRIC_TITLES, setting_text
from hepclass.config.search import HIGHER_IS_BETTER, Metric
from hepclass.render.figure import Axis, Bars, Figure, Layer, Line, Panel, Points, Reference

_MOST_COEFFICIENTS = 10


def figures(summary: CvSummary) -> Iterator[Figure]:
    yield _comparison(summary)
    for name, model in summary.models.items():
        if model.search and len(model.search.best) == 1:
            yield from _along_one_setting(name, model.search)
        elif model.search:
            yield _history(name, model.search)
        if model.learning_curve:
            yield _learning_curve(name, model.learning_curve)
    if any(model.bias_variance for model in summary.models.values()):
        yield _bias_variance(summary)


def _comparison(summary: CvSummary) -> Figure:
    def panel(metric: Metric) -> Panel:
        means, spreads = zip(*(model.of(metric) for model in summary.models.values()), strict=True)
        points = Bars(list(summary.models), means, error=spreads, points=True)
        return Panel(Axis(METRIC_TITLES[metric]), Axis(), [points])

    spread = "bootstrap error" if summary.leave_one_out else "standard deviation over folds"
    caption = f"Cross-validated performance, with its {spread}."
    return Figure("metrics", [panel("auc"), panel("expected_z")], caption=caption)


def _training_and_held_out(
    x: Sequence[float], points: Sequence[CurvePoint], metric: Metric
) -> list[Layer]:
    means, spreads = zip(*(point.of(metric) for point in points), strict=True)
    layers: list[Layer] = [Line(x, means, error=spreads, label="Held out", color=0, markers=True)]
    if metric != "expected_z":
        training = [getattr(point.training, metric) for point in points]
        layers.append(Line(x, training, label="Training", color=1, dash="dashed", markers=True))
    return layers


def _setting_axis(setting: str, trials: Sequence[TrialResult]) -> tuple[Axis, list[float]]:
    """A numeric axis for numbers. Other values are placed in the order of the trials."""
    values = [trial.values[setting] for trial in trials]
    numbers = [float(v) for v in values if isinstance(v, int | float) and not isinstance(v, bool)]
    if len(numbers) < len(values):
        ticks = [(float(place), setting_text(value)) for place, value in enumerate(values)]
        return Axis(setting, ticks=ticks), [place for place, _ in ticks]
    if min(numbers) > 0 and max(numbers) >= 30 * min(numbers):
        return Axis(setting, log=True), numbers
    few_integers = all(number.is_integer() for number in numbers) and np.ptp(numbers) < 8
    return Axis(setting, ticks=[(n, f"{n:g}") for n in numbers if few_integers]), numbers


def _along_one_setting(name: str, search: SearchResult) -> Iterator[Figure]:
    (setting,) = search.best
    tried = sorted((trial for trial in search.trials if trial.result), key=lambda t: t.number)
    axis, places = _setting_axis(setting, tried)
    x, trials = sorted(places), [tried[index] for index in np.argsort(places)]
    best = Reference("x", places[tried.index(search.trials[0])], label="Best")
    points = [trial.result for trial in trials if trial.result]
    metrics: list[Metric] = [] if math.isnan(points[0].error_mean) else ["error"]
    panels = [
        Panel(
            axis,
            Axis(METRIC_TITLES[each]),
            [*_training_and_held_out(x, points, each), best],
            title=name,
        )
        for each in dict.fromkeys([*metrics, search.metric])
    ]
    caption = f"Complexity curve of {name}. The band is the standard deviation over folds."
    yield Figure(f"{name}_complexity", panels, caption=caption)
    if any(trial.coefficients for trial in trials):
        yield Figure(
            f"{name}_coefficients",
            [Panel(axis, Axis("Coefficient"), [*_paths(x, trials), best], title=name)],
            caption=f"Coefficient path of {name}: the mean over folds, on scaled inputs, for the "
            f"largest {_MOST_COEFFICIENTS} at most.",
        )


def _paths(x: Sequence[float], trials: Sequence[TrialResult]) -> list[Layer]:
    names = dict.fromkeys(name for trial in trials for name in trial.coefficients)
    paths = {name: [trial.coefficients.get(name, 0.0) for trial in trials] for name in names}
    largest = sorted(paths, key=lambda name: -max(map(abs, paths[name])))[:_MOST_COEFFICIENTS]
    return [Reference("y", 0, dash="dotted"), *(Line(x, paths[n], label=n) for n in largest)]


def _history(name: str, search: SearchResult) -> Figure:
    done = sorted((t.number + 1, t.result.of(search.metric)[0]) for t in search.trials if t.result)
    number, value = np.array(done).T
    best = (np.maximum if search.metric in HIGHER_IS_BETTER else np.minimum).accumulate(value)
    steps = Line(np.repeat(number, 2)[1:], np.repeat(best, 2)[:-1], label="Best so far")
    layers: list[Layer] = [Points(number, value, label="Trial"), steps]
    panel = Panel(Axis("Trial"), Axis(METRIC_TITLES[search.metric]), layers, title=name)
    return Figure(f"{name}_search", [panel], caption=f"The search for {name}, trial by trial.")


def _learning_curve(name: str, curve: LearningCurve) -> Figure:
    law = PowerLaw(curve.floor, curve.scale, curve.exponent)
    sizes = [point.events for point in curve.points]
    smooth = np.geomspace(sizes[0], 4 * sizes[-1], 60)
    measured = _training_and_held_out(sizes, curve.points, "error")
    fitted = Line(smooth, law(smooth), label="Power law", color="data", dash="dotted")
    bound = error_bound(law, TRAIN_SHARES, events=curve.events, effective=curve.effective_events)
    split: list[Layer] = [
        Line(TRAIN_SHARES, bound, label="ε + 1.96 σ(ε)"),
        Line(TRAIN_SHARES, law(TRAIN_SHARES * curve.events), label="ε", dash="dashed"),
        Reference("x", curve.train_fraction, label=f"Best: {curve.train_fraction:.0%}"),
    ]
    panels = [
        Panel(Axis("Training events", log=True), Axis("Error"), [*measured, fitted], title=name),
        Panel(Axis("Share of events for training"), Axis("Error"), split, title=name),
    ]
    caption = f"Learning curve of {name}, and the upper bound on the error for a single split."
    return Figure(f"{name}_learning_curve", panels, caption=caption)


def _bias_variance(summary: CvSummary) -> Figure:
    found = {
        name: each.bias_variance for name, each in summary.models.items() if each.bias_variance
    }
    bars = [
        Bars(list(found), [getattr(each, part) for each in found.values()], label=label)
        for part, label in (("bias_and_noise", "Bias² + noise"), ("variance", "Variance"))
    ]
    panel = Panel(Axis("Squared error of the score"), Axis(), bars)
    return Figure("bias_variance", [panel], caption="Parts of each model's squared error.")
