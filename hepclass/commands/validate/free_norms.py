"""Free normalisations, fitted to the control categories so that their shapes can be compared.

Before that fit the mix of processes is arbitrary, and so is the shape of their sum.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import least_squares

from hepclass.analysis.context import Analysis
from hepclass.analysis.identities import Identities
from hepclass.analysis.systematics import NuisanceParameter, nuisance_parameters
from hepclass.analysis.variation_finder import VariationFinder
from hepclass.arrays import Floats
from hepclass.commands.validate.control_events import ControlEvents
from hepclass.commands.validate.study import Study
from hepclass.errors import InputError
from hepclass.metrics.histograms import even_edges, histogram

_SCORE_BINS = 10
# The width of a prior on ln k. It only keeps at 1 what no control category measures.
_LOOSE = 10.0


class FreeNorms(NamedTuple):
    values: dict[str, float]
    factors: Floats
    """(categories, samples)"""


def _free_parameters(analysis: Analysis) -> list[NuisanceParameter]:
    data, settings = analysis.config.data, analysis.config.significance
    samples = {name: each for name, each in data.samples.items() if each.role != "data"}
    finder = VariationFinder(analysis, Identities(analysis).tables)
    try:
        return nuisance_parameters(settings.free_norms, samples, settings.categories, finder)
    except InputError:  # It may name another point of a scan. `significance` reports real faults.
        return []


def fit_free_norms(study: Study, data: ControlEvents) -> FreeNorms:
    """To each fitted category's total, or to its score if the fit has several bins there."""
    analysis, events = study.simulation.analysis, study.events
    settings, names = analysis.config.significance, [each.name for each in events.samples]
    parameters = _free_parameters(analysis)
    expected, observed, places = [], [], []
    for index, category in enumerate(settings.categories.values()):
        if not (parameters and category.control) or category.validation:
            continue
        inside = (data.simulated_category[study.name] == index) & study.simulation.tested
        inside &= ~events.signal
        binned = category.observable or category.bins
        edges = even_edges(study.score[inside], _SCORE_BINS) if binned else np.array([0.0, 1.0])
        seen = data.category[study.name] == index
        observed.append(histogram(data.score[study.name][seen], data.weight[seen], edges).sums)
        rows = (inside & (events.sample == sample) for sample in range(len(names)))
        expected.append([histogram(study.score[r], events.weight[r], edges).sums for r in rows])
        places.append(index)
    if not places:
        return FreeNorms({}, np.ones((len(settings.categories), len(names))))
    acts = np.array([np.outer(p.categories, np.isin(names, p.samples)) for p in parameters])

    def factors(logs: Floats) -> Floats:
        return np.asarray(np.exp(np.tensordot(logs, acts, 1)))

    def pulls(logs: Floats) -> Floats:
        sums = np.concatenate([*map(np.dot, factors(logs)[places], expected)])
        roots = np.sqrt(np.maximum([sums, np.concatenate(observed)], 0))
        return np.append(2 * (roots[0] - roots[1]), logs / _LOOSE)

    logs = least_squares(pulls, np.zeros(len(parameters))).x
    values = {each.name: float(np.exp(log)) for each, log in zip(parameters, logs, strict=True)}
    return FreeNorms(values, factors(logs))
