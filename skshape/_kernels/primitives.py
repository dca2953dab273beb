"""Two operations that numba cannot express, each as Python and as LLVM code.

The Python says what is computed, and runs when the JIT is off. Kernels get the LLVM
code in its place.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, type_callable
from numpy.typing import NDArray

# Eight vector registers: enough sums at once to hide the latency of an addition.
BLOCK_BYTES = 256
_INT = ir.IntType(32)


def sum_block(
    x: NDArray,
    at: int,
    taps: NDArray,
    offsets: NDArray,
    first: int,
    stop: int,
    y: NDArray,
    to: int,
) -> None:
    """Write a block of `y`, as the weighted sum of shifted blocks of `x`.

    The block is one wide vector, which LLVM splits to suit the processor and keeps in
    registers. numba vectorises only innermost loops, and so would store the sums after
    every few taps: that takes up to twice as long, and three times as long to compile.
    """
    n = BLOCK_BYTES // x.itemsize
    y[to : to + n] = sum(taps[k] * x[at + offsets[k] :][:n] for k in range(first, stop))


def prefetch(values: NDArray, index: int) -> None:
    """Hint that ``values[index]`` will be read soon. It may lie beyond the array."""


type_callable(sum_block)(
    lambda _: lambda x, at, taps, offsets, first, stop, y, to: types.none
)
type_callable(prefetch)(lambda _: lambda values, index: types.none)


@lower_builtin(sum_block, types.VarArg(types.Any))
def _lower_sum_block(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    x, at, taps, offsets, first, stop, y, to = as_raw(context, builder, signature, args)
    real = context.get_value_type(signature.args[0].dtype)
    vector = ir.VectorType(real, BLOCK_BYTES // context.get_abi_sizeof(real))
    zeros, to_all_lanes = vector(None), ir.VectorType(_INT, vector.count)(None)

    def block(array: Any, start: Any) -> Any:
        return builder.bitcast(builder.gep(array, [start]), vector.as_pointer())

    total = cgutils.alloca_once(builder, vector)
    builder.store(zeros, total)
    with cgutils.for_range(builder, stop, first) as loop:
        tap = builder.load(builder.gep(taps, [loop.index]))
        tap = builder.insert_element(zeros, tap, _INT(0))
        start = builder.add(at, builder.load(builder.gep(offsets, [loop.index])))
        values = builder.load(block(x, start), align=1)
        term = builder.fmul(builder.shuffle_vector(tap, zeros, to_all_lanes), values)
        builder.store(builder.fadd(builder.load(total), term), total)
    builder.store(builder.load(total), block(y, to), align=1)
    return context.get_dummy_value()


@lower_builtin(prefetch, types.Array, types.Integer)
def _lower_prefetch(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    values, index = as_raw(context, builder, signature, args)
    address = builder.bitcast(builder.gep(values, [index]), cgutils.voidptr_t)
    kind = ir.FunctionType(ir.VoidType(), [address.type, _INT, _INT, _INT])
    hint = builder.module.declare_intrinsic("llvm.prefetch", [address.type], kind)
    builder.call(hint, [address, _INT(0), _INT(3), _INT(1)])  # read, all caches, data
    return context.get_dummy_value()


def as_raw(context: Any, builder: Any, signature: Any, args: Any) -> list[Any]:
    """The arguments, with a pointer to its data for each array."""
    return [
        context.make_array(kind)(context, builder, value).data
        if isinstance(kind, types.Array)
        else value
        for kind, value in zip(signature.args, args, strict=True)
    ]
