"""Hot pixels and spikes: lone samples that are sharper than any peak can be.

One on the flank of a peak would hide that peak or add to it, so they are mended first.
"""

import numpy as np
from numpy.typing import NDArray

from skshape._kernels.jit import inline, jit_in_place

RISE_ERRORS = 2.0
"""Noise levels by which the neighbours of a true top may seem to rise too little."""


def mend_outliers(
    stack: NDArray, weights: NDArray, noise: NDArray, narrowest: float
) -> None:
    """Give each outlier the mean of the samples next to it, in place.

    The top of a Gaussian of the `narrowest` width stands above its neighbours by at
    most exp(1 / (2 width^2)) times as much as those rise above the next ones. An
    outlier stands higher. `noise` is that of each frame, for a sample of weight 1.
    """
    with np.errstate(over="ignore"):
        sharpness = np.exp(1 / (2 * narrowest**2))
    _mend(stack.ravel(), weights.ravel(), stack.shape, noise, sharpness)


@jit_in_place
def _mend(
    values: NDArray,
    weights: NDArray,
    shape: tuple[int, int, int, int],
    noise: NDArray,
    sharpness: float,
) -> None:
    size = shape[1] * shape[2] * shape[3]
    for frame in range(shape[0]):
        least = sharpness * RISE_ERRORS * noise[frame]
        for index in range(max(frame * size, 1), (frame + 1) * size):
            if abs(values[np.uint64(index)] - values[np.uint64(index - 1)]) < least:
                continue
            for at in (index - 1, index):
                own_noise = noise[frame] / np.sqrt(weights[at] if len(weights) else 1)
                excess, rise, mean = _look_around(values, weights, shape, at)
                if excess > sharpness * (max(rise, 0.0) + RISE_ERRORS * own_noise):
                    values[at] = mean


@inline
def _look_around(
    values: NDArray, weights: NDArray, shape: tuple[int, int, int, int], index: int
) -> tuple[float, float, float]:
    """How far a sample lies beyond its neighbours, their least rise, and their mean.

    The ends are mirrored. Beside a missing sample, nothing is known to be an outlier.
    """
    own, stride, total, count = float(values[index]), 1, 0.0, 0
    above = below = rise = fall = np.inf
    for length in (shape[3], shape[2], shape[1]):
        at, last, bend = index // stride % length, length - 1, 0.0
        for offset in range(-2, 3 if last > 1 else -2):
            other = index + (last - abs(last - abs(at + offset)) - at) * stride
            if len(weights) and weights[other] == 0:
                return 0.0, 0.0, own
            value = values[other]
            if abs(offset) == 1:
                above, below = min(above, own - value), min(below, value - own)
                total, count, bend = total + value, count + 1, bend + value / 2
            elif other != index:
                bend -= value / 2
            elif offset:  # next to an end, the mirror shows the sample itself
                bend -= values[index + (stride if at == 1 else -stride)] / 2
        if last > 1:
            rise, fall = min(rise, bend), min(fall, -bend)
        stride *= length
    return max(above, below), rise if above > below else fall, total / count
