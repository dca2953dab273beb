"""The plain Laplacian of the data, for a classifier to fall back on.

The search can overlook what anyone sees: it may take a crowd for noise, or fit several
spots as one. A Laplacian knows no noise and fits nothing. So each candidate gets its
response, the contrast, and its highest maxima become candidates where there is none.
"""

import numpy as np
from numpy.typing import NDArray

from skshape._detection.neighbors import points_of
from skshape._detection.noise import Noise, Templates
from skshape._detection.noise.filters import Filters
from skshape._detection.noise.spectrum import Spectrum
from skshape._detection.pairs import pairs_within
from skshape._detection.peaks import joined, select
from skshape._detection.pursuit.candidates import between_samples, find_extremes
from skshape._detection.query import Query, as_indices

DRIFT = Spectrum(-4.5, -np.log(4) * np.arange(7)[None])
"""Power that falls as 1 / f^2. Whitening it makes a matched filter a Laplacian."""

TOPS_PER_CANDIDATE, FEWEST_TOPS = 1.5, 20
"""So many of the highest maxima are looked at. Most are candidates already."""

SAME_PLACE = 1.2
"""Sigmas within which a candidate stands for a maximum."""

UNKNOWN = ("sigma_error", "along", "misfit", "elongation", "angle", "shape_probability")
"""What only a fit would give."""


def with_contrast(
    query: Query, templates: Templates, noise: Noise, background: NDArray, rows: NDArray
) -> NDArray:
    """Give the rows their contrast, and add one for each high maximum without any."""
    shapes, samples = query.shapes, noise.samples
    laplacian = Filters.design(templates, DRIFT).first()
    response = laplacian.respond(samples.filled(samples.values, shapes.sigma))[:, 0]
    if query.n_channels == 1:
        rows = _with_tops(
            query, templates, noise, background, rows, response, laplacian
        )
    at = as_indices(rows, response.shape)
    signs = np.sign(rows["amplitude"]) if query.sign == 0 else query.sign
    rows["contrast"] = signs * response[*at.T]
    return rows


def _with_tops(
    query: Query,
    templates: Templates,
    noise: Noise,
    background: NDArray,
    rows: NDArray,
    response: NDArray,
    laplacian: Filters,
) -> NDArray:
    shapes, samples = query.shapes, noise.samples
    tops = find_extremes(response, response, np.zeros(len(response)))
    is_wanted = query.is_asked_for(response.flat[tops])
    # In data that the kernel overhangs on every axis, it sees mostly their ends.
    is_wanted &= np.greater_equal(response.shape, laplacian.kernels.shape[1:])[
        -shapes.ndim :
    ].any()
    if samples.has_weights:
        is_wanted &= samples.weights.flat[tops] > 0
    counts = TOPS_PER_CANDIDATE * np.bincount(rows["frame"], minlength=len(response))
    at = _highest(
        response, tops[is_wanted], np.maximum(counts.astype(int), FEWEST_TOPS)
    )

    positions = between_samples(response, at)
    unit = shapes.bell[0] * shapes.sigma
    frames = np.r_[rows["frame"], at[:, 0]]
    points = points_of(
        frames, np.vstack([rows["position"], positions]) / unit, SAME_PLACE
    )
    _, taken = pairs_within(
        points[: len(rows)], np.full(len(rows), SAME_PLACE), points[len(rows) :]
    )
    at, positions = np.delete(at, taken, 0), np.delete(positions, taken, 0)
    new = _unfitted_rows(query, templates, noise, at, response[*at.T])
    new["position"], new["baseline"] = positions, background[*at.T]
    return joined(rows, new)


def _highest(response: NDArray, tops: NDArray, counts: NDArray) -> NDArray:
    """The frames and indices of so many of the highest `tops` in each frame."""
    frames = tops // response[0].size
    order = np.lexsort((-abs(response.flat[tops]), frames))
    ranks = np.arange(len(tops)) - frames.searchsorted(frames)
    return np.column_stack(
        np.unravel_index(tops[order][ranks < counts[frames]], response.shape)
    )


def _unfitted_rows(
    query: Query, templates: Templates, noise: Noise, at: NDArray, heights: NDArray
) -> NDArray:
    """Rows for peaks of the nominal width, as high as the Laplacian says."""
    first = np.zeros(len(at), int)
    rows = select(templates.peaks, first)
    _, error, thresholds, *_ = noise.read(at, first, noise.white_at(at))
    rows["frame"], rows["is_unfitted"] = at[:, 0], True
    rows["amplitude"] = rows["height"] = heights
    rows["snr"], rows["amplitude_error"] = abs(heights) / error, error
    rows["significance"] = rows["snr"] / np.where(heights > 0, *thresholds)
    rows["error"] = rows["widths"] / rows["snr"][:, None]
    volume = query.shapes.forms.area[0] * rows["widths"].prod(axis=1)
    rows["area"], rows["area_error"] = volume * heights, abs(volume) * error
    for name in UNKNOWN:
        rows[name] = np.nan
    return rows
