"""Correlation of a tile with one array, by the cheapest of three methods."""

from functools import lru_cache, partial, reduce
from typing import Any

import numpy as np
import scipy.fft
from numpy.typing import NDArray

from skshape._execution.workspace import Workspace
from skshape._regression.passes import Passes, count_taps

# Found cost per sample, in taps of a direct correlation.
_FFT_COST = 260
_SPECTRA_MEMORY = 16 * 2**20  # bytes


@lru_cache(maxsize=16)
def flat_offsets(window: tuple[int, ...], tile: tuple[int, ...]) -> NDArray:
    """Positions of a window's samples in a flattened tile, from its first."""
    strides = np.cumprod([1, *tile[:0:-1]])[::-1]
    return (strides @ np.indices(window).reshape(len(window), -1)).astype(np.uint64)


@lru_cache(maxsize=64)
def inside(tile: tuple[int, ...], window: tuple[int, ...]) -> tuple[int, ...]:
    """How many windows lie inside a tile along each axis, its batch axis first."""
    return tuple(n - w + 1 for n, w in zip(tile, (1, *window), strict=True))


def separate(weights: NDArray, tolerance: float) -> list[NDArray] | None:
    """Factors, one per axis, whose outer product is `weights`; None if none are."""
    peak: Any = np.unravel_index(np.argmax(abs(weights)), weights.shape)
    factors = [
        weights[(*peak[:axis], slice(None), *peak[axis + 1 :])]
        / ((weights[peak] or 1) if axis else 1)
        for axis in range(weights.ndim)
    ]
    misfit = np.linalg.norm(reduce(np.multiply.outer, factors) - weights)
    return factors if misfit <= tolerance * np.linalg.norm(weights) else None


class Filter:
    """Sums of `weights` times each window that lies inside a tile.

    Tiles have a leading batch axis, and are summed in their own precision. `cost` is
    in taps a sample. `uses_fft` tells that rounding errors spread over the whole
    tile; the other methods keep them within each window.
    """

    def __init__(self, weights: NDArray) -> None:
        self.weights = weights
        factors = separate(weights, 4 * np.finfo(float).eps) or [weights]
        cost = sum(map(count_taps, factors))
        self.uses_fft, self.cost = cost > _FFT_COST, min(cost, _FFT_COST)
        self._passes = lru_cache(maxsize=32)(partial(Passes, factors))

    def apply(self, tile: NDArray, out: NDArray, work: Workspace) -> None:
        """Write the sums to `out`, which is contiguous and as large as they are."""
        with work.scope():
            if self.uses_fft:
                sums = self._by_fft(tile, work)
            else:
                passes = self._passes(tile.shape, tile.dtype)
                if passes.shape == out.shape:
                    return passes.run(tile, out, work)
                sums = work.empty(*passes.shape, dtype=tile.dtype)
                passes.run(tile, sums, work)
            out[...] = sums[tuple(map(slice, out.shape))]

    def _by_fft(self, tile: NDArray, work: Workspace) -> NDArray:
        shape = tuple(scipy.fft.next_fast_len(n, real=True) for n in tile.shape[1:])
        key = self, shape, tile.dtype
        if key not in work.spectra:
            if sum(s.nbytes for s in work.spectra.values()) > _SPECTRA_MEMORY:
                work.spectra.clear()
            spectrum = scipy.fft.rfftn(self.weights, shape).conj()
            work.spectra[key] = spectrum.astype(np.result_type(tile.dtype, 1j))
        padded = tile
        if shape != tile.shape[1:]:
            padded = work.empty(len(tile), *shape, dtype=tile.dtype)
            padded[...] = 0
            padded[tuple(map(slice, tile.shape))] = tile
        axes = range(1, tile.ndim)
        product = scipy.fft.rfftn(padded, axes=axes)
        with np.errstate(all="ignore"):  # the guard catches what overflows
            product *= work.spectra[key]
        # In two steps, as irfftn would allocate one more array.
        product = scipy.fft.ifftn(product, axes=axes[:-1], overwrite_x=True)
        rows = inside(tile.shape, self.weights.shape)[:-1]
        return scipy.fft.irfft(product[tuple(map(slice, rows))], shape[-1])
