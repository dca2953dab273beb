"""The normal equations of a group of peaks, and the step that they give."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from skshape._kernels.algebra import eliminate, solve
from skshape._kernels.jit import inline, part
from skshape._kernels.peaks import (
    AMPLITUDE,
    LOG_WIDTH,
    POSITION,
    TAIL,
    WINGS,
    is_on_used_axis,
)
from skshape._kernels.short_rows import dot
from skshape._kernels.window import Window

LONGEST_STEP, LONGEST_WINGS_STEP = 0.5, 1.0
"""In ln(width) or the tail, and in the wings. A position moves a width at the most."""

# Parameters that share their line on the last axis stand together.
_ON_AXES = [first + axis for axis in range(3) for first in (POSITION, LOG_WIDTH)]
_ORDER = np.array([AMPLITUDE, *_ON_AXES, WINGS, TAIL])


class Priors(NamedTuple):
    """What each of a peak's parameters may be."""

    lower: NDArray
    upper: NDArray
    precision: NDArray  # of its normal prior
    is_free: NDArray  # whether it is fitted


class Group(NamedTuple):
    """Peaks that are fitted together."""

    peaks: NDArray
    centers: NDArray  # the means of their priors
    free: NDArray  # for each unknown: its peak, and which parameter it is
    box: NDArray  # of their window


class System(NamedTuple):
    """The normal equations at the best parameters so far."""

    free: NDArray  # room for a group's
    best: NDArray
    normal: NDArray
    gradient: NDArray
    cholesky: NDArray  # of the normal matrix, at the last damping
    change: NDArray


def make_system(n: int) -> System:
    """For up to n unknowns."""
    vectors, matrices = np.empty((3, n)), np.empty((2, n, n))
    free = np.empty((n, 2), np.int64)
    return System(free, vectors[0], matrices[0], vectors[1], matrices[1], vectors[2])


@part
def list_free(peaks: NDArray, priors: Priors, first_axis: int, free: NDArray) -> int:
    """List the unknowns, and count them. Wings or a tail of 0 stay so."""
    count = 0
    for p in range(len(peaks)):
        for q in _ORDER:
            is_used = peaks[p, q] != 0 if q >= WINGS else is_on_used_axis(q, first_axis)
            if q == AMPLITUDE or (is_used and priors.is_free[q]):
                free[count, 0], free[count, 1] = p, q
                count += 1
    return count


@part
def reduce_to_residual(group: Group, window: Window, gram: NDArray) -> float:
    """Project the terms out, and turn the target's column into the residual's.

    That is done once to each filling of `gram`. Returns chi-square.
    """
    peaks, free = group.peaks, group.free
    target_row, first = window.n_terms, window.n_terms + 1
    eliminate(gram, first, first + len(free), target_row, window.n_orthogonal)
    total = gram[target_row, target_row]
    for i in range(len(free)):
        with_target = gram[first + i, target_row]
        for j in range(len(free)):
            if free[j, 1] == AMPLITUDE:
                with_peak = gram[first + max(i, j), first + min(i, j)]
                gram[first + i, target_row] -= peaks[free[j, 0], AMPLITUDE] * with_peak
        if free[i, 1] == AMPLITUDE:
            amplitude = peaks[free[i, 0], AMPLITUDE]
            total -= amplitude * (with_target + gram[first + i, target_row])
    return total * window.precision


@part
def cost_of_priors(group: Group, priors: Priors) -> float:
    """What they add to chi-square."""
    peaks, centers, free, _ = group
    total = 0.0
    for i in range(len(free)):
        p, q = free[i, 0], free[i, 1]
        total += priors.precision[q] * (peaks[p, q] - centers[p, q]) ** 2
    return total


@part
def keep_as_best(
    group: Group,
    priors: Priors,
    misfit: float,
    window: Window,
    gram: NDArray,
    system: System,
) -> None:
    """Keep these parameters as the best, with their normal matrix and gradient."""
    peaks, centers, free, _ = group
    target_row, first = window.n_terms, window.n_terms + 1
    # The columns are for a height of 1. Their scales borrow the change's room.
    scales = system.change
    for i in range(len(free)):
        p, q = free[i, 0], free[i, 1]
        scale = 1.0 if q == AMPLITUDE else peaks[p, AMPLITUDE]
        precision = misfit * priors.precision[q]
        gradient = scale * window.precision * gram[first + i, target_row]
        gradient -= precision * (peaks[p, q] - centers[p, q])
        # A parameter that presses on its bound stays there, and moves no other.
        low, high = _bounds(q, priors, group.box)
        is_held = peaks[p, q] == (high if gradient > 0 else low)
        scales[i] = 0.0 if is_held else scale
        for j in range(i):
            product = scales[i] * scales[j] * gram[first + i, first + j]
            system.normal[i, j] = window.precision * product
        own = window.precision * scale**2 * gram[first + i, first + i]
        system.normal[i, i] = own + precision
        system.gradient[i], system.best[i] = 0.0 if is_held else gradient, peaks[p, q]


@part
def solve_step(system: System, n: int, damping: float) -> float:
    """Find `system.change`. Returns the fall in chi-square that it promises."""
    for i in range(n):
        for j in range(i):
            system.cholesky[i, j] = system.normal[i, j]
        system.cholesky[i, i] = system.normal[i, i] * (1 + damping)
        system.change[i] = system.gradient[i]
    eliminate(system.cholesky, 0, n, n, 0)
    solve(system.cholesky, 0, system.change[:n])
    return dot(system.gradient, system.change, n)


@part
def take_step(
    group: Group,
    priors: Priors,
    sigma: NDArray,
    system: System,
) -> None:
    """Move the peaks from the best by the change, as far as they may go."""
    peaks, free = group.peaks, group.free
    for i in range(len(free)):
        p, q = free[i, 0], free[i, 1]
        (low, high), most = _bounds(q, priors, group.box), LONGEST_STEP
        if q == AMPLITUDE:
            most = np.inf
        elif q == WINGS:
            most = LONGEST_WINGS_STEP
        elif q < LOG_WIDTH:
            axis = q - POSITION
            most = sigma[axis] * math.exp(peaks[p, LOG_WIDTH + axis])
        change = min(max(system.change[i], -most), most)
        peaks[p, q] = min(max(system.best[i] + change, low), high)


@inline
def _bounds(parameter: int, priors: Priors, box: NDArray) -> tuple[float, float]:
    """A position stays within its window."""
    if POSITION <= parameter < LOG_WIDTH:
        return box[parameter - POSITION] - 0.5, box[3 + parameter - POSITION] - 0.5
    return priors.lower[parameter], priors.upper[parameter]


@part
def write_covariance(free: NDArray, system: System, covariance: NDArray) -> None:
    """Each peak's block of the normal matrix's inverse."""
    n = len(free)
    solve_step(system, n, 0.0)
    column = system.change[:n]
    for i in range(n):
        for j in range(n):
            column[j] = 1.0 if j == i else 0.0
        solve(system.cholesky, 0, column)
        for j in range(n):
            if free[j, 0] == free[i, 0]:
                covariance[free[i, 0], free[i, 1], free[j, 1]] = column[j]
