"""KL divergence of stamps from a template."""

import numpy as np
from numpy import uint64
from numpy.typing import NDArray

from skshape._kernels.elementary import log
from skshape._kernels.jit import inline, jit
from skshape._kernels.primitives import prefetch

FLOOR = 1e-12
# So many values are summed in the stamps' own precision, and those sums in float64.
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
    real, size, skipped = stamps.dtype.type, stamps.shape[1], 0
    line, ahead = 64 // stamps.itemsize, _AHEAD // stamps.itemsize
    for i in range(len(stamps)):
        stamp, total, entropy = stamps[i], 0.0, 0.0
        for j in range(0, size // 2, line):
            prefetch(stamp, ahead + j)
        low = _minimum(stamp) if subtract_min else real(0)
        for start in range(0, size, _BLOCK):
            part = real(0)
            for j in range(uint64(start), _end(start, size)):
                part += stamp[j] - low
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
                q = (stamp[uint64(first) + j] - low) * scale + real(FLOOR)
                part += p[j] * log(q)
            entropy -= part
        out[i] = entropy
    return skipped


@inline
def _end(start: int, size: int) -> uint64:
    return uint64(start + _BLOCK if start + _BLOCK < size else size)


@inline
def _minimum(values: NDArray) -> np.floating:
    """Least value, taken over the floats' bits as integers so that it vectorises.

    Flipping the lower bits of negative floats puts the integers in the same order.
    """
    if isinstance(values[0], np.float32):
        low32 = np.int32(2**31 - 1)
        for j in range(len(values)):
            bits32 = _flip32(np.float32(values[j]).view(np.int32))
            low32 = bits32 if bits32 < low32 else low32
        return np.int32(_flip32(low32)).view(np.float32)
    low64 = np.int64(2**63 - 1)
    for j in range(len(values)):
        bits64 = _flip64(np.float64(values[j]).view(np.int64))
        low64 = bits64 if bits64 < low64 else low64
    return np.int64(_flip64(low64)).view(np.float64)


@inline
def _flip32(bits: np.int32) -> np.int32:
    return np.int32(bits ^ ((bits >> 31) & (2**31 - 1)))


@inline
def _flip64(bits: np.int64) -> np.int64:
    return bits ^ ((bits >> 63) & (2**63 - 1))
