"""Angles, distances and masses."""

import numpy as np

from hepclass.arrays import Floats, Ints
from hepclass.expressions.objects import per_event, reduced
from hepclass.expressions.values import Value, aligned


def wrapped(angle: Floats) -> Floats:
    """An angle moved into [−π, π) by whole turns.

    >>> wrapped(np.array([1.0, 4.0])).round(3)
    array([ 1.   , -2.283])
    """
    return angle - 2 * np.pi * np.floor((angle + np.pi) / (2 * np.pi))


def delta_phi(phi1: Floats, phi2: Floats) -> Floats:
    return wrapped(phi1 - phi2)


def delta_r(eta1: Floats, phi1: Floats, eta2: Floats, phi2: Floats) -> Floats:
    return np.sqrt((eta1 - eta2) ** 2 + delta_phi(phi1, phi2) ** 2)


def _aligned_angles(eta: Value, phi: Value) -> tuple[Value, Floats]:
    """η, missing where either angle is, and φ."""
    (eta, phi), levels = aligned([eta, phi])
    return Value(eta.doubles(), levels=levels).masked(phi.missing()), phi.doubles()


def min_delta_r(eta1: Value, phi1: Value, eta2: Value, phi2: Value) -> Value:
    """ΔR from each object to the nearest of the others; infinite if there are none."""
    eta, phi = _aligned_angles(eta1, phi1)
    other_eta, other_phi = _aligned_angles(eta2, phi2)
    starts = _offsets(other_eta)
    event = np.repeat(np.arange(len(starts) - 1), np.diff(_offsets(eta)))
    nearest = np.full(len(event), np.inf)
    # One pass for each event's first partner, second partner...: no array of all the pairs.
    rows, partner, stop = np.arange(len(event)), starts[event], starts[event + 1]
    while (unfinished := np.flatnonzero(partner < stop)).size:
        rows, partner, stop = rows[unfinished], partner[unfinished], stop[unfinished]
        distance = delta_r(eta.data[rows], phi[rows], other_eta.data[partner], other_phi[partner])
        nearest[rows] = np.fmin(nearest[rows], distance)
        partner += 1
    return Value(nearest, levels=eta.levels).masked(eta.missing())


def _offsets(value: Value) -> Ints:
    return per_event(value)[1] if value.levels else np.arange(len(value.data) + 1)


def _four_momentum(pt: Floats, eta: Floats, phi: Floats, mass: Floats) -> list[Floats]:
    pz = pt * np.sinh(eta)
    return [np.sqrt(pt**2 + pz**2 + mass**2), pt * np.cos(phi), pt * np.sin(phi), pz]


def invariant_mass(*arguments: Value) -> Value:
    """The mass of several (pt, η, φ, m) together, or of all the objects of one collection."""
    contents, levels = aligned(arguments)
    numbers = [content.doubles() for content in contents]
    particles = [_four_momentum(*numbers[first : first + 4]) for first in range(0, len(numbers), 4)]
    summed = [np.sum(parts, axis=0) for parts in zip(*particles, strict=True)]
    empty = None
    if len(particles) == 1 and levels:
        offsets = _offsets(Value(summed[0], levels=levels))
        summed = [reduced(np.add, part, offsets) for part in summed]
        empty, levels = np.diff(offsets) == 0, ()
    energy, px, py, pz = summed
    squared = np.maximum(energy**2 - px**2 - py**2 - pz**2, 0)  # Rounding can take it below zero.
    return Value(np.sqrt(squared), levels=levels).masked(empty)
