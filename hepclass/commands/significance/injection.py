"""`--inject`: the observed chain on pseudo-data with a known signal. No collision data are used."""

from typing import Any

import numpy as np

from hepclass.arrays import Floats
from hepclass.commands.significance import summary as results
from hepclass.commands.significance.binned import BinnedFit
from hepclass.commands.significance.hypotest import Fitter, Observation
from hepclass.stats.fitting import fit_many
from hepclass.stats.inference import discovery
from hepclass.stats.methods import observed_significance
from hepclass.stats.regions import channels
from hepclass.stats.toys import check_failures, draw

EXPERIMENTS = 1000
# The stream of random numbers, apart from those of the toys.
STREAM = 7


def injection(fit: BinnedFit, mu: float, fitter: Fitter) -> results.Injection:
    model, expected = fit.model, fit.model.asimov(mu)
    counts = draw(model, expected, 1, (fitter.toys.seed, STREAM, 0)).counts[0]
    seen = Observation(fit.model_for(counts), counts)
    data = seen.model.dataset(counts)
    tested = observed_significance(seen.model, data, fitter.method(model), fitter.toys)
    toys = draw(model, expected, EXPERIMENTS, (fitter.toys.seed, STREAM, 1))
    start = np.tile(model.nominal_parameters(mu), (EXPERIMENTS, 1))
    held = fit_many(model, toys, start, float_mu=False)
    free = fit_many(model, toys, held.theta, float_mu=True)
    return results.Injection(
        mu=mu,
        asimov_mu=discovery(model, expected).best.mu,
        **closure(free.theta[:, 0], held.deviance - free.deviance),
        data={name: counts[bins].tolist() for name, bins in channels(fit.regions).items()},
        z=max(tested.z, 0.0),
        fit=fit.fit_result(tested.fits, seen),
        limit=fitter.limit(*seen),
    )


def closure(mu: Floats, rise: Floats) -> dict[str, Any]:
    """From each set's best μ, and the rise of its deviance at the injected one."""
    check_failures(rise)
    found = mu[fitted := np.isfinite(rise)]
    return {
        "median_mu": np.median(found),
        "mean_mu": found.mean(),
        "spread": found.std(),
        "coverage": np.mean(rise[fitted] <= 1),
        "experiments": len(found),
    }
