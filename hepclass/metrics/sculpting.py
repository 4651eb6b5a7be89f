"""How much a cut on the score changes the background's shape in another variable."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hepclass.arrays import Floats, Ints
from hepclass.metrics.effects import Departure, constant_p, smallest_p
from hepclass.metrics.histograms import bin_index, binned_sums, quantile_edges
from hepclass.metrics.ranking import Ranking, rank
from hepclass.metrics.weights import effective_count, pick, variance_of_sum

_MOST_BINS = 16
_PASSING_PER_BIN = 15


@dataclass(frozen=True)
class Profile:
    """The efficiency of one cut in bins of the spectator that hold equal weight."""

    overall: float
    edges: Floats
    efficiency: Floats
    error: Floats
    explained: float
    """The share of the variance of pass-or-fail that the bin explains."""
    noise: float
    """What `explained` would be, on average, from the finite sample alone."""
    p: float


@dataclass(frozen=True)
class Flatness:
    """The dependence of the efficiency on the spectator, over several cuts."""

    profiles: tuple[Profile, ...]
    dependence: float
    """0 if the efficiency is flat, 1 if the spectator alone decides which events pass."""
    floor: float
    """The `dependence` expected of a flat efficiency with this many events."""
    p: float

    @property
    def effect(self) -> Departure:
        """The dependence with the floor taken out."""
        return Departure(math.sqrt(max(0.0, self.dependence**2 - self.floor**2)), self.p)


def flatness(
    score: Floats,
    spectator: Floats,
    weight: Floats,
    event: Ints | None = None,
    *,
    efficiencies: Sequence[float] = (0.5, 0.1, 0.01),
) -> Flatness | None:
    """√⟨η²⟩ over cuts, for background events, with η² = Σ share·(ε_bin − ε)² / (ε(1 − ε)).

    η is Pearson's correlation ratio between the spectator's bin and passing the cut. Events with
    no value of the spectator are left out, and so are cuts that too few events pass or fail.
    None if that leaves nothing.

    >>> mass = np.arange(1600.0)
    >>> round(flatness(mass, mass, np.ones(1600), efficiencies=[0.5]).dependence, 6)
    1.0
    """
    known = np.isfinite(spectator)
    score, spectator, weight = score[known], spectator[known], weight[known]
    event = pick(event, known)
    if effective_count(weight, event) == 0:
        return None
    by_score, by_spectator = rank(score, weight, event=event), rank(spectator, weight, event=event)
    cuts = np.unique(by_score.cut_for(efficiencies))
    candidates = (_profile(score[by_spectator.rows], by_score, by_spectator, cut) for cut in cuts)
    profiles = tuple(profile for profile in candidates if profile is not None)
    if not profiles:
        return None
    return Flatness(
        profiles,
        dependence=math.sqrt(np.mean([profile.explained for profile in profiles])),
        floor=math.sqrt(np.mean([profile.noise for profile in profiles])),
        p=smallest_p([profile.p for profile in profiles]),
    )


def _profile(score: Floats, by_score: Ranking, by_spectator: Ranking, cut: float) -> Profile | None:
    """`score` is in the order of `by_spectator`."""
    overall = float(by_score.efficiency(cut))
    rarer = min(by_score.effective_count(cut), (1 - overall) * by_score.effective_count())
    if overall <= 0 or rarer < 2 * _PASSING_PER_BIN:
        return None
    edges = quantile_edges(by_spectator, min(_MOST_BINS, int(rarer / _PASSING_PER_BIN)))
    if (count := len(edges) - 1) < 2:
        return None
    index, event = bin_index(by_spectator.values, edges), by_spectator.event
    share, share_variance = binned_sums(index, by_spectator.share, count, event)
    passing = score >= cut
    efficiency = np.bincount(index, by_spectator.share * passing, count) / share
    shown = binned_sums(index, by_spectator.share * (passing - efficiency[index]), count, event)
    # Use the variance of the whole sample: a bin's own is too small when few events pass.
    pooled = variance_of_sum(by_spectator.share * (passing - overall), event)
    variance = pooled * share_variance / share_variance.sum() / share**2
    binomial = overall * (1 - overall)
    return Profile(
        overall,
        edges,
        efficiency,
        error=np.sqrt(shown.variance) / share,
        explained=float(share @ (efficiency - overall) ** 2) / binomial,
        noise=max(0.0, float(share @ variance) - pooled) / binomial,
        p=constant_p(efficiency, variance),
    )
