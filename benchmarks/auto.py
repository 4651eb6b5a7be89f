"""The AUC of `auto` beside XGBoost's, on the same folds.

python -m benchmarks.auto [FOLDER WITH THE PUBLIC DATA]
"""

import sys
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import xgboost
from threadpoolctl import threadpool_limits

from benchmarks.generators import Generated, edges, smooth
from benchmarks.processes import HEPCLASS, fresh_folder, print_header, print_row, timed
from hepclass.arrays import Floats
from hepclass.config.models import AutoSettings
from hepclass.data.events import Events, SampleInfo
from hepclass.data.store import load_events
from hepclass.engine.executor import thread_map
from hepclass.engine.resources import default_threads
from hepclass.folds import FoldRule, Parts, mix
from hepclass.learners.fit import FitOptions, fit_fold
from hepclass.learners.weights import balanced_weights
from hepclass.metrics.roc import auc

REPOSITORY = Path(__file__).parent.parent
RULE = FoldRule()
DEFAULT = {"n_estimators": 100}
TUNED = {"n_estimators": 400, "learning_rate": 0.03, "max_depth": 6, "min_child_weight": 3}
TUNED |= {"subsample": 0.7, "colsample_bytree": 0.7}
USUAL = {"n_estimators": 400, "learning_rate": 0.1, "max_depth": 6}

Scorer = Callable[[Events, Parts], Floats]


def by_auto(settings: AutoSettings, events: Events, parts: Parts) -> Floats:
    rows = np.flatnonzero(parts.train), np.flatnonzero(parts.validation)
    fit = fit_fold(settings, events, *rows, options=FitOptions(seed=1, refit=True))
    return fit.scorer.score(events.features[parts.test])


def by_xgboost(parameters: Mapping[str, float], events: Events, parts: Parts) -> Floats:
    """Trained on all four other folds, with balanced magnitudes for weights."""
    label = events.signal[~parts.test].astype(int)
    weight = balanced_weights(np.abs(events.weight[~parts.test]), label)
    model = xgboost.XGBClassifier(n_jobs=1, **parameters)
    model.fit(events.features[~parts.test], label, sample_weight=weight)
    return np.asarray(model.predict(events.features[parts.test], output_margin=True), np.float64)


def measured(scorer: Scorer, events: Events) -> tuple[float, float]:
    """The pooled out-of-fold AUC, and CPU seconds a fold."""
    folds = [RULE.parts(k, events.fold, events.validation) for k in range(RULE.n_folds)]
    start, score = time.process_time(), np.empty(len(events))
    scored = thread_map(partial(scorer, events), folds, default_threads())
    for parts, values in zip(folds, scored, strict=True):
        score[parts.test] = values
    return auc(score, events.signal, events.weight), (time.process_time() - start) / len(folds)


def public(data: Path) -> Iterator[tuple[str, Events]]:
    for name in ("magic", "uci_higgs", "higgsml", "atlas_monoz"):
        with fresh_folder() as folder:
            config = REPOSITORY / "configs" / f"{name}.yaml"
            timed(HEPCLASS, "split", config, "-o", folder, "--set", f"data.dir={data / name}")
            yield name, load_events(Path(folder) / "split" / "events.parquet")


def as_events(made: Generated) -> Events:
    n, width = made.features.shape
    identity = mix(np.arange(n, dtype=np.uint64))
    fold = RULE.fold_of(identity)
    return Events(
        samples=(SampleInfo("b", "background", "b"), SampleInfo("s", "signal", "s")),
        feature_names=tuple(f"x{column}" for column in range(width)),
        features=made.features,
        spectators={},
        sample=made.signal.astype(np.int16),
        weight=np.ones(n),
        identity=identity,
        fold=fold,
        validation=RULE.validation_of(identity, fold),
        trainable=np.ones(n, bool),
    )


def small_samples() -> Iterator[tuple[str, Events]]:
    random = np.random.default_rng(0)
    for generator in (smooth, edges):
        events = as_events(generator(40_000, 14, problem=3))
        yield generator.__name__, events
        noise = random.lognormal(0, 1, len(events)) * random.choice([1, -1], 40_000, p=[0.85, 0.15])
        yield f"{generator.__name__}, wild signed weights", replace(events, weight=noise)


def main() -> None:
    data = Path(sys.argv[1]) if sys.argv[1:] else REPOSITORY.parent / "shared" / "data"
    auto, fast = (partial(by_auto, AutoSettings(effort=effort)) for effort in ("default", "fast"))
    print_header("Sample", "XGBoost, defaults", "XGBoost, tuned", "auto")
    for name, events in [*(public(data.absolute()) if data.is_dir() else ()), *small_samples()]:
        scorers = (partial(by_xgboost, DEFAULT), partial(by_xgboost, TUNED), auto)
        print_row([name, *(f"{measured(scorer, events)[0]:.4f}" for scorer in scorers)])

    print_header("1,000,000 × 28", "Model", "AUC", "Gap closed", "CPU seconds a fold")
    for generator in (smooth, edges):
        made = generator(1_000_000)
        events = as_events(made)
        best = auc(made.log_ratio, events.signal, events.weight)
        models = {"XGBoost 400 × 6": partial(by_xgboost, USUAL), "auto, fast": fast, "auto": auto}
        results = {name: measured(scorer, events) for name, scorer in models.items()}
        peer = results["XGBoost 400 × 6"][0]
        for name, (area, seconds) in results.items():
            closed = (area - peer) / (best - peer)
            print_row([generator.__name__, name, f"{area:.4f}", f"{closed:.0%}", f"{seconds:.1f}"])
        print_row([generator.__name__, "optimum", f"{best:.4f}", "100%", ""])


if __name__ == "__main__":
    with threadpool_limits(1, user_api="blas"):
        main()
