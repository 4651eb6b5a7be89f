import pickle

import numpy as np
import pytest
from scipy.interpolate import interpn
from scipy.special import expit, logit, softmax

from hepclass.predictors import steps
from hepclass.predictors.composite import Blend, LogOdds, Pipeline
from hepclass.predictors.decorrelation import Decorrelation
from hepclass.predictors.kernel_machine import KernelMachine
from hepclass.predictors.neighbours import Neighbours
from hepclass.predictors.network import Layer, Network
from hepclass.predictors.scorer import FoldScorer
from tests.predictors import builders
from tests.predictors.builders import WIDTH, features

NAN = np.nan


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("kind", builders.KINDS[:-1])
def test_a_score_does_not_depend_on_batch_position_threads_or_process(kind, rng):
    model = builders.model(kind)
    x, fold, mass = features(rng, 3001), rng.integers(2, size=3001), rng.normal(size=3001)
    whole = model.score(x, fold, mass)
    assert np.ptp(whole) > 0.05
    for size in (0, 1, 2, 15, 17, 129, 1025, 3001):
        rows = rng.permutation(len(x))[:size]
        assert (model.score(x[rows], fold[rows], mass[rows], threads=3) == whole[rows]).all()
    assert (
        pickle.loads(pickle.dumps(model)).score(np.asfortranarray(x), fold, mass) == whole
    ).all()
    for index, scorer in enumerate(model.folds):
        assert (scorer.score(x, mass, threads=2) == whole)[fold == index].all()


@pytest.mark.parametrize("kind", builders.PREDICTORS)
def test_input_of_the_wrong_width_never_reaches_a_kernel(kind, rng):
    with pytest.raises(ValueError, match="expected 4 features"):
        builders.PREDICTORS[kind](rng).margins(features(rng, 5, WIDTH - 1))


@pytest.mark.parametrize(
    "widths", [[3, 2], [1, 1, 1], [5, 7, 1], [28, 128, 64, 3], [40, 3, 9, 5, 1]]
)
@pytest.mark.parametrize(
    ("activation", "function"),
    [
        ("relu", lambda z: z.clip(0)),
        ("tanh", np.tanh),
        ("logistic", expit),
        ("silu", lambda z: z * expit(z)),
    ],
)
def test_networks_match_matrix_products(widths, activation, function, rng):
    network = builders.network(rng, widths, activation)
    expected = x = rng.normal(size=(203, widths[0])).astype(np.float32)
    for layer in network.layers[:-1]:
        expected = function(expected @ layer.weights + layer.bias)
    expected = expected @ network.layers[-1].weights + network.layers[-1].bias
    np.testing.assert_allclose(network.margins(x), expected, atol=2e-6 if widths[2:] else 1e-12)


def test_tanh_is_right_to_float32_rounding_and_saturates():
    unit = Layer([[1.0]], [0.0])
    x = np.r_[np.linspace(-12, 12, 20001), -1e30, 1e30].astype(np.float32)[:, None]
    np.testing.assert_allclose(Network((unit, unit), "tanh").margins(x), np.tanh(x), atol=5e-7)


@pytest.mark.parametrize("kernel", ["rbf", "poly"])
def test_kernel_machines_match_scikit_learn(kernel, rng):
    from sklearn.svm import SVC

    x = rng.normal(size=(400, 5)).astype(np.float32)
    svm = SVC(kernel=kernel, gamma=0.3, coef0=0.5).fit(x[:200], x[:200, 0] * x[:200, 1] > 0)
    machine = KernelMachine(
        svm.support_vectors_, svm.dual_coef_[0], svm.intercept_[0], kernel, 0.3, 3, 0.5
    )
    np.testing.assert_allclose(machine.margins(x)[:, 0], svm.decision_function(x), atol=1e-9)


@pytest.mark.parametrize("weights", ["uniform", "distance"])
@pytest.mark.parametrize(
    ("n", "width", "k"), [(3, 1, 3), (1500, 2, 1), (1500, 3, 200), (700, 12, 9)]
)
def test_neighbours_match_scikit_learn(n, width, k, weights, rng):
    from sklearn.neighbors import KNeighborsClassifier

    x = rng.normal(size=(n + 200, width)).astype(np.float32)
    label = np.arange(n) % 3
    knn = KNeighborsClassifier(k, weights=weights, algorithm="kd_tree").fit(x[:n], label)
    ours = Neighbours(x[:n], np.ones(n), np.eye(3)[label], k, weights == "distance")
    np.testing.assert_allclose(ours.margins(x[-300:]), knn.predict_proba(x[-300:]), atol=1e-12)


def test_neighbours_use_weights_and_break_ties_by_order(rng):
    points, x = rng.integers(4, size=(900, 3)), rng.integers(5, size=(60, 3))
    weights, votes = rng.uniform(0.1, 3, 900), rng.integers(2, size=900)
    near = ((x[:, None] - points) ** 2).sum(axis=2).argsort(axis=1, kind="stable")[:, :25]
    np.testing.assert_allclose(
        Neighbours(points, weights, votes[:, None], 25).margins(x)[:, 0],
        np.average(votes[near], weights=weights[near], axis=1),
    )


def test_neighbours_are_exact_among_points_far_from_most_others(rng):
    """There, the rounding of a matrix product is larger than the distances."""
    points = rng.normal(size=(300, 3)).astype(np.float32)
    points[:100, 0] = 1e9
    x, votes = points[:40] + np.float32(0.1), rng.random(300)
    near = ((x[:, None].astype(float) - points) ** 2).sum(axis=2).argsort(axis=1)[:, :5]
    found = Neighbours(points, np.ones(300), votes[:, None], 5).margins(x)[:, 0]
    np.testing.assert_allclose(found, votes[near].mean(axis=1))


def test_neighbours_of_a_missing_value_are_not_invented():
    vote = Neighbours([[0.0], [1.0]], [1, 1], [[0], [1]], 1)
    assert np.isnan(vote.margins(np.float32([[NAN], [np.inf]]))).all()


@pytest.mark.parametrize("n_knots", [1, 2, 3, 64, 65, 200])
def test_gaussianise_is_linear_interpolation(n_knots, rng):
    knots, values = np.sort(rng.normal(size=(2, 3, n_knots))).astype(np.float32)
    knots[1, n_knots // 2 :], values[1, n_knots // 2 :] = knots[1, -1], values[1, -1]
    x = np.vstack([features(rng, 600, 3), knots.T, [[-np.inf, np.inf, 1e38]]]).astype(np.float32)
    expected = np.transpose([np.interp(x[:, j], knots[j], values[j]) for j in range(3)])
    expected[np.isnan(x)] = NAN
    np.testing.assert_allclose(steps.Gaussianise(knots, values).transform(x), expected, atol=1e-6)


@pytest.mark.parametrize(
    ("step", "expected"),
    [
        (steps.Select(3, [2, 0]), [[3, 1], [5, NAN]]),
        (steps.Standardise([1, 0, 1], [2, 1, 4]), [[0, 2, 0.5], [NAN, 7, 1]]),
        (steps.Impute([9, 8, 7], [0, 2]), [[1, 2, 3, 0, 0], [9, 7, 5, 1, 0]]),
        (steps.OneHot(3, [0, 0, 2], [1, 4, 5]), [[2, 1, 0, 0], [7, 0, 0, 1]]),
        (steps.Polynomial(3, [[1, -1, -1], [1, 2, 2]]), [[2, 18], [7, 175]]),
    ],
)
def test_steps(step, expected):
    np.testing.assert_array_equal(step.transform(np.float32([[1, 2, 3], [NAN, 7, 5]])), expected)


def test_log_odds_and_blends():
    identity = Network((Layer([[1.0]], [0.0]),))
    p = np.float32([[-1], [0], [0.25], [1]])
    expected = np.log([[1 / 11], [1 / 11], [0.35 / 0.85], [11]])
    np.testing.assert_allclose(LogOdds(identity, 0.1).margins(p), expected)
    blend = Blend((identity, LogOdds(identity, 0.1)), [2, 3])
    np.testing.assert_allclose(blend.margins(p), 2 * p + 3 * expected)


def test_a_mixture_is_the_ratio_of_yield_weighted_likelihoods(rng):
    mixture, x = builders.mixture(rng), features(rng, 100)
    likelihood = softmax(0.9 * mixture.predictor.margins(x) + mixture.offsets, axis=1)
    signal, background = likelihood[:, 0], likelihood[:, 1:] @ [0.3, 0.7]
    np.testing.assert_allclose(FoldScorer(mixture).score(x), signal / (signal + background))
    np.testing.assert_allclose(FoldScorer(mixture).class_scores(x), likelihood)


def test_decorrelation_interpolates_quantiles_and_keeps_the_tails_in_order(rng):
    table = builders.decorrelation(rng)
    margin, mass = rng.normal(size=(2, 500)) * 2
    mass[:50] = NAN
    for one, at, found in zip(margin, mass, table.apply(margin, mass), strict=True):
        row = [np.interp(at, table.knots, column) for column in table.quantiles.T]
        row = table.missing if np.isnan(at) else row
        beyond = one - np.clip(one, row[0], row[-1])
        assert found == pytest.approx(np.interp(one, row, table.levels) + beyond)


def test_decorrelation_flattens_a_margin_that_follows_the_mass(rng):
    fractions = np.linspace(0.01, 0.99, 99)
    knots = np.array([0.0, 1.0])
    table = Decorrelation(knots, logit(fractions), 5 * knots[:, None] + fractions, fractions)
    mass, noise = rng.uniform(0.01, 0.99, size=(2, 1000))
    np.testing.assert_allclose(expit(table.apply(5 * mass + noise, mass)), noise, atol=2e-3)


@pytest.mark.parametrize(
    "build",
    [
        lambda: steps.Select(2, [2]),
        lambda: steps.Impute([0], [-1]),
        lambda: steps.Polynomial(2, [[0, 2]]),
        lambda: steps.Standardise([0], [0]),
        lambda: steps.Gaussianise([[1, 0]], [[0, 1]]),
        lambda: steps.Gaussianise([[0, 1]], [[0]]),
        lambda: Layer([[NAN]], [0]),
        lambda: Network((Layer([[1, 1]], [0, 0]), Layer([[1]], [0]))),
        lambda: Neighbours([[0]], [1], [[1]], 2),
        lambda: KernelMachine([[0], [1]], [1], 0, "rbf", 1),
        lambda: Pipeline((steps.Select(3, [0, 1]),), Network((Layer([[1]], [0]),))),
        lambda: FoldScorer(Network((Layer([[1]], [0]),)), slope=-1),
    ],
)
def test_parts_that_do_not_fit_are_refused(build):
    with pytest.raises(ValueError, match=r"range|positive|sorted|shape|finite|fit together"):
        build()


def test_a_grid_interpolates_as_scipy_does():
    rng = np.random.default_rng(0)
    table = builders.grid(rng, (3, 5, 4))
    z, margin = rng.normal(size=(300, 3)), rng.uniform(-0.5, 0.5, 300)
    held = z.clip(*np.transpose([(own[0], own[-1]) for own in table.axes]))
    rows = interpn(table.axes, table.quantiles.reshape(4, 6, 5, -1)[:-1, :-1, :-1], held)
    expected = [np.interp(m, row, table.levels) for m, row in zip(margin, rows, strict=True)]
    inside = (rows[:, 0] < margin) & (margin < rows[:, -1])
    assert inside.sum() > 250
    assert table.apply(margin, z)[inside] == pytest.approx(np.array(expected)[inside])


def test_each_bin_has_its_own_member_and_the_rest_have_no_margin():
    rng = np.random.default_rng(0)
    bins = builders.per_bin(rng, (builders.trees(rng), builders.mlp(rng)))
    x = builders.features(rng, 6)
    x[:, 2] = [-1.5, 0.1, 0.99, 1, -2, np.nan]
    own = [
        slope * member.margins(x) + intercept
        for member, slope, intercept in zip(bins.members, bins.slopes, bins.intercepts, strict=True)
    ]
    np.testing.assert_equal(bins.margins(x), [own[0][0], *own[1][1:3], *[[np.nan]] * 3])
