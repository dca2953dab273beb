"""Sums of samples in bins. The grid and the background's mesh are both made of them."""

import numpy as np
from numpy.typing import NDArray

from skshape._kernels.jit import jit_in_place

NO_WEIGHTS = np.empty((1, 0, 0, 0), np.float32)
"""Stands for weights that are all 1."""


def bin_sums(stack: NDArray, weights: NDArray, bins: tuple[NDArray, ...]) -> NDArray:
    """The weighted sums of each frame, and the sums of the weights.

    `bins` has the bin of each sample on each of the three axes, which does not fall
    from one sample to the next; -1 leaves a sample out.
    """
    counts = [each.max() + 1 for each in bins]
    sums = np.zeros((2, len(stack), *counts))
    planes, rows, columns = bins
    _add_up(stack, weights, planes, rows, columns, np.zeros((2, len(columns))), sums)
    return sums


@jit_in_place
def _add_up(
    stack: NDArray,
    weights: NDArray,
    planes: NDArray,
    rows: NDArray,
    columns: NDArray,
    lines: NDArray,
    sums: NDArray,
) -> None:
    """The rows of a bin are added with vector instructions, and only then binned."""
    totals, masses = lines[0], lines[1]
    for frame in range(len(stack)):
        for i in range(len(planes)):
            for j in range(len(rows)):
                if planes[i] < 0 or rows[j] < 0:
                    continue
                for k in range(len(columns)):
                    weight = weights[frame, i, j, k] if weights.size else 1.0
                    totals[k] += weight * stack[frame, i, j, k]
                    masses[k] += weight
                if j + 1 < len(rows) and rows[j + 1] == rows[j]:
                    continue
                of_values = sums[0, frame, planes[i], rows[j]]
                of_weights = sums[1, frame, planes[i], rows[j]]
                for k in range(len(columns)):
                    if columns[k] >= 0:
                        of_values[np.uint64(columns[k])] += totals[k]
                        of_weights[np.uint64(columns[k])] += masses[k]
                    totals[k] = masses[k] = 0


def interpolated(values: NDArray, at: NDArray, axis: int) -> NDArray:
    """The values between their indices on an axis, by lines that run on at the ends."""
    last = values.shape[axis] - 1
    before = np.floor(at).astype(int).clip(0, max(last - 1, 0))
    share = np.expand_dims(at - before, tuple(range(1, values.ndim - axis)))
    low, high = (values.take(k, axis) for k in (before, np.minimum(before + 1, last)))
    return low + share * (high - low)
