"""Least squares on all windows of a tile from their sliding sums, with a guard.

Sums cancel where a window lies far from the tile's origin, or is fitted almost
perfectly. Each window's residual sum of squares is therefore compared with a bound
on what rounding can have done to it,

    rss * conditioning > relative * energy + absolute,

where energy is the window's own sum of squares about the origin. A window that
fails, or overflows, gets NaN for `across`, and the caller fits it another way.

The work is done in the precision of the sums, counting included: one wider number in
a loop would halve its lanes. Fits are float64, for its range.
"""

import math

import numpy as np
from numpy import uint64
from numpy.typing import NDArray

from skshape._kernels.jit import inline, jit

_BLOCK = 512
_LEAST_WEIGHT = 1e-20  # of the tile's largest; below it, products may underflow


@jit
def center(
    raw: NDArray,
    weights: NDArray | None,
    origin: float,
    scale: float,
    trace: float,
    y: NDArray,
    squares: NDArray,
) -> tuple[int, float]:
    """Write w y and w y^2 for y = (raw - origin) * scale, or 0 if it is missing.

    `trace` is added to the square of each sample off the origin: an energy of exactly
    zero then proves a constant window. Returns the number of missing samples and the
    sum of the squares.
    """
    real = y.dtype.type
    level, factor, least = real(origin), real(scale), real(trace)
    zero, infinity, energy, missing = real(0), real(np.inf), real(0), real(0)
    for j in range(len(raw)):
        present = abs(raw[j]) < infinity
        difference = raw[j] - level if present else zero
        value = difference * factor
        y[j] = weighted = value if weights is None else value * weights[j]
        squares[j] = square = weighted * value + (least if difference != zero else zero)
        missing += zero if present else real(1)
        energy += square
    return int(missing), energy


@jit
def take_out_gaps(
    gaps: NDArray, offsets: NDArray, products: NDArray, gram: NDArray
) -> None:
    """Subtract each missing sample's products from the windows that hold it.

    `gram` has a flat tile for each of the `products`, with each window's sum at its
    last sample. `products` has the window's rows, which start at `offsets`, reversed.
    """
    for pair in range(len(products)):
        sums, rows = gram[pair], products[pair]
        for gap in gaps:
            for i in range(len(offsets)):
                at = uint64(gap) + offsets[i]
                for j in range(uint64(rows.shape[1])):
                    sums[at + j] -= rows[i, j]


@inline
def _guarded_norm(rss: float, energy: float, bound: float) -> float:
    real, norm = type(rss), math.sqrt(abs(rss))
    norm = norm if rss > bound else real(np.nan)
    return norm if energy != real(0) else real(0)


@jit
def solve_complete(
    sums: NDArray,
    whitening: NDArray,
    conditioning: float,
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
    real, k, failed = sums.dtype.type, len(whitening) - 1, sums.dtype.type(0)
    share, floor = real(relative / conditioning), real(absolute / conditioning)
    own = real(whitening[k, k])
    a, rest = np.empty(_BLOCK, real), np.empty(_BLOCK, real)
    for start in range(0, len(along), _BLOCK):
        at, size = uint64(start), uint64(min(_BLOCK, len(along) - start))
        for j in range(size):
            a[j], rest[j] = own * sums[k, at + j], sums[k + 1, at + j]
        for i in range(k):
            mix, weight = real(whitening[k, i]), real(whitening[i, i])
            for j in range(size):
                term = sums[i, at + j]
                a[j] += mix * term
                rest[j] -= (weight * term) * (weight * term)
        for j in range(size):
            energy = sums[k + 1, at + j]
            rss, bound = rest[j] - a[j] * a[j], share * energy + floor
            norm = _guarded_norm(rss, energy, bound)
            a[j], rest[j] = a[j] if norm > real(0) else real(0), norm
            failed += real(1) if norm != norm else real(0)
        for j in range(size):
            along[at + j], across[at + j] = unit * a[j], unit * rest[j]
    return int(failed)


@jit
def solve_incomplete(
    sums: NDArray,
    gram: NDArray,
    count: NDArray,
    full_squares: NDArray,
    is_shared: bool,
    relative: float,
    absolute: float,
    unit: float,
    out: NDArray,
) -> int:
    """Fit windows that each have their own normal equations.

    `gram` has the upper triangle of the terms' weighted products, row by row.
    Gaussian elimination runs on a block of windows at once. The conditioning is the
    determinant with each term scaled by its norm on a complete window of the same
    mean weight, or by its own if that is larger: at most the least eigenvalue. Where
    an error `is_shared` with heavier windows, the mean weight is one more factor.

    `out` takes the rows of a `Fit`.
    """
    real, k = sums.dtype.type, len(full_squares) - 1
    zero, one, failed = real(0), real(1), real(0)
    share, floor, per_sample = real(relative), real(absolute), real(1 / full_squares[0])
    matrix, spare = np.empty((k + 2, k + 2, _BLOCK), real), np.empty(_BLOCK, real)
    level, conditioning = np.empty(_BLOCK, real), np.empty(_BLOCK, real)
    fits = np.empty((4, _BLOCK), real)
    for start in range(0, sums.shape[1], _BLOCK):
        at, size = uint64(start), uint64(min(_BLOCK, sums.shape[1] - start))
        entry = 0
        for row in range(k + 2):
            for column in range(row, k + 2):
                source = gram[entry] if column <= k else sums[row]
                entry += column <= k
                for j in range(size):
                    matrix[row, column, j] = source[at + j]
        for j in range(size):
            level[j] = gram[0, at + j] * per_sample + real(_LEAST_WEIGHT)
            conditioning[j] = level[j] if is_shared else one

        entry = 0
        for p in range(k + 1):
            full = real(full_squares[p])
            for j in range(size):
                own, usual = gram[entry, at + j], full * level[j]
                kept = matrix[p, p, j] / (own if own > usual else usual)
                conditioning[j] *= kept if kept > zero else zero
                spare[j] = one / matrix[p, p, j]
            entry += k + 1 - p
            for row in range(p + 1, k + 2):
                for column in range(row, k + 2):
                    _subtract(
                        matrix[p, row],
                        matrix[p, column],
                        spare,
                        size,
                        matrix[row, column],
                    )

        for j in range(size):
            energy, dof = sums[k + 1, at + j], count[at + j] - real(k + 1)
            bound = (share * energy + floor) / conditioning[j]
            norm = _guarded_norm(matrix[k + 1, k + 1, j], energy, bound)
            norm = norm if conditioning[j] > share else real(np.nan)
            norm = norm if dof >= zero else zero
            root = math.sqrt(abs(matrix[k, k, j]))
            fits[0, j] = matrix[k, k + 1, j] / root if norm > zero else zero
            fits[1, j], fits[2, j], fits[3, j] = norm, dof, root
            failed += one if norm != norm else zero
        for row in range(4):
            scale = unit if row < 2 else 1.0
            for j in range(size):
                out[row, at + j] = scale * fits[row, j]
    return int(failed)


@jit
def _subtract(a: NDArray, b: NDArray, c: NDArray, size: uint64, out: NDArray) -> None:
    """Apart, as the compiler could not tell these rows from each other in place."""
    for j in range(size):
        out[j] -= a[j] * c[j] * b[j]
