"""Generalised least squares of a few peaks in a window, by Levenberg and Marquardt.

The noise is white, with a weight for each sample, plus cosines across the window whose
variances come from its spectrum. Those cosines and the polynomial background are
linear, so they are projected out once, and only the peaks' parameters are iterated.
A window costs its samples times the number of terms, whatever the data's size.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from skshape._kernels.jit import inline, jit
from skshape._kernels.peaks import (
    AMPLITUDE,
    LOG_WIDTH,
    N_FITTED,
    POSITION,
    WINGS,
    Shapes,
    draw,
    evaluate,
)

# What is reported of each peak.
COST, SNR, SCATTER, EXCESS, ALONG, ACROSS, COUNT, ERROR = range(8)

_MOST_COSINES = 64
_MOST_STEPS = 15
_CONVERGED = 0.02  # fall in chi-square that one more step promises


class Problem(NamedTuple):
    """What all the fits in one array share."""

    weights: NDArray  # of the samples; empty if all are 1
    powers: NDArray  # (terms, 3): exponents of the background's monomials
    step: float  # between frequencies from 0, in radians per sigma
    excess: NDArray  # the noise's power there over its white part, less 1
    lower: NDArray  # bounds of the parameters
    upper: NDArray
    precision: NDArray  # of each parameter's normal prior
    is_free: NDArray  # whether each parameter is fitted


@inline
def _dot(a: NDArray, b: NDArray, n: int) -> float:
    total = 0.0
    for i in range(n):
        total += a[i] * b[i]
    return total


@inline
def _add(a: NDArray, factor: float, b: NDArray, n: int) -> None:
    for i in range(n):
        a[i] += factor * b[i]


@jit
def _background(
    problem: Problem, shapes: Shapes, box: NDArray, root: NDArray, is_even: bool
) -> tuple[NDArray, float]:
    """Rows Q such that the noise's inverse covariance, once weighted, is I - Q'Q.

    Where there are too many cosines, the finest are counted as white noise; the factor
    by which that raises its variance is returned too.

    Gram-Schmidt on the terms, each lengthened by an entry for its prior. On even
    samples the cosines are orthogonal already.
    """
    n0, n1, n2 = box[3] - box[0], box[4] - box[1], box[5] - box[2]
    n, n_powers = n0 * n1 * n2, len(problem.powers)
    orders = np.zeros((_MOST_COSINES, 3), np.int64)
    priors = np.zeros(len(orders))
    step, limit = problem.step, 0.0
    for excess in problem.excess:
        limit += step * (excess > 0.5)
    f0, f1, f2 = shapes.sigma[0] / n0, shapes.sigma[1] / n1, shapes.sigma[2] / n2
    floor = 1.0
    while True:
        count = 0
        for a in range(min(n0, int(limit / (np.pi * f0)) + 1)):
            for b in range(min(n1, int(limit / (np.pi * f1)) + 1)):
                for c in range(min(n2, int(limit / (np.pi * f2)) + 1)):
                    at = np.pi * math.sqrt(
                        (a * f0) ** 2 + (b * f1) ** 2 + (c * f2) ** 2
                    )
                    if 0 < at < limit - step:
                        if count < len(orders):
                            orders[count, 0], orders[count, 1] = a, b
                            orders[count, 2] = c
                            excess = problem.excess[int(at / step)] + 1 - floor
                            priors[count] = floor / max(excess, 1e-9 * floor)
                        count += 1
        if count <= len(orders):
            break
        limit *= 0.9
        floor = 1 + problem.excess[int(limit / step)]

    terms, lines = count + n_powers, np.empty((3, max(n0, n1, n2)))
    rows = np.zeros((terms, n + terms))
    for t in range(terms):
        for axis in range(3):
            length = box[3 + axis] - box[axis]
            for i in range(length):
                at = shapes.locations[box[2] + i] - box[2] if axis == 2 else i
                at = (at + 0.5) / length
                if t >= count:
                    lines[axis, i] = (at - 0.5) ** problem.powers[t - count, axis]
                else:
                    norm = math.sqrt((1 + (orders[t, axis] > 0)) / length)
                    lines[axis, i] = norm * math.cos(np.pi * orders[t, axis] * at)
        row = rows[t]
        for i in range(n0):
            for j in range(n1):
                for k in range(n2):
                    m = (i * n1 + j) * n2 + k
                    row[m] = lines[0, i] * lines[1, j] * lines[2, k] * root[m]
        row[n + t] = math.sqrt(priors[t]) if t < count else 0.0
        before = _dot(row, row, n + t + 1)
        for s in range(0 if is_even and t < count else t):
            _add(row, -_dot(row, rows[s], n + t), rows[s], n + t)
        after = _dot(row, row, n + t + 1)
        scale = 1 / math.sqrt(after) if after > 1e-20 * before else 0.0
        for m in range(n + t + 1):
            row[m] *= scale
    return rows, floor


@jit
def _whiten(values: NDArray, basis: NDArray, terms: int, out: NDArray) -> None:
    """(I - Q'Q) times `values`, for the first `terms` rows of Q."""
    n = len(out)
    for m in range(n):
        out[m] = values[m]
    for t in range(terms):
        _add(out, -_dot(values, basis[t], n), basis[t], n)


@jit
def _invert(matrix: NDArray, damping: float, out: NDArray) -> None:
    """The inverse of a positive matrix whose diagonal is raised, by Gauss-Jordan."""
    n = len(matrix)
    for i in range(n):
        for j in range(n):
            out[i, j] = matrix[i, j]
        out[i, i] = matrix[i, i] * (1 + damping) + 1e-30
    for i in range(n):
        pivot, out[i, i] = 1 / out[i, i], 1.0
        for j in range(n):
            out[i, j] *= pivot
        for k in range(n):
            if k != i:
                factor, out[k, i] = out[k, i], 0.0
                for j in range(n):
                    out[k, j] -= factor * out[i, j]


@jit
def _fit(
    problem: Problem,
    shapes: Shapes,
    box: NDArray,
    target: NDArray,
    root: NDArray,
    basis: NDArray,
    peaks: NDArray,
    centers: NDArray,
    steps: int,
    report: NDArray,
    covariance: NDArray,
) -> None:
    """Fit `peaks`, in place, to the `target`, which `root` scales to unit noise."""
    n, count, terms = len(target), len(peaks), len(basis)
    free, size = np.empty((count * N_FITTED, 2), np.int64), 0
    for p in range(count):
        for q in range(N_FITTED):
            is_used = (q - 1) % 3 >= shapes.first_axis
            if q >= WINGS:
                is_used = peaks[p, q] != 0
            if q == AMPLITUDE or (is_used and problem.is_free[q]):
                free[size, 0], free[size, 1] = p, q
                size += 1
    rows, vectors = np.empty((count, N_FITTED, n)), np.empty((3, n))
    residual, white, influence = vectors[0], vectors[1], vectors[2]
    matrices, along = np.empty((2, size, size)), np.empty((size, terms))
    normal, inverse = matrices[0], matrices[1]
    gradient, best = np.empty(size), np.empty(size)
    cost, misfit, damping, is_last = np.inf, 1.0, 1e-4, steps == 0

    for step in range(steps + 2):
        for m in range(n):
            residual[m] = target[m]
        for p in range(count):
            evaluate(shapes, peaks[p], box, rows[p], step >= 0)
            _add(residual, -peaks[p, AMPLITUDE], rows[p, 0], n)
        for m in range(n):
            residual[m] *= root[m]
        _whiten(residual, basis, terms, white)
        trial = _dot(white, white, n)
        for t in range(terms):  # the cosines' share, which is free of cancellation
            weight = _dot(residual, basis[t], n)
            for s in range(t + 1):
                along[0, s] = weight * basis[t, n + s] + (along[0, s] if s < t else 0.0)
        trial += _dot(along[0], along[0], terms)
        prior = 0.0
        for i in range(size):
            p, q = free[i, 0], free[i, 1]
            prior += problem.precision[q] * (peaks[p, q] - centers[p, q]) ** 2

        if trial + misfit * prior <= cost or is_last:
            misfit = max(trial / n, 1.0)  # the worse the fit, the more the priors count
            cost, damping = trial + misfit * prior, damping / 5
            for i in range(size):
                p, q = free[i, 0], free[i, 1]
                row, height = rows[p, q], peaks[p, AMPLITUDE] if q else 1.0
                for m in range(n):
                    row[m] *= height * root[m]
                for t in range(terms):
                    along[i, t] = _dot(row, basis[t], n)
                for j in range(i + 1):
                    normal[i, j] = _dot(row, rows[free[j, 0], free[j, 1]], n)
                    normal[i, j] -= _dot(along[i], along[j], terms)
                    normal[j, i] = normal[i, j]
                best[i] = peaks[p, q]
                precision = misfit * problem.precision[q]
                gradient[i] = _dot(row, white, n) - precision * (
                    best[i] - centers[p, q]
                )
                normal[i, i] += precision
            for i in range(size):  # a parameter that presses on its bound stays there
                q = free[i, 1]
                bound = problem.upper[q] if gradient[i] > 0 else problem.lower[q]
                if best[i] == bound:
                    for j in range(size):
                        normal[i, j] = normal[j, i] = normal[i, j] * (i == j)
                    gradient[i] = 0.0
            _invert(normal, 1e-10, inverse)
            promise = 0.0
            for i in range(size):
                promise += gradient[i] * _dot(inverse[i], gradient, size)
            if is_last or step >= steps or promise < _CONVERGED * misfit:
                break
        else:
            damping = max(damping * 10, 0.01)
            is_last = step >= steps or damping > 1e4
        _invert(normal, damping, inverse)
        for i in range(size):
            p, q = free[i, 0], free[i, 1]
            change = 0.0 if is_last else _dot(inverse[i], gradient, size)
            low, high = problem.lower[q], problem.upper[q]
            most = np.inf if q == AMPLITUDE else 1.0 if q == WINGS else 0.5
            if POSITION <= q < LOG_WIDTH:
                axis = q - POSITION
                low, high = box[axis] - 0.5, box[3 + axis] - 0.5
                most = shapes.sigma[axis] * math.exp(peaks[p, LOG_WIDTH + axis])
            peaks[p, q] = min(max(best[i] + min(max(change, -most), most), low), high)

    for i in range(size):
        for j in range(size):
            if free[i, 0] == free[j, 0]:
                covariance[free[i, 0], free[i, 1], free[j, 1]] = inverse[i, j]
    for p in range(count):
        shape, out = rows[p, 0], report[p]
        _whiten(shape, basis, terms, influence)
        information, top = max(_dot(shape, influence, n), 1e-300), 0.0
        for m in range(n):
            top = max(top, abs(shape[m]))
        left = _dot(shape, white, n) / information  # 0, unless the peak was not fitted
        sandwich = chance = excess = present = 0.0
        for m in range(n):
            kept = max(1 - shape[m] * influence[m] / information, 1e-3)  # 1 - leverage
            error = white[m] - left * influence[m]
            sandwich += (influence[m] / kept) ** 2 * (error**2 - kept)
            chance += 2 * (influence[m] ** 2 / kept) ** 2
            excess += (white[m] ** 2 - 1) * (abs(shape[m]) > top / 100)
            if root[m] > 0:
                present += 1
        sandwich -= math.sqrt(chance)  # its own standard error, in Gaussian noise
        out[COST], out[ERROR] = cost, 1 / math.sqrt(information)
        out[SNR] = abs(peaks[p, AMPLITUDE] + left) * math.sqrt(information)
        out[SCATTER] = math.sqrt(max(1 + sandwich / information, 0.0))
        out[EXCESS], out[COUNT] = excess, present
    if count == 1:  # without cosines, this is the published regression
        norm = math.sqrt(_dot(influence, influence, n))
        left = _dot(influence, white, n) / norm
        report[0, ALONG] = peaks[0, AMPLITUDE] * norm + left
        report[0, ACROSS] = math.sqrt(max(_dot(white, white, n) - left**2, 0.0))


@jit
def fit_groups(
    residual: NDArray,
    problem: Problem,
    shapes: Shapes,
    boxes: NDArray,
    levels: NDArray,
    old: NDArray,
    old_starts: NDArray,
    new: NDArray,
    new_starts: NDArray,
    centers: NDArray,
    iterate: bool,
    update: bool,
) -> tuple[NDArray, NDArray]:
    """Fit each group of `new` peaks, in place, to the residual plus its `old` ones.

    Group g has a box, a white noise level, and the rows from ``starts[g]`` to
    ``starts[g + 1]``. `centers` has the mean of each new peak's priors. With `update`,
    the residual follows each fit. Returns each new peak's report and covariance.
    """
    report = np.zeros((len(new), ERROR + 1))
    covariance = np.zeros((len(new), N_FITTED, N_FITTED))
    basis, floor, last = np.empty((0, 0)), 1.0, (0, 0, 0)
    for g in range(len(boxes)):
        box, before = boxes[g], old[old_starts[g] : old_starts[g + 1]]
        n0, n1, n2 = box[3] - box[0], box[4] - box[1], box[5] - box[2]
        vectors, is_even = np.ones((3, n0 * n1 * n2)), True
        target, root, n = vectors[0], vectors[1], 0
        for i in range(box[0], box[3]):
            for j in range(box[1], box[4]):
                for k in range(box[2], box[5]):
                    target[n] = residual[i, j, k]
                    if problem.weights.size:
                        root[n] = math.sqrt(problem.weights[i, j, k])
                        is_even &= root[n] == 1 and shapes.locations[k] == k
                    n += 1
        for peak in before:
            evaluate(shapes, peak, box, vectors[2:], g < 0)
            _add(target, peak[AMPLITUDE], vectors[2], n)
        if not is_even or last != (n0, n1, n2):
            basis, floor = _background(problem, shapes, box, root, is_even)
        last = (n0 * is_even, n1, n2)
        for m in range(n):
            root[m] /= levels[g] * math.sqrt(floor)
        rows = slice(new_starts[g], new_starts[g + 1])
        _fit(
            problem, shapes, box, target, root, basis, new[rows], centers[rows],
            _MOST_STEPS * iterate, report[rows], covariance[rows],
        )  # fmt: skip
        if update:
            draw(residual, shapes, before, 1.0)
            draw(residual, shapes, new[rows], -1.0)
    return report, covariance
