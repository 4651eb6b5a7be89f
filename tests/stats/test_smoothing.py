"""Noise in a variation or in a small signal sample must not raise Z."""

import numpy as np
import pytest

from benchmarks import variations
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
