"""Fits that cannot measure μ give no number."""

import numpy as np
import pytest

from hepclass.stats.degeneracy import check_measurable
from hepclass.stats.fitting import FitError
from hepclass.stats.likelihood import FreeNorm, Likelihood
from tests.significance_toys import CountedToy


def model(yields, **free):
    """The first process is the signal. Each free factor lists the processes that it scales."""
    nominal = np.array(yields, dtype=float).reshape(len(yields), -1)
    rows = np.arange(len(nominal))
    factors = tuple(FreeNorm(name, np.isin(rows, scaled)) for name, scaled in free.items())
    return Likelihood(tuple(map(str, rows)), rows == 0, nominal, 0.01 * nominal, factors)


@pytest.mark.parametrize("scale", [1e-3, 1, 1e6])
@pytest.mark.parametrize(
    ("yields", "free", "named"),
    [
        ([5, 100], {"k": [1]}, "`k`"),
        ([5, 100, 30], {"ka": [1], "kb": [2]}, "`ka`, `kb`"),
        ([50, 1, 300], {"minor": [1]}, "`minor`"),
        ([[5, 10], [100, 200]], {"k": [1]}, "`k`"),
        ([[5, 10], [100, 200.01]], {"k": [1]}, "`k`"),
        ([[5, 0], [100, 300], [20, 10]], {"ka": [1], "kb": [2]}, "`ka`, `kb`"),
        ([[5, 0], [100, 0], [20, 500]], {"ka": [1], "kb": [2]}, "normalisation `ka` can"),
        ([[1, 9], [100, 10]], {"efficiency": [0]}, "`efficiency`.*Take the signal out"),
    ],
)
def test_a_degenerate_fit_names_its_parameters(yields, free, named, scale):
    with pytest.raises(FitError, match=named):
        check_measurable(model(yields, **free).scaled(scale))


def test_shapes_must_differ_by_more_than_the_data_can_see():
    nearly = model([[5, 10], [100, 206]], k=[1]).without_mc_statistics()
    with pytest.raises(FitError, match="cannot measure μ"):
        check_measurable(nearly)
    check_measurable(nearly.scaled(1e4))


@pytest.mark.parametrize("scale", [1e-2, 1, 1e6])
@pytest.mark.parametrize(
    ("yields", "free"),
    [
        ([[5, 0], [100, 300]], {"k": [1]}),
        ([[1e-4, 0], [100, 2]], {"k": [1]}),
        ([[1, 9], [100, 10]], {"all": [0, 1]}),
        ([[1, 9], [100, 10], [50, 5]], {"ka": [1], "kb": [2]}),
        ([[1, 9], [100, 10], [0.1, 0.03]], {"minor": [2]}),
    ],
)
def test_a_fit_that_measures_mu_passes(yields, free, scale):
    assert check_measurable(model(yields, **free).scaled(scale)) is None


def test_the_stage_gives_no_number_until_the_advice_is_followed(tmp_path):
    toy = CountedToy(tmp_path)
    free = {"k": {"samples": ["a", "b"], "norm": "free"}}
    failed = toy.result(bins=[-1, 9], systematics=free, method="asymptotic")
    assert np.isnan([failed.expected_z, failed.counting.expected_z]).all()
    assert failed.expected_limit is failed.expected_fit is None
    assert "`k` can take the signal's place" in failed.failure
    control = {"low": {"selection": "score < 0", "control": True}}
    cured = toy.result(bins=[-1, 9], systematics=free, method="asymptotic", categories=control)
    assert cured.failure is None
    assert min(cured.expected_z, cured.expected_limit.limit) > 0
