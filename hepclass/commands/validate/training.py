"""How the training went: the loss against the iteration, and whether the folds agree."""

import numpy as np

from hepclass.commands.validate import plots
from hepclass.commands.validate.study import (
    Outcome,
    Study,
    departure,
    p_text,
    passed,
    skipped,
    warned,
)
from hepclass.commands.validate.summary import Departure, Overtraining
from hepclass.learners.record import LossCurve
from hepclass.metrics.effects import scatter


def check_loss(study: Study) -> Outcome[dict[str, float]]:
    by_learner: dict[str, list[LossCurve]] = {}
    for record in study.records:
        for curve in record.curves:
            by_learner.setdefault(curve.name, []).append(curve)
    name = study.model.name
    panels = [
        plots.loss_panel(f"{name}: {learner}" if len(by_learner) > 1 else name, curves)
        for learner, curves in by_learner.items()
    ]
    rise = {
        learner: float(np.mean([_rise(curve) for curve in validated]))
        for learner, curves in by_learner.items()
        if (validated := [curve for curve in curves if curve.validation])
    }
    if not rise:
        return Outcome(skipped("There is no validation loss by iteration."), rise, panels)
    worst = max(rise, key=lambda learner: rise[learner])
    if rise[worst] > study.simulation.settings.tolerance.loss:
        verdict = (
            f"The {worst} training ran on past its best: the validation loss ends "
            f"{rise[worst]:.0%} above its minimum. Turn early stopping on."
        )
        return Outcome(study.simulation.problem("loss", verdict), rise, panels)
    kept = ", ".join(
        f"{np.median([curve.kept for curve in curves]):.0f} {curves[0].unit}"
        for curves in by_learner.values()
    )
    return Outcome(passed(f"It ends at or near its lowest validation loss ({kept})."), rise, panels)


def _rise(curve: LossCurve) -> float:
    lowest = min(curve.validation)
    kept = float(np.interp(curve.kept, curve.iterations, curve.validation))
    return (kept - lowest) / abs(lowest) if lowest else 0.0


def check_folds(study: Study, overtraining: Overtraining | None) -> Outcome[Departure | None]:
    if overtraining is None or len(overtraining.folds) < 2:
        return Outcome(skipped("There are no folds to compare."), None)
    simulation, tolerance = study.simulation, study.simulation.settings.tolerance.folds
    values, errors = np.array([(f.test_auc, f.test_auc_error) for f in overtraining.folds]).T
    effect = scatter(values, errors)
    span = f"AUCs from {values.min():.4f} to {values.max():.4f}"
    pooling_loss = overtraining.test_auc - overtraining.pooled_test_auc
    if simulation.matters(effect, tolerance):
        check = simulation.problem(
            "folds",
            f"The folds disagree: {span} ({p_text(effect.p)}). The training is unstable, or the "
            "folds hold different kinds of event.",
        )
    elif pooling_loss > tolerance:
        check = warned(
            f"The folds' scores are on different scales: pooling them costs {pooling_loss:.3f} in "
            "AUC. There are too few validation events to calibrate them."
        )
    elif effect.p < simulation.settings.alpha:
        check = passed(f"The folds differ, but too little to matter: {span}.")
    else:
        check = passed(f"The folds agree within errors: {span} ({p_text(effect.p)}).")
    return Outcome(check, departure(effect))
