"""Cross-validating one model, with its search, learning curve and bias–variance decomposition."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from hepclass.analysis.context import Analysis
from hepclass.analysis.memory_plan import fit_options, plan_fits
from hepclass.analysis.models import keys
from hepclass.analysis.models.chosen_on import chosen_on, settings_yaml
from hepclass.analysis.models.scores import require_finite
from hepclass.analysis.simulated import simulated_events
from hepclass.commands.cv.bias_variance import bias_and_variance
from hepclass.commands.cv.learning_curve import curve_point, learning_curve
from hepclass.commands.cv.leave_one_out import left_out_scores, pooled_performance
from hepclass.commands.cv.summary import FoldResult, ModelCv, SearchResult, TrialResult
from hepclass.config.models import TrainedSettings
from hepclass.config.points import Point
from hepclass.config.search import Values, with_values
from hepclass.data.events import Events
from hepclass.engine.executor import Lazy
from hepclass.engine.output import STATE, Staging
from hepclass.learners.fit import FitOptions
from hepclass.learners.parameters import with_parameters
from hepclass.learners.search.cross_validate import (
    FitPool,
    Performance,
    Refit,
    averages,
    evaluate_fold,
    for_fold,
    performance,
    scaled_to_all,
)
from hepclass.learners.search.partition import Partition
from hepclass.learners.search.trials import Trial, Tuned, run_search, tuned_settings


def _with_parameters(events: Lazy[Events], points: list[Point]) -> Events:
    return with_parameters(events.get(), points)


class CrossValidation:
    """Cross-validates one model that has to be trained."""

    def __init__(
        self,
        analysis: Analysis,
        name: str,
        settings: TrainedSettings,
        partition: Partition,
        staging: Staging,
    ) -> None:
        self.analysis, self.name, self.settings = analysis, name, settings
        self.partition, self.staging = partition, staging
        self.journal = analysis.output.path(f"{STATE}/trials")
        features = keys.model_features(analysis, name)
        plan = plan_fits(analysis, [name], len(features))
        spectators = keys.model_spectators(analysis, name)
        events = simulated_events(analysis, features, spectators, on_disk=plan.on_disk)
        events = Lazy(partial(_with_parameters, events, analysis.config.data.points))
        options = fit_options(analysis, fold=0, threads=1)
        options = replace(options, scratch=staging.scratch if plan.on_disk else None)
        self.pool = FitPool(events, options, analysis.executor, plan.width, analysis.progress)

    def result(self) -> ModelCv:
        asked, calibrated = self.analysis.config.cv, not self.settings.decorrelate
        studied: dict[str, object] = {"search": self._search()}
        tuned = self._tuned()
        refits = [Refit(each.settings, self.partition, fold) for fold, each in enumerate(tuned)]
        if asked.learning_curve and calibrated:
            points, label = asked.learning_curve_points, f"Learning curve of {self.name}"
            studied["learning_curve"] = learning_curve(self.pool, refits, points, label)
        if asked.bias_variance and calibrated:
            count, label = asked.bootstraps, f"Retraining {self.name} on bootstrap replicas"
            studied["bias_variance"] = bias_and_variance(self.pool, refits[0], count, label)
        return self._metrics(refits, [each.values for each in tuned]).model_copy(update=studied)

    def _search(self) -> SearchResult | None:
        """The search on all events. It only ranks the trials: no quoted metric comes from it."""
        search, events = self.settings.search, self.pool.events.get()
        if search is None:
            return None
        partition, label = self.partition.only(events.trainable), f"Searching for {self.name}"
        trials = run_search(
            self.pool, self.settings, search, partition, journal=self.journal, label=label
        )
        chosen = chosen_on(events, np.flatnonzero(partition.used))
        best, file = with_values(self.settings, trials[0].values), f"cv/{self.name}.best.yaml"
        self.staging.write_text(file, settings_yaml(self.name, best, chosen))
        return SearchResult(
            method=search.method,
            metric=search.metric,
            events=chosen.events,
            best=trials[0].values,
            best_file=file,
            trials=[_trial_result(trial) for trial in trials],
        )

    def _tuned(self) -> list[Tuned]:
        """Each fold's settings, from a separate search without that fold."""
        folds = range(self.partition.n_folds)
        if self.settings.search is None:
            return [Tuned(self.settings, {})] * len(folds)
        tune = partial(_tune, self.settings, self.partition, self.journal)
        return self.pool.map(tune, folds, f"Searching for {self.name} within each fold")

    def _metrics(self, refits: list[Refit], chosen: list[Values]) -> ModelCv:
        label = f"Cross-validating {self.name}"
        if self.analysis.config.cv.folds == "loo":
            score = left_out_scores(self.pool, refits, label)
            events, calibrated = self.pool.events.get(), not self.settings.decorrelate
            used, seed = self.partition.used, self.analysis.config.seed
            return pooled_performance(events, score, used, seed, calibrated=calibrated)
        outcomes = self.pool.map(evaluate_fold, refits, label)
        return _by_fold([outcome.held_out for outcome in outcomes], self.partition, chosen)


def _trial_result(trial: Trial) -> TrialResult:
    fitted = [outcome.coefficients for outcome in trial.outcomes if len(trial.values) == 1]
    names = dict.fromkeys(name for each in fitted for name in each)
    means = {name: sum(each.get(name, 0) for each in fitted) / len(fitted) for name in names}
    return TrialResult(
        number=trial.number,
        values=trial.values,
        result=None if trial.failure else curve_point(trial.outcomes),
        failure=trial.failure,
        coefficients=means,
    )


def _tune(
    settings: TrainedSettings,
    partition: Partition,
    journal: Path,
    events: Events,
    options: FitOptions,
    fold: int,
) -> Tuned:
    train, validation, _ = partition.rows(events, fold)
    own = for_fold(options, fold)
    return tuned_settings(settings, events, train, validation, options=own, journal=journal)


def evaluate_column(analysis: Analysis, name: str, partition: Partition) -> ModelCv:
    """Evaluates a score that is read from the files, on the same folds as the other models."""
    (spectator,) = keys.model_spectators(analysis, name)
    stored = simulated_events(analysis, spectators=[spectator])
    events = _with_parameters(stored, analysis.config.data.points)
    score = events.spectators[spectator]
    require_finite(analysis, name, score[partition.used])
    if analysis.config.cv.folds == "loo":
        seed = analysis.config.seed
        return pooled_performance(events, score, partition.used, seed, calibrated=False)
    tests = [partition.rows(events, fold).test for fold in range(partition.n_folds)]
    folds = [
        performance(scaled_to_all(events, rows), score[rows], calibrated=False) for rows in tests
    ]
    return _by_fold(folds, partition, [{}] * len(folds))


def _by_fold(folds: Sequence[Performance], partition: Partition, chosen: list[Values]) -> ModelCv:
    sizes = np.bincount(partition.fold[partition.used], minlength=len(folds)).tolist()
    results = [
        FoldResult.model_validate({**metrics, "events": size, "chosen": values})
        for metrics, size, values in zip(folds, sizes, chosen, strict=True)
    ]
    return ModelCv.model_validate({**averages(folds), "folds": results})
