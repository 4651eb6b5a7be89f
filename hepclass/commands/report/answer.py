"""The top of the report: the best model in words, and its numbers."""

import math

from hepclass.commands.report.summary import ModelHeadline, ReportSummary
from hepclass.commands.report.tables import expected_z
from hepclass.commands.significance.scan.tables import conclusion
from hepclass.commands.significance.summary import SignificanceSummary
from hepclass.commands.validate.summary import ValidateSummary
from hepclass.render import cells
from hepclass.render.lists import listed
from hepclass.render.page import KeyNumber
from hepclass.render.table import Interval, Measured, Number

_MOST_NUMBERS = 5


def sentences(
    summary: ReportSummary, significance: SignificanceSummary, validation: ValidateSummary
) -> str:
    name, *others = summary.ranking
    best, result = summary.models[name], significance.models[name]
    if not _has_result(best):
        reason = best.failure or ""
        return f"There is no significance for {name}. {reason[:1].upper()}{reason[1:]}"
    text = f"The model is {name}."
    if others:
        measure = "expected Z" if cells.known(best.expected_z) else "expected limit"
        text = f"The most sensitive of the {len(others) + 1} models is {name}, by its {measure}"
        text += ", averaged over the scan." if best.scan else "."
    if len(classes := validation.models[name].confusion.classes) > 2:
        text += f" It tells {len(classes)} classes apart: {listed(classes, 6)}."
    if best.failed_checks:
        sound = (each for each in others if not summary.models[each].failed_checks)
        second = next((each for each in sound if _has_result(summary.models[each])), None)
        text += " It fails validation"
        text += f"; the best model that does not is {second}." if second else "."
    if best.scan:
        found = conclusion(best.scan, best.observed_z)
        most = "significant" if summary.unblinded else "sensitive"
        return f"{text} {found} The numbers are for {best.scan.headline}, the most {most} point."
    if peak := result.peak:
        text += f" The signal is fitted as a peak in {peak.observable}, over a smooth background."
    if result.discriminant and result.discriminant.kind == "layer" and result.score_only:
        text += " The fit uses a discriminant that knows the systematics"
        alone = result.score_only.expected_z
        text += f"; the score alone gives Z = {alone:.2f}." if cells.known(alone) else "."
    reach = best.expected_z - best.expected_z_error
    if close := [each for each in others if summary.models[each].expected_z >= reach]:
        text += f" As good within the error of Z: {listed(close, 4)}."
    if best.signals:
        text += f" The numbers are for all {len(best.signals)} signals together."
    return text


def _has_result(model: ModelHeadline) -> bool:
    return cells.known(model.expected_z) or cells.known(model.expected_limit)


def numbers(summary: ReportSummary, significance: SignificanceSummary) -> list[KeyNumber]:
    best = summary.models[summary.ranking[0]]
    local = "local " * bool(best.scan)
    limit = f"limit on {summary.limited}"
    found = []
    if cells.known(best.observed_z):
        remark = f"p = {_digits(best.observed_p, '.2g')}"
        found.append(KeyNumber(f"Observed {local}Z", f"{best.observed_z:.2f}", remark))
    if best.scan and cells.known(best.scan.global_z):
        remark = f"p = {_digits(best.scan.global_p, '.2g')}"
        found.append(KeyNumber("Global Z", f"{best.scan.global_z:.2f}", remark))
    if fit := significance.models[summary.ranking[0]].observed_fit:
        if fit.mu is not None and fit.mu_interval:
            found.append(KeyNumber("Fitted μ", cells.text(Interval(fit.mu, *fit.mu_interval))))
        elif fit.signal_yield is not None:
            events = Measured(fit.signal_yield, fit.signal_yield_error)
            found.append(KeyNumber("Signal yield", cells.text(events), "after the cut"))
    if cells.known(best.expected_z):
        remark = f"p = {_digits(best.expected_p, '.2g')}, for μ = 1"
        found.append(KeyNumber(f"Expected {local}Z", cells.text(expected_z(best)), remark))
    if cells.known(best.observed_limit):
        found.append(KeyNumber(f"Observed {limit}", _digits(best.observed_limit), "95% CLs"))
    if math.isfinite(best.expected_limit):
        remark = "95% CLs, without a signal" + ", post-fit" * summary.unblinded
        found.append(KeyNumber(f"Expected {limit}", _digits(best.expected_limit), remark))
    area = cells.text(Measured(best.auc, best.auc_error))
    return found + [KeyNumber("AUC", area, "on test events")] * (len(found) < _MOST_NUMBERS)


def _digits(value: float | None, style: str = "#.3g") -> str:
    return cells.text(Number(value, style))
