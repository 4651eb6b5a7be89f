"""How a variation changes the templates, and how well the simulation knows that change."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from hepclass.arrays import Bools, Floats, Hashes, Ints, ratio
from hepclass.config.systematics import Combination
from hepclass.stats.candidates import occurrence
from hepclass.stats.filling import add_moved, add_reweighted
from hepclass.stats.layout import Layout, Tally
from hepclass.stats.migrations import Migrations
from hepclass.stats.regions import Rows


class Pairs(NamedTuple):
    """The places of the same events among the nominal and the varied rows."""

    nominal: Ints
    varied: Ints


def pairs_of(nominal: Hashes, varied: Hashes) -> Pairs:
    """Rows with equal keys. Rows that repeat a key are paired in their order.

    Independent samples may share ids by chance. That does no harm: the pairs are still
    independent of each other, so their scatter still measures the noise.
    """
    one, other = (each + occurrence(each).astype(np.uint64) for each in (nominal, varied))
    if np.array_equal(one, other):
        return Pairs(np.arange(len(one)), np.arange(len(one)))
    return Pairs(*np.intersect1d(one, other, assume_unique=True, return_indices=True)[1:])


@dataclass(frozen=True, eq=False)
class Changes:
    """What a variation does to some events of one process. Those of further events add to it."""

    sums: Floats
    """(places, 3): by how much Σw′, Σw′² and Σw·w′ exceed Σw, Σw² and Σw²."""
    moves: Migrations | None = None
    """None if only weights vary."""

    @classmethod
    def of_weights(cls, layout: Layout, places: Ints, old: Floats, new: Floats) -> Self:
        sums = np.zeros((layout.n_places, 3))
        add_reweighted(places, old, new, sums)
        return cls(sums)

    @classmethod
    def nominal(cls, layout: Layout, places: Ints, weight: Floats) -> Self:
        """From no events to these: the first two sums are Σw and Σw²."""
        return cls.of_weights(layout, places, np.zeros_like(weight), weight)

    @classmethod
    def of_moves(cls, layout: Layout, places: tuple[Ints, Ints], old: Floats, new: Floats) -> Self:
        """For the same events, row by row, with their places before and after."""
        sums, moves = np.zeros((layout.n_places, 3)), np.zeros((layout.n_bins + 1,) * 2)
        before, after = map(np.ascontiguousarray, places)
        add_moved(before, after, old, new, len(layout.cuts), sums, moves)
        return cls(sums, Migrations.of(moves[1:, 1:]))

    @classmethod
    def between(cls, layout: Layout, nominal: Rows, varied: Rows, pairs: Pairs) -> Self:
        """For two sets of rows, of which only some are the same events."""
        n = len(nominal.weight)
        slot = np.full(len(varied.weight), -1)
        slot[pairs.varied] = pairs.nominal
        slot[slot < 0] = n + np.arange(len(slot) - len(pairs.varied))
        before = np.pad(layout.places(nominal), ((0, 0), (0, len(slot) - len(pairs.varied))))
        after, (old, new) = np.zeros_like(before), np.zeros((2, before.shape[1]))
        after[:, slot], old[:n], new[slot] = layout.places(varied), nominal.weight, varied.weight
        return cls.of_moves(layout, (before, after), old, new)

    def __add__(self, other: "Changes") -> "Changes":
        moves = (
            self.moves + other.moves if self.moves and other.moves else self.moves or other.moves
        )
        return Changes(self.sums + other.sums, moves)


class Effect(NamedTuple):
    """One side of a systematic for one process, by place. A cell includes those above it."""

    shift: Floats
    noise: Floats
    """Variances."""
    migrations: Migrations = Migrations()
    nominal: Floats = np.zeros(0)


def effect_of(layout: Layout, nominal: Changes, changes: Changes) -> Effect:
    """The noise is that of varied − ratio × nominal, since a constant factor is known exactly.

    Events that stay in their bin then nearly cancel, and those of an independent sample do not.
    """
    sums = layout.cumulated(np.vstack([nominal.sums.T[:2], changes.sums.T]))
    sums[:, 0] = 0
    before, squares, shift, more_squares, more_shared = sums
    tally, migrations = layout.tallied(sums), Migrations()
    totals = tally.above[:, :, 0].sum(axis=1) + tally.control.sum(axis=1)
    if changes.moves is None:
        factor = 1 + ratio(more_shared, squares)
    else:
        factor = (1 + ratio(totals[2], totals[0])).clip(0.5, 2)
        migrations = changes.moves * float(factor)
    noise = np.maximum((1 - factor) ** 2 * squares + more_squares - 2 * factor * more_shared, 0)
    if changes.moves:
        # A bin into which no event happened to move is not known better than the others.
        own = layout.tallied(noise[None])
        typical = ratio(own.above[:, :, 0].sum() + own.control.sum(), totals[1])
        noise = np.maximum(noise, typical * squares)
    return Effect(shift, noise, migrations, before)


def shape_only(layout: Layout, parts: Sequence[Effect]) -> list[Effect]:
    """The effects on the parts of a group, scaled so that its yield in the fit stays."""
    sums = np.sum([(each.nominal, each.shift) for each in parts], axis=0)
    old, gain = layout.tallied(sums).binned[:, layout.fitted].sum(axis=1)
    scale = old / (old + gain) if old * (old + gain) > 0 else 1.0
    return [
        Effect(scale * shift + (scale - 1) * before, scale**2 * noise, moves * scale**2, before)
        for shift, noise, moves, before in parts
    ]


def combined(
    members: Sequence[Sequence[Effect]], how: Combination
) -> tuple[dict[str, list[Effect]], Floats]:
    """Up and down for each part of a group, and each member's shift of the whole group.

    `members` have an effect for each part.
    """
    # Each is (parts, members, places).
    shift, noise = np.transpose([[each[:2] for each in own] for own in members], (2, 1, 0, 3))
    total = shift.sum(axis=0)
    # More of a subtracted process is a lower yield.
    sign = np.copysign(1, sum(each.nominal.sum() for each in members[0]))
    sides = {
        side: [*map(Effect, (own * shift).sum(axis=1), (own**2 * noise).sum(axis=1))]
        for side, own in zip(("up", "down"), _coefficients(sign * total, how), strict=True)
    }
    return sides, total


def _coefficients(shifts: Floats, how: Combination) -> Floats:
    """(up and down, members, places): what each member's shift counts for, in each place.

    >>> shifts = np.array([[3.0, 1.0], [-4.0, 0.0]])
    >>> (_coefficients(shifts, "envelope") * shifts).sum(axis=1).tolist()
    [[3.0, 1.0], [-4.0, 0.0]]
    >>> (_coefficients(shifts, "hessian") * shifts).sum(axis=1).tolist()
    [[5.0, 1.0], [-5.0, -1.0]]
    """
    if how == "envelope":
        shifts = np.pad(shifts, ((1, 0), (0, 0)))  # The nominal is a member too.
        ends = np.array([shifts.argmax(axis=0), shifts.argmin(axis=0)])
        return np.asarray(ends[:, None] == np.arange(1, len(shifts))[:, None], float)
    up = member_share(len(shifts), how) * ratio(shifts, np.linalg.norm(shifts, axis=0))
    return np.array([up, -up])


def member_share(members: int, how: Combination | None) -> float:
    """The factor that turns each member's shift into an independent uncertainty."""
    return 1.0 if how == "hessian" else members**-0.5


class Shift(NamedTuple):
    """One side of a systematic: varied minus nominal, and its statistical error.

    To save memory, `above` has only two rows in both tallies: the background, and the signal.
    """

    sums: Tally
    noise: Tally
    """Variances."""
    migrations: list[Migrations]
    """Of the background, and of the signal."""
    members: Floats | None = None
    """For a set of weights (members, bins): independent shifts of the background."""

    @classmethod
    def zero(cls, layout: Layout) -> Self:
        n, bins = len(layout.processes.names), layout.n_bins
        shapes = (
            (n, bins),
            (2, layout.folding.n_folds, len(layout.cuts)),
            (n, len(layout.controls)),
        )
        sums, noise = (Tally(*map(np.zeros, shapes)) for _ in range(2))
        return cls(sums, noise, [Migrations(), Migrations()])

    def add(self, layout: Layout, sample: int, effect: Effect) -> None:
        """Add the effect on the process of this sample."""
        rows = layout.processes.rows[sample]
        role = int(layout.processes.signal[rows[0]])
        of_control = rows[[each.category for each in layout.controls]]
        for total, values in ((self.sums, effect.shift), (self.noise, effect.noise)):
            (binned,), (above,), (control,) = layout.tallied(values[None])
            total.binned[rows[layout.category_of_bin], np.arange(len(binned))] += binned
            total.above[role] += above
            total.control[of_control, np.arange(len(control))] += control
        self.migrations[role] += effect.migrations

    def with_members(self, more: Floats) -> Self:
        return self._replace(members=more if self.members is None else self.members + more)

    def mirrored(self) -> Self:
        return self._replace(sums=Tally(*(-part for part in self.sums)))

    def in_bins(self, bins: Bools) -> "Shift":
        sums, noise = (each._replace(binned=each.binned[:, bins]) for each in self[:2])
        members = None if self.members is None else self.members[:, bins]
        return Shift(sums, noise, [each.in_bins(bins) for each in self.migrations], members)
