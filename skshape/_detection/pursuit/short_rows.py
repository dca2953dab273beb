"""Two operations on short rows of float64, each as Python and as LLVM code.

A fit's rows have a dozen entries. LLVM's own vector loops start at 16 or 32, so they
would run as scalars, behind code that is never used and is slow to compile. These take
a vector at a time, and mask the last. The Python runs when the JIT is off.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, type_callable
from numpy.typing import NDArray

from skshape._kernels.primitives import as_raw

_LANES = 8
_INT, _LONG = ir.IntType(32), ir.IntType(64)
_VECTOR = ir.VectorType(ir.DoubleType(), _LANES)
_FAST = ("reassoc", "contract")


def dot(a: NDArray, b: NDArray, n: int) -> float:
    """The inner product of the first `n` entries."""
    return a[:n] @ b[:n]


def add_multiple(a: NDArray, factor: float, b: NDArray, n: int) -> None:
    """Add `factor` times `b` to the first `n` entries of `a`."""
    a[:n] += factor * b[:n]


type_callable(dot)(lambda _: lambda a, b, n: types.float64)
type_callable(add_multiple)(lambda _: lambda a, factor, b, n: types.none)
_ROW = types.Array(types.float64, 1, "C")


@lower_builtin(dot, _ROW, _ROW, types.int64)
def _lower_dot(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    a, b, n = as_raw(context, builder, signature, args)
    sums = cgutils.alloca_once(builder, _VECTOR)
    builder.store(_VECTOR(None), sums)
    with _each_vector(builder, n) as (start, mask):
        left, right = (_load(builder, row, start, mask) for row in (a, b))
        product = builder.fmul(left, right, flags=_FAST)
        builder.store(builder.fadd(builder.load(sums), product, flags=_FAST), sums)
    zero = ir.DoubleType()(0)
    name = f"llvm.vector.reduce.fadd.v{_LANES}f64"
    return _call(builder, name, zero.type, [zero, builder.load(sums)], _FAST)


@lower_builtin(add_multiple, _ROW, types.float64, _ROW, types.int64)
def _lower_add_multiple(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    a, factor, b, n = as_raw(context, builder, signature, args)
    factors = _in_each_lane(builder, factor)
    with _each_vector(builder, n) as (start, mask):
        product = builder.fmul(factors, _load(builder, b, start, mask), flags=_FAST)
        total = builder.fadd(_load(builder, a, start, mask), product, flags=_FAST)
        arguments = [total, _address(builder, a, start), _INT(8), mask]
        _call(builder, f"llvm.masked.store.v{_LANES}f64.p0", ir.VoidType(), arguments)
    return context.get_dummy_value()


@contextmanager
def _each_vector(builder: Any, n: Any) -> Iterator[tuple[Any, Any]]:
    """A loop that gives each vector's first index, and the mask of those below `n`."""
    lanes = ir.VectorType(_LONG, _LANES)(list(range(_LANES)))
    with cgutils.for_range_slice(builder, _LONG(0), n, _LONG(_LANES)) as (start, _):
        left = _in_each_lane(builder, builder.sub(n, start))
        yield start, builder.icmp_signed("<", lanes, left)


def _load(builder: Any, row: Any, start: Any, mask: Any) -> Any:
    arguments = [_address(builder, row, start), _INT(8), mask, _VECTOR(None)]
    return _call(builder, f"llvm.masked.load.v{_LANES}f64.p0", _VECTOR, arguments)


def _address(builder: Any, row: Any, start: Any) -> Any:
    return builder.bitcast(builder.gep(row, [start]), _VECTOR.as_pointer())


def _in_each_lane(builder: Any, value: Any) -> Any:
    zeros = ir.VectorType(value.type, _LANES)(None)
    first = builder.insert_element(zeros, value, _INT(0))
    return builder.shuffle_vector(first, zeros, ir.VectorType(_INT, _LANES)(None))


def _call(builder: Any, name: str, result: Any, args: list, flags: Any = ()) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in args])
    function = cgutils.get_or_insert_function(builder.module, kind, name)
    return builder.call(function, args, fastmath=flags)
