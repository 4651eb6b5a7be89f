"""What the plots of the checks share."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from hepclass.arrays import Floats
from hepclass.metrics.histograms import Binned
from hepclass.render.figure import Figure, Panel, paged

_PANELS_PER_PAGE = 9


def one_figure(
    name: str, *, section: str, caption: str
) -> Callable[[Mapping[str, Sequence[Panel]]], list[Figure]]:
    """The `figures` of a check whose `plot_data` are panels."""

    def figures(by_model: Mapping[str, Sequence[Panel]]) -> list[Figure]:
        panels = [panel for own in by_model.values() for panel in own]
        return [Figure(name, panels, section=section, caption=caption)]

    return figures


def pages(figures: Iterable[Figure], offsets: Mapping[str, float]) -> Iterator[Figure]:
    """Join figures of one name and split long ones. Axes name the offset of their feature."""
    by_name: dict[str, tuple[Figure, list[Panel]]] = {}
    for figure in figures:
        by_name.setdefault(figure.name, (figure, []))[1].extend(
            replace(panel, x=replace(panel.x, offset=offsets.get(panel.x.feature or "", 0)))
            for panel in figure.panels
        )
    for figure, panels in by_name.values():
        yield from paged(replace(figure, panels=panels), _PANELS_PER_PAGE)


def centres(edges: Floats) -> Floats:
    return (edges[1:] + edges[:-1]) / 2


def unit_area(binned: Binned) -> tuple[Floats, Floats]:
    """Each bin's share and its error. Missing values count in the total, and are not drawn."""
    total = binned.sums.sum()
    return binned.sums[:-1] / total, np.sqrt(binned.variance[:-1]) / total
