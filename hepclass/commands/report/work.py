"""The `report` stage. It imports little, since `run` ends here even with nothing to redo."""

import math
from typing import Any

from hepclass.analysis.context import Analysis
from hepclass.commands.report.stage import STAGE
from hepclass.commands.report.summary import Headline, ModelHeadline, ReportSummary
from hepclass.commands.roc.summary import ModelRoc
from hepclass.commands.significance.summary import (
    Hypothesis,
    ModelSignificance,
    SignificanceResult,
    SignificanceSummary,
)
from hepclass.commands.stages import reported_stages
from hepclass.commands.validate.summary import ModelValidation
from hepclass.engine.output import Staging
from hepclass.render.saved_plots import draw

_PAGE = "report.html"


def report(analysis: Analysis, *, plots: bool = True) -> ReportSummary:
    """Redo what is out of date, except for training and cross-validation, and write the page."""
    found = {
        stage.name: stage.for_report(analysis) if stage.for_report else analysis.result(stage)
        for stage in reported_stages()
    }
    results = {name: summary for name, summary in found.items() if summary}
    drawn = draw(analysis, analysis.config, list(results) if plots else [])
    made_from = {name: each.provenance.fingerprint for name, each in results.items()}
    key = analysis.key(STAGE, made_from, drawn)

    def write(staging: Staging) -> ReportSummary:
        from hepclass.commands.report.page import write_page

        summary = _summary(results, peak=bool(analysis.config.peak))
        write_page(analysis, staging, summary, results, settings=key.settings, plots=plots)
        return summary

    summary = analysis.result(STAGE, key, write)
    analysis.progress.note(f"The report is {analysis.output.path(_PAGE)}")
    return summary


def _summary(results: dict[str, Any], *, peak: bool) -> ReportSummary:
    significance: SignificanceSummary = results["significance"]
    warnings = (warning for stage in results.values() for warning in stage.warnings)
    return ReportSummary(
        page=_PAGE,
        unblinded=significance.unblinded,
        assumptions=significance.all_assumptions(),
        limit_on=significance.limit_on,
        not_normalised=significance.not_normalised,
        refusals=significance.refusals,
        failed_fits=significance.failed_fits,
        models={
            name: _model(result, results["roc"].models[name], results["validate"].models[name])
            for name, result in significance.models.items()
        },
        ranking=list(significance.best_first().models),
        peak=peak,
        warnings=list(dict.fromkeys(warnings)),
    )


def _model(result: ModelSignificance, roc: ModelRoc, validation: ModelValidation) -> ModelHeadline:
    checks = validation.checks
    signals = {signal: _headline(each) for signal, each in (result.signals or {}).items()}
    for name in signals:
        own = roc.signals.get(name)
        area = (own.auc, own.auc_error) if own else (math.nan, math.nan)
        signals[name] = signals[name].model_copy(update={"point_auc": area})
    shown = roc.signals.get(result.scan.headline, roc) if result.scan else roc
    return ModelHeadline(
        **dict(_headline(result)),
        auc=shown.auc,
        auc_error=shown.auc_error,
        scan=result.scan,
        failed_checks=[check for check, found in checks.items() if found.status == "fail"],
        doubtful_checks=[check for check, found in checks.items() if found.status == "warn"],
        signals=signals or None,
    )


def _headline(result: Hypothesis) -> Headline:
    limit, observed = result.limit, result.observed_limit
    return Headline(
        **{field: getattr(result, field) for field in SignificanceResult.model_fields},
        counting_z=result.counting.expected_z if result.counting else math.nan,
        expected_limit=limit.bands[2] if limit else math.nan,
        observed_limit=observed.limit if observed else None,
        limit_method=limit.method if limit else None,
        asymptotic_expected_limit=limit.asymptotic_bands[2] if limit else None,
        asymptotic_observed_limit=observed.asymptotic_limit if observed else None,
    )
