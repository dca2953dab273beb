"""Per-stamp passes behind the shape features, on flat rows of any dimension."""

import numpy as np
from numpy.typing import NDArray

from skshape._kernels.jit import jit

_LARGEST = 1e6  # noise levels; a wilder pixel says nothing more
_MIDDLE_OF_NORMAL = 0.693  # mean of the middle half of |x|, for standard normal x


@jit
def roughness(
    rows: NDArray, corners: NDArray, signs: NDArray, inside: NDArray, out: NDArray
) -> NDArray:
    """Write the size of each cell's mixed difference; returns the flat cells' share.

    A cell is the 2^d pixels at ``j + corners``, where ``inside[j]``. The sum with
    `signs` cancels slopes, rows and columns, and leaves noise. Cells that are flat
    or miss a pixel get inf.
    """
    flat = np.empty(len(rows))
    total, change = np.empty(len(inside)), np.empty(len(inside))
    for i in range(len(rows)):
        row = rows[i]
        for j in range(len(inside)):
            total[j] = change[j] = 0.0
        for k in range(1, len(corners)):
            corner, sign = row[corners[k] :], signs[k]
            for j in range(len(inside)):
                difference = sign * (corner[j] - row[j])
                total[j] += difference
                change[j] += abs(difference)
        n_flat = n_cells = 0
        for j in range(len(inside)):
            usable = inside[j] and 0 < change[j] < np.inf
            out[i, j] = abs(total[j]) if usable else np.inf
            n_flat += inside[j] and change[j] == 0
            n_cells += inside[j]
        flat[i] = n_flat / max(n_cells, 1)
    return flat


@jit
def standardize(
    rows: NDArray,
    ordered: NDArray,
    rough: NDArray,
    shape: NDArray,
    sky: NDArray,
    z: NDArray,
) -> NDArray:
    """Write each row in noise levels above its median; returns the missing share.

    `ordered` and `rough` are the rows and their roughness, sorted. A missing pixel
    between two present ones takes their mean. Other missing pixels, and all those
    of a constant row, are taken from `sky`.
    """
    missing = np.empty(len(rows))
    for i in range(len(rows)):
        row, values = rows[i], ordered[i]
        low, high = _finite_range(values)
        missing[i] = 1 - (high - low) / len(row)
        noise = _noise(rough[i], values[high - 1] - values[low]) if high > low else 0.0
        if not 1e-300 < noise < np.inf:
            for j in range(len(row)):
                z[i, j] = sky[j]
            continue
        level = values[(low + high - 1) // 2] / 2 + values[(low + high) // 2] / 2
        scale = 1 / noise
        for j in range(len(row)):
            z[i, j] = min(max((row[j] - level) * scale, -_LARGEST), _LARGEST)
        if missing[i] > 0:
            _fill(row, shape, sky, z[i])
    return missing


@jit
def _noise(rough: NDArray, span: float) -> float:
    """The mean of the middle half of the roughness, which sources hardly move.

    Without noise, a small share of the larger differences or of the span stands in.
    """
    n = _finite_range(rough)[1]
    if n == 0 or rough[n - 1] < span * 1e-9:
        return span / 1000
    total = 0.0
    for j in range(n // 4, n - n // 4):
        total += rough[j]
    middle = total / (n - n // 4 * 2) / _MIDDLE_OF_NORMAL
    return max(middle, rough[n - 1 - n // 20] / 100) or span / 1000


@jit
def _fill(row: NDArray, shape: NDArray, sky: NDArray, z: NDArray) -> None:
    for j in range(len(row)):
        if abs(row[j]) < np.inf:
            continue
        total, count, stride = 0.0, 0, len(row)
        for n in shape:
            stride //= n
            if (
                0 < j // stride % n < n - 1
                and abs(row[j - stride] - row[j + stride]) < np.inf
            ):
                total, count = total + z[j - stride] + z[j + stride], count + 2
        z[j] = total / count if count else sky[j]


@jit
def _finite_range(ordered: NDArray) -> tuple[int, int]:
    low, high = 0, len(ordered)
    while high > 0 and not ordered[high - 1] < np.inf:
        high -= 1
    while low < high and ordered[low] == -np.inf:
        low += 1
    return low, high


@jit
def autocorrelation(z: NDArray, offsets: NDArray, weights: NDArray) -> NDArray:
    """``sum(weights[k] * v * v[offsets[k]:]) / sum(v * v)`` of each row, for each k.

    v is the row clipped at three noise levels, less its mean: the texture of the
    background, more than of a source.
    """
    out, v = np.empty((len(z), len(offsets))), np.empty(z.shape[1])
    for i in range(len(z)):
        mean = power = 0.0
        for j in range(len(v)):
            v[j] = min(max(z[i, j], -3.0), 3.0)
            mean += v[j] / len(v)
        for j in range(len(v)):
            v[j] -= mean
            power += v[j] * v[j]
        for k in range(len(offsets)):
            total, weight, shifted = 0.0, weights[k], v[offsets[k] :]
            for j in range(len(shifted)):
                total += weight[j] * v[j] * shifted[j]
            out[i, k] = total / (power + 1)
    return out
