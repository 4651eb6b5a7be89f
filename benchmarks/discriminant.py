"""The discriminant on toys with a known likelihood: how good it is, and how honest.

    python -m benchmarks.discriminant [--parts bound honesty time] [--repetitions N] [--only TEXT]

`bound` compares the error on μ with the least possible one. `honesty` redraws the simulation, and
works out what each delivered discriminant and its bins are really worth, on a large fresh sample.
"""

import argparse
import json
import sys
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks.analyses import Random, experiments_of
from benchmarks.known_likelihoods import TRUTHS, Bent, Inferno, Truth
from benchmarks.processes import on_all_cores, print_header, print_row, timed
from hepclass.arrays import Floats
from hepclass.commands.significance.binned import BinnedFit
from hepclass.predictors.model import Model
from hepclass.stats.binning import bin_index
from hepclass.stats.fitting import thorough_fit
from hepclass.stats.inference import asimov_significance, discovery, fixed_poi_fit
from hepclass.stats.likelihood import Likelihood, Nuisance
from hepclass.stats.toys import toy_q0
from hepclass.stats.variations import regularised

EVENTS, FRESH_EVENTS, SIGNAL_DATA, NULL_DATA = 200_000, 400_000, 10, 60
TREES = {"type": "xgboost", "max_depth": 4, "n_estimators": 60, "learning_rate": 0.2}
EXACT = {"type": "logistic", "degree": 2, "scaling": "standard"}
SMOOTH = {"type": "logistic", "degree": 2}
SMALL: dict[str, tuple[Truth, dict[str, Any]]] = {
    "INFERNO, columns": (Inferno(), TREES),
    "INFERNO, weights": (Inferno(by_weight=True), TREES),
    "10 features": (Bent(10, 2, [False, True], 1, 0.2, expected=(30, 1000)), TREES),
    "little to gain": (Inferno(size=0.1), EXACT),
    "pure signal": (Bent(4, 2, [False, True], 5, 0.15, 3.5, 0.0, (15, 300)), SMOOTH),
}


def run(config: Path, *options: str) -> float:
    return timed(sys.executable, "-m", "hepclass", "run", config, *options).seconds


def against_the_bound(only: str, *, with_times: bool) -> None:
    columns = ["Toy", "Bound on the yield", "Score", "Discriminant", "Over the bound", "Z"]
    print_header(*columns, *["`run`"] * with_times)
    for seed, (name, truth) in enumerate(TRUTHS.items()):
        if only not in name:
            continue
        with tempfile.TemporaryDirectory() as folder:
            toy = truth.toy(EVENTS, np.random.default_rng(seed), {"type": "auto"})
            seconds = run(config := toy.write(Path(folder)))
            summary = json.loads(Path(folder, "out/significance/summary.json").read_text())
            plain = ("-o", f"{folder}/score", "--set", "significance.discriminant=score")
            times = [f"{run(config, *plain):.1f} → {seconds:.1f} s"] if with_times else []
        result, bound = summary["models"]["m"], truth.bound()
        error = np.ptp(result["expected_fit"]["mu_interval"]) / 2
        errors = (bound, result["discriminant"]["score_only_mu_error"], error)
        z = f"{result['score_only']['expected_z']:.2f} → {result['expected_z']:.2f}"
        in_events = (f"{truth.yields['s'] * each:.2f}" for each in errors)
        print_row([name, *in_events, f"{error / bound - 1:+.1%}", z, *times])


class Nature:
    """A large sample, which exact weights take to any value of the nuisances."""

    def __init__(self, truth: Truth, seed: int = 0) -> None:
        random, n = np.random.default_rng([99, seed]), FRESH_EVENTS // (len(truth.yields) - 1)
        # No pull, and then each shape up and down.
        units = np.eye(k := len(truth.by_weight))
        pulls = [np.zeros(k), *(sign * unit for unit in units for sign in (1, -1))]
        self.truth, self.features, self.weights = truth, {}, {}
        for process, total in truth.yields.items():
            latent = truth.draw(process, n // (1 + 5 * (process == "s")), random)
            self.features[process] = truth.observed(latent).astype(np.float32)
            logs = np.array([truth.log_density(process, latent, each) for each in pulls])
            ratios = np.exp(logs - logs[0]).astype(np.float32)
            scale = total / ratios.sum(axis=1, keepdims=True, dtype="f8")
            self.weights[process] = ratios * scale.astype("f4")

    def yields(self, model: Model, edges: Floats) -> Floats:
        """(pulls, processes, bins)"""
        found = []
        for process, x in self.features.items():
            index = bin_index(model.score(x, np.arange(len(x)) % len(model.folds)), edges)
            found.append([np.bincount(index, w, len(edges) - 1) for w in self.weights[process]])
        return np.array(found).swapaxes(0, 1)


class Judged(NamedTuple):
    quoted: float
    true: float
    true_of_score: float
    has_layer: float
    mu: float
    covered: float
    above_2: float
    above_3: float
    shifted_above_2: float
    shifted_above_3: float


def true_model(fitted: BinnedFit, yields: Floats, truth: Truth, events: int) -> Likelihood:
    """The same bins with exact templates, and the MC statistics that are expected in them."""
    nominal, k = yields[0], len(truth.by_weight)
    weight = np.array(list(truth.yields.values()))[:, None] / (events // (len(truth.yields) - 1))
    shifts = (yields[1 : 1 + 2 * k] - nominal).reshape(k, 2, *nominal.shape)
    shapes = [Nuisance(f"shape{at}", np.ones((2, len(nominal))), s) for at, s in enumerate(shifts)]
    raw = fitted.whole.templates.raw_binned()
    exact = replace(raw, nominal=nominal, variance=nominal * weight)
    return regularised(replace(exact, nuisances=(*shapes, *raw.nuisances[k:]))).model


def judged(nature: Nature, model: dict[str, Any], events: int, random: Random) -> Judged:
    truth = nature.truth
    with experiments_of(truth.toy(events, random, model)) as (collector, experiments):
        assert experiments
        base = collector.models["m"]
    fits = BinnedFit(experiments.headline), BinnedFit(experiments.on_score)
    models = (experiments.learning.layer.model if experiments.learning.layer else base, base)
    yields = [nature.yields(m, f.regions[0].edges) for m, f in zip(models, fits, strict=True)]
    true = [
        asimov_significance(true_model(*each, truth, events))
        for each in zip(fits, yields, strict=True)
    ]
    delivered = truth, models[0], fits[0].regions[0].edges
    found = [
        recovered(fits[0], counts) for counts in pseudo_data(*delivered, 1.0, SIGNAL_DATA, random)
    ]
    nominal = random.poisson(yields[0][0, 1:].sum(axis=0), (NULL_DATA, yields[0].shape[2]))
    shifted = pseudo_data(*delivered, 0.0, NULL_DATA, random)
    rates = [
        rate for counts in (nominal, shifted) for rate in false_rates(fits[0], counts.astype(float))
    ]
    quoted = asimov_significance(fits[0].model)
    return Judged(quoted, *true, bool(experiments.learning.layer), *np.mean(found, axis=0), *rates)


def pseudo_data(
    truth: Truth, model: Model, edges: Floats, mu: float, n: int, random: Random
) -> Floats:
    """Counts of events that are drawn with every nuisance at +1σ or −1σ."""
    signs = random.choice([-1.0, 1.0], (n, len(truth.by_weight) + len(truth.norms)))
    tables = [np.column_stack(list(truth.data(random, mu, pulls).values())) for pulls in signs]
    x = np.concatenate(tables)
    index = bin_index(model.score(x, np.arange(len(x)) % len(model.folds)), edges)
    parts = np.split(index, np.cumsum([len(each) for each in tables])[:-1])
    return np.array([np.bincount(each, minlength=len(edges) - 1) for each in parts], float)


def recovered(fitted: BinnedFit, counts: Floats) -> tuple[float, bool]:
    """μ, and whether its interval covers 1."""
    model = fitted.model_for(counts)
    best = thorough_fit(model, data := model.dataset(counts))
    return best.mu, fixed_poi_fit(model, data, best, 1.0).deviance - best.deviance < 1


def false_rates(fitted: BinnedFit, counts: Floats) -> tuple[float, float]:
    """Above 2σ and 3σ. A quick fit of all the counts finds those that get the real test."""
    model = fitted.model
    data = model.dataset(counts[0]).take(np.zeros(len(counts), int))._replace(counts=counts)
    start = model.nominal_parameters(0.0)
    z = np.zeros(len(counts))
    for at in np.flatnonzero(~(toy_q0(model, data, start, start) < 1.7**2)):
        z[at] = discovery(own := fitted.model_for(counts[at]), own.dataset(counts[at])).z
    return np.mean(z > 2), np.mean(z > 3)


def repetition(toy: str, events: int, seed: int) -> tuple[float, ...]:
    """A fresh sample that all shared would add an error that their scatter does not show."""
    truth, model = SMALL[toy]
    return tuple(judged(Nature(truth, seed), model, events, np.random.default_rng([seed, events])))


def honesty(only: str, sizes: list[int], repetitions: int) -> None:
    z = ["True Z, score", "True Z", "Quoted/true − 1"]
    print_header(
        "Toy", "Events", "With a layer", *z, "μ", "Coverage", "2σ", "3σ", "Shifted: 2σ", "3σ"
    )
    for name in SMALL:
        for events in sizes if only in name else ():
            rows = np.array(on_all_cores(partial(repetition, name, events), range(repetitions)))
            mean, error = Judged(*rows.mean(axis=0)), Judged(*rows.std(axis=0) / repetitions**0.5)
            scatter = np.std(rows[:, 0] - rows[:, 1]) / repetitions**0.5 / mean.true
            print_row(
                [
                    name,
                    f"{events:,}",
                    f"{mean.has_layer:.0%}",
                    *(f"{each:.3f}" for each in (mean.true_of_score, mean.true)),
                    f"{mean.quoted / mean.true - 1:+.1%} ± {scatter:.1%}",
                    f"{mean.mu:.3f} ± {error.mu:.3f}",
                    f"{mean.covered:.1%}",
                    *(f"{each:.2%}" for each in mean[-4:]),
                ]
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", default=["time", "honesty"])
    parser.add_argument("--repetitions", type=int, default=100)
    parser.add_argument("--events", type=int, nargs="+", default=[5000, 20_000])
    parser.add_argument("--only", default="")
    options = parser.parse_args()
    if {"bound", "time"} & {*options.parts}:
        against_the_bound(options.only, with_times="time" in options.parts)
    if "honesty" in options.parts:
        honesty(options.only, options.events, options.repetitions)


if __name__ == "__main__":
    main()
