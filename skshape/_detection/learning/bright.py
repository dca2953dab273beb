"""Which peaks form the bright population, as ``min_amplitude="auto"`` asks."""

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from skshape._detection.pairs import pairs_within

BRIGHT_SHARE = 0.4
"""Of the typical height: above most P waves and texture, below most beats and spots."""

SHARE_WITH_DISTANCE = 0.5
"""With `min_distance`, of the geometric mean of the typical and the greatest height
nearby. So an event beside a great one must be high, and one that stands alone needs a
quarter of the typical height."""

RIVAL_DISTANCES = 2.0
"""Times `min_distance` within which a greater peak is nearby: up to the next event."""

NEIGHBORS = 96
"""Peaks behind each typical height, so that it follows only slow changes."""

DIMMEST = {1: 0.1, 2: 0.5, 3: 0.5}
"""The least share of the whole record's typical height that a part of it may have, by
the number of axes. A signal's gain can drift far; an image's lighting seldom does."""

HEIGHT_POWER = 0.75
"""Heights are classed by this power of theirs. At 1 a few brighter peaks form a class
of their own, and at 0.5 a faint texture joins the bright one."""

MOST_ARTEFACT_SHARE = 1 / 8
"""Of the peaks: the most that may be artefacts far above the bright population."""

ARTEFACT_ROOTS = 0.5
"""Nor may they be more than this times the root of the peaks' number: among thousands
of faint peaks, the whole bright population is a small share."""

PIVOT_STRIDE = 9
"""Among very many peaks, only every so many get a typical height of their own."""

MANY_PEAKS = 10_000
"""The number from which that is worth it."""


def is_bright(rows: NDArray, distance: float) -> NDArray:
    """Mask of the rows that belong to the bright population.

    `distance` is `min_distance`, or 0. A row that is not significant by itself may
    still belong, if most of the rows that are high enough are significant.
    """
    typical = typical_of(rows)
    if distance:
        least = SHARE_WITH_DISTANCE * np.sqrt(typical * greatest_nearby(rows, distance))
    else:
        least = BRIGHT_SHARE * typical
    is_high = rows["height"] > least
    are_most_sure = is_high.any() and rows["is_sure"][is_high].mean() > 1 / 2
    return is_high if are_most_sure else is_high & rows["is_sure"]


def typical_of(rows: NDArray) -> NDArray:
    """The height of the bright population around each row; inf if none is sure."""
    sure = rows[rows["is_sure"]]
    if not len(sure):
        return np.full(len(rows), np.inf)
    least = DIMMEST[rows["position"].shape[1]] * _bright_median(sure["height"][None])
    sure = sure[sure["height"] > BRIGHT_SHARE * least]  # the rest are bright nowhere
    positions, heights = sure["position"], sure["height"]

    pivots = positions[::PIVOT_STRIDE] if len(sure) > MANY_PEAKS else positions
    ranks = range(1, min(NEIGHBORS, len(sure)) + 1)
    _, neighbors = KDTree(positions).query(pivots, ranks)
    _, nearest_pivot = KDTree(pivots).query(rows["position"])
    return np.maximum(_bright_median(heights[neighbors])[nearest_pivot], least)


def greatest_nearby(rows: NDArray, distance: float) -> NDArray:
    """The greatest height near each row, its own included, for this `min_distance`."""
    greatest = rows["height"].copy()
    radius = np.full(len(rows), RIVAL_DISTANCES * distance)
    i, j = pairs_within(rows["position"], radius, rows["position"])
    np.maximum.at(greatest, i, rows["height"][j])
    return greatest


def _bright_median(heights: NDArray) -> NDArray:
    """For each row of heights, the median of its bright class.

    The classes are Otsu's (1979): of n values with sum S, the highest k, with sum s,
    are bright if k maximises (s - k S / n) ** 2 / (k (n - k)). As many zeros as there
    are heights stand for the maxima of the noise, so that heights which are all alike
    stay one class. The few highest count as the next, as they may be artefacts.
    """
    falling = -np.sort(-heights, axis=1)
    count = falling.shape[1]
    artefacts = int(min(MOST_ARTEFACT_SHARE * count, ARTEFACT_ROOTS * np.sqrt(count)))
    values = np.minimum(falling, falling[:, artefacts, None]) ** HEIGHT_POWER
    sums, k, n = values.cumsum(axis=1), np.arange(1, count + 1), 2 * count
    separation = (sums - k * sums[:, -1:] / n) ** 2 / (k * (n - k))
    faintest_bright = separation.argmax(axis=1)
    return falling[np.arange(len(falling)), faintest_bright // 2]  # the middle one
