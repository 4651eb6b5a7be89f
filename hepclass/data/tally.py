"""What the audit collects while events are read: sums per sample, and a subsample per class."""

from collections.abc import Sequence

import numpy as np

from hepclass.arrays import Floats32, Hashes, Ints
from hepclass.data.selected import Selected, ranges_of
from hepclass.folds import mix
from hepclass.recipe import stack_features

_LARGEST_SUBSAMPLE = 20_000
_SMALLEST_SUBSAMPLE = 2_000
_SUBSAMPLE_VALUES = 2**20


class SampleTotals:
    """One sample's sums. Weights are as they were streamed, before normalisation."""

    def __init__(self, *, cuts: int, features: int, folds: int) -> None:
        self.cut_events = np.zeros(cuts + 1, np.int64)
        self.cut_weights = np.zeros(cuts + 1)
        self.fold_events = np.zeros(folds, np.int64)
        self.fold_weights = np.zeros(folds)
        self.ranges = ranges_of([np.empty(0, np.float32)] * features)
        self.events = self.negative = self.trainable = 0
        self.duplicates = self.differing_duplicates = 0
        self.trainable_weights = self.largest_weight = 0.0
        self.sentinel_columns: set[str] = set()
        self.scale, self.files = 1.0, 0  # Set once the sample has been read.
        # Spare digits, so that a `yield` factor does not depend on where chunks happen to end.
        self._sums = np.zeros(2, np.longdouble)

    @property
    def sum_weights(self) -> float:
        return float(self._sums[0])

    @property
    def sum_squares(self) -> float:
        return float(self._sums[1])

    def add(self, chunk: Selected) -> None:
        weight = chunk.weight
        self.cut_events += chunk.cut_flow.events
        with np.errstate(invalid="ignore"):
            self.cut_weights += chunk.cut_flow.sum_weights
        self.duplicates += chunk.duplicates
        self.differing_duplicates += chunk.differing_duplicates
        self.sentinel_columns |= chunk.sentinel_columns
        if not len(chunk):
            return
        self.events += len(chunk)
        self._sums += [terms.sum(dtype=np.longdouble) for terms in (weight, weight * weight)]
        self.negative += int(np.count_nonzero(weight < 0))
        self.largest_weight = float(max(self.largest_weight, weight.max(), weight.min(), key=abs))
        self.trainable += int(np.count_nonzero(chunk.trainable))
        self.trainable_weights += float((weight * chunk.trainable).sum())
        self.fold_events += np.bincount(chunk.fold, minlength=len(self.fold_events))
        self.fold_weights += np.bincount(chunk.fold, weight, minlength=len(self.fold_events))
        self.ranges = self.ranges.joined(chunk.ranges)


class StreamSubsample:
    """An even share of a stream of rows, which does not depend on how it is cut into chunks.

    Each row is ranked by a hash of its position, and the lowest ranks are kept.
    """

    def __init__(self, features: int) -> None:
        self._size = int(
            np.clip(_SUBSAMPLE_VALUES // max(1, features), _SMALLEST_SUBSAMPLE, _LARGEST_SUBSAMPLE)
        )
        self._seen = self._held = 0
        self._highest_rank = np.uint64(2**64 - 1)
        self._ranks: list[Hashes] = [np.empty(0, np.uint64)]
        self._rows: list[Floats32] = [np.empty((0, features), np.float32)]

    def add(self, columns: Sequence[Floats32], rows: Ints) -> None:
        ranks = mix(np.arange(self._seen, self._seen + len(rows), dtype=np.uint64))
        self._seen += len(rows)
        chosen = self._lowest(ranks)
        self._ranks.append(ranks[chosen])
        rows = rows[chosen]
        self._rows.append(stack_features([values[rows] for values in columns], len(rows)))
        self._held += len(rows)
        if self._held > 2 * self._size:
            self.matrix()

    def matrix(self) -> Floats32:
        """The rows that are kept, by features."""
        ranks, rows = np.concatenate(self._ranks), np.concatenate(self._rows)
        kept = self._lowest(ranks)
        self._ranks, self._rows, self._held = [ranks[kept]], [rows[kept]], len(kept)
        return self._rows[0]

    def _lowest(self, ranks: Hashes) -> Ints:
        candidates = ranks[ranks <= self._highest_rank]
        if len(candidates) > self._size:
            self._highest_rank = np.partition(candidates, self._size - 1)[self._size - 1]
        return np.flatnonzero(ranks <= self._highest_rank)
