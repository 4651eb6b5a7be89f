"""Sums of the basis functions over events, nominal and varied. A discriminant needs no more."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice, pairwise
from typing import NamedTuple

import numpy as np

from hepclass.analysis.collected import Collected, Verdicts
from hepclass.analysis.collector import fitted_values
from hepclass.analysis.evaluator import margin_of
from hepclass.analysis.one_pass import SamplePass, VariedStretch, Weighted
from hepclass.analysis.subsets import uniform
from hepclass.arrays import Bools, Floats, Floats32, Hashes, Ints, Matrix, add_by_key, blocks
from hepclass.commands.significance.discriminant.basis import Basis
from hepclass.data.stretches import Stretch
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
                category, out = points.category[rows], buffer[: block.stop - block.start]
                self.basis.values(
                    points.margin[rows], points.mapped[rows], self.purity[category], out
                )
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


@dataclass(eq=False)
class SampleMoments:
    """Of one sample and model. Arrays are (parts, functions)."""

    covariance: Floats32
    nominal: dict[int, Floats] = field(default_factory=dict)
    """By the number of a set of categories."""
    varied: dict[int, Floats] = field(default_factory=dict)
    """By the number of a request."""

    def add(self, other: "SampleMoments") -> None:
        self.covariance += other.covariance
        for own, more in ((self.nominal, other.nominal), (self.varied, other.varied)):
            add_by_key(own, more)


@dataclass(frozen=True, eq=False)
class MomentTask:
    """The sums over one stretch's subsample, with the events' own weights."""

    plan: SamplePass
    uses: Sequence[Sequence[tuple[int, int]]]
    """For each of the plan's variations, the numbers of its requests and of their categories."""
    categories: Sequence[Bools]
    designs: Mapping[str, Design]
    signal: bool
    mc_statistics: bool
    stretch: Stretch
    known: Collected

    def run(self) -> dict[str, SampleMoments]:
        stretch = VariedStretch(self.plan, self.stretch, self.known)
        weight, moments, points = stretch.nominal.weight, {}, self._points(stretch.nominal)
        for model, design in self.designs.items():
            totals = design.sums(points[model], [(weight, inside) for inside in self.categories])
            covariance = design.covariance(
                points[model], weight, signal=self.signal, mc=self.mc_statistics
            )
            moments[model] = SampleMoments(covariance, dict(enumerate(totals)))

        def reweighted() -> Iterator[tuple[int, int, Floats]]:
            """Variations that move events are summed on the way."""
            for uses, (new, events, entering) in zip(self.uses, stretch, strict=True):
                if events is None:
                    yield from ((request, inside, new - weight) for request, inside in uses)
                    continue
                parts = [stretch.nominal._replace(events=events, weight=new), entering]
                for rows in filter(None, parts):
                    for model, own in self._points(rows).items():
                        weights = [(rows.weight, self.categories[inside]) for _, inside in uses]
                        sums, found = self.designs[model].sums(own, weights), moments[model]
                        for (request, inside), each in zip(uses, sums, strict=True):
                            found.varied[request] = (
                                found.varied.get(request, -found.nominal[inside]) + each
                            )

        waiting = reweighted()
        while batch := list(islice(waiting, _WEIGHTS_AT_ONCE)):
            weights = [(change, self.categories[inside]) for _, inside, change in batch]
            for model, design in self.designs.items():
                sums = design.sums(points[model], weights)
                moments[model].varied |= zip(
                    (request for request, _, _ in batch), sums, strict=True
                )
        return moments

    def _points(self, rows: Weighted) -> dict[str, Points]:
        events, inputs = rows.events, self.plan.evaluator.inputs
        return {
            model: design.points(
                inputs(model, events),
                events.verdicts[model],
                events.observables,
                events.fold,
                rows.identity,
            )
            for model, design in self.designs.items()
        }
