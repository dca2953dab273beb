"""How the noise's level changes across the data: slowly, and from cell to cell."""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from scipy.stats import truncnorm

from skshape._kernels.levels import gather_squares, sum_below
from skshape._old_detection.robust import (
    CLIP,
    MEDIAN_ABSOLUTE,
    median,
    medians_along,
    quiet_spread,
)
from skshape._old_detection.samples import Samples, grain_of
from skshape._old_detection.sampling import evenly, windows_around
from skshape._old_detection.shapes import as_volume, on_three_axes

LEVEL_VALUES = 240
"""Values behind each slow level: fewer are inexact, and more are not local."""

SPAN = 3
"""A level is taken over a block and its neighbours, so that it changes smoothly."""

CLIP_PASSES = 3
"""Each clips at the last one's level. From the geometric mean, three settle it."""

LEVEL_ERRORS = 2.0
"""Standard errors from which a slow level differs from that of the whole."""

GRAIN_REACH = {1: 30, 2: 4, 3: 2}
"""Samples to either side of a place that its grain is taken from, by the number of
axes: 61, 81 or 125 in all. That is small enough to lie within a cell."""

GRAIN_SIGMAS = 2
"""Those samples are spread out until they reach this many sigmas, to cover a peak."""

SURE_GRAIN = 0.2
"""The logarithm of a ratio of grains that may be chance: 1.5 standard errors."""

_CLIPPED_VARIANCE = truncnorm.var(
    -CLIP, CLIP
)  # that clipping leaves of a variance of 1


@dataclass(frozen=True)
class Level:
    """A standard deviation that changes slowly, on a coarse grid of blocks."""

    grid: NDArray
    log_variance: NDArray  # the variance of its logarithm, as an estimate
    shape: tuple[int, ...]  # of the data

    @classmethod
    def measure(
        cls, values: NDArray, samples: Samples, spacing: NDArray, least: float
    ) -> Self:
        """The clipped root mean square of the values around each block.

        Values that lie `spacing` apart count as independent. No level is below `least`.
        """
        squares, blocks = _squares_by_block(values, samples, spacing, unit=least)
        variance, count = _clipped_variance(squares, blocks)
        # From n independent values, ln(level) has a variance of 1 / (2 n), and is a
        # little too low. Ours are spaced so that about every other one is independent.
        logs, log_variance = np.log(variance) / 2, 1 / np.maximum(count, 1)
        has_values = count > 0
        unbiased = (logs + log_variance / 2)[has_values]
        overall = median(unbiased) if has_values.any() else 0.0
        overall_count = max(count.sum() / SPAN**values.ndim, count.max(), 1)

        # A block has the overall level, unless its own differs beyond chance.
        offset = np.where(has_values, logs - overall, 0)
        trust = _trust(offset, LEVEL_ERRORS * np.sqrt(log_variance))
        grid = least * np.exp(overall + trust * offset)
        return cls(grid, 1 / overall_count + trust * log_variance, values.shape)

    def at(self, positions: NDArray) -> NDArray:
        """The level at each position."""
        return self._between_blocks(self.grid, positions)

    def log_variance_at(self, positions: NDArray) -> NDArray:
        """The variance of its logarithm there."""
        return self._between_blocks(self.log_variance, positions)

    def _between_blocks(self, values: NDArray, positions: NDArray) -> NDArray:
        blocks = (positions + 0.5) * np.divide(values.shape, self.shape) - 0.5
        return ndimage.map_coordinates(values, blocks.T, order=1, mode="nearest")


@dataclass(frozen=True)
class Grain:
    """The white noise of a residual, from place to place.

    Shot noise rises abruptly inside a cell, faster than a `Level` can follow. But peaks
    hardly show in the grain, so a few samples are enough to measure it.
    """

    residual: NDArray
    samples: Samples
    sigma: NDArray

    def extra_variance(self, positions: NDArray, slow_factor: NDArray) -> NDArray:
        """The white variance at each position, beyond what a slow level allows for.

        That level is `slow_factor` times its usual value there.
        """
        if not len(positions):
            return np.zeros(0)
        allowed = self._usual * slow_factor
        windows, extra = self._windows_at(positions), np.zeros(len(positions))
        # Clipping only lowers a spread, so most windows are done with before it.
        variance = np.einsum("ij,ij->i", windows, windows) / windows.shape[1]
        rows = np.flatnonzero(variance > allowed**2 * np.exp(2 * SURE_GRAIN))
        if len(rows):
            allowed = allowed[rows]
            offset = np.log(np.maximum(_clipped_spread(windows[rows]) / allowed, 1))
            extra[rows] = allowed**2 * np.expm1(2 * offset * _trust(offset, SURE_GRAIN))
        return extra

    @cached_property
    def _values(self) -> NDArray:
        """The grain, as it would be in samples of weight 1."""
        grain, weights = grain_of(self.residual), self.samples.weights
        return grain * np.sqrt(weights.each) if weights else grain

    @cached_property
    def _usual(self) -> float:
        blocks, is_present = self.samples.patches(self._values)
        present = blocks if is_present is None else blocks[is_present]
        return max(quiet_spread(present), np.sqrt(self.samples.least_variance))

    def _windows_at(self, positions: NDArray) -> NDArray:
        """A row of the grain around each position; the ends are mirrored."""
        reach = GRAIN_REACH[len(self.sigma)]
        strides = np.maximum(np.round(GRAIN_SIGMAS * self.sigma / reach), 1).astype(int)
        centers = np.round(positions).astype(int)
        return windows_around(self._values, centers, reach, strides)


def _clipped_spread(windows: NDArray) -> NDArray:
    """The root mean square of each row, with its outliers clipped."""
    sizes = abs(windows)
    limit = CLIP * medians_along(sizes, 1)[:, None] / MEDIAN_ABSOLUTE
    return np.sqrt(np.mean(np.minimum(sizes, limit) ** 2, axis=1))


def _trust(offset: NDArray, doubt: NDArray | float) -> NDArray:
    """The share of an offset that is believed: 0 within `doubt`, and 1 far beyond."""
    return 1 - doubt**2 / np.maximum(offset**2, doubt**2)


def _squares_by_block(
    values: NDArray, samples: Samples, spacing: NDArray, unit: float
) -> tuple[NDArray, NDArray]:
    """Squares of spaced values in `unit`s, a row for each block; and the grid's shape.

    Each axis gets an even number of values, which lie symmetrically about its middle.
    """
    halves = np.ceil(values.shape / spacing / 2).astype(int)
    indices, blocks, per_block = _plan_blocks(values.shape, tuple(halves.tolist()))
    squares = np.empty((math.prod(blocks), math.prod(per_block)))
    volume = as_volume(np.ascontiguousarray(values, np.float32))
    gather_squares(
        volume, samples.volume_weights, indices, blocks, per_block, float(unit), squares
    )
    return squares, blocks[3 - values.ndim :]


@lru_cache(16)
def _plan_blocks(
    shape: tuple[int, ...], halves: tuple[int, ...]
) -> tuple[NDArray, NDArray, NDArray]:
    """On three axes: twice `halves` samples or more, the blocks, and their sizes."""
    counts = 2 * np.array(halves)
    per_block = counts.clip(1, round(LEVEL_VALUES ** (1 / len(shape)) / SPAN))
    blocks = np.ceil(counts / per_block).astype(int)
    blocks = np.where(blocks * per_block % 2 == 1, blocks + 1, blocks)
    counts = blocks * per_block
    indices = np.zeros((3, counts.max()), int)
    for axis in range(-len(shape), 0):
        indices[axis, : counts[axis]] = evenly(shape[axis], counts[axis])
    return indices, on_three_axes(blocks, 1), on_three_axes(per_block, 1)


def _clipped_variance(squares: NDArray, blocks: NDArray) -> tuple[NDArray, NDArray]:
    """The variance around each block, which is at least 1; and the values behind it."""

    def mean_below(limits: NDArray, *, of_logs: bool) -> tuple[NDArray, NDArray]:
        sums = np.empty((2, len(squares)))
        sum_below(squares, limits.ravel(), of_logs, sums)
        total, count = _with_neighbors(sums.reshape(2, *blocks))
        return total / np.maximum(count, 1), count

    # The geometric mean is a start that no bright peak moves far. For a Gaussian, the
    # mean of ln(square) is ln(variance / 2) less Euler's constant.
    logs, count = mean_below(np.full(blocks, np.inf), of_logs=True)
    variance = 2 * np.exp(logs + np.euler_gamma)
    for _ in range(CLIP_PASSES):
        variance, count = mean_below(CLIP**2 * variance, of_logs=False)
        variance = np.maximum(variance / _CLIPPED_VARIANCE, 1)
    return variance, count


def _with_neighbors(sums: NDArray) -> NDArray:
    """Each block's sums over the `SPAN` blocks around it, on all axes but the first."""
    for axis in range(1, sums.ndim):
        own = sums.swapaxes(0, axis)
        spanned = own.copy()
        spanned[1:] += own[:-1]
        spanned[:-1] += own[1:]
        sums = spanned.swapaxes(0, axis)
    return sums
