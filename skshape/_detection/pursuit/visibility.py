"""Does a peak show in the data themselves, as a person would see it in a plot?

No template and no background is exact, so a fit can gain from a peak that is not there:
on another's tail, at the top of a jump, or on the rim of a cell. These tests look at
the data alone, along lines. Heights are in units of the peak's amplitude, and distances
in its widths.
"""

import itertools
import math
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from skshape._detection.neighbors import greedy
from skshape._detection.pursuit.heights import (
    Terrain,
    height,
    height_error,
    plane_level,
)
from skshape._detection.samples import Samples
from skshape._detection.shapes import Shapes
from skshape._kernels.jit import inline, jit_in_place, part

LEAST_WIDTH = 0.7
"""Samples. The lines of a narrower peak would not leave its own sample soon enough."""

STEP, N_NEAR = 0.5, 10
"""Widths between the points of a line, and such points to each side. By 5 widths a
fitted peak has reached its foot."""

NEAR = STEP * np.r_[3, 2, 4 : N_NEAR + 1]
"""Where a fall is looked for. Most peaks have fallen enough at the first."""

FAR = np.r_[NEAR, 6.5, 8, 10, 12]
"""A candidate may lie on the rim of a flat top, which is up to so long."""

FALL, FALL_ERRORS = 0.2, 4.0
"""By how much the data must fall from a top, and by how many standard errors."""

RISE_ERRORS = 3.0
"""They may first rise by `FALL` and by so many, as noise roughens a top."""

FOOT = 3.0
"""Widths within which a peak should reach its foot, unless the data end."""

SAG = 0.05
"""How far the data must sag below a chord to make a foot. At a Gaussian's foot they sag
by 0.25, and a texture under it may undo most of that."""

ROUNDNESS = 0.03
"""How far a top must stand above the chord across it. A Gaussian's top stands by
0.3, but by far less between two neighbours. A point on a tail lies below the chord."""

LONG_TAIL = 1.0
"""With a longer one, a peak is so like a jump that only a fall tells it from one."""

OWN_TOP = 1.5
"""Its own widths from a greater peak, within which a peak has no top of its own."""

HUMP_RATIO = 5.0
"""A peak this many times as wide as another is only the ground that that stands on."""

VALLEY_START, VALLEY_END, VALLEY_POINTS = -0.75, 6.0, 9
"""The way from a peak to a greater one: from behind it, as a misfit draws a candidate
toward the greater, to where its foot lies at the latest."""

VALLEY_ERRORS, LEAST_VALLEY = 1.5, 0.012
"""Standard errors and a share of the lesser amplitude, by which the data must sag
between two peaks. More would lose faint close pairs."""

BEYOND_BACKGROUND = 0.3
"""How far the data must pass the background at a dip beside a greater peak, or at a
peak beside a greater dip. The valley between two peaks does not pass it."""

RESOLUTION = 5.0
"""Times its neighbour's flank that a template without a top must be, to be another."""

CIRCLE_POINTS, ABOVE_CIRCLE = 11, 0.3
"""Points on the circle about a greater peak, and by how much a peak must top the lowest
of them: more than shot noise makes of a ring. A prime misses no lattice's hollows."""


class _Margins(NamedTuple):
    """What a faint peak needs, lest noise alone pass for it."""

    most_fall: float  # the errors ask for no more than this
    sag_errors: float  # half as many do for the roundness


MARGINS = {1: _Margins(0.6, 3.5), 2: _Margins(0.5, 2.0), 3: _Margins(0.25, 1.0)}
"""By the number of axes. The more lines a peak must show on, the less chance helps
it."""


def shows_in_the_data(
    samples: Samples, shapes: Shapes, peaks: NDArray, are_fitted: bool = False
) -> NDArray:
    """Whether each peak shows along every line through it: each axis and diagonal."""
    shows = np.ones(len(peaks), bool)
    if shapes.is_bump and len(peaks):  # only a bump has a top to look for
        _test_lines(
            Terrain.of(samples), peaks, shapes.bell_widths(peaks),
            _directions(shapes.ndim), NEAR if are_fitted else FAR, MARGINS[shapes.ndim],
            np.empty(2 * N_NEAR + 1), shows,
        )  # fmt: skip
    return shows


def are_distinct(
    samples: Samples, shapes: Shapes, peaks: NDArray, i: NDArray, j: NDArray
) -> NDArray:
    """Mask of the peaks that are no part of a greater one, of the pairs `i` and `j`.

    Given peaks are their own, and count as the greater.
    """
    if not len(i):
        return np.ones(len(peaks), bool)
    widths = shapes.bell_widths(peaks)
    size = abs(peaks["amplitude"]) * np.sqrt(widths.prod(axis=1))
    size[peaks["is_given"]] = np.inf
    greater, lesser = np.where(size[i] >= size[j], (i, j), (j, i))
    is_part, line = np.zeros(len(i), bool), np.empty(VALLEY_POINTS)
    terrain = Terrain.of(samples)
    _test_pairs(terrain, peaks, widths, greater, lesser, shapes.is_bump, line, is_part)
    return greedy(greater[is_part], lesser[is_part], size)


@cache
def _directions(ndim: int) -> NDArray:
    """A unit vector for each line from a sample through a neighbour: 1, 4 or 13."""
    choices = [(0.0,)] * (3 - ndim) + [(-1.0, 0.0, 1.0)] * ndim
    steps = np.array(list(itertools.product(*choices)))
    steps = steps[: len(steps) // 2]
    return steps / np.linalg.norm(steps, axis=1, keepdims=True)


@jit_in_place
def _test_lines(
    terrain: Terrain,
    peaks: NDArray,
    widths: NDArray,
    directions: NDArray,
    distances: NDArray,
    margins: _Margins,
    line: NDArray,
    shows: NDArray,
) -> None:
    """On a line, a peak shows if the data fall to both sides.

    On a slope they fall to one side only, so a round top with a foot on each side will
    do as well. A tail has no round top, and the top of a jump has no foot on its upper
    side. A side that a gap or an end hides gets the benefit of the doubt.
    """
    for p in range(len(peaks)):
        peak, width = peaks[p], widths[p]
        top = height(terrain, peak, width, 0.0, 0.0, 0.0)
        error = height_error(terrain, peak, width)
        rise = FALL + RISE_ERRORS * error * peak["noise"]
        fall = min(max(FALL, FALL_ERRORS * error * peak["grain"]), margins.most_fall)
        for d in range(len(directions)):
            z = directions[d, 0] * max(width[0], LEAST_WIDTH)
            y = directions[d, 1] * max(width[1], LEAST_WIDTH)
            x = directions[d, 2] * max(width[2], LEAST_WIDTH)
            n_falling = 0
            for side in (-1.0, 1.0):
                for distance in distances:
                    t = side * distance
                    change = height(terrain, peak, width, t * z, t * y, t * x) - top
                    if change < -fall or (math.isnan(change) and distance <= FOOT):
                        n_falling += 1
                        break
                    if change > rise:
                        break
            if n_falling == 2:
                continue
            for n in range(len(line)):
                t = STEP * (n - N_NEAR)
                line[n] = height(terrain, peak, width, t * z, t * y, t * x) - top
            if abs(peak["tail"]) > LONG_TAIL or not _is_bump(
                line, margins.sag_errors * error * peak["grain"]
            ):
                shows[p] = False
                break


@inline
def _is_bump(line: NDArray, margin: float) -> bool:
    """Whether it has two feet, and its middle or a point beside that is a round top.

    The points beside it count as a neighbour's misfit draws a candidate off its top.
    A higher one counts only if it is a maximum, and not on the way up that neighbour.
    """
    least = max(SAG, margin)
    if _sag(line[: N_NEAR + 1]) < least or _sag(line[N_NEAR:]) < least:
        return False
    for n in range(N_NEAR - 1, N_NEAR + 2):
        is_round = line[n] - (line[n - 2] + line[n + 2]) / 2 > max(
            ROUNDNESS, margin / 2
        )
        is_maximum = line[n] >= line[n - 1] and line[n] >= line[n + 1]
        if is_round and (line[n] <= 0 or is_maximum):
            return True
    return False


@jit_in_place
def _test_pairs(
    terrain: Terrain,
    peaks: NDArray,
    widths: NDArray,
    greater: NDArray,
    lesser: NDArray,
    is_bump: bool,
    line: NDArray,
    is_part: NDArray,
) -> None:
    """A bump is distinct if the data sag toward the other, and it is not on a ring."""
    for k in range(len(greater)):
        peak, other = peaks[lesser[k]], peaks[greater[k]]
        width, others = widths[lesser[k]], widths[greater[k]]
        if peak["is_given"]:
            continue
        z = other["position"][0] - peak["position"][0]
        y = other["position"][1] - peak["position"][1]
        x = other["position"][2] - peak["position"][2]
        distance, in_others = _length(z, y, x, width), _length(z, y, x, others)
        is_on_hump = others[2] > HUMP_RATIO * max(width[2], peak["start_widths"][2])
        if is_on_hump:  # then it needs a foot on each side, along the rows
            for side in (-1.0, 1.0):
                if is_bump and not _sags(
                    terrain, peak, width, 0.0, 0.0, side * 1e9, line
                ):
                    is_part[k] = True
        elif not is_bump:
            flank = abs(other["amplitude"]) * math.exp(-in_others * in_others / 2)
            is_part[k] = abs(peak["amplitude"]) < RESOLUTION * flank
        elif other["amplitude"] * peak["amplitude"] < 0:
            ground = (peak["baseline"] - plane_level(terrain, peak)) / peak["amplitude"]
            top = height(terrain, peak, width, 0.0, 0.0, 0.0)
            is_part[k] = top - ground < BEYOND_BACKGROUND
        else:
            is_part[k] = (
                distance < OWN_TOP
                or (other["is_given"] and in_others < FOOT)
                or not _sags(terrain, peak, width, z, y, x, line)
                or _is_on_ring(terrain, peak, width, y, x, others[1] / others[2])
            )


@part
def _sags(
    terrain: Terrain,
    peak: Any,
    widths: NDArray,
    z: float,
    y: float,
    x: float,
    line: NDArray,
) -> bool:
    """Whether the data may sag on the way from a peak to the point at this offset."""
    distance = _length(z, y, x, widths)
    span = min(distance - VALLEY_START, VALLEY_END) - VALLEY_START
    for n in range(VALLEY_POINTS):
        t = (VALLEY_START + span * n / (VALLEY_POINTS - 1)) / distance
        line[n] = height(terrain, peak, widths, t * z, t * y, t * x)
    # A sag is the mean of two heights less a third.
    error = math.sqrt(1 / 2 + 1) * peak["noise"] * height_error(terrain, peak, widths)
    return not _sag(line) < VALLEY_ERRORS * error + LEAST_VALLEY


@inline
def _is_on_ring(
    terrain: Terrain, peak: Any, widths: NDArray, y: float, x: float, stretch: float
) -> bool:
    """Whether the data are as high all around the point at this offset, in its plane.

    A line's satellites are peaks, and so are spots above each other.
    """
    if terrain.shape[2] == 1 or _length(0.0, y, x, widths) < OWN_TOP:
        return False
    top = height(terrain, peak, widths, 0.0, 0.0, 0.0)
    for n in range(1, CIRCLE_POINTS):
        angle = 2 * np.pi * (n * (CIRCLE_POINTS // 2)) / CIRCLE_POINTS  # far ones first
        cos, sin = math.cos(angle), math.sin(angle)
        down, along = y - y * cos - x * sin * stretch, x - x * cos + y * sin / stretch
        if top - height(terrain, peak, widths, 0.0, down, along) > ABOVE_CIRCLE:
            return False
    return True


@inline
def _length(z: float, y: float, x: float, widths: NDArray) -> float:
    z, y, x = z / widths[0], y / widths[1], x / widths[2]
    return math.sqrt(z * z + y * y + x * x)


@part
def _sag(heights: NDArray) -> float:
    """How far evenly spaced heights sag below a chord of 4 to 8 steps, at the most.

    It is NaN if a gap or an end hides the place.
    """
    deepest = -np.inf
    for reach in range(2, 5):
        for n in range(reach, len(heights) - reach):
            sag = (heights[n - reach] + heights[n + reach]) / 2 - heights[n]
            if math.isnan(sag):
                return np.nan
            deepest = max(deepest, sag)
    return deepest
