"""Preprocessing, as fitted on training events. All arithmetic is in float32."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hepclass.arrays import Floats32, Ints, ratio
from hepclass.predictors.base import Step, require, require_indices, set_array
from hepclass.predictors.lookup import interpolate_columns, search_table


@dataclass(frozen=True, eq=False)
class Select(Step):
    """Keep `columns` of `width` features, in that order."""

    width: int
    columns: Ints

    def __post_init__(self) -> None:
        set_array(self, "columns", np.int32, (None,))
        require_indices("Select.columns", self.columns, self.width)
        self._set_widths(self.width, len(self.columns))

    def _block(self, x: Floats32) -> Floats32:
        return x.take(self.columns, axis=1)


@dataclass(frozen=True, eq=False)
class Standardise(Step):
    """(x − mean) / scale. Missing values stay missing."""

    mean: Floats32
    scale: Floats32

    def __post_init__(self) -> None:
        set_array(self, "mean", np.float32, (None,))
        set_array(self, "scale", np.float32, self.mean.shape)
        require((self.scale > 0).all(), "Standardise.scale is not positive")
        self._set_widths(len(self.mean), len(self.mean))

    def _block(self, x: Floats32) -> Floats32:
        return (x - self.mean) / self.scale


@dataclass(frozen=True, eq=False)
class Gaussianise(Step):
    """Feature j becomes `np.interp(x, knots[j], values[j])`. Missing values stay missing.

    With i the last knot ≤ x, that is values[i] + (x − knots[i]) · slope[i], constant beyond the
    ends. A feature with few distinct knots repeats its last knot and value.
    """

    knots: Floats32
    values: Floats32

    def __post_init__(self) -> None:
        set_array(self, "knots", np.float32, (None, None))
        set_array(self, "values", np.float32, self.knots.shape)
        require(self.knots.shape[1] > 0, "Gaussianise.knots is empty")
        require((self.knots[:, 1:] >= self.knots[:, :-1]).all(), "Gaussianise.knots is not sorted")
        self._set_widths(len(self.knots), len(self.knots))

    @cached_property
    def slopes(self) -> Floats32:
        """The slope to the right of each knot: zero after the last, and between equal knots."""
        run = np.diff(self.knots.astype(float), axis=1, append=self.knots[:, -1:])
        rise = np.diff(self.values.astype(float), axis=1, append=self.values[:, -1:])
        largest = np.finfo(np.float32).max
        return ratio(rise, run).clip(-largest, largest).astype(np.float32)

    @cached_property
    def _table(self) -> Floats32:
        return np.array([search_table(knots[1:]) for knots in self.knots])

    def _block(self, x: Floats32) -> Floats32:
        out = np.empty_like(x)
        interpolate_columns(x, self._table, self.knots, self.values, self.slopes, out)
        return out


@dataclass(frozen=True, eq=False)
class Impute(Step):
    """Replace missing values by `fill`, and append "was missing" (1 or 0) for each of `flagged`."""

    fill: Floats32
    flagged: Ints

    def __post_init__(self) -> None:
        set_array(self, "fill", np.float32, (None,))
        set_array(self, "flagged", np.int32, (None,))
        require_indices("Impute.flagged", self.flagged, len(self.fill))
        self._set_widths(len(self.fill), len(self.fill) + len(self.flagged))

    def _block(self, x: Floats32) -> Floats32:
        missing = np.isnan(x)
        filled = np.where(missing, self.fill, x) if missing.any() else x
        return _side_by_side(filled, missing[:, self.flagged]) if len(self.flagged) else filled


@dataclass(frozen=True, eq=False)
class OneHot(Step):
    """The features that are not in `columns`, in order, then x[columns[i]] == categories[i].

    A missing value, or a category unseen in training, has all its indicators at 0.
    """

    width: int
    columns: Ints
    categories: Floats32

    def __post_init__(self) -> None:
        set_array(self, "columns", np.int32, (None,))
        set_array(self, "categories", np.float32, self.columns.shape)
        require_indices("OneHot.columns", self.columns, self.width)
        self._set_widths(self.width, self.width - len(np.unique(self.columns)) + len(self.columns))

    @property
    def passed(self) -> Ints:
        """The columns that go through unchanged."""
        return np.setdiff1d(np.arange(self.width), self.columns)

    def _block(self, x: Floats32) -> Floats32:
        return _side_by_side(x[:, self.passed], x[:, self.columns] == self.categories)


@dataclass(frozen=True, eq=False)
class Polynomial(Step):
    """Output i is the product, from the left, of the features in `terms[i]`; −1 stands for 1."""

    width: int
    terms: Ints

    def __post_init__(self) -> None:
        set_array(self, "terms", np.int32, (None, None))
        require(self.terms.size, "Polynomial.terms is empty")
        require_indices("Polynomial.terms", self.terms, self.width, start=-1)
        self._set_widths(self.width, len(self.terms))

    def _block(self, x: Floats32) -> Floats32:
        factors = _side_by_side(x, np.ones((len(x), 1)))
        out = factors.take(self.terms[:, 0], axis=1)
        for columns in self.terms.T[1:]:
            out *= factors.take(columns, axis=1)
        return out


def _side_by_side(left: Floats32, right: np.ndarray) -> Floats32:
    out = np.empty((len(left), left.shape[1] + right.shape[1]), np.float32)
    return np.concatenate([left, right], axis=1, out=out)
