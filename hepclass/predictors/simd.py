"""Explicit vectors for numba kernels, which LLVM lowers to whatever registers the CPU has.

The compiler's own vectoriser keeps running values in memory, which costs the tree and network
kernels a factor of two or more. Each lane is one event and lanes never mix, so a result does not
depend on an event's position. These functions can only be called from kernels, and check no bounds.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

FLOAT_LANES = 16
BYTE_LANES = 128


class _SimdVector(types.Type):  # type: ignore[misc]
    def __init__(self, item: Any) -> None:
        self.item = item
        self.lanes = {types.float32: FLOAT_LANES, types.int8: BYTE_LANES}[item]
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
def relabel(_: Any, labels: Any, old: Any, new: Any, codes: Any, cut: Any) -> Any:
    """`where((labels == old) & (codes > cut), new, labels)` for byte vectors."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        labels, old, new, codes, cut = arguments
        here, above = builder.icmp_signed("==", labels, old), builder.icmp_signed(">", codes, cut)
        return builder.select(builder.and_(here, above), new, labels)

    return labels(labels, old, new, codes, cut), generate
