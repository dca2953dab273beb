"""Which peaks does the user want? Rules that compare them with one another."""

import math

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from skshape._detection import constants
from skshape._detection.peaks import joined, pairs_within


def typical_height(positions: NDArray, heights: NDArray, at: NDArray) -> NDArray:
    """The height of the bright population at each point of `at`; inf without peaks."""
    if not len(heights) or not len(at):
        return np.full(len(at), np.inf)
    k = min(constants.NEIGHBORS, len(heights))
    pivots = positions[np.lexsort(positions.T[::-1])]
    if len(heights) > constants.NEIGHBORS**2:  # it changes slowly
        pivots = pivots[:: math.isqrt(k)]
    nearest = KDTree(positions).query(pivots, range(1, k + 1))[1]
    local = _weighted_median(heights[nearest])[KDTree(pivots).query(at)[1]]
    least = constants.DIMMEST[positions.shape[1]] * _weighted_median(heights[None])
    return np.maximum(local, least)


def _weighted_median(heights: NDArray) -> NDArray:
    """The median of each row, weighted by height, so that many tiny peaks count little.

    The few highest weigh no more than the next, so that they count little too.
    """
    ordered, n = -np.sort(-heights, axis=1), heights.shape[1]
    few = min(n // 8, math.isqrt(n))
    weight = np.minimum(ordered, ordered[:, few, None]).cumsum(axis=1)
    return ordered[np.arange(len(ordered)), (weight < weight[:, -1:] / 2).sum(axis=1)]


def may_be_bright(new: NDArray, peaks: NDArray, sign: int) -> NDArray:
    """Mask of the candidates that `is_bright` may accept, or that may disturb such."""
    known = joined(peaks, new)
    used = (known["snr"] >= known["threshold"]) & (known["height"] * sign >= 0)
    heights = abs(known["height"][used])
    typical = typical_height(known["position"][used], heights, new["position"])
    least = constants.LENIENCY * constants.BRIGHT_SHARE * typical
    return abs(new["height"]) > (least if used.any() else 0)


def typical_of(rows: NDArray) -> NDArray:
    """The height of the bright population at each row, from the significant ones."""
    significant = rows[rows["is_sure"]]
    return typical_height(
        significant["position"], significant["height"], rows["position"]
    )


def greatest_nearby(rows: NDArray, distance: float) -> NDArray:
    """The greatest height within twice `distance` of each row, its own included."""
    greatest, radius = rows["height"].copy(), np.full(len(rows), 2.0 * distance)
    i, j = pairs_within(rows["position"], radius, rows["position"])
    np.maximum.at(greatest, i, rows["height"][j])
    return greatest


def is_bright(rows: NDArray, distance: float) -> NDArray:
    """Mask of the rows that belong to the bright population.

    One that is not significant by itself may still belong, if most of those that are
    as bright are significant.
    """
    typical = typical_of(rows)
    least = constants.BRIGHT_SHARE * typical
    if distance:  # a small event alone counts sooner than one beside a great one
        least = np.sqrt(typical * greatest_nearby(rows, distance)) / 2
    bright = rows["height"] > least
    significant = rows["is_sure"]
    return bright & (significant | (2 * (bright & significant).sum() > bright.sum()))
