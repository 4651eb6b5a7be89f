"""Noise in a variation or in a small signal sample must not raise Z."""

import numpy as np
import pytest
from scipy.special import ndtr

from benchmarks import variations
from hepclass.stats.fitting import fit
from hepclass.stats.likelihood import Likelihood, Nuisance
from hepclass.stats.smoothed_model import Noise, smoothed_model
from hepclass.stats.smoothing import Bins, smooth

SIGNAL = np.full(20, 5.0)
BACKGROUND = np.geomspace(3000, 3, 20)
BINS = Bins([slice(0, 20)], SIGNAL, BACKGROUND, BACKGROUND)


def test_a_well_measured_step_stays_and_pure_noise_goes():
    random = np.random.default_rng(0)
    step, noise = 0.5 * BACKGROUND * (np.arange(20) > 9), np.diag(0.02 * BACKGROUND)
    error = np.sqrt(np.diag(noise))
    assert np.all(np.abs(smooth(step, noise, BACKGROUND, BINS).shift - step) < 2 * error)
    kept = [smooth(random.normal(0, error), noise, BACKGROUND, BINS).shift for _ in range(200)]
    assert np.mean(np.sum((kept / error) ** 2, axis=1)) < 3


def test_a_change_shaped_like_the_signal_is_kept_however_noisy():
    found = smooth(0.3 * SIGNAL, np.diag(5 * BACKGROUND), BACKGROUND, BINS)
    assert found.shift == pytest.approx(0.3 * SIGNAL)
    assert np.linalg.eigvalsh(found.covariance)[-1] > 0


def gaussian(mean):
    return np.diff(ndtr(np.array([-np.inf, *np.linspace(-2, 3, 19), np.inf]) - mean))


def with_shapes(background, variance, shifts, noise):
    """The smoothed model of 30 signal events. `shifts` are (variations, up and down, bins)."""
    signal, nominal = np.array([True, False]), np.array([30 * gaussian(2), background])
    nuisances = tuple(
        Nuisance(f"shape{at}", np.ones((2, 2)), own[:, None] * ~signal[:, None])
        for at, own in enumerate(np.array(shifts))
    )
    raw = Likelihood(("s", "b"), signal, nominal, np.outer(~signal, variance), (), nuisances)
    noises = {each.name: [Noise(np.outer(~signal, noise))] * 2 for each in nuisances}
    return smoothed_model(raw, noises, [slice(0, 20)])


@pytest.mark.parametrize("variations", [2, 8])
def test_variations_that_shift_together_are_not_taken_for_signal(variations):
    b, step = 2000 * gaussian(0), 0.3 / variations
    shifts = [[2000 * gaussian(side * step) - b for side in (1, -1)]] * variations
    smoothed, counts = with_shapes(b, 1e-3 * b, shifts, 0 * b), 2000 * gaussian(0.3)
    summed, multiplied = (
        fit(each, each.dataset(counts + each.signal_yield)).mu - 1
        for each in (smoothed.known, smoothed.likelihood(counts))
    )
    assert summed > 0.1
    assert abs(multiplied) < summed / 3
    assert smoothed.likelihood(b).changes == pytest.approx(smoothed.known.changes)


def test_noise_that_up_and_down_share_does_not_look_like_signal():
    random, b, weight, found = np.random.default_rng(0), 1000 * gaussian(1), 0.5, []
    estimator = np.log1p(30 * gaussian(2) / b)
    estimator /= estimator @ (30 * gaussian(2))
    for _ in range(400):
        nominal, *sides = weight * random.poisson(b / weight, (3, 20))
        smoothed = with_shapes(nominal, weight * nominal, [sides - nominal], 2 * weight * b)
        found.append(smoothed.known.changes[0, :, 1].mean(axis=0) @ estimator)
    assert abs(np.mean(found)) < 2.5 * np.std(found) / 400**0.5


def test_the_mean_z_is_near_the_true_one():
    _, little, some = variations.ratios(["0.6% like signal"], [5000, 20_000], 25)[0]
    assert little < 1.08
    assert 0.85 < some < 1.08


@pytest.mark.slow
def test_the_mean_z_is_near_the_true_one_for_every_variation():
    found = variations.ratios(list(variations.VARIATIONS), variations.SIZES, 200)[:, 1:]
    assert found.max() < 1.08
    assert found[:, 2].min() > 0.85
    assert np.abs(found[:-1, 3] - 1).max() < 0.04


def test_twenty_signal_events_give_the_true_z_on_average():
    assert variations.thin_signal_ratio(20, 300) == pytest.approx(1, abs=0.03)


def test_the_noise_that_a_discriminant_cancels_counts_as_unknown():
    signal, background = np.array([1.0, 3.0, 6.0]), np.array([400.0, 100.0, 20.0])
    bins, noise = Bins([slice(0, 3)], signal, background, background), np.diag(0.2 * background)
    weights = np.log1p(signal / background)
    shift = np.cross(weights, [1, 0, 0])  # Nothing of it is like the signal.
    plain, blind = (smooth(shift, noise, background, bins, cancelled=c) for c in (False, True))
    added = weights @ (blind.covariance - plain.covariance) @ weights
    assert added == pytest.approx(weights @ noise @ weights)
