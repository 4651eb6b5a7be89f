"""Features that together give a particle's momentum, and the terms of masses made from those."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from hepclass.arrays import Floats

_CARTESIAN, _COLLIDER = ("x", "y", "z"), ("pt", "eta", "phi")


class Momentum(NamedTuple):
    columns: tuple[int, ...]
    cartesian: bool

    @property
    def direction(self) -> tuple[int, ...]:
        """Any two of px, py and pz, or one angle, still bound an opening angle and so the mass."""
        return self.columns if self.cartesian else self.columns[1:]

    def vectors(self, features: Floats) -> Floats:
        values = np.nan_to_num(features[:, self.columns])
        if self.cartesian:
            return np.asarray(values)
        pt, eta, phi = values.T
        along = np.sinh(eta.clip(-20, 20))
        return np.asarray(pt[:, None] * np.column_stack([np.cos(phi), np.sin(phi), along]))


def named_momenta(names: Sequence[str]) -> Iterator[Momentum]:
    """Triples of names that differ only in the component.

    >>> [each.columns for each in named_momenta(["K_PZ", "K_PX", "K_PY", "pt1", "phi1", "eta1"])]
    [(1, 2, 0), (3, 5, 4)]
    """
    places = {name.lower(): column for column, name in enumerate(names)}
    for name in places:
        for parts in (_CARTESIAN, _COLLIDER):
            for found in re.finditer(parts[0], name):
                triple = [name[: found.start()] + part + name[found.end() :] for part in parts]
                if all(each in places for each in triple):
                    yield Momentum(tuple(places[each] for each in triple), parts is _CARTESIAN)


def mass_terms(one: Floats, other: Floats) -> Floats:
    """What a pair adds to a squared mass, for any masses that are small against the momenta.

    One of the two may also be the mother, whose other daughters then carry the difference.
    """
    terms = []
    for pair in ((one, other), (one, other - one), (one - other, other)):
        a, b = (np.linalg.norm(each, axis=1) + 1e-30 for each in pair)
        terms += [a * b - np.sum(pair[0] * pair[1], axis=1), a / b, b / a]
    # A few slow or mismeasured particles would otherwise decide a regression.
    return np.asarray(np.clip(terms, *np.quantile(terms, [0, 0.995], axis=1)[..., None]).T)
