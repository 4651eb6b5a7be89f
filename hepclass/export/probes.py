"""Events with their expected folds and scores, for checking an export where it will run."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

import numpy as np

from hepclass.arrays import Floats, Floats32, Ints
from hepclass.errors import InputError
from hepclass.export.ensembles import terms
from hepclass.export.exported_model import ExportedModel, UnsupportedError
from hepclass.export.names import identifiers
from hepclass.export.splits import TINY, raw_splits
from hepclass.folds import identity
from hepclass.predictors.base import Predictor, Step
from hepclass.predictors.composite import LogOdds, Mixture
from hepclass.predictors.trees import Trees

_THRESHOLDS_PER_FOLD = 16
_CANDIDATE_IDS = 4096


def probe_table(exported: ExportedModel, *, nan: bool) -> bytes:
    """CSV of the features, any spectators, made-up ids, the fold and the score.

    Every event is there once for each fold. `nan` says whether the format can be given NaN.
    """
    model, n_folds = exported.model, exported.model.recipe.rule.n_folds
    x = np.tile(_events(exported, nan=nan), (n_folds, 1))
    fold = np.arange(n_folds).repeat(len(x) // n_folds)
    spectators = _spectators(exported, len(x))
    clean = np.where(exported.is_sentinel(x), np.nan, x)
    missing = (spectators[:, None] == exported.spectator_sentinels).any(axis=1)
    score = model.score(clean, fold, np.where(missing, np.nan, spectators))

    extras = list(zip(model.spectators, spectators.T, strict=True))
    if (ids := _ids(exported, fold)) is not None:
        extras += zip(exported.fold_inputs, ids, strict=True)
    names = identifiers([name for name, _ in extras], taken=[*exported.inputs, "fold", "score"])
    columns = [*x.T, *(values for _, values in extras), fold, score]
    rows = [[*exported.inputs, *names, "fold", "score"], *zip(*columns, strict=True)]
    return "".join(",".join(map(str, row)) + "\n" for row in rows).encode()


def _spectators(exported: ExportedModel, n: int) -> Floats:
    """Events by spectators: those of the model's own probes, and then each missing in turn."""
    width = len(exported.model.spectators)
    stored = exported.probe_spectator.reshape(len(exported.probe_spectator), -1)[:, :width]
    rows = np.vstack([stored, np.where(np.eye(width), np.nan, stored[0])])
    return rows[np.arange(n) % len(rows)]


def _events(exported: ExportedModel, *, nan: bool) -> Floats32:
    """The model's own probes, and copies with one feature missing, or at or just below a cut."""
    sentinels = exported.finite_sentinels
    changes = [
        (feature, value) for feature in exported.sometimes_missing for value in sentinels[feature]
    ]
    changes += [(feature, np.nan) for feature in range(len(exported.inputs)) if nan]
    for scorer in exported.model.folds:
        for feature, cut in islice(_first_cuts(scorer.predictor), _THRESHOLDS_PER_FOLD):
            around = np.float32(cut), np.nextafter(np.float32(cut), np.float32(-np.inf))
            usable = (x for x in around if x not in sentinels[feature] and not 0 < abs(x) < TINY)
            changes += [(feature, value) for value in usable]
    if bins := exported.model.per_bin:
        edges = [*bins.edges[:-1], *np.nextafter(bins.edges[1:], np.float32(-np.inf))]
        changes += [(bins.column, x) for x in edges if not 0 < abs(x) < TINY]
    stored = exported.probe_features
    changed = np.resize(stored, (len(changes), stored.shape[1]))
    for row, (feature, value) in zip(changed, changes, strict=True):
        row[feature] = value
    events = np.vstack([stored, changed])
    first = np.array([own[0] if len(own) else np.nan for own in sentinels], np.float32)
    return events if nan else np.where(np.isnan(events), first, events)


def _first_cuts(predictor: Predictor, steps: tuple[Step, ...] = ()) -> Iterator[tuple[int, float]]:
    """The features and thresholds of root nodes, which every event passes through."""
    for before, part, _ in terms(predictor, steps):
        if isinstance(part, LogOdds | Mixture):
            yield from _first_cuts(part.predictor, before)
        elif isinstance(part, Trees):
            with suppress(UnsupportedError):  # Cuts on transformed features have no raw value.
                for index in range(part.n_trees):
                    if root := raw_splits(part.tree(index), before).get(0):
                        yield from ((root.feature, cut) for cut in root.cuts if abs(cut) < 1e38)


def _ids(exported: ExportedModel, fold: Ints) -> Ints | None:
    """Integer ids, small and large, that the rule assigns to these folds. None if none exist."""
    random, shape = np.random.default_rng(0), (len(exported.fold_inputs), _CANDIDATE_IDS)
    expression = exported.recipe.fold_expression
    # An expression may divide an id, which is exact only up to 2^53.
    bits = random.integers(1, 64 if expression is None else 41, shape)
    candidates = random.integers(0, 2**63, shape) >> (63 - bits)
    if expression is None:
        given = exported.model.recipe.rule.fold_of(identity(candidates)).astype(np.float64)
    else:
        try:
            columns = dict(zip(exported.fold_inputs, candidates, strict=True))
            given = expression.values(columns, _CANDIDATE_IDS)
        except InputError:  # It reads objects or text.
            return None
    chosen = np.empty(len(fold), np.intp)
    for index in np.unique(fold):
        if not (matching := np.flatnonzero(given == index)).size:
            return None
        chosen[fold == index] = np.resize(matching, np.count_nonzero(fold == index))
    return candidates[:, chosen]
