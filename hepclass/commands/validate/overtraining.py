"""Each fold's model on its own training and test events: is there a gap, and does it do harm?

Pooling the folds first would hide any gap, since each event then counts on both sides.
"""

import math
from typing import NamedTuple

import numpy as np

from hepclass.arrays import Floats
from hepclass.commands.validate import plots
from hepclass.commands.validate.reference import References, beyond_tolerance
from hepclass.commands.validate.study import Drawn, Outcome, Study, passed, skipped, warned
from hepclass.commands.validate.summary import Check, FoldComparison, Overtraining, ReferenceModel
from hepclass.metrics.effects import one_sided_p, smallest_p
from hepclass.metrics.ks import ks_test
from hepclass.metrics.roc import area

_FEWEST_TRAINING_EVENTS = 4000


class _Fold(NamedTuple):
    comparison: FoldComparison
    train: Drawn
    train_score: Floats
    test: Drawn


class _Harm(NamedTuple):
    """The finding that a model is overtrained, whether or not the config lets that fail."""

    words: str


def check_overtraining(
    study: Study, references: References, loss_rise: float
) -> Outcome[Overtraining | None]:
    """`loss_rise` is how far the kept iteration's validation loss lies above its minimum."""
    simulation = study.simulation
    folds = [fold for index in range(len(study.model.folds)) if (fold := _compare(study, index))]
    if not folds:
        test = simulation.draw(simulation.tested, "scores")
        panel = plots.score_panel(study.model.name, _shapes(test, study.score[test.rows]))
        reason = (
            "No fold has both classes among its test events."
            if study.model.folds
            else "Nothing is known of how this score was trained."
        )
        return Outcome(skipped(reason), None, [panel])
    test = simulation.joined([fold.test for fold in folds])
    train = simulation.joined([fold.train for fold in folds])
    result = _combined([fold.comparison for fold in folds], test.area(study.score[test.rows]).value)
    reference = None
    if (verdict := _without_reference(study, result, loss_rise)) is None:
        reference = references.compare(study, {fold.comparison.fold: fold.test for fold in folds})
        verdict = _with_reference(study, result, reference)
    overtrained = isinstance(verdict, _Harm)
    check = (
        simulation.problem("overtraining", verdict.words) if isinstance(verdict, _Harm) else verdict
    )
    result = result.model_copy(update={"reference": reference, "overtrained": overtrained})
    panel = plots.score_panel(
        study.model.name,
        _shapes(test, study.score[test.rows]),
        _shapes(train, np.concatenate([fold.train_score for fold in folds])),
        result,
    )
    return Outcome(check, result, [panel])


def _shapes(drawn: Drawn, score: Floats) -> plots.Scores:
    return plots.Scores(score, drawn.signal, drawn.weight, drawn.event)


def _compare(study: Study, fold: int) -> _Fold | None:
    simulation, parts = study.simulation, study.parts(fold)
    seen = parts.train | parts.validation if study.records[fold].refitted else parts.train
    size = max(simulation.settings.max_events // len(study.records), _FEWEST_TRAINING_EVENTS)
    train = simulation.draw(seen, f"train {fold}", size)
    test = simulation.draw(parts.test, f"test {fold}", 2 * size)
    if not (train.has_both_classes and test.has_both_classes):
        return None
    train_score = study.model.folds[fold].score(
        study.events.features[train.rows], study.spectator(train.rows), threads=simulation.threads
    )
    on_train, on_test = train.ranked(train_score), test.ranked(study.score[test.rows])
    train_area = area(*on_train, size=len(train.rows), event=train.event)
    test_area = area(*on_test, size=len(test.rows), event=test.event)
    comparison = FoldComparison(
        fold=fold,
        train_auc=train_area.value,
        train_auc_error=train_area.error,
        test_auc=test_area.value,
        test_auc_error=test_area.error,
        ks_p_signal=ks_test(on_train[0], on_test[0]).p,
        ks_p_background=ks_test(on_train[1], on_test[1]).p,
    )
    return _Fold(comparison, train, train_score, test)


def _combined(folds: list[FoldComparison], pooled_test_auc: float) -> Overtraining:
    train = float(np.mean([fold.train_auc for fold in folds]))
    test = float(np.mean([fold.test_auc for fold in folds]))
    # The folds' test events are independent, while their training events are mostly the same.
    train_error = float(np.mean([fold.train_auc_error for fold in folds]))
    return Overtraining(
        train_auc=train,
        test_auc=test,
        gap=train - test,
        gap_error=math.hypot(train_error, _test_error(folds)),
        ks_p_signal=smallest_p([fold.ks_p_signal for fold in folds]),
        ks_p_background=smallest_p([fold.ks_p_background for fold in folds]),
        pooled_test_auc=pooled_test_auc,
        folds=folds,
    )


def _test_error(folds: list[FoldComparison]) -> float:
    return math.hypot(*(fold.test_auc_error for fold in folds)) / len(folds)


def _aucs(result: Overtraining) -> str:
    return f"AUC {result.train_auc:.4f} on training and {result.test_auc:.4f} on test events"


def _without_reference(
    study: Study, result: Overtraining, loss_rise: float
) -> Check | _Harm | None:
    """The verdict, unless it takes a second model to tell."""
    settings = study.simulation.settings
    p_values = [result.ks_p_signal, result.ks_p_background]
    if smallest_p([*p_values, one_sided_p(result.gap, result.gap_error)]) >= settings.alpha:
        return passed(f"No significant gap: {_aucs(result)}.")
    if result.gap <= settings.tolerance.overtraining * abs(1 - result.test_auc):
        return passed(f"A harmless gap, significant but small: {_aucs(result)}.")
    if one_sided_p(result.test_auc - 0.5, _test_error(result.folds)) >= settings.alpha:
        return _Harm(
            f"Overtrained: {_aucs(result)}, no better than chance. It has learnt only noise.",
        )
    if loss_rise > settings.tolerance.loss:
        return _Harm(
            f"Overtrained: {_aucs(result)}, and the validation loss ends {loss_rise:.0%} above "
            "its minimum. Stop the training earlier.",
        )
    return None


def _with_reference(
    study: Study, result: Overtraining, reference: ReferenceModel | None
) -> Check | _Harm:
    """A model is worse for its gap if one that fits the training events less well tests better."""
    settings = study.simulation.settings
    if reference is None:
        return warned(f"A gap, and no second model could be trained to judge it: {_aucs(result)}.")
    if beyond_tolerance(study, reference) <= 0:
        better = "little better" if reference.advantage > 0 else "no better"
        return passed(f"A harmless gap: {_aucs(result)}. A {reference.model} tests {better}.")
    if result.train_auc < reference.train_auc:
        return passed(
            f"The gap is not its limit: {_aucs(result)}. A {reference.model} beats it on both."
        )
    behind = (
        f"{reference.advantage:.4f} ± {reference.advantage_error:.4f} behind a {reference.model}"
    )
    if one_sided_p(reference.advantage, reference.advantage_error) >= settings.alpha:
        return warned(f"A gap that may do harm: {_aucs(result)}, which is {behind}.")
    return _Harm(
        f"Overtrained: {_aucs(result)}, which is {behind}. Prune or regularise it.",
    )
