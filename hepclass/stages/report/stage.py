"""The `report` stage. It imports little, since `run` ends here even with nothing to redo."""

import math

from hepclass.output import Staging
from hepclass.results.report import Headline, ModelHeadline, ReportSummary
from hepclass.results.significance import Hypothesis, Quoted
from hepclass.stages.analysis import Analysis
from hepclass.stages.keys import stage_key
from hepclass.stages.plots import draw
from hepclass.stages.report.results import Results, current_results

_PAGE = "report.html"
_SECTIONS = ("seed", "models", "validation", "significance", "plots")


def report(analysis: Analysis, *, plots: bool = True) -> ReportSummary:
    results = current_results(analysis)
    drawn = draw(analysis, list(results.by_stage) if plots else [])
    made_from = {stage: origin.fingerprint for stage, origin in results.provenance.items()}
    title = analysis.config_path.stem
    key = stage_key(analysis, "report", [made_from, drawn, title], *_SECTIONS)

    def write(staging: Staging) -> ReportSummary:
        from hepclass.stages.report.page import write_page

        summary = _summary(results)
        write_page(analysis, staging, summary, results, settings=key.settings, plots=plots)
        return summary

    summary = analysis.stage("report", key, ReportSummary, write)
    analysis.progress.note(f"The report is {analysis.output.path(_PAGE)}")
    return summary


def _summary(results: Results) -> ReportSummary:
    warnings = (warning for stage in results.by_stage.values() for warning in stage.warnings)
    return ReportSummary(
        page=_PAGE,
        unblinded=results.significance.unblinded,
        assumptions=results.significance.all_assumptions(),
        not_normalised=results.significance.not_normalised,
        refusals=results.significance.refusals,
        failed_fits=results.significance.failed_fits,
        models={name: _model(results, name) for name in results.significance.models},
        warnings=list(dict.fromkeys(warnings)),
    )


def _model(results: Results, name: str) -> ModelHeadline:
    result, checks = results.significance.models[name], results.validate.models[name].checks
    signals = {signal: _headline(each) for signal, each in (result.signals or {}).items()}
    return ModelHeadline(
        **dict(_headline(result)),
        auc=results.roc.models[name].auc,
        auc_error=results.roc.models[name].auc_error,
        failed_checks=[check for check, found in checks.items() if found.status == "fail"],
        doubtful_checks=[check for check, found in checks.items() if found.status == "warn"],
        signals=signals or None,
    )


def _headline(result: Hypothesis) -> Headline:
    limit, observed = result.limit, result.observed_limit
    return Headline(
        **{field: getattr(result, field) for field in Quoted.model_fields},
        counting_z=result.counting.expected_z if result.counting else math.nan,
        expected_limit=limit.bands[2] if limit else math.nan,
        observed_limit=observed.limit if observed else None,
        limit_method=limit.method if limit else None,
        asymptotic_expected_limit=limit.asymptotic_bands[2] if limit else None,
        asymptotic_observed_limit=observed.asymptotic_limit if observed else None,
    )
