"""Support vector machines: exact on small samples, and approximated on large ones."""

from dataclasses import replace

import numpy as np
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.svm import SVC

from hepclass.arrays import Floats, Floats32
from hepclass.config.smooth_models import LinearSettings, SvmSettings
from hepclass.learners.descent.trainer import Architecture, train_network
from hepclass.learners.scaling import scaled
from hepclass.learners.scikit import ignore_convergence_warnings
from hepclass.learners.task import Learnt, Task, in_memory
from hepclass.predictors.base import Predictor, Step
from hepclass.predictors.kernel_machine import KernelMachine
from hepclass.predictors.network import Layer, Network

_MOST_MAPPED_VALUES = 1 << 25
_STEPS_PER_EVENT = 200


def learn(settings: SvmSettings, task: Task) -> Learnt:
    inputs = scaled(task, settings.scaling)
    exact = len(task.train) <= settings.max_exact_events
    learnt = (_exact if exact else _approximate)(settings, inputs.task)
    return inputs.finished(replace(learnt, log_odds=False))


def _gamma(settings: SvmSettings, x: Floats32) -> float:
    if settings.gamma == "scale":
        return float(1 / (x.shape[1] * (x.var(dtype=np.float64) or 1)))
    return 1 / x.shape[1] if settings.gamma == "auto" else settings.gamma


def _machine(
    settings: SvmSettings, vectors: Floats32, coefficients: Floats, bias: float, gamma: float
) -> Predictor:
    if settings.kernel == "linear":
        return Network((Layer((coefficients @ vectors)[:, None], np.array([bias])),))
    shape = (settings.kernel, gamma, settings.degree, settings.coef0)
    return KernelMachine(vectors, coefficients, bias, *shape)


def _exact(settings: SvmSettings, task: Task) -> Learnt:
    x = in_memory(task.train.features)
    gamma = _gamma(settings, x)
    machine = SVC(
        C=settings.C,
        kernel=settings.kernel,
        gamma=gamma,
        degree=settings.degree,
        coef0=settings.coef0,
        max_iter=_STEPS_PER_EVENT * len(x),
        random_state=task.seed,
    )
    ignore_convergence_warnings()
    machine.fit(x, task.train.label, sample_weight=task.train.weight)
    vectors, bias = x[machine.support_], float(machine.intercept_[0])
    learnt = Learnt(_machine(settings, vectors, machine.dual_coef_[0], bias, gamma))
    if machine.fit_status_:
        return learnt.noting("The SVM's solver was stopped before it converged. Try a lower C.")
    return learnt


class _Nystroem(Step):
    """Features whose dot products approximate the kernel (Williams and Seeger, NIPS 2000)."""

    def __init__(self, settings: SvmSettings, landmarks: Floats32, gamma: float) -> None:
        self._metric, self._landmarks = settings.kernel, landmarks.astype(np.float64)
        self._shape = {"gamma": gamma, "degree": settings.degree, "coef0": settings.coef0}
        values, axes = np.linalg.eigh(self._kernel(landmarks))
        kept = values > 1e-8 * values[-1]
        self.basis = axes[:, kept] / np.sqrt(values[kept])
        self._set_widths(landmarks.shape[1], self.basis.shape[1])

    def _kernel(self, x: Floats32) -> Floats:
        pairs = x.astype(np.float64), self._landmarks
        return np.asarray(pairwise_kernels(*pairs, self._metric, filter_params=True, **self._shape))

    def _block(self, x: Floats32) -> Floats:
        return np.asarray(self._kernel(x) @ self.basis)


def _approximate(settings: SvmSettings, task: Task) -> Learnt:
    """The same soft margin, minimised by gradient descent; on landmarks unless it is linear."""
    note = f"With more than {settings.max_exact_events:,} training events, "
    if settings.kernel == "linear":
        learnt = _descended(settings, task)
        return learnt.noting(note + "the SVM was approximated by descent on the hinge loss.")
    random = task.random("landmarks")
    drawn = np.unique(task.train.draws(settings.n_components, random))
    landmarks = in_memory(task.train.take(drawn).features)
    gamma = _gamma(settings, landmarks)
    step = _Nystroem(settings, landmarks, gamma)
    train = task.train.thinned(_MOST_MAPPED_VALUES // step.n_outputs, random)
    mapped = replace(task, train=train).through([step], list(map(str, range(step.n_outputs))))
    learnt = _descended(settings, mapped)
    assert isinstance(learnt.predictor, Network)
    layer = learnt.predictor.layers[0]
    machine = _machine(settings, landmarks, step.basis @ layer.weights[:, 0], layer.bias[0], gamma)
    how = f"the kernel was approximated on {len(landmarks)} landmarks, from {len(train):,} events."
    return replace(learnt, predictor=machine).noting(note + how)


def _descended(settings: SvmSettings, task: Task) -> Learnt:
    x = in_memory(task.train.features)
    # ½|w|² + C Σ hinge, divided by C Σw. The step size follows the size of the inputs.
    descent = LinearSettings(
        loss="hinge",
        alpha=1 / (settings.C * float(task.train.weight.sum(dtype=np.float64))),
        learning_rate_init=0.01 / float(np.sqrt(np.mean(x[:4096] ** 2)) or 1),
    )
    return train_network(descent, Architecture(), task, x, name="svm")
