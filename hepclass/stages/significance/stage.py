"""`hepclass significance CONFIG`."""

import math
from collections import defaultdict
from collections.abc import Iterator
from functools import partial

from hepclass.files import to_json
from hepclass.output import Staging
from hepclass.report.figures.significance import figures
from hepclass.report.names import file_stems
from hepclass.report.views.significance import view
from hepclass.results.significance import Hypothesis, ModelSignificance, SignificanceSummary
from hepclass.stages.analysis import Analysis
from hepclass.stages.keys import significance_key
from hepclass.stages.plots import save_figures
from hepclass.stages.significance import caveats
from hepclass.stages.significance.binned import BinnedFit, channels
from hepclass.stages.significance.counting import counting_result
from hepclass.stages.significance.events import Collector
from hepclass.stages.significance.experiments import Case, Experiment, make_experiments
from hepclass.stages.significance.plan import make_plan
from hepclass.stages.significance.quoting import Fitter, Tested
from hepclass.stages.tables import save_tables
from hepclass.stats.methods import deciding_count
from hepclass.stats.regions import Rows
from hepclass.stats.toys import ToySource
from hepclass.stats.workspace import workspace

STAGE = "significance"


def significance(analysis: Analysis) -> SignificanceSummary:
    """Counting and the binned fit for each model. Signal regions stay blind unless unblinded."""
    key = significance_key(analysis)
    return analysis.stage(STAGE, key, SignificanceSummary, partial(_compute, analysis))


def _compute(analysis: Analysis, staging: Staging) -> SignificanceSummary:
    collector = Collector(analysis, make_plan(analysis))
    experiments = make_experiments(collector)
    stems = file_stems(", ".join(filter(None, case)) for case in experiments)
    paths = {
        case: f"{STAGE}/workspaces/{stem}.json"
        for case, stem in zip(experiments, stems, strict=True)
    }
    source = ToySource(analysis.config.seed, analysis.executor)
    models, warned = {}, defaultdict(list)
    toys, names = collector.plan.settings.toys, analysis.model_names
    label = f"Fitting, with {toys} toys each" if toys else "Fitting"
    for model in analysis.progress.track(names, label, len(names)):
        rows, results = collector.rows(collector.nominal, model), {}
        for case in (case for case in experiments if case.model == model):
            fitter = Fitter(source, collector.plan.settings.method == "asymptotic")
            results[case.signal] = _hypothesis(
                analysis, case, experiments[case], rows, fitter, staging=staging, path=paths[case]
            )
            fitter.warnings.extend(caveats.candidate_warnings(collector, case, experiments[case]))
            for warning in fitter.warnings:
                warned[warning].append("/".join(filter(None, case)))
        total = results.pop(None)
        each = {str(signal): result for signal, result in results.items()}
        models[model] = ModelSignificance(**dict(total), signals=each or None)
    summary = SignificanceSummary(
        unblinded=any(experiment.unblinded for experiment in experiments.values()),
        assumptions=list(caveats.general_assumptions(collector)),
        models=models,
        warnings=[
            *caveats.general_warnings(collector),
            *(f"{', '.join(cases)}: {warning}" for warning, cases in warned.items()),
        ],
    )
    # Tables and figures are made from the summary as it is stored, where ∞ has become null.
    summary = SignificanceSummary.model_validate_json(summary.model_dump_json())
    save_tables(staging, STAGE, view(summary))
    save_figures(staging, STAGE, figures(summary))
    return summary


def _hypothesis(
    analysis: Analysis,
    case: Case,
    experiment: Experiment,
    rows: Rows,
    fitter: Fitter,
    *,
    staging: Staging,
    path: str,
) -> Hypothesis:
    fit = BinnedFit(experiment)
    fitter.warnings.extend(caveats.binning_warnings(fit))
    fitter.warnings.extend(caveats.varied_file_warnings(fit))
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
    assumptions = [*caveats.result_assumptions(result), *caveats.left_out(fit)]
    return result.model_copy(update={"workspace": path, "assumptions": assumptions})


def _details(
    fit: BinnedFit, rows: Rows, tested: Tested, fitter: Fitter
) -> Iterator[tuple[str, object]]:
    """The fields of a `Hypothesis` that follow from a successful test, each on its own merits."""
    _, expected, observed = tested
    model, counts, attempt = fit.model, fit.observed, fitter.attempt
    yield "deciding_count", deciding_count(model)
    yield "z_without", attempt("breakdown of Z", fit.z_without) or {}
    missing = attempt("check of empty bins", lambda: caveats.missing_backgrounds(fit, rows))
    yield "missing_backgrounds", missing or {}
    yield "expected_limit", fitter.limit(model, None)
    yield "control_fit", attempt("fit of the control regions", fit.control_fit)
    if expected:
        yield "expected_fit", attempt("expected μ", lambda: fit.fit_result(expected.fits, None))
    if observed and counts is not None:
        yield "observed_fit", attempt("observed μ", lambda: fit.fit_result(observed.fits, counts))
        yield "observed_limit", fitter.limit(model, counts)
    toys, checked = fit.experiment.plan.settings.toys, expected if counts is None else observed
    if toys and checked:
        yield "toys", attempt("toy p", lambda: fit.toy_check(checked, toys, fitter.toys))


def _workspace(fit: BinnedFit, tested: Tested, result: Hypothesis) -> str:
    """With the observed counts once unblinded, and else with Asimov data in every region."""
    counts = fit.model.asimov(1.0).counts[0] if fit.observed is None else fit.observed
    fits = [each for test in (tested.expected, tested.observed) if test for each in test.fits]
    limits = [each for each in (result.expected_limit, result.observed_limit) if each]
    quoted = [mu for each in limits for mu in (each.limit, *each.bands)]
    asymptotic = [mu for each in limits for mu in (each.asymptotic_limit, *each.asymptotic_bands)]
    values = filter(math.isfinite, quoted + asymptotic)
    spec = workspace(
        fit.model, channels(fit.regions), counts, fits=fits, largest_mu=max(values, default=1.0)
    )
    return to_json(spec) + "\n"
