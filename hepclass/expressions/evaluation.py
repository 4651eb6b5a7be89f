"""Computing a syntax tree on one chunk of events."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from hepclass.arrays import Bools, Columns, Floats
from hepclass.errors import nearest
from hepclass.expressions import objects
from hepclass.expressions.corrections import correction
from hepclass.expressions.file_functions import FileFunction
from hepclass.expressions.functions import TESTS_FOR_MISSING, find_function
from hepclass.expressions.lumi_mask import certified
from hepclass.expressions.nodes import ExpressionError, Kind, Node, quote
from hepclass.expressions.operators import (
    BINARY,
    UNARY,
    IntegerOverflowError,
    choose,
    in_double,
)
from hepclass.expressions.sentinels import Sentinels
from hepclass.expressions.values import (
    Absent,
    Value,
    aligned,
    any_missing,
    from_column,
    without_sentinels,
)
from hepclass.expressions.vectors import call_method, vector_class


@dataclass(frozen=True)
class Evaluation:
    """The columns of one chunk, and the values of the columns and aliases computed so far."""

    columns: Columns
    events: int
    sentinels: Sentinels
    exact: bool = False  # If set, an integer that overflows 64 bits is an error.
    stand_in: float | None = None  # Where a correction has no value. None means missing.
    uncovered: set[Node] = field(default_factory=set)  # The calls for which that happened.
    _named: dict[tuple[Kind, str], Value] = field(default_factory=dict)

    def value(self, node: Node) -> Value:
        if node.kind not in {Kind.NAME, Kind.GROUP} or not node.text:
            return self._compute(node)
        key = (node.kind, node.text)
        if key not in self._named:
            own = self.sentinels.of_name(node.text)
            self._named[key] = without_sentinels(self._compute(node), own)
        return self._named[key]

    def _compute(self, node: Node) -> Value:
        if node.kind is Kind.CHAIN:
            return self._chain(node)
        if node.kind is Kind.METHOD or (node.kind, node.text) == (Kind.CALL, "Length$"):
            return self._method(node.text, node.children[0])
        if isinstance(self.columns.get(node.defaulted_column() or ""), Absent):
            return self.value(node.children[1])
        if self.stand_in is not None and node.kind is Kind.CALL and node.text in TESTS_FOR_MISSING:
            tested = self.with_stand_in(None).value(node.children[0])
            return self._from_operands(node, [tested, *map(self.value, node.children[1:])])
        return self._from_operands(node, [self.value(child) for child in node.children])

    def with_stand_in(self, stand_in: float | None) -> "Evaluation":
        return Evaluation(self.columns, self.events, self.sentinels, self.exact, stand_in)

    def first_uncovered(self) -> str:
        """A sentence on the first inputs for which a correction had no value, or none."""
        for node in sorted(self.uncovered, key=str):
            assert node.function
            inputs, _ = aligned([self.value(child) for child in node.children])
            own = correction(node.function)
            row = int(_uncovered(own(*inputs), inputs).argmax())
            return f"{node.text} ({node.function}) has no value for {own.describe(inputs, row)}."
        return ""

    def _from_operands(self, node: Node, operands: list[Value]) -> Value:
        match node.kind:
            case Kind.CONSTANT:
                return Value(np.asarray(node.constant))
            case Kind.NAME:
                return self._column(node.text)
            case Kind.UNARY:
                return self._per_object(UNARY[node.text], *operands)
            case Kind.CHOICE:
                return self._per_object(choose, *operands)
            case Kind.CALL if node.function:
                return self._per_object(partial(self._from_file, node, node.function), *operands)
            case Kind.CALL:
                return self._call(node.text, operands)
            case Kind.INDEX if len(operands) == 2:
                return objects.index(*operands)
        return operands[0]

    def _column(self, name: str) -> Value:
        if name not in self.columns:
            raise ExpressionError(f"there is no column {name!r}.{nearest(name, self.columns)}")
        if isinstance(self.columns[name], Absent):
            raise ExpressionError(
                f"this file has no column {name!r}. Write Alt$({quote(name)}, 0), or another "
                "default, wherever it is used"
            )
        return self._stored(name, self.columns[name])

    def _stored(self, name: str, column: Any) -> Value:
        return without_sentinels(from_column(name, column), self.sentinels.everywhere)

    def _method(self, name: str, owner: Node) -> Value:
        counts = {"size": objects.size, "Length$": objects.length}
        if name in counts:
            counted = self._of_objects(owner, self._any_member) or self.value(owner)
            return counts[name](counted.broadcast(self.events))
        if result := self._of_objects(owner, partial(self._of_vectors, name)):
            return result
        raise ExpressionError(
            f"{name}() is a method of ROOT's vectors, but {owner} is not a column of them or an "
            "item of one. For a sum of particles there is invariant_mass(pt1, eta1, phi1, m1, …)"
        )

    def _of_objects(self, node: Node, each: Callable[[str], Value | None]) -> Value | None:
        """Apply `each` to the column of objects that `node` names or indexes, if there is one."""
        if node.kind is Kind.NAME:
            return each(node.text) if getattr(self.columns.get(node.text), "fields", None) else None
        if node.kind not in {Kind.GROUP, Kind.INDEX}:
            return None
        whole = self._of_objects(node.children[0], each)
        return whole and self._from_operands(node, [whole, *map(self.value, node.children[1:])])

    def _any_member(self, name: str) -> Value:
        column = self.columns[name]
        return from_column(name, column[column.fields[0]])

    def _of_vectors(self, method: str, name: str) -> Value | None:
        column = self.columns[name]
        if (kind := vector_class(column.fields.__contains__)) is None:
            return None
        own = self.sentinels.of_name(name)
        members = [without_sentinels(self._stored(name, column[key]), own) for key in kind.members]

        def compute(*numbers: Floats) -> Floats:
            return call_method(method, kind, dict(zip(kind.members, numbers, strict=True)))

        return self._per_object(partial(in_double, compute), *members)

    def _call(self, name: str, operands: list[Value]) -> Value:
        function = find_function(name)
        if function.per_object:
            return self._per_object(function.apply, *operands)
        return function.apply(*(operand.broadcast(self.events) for operand in operands))

    def _from_file(self, node: Node, function: FileFunction, *inputs: Value) -> Value:
        if function.kind == "lumi_mask":
            return certified(function.content, *inputs)
        result = correction(function)(*inputs)
        if not (uncovered := _uncovered(result, inputs)).any():
            return result
        self.uncovered.add(node)
        if self.stand_in is None:
            return result
        return Value(np.where(uncovered, self.stand_in, result.data))

    def _chain(self, node: Node) -> Value:
        if node.operators in {("==",), ("!=",)}:
            for operand, other in (node.children, node.children[::-1]):
                sentinel = other.literal_number()
                if sentinel is not None and self.sentinels.stands_for_missing(sentinel, operand):
                    test = partial(_is_sentinel, sentinel, node.operators == ("==",))
                    return self._per_object(test, self.value(operand))
        result = self.value(node.children[0])
        for operator, child in zip(node.operators, node.children[1:], strict=True):
            result = self._per_object(BINARY[operator], result, self.value(child))
        return result

    def _per_object(self, function: Callable[..., Value], *operands: Value) -> Value:
        contents, levels = aligned(operands)
        try:
            result = function(*contents)
        except IntegerOverflowError as overflow:
            if self.exact:
                raise
            result = overflow.rounded
        return replace(result, levels=levels)


def _uncovered(result: Value, inputs: Sequence[Value]) -> Bools:
    """Where a result is missing although no input is."""
    gaps = any_missing(inputs)
    return np.asarray(result.missing_mask() & (True if gaps is None else ~gaps))


def _is_sentinel(sentinel: float, expected: bool, value: Value) -> Value:
    matches = value.missing_mask() | (value.doubles() == sentinel)
    return Value(np.asarray(matches == expected))
