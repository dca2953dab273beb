"""Does a peak show in the data themselves, as a person would see it in a plot?

No template and no background is exact, so a fit can gain from a peak that is not there:
on another's tail, at the top of a jump, or on the rim of a cell. These tests look at
the data alone. Heights are in units of the peak's amplitude, so a dip counts upward,
and distances are in its widths.
"""

import itertools
from functools import cache

import numpy as np
from numpy.typing import NDArray

from skshape._kernels import rays
from skshape._kernels.smoothing import LEAST_BLUR, smooth_at
from skshape._old_detection.fit import Fitter
from skshape._old_detection.shapes import as_volume

BLUR = 0.4
"""Of a width, over which the data are averaged. It costs 7% of the height an axis."""

RISE = 0.2
"""By how much the data may rise from a top before they fall. More is the flank of a
greater peak."""

RISE_ERRORS = 3.0
"""Standard errors by which they may rise besides, as shot noise roughens a top."""

GRAIN_WIDTHS = 1.5
"""The sigma, in widths, over which that noise is measured."""

SURROUNDINGS = 16
"""Points on each side, along each axis, whose median is a peak's surroundings."""

COVER = 2 / 3
"""The sigma, in widths, of an average that reaches samples up to two widths away."""


def shows_in_the_data(fitter: Fitter, peaks: NDArray) -> NDArray:
    """Whether each peak shows along every line through it: each axis and diagonal."""
    if not fitter.shapes.is_bump or not len(peaks):  # only a bump has a top to look for
        return np.ones(len(peaks), bool)
    positions, widths = peaks["position"].copy(), fitter.widths(peaks)
    error = np.fmax(height_error(fitter, peaks, positions), 0)  # NaN in a gap
    rises = RISE + RISE_ERRORS * error
    tops = rays.Tops(positions, widths, BLUR * widths, peaks["amplitude"].copy(), rises)
    data, lines = as_volume(fitter.samples.values), directions(fitter.residual.ndim)
    return rays.show_on_all_lines(data, fitter.problem.weights, tops, lines)


@cache
def directions(ndim: int) -> NDArray:
    """A unit vector for each line from a sample through a neighbour: 1, 4 or 13."""
    steps = np.array([*itertools.product((-1.0, 0, 1), repeat=ndim)])
    steps = steps[: len(steps) // 2]
    return steps / np.linalg.norm(steps, axis=1, keepdims=True)


def heights_at(fitter: Fitter, peaks: NDArray, points: NDArray) -> NDArray:
    """The smoothed data at each peak's row of points, over its amplitude."""
    blur = BLUR * fitter.widths(peaks)
    values = smoothed(fitter, fitter.samples.values, points, blur)
    return values / peaks["amplitude"][:, None]


def height_error(fitter: Fitter, peaks: NDArray, points: NDArray) -> NDArray:
    """The standard error of `heights_at` one point for each peak, from the grain."""
    widths = fitter.widths(peaks)
    grain = fitter.samples.grain
    white = smoothed(fitter, grain, points, GRAIN_WIDTHS * widths, squared=True)
    blur = np.maximum(BLUR * widths, LEAST_BLUR)
    count = np.prod(2 * np.sqrt(np.pi) * blur, axis=1)  # of samples in such a mean
    return np.sqrt(white / count) / abs(peaks["amplitude"])


def deepest_sag(heights: NDArray) -> NDArray:
    """How far each row of evenly spaced heights sags below a chord, at the most."""
    sags = np.empty(len(heights))
    rays.deepest_sags(heights, sags)
    return sags


def prominence(fitter: Fitter, peaks: NDArray) -> NDArray:
    """How far each peak stands out of the median around it, over its amplitude.

    That is taken along the axes, as far as a filter of the peak's width would reach.
    """
    if not len(peaks):
        return np.zeros(0)
    values = fitter.samples.values
    widths, position = fitter.widths(peaks), peaks["position"]
    reach = fitter.shapes.filter_reach(1) / fitter.shapes.sigma
    steps = np.arange(1, SURROUNDINGS + 1) / SURROUNDINGS
    offsets = np.kron(steps[:, None], np.diag(reach))  # (points, axes)
    both_sides = np.array([offsets, -offsets]) * widths[:, None, None]
    at = np.round(position[:, None, None] + both_sides).astype(int)
    index = tuple(np.moveaxis(at.clip(0, np.subtract(values.shape, 1)), -1, 0))
    is_present = ((at >= 0) & (at < values.shape)).all(axis=-1)
    if fitter.samples.present is not None:
        is_present &= fitter.samples.present[index]
    # The mean of two opposite points has no slope.
    sums = np.where(is_present, values[index], 0).sum(axis=1)
    counts = is_present.sum(axis=1)
    around = _median_of_rows(sums / np.where(counts > 0, counts, np.nan))
    top = smoothed(fitter, values, position, BLUR * widths)
    return (top - around) / peaks["amplitude"]


def is_covered(fitter: Fitter, peaks: NDArray) -> NDArray:
    """Whether there are samples within two widths of each peak's top."""
    if fitter.samples.weights is None:
        return np.ones(len(peaks), bool)
    blur = COVER * fitter.widths(peaks)
    return np.isfinite(smoothed(fitter, fitter.residual, peaks["position"], blur))


def smoothed(
    fitter: Fitter,
    values: NDArray,
    points: NDArray,
    blur: NDArray,
    *,
    squared: bool = False,
) -> NDArray:
    """The Gaussian mean of the values or their squares at each point; NaN in a gap.

    Each row of `blur` has the sigmas for one point, or for one row of points.
    """
    sets = points if points.ndim == 3 else points[:, None]
    means = smooth_at(
        as_volume(values),
        fitter.problem.weights,
        np.ascontiguousarray(sets),
        np.ascontiguousarray(blur),
        squared,
    )
    return means.reshape(points.shape[:-1])


def _median_of_rows(values: NDArray) -> NDArray:
    """As `np.nanmedian` gives it, but far quicker, and silent on a row of NaN."""
    rising, rows = np.sort(values, axis=1), np.arange(len(values))
    last = np.isfinite(values).sum(axis=1) - 1
    return (rising[rows, last // 2] + rising[rows, (last + 1) // 2]) / 2
