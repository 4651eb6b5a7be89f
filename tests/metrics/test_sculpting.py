import numpy as np
import pytest

from hepclass.metrics.sculpting import flatness
from tests.metrics.toys import KINDS, REPEATS, assert_rate, gaussian


def test_a_linear_efficiency_has_the_analytic_dependence():
    rng = np.random.default_rng(0)
    mass = rng.random(200_000)
    passing = rng.random(len(mass)) < 0.2 + 0.6 * mass
    score = passing + 1e-3 * rng.random(len(mass))
    result = flatness(score, mass, np.ones(len(mass)), efficiencies=[0.5])
    assert result.effect.size == pytest.approx(0.6 / np.sqrt(12) / 0.5, rel=0.02)
    (profile,) = result.profiles
    centres = (profile.edges[1:] + profile.edges[:-1]) / 2
    assert np.all(np.abs(profile.efficiency - 0.2 - 0.6 * centres) < 4 * profile.error)
    assert result.p < 1e-10


@pytest.mark.parametrize("repeats", REPEATS)
@pytest.mark.parametrize("kind", KINDS)
def test_an_independent_spectator_sits_at_the_floor(kind, repeats):
    rng = np.random.default_rng(1)
    results = []
    for _ in range(repeats):
        score, weight, event = gaussian(rng, 1000, kind)
        mass = rng.exponential(size=1000)
        results.append(flatness(score, mass if event is None else mass[event], weight, event))
    assert_rate([result.p < 0.05 for result in results], 0.05, slack=0.015)
    squares = np.mean([(result.dependence**2, result.floor**2) for result in results], axis=0)
    assert squares[0] == pytest.approx(squares[1], rel=0.08)


def test_a_rare_value_of_a_discrete_spectator_has_its_own_bin():
    rng = np.random.default_rng(2)
    tagged = (rng.random(20_000) < 0.03).astype(float)
    score = rng.normal(size=20_000) + 3 * tagged
    tagged[:100] = np.nan
    (profile,) = flatness(score, tagged, np.ones(20_000), efficiencies=[0.5]).profiles
    assert profile.efficiency == pytest.approx([0.485, 1], abs=0.01)


@pytest.mark.parametrize("mass", [np.full(500, np.nan), np.ones(500), np.arange(20.0)])
def test_nothing_to_measure(mass):
    assert flatness(np.arange(float(len(mass))), mass, np.ones(len(mass))) is None
