"""Labels for the rows of one event, and weighted subsamples for slow diagnostics."""

from typing import NamedTuple

import numpy as np

from hepclass.arrays import Bools, Floats, Hashes, Ints

_SAMPLE_STRIDE = np.uint64(0x9E3779B97F4A7C15)


class Subsample(NamedTuple):
    """Ascending rows, with weights raised so that yields stay unbiased."""

    rows: Ints
    weight: Floats


def event_labels(sample: Ints, identity: Hashes) -> Ints | None:
    """A label per row, shared by the candidates of one event; None if no two rows share one.

    Equal ids in two samples are different events.

    >>> ids = np.array([7, 7, 7], dtype=np.uint64)
    >>> event_labels(np.array([0, 0, 1]), ids).tolist()
    [0, 0, 1]
    """
    keys = identity + sample.astype(np.uint64) * _SAMPLE_STRIDE
    ordered = np.sort(keys)
    if not np.any(ordered[1:] == ordered[:-1]):
        return None
    del ordered
    return np.unique(keys, return_inverse=True)[1].astype(np.min_scalar_type(-len(keys)))


def subsample(
    groups: list[Bools],
    weight: Floats,
    *,
    size: int,
    rng: np.random.Generator,
    event: Ints | None = None,
) -> Subsample:
    """About `size` rows from disjoint groups: all of them if they fit, and small groups whole.

    A row is kept with probability p = min(1, c·|w|) and gets the weight w/p (Horvitz and Thompson,
    JASA 47 (1952) 663), so that rare heavy events are not lost among many light ones.
    """
    members = sorted((np.flatnonzero(group) for group in groups), key=len)
    parts = []
    for done, rows in enumerate(members):
        quota = size // (len(members) - done)
        size -= min(quota, len(rows))
        whole = Subsample(rows, weight[rows])
        parts.append(whole if len(rows) <= quota else _thinned(whole, quota, rng, event))
    rows, kept_weight = (np.concatenate(each) for each in zip(*parts, strict=True))
    order = np.argsort(rows, kind="stable")
    return Subsample(rows[order], kept_weight[order])


def _thinned(
    whole: Subsample, quota: int, rng: np.random.Generator, event: Ints | None
) -> Subsample:
    chance = _inclusion_chance(np.abs(whole.weight), quota)
    if event is None:
        draw = rng.random(len(chance))
    else:  # One draw per event, so that its candidates tend to stay together.
        labels = event[whole.rows]
        draw = rng.random(int(labels.max()) + 1)[labels]
    kept = draw < chance
    return Subsample(whole.rows[kept], whole.weight[kept] / chance[kept])


def _inclusion_chance(magnitude: Floats, quota: int) -> Floats:
    """min(1, c·|w|), with c raised until the chances add up to nearly the quota."""
    if np.count_nonzero(magnitude) <= quota:
        return (magnitude > 0).astype(np.float64)
    chance: Floats = np.minimum(magnitude * (quota / magnitude.sum()), 1)
    while chance.sum() < 0.99 * quota:
        unsure = chance < 1
        missing = quota - np.count_nonzero(~unsure)
        chance[unsure] = np.minimum(chance[unsure] * (missing / chance[unsure].sum()), 1)
    return chance
