"""Computing a syntax tree on one chunk of events."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from hepclass.arrays import Columns
from hepclass.errors import nearest
from hepclass.expressions import objects
from hepclass.expressions.functions import find_function
from hepclass.expressions.nodes import ExpressionError, Kind, Node
from hepclass.expressions.operators import BINARY, UNARY, WholeNumberOverflowError, choose
from hepclass.expressions.sentinels import Sentinels
from hepclass.expressions.values import Value, aligned, from_column, without_sentinels


@dataclass(frozen=True)
class Evaluation:
    columns: Columns
    events: int
    sentinels: Sentinels
    exact: bool = False  # Refuse to round a whole number that outgrows 64 bits.
    _named: dict[tuple[Kind, str], Value] = field(default_factory=dict)

    def value(self, node: Node) -> Value:
        if node.kind not in {Kind.NAME, Kind.GROUP} or not node.text:
            return self._compute(node)
        key = (node.kind, node.text)  # A column or an alias is worked out once.
        if key not in self._named:
            own = self.sentinels.of_name(node.text)
            self._named[key] = without_sentinels(self._compute(node), own)
        return self._named[key]

    def _compute(self, node: Node) -> Value:
        if node.kind is Kind.CHAIN:
            return self._chain(node)
        operands = [self.value(child) for child in node.children]
        match node.kind:
            case Kind.CONSTANT:
                return Value(np.asarray(node.constant))
            case Kind.NAME:
                return self._column(node.text)
            case Kind.UNARY:
                return self._per_object(UNARY[node.text], *operands)
            case Kind.CHOICE:
                return self._per_object(choose, *operands)
            case Kind.CALL:
                return self._call(node.text, operands)
            case Kind.INDEX if len(operands) == 2:
                return objects.index(*operands)
        return operands[0]

    def _column(self, name: str) -> Value:
        if name not in self.columns:
            raise ExpressionError(f"there is no column {name!r}.{nearest(name, self.columns)}")
        return without_sentinels(from_column(name, self.columns[name]), self.sentinels.everywhere)

    def _call(self, name: str, operands: list[Value]) -> Value:
        function = find_function(name)
        if function.per_object:
            return self._per_object(function.apply, *operands)
        return function.apply(*(operand.spread(self.events) for operand in operands))

    def _chain(self, node: Node) -> Value:
        if node.operators in {("==",), ("!=",)}:
            for subject, other in (node.children, node.children[::-1]):
                sentinel = other.literal_number()
                if sentinel is not None and self.sentinels.stands_for_missing(sentinel, subject):
                    test = partial(_is_sentinel, sentinel, node.operators == ("==",))
                    return self._per_object(test, self.value(subject))
        result = self.value(node.children[0])
        for operator, operand in zip(node.operators, node.children[1:], strict=True):
            result = self._per_object(BINARY[operator], result, self.value(operand))
        return result

    def _per_object(self, function: Callable[..., Value], *operands: Value) -> Value:
        contents, levels = aligned(operands)
        try:
            result = function(*contents)
        except WholeNumberOverflowError as overflow:
            if self.exact:
                raise
            result = overflow.rounded
        return replace(result, levels=levels)


def _is_sentinel(sentinel: float, expected: bool, value: Value) -> Value:
    matches = value.absent() | (value.doubles() == sentinel)
    return Value(np.asarray(matches == expected))
