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
    `scratch`, y from `target` on. A pass takes its taps from `first` to `stop`.
    """
    block = BLOCK_BYTES // tile.itemsize
    for p in range(len(passes)):
        target, n_rows, stride = passes[p, 0], passes[p, 1], passes[p, 2]
        length, first, stop = passes[p, 3], passes[p, 4], passes[p, 5]
        x = scratch if p else tile
        y = scratch if p < len(passes) - 1 else out
        for i in range(n_rows):
            at, to = i * stride, target + i * length
            if length >= block:  # the last block may overlap the one before
                for start in range(0, length, block):
                    j = start if start < length - block else length - block
                    sum_block(x, at + j, taps, offsets, first, stop, y, to + j)
                continue
            for j in range(length):
                y[to + j] = 0
                for k in range(first, stop):
                    y[to + j] += taps[k] * x[at + j + offsets[k]]
