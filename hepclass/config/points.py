"""The points of a scan: the signal hypotheses, by the values of their parameters."""

import math
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

Values = Mapping[str, float]


class Point(NamedTuple):
    """One hypothesis. Signal samples with equal parameters are summed."""

    name: str
    values: dict[str, float]
    samples: list[str]
    trained: bool

    @property
    def label(self) -> str:
        return label_of(self.values)


def label_of(values: Values) -> str:
    """
    >>> label_of({"mX": 600.0, "ctau": 0.25})
    'mX=600,ctau=0.25'
    """
    return ",".join(f"{name}={value:.7g}" for name, value in values.items())


def outside(values: Values, trained: Sequence[Values]) -> str | None:
    """Why a point does not lie between the trained ones, if it does not.

    >>> corners = [{"a": 0, "b": 0}, {"a": 2, "b": 0}, {"a": 2, "b": 2}]
    >>> outside({"a": 1, "b": 1}, corners), outside({"a": 1, "b": 2}, corners)
    (None, 'a=1,b=2 is outside the area between the trained points')
    >>> outside({"a": 3, "b": 0}, corners)
    'a=3 is outside the trained range, from 0 to 2'
    """
    steps = []
    for name, value in values.items():
        own = [each[name] for each in trained]
        low, high = min(own), max(own)
        if not low - 1e-6 * abs(low) <= value <= high + 1e-6 * abs(high):
            return f"{name}={value:.7g} is outside the trained range, from {low:.7g} to {high:.7g}"
        steps.append([(each - value) / (high - low or 1) for each in own])
    if len(steps) == 1 or min(map(math.hypot, *steps)) < 1e-6:
        return None
    # Seen from outside, the trained points all lie in less than a half circle.
    angles = sorted(map(math.atan2, *steps))
    if max(b - a for a, b in pairwise([*angles, angles[0] + math.tau])) > math.pi + 1e-4:
        return f"{label_of(values)} is outside the area between the trained points"
    return None
