"""Whether the score may be read as a probability, and its odds as a likelihood ratio."""

import math
from typing import NamedTuple

from hepclass.commands.validate.study import Simulation, Study, p_text, passed, skipped
from hepclass.commands.validate.summary import Check
from hepclass.metrics.calibration import Comparison, closure, reliability

_STILL_USABLE = "Cuts and binned fits do not rely on this."


class Calibration(NamedTuple):
    """A verdict, with the points behind it if there are any."""

    check: Check
    points: Comparison | None


def check_calibration(study: Study) -> tuple[Calibration, Calibration]:
    """The score as a probability, and then as a likelihood ratio."""
    simulation = study.simulation
    # The score estimates the ratio of the densities that it was trained on.
    test = simulation.draw(simulation.tested & study.events.trainable, "calibration")
    if not (study.model.calibrated and test.has_both_classes):
        kind = "decorrelated" if study.model.folds else "column"
        reason = f"A {kind} score is not calibrated."
        nothing = Calibration(
            skipped("Too few test events." if study.model.calibrated else reason), None
        )
        return nothing, nothing
    scored = (study.score[test.rows], test.signal, test.weight, test.event)
    return _probability(simulation, reliability(*scored)), _ratio(simulation, closure(*scored))


def _probability(simulation: Simulation, points: Comparison) -> Calibration:
    size, p = points.effect
    if simulation.matters(points.effect, simulation.settings.tolerance.calibration):
        verdict = f"The score misses the signal fraction by {size:.3f} (RMS). {_STILL_USABLE}"
        return Calibration(simulation.problem("calibration", verdict), points)
    within = f"{size:.3f} (RMS)" if p < simulation.settings.alpha else f"errors ({p_text(p)})"
    return Calibration(passed(f"The score is the signal fraction within {within}."), points)


def _ratio(simulation: Simulation, points: Comparison | None) -> Calibration:
    if points is None:
        return Calibration(skipped("No range of the score has enough of both classes."), None)
    size, p = points.effect
    factor = f"a factor {math.exp(size):.2f} (RMS)"
    if simulation.matters(points.effect, simulation.settings.tolerance.closure):
        verdict = f"score/(1 − score) misses the likelihood ratio by {factor}. {_STILL_USABLE}"
        return Calibration(simulation.problem("closure", verdict), points)
    within = factor if p < simulation.settings.alpha else f"errors ({p_text(p)})"
    return Calibration(
        passed(f"score/(1 − score) is the likelihood ratio within {within}."), points
    )
