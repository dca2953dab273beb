"""The extremes of a map, and greedy choices among pairs of them."""

import numpy as np
from numpy.typing import NDArray

from skshape._kernels.jit import inline, jit_in_place


def find_extrema(values: NDArray, least: float) -> NDArray:
    """Flat indices of a 3-D map's maxima above `least` and minima below -`least`.

    Of equal neighbours the first wins.
    """
    found = np.flatnonzero(abs(values) > least)
    return found[: _keep_extrema(values, found)]


@jit_in_place
def _keep_extrema(values: NDArray, found: NDArray) -> int:
    """Move the extrema to the front of the flat indices, and count them."""
    count = 0
    for index in found:
        if _is_extreme(values, index):
            found[count] = index
            count += 1
    return count


@inline
def _is_extreme(values: NDArray, index: int) -> bool:
    n0, n1, n2 = values.shape
    a, b, c = index // (n1 * n2), index // n2 % n1, index % n2
    sign = 1.0 if values[a, b, c] > 0 else -1.0
    height = sign * values[a, b, c]
    for i in range(max(a - 1, 0), min(a + 2, n0)):
        for j in range(max(b - 1, 0), min(b + 2, n1)):
            for k in range(max(c - 1, 0), min(c + 2, n2)):
                other, is_earlier = (
                    sign * values[i, j, k],
                    (i * n1 + j) * n2 + k < index,
                )
                if other > height or (other == height and is_earlier):
                    return False
    return True


@jit_in_place
def survivors(pairs: NDArray, keep: NDArray) -> None:
    """Clear `keep` for the second of each pair whose first is kept, pair by pair."""
    for i in range(len(pairs)):
        if keep[pairs[i, 0]]:
            keep[pairs[i, 1]] = False


@jit_in_place
def join(pairs: NDArray, labels: NDArray, sizes: NDArray, most: int) -> None:
    """Give the two of each pair in turn one label, unless more than `most` share it.

    `sizes` counts those that have each label.
    """
    for i in range(len(pairs)):
        a, b = pairs[i, 0], pairs[i, 1]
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
