"""The mini-batch trainer, against numerical derivatives, textbook updates and closed forms."""

from dataclasses import replace

import numpy as np
import pytest

from hepclass.errors import InputError
from hepclass.learners.descent.trainer import Architecture, Descent
from hepclass.learners.losses import mean_loss
from hepclass.learners.registry import learn
from hepclass.predictors.network import Layer
from tests.learners.toys import (
    TEST,
    TRAIN,
    area,
    events_of,
    fit,
    gaussians,
    settings,
    task_of,
    three_classes,
)

PLAIN = {"batch_size": "full", "learning_rate": "constant", "alpha": 0, "weight_decay": 0}


def descent(task, architecture, **given):
    return Descent(settings("mlp", **PLAIN | given), architecture, task, task.train.features[:])


@pytest.mark.parametrize(
    ("activation", "loss", "classes"),
    [
        ("relu", "hinge", 2),
        ("tanh", "squared_error", 2),
        ("logistic", "log_loss", 2),
        ("silu", "log_loss", 3),
    ],
)
def test_a_step_follows_the_numerical_gradient_of_the_signed_loss(activation, loss, classes):
    events = gaussians(800) if classes == 2 else three_classes(800, 0)
    task = task_of(replace(events, weight=events.weight * np.where(np.arange(800) % 9, 1, -1)))
    given = {"solver": "sgd", "loss": loss, "learning_rate_init": 0.5}
    training = descent(task, Architecture((5, 4), activation), **given)
    for _ in range(10):
        training.epoch()
    before = training.network()

    def loss_at(layer, shift):
        layers = list(before.layers)
        layers[layer] = Layer(layers[layer].weights + shift[:-1], layers[layer].bias + shift[-1])
        margins = replace(before, layers=tuple(layers)).margins(task.train.features)
        return mean_loss(margins, task.train, loss)

    reported = training.epoch()
    assert reported == pytest.approx(loss_at(0, np.zeros((2, 1))), rel=1e-5)
    for layer, (old, new) in enumerate(zip(before.layers, training.network().layers, strict=True)):
        gradient = np.vstack([old.weights - new.weights, old.bias - new.bias]) / 0.5
        shift = 2e-3 * gradient / np.linalg.norm(gradient)
        slope = (loss_at(layer, shift) - loss_at(layer, -shift)) / 4e-3
        assert slope == pytest.approx(np.linalg.norm(gradient), rel=0.05)


@pytest.mark.parametrize("solver", ["sgd", "momentum", "nesterov", "adagrad", "rmsprop", "adam"])
def test_each_optimiser_takes_its_textbook_steps(solver):
    task = task_of(gaussians(400))
    given = {"solver": solver, "learning_rate_init": 0.05, "alpha": 0.1, "weight_decay": 0.2}
    training = descent(task, Architecture(), **given)
    x, penalised = np.c_[task.train.features[:], np.ones(300)], np.array([1, 1, 1, 0])
    w, m, v = np.zeros((3, 4))
    task.train.weight[task.train.label == 1] *= 2  # So that the bias has a first gradient.
    for t in range(1, 6):
        training.epoch()
        residual = 1 / (1 + np.exp(-x @ w)) - task.train.label
        g = np.average(residual[:, None] * x, 0, task.train.weight) + 0.1 * penalised * w
        m = 0.9 * m + g
        v = v + g**2 if solver == "adagrad" else 0.99 * v + 0.01 * g**2
        root = np.sqrt(v if solver == "adagrad" else v / (1 - 0.99**t))
        steps = {"sgd": g, "momentum": m, "nesterov": g + 0.9 * m}
        steps["adam"] = 0.1 * m / (1 - 0.9**t) / root
        w = w - 0.05 * (steps.get(solver, g / root) + 0.2 * penalised * w)
    layer = training.network().layers[0]
    assert np.r_[layer.weights[:, 0], layer.bias] == pytest.approx(w, abs=1e-5)


def test_sgd_takes_momentum_as_in_scikit_learn():
    given = ({"solver": "sgd", "momentum": 0.9}, {"solver": "momentum"})
    first, second = (fit("linear", TRAIN, max_iter=2, **g).record.coefficients for g in given)
    assert first == second


def test_muon_s_step_is_nearly_orthogonal():
    given = {"solver": "muon", "learning_rate_init": 0.1}
    training = descent(task_of(TRAIN), Architecture((16,), "tanh"), **given)
    before = training.network().layers[0].weights
    training.epoch()
    sizes = np.linalg.svdvals(training.network().layers[0].weights - before) / (0.2 * 0.1 * 4)
    assert 0.6 < sizes[1] <= sizes[0] < 1.3


@pytest.mark.parametrize("batch", [1, 32, "full"])
@pytest.mark.parametrize("loss", ["log_loss", "squared_error", "hinge", "perceptron"])
def test_every_loss_learns_at_every_batch_size(loss, batch):
    assert area(fit("linear", TRAIN, loss=loss, batch_size=batch, solver="sgd"), TEST) > 0.81


@pytest.mark.parametrize("schedule", ["cosine", "constant", "invscaling", "adaptive"])
def test_the_square_loss_with_l2_is_ridge_regression(schedule):
    task = task_of(TRAIN)
    given = {"loss": "squared_error", "alpha": 0.5, "solver": "momentum", "scaling": "none"}
    given |= {"batch_size": "full", "early_stopping": False, "learning_rate": schedule}
    found = learn(settings("linear", **given), task).record.coefficients
    x, share = np.c_[task.train.features[:], np.ones(1800)], task.train.weight / 1800
    normal = (x.T * share) @ x + np.diag([0.5, 0.5, 0.5, 0])
    exact = np.linalg.solve(normal, (x.T * share) @ (2 * task.train.label - 1))
    assert list(found.values()) == pytest.approx(exact[:3], abs=2e-3)


def test_l1_gives_exact_zeros_and_the_same_solution_as_logistic_regression():
    given = {"penalty": "l1", "batch_size": "full", "early_stopping": False}
    ours = fit("linear", TRAIN, alpha=0.04, **given).record.coefficients
    theirs = fit("logistic", TRAIN, penalty="l1", C=1 / (0.04 * 1800)).record.coefficients
    assert ours["x2"] == theirs["x2"] == 0
    assert ours == pytest.approx(theirs, abs=0.01)


def test_a_network_stops_at_its_lowest_validation_loss_and_dropout_slows_overfitting():
    few = gaussians(200, shift=(1, *[0] * 9))
    plain, dropped = (fit("mlp", few, dropout=p).record.curves[0] for p in (0, 0.6))
    assert plain.kept == np.argmin(plain.validation) + 1 == len(plain.iterations) - 15
    assert dropped.train[15] > plain.train[15] + 0.05


def test_a_network_and_a_polynomial_basis_learn_a_ring():
    random = np.random.default_rng(0)
    x = random.normal(size=(1500, 2))
    ring = events_of(x, (x**2).sum(axis=1) > 1.4)
    assert area(fit("mlp", ring, max_iter=15), ring) > 0.98
    assert area(fit("linear", ring), ring) < 0.6
    for kind in ("fisher", "logistic", "linear"):
        fitted = fit(kind, ring, degree=2)
        assert area(fitted, ring) > 0.98
        assert list(fitted.record.coefficients) == ["x0", "x1", "x0^2", "x0 * x1", "x1^2"]


def test_divergence_is_an_error_that_names_the_cure():
    with pytest.raises(InputError, match="learning_rate_init"):
        fit("linear", TRAIN, loss="squared_error", solver="sgd", learning_rate_init=50)
