"""KL divergence of stamps from a template."""

import numpy as np
from numpy import uint64
from numpy.typing import NDArray

from skshape._kernels.elementary import log
from skshape._kernels.jit import inline, jit
from skshape._kernels.order import as_key, from_key
from skshape._kernels.primitives import prefetch

FLOOR = 1e-12
# So many values are summed in the template's precision, and those sums in float64.
_BLOCK = 512
_AHEAD = 4096  # bytes


@jit
def cross_entropy(
    stamps: NDArray,
    p: NDArray,
    first: int,
    subtract_min: bool,
    limit: float,
    out: NDArray,
) -> int:
    """Write -sum(p ln q) for each row of `stamps`; returns how many it skipped.

    `p` is the stretch of the flat template from `first` on outside which it is
    zero; only that stretch needs logarithms. A row is read from memory once, while
    an earlier one is worked on, and every pass vectorises. Subtracting the minimum
    first keeps each q within a few roundings, whatever the offset.

    A row gets NaN if it has missing pixels, or if its sum or the inverse of that is
    beyond `limit`.
    """
    real, size, skipped = p.dtype.type, stamps.shape[1], 0
    line, ahead = 64 // stamps.itemsize, _AHEAD // stamps.itemsize
    for i in range(len(stamps)):
        stamp, total, entropy = stamps[i], 0.0, 0.0
        for j in range(0, size // 2, line):
            prefetch(stamp, ahead + j)
        low = real(_minimum(stamp)) if subtract_min else real(0)
        for start in range(0, size, _BLOCK):
            part = real(0)
            for j in range(uint64(start), _end(start, size)):
                part += real(stamp[j]) - low
            total += part
        scale = real(1 / total)
        if not 1 / limit < scale < limit:
            out[i], skipped = np.nan, skipped + 1
            continue
        for j in range(size // 2, size, line):
            prefetch(stamp, ahead + j)
        for start in range(0, len(p), _BLOCK):
            part = real(0)
            for j in range(uint64(start), _end(start, len(p))):
                q = (real(stamp[uint64(first) + j]) - low) * scale + real(FLOOR)
                part += p[j] * log(q)
            entropy -= part
        out[i] = entropy
    return skipped


@inline
def _end(start: int, size: int) -> uint64:
    return uint64(start + _BLOCK if start + _BLOCK < size else size)


@inline
def _minimum(values: NDArray) -> np.floating:
    """Least value, taken over integer keys so that it vectorises."""
    low = as_key(values[0])
    for j in range(len(values)):
        key = as_key(values[j])
        low = key if key < low else low
    return from_key(low)
