"""The plain Laplacian of the data, for a classifier to fall back on.

The search can overlook what anyone sees: it may take a crowd for noise, or fit several
spots as one. A Laplacian knows no noise and fits nothing. So each candidate gets its
response, the contrast, and its highest maxima become candidates where there is none.
"""

import numpy as np
from numpy.typing import NDArray

from skshape._kernels.extrema import find_extrema
from skshape._kernels.pairs import pairs_within
from skshape._old_detection.background import Background
from skshape._old_detection.correlation import correlate
from skshape._old_detection.filtering import Filter
from skshape._old_detection.noise import Noise
from skshape._old_detection.quality import CORE
from skshape._old_detection.query import Query
from skshape._old_detection.rows import blank_rows
from skshape._old_detection.samples import Samples
from skshape._old_detection.sampling import between_samples, nearest_samples
from skshape._old_detection.shapes import as_volume
from skshape._old_detection.spectrum import Spectrum

_OCTAVES = np.array([-4.0, 1.5])
DRIFT = Spectrum(_OCTAVES, 4.0**-_OCTAVES)
"""Power that falls as 1 / f^2. Whitening it makes a matched filter a Laplacian."""

TOPS_PER_CANDIDATE, FEWEST_TOPS = 1.5, 20
"""So many of the highest maxima are looked at. Most are candidates already."""

SAME_PLACE = 1.2
"""Sigmas within which a candidate stands for a maximum."""


def with_contrast(
    query: Query, samples: Samples, background: Background, noise: Noise, rows: NDArray
) -> NDArray:
    """Give the rows their contrast, and add one for each high maximum without any."""
    laplacian = Filter.design(query, 0, query.shapes.scales[0], DRIFT)
    response = correlate(samples.filled(samples.values), laplacian.kernel, np.float32)
    tops = find_extrema(as_volume(response), 0.0)
    is_wanted = query.is_asked_for(response.flat[tops])
    # In data that the kernel overhangs on every axis, it sees mostly their ends.
    is_wanted &= np.greater_equal(response.shape, laplacian.kernel.shape).any()
    if samples.present is not None:
        is_wanted &= samples.present.flat[tops]
    tops = tops[is_wanted]
    count = max(int(TOPS_PER_CANDIDATE * len(rows)), FEWEST_TOPS)
    tops = tops[np.argsort(-abs(response.flat[tops]))[:count]]

    sigma, positions = query.shapes.gaussian_sigma[0], between_samples(response, tops)
    reach = np.full(len(rows), SAME_PLACE)
    _, taken = pairs_within(rows["position"] / sigma, reach, positions / sigma)
    new = _unfitted_rows(
        query,
        samples,
        background,
        noise,
        np.delete(positions, taken, 0),
        response.flat[np.delete(tops, taken)],
    )
    rows = np.concatenate([rows, new])
    nearest = nearest_samples(rows["position"], response.shape)
    per_template = samples.unit / query.shapes.given_height[0]
    rows["contrast"] = (
        per_template * np.sign(rows["amplitude"]) * response[tuple(nearest.T)]
    )
    return rows


def _unfitted_rows(
    query: Query,
    samples: Samples,
    background: Background,
    noise: Noise,
    positions: NDArray,
    heights: NDArray,
) -> NDArray:
    """Rows for peaks of the nominal width, as high as the Laplacian says."""
    shapes, shape = query.shapes, samples.values.shape
    rows, at = blank_rows(*positions.shape), nearest_samples(positions, shape)
    if not len(rows):
        return rows
    _, error, threshold = noise.read(noise.responses[0], at)
    widths, snr = shapes.scales[0] * shapes.sigma, abs(heights) / error
    rows["position"], rows["widths"], rows["is_unfitted"] = positions, widths, True
    rows["sigma"], rows["error"] = np.exp(np.log(widths).mean()), widths / snr[:, None]
    rows["snr"], rows["significance"] = snr, snr / threshold

    per_template = samples.unit / shapes.given_height[0]
    area_per_height = samples.unit * shapes.area[0] * shapes.scales[0] ** len(shape)
    rows["amplitude"], rows["amplitude_error"] = (
        per_template * heights,
        per_template * error,
    )
    rows["area"], rows["area_error"] = (
        area_per_height * heights,
        area_per_height * error,
    )
    rows["height"] = abs(rows["amplitude"])
    level = background.values[tuple(at.T)]
    rows["baseline"] = samples.plane(positions) + samples.unit * level

    room = np.minimum(positions, np.subtract(shape, 1) - positions)
    rows["is_at_edge"] = (room < CORE * widths).any(axis=1)
    for name in (
        "sigma_error",
        "log_bayes",
        "misfit",
        "elongation",
        "angle",
        "shape_probability",
    ):
        rows[name] = np.nan
    return rows
