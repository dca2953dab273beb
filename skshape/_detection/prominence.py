"""Is it a peak of its own, or a wing, a tail, a shoulder or a corner of another?

No template is exact, so a fit leaves something over beside any bright peak. These
tests therefore look at the data themselves, as a person would at a plot.
"""

import numpy as np
from numpy.typing import NDArray

from skshape._detection import constants
from skshape._detection.fit import Fitter
from skshape._detection.peaks import greedy, joined, select
from skshape._detection.shapes import as_volume, on_three_axes
from skshape._kernels.peaks import smooth_at

_BLUR = 1 / 3  # of a width, over which the data are averaged: it costs 5% of the height
_STEPS = np.linspace(0, 1, 9)  # along a line


def prominence(fitter: Fitter, peaks: NDArray, values: NDArray) -> NDArray:
    """How far each peak stands out of the median around it, over its amplitude."""
    widths = fitter.widths(peaks)
    reach = fitter.shapes.filter_reach(1) / fitter.shapes.sigma
    offsets = np.kron(
        np.r_[_STEPS[1:], _STEPS[1:] - _STEPS[1] / 2][:, None], np.diag(reach)
    )
    points = (
        peaks["position"][:, None, None] + [offsets, -offsets] * widths[:, None, None]
    )
    at = np.round(points).astype(int)
    index = np.ravel_multi_index(tuple(at.T), values.shape, mode="clip")
    present = ((at >= 0) & (at < values.shape)).all(axis=-1).T
    if fitter.samples.present is not None:
        present &= fitter.samples.present.take(index)
    # The mean of opposite points has no slope.
    count = present.sum(axis=1)
    around = (values.take(index) * present).sum(axis=1) / np.maximum(count, 1)
    around = np.sort(np.where(count, around, np.nan), axis=0)
    last, rows = (count > 0).sum(axis=0) - 1, np.arange(len(peaks))
    median = (around[last // 2, rows] + around[(last + 1) // 2, rows]) / 2
    top = _smoothed(fitter, values, peaks["position"], _BLUR * widths)
    return (top - median) / peaks["amplitude"]


def is_covered(fitter: Fitter, peaks: NDArray) -> NDArray:
    """Whether there are samples within two widths of each peak's top."""
    if fitter.samples.weights is None:
        return np.ones(len(peaks), bool)
    widths = 2 * _BLUR * fitter.widths(peaks)
    return np.isfinite(_smoothed(fitter, fitter.residual, peaks["position"], widths))


def is_distinct(
    fitter: Fitter, greater: NDArray, lesser: NDArray, *, fitted: bool = False
) -> NDArray:
    """Whether the lesser of each pair is a peak of its own.

    A candidate must show as a bump. Once it is `fitted`, it is enough if the fit
    keeps the two apart.
    """
    offset = (greater["position"] - lesser["position"]) / fitter.widths(greater)
    squared = (offset**2).sum(axis=1)
    narrower = (lesser["log_width"].clip(0) - greater["log_width"]).mean(axis=1)
    flank = abs(greater["amplitude"]) * np.exp(
        2 * np.minimum(narrower, 0) - squared / 2
    )
    height = abs(lesser["amplitude"])
    alike = lesser["amplitude"] * greater["amplitude"] > 0
    distinct = height > constants.RESOLUTION * flank
    if not fitter.shapes.is_bump:
        return distinct
    distinct &= fitted
    due = ~distinct & (alike | fitted | (height > flank))
    distinct[due] = _is_bump(fitter, select(greater, due), select(lesser, due))
    is_background = greater["log_width"].mean(axis=1) > np.log(constants.WIDEST)
    return (distinct & (squared > 0.5**2)) | is_background


def _is_bump(fitter: Fitter, greater: NDArray, lesser: NDArray) -> NDArray:
    """Whether, on the line through both, the lesser has a rounded top and a foot.

    The foot is where the data sag below a chord. It must lie between two peaks; beside
    a dip, it must lie on the far side, or the peak is the dip's shoulder.
    """
    data = fitter.samples.values
    widths = fitter.widths(lesser)
    height = lesser["amplitude"]
    alike = height * greater["amplitude"] > 0
    offset = greater["position"] - lesser["position"]
    distance = np.linalg.norm(offset / widths, axis=1) + constants.PRECISION
    end = np.where(alike, np.minimum(distance, 6), -4)  # in widths
    start = -0.75 * alike  # a misfit draws a candidate toward the greater
    tops = np.outer(start, [0, 0, 0, 1, 1, 1]) + np.tile([-1, 0, 1], 2)
    along = np.c_[start[:, None] + np.outer(end - start, _STEPS), tops]
    step = offset / distance[:, None]
    points = lesser["position"][:, None] + along[..., None] * step[:, None]
    values = _smoothed(fitter, data, points, _BLUR * widths[:, None]) / height[:, None]
    line, tops = values[:, : len(_STEPS)], values[:, len(_STEPS) :].reshape(-1, 2, 3)
    top = (tops @ [-0.5, 1, -0.5]).max(axis=1)
    chords = [
        (line[:, : -2 * k] + line[:, 2 * k :]) / 2 - line[:, k:-k] for k in (2, 3, 4)
    ]
    sag = np.hstack(chords).max(axis=1)

    white = _smoothed(fitter, fitter.samples.grain, points[:, 3], 1.5 * widths, power=2)
    averaged = np.prod(2 * np.sqrt(np.pi) * np.maximum(_BLUR * widths, 0.5), axis=1)
    error = np.sqrt(1.5 * white / averaged) / abs(height)
    # Beside a much greater peak, noise is no excuse for a top that does not show.
    excuse = error * np.minimum(abs(height / greater["amplitude"]), 1)
    fails = top < constants.SHARE * (1 - np.exp(-0.5)) - excuse
    fails |= distance < 1.5  # its top would be the greater one's
    fails |= sag < constants.SAG * (error + constants.SHARE**4)
    fails[~alike] |= prominence(fitter, select(lesser, ~alike), data) < constants.SHARE
    return ~fails


def screened(fitter: Fitter, peaks: NDArray, new: NDArray, strict: bool) -> NDArray:
    """The candidates that are distinct from the greater peaks beside them.

    Unless `strict`, they are judged as if they had been fitted.
    """
    if not len(peaks):
        return new
    i, j, _ = fitter.overlaps(joined(new, peaks))
    across = (i >= len(new)) & (j < len(new))
    i, j = i[across] - len(new), j[across]
    i, j = (index[_size(peaks)[i] > _size(new)[j]] for index in (i, j))
    is_part = ~is_distinct(fitter, select(peaks, i), select(new, j), fitted=not strict)
    return select(new, np.bincount(j, is_part, len(new)) == 0)


def merged(
    fitter: Fitter, peaks: NDArray, i: NDArray, j: NDArray, *, fitted: bool = False
) -> tuple[NDArray, NDArray]:
    """The peaks, and a mask of those that are no part of their partner in `i` and `j`.

    One with parts of its own height has a flat top, and takes their mean and variance.
    """
    size, amplitude = _size(peaks), peaks["amplitude"]
    i, j = (index[size[i] >= size[j]] for index in (i, j))
    is_part = ~is_distinct(fitter, select(peaks, i), select(peaks, j), fitted=fitted)
    i, j = i[is_part], j[is_part]
    keep = greedy(i, j, size)
    absorbs = keep[i] & ~keep[j] & (amplitude[j] / amplitude[i] > 0.5)
    if not absorbs.any() or not fitter.shapes.is_bump:
        return peaks, keep
    absorbs[absorbs] = (
        prominence(fitter, select(peaks, j[absorbs]), fitter.samples.values) > 0.5
    )
    i, j, rows = i[absorbs], j[absorbs], np.unique(i[absorbs])
    owner, parts = rows.searchsorted(np.r_[rows, i]), select(peaks, np.r_[rows, j])
    widths, position = fitter.widths(parts), parts["position"]
    mass = abs(parts["amplitude"]) * widths.prod(axis=1)
    share = (mass / np.bincount(owner, mass)[owner])[:, None]
    mean, variance = np.zeros((2, len(rows), position.shape[1]))
    np.add.at(mean, owner, share * position)
    np.add.at(variance, owner, share * (widths**2 + (position - mean[owner]) ** 2))
    peaks, log_width = select(peaks), np.log(np.sqrt(variance) / fitter.shapes.sigma)
    peaks["position"][rows] = mean
    peaks["log_width"][rows] = np.minimum(log_width, np.log(constants.WIDEST))
    if fitter.shapes.is_flexible:
        peaks["wings"][rows[log_width.min(axis=1) > np.log(2)]] = -4
    peaks["is_stale"][rows], peaks["is_tried"][rows] = True, False
    return peaks, keep


def _size(peaks: NDArray) -> NDArray:
    """The root of each peak's energy."""
    return abs(peaks["amplitude"]) * np.exp(peaks["log_width"].sum(axis=1) / 2)


def _smoothed(
    fitter: Fitter, values: NDArray, points: NDArray, widths: NDArray, power: int = 1
) -> NDArray:
    widths = np.broadcast_to(np.maximum(widths, 0.5), points.shape)
    at, over = (
        on_three_axes(a, k).reshape(-1, 3) for k, a in enumerate([points, widths])
    )
    means = smooth_at(as_volume(values), fitter.problem.weights, at, over, power == 2)
    return means.reshape(points.shape[:-1])
