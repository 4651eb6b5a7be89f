"""Whether the folds' models agree in their test AUC."""

from collections.abc import Mapping, Sequence

import numpy as np

from hepclass.commands.validate.check import Check, Outcome, failed, p_text, passed, skipped, warned
from hepclass.commands.validate.checks import overtraining
from hepclass.commands.validate.study import Study
from hepclass.metrics.effects import Departure, scatter
from hepclass.render.figure import Axis, Figure, Panel, Points


def measure(study: Study) -> Outcome[Departure | None]:
    aucs = study.outcome(overtraining.CHECK).value
    if aucs is None or len(aucs.folds) < 2:
        return Outcome(skipped("There are no folds to compare."), None)
    simulation, tolerance = study.simulation, study.simulation.settings.tolerance.folds
    values, errors = np.array([(f.test_auc, f.test_auc_error) for f in aucs.folds]).T
    effect = scatter(values, errors)
    span = f"AUCs from {values.min():.4f} to {values.max():.4f}"
    pooling_loss = aucs.test_auc - aucs.pooled_test_auc
    if simulation.matters(effect, tolerance):
        check = failed(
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
    return Outcome(check, effect, aucs.folds)


def figures(by_model: Mapping[str, Sequence[overtraining.FoldComparison]]) -> list[Figure]:
    layers = [
        Points(
            [fold.fold + 0.5 * ((color + 0.5) / len(by_model) - 0.5) for fold in folds],
            [fold.test_auc for fold in folds],
            error=[fold.test_auc_error for fold in folds],
            color=color,
            label=name,
        )
        for color, (name, folds) in enumerate(by_model.items())
        if folds
    ]
    ticks = {fold.fold for folds in by_model.values() for fold in folds}
    x = Axis("Fold", ticks=[(fold, str(fold)) for fold in sorted(ticks)[:: len(ticks) // 12 + 1]])
    panels = [Panel(x, Axis("Test AUC"), layers)] if layers else []
    caption = "The AUC of each fold's model on its own test events."
    return [Figure("folds", panels, section="Training", caption=caption)]


CHECK = Check(key="fold_spread", result_type=Departure | None, measure=measure, figures=figures)
