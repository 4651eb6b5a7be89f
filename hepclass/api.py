"""The Python interface: `hepclass.load(path).predict(frame)` and `hepclass.run(config)`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hepclass.arrays import Bools, Floats, Ints
from hepclass.commands.apply.scoring import (
    Scored,
    Scoring,
    recipe_for,
    require_calibrated,
    require_effect,
)
from hepclass.data.frames import InMemoryTable
from hepclass.engine.executor import serial_blas
from hepclass.engine.progress import Progress
from hepclass.engine.resources import default_threads, parse_memory
from hepclass.errors import InputError
from hepclass.predictors.model import Model
from hepclass.predictors.model_file import load_model

if TYPE_CHECKING:
    from hepclass.commands.report.summary import ReportSummary


@dataclass(frozen=True, repr=False)
class Classifier:
    """A trained model. Each method gives one value per event, the same as `hepclass apply`.

    `events` is a pandas DataFrame, an Arrow table, an awkward array of records or a dict of arrays.
    It holds raw columns as the files do, with those that identify an event: see `columns`.
    `rename` maps columns to the varied ones that stand in for them; folds stay nominal.
    """

    model: Model
    sample: str | None = None
    threads: int | None = None

    def __repr__(self) -> str:
        return f"<Classifier {self.name!r} ({self.model.type}) of {len(self.features)} features>"

    @property
    def name(self) -> str:
        return self.model.name

    @property
    def features(self) -> dict[str, str]:
        """The expression of each feature."""
        return dict(self.model.recipe.features)

    @property
    def columns(self) -> list[str]:
        """The raw columns that `predict` needs."""
        return sorted(self._scoring(None, selection=False).columns)

    def predict(self, events: Any, *, rename: Mapping[str, str] | None = None) -> Floats:
        """Each event's score, from the fold model that never saw it."""
        return self._evaluate(events, rename).score

    def log_ratio(self, events: Any, *, rename: Mapping[str, str] | None = None) -> Floats:
        """The estimate of log p(x|S) / p(x|B), for a calibrated model."""
        require_calibrated(self.model)
        return self._evaluate(events, rename).log_ratio

    def class_scores(
        self, events: Any, *, rename: Mapping[str, str] | None = None
    ) -> dict[str, Floats]:
        """The probability of each class for equal priors, for a multiclass model."""
        if not self.model.classes:
            raise InputError(f"the model {self.name!r} was not trained on several classes.")
        scores = self._evaluate(events, rename, classes=True).class_scores
        return dict(zip(self.model.classes, scores.T, strict=True))

    def folds(self, events: Any) -> Ints:
        """Each event's fold; in a three-way split 0 for train, 1 for validation and 2 for test."""
        recipe = self._scoring(None, selection=False).recipe
        chunk = InMemoryTable(events).read(recipe.fold_columns, recipe.defaulted)
        return recipe.assign(chunk.columns, chunk.length).fold

    def selected(self, events: Any, *, rename: Mapping[str, str] | None = None) -> Bools:
        """Whether each event passes the selection of the analysis."""
        return self._evaluate(events, rename, selection=True).selected

    def _scoring(self, rename: Mapping[str, str] | None, *, selection: bool) -> Scoring:
        recipe = recipe_for(self.model, self.sample, selection=selection)
        return Scoring(self.model, recipe, rename or {})

    def _evaluate(
        self,
        events: Any,
        rename: Mapping[str, str] | None,
        *,
        classes: bool = False,
        selection: bool = False,
    ) -> Scored:
        frame, scoring = InMemoryTable(events), self._scoring(rename, selection=selection)
        # The selection only decides which faults are forgiven, so its columns are optional.
        cuts = self.model.sample_recipes.get(self.sample or "", self.model.recipe).compile()
        selecting = replace(scoring, recipe=cuts)
        require_effect(scoring.rename, [scoring, selecting])
        scoring = selecting if frame.has(selecting.columns, cuts.defaulted) else scoring
        chunk = frame.read(scoring.columns, scoring.recipe.defaulted)
        threads = self.threads or default_threads()
        return scoring.evaluate(chunk.columns, chunk.length, classes=classes, threads=threads)


def load(
    path: str | PathLike[str], *, sample: str | None = None, threads: int | None = None
) -> Classifier:
    """Read a `.hepclass` file. `sample` picks that sample's aliases and selection."""
    _require_threads(threads)
    model = load_model(Path(path).expanduser())
    if sample is not None:
        recipe_for(model, sample)
    return Classifier(model, sample, threads)


def run(
    config: str | PathLike[str],
    *,
    output: str | PathLike[str] | None = None,
    models: Sequence[str] = (),
    overrides: Sequence[str] = (),
    threads: int | None = None,
    memory: str | None = None,
    scheduler: str | None = None,
    unblind: bool = False,
    plots: bool = True,
    quiet: bool = False,
) -> "ReportSummary":
    """Do what `hepclass run` does. `overrides` are `key.path=value`, as after `--set`."""
    from hepclass.commands.run.work import run
    from hepclass.commands.stages import open_analysis

    _require_threads(threads)
    progress = Progress(quiet=quiet)
    opened = open_analysis(
        Path(config).expanduser(),
        output=None if output is None else Path(output).expanduser(),
        models=[models] if isinstance(models, str) else models,
        overrides=[overrides] if isinstance(overrides, str) else overrides,
        threads=threads,
        memory=None if memory is None else parse_memory(memory),
        scheduler=scheduler,
        unblind=unblind,
        progress=progress,
    )
    import scipy.linalg  # noqa: F401  It brings a BLAS of its own, which must be limited too.

    with serial_blas(), opened as analysis:
        summary = run(analysis, plots=plots)
    for warning in (*summary.warnings, *summary.refusal_messages()):
        progress.warn(warning)
    return summary


def _require_threads(threads: int | None) -> None:
    if threads is not None and threads < 1:
        raise InputError(f"threads must be at least 1, not {threads}.")
