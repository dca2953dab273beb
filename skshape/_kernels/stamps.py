"""Per-stamp passes over the central part, on flat rows of any dimension.

They work in the rows' own precision, so float32 gets twice as many vector lanes.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from skshape._kernels.divergence import FLOOR
from skshape._kernels.elementary import log
from skshape._kernels.jit import inline, jit
from skshape._kernels.order import from_key, select, summarize, write_keys

LARGEST = 1e6  # noise levels; a wilder pixel says nothing more
_PEAK = 16  # noise levels; brighter stamps are dimmed to this
_MIDDLE_OF_NORMAL = 0.693  # mean of the middle half of |x|, for standard normal x


class Center(NamedTuple):
    """The central part of a stamp. A cell is a block of 2^d pixels in it."""

    shape: NDArray
    pixels: NDArray  # their places in the flat stamp
    corners: NDArray  # of a cell, counted from its first
    signs: NDArray  # of those corners, such that slopes, rows and columns cancel
    is_cell: NDArray  # 1 for each pixel at which one starts
    windows: NDArray  # masks of all of it, of where a source would be, and any others
    spans: NDArray  # of those masks, for `summarize`
    sky: NDArray  # fixed noise


@jit
def standardize(
    stamps: NDArray, center: Center, keys: NDArray, z: NDArray, tie: float
) -> tuple[NDArray, NDArray]:
    """Write each stamp's centre in noise levels above its median.

    Returns the median, the noise level (0 if there is none), the shares of missing
    pixels and of flat cells, and the factor by which the stamp was dimmed; and then
    the summary of each window. `keys` is room for a row of keys. Pixels within `tie`
    noise levels of each other count as equal.

    A bright stamp is dimmed, and sky makes up its noise. Otherwise the least flaw in
    its shape is many noise levels, and a model trained on fainter ones takes it for
    an artefact.
    """
    real, pixels, sky = z.dtype.type, center.pixels, center.sky
    out, summaries = np.empty((5, len(z))), np.empty((len(z), len(center.windows), 4))
    row, rough, change = np.empty_like(sky), np.empty_like(sky), np.empty_like(sky)
    unit = 2 * len(center.corners)  # exact, and no cell's sum can then overflow
    for i in range(len(stamps)):
        stamp, result = stamps[i], z[i]
        for j in range(len(row)):
            row[j] = stamp[pixels[j]] * real(1 / unit)
        _roughness(row, center, change, rough)
        count, low, high = write_keys(row, keys)
        level = noise = 0.0
        if count:
            level = np.float64(select(keys, count // 2, low, high))
            if count % 2 == 0:
                level = level / 2 + select(keys, count // 2 - 1, low, high) / 2
            noise = _noise(rough, keys, np.float64(from_key(high)) - from_key(low))

        if noise > 1e-300:
            scale = 1 / noise
            for j in range(len(row)):
                result[j] = clip(real((row[j] - level) * scale), real(LARGEST))
            if count < len(row):
                _fill(row, center.shape, sky, result)
        else:
            for j in range(len(row)):
                result[j] = sky[j]

        summarize(result, center.windows, center.spans, summaries[i])
        factor = max(summaries[i, 1, 0], -summaries[i, 1, 1], _PEAK) / _PEAK
        if factor > 1:
            kept, rest = real(1 / factor), real(np.sqrt(1 - 1 / factor**2))
            for j in range(len(row)):
                result[j] = kept * result[j] + rest * sky[j]
            summarize(result, center.windows, center.spans, summaries[i])
        flat = _flat_share(change, center, real(tie * noise * len(center.corners)))
        out[0, i], out[1, i] = level * unit, noise * unit
        out[2, i], out[3, i], out[4, i] = 1 - count / len(row), flat, factor
    return out, summaries


@inline
def clip(x: float, limit: float) -> float:
    """`x` within the limit to either side, in two instructions; NaN gives the limit."""
    x = x if x < limit else limit
    return x if x > -limit else -limit


@inline
def _flat_share(change: NDArray, center: Center, most: float) -> float:
    """That of the cells whose corners differ by no more than this in all."""
    real, is_cell = change.dtype.type, center.is_cell
    n_flat = n_cells = real(0)
    for j in range(len(change)):
        n_flat += is_cell[j] * (real(1) if change[j] <= most else real(0))
        n_cells += is_cell[j]
    return n_flat / max(n_cells, 1.0)


@inline
def _roughness(row: NDArray, center: Center, change: NDArray, out: NDArray) -> None:
    """Write the size of each cell's mixed difference, and the `change` within it.

    Cells that are flat or miss a pixel get inf or NaN.
    """
    real, is_cell = row.dtype.type, center.is_cell
    for j in range(len(row)):
        out[j] = change[j] = 0.0
    for k in range(1, len(center.corners)):
        corner, sign = row[center.corners[k] :], real(center.signs[k])
        for j in range(len(corner)):
            difference = sign * (corner[j] - row[j])
            out[j] += difference
            change[j] += abs(difference)
    for j in range(len(row)):
        size = abs(out[j])
        out[j] = size if change[j] * is_cell[j] > 0 else real(np.inf)


@inline
def _noise(rough: NDArray, keys: NDArray, span: float) -> float:
    """The mean of the middle half of the roughness, which sources hardly move.

    Without noise, a small share of the larger differences or of the span stands in.
    """
    n, low, high = write_keys(rough, keys)
    if n == 0 or from_key(high) < span * 1e-9:
        return span / 1000
    first, last = (
        select(keys, n // 4, low, high),
        select(keys, n - n // 4 - 1, low, high),
    )
    total, size = np.float64(0), n - n // 4 * 2
    for j in range(len(rough)):
        value = rough[j] if rough[j] < last else last
        total += value if value > first else first
    total -= n // 4 * np.float64(first) + (len(rough) - n + n // 4) * np.float64(last)
    noise: float = total / size / _MIDDLE_OF_NORMAL
    if from_key(high) / 100 > noise:
        noise = max(noise, select(keys, n - 1 - n // 20, low, high) / 100)
    return noise or span / 1000


@inline
def _fill(row: NDArray, shape: NDArray, sky: NDArray, z: NDArray) -> None:
    """A missing pixel between two present ones takes their mean; others, the sky."""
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
def cross_entropies(z: NDArray, lowest: NDArray, total: NDArray, p: NDArray) -> NDArray:
    """``-sum(p[k] * ln q)`` for rows of known minimum and sum; the logs serve all k."""
    real = z.dtype.type
    out, log_q = np.empty((len(p), len(z))), np.empty(z.shape[1], z.dtype)
    for i in range(len(z)):
        row, low = z[i], real(lowest[i])
        scale = real(1 / max(total[i] - len(row) * lowest[i], FLOOR))
        for j in range(len(row)):
            log_q[j] = log((row[j] - low) * scale + real(FLOOR))
        for k in range(len(p)):
            entropy, weights = real(0), p[k]
            for j in range(len(row)):
                entropy -= weights[j] * log_q[j]
            out[k, i] = entropy
    return out


@jit
def autocorrelation(z: NDArray, offsets: NDArray, weights: NDArray) -> NDArray:
    """``sum(weights[k] * v * v[offsets[k]:]) / sum(v * v)`` of each row, for each k.

    v is the row clipped at three noise levels, less its mean: the texture of the
    background, more than of a source.
    """
    real = z.dtype.type
    out, v = np.empty((len(offsets), len(z))), np.empty(z.shape[1], z.dtype)
    for i in range(len(z)):
        row, total, power = z[i], real(0), real(0)
        for j in range(len(v)):
            v[j] = clip(row[j], real(3))
            total += v[j]
        mean = real(total / len(v))
        for j in range(len(v)):
            v[j] -= mean
            power += v[j] * v[j]
        for k in range(len(offsets)):
            total, weight, shifted = real(0), weights[k], v[offsets[k] :]
            for j in range(len(shifted)):
                total += weight[j] * v[j] * shifted[j]
            out[k, i] = total / (power + 1)
    return out
