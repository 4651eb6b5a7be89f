"""The samples that no weights can bring to agree, or for which weights would be wrong."""

from collections.abc import Iterator

import numpy as np

from hepclass.arrays import Floats, Floats32
from hepclass.commands.reweight.plan import Reweighting
from hepclass.commands.reweight.reading import Inputs
from hepclass.data.events import Events
from hepclass.errors import InputError
from hepclass.metrics.overlap import beyond, excess_share
from hepclass.metrics.sweights import are_sweights
from hepclass.metrics.weights import effective_count

_FEWEST_IN_FOLD = 30
_REFUSED_SHARE, _NOTED_SHARE = 0.05, 0.01
_SWEIGHT_EVENTS = 20_000


def require_comparable(analysis: Reweighting, events: Events, inputs: Inputs) -> Iterator[str]:
    """Yields warnings."""
    for side, members in (("simulation", ~events.signal), ("target", events.signal)):
        folds = range(analysis.config.reweight.folds)
        counts = (effective_count(events.weight[members & (events.fold == k)]) for k in folds)
        if min(counts) < _FEWEST_IN_FOLD:
            rule = " An event counts only if it is in a control category whatever its score."
            raise InputError(
                f"the {side} has {np.count_nonzero(members):,} events to compare, which count as "
                f"{effective_count(events.weight[members]):.0f} unweighted ones. Each of the "
                f"{len(folds)} folds needs {_FEWEST_IN_FOLD}." + rule * bool(analysis.categories),
                at=("reweight",),
            )
    for sample in (*analysis.simulation, *analysis.target):
        rows = inputs.rows[sample]
        if analysis.config.data.samples[sample].simulated or not (rows.weight < 0).any():
            continue
        some = slice(None, None, -(-len(rows.weight) // _SWEIGHT_EVENTS))
        for name, values in zip(events.feature_names, rows.features[some].T, strict=True):
            if are_sweights(rows.weight[some], values.astype(np.float64)):
                raise InputError(
                    f"the weights of {sample!r} are sWeights made from {name!r}, and those are "
                    "not valid in bins of it. List the variables without it.",
                    at=("reweight", "variables"),
                )
    for name, values in zip(events.feature_names, np.asarray(events.features).T, strict=True):
        yield from require_overlap(values, events, f"in {name!r}")


def require_overlap(values: Floats | Floats32, events: Events, where: str) -> list[str]:
    """A weight cannot make events where there are none. Returns a warning for a small gap."""
    target, simulated = events.signal, values[~events.signal & (events.weight != 0)]
    share = excess_share(beyond(values[target], simulated), events.weight[target], len(simulated))
    problem = f"{where}, {share:.0%} of the target lies where the simulation has next to no events"
    if share > _REFUSED_SHARE:
        raise InputError(
            f"the samples do not overlap: {problem}. Keep to the range that both have with "
            "`selection`, or use fewer variables.",
            at=("reweight",),
        )
    return [f"The weights cannot mend this: {problem}."] if share > _NOTED_SHARE else []
