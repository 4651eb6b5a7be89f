"""How well each model separates test events, and which differences are significant."""

from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations

import numpy as np

from hepclass.analysis.context import Analysis
from hepclass.analysis.models.trained import load_scores
from hepclass.analysis.scan import PointAnalysis, at_central_point, central_point, for_each_point
from hepclass.analysis.simulated import tested_events
from hepclass.arrays import Bools, Floats, Ints
from hepclass.commands.roc import efficiency
from hepclass.commands.roc.efficiency_plots import efficiency_figures
from hepclass.commands.roc.plots import figures
from hepclass.commands.roc.summary import (
    BinRoc,
    Difference,
    ModelRoc,
    PointRoc,
    ProcessRoc,
    RocSummary,
    WorkingPoint,
)
from hepclass.commands.roc.tables import view
from hepclass.config.validation import ValidationSettings
from hepclass.data.events import Events
from hepclass.engine.output import Staging
from hepclass.errors import InputError
from hepclass.learners.per_bin import binned
from hepclass.metrics import curve as curves
from hepclass.metrics.curve import Curve
from hepclass.metrics.effects import one_sided_p
from hepclass.metrics.ranking import Ranking, rank
from hepclass.metrics.roc import Area, area, difference, rank_classes
from hepclass.metrics.weights import effective_count, has_both_classes, pick
from hepclass.render.numeric_csv import numeric_csv
from hepclass.render.saved_plots import save_outputs

# If fewer effective events than this pass a cut, its Gaussian errors are too small.
_RELIABLE_EVENTS = 10
_FEW_EVENTS = 30
_COLUMNS = (
    "threshold",
    "signal_efficiency",
    "background_efficiency",
    "signal_efficiency_error",
    "background_efficiency_error",
    "specificity",
    "purity",
    "signal_yield",
    "background_yield",
    "misclassification_error",
)


@dataclass(frozen=True)
class _Evaluation:
    result: ModelRoc
    area: Area
    curve: Curve
    by_background: dict[str, Curve]


def check_settings(analysis: Analysis) -> None:
    efficiency.variable_sets(analysis)


def compute(analysis: Analysis, staging: Staging) -> RocSummary:
    points = analysis.config.data.points
    scanned, by_point = _scanned(analysis, staging) if points else ({}, {})
    analysis = at_central_point(analysis)
    sets = efficiency.variable_sets(analysis)
    events = efficiency.events_with(analysis, sets)
    event = events.event_labels()
    names = analysis.model_names
    evaluations = {
        name: _evaluate(load_scores(analysis, name), events, event, analysis.config.validation)
        for name in analysis.progress.track(names, "ROC curves", len(names))
    }
    results = {name: each.result for name, each in evaluations.items()}
    profiles = efficiency.binned_efficiencies(analysis, sets, events, event, results)
    asked = bool(analysis.config.validation.efficiency.against)
    counts = {
        role: effective_count(events.weight[members], pick(event, members))
        for role, members in (("signal", events.signal), ("background", ~events.signal))
    }
    summary = RocSummary(
        events=len(events),
        effective_signal=counts["signal"],
        effective_background=counts["background"],
        models={
            name: each.result.model_copy(
                update={"bins": _bins(analysis, name), **scanned.get(name, {})}
            )
            for name, each in evaluations.items()
        },
        point=central_point(points).name if points else None,
        differences=_differences({name: each.area for name, each in evaluations.items()}, event),
        efficiencies=[each.profile() for each in profiles if asked and len(each.edges) == 1],
        warnings=[*_warnings(evaluations, counts), *efficiency.sweight_warnings(analysis)],
    )
    for name, each in evaluations.items():
        _write_tables(staging, name, each)
    overall = {name: each.curve for name, each in evaluations.items()}
    by_background = {name: each.by_background for name, each in evaluations.items()}
    efficiency.write_tables(staging, profiles)
    drawn = figures(summary, overall, by_background, by_point)
    drawn += efficiency_figures(profiles, analysis.config.validation, summary.ranked[0])
    save_outputs(staging, "roc", view(summary), drawn)
    return summary


def _scanned(
    analysis: Analysis, staging: Staging
) -> tuple[dict[str, dict[str, object]], dict[str, dict[str, Curve]]]:
    """By model, the fields of its result that have every point of a scan, and their curves."""
    results = for_each_point(analysis, partial(_at_point, staging), "ROC curves by point")
    found = list(zip(analysis.config.data.points, results, strict=True))
    return {
        name: {
            "signals": {point.name: own[name][0] for point, own in found},
            "points": {point.name: own[name][1] for point, own in found},
        }
        for name in analysis.model_names
    }, {name: {point.label: own[name][2] for point, own in found} for name in analysis.model_names}


def _at_point(
    staging: Staging, view: PointAnalysis
) -> dict[str, tuple[ProcessRoc, PointRoc, Curve]]:
    events, found = tested_events(view), {}
    if not has_both_classes(events.signal, events.weight):
        message = f"the signal at {view.point.label} has no positive yield. Remove it."
        raise InputError(message, at=("data", "samples", view.point.samples[0]))
    for name in view.model_names:
        own = _evaluate(
            load_scores(view, name), events, events.event_labels(), view.config.validation
        )
        _write_tables(staging, f"points/{name}/{view.point.label}", replace(own, by_background={}))
        working = {field: getattr(own.result, field) for field in BinRoc.model_fields}
        found[name] = (
            ProcessRoc(auc=own.result.auc, auc_error=own.result.auc_error),
            PointRoc(parameters=view.point.values, **working),
            own.curve,
        )
    return found


def _evaluate(
    score: Floats, events: Events, event: Ints | None, settings: ValidationSettings
) -> _Evaluation:
    signals, backgrounds = rank_classes(score, events.signal, events.weight, event)
    whole = area(signals, backgrounds, size=len(events), event=event)

    def ranking_of(members: Bools, full: Ranking) -> Ranking:
        same = np.count_nonzero(members) == len(full.rows)
        return full if same else rank(score, events.weight, where=members, event=event)

    def process_roc(signal: Ranking, background: Ranking) -> ProcessRoc:
        same = signal is signals and background is backgrounds
        own = whole if same else area(signal, background, size=len(events), event=event)
        return ProcessRoc(auc=own.value, auc_error=own.error)

    against, by_background, of_signal = {}, {}, {}
    for role, group, samples in _groups(events):
        if role == "signal":
            of_signal[group] = process_roc(ranking_of(samples[events.sample], signals), backgrounds)
        else:
            background = ranking_of(samples[events.sample], backgrounds)
            against[group] = process_roc(signals, background)
            by_background[group] = curves.roc_curve(signals, background, points=settings.roc_points)
    result = ModelRoc(
        auc=whole.value,
        auc_error=whole.error,
        **dict(_working_points(signals, backgrounds, settings)),
        backgrounds=against,
        signals=of_signal,
    )
    curve = curves.roc_curve(signals, backgrounds, points=settings.roc_points)
    return _Evaluation(result, whole, curve, by_background)


def _bins(analysis: Analysis, name: str) -> dict[str, BinRoc]:
    settings, results = analysis.config.validation, {}
    if (bins := analysis.config.models[name].bins) is None:
        return {}
    events, score = tested_events(analysis, [bins.variable]), load_scores(analysis, name)
    index = binned(bins, events, analysis.split.recipe).bin
    for place, label in enumerate(bins.labels):
        own = events.take(np.flatnonzero(index == place))
        if has_both_classes(own.signal, own.weight):
            ranked = rank_classes(score[index == place], own.signal, own.weight, own.event_labels())
            results[label] = _working_points(*ranked, settings)
    return results


def _groups(events: Events) -> list[tuple[str, str, Bools]]:
    """The role, the name and a mask over samples of each group that has a positive yield."""
    yields = np.bincount(events.sample, events.weight, len(events.samples))
    keys = [(info.role, info.group) for info in events.samples]
    members = {key: np.array([each == key for each in keys]) for key in keys}
    return [(*key, samples) for key, samples in members.items() if yields[samples].sum() > 0]


def _working_points(signals: Ranking, backgrounds: Ranking, settings: ValidationSettings) -> BinRoc:
    ranked, targets = (signals, backgrounds), settings.background_efficiencies
    return BinRoc(
        at_background_efficiency=[_at_background(*ranked, each) for each in targets],
        at_signal_efficiency=[_at_signal(*ranked, each) for each in settings.signal_efficiencies],
    )


def _at_background(signals: Ranking, backgrounds: Ranking, target: float) -> WorkingPoint:
    point = curves.at_background_efficiency(signals, backgrounds, target)
    if point.fixed <= 0:  # Beyond the last simulated event, or the last block of ties.
        return WorkingPoint(target=target, effective_background=0, reliable=False)
    return WorkingPoint(
        target=target,
        threshold=point.threshold,
        signal_efficiency=point.other.value,
        signal_efficiency_error=point.other.error,
        background_efficiency=point.fixed,
        effective_background=point.effective_background,
        reliable=_is_reliable(point, signals),
    )


def _at_signal(signals: Ranking, backgrounds: Ranking, target: float) -> WorkingPoint:
    point = curves.at_signal_efficiency(signals, backgrounds, target)
    efficiency, error = point.other
    passes = efficiency > 0
    return WorkingPoint(
        target=target,
        threshold=point.threshold,
        signal_efficiency=point.fixed,
        background_efficiency=efficiency if passes else None,
        background_efficiency_error=error if passes else None,
        rejection=1 / efficiency if passes else None,
        rejection_error=error / efficiency**2 if passes else None,
        effective_background=point.effective_background,
        reliable=_is_reliable(point, signals),
    )


def _is_reliable(point: curves.CurveCut, signals: Ranking) -> bool:
    fewest = min(point.effective_background, signals.effective_count(point.threshold))
    return round(fewest) >= _RELIABLE_EVENTS


def _differences(areas: dict[str, Area], event: Ints | None) -> list[Difference]:
    results = []
    for better, worse in combinations(sorted(areas, key=lambda name: -areas[name].value), 2):
        gap, error = difference(areas[better], areas[worse], event)
        p = min(1.0, 2 * one_sided_p(gap, error))
        results.append(Difference(better=better, worse=worse, difference=gap, error=error, p=p))
    return results


def _warnings(evaluations: dict[str, _Evaluation], counts: dict[str, float]) -> list[str]:
    warnings = [
        f"The {role} test events count as only {count:.0f} unweighted ones, so the errors of the "
        "AUC and of the working points are rough."
        for role, count in counts.items()
        if count < _FEW_EVENTS
    ]
    for name, each in evaluations.items():
        if each.area.value + 3 * each.area.error < 0.5:
            warnings.append(
                f"{name}: the AUC of {each.area.value:.3f} is below 0.5, so the background scores "
                "higher than the signal. If the score is a column, negate it."
            )
        if each.area.value > 1 + 1e-9:
            warnings.append(f"{name}: the AUC exceeds 1, a fluctuation of the negative weights.")
    return warnings


def _write_tables(staging: Staging, name: str, evaluation: _Evaluation) -> None:
    def numbers(curve: Curve) -> Floats:
        return np.column_stack([getattr(curve, column) for column in _COLUMNS])

    staging.write_text(f"roc/{name}.csv", numeric_csv(_COLUMNS, {(): numbers(evaluation.curve)}))
    if len(evaluation.by_background) > 1:
        text = numeric_csv(
            ["background", *_COLUMNS],
            {(group,): numbers(curve) for group, curve in evaluation.by_background.items()},
        )
        staging.write_text(f"roc/backgrounds/{name}.csv", text)
