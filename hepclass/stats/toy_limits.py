"""CLs limits from toys, with the statistic q̃μ of the asymptotic ones.

One set of toys serves every μ: each is fitted freely once, and weighted to both hypotheses by its
likelihood ratio. The set is a mixture with and without signal, since background-only toys alone
would miss a signal event in a bin that has almost no background, and tighten the limit.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import NamedTuple

import numpy as np
from scipy import special

from hepclass.arrays import Floats, blocks, concatenated
from hepclass.stats.fitting import Fit, FitError, Fits, fit, fit_many
from hepclass.stats.inference import BAND_SIGMAS, CLS_LEVEL, Discovery, Limits, fixed_poi_fit
from hepclass.stats.likelihood import Dataset, Likelihood
from hepclass.stats.log_ratio import LogRatio, flat
from hepclass.stats.toys import ToySource, at_least, batch_size, check_failures, draw

# A toy costs about (bins + 10) × parameters. This much is spent, within these numbers of toys.
_WORK, _FEWEST_TOYS, _MOST_TOYS = 250_000, 2500, 20_000
# The ratios between the values of μ that are tested.
_BAND_STEP, _OBSERVED_STEP = 1.4, 1.1
# Between two of them, ln(−ln CLs) may rise by this much before more are tested.
_STEEPEST = 1.2
# CLs is not trusted further than this factor from the asymptotic limit.
_FARTHEST = 30.0
_FEWEST_EFFECTIVE_TOYS = 10
_NEIGHBOURS = 25
# Streams 0 and 1 are those of the discovery test.
_BAND_STREAM, _OBSERVED_STREAM = 2, 3


class _Cls(NamedTuple):
    log_value: float
    effective_toys: float


@dataclass(frozen=True, eq=False)
class _Pool:
    """Toys with their free fits."""

    model: Likelihood
    source: ToySource
    data: Dataset
    best: Fits
    log_density: Floats
    """Of the distribution that they were drawn from, on the scale of `_log_likelihood`."""

    def q(self, mu: float, shift: Floats) -> Floats:
        """q̃μ, or NaN where a fit failed. `shift` is about how far this μ moves the parameters."""
        q = 0 * self.best.deviance
        rows = np.flatnonzero((self.best.theta[:, 0] < mu) & ~np.isnan(q))
        if rows.size:
            start, alphas = self.best.theta[rows], slice(self.model.n_factors, None)
            start[:, alphas] += (1 - start[:, :1] / mu) * shift[alphas]
            start[:, 0] = mu
            held = _fit_all(self.model, self.data.take(rows), start, self.source, float_mu=False)
            q[rows] = np.maximum(held.deviance - self.best.deviance[rows], 0)
        check_failures(q)
        return q

    def log_weight(self, hypothesis: Fit) -> Floats:
        return _log_likelihood(self.model, self.data, hypothesis.at.expected) - self.log_density

    def counts_near(self, q: Floats, threshold: float) -> Floats:
        """The counts that data with this q̃μ may have: those of the nearest toys."""
        return self.data.counts[np.argsort(np.abs(q - threshold), kind="stable")[:_NEIGHBOURS]]

    def cls(
        self, q: Floats, threshold: float, counts: Floats, ratio: LogRatio, log_weights: Floats
    ) -> _Cls:
        """CLs for data with this q̃μ and any row of `counts`. Weights are with and without signal.

        A toy with the same counts ties, unless its auxiliary measurements take it further than one
        event would. Or else the slightest uncertainty would cut the probability of those counts
        in half, and tighten the limit.
        """
        ties = ratio.share_with_same_counts(self.data.counts, counts)
        passing = np.maximum(
            at_least(q, threshold), ties * at_least(q, threshold - 2 * ratio.one_event)
        )
        if not (used := (passing > 0) & ~np.isnan(q)).any():
            raise FitError("no toy is as far from the signal as the data")
        log_weights = log_weights[:, used] + np.log(passing[used])
        with_signal, without = special.logsumexp(log_weights, axis=1)
        shares = np.exp(log_weights[0] - with_signal)
        return _Cls(with_signal - without, 1 / float(shares @ shares))


def toy_count(model: Likelihood) -> int:
    """Small models get more toys for the same time."""
    size = (len(model.background) + 10) * len(model.parameters)
    return int(np.clip(_WORK // size, _FEWEST_TOYS, _MOST_TOYS))


def toy_bands(
    model: Likelihood, null: Fit, asymptotic: Limits, source: ToySource
) -> tuple[float, ...]:
    """The limits at each of `BAND_SIGMAS`, for data that follow the background-only fit `null`."""
    asimov = null.at.expected

    def held_at(mu: float) -> Fit:
        return fit(model, asimov, fixed={0: mu}, start=null.theta)

    median = max(asymptotic.expected[BAND_SIGMAS.index(0)], least_limit(model))
    weak, strong = (held_at(share * median).at.expected for share in (0.3, 0.8))
    pool = _pool(model, null, [(0.6, asimov), (0.2, weak), (0.2, strong)], source, _BAND_STREAM)
    without = pool.log_weight(null)

    @cache
    def scan(mu: float) -> list[_Cls]:
        held = held_at(mu)
        q = pool.q(mu, held.theta - null.theta)
        log_weights = np.array([pool.log_weight(held), without])
        order = np.argsort(-q, kind="stable")[: np.count_nonzero(~np.isnan(q))]
        above = np.cumsum(np.exp(without[order]))
        typical = order[np.searchsorted(above, special.ndtr(BAND_SIGMAS) * above[-1])]
        ratio = LogRatio.between(model, asimov, held.at.expected)
        return [pool.cls(q, at, pool.counts_near(q, at), ratio, log_weights) for at in q[typical]]

    def band(index: int, guess: float) -> float:
        # The bands share one grid of μ, which starts just below the lowest.
        origin = max(asymptotic.expected[0], least_limit(model))
        return _crossing(lambda mu: scan(mu)[index], origin, _BAND_STEP, guess)

    found = [band(index, guess) for index, guess in enumerate(asymptotic.expected)]
    return tuple(np.maximum.accumulate(np.maximum(found, least_limit(model))).tolist())


def toy_limit(
    model: Likelihood, data: Dataset, fits: Discovery, asymptotic: float, source: ToySource
) -> float:
    """The observed limit. Each hypothesis has the nuisance parameters of its fit to `data`."""
    if not math.isfinite(asymptotic):
        return asymptotic
    guess = max(asymptotic, least_limit(model))
    held_at = partial(fixed_poi_fit, model, data, fits.best)
    signal = held_at(guess).at.expected
    like_data = _tilted(model, data, fits.best.at.expected, signal)
    mixture = [(0.25, fits.null.at.expected), (0.5, like_data), (0.25, signal)]
    pool = _pool(model, fits.null, mixture, source, _OBSERVED_STREAM)
    without = pool.log_weight(fits.null)

    @cache
    def cls(mu: float) -> _Cls:
        if mu <= fits.best.mu:
            return _Cls(0.0, math.inf)
        held = held_at(mu)
        q = pool.q(mu, held.theta - fits.null.theta)
        log_weights = np.array([pool.log_weight(held), without])
        ratio = LogRatio.between(model, fits.best.at.expected, held.at.expected)
        return pool.cls(q, held.deviance - fits.best.deviance, data.counts, ratio, log_weights)

    # A limit far above 0 is known to a small share of itself.
    step = 1 + (_OBSERVED_STEP - 1) * min(1.0, 2 * (1 - fits.best.mu / guess))
    return max(_crossing(cls, guess, step, guess), least_limit(model))


def least_limit(model: Likelihood) -> float:
    """The μ of 3.0 signal events: CLs ≥ exp(−μS) whatever is observed."""
    return -math.log(CLS_LEVEL) / float(model.signal_yield.sum())


def _crossing(cls: Callable[[float], _Cls], origin: float, step: float, guess: float) -> float:
    """Where CLs falls to its level, from the two values of μ = origin × stepᵏ around it."""
    if not math.isfinite(guess):
        return guess

    def excess(k: float) -> float:
        """−ln CLs is nearly a power of μ, so this is nearly linear in k."""
        if not 1 / _FARTHEST < origin * step**k / max(guess, origin) < _FARTHEST:
            raise FitError(f"the toys' CLs does not cross {CLS_LEVEL}")
        return math.log(min(cls(origin * step**k).log_value, -1e-3) / math.log(CLS_LEVEL))

    k = max(math.floor(math.log(guess / origin, step)), 0)
    while excess(k) > 0:
        k -= 1
    while excess(k + 1) <= 0:
        k += 1
    low, high = float(k), k + 1.0
    # CLs drops off a cliff where the signal alone exceeds a count. No line follows that.
    while excess(high) - excess(low) > _STEEPEST and high - low > 0.2:
        middle = (low + high) / 2
        low, high = (low, middle) if excess(middle) > 0 else (middle, high)
    crossing = low + (high - low) * excess(low) / (excess(low) - excess(high))
    nearby = (end for end in (low, high) if abs(end - crossing) <= 0.5)
    if max(cls(origin * step**end).effective_toys for end in nearby) < _FEWEST_EFFECTIVE_TOYS:
        raise FitError("too few toys resemble the data")
    return float(origin * step**crossing)


def _tilted(model: Likelihood, data: Dataset, best: Dataset, signal: Dataset) -> Dataset:
    """The expectation ∝ L(best)¹⁻ᵗ L(signal)ᵗ whose likelihood ratio is that of `data`.

    Toys from it reach a deficit that background-only toys never would. Otherwise t is about 0.
    """
    ratio, start = LogRatio.between(model, best, signal), flat(best)[0]
    tilt = ratio.saddlepoint(start, float(ratio.weights @ flat(data)[0]), 1.0)
    return ratio.dataset(ratio.tilted(start, tilt))


def _pool(
    model: Likelihood,
    null: Fit,
    mixture: list[tuple[float, Dataset]],
    source: ToySource,
    stream: int,
) -> _Pool:
    """Toys from a mixture of expectations, each with its share."""
    parts = [
        draw(model, each, round(share * toy_count(model)), (source.seed, stream, index))
        for index, (share, each) in enumerate(mixture)
    ]
    data = concatenated(parts)
    densities = [math.log(share) + _log_likelihood(model, data, each) for share, each in mixture]
    start = np.tile(null.theta, (len(data.counts), 1))
    # From μ = 0, Newton steps would only double the expectation of a bin without background.
    excess = (data.counts - null.at.expected.counts) @ np.maximum(model.signal_yield, 0) > 0
    start[:, 0] = excess * least_limit(model) / 3
    best = _fit_all(model, data, start, source, float_mu=True)
    return _Pool(model, source, data, best, special.logsumexp(densities, axis=0))


def _log_likelihood(model: Likelihood, data: Dataset, expected: Dataset) -> Floats:
    """Up to a term that depends on the data alone."""
    return -model.deviance(data, expected) / 2


def _fit_all(
    model: Likelihood, data: Dataset, start: Floats, source: ToySource, *, float_mu: bool
) -> Fits:
    batches = blocks(len(start), batch_size(len(model.background)))
    tasks = ((data.take(rows), start[rows]) for rows in batches)
    return concatenated(source.executor.map(partial(_fit_batch, model, float_mu=float_mu), tasks))


def _fit_batch(model: Likelihood, task: tuple[Dataset, Floats], *, float_mu: bool) -> Fits:
    return fit_many(model, *task, float_mu=float_mu)
