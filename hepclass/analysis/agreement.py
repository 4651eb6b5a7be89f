"""A control region holds only rows that every model, at every point of a scan, puts there."""

import pickle
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from xxhash import xxh3_128_hexdigest

from hepclass.analysis.categories import Categories
from hepclass.analysis.context import Analysis
from hepclass.analysis.models.class_scores import class_scores_of
from hepclass.analysis.models.status import blinding_models
from hepclass.analysis.models.trained import whole_model
from hepclass.analysis.scan import PointAnalysis, spool_folder
from hepclass.arrays import Bools, Columns, Ints, Matrix, take_rows
from hepclass.config.points import Point
from hepclass.data.events import model_inputs
from hepclass.data.selection import rows_of
from hepclass.data.spool import spooled
from hepclass.predictors.model import Model


@dataclass(frozen=True, eq=False)
class Agreement:
    """For one sample. The first point that meets some rows scores them at all points, one by one,
    and keeps the answer for the others. So neither memory nor a point's time grows with a scan."""

    needed: bool
    models: Sequence[Model] = ()
    """Those that have parameters."""
    points: Sequence[Point] = ()
    spool: Path | None = None

    @classmethod
    def of(cls, analysis: Analysis, sample: str) -> Self:
        names = blinding_models(analysis)
        if not (names and isinstance(analysis, PointAnalysis)):
            return cls(bool(names))
        models = [model for name in names if (model := whole_model(analysis, name)).parameters]
        # A signal's own point comes first, since it leaves the fewest rows to score.
        points = sorted(analysis.scan, key=lambda each: each != analysis.point)
        return cls(True, models, points, spool_folder(analysis, sample, "control"))

    def allowed(
        self, categories: Categories, columns: Columns, x: Matrix, names: Sequence[str], fold: Ints
    ) -> Bools | None:
        """As `Categories.by_model` takes it. `x` has the features of these `names`."""
        if not self.models:
            return np.ones(len(fold), bool) if self.needed else None
        features, own = x[:], {name: columns[name] for name in sorted(categories.columns)}

        def at_all_points() -> list[Bools]:
            rows = np.flatnonzero(~np.isinf(features).any(axis=1))  # Those fail the selection.
            for model in (each.at(point.values) for point in self.points for each in self.models):
                inputs = model_inputs(
                    take_rows(features, rows), names, {}, [*model.recipe.features]
                )
                scores = {model.name: model.score(inputs, fold[rows])}
                by_key = class_scores_of(model, categories.class_scores, inputs, fold[rows])
                found = categories.by_model(rows_of(own, own, rows), scores, by_key, allowed=None)
                rows = rows[categories.in_control(found[model.name].index)]
            return [np.bincount(rows, minlength=len(fold)) > 0]

        if not self.spool:
            return at_all_points()[0]
        content = xxh3_128_hexdigest(pickle.dumps([own, names, features, fold]))
        return next(spooled(self.spool / content, at_all_points))
