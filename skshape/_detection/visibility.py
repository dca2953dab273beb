"""Does a peak show in the data themselves, as a person would see it in a plot?

No template and no background is exact, so a fit can gain from a peak that is not there:
on another's tail, at the top of a jump, or on the rim of a cell. These tests look at
the data alone. Heights are in units of the peak's amplitude, so a dip counts upward,
and distances are in its widths.
"""

import itertools

import numpy as np
from numpy.typing import NDArray

from skshape._detection.fit import Fitter
from skshape._detection.peaks import select
from skshape._detection.shapes import as_volume, on_three_axes
from skshape._kernels.peaks import smooth_at

BLUR = 0.4
"""Of a width, over which the data are averaged. It costs 7% of the height an axis."""

LEAST_BLUR = 0.5
"""Samples: a narrower average would not reach the nearest one."""

LEAST_WIDTH = 0.7
"""Samples. The rays of a narrower peak would not leave its own sample soon enough."""

RAY_STEP = 0.5
"""Widths between the points of a ray, where its shape is judged."""

NEAR = np.arange(0, 5.1, RAY_STEP)
"""Those points. By 5 widths a peak has reached its foot."""

FAR = np.array([6.5, 8, 10, 12])
"""Further points, to the end of the longest flat top that is no background."""

FALL = 0.2
"""By how much the data must fall from a top."""

RISE = 0.2
"""By how much they may rise first. More is the flank of a greater peak."""

RISE_ERRORS = 3.0
"""Standard errors by which they may rise besides, as shot noise roughens a top."""

GRAIN_WIDTHS = 1.5
"""The sigma, in widths, over which that noise is measured."""

QUICK_FALL = 1.0
"""Widths within which a Gaussian falls that far."""

SAG = 0.05
"""How far the data must sag below a chord to make a foot. At a Gaussian's foot they sag
by 0.25, and a texture under it may undo most of that."""

ROUNDNESS = 0.03
"""How far a top must stand above the chord across it. A Gaussian's top stands by
0.3, but by far less between two neighbours. A point on a tail lies below the chord."""

ROUND_STEPS = 3
"""Steps to either side of a top that such chords cover: one width to either side of the
top, and of the points next to it."""

SAG_REACHES = (2, 3, 4)
"""Steps to either side that a chord over a foot may span."""

FOOT = 3.0
"""Widths within which a ray should reach the peak's foot, unless the data end."""

SURROUNDINGS = 16
"""Points on each side, along each axis, whose median is a peak's surroundings."""

COVER = 2 / 3
"""The sigma, in widths, of an average that reaches samples up to two widths away."""


def shows_in_the_data(fitter: Fitter, peaks: NDArray) -> NDArray:
    """Whether each peak shows along every line through it: each axis and diagonal.

    On a line it shows if the data fall to both sides. On a slope they fall to one side
    only, so a round top with a foot on each side will do as well. A tail has no round
    top, and the top of a jump has no foot on its upper side.
    """
    shows = np.ones(len(peaks), bool)
    if not fitter.shapes.is_bump or not len(peaks):  # only a bump has a top to look for
        return shows
    for direction in directions(fitter.residual.ndim):
        # Most peaks fall at once, and need no longer rays.
        forth, back = _rays(fitter, peaks, direction, NEAR[NEAR <= QUICK_FALL])
        in_doubt = shows & ~(_falls(forth, RISE) & _falls(back, RISE))
        if in_doubt.any():
            shows[in_doubt] = _shows_along(fitter, select(peaks, in_doubt), direction)
    return shows


def _shows_along(fitter: Fitter, peaks: NDArray, direction: NDArray) -> NDArray:
    forth, back = _rays(fitter, peaks, direction, np.r_[NEAR, FAR])
    error = np.nan_to_num(height_error(fitter, peaks, peaks["position"]))
    rise = RISE + RISE_ERRORS * error[:, None]
    falls = _may_fall(forth, rise) & _may_fall(back, rise)
    has_feet = _has_foot(forth, rise) & _has_foot(back, rise)
    return falls | (has_feet & _is_round(forth, back))


def directions(ndim: int) -> NDArray:
    """A unit vector for each line from a sample through a neighbour: 1, 4 or 13."""
    steps = np.array([*itertools.product((-1.0, 0, 1), repeat=ndim)])
    steps = steps[: len(steps) // 2]
    return steps / np.linalg.norm(steps, axis=1, keepdims=True)


def heights_at(fitter: Fitter, peaks: NDArray, points: NDArray) -> NDArray:
    """The smoothed data at each peak's row of points, over its amplitude."""
    blur = BLUR * fitter.widths(peaks)[:, None]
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
    sags = [
        (heights[:, : -2 * k] + heights[:, 2 * k :]) / 2 - heights[:, k:-k]
        for k in SAG_REACHES
    ]
    return np.fmax.reduce(np.hstack(sags), axis=1)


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
    blur: NDArray | float,
    *,
    squared: bool = False,
) -> NDArray:
    """The Gaussian mean of the values or their squares at each point; NaN in a gap."""
    blur = np.broadcast_to(np.maximum(blur, LEAST_BLUR), points.shape)
    means = smooth_at(
        as_volume(values),
        fitter.problem.weights,
        on_three_axes(points, 0).reshape(-1, 3),
        on_three_axes(blur, 1).reshape(-1, 3),
        squared,
    )
    return means.reshape(points.shape[:-1])


def _rays(
    fitter: Fitter, peaks: NDArray, direction: NDArray, distances: NDArray
) -> tuple[NDArray, NDArray]:
    """The heights at these distances forth and back, less the top's; NaN if missing."""
    steps = direction * np.maximum(fitter.widths(peaks), LEAST_WIDTH)
    both_ways = np.r_[distances, -distances]
    points = peaks["position"][:, None] + both_ways[:, None] * steps[:, None]
    heights = heights_at(fitter, peaks, points)
    ends = np.subtract(fitter.residual.shape, 0.5)
    heights[((points < -0.5) | (points > ends)).any(axis=-1)] = np.nan
    forth, back = np.hsplit(heights - heights[:, :1], 2)
    return forth, back


def _is_cut(ray: NDArray) -> NDArray:
    """Whether a gap or the end of the data hides the ray's way to the foot."""
    return np.isnan(ray[:, : len(NEAR)][:, NEAR <= FOOT]).any(axis=1)


def _falls(ray: NDArray, rise: NDArray | float) -> NDArray:
    """Whether the data fall along the ray before they rise by more than `rise`."""
    has_risen = np.logical_or.accumulate(ray > rise, axis=1)
    return np.any((ray < -FALL) & ~has_risen, axis=1)


def _may_fall(ray: NDArray, rise: NDArray) -> NDArray:
    """Whether they fall, or are cut off before they have risen."""
    rises = np.any(ray[:, : len(NEAR)][:, NEAR <= FOOT] > rise, axis=1)
    return _falls(ray, rise) | (_is_cut(ray) & ~rises)


def _has_foot(ray: NDArray, rise: NDArray) -> NDArray:
    """Whether the data fall or sag along the ray, or are cut off."""
    return _falls(ray, rise) | (deepest_sag(ray[:, : len(NEAR)]) > SAG) | _is_cut(ray)


def _is_round(forth: NDArray, back: NDArray) -> NDArray:
    """Whether the top, or a point beside it, stands above the chord across it.

    The points beside it count as a neighbour's misfit draws a candidate off its top.
    A higher one counts only if it is a maximum, and not on the way up that neighbour.
    """
    line = np.c_[back[:, ROUND_STEPS:0:-1], forth[:, : ROUND_STEPS + 1]]
    reach = ROUND_STEPS - 1
    chords = (line[:, : -2 * reach] + line[:, 2 * reach :]) / 2
    tops = line[:, reach:-reach]
    before, after = line[:, reach - 1 : -reach - 1], line[:, reach + 1 : -reach + 1]
    is_own = (tops <= 0) | (tops >= np.maximum(before, after))
    return np.any((tops - chords > ROUNDNESS) & is_own, axis=1)


def _median_of_rows(values: NDArray) -> NDArray:
    """As `np.nanmedian` gives it, but far quicker, and silent on a row of NaN."""
    rising, rows = np.sort(values, axis=1), np.arange(len(values))
    last = np.isfinite(values).sum(axis=1) - 1
    return (rising[rows, last // 2] + rising[rows, (last + 1) // 2]) / 2
