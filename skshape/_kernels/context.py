"""One pass over a whole stamp, for what lies around its centre.

It is in float32 whatever the input, on a flat row that stays in the first cache.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from skshape._kernels.jit import inline, jit
from skshape._kernels.order import summarize
from skshape._kernels.stamps import LARGEST

_ONE = int(np.float32(1).view(np.int32))


class Zones(NamedTuple):
    """The zones of a stamp. Smoothing drops its rim, so that they start further in."""

    shape: NDArray
    strides: NDArray
    masks: NDArray
    spans: NDArray  # of those masks, for `summarize`
    sky: NDArray  # fixed noise, too faint to need compressing


@jit
def describe_whole(
    stamps: NDArray, levels: NDArray, scales: NDArray, zones: Zones, tie: float
) -> tuple[NDArray, NDArray, NDArray]:
    """Compress each stamp; missing pixels are sky, as are all if its scale is 0.

    Returns the summary of each zone, smoothed over three pixels on each axis; the
    highest and lowest line along each axis; and the shares of pixels that are missing,
    and that equal the next one, to within `tie` once they are scaled.
    """
    real, (n, size), sky = stamps.dtype.type, stamps.shape, zones.sky
    summaries = np.empty((n, len(zones.masks), 4))
    lines, shares = np.empty((n, len(zones.shape), 2)), np.empty((2, n))
    image, strides = np.empty_like(sky), zones.strides
    room = np.empty((len(strides), size), np.float32)
    for i in range(n):
        stamp, after = stamps[i], stamps[i, 1:]
        level, scale = real(levels[i]), real(scales[i])
        n_missing = n_flat = np.int32(0)
        for j in range(size):
            value, noise = _compress(np.float32((stamp[j] - level) * scale)), sky[j]
            is_missing = not abs(stamp[j]) < real(np.inf)
            image[j] = noise if is_missing | (scale == 0) else value
            n_missing = np.int32(n_missing + is_missing)
        most = real(tie / scale if scale > 0 else 0)
        for j in range(size - 1):
            is_tie = (stamp[j] == after[j]) | (abs(stamp[j] - after[j]) < most)
            n_flat = np.int32(n_flat + is_tie)
        shares[0, i], shares[1, i] = n_missing / size, n_flat / size

        for axis in range(len(strides)):
            high, low = _lines(image, zones.shape[axis], strides[axis], room[0])
            lines[i, axis, 0], lines[i, axis, 1] = high, low
        smooth = image
        for axis in range(len(strides)):
            if zones.shape[axis] >= 3:
                smooth = _mean_of_three(smooth, strides[axis], room[axis])
        summarize(smooth, zones.masks, zones.spans, summaries[i])
    return summaries, lines, shares


@jit
def _lines(
    image: NDArray, length: int, stride: int, sums: NDArray
) -> tuple[float, float]:
    """The highest and lowest mean over all axes but one, of this length and stride."""
    for k in range(length):
        sums[k] = 0
    if stride == 1:
        for first in range(0, len(image), length):
            line = image[first : first + length]
            for k in range(len(line)):
                sums[k] += line[k]
    else:
        for first in range(0, len(image), length * stride):
            for k in range(length):
                line, total = image[first + k * stride :][:stride], np.float32(0)
                for j in range(len(line)):
                    total += line[j]
                sums[k] += total
    highest = lowest = sums[0]
    for k in range(length):
        highest, lowest = max(highest, sums[k]), min(lowest, sums[k])
    return highest * length / len(image), lowest * length / len(image)


@jit
def _mean_of_three(image: NDArray, stride: int, out: NDArray) -> NDArray:
    middle, last = image[stride:], image[2 * stride :]
    for j in range(len(last)):
        out[j] = (image[j] + middle[j] + last[j]) * np.float32(1 / 3)
    return out[: len(last)]


@inline
def _compress(x: np.float32) -> np.float32:
    """``sign(x) * log2(1 + |x|)`` as the bits give it: straight within each octave."""
    size = abs(x) if abs(x) < np.float32(LARGEST) else np.float32(LARGEST)
    bits = np.float32(np.float32(1) + size).view(np.int32)
    return np.copysign(np.float32(np.int32(bits - _ONE)) * np.float32(2.0**-23), x)
