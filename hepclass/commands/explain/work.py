"""Explain each model, and save its values, tables and plots."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from hepclass.analysis.context import Analysis
from hepclass.analysis.models.trained import load_model
from hepclass.analysis.scan import at_central_point, central_point
from hepclass.analysis.simulated import simulated_events
from hepclass.arrays import ratio
from hepclass.commands.explain.plots import ShapPlots
from hepclass.commands.explain.rankings import grouped, ranking
from hepclass.commands.explain.summary import ExplainSummary, ModelExplanation
from hepclass.commands.explain.tables import view
from hepclass.commands.explain.values import Explained, explain_model
from hepclass.data.arrow import labelled, to_arrow
from hepclass.data.store import origin
from hepclass.engine.output import Staging
from hepclass.errors import InputError
from hepclass.predictors.model import Model
from hepclass.render.figure import Figure
from hepclass.render.saved_plots import save_outputs

_ROUGH = 0.3


def compute(analysis: Analysis, staging: Staging) -> ExplainSummary:
    points, analysis = analysis.config.data.points, at_central_point(analysis)
    loaded = [load_model(analysis, name) for name in analysis.model_names]
    if not (models := [model for model in loaded if model.folds]):
        raise InputError(
            f"{loaded[0].name!r} only copies a column, so it has no features to explain. "
            "Choose a trained model, or add one under `models`."
        )
    settings, rule = analysis.config.explain, analysis.split.recipe.rule
    features = list(dict.fromkeys(name for model in models for name in model.recipe.features))
    events = simulated_events(analysis, features).get()
    origins = origin(analysis.store, analysis.split.samples)
    tested = np.flatnonzero(rule.tested(events.fold))
    results: dict[str, ModelExplanation] = {}
    figures: list[Figure] = []
    for model in analysis.progress.track(models, "Explaining", len(models)):
        explained = explain_model(analysis, model, events)
        results[model.name] = result = _result(analysis, model, explained)
        figures += ShapPlots(model, explained, result, settings).figures()
        own = origins.take(to_arrow(tested[explained.rows]))
        _write_values(model, explained, own, [0], staging.path(result.file))
        if outputs := list(range(1, len(model.classes) + 1)):
            path = staging.path(f"explain/classes/{model.name}.parquet")
            _write_values(model, explained, own, outputs, path)
    skipped = [model.name for model in loaded if not model.folds]
    warnings = [*_warnings(results)]
    if points:
        warnings.append(f"The models are explained at one point, {central_point(points).label}.")
    summary = ExplainSummary(models=results, skipped=skipped, warnings=warnings)
    save_outputs(staging, "explain", view(summary), figures)
    return summary


def _warnings(results: Mapping[str, ModelExplanation]) -> Iterator[str]:
    for name, result in results.items():
        if result.references and result.sampling_error > _ROUGH:
            yield (
                f"{name}: single SHAP values have an error of {result.sampling_error:.0%}, which "
                "also makes weak features look stronger than they are. To halve it, set "
                f"explain.references to {min(4 * result.references, 4096)}."
            )


def _result(analysis: Analysis, model: Model, explained: Explained) -> ModelExplanation:
    names, values, shap = list(model.recipe.features), explained.values, explained.shap
    weight, bins = np.abs(explained.balanced()), analysis.config.models[model.name].bins
    noise, size = (weight @ (each**2).sum(axis=1) for each in (shap.noise[:, :, 0], values))
    return ModelExplanation(
        events=len(values),
        file=f"explain/{model.name}.parquet",
        references=None if explained.budget.exact else explained.budget.references,
        sampling_error=float(ratio(noise, size)) ** 0.5,
        largest_residual=np.abs(shap.base[:, 0] + values.sum(axis=1) - explained.margin).max(),
        recounted_covers=explained.budget.recounted,
        decorrelated=not model.calibrated,
        features=ranking(explained, names),
        groups=grouped(explained, names, analysis.config.explain.group_correlation),
        bins={
            label: ranking(explained, names, where=explained.bin == place)
            for place, label in enumerate(bins.labels if bins else ())
        },
        classes={
            label: ranking(explained, names, output=output)
            for output, label in enumerate(model.classes, 1)
        },
    )


def _write_values(
    model: Model, explained: Explained, origins: pa.Table, outputs: list[int], path: Path
) -> None:
    """One row for each event and output."""
    tables = []
    for output in outputs:
        values, base = explained.shap.values[:, :, output], explained.shap.base[:, output]
        columns = {"fold": explained.fold, "weight": explained.weight, "base": base}
        table = origins
        if output:
            classes = labelled(np.full(len(base), output - 1), model.classes)
            table = table.append_column("class", classes)
        else:
            columns["margin"] = explained.margin
        for at, name in enumerate(model.recipe.features):
            offset = model.recipe.offsets.get(name, 0)
            columns[f"feature:{name}"] = explained.x[:, at].astype(np.float64) + offset
            columns[f"shap:{name}"] = values[:, at]
        for name, column in columns.items():
            table = table.append_column(name, to_arrow(column))
        tables.append(table)
    pq.write_table(pa.concat_tables(tables), path)
