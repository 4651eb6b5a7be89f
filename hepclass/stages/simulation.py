"""Loading the simulated events, and planning fits on them, within the memory allowed."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from hepclass.config.tree_models import XGBoostSettings
from hepclass.data.events import Events
from hepclass.data.store import load_events
from hepclass.errors import InputError
from hepclass.executor import Lazy
from hepclass.learners.fit import FitOptions
from hepclass.learners.memory import working_bytes
from hepclass.output import STATE, OutputFolder
from hepclass.stages.analysis import Analysis
from hepclass.stages.keys import model_features, split_key

_LIBRARY_BYTES = 350 * 10**6
_BYTES_PER_EVENT = 24  # Weight, identity, fold and flags
# Folds run side by side only while the peak stays below this multiple of the feature matrix,
# or the sample is small enough for that not to matter.
_MATRIX_MULTIPLE = 2.5
_NEGLIGIBLE_BYTES = 300 * 10**6


class FitPlan(NamedTuple):
    width: int
    """How many fits may be in flight."""
    on_disk: bool
    """Whether the features stay on disk, and XGBoost trains from external memory."""


def simulated_count(analysis: Analysis) -> int:
    return sum(each.events for each in analysis.split.samples.values() if each.role != "data")


def plan_fits(analysis: Analysis, names: Sequence[str], n_features: int) -> FitPlan:
    """How to fit these models with `n_features` loaded. Refuses one that cannot fit in memory."""
    n = simulated_count(analysis)
    matrix = 4 * n * n_features
    loaded = matrix + _BYTES_PER_EVENT * n
    allowed = analysis.executor.task_memory() or analysis.memory
    available = allowed - _LIBRARY_BYTES
    plan = FitPlan(analysis.executor.threads, on_disk=False)
    for name in names:
        settings = analysis.config.models[name]
        working = max(1, working_bytes(settings, n, len(model_features(analysis, name))))
        if loaded + working <= available:
            ceiling = min(available, _MATRIX_MULTIPLE * matrix + _NEGLIGIBLE_BYTES)
            plan = plan._replace(width=max(1, min(plan.width, int((ceiling - loaded) / working))))
        elif isinstance(settings, XGBoostSettings):
            plan = FitPlan(1, on_disk=True)
        else:
            raise InputError(
                f"training on {n:,} events with {n_features} features needs about "
                f"{(_LIBRARY_BYTES + loaded + working) / 1e9:.2f} GB, but "
                f"{allowed / 1e9:.2f} GB are allowed. Ask for more memory, or use "
                "type xgboost, which trains from disk.",
                at=("models", name),
            )
    return plan


def fit_options(analysis: Analysis, fold: int, threads: int) -> FitOptions:
    return FitOptions(
        seed=analysis.config.seed * 1009 + fold,
        threads=threads,
        # The validation part of a three-way split must stay unseen: the cut is chosen on it.
        refit=not analysis.split.recipe.rule.three_way,
        balance=analysis.config.data.balance,
        recipe=analysis.split.recipe,
    )


def simulated_events(
    analysis: Analysis,
    features: Sequence[str] | None = (),
    spectators: Sequence[str] | None = (),
    *,
    on_disk: bool | None = None,
) -> Lazy[Events]:
    """All simulated events; None stands for all features or spectators.

    By default the features stay on disk when they would take over half of the free memory.
    """
    if on_disk is None:
        width = len(analysis.split.recipe.features if features is None else features)
        on_disk = 8 * simulated_count(analysis) * width > analysis.memory - _LIBRARY_BYTES
    fingerprint = split_key(analysis).fingerprint
    return Lazy(
        partial(_load, analysis.output, analysis.store, fingerprint, features, spectators, on_disk)
    )


def _load(
    output: OutputFolder,
    store: Path,
    fingerprint: str,
    features: Sequence[str] | None,
    spectators: Sequence[str] | None,
    on_disk: bool,
) -> Events:
    folder = output.path(STATE) if on_disk else None
    events = load_events(store, features=features, spectators=spectators, on_disk=folder)
    output.require_unchanged("split", fingerprint)
    return events
