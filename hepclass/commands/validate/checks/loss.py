"""Whether the training stopped near the lowest validation loss."""

from collections.abc import Sequence

import numpy as np

from hepclass.arrays import group_by_key
from hepclass.commands.validate.check import Check, Outcome, failed, passed, skipped
from hepclass.commands.validate.plots import one_figure
from hepclass.commands.validate.study import Study
from hepclass.learners.record import LossCurve
from hepclass.render.figure import Axis, Layer, Line, Panel, Points


def measure(study: Study) -> Outcome[dict[str, float]]:
    """Per learner, the validation loss at the kept iteration over its minimum, less 1."""
    by_learner = group_by_key(
        (curve.name, curve) for each in study.records for curve in each.curves
    )
    name = study.model.name
    panels = [
        _panel(f"{name}: {learner}" if len(by_learner) > 1 else name, curves)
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
            f"The {worst} training continued for too long: the validation loss ends "
            f"{rise[worst]:.0%} above its minimum. Turn early stopping on."
        )
        return Outcome(failed(verdict), rise, panels)
    kept = ", ".join(
        f"{np.median([curve.kept for curve in curves]):.0f} {curves[0].unit}"
        for curves in by_learner.values()
    )
    return Outcome(passed(f"It ends at or near its lowest validation loss ({kept})."), rise, panels)


def _rise(curve: LossCurve) -> float:
    lowest = min(curve.validation)
    return (_kept_loss(curve) - lowest) / abs(lowest) if lowest else 0.0


def _kept_loss(curve: LossCurve) -> float:
    return float(np.interp(curve.kept, curve.iterations, curve.validation))


def _panel(title: str, curves: Sequence[LossCurve]) -> Panel:
    layers: list[Layer] = []
    for curve in curves:
        first = curve is curves[0]
        label = "Training" if first else ""
        layers.append(Line(curve.iterations, curve.train, color=0, dash="dashed", label=label))
        if curve.validation:
            label = "Validation" if first else ""
            layers.append(Line(curve.iterations, curve.validation, color=1, label=label))
    if validated := [curve for curve in curves if curve.validation]:
        losses = [_kept_loss(curve) for curve in validated]
        layers.append(Points([c.kept for c in validated], losses, color="data", label="Kept"))
    return Panel(Axis(curves[0].unit.capitalize()), Axis("Loss"), layers, title=title)


CHECK = Check(
    key="loss_rise",
    result_type=dict[str, float],
    measure=measure,
    figures=one_figure(
        "loss",
        section="Training",
        caption="The loss during training, one pair of curves per fold. "
        "Points mark the iterations that are kept.",
    ),
)
