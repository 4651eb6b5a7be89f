"""The plots of `hepclass reweight`."""

from collections.abc import Mapping

import numpy as np

from hepclass.arrays import Bools, Floats, Floats32
from hepclass.commands.reweight.agreement import Comparison
from hepclass.commands.reweight.summary import Agreement, ReweightSummary
from hepclass.metrics.histograms import bin_index, binned_sums, even_edges
from hepclass.render.figure import (
    Axis,
    Figure,
    Histogram,
    Layer,
    Panel,
    Points,
    Ratio,
    Reference,
    paged,
)

_BINS = 25
_EDGE_EVENTS = 50_000
_PANELS = 6
_MOST_PLOTTED = 24
_SECTION = "Reweighting"


def figures(
    summary: ReweightSummary,
    variables: Mapping[str, Floats32],
    events: Comparison,
    offsets: Mapping[str, float],
) -> list[Figure]:
    names = sorted(variables, key=lambda name: -summary.variables[name].before)[:_MOST_PLOTTED]
    axes = {name: Axis(feature=name, offset=offsets.get(name, 0)) for name in names}
    panels = [_panel(axes[n], variables[n], events, summary.variables[n]) for n in names]
    caption = "The simulation before and after, with weights from the other folds, and the target."
    if len(names) < len(variables):
        caption += f" These are the {len(names)} of {len(variables)} variables that differed most."
    compared = Figure("agreement", panels, caption=caption, section=_SECTION, data=True)
    caption = "The weights of the compared simulation."
    weights = Figure("weights", [_weights(events)], caption=caption, section=_SECTION)
    return [*paged(compared, _PANELS), weights]


def _panel(axis: Axis, values: Floats32, events: Comparison, agreement: Agreement) -> Panel:
    edges = even_edges(values[:: -(-len(values) // _EDGE_EVENTS)], _BINS)
    index, x = bin_index(values, edges), (edges[1:] + edges[:-1]) / 2

    def shape(rows: Bools, weight: Floats) -> tuple[Floats, Floats]:
        sums, variance = binned_sums(index[rows], weight[rows], len(edges))
        return sums[:-1] / sums.sum(), np.sqrt(variance[:-1]) / sums.sum()

    wanted, error = shape(events.target, events.before)
    before, after = (shape(~events.target, weight) for weight in (events.before, events.after))
    scale = 1 / np.where(wanted > 0, wanted, np.nan)
    ratio: list[Layer] = [
        Reference("y", 1.0),
        Histogram(edges, before[0] * scale, color=1, dash="dashed"),
        Points(x, after[0] * scale, error=np.hypot(after[1], error) * scale, color=0),
    ]
    return Panel(
        axis,
        Axis("Share of events"),
        [
            Histogram(edges, before[0], color=1, dash="dashed", label="Before"),
            Histogram(edges, after[0], color=0, label="After"),
            Points(x, wanted, error=error, color="data", label="Target"),
        ],
        notes=[
            f"KS {agreement.before:.3f} → {agreement.after:.3f}",
            f"Noise {agreement.noise:.3f}",
        ],
        ratio=Ratio(Axis("Sim. / target", limits=(0.4, 1.6)), ratio),
    )


def _weights(events: Comparison) -> Panel:
    rows = ~events.target & (events.before != 0)
    counts, edges = np.histogram(
        np.log10((events.after[rows] / events.before[rows]).clip(1e-4)), 50
    )
    return Panel(
        Axis("Weight", log=True), Axis("Events", log=True), [Histogram(10**edges, counts, color=0)]
    )
