"""Cells over the rows and columns of a stack, and smooth surfaces through them."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from skshape._detection.binning import bin_sums
from skshape._kernels.jit import inline, jit_in_place

FEWEST_FOR_BEND = 5
"""Cells on a line, from which it goes on beyond its ends as a parabola."""


class Mesh(NamedTuple):
    """Each plane has cells of its own, as planes may differ in brightness."""

    cells: tuple[NDArray, ...]  # of the samples on each of the three axes
    sizes: tuple[float, float]  # rows and columns of samples to a cell
    axes: tuple[int, ...]  # that are divided: the last one, or the last two

    @classmethod
    def make(cls, shape: tuple[int, ...], sizes: NDArray) -> "Mesh":
        """For a stack of this shape, with cells of about these sizes on three axes."""
        return _make_mesh(shape[1:], *sizes[1:].tolist())

    def means(self, stack: NDArray, weights: NDArray) -> tuple[NDArray, NDArray]:
        """The weighted mean in each cell, or 0 if it is empty; and its total weight."""
        totals, masses = bin_sums(stack, weights, self.cells)
        return totals / np.where(masses > 0, masses, 1), masses

    def means_of_surface(self, levels: NDArray) -> NDArray:
        """The mean in each cell of the surface that `move` makes of these levels."""
        for axis in self.axes:
            lines = _continued(levels, axis).swapaxes(axis, -1)
            levels = (lines[..., :-2] + 4 * lines[..., 1:-1] + lines[..., 2:]) / 6
            levels = levels.swapaxes(axis, -1)
        return levels

    def through(self, means: NDArray) -> NDArray:
        """The levels of the surface that has about these means."""
        return 2 * means - self.means_of_surface(means)

    def move(
        self, levels: NDArray, locations: NDArray, source: NDArray, target: NDArray
    ) -> None:
        """Take the surface through these levels off one stack, and add it to another.

        It is a quadratic B-spline, which goes on beyond the outer cells as they do.
        """
        padded = _continued(_continued(levels, -1), -2).astype(np.float32)
        lines = np.empty((3, source.shape[-1]), np.float32)
        _move(padded, *self.sizes, locations, lines, source, target)


@lru_cache(16)
def _make_mesh(shape: tuple[int, int, int], *sizes: float) -> Mesh:
    cells, exact = [np.arange(shape[0])], []
    for length, size in zip(shape[1:], sizes, strict=True):
        exact.append(length / max(round(length / size), 1))
        cells.append(((np.arange(length) + 0.5) / exact[-1]).astype(int))
    return Mesh(tuple(cells), (exact[0], exact[1]), (-1, -2) if shape[1] > 1 else (-1,))


def _continued(levels: NDArray, axis: int) -> NDArray:
    """With one more at each end of an axis: on a parabola or, if few, on a line."""
    lines = levels.swapaxes(axis, -1)
    count = lines.shape[-1]
    taps = [3, -3, 1] if count >= FEWEST_FOR_BEND else [2, -1] if count > 1 else [1]
    first, last = (each[..., : len(taps)] @ taps for each in (lines, lines[..., ::-1]))
    return np.concatenate([first[..., None], lines, last[..., None]], -1).swapaxes(
        axis, -1
    )


@jit_in_place
def _move(
    levels: NDArray,
    row_size: float,
    column_size: float,
    locations: NDArray,
    lines: NDArray,
    source: NDArray,
    target: NDArray,
) -> None:
    """Three rows of cells at a time are kept in `lines`, at each column of samples."""
    for frame in range(len(source)):
        for i in range(source.shape[1]):
            n_loaded = 0
            for j in range(source.shape[2]):
                row, a, b, c = _taps(j, row_size)
                while n_loaded < row + 3:
                    coarse, fine = levels[frame, i, n_loaded], lines[n_loaded % 3]
                    for k in range(len(fine)):
                        column, u, v, w = _taps(locations[frame, k], column_size)
                        three = coarse[column:]
                        fine[k] = u * three[0] + v * three[1] + w * three[2]
                    n_loaded += 1
                above, middle, below = (
                    lines[row % 3],
                    lines[(row + 1) % 3],
                    lines[(row + 2) % 3],
                )
                taken, given = source[frame, i, j], target[frame, i, j]
                for k in range(len(taken)):
                    value = a * above[k] + b * middle[k] + c * below[k]
                    taken[k] -= value
                    given[k] += value


@inline
def _taps(at: float, size: float) -> tuple[int, Any, Any, Any]:
    """The cell in which a place lies, and the weights of it and its neighbours."""
    x = (at + 0.4999) / size  # the last sample ends just within the last cell
    t = x - int(x)
    before, after = (1 - t) * (1 - t) / 2, t * t / 2
    return int(x), np.float32(before), np.float32(1 - before - after), np.float32(after)
