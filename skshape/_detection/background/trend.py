"""The trend under the peaks: a stiff surface through the means of a mesh's cells.

The filters and the fits are blind to a slope, so it need only take off what is steep or
bent.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import cho_solve_banded, cholesky_banded

from skshape._detection.background.lines import bridged, running_median
from skshape._detection.background.mesh import Mesh
from skshape._detection.background.whittaker import penalty_bands
from skshape._detection.samples import PerFrame, Samples
from skshape._detection.shapes import Shapes

CELL_WIDTHS = 4
"""Widths of the widest filter to a cell. In larger ones, trains of peaks alias."""

LEAST_CELL = 6
"""Samples. Smaller cells would cost time, and follow nothing that these do not."""

STIFFNESS = 2.0
"""In cells. The trend follows waves that are more than 2 pi times as long."""

FEWEST_FOR_SLOPE, FEWEST_FOR_BEND = 4, {1: 9, 2: 5}
"""Cells on a line. Among fewer, a peak could not be told from a slope, or a bend. In an
image the lines beside it help."""

FEWEST_FOR_WAVE = 9
"""Among fewer, the trend is one straight line, or one parabola."""

ODD = 6.0
"""Times their median distance from the running median, beyond which cells hold a peak.
The others are left as they are, as a median makes noise of a wave."""

STEEP = 100.0
"""White noise levels. If the trend changes by more, its first errors are worth
mending."""


@dataclass(frozen=True)
class Trend(PerFrame):
    """The background that has been taken off a residual."""

    mesh: Mesh
    levels: NDArray  # of its spline, for each cell
    values: NDArray  # at each sample
    is_held: bool  # at 0, as a change of level is what is looked for

    @classmethod
    def zero(cls, shape: tuple[int, ...], shapes: Shapes) -> Self:
        """That of a stack from which nothing has been taken yet."""
        mesh = Mesh.make(shape, cell_sizes(shapes))
        levels = np.zeros((shape[0], *(cells[-1] + 1 for cells in mesh.cells)))
        return cls(mesh, levels, np.zeros(shape, np.float32), shapes.has_step)

    def renew(self, residual: NDArray, samples: Samples) -> None:
        """Estimate it anew, now that other peaks are off the residual. Both change."""
        if self.is_held:
            return
        is_steep = self._move(residual, samples, None) > STEEP * samples.white_noise
        if is_steep.any():
            self._move(residual, samples, is_steep)

    def _move(
        self, residual: NDArray, samples: Samples, frames: NDArray | None
    ) -> NDArray:
        """Do so in the frames under this mask. Returns the range of each change."""
        mesh = self.mesh
        means, masses = mesh.means(residual, samples.weights)
        means = _without_peaks(means, mesh.axes) + mesh.means_of_surface(self.levels)
        if samples.has_weights:
            means = bridged(np.where(masses > 0, means, np.nan), mesh.axes)
        for axis in mesh.axes:
            means = _smoothed(means.swapaxes(axis, -1), len(mesh.axes)).swapaxes(
                axis, -1
            )
        change = mesh.through(means) - self.levels
        if frames is not None:
            change[~frames] = 0
        mesh.move(change, samples.locations, residual, self.values)
        self.levels[:] += change
        return np.ptp(change.reshape(len(change), -1), axis=1)


def cell_sizes(shapes: Shapes) -> NDArray:
    """In samples, on each axis."""
    widths = shapes.window_widths * shapes.scales[-1]
    return np.maximum(CELL_WIDTHS * widths, LEAST_CELL)


def _without_peaks(means: NDArray, axes: tuple[int, ...]) -> NDArray:
    """With the running median in the place of those that lie far from it."""
    medians = means.astype(np.float32)
    for axis in axes:
        medians = running_median(medians.swapaxes(axis, -1)).swapaxes(axis, -1)
    distances = abs(means - medians)
    some = distances.reshape(len(means), -1)[:, :: distances[0].size // 1000 + 1]
    usual = np.sort(some)[:, some.shape[1] // 2, None, None, None]
    return np.where(distances > ODD * usual, medians, means)


def _smoothed(lines: NDArray, ndim: int) -> NDArray:
    """By Whittaker's smoother along the last axis, which keeps a parabola."""
    count = lines.shape[-1]
    if count < FEWEST_FOR_SLOPE:
        return lines.mean(axis=-1, keepdims=True).repeat(count, axis=-1)
    columns = lines.reshape(-1, count).T
    solved = cho_solve_banded((_factor(count, ndim), True), columns, check_finite=False)
    return solved.T.reshape(lines.shape)


@lru_cache(16)
def _factor(count: int, ndim: int) -> NDArray:
    order = 3 if count >= FEWEST_FOR_BEND[ndim] else 2
    length = STIFFNESS if count >= FEWEST_FOR_WAVE else count
    bands = penalty_bands(np.full(count, float(length)), order)
    bands[0] += 1
    return cholesky_banded(bands, lower=True)
