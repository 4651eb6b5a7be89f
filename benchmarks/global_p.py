"""How often background alone gives a small global p, and whether a signal is found at its mass.

Each repetition is a whole unblinded analysis of new samples. Many more data sets are then drawn
from the truth, event by event, and go through that analysis's models, bins and likelihoods. Errors
come from the scatter between the repetitions.
"""

import json
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import hepclass
from benchmarks.analyses import Silent
from benchmarks.families import FAMILIES, Random, peak_candidates, peak_scan
from benchmarks.processes import fresh_folder, on_all_cores, print_header, print_row
from hepclass.commands.significance.hypotest import Fitter
from hepclass.commands.significance.peak import scan as peaks
from hepclass.commands.significance.scan import points
from hepclass.commands.stages import open_analysis
from hepclass.commands.train.work import train
from hepclass.engine.executor import Executor
from hepclass.predictors.model_file import load_model
from hepclass.stats.inference import Limits
from hepclass.stats.likelihood import Dataset, Likelihood
from hepclass.stats.methods import choose_method, observed_significance
from hepclass.stats.peaks.cuts import category_of
from hepclass.stats.peaks.envelope import Envelope
from hepclass.stats.toys import ToySource, toy_q0
from hepclass.stats.trials import Trials

FIRST_SEED = 1000
MASSES, INJECTED = range(400, 701, 50), 550
LEVELS = (0.5, 0.1, 0.01)
TREES = {"type": "xgboost", "n_estimators": 30, "max_depth": 4, "learning_rate": 0.3}
TILT = {"tilt": {"samples": ["background"], "up": {"weight": "1 + 0.03 * log(met / 50)"}}}


class Setting(NamedTuple):
    family: str
    background: int
    repetitions: int
    sets: int
    systematics: dict[str, Any] = {}


SETTINGS = (
    Setting("turning", 3000, 200, 1000),
    Setting("cascade", 10_000, 200, 1000, TILT),
    Setting("resonance", 300, 100, 400),
    Setting("cascade", 100, 100, 400),
)


def analysed(config: Path, *, unblind: bool = True) -> Any:
    with open_analysis(config, unblind=unblind, threads=1, progress=Silent(quiet=True)) as analysis:
        train(analysis)
        return json.loads(analysis.summary("significance").model_dump_json())["models"]


def bins_of(output: Path, result: Any, events: pa.Table) -> np.ndarray:
    values = hepclass.load(output / result["discriminant"]["file"]).predict(events)
    return np.searchsorted(result["regions"]["signal_region"]["edges"][1:-1], values, "right")


def global_p(scan: Any, z: np.ndarray) -> np.ndarray:
    trials = Trials(np.array([*scan["correlation"].values()]), seed=1)
    return np.array([trials.global_p(each).p for each in z])


def rates(p: Sequence[np.ndarray], levels: Sequence[float] = LEVELS) -> list[str]:
    shares = (np.array([np.mean(each < level) for each in p]) for level in levels)
    return [f"{100 * x.mean():.1f} ± {100 * x.std(ddof=1) / len(x) ** 0.5:.1f}%" for x in shares]


def asymptotic_z(model: Likelihood, data: Dataset) -> np.ndarray:
    return np.sqrt(toy_q0(model, data, *[model.nominal_parameters(0)] * 2))


def binned_repetition(setting: Setting, folder: Path, seed: int) -> tuple[Any, ...]:
    """The global p by the formula and by the default method, and where signals of 5σ are found."""
    family = FAMILIES[setting.family]._replace(background=setting.background)
    random = np.random.default_rng(seed)
    family.write(folder, MASSES, (1500, 15_000), seed)
    truth, signal = (
        family.table(999 * seed, 200_000, None),
        family.table(999 * seed, 3000, INJECTED),
    )
    drawn = random.poisson(truth["weight"].to_numpy())
    data = truth.take(np.repeat(np.arange(len(truth)), drawn)).drop_columns("event")
    twin = np.repeat(truth["event"].to_numpy(), drawn)  # The same fold, and so the same bin.
    pq.write_table(data.append_column("event", [twin]), folder / "data.parquet")
    config = family.scan_config(
        folder / "scan.yaml",
        MASSES,
        samples={"data": {"role": "data", "files": "data.parquet"}},
        split={"folds": 2},
        models={"bdt": TREES},
        significance={
            "method": "asymptotic",
            "systematics": setting.systematics,
            "candidates": "all",
        },
    )
    with (
        patch.object(Fitter, "limit", return_value=None),  # Limits are slow, and are not judged.
        patch.object(points, "response", wraps=points.response) as response,
    ):
        found = analysed(config)["bdt"]
    models, results = [call.args[0] for call in response.call_args_list], found["signals"].values()
    events = pa.concat_tables([truth, signal])
    bins = np.column_stack([bins_of(folder / "out/scan", each, events) for each in results])
    # Events that share all their bins are drawn together.
    _, first, cell = np.unique(bins @ 64 ** np.arange(len(MASSES)), True, True)
    mu = 5 / found["signals"][f"X{INJECTED}"]["expected_z"]
    weight, is_signal = events["weight"].to_numpy(), np.arange(len(events)) >= len(truth)
    b, s = (np.bincount(cell, weight * rows) for rows in (~is_signal, is_signal))
    counts = np.empty((setting.sets + 50, len(b)))
    for row in range(len(counts)):
        counts[row] = random.poisson(b if row < setting.sets else b + mu * s)
    counts[0] = np.bincount(cell[~is_signal], drawn, len(b))
    alpha = random.normal(size=(len(counts), 1)) * (np.arange(len(counts)) > 0)[:, None]
    sets = []
    for model, own in zip(models, bins[first].T, strict=True):
        seen = counts @ np.eye(len(model.tau))[own]
        sets.append(Dataset(seen, model.tau + 0 * seen, alpha[:, : len(model.nuisances)]))
    z = np.column_stack([*map(asymptotic_z, models, sets)])
    np.testing.assert_allclose(z[0], [each["observed_z"] for each in results], atol=0.02)
    null, located = z[: setting.sets], np.array(MASSES)[z[setting.sets :].argmax(axis=1)]
    by_formula = global_p(found["scan"], null.max(axis=1))
    # Toys are slow, so they only replace the values that could give p < 0.1.
    for row, at in np.argwhere((null > 1.4) & (null > null.max(axis=1, keepdims=True) - 0.2)):
        if (method := choose_method(models[at])) != "asymptotic":
            own, toys = sets[at].take(np.array([row])), ToySource(1, Executor(1))
            with patch("hepclass.stats.methods.DEFAULT_TOYS", 500):
                null[row, at] = observed_significance(models[at], own, method, toys).z
    deciding = np.median([each["deciding_count"] for each in results])
    return by_formula, global_p(found["scan"], null.max(axis=1)), located == INJECTED, deciding


def repeated(repetition: Callable[[Path, int], Any], seeds: range) -> list[Any]:
    def in_fresh_folder(seed: int) -> Any:
        with fresh_folder() as folder:
            return repetition(Path(folder), FIRST_SEED + seed)

    return on_all_cores(in_fresh_folder, seeds)


def of_binned_scans(only: str | None, *, quick: bool) -> None:
    print_header(
        *("Family", "Deciding events", "Data sets", "Asymptotic p < 0.5", "< 0.1", "< 0.01"),
        *("Default p < 0.1", "< 0.01", "5σ found at its mass"),
    )
    for setting in (each for each in SETTINGS if only in (None, each.family)):
        seeds = range(setting.repetitions // (5 if quick else 1))
        found = repeated(partial(binned_repetition, setting), seeds)
        formula, default, located, deciding = zip(*found, strict=True)
        name, size = ", ".join([setting.family, *setting.systematics]), len(found)
        shares = [*rates(formula), *rates(default, LEVELS[1:]), f"{np.mean(located):.0%}"]
        print_row([name, f"{np.median(deciding):.2g}", f"{size} × {setting.sets}", *shares])


def peak_repetition(folder: Path, seed: int, step: float, **given: Any) -> tuple[Any, list[Any]]:
    """The scan, and each mass's tests. Limits and intervals are slow, and are skipped."""
    peak = {"observable": "m", "range": [100, 200], "scan_step": step, "score_categories": 2}
    config = peak_scan(folder, seed, peak=peak, significance={"method": "asymptotic"}, **given)
    with (
        patch.multiple(Envelope, limits=Limits(1.0, (1.0,) * 5), interval=(0.0, 1.0)),
        patch.object(peaks, "direction", wraps=peaks.direction) as direction,
    ):
        scan = analysed(config)["bdt"].get("scan")
    return scan, [call.args[0] for call in direction.call_args_list]


def highest_z(folder: Path, scanned: Sequence[Any], random: Random, sets: int) -> np.ndarray:
    """Of new data sets. Only the two masses that look best to first order are fitted, from 2σ."""
    model, sizes = load_model(folder / "out/models/bdt.hepclass"), random.poisson(20_000, sets)
    events = peak_candidates(random, sizes.sum(), None)
    x = np.column_stack([events[name] for name in model.recipe.features]).astype(np.float32)
    of_set, fold = np.repeat(np.arange(sets), sizes), random.integers(2, size=len(x))
    counts, rough = {}, []
    for tests in scanned:
        own = tests.experiment
        if (point := own.reader.analysis.point).name not in counts:
            category = category_of(model.at(point.values).score(x, fold), fold, own.cuts)
            edges = [np.arange(sets + 1), np.arange(own.cuts.shape[1] + 1) - 0.5, own.edges]
            counts[point.name] = np.histogramdd([of_set, category, events["m"]], edges)[0]
        mean = tests.sidebands.best.model.expected(tests.sidebands.best.at(0.0))
        pulls = (counts[point.name] - mean) / np.sqrt(mean)
        rough.append(np.tensordot(pulls, peaks.direction(tests, own.edges), 2))
    z = np.zeros(sets)
    for row, values in enumerate(np.transpose(rough)):
        for tests in (scanned[at] for at in np.argsort(values)[-2:] if values[at] > 2):
            seen = counts[tests.experiment.reader.analysis.point.name][row]
            fit = Envelope(tests.sidebands.models, tests.experiment.likelihood.dataset(seen))
            z[row] = max(z[row], fit.z)
    return z


def null_peaks(step: float, sets: int, folder: Path, seed: int) -> tuple[np.ndarray, ...]:
    """The global p of the whole analysis, and of further data sets. Empty if it was refused."""
    scan, scanned = peak_repetition(folder, seed, step)
    if not scan:
        return ()
    z = highest_z(folder, scanned, np.random.default_rng([seed, 1]), sets) if sets else np.empty(0)
    return np.array([scan["global_p"]]), global_p(scan, z)


def distance_to_injected_peak(folder: Path, seed: int) -> float:
    scan, _ = peak_repetition(folder, seed, 1, injected=(135, 130))
    return abs(scan["points"][scan["headline"]]["parameters"]["mX"] - 135) if scan else np.inf


def of_scanned_peaks(*, quick: bool) -> None:
    """Whole analyses have a coarse step, to be many. The further data sets have the usual one."""
    size, sets = 1 if quick else 5, 100
    fine = repeated(partial(null_peaks, 0.5, sets), range(10 * size))
    coarse = repeated(partial(null_peaks, 2, 0), range(10 * size, 80 * size))
    located = repeated(distance_to_injected_peak, range(80 * size, 85 * size))
    whole, further = [p[0] for p in fine + coarse if p], [p[1] for p in fine if p]
    print_header("Scanned peak", "Data sets", "Global p < 0.5", "< 0.1", "< 0.01")
    print_row(["Whole analyses", f"{len(whole)} of {80 * size}", *rates(whole)])
    print_row(["Further data sets", f"{len(further)} × {sets}", "", *rates(further, LEVELS[1:])])
    print(f"\n{np.sum(np.array(located) < 2)} of {5 * size} signals were found within one width.")
