"""Sliding sums that add only a window's own samples, so that no error travels."""

from numpy.typing import NDArray

from skshape._kernels.jit import jit
from skshape._kernels.primitives import BLOCK_BYTES, sum_block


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
                    sum_block(x, at + j, taps, offsets, first, stop, y, to + j)
