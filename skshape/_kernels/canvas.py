"""Drawing peaks on an array of three axes, and a filter's response to them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from skshape._kernels.jit import jit_in_place
from skshape._kernels.peaks import (
    AMPLITUDE,
    BELL,
    KIND,
    LINES_OF_A_PEAK,
    Shapes,
    evaluate,
    evaluate_samples,
    find_box,
    gaussian_lines,
    is_product,
    size_of,
)
from skshape._kernels.short_rows import add_multiple, dot


class Scratch(NamedTuple):
    """What it takes to draw on a canvas of some shape."""

    lines: NDArray
    row: NDArray
    box: NDArray
    box_of_row: NDArray


def make_scratch(shape: tuple[int, ...]) -> Scratch:
    """For a canvas, or a box, of this shape."""
    longest = max(shape)
    lines, row = np.empty((LINES_OF_A_PEAK, 3, longest)), np.empty((1, longest))
    return Scratch(lines, row, np.empty(6, np.int64), np.empty(6, np.int64))


def draw(canvas: NDArray, shapes: Shapes, peaks: NDArray, factor: float) -> None:
    """Add `factor` times each peak to the canvas."""
    if len(peaks):
        add_peaks(canvas, shapes, peaks, factor, make_scratch(canvas.shape))


def project(
    shapes: Shapes, peaks: NDArray, kernel: NDArray, at: NDArray, size: NDArray
) -> NDArray:
    """The response to each peak of height 1, of a kernel centred on its row of `at`.

    Samples beyond data of this `size` are left out. A step is 0 or its rise outside
    the box in which it is drawn, so the kernel's whole box is used.
    """
    corners = at - np.array(kernel.shape) // 2
    boxes = np.hstack(
        [np.maximum(corners, 0), np.minimum(corners + kernel.shape, size)]
    )
    lines, values = make_scratch(kernel.shape).lines, np.empty((1, kernel.size))
    out = np.empty(len(peaks))
    _project(shapes, peaks, kernel, boxes, boxes[:, :3] - corners, lines, values, out)
    return out


@jit_in_place
def add_peaks(
    canvas: NDArray, shapes: Shapes, peaks: NDArray, factor: float, scratch: Scratch
) -> None:
    """`draw`, for kernels."""
    lines, row, box, box_of_row = scratch
    for p in range(len(peaks)):
        peak, height = peaks[p], factor * peaks[p, AMPLITUDE]
        cut = find_box(shapes, peak, box)
        for axis in range(3):
            box[axis] = min(max(box[axis], 0), canvas.shape[axis])
            box[3 + axis] = min(max(box[3 + axis], box[axis]), canvas.shape[axis])
        n0, n1, n2 = size_of(box)
        is_plain = is_product(shapes, peak)
        if is_plain:
            gaussian_lines(shapes, peak, box, lines)
        box_of_row[2], box_of_row[5] = box[2], box[5]
        for i in range(n0):
            for j in range(n1):
                target = canvas[box[0] + i, box[1] + j, box[2] :]
                if is_plain:
                    across = lines[BELL, 0, i] * lines[BELL, 1, j]
                    add_multiple(target, height * across, lines[BELL, 2], n2)
                    continue
                box_of_row[0], box_of_row[3] = box[0] + i, box[0] + i + 1
                box_of_row[1], box_of_row[4] = box[1] + j, box[1] + j + 1
                evaluate_samples(shapes, peak, box_of_row, row)
                for k in range(n2):
                    target[k] += height * (
                        max(row[0, k] - cut, 0.0) if cut else row[0, k]
                    )
        rise = shapes.rise[int(peak[KIND])]
        if rise:
            for k in range(box[5], canvas.shape[2]):
                canvas[0, 0, k] += height * rise


@jit_in_place
def _project(
    shapes: Shapes,
    peaks: NDArray,
    kernel: NDArray,
    boxes: NDArray,
    starts_in_kernel: NDArray,
    lines: NDArray,
    values: NDArray,
    out: NDArray,
) -> None:
    for p in range(len(peaks)):
        evaluate(shapes, peaks[p], boxes[p], lines, values)
        n0, n1, n2 = size_of(boxes[p])
        start, out[p] = starts_in_kernel[p], 0
        for i in range(n0):
            for j in range(n1):
                taps = kernel[start[0] + i, start[1] + j, start[2] :]
                out[p] += dot(taps, values[0, (i * n1 + j) * n2 :], n2)


@jit_in_place
def box_around(shapes: Shapes, peak: NDArray, box: NDArray) -> float:
    """`find_box`, for Python."""
    return find_box(shapes, peak, box)


@jit_in_place
def values_in(
    shapes: Shapes, peak: NDArray, box: NDArray, lines: NDArray, rows: NDArray
) -> None:
    """`evaluate`, for Python."""
    evaluate(shapes, peak, box, lines, rows)
