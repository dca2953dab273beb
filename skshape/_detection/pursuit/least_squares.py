"""Generalised least squares of a few peaks in a window, by Levenberg and Marquardt.

The window's terms are linear, so they are projected out, and only the peaks' parameters
are iterated. An unknown is a peak and one of the rows of `forms.evaluate`.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skshape._detection.forms import (
    BY_LOG_WIDTH,
    BY_POSITION,
    BY_TAIL,
    BY_WINGS,
    N_ROWS,
    VALUE,
    Forms,
    evaluate,
)
from skshape._detection.pursuit.short_rows import add_multiple, dot
from skshape._detection.pursuit.window import (
    BEST,
    CHANGE,
    GRADIENT,
    HIGH,
    LONGEST,
    LOW,
    MEAN,
    NOW,
    PRECISION,
    Room,
    Setting,
    Window,
)
from skshape._kernels.jit import inline, part

POSITION_PRIOR = 1.0
"""The spread, in widths, of a position about its start. It keeps a given peak in its
place in a frame where it is dark."""

WIDTH_PRIOR = 0.5
"""The spread of ln(width) about its start: `sigma` is meant to within a factor of
two."""

FORM_PRIOR = 1.0
"""The spread of wings and tail about 0, which is about their whole range."""

FLATTEST = -8.0
"""The least wings, which make a top that is nearly square."""

MOST_WINGS = (0.5, 0.6, 0.99)
"""In a volume, an image and a signal. A line may be nearly a Lorentzian, but a spot
with such wings would hold no end of light."""

WINGS_BESIDE_TAIL = 0.01
"""A tail lowers those by its own size, down to this: together they would never end."""

TAIL_RANGE = (-2.0, 2.0)
"""At 2, a peak rises within half a width and falls over several."""

LONGEST_STEP, LONGEST_WINGS_STEP = 0.5, 1.0
"""In ln(width) or the tail, and in the wings. A position moves a width at the most."""

LAST_STEP = 1.0
"""A step that promises to lower chi-square by less is taken on trust, and is the
last."""

FIRST_DAMPING, LEAST_AFTER_FAILURE, MOST_DAMPING = 1e-4, 1e-2, 1e4
"""Of the normal matrix's diagonal. Beyond the most, a step is too short to matter."""

RELAX, STIFFEN = 5, 10
"""The factors by which the damping falls after a good step, and rises after a bad."""


@part
def list_unknowns(
    peaks: NDArray, first_axis: int, setting: Setting, window: Window, room: Room
) -> int:
    """Describe the unknowns, and count them. Without wings there is no tail."""
    count = 0
    for p in range(len(peaks)):
        peak = peaks[p]
        for row in range(N_ROWS):
            axis, fact = (row - 1) % 3, room.facts[count]
            mean, spread, longest = 0.0, FORM_PRIOR, LONGEST_STEP
            if row == VALUE:
                is_free, now, spread = True, peak["amplitude"], np.inf
                low, high, longest = -np.inf, np.inf, np.inf
            elif row < BY_LOG_WIDTH:
                is_free = peak["is_position_free"] and axis >= first_axis
                now, mean = peak["position"][axis], peak["start_position"][axis]
                longest = max(peak["widths"][axis], peak["start_widths"][axis])
                spread = POSITION_PRIOR * longest
                low, high = window.box[axis] - 1.0, window.box[3 + axis] + 0.0
            elif row < BY_WINGS:
                is_free, spread = (
                    peak["is_width_free"] and axis >= first_axis,
                    WIDTH_PRIOR,
                )
                now, mean = (
                    math.log(peak["widths"][axis]),
                    math.log(peak["start_widths"][axis]),
                )
                low, high = (
                    math.log(setting.narrowest[axis]),
                    math.log(setting.widest[axis]),
                )
            elif row == BY_WINGS:
                is_free, now, longest = (
                    peak["wings"] != 0,
                    peak["wings"],
                    LONGEST_WINGS_STEP,
                )
                low, high = FLATTEST, MOST_WINGS[first_axis]
            else:
                is_free, now = peak["wings"] != 0 and first_axis == 2, peak["tail"]
                low, high = TAIL_RANGE
            if is_free:
                room.unknowns[count, 0], room.unknowns[count, 1] = p, row
                fact[NOW], fact[MEAN], fact[PRECISION] = (
                    now,
                    mean,
                    1 / (spread * spread),
                )
                fact[LOW], fact[HIGH], fact[LONGEST] = low, high, longest
                count += 1
    return count


@part
def iterate(
    forms: Forms,
    peaks: NDArray,
    window: Window,
    room: Room,
    n: int,
    n_steps: int,
    price: float,
) -> float:
    """Move the first `n` unknowns to the least cost. Returns that.

    It gives up at once unless the first step promises more than `price`.
    """
    facts = room.facts
    cost = np.inf
    misfit, damping = 1.0, FIRST_DAMPING
    for step in range(n_steps + 1):
        chi2, of_priors = _linearise(forms, peaks, window, room, n), 0.0
        for u in range(n):
            of_priors += facts[u, PRECISION] * (facts[u, NOW] - facts[u, MEAN]) ** 2
        if step == 0 or chi2 + misfit * of_priors <= cost:
            misfit = max(chi2 / window.size, 1.0)  # the priors count more if it is poor
            cost, damping = chi2 + misfit * of_priors, damping / RELAX
            _keep_as_best(window, room, n, misfit)
            promise = _solve(room, n, 0.0)
            if step == n_steps or (step == 0 and promise < price):
                break
            if promise < LAST_STEP * misfit:
                _move(peaks, room, n, 1.0)
                return cost - promise
        else:
            damping = max(damping * STIFFEN, LEAST_AFTER_FAILURE)
            if damping > MOST_DAMPING:
                break
        _solve(room, n, damping)
        _move(peaks, room, n, 1.0)
    _solve(room, n, 0.0)
    _move(peaks, room, n, 0.0)
    return cost


@inline
def _linearise(
    forms: Forms, peaks: NDArray, window: Window, room: Room, n: int
) -> float:
    """Write the columns at the peaks as they are. Returns chi-square."""
    size, columns, rows = window.size, room.columns, room.rows
    residual = columns[n]
    for m in range(size):
        residual[m] = room.target[m]
    for u in range(n):
        peak, row = peaks[room.unknowns[u, 0]], room.unknowns[u, 1]
        if row == VALUE:  # each peak's first unknown
            evaluate(forms, peak, room.points, size, rows)
        if row == BY_WINGS:
            most = MOST_WINGS[forms.first_axis] - abs(peak["tail"])
            room.facts[u, HIGH] = max(most, WINGS_BESIDE_TAIL)
        factor = 1.0 if row == VALUE else peak["amplitude"]
        for m in range(size):
            columns[u, m] = factor * room.scales[m] * rows[row, m]
        if row == VALUE:
            add_multiple(residual, -peak["amplitude"], columns[u], size)
    for u in range(n + 1):
        for t in range(window.n_terms):
            room.overlaps[u, t] = dot(columns[u], room.terms[t], size)
    return _product(window, room, n, n)


@inline
def _product(window: Window, room: Room, u: int, v: int) -> float:
    """The inner product of two columns, once the terms are projected out."""
    whole = dot(room.columns[u], room.columns[v], window.size)
    return whole - dot(room.overlaps[u], room.overlaps[v], window.n_terms)


@inline
def _keep_as_best(window: Window, room: Room, n: int, misfit: float) -> None:
    """Keep the unknowns as they are, with their normal matrix and gradient."""
    for u in range(n):
        fact = room.facts[u]
        precision = misfit * fact[PRECISION]
        gradient = _product(window, room, u, n) - precision * (fact[NOW] - fact[MEAN])
        for v in range(u + 1):
            room.normal[u, v] = _product(window, room, u, v)
        # A parameter that presses on its bound stays there, and moves no other.
        is_held = fact[NOW] >= fact[HIGH] if gradient > 0 else fact[NOW] <= fact[LOW]
        room.normal[u, u] = (room.normal[u, u] + precision) * (1e9 if is_held else 1.0)
        fact[GRADIENT], fact[BEST] = gradient, fact[NOW]


@part
def _solve(room: Room, n: int, damping: float) -> float:
    """Find each unknown's change. Returns the fall in chi-square that they promise."""
    facts, factor = room.facts, room.factor
    for u in range(n):
        for v in range(u):
            total = room.normal[u, v] - dot(factor[u], factor[v], v)
            factor[u, v] = total * factor[v, v]
        pivot = room.normal[u, u] * (1 + 1e-12 + damping) - dot(factor[u], factor[u], u)
        factor[u, u] = 1 / math.sqrt(max(pivot, 1e-30))
    change = factor[n]
    for u in range(n):
        change[u] = facts[u, GRADIENT]
    promise = variance_along(factor, change, n)
    for u in range(n - 1, -1, -1):
        facts[u, CHANGE] = solved = change[u] * factor[u, u]
        add_multiple(change, -solved, factor[u], u)
    return promise


@part
def variance_along(factor: NDArray, gradient: NDArray, n: int) -> float:
    """That of a function of the unknowns with this gradient, which is overwritten."""
    for u in range(n):
        gradient[u] = (gradient[u] - dot(factor[u], gradient, u)) * factor[u, u]
    return dot(gradient, gradient, n)


@part
def _move(peaks: NDArray, room: Room, n: int, share: float) -> None:
    """Move the peaks from the best by a share of the change, as far as they may go."""
    for u in range(n):
        fact = room.facts[u]
        change = min(max(share * fact[CHANGE], -fact[LONGEST]), fact[LONGEST])
        fact[NOW] = fact[BEST]
        if change != 0:
            fact[NOW] = min(max(fact[BEST] + change, fact[LOW]), fact[HIGH])
        _assign(peaks[room.unknowns[u, 0]], room.unknowns[u, 1], fact[NOW])


@inline
def _assign(peak: Any, row: int, value: float) -> None:
    if row == VALUE:
        peak["amplitude"] = value
    elif row < BY_LOG_WIDTH:
        peak["position"][row - BY_POSITION] = value
    elif row < BY_WINGS:
        peak["widths"][row - BY_LOG_WIDTH] = math.exp(value)
    elif row == BY_TAIL:
        peak["tail"] = value
    else:
        peak["wings"] = value
