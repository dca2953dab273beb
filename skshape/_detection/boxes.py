"""Boxes of a frame's samples, for the compiled loops.

A box is the three indices at which it starts and the three at which it stops. Its
samples are taken as one flat list, so that the loops over them are long enough for
vector instructions. Unsigned indices spare the checks for negative ones.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skshape._kernels.jit import inline, part

Box = tuple[int, int, int, int, int, int]


@inline
def box_around(center: NDArray, half: Any, shape: tuple[int, int, int]) -> Box:
    """The samples of a frame that lie within `half` of the centre on each axis."""
    z0, z1 = _span(center[0], half[0], shape[0])
    y0, y1 = _span(center[1], half[1], shape[1])
    x0, x1 = _span(center[2], half[2], shape[2])
    return z0, y0, x0, z1, y1, x1


@inline
def _span(center: float, half: float, length: int) -> tuple[int, int]:
    start = min(max(math.ceil(center - half), 0), length)
    return start, min(max(math.floor(center + half) + 1, start), length)


@inline
def count_in(box: Box) -> int:
    """The number of its samples."""
    return (box[3] - box[0]) * (box[4] - box[1]) * (box[5] - box[2])


@part
def locate(box: Box, locations: NDArray, points: NDArray) -> None:
    """Write where the box's samples lie, given their `locations` on the last axis."""
    m = np.uint64(0)
    for i in range(box[0], box[3]):
        for j in range(box[1], box[4]):
            for k in range(np.uint64(box[2]), np.uint64(box[5])):
                points[0, m], points[1, m], points[2, m] = i, j, locations[k]
                m += np.uint64(1)


@part
def read_box(stack: NDArray, frame: int, box: Box, out: NDArray) -> None:
    """Copy the box's samples. An empty stack stands for one of ones."""
    if not stack.size:
        for m in range(count_in(box)):
            out[m] = 1
        return
    at = np.uint64(0)
    for i in range(box[0], box[3]):
        for j in range(box[1], box[4]):
            for k in range(np.uint64(box[2]), np.uint64(box[5])):
                out[at] = stack[frame, i, j, k]
                at += np.uint64(1)


@part
def add_to_box(frame: NDArray, box: Box, factor: float, values: NDArray) -> None:
    """Add a multiple of a value to each of the box's samples."""
    m = np.uint64(0)
    for i in range(box[0], box[3]):
        for j in range(box[1], box[4]):
            for k in range(np.uint64(box[2]), np.uint64(box[5])):
                frame[i, j, k] += factor * values[m]
                m += np.uint64(1)
