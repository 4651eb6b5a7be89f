"""An event's weight, as a product of expressions."""

from collections.abc import Sequence

import numpy as np

from hepclass.arrays import Columns, Floats, Ints
from hepclass.errors import InputError
from hepclass.expressions.expression import defaulted_columns, parse
from hepclass.expressions.missing import for_weights
from hepclass.recipe import Recipe, columns_read


class EventWeight:
    """The factors, parsed with a sample's aliases."""

    def __init__(self, texts: Sequence[str], recipe: Recipe) -> None:
        missing = for_weights(recipe.missing)
        self.factors = [parse(text, define=recipe.define, missing=missing) for text in texts]
        self.columns = columns_read(self.factors)
        self.defaulted = defaulted_columns(self.factors)

    def times(
        self, weight: Floats, columns: Columns, n: int, rows: Ints | slice = slice(None)
    ) -> Floats:
        """`weight`, which is that of some `rows` of the `n` in `columns`, times the factors."""
        with np.errstate(over="ignore", invalid="ignore"):
            for factor in self.factors:
                product = weight * factor.values(columns, n)[rows]
                # An event of weight 0 stays there, even under a ratio such as puUp / puWeight.
                weight = product if np.isfinite(product.sum()) else np.where(weight, product, 0.0)
        return weight

    def require_finite(self, weight: Floats, columns: Columns, rows: Ints, start: int) -> None:
        """`weight` is that of some `rows` of `columns`, which begin at the entry `start`."""
        if (finite := np.isfinite(weight)).all():
            return
        row, texts = int(rows[finite.argmin()]), [each.text for each in self.factors]
        text = " * ".join(f"({each})" if texts[1:] else each for each in texts)
        what = "missing or NaN" if np.isnan(weight[finite.argmin()]) else "infinite"
        values = ", ".join(f"{name} = {columns[name][row]}" for name in sorted(self.columns)[:8])
        why = "".join(factor.why_missing(columns, row) for factor in self.factors)
        raise InputError(
            f"the weight {text!r} is {what} at entry {start + row} ({values or text})."
            + (why or " Correct the weight, or cut such events in `selection`.")
        )
