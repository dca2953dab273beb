"""Sums over a window, for arrays that are the product of one line along each axis.

A plain Gaussian, its derivatives, the monomials and the cosines are all such products.
They are never spread over the window: two are multiplied by multiplying their lines,
and data are multiplied by many of them in one pass for each line of the last axis.

``lines[f, axis]`` is line f on an axis. A row of `factors` names a product by its line
on each of the three axes. A window's values are flat, and `size` is its shape.
"""

from numpy.typing import NDArray

from skshape._kernels.jit import part
from skshape._kernels.short_rows import add_multiple, dot

Size = tuple[int, int, int]


@part
def spread_out(lines: NDArray, factor: Size, size: Size, out: NDArray) -> None:
    """Write one product's value at each sample."""
    n0, n1, n2 = size
    last = lines[factor[2], 2]
    for i in range(n0):
        for j in range(n1):
            height = lines[factor[0], 0, i] * lines[factor[1], 1, j]
            row = out[(i * n1 + j) * n2 :]
            for k in range(n2):
                row[k] = height * last[k]


@part
def with_values(
    lines: NDArray,
    factors: NDArray,
    size: Size,
    values: NDArray,
    plane: NDArray,
    out: NDArray,
) -> None:
    """Write the inner product of each product with the values. `plane` is scratch."""
    n0, n1, n2 = size
    for c in range(len(factors)):
        f0, f1, f2 = factors[c, 0], factors[c, 1], factors[c, 2]
        if c == 0 or f2 != factors[c - 1, 2]:
            for m in range(n0 * n1):
                plane[m] = dot(values[m * n2 :], lines[f2, 2], n2)
        out[c] = 0
        for i in range(n0):
            out[c] += lines[f0, 0, i] * dot(plane[i * n1 :], lines[f1, 1], n1)


@part
def subtract_from(
    lines: NDArray,
    factors: NDArray,
    size: Size,
    values: NDArray,
    plane: NDArray,
    multiples: NDArray,
) -> None:
    """Take a multiple of each product off the values. `plane` is scratch."""
    n0, n1, n2 = size
    for c in range(len(factors)):
        f0, f1, f2 = factors[c, 0], factors[c, 1], factors[c, 2]
        if c == 0 or f2 != factors[c - 1, 2]:
            for m in range(n0 * n1):
                plane[m] = 0
        for i in range(n0):
            height = multiples[c] * lines[f0, 0, i]
            add_multiple(plane[i * n1 :], height, lines[f1, 1], n1)
        if c == len(factors) - 1 or f2 != factors[c + 1, 2]:
            for m in range(n0 * n1):
                add_multiple(values[m * n2 :], -plane[m], lines[f2, 2], n2)


@part
def with_each_other(
    lines: NDArray,
    factors: NDArray,
    size: Size,
    first: int,
    of_lines: NDArray,
    out: NDArray,
) -> None:
    """Write the inner products' lower triangle, from row `first` on.

    Each is the product over the axes of those of the lines, which go to `of_lines`.
    """
    for axis in range(3):
        low, high = len(lines), 0
        for c in range(len(factors)):
            high = max(high, factors[c, axis])
            if c >= first:
                low = min(low, factors[c, axis])
        for f in range(low, high + 1):
            for g in range(f + 1):
                total = dot(lines[f, axis], lines[g, axis], size[axis])
                of_lines[axis, f, g] = of_lines[axis, g, f] = total
    for c in range(first, len(factors)):
        on_0, on_1 = of_lines[0, factors[c, 0]], of_lines[1, factors[c, 1]]
        on_2 = of_lines[2, factors[c, 2]]
        for d in range(c + 1):
            out[c, d] = on_0[factors[d, 0]] * on_1[factors[d, 1]] * on_2[factors[d, 2]]
