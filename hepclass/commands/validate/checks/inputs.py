"""The features themselves: their shapes, their separation and their correlations in each class."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain

import numpy as np

from hepclass.arrays import Bools, Floats, Floats32
from hepclass.commands.validate.check import Check, CheckResult, Outcome, failed, listed, passed
from hepclass.commands.validate.plots import unit_area
from hepclass.commands.validate.study import Simulation, Subset
from hepclass.engine.executor import thread_map
from hepclass.engine.summary import NullableFloat, Result
from hepclass.learners.weights import classes_of
from hepclass.metrics.histograms import even_edges
from hepclass.metrics.inputs import correlations, separation
from hepclass.metrics.roc import area
from hepclass.render.figure import Axis, Color, Figure, HeatMap, Histogram, Panel
from hepclass.render.numeric_csv import numeric_csv
from hepclass.render.table import Cell, Number, Table

_PLOTTED = 9
_LISTED_PAIRS = 10
_FEWEST_EVENTS = 5000
# The number of features at which `max_events` starts to shrink, to bound time and memory.
_CHEAP_WIDTH = 15
_GIVES_LABEL_AWAY = 0.999
_DUPLICATE = 0.9999
_CORRELATED_FEATURES = 20
_ROLE_COLORS: dict[str, Color] = {"signal": "signal", "background": "background"}
_MOST_PRINTED = 20


class FeatureResult(Result):
    separation: float
    auc: float
    """Of the feature used as a score; below 0.5 when the signal has the lower values."""
    missing_signal: float
    missing_background: float


class CorrelatedPair(Result):
    features: tuple[str, str]
    correlation: dict[str, NullableFloat]
    """By class."""


class Inputs(Result):
    check: CheckResult
    features: dict[str, FeatureResult]
    """The most separating first."""
    most_correlated: list[CorrelatedPair]


def measure(simulation: Simulation) -> Outcome[Inputs]:
    events, most = simulation.events, simulation.settings.max_events
    names = events.feature_names
    classes = classes_of(events.samples, multiclass=True)
    label = classes.of_sample[events.sample]
    size = min(most, max(most * _CHEAP_WIDTH // len(names), _FEWEST_EVENTS))
    drawn = simulation.draw_groups([label == i for i in range(len(classes.names))], "inputs", size)
    features = events.features[drawn.rows]
    members = {
        classes.names[index]: inside
        for index in np.argsort(~classes.signal, kind="stable")
        if drawn.weight.sum(where=(inside := label[drawn.rows] == index)) > 0
    }
    measured = thread_map(lambda values: _of_feature(values, drawn), features.T, simulation.threads)
    order = sorted(range(len(names)), key=lambda column: -measured[column].separation)
    inputs = {names[column]: measured[column] for column in order}
    correlation = {
        name: correlations(features[inside], drawn.weight[inside])
        for name, inside in members.items()
    }
    pairs = _most_correlated(names, correlation)
    panels = [
        _panel(names[column], features[:, column], measured[column], drawn, members)
        for column in order[: simulation.most_plotted(_PLOTTED)]
    ]
    which = "The inputs" if len(panels) == len(names) else f"{len(panels)} of {len(names)} inputs"
    caption = f"{which}, the most separating first. The outer bins hold the overflow."
    shapes = Figure("inputs", panels, section="Inputs", caption=caption)
    check = _verdict(inputs, pairs)
    return Outcome(
        check,
        Inputs(check=check, features=inputs, most_correlated=pairs),
        [shapes, _correlation_figure(names, order, correlation)],
        {"correlations.csv": _correlation_csv(names, correlation)},
    )


def _of_feature(column: Floats32, drawn: Subset) -> FeatureResult:
    signals, backgrounds = drawn.ranked(column.astype(np.float64))
    missing_signal, missing_background = (
        float(each.share.sum(where=np.isneginf(each.values))) for each in (signals, backgrounds)
    )
    return FeatureResult(
        separation=separation(signals, backgrounds),
        auc=area(signals, backgrounds, size=len(column)).value,
        missing_signal=missing_signal,
        missing_background=missing_background,
    )


def _most_correlated(names: tuple[str, ...], by_class: dict[str, Floats]) -> list[CorrelatedPair]:
    first, second = np.triu_indices(len(names), 1)
    strength = np.mean([np.nan_to_num(abs(each[first, second])) for each in by_class.values()], 0)
    return [
        CorrelatedPair(
            features=(names[first[pair]], names[second[pair]]),
            correlation={
                label: each[first[pair], second[pair]] for label, each in by_class.items()
            },
        )
        for pair in np.argsort(-strength, kind="stable")[:_LISTED_PAIRS]
    ]


def _verdict(inputs: dict[str, FeatureResult], pairs: list[CorrelatedPair]) -> CheckResult:
    telling = [n for n, each in inputs.items() if max(each.auc, 1 - each.auc) > _GIVES_LABEL_AWAY]
    if telling:
        return failed(
            f"{listed(telling)} alone tells the classes apart. Does it give the label away?"
        )
    best, measured = next(iter(inputs.items()))
    verdict = (
        f"{best} separates best (⟨S²⟩ = {measured.separation:.3f}); none gives the label away."
    )
    repeated = [
        " and ".join(pair.features)
        for pair in pairs
        if all(abs(value) > _DUPLICATE for value in pair.correlation.values())
    ]
    return passed(verdict + (f" Fully correlated: {listed(repeated)}." if repeated else ""))


def _panel(
    feature: str,
    column: Floats32,
    measured: FeatureResult,
    drawn: Subset,
    members: dict[str, Bools],
) -> Panel:
    fewest = min(np.count_nonzero(inside) for inside in members.values())
    edges = even_edges(column, int(np.clip(np.sqrt(fewest), 10, 40)))
    binary = members.keys() <= _ROLE_COLORS.keys()
    layers = []
    for place, (name, inside) in enumerate(members.items()):
        values, error = unit_area(drawn.histogram(column, edges, inside))
        label, color = (name.capitalize(), _ROLE_COLORS[name]) if binary else (name, place)
        own = Histogram(edges, values, error=error, filled=binary, color=color, label=label)
        layers.append(own if binary else replace(own, process=name))
    notes = [f"Separation {measured.separation:.3f}"]
    if measured.missing_signal or measured.missing_background:
        notes.append(
            f"Missing: S {measured.missing_signal:.0%}, B {measured.missing_background:.0%}"
        )
    x = Axis(feature=feature, limits=(edges[0], edges[-1]))
    return Panel(x, Axis("Fraction of events"), layers, notes=notes)


def _correlation_figure(
    names: Sequence[str], order: Sequence[int], by_class: Mapping[str, Floats]
) -> Figure:
    """`order` lists the features' columns, the most separating first."""
    shown = sorted(order[:_CORRELATED_FEATURES])
    labels, axis = [names[column] for column in shown], Axis(names_are_features=True)
    heat_map = partial(
        HeatMap, labels, labels, limits=(-100, 100), format="z.0f", label="Correlation [%]"
    )
    panels = [
        Panel(
            axis,
            axis,
            [heat_map(100 * matrix[np.ix_(shown, shown)])],
            title=name.capitalize() if name in _ROLE_COLORS else name,
        )
        for name, matrix in by_class.items()
        if len(shown) > 1
    ]
    which = "the inputs" if len(shown) == len(names) else f"the {len(shown)} most separating inputs"
    return Figure("correlations", panels, section="Inputs", caption=f"Correlations of {which}.")


def _correlation_csv(names: Sequence[str], by_class: Mapping[str, Floats]) -> str:
    rows: dict[tuple[str, ...], Floats] = {
        (label, name): row[None].round(4)
        for label, matrix in by_class.items()
        for name, row in zip(names, matrix, strict=True)
    }
    return numeric_csv(["class", "feature", *names], rows)


def tables(results: Mapping[str, Inputs]) -> Iterator[Table]:
    (inputs,) = results.values()
    rows: list[list[Cell]] = [
        [
            name,
            Number(feature.separation, ".3f"),
            Number(feature.auc, ".3f"),
            Number(feature.missing_signal, ".1%"),
            Number(feature.missing_background, ".1%"),
        ]
        for name, feature in inputs.features.items()
    ]
    yield Table(
        "Inputs",
        ["Feature", "Separation", "AUC alone", "Missing, signal", "Missing, bkg."],
        rows,
        "Separation is 0 for equal shapes and 1 for disjoint ones.",
        name="inputs",
        detail=len(rows) > _MOST_PRINTED,
    )
    pairs = inputs.most_correlated
    rows = [
        [*pair.features, *(Number(value, "+.3f") for value in pair.correlation.values())]
        for pair in pairs
    ]
    columns = ["Feature", "With", *(pairs[0].correlation if pairs else ())]
    yield Table("The most correlated inputs", columns, rows, detail=True)


CHECK = Check(
    key="inputs",
    result_type=Inputs,
    measure=measure,
    tables=tables,
    figures=lambda drawn: chain(*drawn.values()),
    per_model=False,
)
