"""Running medians that follow a slope, on the data's grid or a coarser one."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from skshape._kernels.along_axis import block_means, interpolated, window_medians
from skshape._old_detection.robust import medians_along

FEWEST_FOR_CURVE = 5
"""Values on an axis that a slope or a curve needs. Among fewer, a median cannot tell a
peak from a bend."""

LINE_POINTS, CURVE_POINTS = 2, 4
"""The points that a straight line and a cubic pass through."""

WINDOW_PER_LINE, LONGEST_WINDOW = 16, 100
"""The compiled running median is the quicker for windows up to so many values for each
line, and up to so many at all. SciPy's hardly slows with the window."""

Ends = Literal["even", "odd"]


@dataclass(frozen=True)
class Surface:
    """Values on a grid, and where its points lie on each axis, in samples."""

    values: NDArray
    places: Sequence[NDArray]

    @classmethod
    def of_samples(cls, values: NDArray) -> Self:
        """The surface that has a point at each sample."""
        return cls(values, [np.arange(float(length)) for length in values.shape])

    def block_means(self, sizes: NDArray) -> Self:
        """The means of blocks that have about `sizes` points on each axis."""
        values, places = self.values, []
        for axis, (at, size) in enumerate(zip(self.places, sizes, strict=True)):
            borders = _block_borders(len(at), size)
            values = block_means(values, axis, borders)
            places.append(block_means(at, 0, borders))
        return type(self)(values, places)

    def block_medians(self, sizes: NDArray) -> Self:
        """The medians of such blocks. They overlap a little, to be all of one size."""
        values, places = self.values, []
        for axis, (at, size) in enumerate(zip(self.places, sizes, strict=True)):
            members = _block_members(len(at), size)
            values = medians_along(values.take(members, axis), axis + 1)
            places.append(at[members].sum(axis=1) / size)
        return type(self)(values, places)

    def lines_at(self, places: Sequence[NDArray]) -> NDArray:
        """The values on another grid, by straight lines; level beyond the ends."""
        values = self.values
        for axis in reversed(range(values.ndim)):  # the slowest while it is small
            old = self.places[axis]
            new = np.minimum(np.maximum(places[axis], old[0]), old[-1])
            values = interpolated(values, axis, old, new, min(len(old), LINE_POINTS))
        return values

    def curves_at(self, places: Sequence[NDArray]) -> NDArray:
        """The values on another grid, by local cubics, which run on past the ends."""
        values = self.values
        for axis in reversed(range(values.ndim)):
            old, new = self.places[axis], places[axis]
            if len(old) < FEWEST_FOR_CURVE:
                values = values.mean(axis, keepdims=True).repeat(len(new), axis)
            else:
                values = interpolated(values, axis, old, new, CURVE_POINTS)
        return values

    def gradient(self, axis: int) -> NDArray:
        """The slope from the point before each to the one after, or to an end."""
        at = self.places[axis]
        indices = np.arange(len(at))
        before, after = np.maximum(indices - 1, 0), np.minimum(indices + 1, len(at) - 1)
        rises = self.values.take(after, axis) - self.values.take(before, axis)
        rises /= self._along(axis, at[after] - at[before])
        return rises

    def slopes(self, reach: int) -> list[NDArray]:
        """For each axis, the median slope within `reach`: no edge or peak tilts it."""
        return [
            _median_slopes(self.gradient(axis), axis, reach)
            if len(at) >= FEWEST_FOR_CURVE
            else np.zeros(self.values.shape)
            for axis, at in enumerate(self.places)
        ]

    def ramps(self, slopes: list[NDArray]) -> list[NDArray]:
        """For each axis, the integral along it of these `slopes` on this grid."""
        found = []
        for axis, slope in enumerate(slopes):
            first, second = _pairs(slope, axis)
            found.append(self._integral((first + second) / 2, axis))
        return found

    def own_ramps(self, reach: int) -> list[NDArray]:
        """The ramps of the slopes from each point to the next, within `reach`.

        They are noisier than those of `slopes`, but follow a steady bend exactly.
        """
        found = []
        for axis, at in enumerate(self.places):
            if len(at) < FEWEST_FOR_CURVE:
                found.append(np.zeros(self.values.shape))
                continue
            first, second = _pairs(self.values, axis)
            slopes = (second - first) / self._along(axis, at[1:] - at[:-1])
            found.append(self._integral(_median_slopes(slopes, axis, reach), axis))
        return found

    def _integral(self, slopes: NDArray, axis: int) -> NDArray:
        """From 0 at the first point, given the slope from each point to the next."""
        at, integral = self.places[axis], np.zeros(self.values.shape)
        rises = slopes * self._along(axis, at[1:] - at[:-1])
        rises.cumsum(axis, out=_pairs(integral, axis)[1])
        return integral

    def _along(self, axis: int, line: NDArray) -> NDArray:
        """A line, shaped to be broadcast along this axis."""
        return line.reshape(-1, *[1] * (self.values.ndim - 1 - axis))


@lru_cache(64)
def _block_borders(length: int, size: int) -> NDArray:
    return np.round(np.linspace(0, length, max(length // size, 1) + 1)).astype(int)


@lru_cache(64)
def _block_members(length: int, size: int) -> NDArray:
    starts = np.linspace(0, length - size, int(np.ceil(length / size)))
    return np.round(starts).astype(int)[:, None] + np.arange(size)


def _pairs(values: NDArray, axis: int) -> tuple[NDArray, NDArray]:
    """Views of all but the last along an axis, and of all but the first."""
    before = (slice(None),) * axis
    return values[(*before, slice(-1))], values[(*before, slice(1, None))]


def _median_slopes(slopes: NDArray, axis: int, reach: int) -> NDArray:
    """Running medians of the slopes along this axis: first along it, then across."""
    slopes = running_median(slopes, axis, reach, "odd")
    for other in range(slopes.ndim):
        if other != axis:
            slopes = running_median(slopes, other, reach)
    return slopes


def running_medians(
    values: NDArray, ramps: list[NDArray], reaches: Iterable[int], ends: Ends = "even"
) -> NDArray:
    """Running medians along each axis in turn, with that axis' ramp off meanwhile.

    Left on a steep slope, the median would be the middle sample: noise, peak and all.
    """
    for axis, (ramp, reach) in enumerate(zip(ramps, reaches, strict=True)):
        if reach:
            values = running_median(values - ramp, axis, reach, ends)
            values += ramp
    return values


def running_median(
    values: NDArray, axis: int, reach: int, ends: Ends = "even"
) -> NDArray:
    """The median of the values within `reach` along an axis.

    Beyond its end, ``1, 2, 4`` goes on with ``2, 1`` if `ends` are "even", which leaves
    out a peak there. If "odd" it goes on with ``6, 7``, which follows a curve.
    """
    reach = min(reach, values.shape[axis] - 1)
    if not reach:
        return values
    n_lines = values.size // values.shape[axis]
    if 2 * reach + 1 <= min(WINDOW_PER_LINE * n_lines, LONGEST_WINDOW):
        return window_medians(values, axis, reach, is_odd=ends == "odd")
    lines = np.moveaxis(values, axis, -1)
    pads = [(0, 0)] * (values.ndim - 1) + [(reach, reach)]
    padded = np.pad(lines, pads, "reflect", reflect_type=ends)
    # SciPy's filter is far quicker on one axis, so the padded lines are joined.
    medians = ndimage.median_filter(padded.ravel(), 2 * reach + 1)
    return np.moveaxis(medians.reshape(padded.shape)[..., reach:-reach], -1, axis)
