"""Toys with systematics whose likelihood is known, and with it the least possible error on μ."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import stats

from benchmarks.analyses import Random, Toy
from hepclass.arrays import Floats

SIDES = {"up": 1.0, "down": -1.0}


class Truth(ABC):
    """Processes by name, the signal first. Events are drawn as latent values, then observed."""

    yields: dict[str, float]
    norms: dict[str, float]
    """The relative uncertainty of each background's yield."""
    by_weight: list[bool]
    """For each shape nuisance, whether it is declared as a weight. Else it is varied columns."""

    @abstractmethod
    def draw(self, process: str, n: int, random: Random) -> Floats:
        """Nominal latent values."""

    @abstractmethod
    def moved(self, process: str, latent: Floats, alpha: Floats) -> Floats:
        """The same events at other values of the shape nuisances."""

    @abstractmethod
    def log_density(self, process: str, latent: Floats, alpha: Floats) -> Floats: ...

    def observed(self, latent: Floats) -> Floats:
        return latent

    def columns(self, latent: Floats, suffix: str = "") -> dict[str, Any]:
        values = self.observed(latent).astype(np.float32)
        return {f"x{j}{suffix}": np.ascontiguousarray(x) for j, x in enumerate(values.T)}

    def table(self, process: str, n: int, random: Random) -> dict[str, Any]:
        latent, units = self.draw(process, n, random), np.eye(len(self.by_weight))
        table, nominal = self.columns(latent), self.log_density(process, latent, 0 * units[0])
        for k, unit in enumerate(units):
            for side, sign in SIDES.items():
                if self.by_weight[k]:
                    ratio = np.exp(self.log_density(process, latent, sign * unit) - nominal)
                    table[f"w{k}_{side}"] = ratio.astype(np.float32)
                else:
                    table |= self.columns(self.moved(process, latent, sign * unit), f"_{k}_{side}")
        return table

    def data(self, random: Random, mu: float, pulls: Floats) -> dict[str, Any]:
        """Pseudo-data. `pulls` are those of the shapes, and then of the norms."""
        alpha, rest = np.split(pulls, [len(self.by_weight)])
        norms = zip(self.norms.items(), rest, strict=True)
        factors = {"s": mu} | {name: (1 + np.sign(a) * size) ** abs(a) for (name, size), a in norms}
        counts = {name: random.poisson(factors.get(name, 1) * y) for name, y in self.yields.items()}
        drawn = [self.moved(name, self.draw(name, n, random), alpha) for name, n in counts.items()]
        return self.columns(np.concatenate(drawn))

    def toy(self, events: int, random: Random, model: dict[str, Any]) -> Toy:
        """An analysis with this many signal events, and as many for all backgrounds together."""
        sizes = dict.fromkeys(self.yields, events // (len(self.yields) - 1)) | {"s": events}
        tables = {name: self.table(name, n, random) for name, n in sizes.items()}
        samples = {
            name: {"role": "signal" if name == "s" else "background", "yield": size}
            for name, size in self.yields.items()
        }
        systematics: dict[str, Any] = {
            f"shape{k}": {side: {"weight": f"w{k}_{side}"} for side in SIDES}
            if by_weight
            else {"suffix": {side: f"_{k}_{side}" for side in SIDES}}
            for k, by_weight in enumerate(self.by_weight)
        }
        systematics |= {f"{n}_norm": {"samples": n, "norm": e} for n, e in self.norms.items()}
        features = tuple(self.columns(self.draw("s", 1, random)))
        return Toy(tables, samples, {"systematics": systematics}, model, features)

    def bound(self, n: int = 100_000) -> float:
        """The Cramér–Rao bound on the error of μ, at μ = 1, with endless simulation."""
        random, units = np.random.default_rng(0), 1e-3 * np.eye(len(self.by_weight))
        information = np.diag([0.0, *np.ones(len(units) + len(self.norms))])
        latent = np.concatenate([self.draw(name, n, random) for name in self.yields])

        def densities(alpha: Floats) -> dict[str, Floats]:
            return {name: np.exp(self.log_density(name, latent, alpha)) for name in self.yields}

        def total(alpha: Floats) -> Floats:
            return np.sum([self.yields[name] * p for name, p in densities(alpha).items()], axis=0)

        parts, nu = densities(0 * units[0]), total(0 * units[0])
        slopes = [self.yields["s"] * parts["s"], *((total(u) - nu) / 1e-3 for u in units)]
        slopes += [size * self.yields[name] * parts[name] for name, size in self.norms.items()]
        drawn = n * np.sum(list(parts.values()), axis=0)
        information += np.array(slopes) / nu / drawn @ np.transpose(slopes)
        return float(np.linalg.inv(information)[0, 0] ** 0.5)


class Inferno(Truth):
    """Benchmark 4 of de Castro and Dorigo, arXiv:1806.04743."""

    def __init__(self, *, by_weight: bool = False, size: float = 1.0) -> None:
        """`size` scales the uncertainties of the shape."""
        self.yields, self.norms = {"s": 50.0, "b": 1000.0}, {"b": 0.1}
        self.by_weight, self._size = [by_weight] * 2, size

    def draw(self, process: str, n: int, random: Random) -> Floats:
        mean, widths, rate = self._shape(process, np.zeros(2))
        return np.column_stack(
            [random.normal(mean, widths, (n, 2)), random.exponential(1 / rate, n)]
        )

    def moved(self, process: str, latent: Floats, alpha: Floats) -> Floats:
        if process == "s":
            return latent
        (mean, _), _, rate = self._shape(process, alpha)
        return np.asarray(latent * [1, 1, 3 / rate] + [mean - 2, 0, 0])

    def log_density(self, process: str, latent: Floats, alpha: Floats) -> Floats:
        mean, widths, rate = self._shape(process, alpha)
        normal = stats.norm.logpdf(latent[:, :2], mean, widths).sum(axis=1)
        return np.asarray(normal + np.log(rate) - rate * latent[:, 2])

    def _shape(self, process: str, alpha: Floats) -> tuple[list[float], list[float], float]:
        if process == "s":
            return [0, 0], [1, 1], 2
        return [2 + 0.4 * self._size * alpha[0], 0], [5**0.5, 3], 3 + self._size * alpha[1]


@dataclass
class Bent(Truth):
    """Gaussians that the nuisances shift and widen, seen through a bent, mixing map."""

    features: int
    backgrounds: int
    by_weight: list[bool]
    seed: int
    size: float = 0.2
    """How far a nuisance moves a process, in its widths."""
    separation: float = 2.0
    bending: float = 0.3
    expected: tuple[float, float] = (100.0, 2500.0)

    def __post_init__(self) -> None:
        random, d, k = np.random.default_rng(self.seed), self.features, len(self.by_weight)
        names = [f"b{index}" for index in range(self.backgrounds)]
        shares = 0.6 ** np.arange(self.backgrounds)
        self.yields = {"s": self.expected[0]} | dict(
            zip(names, (self.expected[1] * shares / shares.sum()).tolist(), strict=True)
        )
        self.norms = dict.fromkeys(names, 0.15)

        def direction(*shape: int) -> Floats:
            return np.asarray(random.normal(size=(*shape, d)) / d**0.5)

        axis = direction()
        axis /= np.linalg.norm(axis)
        common = direction(k) + random.normal(0, 0.5, (k, 1)) * axis
        self._mean = {"s": self.separation * axis} | {name: direction() for name in names}
        self._width = {name: np.exp(0.4 * direction()) for name in self.yields}
        self._shift = {name: self.size * (common + 0.5 * direction(k)) for name in self.yields}
        self._stretch = dict.fromkeys(self.yields, 0.3 * self.size * direction(k))
        self._mixing = np.eye(d) + 0.6 * direction(d)

    def draw(self, process: str, n: int, random: Random) -> Floats:
        return self._mean[process] + self._width[process] * random.normal(size=(n, self.features))

    def moved(self, process: str, latent: Floats, alpha: Floats) -> Floats:
        mean, stretch = self._mean[process], np.exp(alpha @ self._stretch[process])
        return np.asarray(mean + alpha @ self._shift[process] + stretch * (latent - mean))

    def log_density(self, process: str, latent: Floats, alpha: Floats) -> Floats:
        width = self._width[process] * np.exp(alpha @ self._stretch[process])
        pulls = (latent - (self._mean[process] + alpha @ self._shift[process])) / width
        return np.asarray(-0.5 * np.einsum("ij,ij->i", pulls, pulls) - np.log(width).sum())

    def observed(self, latent: Floats) -> Floats:
        """Each step can be undone, so the features hold all that the latent values do."""
        x = latent @ self._mixing
        x[:, 1::2] += self.bending * x[:, :-1:2] ** 2
        x[:, 2::3] += 2 * self.bending * np.sin(1.5 * x[:, :-2:3])
        x[:, ::3] = np.exp(0.5 * x[:, ::3])
        x[:, 1::3] = np.sinh(0.6 * x[:, 1::3])
        return np.asarray(x)


TRUTHS: dict[str, Truth] = {
    "INFERNO, columns": Inferno(),
    "INFERNO, weights": Inferno(by_weight=True),
    "10 features, 4 nuisances": Bent(10, 2, [False, True], seed=1, size=0.3),
    "20 features, 15 nuisances": Bent(20, 3, [False] * 3 + [True] * 9, seed=2),
    "30 features, 50 nuisances": Bent(30, 4, [False] * 2 + [True] * 44, seed=3, size=0.08),
}
