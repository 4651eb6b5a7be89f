"""The columns that a variation puts in the place of nominal ones."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from hepclass.arrays import Columns, flat_and_counts, in_lists
from hepclass.errors import InputError
from hepclass.expressions.expression import Expression, parse
from hepclass.expressions.file_functions import Definitions
from hepclass.expressions.nodes import Kind
from hepclass.expressions.values import from_column, without_sentinels
from hepclass.recipe import CompiledRecipe, columns_read


class Replacements:
    """Each is another column, or an expression of the nominal columns as the file has them."""

    def __init__(self, texts: Mapping[str, str], compiled: CompiledRecipe) -> None:
        define = _unambiguous(compiled.recipe.define) if texts else {}
        self.expressions = {
            name: parse(text, define=define, missing=compiled.recipe.missing)
            for name, text in texts.items()
        }
        # Replaced columns are read too, so that a misspelling shows.
        self.columns = columns_read(self.expressions.values()).union(texts)
        self._variables = [*compiled.features.values(), *compiled.spectators.values()]

    def applied(self, columns: Columns, n: int) -> Columns:
        _refuse_members_of_vectors(columns, self.expressions)
        varied = {name: self._values(name, columns, n) for name in self.expressions}
        return {**columns, **varied}

    def _values(self, name: str, columns: Columns, n: int) -> Any:
        expression, nominal = self.expressions[name], columns[name]
        if expression.tree.kind is Kind.NAME:
            return columns[expression.tree.text]
        values = expression.column(columns, n)
        if values.ndim != nominal.ndim:
            kinds = ["one value per event", "a list in each event"][:: 1 if values.ndim > 1 else -1]
            raise InputError(f"{name!r} has {kinds[0]}, but {expression.text!r} gives {kinds[1]}.")
        # A sentinel that only a feature declares would become an ordinary value if it were scaled.
        own = (each for each in self._variables if name in each.columns)
        if sentinels := [value for each in own for value in each.missing.in_result]:
            stored = from_column(name, nominal)
            if (kept := without_sentinels(stored, sentinels).missing()) is not None:
                flat, counts = flat_and_counts(values)
                values = in_lists(np.where(kept, stored.doubles(), flat), counts)
        return values


def _unambiguous(define: Definitions) -> Definitions:
    """Without the aliases that hide a column, as `met: met / 1000` does, or that rest on one."""
    aliases = (name for name, each in define.items() if isinstance(each, str))
    read = {name: parse(f"`{name}`", define=define).columns for name in aliases}
    hiding = {name for name, columns in read.items() if name in columns}
    return {name: each for name, each in define.items() if hiding.isdisjoint(read.get(name, ()))}


def _refuse_members_of_vectors(columns: Columns, replaced: Mapping[str, Expression]) -> None:
    """A vector is put together before any column is replaced."""
    for member in replaced:
        for whole in (name for name in columns if member.startswith(f"{name}.")):
            if getattr(columns[whole], "fields", None) and whole not in replaced:
                raise InputError(
                    f"replacing {member!r} does not change what is computed from {whole!r}. "
                    f"Replace {whole!r} as a whole."
                )
