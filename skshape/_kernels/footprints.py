"""Sums over the samples around each peak, out to where it stops falling.

A peak here is its centre, its width on each axis and its amplitude. Distances are in
those widths. A footprint is a distance to either side along the last axis of a signal;
in an image or a volume the two are equal, and it is an ellipsoid.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from skshape._kernels.jit import inline, jit

# What is summed for each peak.
SHARE, VARIANCE, COUNT, WEIGHT, CORE, CORE_SQUARES, MISSING = range(7)
MASS, BY_ROW, BY_COLUMN, ROW_ROW, ROW_COLUMN, COLUMN_COLUMN = range(7, 13)
N_SUMS = 13

_CORE = 3.0  # widths within which a Gaussian is above 1% of its height


class Layout(NamedTuple):
    """The peaks, and where the samples lie. Arrays have three axes, as in `peaks`."""

    centers: NDArray  # (peaks, 3)
    widths: NDArray  # (peaks, 3)
    amplitudes: NDArray
    locations: NDArray  # of the samples on the last axis
    weights: NDArray  # of the samples; empty if all are 1


@inline
def _span(center: float, reach: float, length: int) -> tuple[int, int]:
    """The samples within `reach`, and one more for those that lie off the grid."""
    return max(int(center - reach), 0), min(int(center + reach) + 2, length)


@inline
def _claim(amplitude: float, squared: float) -> float:
    """How strongly a peak claims a sample at this squared distance.

    It falls off as real wings do, so the greater peak gets what is far from both.
    """
    return abs(amplitude) / (1 + squared / 4) ** 3 + 1e-300


@jit
def shell_sums(
    values: NDArray, layout: Layout, inner: NDArray, outer: NDArray
) -> NDArray:
    """For each peak and side: the weighted sum, and the weight, in a shell.

    The shell lies between the peak's `inner` and `outer` distances. The result has
    the shape (peaks, 2 sides, 2).
    """
    sums = np.zeros((len(inner), 2, 2))
    n0, n1, n2 = values.shape
    for p in range(len(inner)):
        (c0, c1, c2), (w0, w1, w2) = layout.centers[p], layout.widths[p]
        least, most = inner[p] ** 2, outer[p] ** 2
        for i in range(*_span(c0, outer[p] * w0, n0)):
            for j in range(*_span(c1, outer[p] * w1, n1)):
                across = ((i - c0) / w0) ** 2 + ((j - c1) / w1) ** 2
                for k in range(*_span(c2, outer[p] * w2, n2)):
                    along = (layout.locations[k] - c2) / w2
                    if least <= across + along * along < most:
                        weight = layout.weights[i, j, k] if layout.weights.size else 1.0
                        side = 1 if along > 0 else 0
                        sums[p, side, 0] += weight * values[i, j, k]
                        sums[p, side, 1] += weight
    return sums


@jit
def add_claims(claims: NDArray, layout: Layout, radii: NDArray) -> None:
    """Add each peak's claim on the samples of its footprint."""
    n0, n1, n2 = claims.shape
    for p in range(len(radii)):
        (c0, c1, c2), (w0, w1, w2) = layout.centers[p], layout.widths[p]
        reach = max(radii[p, 0], radii[p, 1])
        for i in range(*_span(c0, reach * w0, n0)):
            for j in range(*_span(c1, reach * w1, n1)):
                across = ((i - c0) / w0) ** 2 + ((j - c1) / w1) ** 2
                for k in range(*_span(c2, reach * w2, n2)):
                    along = (layout.locations[k] - c2) / w2
                    squared = across + along * along
                    if squared < radii[p, 1 if along > 0 else 0] ** 2:
                        claims[i, j, k] += _claim(layout.amplitudes[p], squared)


@jit
def footprint_sums(
    residual: NDArray,
    grain: NDArray,
    claims: NDArray,
    is_missing: NDArray,
    layout: Layout,
    radii: NDArray,
) -> NDArray:
    """A row of sums for each peak. Its share of a sample is its part of all claims.

    SHARE sums its shares of the residual, VARIANCE the squared shares of the grain,
    COUNT the shares, and WEIGHT their weights. The others are over its core, weighted
    by a Gaussian of its widths: CORE sums that weight, and CORE_SQUARES the squared
    residual over a sample's variance. MISSING counts samples. From MASS on come the
    moments of its share, in the last two axes.
    """
    sums = np.zeros((len(radii), N_SUMS))
    n0, n1, n2 = residual.shape
    bells = np.empty(n2)
    for p in range(len(radii)):
        (c0, c1, c2), (w0, w1, w2) = layout.centers[p], layout.widths[p]
        reach, out = max(radii[p, 0], radii[p, 1]), sums[p]
        for k in range(*_span(c2, _CORE * w2, n2)):
            bells[k] = math.exp(-(((layout.locations[k] - c2) / w2) ** 2) / 2)
        for i in range(*_span(c0, reach * w0, n0)):
            for j in range(*_span(c1, reach * w1, n1)):
                row = (j - c1) / w1
                across = ((i - c0) / w0) ** 2 + row * row
                line_bell = math.exp(-across / 2)
                for k in range(*_span(c2, reach * w2, n2)):
                    column = (layout.locations[k] - c2) / w2
                    squared = across + column * column
                    if squared >= radii[p, 1 if column > 0 else 0] ** 2:
                        continue
                    share = _claim(layout.amplitudes[p], squared) / claims[i, j, k]
                    own = share * residual[i, j, k]
                    out[SHARE] += own
                    out[VARIANCE] += (share * grain[i, j, k]) ** 2
                    weight = layout.weights[i, j, k] if layout.weights.size else 1.0
                    out[COUNT] += share
                    out[WEIGHT] += share * weight
                    if squared >= _CORE**2:
                        continue
                    bell = line_bell * bells[k]
                    if weight > 0:
                        out[CORE] += bell
                        out[CORE_SQUARES] += bell * weight * residual[i, j, k] ** 2
                    if is_missing.size and is_missing[i, j, k]:
                        out[MISSING] += 1
                    mass = bell * (own + layout.amplitudes[p] * bell)
                    out[MASS] += mass
                    out[BY_ROW] += mass * row
                    out[BY_COLUMN] += mass * column
                    out[ROW_ROW] += mass * row * row
                    out[ROW_COLUMN] += mass * row * column
                    out[COLUMN_COLUMN] += mass * column * column
    return sums
