"""A peak between two simulated ones."""

from dataclasses import replace
from typing import Any

from hepclass.stats.peaks.likelihood import PeakLikelihood
from hepclass.stats.peaks.shapes import PeakShape


def _between(one: Any, other: Any, share: float) -> Any:
    return one + share * (other - one)


def shape_between(one: PeakShape, other: PeakShape, share: float) -> PeakShape:
    """Both are of one kind.

    >>> one, other = (PeakShape("gaussian", (0, 9), mean, mean / 10) for mean in (2.0, 6.0))
    >>> shape_between(one, other, 0.25).mean
    3.0
    """
    return replace(
        one,
        mean=_between(one.mean, other.mean, share),
        width=_between(one.width, other.width, share),
        tails={name: _between(own, other.tails[name], share) for name, own in one.tails.items()},
    )


def likelihood_between(one: PeakLikelihood, other: PeakLikelihood, share: float) -> PeakLikelihood:
    """They differ in their signal only. Its total falls exponentially, as cross-sections do."""
    totals = one.signal.sum(), other.signal.sum()
    shares = _between(one.signal / totals[0], other.signal / totals[1], share)
    fields = ("up", "down", "shift", "stretch")
    return replace(
        one,
        shapes=[shape_between(*both, share) for both in zip(one.shapes, other.shapes, strict=True)],
        signal=shares * totals[0] * (totals[1] / totals[0]) ** share,
        nuisances=[
            replace(
                a, **{name: _between(getattr(a, name), getattr(b, name), share) for name in fields}
            )
            for a, b in zip(one.nuisances, other.nuisances, strict=True)
        ],
    )
