"""A parametrised model between its trained points, against the true likelihood ratio."""

import numpy as np
import pytest

from hepclass.config.points import Point, outside
from hepclass.config.tree_models import XGBoostSettings
from hepclass.data.events import Events, SampleInfo
from hepclass.folds import mix
from hepclass.learners.fit import FitOptions, fit_fold
from hepclass.learners.parameters import with_parameters
from hepclass.metrics.roc import auc

TREES = XGBoostSettings(n_estimators=40, max_depth=3, learning_rate=0.3)


def fitted(draw, values, n=2000):
    random, names = np.random.default_rng(1), [f"X{each}" for each in values]
    parts = [draw(random, 3 * n, None), *(draw(random, n, each) for each in values)]
    sample = np.repeat(np.arange(len(parts), dtype=np.int16), [*map(len, parts)])
    identity = mix(np.arange(len(sample), dtype=np.uint64))
    events = Events(
        (SampleInfo("b", "background", "b"), *(SampleInfo(s, "signal", s) for s in names)),
        tuple(f"x{at}" for at in range(parts[0].shape[1])),
        np.concatenate(parts, dtype=np.float32),
        {},
        sample,
        np.ones(len(sample)),
        identity,
        0 * sample,
        identity % np.uint64(6) == 0,
        sample >= 0,
    )
    points = [Point(s, {"p": each}, [s], True) for s, each in zip(names, values, strict=True)]
    rows = np.flatnonzero(~events.validation), np.flatnonzero(events.validation)
    return fit_fold(TREES, with_parameters(events, points), *rows, options=FitOptions(seed=1))


def areas(fit, draw, value, best):
    random = np.random.default_rng(2)
    x = np.concatenate([draw(random, 10_000, value), draw(random, 10_000, None)])
    margin = fit.scorer.margin(np.column_stack([x, np.full(len(x), value)]))
    return [auc(each, np.arange(len(x)) < 10_000, np.ones(len(x))) for each in (margin, best(x))]


@pytest.mark.parametrize(
    ("law", "step"), [(np.log, 100), (np.sqrt, 100), (np.reciprocal, 10), (lambda p: 50 + p, 10)]
)
def test_a_narrow_peak_is_found_on_a_coarse_logarithmic_grid(law, step):
    def draw(random, n, p):
        values = p * step ** random.normal(0, 0.05, n) if p else step ** random.uniform(-1, 5, n)
        return law(values)[:, None]

    fit = fitted(draw, step ** np.arange(5.0))
    for p in step ** np.array([0, 0.6, 1, 2.7]):
        found, best = areas(fit, draw, p, lambda x, p=p: -abs(x[:, 0] - law(p)))
        assert found > best - 0.01


def test_a_peak_that_stays_in_place_is_not_aligned_away():
    """Ever more of the signal is in the peak at 125, so its quantiles move."""

    def draw(random, n, p):
        inside = random.random(n) < (p or 0)
        return np.where(inside, random.normal(125, 2, n), random.uniform(0, 160, n))[:, None]

    fit = fitted(draw, [0.2, 0.4, 0.8, 0.9])
    found, best = areas(fit, draw, 0.6, lambda x: -abs(x[:, 0] - 125))
    assert found > best - 0.015
    assert list(fit.record.gain) == ["x0", "parameter:p"]


def test_a_wide_range_has_sharp_ends():
    trained = [{"ctau": 1e-3}, {"ctau": 1e4}]
    assert outside({"ctau": np.float32(1e-3).item()}, trained) is None
    assert "outside the trained range" in outside({"ctau": 0.0}, trained)
