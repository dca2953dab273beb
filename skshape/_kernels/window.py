"""A fit's window: its samples, and the linear terms that are projected out of them.

The noise is white, with a weight for each sample, plus cosines across the window whose
variances come from its spectrum. So each cosine is a term with a normal prior. The
monomials of the background are terms without one.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from skshape._kernels import products
from skshape._kernels.algebra import eliminate, solve
from skshape._kernels.jit import merged_part, part
from skshape._kernels.peaks import Shapes, size_of
from skshape._kernels.short_rows import dot

MOST_COSINES = 64
"""Beyond so many, the finest count as white noise: each costs about as much as a
parameter does."""

SHRINK = 0.9
"""The factor by which the highest frequency is lowered until there are that few."""

LEAST_EXCESS = 1e-9
"""Of the white power: a cosine with no more variance than this is held at 0."""

MOST_DEGREE = 2
"""Of the background. Line 0 is a constant, the monomials follow, and then cosines."""


class Setting(NamedTuple):
    """The background and the noise that all the windows of one call have."""

    weights: NDArray  # of the samples; empty if all are 1
    powers: NDArray  # (terms, 3): exponents of the background's monomials
    excess: NDArray  # the noise's power over its white part, less 1
    step: float  # between the frequencies of that from 0, in radians per sigma
    limit: float  # the frequency from which the noise counts as white


class Work(NamedTuple):
    """Arrays that are large enough for every window of one call."""

    target: NDArray  # the window's data, with the peaks that are to be fitted in them
    weights: NDArray
    lines: NDArray  # see `products`
    factors: NDArray  # of each column: the terms, the target, and the parameters
    gram: NDArray  # the columns' weighted inner products, with the terms eliminated
    term_precisions: NDArray  # of their priors, over that of a sample of weight 1
    rows: NDArray  # at each sample: the peaks' derivatives, and at last their values
    vector: NDArray  # this and the rest are scratch
    spare: NDArray
    weighted: NDArray
    plane: NDArray
    of_lines: NDArray


class Window(NamedTuple):
    """What `Work` holds at present."""

    size: products.Size
    n_samples: int
    is_even: bool  # all its samples have weight 1, and lie on the grid
    n_terms: int
    n_orthogonal: int  # of the first terms: cosines are, on even samples
    n_lines: int  # that the terms use
    precision: float  # of a sample of weight 1


def make_work(sizes: NDArray, n_monomials: int, n_unknowns: int, n_lines: int) -> Work:
    """For windows of these `sizes`, and peaks of so many unknowns and lines."""
    n, longest = sizes.prod(axis=1).max(), sizes.max()
    n_columns = MOST_COSINES + n_monomials + 1 + n_unknowns
    n_lines += MOST_COSINES + MOST_DEGREE + 1
    return Work(
        target=np.empty(n),
        weights=np.empty(n),
        lines=np.empty((n_lines, 3, longest)),
        factors=np.zeros((n_columns, 3), np.int64),
        gram=np.empty((n_columns, n_columns)),
        term_precisions=np.empty(n_columns),
        rows=np.empty((n_unknowns, n)),
        vector=np.empty(n_columns),
        spare=np.empty(n),
        weighted=np.empty(n),
        plane=np.empty(n),
        of_lines=np.empty((3, n_lines, n_lines)),
    )


@merged_part
def open_window(
    data: NDArray,
    setting: Setting,
    shapes: Shapes,
    box: NDArray,
    level: float,
    work: Work,
) -> Window:
    """Fill `work` with the box's samples and terms, for white noise of this `level`."""
    size, powers = size_of(box), setting.powers
    is_even = _read_samples(data, setting.weights, shapes.locations, box, work)
    n_cosines, floor = _choose_cosines(
        setting, shapes.sigma, size, work.factors, work.term_precisions
    )
    n_terms = n_cosines + len(powers)
    for t in range(n_cosines, n_terms):
        work.term_precisions[t] = 0
        for axis in range(3):
            work.factors[t, axis] = powers[t - n_cosines, axis]
    window = Window(
        size,
        size[0] * size[1] * size[2],
        is_even,
        n_terms,
        n_cosines if is_even else 0,
        _draw_lines(shapes.locations, box, work.factors[:n_terms], work.lines),
        1 / (level**2 * floor),
    )
    _eliminate_terms(window, work)
    return window


@merged_part
def eliminate_target(window: Window, work: Work) -> None:
    """Fill in the target's row of `work.gram`, and project the terms out of it."""
    row = window.n_terms
    with_terms(work.target, window, work, work.gram[row])
    work.gram[row, row] = dot(work.weighted, work.target, window.n_samples)
    eliminate(work.gram, row, row + 1, window.n_terms, window.n_orthogonal)


@part
def _read_samples(
    data: NDArray, weights: NDArray, locations: NDArray, box: NDArray, work: Work
) -> bool:
    """Copy the box's data and weights. Returns whether its samples are even."""
    n, n_uneven = 0, 0
    for i in range(box[0], box[3]):
        for j in range(box[1], box[4]):
            for k in range(np.uint64(box[2]), np.uint64(box[5])):
                work.target[n], work.weights[n] = data[i, j, k], 1.0
                if weights.size:
                    work.weights[n] = weights[i, j, k]
                    if weights[i, j, k] != 1 or locations[k] != k:
                        n_uneven += 1
                n += 1
    return n_uneven == 0


@part
def _choose_cosines(
    setting: Setting,
    sigma: NDArray,
    size: products.Size,
    factors: NDArray,
    priors: NDArray,
) -> tuple[int, float]:
    """List the cosines below the setting's limit, and their priors.

    Returns their number, and the factor by which any that were left out raise the
    white variance.
    """
    n0, n1, n2 = size
    f0, f1, f2 = np.pi * sigma[0] / n0, np.pi * sigma[1] / n1, np.pi * sigma[2] / n2
    limit, floor = setting.limit, 1.0
    while True:
        count = 0
        for c in range(min(n2, int(limit / f2) + 1)):
            for b in range(min(n1, int(limit / f1) + 1)):
                for a in range(min(n0, int(limit / f0) + 1)):
                    at = math.sqrt((a * f0) ** 2 + (b * f1) ** 2 + (c * f2) ** 2)
                    if not 0 < at < limit - setting.step:
                        continue
                    if count < MOST_COSINES:
                        factors[count, 0] = a + MOST_DEGREE if a else 0
                        factors[count, 1] = b + MOST_DEGREE if b else 0
                        factors[count, 2] = c + MOST_DEGREE if c else 0
                        power = 1 + setting.excess[int(at / setting.step)]
                        priors[count] = 1 / max(power / floor - 1, LEAST_EXCESS)
                    count += 1
        if count <= MOST_COSINES:
            return count, floor
        limit *= SHRINK
        floor = 1 + setting.excess[int(limit / setting.step)]


@part
def _draw_lines(
    locations: NDArray, box: NDArray, factors: NDArray, lines: NDArray
) -> int:
    """Write the lines of these terms, the cosines with norm 1. Returns how many."""
    n_lines = MOST_DEGREE + 1
    for t in range(len(factors)):
        for axis in range(3):
            n_lines = max(n_lines, factors[t, axis] + 1)
    for axis in range(3):
        length = box[3 + axis] - box[axis]
        norm = math.sqrt(1 / length)
        for i in range(length):
            at = locations[box[2] + i] - box[2] if axis == 2 else i
            at = (at + 0.5) / length
            lines[0, axis, i] = norm
            lines[1, axis, i], lines[2, axis, i] = at - 0.5, (at - 0.5) ** 2
            if n_lines == MOST_DEGREE + 1:
                continue
            # cos((k + 1) x) = 2 cos(x) cos(k x) - cos((k - 1) x)
            cosine, before = math.cos(np.pi * at), math.sqrt(2) * norm
            value = before * cosine
            for f in range(MOST_DEGREE + 1, n_lines):
                lines[f, axis, i] = value
                value, before = 2 * cosine * value - before, value
    return n_lines


@part
def with_terms(values: NDArray, window: Window, work: Work, out: NDArray) -> None:
    """Write each term's inner product with the values, which `work.weighted` gets."""
    for m in range(window.n_samples):
        work.weighted[m] = values[m] * work.weights[m]
    terms = work.factors[: window.n_terms]
    products.with_values(work.lines, terms, window.size, work.weighted, work.plane, out)


@merged_part
def _eliminate_terms(window: Window, work: Work) -> None:
    """Fill in the terms' rows of `work.gram`, and factor them."""
    size, factors, gram = window.size, work.factors[: window.n_terms], work.gram
    if window.is_even:
        first = window.n_orthogonal
        products.with_each_other(work.lines, factors, size, first, work.of_lines, gram)
    for t in range(window.n_terms):
        if t < window.n_orthogonal:
            gram[t, t] = 1
        elif not window.is_even:
            factor = factors[t, 0], factors[t, 1], factors[t, 2]
            products.spread_out(work.lines, factor, size, work.spare)
            with_terms(work.spare, window, work, gram[t])
        gram[t, t] += work.term_precisions[t]
    eliminate(gram, 0, window.n_terms, window.n_terms, window.n_orthogonal)


@part
def whiten(values: NDArray, window: Window, work: Work) -> float:
    """Take the fitted terms off the values, and scale those to a noise of 1.

    Returns what the terms cost in chi-square, by their priors.
    """
    multiples, terms = work.vector[: window.n_terms], work.factors[: window.n_terms]
    with_terms(values, window, work, multiples)
    solve(work.gram, window.n_orthogonal, multiples)
    products.subtract_from(
        work.lines, terms, window.size, values, work.plane, multiples
    )
    for m in range(window.n_samples):
        values[m] *= math.sqrt(work.weights[m] * window.precision)
    cost = 0.0
    for t in range(window.n_terms):
        cost += work.term_precisions[t] * multiples[t] ** 2
    return cost * window.precision
