"""The `split` section: k folds, or training, validation and test parts."""

import math
import re
from typing import Annotated, Self

from pydantic import Field, NonNegativeInt, model_validator

from hepclass.config.base import ExpressionText, Fraction, Settings, invalid_setting


class SplitSettings(Settings):
    """How events are divided between training and testing."""

    folds: Annotated[int, Field(ge=2, le=100)] | None = None
    """The number of folds: 5, or N for an `expression` that ends in `% N`."""
    train: Fraction | None = None
    """The training part of a three-way split."""
    validation: Fraction | None = None
    """The validation part of a three-way split; with folds, its share of the others (0.15)."""
    test: Fraction | None = None
    """The test part of a three-way split."""
    expression: ExpressionText | None = None
    """A collaboration's own rule, giving each event's fold from 0."""
    seed: Annotated[NonNegativeInt, Field(lt=2**32)] = 0
    """Another value assigns the events to other folds."""

    @property
    def fractions(self) -> tuple[float, float, float] | None:
        """The three parts, or None with folds."""
        if self.train is None or self.validation is None or self.test is None:
            return None
        return self.train, self.validation, self.test

    @property
    def n_folds(self) -> int:
        """How many values an event's fold can take."""
        return 3 if self.fractions else self.folds or self._modulus or 5

    @property
    def _modulus(self) -> int | None:
        match = re.search(r"%\s*(\d{1,2})\s*$", self.expression or "")
        return int(match[1]) if match else None

    @model_validator(mode="after")
    def _is_folds_or_three_way(self) -> Self:
        if self.train is None and self.test is None:
            if self.expression is not None and self.folds is None and (self._modulus or 0) < 2:
                raise invalid_setting(
                    "say with `folds` how many folds the expression gives.", "expression"
                )
        elif self.folds is not None:
            raise invalid_setting(
                "give either `folds`, or `train`, `validation` and `test`.", "folds"
            )
        elif self.fractions is None:
            raise invalid_setting(
                "a three-way split needs all of `train`, `validation` and `test`."
            )
        elif not math.isclose(total := sum(self.fractions), 1, abs_tol=1e-6):
            raise invalid_setting(f"`train`, `validation` and `test` add up to {total:g}, not 1.")
        return self
