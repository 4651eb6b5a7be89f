"""Expressions as the rest of the package uses them: parsed once, then computed chunk by chunk."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hepclass.arrays import Bools, Columns, Floats, Floats32, in_lists
from hepclass.errors import InputError
from hepclass.expressions.aliases import Resolver
from hepclass.expressions.evaluation import Evaluation
from hepclass.expressions.file_functions import Definitions, FileFunction
from hepclass.expressions.nodes import ExpressionError, Kind, Node
from hepclass.expressions.nodes import quote as quote
from hepclass.expressions.sentinels import Declared, Sentinels
from hepclass.expressions.values import Value, without_sentinels

# Tried in place of a correction's absent value, to see whether a result depends on it.
_STAND_INS = (1e30, 1.0, 0.0)
_HOW_TO_COVER = (
    "Keep the inputs within the correction's range, as in max(pt, 15), leave such objects out, "
    "or give a default with Alt$(..., 1)."
)


@dataclass(frozen=True)
class Expression:
    """A function of raw columns with one result per event.

    A result may be the input column itself, so copy it before writing to it.
    """

    text: str
    columns: frozenset[str]
    missing: Sentinels
    tree: Node = field(repr=False)
    defaulted: frozenset[str] = frozenset()
    """The columns that are written as `Alt$(column, default)`, so that a file may lack them."""
    functions: frozenset[FileFunction] = frozenset()
    """The functions from files that it calls."""

    def values(self, columns: Columns, events: int) -> Floats:
        """In float64, with NaN for missing."""
        with _naming_in_errors(self.text):
            return self._result(columns, events).doubles()

    def feature(self, columns: Columns, events: int, offset: float = 0) -> Floats32:
        """In float32, with NaN for missing. `offset` is taken off before the rounding."""
        with _naming_in_errors(self.text):
            result = self._result(columns, events)
            numbers = result.data if result.is_float else result.doubles()
            rounded = Value(numbers.astype(np.float32, copy=False))
            rounded = without_sentinels(rounded, self.missing.after_rounding(self.tree))
            if not offset:
                return rounded.data
            shifted = Value((result.doubles() - offset).astype(np.float32))
            return shifted.masked(rounded.missing()).data

    def column(self, columns: Columns, events: int) -> Any:
        """In float64 like a raw column, which may have a value per object."""
        with _naming_in_errors(self.text):
            result = Evaluation(columns, events, self.missing).value(self.tree).broadcast(events)
            return in_lists(result.doubles(), [np.diff(offsets) for offsets in result.levels])

    def mask(self, columns: Columns, events: int) -> Bools:
        """Which events pass: those where the result is neither zero nor missing."""
        with _naming_in_errors(self.text):
            result, unknown = self._computed(columns, events)
            if unknown is not None:  # Failing such events would be a cut that nobody wrote.
                raise ExpressionError(self.why_missing(columns, int(unknown.argmax())).strip())
            return self._finished(result, events).passes()

    def why_missing(self, columns: Columns, event: int) -> str:
        """Sentences to append to an error if a correction has no value for this event, or none."""
        if not self.functions:
            return ""
        one = {name: columns[name][event : event + 1] for name in self.columns}
        evaluation = Evaluation(one, 1, self.missing)
        with _naming_in_errors(self.text):
            evaluation.value(self.tree)
            reason = evaluation.first_uncovered()
        return reason and f" {reason} {_HOW_TO_COVER}"

    def exact(self, columns: Columns, events: int) -> NDArray[Any]:
        """For ids: integers as int64 or uint64, text as text, anything else as float64.

        An integer cannot be missing, since NaN would make it a float in some chunks only. So an
        integer column keeps its sentinels, and any other missing integer is an error.
        """
        with _naming_in_errors(self.text):
            result = self._result(columns, events, exact=True)
            if result.is_float:
                return result.doubles()
            if result.is_text:
                gaps = result.missing()
                return result.data if gaps is None else np.where(gaps, np.array(None), result.data)
            if result.missing() is not None and self.tree.ungrouped().kind is not Kind.NAME:
                raise ExpressionError(
                    "it is an integer that some events lack. Give a default with Alt$(..., 0)"
                )
            return result.data if result.data.dtype == np.uint64 else result.data.astype(np.int64)

    def _result(self, columns: Columns, events: int, *, exact: bool = False) -> Value:
        result, unknown = self._computed(columns, events, exact=exact)
        return self._finished(result.masked(unknown), events, exact=exact)

    def _computed(
        self, columns: Columns, events: int, *, exact: bool = False
    ) -> tuple[Value, Bools | None]:
        """The result, and the events where it rests on a value that a correction does not have.

        `Sum$` or a cut on objects would leave that value out without a sign.
        """
        evaluation = Evaluation(columns, events, self.missing, exact)
        result = evaluation.value(self.tree)
        if result.levels:
            advice = self._advice(result)
            raise ExpressionError(f"it has a value per object, not per event. {advice}")
        if not evaluation.uncovered:
            return result, None
        result, unknown = result.broadcast(events), np.zeros(events, bool)
        for stand_in in _STAND_INS:
            other = evaluation.with_stand_in(stand_in).value(self.tree)
            known = ~other.missing_mask()
            unknown |= known & (result.missing_mask() | (result.data != other.data))
        return result, unknown if unknown.any() else None

    def _finished(self, result: Value, events: int, *, exact: bool = False) -> Value:
        is_column = self.tree.ungrouped().kind is Kind.NAME
        if not is_column and not (exact and result.is_integer):
            result = without_sentinels(result, self.missing.everywhere)
        return without_sentinels(result, self.missing.in_result).broadcast(events)

    def _advice(self, result: Value) -> str:
        text = _shortened(self.text)
        if result.is_bool:
            return f"For at least one object, write Sum$({text}) > 0; or pick one with [0]"
        needs_brackets = self.tree.kind in {Kind.CHAIN, Kind.UNARY, Kind.CHOICE}
        first = (f"({text})" if needs_brackets else text) + "[0]" * len(result.levels)
        return (
            f"Write {first}, Sum$({text}), Max$({text}) or Length$({text}). In a weight, put "
            "Prod$(...) around each scale factor that is per object, and around nothing else"
        )


def parse(
    text: str,
    *,
    define: Definitions = MappingProxyType({}),
    missing: Declared = (),
    variable: str | None = None,
) -> Expression:
    """Read an expression, in which `define` gives aliases and `missing` lists sentinel values.

    `variable` is "feature:NAME" or "spectator:NAME" if the expression is one.

    >>> cut = parse("ht > 50 && x != -999", define={"ht": "a + b"}, missing=[-999])
    >>> sorted(cut.columns)
    ['a', 'b', 'x']
    >>> cut.mask({"a": np.array([40, 40]), "b": np.array([20, 20]), "x": np.array([1, -999])}, 2)
    array([ True, False])
    """
    resolver = Resolver(define)
    with _naming_in_errors(text):
        tree = resolver.resolve(text)
    sentinels = Sentinels.of(missing, {*resolver.columns, *resolver.aliases}, variable)
    columns, defaulted = frozenset(resolver.columns), frozenset(resolver.defaulted)
    return Expression(text, columns, sentinels, tree, defaulted, frozenset(resolver.called))


def defaulted_columns(expressions: Iterable[Expression]) -> frozenset[str]:
    return frozenset(name for expression in expressions for name in expression.defaulted)


def passes_all(cuts: Iterable[Expression], columns: Columns, events: int) -> Bools:
    passed = np.ones(events, dtype=bool)
    for cut in cuts:
        passed &= cut.mask(columns, events)
    return passed


def _shortened(text: str) -> str:
    return text.strip() if len(text) <= 200 else f"{text[:200]}…"


@contextmanager
def _naming_in_errors(text: str) -> Iterator[None]:
    """Name the expression in errors. NaN and infinity are results here, not warnings."""
    try:
        with np.errstate(all="ignore"):
            yield
    except ExpressionError as error:
        raise InputError(f'Expression "{_shortened(text)}": {str(error).strip()}') from None
