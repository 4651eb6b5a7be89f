"""Run every check on every model, and save the verdicts, tables and plots."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from hepclass.analysis.context import Analysis
from hepclass.analysis.models.trained import load_model, load_scores, model_summary
from hepclass.analysis.scored import checked_spectators
from hepclass.analysis.simulated import part_scales, simulated_events
from hepclass.arrays import Floats
from hepclass.commands.validate.calibration import check_calibration
from hepclass.commands.validate.control import Observed, check_data, observe
from hepclass.commands.validate.importance import confusion, importance
from hepclass.commands.validate.input_plots import with_offsets
from hepclass.commands.validate.inputs import study_inputs
from hepclass.commands.validate.overtraining import check_overtraining
from hepclass.commands.validate.plots import ModelPlots, figures
from hepclass.commands.validate.reference import References
from hepclass.commands.validate.sculpting import check_sculpting
from hepclass.commands.validate.study import Simulation, Study, departure
from hepclass.commands.validate.summary import ModelValidation, ValidateSummary
from hepclass.commands.validate.tables import view
from hepclass.commands.validate.training import check_folds, check_loss
from hepclass.engine.output import Staging
from hepclass.render.numeric_csv import numeric_csv
from hepclass.render.saved_plots import save_figures
from hepclass.render.saved_tables import save_tables


class _Validated(NamedTuple):
    result: ModelValidation
    plots: ModelPlots


def check_settings(analysis: Analysis) -> None:
    checked_spectators(analysis)


def compute(analysis: Analysis, staging: Staging) -> ValidateSummary:
    # With sWeights, every cut seems to sculpt the variable that they were made from.
    sweighted = partial(analysis.split.sweighted, role="background")
    spectators = [name for name in checked_spectators(analysis) if not sweighted(name)]
    simulation = _simulation(analysis)
    studies = {name: _study(analysis, simulation, name) for name in analysis.model_names}
    observed = observe(analysis, studies)
    references = References(analysis.config.data.balance)
    widest = max(studies, key=lambda name: len(studies[name].events.feature_names))
    validated = {
        name: _validate(
            studies[name], references, spectators, observed.get(name), plot_inputs=name == widest
        )
        for name in analysis.progress.track(studies, "Validating", len(studies))
    }
    inputs = study_inputs(simulation)
    checks = [("inputs", inputs.result.check)]
    checks += [(name, c) for name, each in validated.items() for c in each.result.checks.values()]
    failures = [
        f"{subject}: {check.verdict}" for subject, check in checks if check.status == "fail"
    ]
    summary = ValidateSummary(
        passed=not failures,
        events=len(simulation.events),
        max_events=simulation.settings.max_events,
        models={name: each.result for name, each in validated.items()},
        inputs=inputs.result,
        warnings=failures,
    )
    _write_correlations(staging, simulation.events.feature_names, inputs.correlation)
    save_tables(staging, "validate", view(summary))
    plots = {name: each.plots for name, each in validated.items()}
    drawn, offsets = figures(summary, plots, inputs.figures), analysis.split.recipe.offsets
    save_figures(staging, "validate", (with_offsets(figure, offsets) for figure in drawn))
    return summary


def _simulation(analysis: Analysis) -> Simulation:
    events, rule = simulated_events(analysis, None, None).get(), analysis.split.recipe.rule
    if rule.three_way:
        # Every part gets each sample's full yield, so that all hold the same mixture of samples.
        scales = np.array([part_scales(analysis, events, part) for part in range(3)])
        events = replace(events, weight=events.weight * scales[events.fold, events.sample])
    return Simulation(
        events=events,
        event=events.event_labels(),
        tested=rule.tested(events.fold),
        settings=analysis.config.validation,
        seed=analysis.config.seed,
        threads=analysis.executor.threads,
    )


def _study(analysis: Analysis, simulation: Simulation, name: str) -> Study:
    model = load_model(analysis, name)
    score = np.full(len(simulation.events), np.nan)
    score[simulation.tested] = load_scores(analysis, name)
    return Study(
        simulation=simulation,
        settings=analysis.config.models[name],
        model=model,
        records=[fold.record for fold in model_summary(analysis, name).folds],
        events=simulation.events.with_features(list(model.recipe.features)),
        score=score,
    )


def _validate(
    study: Study,
    references: References,
    spectators: list[str],
    observed: Observed | None,
    *,
    plot_inputs: bool,
) -> _Validated:
    loss = check_loss(study)
    # A blend can do without a member that ran on too long.
    gap = check_overtraining(study, references, min(loss.value.values(), default=0.0))
    folds = check_folds(study, gap.value)
    probability, ratio = check_calibration(study)
    sculpting = check_sculpting(study, spectators)
    data = check_data(study, observed, plot_inputs=plot_inputs)
    result = ModelValidation(
        overtrained=gap.value.overtrained if gap.value else None,
        ks_p_signal=gap.value.ks_p_signal if gap.value else None,
        ks_p_background=gap.value.ks_p_background if gap.value else None,
        checks={
            "overtraining": gap.check,
            "loss": loss.check,
            "folds": folds.check,
            "calibration": probability.check,
            "closure": ratio.check,
            "sculpting": sculpting.check,
            "data": data.check,
        },
        overtraining=gap.value,
        loss_rise=loss.value,
        fold_spread=folds.value,
        calibration=departure(probability.points.effect) if probability.points else None,
        closure=departure(ratio.points.effect) if ratio.points else None,
        importance=importance(study),
        sculpting=sculpting.value,
        control=data.value,
        confusion=confusion(study),
    )
    plots = ModelPlots(
        scores=gap.panels,
        loss=loss.panels,
        reliability=probability.points,
        closure=ratio.points,
        sculpting=sculpting.panels,
        control=data.panels,
    )
    return _Validated(result, plots)


def _write_correlations(
    staging: Staging, names: tuple[str, ...], by_class: dict[str, Floats]
) -> None:
    text = numeric_csv(
        ["class", "feature", *names],
        {
            (label, name): row[None].round(4)
            for label, matrix in by_class.items()
            for name, row in zip(names, matrix, strict=True)
        },
    )
    staging.write_text("validate/correlations.csv", text)
