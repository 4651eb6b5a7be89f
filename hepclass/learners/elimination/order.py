"""Backward elimination: the order of the features in which every start of it is a good set.

What a feature is worth is measured by fitting again without it. So one of two near-copies costs
nothing to remove, and the other is then worth as much as both were.
"""

import heapq
import math
from bisect import bisect_left

import numpy as np

from hepclass.learners.elimination.stand_in import StandIn

# As a share of the loss, or of what the model saves of it. That costs about 0.0002 of AUC.
_HARMLESS = 0.001
# With few events, a useless feature too many is the smaller harm.
_MOST_LUCK = 0.001
# In units of 1 / the effective number of events.
_LUCK = 2.0
_LUCK_OF_THE_BEST = 6.0
_WEAK = 8.0  # What a feature saves whose effect is about four standard errors.
_LUCKY_NOISE = 0.15  # The share of useless features that seem to help.


def _harmless_rise(stand_in: StandIn, loss: float) -> float:
    return max(_HARMLESS * min(loss, math.log(2) - loss), _LUCK / stand_in.events)


def enough_features(stand_in: StandIn, order: list[int], sizes: list[int]) -> int:
    """The fewest that do as well as the best of these `sizes`, and of those fitted already.

    Where many of them are weak, others like them look useless by bad luck, and the events that
    ranked them last cannot show that. So one more is kept for each weak one.
    """
    sizes = [k for k in range(1, len(order) + 1) if k in sizes or stand_in.has_fitted(order[:k])]

    def loss(size: int) -> float:
        return stand_in.fit(order[:size]).loss

    lowest = min(map(loss, sizes))
    luck = min(_LUCK_OF_THE_BEST / stand_in.events, _MOST_LUCK)
    limit = lowest + max(_harmless_rise(stand_in, lowest), luck)
    enough = next(size for size in sizes if loss(size) <= limit)
    too_few = max((size for size in sizes if size < enough), default=0)
    enough = bisect_left(range(enough), True, too_few + 1, key=lambda size: loss(size) <= limit)
    strong = min(
        (size for size in (*sizes, enough) if size <= enough),
        key=lambda size: loss(size) + size * _WEAK / stand_in.events,
    )
    weak = enough - strong - _LUCKY_NOISE * (len(order) - enough)
    return min(enough + max(0, int(weak)), len(order))


def elimination_order(stand_in: StandIn, most: int) -> list[int]:
    """The last feature to go comes first. At most `most` of them are tried one by one."""
    kept, dropped = _screened(stand_in, most)

    def cost(feature: int) -> float:
        rest = [each for each in kept if each != feature]
        return stand_in.fit(rest).loss - stand_in.fit(kept).loss

    # Costs mostly rise as others go, so only the cheapest one needs to be measured again.
    queue = sorted((cost(feature), feature, len(kept)) for feature in kept) if kept[1:] else []
    while len(kept) > 1:
        _, feature, measured_at = heapq.heappop(queue)
        if measured_at == len(kept):
            kept.remove(feature)
            dropped.insert(0, feature)
        else:
            heapq.heappush(queue, (cost(feature), feature, len(kept)))
    return kept + dropped


def _screened(stand_in: StandIn, most: int) -> tuple[list[int], list[int]]:
    """Remove noise and copies many at a time, for as long as that does no harm."""
    kept, dropped = list(range(stand_in.width)), list[int]()
    lowest, share = math.inf, 0.5
    while True:
        fit = stand_in.fit(kept)
        lowest = min(lowest, fit.loss)
        kept.sort(key=lambda feature: -fit.importance[feature])
        worth = fit.importance[kept] * stand_in.novelty(kept)
        kept = [kept[at] for at in np.argsort(-worth, kind="stable")]
        size = len(kept) - int(share * len(kept))
        if len(kept) - size < 2:
            return kept, dropped
        if stand_in.fit(kept[:size]).loss > lowest + _harmless_rise(stand_in, lowest):
            if share > 0.25 or len(kept) <= most:
                share /= 2
                continue
            size = max(size, most)
        kept, dropped = kept[:size], kept[size:] + dropped
