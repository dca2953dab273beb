"""Rules that compare peaks with one another, not with the noise."""

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from skshape._kernels.extrema import survivors

_SHARE = 0.4  # of the typical height, that a bright peak reaches
_NEIGHBORS = 96
_PIVOT_SPACING = 16


def thin(positions: NDArray, heights: NDArray, distance: float) -> NDArray:
    """Mask of the peaks left when each, highest first, removes those too close."""
    rank = np.argsort(-heights, kind="stable").argsort()
    pairs = KDTree(positions).query_pairs(distance, output_type="ndarray")
    pairs = np.take_along_axis(pairs, rank[pairs].argsort(axis=1), axis=1)
    keep = np.ones(len(rank), bool)
    survivors(pairs[rank[pairs[:, 0]].argsort()], keep)
    return keep


def typical_height(positions: NDArray, heights: NDArray, at: NDArray) -> NDArray:
    """The median height of the bright peaks around each position in `at`.

    Among a peak's neighbours, the bright ones are those above `_SHARE` of that median.
    Starting near the top, short of any outliers, this settles on the top cluster.
    """
    if not len(heights):
        return np.full(len(at), np.inf)
    k = min(_NEIGHBORS, len(heights))
    pivots = positions[:: _PIVOT_SPACING if len(heights) > 10 * _NEIGHBORS else 1]
    nearest = KDTree(positions).query(pivots, range(1, k + 1))[1]
    ordered = -np.sort(-heights[nearest], axis=1)
    typical = ordered[:, k // 12]
    for _ in range(6):
        count = np.sum(ordered > _SHARE * typical[:, None], axis=1)
        typical = ordered[np.arange(len(pivots)), count // 2]
    return typical[KDTree(pivots).query(at)[1]]


def may_be_bright(extremes: NDArray, peaks: NDArray) -> NDArray:
    """Mask of the extremes that `is_bright` may accept, once they are fitted."""
    columns = ["position", "response"]
    known = np.concatenate([t[columns][_is_significant(t)] for t in (peaks, extremes)])
    typical = typical_height(
        known["position"], abs(known["response"]), extremes["position"]
    )
    return abs(extremes["response"]) > _SHARE / 2 * np.nan_to_num(typical, posinf=0)


def is_bright(peaks: NDArray, distance: float) -> NDArray:
    """Mask of the peaks that belong to the bright population.

    One that is not significant by itself may still belong, where most of those that
    are as bright are significant.
    """
    if not len(peaks):
        return np.zeros(0, bool)
    typical, nearby = _context(peaks, distance)
    # Among events that keep their distance, a small one alone counts sooner than one
    # beside a great one, which is often a part of it.
    least = np.sqrt(typical * nearby) / 2 if distance else _SHARE * typical
    bright = peaks["height"] > least
    positions, significant = peaks["position"][bright], _is_significant(peaks[bright])
    if not significant.all():
        k = min(4 * _NEIGHBORS, len(positions))
        nearest = KDTree(positions).query(positions[~significant], range(1, k + 1))[1]
        significant[~significant] = significant[nearest].mean(axis=1) > 0.5
        bright[bright] = significant
    return bright


def describe(peaks: NDArray, distance: float, are_events: bool) -> NDArray:
    """Unit-free features of each peak, for a model that learns which to accept.

    An event has several lobes. The shape of its greatest differs from one recording
    to the next, so events are only compared with those around them.
    """
    typical, nearby = _context(peaks, distance)
    height = peaks["height"]
    stands_out = (height >= nearby) & (height > _SHARE / 2 * typical)
    ratios = [height / typical, height / nearby, _room(peaks["position"], stands_out)]
    own = [] if are_events else [peaks["snr"] / peaks["threshold"], peaks["width"]]
    logs = np.log(np.clip(ratios + own, 1e-3, 1e3))
    return logs.T if are_events else np.c_[logs.T, np.arcsinh(peaks["log_bayes"])]


def _room(positions: NDArray, bright: NDArray) -> NDArray:
    """The distance to the two nearest bright peaks, over its usual value, up to 1.

    In a train of events, one that is not part of it has about half the usual room.
    """
    if bright.sum() < 4:
        return np.ones(len(positions))
    tree = KDTree(positions[bright])
    gaps = tree.query(positions, 3)[0]
    room = np.where(bright, gaps[:, 1:].sum(axis=1), gaps[:, :2].sum(axis=1))
    nearest = tree.query(positions, min(tree.n, 24))[1]
    return np.minimum(room / np.median(room[bright][nearest], axis=1), 1)


def _is_significant(peaks: NDArray) -> NDArray:
    return peaks["snr"] >= peaks["threshold"]


def _context(peaks: NDArray, distance: float) -> tuple[NDArray, NDArray]:
    """The typical bright height at each peak, and the greatest within two distances."""
    position, height = peaks["position"], peaks["height"]
    significant = _is_significant(peaks)
    typical = typical_height(position[significant], height[significant], position)
    nearby = height.copy()
    i, j = KDTree(position).query_pairs(2 * distance, output_type="ndarray").T
    np.maximum.at(nearby, np.r_[i, j], height[np.r_[j, i]])
    return typical, nearby
