"""A peak's values, and their derivatives by its parameters, at any points."""

import math
from typing import Any, NamedTuple

from numpy.typing import NDArray

from skshape._kernels.elementary import exp_minus, log
from skshape._kernels.jit import inline, part

# The rows of `evaluate`: the form, and its derivatives. Three axes follow each other.
VALUE, BY_POSITION, BY_LOG_WIDTH, BY_WINGS, BY_TAIL, N_ROWS = 0, 1, 4, 7, 8, 9

_HALF_HEIGHT = 2 * math.log(2)  # the squared distance at which a Gaussian is 1/2
_VANISHED = 66.0  # that at which it is 1e-14


class Forms(NamedTuple):
    """The templates. A peak's `kind` is an index into the first axis of each array."""

    first_axis: int  # that the data have
    is_gaussian: NDArray  # if not, it is read from its table
    tables: NDArray  # cubic spline coefficients, centred
    density: NDArray  # (kinds, 3): points of the table in a width
    extent: NDArray  # (kinds, 3): widths to either side that the table covers
    rise: NDArray  # the level at which a step stays for good
    area: NDArray  # at widths of 1; NaN for a step


@part
def evaluate(forms: Forms, peak: Any, points: NDArray, n: int, rows: NDArray) -> None:
    """Write the peak of height 1 at `n` points, and its derivatives, into `rows`."""
    first, kind = forms.first_axis, peak["kind"]
    offsets, squares = rows[BY_LOG_WIDTH:], rows[BY_TAIL]
    for m in range(n):
        squares[m] = 0
    for axis in range(first, 3):
        center, per_sample = peak["position"][axis], 1 / peak["widths"][axis]
        for m in range(n):
            offsets[axis, m] = (points[axis, m] - center) * per_sample
            squares[m] += offsets[axis, m] * offsets[axis, m]

    falls = rows[BY_POSITION + 2]  # minus the slope along each axis, over the offset
    if not forms.is_gaussian[kind]:
        _from_table(forms.tables[kind], forms.density[kind], first, n, rows)
        for axis in range(first, 3):
            for m in range(n):
                offsets[axis, m] *= rows[BY_POSITION + axis, m]
                rows[BY_POSITION + axis, m] /= peak["widths"][axis]
        return
    if peak["wings"] == 0 and peak["tail"] == 0:
        for m in range(n):
            rows[VALUE, m] = falls[m] = exp_minus(squares[m] / 2)
    else:
        _with_wings(peak["wings"], peak["tail"], n, rows)
    for axis in range(first, 3):
        per_sample = 1 / peak["widths"][axis]
        for m in range(n):
            fall = falls[m] * offsets[axis, m]
            offsets[axis, m] *= fall
            rows[BY_POSITION + axis, m] = fall * per_sample


@inline
def _with_wings(wings: float, tail: float, n: int, rows: NDArray) -> None:
    """The Gaussian with wings and, in a signal, a tail.

    It is exp(-g / 2), where g is a Box-Cox transform of power 1 - `wings` of the
    squared distance s = u^2 / (1 + tail u), scaled to keep the half height. So `wings`
    = 1 is a Lorentzian, and below 0 the top is flat. The tail is that of the
    exponential-Gaussian hybrid of Lan and Jorgenson (2001).
    """
    power = 1 - wings
    at_half = 2.0**power
    norm = 1 / (at_half - 1)
    for m in range(n):
        u = rows[BY_LOG_WIDTH + 2, m]
        stretch = 1 + tail * u
        shrink = 1 / stretch if stretch > 1e-9 else 1e9
        s = rows[BY_TAIL, m] * shrink
        base = 1 + s / _HALF_HEIGHT
        log_base = log(base)
        raised = 1 / exp_minus(power * log_base)
        g = _HALF_HEIGHT * (raised - 1) * norm
        value = exp_minus(g / 2) if g < _VANISHED else 0.0
        fall = value * power * raised / base * norm * shrink
        by_power = _HALF_HEIGHT * raised * log_base - g * at_half * math.log(2)
        rows[VALUE, m], rows[BY_POSITION + 2, m] = value, fall * (1 + shrink) / 2
        rows[BY_WINGS, m], rows[BY_TAIL, m] = (
            value * by_power * norm / 2,
            fall * s * u / 2,
        )


@inline
def _from_table(
    table: NDArray, density: NDArray, first: int, n: int, rows: NDArray
) -> None:
    """Write a cubic B-spline's values, and minus its slopes by the offsets."""
    n0, n1, n2 = table.shape
    for m in range(n):
        x = rows[BY_LOG_WIDTH, m] * density[0] if first < 1 else 0.0
        y = rows[BY_LOG_WIDTH + 1, m] * density[1] if first < 2 else 0.0
        z = rows[BY_LOG_WIDTH + 2, m] * density[2]
        value = by_x = by_y = by_z = 0.0
        for a in range(min(n0, 4)):
            i, wi, si = _spline(x, n0, a)
            for b in range(min(n1, 4)):
                j, wj, sj = _spline(y, n1, b)
                along = slope = 0.0
                for c in range(4):
                    k, wk, sk = _spline(z, n2, c)
                    along += wk * table[i, j, k]
                    slope += sk * table[i, j, k]
                value += wi * wj * along
                by_x -= si * wj * along
                by_y -= wi * sj * along
                by_z -= wi * wj * slope
        rows[VALUE, m], rows[BY_POSITION, m] = value, by_x * density[0]
        rows[BY_POSITION + 1, m] = by_y * density[1]
        rows[BY_POSITION + 2, m] = by_z * density[2]


@inline
def _spline(offset: float, length: int, tap: int) -> tuple[int, float, float]:
    """Index, weight and slope of one of four taps, at an offset from the middle."""
    if length == 1:
        return 0, 1.0, 0.0
    index = math.floor(offset) - 1 + tap
    t = offset - index
    outer, inner = 2 - abs(t), max(1 - abs(t), 0.0)
    weight = (outer * outer * outer - 4 * inner * inner * inner) / 6
    slope = math.copysign(1.0, t) * (2 * inner * inner - outer * outer / 2)
    return min(max(index + length // 2, 0), length - 1), weight, slope


@inline
def height_at(wings: float, distance: float) -> float:
    """That of a form without a tail, so many widths from its centre."""
    power = 1 - wings
    raised = (1 + distance * distance / _HALF_HEIGHT) ** power
    return math.exp(-_HALF_HEIGHT * (raised - 1) / (2.0**power - 1) / 2)


@inline
def reach_of(wings: float, tail: float, height: float) -> float:
    """The widths from its centre at which a form's longer side has this height."""
    squared, power = -2 * math.log(height), 1 - wings
    if wings:
        log_base = math.log(1 + squared / _HALF_HEIGHT * (2.0**power - 1)) / power
        squared = _HALF_HEIGHT * (math.exp(log_base) - 1)
    half = abs(tail) * squared / 2
    return half + math.sqrt(half * half + squared)
