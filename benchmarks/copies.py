"""Toys whose right features are known, among near-copies of them and noise."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import yaml

KINDS = ("shifts", "shapes", "signed")
RIGHT = [f"x{index}" for index in range(6)]


def columns(kind: str, n: int, signal: bool, random: np.random.Generator) -> dict[str, np.ndarray]:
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
    made = dict(zip(RIGHT, x, strict=True))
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


def write_toy(folder: Path, kind: str, n: int, seed: int, models: dict[str, object]) -> Path:
    """Files with `n` events in all, and their config."""
    random, samples = np.random.default_rng(seed), {}
    for role in ("signal", "background"):
        made = columns(kind, n // 2, role == "signal", random)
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
