import numpy as np
import pytest
from scipy import stats

from hepclass.errors import InputError
from hepclass.stats.ftest import DataPoints, choose_order, compare, fit_orders


def points(x, y, sigma=1.0):
    return DataPoints(x, y, np.broadcast_to(sigma, x.shape), np.zeros(len(x)))


def test_fits_match_numpy_and_the_test_matches_students_t():
    rng = np.random.default_rng(0)
    x, sigma = rng.uniform(1, 4, 25), rng.uniform(0.1, 0.5, 25)
    y = rng.normal(1 + x - 0.2 * x**2, sigma)
    fits = fit_orders(points(x, y, sigma), 4)
    for order, fit in enumerate(fits):
        coefficients, covariance = np.polyfit(x, y, order, w=1 / sigma, cov="unscaled")
        np.testing.assert_allclose(fit.in_powers()[0], coefficients[::-1], rtol=1e-7)
        np.testing.assert_allclose(fit.in_powers()[1], covariance[::-1, ::-1], rtol=1e-6)
        chi2 = np.sum(((y - np.polyval(coefficients, x)) / sigma) ** 2)
        assert (fit.chi2, fit.ndf) == (pytest.approx(chi2), 24 - order)
        assert fit.p_value == pytest.approx(stats.chi2.sf(chi2, fit.ndf))
        powers = np.vander(x, order + 1)
        np.testing.assert_allclose(
            fit.predict(x)[1] ** 2, np.diag(powers @ covariance @ powers.T), rtol=1e-6
        )
        if order:  # For one more term, F is the square of that term's t statistic.
            t = coefficients[0] / np.sqrt(covariance[0, 0] * chi2 / fit.ndf)
            expected = t**2, 2 * stats.t.sf(abs(t), fit.ndf)
            assert compare(fits[order - 1], fit) == pytest.approx(expected, rel=1e-6)


def test_the_true_order_is_passed_at_the_promised_rate_whatever_the_scale_of_the_errors():
    rng, x = np.random.default_rng(1), np.linspace(0, 1, 20)
    toys = rng.normal(1 + 3 * x + 8 * x**2, 0.1, (1500, 20))
    orders = np.array([choose_order(fit_orders(points(x, y, 7.0)), 0.1) for y in toys])
    assert orders.min() == 2
    assert 0.1 - 0.025 < np.mean(orders > 2) < 0.11 + 0.025  # Three standard deviations.


@pytest.mark.parametrize("order", [2, 4])
def test_a_symmetric_shape_is_not_stopped_by_a_useless_odd_term(order):
    x = np.linspace(-1, 1, 41)
    fits = fit_orders(points(x, x**order + 0.01 * (-1) ** np.arange(41), 0.01))
    assert compare(fits[0], fits[1]).p > 0.9
    assert choose_order(fits, 0.05) == order


@pytest.mark.parametrize("order", range(5))
def test_exact_points_far_from_the_origin_give_their_own_order(order):
    x = 1e6 + np.arange(30.0)
    assert choose_order(fit_orders(points(x, 3 + (x - 1e6 - 7) ** order)), 0.05) == order


def test_a_bin_is_compared_with_the_mean_of_the_curve_over_it():
    edges = np.array([0, 1, 2, 3, 5, 9, 20.0])
    width = np.diff(edges)
    means = np.diff(edges**4 / 4) / width
    fit = fit_orders(DataPoints(edges[:-1] + width / 2, means, np.ones(6), width / 2), 3)[3]
    np.testing.assert_allclose(fit.in_powers()[0], [0, 0, 0, 1], atol=1e-9)


@pytest.mark.parametrize(("x", "order"), [([0, 1], None), ([1, 1, 1], None), ([0, 1, 2, 3], 3)])
def test_too_few_points_are_refused(x, order):
    with pytest.raises(InputError, match="takes at least"):
        fit_orders(points(np.array(x, float), np.ones(len(x))), order)
