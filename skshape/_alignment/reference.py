"""Learning the reference from the records' own landmarks."""

import numpy as np
from numpy.typing import NDArray

from skshape._alignment.clusters import find_clusters
from skshape._alignment.landmarks import MOST_LANDMARKS, Landmarks
from skshape._alignment.votes import Span
from skshape._alignment.warp import Warps, align

GROWTH = 3
"""The reference is renewed each time that this many times more records are aligned."""

FIRST_LIMIT, FIRST_LIMIT_SHARE = 10.0, 0.1
"""The shift that is allowed unless the user limits it: the greater of so many sigmas
and this share of the record's length."""

DRIFT_MARGIN, LEAST_LIMIT = 1.5, 2.0
"""New records are expected to drift up to so many times as far as any did in training,
and so many sigmas besides."""

LONE_PEAK = 1.0
"""Votes that it takes to move the reference onto given positions: more than one
match."""


def learn_reference(
    records: list[Landmarks], extent: NDArray, limit: NDArray | None
) -> tuple[Landmarks, Span]:
    """The landmarks that they have in common, at their median places; and their drift.

    The reference starts as the richest record's, and grows with those that are aligned
    to it. So records that share no peak with the first soon have one of their own.
    """
    records = sorted(records, key=lambda marks: -abs(marks.weights).sum())
    span = (
        Span(extent, open_limit(extent))
        if limit is None
        else Span(extent, limit, limit.max())
    )
    # That record may lie at one end of the drift, and another at the other.
    wide = Span(extent, np.minimum(2 * span.limit, extent), 2 * span.usual)
    reference, count = records[0], 1
    while count < len(records):
        count *= GROWTH
        warps = align(records[:count], reference, wide)
        reference = _in_common(records[:count], warps)

    if limit is None:
        warps = align(records, reference, span)
        usual = limit_for(warps, reference.points).max(initial=LEAST_LIMIT)
        span = Span(extent, open_limit(extent, usual), usual)
    warps = align(records, reference, span)
    return _in_common(records, warps), span


def open_limit(extent: NDArray, usual: float = 0) -> NDArray:
    """On each axis, the shift to allow if the user sets no limit."""
    return np.maximum(FIRST_LIMIT_SHARE * extent, max(FIRST_LIMIT, usual))


def limit_for(warps: Warps, points: NDArray) -> NDArray:
    """At each point, the shift to expect in new records, after these in training."""
    drift = abs(warps.shifts(points)).max(axis=0)
    return DRIFT_MARGIN * drift + LEAST_LIMIT


def _in_common(records: list[Landmarks], warps: Warps) -> Landmarks:
    """A rare landmark weighs less, by the root of its share of the records."""
    aligned = warps.to_reference([marks.points for marks in records])
    weights = np.concatenate([marks.weights for marks in records])
    clusters = find_clusters(aligned, np.ones(len(weights)), np.sign(weights))
    points = clusters.medians(np.concatenate(aligned))
    weights = clusters.medians(weights[:, None])[:, 0] * np.sqrt(clusters.shares)
    kept = np.argsort(-abs(weights), kind="stable")[:MOST_LANDMARKS]
    typical_shifts = np.median(warps.shifts(points[kept]), axis=0)
    return Landmarks(points[kept] + typical_shifts, weights[kept])


def moved_to(points: NDArray, reference: Landmarks, span: Span, sign: int) -> Landmarks:
    """The reference, drifted as the user's points are, which may be one run's."""
    signs = [sign] if sign else [1, -1]
    given = Landmarks(np.tile(points, (len(signs), 1)), np.repeat(signs, len(points)))
    shifts = align([given], reference, span, doubt=LONE_PEAK).shifts(reference.points)
    return reference._replace(points=reference.points + shifts[0])
