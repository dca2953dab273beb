"""The standard deviation of the noise around given samples, in spite of peaks."""

import math
from functools import cache, lru_cache, reduce

import numpy as np
from numpy.typing import NDArray
from scipy.stats import truncnorm

from skshape._kernels.elementary import log
from skshape._kernels.jit import inline, jit_in_place

CLIP = 3.0
"""Standard deviations beyond which a value is not noise: Gaussian noise loses 0.3%."""

CLIP_PASSES = 3
"""Each clips at the last one's spread. From the geometric mean, three settle it."""

_CLIPPED_VARIANCE = float(truncnorm.var(-CLIP, CLIP))  # that is left of a variance of 1

SPREAD, COUNT, NONZERO = range(3)
"""The columns of a result: the spread, the values behind it, and those that are not
0."""


def spreads(
    stack: NDArray,
    weights: NDArray,
    at: NDArray,
    strides: NDArray,
    sides: NDArray,
    ties: NDArray,
) -> NDArray:
    """Of a lattice of values around each row of `at`, which is a frame and a sample.

    The lattice has `sides` points on each axis, and each frame its own `strides`.
    Samples of weight 0 are passed over.
    """
    return _measure(stack, weights, at, strides, sides, ties, 0, False)


def grains(
    stack: NDArray,
    weights: NDArray,
    at: NDArray,
    strides: NDArray,
    sides: NDArray,
    ties: NDArray,
    ndim: int,
) -> NDArray:
    """The same for second differences along the last `ndim` axes in turn.

    Little is left of a peak or of the background in those, so they show the white noise
    alone: that of a sample of weight 1.
    """
    return _measure(stack, weights, at, strides, sides, ties, ndim, True)


def _measure(
    stack: NDArray,
    weights: NDArray,
    at: NDArray,
    strides: NDArray,
    sides: NDArray,
    ties: NDArray,
    n_differenced: int,
    is_weighted: bool,
) -> NDArray:
    out, squares = np.empty((len(at), 3)), np.empty(math.prod(sides.tolist()))
    shifts, taps, margins = _stencil(stack.shape[1:], n_differenced)
    _spreads(
        stack.ravel(), weights.ravel(), stack.shape, at, strides, sides, ties,
        shifts, taps, margins, is_weighted, squares, out,
    )  # fmt: skip
    return out


@lru_cache(16)
def _stencil(shape: tuple[int, ...], ndim: int) -> tuple[NDArray, NDArray, NDArray]:
    """Flat shifts and taps of norm 1, and the samples that they need on each axis."""
    margins = np.array([0] * (3 - ndim) + [1] * ndim)
    lines = [_second_difference() if margin else np.ones(1) for margin in margins]
    taps = reduce(np.multiply.outer, lines)
    offsets = np.argwhere(np.ones(taps.shape)) - margins
    return offsets @ [shape[1] * shape[2], shape[2], 1], taps.ravel(), margins


@cache
def _second_difference() -> NDArray:
    return np.array([1, -2, 1]) / math.sqrt(6)


@jit_in_place
def _spreads(
    values: NDArray,
    weights: NDArray,
    shape: tuple[int, int, int, int],
    at: NDArray,
    strides: NDArray,
    sides: NDArray,
    ties: NDArray,
    shifts: NDArray,
    taps: NDArray,
    margins: NDArray,
    is_weighted: bool,
    squares: NDArray,
    out: NDArray,
) -> None:
    n_weighted = max(len(weights) // (shape[1] * shape[2] * shape[3]), 1)
    size = shape[1] * shape[2] * shape[3]
    for p in range(len(at)):
        frame, count, nonzero = at[p, 0], 0, 0
        stride, of_weights = strides[frame], frame * n_weighted // shape[0] * size
        tie = max(ties[frame * len(ties) // shape[0]] ** 2, 1e-60)
        z0, z1 = _lattice(at[p, 1], sides[0], stride[0], margins[0], shape[1])
        y0, y1 = _lattice(at[p, 2], sides[1], stride[1], margins[1], shape[2])
        x0, x1 = _lattice(at[p, 3], sides[2], stride[2], margins[2], shape[3])
        for i in range(z0, z1, stride[0]):
            for j in range(y0, y1, stride[1]):
                line = (i * shape[2] + j) * shape[3]
                for index in range(line + x0, line + x1, stride[2]):
                    total, variance = 0.0, 0.0 if len(weights) else 1.0
                    for t in range(len(taps)):
                        total += (
                            taps[t]
                            * values[np.uint64(frame * size + index + shifts[t])]
                        )
                    for t in range(len(taps) if len(weights) else 0):
                        variance += (
                            taps[t] ** 2 / weights[of_weights + index + shifts[t]]
                        )
                    if variance < np.inf:
                        square = total * total / (variance if is_weighted else 1.0)
                        squares[nonzero] = square
                        count += 1
                        nonzero += 1 if square > tie else 0
        variance = _clipped_variance(squares, nonzero) * nonzero / max(count, 1)
        out[p, SPREAD], out[p, COUNT], out[p, NONZERO] = (
            math.sqrt(variance),
            count,
            nonzero,
        )


@inline
def _lattice(
    center: int, points: int, stride: int, margin: int, length: int
) -> tuple[int, int]:
    """The start and stop of points around a centre, moved to lie within the data."""
    span = (points - 1) * stride
    start = max(min(center - span // 2, length - 1 - margin - span), margin)
    return start, min(start + span + 1, length - margin)


@inline
def _clipped_variance(squares: NDArray, n: int) -> float:
    """The geometric mean is a start that no bright peak moves far.

    For a Gaussian, the mean of ln(square) is ln(variance / 2) less Euler's constant.
    """
    logs = 0.0
    for m in range(n):
        logs += log(squares[m])
    variance = 2 * math.exp(logs / max(n, 1) + np.euler_gamma)
    for _ in range(CLIP_PASSES):
        total, count, limit = 0.0, 0.0, CLIP * CLIP * variance
        for m in range(n):
            total += squares[m] if squares[m] < limit else 0.0
            count += 1.0 if squares[m] < limit else 0.0
        variance = total / max(count, 1.0) / _CLIPPED_VARIANCE
    return variance
