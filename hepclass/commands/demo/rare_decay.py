"""A toy of a rare two-body decay, with the usual traps of a search over sidebands."""

from typing import Any

import numpy as np

from hepclass.arrays import Floats

MASS, RESOLUTION = 5367.0, 22.0
SIGNAL, MISIDENTIFIED, COMBINATORIAL = 120, 60, 25_000
_LOWEST, _HIGHEST, _SLOPE = 4800.0, 6000.0, 900.0
_SECOND_CANDIDATES = 0.1

Table = dict[str, Any]


def peak_samples(random: np.random.Generator) -> dict[str, Table]:
    """Simulation of the signal and of a peaking background, and pseudo-data with both."""
    combinatorial = _combinatorial(random, random.poisson(COMBINATORIAL))
    parts = [
        _signal(random, random.poisson(SIGNAL)),
        _misidentified(random, random.poisson(MISIDENTIFIED)),
        combinatorial,
        _combinatorial(random, twice := int(_SECOND_CANDIDATES * len(combinatorial["mass"]))),
    ]
    data = {name: np.concatenate([each[name] for each in parts]) for name in combinatorial}
    events = len(data["mass"]) - twice
    event = np.append(np.arange(events), np.arange(events - twice, events))
    rows = np.argsort(event := random.permutation(events)[event], kind="stable")
    tables = {"signal": _signal(random, 8000), "misidentified": _misidentified(random, 3000)}
    tables = {name: {"event": np.arange(len(t["mass"]))} | t for name, t in tables.items()}
    return tables | {"data": {name: v[rows] for name, v in ({"event": event} | data).items()}}


def _signal(random: np.random.Generator, n: int) -> Table:
    radiated = random.exponential(45, n) * (random.random(n) < 0.12)
    return _candidates(random, random.normal(MASS, RESOLUTION, n) - radiated, real=True)


def _misidentified(random: np.random.Generator, n: int) -> Table:
    return _candidates(random, random.normal(5230, 35, n), real=True)


def _combinatorial(random: np.random.Generator, n: int) -> Table:
    inside = -np.expm1((_LOWEST - _HIGHEST) / _SLOPE)
    return _candidates(random, _LOWEST - _SLOPE * np.log1p(-inside * random.random(n)), real=False)


def _candidates(random: np.random.Generator, mass: Floats, *, real: bool) -> Table:
    n = len(mass)
    pt1, pt2 = (random.lognormal(np.log(scale) + 0.2 * real, 0.4, n) for scale in (4000, 2500))
    columns = {
        "vertex_chi2": random.chisquare(1, n) * (1 if real else 3),
        "pointing": np.abs(random.normal(0, 0.01 if real else 0.035, n)),
        "isolation": random.beta(*((6, 2) if real else (3, 3)), n),
        "flight": random.lognormal(2.6 if real else 2.0, 0.6, n),
        "pt1": pt1,
        "pt2": pt2,
        # With the two momenta, it gives the mass away.
        "opening": mass / np.sqrt(pt1 * pt2),
        "corrected_mass": mass + random.exponential(40, n),
    }
    return {"mass": mass} | {name: values.astype(np.float32) for name, values in columns.items()}
