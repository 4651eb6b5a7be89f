"""Small likelihoods, and the same in pyhf."""

import json

import numpy as np
import pyhf

from hepclass.stats.likelihood import Likelihood, Nuisance
from hepclass.stats.workspace import workspace


def simple_model(s, b, sigma=None, **options):
    nominal = np.array([np.atleast_1d(s), np.atleast_1d(b)], dtype=float)
    variance = np.array([0 * nominal[0], np.square(sigma or 1.0) + 0 * nominal[1]])
    constraint = "poisson" if sigma else "none"
    return Likelihood(
        ("s", "b"), np.array([True, False]), nominal, variance, constraint=constraint, **options
    )


def norm(up, down, bins=1):
    return Nuisance("norm", np.array([[1, up], [1, down]]), np.zeros((2, 2, bins)))


def in_pyhf(model, data):
    channels = {"low": slice(0, 2), "high": slice(2, None)}
    space = pyhf.Workspace(json.loads(json.dumps(workspace(model, channels, data.counts[0]))))
    pdf = space.model()
    return pdf, space.data(pdf)
