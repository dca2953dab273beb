"""A width to search at, where none is given."""

from collections.abc import Callable, Iterable

import numpy as np
from numpy.typing import NDArray


def find_sigma(trials: Iterable[tuple[float, Callable[[], NDArray]]]) -> float | None:
    """The width of the most significant peaks, from searches an octave apart.

    Each trial is a sigma and a search at it. None if none of them finds anything.
    """
    best, most = None, 0.0
    for sigma, search in trials:
        rows = search()
        octaves = np.log2(rows["sigma"] / sigma)
        weights = rows["significance"] * (abs(octaves) < 1)
        if np.isnan(rows["area"]).any():  # steps have no width, only a best window
            octaves, weights = np.zeros(1), rows["significance"].max(keepdims=True)
        if weights.sum() > most:
            middle = np.quantile(octaves, 0.5, weights=weights, method="inverted_cdf")
            best, most = float(sigma * 2**middle), weights.sum()
    return best


def spread(array: NDArray) -> tuple[float, ...]:
    """The sigma of the Gaussian whose slopes are as steep as a template's."""
    level = (array - array.flat[0]) / np.ptp(array)
    slopes = [np.sum(np.diff(level, axis=k) ** 2) for k in range(array.ndim)]
    return tuple(
        float(min(np.sqrt(np.sum(level**2) / (2 * slope or 1)), n / 4))
        for slope, n in zip(slopes, array.shape, strict=True)
    )
