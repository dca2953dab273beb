"""The peaks that aligned records have in common, and where each record has them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from skshape._alignment.clusters import find_clusters, with_wanderers_joined
from skshape._alignment.landmarks import Landmarks
from skshape._alignment.reference import limit_for
from skshape._alignment.warp import Warps
from skshape._detection.pairs import pairs_within
from skshape._detection.records.record import CheckedRecord

NUDGE = 1.5
"""Sigmas by which any peak may lie off the warp."""

WANDER_MARGIN = 1.3
"""Times as far as a line moved on its own in training, that it may move later."""

RIVAL = 0.5
"""Sigmas beyond its own reach, within which a peak might be meant by a landmark."""

LEAST_NUDGE = 0.5
"""Sigmas. Noise or a neighbour moves a landmark by so much."""


class Columns(NamedTuple):
    """The peaks that are measured. Points and widths have the shape (k, ndim)."""

    points: NDArray
    widths: NDArray
    ranges: NDArray  # how far each is known to move on its own

    def take(self, rows: NDArray) -> "Columns":
        """Only these."""
        return Columns(*(array[rows] for array in self))


def common_peaks(
    tables: list[NDArray], warps: Warps, sigmas: NDArray, min_share: float
) -> Columns:
    """Those that this share of the tables has, in array order."""
    aligned = warps.to_reference([rows["position"] / sigmas for rows in tables])
    rows, every = np.concatenate(tables), np.concatenate(aligned)
    widths, signs = rows["widths"] / sigmas, np.sign(rows["amplitude"])
    clusters = find_clusters(aligned, widths.mean(axis=1), signs)
    ranges = np.zeros(len(clusters.shares))
    if len(sigmas) == 1 and len(rows):
        clusters, ranges = with_wanderers_joined(clusters, aligned, signs)
    points = clusters.medians(every)
    order = np.lexsort(points.T[::-1])
    columns = Columns(points, clusters.medians(widths), WANDER_MARGIN * ranges)
    return columns.take(order[clusters.shares[order] >= min_share])


def within_all(
    columns: Columns, warps: Warps, record: CheckedRecord, sigmas: NDArray
) -> Columns:
    """Without the peaks that could drift out of a new sample."""
    margin = np.minimum(limit_for(warps, columns.points), warps.span.limit)
    is_inside = record.holds(sigmas * (columns.points - margin))
    return columns.take(is_inside & record.holds(sigmas * (columns.points + margin)))


def nudges(columns: Columns, warps: Warps, records: Sequence[Landmarks]) -> NDArray:
    """How far each record has each peak from where its warp puts it: (n, k, ndim).

    A peak moves to the tallest landmark that is within its reach and no other's. It
    stays if the offset is small.
    """
    moves = np.zeros((len(records), *columns.points.shape))
    if not warps.span.limit.any():
        return moves
    counts = [len(marks.points) for marks in records]
    points = np.concatenate(warps.to_reference([marks.points for marks in records]))
    sizes = abs(np.concatenate([marks.weights for marks in records]))
    numbers = np.arange(len(records)).repeat(counts)
    reach = np.maximum(columns.ranges, NUDGE)

    i, j = pairs_within(columns.points, reach + RIVAL, points)
    distances = np.linalg.norm(points[j] - columns.points[i], axis=1)
    is_own = (np.bincount(j)[j] == 1) & (distances < reach[i])
    i, j = i[is_own], j[is_own]
    tallest_last = np.argsort(sizes[j], kind="stable")
    i, j = i[tallest_last], j[tallest_last]
    moves[numbers[j], i] = points[j] - columns.points[i]
    moves[np.vecdot(moves, moves) < LEAST_NUDGE**2] = 0
    return moves
