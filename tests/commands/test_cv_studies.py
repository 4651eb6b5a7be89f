import numpy as np
import pytest

from hepclass.commands.cv.bias_variance import decompose
from hepclass.commands.cv.learning_curve import (
    TRAIN_SHARES,
    PowerLaw,
    error_bound,
    fit_power_law,
    gain_from_doubling,
)


def test_the_decomposition_finds_a_planted_bias_noise_and_variance():
    random = np.random.default_rng(1)
    truth = random.uniform(0, 1, 100_000)
    signal = random.random(len(truth)) < truth
    predictions = truth + 0.1 + random.normal(0, 0.2, (3, len(truth)))
    parts = decompose(predictions, signal, np.where(signal, 1e-3, 5.0))
    assert parts.variance == pytest.approx(0.2**2, rel=0.02)
    assert parts.bias_and_noise == pytest.approx(0.1**2 + 1 / 6, rel=0.02)  # E p(1−p) = 1/6


def test_a_rising_curve_is_fitted_as_flat():
    law = fit_power_law(np.array([100.0, 200, 400]), np.array([0.20, 0.21, 0.22]))
    assert law.scale == 0
    assert 0.2 < law.floor < 0.22


def test_the_gain_from_doubling_is_unbiased_and_its_error_is_its_scatter():
    random, sizes = np.random.default_rng(2), 100.0 * 2 ** np.arange(6)
    curve = 0.1 + 2 / np.sqrt(sizes)
    gains, errors = np.array(
        [
            gain_from_doubling(sizes, curve[:, None] + random.normal(0, 0.004, (6, 5)))
            for _ in range(60)
        ]
    ).T
    assert gains.mean() == pytest.approx(2 / np.sqrt(3200) - 2 / np.sqrt(6400), rel=0.05)
    assert errors.mean() == pytest.approx(gains.std(), rel=0.5)


def test_the_best_split_is_where_the_derivative_vanishes():
    # With ε nearly constant, d/df [a/(fN) + 1.96·√(ε(1−ε)/((1−f)N))] = 0 at f = 1/2 for this a.
    events, floor = 1e6, 0.2
    scale = 0.25 * events * 0.98 * np.sqrt(floor * (1 - floor) / events) / 0.5**1.5
    bounds = error_bound(PowerLaw(floor, scale, 1), TRAIN_SHARES, events=events, effective=events)
    assert TRAIN_SHARES[bounds.argmin()] == 0.5
