"""What the sidebands alone say: which background functions compete, and what the window holds."""

import math
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from hepclass.arrays import Bools, Floats
from hepclass.config.peak import BackgroundChoice
from hepclass.metrics.histograms import Binned
from hepclass.stats.fitting import FitError
from hepclass.stats.goodness import Goodness
from hepclass.stats.peaks.backgrounds import FEW_EVENTS, PENALTY, Background, candidate_functions
from hepclass.stats.peaks.bins import goodness
from hepclass.stats.peaks.envelope import BestFit, Envelope
from hepclass.stats.peaks.likelihood import PeakLikelihood

# With this q0, the tails of a large signal show in the sidebands, and must be fitted there.
_VISIBLE_TAILS = 9.0


class SidebandFit(NamedTuple):
    models: list[PeakLikelihood]
    """Of the whole range, one for each competing function."""
    best: BestFit
    goodness: Goodness


def fit_sidebands(
    model: PeakLikelihood,
    counts: Floats,
    sidebands: Bools,
    choice: BackgroundChoice,
    *,
    with_tails: bool = True,
) -> SidebandFit:
    """Each category gets its orders from its own sidebands."""
    blind, counts = replace(model, used=sidebands), counts * sidebands
    events = counts.sum(axis=1)
    curved = replace(
        blind, functions=[Background("exponential", 1 + (n >= FEW_EVENTS)) for n in events]
    )
    tails = with_tails and _has_tails(Envelope([curved], curved.dataset(counts)))

    def fitted(own: PeakLikelihood, seen: Floats) -> BestFit:
        envelope = Envelope([own], own.dataset(seen))
        return envelope.best if tails and _has_tails(envelope, 0) else envelope.null

    def deviance(category: int, function: Background) -> float:
        alone = replace(blind.category(category), functions=[function])
        try:
            return fitted(alone, counts[[category]]).deviance - PENALTY * function.order
        except FitError:
            return math.inf

    by_category = [
        candidate_functions(choice, model.shapes[0].limits, n, partial(deviance, category))
        for category, n in enumerate(events)
    ]
    # A category with few events has one function, which it keeps in every model.
    models = [
        replace(model, functions=[own[index % len(own)] for own in by_category])
        for index in range(max(map(len, by_category)))
    ]
    envelope = Envelope([replace(each, used=sidebands) for each in models], model.dataset(counts))
    best = envelope.best if tails else envelope.null
    whole = best._replace(model=replace(best.model, used=slice(None)))
    return SidebandFit(models, whole, goodness_of(best, counts, free_mu=tails))


def _has_tails(envelope: Envelope, q0: float = _VISIBLE_TAILS) -> bool:
    try:
        return envelope.q0 > q0
    except FitError:  # Without tails in the sidebands, nothing there determines μ.
        return False


def goodness_of(fit: BestFit, counts: Floats, *, free_mu: bool) -> Goodness:
    """Of all categories together."""
    model = fit.model
    predicted = model.expected(fit.theta)[0][:, model.used]
    categories = zip(counts[:, model.used], predicted, model.functions, strict=True)
    parts = [goodness(Binned(n, n), nu, function.order + 1) for n, nu, function in categories]
    tested = [each for each in parts if each.degrees_of_freedom > 0]
    freedom = (
        sum(each.degrees_of_freedom for each in tested) - free_mu - np.sum(1 - model.constrained)
    )
    return Goodness.of(sum(each.deviance for each in tested), max(int(freedom), 0))
