"""The folds that `cv` uses, the same for every model."""

import numpy as np

from hepclass.analysis.context import Analysis
from hepclass.data.events import Events
from hepclass.errors import InputError
from hepclass.learners.search.partition import Partition, hashed_partition
from hepclass.metrics.weights import has_both_classes
from hepclass.stats.candidates import distinct

_USUAL_FOLDS = 5
_MOST_LEFT_OUT = 2000


def cv_partition(analysis: Analysis, events: Events) -> Partition:
    """The split's folds, unless --folds differs. A three-way split's test part is never used.

    With leave-one-out, only the search, the learning curve and the bootstrap use these folds.
    """
    rule, asked = analysis.split.recipe.rule, analysis.config.cv.folds
    used = ~rule.tested(events.fold) if rule.three_way else np.ones(len(events), dtype=bool)
    if not rule.three_way and asked in (None, rule.n_folds):
        partition = Partition(events.fold, events.validation, rule.n_folds)
    else:
        n_folds = asked if isinstance(asked, int) else _USUAL_FOLDS
        if n_folds > min(count := int(used.sum()), _MOST_LEFT_OUT):
            message = (
                f"{n_folds} folds are too many for {count:,} events; use fewer, or --folds loo."
            )
            raise InputError(message, at=("cv", "folds"))
        partition = hashed_partition(events, used, n_folds, purpose="cv", seed=analysis.config.seed)
    if asked != "loo":
        _require_both_classes(events, partition)
    elif (count := distinct(events.identity[used])) > _MOST_LEFT_OUT:
        raise InputError(
            f"Leave-one-out would fit each model {count:,} times; it is for up to "
            f"{_MOST_LEFT_OUT:,} events. Use --folds 10, which is as informative.",
            at=("cv", "folds"),
        )
    return partition


def _require_both_classes(events: Events, partition: Partition) -> None:
    for fold in range(partition.n_folds):
        inside = partition.fold == fold
        if not has_both_classes(events.signal[inside], events.weight[inside]):
            raise InputError(
                f"Fold {fold} of {partition.n_folds} has no positive yield of signal or of "
                "background. Use fewer folds, or --folds loo.",
                at=("cv", "folds"),
            )
