"""The smooth shifts that take the reference to each record.

They start from the winner of a vote. Each landmark of the reference then finds its
partner near the place that all the *other* pairs predict, within the error of that
prediction. So a warp grows outward from where it is sure, and no peak can draw it onto
its neighbour alone.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from skshape._alignment.landmarks import Landmarks
from skshape._alignment.votes import Ballot, Span
from skshape._detection.pairs import pairs_within

N_TERMS = 6
"""Chebyshev polynomials in a signal's warp: a shift, a stretch and four bends."""

BEND, BEND_OF_STRETCH = 0.5, 0.6
"""Each bend's expected size is the first in sigmas, plus the second times the stretch
for the lowest, and less for the higher ones. A great stretch is seldom even."""

POSITION_ERROR = 0.3
"""In sigmas: how far a landmark of weight 1 lies from the best smooth warp."""

POWERS = (6, 6, 6, 4, 4, 2, 1, 1)
"""Of the pairs' weights, in each pass. At first only the tall peaks count, which have
few rivals, and each pass reaches a little farther along a bend."""

UNMATCHED = 0.03
"""The weight of "no partner" beside a perfect one: that of a partner 2.6 errors
away."""

MATCH = 1.5
"""Sigmas within which a landmark counts as lying on one of the reference's."""

LEAST_QUALITY = 0.5
"""Below it, chance could join as much, and the record is not shifted."""


class Warps(NamedTuple):
    """For each record, the shift at each place as a sum of `_terms`."""

    span: Span
    coefficients: NDArray  # (records, terms, ndim)
    quality: NDArray  # the share of its landmarks' weight that lies on the reference's

    def shifts(self, points: NDArray) -> NDArray:
        """From these points of the reference to where each record has them."""
        return self._clipped(_terms(points, self.span) @ self.coefficients)

    def to_reference(self, each: Sequence[NDArray]) -> list[NDArray]:
        """Where each record's own points lie in the reference."""
        counts = [len(points) for points in each]
        points = moved = np.concatenate(each)
        own = self.coefficients.repeat(counts, axis=0)
        for _ in range(3):  # a warp changes slowly, so this settles fast
            moved = (
                points - self._clipped(_terms(moved, self.span)[:, None] @ own)[:, 0]
            )
        return np.split(moved, np.cumsum(counts)[:-1])

    def _clipped(self, shifts: NDArray) -> NDArray:
        return shifts.clip(-self.span.limit, self.span.limit)


class _Pairs(NamedTuple):
    """Each joins a landmark of the reference with one of a record."""

    record: NDArray
    reference: NDArray  # the number of its landmark there
    mark: NDArray  # the same among all the records' landmarks
    offsets: NDArray  # from the first to the second
    weights: NDArray


def align(
    records: Sequence[Landmarks], reference: Landmarks, span: Span, doubt: float = 0
) -> Warps:
    """The records' warps. One with no more than `doubt` votes is not shifted."""
    terms = _terms(reference.points, span)
    starts = np.zeros((len(records), terms.shape[1], len(span.extent)))
    pairs, votes = _pair_up(records, reference, span), np.zeros(len(records))
    if span.limit.any():
        ballot, along = Ballot(span), terms[pairs.reference, min(1, terms.shape[1] - 1)]
        borders = pairs.record.searchsorted(np.arange(len(records) + 1))
        for k in np.flatnonzero(np.diff(borders)):
            own = slice(borders[k], borders[k + 1])
            starts[k, 0], starts[k, 1:2], votes[k] = ballot.winner(
                along[own], pairs.offsets[own], pairs.weights[own]
            )
    warps = Warps(span, _refined(starts, terms, pairs, span), votes)
    quality = _quality(records, pairs, warps.shifts(reference.points))
    warps.coefficients[(quality < LEAST_QUALITY) | (votes <= doubt)] = 0
    quality = _quality(records, pairs, warps.shifts(reference.points))
    return warps._replace(quality=quality)


def _terms(points: NDArray, span: Span) -> NDArray:
    """A row for each point: 1; and in a signal a line from -1 to 1, and the bends."""
    if points.shape[1] > 1:
        return np.ones((len(points), 1))
    along = (2 * points / span.extent - 1).clip(-1, 1)
    return np.cos(np.arccos(along) * np.arange(N_TERMS))


def _pair_up(records: Sequence[Landmarks], reference: Landmarks, span: Span) -> _Pairs:
    """Those of one sign within reach. Tall peaks of like height weigh most."""
    points, weights = (np.concatenate(each) for each in zip(*records, strict=True))
    reach = np.full(len(points), np.linalg.norm(span.limit) + MATCH)
    j, i = pairs_within(points, reach, reference.points)
    is_alike = weights[j] * reference.weights[i] > 0
    j, i = j[is_alike], i[is_alike]
    numbers = np.arange(len(records)).repeat([len(each.points) for each in records])
    lesser = np.minimum(abs(weights[j]), abs(reference.weights[i]))
    return _Pairs(numbers[j], i, j, points[j] - reference.points[i], lesser**2)


def _refined(starts: NDArray, terms: NDArray, pairs: _Pairs, span: Span) -> NDArray:
    """By Bayesian linear regression, with normal priors about the `starts`."""
    n_records, _, ndim = starts.shape
    cells, shape = pairs.record * len(terms) + pairs.reference, (n_records, len(terms))

    def for_each_landmark(values: NDArray) -> NDArray:
        return np.bincount(cells, values, np.prod(shape)).reshape(shape)

    tallest = np.zeros(n_records)
    np.maximum.at(tallest, pairs.record, pairs.weights)
    tallest = tallest[pairs.record]

    # The vote joined the pairs near its winner, as far as a bin tells.
    coefficients = starts
    expected, variance = terms @ starts, np.full(shape, span.bin_size**2 / 2)
    for power in POWERS:
        weights = tallest * (pairs.weights / tallest) ** power
        misses = pairs.offsets - expected.reshape(-1, ndim)[cells]
        own_variance = variance.ravel()[cells] + POSITION_ERROR**2
        odds = weights * np.exp(-np.vecdot(misses, misses) / own_variance / 2)
        rivals = np.maximum(
            for_each_landmark(odds).ravel()[cells],
            np.bincount(pairs.mark, odds)[pairs.mark],
        )
        shares = odds / (rivals + UNMATCHED * weights)
        trust = shares * weights / POSITION_ERROR**2
        precision = for_each_landmark(trust)
        weighted = np.stack([for_each_landmark(trust * a) for a in pairs.offsets.T], -1)
        prior = _prior(coefficients, span)
        covariance = np.linalg.inv((terms.T * precision[:, None]) @ terms + prior)
        coefficients = covariance @ (terms.T @ weighted + prior @ starts)

        # What the fit would say of each landmark without it.
        variance = np.vecdot(terms @ covariance, terms)
        kept = 1 - precision * variance
        expected = terms @ coefficients - variance[..., None] * weighted
        expected, variance = expected / kept[..., None], variance / kept
    return coefficients


def _prior(coefficients: NDArray, span: Span) -> NDArray:
    """The precision matrix of each record's coefficients, which are about these."""
    orders = np.arange(coefficients.shape[1])
    stretch = abs(coefficients[:, 1:2, 0]).sum(axis=1, keepdims=True)
    spreads = np.where(orders < 2, span.bin_size, BEND)
    spreads = spreads + BEND_OF_STRETCH * stretch / np.maximum(orders - 1, 1) ** 2
    return np.eye(len(orders)) / spreads[:, None] ** 2


def _quality(records: Sequence[Landmarks], pairs: _Pairs, shifts: NDArray) -> NDArray:
    """Of records that have the reference's landmarks so far from their places."""
    misses = pairs.offsets - shifts[pairs.record, pairs.reference]
    weights = np.concatenate([marks.weights for marks in records]) ** 4
    is_joined = np.zeros(len(weights), bool)
    is_joined[pairs.mark[np.vecdot(misses, misses) < MATCH**2]] = True
    numbers = np.arange(len(records)).repeat([len(each.points) for each in records])
    joined = np.bincount(numbers[is_joined], weights[is_joined], len(records))
    whole = np.bincount(numbers, weights, len(records))
    return joined / np.where(whole > 0, whole, 1)
