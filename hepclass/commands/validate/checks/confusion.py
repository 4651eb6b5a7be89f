"""The confusion matrix: which class the events of each class are assigned to."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from hepclass.arrays import Ints, ratio
from hepclass.commands.validate.check import Check, Outcome
from hepclass.commands.validate.plots import one_figure
from hepclass.commands.validate.study import Study, Subset
from hepclass.engine.summary import NullableFloat, Result
from hepclass.learners.weights import classes_of
from hepclass.metrics.confusion import confusion_matrix
from hepclass.metrics.ranking import rank
from hepclass.metrics.roc import auc_with_error
from hepclass.metrics.weights import balanced
from hepclass.render.figure import Axis, HeatMap, Panel
from hepclass.render.table import Cell, Measured, Table


class ConfusionMatrix(Result):
    """Rows are true classes, and hold the share assigned to each class."""

    classes: list[str]
    fraction: list[list[NullableFloat]]
    error: list[list[NullableFloat]]
    threshold: float | None = None
    """The cut between two classes. With more, an event goes to its largest class score."""
    auc: list[tuple[NullableFloat, NullableFloat]] = []
    """With more than two classes: each one's AUC against the others, and its error."""


def measure(study: Study) -> Outcome[ConfusionMatrix]:
    matrix = _between_classes(study) if study.model.classes else _signal_or_background(study)
    heat_map = HeatMap(matrix.classes, matrix.classes, matrix.fraction, label="Share of true class")
    panel = Panel(Axis("Assigned class"), Axis("True class"), [heat_map], title=study.name)
    return Outcome(None, matrix, [panel] if len(matrix.classes) > 2 else [])


def _signal_or_background(study: Study) -> ConfusionMatrix:
    simulation = study.simulation
    test = simulation.draw(simulation.tested, "scores")
    score, threshold = study.score[test.rows], 0.5
    if not study.model.calibrated:
        # No value is special on an arbitrary scale: take the cut with equal errors in both classes.
        threshold = float(rank(score, balanced(test.signal, test.weight)).cut_for(0.5))
    assigned = np.where(score >= threshold, 0, 1)
    truth = np.where(test.signal, 0, 1)
    return _matrix(test, truth, assigned, ["signal", "background"], threshold=threshold)


def _between_classes(study: Study) -> ConfusionMatrix:
    simulation, events, names = study.simulation, study.events, list(study.model.classes)
    classes = classes_of(events.samples, multiclass=True)
    # A class made only of samples that are not trained on has no score.
    place = np.array([names.index(name) if name in names else -1 for name in classes.names])
    truth = place[classes.of_sample][events.sample]
    groups = [simulation.tested & (truth == index) for index in range(len(names))]
    test = simulation.draw_groups(groups, "confusion", simulation.settings.max_events // 2)
    scores = study.model.class_scores(
        events.features[test.rows], events.fold[test.rows], threads=simulation.threads
    )
    truth = truth[test.rows]
    sums = np.bincount(truth, test.weight, len(names))
    weight = test.weight * ratio(1, sums, 0.0)[truth]
    areas = []
    for index, own in enumerate(sums):
        if own > 0 and np.count_nonzero(sums > 0) > 1:
            area = auc_with_error(scores[:, index], truth == index, weight, test.event)
            areas.append((area.value, area.error))
        else:
            areas.append((np.nan, np.nan))
    return _matrix(test, truth, scores.argmax(axis=1), names, auc=areas)


def _matrix(
    test: Subset, truth: Ints, assigned: Ints, names: list[str], **more: Any
) -> ConfusionMatrix:
    share, error = confusion_matrix(
        truth, assigned, test.weight, classes=len(names), event=test.event
    )
    return ConfusionMatrix(classes=names, fraction=share.tolist(), error=error.tolist(), **more)


def _table(name: str, matrix: ConfusionMatrix) -> Table:
    rows: list[list[Cell]] = [
        [true, *map(Measured, fractions, errors)]
        for true, fractions, errors in zip(
            matrix.classes, matrix.fraction, matrix.error, strict=True
        )
    ]
    multiclass = len(matrix.classes) > 2
    rule = "Events go to the class with the largest score, for equal priors."
    if not multiclass:
        cut = "" if matrix.threshold is None else f" ≥ {matrix.threshold:.4g}"
        rule = f"Events with a score{cut} are taken for signal."
    return Table(
        f"Confusion matrix: {name}",
        ["True class", *(f"As {each}" for each in matrix.classes)],
        rows,
        rule,
        name=f"confusion_{name}",
        detail=not multiclass,
    )


def class_table(by_model: Mapping[str, ConfusionMatrix]) -> Table:
    """It has no rows unless a model is multiclass."""
    areas = {
        name: {label: Measured(*area) for label, area in zip(each.classes, each.auc, strict=True)}
        for name, each in by_model.items()
        if each.auc
    }
    classes = dict.fromkeys(label for own in areas.values() for label in own)
    rows: list[list[Cell]] = [[c, *(own.get(c) for own in areas.values())] for c in classes]
    caption = "Each class's own score against all other classes, which weigh equally."
    return Table("AUC of each class", ["Class", *areas], rows, caption, name="auc_by_class")


CHECK = Check(
    key="confusion",
    result_type=ConfusionMatrix,
    measure=measure,
    tables=lambda by_model: [class_table(by_model), *(_table(*each) for each in by_model.items())],
    figures=one_figure(
        "confusion",
        section="Classes",
        caption="The share of each true class that has its largest score in each class.",
    ),
    has_verdict=False,
)
