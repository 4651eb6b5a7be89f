"""The operators, on operands that have been aligned to one length.

Arithmetic is in double precision, except that integers stay exact while they fit in 64 bits.
Logic has three values: true, false and missing.
"""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hepclass.arrays import Bools
from hepclass.expressions.nodes import ExpressionError
from hepclass.expressions.values import Value, any_missing


class IntegerOverflowError(ExpressionError):
    """Carries the result in double precision, for callers that do not need every digit."""

    def __init__(self, rounded: Value) -> None:
        super().__init__("an integer does not fit in 64 bits, so it would lose digits")
        self.rounded = rounded


def in_double(function: Callable[..., Any], *operands: Value) -> Value:
    result = Value(np.asarray(function(*(operand.doubles() for operand in operands)), np.float64))
    return result.masked(any_missing(operands))  # NaN^0 and hypot(inf, NaN) are not NaN.


def in_integers(function: Callable[..., Any], *operands: Value) -> Value:
    """Apply a function in 64-bit integers if all operands are integers, and else in double."""
    rounded = Value(np.asarray(function(*(operand.doubles() for operand in operands))))
    if not all(operand.is_integer for operand in operands):
        return rounded
    gaps = rounded.missing()
    for dtype in (np.int64, np.uint64):
        whole = np.asarray(function(*(operand.data.astype(dtype) for operand in operands)))
        # An overflow differs from the double by 2^64 or more; rounding by a few thousand at most.
        if not (np.abs(whole - rounded.data) > 2.0**62).any():
            return Value(whole).masked(gaps)
    raise IntegerOverflowError(rounded)


def truncated(value: Value) -> Value:
    """As a 64-bit integer, rounded towards zero, for `%` and the bit operators."""
    data = value.numeric()
    if value.is_integer:
        return value if data.dtype == np.uint64 else Value(data.astype(np.int64), value.gaps)
    known = np.isfinite(data)
    data = np.where(known, data, 0)
    digits = np.finfo(data.dtype).nmant + 1
    if (np.abs(data) > 2.0**digits).any():
        raise ExpressionError(
            f"% or a bit operator is applied to a {data.dtype} above 2^{digits}, whose last digits "
            "are lost. Store ids as integers, and do not divide them first"
        )
    return Value(data.astype(np.int64)).masked(~known)


def _multiply(left: Value, right: Value) -> Value:
    if left.is_bool and right.is_bool:  # A product of cuts is a cut, and can select objects.
        return Value(left.data & right.data).masked(any_missing([left, right]))
    return in_integers(np.multiply, left, right)


def _magnitude(data: NDArray[Any]) -> NDArray[np.uint64]:
    return np.asarray(np.abs(data)).astype(np.uint64)


def _remainder(left: Value, right: Value) -> Value:
    left, right = truncated(left), truncated(right)
    size = np.asarray(_magnitude(left.data) % _magnitude(right.data)).astype(left.data.dtype)
    signed = Value(np.where(left.data < 0, -size, size))
    return signed.masked(any_missing([left, right])).masked(right.data == 0)


def _bitwise(
    function: np.ufunc, logical: Callable[[Value, Value], Value], left: Value, right: Value
) -> Value:
    if left.is_bool and right.is_bool:
        return logical(left, right)
    if left.is_bool or right.is_bool:
        number = (right if left.is_bool else left).doubles()
        if ((number < 0) | (number > 1)).any():
            raise ExpressionError(
                "& or | joins a cut and a number, which tests only the number's lowest bit. "
                "Join cuts with && or ||"
            )
    left, right = truncated(left), truncated(right)
    dtype = np.uint64 if np.uint64 in (left.data.dtype, right.data.dtype) else np.int64
    bits = function(left.data.astype(dtype), right.data.astype(dtype))
    return Value(np.asarray(bits)).masked(any_missing([left, right]))


def _shift_count(count: Value) -> Value:
    count = truncated(count)
    return count.masked((count.data < 0) | (count.data > 63))


def _shift_left(left: Value, right: Value) -> Value:
    count = _shift_count(right)
    factor = np.asarray(np.uint64(1) << count.data.astype(np.uint64))
    return in_integers(np.multiply, truncated(left), Value(factor, count.gaps))


def _shift_right(left: Value, right: Value) -> Value:
    left, count = truncated(left), _shift_count(right)
    bits = np.asarray(left.data >> count.data.astype(left.data.dtype))
    return Value(bits).masked(any_missing([left, count]))


def _comparable(value: Value) -> NDArray[Any]:
    return value.doubles() if value.is_float else value.data


def _compare(function: np.ufunc, left: Value, right: Value) -> Value:
    if left.is_text != right.is_text:
        raise ExpressionError(
            "it compares text with a number. Text goes in quotes, as in process == 'ttbar', "
            "and column names take back-quotes or no quotes"
        )
    if left.is_text and function not in (np.equal, np.not_equal):
        raise ExpressionError("text can only be compared with == and !=")
    truth = np.asarray(function(_comparable(left), _comparable(right)))
    return Value(truth).masked(any_missing([left, right]))


def _three_valued(passes: Bools, fails: Bools) -> Value:
    return Value(np.asarray(passes)).masked(~(passes | fails))


def _and(left: Value, right: Value) -> Value:
    return _three_valued(left.passes() & right.passes(), left.fails() | right.fails())


def _or(left: Value, right: Value) -> Value:
    return _three_valued(left.passes() | right.passes(), left.fails() & right.fails())


def _negate(operand: Value) -> Value:
    return Value(np.asarray(operand.fails())).masked(operand.missing())


def _invert(operand: Value) -> Value:
    if operand.is_bool:
        return _negate(operand)
    whole = truncated(operand)
    return Value(np.asarray(~whole.data), whole.gaps)


def pick(condition: Bools, first: Value, second: Value) -> Value:
    """`first` where the condition holds, and `second` elsewhere."""
    if (first.is_text and second.is_text) or (first.is_bool and second.is_bool):
        gaps = np.where(condition, first.missing_mask(), second.missing_mask())
        return Value(np.where(condition, first.data, second.data)).masked(gaps)
    return in_integers(partial(np.where, condition), first, second)


def choose(condition: Value, first: Value, second: Value) -> Value:
    return pick(condition.passes(), first, second).masked(condition.missing())


def is_missing(operand: Value) -> Value:
    return Value(operand.missing_mask())


COMPARISONS: Mapping[str, np.ufunc] = {
    "==": np.equal,
    "!=": np.not_equal,
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
}
BINARY: Mapping[str, Callable[[Value, Value], Value]] = {
    "+": partial(in_integers, np.add),
    "-": partial(in_integers, np.subtract),
    "*": _multiply,
    "/": partial(in_double, np.divide),
    "^": partial(in_double, np.power),
    "%": _remainder,
    "&": partial(_bitwise, np.bitwise_and, _and),
    "|": partial(_bitwise, np.bitwise_or, _or),
    "<<": _shift_left,
    ">>": _shift_right,
    "&&": _and,
    "||": _or,
    **{symbol: partial(_compare, function) for symbol, function in COMPARISONS.items()},
}
UNARY: Mapping[str, Callable[[Value], Value]] = {
    "-": partial(in_integers, np.negative),
    "+": partial(in_integers, np.positive),
    "!": _negate,
    "not": _negate,
    "~": _invert,
}
