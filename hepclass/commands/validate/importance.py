"""What a model relies on, and which classes it mistakes for which. Neither has a right answer."""

import numpy as np

from hepclass.arrays import Floats, Floats32, Ints
from hepclass.commands.validate.study import Drawn, Study
from hepclass.commands.validate.summary import ConfusionMatrix, Importance
from hepclass.learners.weights import classes_of
from hepclass.metrics.confusion import confusion_matrix
from hepclass.metrics.inputs import permutation_importance
from hepclass.metrics.ranking import rank
from hepclass.metrics.weights import balanced

_FEWEST_SHUFFLED = 1000


def importance(study: Study) -> dict[str, Importance]:
    """By feature, the most important first."""
    simulation, names = study.simulation, study.events.feature_names
    if not study.model.folds:
        return {}
    # Every feature costs one more scoring of the events.
    size = max(2 * simulation.settings.max_events // max(len(names), 10), _FEWEST_SHUFFLED)
    test = simulation.draw(simulation.tested, "importance", size)
    if not test.has_both_classes:
        return {}
    fold, spectator = study.events.fold[test.rows], study.spectator(test.rows)

    def score(features: Floats32) -> Floats:
        return study.model.score(features, fold, spectator, threads=simulation.threads)

    drops = permutation_importance(
        score,
        study.events.features[test.rows],
        test.signal,
        test.weight,
        rng=simulation.rng("shuffle"),
        event=test.event,
    )
    gains = [record.gain for record in study.records if record.gain]
    return {
        name: Importance(
            auc_drop=drop.value,
            auc_drop_error=drop.error,
            gain=float(np.mean([gain.get(name, 0.0) for gain in gains])) if gains else None,
        )
        for name, drop in sorted(zip(names, drops, strict=True), key=lambda each: -each[1].value)
    }


def confusion(study: Study) -> ConfusionMatrix:
    return _between_classes(study) if study.model.classes else _signal_or_background(study)


def _signal_or_background(study: Study) -> ConfusionMatrix:
    simulation = study.simulation
    test = simulation.draw(simulation.tested, "scores")
    score, threshold = study.score[test.rows], 0.5
    if not study.model.calibrated:
        # No value is special on an arbitrary scale: take the cut with equal errors in both classes.
        threshold = float(rank(score, balanced(test.signal, test.weight)).cut_for(0.5))
    assigned = np.where(score >= threshold, 0, 1)
    matrix = _matrix(test, np.where(test.signal, 0, 1), assigned, ["signal", "background"])
    return matrix.model_copy(update={"threshold": threshold})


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
    return _matrix(test, truth[test.rows], scores.argmax(axis=1), names)


def _matrix(test: Drawn, truth: Ints, assigned: Ints, names: list[str]) -> ConfusionMatrix:
    matrix = confusion_matrix(truth, assigned, test.weight, classes=len(names), event=test.event)
    return ConfusionMatrix(
        classes=names, fraction=matrix.fraction.tolist(), error=matrix.error.tolist()
    )
