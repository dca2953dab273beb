"""The tops by which a record is aligned. They are quick to find, and need no fit."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from skshape._kernels.extrema import find_extrema
from skshape._old_detection.grid import on_coarse_grid
from skshape._old_detection.mask import find_missing
from skshape._old_detection.record import CheckedRecord
from skshape._old_detection.robust import quiet_spread
from skshape._old_detection.samples import grain_of
from skshape._old_detection.sampling import between_samples
from skshape._old_detection.shapes import as_volume
from skshape._validation.data import copy_into

FINE, COARSE = 0.8, 2.0
"""In sigmas: the filter is the difference of these two blurs. It is narrower than a
matched one, so that a neighbour hardly moves a top."""

LEAST_ERRORS = 4.0
"""Standard errors of white noise that a top must reach."""

MOST_LANDMARKS = 300
"""The highest so many say all that a smooth warp needs."""

TALL_QUANTILE = 0.9
"""Of a record's heights. Tops from there on count alike, so that none decides alone."""

HEIGHT_POWER = 0.35
"""A lower top counts by this power of its height: a tenth as high, nearly half."""


class Landmarks(NamedTuple):
    """Points of shape (k, ndim), and weights of at most 1, which dips have negative."""

    points: NDArray
    weights: NDArray


def find_landmarks(record: CheckedRecord, sigmas: NDArray, sign: int) -> Landmarks:
    """The record's tops of this sign, or for 0 of both. `sigmas` are in its units."""
    gridded = on_coarse_grid(record, sigmas.min())
    values = copy_into(np.empty(gridded.grid.data.shape), gridded.grid.data)
    is_present = ~find_missing(values)
    if not is_present.any():
        return Landmarks(np.empty((0, values.ndim)), np.empty(0))

    widths = sigmas / gridded.step
    fine, coarse = (_blurred(values, is_present, s * widths) for s in (FINE, COARSE))
    response = np.where(is_present, fine - coarse, 0)
    unit = abs(response).max() or 1.0  # float32 may not hold the data's own
    grain = grain_of(np.where(is_present, values, coarse))[is_present]
    samples_in_blur = np.prod(np.maximum(2 * np.sqrt(np.pi) * FINE * widths, 1))
    least = LEAST_ERRORS * quiet_spread(grain) / np.sqrt(samples_in_blur)
    tops = find_extrema(as_volume((response / unit).astype(np.float32)), least / unit)
    tops = tops[response.flat[tops] * sign >= 0]
    tops = tops[np.argsort(-abs(response.flat[tops]))[:MOST_LANDMARKS]]

    positions = gridded.to_record_positions(between_samples(response, tops))
    return Landmarks(positions / sigmas, _weights(response.flat[tops]))


def _blurred(values: NDArray, is_present: NDArray, widths: NDArray) -> NDArray:
    """The Gaussian mean of the samples that are present; 0 far from any."""
    if is_present.all():
        return ndimage.gaussian_filter(values, widths, mode="nearest")
    total, weight = (
        ndimage.gaussian_filter(each, widths, mode="nearest")
        for each in (np.where(is_present, values, 0), is_present.astype(float))
    )
    return total / np.where(weight > 0, weight, 1)


def _weights(heights: NDArray) -> NDArray:
    """For heights in order of falling size."""
    if not len(heights):
        return heights
    tall = abs(heights[int((1 - TALL_QUANTILE) * len(heights))])
    return np.sign(heights) * np.minimum(abs(heights) / tall, 1) ** HEIGHT_POWER
