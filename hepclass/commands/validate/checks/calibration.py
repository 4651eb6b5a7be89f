"""Whether the score is the probability of signal, for classes of equal total weight."""

from collections.abc import Mapping
from functools import partial

import numpy as np

from hepclass.commands.validate.check import (
    Check,
    CheckResult,
    Outcome,
    failed,
    p_text,
    passed,
    skipped,
)
from hepclass.commands.validate.study import Study, Subset
from hepclass.metrics.calibration import Comparison, reliability
from hepclass.metrics.effects import Departure
from hepclass.render.figure import Axis, Figure, Line, Panel, Points

STILL_USABLE = "Cuts and binned fits do not rely on this."


def measure(study: Study) -> Outcome[Departure | None]:
    test, settings = calibrated_events(study), study.simulation.settings
    if isinstance(test, CheckResult):
        return Outcome(test, None)
    points = reliability(study.score[test.rows], test.signal, test.weight, test.event)
    size, p = points.effect.size, points.effect.p
    if study.simulation.matters(points.effect, settings.tolerance.calibration):
        check = failed(f"The score misses the signal fraction by {size:.3f} (RMS). {STILL_USABLE}")
    else:
        within = f"{max(size, 0.001):.3f} (RMS)" if p < settings.alpha else f"errors ({p_text(p)})"
        check = passed(f"The score is the signal fraction within {within}.")
    return Outcome(check, points.effect, points)


def calibrated_events(study: Study) -> Subset | CheckResult:
    """The events on which the score should be calibrated, or the reason to skip the check."""
    if not study.model.calibrated:
        return skipped(
            f"A {'decorrelated' if study.model.folds else 'column'} score is not calibrated."
        )
    # The score estimates the ratio of the densities that it was trained on.
    simulation = study.simulation
    where = simulation.tested & simulation.events.trainable
    test = simulation.once("calibration", lambda: simulation.draw(where, "calibration"))
    return test if test.has_both_classes else skipped("Too few test events.")


def figures(x: Axis, y: Axis, by_model: Mapping[str, Comparison]) -> list[Figure]:
    """One panel with all models: what is measured against what their scores predict."""
    layers = [
        Points(each.predicted, each.measured, error=each.error, color=color, label=name)
        for color, (name, each) in enumerate(by_model.items())
        if each
    ]
    if not layers:
        return []
    predicted = np.concatenate([each.predicted for each in by_model.values() if each])
    ends = [min(predicted.min(), 0), max(predicted.max(), 1)]
    panel = Panel(x, y, [Line(ends, ends, color="neutral", dash="dotted"), *layers])
    caption = (
        "Test events, with equal total weight in both classes. "
        "A calibrated score lies on the diagonal."
    )
    return [Figure("calibration", [panel], section="Calibration", caption=caption)]


CHECK = Check(
    key="calibration",
    result_type=Departure | None,
    measure=measure,
    figures=partial(
        figures, Axis("Mean score", limits=(0, 1)), Axis("Signal fraction", limits=(0, 1))
    ),
)
