"""The peak likelihood and its tests, against formulae, SciPy, MINUIT and pyhf."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
import pyhf
import pytest
from iminuit import Minuit
from scipy import stats

from hepclass.config.peak import BackgroundChoice
from hepclass.stats.fitting import FitError
from hepclass.stats.peaks.backgrounds import Background
from hepclass.stats.peaks.bins import fit_edges
from hepclass.stats.peaks.cuts import CutRule, PeakRows, choose_cuts
from hepclass.stats.peaks.envelope import Envelope
from hepclass.stats.peaks.likelihood import PeakLikelihood, PeakNuisance
from hepclass.stats.peaks.mass_dependence import MassSample, following_features
from hepclass.stats.peaks.search import PeakSearch
from hepclass.stats.peaks.shapes import PeakShape
from hepclass.stats.peaks.sideband_fit import fit_sidebands
from hepclass.stats.peaks.simulation import fit_simulation, smoothed_template
from hepclass.stats.peaks.toys import limit_toys, toy_z
from tests.stats.decays import boosted_pair

LIMITS, WINDOW = (1.0, 2.0), (1.44, 1.56)
GAUSSIAN = PeakShape("gaussian", LIMITS, 1.5, 0.02)
EXPONENTIAL, FLAT = Background("exponential", 1), Background("exponential", 0)
EDGES = fit_edges(LIMITS, WINDOW, 0.02, 1000)
SIDEBANDS = np.abs((EDGES[1:] + EDGES[:-1]) / 2 - 1.5) > 0.06


def model(signal, function=EXPONENTIAL, shape=GAUSSIAN, edges=EDGES, nuisances=()):
    templates = np.zeros((0, 1, len(edges) - 1))
    return PeakLikelihood(edges, [shape], np.array([signal]), templates, nuisances, [function])


def falling(random, n):
    return 1 + stats.truncexpon.rvs(2, 0, 0.5, random.poisson(n), random_state=random)


def envelope(likelihood, x):
    return Envelope([likelihood], likelihood.dataset(np.histogram(x, likelihood.edges)[0][None]))


def test_shapes_are_scipys():
    x = np.linspace(*LIMITS, 50)
    known = stats.crystalball(1.2, 3.0, 1.5, 0.02)
    shape = PeakShape("crystal_ball", LIMITS, 1.5, 0.02, {"alpha": 1.2, "n": 3.0})
    inside = known.cdf(2) - known.cdf(1)
    assert shape.density(x) == pytest.approx(known.pdf(x) / inside, rel=1e-6)
    assert shape.cumulative(x) == pytest.approx((known.cdf(x) - known.cdf(1)) / inside, abs=1e-6)
    tails = {"alpha_low": 6.0, "n_low": 99.0, "alpha_high": 1.2, "n_high": 3.0}
    mirrored = replace(shape, name="double_crystal_ball", tails=tails)
    assert mirrored.density(3 - x) == pytest.approx(shape.density(x), abs=1e-5)


def test_the_fit_of_all_kinds_of_parameters_is_minuits():
    random, same = np.random.default_rng(1), np.ones((2, 2))
    bump = 60 * np.diff(stats.norm.cdf(EDGES, 1.4, 0.05))
    nuisances = [
        PeakNuisance("move", same, same, 0.01, 0.1),
        PeakNuisance("norm", np.array([[1.2, 1.1], [1.3, 1]]), np.array([[0.9, 0.95], [0.8, 1]])),
        PeakNuisance("free", np.array([[1, 1], [2, 2]]), same, free=True),
    ]
    functions = [Background("power_law", 2), Background("polynomial", 2)]
    shapes, signal = [GAUSSIAN, replace(GAUSSIAN, width=0.03)], np.array([80.0, 50])
    both = PeakLikelihood(EDGES, shapes, signal, np.array([[bump, bump]]), nuisances, functions)
    truth = np.array([[1, 0.5, 0, 0, 7, -1, 0.1, 900, -300, 50]])
    data = both.draw(truth, random)
    found = Envelope([both], data)
    minuit = Minuit(lambda theta: both.deviance(data, theta[None])[0], truth[0])
    assert minuit.migrad().valid
    assert found.best.deviance == pytest.approx(minuit.fval, abs=2e-3)
    errors = minuit.minos("x0").merrors["x0"]
    ends = minuit.values[0] + np.array([errors.lower, errors.upper])
    assert found.interval == pytest.approx(ends, abs=0.003)


def test_bins_lose_nothing_against_the_unbinned_fit():
    random = np.random.default_rng(2)
    x = np.append(falling(random, 20_000), random.normal(1.5, 0.02, 1000))
    choice = BackgroundChoice("exponential", 1)
    unbinned = PeakSearch(x, np.ones(len(x)), LIMITS, "gaussian", choice, 1.5, 0.02).run()
    binned = envelope(model(1.0), x)
    assert binned.z == pytest.approx(unbinned.z, rel=0.01)
    assert np.ptp(binned.interval) / 2 == pytest.approx(unbinned.yield_error, rel=0.01)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("injected", [0, 60])
def test_asymptotic_limits_are_pyhfs(injected):
    random = np.random.default_rng(3)
    x = np.append(random.uniform(*LIMITS, 3000), random.normal(1.5, 0.02, injected))
    found = envelope(model(30.0, FLAT), x)
    signal, _, background = (
        each[0, 0].tolist() if each.size else []
        for each in found.null.model.components(found.null.theta)
    )
    samples = [
        {
            "name": name,
            "data": values,
            "modifiers": [{"name": name, "type": "normfactor", "data": None}],
        }
        for name, values in (("mu", signal), ("b", background))
    ]
    peer = pyhf.Model({"channels": [{"name": "c", "samples": samples}]}, poi_name="mu")
    data, limits = found.data.counts[0, 0].tolist(), found.limits
    assert pyhf.infer.hypotest(limits.observed, data, peer) == pytest.approx(0.05, abs=5e-4)
    for band, mu in enumerate(limits.expected):
        cls = pyhf.infer.hypotest(mu, data, peer, return_expected_set=True)[1][band]
        assert cls == pytest.approx(0.05, abs=5e-4)


def test_toys_give_the_exact_answers_of_a_count():
    """The peak is in one bin, whose background of 2 is known from a million others."""
    likelihood = model(
        1.0, FLAT, replace(GAUSSIAN, width=1e-8), np.array([1, 1.5 - 1e-6, 1.5 + 1e-6, 2])
    )

    def seen(n):
        return Envelope([likelihood], likelihood.dataset(np.array([[5e5, n, 5e5]])))

    # Halfway between two counts, so that the sidebands' fluctuation breaks no tie.
    assert toy_z(seen(11.5), 4000, 1)[0] == pytest.approx(
        stats.norm.isf(stats.poisson.sf(11, 2)), abs=0.03
    )
    limit = limit_toys(seen(2), 4200, 1).limits(seen(3.5)).observed
    assert stats.poisson.cdf(3, 2 + limit) / stats.poisson.cdf(3, 2) == pytest.approx(
        0.05, rel=0.15
    )


def test_a_peak_that_may_move_passes_two_sigma_no_more_often():
    same, random = np.ones((1, 1)), np.random.default_rng(4)
    likelihood = model(50.0, nuisances=[PeakNuisance("mean", same, same, 0.03)])
    found = [envelope(likelihood, falling(random, 3000)) for _ in range(600)]
    assert np.mean([each.q0 > 4 for each in found]) > 0.035
    assert np.mean([each.z > 2 for each in found]) < 0.023 + 2 * 0.006


@pytest.mark.parametrize(("events", "functions"), [(20, 1), (50_000, 6)])
def test_the_choice_of_function_is_an_uncertainty(events, functions):
    x = 1 + np.random.default_rng(5).beta(1, 1.05, events)
    x = x[np.random.default_rng(6).random(events) < np.exp(-6 * (x - 1.45) ** 2)]
    counts = np.histogram(x, EDGES)[0][None] * 1.0
    fit = fit_sidebands(model(1.0), counts, SIDEBANDS, BackgroundChoice())
    assert len(fit.models) == functions
    if functions > 1:
        assert min(each.functions[0].order for each in fit.models) >= 2
        assert Envelope(fit.models, fit.models[0].dataset(counts)).z < 2.5
        assert envelope(model(1.0), x).z > 10


def test_wrong_candidates_are_not_part_of_the_simulated_peak():
    random = np.random.default_rng(7)
    x = np.append(random.normal(1.5, 0.02, 8000), random.uniform(*LIMITS, 2000))
    found = fit_simulation(x, np.full(len(x), 0.01), LIMITS, None)
    assert found.shape.name == "gaussian"
    assert (found.events, found.shape.width) == pytest.approx((80, 0.02), rel=0.02)


def test_a_template_keeps_the_width_of_its_peak():
    x = np.random.default_rng(8).normal(1.5, 0.03, 3000)
    edges = np.linspace(*LIMITS, 201)
    template = smoothed_template(x, np.ones(3000), edges)
    assert template[94:106].sum() == pytest.approx(np.sum(np.abs(x - 1.5) < 0.03), rel=0.01)


def test_no_fold_has_a_say_in_its_own_cuts():
    random, rule = np.random.default_rng(9), CutRule(3, 10, 0.1)
    signal, sidebands = (
        PeakRows(
            np.zeros(3000), np.full(3000, weight), np.arange(3000) % 5, random.normal(mean, 1, 3000)
        )
        for mean, weight in ((2, 0.01), (0, 1.0))
    )
    changed = sidebands._replace(score=sidebands.score + 2 * (sidebands.fold == 0))
    before, after = (choose_cuts(signal, each, 5, rule) for each in (sidebands, changed))
    assert np.array_equal(before[0], after[0])
    assert not np.array_equal(before[1], after[1])


def test_a_perfect_score_still_cuts_the_background():
    random = np.random.default_rng(9)
    signal, sidebands = (
        PeakRows(
            np.zeros(1000), np.full(1000, weight), np.arange(1000) % 5, random.normal(mean, 1, 1000)
        )
        for mean, weight in ((10, 0.005), (0, 1.0))
    )
    cuts = choose_cuts(signal, sidebands, 5, CutRule(1, 10, 0.1))
    assert 5 < np.sum(sidebands.score >= cuts[sidebands.fold, 0]) < 20


FOLLOWERS = {
    "nothing": lambda r, m, x: [r.poisson(2, len(m)), np.where(x > 0, x, np.nan)],
    "noisy copy": lambda r, m, x: [r.normal(m, 0.5)],
    "sum": lambda r, m, x: [a := r.normal(0, 30, len(m)), m - a],
    "distance with a cap": lambda r, m, x: [np.minimum(np.abs(m - 1.5), 0.05)],
    "flag": lambda r, m, x: [np.abs(m - 1.5) < 0.05],
    "signal-like events only": lambda r, m, x: [np.where(x > 2.2, m, r.uniform(1, 2, len(m)))],
}


@pytest.mark.parametrize("kind", FOLLOWERS)
def test_one_feature_is_left_out_and_never_the_useful_one(kind):
    random = np.random.default_rng(10)
    mass = falling(random, 20_000)
    samples = []
    for m, mean in ((mass[np.abs(mass - 1.5) > 0.06], 0), (random.normal(1.5, 0.02, 3000), 2)):
        x = random.normal(mean, 1, len(m))
        samples.append(MassSample(np.column_stack([x, *FOLLOWERS[kind](random, m, x)]), m))
    found = following_features(*samples)
    assert len(found) == (kind != "nothing")
    assert 0 not in found


@pytest.mark.parametrize("events", [150, 5000])
@pytest.mark.parametrize("related", [True, False])
@pytest.mark.parametrize(
    ("parts", "direction"), [("PX PY PZ", "PX PY PZ"), ("PT ETA PHI", "ETA PHI")]
)
def test_one_daughter_loses_its_direction_if_two_give_the_mass(parts, direction, related, events):
    random, samples = np.random.default_rng(11), []
    names = [f"{particle}_{part}" for particle in ("K", "pi") for part in parts.split()]
    for mass in (random.uniform(1.35, 1.65, events), random.normal(1.5, 0.02, 2000)):
        columns = boosted_pair(random, mass if related else random.permutation(mass))
        samples.append(MassSample(np.column_stack([columns[name] for name in names]), mass))
    found = [names[column] for column in following_features(*samples, names)]
    either = [[f"{particle}_{part}" for part in direction.split()] for particle in ("K", "pi")]
    assert found in (either if related else [[]])


def search(x, weight, **fixed):
    return PeakSearch(
        x, weight, LIMITS, "gaussian", BackgroundChoice("exponential", 1), **fixed
    ).run()


def test_errors_are_right_for_signed_weights():
    random, found = np.random.default_rng(11), []
    for _ in range(200):
        x = falling(random, 2000)
        weight = random.exponential(3, len(x)) * random.choice([1, -1], len(x), p=[0.9, 0.1])
        found.append(search(x, weight, mean=1.5, width=0.03))
    pulls = np.array([each.fit.values["signal_yield"] / each.yield_error for each in found])
    assert pulls.std() == pytest.approx(1, abs=0.12)
    assert np.mean([each.z > 1 for each in found]) == pytest.approx(0.159, abs=0.06)


@pytest.mark.parametrize(
    ("fixed", "n"), [({"width": 0.02}, 200), pytest.param({}, 1000, marks=pytest.mark.slow)]
)
def test_the_global_z_of_background_is_nominal(fixed, n):
    random, found = np.random.default_rng(12), []
    for _ in range(n):
        with suppress(FitError):  # An evident excess at the least width is refused.
            found.append(search(x := falling(random, 2000), np.ones(len(x)), **fixed))
    assert len(found) >= 0.995 * n
    assert np.mean([each.z > 2 for each in found]) > 0.4
    rate = 1 - sum(each.global_z <= 1 for each in found) / n
    assert rate == pytest.approx(0.159, abs=3 * np.sqrt(0.159 * 0.841 / n))


def test_an_empty_window_has_a_sensible_error():
    x = np.r_[np.linspace(1.01, 1.3, 10), np.linspace(1.7, 1.99, 10)]
    assert 0.5 < search(x, np.ones(20), mean=1.5, width=0.03).yield_error < 3
