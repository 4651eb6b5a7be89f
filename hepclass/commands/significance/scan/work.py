"""`significance` for a scan: fit the points side by side, and put their results together."""

import math
import shutil
from collections.abc import Iterable, Iterator, Mapping
from itertools import product

from hepclass.analysis.context import Analysis
from hepclass.analysis.fit_plan import FitPlan
from hepclass.analysis.models.status import blinding_models
from hepclass.analysis.scan import for_each_point
from hepclass.arrays import ratio
from hepclass.commands.significance.models import refused, varied_columns
from hepclass.commands.significance.refusals import RefusalError, refuse_parameter_features
from hepclass.commands.significance.scan.points import FittedPoint, PointFits, checkpoint_folder
from hepclass.commands.significance.scan.results import scan_result, scanned_signal
from hepclass.commands.significance.summary import (
    Hypothesis,
    ModelSignificance,
    SignificanceSummary,
)
from hepclass.engine.output import Staging
from hepclass.render.lists import merged_by_text
from hepclass.render.names import file_stems
from hepclass.stats.trials import correlation


def scan_summary(analysis: Analysis, plan: FitPlan, staging: Staging) -> SignificanceSummary:
    points = analysis.config.data.points
    cases = list(product(analysis.model_names, (point.name for point in points)))
    stems = dict(zip(cases, file_stems(map(", ".join, cases)), strict=True))
    fits = PointFits(checkpoint_folder(analysis), plan.parameters, stems)
    plan.identities.tables.close()
    if len(todo := [point for point in points if not fits.is_done(point)]) < len(points):
        analysis.progress.note(f"{len(points) - len(todo)} of {len(points)} points are done")
    label = f"Fitting {len(todo)} points"
    for_each_point(analysis, fits.fit, label, points=todo, spool=staging.scratch)
    found = {point.name: fits.result(point) for point in points}
    summaries = {name: each.summary for name, each in found.items()}
    refusals = dict(_refusals(analysis, plan, summaries))
    summary = SignificanceSummary(
        unblinded=any(each.unblinded for each in summaries.values()),
        assumptions=[*_assumptions(analysis), *_merged(summaries, "assumptions")],
        models={
            model: refused(plan, refusals[model])
            if model in refusals
            else _model(analysis, model, fits, found, staging)
            for model in analysis.model_names
        },
        varied_columns=varied_columns(plan),
        refusals=refusals,
        warnings=_merged(summaries, "warnings"),
    )
    shutil.rmtree(fits.folder.parent)
    return summary


def _refusals(
    analysis: Analysis, plan: FitPlan, summaries: Mapping[str, SignificanceSummary]
) -> Iterator[tuple[str, str]]:
    for model in analysis.model_names:
        try:
            refuse_parameter_features(analysis, plan, model)
        except RefusalError as refusal:
            yield model, str(refusal)
        else:
            if points := [name for name, each in summaries.items() if model in each.refusals]:
                yield model, f"at {points[0]}, {summaries[points[0]].refusals[model]}"


def _merged(summaries: Mapping[str, SignificanceSummary], field: str) -> list[str]:
    return merged_by_text({name: getattr(each, field) for name, each in summaries.items()})


def _assumptions(analysis: Analysis) -> Iterable[str]:
    yield (
        "Each point is tested alone, with its own scores and bins. The global p allows for the "
        "simulated points, and not for values between them."
    )
    if blinding_models(analysis):
        yield "A control region holds only events that are in no signal region at any point."


def _model(
    analysis: Analysis,
    model: str,
    fits: PointFits,
    found: Mapping[str, FittedPoint],
    staging: Staging,
) -> ModelSignificance:
    points, results, signals = analysis.config.data.points, {}, {}
    for point in points:
        own = found[point.name].summary.models[model]
        results[point.name] = Hypothesis(**{k: getattr(own, k) for k in Hypothesis.model_fields})
        efficiency = float(ratio(own.count.signal, own.count.no_classifier.signal, math.nan))
        signals[point.name] = scanned_signal(analysis, point, own, efficiency)
        if own.workspace and own.templates and own.discriminant:
            for name in (own.workspace, own.templates, own.discriminant.file):
                fits.copy_file(point, name, staging)
    tested = [point for point in points if model in found[point.name].responses]
    responses = [found[point.name].response(model) for point in tested]
    matrix = correlation(responses, fits.background_blocks(model, tested)) if tested else None
    names = [point.name for point in tested]
    scan = scan_result(signals, results, names, matrix, analysis.config.seed)
    headline = found[scan.headline].summary.models[model]
    return headline.model_copy(update={"signals": results, "scan": scan})
