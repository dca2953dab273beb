"""Stacks that may outgrow the memory, and their medians over time."""

import math
import tempfile
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray
from scipy.special import ndtri

from skshape._detection.noise.levels import median_of_sorted
from skshape._detection.records.census import thinned
from skshape._execution.progress import reporter
from skshape._execution.threads import run

MOST_IN_MEMORY = 2**29
"""Bytes. A larger stack lives in a temporary file, which the system pages."""

STRIP_SIZE = 2**19
"""Samples of a stack that are sorted at a time, so that they fit the cache."""

SPREAD_SIZE = 2**16
"""Values on which a spread is measured, which gives it to half a per cent."""

MEDIAN_SIZE = float(ndtri(3 / 4))
"""The median of a Gaussian's absolute values, in standard deviations."""


def new_stack(shape: tuple[int, ...], dtype: DTypeLike = np.float32) -> NDArray:
    """One of zeros."""
    if math.prod(shape) * np.dtype(dtype).itemsize <= MOST_IN_MEMORY:
        return np.zeros(shape, dtype)
    with tempfile.TemporaryFile() as file:
        return np.asarray(np.memmap(file, dtype, "w+", shape=shape))


def for_each(
    task: Callable[[int], Any], count: int, n_jobs: int | None, unit: str = ""
) -> list[Any]:
    """`task` of each number, on threads. With a `unit`, its progress is reported."""
    results, report = [None] * count, reporter(count if unit else 0, unit)

    def work(k: int, _workspace: object) -> None:
        results[k] = task(k)
        report(1)

    run(work, range(count), n_jobs)
    return results


def median_over_time(stack: NDArray, of: Callable = np.asarray) -> NDArray:
    """For each pixel, the median of a function of its values; 0 if it has none."""
    medians = np.empty(stack.shape[1:], np.float32)
    rows = max(STRIP_SIZE // max(len(stack) * stack.shape[2], 1), 1)
    for start in range(0, len(medians), rows):
        values = np.moveaxis(of(stack[:, start : start + rows]), 0, -1).copy()
        values.sort()
        medians[start : start + rows] = median_of_sorted(values)
    return medians


def spread(values: NDArray) -> float:
    """The standard deviation about 0 of the usual ones; NaN if all are missing."""
    values = values.ravel()[thinned(values.size, SPREAD_SIZE)]
    sizes = abs(values[~np.isnan(values)])
    if not len(sizes):
        return np.nan
    # Where most are 0, as between rare counts, the median says nothing.
    return float(np.median(sizes) / MEDIAN_SIZE or np.sqrt(np.mean(sizes**2)))
