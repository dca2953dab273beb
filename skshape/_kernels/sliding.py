"""Least squares on all windows of a tile from their sliding sums, with a guard.

Sums cancel where a window lies far from the tile's origin, or is fitted almost
perfectly. Each window's residual sum of squares is therefore compared with a bound
on what rounding can have done to it,

    rss * conditioning > relative * energy + absolute,

where energy is the window's own sum of squares about the origin. A window that
fails, or overflows, gets NaN for `across`, and the caller fits it another way.
"""

import math

import numpy as np
from numpy.typing import NDArray

from skshape._kernels.jit import inline, jit

# Added to the square of each sample off the origin: an energy of exactly zero then
# proves a constant window, and one that underflowed fails the guard.
_TRACE = 1e-300
_LEAST_RSS = 1e-280
_MOST_RSS = 1e300


@jit
def center(
    raw: NDArray, origin: float, scale: float, y: NDArray, squares: NDArray
) -> tuple[int, float]:
    """Write ``(raw - origin) * scale`` and its square, with 0 for missing samples.

    Returns the number of missing samples and the sum of the squares.
    """
    missing, energy = 0, 0.0
    for j in range(len(raw)):
        present = abs(raw[j]) < np.inf
        difference = raw[j] - origin if present else 0.0
        value = difference * scale
        square = value * value + (_TRACE if difference != 0 else 0.0)
        y[j], squares[j] = value, square
        missing += not present
        energy += square
    return missing, energy


@inline
def _guarded_norm(rss: float, energy: float, bound: float) -> float:
    if energy == 0:
        return 0.0
    return math.sqrt(rss) if bound + _LEAST_RSS < rss < _MOST_RSS else np.nan


@jit
def solve_complete(
    sums: NDArray,
    whitening: NDArray,
    relative: float,
    absolute: float,
    unit: float,
    along: NDArray,
    across: NDArray,
) -> int:
    """Fit windows that have all their samples; returns how many fail the guard.

    `sums` has the products of the data with each background term, with the
    template and with itself. The rows of `whitening` turn the first of these into
    projections on an orthonormal basis; as the background's terms are orthogonal
    already, only the template's row mixes them.
    """
    k = len(whitening) - 1
    failed = 0
    for start in range(0, len(along), 1024):
        a, c = along[start : start + 1024], across[start : start + 1024]
        cross, energy = sums[k, start:], sums[k + 1, start:]
        own = whitening[k, k]
        for j in range(len(a)):
            a[j], c[j] = own * cross[j], energy[j]
        for i in range(k):
            term, mix, weight = sums[i, start:], whitening[k, i], whitening[i, i]
            for j in range(len(a)):
                a[j] += mix * term[j]
                c[j] -= (weight * term[j]) ** 2
        for j in range(len(a)):
            bound = relative * energy[j] + absolute
            norm = _guarded_norm(c[j] - a[j] ** 2, energy[j], bound)
            a[j], c[j] = (unit * a[j] if norm > 0 else 0.0), unit * norm
            failed += norm != norm
    return failed


@jit
def solve_incomplete(
    sums: NDArray,
    gram: NDArray,
    full_norms: NDArray,
    relative: float,
    absolute: float,
    unit: float,
    out: NDArray,
) -> int:
    """Fit windows that each have their own normal equations.

    `gram` has the upper triangle of the terms' products over the present samples,
    row by row. Gaussian elimination runs on a block of windows at once. The
    conditioning is the determinant with each term scaled by its norm on a complete
    window, which is at most the least eigenvalue. `out` takes the rows of a `Fit`.
    """
    k = len(full_norms) - 1
    matrix, factor = np.empty((k + 2, k + 2, 256)), np.empty(256)
    conditioning = np.empty(256)
    failed = 0
    for start in range(0, sums.shape[1], 256):
        size = min(256, sums.shape[1] - start)
        entry = 0
        for row in range(k + 2):
            for column in range(row, k + 2):
                source = gram[entry, start:] if column <= k else sums[row, start:]
                entry += column <= k
                for j in range(size):
                    matrix[row, column, j] = source[j]

        for j in range(size):
            conditioning[j] = 1.0
        for p in range(k + 1):
            share = 1 / full_norms[p] ** 2
            for j in range(size):
                conditioning[j] *= max(matrix[p, p, j] * share, 0.0)
            for row in range(p + 1, k + 2):
                for j in range(size):
                    factor[j] = matrix[p, row, j] / matrix[p, p, j]
                for column in range(row, k + 2):
                    for j in range(size):
                        matrix[row, column, j] -= factor[j] * matrix[p, column, j]

        along, across = out[0, start:], out[1, start:]
        count, template_norm = out[2, start:], out[3, start:]
        energy, present = sums[k + 1, start:], gram[0, start:]
        for j in range(size):
            count[j] = present[j]
            template_norm[j] = math.sqrt(max(matrix[k, k, j], 0.0))
        for j in range(size):
            bound = (relative * energy[j] + absolute) / conditioning[j]
            norm = _guarded_norm(matrix[k + 1, k + 1, j], energy[j], bound)
            norm = norm if conditioning[j] > relative else np.nan
            norm = norm if present[j] > k else 0.0
            along[j] = unit * matrix[k, k + 1, j] / template_norm[j] if norm > 0 else 0
            across[j] = unit * norm
            failed += norm != norm
    return failed
