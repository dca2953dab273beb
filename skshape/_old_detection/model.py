"""The model that users get: a baseline, the peaks on it, and the noise."""

import numpy as np
from numpy.typing import NDArray
from scipy.interpolate import make_lsq_spline
from sklearn.utils import Bunch

from skshape._old_detection.drawing import sum_peaks
from skshape._old_detection.options import Options
from skshape._old_detection.record import CheckedRecord
from skshape._old_detection.rows import Measured
from skshape._validation.data import computed, copy_into

LEAST_PLATEAU = 2
"""Places between two bends of a staircase's baseline: a line needs that many."""


def make_model(options: Options, record: CheckedRecord, measured: Measured) -> Bunch:
    """Three arrays of the data's shape. The peaks are those of the rows."""
    peaks = sum_peaks(options, record, measured.rows)
    given_noise = np.ones(peaks.shape)
    if record.noise is not None:
        copy_into(given_noise, computed(record.noise))
    baseline, factor = measured.baseline, measured.noise_factor
    if baseline is None or factor is None:  # the search for steps leaves none
        rest = copy_into(np.empty(peaks.shape), computed(record.data)) - peaks
        places = record.axis.values if record.axis else np.arange(float(len(rest)))
        is_known = np.isfinite(rest + given_noise + places)
        baseline, factor = np.full((2, len(rest)), np.nan)
        if is_known.any():
            bends = measured.rows["position"][:, 0]
            baseline = _drift(places[is_known], rest[is_known], bends, places)
            factor[:] = np.std(((rest - baseline) / given_noise)[is_known])
    return Bunch(baseline=baseline, peaks=peaks, noise=factor * given_noise)


def _drift(places: NDArray, rest: NDArray, bends: NDArray, at: NDArray) -> NDArray:
    """The line through `rest` that bends only at the steps, evaluated `at` places."""
    places, index = np.unique(places, return_inverse=True)
    means = np.bincount(index, rest) / np.bincount(index)
    if len(places) < LEAST_PLATEAU:
        return np.full(len(at), means[0])
    ranks = np.unique(places.searchsorted(bends))
    has_room = np.diff(ranks, append=len(places)) >= LEAST_PLATEAU
    inner = places[ranks[has_room & (ranks >= LEAST_PLATEAU)]]
    knots = np.r_[places[[0, 0]], inner, places[[-1, -1]]]
    return make_lsq_spline(places, means, knots, k=1)(at)
