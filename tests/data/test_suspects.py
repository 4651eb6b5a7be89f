import numpy as np
import pytest

from hepclass.data.suspects import gives_label_away, likely_sentinel
from hepclass.data.tally import StreamSubsample


@pytest.mark.parametrize("n", [20, 60, 500, 20000])
def test_strong_features_are_no_give_aways_but_disjoint_ones_are(n):
    random = np.random.default_rng(n)
    for _ in range(20):
        signal, background = random.standard_normal((2, n), np.float32)
        assert not gives_label_away(signal + (4 if n > 100 else 1.5), background)
        assert gives_label_away(signal + 20, background)
        assert gives_label_away(signal, background + np.float32(20) * np.sign(background))
        assert gives_label_away(signal * np.nan, background)


ORDINARY = {
    "normal": lambda random: random.normal(size=3000),
    "long tail": lambda random: random.pareto(1, 3000),
    "whole numbers with a tail": lambda random: np.floor(random.pareto(2, 3000) * 20),
    "count": lambda random: random.poisson(3, 3000),
    "charge": lambda random: random.choice([-1, 1], 3000),
    "particle code": lambda random: random.choice([-13, -11, 11, 13, 211], 3000),
    "zero without jets": lambda random: np.r_[np.zeros(900), 30 + random.exponential(20, 2000)],
    "clipped": lambda random: np.minimum(random.exponential(300, 3000), 999),
}


@pytest.mark.parametrize("kind", ORDINARY)
def test_sentinels_are_found_and_not_invented(kind):
    for seed in range(10):
        values = np.float32(ORDINARY[kind](np.random.default_rng(seed)))
        assert likely_sentinel(values, values.min(), values.max()) is None
        assert likely_sentinel(values, -999, values.max()) == -999


def test_minus_one_beside_a_probability():
    values = np.float32(np.r_[[-1] * 50, np.linspace(0, 1, 500)])
    assert likely_sentinel(values, -1, 1) == -1


def test_a_subsample_is_even_and_does_not_depend_on_chunks():
    position = np.arange(200_000, dtype=np.float32)
    kept = []
    for chunks in (1, 77):
        subsample = StreamSubsample(1)
        for part in np.array_split(position, chunks):
            subsample.add([part], np.arange(len(part)))
        kept.append(subsample.matrix()[:, 0])
    np.testing.assert_array_equal(*kept)
    np.testing.assert_allclose(np.histogram(kept[0], 4)[0], 5000, rtol=0.05)
