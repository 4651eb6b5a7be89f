"""The columns that `apply` computes, and their names."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from hepclass.analysis.models.scoring import Scoring, fold_definition, selection_definition
from hepclass.data.formats.base import Chunk
from hepclass.errors import InputError
from hepclass.recipe import CompiledRecipe


class OutputColumn(NamedTuple):
    """A field of a model's `ModelOutputs`, or with `position` one column of that field."""

    name: str
    description: str
    model: str
    field: str
    dtype: DTypeLike = np.float64
    position: int | None = None


@dataclass(frozen=True)
class OutputColumns:
    """The columns of all models. `scorings` has each model under its score column's name."""

    scorings: Mapping[str, Scoring]
    log_ratio: bool
    selection: bool

    @cached_property
    def columns(self) -> list[OutputColumn]:
        columns = [column for name in self.scorings for column in self._scores_of(name)]
        for name, model in self._shared("fold", fold_definition):
            three_way = self.scorings[model].model.recipe.rule.three_way
            description = "part: 0 train, 1 validation, 2 test" if three_way else "fold, from 0"
            columns.append(OutputColumn(name, description, model, "fold", np.int32))
        for name, model in self._shared("selected", selection_definition) if self.selection else ():
            cuts = self.scorings[model].recipe.recipe.selection
            description = (
                "passes " + " && ".join(f"({cut})" for cut in cuts) if cuts else "always true"
            )
            columns.append(OutputColumn(name, description, model, "selected", np.bool_))
        return columns

    @property
    def read(self) -> frozenset[str]:
        """The input columns that the models need."""
        return frozenset(name for scoring in self.scorings.values() for name in scoring.columns)

    @property
    def fingerprints(self) -> dict[str, str]:
        return {name: scoring.model.fingerprint for name, scoring in self.scorings.items()}

    def require_distinct(self, kept: Iterable[str]) -> None:
        uses = Counter([*(column.name for column in self.columns), *kept])
        for name, count in uses.items():
            if count > 1:
                raise InputError(
                    f"two output columns would be called {name!r}. Leave that column out of --keep"
                    + (", or rename the model with --name." if name in self.scorings else ".")
                )

    def compute(self, chunk: Chunk, threads: int) -> dict[str, NDArray[Any]]:
        scored = {
            name: scoring.evaluate(
                chunk.columns, chunk.length, start=chunk.start, classes=True, threads=threads
            )
            for name, scoring in self.scorings.items()
        }
        computed = {}
        for column in self.columns:
            values = getattr(scored[column.model], column.field)
            values = values if column.position is None else values[:, column.position]
            computed[column.name] = np.ascontiguousarray(values, column.dtype)
        return computed

    def _scores_of(self, name: str) -> Iterator[OutputColumn]:
        model = self.scorings[name].model
        description = f"{'calibrated' if model.calibrated else 'uncalibrated'} score ({model.type})"
        yield OutputColumn(name, description, name, "score")
        if self.log_ratio:
            yield OutputColumn(f"{name}_log_ratio", "log p(x|S) / p(x|B)", name, "log_ratio")
        for index, label in enumerate(model.classes):
            description = f"probability of class {label}, for equal priors"
            yield OutputColumn(f"{name}_{label}", description, name, "class_scores", position=index)

    def _shared(
        self, column: str, definition: Callable[[CompiledRecipe], object]
    ) -> list[tuple[str, str]]:
        """(column, model) pairs: one column if all models define it alike, else one for each."""
        first, *others = (definition(scoring.recipe) for scoring in self.scorings.values())
        if all(other == first for other in others):
            return [(column, next(iter(self.scorings)))]
        return [(f"{name}_{column}", name) for name in self.scorings]
