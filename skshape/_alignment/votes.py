"""The rough shift, and in a signal the stretch, that takes the reference to a record.

Every pair of a reference's landmark and a record's votes for those that join them.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from skshape._kernels.jit import jit_in_place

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


class Span(NamedTuple):
    """On each axis: the records' length, and the most that a peak may be shifted."""

    extent: NDArray
    limit: NDArray
    usual: float = 0  # shifts up to this are to be expected, and not merely allowed

    @property
    def bin_size(self) -> float:
        """That of the votes."""
        return max(self.limit.max() / MOST_BINS, 1)


class Ballot:
    """The shifts and stretches that can be voted for, and what each costs."""

    def __init__(self, span: Span) -> None:
        self.size, self.ndim = span.bin_size, len(span.extent)
        self.halves = np.ceil(span.limit / self.size).astype(int)
        self.axes = [self.size * np.arange(-half, half + 1) for half in self.halves]
        self.stretches = self.axes[0] if self.ndim == 1 else np.zeros(1)
        of_stretch, *of_shift = np.ix_(self.stretches**2, *(a**2 for a in self.axes))
        far, squares = max(FAR, span.usual), (of_stretch, sum(of_shift))
        self.farness = sum(square / (square + far**2) for square in squares)

    def winner(
        self, along: NDArray, offsets: NDArray, weights: NDArray
    ) -> tuple[NDArray, float, float]:
        """The best shift and stretch, and its votes less its cost.

        Each pair lies somewhere `along` the record, from -1 to 1.
        """
        shape = np.shape(self.farness)
        votes = np.zeros(shape)
        _count(
            votes.reshape(len(votes), -1),
            self.stretches / self.size,
            self.halves,
            along,
            offsets / self.size,
            weights,
        )
        for axis in range(1, votes.ndim):
            votes = ndimage.correlate1d(votes, _SPREAD, axis, mode="constant")
        scores = votes - max(FAR_COST, votes.std()) * self.farness
        stretch, *best = np.unravel_index(scores.argmax(), shape)
        shift = np.array([axis[k] for axis, k in zip(self.axes, best, strict=True)])
        return shift, float(self.stretches[stretch]), scores.max()


_SPREAD = np.exp(-((np.arange(-2, 3) / VOTE_WIDTH) ** 2) / 2)


@jit_in_place
def _count(
    votes: NDArray,
    stretches: NDArray,
    halves: NDArray,
    along: NDArray,
    offsets: NDArray,
    weights: NDArray,
) -> None:
    """Add the pairs to a row of shifts for each stretch. Lengths are in bins."""
    for row, stretch in enumerate(stretches):
        for pair, weight in enumerate(weights):
            cell = 0
            for axis, half in enumerate(halves):
                shift = round(offsets[pair, axis] - stretch * along[pair])
                if abs(shift) > half:
                    break
                cell = cell * (2 * half + 1) + half + shift
            else:
                votes[row, cell] += weight
