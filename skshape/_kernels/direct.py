"""Least squares on one window at a time, accurate for any finite input.

A window is scaled by a power of two and shifted by one of its own samples, both
nearly exactly, and its residual is formed sample by sample. No sum cancels, so the
error is a few roundings of the window's own spread.
"""

import math

import numpy as np
from numpy import uint64
from numpy.typing import NDArray

from skshape._kernels.jit import inline, jit

# A residual below this share of the vector's norm is our own rounding.
NEGLIGIBLE = 1e-12


@jit
def fit_windows(
    data: NDArray,
    noise: NDArray | None,
    starts: NDArray,
    offsets: NDArray,
    columns: NDArray,
    full_basis: NDArray,
    full_norm: float,
    rounding: float,
    out: NDArray,
) -> None:
    """Fit the windows ``data[start + offsets]``, leaving out non-finite samples.

    `columns` has a row for each background term, then the template. For a complete,
    unweighted window they give `full_basis` and the template's `full_norm`; for any
    other, Gram-Schmidt runs on them first. A residual within `rounding` of the largest
    sample, relatively, makes the window flat.

    `out` takes the rows of a `Fit`.
    """
    size, last = len(offsets), len(columns)
    y, weight = np.empty(size), np.empty(size)  # the root of each sample's weight
    own_basis, residual = np.empty((last, size)), np.empty(size)
    for i in range(len(starts)):
        start, best, count = uint64(starts[i]), np.inf, 0
        for j in range(size):
            y[j] = data[start + offsets[j]]
        if noise is not None:
            for j in range(size):
                weight[j] = noise[start + offsets[j]]
                best = weight[j] if abs(y[j]) < np.inf and weight[j] < best else best
        for j in range(size):
            present, root = (
                abs(y[j]) < np.inf,
                1.0 if noise is None else best / weight[j],
            )
            y[j], weight[j] = y[j] if present else 0.0, root if present else 0.0
            count += present
        heaviest = 0
        while heaviest < size - 1 and weight[heaviest] < 1:
            heaviest += 1

        is_full = noise is None and count == size
        basis, template_norm = full_basis if is_full else own_basis, full_norm
        for k in range(last if is_full else 0, last + 1):
            is_window = k == last
            values, row = (y, residual) if is_window else (columns[k], basis[k])
            unit = _standardize(values, weight, heaviest, k > 0, row)
            least = rounding * math.sqrt(count) if is_window else 0.0
            norm = _remove(row, basis, k - is_window, least)
            if not is_window:
                template_norm, scale = unit * norm, 1 / norm if norm > 0 else 0.0
                for j in range(size):
                    row[j] *= scale
        along = _project_out(residual, basis[last - 1])
        out[0, i] = unit * along if norm > 0 else 0.0
        out[1, i] = unit * math.sqrt(_dot(residual, residual)) if norm > 0 else 0.0
        out[2, i], out[3, i] = count - last if template_norm > 0 else 0, template_norm


@inline
def _standardize(
    values: NDArray, weight: NDArray, origin: int, shifts: bool, out: NDArray
) -> float:
    """Scale weighted `values` into [-1, 1], move `origin` to 0; returns the unit."""
    largest = np.int64(0)
    for j in range(len(out)):
        bits = np.float64(abs(values[j] * weight[j])).view(np.int64)
        largest = bits if bits > largest else largest
    exponent = (largest >> 52) + 1
    unit = np.int64((exponent if exponent < 2045 else 2045) << 52).view(np.float64)
    scale = 1 / unit
    for j in range(len(out)):
        out[j] = values[j] * scale if weight[j] > 0 else 0.0
    level = out[origin] if shifts else 0.0
    for j in range(len(out)):
        out[j] = (out[j] - level) * weight[j]
    return unit


@inline
def _remove(v: NDArray, basis: NDArray, n_rows: int, least: float) -> float:
    """Project the first rows of `basis` out of `v`; the norm left, 0 if rounding."""
    before = after = math.sqrt(_dot(v, v))
    for _ in range(2):  # a small remainder is not orthogonal until done twice
        for k in range(n_rows):
            _project_out(v, basis[k])
        after = math.sqrt(_dot(v, v))
        if after > before / 100:
            break
    return after if after > least and after > NEGLIGIBLE * before else 0.0


@inline
def _project_out(v: NDArray, direction: NDArray) -> float:
    length = _dot(v, direction)
    for j in range(len(v)):
        v[j] -= length * direction[j]
    return length


@inline
def _dot(a: NDArray, b: NDArray) -> float:
    total = 0.0
    for j in range(len(a)):
        total += a[j] * b[j]
    return total
