"""`hepclass significance CONFIG`."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

from pydantic import ValidationError

from hepclass.analysis.blinding import refuse_blind_rows_in_variations
from hepclass.analysis.collector import Collector
from hepclass.analysis.context import Analysis
from hepclass.analysis.fit_plan import FitPlan, make_plan
from hepclass.analysis.normalised import never_normalised, normalisation_message
from hepclass.analysis.scored import categories_of
from hepclass.commands.significance.factors import norm_warnings
from hepclass.commands.significance.models import fitted_models, refused
from hepclass.commands.significance.nuisance_plots import figures_of_best
from hepclass.commands.significance.plots import asked_figures, figures
from hepclass.commands.significance.summary import Hypothesis, SignificanceSummary
from hepclass.commands.significance.tables import view
from hepclass.data.lookup import look_up
from hepclass.engine.output import Staging
from hepclass.errors import InputError, blaming
from hepclass.render.figure import Figure
from hepclass.render.saved_plots import save_outputs

STAGE = "significance"


def check_settings(analysis: Analysis) -> None:
    """Find missing columns before they cost a training. The plan looks for the variations'."""
    for sample, reader in make_plan(analysis).identities.readers.items():
        categories = categories_of(analysis, sample)
        with blaming("significance", "categories"):
            reader.require(look_up(reader, categories.columns - categories.defaulted).stored)
            for name in filter(reader.column, categories.class_scores):
                raise InputError(
                    f"{name!r} could mean the class score, or the column of that name in "
                    f"{sample!r}. For the column, list it under `spectators`. For the class score, "
                    "give the class another name."
                )


def compute(analysis: Analysis, staging: Staging) -> SignificanceSummary:
    if not analysis.unblind:
        _remove_unblinded_report(analysis)
    plan = make_plan(analysis)
    refuse_blind_rows_in_variations(analysis, plan.parameters)
    if analysis.config.peak:
        from hepclass.commands.significance.peak.scan import scanned_peak_summary
        from hepclass.commands.significance.peak.work import peak_summary

        if analysis.config.data.points:
            summary, spectra = scanned_peak_summary(analysis, plan, staging)
        else:
            summary, spectra = peak_summary(analysis, plan)
        summary = _as_stored(summary, plan)
        if not analysis.config.data.points:
            best = f"peak_{next(iter(summary.best_first().models))}"
            spectra = [replace(each, headline=each.name == best) for each in spectra]
        save_outputs(staging, STAGE, view(summary), [*spectra, *figures_of_best(summary)])
        return summary
    if raw := never_normalised(analysis.config.data, analysis.definitions):
        message = normalisation_message(raw)
        models = dict.fromkeys(analysis.model_names, refused(plan, message))
        return SignificanceSummary(
            unblinded=False, assumptions=[], models=models, not_normalised=raw, warnings=[message]
        )
    if analysis.config.data.points:
        from hepclass.commands.significance.scan.work import scan_summary

        summary = scan_summary(analysis, plan, staging)
    else:
        summary = fitted_models(Collector(analysis, plan), staging)
    summary = _as_stored(summary, plan)
    save_outputs(staging, STAGE, view(summary), figures(summary))
    return summary


def _as_stored(summary: SignificanceSummary, plan: FitPlan) -> SignificanceSummary:
    """Tables and figures are made from this, where ∞ has become null."""
    summary.warnings[:0] = norm_warnings(plan.settings.systematics)
    for model, result in summary.models.items():
        # A scan's own result only repeats one of its points.
        tested: dict[str, Hypothesis] = {} if result.scan else {model: result}
        tested |= {f"{model}, {name}": each for name, each in (result.signals or {}).items()}
        if model not in summary.refusals:
            summary.failed_fits.extend(label for label in tested if tested[label].has_failed_fit)
    return SignificanceSummary.model_validate_json(summary.model_dump_json())


def more_figures(analysis: Analysis) -> Iterable[Figure]:
    # A result that is out of date is about to be replaced, and may not even be readable.
    with suppress(OSError, ValidationError):
        text = analysis.output.path(f"{STAGE}/summary.json").read_bytes()
        return asked_figures(SignificanceSummary.model_validate_json(text), analysis.config.plots)
    return ()


def _remove_unblinded_report(analysis: Analysis) -> None:
    """The report holds copies of the results that a blind `significance` replaces."""
    name = "report/summary.json"
    if name in analysis.output.files("report"):
        summary = analysis.output.path(name)
        if not summary.exists() or b'"unblinded": false' not in summary.read_bytes():
            analysis.output.refresh("report", "removed", lambda _: None)
