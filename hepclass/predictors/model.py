"""A trained model: one scorer per fold, and the recipe that sends each event to the right one."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from hepclass.arrays import Bools, Floats, Floats32, Ints, Matrix, blocks
from hepclass.config.points import Values, label_of, outside
from hepclass.engine.executor import thread_map
from hepclass.errors import InputError, require_known
from hepclass.files import digest
from hepclass.predictors.base import require
from hepclass.predictors.composite import Mixture, PerBin
from hepclass.predictors.discriminant import Discriminant
from hepclass.predictors.parametrised import Parametrised
from hepclass.predictors.scorer import FoldScorer
from hepclass.recipe import Recipe

_BLOCK_VALUES = 2**20


def spectator_table(columns: Sequence[Floats]) -> Floats | None:
    """Spectators as scorers take them: None, one flat array, or events by spectators."""
    return np.column_stack(columns) if len(columns) > 1 else next(iter(columns), None)


@dataclass(frozen=True, eq=False)
class Model:
    """`recipe` holds the model's own features, in order, and `spectators` among its own.

    `spectators` are the decorrelation's variables or, without `folds`, the score itself.
    `sample_recipes` holds each sample's recipe, with its own aliases and selection.
    A model with `parameters` scores events once it is fixed `at` their values.
    """

    name: str
    type: str
    recipe: Recipe
    folds: tuple[FoldScorer, ...]
    sample_recipes: Mapping[str, Recipe] = field(default_factory=dict)
    spectators: tuple[str, ...] = ()
    classes: tuple[str, ...] = ()
    fingerprint: str = ""
    parameters: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        require(len(self.folds) in (0, self.recipe.rule.n_models), "some folds are missing")
        counts = {each.points.shape[1] for each in self._parametrised} or {0}
        require(counts == {len(self.parameters)}, "the scorers do not fit the parameters")
        inputs = len(self.recipe.features) + len(self.parameters)
        for recipe in (self.recipe, *self.sample_recipes.values()):
            require(
                all(fold.predictor.n_inputs == inputs for fold in self.folds)
                and list(recipe.features) == list(self.recipe.features)
                and (recipe.rule, recipe.offsets) == (self.recipe.rule, self.recipe.offsets),
                "the scorers do not fit the recipe",
            )
            require(recipe.spectators.keys() >= {*self.spectators}, "a spectator is missing")
        needed = {fold.n_spectators for fold in self.folds} or {1}
        require(needed == {len(self.spectators)}, "the scorers do not fit the spectators")
        require(
            all(fold.n_classes == len(self.classes) for fold in self.folds),
            "the scorers do not fit the classes",
        )

    @property
    def _parametrised(self) -> list[Parametrised]:
        return [fold.predictor for fold in self.folds if isinstance(fold.predictor, Parametrised)]

    @property
    def points(self) -> list[Values]:
        """The values of the parameters that it was trained at."""
        rows = {tuple(row) for each in self._parametrised for row in each.points.tolist()}
        return [dict(zip(self.parameters, row, strict=True)) for row in sorted(rows)]

    def at(self, values: Values) -> "Model":
        """The ordinary model for one hypothesis. Each parameter needs a value that was covered."""
        for name in values:
            message = f"the model {self.name!r} has no parameter {name!r}."
            require_known(name, self.parameters, message)
        if not self.parameters:
            return self
        if lacking := [name for name in self.parameters if name not in values]:
            name, example = lacking[0], self.points[len(self.points) // 2][lacking[0]]
            raise InputError(
                f"the model {self.name!r} needs a value of {name!r}, such as --parameter "
                f"{name}={example:.7g} (in Python, parameters={{{name!r}: {example:.7g}}})."
            )
        values = {name: float(values[name]) for name in self.parameters}
        if problem := outside(values, self.points):
            raise InputError(f"the model {self.name!r} cannot extrapolate: {problem}.")
        folds = (each.at(np.array(list(values.values()))) for each in self._parametrised)
        return replace(
            self,
            folds=tuple(FoldScorer(*each) for each in folds),
            parameters=(),
            fingerprint=digest([self.fingerprint, label_of(values)]),
        )

    @property
    def calibrated(self) -> bool:
        """Whether score / (1 − score) estimates the likelihood ratio."""
        return bool(self.folds) and not any(
            fold.decorrelation or isinstance(fold.predictor, Discriminant) for fold in self.folds
        )

    @property
    def per_bin(self) -> PerBin | None:
        """The first fold's predictor for bins of a feature, if the model has bins."""
        inner = self.folds[0].predictor if self.folds else None
        inner = inner.predictor if isinstance(inner, Mixture) else inner
        return inner if isinstance(inner, PerBin) else None

    def spectator_values(
        self, values: Mapping[str, Floats], rows: Ints | Bools | slice = slice(None)
    ) -> Floats | None:
        """What `score` needs beside the features, from spectators by name."""
        return spectator_table([values[name][rows] for name in self.spectators])

    def score(
        self, features: Matrix, fold: Ints, spectator: Floats | None = None, *, threads: int = 1
    ) -> Floats:
        """Each event's score from the fold model that never saw it."""
        if not self.folds:
            return np.array(spectator, np.float64).reshape(len(fold))

        def score(scorer: FoldScorer, x: Floats32, rows: Ints) -> Floats:
            return scorer.score(x, None if spectator is None else spectator[rows])

        return self._route(score, features, fold, (), threads)

    def margin(self, features: Matrix, fold: Ints, *, threads: int = 1) -> Floats:
        """The estimate of log p(x|S) / p(x|B), before any decorrelation."""
        return self._route(lambda scorer, x, _: scorer.margin(x), features, fold, (), threads)

    def class_scores(self, features: Matrix, fold: Ints, *, threads: int = 1) -> Floats:
        """Events by `classes`: the probability of each class, for equal priors."""
        shape = (len(self.classes),)
        return self._route(
            lambda scorer, x, _: scorer.class_scores(x), features, fold, shape, threads
        )

    def _route(
        self,
        evaluate: Callable[[FoldScorer, Floats32, Ints], Floats],
        features: Matrix,
        fold: Ints,
        shape: tuple[int, ...],
        threads: int,
    ) -> Floats:
        require(features.shape[0] == len(fold), "each event needs one fold")
        out = np.full((len(fold), *shape), np.nan)

        def fill(block: slice) -> None:
            x, models = features[block], self.recipe.rule.model_of(fold[block])
            for index in np.flatnonzero(np.bincount(models)):
                own = np.flatnonzero(models == index)
                rows = own + block.start
                out[rows] = evaluate(self.folds[index], x.take(own, axis=0), rows)

        largest = max(_BLOCK_VALUES // max(features.shape[1], 16), 4096 * len(self.folds))
        n_blocks = threads * -(-len(fold) // (largest * threads)) or 1
        thread_map(fill, blocks(len(fold), max(-(-len(fold) // n_blocks), 1024)), threads)
        return out
