"""The table of peaks that the steps hand one another."""

from functools import partial

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree


def peak_table(count: int, ndim: int) -> NDArray:
    """A table of peaks, zeroed."""
    fields = [
        ("position", float, (ndim,)),
        ("width", float),  # over the profile's
        ("span", float),  # the same, but no less than the finest scale
        ("amplitude", float),
        ("height", float),  # what the bright population is judged by
        ("misfit", float),  # root mean square of the residual, beyond white noise
        ("log_bayes", float),
        ("response", float),  # of the matched filter at the nearest scale
        ("noise", float),  # of that response
        ("snr", float),
        ("threshold", float),  # for snr
        ("free", bool),  # the width is fitted
        ("stale", bool),  # it needs fitting again
        ("new", bool),  # found in the latest round
    ]
    return np.zeros(count, np.dtype(fields, align=True))  # type: ignore[arg-type]


_tree = partial(KDTree, balanced_tree=False, compact_nodes=False)  # quicker to build


def pairs_within(
    a: NDArray, b: NDArray, unit: NDArray, radius: NDArray
) -> tuple[NDArray, ...]:
    """Pairs of rows of tables `a` and `b` that are closer than a's `radius` units."""
    if not len(a):
        return np.empty(0, int), np.empty(0, int), np.empty(0)
    found = []
    tree, octave = _tree(b["position"] / unit), np.floor(np.log2(radius))
    for rows in (np.flatnonzero(octave == value) for value in np.unique(octave)):
        near = _tree(a["position"][rows] / unit).sparse_distance_matrix(
            tree, radius[rows].max(), output_type="ndarray"
        )
        near["i"] = rows[near["i"]]
        found.append(near[near["v"] < radius[near["i"]]])
    near = np.concatenate(found)
    return near["i"], near["j"], near["v"]


def nearest_scale(peaks: NDArray, scales: tuple[float, ...]) -> NDArray:
    """Index of the scale that is closest to each peak's width."""
    if len(scales) == 1:
        return np.zeros(len(peaks), int)
    return abs(np.log(peaks["width"][:, None] / scales)).argmin(axis=1)
