"""Searching data of any size tile by tile, and finding a width to search for."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from skshape._detection.population import thin
from skshape._detection.search import Search
from skshape._execution.tiles import map_parts, plan_tiles
from skshape._execution.workspace import Workspace
from skshape._validation.data import computed

_TILE_SIZE = 1_200_000  # samples
_TRIAL_SIZE = 2**18  # samples, on which widths are tried
_MOST_TRIALS = 16
_WIDEST_TRIAL = {1: 1024, 2: 32, 3: 4}  # sigma, by the number of axes
_SIGMA_OF_NOTHING = 1.5


def search_tiles(data: NDArray, search: Search, n_jobs: int | None) -> NDArray:
    """All peaks in `data`, in array order. The tiles depend on its shape alone."""
    margin = np.ceil(2 * max(search.scales) * search.profile.reach).astype(int)
    size = max(_TILE_SIZE * max(data.ndim - 1, 1), np.prod(5 * margin))
    regions = plan_tiles(data.shape, (2 * margin + 1).tolist(), size, edges=False)
    outer = [
        tuple(
            slice(max(s.start - m, 0), s.stop + m)
            for s, m in zip(r, margin, strict=True)
        )
        for r in regions
    ]
    found = map_parts(search, data, outer, n_jobs)

    # A peak on a border is kept by both tiles, whose fits differ a little; then once.
    slack = search.profile.core / 4
    for i, (region, padded) in enumerate(zip(regions, outer, strict=True)):
        position = found[i]["position"]
        position += [s.start for s in padded]
        low, high = np.transpose([(s.start, s.stop) for s in region]) - 0.5
        found[i] = found[i][
            np.all((position > low - slack) & (position < high + slack), axis=1)
        ]
    peaks = np.concatenate(found)
    if len(regions) > 1:
        peaks = peaks[
            thin(peaks["position"] / slack, peaks["snr"], 2 * min(search.scales))
        ]
    return peaks[np.lexsort(peaks["position"].T[::-1])]


def find_sigma(
    arrays: Sequence[NDArray], search_at: Callable[[float, tuple[int, ...]], Search]
) -> float:
    """The width of the most significant peaks, from searches an octave apart.

    They run on one part of the data after another, until something is found.
    """
    parts = [
        (data, region)
        for data in arrays
        for region in plan_tiles(data.shape, [1] * data.ndim, _TRIAL_SIZE, edges=False)
    ]
    for data, region in parts[:: len(parts) // _MOST_TRIALS + 1]:
        values, trials = computed(data[region]), []
        largest = min(
            max(values.shape) / 16, min(values.shape) / 4, _WIDEST_TRIAL[data.ndim]
        )
        sigmas = 2.0 ** np.arange(int(np.log2(max(largest, 1))) + 1)
        for sigma in sigmas:
            search = search_at(sigma, data.shape)
            search = replace(
                search,
                scales=(1.0,),
                free_widths=True,
                false_alarms=search.false_alarms / len(sigmas),
            )
            peaks = search(values, Workspace())
            trials.append(
                (np.log(peaks["snr"] / 3).clip(0) ** 2, peaks["width"] * sigma)
            )
        weights, widths = max(trials, key=lambda trial: trial[0].sum())
        if weights.sum():
            return float(
                np.quantile(widths, 0.5, weights=weights, method="inverted_cdf")
            )
    return _SIGMA_OF_NOTHING
