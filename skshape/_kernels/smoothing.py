"""Means of the data under a Gaussian, at points between the samples."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from skshape._kernels.jit import jit_in_place, part

REACH = 3
"""Widths to which the Gaussian is followed: it is 1% high there."""

LEAST_BLUR = 0.5
"""Samples: a narrower Gaussian would not reach the nearest one."""


class Probe(NamedTuple):
    """A Gaussian on the data's own axes, which a kernel moves about; and scratch."""

    point: NDArray
    blur: NDArray  # its sigma
    box: NDArray
    bells: NDArray


def make_probe(data: NDArray, ndim: int) -> Probe:
    """For data on three axes, of which the last `ndim` are their own."""
    bells = np.empty((3, max(data.shape)))
    bells[:, 0] = 1
    return Probe(np.empty(ndim), np.empty(ndim), np.array([0, 0, 0, 1, 1, 1]), bells)


def smooth_at(
    data: NDArray, weights: NDArray, points: NDArray, blurs: NDArray, square: bool
) -> NDArray:
    """The weighted mean of the data, or their squares, at each point; NaN in a gap.

    `points` has the shape (sets, points, axes), and `blurs` a row for each set.
    """
    out, probe = np.empty(points.shape[:2]), make_probe(data, points.shape[2])
    _smooth_at(data, weights, points, blurs, square, probe, out)
    return out


@jit_in_place
def _smooth_at(
    data: NDArray,
    weights: NDArray,
    points: NDArray,
    blurs: NDArray,
    square: bool,
    probe: Probe,
    out: NDArray,
) -> None:
    for s in range(points.shape[0]):
        for p in range(points.shape[1]):
            for k in range(points.shape[2]):
                probe.point[k], probe.blur[k] = points[s, p, k], blurs[s, k]
            out[s, p] = mean_under(probe, data, weights, square)


@part
def mean_under(probe: Probe, data: NDArray, weights: NDArray, square: bool) -> float:
    """The weighted mean of the data, or of their squares."""
    point, blur, box, bells = probe
    for k in range(len(point)):
        axis, at, width = 3 - len(point) + k, point[k], max(blur[k], LEAST_BLUR)
        box[axis] = max(math.ceil(at - REACH * width), 0)
        box[3 + axis] = min(math.floor(at + REACH * width) + 1, data.shape[axis])
        # From one sample to the next, a Gaussian's ratio changes by a constant factor.
        u, step = (box[axis] - at) / width, 1 / width
        bell, ratio = 1.0, math.exp(-(u + step / 2) * step)
        factor = math.exp(-step * step)
        for i in range(box[3 + axis] - box[axis]):
            bells[axis, i] = bell
            bell, ratio = bell * ratio, ratio * factor
    total = mass = 0.0
    for i in range(box[3] - box[0]):
        for j in range(box[4] - box[1]):
            a, b, across = box[0] + i, box[1] + j, bells[0, i] * bells[1, j]
            for k in range(box[5] - box[2]):
                c = np.uint64(box[2] + k)
                weight, value = across * bells[2, k], data[a, b, c]
                if weights.size:
                    weight *= weights[a, b, c]
                total += weight * (value * value if square else value)
                mass += weight
    return total / mass
