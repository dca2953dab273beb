"""The compiled loops that slide templates of one stride along signals."""

import numpy as np
from numpy.typing import NDArray

from skshape._kernels.jit import inline, jit_in_place
from skshape._signals.batch import Batch

SUMMARIES = ("log_bayes", "place", "amplitude", "share_alike", "share_large", "excess")
BEST, PLACE, AMPLITUDE, ALIKE, LARGE, EXCESS = range(len(SUMMARIES))

FLAT = 1e-12
"""Of the usual spread squared: the sum of squares below which a window is flat."""

CHUNK = 512
"""Windows that are prepared at a time, for all templates. They fit the fastest
cache."""

LANES = 16
"""Their number is rounded up to a multiple of this, so that no scalar loop remains."""

LEVELS = 2**21
"""Steps of a correlation. That and the place in a chunk make one 32-bit key, whose
maximum vectorises where a search for the best place would not."""


def match(batch: Batch, stride: int, templates: NDArray, bars: NDArray) -> NDArray:
    """The `SUMMARIES` as (signal, summary, template), but with a correlation first."""
    count, width = templates.shape
    out = np.zeros((len(batch.values), len(SUMMARIES), count), np.float32)
    room = np.zeros((width + 2) * CHUNK, np.float32)
    # A tuple's length is known to the compiler, which then unrolls the taps.
    _match(*batch, stride, (0,) * width, templates, bars, room, out)
    return out


@jit_in_place
def _match(
    values: NDArray,
    starts: NDArray,
    stops: NDArray,
    stride: int,
    taps: tuple,
    templates: NDArray,
    bars: NDArray,
    room: NDArray,
    out: NDArray,
) -> None:
    for i in range(len(values)):
        count, own = stops[i] - starts[i] - (len(taps) - 1) * stride, out[i]
        for first in range(0, count, CHUNK):
            size = min(count - first, CHUNK)
            _load(values[i, starts[i] + first :], stride, taps, size, room)
            for k in range(len(templates)):
                key, alike, large, excess = _slide(
                    templates[k], bars[k], taps, size, room
                )
                own[ALIKE, k] += alike / count
                own[LARGE, k] += large / count
                own[EXCESS, k] += excess / count
                r, t = key // CHUNK / LEVELS, key % CHUNK
                if first == 0 or r > own[BEST, k]:
                    own[BEST, k], own[PLACE, k] = r, (first + t + 0.5) / count
                    own[AMPLITUDE, k] = r / room[len(taps) * CHUNK + t]


@inline
def _load(values: NDArray, stride: int, taps: tuple, size: int, room: NDArray) -> None:
    """Write a row for each tap less the windows' means, 1 over their norms, and 1."""
    width = len(taps)
    scales, is_real = room[width * CHUNK :], room[(width + 1) * CHUNK :]
    for t in range(CHUNK):
        is_real[t], scales[t] = 1 if t < size else 0, 0
    for j in range(width):
        row = values[j * stride :]
        for t in range(size):
            scales[t] += row[t] / np.float32(width)
    for j in range(width):
        row, centred = values[j * stride :], room[j * CHUNK :]
        for t in range(size):
            centred[t] = row[t] - scales[t]
    for t in range(size):
        squares = np.float32(FLAT)
        for j in range(width):
            squares += room[j * CHUNK + t] * room[j * CHUNK + t]
        scales[t] = np.float32(1) / np.sqrt(squares)


@inline
def _slide(
    template: NDArray, bars: NDArray, taps: tuple, size: int, room: NDArray
) -> tuple[np.int32, np.float32, np.float32, np.float32]:
    """The best key, the counts of windows above each bar, and the sum of the excess."""
    width, zero = len(taps), np.float32(0)
    best, alike, large, excess = np.int32(-(2**31)), zero, zero, zero
    for t in range((size + LANES - 1) // LANES * LANES):
        amplitude, is_real = zero, room[(width + 1) * CHUNK + t]
        for j in range(width):
            amplitude += template[j] * room[j * CHUNK + t]
        r, over = amplitude * room[width * CHUNK + t], amplitude - bars[1]
        level = r * np.float32(LEVELS) if is_real else np.float32(-LEVELS)
        best = max(best, np.int32(np.int32(level) * CHUNK + t))
        alike += is_real if r > bars[0] else zero
        large += is_real if over > zero else zero
        excess += is_real * max(over, zero)
    return best, alike, large, excess
