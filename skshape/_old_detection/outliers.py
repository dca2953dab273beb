"""Hot pixels and spikes: lone samples that are far beyond all their neighbours.

One on the flank of a peak would hide that peak, so they are mended before the search.
"""

import numpy as np
from numpy.typing import NDArray

from skshape._kernels.extrema import find_extrema
from skshape._old_detection.sampling import windows_around
from skshape._old_detection.shapes import as_volume

LEAST_ERRORS = 15.0
"""Noise levels by which an outlier exceeds its neighbours. Less would hide little."""

LEAST_RANGES = 10.0
"""Times the range of its neighbours, by which it does so too. The top of a peak with a
sigma of half a sample reaches 6."""

REACH = 2
"""Samples to either side that count as its neighbours, so as to see a peak's foot."""


def mend_outliers(values: NDArray, is_missing: NDArray, noise: float) -> None:
    """Give each outlier the median of the samples next to it, in place.

    Beside a missing sample, nothing is known to be one.
    """
    least = LEAST_ERRORS * noise
    extremes = find_extrema(as_volume(values.astype(np.float32)), least)
    at = np.column_stack(np.unravel_index(extremes, values.shape))
    # Nearly all are ruled out by their nearest neighbours, which are quick to look at.
    at = at[_is_outlier(values, at, 1, least)]
    if not len(at):
        return
    at = at[_is_outlier(values, at, REACH, least)]
    at = at[~_neighbors(is_missing, at, REACH).any(axis=1)]
    values[tuple(at.T)] = np.median(_neighbors(values, at, 1), axis=1)


def _is_outlier(values: NDArray, at: NDArray, reach: int, least: float) -> NDArray:
    """Whether each sample lies far outside the range of its neighbours."""
    around, own = _neighbors(values, at, reach), values[tuple(at.T)]
    low, high = around.min(axis=1), around.max(axis=1)
    beyond = np.maximum(own - high, low - own)
    return beyond > np.maximum(least, LEAST_RANGES * (high - low))


def _neighbors(values: NDArray, at: NDArray, reach: int) -> NDArray:
    """For each sample, a row of the others within `reach`; the ends are mirrored."""
    windows = windows_around(values, at, reach)
    return np.delete(windows, windows.shape[1] // 2, axis=1)
