"""The affine map from the middle frame to each other, by the sources that they share.

Triangles of neighbouring sources keep their shape under a shift, a turn and a scale. So
each pair of like triangles proposes a map, and the one that joins most sources wins.
Places are complex numbers here: row + column i.
"""

import itertools
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

BRIGHTEST, NEIGHBORS = 40, 4
"""Sources that make triangles, each with so many of its nearest."""

LIKE_SHAPE, MOST_SCALE = 0.05, 2.0
"""How far the shapes of like triangles differ, and the ratio of their sizes."""

TOLERANCES = (2.0, 1.5, 1.0)
"""Pixels within which a source counts as joined, at each step of the refinement."""

FEWEST, FEWEST_FOR_SHEAR, LEAST_SHARE = 3, 12, 0.2
"""Sources that a map must join, those from which it may shear, and the share of the
brightest that it must join."""

MATCHING_SHARE = 2 / 3
"""Of the frames. If fewer match the middle one, its sources are not still."""

MANY = 15
"""Sources. A frame with fewer that do not match may be clouded, or hold only
artefacts."""

CREEP = 0.5
"""Of the distance that chance gives: how far moving sources lie from the last
frame's."""

IDENTITY = np.eye(2, 3)


def register(sources: Sequence[NDArray], area: float) -> NDArray | None:
    """From each frame's sources, the brightest first; None if none is still.

    The maps have the shape (frames, 2, 3), and are NaN for a frame with too few.
    """
    middle = sources[len(sources) // 2]
    maps = np.array([match(middle, own) for own in sources])
    fails, has_many = (
        np.isnan(maps[:, 0, 0]),
        np.array([len(s) >= MANY for s in sources]),
    )
    are_still = (~fails).mean() > MATCHING_SHARE
    if not are_still and (len(middle) < MANY or _creep(sources, area)):
        return None
    strangers = np.flatnonzero(fails & (has_many | (not are_still)))
    if len(strangers):
        raise ValueError(
            f"The sources in frames {strangers[:10].tolist()} (counted from 0) do not "
            "match those of the middle frame. Leave out frames of another field, or "
            "pass align=False if the frames are aligned already."
        )
    return maps


def _creep(sources: Sequence[NDArray], area: float) -> bool:
    """Whether the sources of each frame lie near those of the last, as movers do."""
    ratios = [
        np.median(KDTree(last).query(own)[0])
        / np.sqrt(np.log(2) / np.pi * area / len(last))
        for last, own in itertools.pairwise(sources)
        if len(last) and len(own)
    ]
    return bool(ratios) and bool(np.median(ratios) < CREEP)


def match(reference: NDArray, own: NDArray) -> NDArray:
    """The map from the first sources to the others, or NaN."""
    count = min(len(reference), len(own), BRIGHTEST)
    if count < FEWEST:
        return IDENTITY * np.nan
    tree, terms = KDTree(own), np.column_stack([reference, np.ones(len(reference))])
    factors, offsets = _proposals(
        reference[:BRIGHTEST] @ [1, 1j], own[:BRIGHTEST] @ [1, 1j]
    )
    moved = np.outer(factors, reference[:BRIGHTEST] @ [1, 1j]) + offsets[:, None]
    distances = tree.query(_as_points(moved), distance_upper_bound=TOLERANCES[0])[0]
    best = np.isfinite(distances).sum(axis=1).argmax()
    matrix = _as_matrix(factors[best], offsets[best])
    for tolerance in TOLERANCES:
        distances, nearest = tree.query(terms @ matrix.T)
        is_joined = distances < tolerance
        if is_joined[:BRIGHTEST].sum() < max(FEWEST, LEAST_SHARE * count):
            return IDENTITY * np.nan
        matrix = _fitted(terms[is_joined], own[nearest[is_joined]])
    return matrix


def _proposals(reference: NDArray, own: NDArray) -> tuple[NDArray, NDArray]:
    """The factor and the offset of each map, and first of that which moves nothing."""
    first, second = _triangles(reference), _triangles(own)
    shapes = [
        _as_points((t[:, 2] - t[:, 0]) / (t[:, 1] - t[:, 0])) for t in (first, second)
    ]
    distances, nearest = KDTree(shapes[1]).query(shapes[0])
    first, second = (
        first[distances < LIKE_SHAPE],
        second[nearest[distances < LIKE_SHAPE]],
    )
    factors = (second[:, 1] - second[:, 0]) / (first[:, 1] - first[:, 0])
    offsets = second[:, 0] - factors * first[:, 0]
    is_plausible = abs(np.log(abs(factors))) < np.log(MOST_SCALE)
    return np.r_[1, factors[is_plausible]], np.r_[0, offsets[is_plausible]]


def _triangles(places: NDArray) -> NDArray:
    """Their corners, in the order of the opposite sides' lengths."""
    points, count = _as_points(places), min(NEIGHBORS + 1, len(places))
    nearest = KDTree(points).query(points, count)[1]
    corners = nearest[:, list(itertools.combinations(range(count), 3))].reshape(-1, 3)
    corners = places[np.unique(np.sort(corners), axis=0)]
    opposite = abs(np.roll(corners, 1, axis=1) - np.roll(corners, 2, axis=1))
    return np.take_along_axis(corners, opposite.argsort(), axis=1)


def _fitted(terms: NDArray, targets: NDArray) -> NDArray:
    if len(terms) >= FEWEST_FOR_SHEAR:
        return np.linalg.lstsq(terms, targets)[0].T
    design = np.column_stack([terms[:, :2] @ [1, 1j], terms[:, 2]])
    return _as_matrix(*np.linalg.lstsq(design, targets @ [1, 1j])[0])


def _as_points(places: NDArray) -> NDArray:
    return np.stack([places.real, places.imag], axis=-1)


def _as_matrix(factor: complex, offset: complex) -> NDArray:
    return np.array(
        [
            [factor.real, -factor.imag, offset.real],
            [factor.imag, factor.real, offset.imag],
        ]
    )
