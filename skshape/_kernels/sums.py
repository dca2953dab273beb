"""Sliding sums that add only a window's own samples, so that no error travels."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, type_callable
from numpy.typing import NDArray

from skshape._kernels.jit import jit

# Eight vector registers: enough sums at once to hide the latency of an addition.
BLOCK_BYTES = 256


@jit
def run_passes(
    passes: NDArray,
    taps: NDArray,
    offsets: NDArray,
    tile: NDArray,
    scratch: NDArray,
    out: NDArray,
) -> None:
    """Make each pass: ``y[i * length + j] = sum(taps * x[i * stride + j + offsets])``.

    x is `tile` in the first pass and y is `out` in the last; otherwise both lie in
    `scratch`, y from `target` on. A pass takes its taps from `first` to `stop`,
    and does the blocks that lie `jump` apart one after the other.
    """
    block = BLOCK_BYTES // tile.itemsize
    for p in range(len(passes)):
        target, n_rows, stride, length = (
            passes[p, 0],
            passes[p, 1],
            passes[p, 2],
            passes[p, 3],
        )
        jump, first, stop = passes[p, 4], passes[p, 5], passes[p, 6]
        x = scratch if p else tile
        y = scratch if p < len(passes) - 1 else out
        for i in range(n_rows):
            at, to = i * stride, target + i * length
            for j in range(length if length < block else 0):
                y[to + j] = 0
                for k in range(first, stop):
                    y[to + j] += taps[k] * x[at + j + offsets[k]]
            for column in range(0, jump if length >= block else 0, block):
                for start in range(column, length, jump):
                    j = start if start < length - block else length - block
                    _sum_block(x, at + j, taps, offsets, first, stop, y, to + j)


def _sum_block(
    x: NDArray,
    at: int,
    taps: NDArray,
    offsets: NDArray,
    first: int,
    stop: int,
    y: NDArray,
    to: int,
) -> None:
    """One block of a pass. Kernels get `_lower_sum_block` in its place."""
    n = BLOCK_BYTES // x.itemsize
    y[to : to + n] = sum(taps[k] * x[at + offsets[k] :][:n] for k in range(first, stop))


@type_callable(_sum_block)
def _type_sum_block(context: Any) -> Any:
    return lambda x, at, taps, offsets, first, stop, y, to: types.none


@lower_builtin(_sum_block, types.VarArg(types.Any))
def _lower_sum_block(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    """`_sum_block` on one wide vector, which stays in registers across the taps.

    numba vectorises only innermost loops, so it would store the sums after every few
    taps. Unrolled by hand, that takes half as long again, and ten times as long to
    compile. LLVM splits the vector to suit the processor.
    """
    x, at, taps, offsets, first, stop, y, to = (
        context.make_array(kind)(context, builder, value).data
        if isinstance(kind, types.Array)
        else value
        for kind, value in zip(signature.args, args, strict=True)
    )
    real = context.get_value_type(signature.args[0].dtype)
    vector = ir.VectorType(real, BLOCK_BYTES // context.get_abi_sizeof(real))
    zeros, lanes = vector(None), ir.VectorType(ir.IntType(32), vector.count)(None)

    def block(array: Any, start: Any) -> Any:
        return builder.bitcast(builder.gep(array, [start]), vector.as_pointer())

    total = cgutils.alloca_once_value(builder, zeros)
    builder.store(zeros, total)
    with cgutils.for_range(builder, stop, first) as loop:
        tap, offset = (
            builder.load(builder.gep(a, [loop.index])) for a in (taps, offsets)
        )
        tap = builder.insert_element(zeros, tap, first.type(0))
        tap = builder.shuffle_vector(tap, zeros, lanes)  # in every lane
        term = builder.fmul(
            tap, builder.load(block(x, builder.add(at, offset)), align=1)
        )
        builder.store(builder.fadd(builder.load(total), term), total)
    builder.store(builder.load(total), block(y, to), align=1)
    return context.get_dummy_value()
