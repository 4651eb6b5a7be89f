"""Explicit vectors for numba kernels, which LLVM lowers to whatever registers the CPU has.

The compiler's own vectoriser keeps running values in memory, which costs the tree and network
kernels a factor of two or more. Events never mix, so a result does not depend on an event's
position. These functions can only be called from kernels, and check no bounds.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

FLOAT_LANES = 16
WORD_LANES = 8


class _SimdVector(types.Type):  # type: ignore[misc]
    def __init__(self, item: Any) -> None:
        self.item = item
        self.lanes = {types.float32: FLOAT_LANES, types.uint64: WORD_LANES}[item]
        super().__init__(f"Vector({item})")


@register_model(_SimdVector)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector: _SimdVector) -> None:
        item = manager.lookup(vector.item).get_value_type()
        super().__init__(manager, vector, ir.VectorType(item, vector.lanes))


def _operation(definition: Callable[..., Any]) -> Callable[..., Any]:
    """A definition takes the argument types, and returns the signature and a code generator."""
    operation: Callable[..., Any] = intrinsic(definition)
    return operation


def _address(context: Any, builder: Any, array_type: Any, array: Any, index: Any) -> Any:
    first = builder.gep(context.make_array(array_type)(context, builder, array).data, [index])
    return builder.bitcast(
        first, context.get_value_type(_SimdVector(array_type.dtype)).as_pointer()
    )


@_operation
def load(_: Any, array: Any, index: Any) -> Any:
    """The vector that starts at a flat index of a contiguous array."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, array, *arguments), align=1)

    return _SimdVector(array.dtype)(array, types.intp), generate


@_operation
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    """Write a vector at a flat index of a contiguous array."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, array, *arguments[:2]), align=1)

    return types.void(array, types.intp, vector), generate


@_operation
def splat(_: Any, value: Any) -> Any:
    """A vector with the same value in each lane."""
    vector = _SimdVector(value)

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        empty = context.get_value_type(vector)(ir.Undefined)
        first = builder.insert_element(empty, arguments[0], ir.IntType(32)(0))
        lane_zero = ir.VectorType(ir.IntType(32), vector.lanes)(None)
        return builder.shuffle_vector(first, empty, lane_zero)

    return vector(value), generate


@_operation
def multiply_add(_: Any, a: Any, b: Any, c: Any) -> Any:
    """a · b + c for float vectors, rounded once where the CPU can."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        vector = arguments[0].type
        function = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(vector, [vector] * 3), f"llvm.fmuladd.v{a.lanes}f32"
        )
        return builder.call(function, arguments)

    return a(a, b, c), generate


@_operation
def count_at_most(_: Any, vector: Any, limit: Any) -> Any:
    """How many lanes of a float vector are ≤ those of another. NaN never is."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_ordered("<=", *arguments), ir.IntType(vector.lanes))
        return builder.ctpop(builder.zext(bits, ir.IntType(64)))

    return types.uint64(vector, limit), generate


def _bit_operator(operation: Any, instruction: str) -> None:
    """Let kernels write a Python operator between two vectors of words."""

    @_operation
    def apply(_: Any, a: Any, b: Any) -> Any:
        return a(a, b), lambda _, builder, __, arguments: getattr(builder, instruction)(*arguments)

    @overload(operation)
    def implementation(a, b):  # type: ignore[no-untyped-def]
        if a == b == _SimdVector(types.uint64):
            return lambda a, b: apply(a, b)  # noqa: PLW0108
        return None


_bit_operator(operator.and_, "and_")
_bit_operator(operator.or_, "or_")
_bit_operator(operator.xor, "xor")
_bit_operator(operator.lshift, "shl")
_bit_operator(operator.rshift, "lshr")
