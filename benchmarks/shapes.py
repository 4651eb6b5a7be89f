"""Toys for flat efficiencies and for reweighting. Each function draws the columns of one sample."""

import numpy as np

_PARENT, _DAUGHTERS = 1.865, np.array([0.498, 0.140, 0.140])  # D⁰ → K_S π π, in GeV


def dalitz_plane(rng: np.random.Generator, n: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The three squared masses of pairs, uniform in phase space."""
    m12, m13 = rng.uniform(0.4, 3, (2, 3 * n + 100))
    squares = _DAUGHTERS**2
    m23 = _PARENT**2 + squares.sum() - m12 - m13
    e2 = (m12 - squares[0] + squares[1]) / (2 * np.sqrt(m12))
    e3 = (_PARENT**2 - m12 - squares[2]) / (2 * np.sqrt(m12))
    momenta = (e2**2 - squares[1]).clip(0) * (e3**2 - squares[2]).clip(0)
    inside = np.abs(m23 - squares[1:].sum() - 2 * e2 * e3) < 2 * np.sqrt(momenta)
    rows = np.flatnonzero(inside)[:n]
    return m12[rows], m13[rows], m23[rows]


def dalitz(rng: np.random.Generator, n: int, *, signal: bool) -> dict[str, np.ndarray]:
    """Signal fills the plane. Background gathers in its corners, where a daughter is slow."""
    m12, m13, m23 = dalitz_plane(rng, n if signal else 12 * n)
    pairs = np.array([m23, m13, m12])
    energy = (_PARENT**2 + _DAUGHTERS[:, None] ** 2 - pairs) / (2 * _PARENT)
    momentum = np.sqrt((energy**2 - _DAUGHTERS[:, None] ** 2).clip(1e-4))
    chance = 1 if signal else 0.04 + np.exp(-momentum.min(axis=0) / 0.15)
    rows = np.flatnonzero(rng.random(len(m12)) < chance)[:n]
    n, boost = len(rows), rng.lognormal(1 + 0.15 * signal, 0.3, len(rows))
    pt = momentum[:, rows] * boost * rng.lognormal(0, 0.15, (3, n))
    time = rng.exponential(1 if signal else 0.6, n)
    return {
        "m12": m12[rows],
        "m13": m13[rows],
        "time": time,
        **{f"pt{index + 1}": own for index, own in enumerate(pt)},
        "flight": time * boost + rng.normal(0, 0.3, n),
        "vertex": rng.gamma(2, 1 if signal else 2, n),
        "isolation": rng.normal(1.1 * signal, 1, n),
    }


def jets(rng: np.random.Generator, n: int, *, signal: bool) -> dict[str, np.ndarray]:
    """A two-pronged jet of 90 GeV against QCD, whose substructure follows log(m²/pT²)."""
    pt = 300 + rng.exponential(150, n)
    mass = rng.normal(90, 12, n) if signal else 30 + rng.gamma(1.6, 20 + pt / 30)
    rho = np.log(mass**2 / pt**2)
    return {
        "mass": mass,
        "pt": pt,
        "tau21": rng.normal(0.3 if signal else 0.2 - 0.08 * rho, 0.11, n),
        "split": mass / 2 * rng.lognormal(0 if signal else -0.25, 0.2, n),
        "width": mass / pt * rng.lognormal(0, 0.1, n),
        "tracks": rng.poisson(18 if signal else 14 + 1.5 * np.log(pt), n).astype(float),
    }
