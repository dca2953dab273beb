"""A peak at any position and width: its values and its derivatives.

Arrays have three axes here; a signal or an image leaves the first ones at length 1.
A peak is a vector of parameters, indexed by the names below.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from skshape._kernels.jit import inline, jit, part
from skshape._kernels.products import Size, spread_out

AMPLITUDE, POSITION, LOG_WIDTH, WINGS, TAIL, KIND = 0, 1, 4, 7, 8, 9
N_FITTED = 9

# A plain Gaussian's lines on each axis: its values, and their two derivatives.
BELL, BY_POSITION, BY_WIDTH = range(3)
LINES_OF_A_PEAK = 3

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


@inline
def size_of(box: NDArray) -> Size:
    """The shape of a box, which is its three starts and its three stops."""
    return box[3] - box[0], box[4] - box[1], box[5] - box[2]


@inline
def is_product(shapes: Shapes, peak: NDArray) -> bool:
    """Whether it is a plain Gaussian, and so the product of a line along each axis."""
    return shapes.is_gaussian[int(peak[KIND])] and peak[WINGS] == 0 and peak[TAIL] == 0


@inline
def line_of(parameter: int, axis: int) -> int:
    """Which line on this axis belongs to a plain Gaussian's slope by a parameter."""
    if parameter == POSITION + axis:
        return BY_POSITION
    return BY_WIDTH if parameter == LOG_WIDTH + axis else BELL


@part
def gaussian_lines(shapes: Shapes, peak: NDArray, box: NDArray, lines: NDArray) -> None:
    """Write a plain Gaussian's lines across the box, as `products` takes them."""
    for axis in range(shapes.first_axis):
        lines[BELL, axis, 0] = 1
    for axis in range(shapes.first_axis, 3):
        per_sample = math.exp(-peak[LOG_WIDTH + axis]) / shapes.sigma[axis]
        for i in range(box[3 + axis] - box[axis]):
            at = shapes.locations[box[2] + i] if axis == 2 else box[axis] + i
            u = (at - peak[POSITION + axis]) * per_sample
            bell = math.exp(-u * u / 2)
            lines[BELL, axis, i] = bell
            lines[BY_POSITION, axis, i] = bell * u * per_sample
            lines[BY_WIDTH, axis, i] = bell * u * u


@part
def evaluate_samples(
    shapes: Shapes, peak: NDArray, box: NDArray, rows: NDArray
) -> None:
    """`evaluate` for any peak, sample by sample."""
    kind, n = int(peak[KIND]), 0
    per_0 = math.exp(-peak[LOG_WIDTH]) / shapes.sigma[0]
    per_1 = math.exp(-peak[LOG_WIDTH + 1]) / shapes.sigma[1]
    per_2 = math.exp(-peak[LOG_WIDTH + 2]) / shapes.sigma[2]
    f0 = shapes.density[kind, 0] * shapes.sigma[0]  # the table's points in a width
    f1 = shapes.density[kind, 1] * shapes.sigma[1]
    f2 = shapes.density[kind, 2] * shapes.sigma[2]
    for i in range(box[0], box[3]):
        for j in range(box[1], box[4]):
            x, y = (i - peak[POSITION]) * per_0, (j - peak[POSITION + 1]) * per_1
            for k in range(box[2], box[5]):
                z = (shapes.locations[k] - peak[POSITION + 2]) * per_2
                if shapes.is_gaussian[kind]:
                    value, by_s, by_z, by_wings, by_tail = _flexible(
                        z, x * x + y * y, peak[WINGS], peak[TAIL]
                    )
                    by_x, by_y = 2 * x * by_s, 2 * y * by_s
                else:
                    value, by_x, by_y, by_z = _tabled(
                        shapes.tables[kind], x * f0, y * f1, z * f2
                    )
                    by_x, by_y, by_z = by_x * f0, by_y * f1, by_z * f2
                    by_wings = by_tail = 0.0
                rows[0, n] = value
                if len(rows) > 1:
                    rows[POSITION, n], rows[LOG_WIDTH, n] = -by_x * per_0, -by_x * x
                    rows[POSITION + 1, n] = -by_y * per_1
                    rows[LOG_WIDTH + 1, n] = -by_y * y
                    rows[POSITION + 2, n] = -by_z * per_2
                    rows[LOG_WIDTH + 2, n] = -by_z * z
                    rows[WINGS, n], rows[TAIL, n] = by_wings, by_tail
                n += 1


@part
def evaluate(
    shapes: Shapes, peak: NDArray, box: NDArray, lines: NDArray, rows: NDArray
) -> None:
    """The peak of height 1 on the box's samples, in `rows[0]`. `lines` is scratch.

    If there are more rows, row p gets the derivative of that by parameter p.
    """
    if not is_product(shapes, peak):
        evaluate_samples(shapes, peak, box, rows)
        return
    gaussian_lines(shapes, peak, box, lines)
    for p in range(min(len(rows), WINGS)):
        if is_on_used_axis(p, shapes.first_axis):
            factor = line_of(p, 0), line_of(p, 1), line_of(p, 2)
            spread_out(lines, factor, size_of(box), rows[p])


@inline
def is_on_used_axis(parameter: int, first_axis: int) -> bool:
    """False for the position and the width along an axis that the data do not have."""
    return not POSITION <= parameter < WINGS or (parameter - POSITION) % 3 >= first_axis


@part
def find_box(shapes: Shapes, peak: NDArray, box: NDArray) -> float:
    """Write the box in which the peak is drawn. Returns where its wings are cut."""
    kind, reach, cut = int(peak[KIND]), math.sqrt(_FAINTEST), 0.0
    if peak[WINGS] != 0 or peak[TAIL] != 0:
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
    return cut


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
