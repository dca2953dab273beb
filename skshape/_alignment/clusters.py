"""Which points of many records are the same peak."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from skshape._detection.neighbors import greedy
from skshape._detection.pairs import pairs_within

CELL = 0.3
"""In sigmas. Points are first pooled in such cells, so that many records cost
little."""

SAME_PEAK = 1.6
"""Widths of the narrower within which two are one peak. That joins the halves of a line
that some records split, and keeps apart the closest pair that `detect` lists."""

LEAST_WIDTH = 0.7
"""In sigmas. A narrower peak's position is no surer from record to record."""

SCATTER = 0.5
"""In widths: the sigma over which the points' density is taken."""


WANDER_GAP = 0.6
"""Of the distance between their quartiles: the widest gap among the places of a line
that wanders. Two lines that each keep their place have a wider one."""


class Clusters(NamedTuple):
    """Numbered from 0. Every point belongs to one."""

    labels: NDArray  # of each point
    shares: NDArray  # for each cluster, of the records that have a point in it

    def medians(self, values: NDArray) -> NDArray:
        """For each cluster, the median of its points' rows of values."""
        medians = np.empty((len(self.shares), values.shape[1]))
        for k in range(values.shape[1] if len(medians) else 0):
            medians[:, k] = ndimage.median(
                values[:, k], self.labels, range(len(medians))
            )
        return medians


def find_clusters(points: list[NDArray], widths: NDArray, signs: NDArray) -> Clusters:
    """Of each record's points. `widths` and `signs` are of them all, in that order.

    The densest places become centres, and take the points of their sign within reach.
    """
    every = np.concatenate(points)
    if not len(every):
        return Clusters(np.empty(0, int), np.empty(0))
    keys = np.column_stack([np.rint(every / CELL), signs])
    cells, cell_of, counts = np.unique(
        keys, axis=0, return_inverse=True, return_counts=True
    )
    cell_of = cell_of.ravel()  # which NumPy 2.0.0 gives a second axis
    places, signs = CELL * cells[:, :-1], cells[:, -1]
    widths = np.maximum(np.bincount(cell_of, widths) / counts, LEAST_WIDTH)

    i, j = pairs_within(places, SAME_PEAK * widths, places)
    distance = np.linalg.norm(places[i] - places[j], axis=1) / np.minimum(
        widths[i], widths[j]
    )
    is_near = (distance < SAME_PEAK) & (signs[i] == signs[j])
    i, j, distance = i[is_near], j[is_near], distance[is_near]
    density = np.bincount(i, counts[j] * np.exp(-((distance / SCATTER) ** 2) / 2))
    is_center = greedy(i, j, density)

    # Each cell joins the densest centre in reach; a record counts once in a cluster.
    densest_first = np.flatnonzero(is_center[i])[np.argsort(-density[i[is_center[i]]])]
    _, firsts = np.unique(j[densest_first], return_index=True)
    labels = np.unique(i[densest_first][firsts], return_inverse=True)[1][cell_of]
    record_of = np.repeat(np.arange(len(points)), [len(each) for each in points])
    in_records = np.unique(labels * len(points) + record_of) // len(points)
    return Clusters(labels, np.bincount(in_records) / len(points))


def with_wanderers_joined(
    clusters: Clusters, points: list[NDArray], signs: NDArray
) -> tuple[Clusters, NDArray]:
    """Join neighbouring clusters of a signal that are one line, which moves on its own.

    No record has both, and their points lie evenly. Also returns how far from their
    median the points of each joined cluster lie, and 0 for the others.
    """
    every = np.concatenate(points)[:, 0]
    record_of = np.repeat(np.arange(len(points)), [len(each) for each in points])

    def are_one(first: NDArray, second: NDArray) -> bool:
        if signs[first[0]] != signs[second[0]]:
            return False
        if np.isin(record_of[first], record_of[second]).any():
            return False
        lower, upper = np.quantile(every[np.r_[first, second]], [0.25, 0.75])
        return every[second].min() - every[first].max() < WANDER_GAP * (upper - lower)

    rising = np.argsort(clusters.medians(every[:, None])[:, 0])
    groups: list[NDArray] = []
    for label in rising:
        groups.append(np.flatnonzero(clusters.labels == label))
        while len(groups) > 1 and are_one(*groups[-2:]):
            groups[-2:] = [np.concatenate(groups[-2:])]

    labels, shares, ranges = np.empty(len(every), int), [], np.zeros(len(groups))
    for label, group in enumerate(groups):
        labels[group] = label
        shares.append(len(np.unique(record_of[group])) / len(points))
        if np.ptp(clusters.labels[group]):
            ranges[label] = abs(every[group] - np.median(every[group])).max()
    return Clusters(labels, np.array(shares)), ranges
