"""Run every check on every model, and save the verdicts, tables and plots."""

from dataclasses import replace
from typing import Any

import numpy as np
from pydantic import TypeAdapter

from hepclass.analysis.context import Analysis
from hepclass.analysis.models.trained import load_model, load_scores, model_summary
from hepclass.analysis.scan import PointAnalysis, at_central_point, central_point, for_each_point
from hepclass.analysis.scored import checked_spectators
from hepclass.analysis.simulated import part_scales, simulated_events
from hepclass.commands.validate.check import Check, CheckResult, Outcome, check_named, warned
from hepclass.commands.validate.checks import CHECKS
from hepclass.commands.validate.plots import pages
from hepclass.commands.validate.study import Simulation, Study
from hepclass.commands.validate.summary import (
    ALL_MODELS,
    ModelValidation,
    PointValidation,
    ValidateSummary,
)
from hepclass.commands.validate.tables import view
from hepclass.engine.output import Staging
from hepclass.errors import require_known
from hepclass.learners.per_bin import binned
from hepclass.render.figure import Figure
from hepclass.render.saved_plots import save_outputs

# These numbers of the overtraining check also stand at the top of each model's summary.
_HEADLINE = ("overtrained", "ks_p_signal", "ks_p_background")
_AT_EVERY_POINT = ("overtraining", "calibration", "sculpting", "flatness", "data")
_SEVERITY = ("skipped", "pass", "warn", "fail")


def check_settings(analysis: Analysis) -> None:
    checked_spectators(analysis)
    known = [name for name in CHECKS if check_named(name).has_verdict]
    for name in analysis.config.validation.required:
        message = f"{name!r} is not a check that can fail."
        require_known(name, known, message, at=("validation", "required"))


def compute(analysis: Analysis, staging: Staging) -> ValidateSummary:
    check_settings(analysis)
    checks = {name: check_named(name) for name in CHECKS}
    summary, outcomes = _measured(at_central_point(analysis), checks)
    if analysis.config.data.points:
        summary = _with_all_points(analysis, summary, staging)
    figures: list[Figure] = []
    for name, by_model in outcomes.items():
        figures += checks[name].figures({model: each.plot_data for model, each in by_model.items()})
        for outcome in by_model.values():
            for file, text in outcome.files.items():
                staging.write_text(f"validate/{file}", text)
    save_outputs(staging, "validate", view(summary), pages(figures, analysis.split.recipe.offsets))
    return summary


def _measured(
    analysis: Analysis, checks: dict[str, Check[Any]]
) -> tuple[ValidateSummary, dict[str, dict[str, Outcome[Any]]]]:
    if isinstance(analysis, PointAnalysis):  # Many points must not raise more false alarms.
        settings = analysis.config.validation
        settings = settings.model_copy(update={"alpha": settings.alpha / len(analysis.scan)})
        analysis = analysis.changed(
            config=analysis.config.model_copy(update={"validation": settings})
        )
    simulation = _simulation(analysis)
    studies, required = simulation.studies.values(), simulation.settings.required
    # By check, and then by model.
    outcomes = {
        name: {study.name: _graded(study.outcome(check), name in required) for study in studies}
        if check.per_model
        else {ALL_MODELS: _graded(check.measure(simulation), name in required)}
        for name, check in analysis.progress.track(checks.items(), "Validating", len(checks))
    }
    summary = _summary(simulation, checks, outcomes)
    simulation.studies.clear()  # They refer back to it, which would keep the events in memory.
    return summary, outcomes


def _at_point(view: PointAnalysis) -> dict[str, PointValidation]:
    summary, _ = _measured(view, {name: check_named(name) for name in _AT_EVERY_POINT})
    return {name: _as_point(each) for name, each in summary.models.items()}


def _as_point(result: ModelValidation) -> PointValidation:
    values = result.model_dump(exclude={"signals", "checks"})
    keys = {*_HEADLINE, *(check_named(name).key for name in _AT_EVERY_POINT)}
    checks = {name: result.checks[name] for name in _AT_EVERY_POINT if name in result.checks}
    return PointValidation(checks=checks, **{key: values[key] for key in values if key in keys})


def _with_all_points(
    analysis: Analysis, summary: ValidateSummary, staging: Staging
) -> ValidateSummary:
    points, models, failures = analysis.config.data.points, {}, list(summary.warnings)
    others = [point for point in points if point != central_point(points)]
    results = for_each_point(
        analysis, _at_point, "Validating by point", points=others, spool=staging.scratch
    )
    found = {point.name: own for point, own in zip(others, results, strict=True)}
    for name, model in summary.models.items():
        signals = {
            p.name: found[p.name][name] if p.name in found else _as_point(model) for p in points
        }
        checks = dict(model.checks)
        for point, own in found.items():
            for check, result in own[name].checks.items():
                named = result.model_copy(update={"verdict": f"At {point}: {result.verdict}"})
                failures += [f"{name}: {named.verdict}"] * (result.status == "fail")
                if _SEVERITY.index(result.status) > _SEVERITY.index(checks[check].status):
                    checks[check] = named
        overtrained = any(each.overtrained for each in signals.values()) or model.overtrained
        update = {"signals": signals, "checks": checks, "overtrained": overtrained}
        models[name] = model.model_copy(update=update)
    whole = {"warnings": failures, "passed": not failures, "point": central_point(points).name}
    return summary.model_copy(update={"models": models, **whole})


def _simulation(analysis: Analysis) -> Simulation:
    events, rule = simulated_events(analysis, None, None).get(), analysis.split.recipe.rule
    if rule.three_way:
        # Every part gets each sample's full yield, so that all hold the same mixture of samples.
        scales = np.array([part_scales(analysis, events, part) for part in range(3)])
        events = replace(events, weight=events.weight * scales[events.fold, events.sample])
    tested, spectators = rule.tested(events.fold), checked_spectators(analysis)
    simulation = Simulation(analysis, events, events.event_labels(), tested, spectators)
    simulation.studies.update({name: _study(simulation, name) for name in analysis.model_names})
    return simulation


def _study(simulation: Simulation, name: str) -> Study:
    analysis = simulation.analysis
    model = load_model(analysis, name)
    score = np.full(len(simulation.events), np.nan)
    score[simulation.tested] = load_scores(analysis, name)
    if bins := analysis.config.models[name].bins:
        simulation = simulation.narrowed(binned(bins, simulation.events, model.recipe).bin >= 0)
    return Study(
        simulation=simulation,
        name=name,
        settings=analysis.config.models[name],
        model=model,
        records=[fold.record for fold in model_summary(analysis, name).folds],
        events=simulation.events.with_features(list(model.recipe.features)),
        score=score,
    )


def _graded(outcome: Outcome[Any], required: bool) -> Outcome[Any]:
    """A check that is not required only warns."""
    if outcome.check and outcome.check.status == "fail" and not required:
        return replace(outcome, check=warned(outcome.check.verdict))
    return outcome


def _summary(
    simulation: Simulation,
    checks: dict[str, Check[Any]],
    outcomes: dict[str, dict[str, Outcome[Any]]],
) -> ValidateSummary:
    owners = (ALL_MODELS, *simulation.studies)
    values: dict[str, dict[str, Any]] = {owner: {} for owner in owners}
    verdicts: dict[str, dict[str, CheckResult]] = {owner: {} for owner in owners}
    for name, check in checks.items():
        for owner, outcome in outcomes[name].items():
            value = TypeAdapter(check.result_type).dump_python(outcome.value, mode="json")
            if outcome.check:
                verdicts[owner][name] = outcome.check
                if not check.per_model:
                    value["check"] = outcome.check.model_dump()
            values[owner][check.key] = value
    failures = [
        f"{name if owner == ALL_MODELS else owner}: {result.verdict}"
        for owner in owners
        for name, result in verdicts[owner].items()
        if result.status == "fail"
    ]

    def of_model(name: str) -> ModelValidation:
        headline = {key: (values[name]["overtraining"] or {}).get(key) for key in _HEADLINE}
        return ModelValidation(**headline, checks=verdicts[name], **values[name])

    return ValidateSummary(
        warnings=failures,
        passed=not failures,
        events=len(simulation.events),
        max_events=simulation.settings.max_events,
        models={name: of_model(name) for name in simulation.studies},
        **values[ALL_MODELS],
    )
