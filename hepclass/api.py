"""The Python interface: `hepclass.load(path).predict(frame)` and `hepclass.run(config)`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from hepclass.analysis.models.scoring import (
    ModelOutputs,
    Scoring,
    recipe_for,
    require_calibrated,
    require_effect,
)
from hepclass.arrays import Bools, Columns, Floats, Ints, blocks
from hepclass.config.points import Values
from hepclass.data.formats.base import Chunk, take
from hepclass.data.frames import InMemoryTable
from hepclass.engine.executor import serial_blas, thread_map
from hepclass.engine.progress import Progress
from hepclass.engine.resources import default_threads, parse_memory
from hepclass.errors import InputError
from hepclass.expressions.nodes import Kind
from hepclass.predictors.model import Model
from hepclass.predictors.model_file import load_model
from hepclass.recipe import CompiledRecipe

if TYPE_CHECKING:
    from hepclass.commands.report.summary import ReportSummary

_BLOCK_EVENTS = 2**16


@dataclass(frozen=True, repr=False)
class Classifier:
    """A trained model, from `hepclass.load`.

    Each method gives one value per event, equal to that of `hepclass apply`. It takes the raw
    columns of the files, including the event id: see `columns`. `rename` never changes the folds.
    If every feature is a plain column, it also takes a 2-D array of events by `features`.
    """

    model: Model
    sample: str | None = None
    threads: int | None = None
    default_parameters: Values | None = None

    def __repr__(self) -> str:
        return f"<Classifier {self.name!r} ({self.model.type}) of {len(self.features)} features>"

    @property
    def name(self) -> str:
        """The model's name in the config."""
        return self.model.name

    @property
    def features(self) -> dict[str, str]:
        """The expression of each feature."""
        return dict(self.model.recipe.features)

    @property
    def parameters(self) -> dict[str, tuple[float, float]]:
        """The trained range of each parameter. It is empty unless the model is parametrised."""
        values = {
            name: [each[name] for each in self.model.points] for name in self.model.parameters
        }
        return {name: (min(own), max(own)) for name, own in values.items()}

    @property
    def columns(self) -> list[str]:
        """The raw columns that `predict` needs."""
        return sorted(Scoring(self.model, self._without_selection, {}).columns)

    def predict(
        self,
        events: Any,
        *,
        parameters: Values | None = None,
        rename: Mapping[str, str] | None = None,
        extra: Columns | None = None,
    ) -> Floats:
        """Each event's score in [0, 1], from the fold model that was not trained on it.

        Args:
            events: The raw columns as a DataFrame, table or dict, or the features as a 2-D array.
            parameters: For a parametrised model: the signal to score for, as in {"mX": 600}.
            rename: Nominal column: the varied column to read in its place.
            extra: Beside a 2-D array: the other columns, such as the event id.

        Example:
            up = model.predict(events, rename={"Jet_pt": "Jet_pt_up"})
        """
        return self._evaluate(self._table(events, extra), rename, parameters).score

    def log_ratio(
        self,
        events: Any,
        *,
        parameters: Values | None = None,
        rename: Mapping[str, str] | None = None,
        extra: Columns | None = None,
    ) -> Floats:
        """The estimate of log p(x|S) / p(x|B). Decorrelated and `column` models have none.

        Args:
            events: The raw columns as a DataFrame, table or dict, or the features as a 2-D array.
            parameters: For a parametrised model: the signal to score for, as in {"mX": 600}.
            rename: Nominal column: the varied column to read in its place.
            extra: Beside a 2-D array: the other columns, such as the event id.

        Example:
            weight = numpy.exp(model.log_ratio(events))
        """
        require_calibrated(self.model)
        return self._evaluate(self._table(events, extra), rename, parameters).log_ratio

    def class_scores(
        self,
        events: Any,
        *,
        parameters: Values | None = None,
        rename: Mapping[str, str] | None = None,
        extra: Columns | None = None,
    ) -> dict[str, Floats]:
        """For a multiclass model: the probability of each class by name, for equal priors.

        Args:
            events: The raw columns as a DataFrame, table or dict, or the features as a 2-D array.
            parameters: For a parametrised model: the signal to score for, as in {"mX": 600}.
            rename: Nominal column: the varied column to read in its place.
            extra: Beside a 2-D array: the other columns, such as the event id.

        Example:
            top = model.class_scores(events)["top"]
        """
        if not self.model.classes:
            raise InputError(f"the model {self.name!r} was not trained on several classes.")
        table = self._table(events, extra)
        scores = self._evaluate(table, rename, parameters, classes=True).class_scores
        return dict(zip(self.model.classes, scores.T, strict=True))

    def folds(self, events: Any, *, extra: Columns | None = None) -> Ints:
        """Each event's fold; in a three-way split 0 for train, 1 for validation and 2 for test.

        Args:
            events: The raw columns as a DataFrame, table or dict, or the features as a 2-D array.
            extra: Beside a 2-D array: the other columns, such as the event id.

        Example:
            first_fold = events[model.folds(events) == 0]
        """
        recipe = self._without_selection
        chunk = self._table(events, extra).read(recipe.fold_columns, recipe.defaulted)
        return recipe.assign(chunk.columns, chunk.length).fold

    def selected(
        self, events: Any, *, rename: Mapping[str, str] | None = None, extra: Columns | None = None
    ) -> Bools:
        """Whether each event passes the selection of the analysis.

        Args:
            events: The raw columns as a DataFrame, table or dict, or the features as a 2-D array.
            rename: Nominal column: the varied column to read in its place.
            extra: Beside a 2-D array: the other columns, such as the event id.

        Example:
            scores = model.predict(events)[model.selected(events)]
        """
        anywhere = next(iter(self.model.points), None)
        return self._evaluate(self._table(events, extra), rename, anywhere, selection=True).selected

    @cached_property
    def _without_selection(self) -> CompiledRecipe:
        return recipe_for(self.model, self.sample, selection=False)

    @cached_property
    def _with_selection(self) -> CompiledRecipe:
        return recipe_for(self.model, self.sample, selection=True)

    @cached_property
    def _as_stored(self) -> CompiledRecipe:
        """With the selection, even if samples differ in what its aliases mean."""
        return self.model.sample_recipes.get(self.sample or "", self.model.recipe).compile()

    def _table(self, events: Any, extra: Columns | None) -> InMemoryTable:
        if isinstance(events, np.ndarray) and events.ndim == 2 and not events.dtype.names:
            return InMemoryTable(_named_columns(events, extra or {}, self._without_selection))
        if extra is not None:
            raise InputError("`extra` goes with a 2-D array. Add those columns to the table.")
        return InMemoryTable(events)

    def _evaluate(
        self,
        frame: InMemoryTable,
        rename: Mapping[str, str] | None,
        parameters: Values | None,
        *,
        classes: bool = False,
        selection: bool = False,
    ) -> ModelOutputs:
        recipe = self._with_selection if selection else self._without_selection
        scoring = Scoring(
            self.model.at(parameters or self.default_parameters or {}), recipe, rename or {}
        )
        # The selection's columns are optional. With them, a bad event that fails it gets NaN.
        selecting = replace(scoring, recipe=self._as_stored)
        require_effect(scoring.rename, [scoring, selecting])
        scoring = selecting if frame.has(selecting.columns, self._as_stored.defaulted) else scoring
        chunk = frame.read(scoring.columns, scoring.recipe.defaulted)
        return _in_blocks(scoring, chunk, classes, self.threads or default_threads())


def _in_blocks(scoring: Scoring, chunk: Chunk, classes: bool, threads: int) -> ModelOutputs:
    """Features and folds are computed by the threads too, and stay in the cache until scored."""
    evaluate = partial(scoring.evaluate, classes=classes)
    if chunk.length < threads * _BLOCK_EVENTS:
        return evaluate(chunk.columns, chunk.length, threads=threads)

    def of_block(rows: slice) -> ModelOutputs:
        return evaluate(take(chunk.columns, rows), rows.stop - rows.start, start=rows.start)

    parts = thread_map(of_block, blocks(chunk.length, _BLOCK_EVENTS), threads)
    return ModelOutputs(*map(np.concatenate, zip(*parts, strict=True)))


def _named_columns(matrix: np.ndarray, extra: Columns, recipe: CompiledRecipe) -> Columns:
    """A matrix of events by features, as the raw columns that those features copy."""
    for name, feature in recipe.features.items():
        if feature.tree.kind is not Kind.NAME:
            raise InputError(
                f"the model computes its feature {name!r} from other columns, so it cannot take a "
                "2-D array. Pass the raw columns by name, in a dict or a DataFrame."
            )
    names = [feature.tree.text for feature in recipe.features.values()]
    if matrix.shape[1] != len(names):
        raise InputError(
            f"a 2-D array needs one column for each feature, in this order: {', '.join(names)}. "
            f"This one has {matrix.shape[1]}."
        )
    if twice := sorted(extra.keys() & names):
        raise InputError(f"{twice[0]!r} is both a column of the array and in `extra`.")
    if lacking := sorted(recipe.fold_columns - recipe.defaulted - {*names, *extra}):
        raise InputError(
            f"each event's fold comes from {', '.join(lacking)}. Beside a 2-D array, pass "
            f"extra={{{', '.join(f'{name!r}: ...' for name in lacking)}}}."
        )
    return {**dict(zip(names, matrix.T, strict=True)), **extra}


def load(
    path: str | PathLike[str],
    *,
    sample: str | None = None,
    parameters: Values | None = None,
    threads: int | None = None,
) -> Classifier:
    """Read a trained model. Raises `InputError` if the file is absent or damaged.

    Args:
        path: A `.hepclass` file, from `models/` in an output folder.
        sample: Use this sample's own aliases and selection. Default: the common ones.
        parameters: For a parametrised model: the values for calls that give none.
        threads: Threads for scoring. Default: what the machine or the batch job allows.

    Example:
        model = hepclass.load("results/demo/models/bdt.hepclass")
        score = model.predict(uproot.open("sample_data/resonance.root:Events").arrays())
    """
    _require_threads(threads)
    model = load_model(Path(path).expanduser())
    if sample is not None:
        recipe_for(model, sample)
    if parameters:
        model.at(parameters)
    return Classifier(model, sample, threads, parameters)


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
    """Run an analysis as `hepclass run` does, and return the summary that `--json` prints.

    Args:
        config: The analysis's YAML file. Bad settings or inputs raise `InputError`.
        output: The output folder. Default: the config's.
        models: The names of the models to run. Default: all.
        overrides: Settings to change, each as "key.path=value".
        threads: Threads to use in all. Default: what the machine or the batch job allows.
        memory: A memory limit, such as "2GB". Default: the job's limit.
        scheduler: The address of a Dask scheduler to spread the work through.
        unblind: Look at collision data in the signal regions.
        plots: Whether to draw the plots.
        quiet: Print only warnings, and no progress.

    Example:
        result = hepclass.run("demo.yaml", models=["bdt"], overrides=["models.bdt.max_depth=3"])
        print(result.models["bdt"].expected_z)
    """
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
    import scipy.linalg  # noqa: F401  Loads SciPy's own BLAS, so that it is limited too.

    with serial_blas(), opened as analysis:
        summary = run(analysis, plots=plots)
    for warning in (*summary.warnings, *summary.refusal_messages()):
        progress.warn(warning)
    return summary


def _require_threads(threads: int | None) -> None:
    if threads is not None and threads < 1:
        raise InputError(f"threads must be at least 1, not {threads}.")
