"""The peaks that aligned records have in common, and where each record has them."""

import numpy as np
from numpy.typing import NDArray

from skshape._alignment.clusters import find_clusters
from skshape._alignment.landmarks import Landmarks
from skshape._alignment.reference import limit_for
from skshape._alignment.warp import Warp, nudged
from skshape._detection.records.places import Places
from skshape._detection.records.record import CheckedRecord

OWN_REACH = 3.0
"""Widths from a peak within which a landmark may be its own."""


def common_peaks(
    tables: list[NDArray], warps: list[Warp], sigmas: NDArray, min_share: float
) -> Places:
    """Those that this share of the tables has, in array order and their units."""
    pairs = zip(tables, warps, strict=True)
    aligned = [warp.to_reference(rows["position"] / sigmas) for rows, warp in pairs]
    rows = np.concatenate(tables)
    widths = (rows["widths"] / sigmas).mean(axis=1)
    clusters = find_clusters(aligned, widths, np.sign(rows["amplitude"]))
    positions = sigmas * clusters.medians(np.concatenate(aligned))
    order = np.lexsort(positions.T[::-1])
    order = order[clusters.shares[order] >= min_share]
    return Places(positions[order], clusters.medians(rows["widths"])[order])


def within_all(
    places: Places, warps: list[Warp], record: CheckedRecord, sigmas: NDArray
) -> Places:
    """Without the peaks that could drift out of a new sample, and leave a hole."""
    points = places.positions / sigmas
    margin = sigmas * np.minimum(limit_for(warps, points), warps[0].span.limit)
    is_inside = record.holds(places.positions - margin)
    is_inside &= record.holds(places.positions + margin)
    return Places(places.positions[is_inside], places.widths[is_inside])


def places_in_record(
    places: Places, warp: Warp, marks: Landmarks, sigmas: NDArray
) -> Places:
    """Where a record has the peaks; and after them its others, which are not wanted.

    Those must be fitted too, or they would disturb their neighbours and the baseline.
    """
    points = nudged(warp.to_record(places.positions / sigmas), marks)
    return Places(sigmas * points, places.widths)
