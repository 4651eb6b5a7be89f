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


CONTROL_VARIABLES = ["pt", "eta", "tracks", "vertex", "impact", "isolation"]


def control_channel(rng: np.random.Generator, n: int, *, data: bool) -> dict[str, np.ndarray]:
    """B decays. Data are softer and busier than simulation, and have other correlations."""
    pt = rng.lognormal(1.5 - 0.12 * data, 0.55 + 0.05 * data, n)
    eta = 2 + 3 * rng.beta(2.5 - 0.3 * data, 1.5 + pt / 5)
    tracks = rng.poisson(rng.gamma(5, 24 + 6 * data, n) + 2 * data * pt)
    return {
        "pt": pt,
        "eta": eta,
        "tracks": tracks.astype(float),
        "vertex": rng.chisquare(3, n) * (1 + data * tracks / 800),
        "impact": np.abs(rng.standard_t(8 - 3 * data, n)) * (0.02 + 0.05 / pt),
        "isolation": rng.normal(tracks / 150 + 0.4 * data * (eta > 4), 0.5),
    }


def sweighted(rng: np.random.Generator, n: int, purity: float = 0.7) -> dict[str, np.ndarray]:
    """The control channel's data on a flat background, with sWeights `w` from the true shapes."""
    signal = rng.random(n) < purity
    decays, other = control_channel(rng, n, data=True), control_channel(rng, n, data=False)
    other |= {"vertex": 2 * other["vertex"], "isolation": other["isolation"] + 0.5}
    mass = np.where(signal, rng.normal(0, 1, n), rng.uniform(-6, 6, n))
    shapes = np.column_stack([np.exp(-(mass**2) / 2) / np.sqrt(2 * np.pi), np.full(n, 1 / 12)])
    shares = shapes / (shapes @ [purity * n, (1 - purity) * n])[:, None]
    weight = shares @ np.linalg.inv(shares.T @ shares)[0]
    columns = {name: np.where(signal, decays[name], other[name]) for name in decays}
    return columns | {"mass": 5280 + 15 * mass, "w": weight}
