"""A correlation as a list of passes over a flat tile, planned once for each shape."""

import math
from collections.abc import Sequence
from operator import mul

import numpy as np
from numpy.typing import NDArray

from skshape._execution.workspace import Workspace
from skshape._kernels.primitives import BLOCK_BYTES
from skshape._kernels.sums import run_passes

# A box of any width costs about as much as this many taps.
_BOX_COST = 15

Term = tuple[float, int]  # a tap, and the offset of the sample that it multiplies


def count_taps(factor: NDArray) -> int:
    """The cost of a factor for each sample."""
    return _BOX_COST if _is_wide_box(factor) else factor.size


def _is_wide_box(factor: NDArray) -> bool:
    return factor.ndim == 1 and len(factor) > _BOX_COST and bool((factor == 1).all())


class Passes:
    """Correlates tiles of one shape and dtype with each of `factors` in turn.

    There is a factor for each axis after the batch's, or one for all. The sums have
    `shape`, and are arbitrary beyond the windows that lie inside the tile.
    """

    def __init__(
        self, factors: Sequence[NDArray], shape: tuple[int, ...], dtype: np.dtype
    ) -> None:
        self._table: list[list[int]] = []
        self._terms: list[Term] = []
        self._room = math.prod(shape) + -math.prod(shape) % 16  # whole cache lines
        block, source = BLOCK_BYTES // dtype.itemsize, 0
        for axis, factor in enumerate(factors, 1):
            size, step = math.prod(shape), math.prod(shape[axis + 1 :])
            n = shape[axis] - len(factor) + 1
            strides = [math.prod(shape[axis + 1 + i :]) for i in range(factor.ndim)]
            if factor.ndim == 1 and (step > 1 or n >= block):
                rows = math.prod(shape[:axis]), shape[axis] * step, n * step
                shape = (*shape[:axis], n, *shape[axis + 1 :])
            else:  # to run across the ends of short rows is faster than to stop
                reach = sum(map(mul, factor.shape, strides)) - sum(strides)
                rows = 1, size, size - reach

            if _is_wide_box(factor):
                box = range(source, source + len(factor) * step, step)
                terms = self._add_groups(box, size)
            else:
                terms = _terms(factor, source, strides, dtype)
            source = self._add(rows, terms)

        self.shape, self._table[-1][0] = shape, 0
        self._n_scratch = max(row[0] for row in self._table) + self._room
        taps, offsets = zip(*self._terms, strict=True)
        self._plan = np.array(self._table), np.array(taps, dtype), np.array(offsets)

    def run(self, tile: NDArray, out: NDArray, work: Workspace) -> None:
        """Write the sums of a contiguous tile to the contiguous `out`."""
        scratch = work.empty(self._n_scratch, dtype=out.dtype)
        run_passes(*self._plan, tile.ravel(), scratch, out.ravel())

    def _add(
        self,
        rows: tuple[int, int, int],
        terms: list[Term],
        kept: Sequence[Term] = (),
    ) -> int:
        """Append a pass; returns where in the scratch its sums start.

        That is the first room to which neither its terms nor the `kept` ones point.
        """
        taken = {offset // self._room for _, offset in (*terms, *kept) if self._table}
        target = self._room * min({*range(len(taken) + 1)} - taken)
        first = len(self._terms)
        self._terms += terms
        self._table.append([target, *rows, first, len(self._terms)])
        return target

    def _add_groups(self, box: range, size: int) -> list[Term]:
        """Append passes that sum a box's neighbours in groups; the terms left to add.

        The cost grows with the logarithm of the width, and nothing is subtracted.
        """
        left: list[Term] = []
        while len(box) > _BOX_COST:
            few = min(range(4, 8), key=lambda n: n + sum(divmod(len(box), n)))
            n_groups, step = len(box) // few, few * box.step
            left += _ones(box[n_groups * few :])
            if left and not self._table:  # later passes cannot read the tile
                self._add((1, size, size), _ones(box[:1]))
            size -= step - box.step
            groups = self._add((1, size, size), _ones(box[:few]), left)
            box = range(groups, groups + n_groups * step, step)
        return _ones(box) + left


def _ones(offsets: range) -> list[Term]:
    return [(1.0, offset) for offset in offsets]


def _terms(
    factor: NDArray, source: int, strides: list[int], dtype: np.dtype
) -> list[Term]:
    """Those that count beside the sum's rounding: tiny numbers are slow, too."""
    sizes = abs(factor)
    used = np.nonzero(sizes >= np.finfo(dtype).eps / 64 * sizes.max())
    offsets = source + np.dot(strides, used)
    return list(zip(factor[used].tolist(), offsets.tolist(), strict=True))
