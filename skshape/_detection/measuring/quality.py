"""The columns that say when to distrust a row, and those that say how round it is."""

import numpy as np
from numpy.typing import NDArray

from skshape._detection.neighbors import close_pairs, points_of
from skshape._detection.noise import Noise, Templates
from skshape._detection.noise.filters import filter_reach
from skshape._detection.pairs import pairs_within
from skshape._detection.peaks import joined, select
from skshape._detection.pursuit.candidates import extremes_as_peaks
from skshape._detection.pursuit.fit import Fitter
from skshape._detection.pursuit.heights import top_heights
from skshape._detection.samples import Samples
from skshape._detection.shapes import Shapes

CORE = 3.0
"""Widths within which a peak is above 1% of its height."""

TOP = 1.5
"""Widths within which a sample at the ceiling belongs to a peak's top."""

BLEND = 2.0
"""Times the sum of their widths, within which two peaks are blended: 4 sigma, where the
lesser's errors begin to grow."""

POOR_FIT, PAIR_GAIN = 3.0, 3.0
"""Chi-square for each sample from which a peak may be two, and the factor by which two
must then lower it."""

MOST_STRETCH = 3.0
"""The most by which a peak counts as longer or shorter than its fitted widths. Noise
could make a faint one's moments anything."""

SURROUNDINGS = 16
"""Points on each side, along each axis, whose median is a peak's surroundings."""


def is_blended(
    templates: Templates, noise: Noise, fitter: Fitter, peaks: NDArray
) -> NDArray:
    """Whether each peak overlaps a true one, or has a shoulder that got no row."""
    i, j, is_true = *_close_pairs(fitter.shapes, peaks), peaks["is_true"]
    is_close = np.zeros(len(peaks), bool)
    is_close[i[is_true[j]]] = is_close[j[is_true[i]]] = True
    of_noise = peaks["count"] * noise.excess_in_sums(peaks)
    is_poor = peaks["across"] ** 2 > POOR_FIT * of_noise
    rows = np.flatnonzero(is_poor & is_true & ~is_close)
    if len(rows) and fitter.shapes.is_bump:
        is_close[rows] = _has_shoulder(templates, noise, fitter, select(peaks, rows))
    return is_close


def _close_pairs(shapes: Shapes, peaks: NDArray) -> tuple[NDArray, NDArray]:
    sizes = (shapes.bell_widths(peaks) / shapes.sigma)[:, -shapes.ndim :].mean(axis=1)
    return close_pairs(peaks, shapes.sigma, BLEND * sizes)[:2]


def _has_shoulder(
    templates: Templates, noise: Noise, fitter: Fitter, peaks: NDArray
) -> NDArray:
    """Whether each fits far better with the highest candidate left beside it."""
    both = joined(peaks, extremes_as_peaks(noise, templates))
    own, other = np.sort(_close_pairs(fitter.shapes, both), axis=0)
    share = both["amplitude"][other] / both["amplitude"][own]
    pairs = np.flatnonzero((own < len(peaks)) & (other >= len(peaks)) & (share > 0))
    pairs = pairs[np.argsort(-share[pairs])]
    rows, first = np.unique(own[pairs], return_index=True)
    one, two = fitter.alone_and_in_pairs(
        select(both, rows), select(both, other[pairs[first]])
    )
    has_one_sign = two["amplitude"].prod(axis=1) > 0
    has_shoulder = np.zeros(len(peaks), bool)
    has_shoulder[rows] = has_one_sign & (PAIR_GAIN * two["cost"][:, 0] < one["cost"])
    return has_shoulder


def is_at_edge(peaks: NDArray, shapes: Shapes, ends: NDArray) -> NDArray:
    """Whether the data, which lie from 0 to `ends`, end within each peak's core."""
    room = np.minimum(peaks["position"], ends - peaks["position"])
    return np.any((room < CORE * shapes.bell_widths(peaks))[:, -shapes.ndim :], axis=1)


def is_near(peaks: NDArray, shapes: Shapes, samples: NDArray, radius: float) -> NDArray:
    """Whether any of the samples (a frame and a position) is within so many widths."""
    is_found = np.zeros(len(peaks), bool)
    if len(samples) and len(peaks):
        sizes = (shapes.bell_widths(peaks) / shapes.sigma)[:, -shapes.ndim :].max(
            axis=1
        )
        frames = np.r_[peaks["frame"], samples[:, 0]]
        positions = np.vstack([peaks["position"], samples[:, 1:]]) / shapes.sigma
        points = points_of(frames, positions, radius * sizes.max())
        near, _ = pairs_within(
            points[: len(peaks)], radius * sizes, points[len(peaks) :]
        )
        is_found[near] = True
    return is_found


def elongation_and_angle(moments: NDArray, widths: NDArray) -> tuple[NDArray, NDArray]:
    """Of each spot in an image: its long axis over its short one, and that's direction.

    The moments M were taken under a Gaussian of the fitted widths, in units of those. A
    Gaussian spot of covariance C gives inverse(M) = inverse(C) + 1.
    """
    with np.errstate(invalid="ignore", divide="ignore"):
        _, y, x, yy, yx, xx = np.nan_to_num(
            moments / moments[:, :1], posinf=0, neginf=0
        ).T
    long, short, angle = _axes(yy - y * y, yx - y * x, xx - x * x)
    most = MOST_STRETCH**2
    long, short = (
        1 / (1 / v.clip(1 / (1 + most), most / (1 + most)) - 1) for v in (long, short)
    )
    cos, sin = np.cos(angle), np.sin(angle)
    down, along = widths.T
    long, short, angle = _axes(
        (long * sin**2 + short * cos**2) * down**2,
        (long - short) * sin * cos * down * along,
        (long * cos**2 + short * sin**2) * along**2,
    )
    return np.sqrt(long / short), angle % np.pi


def _axes(yy: NDArray, yx: NDArray, xx: NDArray) -> tuple[NDArray, NDArray, NDArray]:
    """The eigenvalues of such a covariance, and the greater's angle from x to y."""
    mean, half_gap = (yy + xx) / 2, np.hypot((xx - yy) / 2, yx)
    return mean + half_gap, mean - half_gap, np.arctan2(2 * yx, xx - yy) / 2


def prominence(samples: Samples, shapes: Shapes, peaks: NDArray) -> NDArray:
    """How far each peak stands out of the median around it, over its amplitude.

    That is taken along the axes, as far as a filter of the peak's width would reach.
    """
    values, shape = samples.values, samples.values.shape[1:]
    reach = np.diag(filter_reach(shapes, 1) / shapes.sigma)[-shapes.ndim :]
    offsets = np.kron(np.arange(1, SURROUNDINGS + 1)[:, None] / SURROUNDINGS, reach)
    both_sides = (
        np.array([offsets, -offsets]) * shapes.bell_widths(peaks)[:, None, None]
    )
    at = np.round(peaks["position"][:, None, None] + both_sides).astype(int)
    is_present = ((at >= 0) & (at < shape)).all(axis=-1)
    index = (
        peaks["frame"][:, None, None],
        *np.moveaxis(at.clip(0, np.subtract(shape, 1)), -1, 0),
    )
    if samples.has_weights:
        is_present &= samples.weights[index] > 0
    # The mean of two opposite points has no slope.
    counts = is_present.sum(axis=1)
    means = np.where(is_present, values[index], 0).sum(axis=1) / np.where(
        counts > 0, counts, np.nan
    )
    rising, rows = np.sort(means, axis=1), np.arange(len(peaks))
    last = np.isfinite(means).sum(axis=1) - 1
    around = (rising[rows, last // 2] + rising[rows, (last + 1) // 2]) / 2
    return np.nan_to_num(
        top_heights(samples, shapes, peaks) - around / peaks["amplitude"]
    )
