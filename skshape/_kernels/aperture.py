"""Sums of the residual in an ellipsoid around each peak, over a ring's level."""

import math

import numpy as np
from numpy.typing import NDArray

from skshape._kernels.jit import jit
from skshape._kernels.peaks import AMPLITUDE, POSITION, Shapes, evaluate

# What is reported of each peak.
LEFT, LEVEL, MISFIT, SPREAD, INSIDE, WINGS, MODEL = range(7)


@jit
def sum_apertures(
    residual: NDArray,
    weights: NDArray,
    shapes: Shapes,
    peaks: NDArray,
    radii: NDArray,
    clip: float,
) -> NDArray:
    """Report on the samples within each peak's radii, and in the ring out to twice.

    Each sample is averaged with its opposite, which takes any slope out. LEVEL and
    SPREAD are the ring's, without what is `clip` spreads away. Above that level, LEFT
    is the sum inside, and MISFIT the root mean square under the peak. MODEL is the
    sum of the peak itself above WINGS, its own level in the ring. INSIDE counts the
    samples.
    """
    report, box = np.zeros((len(peaks), MODEL + 1)), np.empty(6, np.int64)
    for p in range(len(peaks)):
        for axis in range(3):
            last = residual.shape[axis] - 1
            center = min(max(round(peaks[p, POSITION + axis]), 0), last)
            half = min(int(2 * radii[p, axis]), center, last - center)
            box[axis], box[3 + axis] = center - half, center + half + 1
        n = (box[3] - box[0]) * (box[4] - box[1]) * (box[5] - box[2])
        rows, m = np.empty((3, n)), 0
        model, values, distance = rows[0], rows[1], rows[2]
        evaluate(shapes, peaks[p], box, rows, p < 0)
        for i in range(box[0], box[3]):
            for j in range(box[1], box[4]):
                for k in range(box[2], box[5]):
                    is_missing = weights.size > 0 and weights[i, j, k] == 0
                    values[m] = np.nan if is_missing else residual[i, j, k]
                    distance[m] = (
                        ((i - peaks[p, POSITION]) / radii[p, 0]) ** 2
                        + ((j - peaks[p, POSITION + 1]) / radii[p, 1]) ** 2
                        + ((k - peaks[p, POSITION + 2]) / radii[p, 2]) ** 2
                    )
                    m += 1
        for m in range(n // 2):
            values[m] = values[n - 1 - m] = (values[m] + values[n - 1 - m]) / 2
        level, spread, wings = 0.0, np.inf, 0.0
        for _ in range(3):
            count = total = squares = wings = 0.0
            for m in range(n):
                if 1 < distance[m] < 4 and abs(values[m] - level) <= clip * spread:
                    count, wings = count + 1, wings + model[m]
                    total += values[m] - level
                    squares += (values[m] - level) ** 2
            level, wings = level + total / count, wings / count
            spread = math.sqrt(abs(squares / count - (total / count) ** 2))
        out, mass = report[p], 0.0
        out[WINGS] = peaks[p, AMPLITUDE] * wings
        for m in range(n):
            if distance[m] <= 1:
                out[INSIDE] += 1
                out[MODEL] += peaks[p, AMPLITUDE] * (model[m] - wings)
                if values[m] == values[m]:
                    out[LEFT] += values[m] - level
                    out[MISFIT] += model[m] * (values[m] - level) ** 2
                    mass += model[m]
        out[LEVEL], out[SPREAD], out[MISFIT] = (
            level,
            spread,
            math.sqrt(out[MISFIT] / mass),
        )
    return report
