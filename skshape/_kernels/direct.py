"""Least squares on one window at a time, accurate for any finite input.

A window is scaled by a power of two and shifted by one of its own samples, both
nearly exactly, and its residual is formed sample by sample. No sum cancels, so the
error is a few roundings of the window's own spread.
"""

import math

import numpy as np
from numpy.typing import NDArray

from skshape._kernels.jit import jit

# A residual below this share of the vector's norm is our own rounding.
NEGLIGIBLE = 1e-12


@jit
def fit_windows(
    data: NDArray,
    starts: NDArray,
    offsets: NDArray,
    columns: NDArray,
    basis: NDArray,
    template_norm: float,
    rounding: float,
) -> NDArray:
    """Fit the windows ``data[start + offsets]``, leaving out non-finite samples.

    `columns` has a row for each background term, then the template. `basis` and
    `template_norm` come from `orthonormalize` on a complete window. A residual
    within `rounding` of the largest sample, relatively, makes the window flat.

    Returns the rows along, across, count and template norm of a `Fit`.
    """
    out = np.zeros((4, len(starts)))
    y, present = np.empty(len(offsets)), np.empty(len(offsets))
    partial_basis = np.empty_like(basis)
    for i in range(len(starts)):
        window = data[starts[i] :]
        for j in range(len(y)):
            y[j] = window[offsets[j]]
        count = 0.0
        for j in range(len(y)):
            present[j] = abs(y[j]) < np.inf
            count += present[j]

        q, norm = basis, template_norm
        if count < len(y):
            q, norm = partial_basis, orthonormalize(columns, present, partial_basis)
        unit = _standardize(y, present)
        spread = _remove(y, q[:-1], rounding * math.sqrt(count))
        if spread > 0:
            out[0, i] = unit * _project_out(y, q[-1])
            out[1, i] = unit * math.sqrt(_dot(y, y))
        out[2, i], out[3, i] = count, norm
    return out


@jit
def orthonormalize(columns: NDArray, present: NDArray, basis: NDArray) -> float:
    """Gram-Schmidt over the present samples; returns the template's remaining norm.

    A row that earlier rows explain becomes zero.
    """
    unit = norm = 0.0
    for k in range(len(columns)):
        row = basis[k]
        for j in range(len(row)):
            row[j] = columns[k, j] * present[j]
        if k > 0:
            unit = _standardize(row, present)
        norm = _remove(row, basis[:k], 0.0)
        scale = 1 / norm if norm > 0 else 0.0
        for j in range(len(row)):
            row[j] *= scale
    return unit * norm


@jit
def _standardize(v: NDArray, present: NDArray) -> float:
    """Scale `v` into [-1, 1], move a sample to 0, zero the rest; returns the unit."""
    largest = np.int64(0)
    for j in range(len(v)):
        v[j] = v[j] if present[j] else 0.0
        largest = max(largest, np.float64(abs(v[j])).view(np.int64))
    unit = math.ldexp(1.0, min(int(largest >> 52) - 1022, 1022))
    scale, origin = 1 / unit, 0.0
    for j in range(len(v)):
        v[j] *= scale
    for j in range(len(v)):
        if present[j]:
            origin = v[j]
            break
    for j in range(len(v)):
        v[j] -= origin * present[j]
    return unit


@jit
def _remove(v: NDArray, basis: NDArray, least: float) -> float:
    """Project `basis` out of `v`; returns the norm left, or 0 if it is rounding."""
    before = math.sqrt(_dot(v, v))
    for k in range(len(basis)):
        _project_out(v, basis[k])
    after = math.sqrt(_dot(v, v))
    if after < before / 100:  # what is left is not orthogonal until done twice
        for k in range(len(basis)):
            _project_out(v, basis[k])
    return after if after > max(least, NEGLIGIBLE * before) else 0.0


@jit
def _project_out(v: NDArray, direction: NDArray) -> float:
    length = _dot(v, direction)
    for j in range(len(v)):
        v[j] -= length * direction[j]
    return length


@jit
def _dot(a: NDArray, b: NDArray) -> float:
    total = 0.0
    for j in range(len(a)):
        total += a[j] * b[j]
    return total
