"""The tables of `cv`."""

import json
from collections.abc import Iterator
from dataclasses import replace

from hepclass.commands.cv.summary import Averages, CvSummary, LearningCurve, ModelCv, SearchResult
from hepclass.config.search import Metric, Values
from hepclass.render.table import Cell, Item, Measured, Note, Number, Table

METRIC_TITLES: dict[Metric, str] = {
    "auc": "AUC",
    "log_loss": "Log-loss",
    "error": "Error",
    "expected_z": "Expected Z",
}
_TRIALS_SHOWN = 10
_VERDICTS = {True: "would help", False: "would hardly help", None: "may or may not help"}


def view(summary: CvSummary) -> list[Item]:
    items: list[Item] = [_overview(summary)]
    for name, model in summary.models.items():
        if model.folds:
            items.append(_folds(name, model, detail=len(summary.models) > 1))
        if model.search:
            items += _search(name, model.search)
        if model.learning_curve:
            items += _learning_curve(name, model.learning_curve)
    if any(model.bias_variance for model in summary.models.values()):
        items.append(_bias_variance(summary))
    return items


def setting_text(value: object) -> str:
    """A setting's value as it is written in a config."""
    return value if isinstance(value, str) else json.dumps(value)


def _setting_cells(values: Values) -> list[Cell]:
    return [
        value if isinstance(value, int | float) else setting_text(value)
        for value in values.values()
    ]


def _measured(averages: Averages | None) -> list[Cell]:
    return [Measured(*averages.of(metric)) if averages else None for metric in METRIC_TITLES]


def _overview(summary: CvSummary) -> Table:
    if summary.leave_one_out:
        title, caption = "Leave-one-out", "Metrics of the pooled scores ± their bootstrap errors."
    else:
        title, caption = f"{summary.n_folds}-fold", "Mean ± standard deviation over folds."
    caption += " Log-loss and error weigh both classes equally."
    caption += " Z is for all signals together, and has MC statistics only"
    caption += "." if summary.leave_one_out else ", those of one fold: it is for comparing models."
    if summary.test_part_excluded:
        caption += " The split's test part is left out."
    if any(model.search for model in summary.models.values()):
        caption += " Searches are repeated inside each fold, so they do not bias these numbers."
    return Table(
        f"{title} cross-validation on {summary.events} events",
        ["Model", *METRIC_TITLES.values()],
        [[name, *_measured(model)] for name, model in summary.models.items()],
        caption,
        name="metrics",
    )


def _folds(name: str, model: ModelCv, *, detail: bool) -> Table:
    return Table(
        f"Folds of {name}",
        ["Fold", "Events", *METRIC_TITLES.values(), *model.folds[0].chosen],
        [
            [
                index,
                fold.events,
                *(Number(getattr(fold, metric), ".4f") for metric in METRIC_TITLES),
                *_setting_cells(fold.chosen),
            ]
            for index, fold in enumerate(model.folds)
        ],
        name=f"{name}_folds",
        detail=detail,
    )


def _search(name: str, search: SearchResult) -> Iterator[Item]:
    trials = Table(
        f"Search for {name}: {len(search.trials)} trials ({search.method}), "
        f"ranked by {METRIC_TITLES[search.metric]}",
        ["Rank", *search.best, *METRIC_TITLES.values()],
        [
            [rank, *_setting_cells(trial.values), *_measured(trial.result)]
            for rank, trial in enumerate(search.trials, start=1)
        ],
        "The best trial's metrics are biased by its selection: quote the cross-validation above. "
        f"The best settings are in {search.best_file}.",
        name=f"{name}_trials",
    )
    if len(trials.rows) > _TRIALS_SHOWN:
        yield replace(trials, rows=trials.rows[:_TRIALS_SHOWN], name=None)
        trials = replace(trials, title=f"All trials of {name}", detail=True)
    yield trials


def training_advice(name: str, curve: LearningCurve) -> str:
    gain = f"{curve.auc_gain:.5f} ± {curve.auc_gain_error:.5f}"
    verdict = _VERDICTS[curve.more_simulation_helps]
    return (
        f"More simulation {verdict} the training of {name}: twice the events should raise the "
        f"AUC by {gain} and lower the error by {curve.error_drop:.4f}."
    )


def _learning_curve(name: str, curve: LearningCurve) -> Iterator[Item]:
    yield Table(
        f"Learning curve of {name}",
        ["Training events", "Training error", "Held-out error", "Held-out AUC"],
        [
            [
                round(point.events),
                Number(point.training.error, ".4f"),
                Measured(*point.of("error")),
                Measured(*point.of("auc")),
            ]
            for point in curve.points
        ],
        name=f"{name}_learning_curve",
    )
    yield Note(f"{training_advice(name, curve)} The fit may need more events for its own reasons.")
    yield Note(
        f"For a single split of the {curve.events} events, train and validate on "
        f"{curve.train_fraction:.0%} and test on {1 - curve.train_fraction:.0%}: that minimises "
        f"ε(N_train) + 1.96·√(ε(1−ε)/N_test), at {curve.error_bound:.4f}. "
        "Folds are even better, since they test on every event."
    )


def _bias_variance(summary: CvSummary) -> Table:
    return Table(
        "Bias and variance of the score",
        ["Model", "Squared error", "Bias² + noise", "Variance", "Variance share", "Retrainings"],
        [
            [
                name,
                parts.squared_error,
                parts.bias_and_noise,
                parts.variance,
                Number(parts.variance / (parts.squared_error or 1), ".1%"),
                parts.bootstraps,
            ]
            for name, model in summary.models.items()
            if (parts := model.bias_variance)
        ],
        "From bootstrap retrainings, on the first fold. The noise is the same for all models on "
        "the same features, so differences in that column are differences in bias².",
        name="bias_variance",
    )
