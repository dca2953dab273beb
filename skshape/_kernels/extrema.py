"""The extremes of a map, and greedy choices among pairs of them."""

import numpy as np
from numpy.typing import NDArray

from skshape._kernels.jit import jit


@jit
def find_extrema(values: NDArray, least: float) -> NDArray:
    """Flat indices of a 3-D map's maxima above `least` and minima below -`least`.

    Of equal neighbours the first wins.
    """
    n0, n1, n2 = values.shape
    found, count = np.empty(values.size, np.int64), 0
    for a in range(n0):
        for b in range(n1):
            row = values[a, b]
            for c in range(n2):
                value = row[c]
                if abs(value) <= least:
                    continue
                is_top = True
                for i in range(max(a - 1, 0), min(a + 2, n0)):
                    for j in range(max(b - 1, 0), min(b + 2, n1)):
                        for k in range(max(c - 1, 0), min(c + 2, n2)):
                            other = values[i, j, k]
                            if other == value:
                                is_top &= ((i - a) * 3 + j - b) * 3 + k - c >= 0
                            else:
                                is_top &= (other < value) == (value > 0)
                found[count] = (a * n1 + b) * n2 + c
                count += is_top
    return found[:count]


@jit
def survivors(pairs: NDArray, keep: NDArray) -> None:
    """Clear `keep` for the second of each pair whose first is kept, pair by pair."""
    for i in range(len(pairs)):
        if keep[pairs[i, 0]]:
            keep[pairs[i, 1]] = False


@jit
def join(pairs: NDArray, labels: NDArray, most: int) -> None:
    """Give the two of each pair in turn one label, unless more than `most` share it."""
    sizes = np.ones(len(labels), np.int64)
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


@jit
def close_pairs(
    a: NDArray, radius: NDArray, b: NDArray, first: NDArray, last: NDArray
) -> NDArray:
    """Rows of `a` and of `b`, from a's `first` to its `last`, within a's `radius`."""
    pairs = np.empty((2, 0), np.int64)
    for _ in range(2):  # count them, then list them
        count = 0
        for i in range(len(a)):
            x, y, z, limit = a[i, 0], a[i, 1], a[i, 2], radius[i] ** 2
            for j in range(first[i], last[i]):
                if (b[j, 0] - x) ** 2 + (b[j, 1] - y) ** 2 + (b[j, 2] - z) ** 2 < limit:
                    if count < pairs.shape[1]:
                        pairs[0, count], pairs[1, count] = i, j
                    count += 1
        if count != pairs.shape[1]:
            pairs = np.empty((2, count), np.int64)
    return pairs
