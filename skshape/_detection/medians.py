"""Running medians that follow a slope, on the data's grid or a coarser one."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from scipy.integrate import cumulative_trapezoid
from scipy.interpolate import make_interp_spline

from skshape._kernels.along_axis import around_axis, block_means

FEWEST_FOR_CURVE = 5
"""Values on an axis that a slope or a curve needs. Among fewer, a median cannot tell a
peak from a bend."""

Ends = Literal["even", "odd"]


@dataclass(frozen=True)
class Surface:
    """Values on a grid, and where its points lie on each axis, in samples."""

    values: NDArray
    places: Sequence[NDArray]

    @classmethod
    def of_samples(cls, values: NDArray) -> Self:
        """The surface that has a point at each sample."""
        return cls(values, [np.arange(length) for length in values.shape])

    def block_means(self, sizes: NDArray) -> Self:
        """The means of blocks that have about `sizes` points on each axis."""
        values, places = self.values, []
        for axis, (at, size) in enumerate(zip(self.places, sizes, strict=True)):
            count = max(len(at) // size, 1)
            borders = np.round(np.linspace(0, len(at), count + 1)).astype(int)
            shape = (*values.shape[:axis], count, *values.shape[axis + 1 :])
            values = block_means(around_axis(values, axis), borders).reshape(shape)
            places.append(block_means(around_axis(at, 0), borders).ravel())
        return type(self)(values, places)

    def block_medians(self, sizes: NDArray) -> Self:
        """The medians of such blocks. They overlap a little, to be all of one size."""
        values, places = self.values, []
        for axis, (at, size) in enumerate(zip(self.places, sizes, strict=True)):
            starts = np.linspace(0, len(at) - size, int(np.ceil(len(at) / size)))
            members = np.round(starts).astype(int)[:, None] + np.arange(size)
            values = np.median(values.take(members, axis), axis + 1)
            places.append(at[members].mean(axis=1))
        return type(self)(values, places)

    def lines_at(self, places: Sequence[NDArray]) -> NDArray:
        """The values on another grid, by straight lines; level beyond the ends."""
        values = self.values
        for axis, (old, new) in enumerate(zip(self.places, places, strict=True)):
            line = make_interp_spline(old, values, min(len(old) - 1, 1), axis=axis)
            values = line(new.clip(old[0], old[-1]))
        return values

    def curves_at(self, places: Sequence[NDArray]) -> NDArray:
        """The values on another grid, by cubic splines, which run on past the ends."""
        values = self.values
        for axis, (old, new) in enumerate(zip(self.places, places, strict=True)):
            if len(old) < FEWEST_FOR_CURVE:
                values = values.mean(axis, keepdims=True).repeat(len(new), axis)
            else:
                values = make_interp_spline(old, values, axis=axis)(new)
        return values

    def slopes(self, reach: int) -> list[NDArray]:
        """For each axis, the median slope within `reach`: no edge or peak tilts it."""
        found = []
        for axis, at in enumerate(self.places):
            if len(at) < FEWEST_FOR_CURVE:
                found.append(np.zeros(self.values.shape))
            else:
                slopes = np.gradient(self.values, at, axis=axis)
                found.append(_median_slopes(slopes, axis, reach))
        return found

    def ramps(self, slopes: list[NDArray]) -> list[NDArray]:
        """For each axis, the integral along it of these `slopes` on this grid."""
        return [
            cumulative_trapezoid(slope, at, axis=axis, initial=0)
            for axis, (slope, at) in enumerate(zip(slopes, self.places, strict=True))
        ]

    def own_ramps(self, reach: int) -> list[NDArray]:
        """The ramps of the slopes from each point to the next, within `reach`.

        They are noisier than those of `slopes`, but follow a steady bend exactly.
        """
        found = []
        for axis, at in enumerate(self.places):
            if len(at) < FEWEST_FOR_CURVE:
                found.append(np.zeros(self.values.shape))
                continue
            steps = np.diff(at).reshape(-1, *[1] * (self.values.ndim - 1 - axis))
            slopes = _median_slopes(
                np.diff(self.values, axis=axis) / steps, axis, reach
            )
            found.append(np.insert(np.cumsum(slopes * steps, axis), 0, 0, axis))
        return found


def _median_slopes(slopes: NDArray, axis: int, reach: int) -> NDArray:
    """Running medians of the slopes along this axis: first along it, then across."""
    slopes = running_median(slopes, axis, reach, "odd")
    for other in np.delete(range(slopes.ndim), axis):
        slopes = running_median(slopes, other, reach)
    return slopes


def running_medians(
    values: NDArray, ramps: list[NDArray], reaches: Iterable[int], ends: Ends = "even"
) -> NDArray:
    """Running medians along each axis in turn, with that axis' ramp off meanwhile.

    Left on a steep slope, the median would be the middle sample: noise, peak and all.
    """
    for axis, (ramp, reach) in enumerate(zip(ramps, reaches, strict=True)):
        values = ramp + running_median(values - ramp, axis, reach, ends)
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
    lines = np.moveaxis(values, axis, -1)
    pads = [(0, 0)] * (values.ndim - 1) + [(reach, reach)]
    padded = np.pad(lines, pads, "reflect", reflect_type=ends)
    # SciPy's filter is far quicker on one axis, so the padded lines are joined.
    medians = ndimage.median_filter(padded.ravel(), 2 * reach + 1)
    return np.moveaxis(medians.reshape(padded.shape)[..., reach:-reach], -1, axis)
