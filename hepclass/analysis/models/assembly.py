"""From fitted folds to the model file and the out-of-fold scores, without any training."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

from hepclass.analysis.context import Analysis
from hepclass.analysis.models import keys
from hepclass.analysis.models.bins import bin_summaries
from hepclass.analysis.models.checkpoint import Checkpoint, checkpoints_of
from hepclass.analysis.models.owner import owner, require_own
from hepclass.analysis.models.scores import require_finite, score_rows
from hepclass.analysis.models.summary import ModelSummary
from hepclass.analysis.models.upgrade import upgrade
from hepclass.analysis.scan import PointAnalysis, fixed_at, for_each_point
from hepclass.analysis.simulated import simulated_events, to_test_part
from hepclass.arrays import Floats, Ints, blocks
from hepclass.data.arrow import to_arrow
from hepclass.data.events import Events
from hepclass.data.store import origin
from hepclass.engine.executor import Lazy, serial_blas
from hepclass.engine.output import Staging
from hepclass.errors import InputError
from hepclass.learners.parameters import with_parameters
from hepclass.learners.per_bin import Binned, binned
from hepclass.predictors.model import Model
from hepclass.predictors.model_file import save_model

_PROBES = 16
_ROW_GROUP = 2**19


def describe(analysis: Analysis, name: str, checkpoints: Sequence[Checkpoint]) -> ModelSummary:
    """A model as far as its folds have come."""
    settings = analysis.config.models[name]
    done = [each for each in checkpoints if each.is_current()]
    return ModelSummary(
        type=settings.type,
        features=keys.model_features(analysis, name),
        folds=[each.summary() for each in done],
        waiting_for=[each.fold for each in checkpoints if each not in done],
        calibrated=not keys.model_spectators(analysis, name),
    )


def assemble(
    analysis: Analysis,
    name: str,
    checkpoints: Sequence[Checkpoint],
    simulation: Lazy[Events],
    staging: Staging,
) -> None:
    require_own(analysis, name)  # Another analysis may have finished first.
    summary = describe(analysis, name, checkpoints)
    model = _model(analysis, name, checkpoints, summary)
    everyone = simulation.get().with_features(summary.features)
    if analysis.config.data.points:
        _assemble_scan(analysis, model, summary, everyone, staging)
        return
    events = to_test_part(analysis, everyone)
    score = score_rows(analysis, model, events)
    bins = analysis.config.models[name].bins
    place = bins and binned(bins, events, model.recipe)
    scored = score[place.bin >= 0] if place else score
    require_finite(analysis, name, scored)
    if not model.folds and np.ptp(score) == 0:
        raise InputError(f"every event has the score {score[0]:g}.", at=("models", name))
    probes = _probe_rows(events, place)
    probe_spectator = model.spectator_values(events.spectators, probes)
    save_model(model, staging.path(keys.model_file(name)), events.features[probes], probe_spectator)
    _write_scores(analysis, model, everyone, events, score, staging.path(keys.scores_file(name)))
    by_bin = bin_summaries(events, score, place) if place else []
    summary = summary.model_copy(update={"scored_events": len(scored), "bins": by_bin})
    staging.write_text(keys.summary_file(name), summary.model_dump_json())


def _assemble_scan(
    analysis: Analysis, model: Model, summary: ModelSummary, everyone: Events, staging: Staging
) -> None:
    points, rows = analysis.config.data.points, _probe_rows(everyone, None)
    probed = with_parameters(everyone, points if model.parameters else [])
    spectator = model.spectator_values(everyone.spectators, rows)
    save_model(model, staging.path(keys.model_file(model.name)), probed.features[rows], spectator)
    write = partial(_write_point, model, summary.features, staging)
    for_each_point(analysis, write, f"Scoring {model.name} at {len(points)} points")
    count = int(model.recipe.rule.tested(everyone.fold).sum())
    summary = summary.model_copy(update={"scored_events": count})
    staging.write_text(keys.summary_file(model.name), summary.model_dump_json())


def _write_point(model: Model, features: list[str], staging: Staging, view: PointAnalysis) -> None:
    """The scores of one point's signal, and of all the background at that point."""
    model = fixed_at(model, view.point)
    everyone = simulated_events(view, features, model.spectators).get()
    events = to_test_part(view, everyone)
    score = model.score(events.features, events.fold, model.spectator_values(events.spectators))
    require_finite(view, model.name, score)
    path = staging.path(keys.scores_file(model.name, view.point))
    _write_scores(view, model, everyone, events, score, path)


def _probe_rows(events: Events, place: Binned | None) -> Ints:
    """Events from all over, and one for each bin and for each feature that is ever missing."""
    rows = set(np.linspace(0, len(events) - 1, _PROBES, dtype=np.intp))
    rows.update(np.unique(place.bin, return_index=True)[1] if place else ())
    seen = np.zeros(len(events.feature_names), dtype=bool)
    for block in blocks(len(events), 2**14):
        gaps = np.isnan(events.features[block])
        if gaps.any() and (new := gaps.any(axis=0) & ~seen).any():
            rows.update(block.start + gaps[:, new].argmax(axis=0))
            seen |= new
    return np.array(sorted(rows))


def _model(
    analysis: Analysis, name: str, checkpoints: Sequence[Checkpoint], summary: ModelSummary
) -> Model:
    split, spectators = analysis.split, keys.model_spectators(analysis, name)
    points = analysis.config.data.points if checkpoints else []
    return Model(
        name=name,
        type=summary.type,
        recipe=split.recipe.restricted(summary.features, spectators),
        folds=tuple(each.scorer() for each in checkpoints),
        sample_recipes={
            sample: recipe.restricted(summary.features, spectators)
            for sample, recipe in split.recipes.items()
        },
        spectators=tuple(spectators),
        classes=tuple(summary.folds[0].record.classes) if summary.folds else (),
        fingerprint=keys.model_key(analysis, name).fingerprint,
        parameters=tuple(points[0].values) if points else (),
    )


def _write_scores(
    analysis: Analysis, model: Model, everyone: Events, events: Events, score: Floats, path: Path
) -> None:
    origins = origin(analysis.store, analysis.split.samples)
    if events is not everyone:
        origins = origins.filter(to_arrow(model.recipe.rule.tested(everyone.fold)))
    writer = None
    for rows in blocks(len(events), _ROW_GROUP):
        columns = {"fold": events.fold[rows], "weight": events.weight[rows], "score": score[rows]}
        if model.classes:
            by_class = model.class_scores(
                events.features[rows], events.fold[rows], threads=analysis.executor.threads
            )
            columns |= {f"score_{c}": by_class[:, k].copy() for k, c in enumerate(model.classes)}
        table = origins[rows]
        for column, values in columns.items():
            table = table.append_column(column, to_arrow(values))
        writer = writer or pq.ParquetWriter(
            path, table.schema, use_dictionary=["sample", "file", "fold"], compression="lz4"
        )
        writer.write_table(table)
    if writer:
        writer.close()


def finish_model(
    analysis: Analysis, name: str, checkpoints: list[Checkpoint], events: Lazy[Events]
) -> None:
    write = partial(assemble, analysis, name, checkpoints, events)
    key = keys.model_key(analysis, name)
    analysis.refresh(keys.model_unit(name), key, write, owner=owner(analysis, name))


def restore(analysis: Analysis, name: str) -> None:
    """Make a model current if that takes no training: from its folds, or an earlier release's."""
    require_own(analysis, name)
    with serial_blas():
        upgrade(analysis, name)
        checkpoints = checkpoints_of(analysis, name)
        begun = checkpoints or analysis.output.path(keys.model_file(name)).exists()
        if begun and all(checkpoint.is_current() for checkpoint in checkpoints):
            used = keys.model_features(analysis, name), keys.model_spectators(analysis, name)
            finish_model(analysis, name, checkpoints, simulated_events(analysis, *used))
