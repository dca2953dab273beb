"""Linear algebra on the first rows and columns of arrays that are made only once.

The matrices have a few dozen rows, for which a call to LAPACK costs more than the sums.
"""

import math

import numpy as np
from numpy.typing import NDArray

from skshape._kernels.jit import part
from skshape._kernels.short_rows import dot

RIDGE = 1e-12
"""The share by which each pivot's entry is raised. It is well above the rounding, so
a column that depends on the others gets a tiny pivot and not a negative one."""

LEAST_PIVOT = 1e-30
"""The squared pivot of a column of zeros."""


@part
def eliminate(
    matrix: NDArray, first: int, stop: int, n_pivots: int, n_orthogonal: int
) -> None:
    """Cholesky's steps for the rows from `first` to `stop` of a lower triangle.

    The symmetric ``[[A, B'], [B, C]]``, in which A has `n_pivots` rows, becomes
    ``[[L, .], [B inv(L'), C - B inv(A) B']]``, with A = L L'. The diagonal of L is
    stored as its inverse. The first `n_orthogonal` rows of A hold only their diagonal.
    """
    for i in range(first, stop):
        row = matrix[i]
        if i < n_pivots:
            row[i] *= 1 + RIDGE
        if i >= n_orthogonal:
            for j in range(n_orthogonal):
                row[j] *= matrix[j, j]
            for j in range(n_orthogonal, i + 1):
                total = row[j] - dot(row, matrix[j], n_orthogonal)
                for k in range(np.uint64(n_orthogonal), np.uint64(min(j, n_pivots))):
                    total -= row[k] * matrix[j, k]
                row[j] = total * matrix[j, j] if j < min(i, n_pivots) else total
        if i < n_pivots:
            row[i] = 1 / math.sqrt(max(row[i], LEAST_PIVOT))


@part
def solve(factor: NDArray, n_orthogonal: int, vector: NDArray) -> None:
    """Replace b by the x for which L L' x = b, given L as `eliminate` leaves it."""
    for i in range(len(vector)):
        total = vector[i]
        for k in range(i if i >= n_orthogonal else 0):
            total -= factor[i, k] * vector[k]
        vector[i] = total * factor[i, i]
    for i in range(len(vector) - 1, -1, -1):
        vector[i] = solved = vector[i] * factor[i, i]
        for k in range(i if i >= n_orthogonal else 0):
            vector[k] -= solved * factor[i, k]
