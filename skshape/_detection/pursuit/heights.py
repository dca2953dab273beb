"""The smoothed data around a peak, in units of its amplitude: a dip counts upward."""

import math
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from skshape._detection.peaks import select
from skshape._detection.samples import Samples
from skshape._detection.shapes import Shapes
from skshape._kernels.jit import inline, jit_in_place, part

BLUR, LEAST_BLUR = 0.4, 0.5
"""Of a width, and at least in samples: the sigma over which the data are averaged."""

TOP_SHARE = (1 + BLUR**2) ** -0.5
"""What that leaves of a Gaussian's height, for each axis."""

COVER = 2.0
"""Widths from a given peak within which there must be a sample to measure it by."""


class Terrain(NamedTuple):
    """The data as `height` reads them: flat, and less the level of each plane."""

    shape: tuple[int, int, int, int]
    values: NDArray
    weights: NDArray
    planes: NDArray
    bells: NDArray  # room for the blur's weights on each axis

    @classmethod
    def of(cls, samples: Samples) -> Self:
        """Those of a stack."""
        shape: Any = samples.values.shape
        flat = samples.values.ravel(), samples.weights.ravel()
        return cls(shape, *flat, samples.planes, np.empty((3, max(shape[1:]))))


@part
def height(
    terrain: Terrain, peak: Any, widths: NDArray, z: float, y: float, x: float
) -> float:
    """At this offset from a peak of these widths; NaN in a gap or beyond an end."""
    frame, center, shape, bells = (
        peak["frame"],
        peak["position"],
        terrain.shape,
        terrain.bells,
    )
    z0, n0 = _bell(center[0] + z, widths[0], shape[1], bells[0])
    y0, n1 = _bell(center[1] + y, widths[1], shape[2], bells[1])
    x0, n2 = _bell(center[2] + x, widths[2], shape[3], bells[2])
    total = mass = 0.0
    for i in range(n0):
        level = terrain.planes[frame, z0 + i]
        for j in range(n1):
            start = ((frame * shape[1] + z0 + i) * shape[2] + y0 + j) * shape[3] + x0
            k, row_total, row_mass = 0, 0.0, 0.0
            while k < n2:  # too few for the vector code that `range` would get
                index, weight = np.uint64(start + k), bells[2, np.uint64(k)]
                if len(terrain.weights):
                    weight *= terrain.weights[index]
                row_total += weight * (terrain.values[index] - level)
                row_mass, k = row_mass + weight, k + 1
            total += bells[0, i] * bells[1, j] * row_total
            mass += bells[0, i] * bells[1, j] * row_mass
    return total / (mass * peak["amplitude"])


@inline
def _bell(at: float, width: float, length: int, out: NDArray) -> tuple[int, int]:
    """Write the blur's weights around a place. Returns their start and their number.

    They are (1 - u^2 / 9)^3 at u sigmas, which is like a Gaussian and needs no `exp`.
    """
    if length == 1:
        out[0] = 1
        return 0, 1
    if not -1 <= at <= length:
        return 0, 0
    reach = 3 * max(BLUR * width, LEAST_BLUR)
    start, stop = max(math.ceil(at - reach), 0), min(math.floor(at + reach) + 1, length)
    per_sample = 1 / reach
    for i in range(stop - start):
        u = (start + i - at) * per_sample
        out[i] = (1 - u * u) * (1 - u * u) * (1 - u * u)
    return start, stop - start


@part
def height_error(terrain: Terrain, peak: Any, widths: NDArray) -> float:
    """The standard error of a height, in white noise of 1."""
    count = 1.0
    for axis in range(3):
        if terrain.shape[1 + axis] > 1:
            count *= 2 * math.sqrt(np.pi) * max(BLUR * widths[axis], LEAST_BLUR)
    return 1 / math.sqrt(count) / abs(peak["amplitude"])


@inline
def plane_level(terrain: Terrain, peak: Any) -> float:
    """What `height` takes off the data at a peak."""
    plane = min(max(int(peak["position"][0] + 0.5), 0), terrain.shape[1] - 1)
    return terrain.planes[peak["frame"], plane]


def top_heights(samples: Samples, shapes: Shapes, peaks: NDArray) -> NDArray:
    """The smoothed data at each peak, over its amplitude; NaN in a gap."""
    heights = np.empty(len(peaks))
    _write_tops(Terrain.of(samples), peaks, shapes.bell_widths(peaks), heights)
    return heights


@jit_in_place
def _write_tops(
    terrain: Terrain, peaks: NDArray, widths: NDArray, out: NDArray
) -> None:
    for p in range(len(peaks)):
        level = plane_level(terrain, peaks[p]) / peaks[p]["amplitude"]
        out[p] = level + height(terrain, peaks[p], widths[p], 0.0, 0.0, 0.0)


def has_data(samples: Samples, shapes: Shapes, peaks: NDArray) -> NDArray:
    """Whether there is a sample near enough to each peak to measure it by."""
    if not samples.has_weights or not len(peaks):
        return np.ones(len(peaks), bool)
    wide = select(peaks)
    wide["amplitude"], wide["widths"] = 1, COVER / (3 * BLUR) * peaks["widths"]
    return np.isfinite(top_heights(samples, shapes, wide))
