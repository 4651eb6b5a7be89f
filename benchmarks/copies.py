"""Toys whose right features are known, among near-copies of them and noise.

The right ones are those whose names start with x.
"""

from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import yaml

from benchmarks import generators

Columns = dict[str, np.ndarray]


def six(kind: str, n: int, signal: bool, random: np.random.Generator) -> Columns:
    """x0 to x5 carry all the information. The strongest have copies, not all of them linear."""
    x, weight = random.normal(size=(6, n)), random.uniform(0.5, 1.5, n)
    if kind == "signed":  # A fifth of the events subtract as many others, which lie elsewhere.
        part = random.choice([0, 1, -1], n, p=[0.7, 0.15, 0.15])
        weight *= np.where(part < 0, -1, 1)
    if kind == "shapes" and signal:  # A shift, a width, a pure interaction, a window, a weak shift.
        x[0] += 1.1
        x[1] *= 2
        x[3] = 0.55 * x[2] + np.sqrt(1 - 0.55**2) * x[3]
        x[4] = np.where(random.random(n) < 0.2, random.normal(0.5, 0.1, n), x[4])
        x[5] += 0.3
    elif signal:
        x += np.array([1.2, 0.9, 0.7, 0.5, 0.4, 0.3])[:, None]
    made = {f"x{index}": values for index, values in enumerate(x)}
    for index in range(3):
        made[f"near{index}"] = x[index] + 0.05 * random.normal(size=n)
    made["blurred0"] = x[0] + 0.3 * random.normal(size=n)
    made["exp0"] = np.exp(x[0] + 0.1 * random.normal(size=n))
    made["abs1" if kind == "shapes" else "cube1"] = (
        np.abs(x[1]) if kind == "shapes" else x[1] ** 3
    ) + 0.1 * random.normal(size=n)
    made |= {f"noise{index}": random.normal(size=n) for index in range(8)}
    if kind == "signed":
        made["noise0"] += 1.5 * (part != 0) * signal  # It separates only if signs are ignored.
    return made | {"w": weight}


def dileptons(n: int, signal: bool, random: np.random.Generator) -> Columns:
    """Two azimuths that matter only together, a narrow peak, and scattered, signed weights."""
    pt, phi = random.gamma(3, 20 + 8 * signal, n), random.uniform(0, 2 * np.pi, n)
    jets, peak = random.poisson(1.2 + 0.4 * signal, n), random.random(n) < 0.15 * signal
    made = {
        "xpt1": pt,
        "xpt2": pt * random.beta(3 + 1.5 * signal, 2, n),
        "xphi1": phi,
        "xphi2": (phi + random.vonmises(np.pi, 0.3 + 0.9 * signal, n)) % (2 * np.pi),
        "xjets": jets,
        "xjet_pt": np.where(jets, random.exponential(40 + 10 * signal, n), np.nan),
        "xmass": np.where(peak, random.normal(125, 3, n), random.uniform(60, 200, n)),
        "xeta": random.normal(0, 1.3 - 0.2 * signal, n),
        "xtag": random.random(n) < 0.1 + 0.07 * signal,
    }
    return made | {
        "raw_pt1": pt * random.lognormal(0, 0.08, n),
        "raw_jet_pt": made["xjet_pt"] * random.lognormal(0, 0.2, n),
        "raw_mass": made["xmass"] + random.normal(0, 4, n),
        "ht": (pt + made["xpt2"]) * random.lognormal(0, 0.1, n),
        "theta": 2 * np.arctan(np.exp(-made["xeta"])) + random.normal(0, 0.05, n),
        **{f"noise{index}": random.exponential(size=n) for index in range(10)},
        "w": random.lognormal(0, 0.6, n) * random.choice([1, -1], n, p=[0.93, 0.07]),
    }


def hundred(n: int, signal: bool, random: np.random.Generator) -> Columns:
    """A hundred features, each so weak that some look like noise by chance."""
    made = {f"x{index}": random.normal(0.05 * signal, 1, n) for index in range(100)}
    return made | {f"noise{index}": random.normal(size=n) for index in range(10)}


def generated(kind: str, right: int, n: int, signal: bool, random: np.random.Generator) -> Columns:
    made = getattr(generators, kind)(3 * n, 28, seed=random.integers(2**31))
    columns = enumerate(made.features[made.signal == signal][:n].T)
    return {f"{'x' if index < right else 'noise'}{index}": values for index, values in columns}


# Each toy, and its number of right features.
TOYS = {
    **{kind: (partial(six, kind), 6) for kind in ("shifts", "shapes", "signed")},
    "dileptons": (dileptons, 9),
    "edges": (partial(generated, "edges", 14), 14),
    "smooth": (partial(generated, "smooth", 16), 16),
    "hundred": (hundred, 100),
}


def write_toy(folder: Path, kind: str, n: int, seed: int, models: dict[str, object]) -> Path:
    """Files with `n` events in all, and their config."""
    random, samples = np.random.default_rng(seed), {}
    for role in ("signal", "background"):
        made = {"w": np.ones(n // 2)} | TOYS[kind][0](n // 2, role == "signal", random)
        pq.write_table(pa.table(made), folder / f"{role}.parquet")
        samples[role] = {"role": role, "files": f"{role}.parquet", "yield": 100}
    config = {
        "output": "out",
        "data": {"weight": "w", "samples": samples},
        "features": sorted(set(made) - {"w"}),
        "models": models,
    }
    (folder / "toy.yaml").write_text(yaml.safe_dump(config))
    return folder / "toy.yaml"
