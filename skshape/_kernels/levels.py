"""Clipped sums over the cells of a coarse grid."""

import numpy as np
from numpy.typing import NDArray

from skshape._kernels.elementary import log
from skshape._kernels.jit import jit_in_place


@jit_in_place
def gather_squares(
    values: NDArray,
    weights: NDArray,
    at: NDArray,
    cells: NDArray,
    per: NDArray,
    unit: float,
    squares: NDArray,
) -> None:
    """Write squares in `unit`s, a row for each cell; inf where the weight is 0.

    Row k of `at` lists the samples that are used on axis k, `per[k]` to a cell.
    """
    for i in range(cells[0] * per[0]):
        for j in range(cells[1] * per[1]):
            line, k = values[at[0, i], at[1, j]], 0
            cell = (i // per[0] * cells[1] + j // per[1]) * cells[2]
            slot = (i % per[0] * per[1] + j % per[1]) * per[2]
            for c in range(cells[2]):
                for s in range(per[2]):
                    is_missing = (
                        weights.size > 0 and weights[at[0, i], at[1, j], at[2, k]] == 0
                    )
                    square = (line[at[2, k]] / unit) ** 2
                    squares[cell + c, slot + s] = np.inf if is_missing else square
                    k += 1


@jit_in_place
def sum_below(squares: NDArray, limits: NDArray, logs: bool, out: NDArray) -> None:
    """Each row's sum of the values below its limit, or of ln(1 + them); how many."""
    for cell in range(len(squares)):
        total = count = 0.0
        for k in range(squares.shape[1]):
            square = squares[cell, k]
            is_below = square < limits[cell]
            square = square if is_below else 0.0
            total += log(1 + square) if logs else square
            count += 1.0 if is_below else 0.0
        out[0, cell], out[1, cell] = total, count
