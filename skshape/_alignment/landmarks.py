"""The tops by which a record is aligned. They are quick to find, and need no fit."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import uniform_filter1d
from scipy.special import comb, ndtri

from skshape._detection.pursuit.candidates import between_samples, find_extremes
from skshape._detection.query import Query
from skshape._detection.records.driver import load_stack, stacks_of
from skshape._detection.records.grid import Grid
from skshape._detection.records.loading import Loaded
from skshape._detection.records.record import CheckedRecord
from skshape._detection.samples import Samples, blurred

BINS_PER_SIGMA = 4
"""The fewest on which a peak half as wide as sigma is still well sampled."""

FINE, COARSE = 0.8, 2.0
"""In sigmas: the filter is the difference of these two blurs. It is narrower than a
matched one, so that a neighbour hardly moves a top."""

LEAST_ERRORS = 4.0
"""Standard errors that a top must reach."""

CELL = 0.75
"""In sigmas: longer than a detector's filter, and shorter than a peak."""

ORDER, QUIET = 6, 0.25
"""Of the differences that show the noise, which peaks hardly have; and the share of
them that is free of peaks even in a crowd."""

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


def find_landmarks(query: Query, records: Sequence[CheckedRecord]) -> list[Landmarks]:
    """Each record's tops of the query's sign."""
    loads = (load_stack(query, records, s, BINS_PER_SIGMA) for s in stacks_of(records))
    return [marks for load in loads for marks in landmarks_of(query, *load)]


def landmarks_of(query: Query, grid: Grid, loaded: Loaded) -> list[Landmarks]:
    """The same for a stack that is loaded."""
    sigma, ndim = query.shapes.sigma, query.shapes.ndim
    samples, widths = loaded.samples, sigma / grid.sizes
    response = _blurred(samples, FINE * widths) - _blurred(samples, COARSE * widths)
    in_blur = np.maximum(2 * np.sqrt(np.pi) * FINE * widths[-ndim:], 1).prod()
    scaled = response * (samples.weights > 0) if samples.has_weights else response
    least = LEAST_ERRORS * coarse_noise(samples, widths[-1]) / np.sqrt(in_blur)
    tops = find_extremes(response, scaled, least)
    tops = tops[query.is_asked_for(response.flat[tops])]
    at = np.column_stack(np.unravel_index(tops, response.shape))
    points = (grid.to_samples(between_samples(response, at)) / sigma)[:, -ndim:]
    heights, marks = response.flat[tops].astype(float), []
    borders = at[:, 0].searchsorted(range(1, len(samples)))
    for own in np.split(np.arange(len(at)), borders):
        own = own[np.argsort(-abs(heights[own]))[:MOST_LANDMARKS]]
        marks.append(Landmarks(points[own], _weights(heights[own])))
    return marks


def coarse_noise(samples: Samples, sigma: float) -> NDArray:
    """For each frame, the white noise that would disturb a peak as much as its own.

    A detector's filter or an interpolation hides noise from single samples, so it is
    also read from the means of cells.
    """
    size = int(CELL * sigma)
    if size < 2 or samples.values.shape[-1] <= size * ORDER:
        return samples.white_noise
    cells = uniform_filter1d(samples.values, size)[..., ::size]
    changes = abs(np.diff(cells, ORDER)).reshape(len(cells), -1)
    in_unit_noise = ndtri((1 + QUIET) / 2) * np.sqrt(comb(2 * ORDER, ORDER) / size)
    return np.maximum(
        samples.white_noise, np.quantile(changes, QUIET, 1) / in_unit_noise
    )


def _blurred(samples: Samples, widths: NDArray) -> NDArray:
    """The Gaussian mean of the samples that are present; 0 far from any."""
    if not samples.has_weights:
        return blurred(samples.values, widths)
    mass = blurred(samples.weights, widths)
    return blurred(samples.values * samples.weights, widths) / np.where(
        mass > 0, mass, 1
    )


def _weights(heights: NDArray) -> NDArray:
    """For heights in order of falling size."""
    if not len(heights):
        return heights
    tall = abs(heights[int((1 - TALL_QUANTILE) * len(heights))])
    return np.sign(heights) * np.minimum(abs(heights) / tall, 1) ** HEIGHT_POWER
