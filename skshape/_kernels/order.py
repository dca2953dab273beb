"""Extremes and ranks of short rows.

A minimum over floats does not vectorise, since it must mind NaN; one over integers
does. So floats are turned into "keys": their bits, with the lower ones flipped if they
are negative, which are in the same order.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from skshape._kernels.jit import inline, jit


@inline
def as_key(x: Any) -> Any:
    """An integer of the float's size and order. An integer is its own key."""
    if isinstance(x, (np.uint8, np.uint16, np.int16)):
        return x
    if isinstance(x, np.float32):
        return _flip32(np.float32(x).view(np.int32))
    return _flip64(np.float64(x).view(np.int64))


@inline
def from_key(key: Any) -> Any:
    """The inverse of `as_key`."""
    if isinstance(key, (np.uint8, np.uint16, np.int16)):
        return key
    if isinstance(key, np.int32):
        return np.int32(_flip32(key)).view(np.float32)
    return np.int64(_flip64(key)).view(np.float64)


@inline
def _flip32(bits: np.int32) -> np.int32:
    return np.int32(bits ^ ((bits >> 31) & (2**31 - 1)))


@inline
def _flip64(bits: np.int64) -> np.int64:
    return bits ^ ((bits >> 63) & (2**63 - 1))


@inline
def write_keys(values: NDArray, keys: NDArray) -> tuple[int, int, int]:
    """Write keys that put missing values last; how many are not, and their extremes."""
    whole, real = keys.dtype.type, values.dtype.type
    top, bottom = as_key(real(np.inf)), as_key(real(-np.inf))
    count, low, high = whole(0), top, bottom
    for j in range(len(keys)):
        value = values[j]
        keys[j] = as_key(value if abs(value) < real(np.inf) else real(np.inf))
    for j in range(len(keys)):
        key = keys[j]
        count, low = whole(count + (key < top)), min(low, key)
        high = max(high, key if key < top else bottom)
    return count, low, high


@jit
def select(keys: NDArray, rank: int, low: int, high: int) -> float:
    """The value of this rank, from 0, whose key lies from `low` to `high`.

    Each pass halves that range of values, and shrinks it to those that occur. About
    nine passes do, which takes a third of the time of a sort.
    """
    whole = keys.dtype.type
    while low < high:
        first, last = from_key(low), from_key(high)
        middle = as_key(type(first)(first / 2 + last / 2))
        pivot = min(max(middle, low), whole(high - 1))
        count, below, above = whole(0), low, high
        for j in range(len(keys)):
            is_below = keys[j] <= pivot
            count = whole(count + is_below)
            below = max(below, keys[j] if is_below else low)
            above = min(above, high if is_below else keys[j])
        if count > rank:
            low, high = (below if count == rank + 1 else low), below
        else:
            low, high = above, (above if count == rank else high)
    return from_key(low)


@jit
def summarize(values: NDArray, masks: NDArray, spans: NDArray, out: NDArray) -> None:
    """Write the highest, lowest, sum and sum of squares of finite values in each mask.

    A mask is of ones and zeros, with all its ones from ``spans[k, 0]`` to before
    ``spans[k, 1]``.
    """
    real = values.dtype.type
    top, bottom = as_key(real(np.inf)), as_key(real(-np.inf))
    for k in range(len(masks)):
        part, mask = values[spans[k, 0] : spans[k, 1]], masks[k, spans[k, 0] :]
        high, low, total, power = bottom, top, real(0), real(0)
        for j in range(len(part)):
            value, key = part[j] * mask[j], as_key(part[j])
            high = max(high, key if mask[j] > 0 else bottom)
            low = min(low, key if mask[j] > 0 else top)
            total += value
            power += value * value
        out[k, 0], out[k, 1] = from_key(high), from_key(low)
        out[k, 2], out[k, 3] = total, power
