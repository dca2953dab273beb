"""Drawing peaks at any position and width, and fitting them to data.

Data have three axes here; a signal's or an image's leading ones have length 1. A
peak is a row of `POSITION` (three numbers), `WIDTH` (a multiple of sigma) and
`AMPLITUDE`, and the rows are sorted along the data's first real axis.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy import uint64
from numpy.typing import NDArray

from skshape._kernels.elementary import exp_minus
from skshape._kernels.jit import inline, jit

POSITION, WIDTH, AMPLITUDE = slice(3), 3, 4

_MAX_SWEEPS = 12
_MAX_STEPS = 5
_WIDTH_EVIDENCE = 4.0  # standard errors by which a width must be off to be fitted


class Shape(NamedTuple):
    """A template of width 1. Lengths are in samples, one for each of three axes."""

    sigma: NDArray
    reach: NDArray  # of the window that is fitted
    extent: NDArray  # beyond which the template is constant
    table: NDArray  # the template from -extent to extent; empty for a Gaussian
    first_axis: int
    powers: NDArray  # of the coordinates, in each term of the background


@inline
def _box(
    shape: tuple[int, ...], peak: NDArray, radius: NDArray, width: float
) -> NDArray:
    """Rows of start and stop of the samples within `radius * width` of a peak."""
    box = np.empty((2, 3), np.int64)
    for k in range(3):
        center, half = int(peak[k] + 0.5), int(radius[k] * width + 0.5)
        box[0, k], box[1, k] = max(center - half, 0), min(center + half + 1, shape[k])
    return box


@jit
def _draw(
    shape: Shape, peak: NDArray, width: float, box: NDArray, out: NDArray
) -> None:
    """Write the template on a box to `out[0]`, and its derivatives to the next rows.

    Those are by the shift along each axis, in units of the peak's own sigma, and by
    the log of the width.
    """
    n0, n1, n2 = box[1, 0] - box[0, 0], box[1, 1] - box[0, 1], box[1, 2] - box[0, 2]
    u, bell = np.empty((3, max(n0, n1, n2))), np.empty((3, max(n0, n1, n2)))
    for k in range(3):
        start, scale = box[0, k] - peak[k], 1 / (shape.sigma[k] * width)
        for i in range(box[1, k] - box[0, k]):
            u[k, i] = (start + i) * scale
            bell[k, i] = exp_minus(u[k, i] ** 2 / 2)
    j, is_table = uint64(0), shape.table.size > 0
    for a in range(n0):
        for b in range(n1):
            x, y, across = u[0, a], u[1, b], bell[0, a] * bell[1, b]
            for c in range(n2):
                z = u[2, c]
                if is_table:
                    t, dx, dy, dz = _interpolate(shape, x, y, z)
                else:
                    t = across * bell[2, c]
                    dx, dy, dz = x * t, y * t, z * t
                out[0, j], out[1, j], out[2, j], out[3, j] = t, dx, dy, dz
                out[4, j] = x * dx + y * dy + z * dz
                j += uint64(1)


@inline
def _interpolate(shape: Shape, x: float, y: float, z: float) -> tuple[float, ...]:
    """The table's value, linear between its points, and minus its gradient."""
    a, a1, p, dp = _locate(shape, 0, x)
    b, b1, q, dq = _locate(shape, 1, y)
    c, c1, r, dr = _locate(shape, 2, z)
    t = dx = dy = dz = 0.0
    for i, wi, si in ((a, 1 - p, dp), (a1, p, -dp)):
        for j, wj, sj in ((b, 1 - q, dq), (b1, q, -dq)):
            low, high = shape.table[i, j, c], shape.table[i, j, c1]
            value = low + r * (high - low)
            t, dz = t + wi * wj * value, dz + wi * wj * dr * (low - high)
            dx, dy = dx + si * wj * value, dy + wi * sj * value
    return t, dx, dy, dz


@inline
def _locate(shape: Shape, k: int, u: float) -> tuple[int, int, float, float]:
    last = shape.table.shape[k] - 1
    density = last / 2 * shape.sigma[k] / max(shape.extent[k], 1e-9)
    at = min(max(last / 2 + u * density, 0.0), last)
    return int(at), min(int(at) + 1, last), at - int(at), density * (0 < at < last)


@jit
def subtract(data: NDArray, shape: Shape, peaks: NDArray) -> NDArray:
    """Take each peak off `data` within its extent; returns where each one ends."""
    ends = np.empty(len(peaks), np.int64)
    for i in range(len(peaks)):
        box = _box(data.shape, peaks[i], shape.extent, peaks[i, WIDTH])
        drawn = np.empty((5, _size(box)))
        _draw(shape, peaks[i], peaks[i, WIDTH], box, drawn)
        j, ends[i] = 0, box[1, 2]
        for a in range(box[0, 0], box[1, 0]):
            for b in range(box[0, 1], box[1, 1]):
                for c in range(box[0, 2], box[1, 2]):
                    data[a, b, c] -= peaks[i, AMPLITUDE] * drawn[0, j]
                    j += 1
    return ends


@inline
def _size(box: NDArray) -> int:
    return (box[1, 0] - box[0, 0]) * (box[1, 1] - box[0, 1]) * (box[1, 2] - box[0, 2])


@jit
def _neighbors(
    shape: Shape, peaks: NDArray, i: int, width: float, widest: float
) -> list[int]:
    """The other peaks that reach into the window of peak `i`."""
    axis, found = shape.first_axis, []
    band = shape.reach[axis] * width + shape.extent[axis] * widest
    j = i
    while j > 0 and peaks[i, axis] - peaks[j - 1, axis] < band:
        j -= 1
    while j < len(peaks) and peaks[j, axis] - peaks[i, axis] < band:
        near = j != i
        for k in range(axis, 3):
            limit = shape.reach[k] * width + shape.extent[k] * peaks[j, WIDTH]
            near &= abs(peaks[j, k] - peaks[i, k]) < limit
        if near:
            found.append(j)
        j += 1
    return found


@jit
def _gather(
    data: NDArray, shape: Shape, peaks: NDArray, others: list[int], box: NDArray
) -> NDArray:
    """The rows of a window's regression, with zeros where samples are missing.

    They are the background's terms, room for `_draw`, and the data less the others.
    """
    n_terms = len(shape.powers)
    rows = np.empty((n_terms + 6, _size(box)))
    y, j, origin = rows[-1], 0, np.nan
    for a in range(box[0, 0], box[1, 0]):
        for b in range(box[0, 1], box[1, 1]):
            for c in range(box[0, 2], box[1, 2]):
                present = not math.isnan(data[a, b, c])
                origin = data[a, b, c] if math.isnan(origin) else origin
                rows[0, j], y[j] = present, data[a, b, c] - origin if present else 0.0
                rows[n_terms, j], rows[n_terms + 1, j] = a - box[0, 0], b - box[0, 1]
                rows[n_terms + 2, j] = c - box[0, 2]
                j += 1
    for term in range(1, n_terms):
        for j in range(len(y)):
            rows[term, j] = rows[0, j]
        for k in range(3):
            for _ in range(shape.powers[term, k]):
                for j in range(len(y)):
                    rows[term, j] *= rows[n_terms + k, j]
    for other in others:
        _draw(shape, peaks[other], peaks[other, WIDTH], box, rows[n_terms:])
        for j in range(len(y)):
            y[j] -= peaks[other, AMPLITUDE] * rows[n_terms, j] * rows[0, j]
    return rows


@jit
def _window(
    data: NDArray,
    shape: Shape,
    peaks: NDArray,
    i: int,
    width: float,
    widest: float,
    alone: bool,
) -> tuple[NDArray, list[int], NDArray]:
    """The box, the neighbours and the regression's rows of peak `i`.

    A signal's window is doubled where an edge or a gap cuts it: on one side alone, a
    short stretch cannot tell the background's slope from the peak's flank.
    """
    box = _box(data.shape, peaks[i], shape.reach, width)
    if shape.first_axis == 2:
        count = 0
        for c in range(box[0, 2], box[1, 2]):
            count += not math.isnan(data[0, 0, c])
        if count < 1.6 * shape.reach[2] * width:
            width *= 2
            box = _box(data.shape, peaks[i], shape.reach, width)
    others = _neighbors(shape, peaks, i, -np.inf if alone else width, widest)
    return box, others, _gather(data, shape, peaks, others, box)


@jit
def _regress(
    shape: Shape, peak: NDArray, width: float, box: NDArray, rows: NDArray, held: int
) -> NDArray:
    """Cholesky factor of the rows' products, with a zero row for a useless term.

    Its last column has the data's projection on what each term adds to those before.
    Bit k of `held` leaves out the shift along axis k.
    """
    n, first = len(rows), len(shape.powers)
    left_out = (held | (1 << shape.first_axis) - 1) << first + 1
    _draw(shape, peak, width, box, rows[first:])
    for i in range(first, n - 1):
        for j in range(rows.shape[1]):
            rows[i, j] *= rows[0, j]
    factor = np.zeros((n, n))
    for i in range(n):
        for k in range(i, n):
            if left_out & (1 << i | 1 << k):
                continue
            total = 0.0
            for j in range(rows.shape[1]):
                total += rows[i, j] * rows[k, j]
            least = 1e-13 * total
            for m in range(i):
                total -= factor[m, i] * factor[m, k]
            if k == i and not total > least:
                break
            factor[i, k] = math.sqrt(total) if k == i else total / factor[i, i]
    return factor


@jit
def measure(
    data: NDArray, shape: Shape, peaks: NDArray, widths: NDArray, alone: bool
) -> NDArray:
    """The rows of a `Fit` of the template at each peak whose given width is not 0.

    The other peaks are taken off first, unless each is measured `alone`.
    """
    out, widest = np.zeros((4, len(peaks))), _widest(peaks)
    for i in range(len(peaks)):
        if widths[i]:
            box, _, rows = _window(data, shape, peaks, i, widths[i], widest, alone)
            _summarize(_regress(shape, peaks[i], widths[i], box, rows, 0), out[:, i])
    return out


@inline
def _summarize(factor: NDArray, out: NDArray) -> None:
    t, rss = len(factor) - 6, 0.0
    for k in range(t + 1, len(factor)):
        rss += factor[k, -1] ** 2
    out[0], out[1] = factor[t, -1], math.sqrt(rss)
    out[2], out[3] = max(factor[0, 0] ** 2, 1), factor[t, t]


@jit
def _widest(peaks: NDArray) -> float:
    widest = 0.0
    for i in range(len(peaks)):
        widest = max(widest, peaks[i, WIDTH])
    return widest


@jit
def fit(
    data: NDArray,
    shape: Shape,
    peaks: NDArray,
    stale: NDArray,
    free: NDArray,
    noise: NDArray,
    bounds: NDArray,
    least_window: float,
    alone: bool,
) -> NDArray:
    """Fit the peaks together, in place, within `bounds` on their position and width.

    Each `stale` one in turn is fitted to the data less the others, or `alone`, until
    none moves. Widths are fitted where `free`, which is set once the data show that
    one is wrong. A narrow peak keeps the window of width `least_window`. Returns the
    rows of a `Fit`, with a count of 0 for a peak that was not touched.
    """
    width_error = np.zeros(len(peaks))
    out = np.zeros((4, len(peaks)))
    for sweep in range(3 * _MAX_SWEEPS):
        widest = _widest(peaks)
        for i in range(len(peaks)):
            if not stale[i]:
                continue
            peak, width = peaks[i], max(peaks[i, WIDTH], least_window)
            box, others, rows = _window(data, shape, peaks, i, width, widest, alone)
            change, factor = _descend(
                shape, peak, free[i], bounds[i], box, rows, noise[i]
            )
            width_error[i] = abs(factor[-2, -1])
            _summarize(factor, out[:, i])
            stale[i] = peak[WIDTH] > 1.05 * width  # it needs a larger window
            for other in others:
                stale[other] |= change > 0.1 * noise[other]
        if not stale.any() or sweep % _MAX_SWEEPS == _MAX_SWEEPS - 1:
            n_freed = 0
            for i in range(len(peaks)):
                stale[i] = not free[i] and width_error[i] > _WIDTH_EVIDENCE * noise[i]
                free[i] |= stale[i]
                n_freed += stale[i]
            if not n_freed:
                break
    return out


@jit
def _descend(
    shape: Shape,
    peak: NDArray,
    free: bool,
    bounds: NDArray,
    box: NDArray,
    rows: NDArray,
    noise: float,
) -> tuple[float, NDArray]:
    """Gauss-Newton steps on a peak; returns how much it changed, and the last fit."""
    t, n_moving = len(shape.powers), 4 if free else 3
    step, change, length, held = np.zeros(5), 0.0, 1.0, 0
    for iteration in range(_MAX_STEPS + 1):
        factor = _regress(shape, peak, peak[WIDTH], box, rows, held)
        amplitude = factor[t, -1] / factor[t, t] if factor[t, t] > 0 else 0.0
        change += abs(amplitude - peak[AMPLITUDE]) * factor[t, t]
        peak[AMPLITUDE] = amplitude
        gain = largest = 0.0
        for k in range(n_moving, 0, -1):
            total = factor[t + k, -1]
            gain += total**2
            for m in range(k + 1, n_moving + 1):
                total -= factor[t + k, t + m] * step[m]
            step[k] = total / factor[t + k, t + k] if factor[t + k, t + k] > 0 else 0.0
            largest = max(largest, abs(step[k]))
        # No fit need be finer than the noise, or than the peak's unlikeness.
        precision = 0.05 * noise + 0.1 * math.sqrt(
            max(factor[-1, -1] ** 2 - 2 * (factor[0, 0] * noise) ** 2, 0)
        )
        if (
            gain < precision**2
            or largest <= 1e-5 * abs(amplitude)
            or iteration == _MAX_STEPS
        ):
            break
        scale = math.copysign(length, amplitude) / max(abs(amplitude), 2 * largest)
        # The other steps count on each shift, so one that a bound stops is left out.
        before = held
        for k in range(3):
            if step[k + 1] and peak[k] == bounds[int(scale * step[k + 1] > 0), k]:
                held |= 1 << k
        if held != before:
            continue
        moved = 0.0
        for k in range(n_moving):
            unit = peak[WIDTH] * (shape.sigma[k] if k < 3 else 1.0)
            new = min(
                max(peak[k] + scale * step[k + 1] * unit, bounds[0, k]), bounds[1, k]
            )
            moved, peak[k] = max(moved, abs(new - peak[k]) / unit), new
        change, length = change + moved * abs(factor[t, -1]), length * 0.9
        if moved == 0:
            break
    return change * (change > 2 * precision + 1e-5 * abs(factor[t, -1])), factor
