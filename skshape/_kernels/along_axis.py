"""Small filters along the middle axis of an array of shape (before, length, after).

Any axis of any array can be seen that way without a copy. The inner loops then run
along memory, which is several times quicker than NumPy's and SciPy's walk across it.
"""

import math

import numpy as np
from numpy.typing import NDArray

from skshape._kernels.jit import jit


def around_axis(values: NDArray, axis: int) -> NDArray:
    """`values` in that shape, as float64."""
    before = math.prod(values.shape[:axis])
    return np.ascontiguousarray(values, float).reshape(before, values.shape[axis], -1)


@jit
def block_means(values: NDArray, borders: NDArray) -> NDArray:
    """The means from each of the `borders` to the next."""
    before, _, after = values.shape
    means = np.zeros((before, len(borders) - 1, after))
    for i in range(before):
        for block in range(len(borders) - 1):
            start, stop = borders[block], borders[block + 1]
            for j in range(start, stop):
                for k in range(after):
                    means[i, block, k] += values[i, j, k]
            for k in range(after):
                means[i, block, k] /= stop - start
    return means


@jit
def second_differences(values: NDArray, factor: float) -> NDArray:
    """`factor` times those of two or more values. Each end is repeated once more."""
    before, length, after = values.shape
    out = np.empty(values.shape)
    for i in range(before):
        line, result, last = values[i].ravel(), out[i].ravel(), (length - 1) * after
        below, middle, above = line[:last], line[after:], line[2 * after :]
        inner = result[after:]
        for m in range(last - after):
            inner[m] = factor * (below[m] - 2 * middle[m] + above[m])
        for k in range(after):
            result[k] = factor * (line[after + k] - line[k])
            result[last + k] = factor * (line[last - after + k] - line[last + k])
    return out
