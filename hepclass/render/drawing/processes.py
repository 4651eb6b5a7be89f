"""A process has one label, one colour and one place in a stack, on all plots."""

from collections.abc import Sequence
from dataclasses import replace

from matplotlib.cbook import is_math_text

from hepclass.config.plots import PlotSettings, ProcessSettings
from hepclass.render.drawing.text import MathText, literal
from hepclass.render.figure import Histogram, Layer, Line, Stack


def restyled(layers: Sequence[Layer], settings: PlotSettings) -> list[Layer]:
    return [_restyled(layer, settings) for layer in layers]


def _restyled(layer: Layer, settings: PlotSettings) -> Layer:
    if isinstance(layer, Stack):
        return _stack(layer, settings)
    if isinstance(layer, Line | Histogram) and (own := settings.processes.get(layer.process)):
        label = _label(layer.label, layer.process, own)
        return replace(layer, label=label, rgb=own.color)
    return layer


def _label(label: str, process: str, own: ProcessSettings) -> str:
    """`label` starts with the name of the process."""
    if not own.label:
        return label
    rest = label.removeprefix(process)
    return MathText(own.label + literal(rest)) if is_math_text(own.label) else own.label + rest


def _stack(stack: Stack, settings: PlotSettings) -> Stack:
    """The signals stay on top, and backgrounds that `order` does not name go to the bottom."""
    count, order = len(stack.labels) - stack.signals, settings.order
    names = [
        *stack.labels[:count],
        *(each.removesuffix(" (fitted)") for each in stack.labels[count:]),
    ]
    depth = {name: -index for index, name in enumerate(order)}
    places = sorted(range(count), key=lambda at: depth.get(names[at], -len(order)))
    places += range(count, len(names))
    own = [settings.processes.get(name, ProcessSettings()) for name in names]
    return replace(
        stack,
        values=[stack.values[at] for at in places],
        labels=[_label(stack.labels[at], names[at], own[at]) for at in places],
        rgbs=[own[at].color for at in places],
    )
