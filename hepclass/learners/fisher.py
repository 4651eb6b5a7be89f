"""Fisher's linear discriminant, with event weights."""

import numpy as np

from hepclass.arrays import Floats
from hepclass.config.smooth_models import FisherSettings
from hepclass.learners.record import FitRecord
from hepclass.learners.scaling import in_basis
from hepclass.learners.task import Learnt, Part, Task, row_blocks
from hepclass.predictors.network import Layer, Network

# Relative to a feature's whole variance. A direction in which each class is constant keeps its
# power to separate, which a pseudo-inverse would throw away.
_SMALLEST_VARIANCE = 1e-9


def learn(settings: FisherSettings, task: Task) -> Learnt:
    """w ∝ (C_S + C_B)⁻¹(μ_S − μ_B), scaled to be the log likelihood ratio of equal Gaussians."""
    basis = in_basis(task, settings)
    part, notes = basis.task.train, []
    means, scatter = _moments(part)
    gap = means[1] - means[0]
    size = np.sqrt(np.abs(np.diag(scatter)) + gap**2)
    size[size <= 1e-12 * np.abs(means).max(axis=0)] = np.inf
    variances, axes = np.linalg.eigh(scatter / size / size[:, None])
    if variances[0] < -_SMALLEST_VARIANCE:
        notes.append("Negative weights made a variance negative, so it was taken from magnitudes.")
        unsigned = _moments(part.with_weight(np.abs(part.weight)))[1]
        along = np.einsum("ia,ij,ja->a", axes, unsigned / size / size[:, None], axes, optimize=True)
        variances = np.where(variances < 0, along, variances)
    weights = 2 * axes @ (axes.T @ (gap / size) / variances.clip(min=_SMALLEST_VARIANCE)) / size
    layer = Layer(weights[:, None], np.array([-weights @ means.mean(axis=0)]))
    return basis.finished(Learnt(Network((layer,)), FitRecord(notes=notes), log_odds=False))


def _moments(part: Part) -> tuple[Floats, Floats]:
    """The two classes' means, and the sum of their covariances."""
    width = part.features.shape[1]
    share = 1 / np.bincount(part.label, part.weight)
    origin = part.features[:1024].mean(axis=0, dtype=np.float64)
    means, squares = np.zeros((2, width)), np.zeros((width, width))
    for rows in row_blocks(part.features):
        x, label = part.features[rows] - origin, part.label[rows]
        weighted = x * (part.weight[rows] * share[label])[:, None]
        means += np.array([1.0 - label, label]) @ weighted
        squares += x.T @ weighted
    return means + origin, squares - means.T @ means
