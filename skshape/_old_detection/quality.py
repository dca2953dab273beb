"""The columns that say when to distrust a row, and those that say how round it is."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from skshape._kernels import footprints as kernel
from skshape._kernels.pairs import pairs_within
from skshape._old_detection.fit import Fitter
from skshape._old_detection.peaks import mask_of, select
from skshape._old_detection.samples import Samples

CORE = 3.0
"""Widths within which a peak is above 1% of its height. An end there cuts it."""

TOP = 1.5
"""Widths within which a sample at the ceiling belongs to a peak's top."""

BLEND = 2.0
"""Times the sum of their widths, within which two peaks are blended: 4 sigma, where the
lesser's errors begin to grow."""

MOST_STRETCH = 3.0
"""The most by which a peak counts as longer or shorter than its fitted widths. Noise
could make a faint one's moments anything."""


def gaps(samples: Samples, sigma: NDArray) -> NDArray:
    """Mask of the samples in a gap; empty if there is none.

    Uneven samples leave many of the grid's bins empty, so there a gap is a sigma long.
    """
    if samples.present is None:
        return np.zeros(0, bool)
    if samples.locations is None:
        return ~samples.present
    return ndimage.binary_opening(~samples.present, np.ones(int(np.ceil(sigma[0]))))


def is_at_edge(fitter: Fitter, peaks: NDArray) -> NDArray:
    """Whether an end of the data cuts each peak."""
    position, ends = peaks["position"], np.subtract(fitter.residual.shape, 1)
    room = np.minimum(position, ends - position)
    return np.any(room < CORE * fitter.widths(peaks), axis=1)


def is_saturated(fitter: Fitter, peaks: NDArray) -> NDArray:
    """Whether each peak's top reaches the data's ceiling, or a dip's their floor."""
    sigma, result = fitter.shapes.sigma, np.zeros(len(peaks), bool)
    radius = TOP * np.maximum(fitter.widths(peaks) / sigma, 1).max(axis=1)
    for sign, clipped in fitter.samples.clipped.items():
        near, _ = pairs_within(peaks["position"] / sigma, radius, clipped / sigma)
        result[near[np.sign(peaks["amplitude"][near]) == sign]] = True
    return result


def overlaps_any(fitter: Fitter, peaks: NDArray, neighbors: NDArray) -> NDArray:
    """Whether each peak overlaps one of `neighbors`."""
    sigma = fitter.shapes.sigma
    size, other = ((fitter.widths(p) / sigma).mean(axis=1) for p in (peaks, neighbors))
    points, others = peaks["position"] / sigma, neighbors["position"] / sigma
    # The wider of a pair finds it.
    i, j = pairs_within(points, 2 * BLEND * size, others)
    by_other, found = pairs_within(others, 2 * BLEND * other, points)
    i, j = np.r_[i, found], np.r_[j, by_other]
    distance = np.linalg.norm(points[i] - others[j], axis=1)
    overlap = (distance > 0) & (distance < BLEND * (size[i] + other[j]))
    return mask_of(i[overlap], len(peaks))


def has_shoulder(fitter: Fitter, peaks: NDArray) -> NDArray:
    """Whether a helper of its own sign lies on each: a peak too close to be listed."""
    sigma, helpers = fitter.shapes.sigma, select(peaks, peaks["is_helper"])
    radius = 2 * BLEND * (fitter.widths(peaks) / sigma).mean(axis=1)
    i, j = pairs_within(peaks["position"] / sigma, radius, helpers["position"] / sigma)
    is_alike = peaks["amplitude"][i] * helpers["amplitude"][j] > 0
    return mask_of(i[is_alike], len(peaks))


def flag_steps(rows: NDArray, samples: Samples, sigma: NDArray) -> None:
    """Fill in these columns for rows from the search for steps, which are in order."""
    position, width = rows["position"][:, 0], np.maximum(rows["sigma"], 1)
    start, stop = position - CORE * width, position + CORE * width
    rows["misfit"] = rows["scatter"]
    rows["is_at_edge"] = (start < 0) | (stop > len(samples.values) - 1)
    missing = np.flatnonzero(gaps(samples, sigma))
    rows["has_gap"] = missing.searchsorted(stop) > missing.searchsorted(start)
    overlaps_next = np.diff(position) < BLEND * (width[:-1] + width[1:])
    rows["is_blended"][:-1] |= overlaps_next
    rows["is_blended"][1:] |= overlaps_next


def misfit(sums: NDArray, noise_spread: NDArray) -> NDArray:
    """The root mean square of the residual under each peak, over the noise's."""
    weight = np.where(sums[:, kernel.CORE] > 0, sums[:, kernel.CORE], np.nan)
    return np.sqrt(sums[:, kernel.CORE_SQUARES] / weight) / noise_spread


def elongation_and_angle(sums: NDArray, widths: NDArray) -> tuple[NDArray, NDArray]:
    """Of each spot in an image: its long axis over its short one, and that's direction.

    The moments M were taken under a Gaussian of the fitted widths, in units of those. A
    Gaussian spot of covariance C gives inverse(M) = inverse(C) + 1.
    """
    mass = np.where(sums[:, kernel.MASS] == 0, np.nan, sums[:, kernel.MASS])
    means = sums[:, [kernel.BY_ROW, kernel.BY_COLUMN]] / mass[:, None]
    products = [
        kernel.ROW_ROW,
        kernel.ROW_COLUMN,
        kernel.ROW_COLUMN,
        kernel.COLUMN_COLUMN,
    ]
    moments = (sums[:, products] / mass[:, None]).reshape(-1, 2, 2)
    moments -= means[:, :, None] * means[:, None, :]
    moments[np.isnan(mass)] = np.eye(2) / 2  # as the fitted widths have it

    values, vectors = np.linalg.eigh(moments)
    most = MOST_STRETCH**2
    values = values.clip(1 / (1 + most), most / (1 + most))
    axes = widths[:, :, None] * vectors * np.sqrt(values / (1 - values))[:, None, :]
    variances, directions = np.linalg.eigh(axes @ axes.transpose(0, 2, 1))
    rows, columns = directions[:, :, 1].T
    return np.sqrt(variances[:, 1] / variances[:, 0]), np.arctan2(rows, columns) % np.pi
