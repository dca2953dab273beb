"""A peak at any position and width: its values, its derivatives, and drawing it.

Arrays have three axes here; a signal or an image leaves the first ones at length 1.
A peak is a vector of parameters, indexed by the names below.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from skshape._kernels.jit import inline, jit

AMPLITUDE, POSITION, LOG_WIDTH, WINGS, TAIL, KIND = 0, 1, 4, 7, 8, 9
N_FITTED = 9

_HALF_HEIGHT = 2 * math.log(2)  # the squared distance at which a Gaussian is 1/2
_FAINTEST = 33.0  # the squared distance at which it is 1e-7, and is no longer drawn


class Shapes(NamedTuple):
    """The templates. A peak's `KIND` is an index into the first axis of each array."""

    first_axis: int
    sigma: NDArray  # (3,): the nominal width
    locations: NDArray  # of the samples on the last axis
    is_gaussian: NDArray  # if not, it is read from its table
    tables: NDArray  # cubic spline coefficients, centred
    density: NDArray  # (kinds, 3): points of the table per sample
    extent: NDArray  # (kinds, 3): samples to either side that the table covers
    rise: NDArray  # the level at which a step stays for good


@inline
def _is_plain(peak: NDArray) -> bool:
    return peak[WINGS] == 0 and peak[TAIL] == 0


@inline
def _farthest(ndim: int) -> float:
    """Widths to which wings are drawn: 128 in a signal, and 16 in an image."""
    return 2 * 64 ** (1 / ndim)


@inline
def _flexible(u: float, rest: float, wings: float, tail: float) -> tuple[float, ...]:
    """The Gaussian with wings and a tail, at `u` widths along the last axis.

    It is exp(-g / 2), where g is a Box-Cox transform of power 1 - `wings` of the
    squared distance s = rest + u^2 / (1 + tail u), scaled to keep the half height.
    So `wings` = 1 is a Lorentzian, and below 0 the top is flat. The tail is that of
    the exponential-Gaussian hybrid of Lan and Jorgenson (2001).

    Returns the value and its derivatives by s, u, wings and tail.
    """
    stretch = 1 + tail * u
    if stretch < 1e-6:
        return 0.0, 0.0, 0.0, 0.0, 0.0
    power, base = 1 - wings, 1 + (rest + u * u / stretch) / _HALF_HEIGHT
    log_base, at_half = math.log(base), math.exp(power * math.log(2))
    raised, norm = math.exp(power * log_base), 1 / (at_half - 1)
    g = _HALF_HEIGHT * (raised - 1) * norm
    value = math.exp(-g / 2)
    by_s = -value / 2 * power * raised / base * norm
    by_power = (_HALF_HEIGHT * raised * log_base - g * at_half * math.log(2)) * norm
    slope = by_s * u / stretch**2
    return value, by_s, slope * (1 + stretch), value / 2 * by_power, -slope * u * u


@inline
def _spline(at: float, length: int, tap: int) -> tuple[int, float, float]:
    """Index, weight and slope of one of the four taps of a cubic B-spline."""
    if length == 1:
        return 0, 1.0, 0.0
    index = math.floor(at) - 1 + tap
    t = at - index
    outer, inner = 2 - abs(t), max(1 - abs(t), 0.0)
    slope = math.copysign(1.0, t) * (2 * inner**2 - outer**2 / 2)
    return min(max(index, 0), length - 1), (outer**3 - 4 * inner**3) / 6, slope


@inline
def _tabled(table: NDArray, x: float, y: float, z: float) -> tuple[float, ...]:
    """The table's value and gradient, at an offset from its centre."""
    n0, n1, n2 = table.shape
    value = by_x = by_y = by_z = 0.0
    for a in range(min(n0, 4)):
        i, wi, si = _spline(x + n0 // 2, n0, a)
        for b in range(min(n1, 4)):
            j, wj, sj = _spline(y + n1 // 2, n1, b)
            along = slope = 0.0
            for c in range(4):
                k, wk, sk = _spline(z + n2 // 2, n2, c)
                along += wk * table[i, j, k]
                slope += sk * table[i, j, k]
            value += wi * wj * along
            by_x += si * wj * along
            by_y += wi * sj * along
            by_z += wi * wj * slope
    return value, by_x, by_y, by_z


@jit
def evaluate(
    shapes: Shapes, peak: NDArray, box: NDArray, rows: NDArray, derivatives: bool
) -> None:
    """The peak of height 1 on the box's samples, in `rows[0]`.

    With `derivatives`, row p is the derivative of that by parameter p. A plain
    Gaussian is a product over the axes, so it costs an exponential for each line of
    samples, not for each sample.
    """
    kind, first = int(peak[KIND]), shapes.first_axis
    n0, n1, n2 = box[3] - box[0], box[4] - box[1], box[5] - box[2]
    lines = np.empty((2, 3, max(n0, n1, n2)))
    u, bell = lines[0], lines[1]  # the distance in widths, and its Gaussian
    is_plain = shapes.is_gaussian[kind] and _is_plain(peak)
    per = (
        math.exp(-peak[LOG_WIDTH]) / shapes.sigma[0],
        math.exp(-peak[LOG_WIDTH + 1]) / shapes.sigma[1],
        math.exp(-peak[LOG_WIDTH + 2]) / shapes.sigma[2],
    )
    for axis in range(3):
        for i in range(box[3 + axis] - box[axis]):
            at = shapes.locations[box[2] + i] if axis == 2 else box[axis] + i
            u[axis, i] = (at - peak[POSITION + axis]) * per[axis]
            bell[axis, i] = math.exp(-(u[axis, i] ** 2) / 2) if is_plain else 0.0
    table = shapes.tables[kind]
    f0 = shapes.density[kind, 0] * shapes.sigma[0]
    f1 = shapes.density[kind, 1] * shapes.sigma[1]
    f2 = shapes.density[kind, 2] * shapes.sigma[2]
    for i in range(n0):
        for j in range(n1):
            start, x, y = (i * n1 + j) * n2, u[0, i], u[1, j]
            line = bell[0, i] * bell[1, j]
            for k in range(n2):
                z, at = u[2, k], np.uint64(start + k)
                if is_plain:
                    value = line * bell[2, k]
                    dx, dy, dz = -x * value, -y * value, -z * value
                elif shapes.is_gaussian[kind]:
                    value, by_s, dz, by_wings, by_tail = _flexible(
                        z, x * x + y * y, peak[WINGS], peak[TAIL]
                    )
                    dx, dy = 2 * x * by_s, 2 * y * by_s
                    if derivatives:
                        rows[WINGS, at], rows[TAIL, at] = by_wings, by_tail
                else:
                    value, dx, dy, dz = _tabled(table, x * f0, y * f1, z * f2)
                    dx, dy, dz = dx * f0, dy * f1, dz * f2
                rows[0, at] = value
                if derivatives:
                    rows[POSITION + 2, at] = -dz * per[2]
                    rows[LOG_WIDTH + 2, at] = -dz * z
                    if first < 2:
                        rows[POSITION + 1, at] = -dy * per[1]
                        rows[LOG_WIDTH + 1, at] = -dy * y
                    if first < 1:
                        rows[POSITION, at] = -dx * per[0]
                        rows[LOG_WIDTH, at] = -dx * x


@jit
def footprint(shapes: Shapes, peak: NDArray) -> tuple[NDArray, float]:
    """The box in which the peak is drawn, and the level at which its wings are cut."""
    kind, box = int(peak[KIND]), np.zeros(6, np.int64)
    reach, cut, tail = math.sqrt(_FAINTEST), 0.0, 0.0
    if not _is_plain(peak):
        power = 1 - peak[WINGS]
        base = math.log(1 + _FAINTEST / _HALF_HEIGHT * (2**power - 1)) / power
        most = _farthest(3 - shapes.first_axis)
        reach = min(math.sqrt(_HALF_HEIGHT * (math.exp(base) - 1)), most)
        tail = abs(peak[TAIL]) * reach**2 / 2
        reach = min(tail + math.sqrt(tail**2 + reach**2), most)
        side = math.copysign(reach, peak[TAIL])
        cut = _flexible(side, 0.0, peak[WINGS], peak[TAIL])[0]
    for axis in range(3):
        half = shapes.extent[kind, axis]
        if shapes.is_gaussian[kind] and axis >= shapes.first_axis:
            half = reach * shapes.sigma[axis]
        half *= math.exp(peak[LOG_WIDTH + axis])
        box[axis] = math.ceil(peak[POSITION + axis] - half)
        box[3 + axis] = math.floor(peak[POSITION + axis] + half) + 1
    return box, cut


@jit
def draw(canvas: NDArray, shapes: Shapes, peaks: NDArray, factor: float) -> None:
    """Add `factor` times each peak to the canvas."""
    for peak in peaks:
        box, cut = footprint(shapes, peak)
        for axis in range(3):
            box[axis] = min(max(box[axis], 0), canvas.shape[axis])
            box[3 + axis] = min(max(box[3 + axis], box[axis]), canvas.shape[axis])
        n0, n1, n2 = box[3] - box[0], box[4] - box[1], box[5] - box[2]
        values, height = np.empty((1, n0 * n1 * n2)), factor * peak[AMPLITUDE]
        evaluate(shapes, peak, box, values, factor == 0)
        for i in range(n0):
            for j in range(n1):
                line = canvas[box[0] + i, box[1] + j, box[2] : box[5]]
                source = values[0, (i * n1 + j) * n2 :]
                for k in range(n2):
                    value = max(source[k] - cut, 0.0) if cut else source[k]
                    line[k] += height * value
        if shapes.rise[int(peak[KIND])]:
            line = canvas[0, 0, box[5] :]
            for k in range(len(line)):
                line[k] += height * shapes.rise[int(peak[KIND])]


@jit
def project(
    shapes: Shapes, peaks: NDArray, kernel: NDArray, at: NDArray, size: NDArray
) -> NDArray:
    """The response to each peak of height 1, of a kernel centred on its row of `at`.

    Samples beyond data of this `size` are left out. A step is 0 or its rise outside
    its footprint, so the kernel's whole box is used.
    """
    out, box = np.empty(len(peaks)), np.empty(6, np.int64)
    values = np.empty((1, kernel.size))
    for p in range(len(peaks)):
        for axis in range(3):
            half = kernel.shape[axis] // 2
            box[axis] = max(at[p, axis] - half, 0)
            box[3 + axis] = min(at[p, axis] + half + 1, size[axis])
        evaluate(shapes, peaks[p], box, values, p < 0)
        total, n = 0.0, 0
        for i in range(box[0], box[3]):
            for j in range(box[1], box[4]):
                line = kernel[
                    i - at[p, 0] + kernel.shape[0] // 2,
                    j - at[p, 1] + kernel.shape[1] // 2,
                    box[2] - at[p, 2] + kernel.shape[2] // 2 :,
                ]
                source = values[0, n:]
                for k in range(box[5] - box[2]):
                    total += line[k] * source[k]
                n += box[5] - box[2]
        out[p] = total
    return out


@jit
def integrate(forms: NDArray, ndim: int) -> NDArray:
    """For rows of wings and tail: the integral over a Gaussian's, and its slopes."""
    out, points = np.zeros((len(forms), 3)), 400
    for p in range(len(forms)):
        plain = 0.0
        for i in range(points):  # closer together toward the middle
            t = (2 * i + 1) / points - 1
            u = _farthest(ndim) * t**3
            weight = t * t * abs(u) ** (ndim - 1)
            value, _, _, by_wings, by_tail = _flexible(u, 0.0, forms[p, 0], forms[p, 1])
            out[p, 0] += weight * value
            out[p, 1] += weight * by_wings
            out[p, 2] += weight * by_tail
            plain += weight * math.exp(-u * u / 2)
        for k in range(3):
            out[p, k] /= plain
    return out


@jit
def smooth_at(
    data: NDArray, weights: NDArray, points: NDArray, widths: NDArray, square: bool
) -> NDArray:
    """The mean of the data, or their squares, under a Gaussian at each point."""
    out, box = np.empty(len(points)), np.empty(6, np.int64)
    bell = np.empty((3, max(data.shape)))
    for p in range(len(points)):
        for axis in range(3):
            at, width = points[p, axis], widths[p, axis]
            box[axis] = max(math.ceil(at - 3 * width), 0)
            box[3 + axis] = min(math.floor(at + 3 * width) + 1, data.shape[axis])
            for i in range(box[axis], box[3 + axis]):
                bell[axis, i] = math.exp(-(((i - at) / width) ** 2) / 2)
        total = mass = 0.0
        for i in range(box[0], box[3]):
            for j in range(box[1], box[4]):
                for k in range(box[2], box[5]):
                    weight = bell[0, i] * bell[1, j] * bell[2, k]
                    weight *= weights[i, j, k] if weights.size else 1.0
                    total += weight * data[i, j, k] * (data[i, j, k] if square else 1.0)
                    mass += weight
        out[p] = total / mass
    return out
