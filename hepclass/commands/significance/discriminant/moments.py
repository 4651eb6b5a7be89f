"""Sums of the basis functions over events, nominal and varied. A discriminant needs no more."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, pairwise, product
from typing import NamedTuple

import numpy as np

from hepclass.analysis.collected import Verdicts
from hepclass.analysis.collector import fitted_values
from hepclass.analysis.evaluator import margin_of
from hepclass.analysis.one_pass import VariedStretch, Weighted
from hepclass.analysis.subsets import uniform
from hepclass.arrays import Bools, Floats, Floats32, Hashes, Ints, Matrix, blocks, sum_by_key
from hepclass.commands.significance.discriminant.basis import Basis
from hepclass.stats.discriminant import INNER_PARTS
from hepclass.stats.regions import Binning

_BLOCK_VALUES = 2**19
_WEIGHTS_AT_ONCE = 64


class Points(NamedTuple):
    """Events as one model's discriminant sees them, sorted by `part`."""

    order: Ints
    """Their places among the rows that they were made from."""
    part: Ints
    margin: Floats
    mapped: Floats32
    category: Ints
    cell: Ints


@dataclass(frozen=True, eq=False)
class Design:
    """A model's basis, and then a column for each cell, since the fit knows those counts too.

    A cell is a signal region, or some neighbouring bins of a control region.
    """

    model: str
    basis: Basis
    n_folds: int
    purity: Floats
    """By category, a factor on the basis: its purity at equal score, or 0 for a control region."""
    binnings: Sequence[Binning]
    cell_edges: Sequence[Floats]
    """By category, the edges between its cells."""
    net_shares: Floats
    """(background and signal, between the level's knots): Σw/Σ|w|."""

    @property
    def n_parts(self) -> int:
        return self.n_folds * INNER_PARTS

    @property
    def size(self) -> int:
        return int(self.basis.ends[-1] + self._first_cells[-1])

    @cached_property
    def _first_cells(self) -> Ints:
        return np.cumsum([0, *(len(edges) + 1 for edges in self.cell_edges)])

    def points(
        self,
        x: Matrix,
        verdicts: Verdicts,
        observables: Mapping[str, Floats],
        fold: Ints,
        identity: Hashes,
    ) -> Points:
        (score, category), fitted = verdicts, [not each.validation for each in self.binnings]
        # Another number than the one that chose the subsample.
        part = fold * INNER_PARTS + (uniform(~identity) * INNER_PARTS).astype(np.int16)
        inside = np.flatnonzero(np.append(fitted, False)[category] & np.isfinite(score))
        order = inside[np.argsort(part[inside], kind="stable")]
        mapped = self.basis.mapped(np.asarray(x[:]).take(order, axis=0))
        category = category[order]
        cell = self._first_cells[category]
        if any(map(len, self.cell_edges)):
            value = fitted_values(self.binnings, verdicts, observables, self.model, None)[1][order]
            for at, edges in enumerate(self.cell_edges):
                cell[category == at] += np.searchsorted(edges, value[category == at], "right")
        return Points(order, part[order], margin_of(score[order]), mapped, category, cell)

    def matrices(self, points: Points) -> Iterator[tuple[int, slice, Floats32]]:
        """Blocks of events by functions, each within one part. They share one buffer."""
        length, first = max(_BLOCK_VALUES // self.size, 512), int(self.basis.ends[-1])
        buffer = np.empty((length, self.size), np.float32)
        starts = np.searchsorted(points.part, np.arange(self.n_parts + 1))
        for part, (start, stop) in enumerate(pairwise(starts.tolist())):
            for block in blocks(stop - start, length):
                rows = slice(start + block.start, start + block.stop)
                purity, out = self.purity[points.category[rows]], buffer[: block.stop - block.start]
                self.basis.values(points.margin[rows], points.mapped[rows], purity, out)
                out[:, first:] = points.cell[rows, None] == np.arange(self._first_cells[-1])
                yield part, rows, out

    def sums(self, points: Points, weights: Sequence[tuple[Floats, Bools]]) -> Floats:
        """(weights, parts, functions), each over the categories that come with the weights."""
        table = np.array(
            [weight[points.order] * inside[points.category] for weight, inside in weights], "f4"
        )
        sums = np.zeros((len(weights), self.n_parts, self.size))
        for part, rows, matrix in self.matrices(points):
            sums[:, part] += table[:, rows] @ matrix
        return sums

    def covariance(self, points: Points, weight: Floats, *, signal: bool, mc: bool) -> Floats32:
        """(parts, functions, functions): of the sums over data, and over the simulation if `mc`."""
        weight, cell = weight[points.order], np.searchsorted(self.basis.level_knots, points.margin)
        size = np.abs(weight) * self.net_shares[int(signal), cell] + (mc and not signal) * weight**2
        root = np.sqrt(size).astype(np.float32)
        sums = np.zeros((self.n_parts, self.size, self.size), np.float32)
        for part, rows, matrix in self.matrices(points):
            matrix *= root[rows, None]  # noqa: PLW2901
            sums[part] += matrix.T @ matrix
        return sums


@dataclass(frozen=True, eq=False)
class SampleMoments:
    """Of one sample and model. Arrays are (parts, functions)."""

    covariance: Floats32
    nominal: dict[int, Floats]
    """By the number of a set of categories."""
    varied: dict[int, Floats]
    """By the number of a request."""

    def __add__(self, other: "SampleMoments") -> "SampleMoments":
        pairs = (self.nominal, other.nominal), (self.varied, other.varied)
        return SampleMoments(self.covariance + other.covariance, *map(sum_by_key, pairs))


def stretch_moments(
    designs: Mapping[str, Design], stretch: VariedStretch, *, signal: bool, mc: bool
) -> dict[str, SampleMoments]:
    """By model, the sums over one stretch's subsample, with the events' own weights."""
    plan, sets, weight = stretch.plan, stretch.plan.category_sets, stretch.nominal.weight

    def points_of(rows: Weighted, model: str) -> Points:
        events = rows.events
        x, verdicts = plan.evaluator.inputs(model, events), events.verdicts[model]
        return designs[model].points(x, verdicts, events.observables, events.fold, rows.identity)

    moments, points = {}, {model: points_of(stretch.nominal, model) for model in designs}
    for model, design in designs.items():
        totals = design.sums(points[model], [(weight, inside) for inside in sets])
        covariance = design.covariance(points[model], weight, signal=signal, mc=mc)
        moments[model] = SampleMoments(covariance, dict(enumerate(totals)), {})

    def reweighted() -> Iterator[tuple[int, tuple[Floats, Bools]]]:
        """Each request with its change of the weights. Those that move events are summed here."""
        for uses, (new, events, entering) in zip(plan.uses, stretch, strict=True):
            if events is None:
                yield from ((request, (new - weight, sets[inside])) for request, inside in uses)
                continue
            parts = [stretch.nominal._replace(events=events, weight=new), entering]
            for rows, (model, found) in product(filter(None, parts), moments.items()):
                weights = [(rows.weight, sets[inside]) for _, inside in uses]
                sums = designs[model].sums(points_of(rows, model), weights)
                for (request, inside), each in zip(uses, sums, strict=True):
                    found.varied[request] = found.varied.get(request, -found.nominal[inside]) + each

    waiting = reweighted()
    while batch := dict(islice(waiting, _WEIGHTS_AT_ONCE)):
        for model, design in designs.items():
            sums = design.sums(points[model], list(batch.values()))
            moments[model].varied.update(zip(batch, sums, strict=True))
    return moments
