"""`hepclass significance CONFIG`."""

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from hepclass.analysis.collector import Collector, Counted
from hepclass.analysis.context import Analysis
from hepclass.analysis.fit_plan import FitPlan, make_plan
from hepclass.analysis.normalised import never_normalised, normalisation_message
from hepclass.commands.significance import assumptions as caveats
from hepclass.commands.significance.binned import BinnedFit, channels
from hepclass.commands.significance.counting import counting_result
from hepclass.commands.significance.experiments import Case, Experiment, make_experiments
from hepclass.commands.significance.hypotest import Fitter, Tested, failed
from hepclass.commands.significance.plots import figures
from hepclass.commands.significance.preflight import require_columns
from hepclass.commands.significance.refusals import (
    RefusalError,
    refuse_doubtful_ids,
    refuse_overdispersed_data,
    refuse_parameter_features,
)
from hepclass.commands.significance.sidebands import Sidebands
from hepclass.commands.significance.summary import (
    Hypothesis,
    ModelSignificance,
    SignificanceSummary,
)
from hepclass.commands.significance.tables import view
from hepclass.engine.output import Staging
from hepclass.files import to_json
from hepclass.render.names import file_stems
from hepclass.render.saved_plots import save_figures
from hepclass.render.saved_tables import save_tables
from hepclass.stats.methods import deciding_count
from hepclass.stats.regions import Rows
from hepclass.stats.signal_noise import noise_bias
from hepclass.stats.tails import p_from_z
from hepclass.stats.toys import ToySource
from hepclass.stats.workspace import workspace

STAGE = "significance"


def check_settings(analysis: Analysis) -> None:
    require_columns(analysis, make_plan(analysis))


def compute(analysis: Analysis, staging: Staging) -> SignificanceSummary:
    if not analysis.unblind:
        _remove_unblinded_report(analysis)
    plan = make_plan(analysis)
    if analysis.config.peak:
        from hepclass.commands.significance.peak.work import peak_summary

        summary, spectra = peak_summary(analysis, plan)
        summary = SignificanceSummary.model_validate_json(summary.model_dump_json())
        save_tables(staging, STAGE, view(summary))
        save_figures(staging, STAGE, spectra)
        return summary
    if raw := never_normalised(analysis.config.data, analysis.definitions):
        message = normalisation_message(raw)
        models = dict.fromkeys(analysis.model_names, _refused(plan, message))
        return SignificanceSummary(
            unblinded=False, assumptions=[], models=models, not_normalised=raw, warnings=[message]
        )
    summary = _summary(Collector(analysis, plan), staging)
    # Tables and figures are made from the summary as it is stored, where ∞ has become null.
    summary = SignificanceSummary.model_validate_json(summary.model_dump_json())
    save_tables(staging, STAGE, view(summary))
    save_figures(staging, STAGE, figures(summary))
    return summary


def _remove_unblinded_report(analysis: Analysis) -> None:
    """The report holds copies of the results that a blind `significance` replaces."""
    name = "report/summary.json"
    if name in analysis.output.files("report"):
        summary = analysis.output.path(name)
        if not summary.exists() or b'"unblinded": false' not in summary.read_bytes():
            analysis.output.refresh("report", "removed", lambda _: None)


class Prepared(NamedTuple):
    """All that comes before the fits."""

    refusals: dict[str, str]
    counted: dict[str, Counted]
    experiments: dict[Case, Experiment]


def prepare(collector: Collector, sidebands: Sidebands) -> Prepared:
    refusals, trends = {}, {}
    for model in collector.analysis.model_names:
        try:
            refuse_parameter_features(collector.analysis, collector.plan, model)
            refuse_doubtful_ids(collector, model)
            refuse_overdispersed_data(collector)
            sidebands.refuse_gaps()
            trends[model] = sidebands.trends(model)
        except RefusalError as refusal:
            refusals[model] = str(refusal)
    counted = {model: collector.counted(collector.nominal, model) for model in trends}
    return Prepared(refusals, counted, make_experiments(collector, counted, trends))


def _summary(collector: Collector, staging: Staging) -> SignificanceSummary:
    analysis, plan, sidebands = collector.analysis, collector.plan, Sidebands(collector)
    refusals, counted, experiments = prepare(collector, sidebands)
    stems = file_stems(", ".join(filter(None, case)) for case in experiments)
    paths = dict(zip(experiments, (f"{STAGE}/workspaces/{s}.json" for s in stems), strict=True))
    source = ToySource(analysis.config.seed, analysis.executor)
    models, warned = {}, defaultdict(list)
    label = f"Fitting, with {plan.settings.toys} toys each" if plan.settings.toys else "Fitting"
    for model in analysis.progress.track(counted, label, len(counted)):
        results = {}
        for case in (case for case in experiments if case.model == model):
            fitter = Fitter(source, plan.settings.method == "asymptotic")
            results[case.signal] = _hypothesis(
                analysis, case, experiments[case], counted[model].rows, fitter, staging, paths[case]
            )
            for warning in fitter.warnings:
                warned[warning].append("/".join(filter(None, case)))
        if refusal_text := sidebands.contradiction(results.values()):
            refusals[model] = refusal_text
            for case in (case for case in experiments if case.model == model):
                staging.path(paths[case]).unlink(missing_ok=True)
            continue
        total = results.pop(None)
        dropped = zip(collector.samples, counted[model].dropped.tolist(), strict=True)
        models[model] = ModelSignificance(
            **dict(total),
            signals={str(signal): result for signal, result in results.items()} or None,
            dropped_rows={sample: rows for sample, rows in dropped if rows},
        )
    models |= {model: _refused(plan, text) for model, text in refusals.items()}
    return SignificanceSummary(
        unblinded=analysis.unblind and collector.sees_data,
        assumptions=list(caveats.general_assumptions(collector, sidebands.separations)),
        models={model: models[model] for model in analysis.model_names},
        refusals=refusals,
        failed_fits=[
            ", ".join(filter(None, (model, signal)))
            for model, result in models.items()
            for signal, each in ((None, result), *(result.signals or {}).items())
            if model not in refusals and each.has_failed_fit
        ],
        warnings=[
            *caveats.general_warnings(collector),
            *(f"{', '.join(cases)}: {warning}" for warning, cases in warned.items()),
        ],
    )


def _refused(plan: FitPlan, reason: str) -> ModelSignificance:
    return ModelSignificance(
        **dict(failed(reason)), signal_samples=plan.signals()[None], counting=None, regions={}
    )


def _hypothesis(
    analysis: Analysis,
    case: Case,
    experiment: Experiment,
    rows: Rows,
    fitter: Fitter,
    staging: Staging,
    path: str,
) -> Hypothesis:
    fit = BinnedFit(experiment)
    fitter.warnings.extend(caveats.binning_warnings(fit))
    fitter.warnings.extend(fit.regularised.warnings())
    tested = fitter.test("the binned fit", fit.model, fit.observed)
    result = Hypothesis(
        **dict(tested.quoted),
        signal_samples=experiment.signals,
        regions=fit.region_results(),
        counting=counting_result(
            experiment,
            rows,
            fitter,
            fixed_cut=experiment.plan.fixed_cut(case.model),
            luminosity=analysis.config.data.luminosity,
        ),
    )
    if tested.expected is None:
        return result
    result = result.model_copy(update=dict(_details(fit, rows, tested, fitter)))
    staging.write_text(path, _workspace(fit, tested, result))
    fitter.warnings.extend(caveats.result_warnings(result))
    assumptions = [
        *caveats.result_assumptions(result),
        *caveats.noisy_variation_assumptions(fit, result),
        *caveats.sparse_assumptions(fit),
        *caveats.left_out(fit),
    ]
    return result.model_copy(update={"workspace": path, "assumptions": assumptions})


def _details(
    fit: BinnedFit, rows: Rows, tested: Tested, fitter: Fitter
) -> Iterator[tuple[str, object]]:
    """The fields of a `Hypothesis` that follow from a successful test, each on its own merits."""
    quoted, expected, observed = tested
    model, seen, attempt = fit.model, fit.observed, fitter.attempt
    signal = (model.signal_yield, model.variance[model.signal].sum(axis=0))
    background = (model.background, np.sqrt(model.background_variance))
    automatic = any(each.edges is None for each in fit.experiment.plan.binnings)
    if bias := noise_bias(*signal, *background, automatic=automatic):
        yield "signal_noise_bias", bias
        yield "expected_z", (z := quoted.expected_z * (1 - bias))
        yield "expected_p", p_from_z(z)
    yield "deciding_count", deciding_count(model)
    yield "variations", fit.variation_results()
    yield "z_without", attempt("breakdown of Z", fit.z_without) or {}
    missing = attempt("check of empty bins", lambda: caveats.missing_backgrounds(fit, rows))
    yield "missing_backgrounds", missing or {}
    yield "expected_limit", fitter.limit(model, None)
    yield "control_fit", attempt("fit of the control regions", fit.control_fit)
    if expected:
        yield "expected_fit", attempt("expected μ", lambda: fit.fit_result(expected.fits, None))
    if observed and seen:
        yield "observed_fit", attempt("observed μ", lambda: fit.fit_result(observed.fits, seen))
        yield "observed_limit", fitter.limit(*seen)
    toys, checked = fit.experiment.plan.settings.toys, observed if seen else expected
    if toys and checked:
        yield "toys", attempt("toy p", lambda: fit.toy_check(checked, toys, fitter.toys))


def _workspace(fit: BinnedFit, tested: Tested, result: Hypothesis) -> str:
    """With the observed counts once unblinded, and else with Asimov data in every region."""
    model, counts = fit.observed or (fit.model, fit.model.asimov(1.0).counts[0])
    tests = (test for test in (tested.expected, tested.observed) if test)
    fits = [f for test in tests for f in test.fits if len(f.theta) == len(model.parameters)]
    limits = [each for each in (result.expected_limit, result.observed_limit) if each]
    quoted = [mu for each in limits for mu in (each.limit, *each.bands)]
    asymptotic = [mu for each in limits for mu in (each.asymptotic_limit, *each.asymptotic_bands)]
    values = filter(math.isfinite, quoted + asymptotic)
    spec = workspace(
        model, channels(fit.regions), counts, fits=fits, largest_mu=max(values, default=1.0)
    )
    return to_json(spec) + "\n"
