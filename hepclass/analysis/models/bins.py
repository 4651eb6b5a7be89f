"""What a `per_bin` model has in each of its bins."""

import numpy as np

from hepclass.analysis.models.summary import BinSummary, ClassInBin
from hepclass.arrays import Bools, Floats
from hepclass.data.events import Events
from hepclass.learners.per_bin import Binned
from hepclass.metrics.roc import auc_with_error
from hepclass.metrics.weights import effective_count, has_both_classes, pick


def bin_summaries(events: Events, score: Floats, place: Binned) -> list[BinSummary]:
    """One for each bin, and a last one if there are events outside all bins."""
    event, edges = events.event_labels(), place.bins.edges

    def counted(rows: Bools, role: Bools) -> ClassInBin:
        weight = events.weight[rows & role]
        return ClassInBin(
            events=len(weight),
            effective_events=effective_count(weight, pick(event, rows & role)),
            share=weight.sum() / events.weight[role].sum(),
        )

    def summary(index: int, label: str) -> BinSummary:
        rows, area = place.bin == index, None
        signal, weight = events.signal[rows], events.weight[rows]
        if index >= 0 and has_both_classes(signal, weight):
            area = auc_with_error(score[rows], signal, weight, pick(event, rows))
        return BinSummary(
            label=label,
            range=(edges[index], edges[index + 1]) if index >= 0 else None,
            signal=counted(rows, events.signal),
            background=counted(rows, ~events.signal),
            auc=area and area.value,
            auc_error=area and area.error,
        )

    outside = [(-1, "outside all bins")] if np.any(place.bin < 0) else []
    return [summary(*each) for each in [*enumerate(place.bins.labels), *outside]]
