"""Keeping the models of release 0.1.0, whose records do not say which events they were made from.

Such a model is tried on today's events. If it gives them the scores that it stored, they are the
events that it was trained on.
"""

import numpy as np
import pyarrow.parquet as pq

from hepclass.analysis.context import Analysis
from hepclass.analysis.models import keys
from hepclass.analysis.models.scores import score_rows
from hepclass.analysis.simulated import simulated_events, to_test_part
from hepclass.data.arrow import from_arrow
from hepclass.data.store import origin
from hepclass.errors import InputError
from hepclass.files import signature
from hepclass.predictors.model_file import PROBE_TOLERANCE, load_model


def upgrade(analysis: Analysis, name: str) -> None:
    """Bring the records of a model and its folds up to date, or mark them as outdated."""
    output, unit = analysis.output, keys.model_unit(name)
    training, whole = keys.training_key(analysis, name), keys.model_key(analysis, name)
    released = keys.released_training_fingerprint(analysis, name)
    folds = (keys.fold_unit(name, fold) for fold in range(analysis.split.recipe.rule.n_models))
    candidates = dict.fromkeys(folds, (released, training)) | {unit: (whole.fingerprint, whole)}
    old = {
        each: (record, key)
        for each, (fingerprint, key) in candidates.items()
        if not (record := output.record(each)).marks and output.is_current(each, fingerprint)
    }
    if not old:
        return
    # With no scores to compare, the folds are trusted as they were before, and scored afresh.
    retrain, rescore = _differences(analysis, name) or (False, True)
    for each, (record, key) in old.items():
        if retrain or (rescore and each == unit):
            output.amend(each, record, fingerprint=None)
            continue
        signatures = {file: [signature(output.path(file))] for file in record.signatures}
        marks = list(key.marks)
        output.amend(each, record, fingerprint=key.fingerprint, marks=marks, signatures=signatures)


def _differences(analysis: Analysis, name: str) -> tuple[bool, bool] | None:
    """Whether the trained samples differ from the stored ones, and whether anything does."""
    output, unit, recipe = analysis.output, keys.model_unit(name), analysis.split.recipe
    if not output.is_current(unit, output.fingerprint(unit) or ""):
        return None
    try:
        model = load_model(output.path(keys.model_file(name)))
        with pq.ParquetFile(output.path(keys.scores_file(name))) as file:
            stored = file.read(["sample", "entry", "fold", "weight", "score"], use_threads=False)
    except (InputError, OSError, ValueError):
        return None
    features, spectators = list(model.recipe.features), keys.model_spectators(analysis, name)
    stored_form = features, list(model.spectators), model.recipe.rule
    if stored_form != (keys.model_features(analysis, name), spectators, recipe.rule):
        return None
    everyone = simulated_events(analysis, features, spectators).get()
    events = to_test_part(analysis, everyone)
    score = score_rows(analysis, model, events)
    entry = from_arrow(origin(analysis.store)["entry"])[recipe.rule.tested(everyone.fold)]
    then = {column: from_arrow(stored[column]) for column in ("entry", "fold", "weight", "score")}
    samples = stored["sample"].combine_chunks()
    numbers = {sample: number for number, sample in enumerate(samples.dictionary.to_pylist())}
    retrain = rescore = False
    for index, info in enumerate(events.samples):
        new, old = events.sample == index, from_arrow(samples.indices) == numbers.get(info.name)
        weight, old_weight = events.weight[new], then["weight"][old]
        same = (
            np.array_equal(entry[new], then["entry"][old])
            and np.array_equal(events.fold[new], then["fold"][old])
            and np.allclose(score[new], then["score"][old], rtol=0, atol=10 * PROBE_TOLERANCE)
            # Another normalisation of a whole sample is no reason to give up a model.
            and np.allclose(weight * abs(old_weight).sum(), old_weight * abs(weight).sum(), atol=0)
        )
        retrain |= not same and analysis.config.data.samples[info.name].train
        rescore |= not (same and np.allclose(weight, old_weight, rtol=1e-9, atol=0))
    return retrain, rescore
