"""Where a signal's samples lie, when lengths are counted in samples."""

import numpy as np
from numpy.typing import NDArray
from scipy.signal import savgol_filter

_ABRUPT = 1.5  # the ratio of neighbouring steps that no smooth dispersion reaches
_WINDOW = 65  # samples
_ROUNDING = 0.75  # of a step; rounding moves a sample by up to a half


def places_in_samples(coordinate: NDArray) -> NDArray | None:
    """A coordinate in median steps; or None, if the indices will do.

    They will if it is in order, and has no gap or jump. Samples that share a value, as
    when a clock is coarser than the sampling, are spread out after it.
    """
    places = np.apply_along_axis(_in_any_order, -1, coordinate)
    return None if (places == np.arange(places.shape[-1])).all() else places


def _in_any_order(coordinate: NDArray) -> NDArray:
    if (np.diff(coordinate) <= 0).all():
        coordinate = -coordinate
    rising, places = coordinate.argsort(kind="stable"), np.empty(len(coordinate))
    places[rising] = _in_steps(coordinate[rising] - coordinate.min())
    return places


def _in_steps(offsets: NDArray) -> NDArray:
    if not _has_gaps(offsets):
        return np.arange(len(offsets))
    values, firsts, counts = np.unique(offsets, return_index=True, return_counts=True)
    steps = np.diff(values)
    step = np.median(steps / counts[:-1])
    spacing = np.minimum(np.r_[steps, np.inf] / counts, step)
    rank = np.arange(len(offsets)) - firsts.repeat(counts)
    return (offsets + rank * spacing.repeat(counts)) / step


def _has_gaps(offsets: NDArray) -> bool:
    """Whether the step changes abruptly, and by more than rounding explains."""
    steps = np.diff(offsets)
    pairs = np.stack([steps[:-1], steps[1:]])
    if len(steps) < 4 or (pairs.max(axis=0) <= _ABRUPT * pairs.min(axis=0)).all():
        return False
    smooth = savgol_filter(offsets, min(_WINDOW, len(steps) // 2 * 2 + 1), 2)
    usual = np.maximum(np.gradient(smooth), steps[steps > 0].min())
    return bool((abs(offsets - smooth) > _ROUNDING * usual).any())
