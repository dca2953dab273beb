"""How the noise's level changes across the data."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from scipy.special import ndtr

from skshape._detection import constants
from skshape._detection.samples import Samples, evenly
from skshape._detection.shapes import as_volume, on_three_axes
from skshape._kernels.levels import gather_squares, sum_below

_SPAN = 3  # cells on each axis that one level is taken over


@dataclass(frozen=True)
class Level:
    """A standard deviation on a coarse grid of cells."""

    grid: NDArray
    variance: NDArray  # of its logarithm
    shape: tuple[int, ...]  # of the data

    @classmethod
    def measure(
        cls, values: NDArray, samples: Samples, spacing: NDArray, least: float
    ) -> Self:
        """A clipped root mean square, of values that lie about `spacing` apart.

        Each level is drawn to that of the whole, unless it differs beyond chance.
        """
        counts = 2 * np.ceil(values.shape / spacing / 2).astype(int)
        per = counts.clip(
            1, round(constants.LEVEL_SAMPLES ** (1 / values.ndim) / _SPAN)
        )
        cells = (counts + per - 1) // per
        cells += cells * per % 2
        at = np.zeros((3, max(cells * per)), int)
        for row, n, count in zip(
            at[-values.ndim :], values.shape, cells * per, strict=True
        ):
            row[:count] = evenly(n, count)
        squares = gather_squares(
            as_volume(np.ascontiguousarray(values, np.float32)), samples.volume_weights,
            at, on_three_axes(cells, 1), on_three_axes(per, 1), float(least),
        )  # fmt: skip

        def mean_below(limits: NDArray, logs: bool) -> tuple[NDArray, NDArray]:
            sums = sum_below(squares, limits.ravel(), logs).reshape(2, *cells)
            for axis in range(1, sums.ndim):
                sums = ndimage.correlate1d(sums, np.ones(_SPAN), axis, mode="constant")
            return sums[0] / np.maximum(sums[1], 1), sums[1]

        # The geometric mean is a start that no bright peak moves far.
        logs, count = mean_below(np.full(cells, np.inf), True)
        variance, c = 2 * np.exp(logs + np.euler_gamma), constants.CLIP
        bias = 1 - c * np.sqrt(2 / np.pi) * np.exp(-c * c / 2) / (2 * ndtr(c) - 1)
        for _ in range(constants.ROUNDS // 2):
            variance, count = mean_below(c * c * variance, False)
            variance = (variance / bias).clip(1)

        logs, error = np.log(variance) / 2, 1 / np.maximum(count, 1)
        whole = np.median((logs + error / 2)[count > 0]) if count.any() else 0.0
        offset = (logs - whole) * (count > 0)
        trust = 1 - 4 * error / np.maximum(offset**2, 4 * error)  # from 2 errors on
        total = max(count.sum() / _SPAN**values.ndim, count.max(), 1)
        return cls(
            least * np.exp(whole + trust * offset),
            1 / total + trust * error,
            values.shape,
        )

    def at(self, positions: NDArray) -> tuple[NDArray, NDArray]:
        """The level at each position, and the variance of its logarithm."""
        cells = ((positions + 0.5) * self.grid.shape / self.shape - 0.5).T
        level, variance = (
            ndimage.map_coordinates(values, cells, order=1, mode="nearest")
            for values in (self.grid, self.variance)
        )
        return level, variance
