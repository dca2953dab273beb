"""How the noise's level changes across the data: slowly, and from cell to cell."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from scipy.stats import truncnorm

from skshape._detection.robust import CLIP, MEDIAN_ABSOLUTE, quiet_spread
from skshape._detection.samples import Samples, grain_of
from skshape._detection.sampling import evenly, mirrored_index
from skshape._detection.shapes import as_volume, on_three_axes
from skshape._kernels.levels import gather_squares, sum_below

LEVEL_VALUES = 240
"""Values behind each slow level: fewer are inexact, and more are not local."""

SPAN = 3
"""Blocks on each axis that one level is taken over, so that it changes smoothly."""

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
        overall = np.median(unbiased) if has_values.any() else 0.0
        overall_count = max(count.sum() / SPAN**values.ndim, count.max(), 1)

        # A block has the overall level, unless its own differs beyond chance.
        offset = np.where(has_values, logs - overall, 0)
        trust = _trust(offset, LEVEL_ERRORS * np.sqrt(log_variance))
        grid = least * np.exp(overall + trust * offset)
        return cls(grid, 1 / overall_count + trust * log_variance, values.shape)

    def at(self, positions: NDArray) -> tuple[NDArray, NDArray]:
        """The level at each position, and the variance of its logarithm."""
        blocks = ((positions + 0.5) * self.grid.shape / self.shape - 0.5).T
        level, log_variance = (
            ndimage.map_coordinates(values, blocks, order=1, mode="nearest")
            for values in (self.grid, self.log_variance)
        )
        return level, log_variance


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
        offset = np.log(np.maximum(self._spread_at(positions) / allowed, 1))
        return allowed**2 * np.expm1(2 * offset * _trust(offset, SURE_GRAIN))

    @cached_property
    def _values(self) -> NDArray:
        """The grain, as it would be in samples of weight 1."""
        grain, weights = grain_of(self.residual), self.samples.weights
        return grain * np.sqrt(weights.each) if weights else grain

    @cached_property
    def _usual(self) -> float:
        blocks, is_present = self.samples.patches(self._values)
        return max(
            quiet_spread(blocks[is_present]), np.sqrt(self.samples.least_variance)
        )

    def _spread_at(self, positions: NDArray) -> NDArray:
        """The clipped root mean square around each position; the ends are mirrored."""
        reach = GRAIN_REACH[len(self.sigma)]
        strides = np.maximum(np.round(GRAIN_SIGMAS * self.sigma / reach), 1).astype(int)
        window = np.argwhere(np.ones((2 * reach + 1,) * len(strides))) - reach
        at = np.round(positions).astype(int)[:, None] + window * strides
        sizes = abs(self._values[mirrored_index(at, self.residual.shape)])
        limit = CLIP * np.median(sizes, axis=1, keepdims=True) / MEDIAN_ABSOLUTE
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
    counts = 2 * np.ceil(values.shape / spacing / 2).astype(int)
    per_block = counts.clip(1, round(LEVEL_VALUES ** (1 / values.ndim) / SPAN))
    blocks = np.ceil(counts / per_block).astype(int)
    blocks = np.where(blocks * per_block % 2 == 1, blocks + 1, blocks)
    counts = blocks * per_block
    indices = np.zeros((3, counts.max()), int)
    for axis in range(-values.ndim, 0):
        indices[axis, : counts[axis]] = evenly(values.shape[axis], counts[axis])
    squares = gather_squares(
        as_volume(np.ascontiguousarray(values, np.float32)),
        samples.volume_weights,
        indices,
        on_three_axes(blocks, 1),
        on_three_axes(per_block, 1),
        float(unit),
    )
    return squares, blocks


def _clipped_variance(squares: NDArray, blocks: NDArray) -> tuple[NDArray, NDArray]:
    """The variance around each block, which is at least 1; and the values behind it."""

    def mean_below(limits: NDArray, *, of_logs: bool) -> tuple[NDArray, NDArray]:
        sums = sum_below(squares, limits.ravel(), of_logs).reshape(2, *blocks)
        for axis in range(1, sums.ndim):
            sums = ndimage.correlate1d(sums, np.ones(SPAN), axis, mode="constant")
        total, count = sums
        return total / np.maximum(count, 1), count

    # The geometric mean is a start that no bright peak moves far. For a Gaussian, the
    # mean of ln(square) is ln(variance / 2) less Euler's constant.
    logs, count = mean_below(np.full(blocks, np.inf), of_logs=True)
    variance = 2 * np.exp(logs + np.euler_gamma)
    for _ in range(CLIP_PASSES):
        variance, count = mean_below(CLIP**2 * variance, of_logs=False)
        variance = np.maximum(variance / _CLIPPED_VARIANCE, 1)
    return variance, count
