"""Whether score/(1 − score) is the likelihood ratio of signal and background."""

import math
from functools import partial

from hepclass.commands.validate.check import (
    Check,
    CheckResult,
    Outcome,
    failed,
    p_text,
    passed,
    skipped,
)
from hepclass.commands.validate.checks.calibration import STILL_USABLE, calibrated_events, figures
from hepclass.commands.validate.study import Study
from hepclass.metrics.calibration import closure
from hepclass.metrics.effects import Departure
from hepclass.render.figure import Axis


def measure(study: Study) -> Outcome[Departure | None]:
    test, settings = calibrated_events(study), study.simulation.settings
    if isinstance(test, CheckResult):
        return Outcome(test, None)
    points = closure(study.score[test.rows], test.signal, test.weight, test.event)
    if points is None:
        return Outcome(skipped("No range of the score has enough of both classes."), None)
    size, p = points.effect.size, points.effect.p
    factor = f"a factor {math.exp(size):.2f} (RMS)"
    if study.simulation.matters(points.effect, settings.tolerance.closure):
        check = failed(f"score/(1 − score) misses the likelihood ratio by {factor}. {STILL_USABLE}")
    else:
        within = factor if p < settings.alpha else f"errors ({p_text(p)})"
        check = passed(f"score/(1 − score) is the likelihood ratio within {within}.")
    return Outcome(check, points.effect, points)


CHECK = Check(
    key="closure",
    result_type=Departure | None,
    measure=measure,
    figures=partial(figures, Axis("ln[score / (1 − score)]"), Axis("ln(S / B)")),
)
