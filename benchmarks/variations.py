"""The mean quoted Z over the true one, with a variation from an independent sample.

100 signal events lie 2σ above 8,000 of background, which is simulated with 300,000 events. The
true Z is that of the same bins with the exact variation. The last table is for a small signal
sample, and its true Z has the exact yields.

    python -m benchmarks.variations [REPETITIONS]
"""

import sys
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import ndtr

from benchmarks.coverage import PROCESSES
from hepclass.arrays import Floats
from hepclass.stats.binning import DEFAULT_RULE
from hepclass.stats.inference import asimov_significance
from hepclass.stats.layout import k_folds
from hepclass.stats.likelihood import Likelihood, Nuisance
from hepclass.stats.regions import Binning, Rows
from hepclass.stats.shifts import Changes, Pairs, Shift, effect_of
from hepclass.stats.signal_noise import noise_bias
from hepclass.stats.templates import Templates, Varied, make_templates
from hepclass.stats.variations import regularised

SIGNAL, BACKGROUND, NOMINAL_EVENTS = 100.0, 8000.0, 300_000
SIZES = (2000, 5000, 20_000, 200_000)
# The share of events that become like signal, the shift of the rest, and their width.
VARIATIONS = {
    "0.2% like signal": (0.002, 0.0, 1.0),
    "0.6% like signal": (0.006, 0.0, 1.0),
    "1.2% like signal": (0.012, 0.0, 1.0),
    "shift of 0.02σ": (0.0, 0.02, 1.0),
    "shift of 0.1σ": (0.0, 0.1, 1.0),
    "2% wider": (0.0, 0.0, 1.02),
    "none": (0.0, 0.0, 1.0),
}
Random = np.random.Generator


def _rows(sample: np.ndarray, score: Floats, weight: Floats, random: Random) -> Rows:
    n = len(score)
    return Rows(sample, weight, score, score, np.zeros(n, np.int16), random.integers(5, size=n))


def simulate(signals: int, backgrounds: int, random: Random) -> tuple[Rows, Templates]:
    sample = np.repeat([0, 1], [signals, backgrounds])
    weight = np.where(sample == 0, SIGNAL / signals, BACKGROUND / backgrounds)
    rows = _rows(sample, random.normal(2.0 * (sample == 0)), weight, random)
    binnings = [Binning("all")]
    return rows, make_templates(rows, PROCESSES, k_folds(5), binnings=binnings, rule=DEFAULT_RULE)


def _z(model: Likelihood) -> float:
    return asimov_significance(regularised(model).model)


def quoted_z(rows: Rows, templates: Templates, variation: str, n: int, random: Random) -> float:
    like_signal, shift, width = VARIATIONS[variation]
    score = random.normal(shift, width, n) + 2 * (random.random(n) < like_signal)
    varied = _rows(np.ones(n, dtype=int), score, np.full(n, BACKGROUND / n), random)
    unpaired = Pairs(np.arange(0), np.arange(0))
    layout, own = templates.layout, rows.take(rows.sample == 1)
    nominal = Changes.nominal(layout, layout.places(own), own.weight)
    changes, side = Changes.between(layout, own, varied, unpaired), Shift.zero(layout)
    side.add(layout, 1, effect_of(layout, nominal, changes))
    systematic = Varied("generator", ~PROCESSES.signal, np.ones((2, 2)), (side, side.mirrored()))
    return _z(replace(templates, systematics=(systematic,)).binned().likelihood())


def true_z(templates: Templates, variation: str) -> float:
    like_signal, shift, width = VARIATIONS[variation]
    edges = templates.layout.regions[0].edges
    varied = (1 - like_signal) * ndtr((edges - shift) / width) + like_signal * ndtr(edges - 2)
    up = np.outer([0, BACKGROUND], np.diff(varied - ndtr(edges)))
    exact = Nuisance("generator", np.ones((2, 2)), np.array([up, -up]))
    return _z(replace(templates.raw_binned(), nuisances=(exact,)))


def ratios(variations: Sequence[str], sizes: Sequence[int], repetitions: int) -> Floats:
    """(variations, 1 + sizes): the true Z, and then the mean quoted Z over it."""
    found = np.zeros((len(variations), 1 + len(sizes)))
    for random in map(np.random.default_rng, range(repetitions)):
        rows, templates = simulate(40_000, NOMINAL_EVENTS, random)
        for row, name in zip(found, variations, strict=True):
            quoted = (quoted_z(rows, templates, name, n, random) for n in sizes)
            row[:] += [true_z(templates, name), *quoted]
    return np.column_stack([found[:, 0] / repetitions, found[:, 1:] / found[:, :1]])


def thin_signal_ratio(signals: int, repetitions: int) -> float:
    found = np.zeros(2)
    for random in map(np.random.default_rng, range(repetitions)):
        templates = simulate(signals, 10_000, random)[1]
        model, edges = templates.raw_binned(), templates.layout.regions[0].edges
        errors = np.sqrt(model.background_variance)
        bias = noise_bias(
            model.signal_yield, model.variance[0], model.background, errors, automatic=True
        )
        exact = np.array([SIGNAL * np.diff(ndtr(edges - 2)), model.background])
        found += [_z(model) * (1 - bias), _z(replace(model, nominal=exact))]
    return float(found[0] / found[1])


def main(arguments: Sequence[str] = ()) -> None:
    repetitions = int(arguments[0]) if arguments else 200
    print(f"| Variation | True Z | {' | '.join(f'{n:,} events' for n in SIZES)} |")
    print("|---" * (2 + len(SIZES)) + "|")
    for name, row in zip(VARIATIONS, ratios(list(VARIATIONS), SIZES, repetitions), strict=True):
        print(f"| {name} | {' | '.join(f'{each:.2f}' for each in row)} |")
    print("\n| Signal events | Quoted/true |\n|---|---|")
    for signals in (10, 20, 50, 200):
        print(f"| {signals} | {thin_signal_ratio(signals, 10 * repetitions):.3f} |")


if __name__ == "__main__":
    main(sys.argv[1:])
