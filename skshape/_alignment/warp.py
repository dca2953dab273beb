"""The shift, and in a signal the smooth stretch, that takes the reference to a record.

Every pair of a reference's landmark and a record's votes for the warps that would join
them. The winner is then refined by weighted least squares, with the pairs that it
joins.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from skshape._alignment.landmarks import Landmarks
from skshape._detection.pairs import pairs_within

BENDS = np.arange(2, 6)
"""Half waves along a signal of the cosines that bend its stretch."""

BEND_SIZES = (0.1, 0.4, 1.2)
"""In sigmas: each cosine's expected size in a stiff warp, and in ever looser ones."""

BEND_COST = 0.25
"""In votes: what each looser warp must gain. Any would join some pairs by chance."""

MOST_BINS = 40
"""Of the votes, to either side of no shift. A bin is a sigma wide, or wider if need
be."""

VOTE_WIDTH = 0.8
"""In bins: the sigma over which a vote is spread."""

FAR = 3.0
"""Sigmas. A lone peak that lies well beyond this from a known one is another peak,
unless the records are known to drift farther."""

FAR_COST = 1.2
"""In votes: the penalty for a large shift, and for a large stretch. It exceeds one
pair's vote, and rises to the votes' standard deviation where that is more."""

TOLERANCES = (1.5, 1.0, 0.7, 0.5)
"""Sigmas within which a pair counts as joined, at each step of the refinement."""

POSITION_ERROR = 0.3
"""In sigmas: how far a landmark of weight 1 lies from the best smooth warp."""

LIKENESS = 1
"""The power of the ratio of their weights by which a pair of unlike heights counts."""

UNMATCHED = 0.5
"""The weight of "no partner" beside a perfect match. It discounts distant pairs."""

NUDGE = 1.5
"""Sigmas by which a single peak may lie off the warp."""

BLEND = 2.0
"""Sigmas within which two peaks give one landmark."""

PULL_REACH, MOST_PULL = 6.0, 0.5
"""In sigmas: within the first a neighbour moves a landmark, by up to the second."""


class Span(NamedTuple):
    """On each axis: the records' length, and the most that a peak may be shifted."""

    extent: NDArray
    limit: NDArray
    usual: float = 0  # shifts up to this are to be expected, and not merely allowed


class Warp(NamedTuple):
    """The shift at each place, as a sum of `_terms`."""

    span: Span
    coefficients: NDArray  # (terms, ndim)

    def shifts(self, points: NDArray) -> NDArray:
        """From these points of the reference to where the record has them."""
        shifts = _terms(points, self.span) @ self.coefficients
        return shifts.clip(-self.span.limit, self.span.limit)

    def to_record(self, points: NDArray) -> NDArray:
        """Where the record has these points of the reference."""
        return points + self.shifts(points)

    def to_reference(self, points: NDArray) -> NDArray:
        """The reverse. A warp changes slowly, so one correction will do."""
        return points - self.shifts(points - self.shifts(points))


class _Pairs(NamedTuple):
    """Each joins a landmark of the reference with one of the record."""

    terms: NDArray  # at the reference's
    offsets: NDArray  # from there to the record's
    weights: NDArray
    marks: NDArray  # the number of the record's

    def votes(self, coefficients: NDArray, tolerance: float) -> NDArray:
        """Each one's weight, as far as this warp joins it."""
        squares = ((self.offsets - self.terms @ coefficients) ** 2).sum(axis=1)
        return self.weights * np.exp(-squares / (2 * tolerance**2))


def align(marks: Landmarks, reference: Landmarks, span: Span, doubt: float = 0) -> Warp:
    """The warp of a record with these marks; none unless it has over `doubt` votes."""
    reach = np.full(len(reference.points), np.linalg.norm(span.limit) + TOLERANCES[0])
    i, j = pairs_within(reference.points, reach, marks.points)
    weights = _pair_weights(reference.weights[i], marks.weights[j])
    i, j, weights = (values[weights > 0] for values in (i, j, weights))
    points = reference.points[i]
    pairs = _Pairs(_terms(points, span), marks.points[j] - points, weights, j)
    no_warp = Warp(span, np.zeros((pairs.terms.shape[1], len(span.extent))))
    if not len(i) or not span.limit.any():
        return no_warp
    start, votes = _vote(pairs, span)
    if votes <= doubt:
        return no_warp

    fits, scores = [start], []
    for k, bend in enumerate(BEND_SIZES if len(start) > 1 else BEND_SIZES[:1]):
        spreads = np.full(len(start), bend)
        spreads[:2] = _bin_size(span.limit)  # to which the votes knew shift and stretch
        fits.append(_refined(fits[-1], pairs, start, spreads))
        scores.append(pairs.votes(fits[-1], TOLERANCES[-1]).sum() - k * BEND_COST)
    return Warp(span, fits[1 + np.argmax(scores)])


def nudged(points: NDArray, marks: Landmarks) -> NDArray:
    """Each point, moved onto a record's landmark that is near it and near no other.

    Peaks also wander on their own, which no smooth warp follows. A landmark between two
    points is their blend, and says nothing of either; nor does a small offset that a
    neighbour may have caused.
    """
    j, i = pairs_within(marks.points, np.full(len(marks.points), BLEND), points)
    is_alone = np.bincount(j, minlength=len(marks.points))[j] == 1
    i, j = i[is_alone], j[is_alone]
    offsets = np.linalg.norm(marks.points[j] - points[i], axis=1)
    around, _ = pairs_within(marks.points[j], np.full(len(j), PULL_REACH), marks.points)
    has_neighbour = np.bincount(around, minlength=len(j)) > 1
    is_own = (offsets < NUDGE) & ~(has_neighbour & (offsets < MOST_PULL))
    moved = points.copy()
    moved[i[is_own]] = marks.points[j[is_own]]
    return moved


def _pair_weights(first: NDArray, second: NDArray) -> NDArray:
    """Their product, which is less if they differ, and below 0 for a peak and a dip."""
    lesser, greater = np.sort(np.abs([first, second]), axis=0)
    return first * second * (lesser / greater) ** LIKENESS


def _terms(points: NDArray, span: Span) -> NDArray:
    """A row for each point: 1; and in a signal a line from -1 to 1, and the bends."""
    ones = np.ones((len(points), 1))
    if points.shape[1] > 1:
        return ones
    along = (points / span.extent).clip(0, 1)
    return np.hstack([ones, 2 * along - 1, np.cos(np.pi * along * BENDS)])


def _bin_size(limit: NDArray) -> float:
    return max(limit.max() / MOST_BINS, 1)


def _vote(pairs: _Pairs, span: Span) -> tuple[NDArray, float]:
    """The coefficients of the best shift and stretch, and its votes less its price."""
    terms, offsets, weights, _ = pairs
    ndim, has_stretch = offsets.shape[1], terms.shape[1] > 1
    size = _bin_size(span.limit)
    halves = np.ceil(span.limit / size).astype(int)
    axes = [size * np.arange(-half, half + 1) for half in halves]
    stretches = axes[0] if has_stretch else np.zeros(1)

    # For each stretch, the shift that each pair asks for.
    shifts = offsets - stretches[:, None, None] * (terms[:, 1:2] if has_stretch else 0)
    bins = np.rint(shifts / size).astype(int) + halves
    stretch, pair = np.nonzero(((bins >= 0) & (bins <= 2 * halves)).all(axis=2))
    votes = np.zeros((len(stretches), *(2 * halves + 1)))
    np.add.at(votes, (stretch, *bins[stretch, pair].T), weights[pair])
    votes = ndimage.gaussian_filter(
        votes, VOTE_WIDTH, mode="constant", axes=range(1, votes.ndim)
    )
    votes *= (
        np.sqrt(2 * np.pi) * VOTE_WIDTH
    ) ** ndim  # so that a pair gives its weight

    of_stretch, *of_shift = np.ix_(stretches**2, *(axis**2 for axis in axes))
    far = max(FAR, span.usual)
    farness = sum(square / (square + far**2) for square in (of_stretch, sum(of_shift)))
    scores = votes - max(FAR_COST, votes.std()) * farness
    best_stretch, *best_shift = np.unravel_index(scores.argmax(), scores.shape)
    coefficients = np.zeros((terms.shape[1], ndim))
    coefficients[0] = [axis[k] for axis, k in zip(axes, best_shift, strict=True)]
    coefficients[1:2] = stretches[best_stretch]
    return coefficients, scores.max()


def _refined(
    coefficients: NDArray, pairs: _Pairs, means: NDArray, spreads: NDArray
) -> NDArray:
    """The best fit to the joined pairs, from these coefficients, with normal priors."""
    prior = np.diag((POSITION_ERROR / spreads) ** 2)
    for tolerance in TOLERANCES:
        votes = pairs.votes(coefficients, tolerance)
        rivals = (
            np.bincount(pairs.marks, votes)[pairs.marks] + UNMATCHED * pairs.weights
        )
        weighted = pairs.terms.T * (pairs.weights * votes / rivals)
        coefficients = np.linalg.solve(
            weighted @ pairs.terms + prior, weighted @ pairs.offsets + prior @ means
        )
    return coefficients
