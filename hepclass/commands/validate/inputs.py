"""The features themselves: their shapes, their separation and their correlations in each class."""

from typing import NamedTuple

import numpy as np

from hepclass.arrays import Bools, Floats, Floats32
from hepclass.commands.validate import input_plots as plots
from hepclass.commands.validate.study import Drawn, Simulation, listed, passed
from hepclass.commands.validate.summary import Check, CorrelatedPair, Input, Inputs
from hepclass.engine.executor import thread_map
from hepclass.learners.weights import classes_of
from hepclass.metrics.histograms import even_edges, histogram
from hepclass.metrics.inputs import correlations, separation
from hepclass.metrics.roc import area
from hepclass.metrics.weights import pick
from hepclass.render.figure import Figure, Panel

_PLOTTED = 9
_LISTED_PAIRS = 10
_FEWEST_EVENTS = 5000
# The number of features at which `max_events` starts to shrink, to bound time and memory.
_CHEAP_WIDTH = 15
_GIVES_LABEL_AWAY = 0.999
_DUPLICATE = 0.9999


class InputStudy(NamedTuple):
    result: Inputs
    correlation: dict[str, Floats]
    figures: list[Figure]


def study_inputs(simulation: Simulation) -> InputStudy:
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
    measured = thread_map(lambda values: _measure(values, drawn), features.T, simulation.threads)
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
    return InputStudy(
        Inputs(check=_verdict(simulation, inputs, pairs), features=inputs, most_correlated=pairs),
        correlation,
        [*plots.distributions(panels, len(names)), *plots.correlations(names, order, correlation)],
    )


def _measure(column: Floats32, drawn: Drawn) -> Input:
    signals, backgrounds = drawn.ranked(column.astype(np.float64))
    missing_signal, missing_background = (
        float(each.share.sum(where=np.isneginf(each.values))) for each in (signals, backgrounds)
    )
    return Input(
        separation=separation(signals, backgrounds),
        auc=area(signals, backgrounds, size=len(column)).value,
        missing_signal=missing_signal,
        missing_background=missing_background,
    )


def _panel(
    name: str, values: Floats32, measured: Input, drawn: Drawn, members: dict[str, Bools]
) -> Panel:
    fewest = min(np.count_nonzero(inside) for inside in members.values())
    edges = even_edges(values, int(np.clip(np.sqrt(fewest), 10, 40)))
    shapes = {
        label: histogram(values[inside], drawn.weight[inside], edges, pick(drawn.event, inside))
        for label, inside in members.items()
    }
    return plots.distribution_panel(name, edges, shapes, measured)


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


def _verdict(
    simulation: Simulation, inputs: dict[str, Input], pairs: list[CorrelatedPair]
) -> Check:
    telling = [n for n, each in inputs.items() if max(each.auc, 1 - each.auc) > _GIVES_LABEL_AWAY]
    if telling:
        verdict = f"{listed(telling)} alone tells the classes apart. Does it give the label away?"
        return simulation.problem("inputs", verdict)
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
