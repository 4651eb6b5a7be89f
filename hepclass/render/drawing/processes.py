"""A process has one label, one colour and one place in a stack, on all plots."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hepclass.config.plots import PlotSettings, ProcessSettings
from hepclass.render.drawing.text import process_label
from hepclass.render.figure import Histogram, Layer, Line, Panel, Stack

_MOST_BACKGROUNDS = 12


def restyled(panels: Sequence[Panel], settings: PlotSettings) -> list[Panel]:
    """The panels of the processes that `order` names also follow each other in that order."""
    named = [
        each for name in dict.fromkeys(settings.order) for each in panels if each.process == name
    ]
    ordered = (named.pop(0) if each.process in settings.order else each for each in panels)
    return [_panel(each, settings) for each in ordered]


def _panel(panel: Panel, settings: PlotSettings) -> Panel:
    title = panel.title
    if panel.process:
        title = process_label(panel.process, settings, before=title and f"{title}: ")
    return replace(panel, title=title, layers=[_layer(each, settings) for each in panel.layers])


def _layer(layer: Layer, settings: PlotSettings) -> Layer:
    if isinstance(layer, Stack):
        return _stack(layer, settings)
    if isinstance(layer, Line | Histogram) and (own := settings.processes.get(layer.process)):
        return replace(layer, label=_label(layer.label, layer.process, settings), rgb=own.color)
    return layer


def _label(label: str, process: str, settings: PlotSettings) -> str:
    """`label` starts with the name of the process."""
    return process_label(process, settings, after=label.removeprefix(process))


def _stack(stack: Stack, settings: PlotSettings) -> Stack:
    """The signals stay on top, and backgrounds that `order` does not name go to the bottom.

    The lowest of very many are drawn as one.
    """
    count, order = len(stack.labels) - stack.signals, settings.order
    names = [
        *stack.labels[:count],
        *(each.removesuffix(" (fitted)") for each in stack.labels[count:]),
    ]
    depth = {name: -index for index, name in enumerate(order)}
    places = sorted(range(count), key=lambda at: depth.get(names[at], -len(order)))
    places += range(count, len(names))
    own = [settings.processes.get(name, ProcessSettings()) for name in names]
    values, colors = [stack.values[at] for at in places], [own[at].color for at in places]
    labels = [_label(stack.labels[at], names[at], settings) for at in places]
    if (more := count - max(_MOST_BACKGROUNDS - 1, len(order))) > 1:
        values[:more], colors[:more] = [np.array(values[:more]).sum(axis=0)], ["#d0d0d0"]
        labels[:more] = [f"{more} others"]
    return replace(stack, values=values, labels=labels, rgbs=colors)
