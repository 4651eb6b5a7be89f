"""Loading the simulated events, and planning fits on them, within the memory allowed."""

from collections.abc import Sequence
from typing import NamedTuple

from hepclass.analysis.context import Analysis
from hepclass.analysis.models.keys import model_features
from hepclass.analysis.simulated import LIBRARY_BYTES, simulated_count
from hepclass.config.tree_models import XGBoostSettings
from hepclass.errors import InputError
from hepclass.learners.fit import FitOptions
from hepclass.learners.memory import working_bytes
from hepclass.learners.parameters import count_pairs

_BYTES_PER_EVENT = 24  # Weight, identity, fold and flags
# Folds run side by side only while the peak stays below this multiple of the feature matrix,
# or the sample is small enough for that not to matter.
_MATRIX_MULTIPLE = 2.5
_NEGLIGIBLE_BYTES = 300 * 10**6


class MemoryPlan(NamedTuple):
    width: int
    """How many fits may be in flight."""
    on_disk: bool
    """Whether the features stay on disk, and XGBoost trains from external memory."""


def plan_fits(analysis: Analysis, names: Sequence[str], n_features: int) -> MemoryPlan:
    """How to fit these models with `n_features` loaded. Refuses one that cannot fit in memory."""
    n = simulated_count(analysis)
    background = sum(s.events for s in analysis.split.samples.values() if s.role == "background")
    rows = n + background * (count_pairs(background, len(analysis.config.data.points)) - 1)
    matrix = 4 * n * n_features
    loaded = matrix + _BYTES_PER_EVENT * n
    allowed = analysis.executor.task_memory() or analysis.memory
    available = allowed - LIBRARY_BYTES
    plan = MemoryPlan(analysis.executor.threads, on_disk=False)
    for name in names:
        settings = analysis.config.models[name]
        working = max(1, working_bytes(settings, rows, len(model_features(analysis, name))))
        if loaded + working <= available:
            ceiling = min(available, _MATRIX_MULTIPLE * matrix + _NEGLIGIBLE_BYTES)
            plan = plan._replace(width=max(1, min(plan.width, int((ceiling - loaded) / working))))
        elif isinstance(settings, XGBoostSettings):
            plan = MemoryPlan(1, on_disk=True)
        else:
            raise InputError(
                f"training on {n:,} events with {n_features} features needs about "
                f"{(LIBRARY_BYTES + loaded + working) / 1e9:.2f} GB, but "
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
