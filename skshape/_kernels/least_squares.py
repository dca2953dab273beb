"""Generalised least squares of a few peaks in a window, by Levenberg and Marquardt.

The window's terms are linear, so they are projected out, and only the peaks' parameters
are iterated. All that a step needs are the inner products of its columns: the terms,
the data, and the peaks' derivatives. For plain Gaussians on even samples those come
from lines, as in `products`. For all else they are summed over the window.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from skshape._kernels import products
from skshape._kernels.canvas import Scratch, add_peaks, make_scratch
from skshape._kernels.fit_report import N_REPORTED, report_on
from skshape._kernels.jit import inline, jit_in_place, merged_part, part
from skshape._kernels.normal_equations import (
    Group,
    Priors,
    System,
    cost_of_priors,
    keep_as_best,
    list_free,
    make_system,
    reduce_to_residual,
    solve_step,
    take_step,
    write_covariance,
)
from skshape._kernels.peaks import (
    AMPLITUDE,
    LINES_OF_A_PEAK,
    N_FITTED,
    Shapes,
    evaluate,
    gaussian_lines,
    is_product,
    line_of,
    size_of,
)
from skshape._kernels.short_rows import add_multiple, dot
from skshape._kernels.window import (
    Setting,
    Window,
    Work,
    eliminate_target,
    make_work,
    open_window,
    with_terms,
)

MOST_STEPS = 15
"""Most fits take two to five. A peak that is still moving is fitted again later."""

CONVERGED = 0.02
"""The fall in chi-square that one more step must promise: a seventh of an error."""

WHITE_EXCESS = 0.5
"""Noise with no more power than this beyond its white part is fitted as white."""

FIRST_DAMPING, LEAST_AFTER_FAILURE, MOST_DAMPING = 1e-4, 1e-2, 1e4
"""Of the normal matrix's diagonal. Beyond the most, a step is too short to matter."""

RELAX, STIFFEN = 5, 10
"""The factors by which the damping falls after a good step, and rises after a bad."""


class Problem(NamedTuple):
    """What all the fits in one array share."""

    weights: NDArray  # of the samples; empty if all are 1
    powers: NDArray  # (terms, 3): exponents of the background's monomials
    step: float  # between frequencies from 0, in radians per sigma
    excess: NDArray  # the noise's power there over its white part, less 1
    priors: Priors


class Groups(NamedTuple):
    """Group g has a box, a white noise level, and rows from starts[g] to the next."""

    boxes: NDArray
    levels: NDArray
    old: NDArray  # the peaks that are off the residual at present
    old_starts: NDArray
    new: NDArray  # those to fit in their place
    new_starts: NDArray
    centers: NDArray  # the means of the new ones' priors


def fit_groups(
    residual: NDArray,
    problem: Problem,
    shapes: Shapes,
    groups: Groups,
    *,
    iterate: bool,
    update: bool,
) -> tuple[NDArray, NDArray]:
    """Fit each group's new peaks, in place, to the residual plus its old ones.

    With `update`, the residual follows each fit. Returns each new peak's report, whose
    columns are named in `fit_report`, and its covariance. Without `iterate`, the peaks
    stay as they are, and have no covariance.
    """
    report = np.zeros((len(groups.new), N_REPORTED))
    covariance = np.zeros((len(groups.new), N_FITTED, N_FITTED))
    most_peaks = int(np.diff(groups.new_starts).max())
    n_unknowns, n_lines = most_peaks * N_FITTED, most_peaks * LINES_OF_A_PEAK
    sizes = groups.boxes[:, 3:] - groups.boxes[:, :3]
    work = make_work(sizes, len(problem.powers), n_unknowns, n_lines)
    limit = problem.step * np.count_nonzero(problem.excess > WHITE_EXCESS)
    setting = Setting(
        problem.weights, problem.powers, problem.excess, problem.step, limit
    )
    _fit_groups(
        residual, setting, problem.priors, shapes, groups, iterate, update,
        work, make_system(n_unknowns), make_scratch(residual.shape), report, covariance,
    )  # fmt: skip
    return report, covariance


@jit_in_place
def _fit_groups(
    residual: NDArray,
    setting: Setting,
    priors: Priors,
    shapes: Shapes,
    groups: Groups,
    iterate: bool,
    update: bool,
    work: Work,
    system: System,
    scratch: Scratch,
    report: NDArray,
    covariance: NDArray,
) -> None:
    for g in range(len(groups.boxes)):
        box, level = groups.boxes[g], groups.levels[g]
        old = groups.old[groups.old_starts[g] : groups.old_starts[g + 1]]
        own = slice(groups.new_starts[g], groups.new_starts[g + 1])
        peaks, prior_cost = groups.new[own], 0.0

        window = open_window(residual, setting, shapes, box, level, work)
        _add_to_target(shapes, old, 1.0, box, work, scratch.lines)
        if iterate:
            free = system.free[
                : list_free(peaks, priors, shapes.first_axis, system.free)
            ]
            group = Group(peaks, groups.centers[own], free, box)
            prior_cost = _iterate(
                shapes, priors, group, box, window, work, system, scratch.lines
            )
            write_covariance(free, system, covariance[own])
        _add_to_target(shapes, peaks, -1.0, box, work, scratch.lines)
        report_on(peaks[:, AMPLITUDE], prior_cost, window, work, report[own])
        if update:
            add_peaks(residual, shapes, old, 1.0, scratch)
            add_peaks(residual, shapes, peaks, -1.0, scratch)


@part
def _add_to_target(
    shapes: Shapes,
    peaks: NDArray,
    factor: float,
    box: NDArray,
    work: Work,
    lines: NDArray,
) -> None:
    """Add `factor` times the peaks. `work.rows` is left with the shape of each."""
    n0, n1, n2 = size_of(box)
    for p in range(len(peaks)):
        evaluate(shapes, peaks[p], box, lines, work.rows[p : p + 1])
        add_multiple(
            work.target, factor * peaks[p, AMPLITUDE], work.rows[p], n0 * n1 * n2
        )


@merged_part
def _iterate(
    shapes: Shapes,
    priors: Priors,
    group: Group,
    box: NDArray,
    window: Window,
    work: Work,
    system: System,
    lines: NDArray,
) -> float:
    """Move the peaks to the least cost. Returns the priors' part of that."""
    peaks, free = group.peaks, group.free
    eliminate_target(window, work)
    is_separable = window.is_even and _are_products(shapes, peaks)
    cost, misfit, prior_cost, damping = np.inf, 1.0, 0.0, FIRST_DAMPING
    for step in range(MOST_STEPS + 1):
        if is_separable:
            _gram_from_lines(shapes, peaks, free, box, window, work)
        else:
            _gram_from_samples(shapes, peaks, free, box, window, work, lines)
        chi2, of_priors = (
            reduce_to_residual(group, window, work.gram),
            cost_of_priors(group, priors),
        )
        if step == 0 or chi2 + misfit * of_priors <= cost:
            misfit = max(
                chi2 / window.n_samples, 1.0
            )  # the priors count more if it is poor
            prior_cost, damping = misfit * of_priors, damping / RELAX
            cost = chi2 + prior_cost
            keep_as_best(group, priors, misfit, window, work.gram, system)
            if solve_step(system, len(free), 0.0) < CONVERGED * misfit:
                break
        else:
            damping = max(damping * STIFFEN, LEAST_AFTER_FAILURE)
            if damping > MOST_DAMPING:
                break
        solve_step(system, len(free), damping)
        take_step(group, priors, shapes.sigma, system)
    for i in range(len(free)):
        peaks[free[i, 0], free[i, 1]] = system.best[i]
    return prior_cost


@inline
def _are_products(shapes: Shapes, peaks: NDArray) -> bool:
    for p in range(len(peaks)):  # noqa: SIM110, as numba has no `all`
        if not is_product(shapes, peaks[p]):
            return False
    return True


@part
def _gram_from_lines(
    shapes: Shapes,
    peaks: NDArray,
    free: NDArray,
    box: NDArray,
    window: Window,
    work: Work,
) -> None:
    """The unknowns' rows of `work.gram`, for plain Gaussians on even samples."""
    target_row, lines = window.n_terms, work.lines
    factors = work.factors[: target_row + 1 + len(free)]
    for i in range(len(free)):
        p, q = free[i, 0], free[i, 1]
        start = window.n_lines + LINES_OF_A_PEAK * p
        if q == AMPLITUDE:  # each peak's first unknown
            gaussian_lines(shapes, peaks[p], box, lines[start:])
        for axis in range(3):
            is_used = axis >= shapes.first_axis
            factors[target_row + 1 + i, axis] = (
                start + line_of(q, axis) if is_used else 0
            )
    for axis in range(3):  # the target is no product: its column is written below
        factors[target_row, axis] = 0
    size, gram = window.size, work.gram
    products.with_each_other(lines, factors, size, target_row + 1, work.of_lines, gram)
    own = factors[target_row + 1 :]
    products.with_values(lines, own, size, work.target, work.plane, work.vector)
    for i in range(len(free)):
        gram[target_row + 1 + i, target_row] = work.vector[i]


@part
def _gram_from_samples(
    shapes: Shapes,
    peaks: NDArray,
    free: NDArray,
    box: NDArray,
    window: Window,
    work: Work,
    lines: NDArray,
) -> None:
    """The same for any peaks and weights. `work.rows` gets the peaks' derivatives."""
    target_row, n, rows = window.n_terms, window.n_samples, work.rows
    for i in range(len(free)):
        p, q = free[i, 0], free[i, 1]
        if q == AMPLITUDE:  # each peak's first unknown
            evaluate(shapes, peaks[p], box, lines, rows[p * N_FITTED :])
        out = work.gram[target_row + 1 + i]
        with_terms(rows[p * N_FITTED + q], window, work, out)
        out[target_row] = dot(work.weighted, work.target, n)
        for j in range(i + 1):
            other = rows[free[j, 0] * N_FITTED + free[j, 1]]
            out[target_row + 1 + j] = dot(work.weighted, other, n)
