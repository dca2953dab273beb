"""The pairs of points that lie close together, found through a grid of cells."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from skshape._kernels.jit import inline, jit_in_place

FEW = 64
"""Points that are all compared, in a single cell."""

USUAL_PAIRS = 8
"""For each point. If there are more, they are listed in a second pass."""


class _Cells(NamedTuple):
    """The cells along one axis of the points."""

    axis: int
    start: float
    side: float
    number: int


_ONE_CELL = _Cells(0, 0.0, 1.0, 1)


def pairs_within(a: NDArray, radius: NDArray, b: NDArray) -> tuple[NDArray, NDArray]:
    """All indices i and j for which ``b[j]`` is closer to ``a[i]`` than ``radius[i]``.

    The points have shape (k, ndim). If `a` is `b`, each is also paired with itself.
    """
    if len(a) == 0 or len(b) == 0:
        return np.empty(0, int), np.empty(0, int)
    a, radius, b = (np.array(values, float, order="C") for values in (a, radius, b))
    rows, columns = _plan_cells(b)
    firsts, nexts = np.full(rows.number * columns.number, -1), np.empty(len(b), int)
    _chain(b, rows, columns, firsts, nexts)
    pairs = np.empty((2, USUAL_PAIRS * len(a)), int)
    count = _list_pairs(a, radius, b, rows, columns, firsts, nexts, pairs)
    if count > pairs.shape[1]:
        pairs = np.empty((2, count), int)
        _list_pairs(a, radius, b, rows, columns, firsts, nexts, pairs)
    return pairs[0, :count], pairs[1, :count]


def _plan_cells(points: NDArray) -> tuple[_Cells, _Cells]:
    """About as many square cells as there are points, on their two longest axes."""
    if len(points) <= FEW:
        return _ONE_CELL, _ONE_CELL
    start = np.array([np.fmin.reduce(column) for column in points.T])
    extent = np.array([np.fmax.reduce(column) for column in points.T]) - start
    axes = np.argsort(-extent)[:2].tolist()
    longest, area = extent[axes[0]], extent[axes].prod() if len(axes) == 2 else 0
    if not 0 < longest < np.inf:
        return _ONE_CELL, _ONE_CELL
    side = float(max(math.sqrt(area / len(points)), longest / len(points)))
    cells = [_Cells(k, float(start[k]), side, int(extent[k] / side) + 1) for k in axes]
    return cells[0], cells[1] if len(cells) == 2 else _ONE_CELL


@inline
def _cell(cells: _Cells, at: float) -> int:
    """The one that holds a coordinate. What is outside, or NaN, goes to an end."""
    cell = (at - cells.start) / cells.side
    return int(min(cell, cells.number - 1.0)) if cell > 0 else 0


@jit_in_place
def _chain(
    points: NDArray, rows: _Cells, columns: _Cells, firsts: NDArray, nexts: NDArray
) -> None:
    """Give each cell its first point, and each point the next in its cell, or -1."""
    u, v, width = rows.axis, columns.axis, columns.number
    for j in range(len(points) - 1, -1, -1):
        cell = _cell(rows, points[j, u]) * width + _cell(columns, points[j, v])
        nexts[j], firsts[cell] = firsts[cell], j


@jit_in_place
def _list_pairs(
    a: NDArray,
    radius: NDArray,
    b: NDArray,
    rows: _Cells,
    columns: _Cells,
    firsts: NDArray,
    nexts: NDArray,
    pairs: NDArray,
) -> int:
    """Write as many pairs as there is room for, and count them all."""
    u, v, width = rows.axis, columns.axis, columns.number
    count = 0
    for i in range(len(a)):
        x, y, r = a[i, u], a[i, v], radius[i]
        for row in range(_cell(rows, x - r), _cell(rows, x + r) + 1):
            for column in range(_cell(columns, y - r), _cell(columns, y + r) + 1):
                j = firsts[row * width + column]
                while j >= 0:
                    squared = 0.0
                    for axis in range(a.shape[1]):
                        squared += (a[i, axis] - b[j, axis]) ** 2
                    if squared < r * r:
                        if count < pairs.shape[1]:
                            pairs[0, count], pairs[1, count] = i, j
                        count += 1
                    j = nexts[j]
    return count
