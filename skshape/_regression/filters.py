"""Correlation of a tile with one array, by the cheapest of three methods."""

from functools import lru_cache, reduce
from typing import Any

import numpy as np
import scipy.fft
from numpy.typing import NDArray

from skshape._execution.workspace import Workspace
from skshape._kernels.sums import BOX_COST, correlate, correlate_axes

# Measured cost per sample, in taps of a direct correlation.
_FFT_COST = 260
_SPECTRA_MEMORY = 16 * 2**20  # bytes


def aligned(size: int) -> int:
    """The next number of floats that fills whole cache lines."""
    return size + -size % 8


@lru_cache(maxsize=16)
def flat_offsets(window: tuple[int, ...], tile: tuple[int, ...]) -> NDArray:
    """Positions of a window's samples in a flattened tile, from its first."""
    strides = np.cumprod([1, *tile[:0:-1]])[::-1]
    return (strides @ np.indices(window).reshape(len(window), -1)).astype(np.uint64)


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

    Tiles have a leading batch axis. `uses_fft` tells that rounding errors spread
    over the whole tile; the other methods keep them within each window.
    """

    def __init__(self, weights: NDArray) -> None:
        self.weights = weights
        factors = separate(weights, 4 * np.finfo(float).eps)
        self._separable = factors is not None
        self._widths = np.array(weights.shape)
        self._factors = np.zeros((weights.ndim, max(weights.shape)))
        cost = 0 if factors else weights.size
        for row, factor in zip(self._factors, factors or [], strict=False):
            row[: len(factor)] = factor
            cost += min(len(factor), BOX_COST) if (factor == 1).all() else len(factor)
        self.uses_fft = cost > _FFT_COST

    def apply(
        self, tile: NDArray, out: NDArray, work: Workspace, fft_dtype: type = np.float64
    ) -> None:
        """Write the sums to `out`, which is contiguous and as large as they are."""
        with work.scope():
            if self._separable and not self.uses_fft:
                passes = np.array(tile.shape), self._factors, self._widths
                scratch = work.empty(4, aligned(tile.size + 1))
                correlate_axes(tile.ravel(), *passes, scratch, out.ravel())
            else:
                sums = (
                    self._by_fft(tile, work, fft_dtype)
                    if self.uses_fft
                    else self._directly(tile, work)
                )
                out[...] = sums[tuple(map(slice, out.shape))]

    def _directly(self, tile: NDArray, work: Workspace) -> NDArray:
        taps, sums = self.weights.ravel(), work.empty(tile.size)
        offsets = flat_offsets(self.weights.shape, tile.shape[1:])
        correlate(tile.ravel(), 1, 0, tile.size - int(offsets[-1]), taps, offsets, sums)
        return sums.reshape(tile.shape)

    def _by_fft(self, tile: NDArray, work: Workspace, dtype: type) -> NDArray:
        shape = tuple(scipy.fft.next_fast_len(n, real=True) for n in tile.shape[1:])
        key = self, shape, dtype
        if key not in work.spectra:
            if sum(s.nbytes for s in work.spectra.values()) > _SPECTRA_MEMORY:
                work.spectra.clear()
            spectrum = scipy.fft.rfftn(self.weights, shape).conj()
            work.spectra[key] = spectrum.astype(np.result_type(dtype, 1j))
        padded = work.empty(len(tile), *shape, dtype=dtype)
        padded[...] = 0
        padded[tuple(map(slice, tile.shape))] = tile
        axes = range(1, tile.ndim)
        product = scipy.fft.rfftn(padded, axes=axes)
        with np.errstate(all="ignore"):  # the guard catches what overflows
            product *= work.spectra[key]
        # In two steps, as irfftn would allocate one more array.
        product = scipy.fft.ifftn(product, axes=axes[:-1], overwrite_x=True)
        return scipy.fft.irfft(product, shape[-1])
