"""Small filters along one axis of an array.

The kernels see it with the shape (before, length, after), which needs no copy. Their
inner loops then run along memory, several times quicker than NumPy's and SciPy's walk
across it.
"""

import math

import numpy as np
from numpy.typing import NDArray

from skshape._kernels.jit import inline, jit_in_place
from skshape._kernels.short_rows import add_multiple

LANES = 32
"""Lines whose running medians are taken side by side. Their windows fit the cache."""


def block_means(values: NDArray, axis: int, borders: NDArray) -> NDArray:
    """The means from each of the `borders` to the next."""
    out = _with_length(values, axis, len(borders) - 1)
    _block_means(_around(values, axis), borders, _around(out, axis))
    return out


def interpolated(
    values: NDArray, axis: int, old: NDArray, new: NDArray, n_points: int
) -> NDArray:
    """At each `new` place, the polynomial through the `n_points` old ones around it.

    Both kinds of place are floats in rising order.
    """
    out, weights = _with_length(values, axis, len(new)), np.empty(n_points)
    _interpolate(_around(values, axis), old, new, weights, _around(out, axis))
    return out


def window_medians(values: NDArray, axis: int, reach: int, is_odd: bool) -> NDArray:
    """The medians within `reach`, which is less than the length; see `running_median`.

    Each costs as much as its window is long, but many lines are done at once.
    """
    lanes, out = min(values.size // values.shape[axis], LANES), np.empty(values.shape)
    window, ranked = (
        np.empty((2 * reach + 1, lanes)),
        np.empty((2, 2 * reach + 3, lanes)),
    )
    _window_medians(
        _around(values, axis), is_odd, window, ranked, np.empty((2, lanes)),
        np.empty((2, lanes), np.uint64), _around(out, axis),
    )  # fmt: skip
    return out


def _around(values: NDArray, axis: int) -> NDArray:
    before = math.prod(values.shape[:axis])
    return np.ascontiguousarray(values, float).reshape(before, values.shape[axis], -1)


def _with_length(values: NDArray, axis: int, length: int) -> NDArray:
    return np.empty((*values.shape[:axis], length, *values.shape[axis + 1 :]))


@jit_in_place
def _block_means(values: NDArray, borders: NDArray, out: NDArray) -> None:
    before, _, after = values.shape
    for i in range(before):
        for block in range(len(borders) - 1):
            start, stop = borders[block], borders[block + 1]
            if after == 1:
                total = 0.0
                for j in range(start, stop):
                    total += values[i, j, 0]
                out[i, block, 0] = total / (stop - start)
                continue
            for k in range(after):
                out[i, block, k] = 0
            for j in range(start, stop):
                add_multiple(out[i, block], 1 / (stop - start), values[i, j], after)


@jit_in_place
def _interpolate(
    values: NDArray, old: NDArray, new: NDArray, weights: NDArray, out: NDArray
) -> None:
    before, length, after = values.shape
    n, first = len(weights), 0
    for j in range(len(new)):
        while first + n < length and old[first + n // 2] < new[j]:
            first += 1
        for t in range(n):  # Lagrange's
            above = below = 1.0
            for s in range(n):
                if s != t:
                    above *= new[j] - old[first + s]
                    below *= old[first + t] - old[first + s]
            weights[t] = above / below
        for i in range(before):
            if after == 1:
                total = 0.0
                for t in range(n):
                    total += weights[t] * values[i, first + t, 0]
                out[i, j, 0] = total
                continue
            for k in range(after):
                out[i, j, k] = 0
            for t in range(n):
                add_multiple(out[i, j], weights[t], values[i, first + t], after)


@jit_in_place
def _window_medians(
    values: NDArray,
    is_odd: bool,
    window: NDArray,
    ranked: NDArray,
    scratch: NDArray,
    lines: NDArray,
    out: NDArray,
) -> None:
    """Each lane keeps its window in a ring, and also ranked, between -inf and inf."""
    before, length, after = values.shape
    size, reach, last = len(window), len(window) // 2, length - 1
    new, old = scratch[0], scratch[1]
    for start in range(0, before * after, LANES):
        lanes = min(before * after - start, LANES)
        for lane in range(lanes):
            lines[0, lane], lines[1, lane] = (
                (start + lane) // after,
                (start + lane) % after,
            )
            for r in range(size + 2):
                ranked[0, r, lane] = ranked[1, r, lane] = np.inf if r else -np.inf
                window[r % size, lane] = np.inf
        for step in range(length + 2 * reach):
            at, slot = step - reach, step % size
            source = np.uint64(last - abs(last - abs(at)))  # mirrored at the ends
            is_turned, end = is_odd and not 0 <= at <= last, 0 if at < 0 else last
            for lane in range(lanes):
                value = values[lines[0, lane], source, lines[1, lane]]
                if is_turned:
                    value = 2 * values[lines[0, lane], end, lines[1, lane]] - value
                old[lane] = window[slot, lane]
                new[lane] = window[slot, lane] = value
            ranks = ranked[step % 2]
            _exchange(ranked[1 - step % 2], old, new, ranks)
            if at >= reach:
                middle = np.uint64(at - reach)
                for lane in range(lanes):
                    out[lines[0, lane], middle, lines[1, lane]] = ranks[reach + 1, lane]


@inline
def _exchange(ranks: NDArray, old: NDArray, new: NDArray, out: NDArray) -> None:
    """The ranks in each lane, with the new value in place of the old one.

    Without the old one they are t[1], t[2], ... The new value x then makes rank r
    min(t[r], max(t[r - 1], x)), which needs no branch.
    """
    for r in range(len(ranks) - 2):
        for lane in range(ranks.shape[1]):
            below, here, above = ranks[r, lane], ranks[r + 1, lane], ranks[r + 2, lane]
            lower = below if below < old[lane] else here
            upper = here if here < old[lane] else above
            raised = new[lane] if new[lane] > lower else lower
            out[r + 1, lane] = upper if upper < raised else raised
