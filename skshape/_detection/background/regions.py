"""A plane under each of the user's regions, so that their rims are no jumps.

Cells differ in brightness. A level alone would cut one slope into the teeth of a saw.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

FITTED_SAMPLES = 200
"""Of each region. They fix its plane to a seventh of the noise."""

PASSES = 8
"""Of reweighting toward the least absolute deviations, which bright peaks do not
move."""

_GOLDEN = (np.sqrt(5) - 1) / 2  # its multiples fall in with no row's length


def region_planes(
    values: NDArray, weights: NDArray, labels: NDArray, white: NDArray
) -> NDArray:
    """A stack of them, which is 0 where a sample is missing."""
    planes = np.zeros(values.shape, np.float32)
    for k, frame in enumerate(values):
        at = np.nonzero(weights[k] if weights.size else np.ones(frame.shape))
        names, region = np.unique(labels[k][at], return_inverse=True)
        if len(names) > 1:
            planes[k][at] = _fitted(frame[at], at, region, white[k])
    return planes


def _fitted(
    values: NDArray, at: tuple[NDArray, ...], region: NDArray, white: float
) -> NDArray:
    sizes = np.bincount(region)
    offsets = [a - (np.bincount(region, a) / sizes)[region] for a in at if np.ptp(a)]
    draws = np.arange(len(values)) * _GOLDEN % 1
    used = np.flatnonzero(draws * sizes[region] < FITTED_SAMPLES)
    terms = np.column_stack([np.ones(len(used)), *(each[used] for each in offsets)])
    products = (terms[:, None] * terms[..., None]).reshape(len(used), -1)
    index, shape = (region[used], np.arange(len(used))), (len(sizes), len(used))

    weights = np.ones(len(used))
    for _ in range(PASSES):
        sums = csr_array((weights, index), shape)
        normal = (sums @ products).reshape(len(sizes), terms.shape[1], -1)
        moments = sums @ (terms * values[used, None])
        factors = (np.linalg.pinv(normal, hermitian=True) @ moments[..., None])[..., 0]
        residual = values[used] - np.vecdot(terms, factors[region[used]])
        weights = 1 / np.maximum(abs(residual), white)
    levels, *slopes = factors.T
    rises = (slope[region] * each for slope, each in zip(slopes, offsets, strict=True))
    return levels[region] + sum(rises)
