"""All that `cv` does with one model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Self

import numpy as np

from hepclass.analysis.context import Analysis
from hepclass.analysis.memory_plan import fit_options, plan_fits
from hepclass.analysis.models import keys
from hepclass.analysis.models.chosen_on import chosen_on, settings_yaml
from hepclass.analysis.models.scores import require_finite
from hepclass.analysis.simulated import simulated_events
from hepclass.arrays import Floats
from hepclass.commands.cv import studies
from hepclass.commands.cv.summary import (
    BiasVariance,
    FoldResult,
    LearningCurve,
    ModelCv,
    SearchResult,
)
from hepclass.config.models import TrainedSettings
from hepclass.config.search import Values, with_values
from hepclass.data.events import Events
from hepclass.engine.output import STATE, Staging
from hepclass.learners.fit import FitOptions
from hepclass.learners.search import bias_variance
from hepclass.learners.search.cross_validate import (
    FitPool,
    Performance,
    Refit,
    evaluate_fold,
    for_fold,
    mean_and_spread,
    performance,
    scaled_to_all,
)
from hepclass.learners.search.leave_one_out import left_out_scores, pooled_performance
from hepclass.learners.search.partition import Partition
from hepclass.learners.search.trials import run_search
from hepclass.learners.search.tuning import Tuned, tuned_settings


@dataclass(frozen=True)
class ModelStudy:
    """A trained model on the bench."""

    analysis: Analysis
    name: str
    settings: TrainedSettings
    partition: Partition
    staging: Staging
    bench: FitPool

    @classmethod
    def of(
        cls,
        analysis: Analysis,
        name: str,
        settings: TrainedSettings,
        partition: Partition,
        staging: Staging,
    ) -> Self:
        features = keys.model_features(analysis, name)
        plan = plan_fits(analysis, [name], len(features))
        spectators = keys.model_spectators(analysis, name)
        events = simulated_events(analysis, features, spectators, on_disk=plan.on_disk)
        options = fit_options(analysis, fold=0, threads=1)
        options = replace(options, scratch=staging.scratch if plan.on_disk else None)
        bench = FitPool(events, options, analysis.executor, plan.width, analysis.progress)
        return cls(analysis, name, settings, partition, staging, bench)

    def result(self) -> ModelCv:
        search = self._search()
        tuned = self._tuned()
        refits = [Refit(each.settings, self.partition, fold) for fold, each in enumerate(tuned)]
        parts = {
            "search": search,
            "learning_curve": self._learning_curve(refits),
            "bias_variance": self._bias_variance(refits[0]),
        }
        return self._metrics(refits, [each.values for each in tuned]).model_copy(update=parts)

    @property
    def _journal(self) -> Path:
        return self.analysis.output.path(f"{STATE}/trials")

    def _search(self) -> SearchResult | None:
        """The search on all events, for the ranking. Nothing is quoted from it."""
        search, events = self.settings.search, self.bench.events.get()
        if search is None:
            return None
        partition, label = self.partition.only(events.trainable), f"Searching for {self.name}"
        trials = run_search(
            self.bench, self.settings, search, partition, journal=self._journal, label=label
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
            trials=[studies.trial_result(trial, search) for trial in trials],
        )

    def _tuned(self) -> list[Tuned]:
        """Each fold's settings, from a search of its own that never sees the fold."""
        folds = range(self.partition.n_folds)
        if self.settings.search is None:
            return [Tuned(self.settings, {})] * len(folds)
        tune = partial(_tune, self.settings, self.partition, self._journal)
        label = f"Searching for {self.name} within each fold"
        return list(self.bench.map(tune, folds, count=len(folds), label=label))

    def _metrics(self, refits: list[Refit], chosen: list[Values]) -> ModelCv:
        label = f"Cross-validating {self.name}"
        if self.analysis.config.cv.folds == "loo":
            score = left_out_scores(self.bench, refits, label=label)
            events, calibrated = self.bench.events.get(), not self.settings.decorrelate
            return _pooled(self.analysis, events, score, self.partition, calibrated=calibrated)
        outcomes = self.bench.map(evaluate_fold, refits, count=len(refits), label=label)
        return _by_fold([outcome.held_out for outcome in outcomes], self.partition, chosen)

    def _learning_curve(self, refits: list[Refit]) -> LearningCurve | None:
        options = self.analysis.config.cv
        if not options.learning_curve or self.settings.decorrelate:
            return None
        label = f"Learning curve of {self.name}"
        return studies.learning_curve(
            self.bench, refits, options.learning_curve_points, label=label
        )

    def _bias_variance(self, refit: Refit) -> BiasVariance | None:
        options = self.analysis.config.cv
        if not options.bias_variance or self.settings.decorrelate:
            return None
        label = f"Retraining {self.name} on bootstrap replicas"
        parts = bias_variance.measure(self.bench, refit, options.bootstraps, label=label)
        return BiasVariance(bootstraps=options.bootstraps, **parts._asdict())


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
    """A score from the files is judged on the same folds, with nothing to fit."""
    (spectator,) = keys.model_spectators(analysis, name)
    events = simulated_events(analysis, spectators=[spectator]).get()
    score = events.spectators[spectator]
    require_finite(analysis, name, score[partition.used])
    if analysis.config.cv.folds == "loo":
        return _pooled(analysis, events, score, partition, calibrated=False)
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
    return ModelCv.model_validate({**studies.averages(*mean_and_spread(folds)), "folds": results})


def _pooled(
    analysis: Analysis, events: Events, score: Floats, partition: Partition, *, calibrated: bool
) -> ModelCv:
    rows = np.flatnonzero(partition.used)
    mean, spread = pooled_performance(
        scaled_to_all(events, rows), score[rows], calibrated=calibrated, seed=analysis.config.seed
    )
    return ModelCv.model_validate(studies.averages(mean, spread))
