"""Sums over the samples around each peak, out to where it stops falling.

A peak here is its centre, its width on each axis and its amplitude. Distances are in
those widths. A footprint is a distance to either side along the last axis of a signal;
in an image or a volume the two are equal, and it is an ellipsoid.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from skshape._kernels.jit import inline, jit_in_place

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
def _chord(center: float, width: float, room: float, length: int) -> tuple[Any, Any]:
    """The same on the last axis, for the root of `room` widths; none if that is < 0.

    They are unsigned, which spares each index the check for a negative one.
    """
    if room <= 0:
        return np.uint64(0), np.uint64(0)
    start, stop = _span(center, math.sqrt(room) * width, length)
    return np.uint64(start), np.uint64(max(stop, start))


@inline
def _claim(amplitude: float, squared: float) -> float:
    """How strongly a peak claims a sample at this squared distance.

    It falls off as real wings do, so the greater peak gets what is far from both.
    """
    base = 1 + squared / 4
    return abs(amplitude) / (base * base * base) + 1e-300


@inline
def _triple(rows: NDArray, p: int) -> tuple[float, float, float]:
    return rows[p, 0], rows[p, 1], rows[p, 2]


@jit_in_place
def shell_sums(
    values: NDArray, layout: Layout, inner: NDArray, outer: NDArray, sums: NDArray
) -> None:
    """For each peak and side, add up the weighted values and the weights in a shell.

    The shell lies between the peak's `inner` and `outer` distances. `sums` has the
    shape (peaks, 2 sides, 2).
    """
    n0, n1, n2 = values.shape
    for p in range(len(inner)):
        c0, c1, c2 = _triple(layout.centers, p)
        w0, w1, w2 = _triple(layout.widths, p)
        least, most, per_sample = inner[p] ** 2, outer[p] ** 2, 1 / w2
        back = back_weight = forth = forth_weight = 0.0
        for i in range(*_span(c0, outer[p] * w0, n0)):
            for j in range(*_span(c1, outer[p] * w1, n1)):
                across = ((i - c0) / w0) ** 2 + ((j - c1) / w1) ** 2
                for k in range(*_chord(c2, w2, most - across, n2)):
                    along = (layout.locations[k] - c2) * per_sample
                    weight = layout.weights[i, j, k] if layout.weights.size else 1.0
                    weight = weight if least <= across + along * along < most else 0.0
                    ahead = weight if along > 0 else 0.0
                    forth += ahead * values[i, j, k]
                    forth_weight += ahead
                    back += (weight - ahead) * values[i, j, k]
                    back_weight += weight - ahead
        sums[p, 0, 0], sums[p, 0, 1] = back, back_weight
        sums[p, 1, 0], sums[p, 1, 1] = forth, forth_weight


@jit_in_place
def add_claims(claims: NDArray, layout: Layout, radii: NDArray) -> None:
    """Add each peak's claim on the samples of its footprint."""
    n0, n1, n2 = claims.shape
    for p in range(len(radii)):
        c0, c1, c2 = _triple(layout.centers, p)
        w0, w1, w2 = _triple(layout.widths, p)
        back, forth, amplitude = radii[p, 0], radii[p, 1], layout.amplitudes[p]
        reach = max(back, forth)
        for i in range(*_span(c0, reach * w0, n0)):
            for j in range(*_span(c1, reach * w1, n1)):
                across = ((i - c0) / w0) ** 2 + ((j - c1) / w1) ** 2
                for k in range(*_chord(c2, w2, reach**2 - across, n2)):
                    along = (layout.locations[k] - c2) / w2
                    squared = across + along * along
                    if squared < (forth if along > 0 else back) ** 2:
                        claims[i, j, k] += _claim(amplitude, squared)


@jit_in_place
def footprint_sums(
    residual: NDArray,
    grain: NDArray,
    claims: NDArray,
    is_missing: NDArray,
    layout: Layout,
    radii: NDArray,
    bells: NDArray,
    sums: NDArray,
) -> None:
    """Add to each peak's row of sums. Its share of a sample is its part of all claims.

    SHARE sums its shares of the residual, VARIANCE the squared shares of the grain,
    COUNT the shares, and WEIGHT their weights. The others are over its core, weighted
    by a Gaussian of its widths: CORE sums that weight, and CORE_SQUARES the squared
    residual over a sample's variance. MISSING counts samples. From MASS on come the
    moments of its share, in the last two axes. `bells` is scratch for the last axis.
    """
    n0, n1, n2 = residual.shape
    for p in range(len(radii)):
        c0, c1, c2 = _triple(layout.centers, p)
        w0, w1, w2 = _triple(layout.widths, p)
        back, forth, amplitude = radii[p, 0], radii[p, 1], layout.amplitudes[p]
        reach, out = max(back, forth), sums[p]
        for k in range(*_span(c2, _CORE * w2, n2)):
            bells[k] = math.exp(-(((layout.locations[k] - c2) / w2) ** 2) / 2)
        for i in range(*_span(c0, reach * w0, n0)):
            for j in range(*_span(c1, reach * w1, n1)):
                row = (j - c1) / w1
                across = ((i - c0) / w0) ** 2 + row * row
                line_bell = math.exp(-across / 2) if across < _CORE**2 else 0.0
                mass = by_column = column_column = 0.0
                for k in range(*_chord(c2, w2, reach**2 - across, n2)):
                    column = (layout.locations[k] - c2) / w2
                    squared = across + column * column
                    if squared >= (forth if column > 0 else back) ** 2:
                        continue
                    # Rounding may leave a sample on the rim without this peak's claim.
                    claim = _claim(amplitude, squared)
                    share = claim / max(claims[i, j, k], claim)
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
                    here = bell * (own + amplitude * bell)
                    mass += here
                    by_column += here * column
                    column_column += here * column * column
                out[MASS] += mass
                out[BY_ROW] += mass * row
                out[BY_COLUMN] += by_column
                out[ROW_ROW] += mass * row * row
                out[ROW_COLUMN] += by_column * row
                out[COLUMN_COLUMN] += column_column
