"""The reference of the overtraining check: a strongly regularised model on the same events."""

from dataclasses import replace
from functools import partial

import numpy as np

from hepclass.arrays import Floats
from hepclass.commands.validate.study import Study, Subset
from hepclass.config.models import ModelSettings
from hepclass.config.tree_models import ForestSettings, XGBoostSettings
from hepclass.engine.summary import Result
from hepclass.errors import InputError
from hepclass.learners.weights import classes_of
from hepclass.metrics.roc import difference

# Folds are added until the comparison is this many errors away from the tolerance.
_DECISIVE_ERRORS = 2.5
_MOST_FOLDS = 5


class ReferenceModel(Result):
    """A regularised model on the same features. If it tests better, a gap does harm."""

    model: str
    folds: int
    train_auc: float
    test_auc: float
    advantage: float
    """Its test AUC minus the model's, on the same events."""
    advantage_error: float


def compare_with_reference(study: Study, tests: dict[int, Subset]) -> ReferenceModel | None:
    """The reference against a model on some folds' test events; None if it cannot learn."""
    reference, folds = None, list(tests)[:_MOST_FOLDS]
    for count in range(1, len(folds) + 1):
        try:
            reference = _compare(study, {fold: tests[fold] for fold in folds[:count]})
        except InputError:
            break
        if abs(beyond_tolerance(study, reference)) > _DECISIVE_ERRORS * reference.advantage_error:
            break
    return reference


def _compare(study: Study, tests: dict[int, Subset]) -> ReferenceModel:
    settings = _regularised(study.settings)
    inputs = (study.events.feature_names, settings.model_dump_json())  # Models may share a fit.
    fitted = [
        study.simulation.once((inputs, fold), partial(_fit, study, settings, fold, test))
        for fold, test in tests.items()
    ]
    test = study.simulation.joined(list(tests.values()))
    own = test.area(np.concatenate([score for _, score in fitted]))
    advantage = difference(own, test.area(study.score[test.rows]), test.event)
    return ReferenceModel(
        model="coarser forest" if isinstance(study.settings, ForestSettings) else "shallow BDT",
        folds=len(tests),
        train_auc=float(np.mean([auc for auc, _ in fitted])),
        test_auc=own.value,
        advantage=advantage.value,
        advantage_error=advantage.error,
    )


def _fit(study: Study, settings: ModelSettings, fold: int, test: Subset) -> tuple[float, Floats]:
    """The reference's AUC on its training events, and its scores for the test events."""
    from hepclass.analysis.memory_plan import fit_options
    from hepclass.learners.fit import fit_fold  # Slow to import, and rarely needed.

    simulation, events, parts = study.simulation, study.events, study.parts(fold)
    label = classes_of(events.samples, multiclass=True).of_sample[events.sample]
    pool = parts.train | parts.validation
    groups = [pool & (label == each) for each in np.unique(label)]
    drawn = simulation.draw_groups(groups, "reference", simulation.settings.max_events // 2)
    features = events.features[drawn.rows]
    chosen = replace(events.take(drawn.rows), features=features, weight=drawn.weight)
    train, validation = (np.flatnonzero(part[drawn.rows]) for part in parts[:2])
    options = fit_options(simulation.analysis, fold, simulation.threads)
    options = replace(options, seed=simulation.analysis.config.seed, refit=False)
    scorer = fit_fold(settings, chosen, train, validation, options=options).scorer
    seen = simulation.of_rows(drawn.rows[train], drawn.weight[train])
    on_train, on_test = (
        scorer.score(events.features[rows], study.spectator(rows), threads=simulation.threads)
        for rows in (seen.rows, test.rows)
    )
    return seen.area(on_train).value, on_test


def _regularised(settings: ModelSettings) -> ModelSettings:
    if isinstance(settings, ForestSettings):
        # A forest always has a large gap, and boosting may beat it for other reasons.
        trees = min(settings.n_estimators, 50)
        return settings.model_copy(update={"min_samples_leaf": 0.01, "n_estimators": trees})
    return XGBoostSettings(
        max_depth=4,
        learning_rate=0.2,
        n_estimators=120,
        early_stopping_rounds=10,
        subsample=0.7,
        reg_lambda=20,
        max_bin=64,
        categorical=settings.categorical,
        features=settings.features,
        decorrelate=settings.decorrelate,
        per_bin=settings.per_bin,
    )


def beyond_tolerance(study: Study, reference: ReferenceModel) -> float:
    """By how much the reference's advantage exceeds what is harmless."""
    tolerance = study.simulation.settings.tolerance.overtraining
    return reference.advantage - tolerance * abs(1 - reference.test_auc)
