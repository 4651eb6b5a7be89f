"""`--inject` for a peak: pseudo-data from the fit of the sidebands, with a known signal on top."""

import numpy as np

from hepclass.commands.significance.injection import EXPERIMENTS, STREAM, closure
from hepclass.commands.significance.peak.results import PeakTests
from hepclass.commands.significance.summary import Injection
from hepclass.stats.peaks.envelope import Envelope
from hepclass.stats.peaks.likelihood import PeakFits, PeakLikelihood, Spectra


def peak_injection(tests: PeakTests, mu: float) -> Injection:
    """The functions compete in each set, as they do in the data."""
    (models, best, _), experiment = tests.sidebands, tests.experiment
    random = np.random.default_rng([experiment.reader.analysis.config.seed, STREAM])
    toys = best.model.draw(best.at(np.full(EXPERIMENTS, mu)), random)
    asimov = best.model.asimov(best.at(mu))
    held, free = zip(*(_fits(each, asimov, toys, mu) for each in models), strict=True)
    lowest = np.nan_to_num([each.deviance for each in free], nan=np.inf).argmin(axis=0)
    found = np.array([each.theta[:, 0] for each in free])[lowest, np.arange(EXPERIMENTS)]
    at_mu, at_best = (np.fmin.reduce([each.deviance for each in fits]) for fits in (held, free))
    counts = toys.counts[0]
    one = Envelope(models, best.model.dataset(counts))
    return Injection(
        mu=mu,
        asimov_mu=Envelope(models, asimov).best.mu,
        **closure(found, at_mu - at_best),
        data=dict(zip(tests.names, counts.tolist(), strict=True)),
        z=tests.z(one)[0],
        fit=tests.fit_result(one),
        limit=tests.limit(one),
    )


def _fits(
    model: PeakLikelihood, asimov: Spectra, toys: Spectra, mu: float
) -> tuple[PeakFits, PeakFits]:
    """With μ held at its true value, and free."""
    start = model.flat_start(asimov)
    start[:, 0] = mu
    start = model.fit(asimov, start, float_mu=False).theta
    held = model.fit(toys, np.repeat(start, EXPERIMENTS, axis=0), float_mu=False)
    return held, model.fit(toys, held.theta, float_mu=True)
