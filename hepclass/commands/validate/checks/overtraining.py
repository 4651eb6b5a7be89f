"""Each fold's model on its own training and test events: is there a gap, and does it do harm?

Pooling the folds first would hide any gap, since each event then counts on both sides.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hepclass.arrays import Floats
from hepclass.commands.validate.check import (
    Check,
    CheckResult,
    Outcome,
    failed,
    passed,
    skipped,
    warned,
)
from hepclass.commands.validate.checks import loss
from hepclass.commands.validate.plots import centres, one_figure, unit_area
from hepclass.commands.validate.reference import (
    ReferenceModel,
    beyond_tolerance,
    compare_with_reference,
)
from hepclass.commands.validate.study import Study, Subset
from hepclass.engine.summary import Result
from hepclass.metrics.effects import one_sided_p, smallest_p
from hepclass.metrics.histograms import even_edges
from hepclass.metrics.ks import ks_test
from hepclass.metrics.roc import area
from hepclass.render.figure import (
    Axis,
    Histogram,
    Layer,
    Panel,
    Points,
)
from hepclass.render.table import Cell, Measured, Number, Table

_FEWEST_TRAINING_EVENTS = 4000
_LOOKS_SMALL = 0.05


class FoldComparison(Result):
    """One fold's model on its own training and test events."""

    fold: int
    train_auc: float
    train_auc_error: float
    test_auc: float
    test_auc_error: float
    ks_p_signal: float
    ks_p_background: float


class Overtraining(Result):
    """AUCs are means over the folds, and each p is min(1, k·min p)."""

    train_auc: float
    test_auc: float
    gap: float
    gap_error: float
    ks_p_signal: float
    ks_p_background: float
    pooled_test_auc: float
    folds: list[FoldComparison]
    reference: ReferenceModel | None = None
    overtrained: bool = False


class _Fold(NamedTuple):
    comparison: FoldComparison
    train: Subset
    train_score: Floats
    test: Subset


def measure(study: Study) -> Outcome[Overtraining | None]:
    simulation = study.simulation
    folds = [fold for index in range(len(study.model.folds)) if (fold := _compare(study, index))]
    if not folds:
        reason = (
            "No fold has both classes among its test events."
            if study.model.folds
            else "Nothing is known of how this score was trained."
        )
        panel = _panel(study, simulation.draw(simulation.tested, "scores"))
        return Outcome(skipped(reason), None, [panel])
    test = simulation.joined([fold.test for fold in folds])
    result = _combined([fold.comparison for fold in folds], test.area(study.score[test.rows]).value)
    reference = None
    if (check := _without_reference(study, result)) is None:
        reference = compare_with_reference(
            study, {each.comparison.fold: each.test for each in folds}
        )
        check = _with_reference(study, result, reference)
    found = {"reference": reference, "overtrained": check.status == "fail"}
    notes = [
        f"KS p, {role}: {'< 0.001' if p < 1e-3 else format(p, '.2g')}"
        for role, p in (("signal", result.ks_p_signal), ("background", result.ks_p_background))
    ]
    panel = replace(_panel(study, test, folds), notes=notes)
    return Outcome(check, result.model_copy(update=found), [panel])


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
    text = f"AUC {result.train_auc:.4f} on training and {result.test_auc:.4f} on test events"
    return text + " (negative weights allow more than 1)" * (
        max(result.train_auc, result.test_auc) > 1
    )


def _without_reference(study: Study, result: Overtraining) -> CheckResult | None:
    """The verdict, or None if the reference model is needed to decide."""
    settings = study.simulation.settings
    p_values = [result.ks_p_signal, result.ks_p_background]
    if smallest_p([*p_values, one_sided_p(result.gap, result.gap_error)]) >= settings.alpha:
        reason = ""
        if (p := min(p_values)) < _LOOKS_SMALL:
            reason = (
                f" A KS p of {p:.2g} can be chance: it is the smallest of three tests, so it "
                f"counts only below {settings.alpha / 3:.2g}."
            )
        return passed(f"No significant gap: {_aucs(result)}.{reason}")
    if result.gap <= settings.tolerance.overtraining * abs(1 - result.test_auc):
        return passed(
            f"A harmless gap, significant but small: {_aucs(result)}. With many events, even a "
            "harmless gap gives a small KS p."
        )
    if one_sided_p(result.test_auc - 0.5, _test_error(result.folds)) >= settings.alpha:
        return failed(
            f"Overtrained: {_aucs(result)}, no better than chance. It has learnt only noise."
        )
    # A blend can do without a member that was trained for too long.
    loss_rise = min(study.outcome(loss.CHECK).value.values(), default=0.0)
    if loss_rise > settings.tolerance.loss:
        return failed(
            f"Overtrained: {_aucs(result)}, and the validation loss ends {loss_rise:.0%} above "
            "its minimum. Stop the training earlier."
        )
    return None


def _with_reference(
    study: Study, result: Overtraining, reference: ReferenceModel | None
) -> CheckResult:
    """A gap does harm if the reference is worse on training events and better on test events."""
    settings = study.simulation.settings
    if reference is None:
        return warned(f"A gap, and no second model could be trained to judge it: {_aucs(result)}.")
    if beyond_tolerance(study, reference) <= 0:
        better = "little better" if reference.advantage > 0 else "no better"
        return passed(
            f"A harmless gap: {_aucs(result)}. A {reference.model}, trained for comparison, does "
            f"{better} on test events. So the gap costs little, even if a KS p is small."
        )
    if result.train_auc < reference.train_auc:
        return passed(
            f"The gap is not what limits it: {_aucs(result)}. A {reference.model} beats it on both."
        )
    behind = (
        f"{reference.advantage:.4f} ± {reference.advantage_error:.4f} behind a {reference.model}"
    )
    if one_sided_p(reference.advantage, reference.advantage_error) >= settings.alpha:
        return warned(f"A gap that may do harm: {_aucs(result)}, which is {behind}.")
    return failed(f"Overtrained: {_aucs(result)}, which is {behind}. Prune or regularise it.")


def _panel(study: Study, test: Subset, folds: Sequence[_Fold] = ()) -> Panel:
    """The scores of test events, and of the folds' training events."""
    score = study.score[test.rows]
    fewest = min(np.count_nonzero(test.signal), np.count_nonzero(~test.signal))
    bins = int(np.clip(np.sqrt(fewest) / 1.5, 10, 30))
    edges = np.linspace(0, 1, bins + 1) if folds else even_edges(score, bins)
    train = study.simulation.joined([fold.train for fold in folds]) if folds else None
    layers: list[Layer] = []
    for role in ("signal", "background"):
        label = role.capitalize() + (", test" if train else "")
        values, error = unit_area(test.histogram(score, edges, test.signal == (role == "signal")))
        layers.append(Histogram(edges, values, error=error, filled=True, color=role, label=label))
        if train:
            seen = np.concatenate([fold.train_score for fold in folds])
            values, error = unit_area(
                train.histogram(seen, edges, train.signal == (role == "signal"))
            )
            label = f"{role.capitalize()}, training"
            layers.append(Points(centres(edges), values, error=error, color=role, label=label))
    x, y = Axis("Score", limits=(edges[0], edges[-1])), Axis("Fraction of events", log=True)
    return Panel(x, y, layers, title=study.model.name)


def tables(by_model: Mapping[str, Overtraining | None]) -> Iterator[Table]:
    results = {name: result for name, result in by_model.items() if result}
    ks_columns = ["KS p, signal", "KS p, bkg."]

    def ks(result: Overtraining | FoldComparison) -> list[Cell]:
        return [Number(result.ks_p_signal, ".2g"), Number(result.ks_p_background, ".2g")]

    yield Table(
        "Training against test events",
        ["Model", "Train AUC", "Test AUC", "Gap", *ks_columns],
        [
            [
                name,
                Number(each.train_auc, ".4f"),
                Number(each.test_auc, ".4f"),
                Measured(each.gap, each.gap_error),
                *ks(each),
            ]
            for name, each in results.items()
        ],
        "AUCs are means over the k folds, and each p is min(1, k·min p). A gap biases no result: "
        "all are measured on test events.",
        name="overtraining",
    )
    yield Table(
        "Each fold's model",
        ["Model", "Fold", "Train AUC", "Test AUC", *ks_columns],
        [
            [
                name,
                fold.fold,
                Measured(fold.train_auc, fold.train_auc_error),
                Measured(fold.test_auc, fold.test_auc_error),
                *ks(fold),
            ]
            for name, each in results.items()
            for fold in each.folds
        ],
        name="folds",
        detail=True,
    )


CHECK = Check(
    key="overtraining",
    result_type=Overtraining | None,
    measure=measure,
    tables=tables,
    figures=one_figure(
        "overtraining",
        section="Training",
        caption="Scores of test events (areas) and of each fold's own training events (points). "
        "The KS tests are made fold by fold.",
    ),
    always_listed=True,
)
