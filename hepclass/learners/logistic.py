"""Logistic regression, from scikit-learn."""

import numpy as np
from sklearn.linear_model import LogisticRegression
from threadpoolctl import threadpool_limits

from hepclass.config.smooth_models import LogisticSettings
from hepclass.learners.scaling import in_basis
from hepclass.learners.scikit import ignore_convergence_warnings
from hepclass.learners.task import Learnt, Part, Task, in_memory
from hepclass.predictors.network import Layer, Network

_MOST_DOUBLE_VALUES = 1 << 22
_HEAVIEST = 4


def learn(settings: LogisticSettings, task: Task) -> Learnt:
    basis = in_basis(task, settings)
    regression = fitted_regression(settings, basis.task)
    layer = Layer(regression.coef_.T, regression.intercept_)
    learnt = basis.finished(Learnt(Network((layer,))))
    if regression.n_iter_.max() >= settings.max_iter:
        return learnt.noting(f"The fit had not converged after max_iter = {settings.max_iter}.")
    return learnt


def fitted_regression(settings: LogisticSettings, task: Task) -> LogisticRegression:
    l1, l2 = settings.penalty_shares
    part = _with_heavy_events_split(task.train) if l1 else task.train
    inverse_strength = settings.C if l1 + l2 else np.inf
    # From scikit-learn 1.10, alpha = 1/C replaces C.
    takes_alpha = "alpha" in LogisticRegression().get_params()
    regression = LogisticRegression(
        **({"alpha": 1 / inverse_strength} if takes_alpha else {"C": inverse_strength}),
        l1_ratio=l1,
        solver="saga" if l1 else "lbfgs",
        max_iter=settings.max_iter,
        tol=settings.tol,
        random_state=task.seed,
    )
    small = np.prod(part.features.shape) <= _MOST_DOUBLE_VALUES
    x = in_memory(part.features, np.float64 if small else np.float32)
    ignore_convergence_warnings()
    with threadpool_limits(1, user_api="openmp"):
        return regression.fit(x, part.label, sample_weight=part.weight)


def _with_heavy_events_split(part: Part) -> Part:
    """Split heavy events into lighter copies: SAGA's step ignores weights, and would diverge."""
    copies = np.ceil(np.abs(part.weight) / _HEAVIEST).astype(np.intp)
    return part.with_weight(part.weight / copies).take(np.repeat(np.arange(len(part)), copies))
