"""Peaks that lie close together, and greedy choices among them."""

import numpy as np
from numpy.typing import NDArray

from skshape._detection.pairs import pairs_within
from skshape._kernels.jit import jit_in_place


def points_of(frames: NDArray, positions: NDArray, gap: float) -> NDArray:
    """The positions, with each frame moved more than `gap` past the one before."""
    points = np.array(positions, float)
    if len(points) and frames.any():
        points[:, 0] += frames * (np.ptp(points[:, 0]) + 2 * gap)
    return points


def close_pairs(
    peaks: NDArray, unit: NDArray, radii: NDArray
) -> tuple[NDArray, NDArray, NDArray]:
    """Each pair of one frame whose balls of these radii overlap, once.

    Radii count the `unit` of each axis. Also returns each distance over the sum of the
    two radii.
    """
    points = points_of(peaks["frame"], peaks["position"] / unit, radii.max(initial=0))
    i, j = pairs_within(points, 2 * radii, points)  # the larger one finds the pair
    offsets = points[i] - points[j]
    distance = np.sqrt(np.vecdot(offsets, offsets)) / (radii[i] + radii[j])
    is_first = (radii[i] > radii[j]) | ((radii[i] == radii[j]) & (i < j))
    kept = is_first & (distance < 1)
    return i[kept], j[kept], distance[kept]


def grouped(i: NDArray, j: NDArray, count: int, most: int) -> NDArray:
    """Labels that join each pair in turn, unless more than `most` would share one."""
    labels = np.arange(count)
    _join(i, j, labels, np.ones(count, int), most)
    return labels


@jit_in_place
def _join(i: NDArray, j: NDArray, labels: NDArray, sizes: NDArray, most: int) -> None:
    for k in range(len(i)):
        a, b = i[k], j[k]
        while labels[a] != a:
            a = labels[a]
        while labels[b] != b:
            b = labels[b]
        if a != b and sizes[a] + sizes[b] <= most:
            labels[b] = a
            sizes[a] += sizes[b]
    for a in range(len(labels)):
        while labels[labels[a]] != labels[a]:
            labels[a] = labels[labels[a]]


def greedy(i: NDArray, j: NDArray, heights: NDArray) -> NDArray:
    """Mask of the peaks that are left when each ``i[k]`` removes a lower ``j[k]``.

    The highest goes first, and one that has been removed removes no other. So of the
    heights ``[3, 2, 1]`` with the pairs (0, 1) and (1, 2), the first and last are left.
    """
    is_left = np.ones(len(heights), bool)
    if len(i):
        rank = np.argsort(-heights, kind="stable").argsort()  # 0 for the highest
        pairs = np.flatnonzero(rank[i] < rank[j])
        pairs = pairs[rank[i[pairs]].argsort()]
        _remove(i[pairs], j[pairs], is_left)
    return is_left


@jit_in_place
def _remove(i: NDArray, j: NDArray, is_left: NDArray) -> None:
    for k in range(len(i)):
        if is_left[i[k]]:
            is_left[j[k]] = False


def thin(points: NDArray, heights: NDArray, distance: float) -> NDArray:
    """Mask of the points left when each removes the lower ones within `distance`."""
    i, j = pairs_within(points, np.full(len(heights), distance), points)
    return greedy(i, j, heights)
