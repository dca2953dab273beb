"""Frames between their pixels, by the cubic convolution of Keys (1981)."""

import math

import numpy as np
from numpy.typing import NDArray

from skshape._kernels.jit import inline, jit_in_place


def sample(stack: NDArray, places: NDArray) -> NDArray:
    """Each frame at its own places, of shape (frames, ..., 2); NaN outside it."""
    flat = np.ascontiguousarray(places, float)
    flat = flat.reshape(len(stack), flat.size // 2 // len(stack), 2)
    values = np.empty(flat.shape[:2], np.float32)
    _sample(stack, flat, values)
    return values.reshape(places.shape[:-1])


def warped(frame: NDArray, matrix: NDArray) -> NDArray:
    """At each pixel, the frame's value where the affine map of shape (2, 3) leads."""
    out = np.empty_like(frame)
    _warp(frame, np.ascontiguousarray(matrix), out)
    return out


def inverse(matrix: NDArray) -> NDArray:
    """That of such a map."""
    return np.linalg.inv(np.vstack([matrix, [0, 0, 1]]))[:2]


@jit_in_place
def _sample(stack: NDArray, places: NDArray, out: NDArray) -> None:
    for frame in range(len(stack)):
        for k in range(places.shape[1]):
            out[frame, k] = _at(stack[frame], places[frame, k, 0], places[frame, k, 1])


@jit_in_place
def _warp(frame: NDArray, m: NDArray, out: NDArray) -> None:
    for i in range(out.shape[0]):
        for j in range(out.shape[1]):
            y = m[0, 0] * i + m[0, 1] * j + m[0, 2]
            out[i, j] = _at(frame, y, m[1, 0] * i + m[1, 1] * j + m[1, 2])


@inline
def _at(frame: NDArray, y: float, x: float) -> float:
    height, width = frame.shape
    if not (-0.5 <= y <= height - 0.5 and -0.5 <= x <= width - 0.5):
        return np.nan
    row, column = math.floor(y), math.floor(x)
    down, along, total = _taps(y - row), _taps(x - column), 0.0
    for a in range(4):
        i = np.uint64(min(max(row + a - 1, 0), height - 1))
        for b in range(4):
            j = np.uint64(min(max(column + b - 1, 0), width - 1))
            total += down[a] * along[b] * frame[i, j]
    return total


@inline
def _taps(t: float) -> tuple[float, float, float, float]:
    s = 1 - t
    return (
        -t * s * s / 2,
        s * (1 + t - 1.5 * t * t),
        t * (1 + s - 1.5 * s * s),
        -s * t * t / 2,
    )
