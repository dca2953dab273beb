"""Adding peaks to a stack, which has the axes (frame, plane, row, column)."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skshape._detection.boxes import Box, add_to_box, box_around, count_in, locate
from skshape._detection.forms import N_ROWS, VALUE, Forms, evaluate, height_at, reach_of
from skshape._kernels.elementary import exp_minus
from skshape._kernels.jit import inline, jit_in_place, part

CHUNK = 520
"""Samples that are evaluated at a time. They fit the fastest cache."""

FAINTEST = 1e-7
"""The share of its height below which a peak is lost in the rounding of float32."""

FARTHEST = (8.0, 16.0, 128.0)
"""Widths to which wings are drawn in a volume, an image and a signal."""


def draw(
    stack: NDArray, locations: NDArray, forms: Forms, peaks: NDArray, factor: float
) -> None:
    """Add `factor` times each peak to its frame, whose samples lie at `locations`."""
    if len(peaks):
        _draw(stack, locations, forms, peaks, factor, make_palette())


def make_palette() -> NDArray:
    """The room that `paint` needs: for the rows of `evaluate`, and for its points."""
    return np.empty((N_ROWS + 3, CHUNK))


@jit_in_place
def _draw(
    stack: NDArray,
    locations: NDArray,
    forms: Forms,
    peaks: NDArray,
    factor: float,
    palette: NDArray,
) -> None:
    for p in range(len(peaks)):
        peak, frame = peaks[p], peaks[p]["frame"]
        amplitude = factor * peak["amplitude"]
        paint(forms, peak, amplitude, stack[frame], locations[frame], palette)


@part
def paint(
    forms: Forms,
    peak: Any,
    amplitude: float,
    frame: NDArray,
    locations: NDArray,
    palette: NDArray,
) -> None:
    """Add a peak of this amplitude to a frame.

    Wings that reach beyond `FARTHEST` fade out before it, and so leave no edge.
    """
    box, rim = covered_box(forms, peak, frame.shape, locations)
    if forms.is_gaussian[peak["kind"]] and peak["wings"] == 0:
        _paint_gaussian(peak, amplitude, frame, box, locations, palette[0])
        return
    points, values = palette[N_ROWS:], palette[VALUE]
    n_rows = max(CHUNK // max(box[5] - box[2], 1), 1)
    for i in range(box[0], box[3]):
        for j in range(box[1], box[4], n_rows):
            for k in range(box[2], box[5], CHUNK):
                chunk = i, j, k, i + 1, min(j + n_rows, box[4]), min(k + CHUNK, box[5])
                locate(chunk, locations, points)
                evaluate(forms, peak, points, count_in(chunk), palette)
                for m in range(count_in(chunk) if rim else 0):
                    values[m] = max(values[m] - rim, 0.0)
                add_to_box(frame, chunk, amplitude, values)


@inline
def _paint_gaussian(
    peak: Any,
    amplitude: float,
    frame: NDArray,
    box: Box,
    locations: NDArray,
    profile: NDArray,
) -> None:
    """It is a product of one for each axis, so each row is a multiple of the first."""
    center, widths = peak["position"], peak["widths"]
    for start in range(box[2], box[5], CHUNK):
        n, places = min(CHUNK, box[5] - start), locations[start:]
        for m in range(n):
            profile[m] = exp_minus(((places[m] - center[2]) / widths[2]) ** 2 / 2)
        for i in range(box[0], box[3]):
            for j in range(box[1], box[4]):
                z, y = (i - center[0]) / widths[0], (j - center[1]) / widths[1]
                height, row = exp_minus((z * z + y * y) / 2), frame[i, j, start:]
                for m in range(n):
                    row[m] += amplitude * height * profile[m]


@inline
def covered_box(
    forms: Forms, peak: Any, shape: tuple[int, int, int], locations: NDArray
) -> tuple[Box, float]:
    """The box in which a peak is not negligible, and its height where that is cut."""
    kind, widths, rim = peak["kind"], peak["widths"], 0.0
    r0, r1, r2 = forms.extent[kind, 0], forms.extent[kind, 1], forms.extent[kind, 2]
    if forms.is_gaussian[kind]:
        share = peak["negligible"] / (abs(peak["amplitude"]) + 1e-300)
        reach = reach_of(peak["wings"], peak["tail"], min(max(share, FAINTEST), 0.01))
        if reach > FARTHEST[forms.first_axis]:
            reach = FARTHEST[forms.first_axis]
            rim = height_at(peak["wings"], reach)
        r0 = r1 = r2 = reach
    half = r0 * widths[0], r1 * widths[1], r2 * widths[2]
    box = box_around(peak["position"], half, shape)
    start = _count_below(locations, peak["position"][2] - half[2])
    stop = _count_below(locations, peak["position"][2] + half[2])
    if forms.rise[kind]:
        stop = shape[2]
    return (box[0], box[1], start, box[3], box[4], stop), rim


@inline
def _count_below(rising: NDArray, limit: float) -> int:
    guess = math.ceil(limit)  # which is right on an even grid
    if 0 < guess < len(rising) and rising[guess - 1] < limit <= rising[guess]:
        return guess
    low, high = 0, len(rising)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if rising[middle] < limit else (low, middle)
    return low


@jit_in_place
def write_boxes(
    forms: Forms,
    peaks: NDArray,
    shape: tuple[int, int, int],
    locations: NDArray,
    boxes: NDArray,
) -> None:
    """Write the `covered_box` of each peak."""
    for p in range(len(peaks)):
        box, _ = covered_box(forms, peaks[p], shape, locations)
        for k in range(len(box)):
            boxes[p, k] = box[k]
