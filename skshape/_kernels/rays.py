"""Whether the data show a peak along each line through it.

A ray is the smoothed data from the peak's top outward, less the top, and is NaN where
they are missing. Heights are in units of the peak's amplitude, so a dip counts upward,
and distances are in its widths. A ray is followed only until its verdict is clear.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from skshape._kernels.jit import inline, jit_in_place, part
from skshape._kernels.smoothing import Probe, make_probe, mean_under

LEAST_WIDTH = 0.7
"""Samples. The rays of a narrower peak would not leave its own sample soon enough."""

RAY_STEP = 0.5
"""Widths between the points of a ray, where its shape is judged."""

N_NEAR = 11
"""Such points, from the top on. By 5 widths a peak has reached its foot."""

DISTANCES = np.r_[RAY_STEP * np.arange(N_NEAR), 6.5, 8, 10, 12]
"""Those and further ones, to the end of the longest flat top that is no background."""

FALL = 0.2
"""By how much the data must fall from a top."""

SAG = 0.05
"""How far the data must sag below a chord to make a foot. At a Gaussian's foot they sag
by 0.25, and a texture under it may undo most of that."""

ROUNDNESS = 0.03
"""How far a top must stand above the chord across it. A Gaussian's top stands by
0.3, but by far less between two neighbours. A point on a tail lies below the chord."""

ROUND_STEPS = 2
"""Steps to either side of a top that such a chord covers: one width."""

SHORTEST_CHORD, LONGEST_CHORD = 2, 4
"""Steps to either side that a chord over a foot may span."""

FOOT = 3.0
"""Widths within which a ray should reach the peak's foot, unless the data end."""


class Tops(NamedTuple):
    """A row for each peak, on the data's own axes."""

    positions: NDArray
    widths: NDArray
    blurs: NDArray  # the sigmas by which the data are smoothed
    amplitudes: NDArray
    rises: NDArray  # by how much a ray may rise before it falls


def show_on_all_lines(
    data: NDArray, weights: NDArray, tops: Tops, directions: NDArray
) -> NDArray:
    """Whether each peak shows on the line along each of these unit vectors."""
    shows, rays = np.ones(len(tops.rises), bool), np.empty((2, len(DISTANCES)))
    probe = make_probe(data, directions.shape[1])
    _test_lines(data, weights, tops, directions, probe, rays, np.empty(2, int), shows)
    return shows


@jit_in_place
def _test_lines(
    data: NDArray,
    weights: NDArray,
    tops: Tops,
    directions: NDArray,
    probe: Probe,
    rays: NDArray,
    lengths: NDArray,
    shows: NDArray,
) -> None:
    """On a line, a peak shows if the data fall to both sides.

    On a slope they fall to one side only, so a round top with a foot on each side will
    do as well. A tail has no round top, and the top of a jump has no foot on its upper
    side.
    """
    for p in range(len(shows)):
        rise, top = (
            tops.rises[p],
            _height(data, weights, tops, p, directions[0], 0.0, probe),
        )
        for d in range(len(directions)):
            line = directions[d]
            for side in range(2):
                rays[side, 0], n = np.nan if math.isnan(top) else 0.0, 1
                while n < len(DISTANCES) and not rays[side, n - 1] < -FALL:
                    at = -DISTANCES[n] if side else DISTANCES[n]
                    rays[side, n] = (
                        _height(data, weights, tops, p, line, at, probe) - top
                    )
                    n += 1
                lengths[side] = n
            if _falls(rays[0], lengths[0], rise) and _falls(rays[1], lengths[1], rise):
                continue
            for side in range(2):
                for n in range(lengths[side], N_NEAR):
                    at = -DISTANCES[n] if side else DISTANCES[n]
                    rays[side, n] = (
                        _height(data, weights, tops, p, line, at, probe) - top
                    )
            forth_may_fall, forth_has_foot = _judge(rays[0], lengths[0], rise)
            back_may_fall, back_has_foot = _judge(rays[1], lengths[1], rise)
            if forth_may_fall and back_may_fall:
                continue
            if not (forth_has_foot and back_has_foot and _is_round(rays)):
                shows[p] = False
                break


@part
def _height(
    data: NDArray,
    weights: NDArray,
    tops: Tops,
    p: int,
    direction: NDArray,
    distance: float,
    probe: Probe,
) -> float:
    """The smoothed data at this distance from peak p; NaN beyond their ends."""
    for k in range(len(direction)):
        width = max(tops.widths[p, k], LEAST_WIDTH)
        at = tops.positions[p, k] + distance * direction[k] * width
        if not -0.5 <= at <= data.shape[3 - len(direction) + k] - 0.5:
            return np.nan
        probe.point[k], probe.blur[k] = at, tops.blurs[p, k]
    return mean_under(probe, data, weights, False) / tops.amplitudes[p]


@part
def _falls(ray: NDArray, length: int, rise: float) -> bool:
    """Whether the data fall along the ray before they rise by more than `rise`."""
    for n in range(length):
        if ray[n] > rise:
            return False
    return ray[length - 1] < -FALL


@part
def _judge(ray: NDArray, length: int, rise: float) -> tuple[bool, bool]:
    """Whether the ray falls or may do so unseen, and whether it may have a foot.

    A gap or the end of the data may hide its way to the foot.
    """
    if _falls(ray, length, rise):
        return True, True
    n_hidden = n_risen = 0
    for n in range(int(FOOT / RAY_STEP) + 1):
        n_hidden += 1 if math.isnan(ray[n]) else 0
        n_risen += 1 if ray[n] > rise else 0
    return n_hidden > 0 and n_risen == 0, n_hidden > 0 or _sag(ray[:N_NEAR]) > SAG


@part
def _is_round(rays: NDArray) -> bool:
    """Whether the top, or a point beside it, stands above the chord across it.

    The points beside it count as a neighbour's misfit draws a candidate off its top.
    A higher one counts only if it is a maximum, and not on the way up that neighbour.
    """
    for n in range(-1, 2):
        top = _on_line(rays, n)
        chord = (_on_line(rays, n - ROUND_STEPS) + _on_line(rays, n + ROUND_STEPS)) / 2
        is_maximum = top >= _on_line(rays, n - 1) and top >= _on_line(rays, n + 1)
        if top - chord > ROUNDNESS and (top <= 0 or is_maximum):
            return True
    return False


@inline
def _on_line(rays: NDArray, n: int) -> float:
    """Point n of the line that the two rays make; those below 0 lie behind."""
    return rays[0, n] if n >= 0 else rays[1, -n]


@part
def _sag(heights: NDArray) -> float:
    """How far evenly spaced heights sag below a chord, at the most; NaN if unknown."""
    deepest = np.nan
    for reach in range(SHORTEST_CHORD, LONGEST_CHORD + 1):
        for n in range(reach, len(heights) - reach):
            sag = (heights[n - reach] + heights[n + reach]) / 2 - heights[n]
            if sag > deepest or math.isnan(deepest):
                deepest = sag
    return deepest


@jit_in_place
def deepest_sags(heights: NDArray, out: NDArray) -> None:
    """Write that for each row."""
    for p in range(len(out)):
        out[p] = _sag(heights[p])
