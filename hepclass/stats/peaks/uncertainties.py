"""What a peak's fit owes to each of its parameters. The background function is the best one."""

import numpy as np

from hepclass.arrays import Bools, Floats
from hepclass.stats.peaks.envelope import Envelope

_STEP = 1e-3


def impacts(envelope: Envelope) -> Floats:
    """(nuisances, 2): how μ̂ moves when each is held at +1 and at −1 error. NaN if a fit fails."""
    best, spread, found = envelope.best, envelope.covariance, []
    for at in range(len(spread))[best.model.pulled]:
        # Each fit starts where a Gaussian likelihood would end.
        start = best.theta + np.outer([1, -1], spread[at]) / np.sqrt(spread[at, at])
        held = best.model.fit(envelope.data, start, float_mu=True, held=at)
        found.append(np.where(np.isnan(held.deviance), np.nan, held.theta[:, 0] - best.mu))
    return np.reshape(found, (-1, 2))


def variance_without(covariance: Floats, fixed: list[int]) -> float:
    """Of μ, with these parameters fixed.

    >>> variance_without(np.array([[2.0, 1.0], [1.0, 1.0]]), [1])
    1.0
    """
    shared = covariance[0, fixed]
    return float(
        covariance[0, 0] - shared @ np.linalg.solve(covariance[np.ix_(fixed, fixed)], shared)
    )


def function_choice(envelope: Envelope) -> float:
    """What the other background functions add to the interval of μ, in quadrature."""
    alone = Envelope([envelope.best.model], envelope.data)
    wide, narrow = (np.ptp(each.interval) / 2 for each in (envelope, alone))
    return float(np.sqrt(max(wide**2 - narrow**2, 0)))


def likelihood_scan(envelope: Envelope) -> list[tuple[float, float]]:
    """Some μ with their profiled −2Δ ln L, over all background functions."""
    low, high = envelope.interval
    mu = envelope.best.mu + (high - low) / 2 * np.linspace(-3.5, 3.5, 15)
    rise = np.maximum(envelope.profile(mu) - envelope.best.deviance, 0)
    known = np.isfinite(rise)
    return list(zip(mu[known].tolist(), rise[known].tolist(), strict=True))


def events_in(envelope: Envelope, bins: Bools) -> tuple[Floats, Floats]:
    """(signal, each template and the smooth background; categories): events, and their errors."""
    best, spread = envelope.best, envelope.covariance
    sizes = _STEP * np.minimum(np.sqrt(np.diag(spread)), np.abs(best.theta[0]) + 1)
    theta = np.vstack([best.theta, best.theta + np.diag(sizes)])
    signal, templates, smooth = (
        each[..., bins].sum(axis=-1) for each in best.model.components(theta)
    )
    events = np.concatenate([(theta[:, :1] * signal)[:, None], templates, smooth[:, None]], axis=1)
    slopes = (events[1:] - events[0]) / sizes[:, None, None]
    return events[0], np.sqrt(np.einsum("pkc,pq,qkc->kc", slopes, spread, slopes).clip(0))
