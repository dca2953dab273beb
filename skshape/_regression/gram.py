"""Each window's own normal equations, where samples are missing or weighted."""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from skshape._execution.workspace import Workspace
from skshape._kernels.sliding import take_out_gaps
from skshape._regression.filters import Filter, flat_offsets, inside

# Found costs of taking gaps out of one sum, in taps of a filter: for each sample
# of the tile, and for each row of each gap's window.
_SETUP_COST, _ROW_COST = 25, 200


class Products(NamedTuple):
    """Sums over each window of the products of every two terms, and their errors."""

    sums: NDArray  # a row for each pair; the first is the sum of the weights
    count: NDArray  # type: ignore[assignment]  # samples present
    roundings: float  # beyond those of a sliding sum
    is_shared: bool  # whether the error is a share of more than the window's own sum


class Gram:
    """Makes the `Products` of a model's terms for all windows inside a tile."""

    def __init__(self, terms: Sequence[NDArray]) -> None:
        self._window = terms[0].shape
        pairs = [a * b for a, b in itertools.combinations_with_replacement(terms, 2)]
        self._filters = [Filter(pair) for pair in pairs]
        self._pairs = np.reshape(pairs, (len(pairs), -1))
        self._uses_fft = any(f.uses_fft for f in self._filters)
        self._mean_cost = np.mean([f.cost for f in self._filters])

    def of_tile(
        self, tile: NDArray, n_missing: int, weights: NDArray | None, work: Workspace
    ) -> Products:
        """The products by the cheapest way; `weights` are at most 1, or all equal."""
        width, size = self._window[-1], self._pairs.shape[1]
        present, shape = np.isfinite(tile), inside(tile.shape, self._window)
        sums = work.empty(len(self._filters), *shape, dtype=tile.dtype)
        flat, count = sums.reshape(len(sums), -1), sums[0]
        of_gaps = _SETUP_COST + n_missing / tile.size * size * (1 + _ROW_COST / width)
        if weights is None and of_gaps < self._mean_cost:
            self._by_gaps(present, sums, work)
            return Products(flat, flat[0], size - float(count.min()), True)

        if weights is None:
            n_filtered = self._of_present(self._filters, present, sums, work)
        else:
            n_filtered, count = tile.size, work.empty(1, *shape, dtype=tile.dtype)
            self._of_present(self._filters[:1], present, count, work)
            for i, pair in enumerate(self._filters):
                pair.apply(weights, sums[i], work)
        roundings = math.sqrt(n_filtered) * self._uses_fft
        return Products(flat, count.ravel(), roundings, self._uses_fft)

    def _of_present(
        self, filters: Sequence[Filter], present: NDArray, out: NDArray, work: Workspace
    ) -> int:
        """Filter weights of 1 and 0; returns how many it took.

        Along an axis where nothing changes, as beside an edge, one window will do.
        """
        for axis, width in enumerate((1, *self._window)):
            along = present.swapaxes(0, axis)
            if len(along) > width and (along == along[0]).all():
                present = along[:width].swapaxes(0, axis)
        weights = work.empty(*present.shape, dtype=out.dtype)
        weights[...] = present
        shape = inside(present.shape, self._window)
        sums = (
            out if shape == out.shape[1:] else np.empty((len(out), *shape), out.dtype)
        )
        for i, pair in enumerate(filters):
            pair.apply(weights, sums[i], work)
        if sums is not out:
            out[...] = sums
        return weights.size

    def _by_gaps(self, present: NDArray, out: NDArray, work: Workspace) -> None:
        """A complete window's sums, less the part of each missing sample."""
        width, dtype = self._window[-1], out.dtype
        offsets = flat_offsets(self._window, present.shape[1:])
        rows = self._pairs[:, ::-1].astype(dtype).reshape(len(out), -1, width)
        with work.scope():
            flat = work.empty(len(out), present.size + int(offsets[-1]), dtype=dtype)
            flat[...] = self._pairs.sum(axis=1, keepdims=True).astype(dtype)
            take_out_gaps(np.flatnonzero(~present), offsets[::width].copy(), rows, flat)
            tiles = flat[:, -present.size :].reshape(len(out), *present.shape)
            out[...] = tiles[tuple(map(slice, out.shape))]
