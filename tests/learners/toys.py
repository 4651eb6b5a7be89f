"""Events with known answers, and short ways to fit them."""

import numpy as np
from pydantic import TypeAdapter

from hepclass.config.models import ModelSettings
from hepclass.data.events import Events, SampleInfo
from hepclass.folds import mix
from hepclass.learners.fit import FitOptions, fit_fold
from hepclass.learners.task import Task
from hepclass.learners.weights import classes_of, training_part, validation_part
from hepclass.metrics.roc import auc

TWO_SAMPLES = (SampleInfo("b", "background", "b"), SampleInfo("s", "signal", "s"))
_SETTINGS = TypeAdapter(ModelSettings)

# Every type that trains, with settings that keep the suite quick.
QUICK = {
    "auto": {"effort": "fast"},
    "xgboost": {"n_estimators": 40, "max_depth": 3, "learning_rate": 0.2},
    "fisher": {},
    "logistic": {},
    "linear": {"max_iter": 10},
    "mlp": {"hidden_layer_sizes": [16], "max_iter": 15, "dropout": 0.1},
    "svm": {},
    "knn": {},
    "tree": {},
    "bagging": {"n_estimators": 8, "min_samples_leaf": 30},
    "random_forest": {"n_estimators": 12, "min_samples_leaf": 20},
    "adaboost": {"n_estimators": 15, "max_depth": 2, "subsample": 0.8},
    "gradient_boosting": {"n_estimators": 12, "learning_rate": 0.4, "subsample": 0.8},
    "blend": {"members": [{"type": "fisher"}, {"type": "xgboost", "n_estimators": 20}]},
}


def settings(kind, **given):
    return _SETTINGS.validate_python({"type": kind, **given})


def events_of(x, sample, weight=None, *, samples=TWO_SAMPLES, spectators=None):
    n = len(x)
    return Events(
        samples=samples,
        feature_names=tuple(f"x{i}" for i in range(x.shape[1])),
        features=np.asarray(x, np.float32),
        spectators=spectators or {},
        sample=np.asarray(sample, np.int16),
        weight=np.ones(n) if weight is None else np.asarray(weight, float),
        identity=mix(np.arange(n, dtype=np.uint64)),
        fold=np.zeros(n, np.int16),
        validation=np.arange(n) % 4 == 3,
        trainable=np.ones(n, bool),
    )


def gaussians(n, *, seed=0, shift=(1.2, 0.6, 0), share=0.4):
    """Unit Gaussians. With the default shift the best AUC is Φ(|shift|/√2) = 0.829."""
    random = np.random.default_rng(seed)
    signal = random.random(n) < share
    x = random.normal(size=(n, len(shift))) + np.outer(signal, shift)
    return events_of(x, signal, random.uniform(0.5, 1.5, n))


def fit(kind, events, *, seed=1, threads=1, refit=False, balance="classes", scratch=None, **given):
    options = FitOptions(seed=seed, threads=threads, refit=refit, balance=balance, scratch=scratch)
    rows = np.flatnonzero(~events.validation), np.flatnonzero(events.validation)
    return fit_fold(settings(kind, **given), events, *rows, options=options)


def quick_fit(kind, events, **given):
    return fit(kind, events, **QUICK[kind] | given)


def task_of(events):
    classes = classes_of(events.samples, multiclass=True)
    return Task(
        train=training_part(events, np.flatnonzero(~events.validation), classes, "classes"),
        validation=validation_part(events, np.flatnonzero(events.validation), classes, "classes"),
        names=events.feature_names,
        signal_classes=classes.signal,
        identity=events.identity,
        seed=1,
        threads=1,
        refit=False,
        scratch=None,
    )


def area(fitted, events):
    return auc(fitted.scorer.score(events.features), events.signal, events.weight)


TRAIN = gaussians(2400)


TEST = gaussians(6000, seed=1)


CENTRES, YIELDS = np.array([[0, 0], [2, 0], [0, 2]]), np.array([0.01, 9, 1])


def three_classes(n, seed):
    random = np.random.default_rng(seed)
    sample = random.integers(3, size=n)
    x = random.normal(size=(n, 2)) + CENTRES[sample]
    return events_of(x, sample, YIELDS[sample], samples=CLASSES)


CLASSES = (
    SampleInfo("h", "signal", "h"),
    SampleInfo("z", "background", "z", "Z"),
    SampleInfo("t", "background", "t", "top"),
)
