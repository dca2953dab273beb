"""How the noise's level changes across the data."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from scipy.special import ndtr

from skshape._detection import constants
from skshape._detection.samples import evenly

_SPAN = 5  # cells on each axis that one level is taken over


@dataclass(frozen=True)
class Level:
    """A standard deviation on a coarse grid of cells."""

    grid: NDArray
    variance: NDArray  # of its logarithm
    shape: tuple[int, ...]  # of the data

    @classmethod
    def measure(
        cls, values: NDArray, present: NDArray | None, spacing: NDArray, least: float
    ) -> Self:
        """A clipped root mean square, of values that lie about `spacing` apart.

        Each level is drawn to that of the whole, unless it differs beyond chance.
        """
        ndim, inner = values.ndim, tuple(range(values.ndim))
        counts = 2 * np.ceil(values.shape / spacing / 2).astype(int)
        per_cell = counts.clip(1, round(constants.LEVEL_SAMPLES ** (1 / ndim) / _SPAN))
        per_cell = np.maximum(per_cell, 1)
        cells = (counts + per_cell - 1) // per_cell
        cells += cells * per_cell % 2
        at = list(map(evenly, values.shape, cells * per_cell))

        def by_cell(array: NDArray) -> NDArray:
            for axis, index in enumerate(at):
                array = array.take(index, axis)
            array = array.reshape(np.c_[cells, per_cell].ravel())
            return np.moveaxis(array, range(1, 2 * ndim, 2), inner).copy()

        def total(array: NDArray) -> NDArray:
            sums = array.sum(axis=inner, dtype=np.float32).astype(float)
            for axis in inner:
                sums = ndimage.correlate1d(sums, np.ones(_SPAN), axis, mode="constant")
            return sums

        squares = (by_cell(values) / least).astype(np.float32) ** 2
        used = np.ones(squares.shape, bool) if present is None else by_cell(present)
        # The geometric mean is a start that no bright peak moves far.
        logs = total(np.log(squares + 1) * used) / np.maximum(total(used), 1)
        variance, c = 2 * np.exp(logs + np.euler_gamma), constants.CLIP
        bias = 1 - c * np.sqrt(2 / np.pi) * np.exp(-c * c / 2) / (2 * ndtr(c) - 1)
        for _ in range(constants.ROUNDS // 2):
            quiet = used & (squares <= (c * c * variance).astype(np.float32))
            count = total(quiet)
            variance = (total(squares * quiet) / np.maximum(count, 1) / bias).clip(1)

        logs, error = np.log(variance) / 2, 1 / np.maximum(count, 1)
        whole = np.median((logs + error / 2)[count > 0]) if count.any() else 0.0
        offset = (logs - whole) * (count > 0)
        trust = 1 - 4 * error / np.maximum(offset**2, 4 * error)  # from 2 errors on
        grid = least * np.exp(whole + trust * offset)
        return cls(grid, 1 / max(quiet.sum(), 1) + trust * error, values.shape)

    def at(self, positions: NDArray) -> tuple[NDArray, NDArray]:
        """The level at each position, and the variance of its logarithm."""
        cells = ((positions + 0.5) * self.grid.shape / self.shape - 0.5).T
        level, variance = (
            ndimage.map_coordinates(values, cells, order=1, mode="nearest")
            for values in (self.grid, self.variance)
        )
        return level, variance
