"""The extremes of a map, its spread without them, and thinning a list of them."""

import numpy as np
from numpy.typing import NDArray

from skshape._kernels.jit import inline, jit


@jit
def find_extrema(
    values: NDArray, least: float, step: NDArray, weight: NDArray
) -> NDArray:
    """Flat indices of a 3-D map's maxima above `least` and minima below -`least`.

    They are those of the map sharpened along each axis, by `weight` times its second
    difference over `step`. NaN neighbours do not count; of equal ones the first wins.
    """
    n0, n1, n2 = values.shape
    found, limit = [], np.float32(least)
    for a in range(n0):
        for b in range(n1):
            row = values[a, b]
            for start in range(0, n2, 64):
                part, count = row[start : start + 64], 0
                for c in range(
                    len(part)
                ):  # this loop vectorises, and most parts end here
                    count += abs(part[c]) > limit
                for c in range(start, start + len(part) * (count > 0)):
                    if abs(row[c]) > limit and _is_extreme(
                        values, a, b, c, step, weight
                    ):
                        found.append((a * n1 + b) * n2 + c)
    return np.array(found, dtype=np.int64)


@inline
def _is_extreme(
    values: NDArray, a: int, b: int, c: int, step: NDArray, weight: NDArray
) -> bool:
    n0, n1, n2 = values.shape
    sign = 1 if values[a, b, c] > 0 else -1
    height = sign * _sharpened(values, a, b, c, step, weight)
    if height < abs(values[a, b, c]):  # a ripple on a slope, not a summit
        return False
    for i in range(max(a - 1, 0), min(a + 2, n0)):
        for j in range(max(b - 1, 0), min(b + 2, n1)):
            for k in range(max(c - 1, 0), min(c + 2, n2)):
                other = sign * _sharpened(values, i, j, k, step, weight)
                if other > height or (other == height and (i, j, k) < (a, b, c)):
                    return False
    return True


@inline
def _sharpened(
    values: NDArray, a: int, b: int, c: int, step: NDArray, weight: NDArray
) -> float:
    n0, n1, n2 = values.shape
    total = center = float(values[a, b, c])
    for axis in range(3):
        if weight[axis]:
            i, j, k = (
                step[0] * (axis == 0),
                step[1] * (axis == 1),
                step[2] * (axis == 2),
            )
            before = values[max(a - i, 0), max(b - j, 0), max(c - k, 0)]
            after = values[min(a + i, n0 - 1), min(b + j, n1 - 1), min(c + k, n2 - 1)]
            bend = 2 * center - before - after
            total += weight[axis] * bend if bend == bend else 0.0
    return total


@jit
def clipped_rms(rows: NDArray) -> tuple[NDArray, NDArray]:
    """Standard deviation about zero of each row, and how many values it has.

    Rows hold absolute values, sorted, NaN last. Starting from the upper tercile,
    which sparse counts do not leave at zero, values beyond 3.5 deviations are cut.
    """
    spread, counts = np.zeros(len(rows)), np.zeros(len(rows), np.int64)
    for i in range(len(rows)):
        row, n = rows[i], rows.shape[1]
        while n > 0 and not row[n - 1] < np.inf:
            n -= 1
        counts[i], spread[i] = n, row[2 * n // 3] / 0.967 if n else 0.0
        for _ in range(3):
            total, kept, limit = 0.0, 0, 3.5 * spread[i]
            for j in range(n):
                total += row[j] ** 2 if row[j] <= limit else 0.0
                kept += row[j] <= limit
            spread[i] = np.sqrt(total / max(kept, 1)) / 0.997
    return spread, counts


@jit
def survivors(pairs: NDArray, keep: NDArray) -> None:
    """Clear `keep` for the second of each pair whose first is kept, pair by pair."""
    for i in range(len(pairs)):
        if keep[pairs[i, 0]]:
            keep[pairs[i, 1]] = False
