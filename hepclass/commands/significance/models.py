"""From the collected events to every model's results."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import partial
from typing import NamedTuple

from hepclass.analysis.collector import Collector, Counted
from hepclass.analysis.fit_plan import Case, FitPlan
from hepclass.arrays import Bools
from hepclass.commands.significance import assumptions as caveats
from hepclass.commands.significance.binned import BinnedFit
from hepclass.commands.significance.distributions import fill_distributions
from hepclass.commands.significance.experiments import Experiment, Experiments, make_experiments
from hepclass.commands.significance.hypotest import Fitter, failed
from hepclass.commands.significance.hypothesis import Files, hypothesis
from hepclass.commands.significance.refusals import (
    RefusalError,
    refuse_doubtful_ids,
    refuse_overdispersed_data,
    refuse_parameter_features,
)
from hepclass.commands.significance.sidebands import Sidebands
from hepclass.commands.significance.summary import ModelSignificance, SignificanceSummary
from hepclass.engine.output import Staging
from hepclass.render.names import file_stems
from hepclass.stats.toys import ToySource


class Prepared(NamedTuple):
    """All that comes before the fits."""

    refusals: dict[str, str]
    counted: dict[str, Counted]
    experiments: dict[Case, Experiments]
    inputs: dict[str, dict[str, Experiment]]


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
    inputs = fill_distributions(collector, trends)
    return Prepared(refusals, *make_experiments(sidebands, trends), inputs)


def fitted_models(
    collector: Collector,
    staging: Staging,
    stems_by_model: Mapping[str, str] | None = None,
    on_success: Callable[[str, Bools, BinnedFit], None] = lambda *_: None,
) -> SignificanceSummary:
    """A scan names its points' files, and is shown each fit with the rows that count in it."""
    analysis, plan, sidebands = collector.analysis, collector.plan, Sidebands(collector)
    refusals, counted, experiments, inputs = prepare(collector, sidebands)
    stems = file_stems(", ".join(filter(None, case)) for case in experiments)
    stems = [stems_by_model[case.model] for case in experiments] if stems_by_model else stems
    files = dict(zip(experiments, map(Files.named, stems), strict=True))
    source = ToySource(analysis.config.seed, analysis.executor)
    models, warned = {}, defaultdict(list)
    label = f"Fitting, with {plan.settings.toys} toys each" if plan.settings.toys else "Fitting"
    for model in analysis.progress.track(counted, label, len(counted)):
        results = {}
        for case in (case for case in experiments if case.model == model):
            fitter = Fitter(source, plan.settings.method == "asymptotic")
            watch = partial(on_success, model, counted[model].kept)
            shown = {} if case.signal else inputs.get(model, {})
            results[case.signal] = hypothesis(
                analysis, case, experiments[case], shown, fitter, staging, files[case], watch
            )
            for warning in fitter.warnings:
                warned[warning].append("/".join(filter(None, case)))
        if refusal_text := sidebands.contradiction(results.values()):
            refusals[model] = refusal_text
            for case in (case for case in experiments if case.model == model):
                for name in files[case]:
                    staging.path(name).unlink(missing_ok=True)
            continue
        total = results.pop(None)
        dropped = zip(collector.samples, counted[model].dropped.tolist(), strict=True)
        models[model] = ModelSignificance(
            **dict(total),
            signals={str(signal): result for signal, result in results.items()} or None,
            dropped_rows={sample: rows for sample, rows in dropped if rows},
        )
    models |= {model: refused(plan, text) for model, text in refusals.items()}
    return SignificanceSummary(
        unblinded=analysis.unblind and collector.sees_data,
        assumptions=list(caveats.general_assumptions(collector, sidebands.separations)),
        models={model: models[model] for model in analysis.model_names},
        varied_columns=varied_columns(plan),
        refusals=refusals,
        warnings=[
            *dict.fromkeys(doubt for each in experiments.values() for doubt in each.doubts),
            *caveats.general_warnings(collector),
            *(f"{', '.join(cases)}: {warning}" for warning, cases in warned.items()),
        ],
    )


def varied_columns(plan: FitPlan) -> dict[str, list[str]]:
    found: dict[str, set[str]] = defaultdict(set)
    for each in (each for each in plan.parameters if each.settings.suffix):
        for by_sample in each.variations.values():
            found[each.declared].update(*(own.columns for own in by_sample.values()))
    return {name: sorted(columns) for name, columns in found.items()}


def refused(plan: FitPlan, reason: str) -> ModelSignificance:
    return ModelSignificance(
        **dict(failed(reason)), signal_samples=plan.signals()[None], counting=None, regions={}
    )
