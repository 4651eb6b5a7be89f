"""The sums of the basis functions over varied files or trees, and whose events those hold."""

from collections.abc import Mapping

import numpy as np

from hepclass.analysis.collected import Verdicts
from hepclass.analysis.collector import Collector
from hepclass.analysis.evaluator import margin_of
from hepclass.analysis.models.scores import inputs_of
from hepclass.analysis.requests import Request
from hepclass.analysis.scored import scored_chunks
from hepclass.analysis.subsets import Subset
from hepclass.arrays import Floats, Hashes
from hepclass.commands.significance.discriminant.moments import Design
from hepclass.errors import InputError
from hepclass.stats.shifts import pairs_of

# Varied events are the nominal ones if this share have a nominal id, and scores that follow.
_LEAST_PAIRED, _LEAST_CORRELATION = 0.3, 0.5
_LEAST_PAIRS = 30


def varied_sums(
    collector: Collector,
    designs: Mapping[str, Design],
    request: Request,
    sample: str,
    subset: Subset,
) -> tuple[dict[str, Floats], bool]:
    """By model (parts, functions); and whether the events are the nominal ones, shifted."""
    analysis, (parameter, label, _) = collector.analysis, request
    sums = {name: np.zeros((each.n_parts, each.size)) for name, each in designs.items()}
    scales = collector.stored.part_scales[:, list(collector.samples).index(sample)]
    ids, scores, first = [np.empty(0, np.uint64)], [np.empty(0)], next(iter(designs))
    variation = parameter.variations[label][sample]
    try:
        for events, score, assigned, by_key in scored_chunks(
            analysis, sample, collector.models, variation=variation, subset=subset
        ):
            weights = [(events.weight * scales[events.fold], parameter.categories)]
            observables = {**events.spectators, **by_key}
            for name, design in designs.items():
                x = inputs_of(analysis, collector.models[name], events)
                verdicts = Verdicts(score[name], assigned[name].index)
                points = design.points(x, verdicts, observables, events.fold, events.identity)
                sums[name] += design.sums(points, weights)[0]
            ids.append(events.identity)
            scores.append(score[first])
    except InputError as error:
        raise InputError(str(error), at=request.key) from error
    own, nominal = collector.rows_of(sample), collector.nominal
    before = nominal.rows.identity[own], nominal.verdicts[first].score[own]
    return sums, _are_the_same_events(*before, np.concatenate(ids), np.concatenate(scores))


def _are_the_same_events(ids: Hashes, score: Floats, varied_ids: Hashes, varied: Floats) -> bool:
    """Ids alone do not tell: another generator may number its events from 1 too."""
    if len(varied) < _LEAST_PAIRS:  # Too few to tell, and too few to matter.
        return True
    old, new = pairs_of(ids, varied_ids)
    if len(new) < _LEAST_PAIRED * len(varied):
        return False
    one, other = (
        margin - margin.mean() for margin in (margin_of(score[old]), margin_of(varied[new]))
    )
    return bool(one @ other >= _LEAST_CORRELATION * np.sqrt((one @ one) * (other @ other)))
