"""From raw columns to what a model sees: selection, features, spectators and folds."""

import json
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Annotated, NamedTuple, Self

import numpy as np
from pydantic import ConfigDict, PlainSerializer

from hepclass.arrays import Bools, Columns, Floats, Floats32, Hashes, Ints, blocks
from hepclass.config.base import Settings
from hepclass.errors import InputError
from hepclass.expressions.expression import Expression, defaulted_columns, parse
from hepclass.expressions.file_functions import FileFunction, functions_in, with_contents
from hepclass.expressions.nodes import NAME
from hepclass.expressions.sentinels import Declared, key_matches
from hepclass.folds import FoldRule, identity

# Strict JSON has no infinity, so that is written as the text "Infinity".
_Sentinel = Annotated[
    float, PlainSerializer(lambda x: x if math.isfinite(x) else json.dumps(x), when_used="json")
]


class Recipe(Settings):
    """The expressions of an analysis as text, with globs expanded. Model files carry one."""

    model_config = ConfigDict(allow_inf_nan=True)

    features: dict[str, str]
    spectators: dict[str, str] = {}
    define: dict[str, str | FileFunction] = {}
    missing: list[_Sentinel] | dict[str, list[_Sentinel]] = []
    selection: list[str] = []
    event_id: list[str] = []
    """Expressions that identify an event."""
    identity_columns: list[str] = []
    """Without `event_id`: the raw columns that identify it. By default, those the features read."""
    rule: FoldRule = FoldRule()
    offsets: dict[str, float] = {}
    """What is taken off a feature before it is rounded to float32, to keep its values apart."""

    @property
    def inputs(self) -> dict[str, str]:
        """The features' expressions minus their offsets: what a model sees."""
        return {
            name: shifted(text, self.offsets.get(name, 0)) for name, text in self.features.items()
        }

    def compile(self) -> "CompiledRecipe":
        return CompiledRecipe(self)

    def restricted(self, features: Sequence[str], spectators: Sequence[str]) -> Self:
        """The recipe for some variables, with the same folds. A spectator may be a feature."""
        update = {
            "features": {name: (self.spectators | self.features)[name] for name in features},
            "missing": self._missing_as("feature", [n for n in features if n not in self.features]),
            "spectators": {name: self.spectators[name] for name in spectators},
            "offsets": {name: self.offsets[name] for name in features if name in self.offsets},
            "identity_columns": self.compile().identity_columns,
        }
        return self.model_copy(update=update)

    def also_spectators(self, features: Sequence[str]) -> Self:
        spectators = self.spectators | {name: self.features[name] for name in features}
        missing = self._missing_as("spectator", features)
        return self.model_copy(update={"spectators": spectators, "missing": missing})

    def without_unused_functions(self) -> Self:
        """For a model file, which has no use for the corrections of weights."""
        called = self.compile().functions if functions_in(self.define) else ()
        define = {k: v for k, v in self.define.items() if isinstance(v, str) or v in called}
        return self.model_copy(update={"define": define})

    def filled(self, contents: Mapping[str, str]) -> Self:
        """A recipe that was stored, with the contents of its functions from files."""
        return self.model_copy(update={"define": with_contents(self.define, contents)})

    def _missing_as(self, kind: str, others: Sequence[str]) -> Declared:
        """`missing`, such that these variables keep their own sentinels as the other `kind`."""
        if not (others and isinstance(self.missing, dict)):
            return self.missing
        lists = {key: own for key, own in self.missing.items() if not key.startswith(f"{kind}:")}
        same, other = (
            (self.features, "spectator") if kind == "feature" else (self.spectators, "feature")
        )
        for name, was in (dict.fromkeys(same, kind) | dict.fromkeys(others, other)).items():
            keys = [key for key in self.missing if key.startswith(f"{was}:")]
            own = [
                x for key in keys if key_matches(key, f"{was}:{name}") for x in self.missing[key]
            ]
            lists |= {f"{kind}:{name}": own} if own else {}
        return lists


class Assignment(NamedTuple):
    """Each event's identity hash and fold, and whether it is used for validation."""

    identity: Hashes
    fold: Ints
    validation: Bools


class CompiledRecipe:
    """A recipe's expressions, parsed. Each method takes raw columns and the number of events."""

    def __init__(self, recipe: Recipe) -> None:
        self.recipe = recipe
        self.features = {
            name: self.parse(text, f"feature:{name}") for name, text in recipe.features.items()
        }
        self.spectators = {
            name: self.parse(text, f"spectator:{name}") for name, text in recipe.spectators.items()
        }
        self.selection = [self.parse(text) for text in recipe.selection]
        # A sentinel is a value like any other in an id.
        self.event_id = [parse(text, define=recipe.define) for text in recipe.event_id]
        rule = recipe.rule.expression
        self.fold_expression = None if rule is None else parse(rule, define=recipe.define)
        self.feature_columns = columns_read(self.features.values())
        self.spectator_columns = columns_read(self.spectators.values())
        self.variable_columns = self.feature_columns | self.spectator_columns
        self.selection_columns = columns_read(self.selection)
        self.identity_columns = (
            [] if self.event_id else recipe.identity_columns or sorted(self.feature_columns)
        )
        self.fold_expressions = [*self.event_id, *filter(None, [self.fold_expression])]
        self.fold_columns = columns_read(self.fold_expressions).union(self.identity_columns)
        variables = [*self.features.values(), *self.spectators.values()]
        everything = [*variables, *self.selection, *self.fold_expressions]
        self.defaulted = defaulted_columns(everything)  # The columns that a file may lack
        self.functions = frozenset(function for each in everything for function in each.functions)

    def parse(self, text: str, variable: str | None = None) -> Expression:
        """Any further expression, with this recipe's aliases and sentinels."""
        return parse(
            text, define=self.recipe.define, missing=self.recipe.missing, variable=variable
        )

    def feature_values(self, columns: Columns, n: int) -> list[Floats32]:
        offsets = self.recipe.offsets
        return [each.feature(columns, n, offsets.get(k, 0)) for k, each in self.features.items()]

    def spectator_values(self, columns: Columns, n: int) -> dict[str, Floats]:
        return {name: each.values(columns, n) for name, each in self.spectators.items()}

    def assign(self, columns: Columns, n: int) -> Assignment:
        """Identities and folds. Pass the nominal columns, also when scoring a variation."""
        ids = [each.exact(columns, n) for each in self.event_id]
        hashes = identity(ids or [columns[name] for name in self.identity_columns])
        rule = self.recipe.rule
        if self.fold_expression is None:
            fold = rule.fold_of(hashes)
        else:
            fold = _checked_folds(self.fold_expression.values(columns, n), rule)
        return Assignment(hashes, fold, rule.validation_of(hashes, fold))


def shifted(text: str, offset: float) -> str:
    """An expression minus its offset.

    >>> shifted("DIRA", 1), shifted("a / b", -0.5), shifted("a / b", 0)
    ('DIRA - 1', '(a / b) + 0.5', 'a / b')
    """
    if not offset:
        return text
    term = text if NAME.fullmatch(text) else f"({text})"
    return f"{term} {'-' if offset > 0 else '+'} {abs(offset):.15g}"


def columns_read(expressions: Iterable[Expression]) -> frozenset[str]:
    return frozenset(name for expression in expressions for name in expression.columns)


def stack_features(features: Sequence[Floats32], n: int) -> Floats32:
    """Columns side by side, filled in blocks that stay in the cache."""
    matrix = np.empty((n, len(features)), dtype=np.float32)
    for rows in blocks(n, 4096):
        block = matrix[rows]
        for index, values in enumerate(features):
            block[:, index] = values[rows]
    return matrix


def _checked_folds(values: Floats, rule: FoldRule) -> Ints:
    valid = np.isin(values, np.arange(rule.n_folds))
    if not valid.all():
        raise InputError(
            f"the fold rule {rule.expression!r} gives {values[~valid][0]:g}, but a fold is a whole "
            f"number from 0 to {rule.n_folds - 1}.",
            at=("split", "expression"),
        )
    return values.astype(np.int16)
