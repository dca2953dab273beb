"""Two ways to mend lines of cells: where they hold a peak, and where they are empty."""

import numpy as np
from numpy.typing import NDArray


def running_median(lines: NDArray) -> NDArray:
    """Tukey's ninther along the last axis: the median of three medians of three.

    It leaves out three neighbouring cells. Beyond the ends, a slope goes on.
    """
    for stride in (1, 3):
        if lines.shape[-1] <= stride:
            break
        before = 2 * lines[..., :1] - lines[..., stride:0:-1]
        after = 2 * lines[..., -1:] - lines[..., -2 : -2 - stride : -1]
        padded = np.concatenate([before, lines, after], axis=-1)
        left, right = padded[..., : -2 * stride], padded[..., 2 * stride :]
        low, high = np.minimum(left, right), np.maximum(left, right)
        lines = np.minimum(np.maximum(lines, low), high)
    return lines


def bridged(cells: NDArray, axes: tuple[int, ...]) -> NDArray:
    """With straight lines through their NaN, along each of the axes in turn."""
    for axis in axes:
        lines = cells.swapaxes(axis, -1)
        is_missing, index = np.isnan(lines), np.arange(lines.shape[-1])
        for line in map(tuple, np.argwhere(is_missing.any(-1) & ~is_missing.all(-1))):
            known = index[~is_missing[line]]
            lines[line] = np.interp(index, known, lines[line][known])
    return np.nan_to_num(cells)
