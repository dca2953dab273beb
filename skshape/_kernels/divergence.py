"""KL divergence of stamps from a template."""

import numpy as np
from numpy.typing import NDArray

from skshape._kernels.elementary import log
from skshape._kernels.jit import inline, jit

FLOOR = 1e-12


@jit
def cross_entropy(
    stamps: NDArray, p: NDArray, first: int, subtract_min: bool, out: NDArray
) -> int:
    """Write -sum(p ln q) for each row of `stamps`; returns how many it skipped.

    `p` is the stretch of the flat template from `first` on outside which it is
    zero; only that stretch needs logarithms. A row is read from memory once, and
    every pass vectorises. Subtracting the minimum first keeps
    each q within a few roundings, whatever the offset.

    A row gets NaN if it has missing pixels, is constant, or has
    a sum that its dtype cannot invert safely.
    """
    real = stamps.dtype.type
    limit = np.finfo(stamps.dtype).max ** 0.9
    terms, skipped = np.empty_like(p), 0
    for i in range(len(stamps)):
        stamp = stamps[i]
        low = real(_minimum(stamp) if subtract_min else 0)
        total = np.float64(0)
        for j in range(len(stamp)):
            total += stamp[j] - low
        if not 1 / limit < total < limit:
            out[i] = np.nan
            skipped += 1
            continue
        scale = real(1 / total)
        support = stamp[first:]
        for j in range(len(p)):
            terms[j] = p[j] * log((support[j] - low) * scale + real(FLOOR))
        entropy = np.float64(0)  # apart: in the loop above it would halve the lanes
        for j in range(len(p)):
            entropy -= terms[j]
        out[i] = entropy
    return skipped


@inline
def _minimum(values: NDArray) -> np.floating:
    """Least value, taken over the floats' bits as integers so that it vectorises.

    Flipping the lower bits of negative floats puts the integers in the same order.
    """
    if isinstance(values[0], np.float32):
        low32 = np.int32(2**31 - 1)
        for j in range(len(values)):
            low32 = min(low32, _flip32(np.float32(values[j]).view(np.int32)))
        return np.int32(_flip32(low32)).view(np.float32)
    low64 = np.int64(2**63 - 1)
    for j in range(len(values)):
        low64 = min(low64, _flip64(np.float64(values[j]).view(np.int64)))
    return np.int64(_flip64(low64)).view(np.float64)


@inline
def _flip32(bits: np.int32) -> np.int32:
    return np.int32(bits ^ ((bits >> 31) & (2**31 - 1)))


@inline
def _flip64(bits: np.int64) -> np.int64:
    return bits ^ ((bits >> 63) & (2**63 - 1))
