"""Sliding sums that add only a window's own samples, so that no error travels.

Indices are unsigned: numba's handling of negative ones would keep the loops scalar.
"""

import numpy as np
from numpy import uint64
from numpy.typing import NDArray

from skshape._kernels.jit import inline, jit

_BLOCK = 1024
# A box of any width costs about as much as this many taps.
BOX_COST = 13


@jit
def correlate_axes(
    tile: NDArray,
    shape: NDArray,
    factors: NDArray,
    widths: NDArray,
    scratch: NDArray,
    out: NDArray,
) -> None:
    """Correlate a flat tile with one row of `factors` along each axis but the first.

    Each pass drops the windows that cross the tile's end. `scratch` has four rows,
    each longer than the tile.
    """
    outer, inner = shape[0], len(tile) // shape[0]
    offsets = np.empty(factors.shape[1], dtype=uint64)
    for axis in range(len(widths)):
        n, width = shape[axis + 1], widths[axis]
        inner //= n
        is_box = True
        for k in range(width):
            offsets[k] = k * inner
            is_box &= factors[axis, k] == 1
        result = out if axis == len(widths) - 1 else scratch[axis % 2]
        is_box &= width > BOX_COST
        if is_box and inner > 1:
            _box_sum(tile, outer, n, inner, width, result)
        elif is_box:
            _box_sum_rows(tile, outer, n, width, scratch, result)
        else:
            length = (n - width + 1) * inner
            taps = factors[axis, :width]
            correlate(tile, outer, n * inner, length, taps, offsets, result)
        tile, outer = result, outer * (n - width + 1)


@jit
def correlate(
    source: NDArray,
    n_rows: int,
    stride: int,
    length: int,
    taps: NDArray,
    offsets: NDArray,
    out: NDArray,
) -> None:
    """``out[i * length + j] = sum(taps * source[i * stride + j + offsets])``.

    This is a correlation along any one axis of a flat array, or along all at once.
    Each vectorised pass adds up to eight taps to a block that stays in the cache.
    """
    for i in range(n_rows):
        for start in range(0, length, _BLOCK):
            size = uint64(min(_BLOCK, length - start))
            at, to = uint64(i * stride + start), uint64(i * length + start)
            t0, o0 = taps[0], at + offsets[0]
            for j in range(size):
                out[to + j] = t0 * source[o0 + j]
            for k in range(1, len(taps), 8):
                t0, o0 = _tap(taps, offsets, k, at)
                t1, o1 = _tap(taps, offsets, k + 1, at)
                t2, o2 = _tap(taps, offsets, k + 2, at)
                t3, o3 = _tap(taps, offsets, k + 3, at)
                if len(taps) - k <= 4:
                    for j in range(size):
                        out[to + j] += (t0 * source[o0 + j] + t1 * source[o1 + j]) + (
                            t2 * source[o2 + j] + t3 * source[o3 + j]
                        )
                    break
                t4, o4 = _tap(taps, offsets, k + 4, at)
                t5, o5 = _tap(taps, offsets, k + 5, at)
                t6, o6 = _tap(taps, offsets, k + 6, at)
                t7, o7 = _tap(taps, offsets, k + 7, at)
                for j in range(size):
                    out[to + j] += (
                        (t0 * source[o0 + j] + t1 * source[o1 + j])
                        + (t2 * source[o2 + j] + t3 * source[o3 + j])
                        + (t4 * source[o4 + j] + t5 * source[o5 + j])
                        + (t6 * source[o6 + j] + t7 * source[o7 + j])
                    )


@inline
def _tap(taps: NDArray, offsets: NDArray, k: int, at: uint64) -> tuple[float, uint64]:
    """Weight and position of tap `k`; beyond the last, one that adds nothing."""
    last = min(k, len(taps) - 1)
    return taps[last] * (k == last), at + offsets[last]


@jit
def _box_sum(
    source: NDArray, outer: int, n: int, inner: int, width: int, out: NDArray
) -> None:
    """Sums of `width` neighbours along the middle axis, at a cost free of `width`.

    The axis is cut into blocks of `width`, so that each window is the end of one
    block plus the start of the next (van Herk's scheme). Nothing is subtracted.
    """
    n_out, size = n - width + 1, uint64(inner)
    running = np.empty(inner)
    for i in range(outer):
        for start in range(0, n_out, width):
            count = min(width, n_out - start)
            for j in range(size):
                running[j] = 0.0
            for k in range(width - 1, -1, -1):
                at = uint64((i * n + start + k) * inner)
                to = uint64((i * n_out + start + min(k, count - 1)) * inner)
                for j in range(size):
                    running[j] += source[at + j]
                    out[to + j] = running[j]
            for j in range(size):
                running[j] = 0.0
            for k in range(1, count):
                at = uint64((i * n + start + width + k - 1) * inner)
                to = uint64((i * n_out + start + k) * inner)
                for j in range(size):
                    running[j] += source[at + j]
                    out[to + j] += running[j]


@jit
def _box_sum_rows(
    source: NDArray, outer: int, n: int, width: int, scratch: NDArray, out: NDArray
) -> None:
    """`_box_sum` along the last axis: two running sums at once, in registers."""
    n_out, w, one = n - width + 1, uint64(width), uint64(1)
    starts, ends = scratch[2], scratch[3]
    for i in range(outer):
        at, to = uint64(i * n), uint64(i * n_out)
        for block in range(0, n + 1, width):
            first, forward, backward = uint64(block), 0.0, 0.0
            if block + width > n:  # the last block is cut short, and ends no window
                for k in range(first, uint64(n)):
                    starts[k] = forward
                    forward += source[at + k]
                starts[n] = forward
                break
            for k in range(w):
                starts[first + k] = forward
                forward += source[at + first + k]
                backward += source[at + first + w - one - k]
                ends[first + w - one - k] = backward
        for j in range(uint64(n_out)):
            out[to + j] = ends[j] + starts[j + w]
