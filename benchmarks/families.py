"""Simulated families of signals whose kinematics change strongly with the mass.

python -m benchmarks.families FOLDER    writes the files of configs/scan.yaml
"""

import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import yaml

Columns = dict[str, np.ndarray]
Random = np.random.Generator


def resonance(random: Random, n: int, mass: float | None) -> Columns:
    """X → ℓℓ, a peak 4% wide over a falling spectrum. No mass stands for the background."""
    if mass:
        true = np.full(n, float(mass))
        cosine = random.uniform(-0.95, 0.95, n)
    else:  # Generated flatter than it falls, and weighted back.
        true = 200 * 10 ** random.uniform(0, 1, n)
        cosine = 0.95 * random.choice([-1, 1], n) * random.uniform(0, 1, n) ** 0.55
    rapidity = random.normal(0, (0.75 if mass else 1) * (300 / true) ** 0.5, n)
    recoil = random.exponential((0.09 if mass else 0.05) * true**0.5 * 20, n)
    half, pt = np.arctanh(cosine), true / 2 * np.sqrt(1 - cosine**2)
    first, second = 1 + 0.057 * random.normal(size=(2, n))
    along = recoil * np.cos(random.uniform(0, np.pi, n)) / 2
    pt1, pt2 = np.abs(pt + along) * first, np.abs(pt - along) * second
    top = random.uniform(size=n) < (0 if mass else 0.3)
    return {
        "mll": true * np.sqrt(first * second),
        "pt1": np.maximum(pt1, pt2),
        "pt2": np.minimum(pt1, pt2),
        "eta1": rapidity + half,
        "eta2": rapidity - half,
        "ptll": recoil,
        "met": random.rayleigh(12 + 0.02 * true + 45 * top),
        "njet": random.poisson(0.4 + recoil / 60 + 1.2 * top).astype(float),
        "weight": np.ones(n) if mass else (true / 200) ** -3.0,
    }


def cascade(random: Random, n: int, mass: float | None) -> Columns:
    """A pair of heavy particles with invisible daughters: no peak, and shapes that change.

    The heavier the signal, the more collimated its jets. Its angle and its correlation between
    the jets start on one side of the background's, and end on the other.
    """
    scale = mass * random.lognormal(0, 0.25, n) if mass else 150 * 15 ** random.uniform(0, 1, n)
    place = np.log((mass or 1) / 300) / np.log(4)
    invisible = random.beta(2 + 3 * place, 4, n) if mass else random.beta(1.6, 5, n)
    rho = 0.7 - 1.4 * place if mass else 0.0
    a, b = random.normal(size=(2, n))
    shares = random.dirichlet([6, 4, 3] if mass else [5, 3, 1.5], n)
    return {
        "ht": scale * (1 - invisible) * 2,
        "met": scale * invisible,
        "jet1_pt": scale * (1 - invisible) * 2 * shares.max(axis=1),
        "jet3_pt": scale * (1 - invisible) * 2 * shares.min(axis=1),
        "dr": (500 if mass else 800) / scale * random.lognormal(0, 0.3 if mass else 0.6, n),
        "dphi": np.pi
        * (random.beta(1 + 4 * place, 4 - 3 * place, n) if mass else random.random(n)),
        "eta1": a,
        "eta2": rho * a + np.sqrt(1 - rho**2) * b,
        "weight": np.ones(n) if mass else (scale / 150) ** -2.5,
    }


def turning(random: Random, n: int, mass: float | None) -> Columns:
    """Abstract features in which the signal does not only move: it goes round in a circle, splits
    into two peaks, and has a correlation that changes its sign three times."""
    x, place = random.normal(size=(8, n)), ((mass or 0) - 300) / 900
    if mass:
        angle, rho = 1.5 * np.pi * place, 0.7 * np.cos(3 * np.pi * place)
        x[0], x[1] = 0.6 * x[0] + 1.5 * np.cos(angle), 0.6 * x[1] + 1.5 * np.sin(angle)
        x[2] = 0.4 * x[2] + random.choice([-1, 1], n) * (0.2 + 1.8 * place)
        x[4] = rho * x[3] + np.sqrt(1 - rho**2) * x[4]
    jets = random.poisson(1 + 2 * place if mass else 1.5, n).astype(float)
    return {f"x{at}": own for at, own in enumerate(x)} | {"njet": jets, "weight": np.ones(n)}


def boosted(random: Random, n: int, mass: float | None) -> Columns:
    """X → HH. The heavier X is, the more often a jet holds a whole H, whose peak stays in place."""
    true = mass * random.normal(1, 0.07, n) if mass else 200 * 10 ** random.uniform(0, 1, n)
    deta = np.abs(random.normal(0, 0.8 if mass else 1.4, n)).clip(0, 3.5)
    pt = true / 2 / np.cosh(deta / 2)
    columns = {"mjj": true, "deta": deta, "pt": pt}
    for jet in "12":
        whole = 125 / pt * random.lognormal(0.1, 0.25, n) < 0.65 if mass else random.random(n) < 0.1
        peak = random.normal(125, 8, n) if mass else random.normal(85, 7, n)
        columns[f"m{jet}"] = m = np.where(whole, peak, random.gamma(2, 12 + 0.06 * pt))
        columns[f"dr{jet}"] = m / pt * random.lognormal(0.1, 0.25, n)
        columns[f"tau{jet}"] = np.where(whole, random.beta(3, 5, n), random.beta(4, 3.5, n))
    return columns | {"weight": np.ones(n) if mass else (true / 200) ** -3.0}


def diphoton(random: Random, n: int, mass: float | None) -> Columns:
    """A peak 2% wide that is in no feature: it takes four of them to compute the mass."""
    true = np.full(n, float(mass)) if mass else 200 * 10 ** random.uniform(0, 1, n)
    cosine = 0.9 * random.choice([-1, 1], n) * random.random(n) ** (1 if mass else 0.6)
    rapidity, half = random.normal(0, 0.8 * (300 / true) ** 0.4, n), np.arctanh(cosine)
    pt, kick = true / 2 / np.cosh(half), random.lognormal(0, 40 / true**0.9, n)
    return {
        "pt1": pt * kick * random.normal(1, 0.03, n),
        "pt2": pt / kick * random.normal(1, 0.03, n),
        "eta1": rapidity + half,
        "eta2": rapidity - half,
        "isolation": random.exponential(1 if mass else 1.6, n),
        "weight": np.ones(n) if mass else (true / 200) ** -3.0,
    }


def displaced(random: Random, n: int, ctau: float | None) -> Columns:
    """Vertices within 300 mm, for lifetimes over three decades. The background comes from heavy
    flavour, and from three layers of material."""
    boost, kind = random.gamma(3, 0.7, n), random.choice(3, n, p=[0.6, 0.3, 0.1])
    if ctau:
        radius = -ctau * boost * np.log1p(np.expm1(-300 / (ctau * boost)) * random.random(n))
    else:
        layers = random.choice([33, 88, 122], n) + random.normal(0, 3, n)
        radius = np.choose(kind, [random.exponential(2 * boost), layers, random.uniform(0, 300, n)])
    tracks = random.poisson((6 if ctau else 3) * np.exp(-radius / 250)) + 2.0
    angle = random.exponential(0.3 / boost if ctau else 0.1 + 0.3 * (kind > 0), n)
    return {
        "radius": radius,
        "d0": radius * np.sin(angle.clip(0, 1.5)),
        "delay": radius / 300 * (np.hypot(1, 1 / boost) - 1) * bool(ctau)
        + random.normal(0, 0.05, n),
        "tracks": tracks,
        "mass": random.gamma(tracks, 1.2 if ctau else 0.7),
        "pt": 30 * boost * random.lognormal(0 if ctau else -0.3, 0.3, n),
        "weight": np.ones(n),
    }


def jet_mass(random: Random, n: int, mass: float | None) -> Columns:
    """A light Z′ in one jet. Its peak crosses those of the background's W and top."""
    pt = 450 * (1 + random.pareto(4 if mass else 5, n))
    kind = np.zeros(n) if mass else random.choice(3, n, p=[0.85, 0.1, 0.05])
    caught = random.random(n) < bool(mass) / (1 + (2.5 * (mass or 0) / pt) ** 6)
    peaks = [(mass or 0) * random.normal(1, 0.07, n), *random.normal([83, 173], [7, 13], (n, 2)).T]
    m = np.select([caught, kind == 1, kind == 2], peaks, pt * random.lognormal(-2.1, 0.7, n))
    two = caught | (kind == 1)
    z = np.where(two, random.uniform(0.12, 0.5, n), 0.1 * 5 ** random.random(n))
    return {
        "m": m,
        "pt": pt,
        "z": z,
        "dr": m / pt / np.sqrt(z * (1 - z)) * random.lognormal(0, 0.08, n),
        "tau21": np.where(two, random.beta(2.5, 6, n), random.beta(4, 3 + 6 * m / pt, n)),
        "tau32": np.where(kind == 2, random.beta(3, 4, n), random.beta(6, 2.5, n)),
        "tracks": random.poisson((5 - two) * np.log(m.clip(5)) + 16 - 4 * two).astype(float),
        "weight": np.ones(n),
    }


class Family(NamedTuple):
    draw: Callable[[Random, int, float | None], Columns]
    background: float
    """Expected events."""
    signal: Callable[[float], float]
    """Expected events by mass, for a Z of about 3."""
    masses: tuple[int, ...] = (300, 400, 500, 600, 700, 800, 1000, 1200)

    def table(self, seed: int, n: int, mass: float | None) -> pa.Table:
        """With weights that are expected events."""
        columns = self.draw(np.random.default_rng([seed, int(mass or 0)]), n, mass)
        total = self.signal(mass) if mass else self.background
        columns["weight"] *= total / columns["weight"].sum()
        columns = {name: values.astype(np.float32) for name, values in columns.items()}
        return pa.table(columns | {"event": np.arange(n) + int(mass or 0) * 10**7})

    def write(self, folder: Path, masses: Sequence[int], sizes: tuple[int, int], seed: int) -> None:
        """`sizes` are those of each signal and of the background."""
        folder.mkdir(parents=True, exist_ok=True)
        pq.write_table(self.table(seed, sizes[1], None), folder / "background.parquet")
        for mass in masses:
            pq.write_table(self.table(seed, sizes[0], mass), folder / f"X{mass}.parquet")

    def config(self, path: Path, signals: Mapping[int, Mapping[str, Any]], **settings: Any) -> Path:
        """For files beside `path`, with these settings for the signal of each mass."""
        samples = {
            f"X{mass}": {"role": "signal", "files": f"X{mass}.parquet", **own}
            for mass, own in signals.items()
        }
        samples["background"] = {"role": "background", "files": "background.parquet"}
        features = [
            name for name in self.draw(np.random.default_rng(0), 1, None) if name != "weight"
        ]
        data = {"weight": "weight", "event_id": "event", "samples": samples}
        data["samples"] = samples | settings.pop("samples", {})
        config = {"output": f"out/{path.stem}", "data": data, "features": features, **settings}
        path.write_text(yaml.safe_dump(config, sort_keys=False))
        return path

    def scan_config(
        self, path: Path, masses: Sequence[int], left_out: int = 0, **more: Any
    ) -> Path:
        signals = {m: {"parameters": {"mX": m}, "train": m != left_out} for m in masses}
        return self.config(path, signals, **more)


FAMILIES = {
    "resonance": Family(resonance, 100_000, lambda mass: 220 * (mass / 300) ** -1.5),
    "cascade": Family(cascade, 100_000, lambda mass: 200 * (mass / 300) ** -1.5),
    "turning": Family(turning, 100_000, lambda mass: 250 - mass / 8),
    "boosted": Family(boosted, 100_000, lambda mass: 10 + 300 * (mass / 300) ** -5),
    "diphoton": Family(diphoton, 100_000, lambda mass: 210 * (mass / 300) ** -1.3),
    "displaced": Family(displaced, 100_000, lambda _: 80, (1, 3, 10, 30, 100, 300, 1000)),
    "jet_mass": Family(jet_mass, 100_000, lambda _: 90, (50, 60, 80, 100, 125, 150, 200, 250)),
}


def peak_candidates(random: Random, n: int, mass: float | None) -> Columns:
    """A peak 1.5% wide. `x` separates better at high masses, and `pt` follows the mass."""
    falling = 100 - 60 * np.log1p(np.expm1(-100 / 60) * random.random(n))
    m = mass * random.normal(1, 0.015, n) if mass else falling
    return {
        "m": m,
        "x": random.normal((mass or 0) / 100, 1, n),
        "y": random.normal(0, 0.6 if mass else 1, n),
        "pt": m * random.normal(0.5, 0.05, n),
    }


def peak_scan(
    folder: Path,
    seed: int,
    *,
    events: int = 20_000,
    injected: tuple[float, int] = (0, 0),
    **settings: Any,
) -> Path:
    """Samples at 120, 150 and 180. The data have so many events of a signal at some mass."""
    random, samples = np.random.default_rng(seed), {}

    def write(name: str, *parts: Columns) -> None:
        columns = {key: np.concatenate([each[key] for each in parts]) for key in parts[0]}
        columns["event"] = np.arange(len(columns["m"])) + 10**6 * len(samples)
        pq.write_table(pa.table(columns), folder / f"{name}.parquet")

    for mass in (120, 150, 180):
        write(f"X{mass}", peak_candidates(random, 3000, mass))
        size = {"cross_section": 100 * np.exp(-(mass - 120) / 40).item(), "sum_of_weights": 3000}
        samples[f"X{mass}"] = {"role": "signal", "parameters": {"mX": mass}, **size}
    background = peak_candidates(random, random.poisson(events), None)
    write("data", background, peak_candidates(random, injected[1], injected[0]))
    samples["data"] = {"role": "data"}
    samples = {name: own | {"files": f"{name}.parquet"} for name, own in samples.items()}
    config = {
        "output": "out",
        "data": {"event_id": "event", "luminosity": 1, "samples": samples},
        "features": ["x", "y", "pt"],
        "split": {"folds": 2},
        "models": {
            "bdt": {"type": "xgboost", "n_estimators": 20, "max_depth": 3, "learning_rate": 0.3}
        },
        "peak": {"observable": "m", "range": [100, 200]},
    }
    (folder / "peak.yaml").write_text(yaml.safe_dump(config | settings, sort_keys=False))
    return folder / "peak.yaml"


def write_sample_data(folder: Path) -> None:
    """The pseudo-data have 10,000 background events, and 20 of a resonance at 700 GeV."""
    folder.mkdir(parents=True, exist_ok=True)
    random = np.random.default_rng(700)

    def write(name: str, columns: Columns) -> None:
        # Three digits are enough, and keep the files small.
        rounded = {key: np.float16(values).astype(np.float32) for key, values in columns.items()}
        ids = {"event": np.arange(len(columns["mll"]), dtype=np.int32)}
        pq.write_table(
            pa.table(rounded | ids),
            folder / f"{name}.parquet",
            compression="zstd",
            use_dictionary=False,
            column_encoding=dict.fromkeys(rounded, "BYTE_STREAM_SPLIT")
            | {"event": "DELTA_BINARY_PACKED"},
        )

    write("background", resonance(random, 30_000, None))
    for mass in range(400, 1001, 50):
        write(f"X{mass}", resonance(random, 2000, mass))
    pool, peak = resonance(random, 500_000, None), resonance(random, 20, 700)
    kept = random.random(500_000) < pool["weight"] * 10_000 / pool["weight"].sum()
    del pool["weight"]
    write("pseudo_data", {key: np.append(own[kept], peak[key]) for key, own in pool.items()})


if __name__ == "__main__":
    write_sample_data(Path(sys.argv[1]))
