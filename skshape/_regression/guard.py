"""How far rounding can move a fit that is made from sliding sums."""

import math

import numpy as np
from numpy.typing import DTypeLike, NDArray

from skshape._regression.model import WindowModel

# Error of one sum from an FFT, in roundings of the product of the norms of the tile
# and the weights. On noise it is a tenth of this. On the worst inputs found, a lone
# spike or a match that outweighs the rest of the tile, it is four times this: the
# allowance has that room.
_FFT_ROUNDINGS = {np.float32: 0.5, np.float64: 4}
# Error of an rss from sliding sums, in roundings of the window's energy. On the worst
# inputs found (drifts, counts, near matches; up to 250 taps), windows that just pass
# are then off by a tenth of the tolerance.
_SUM_ROUNDINGS = 32


class Guard:
    """The least trustworthy rss, ``relative * energy + absolute``, in one precision.

    A sliding sum is off by some roundings of the window's energy, its own sum of
    squares about the tile's origin. An error in `along` moves ln BF by sqrt(N) times
    its ratio to the residual, and from an FFT it is a share of the whole tile's norm.
    Windows that could be flat to the data's own rounding, or whose squares underflow,
    are left to the direct fit as well.
    """

    def __init__(
        self, model: WindowModel, tolerance: float, dtype: DTypeLike, uses_fft: bool
    ) -> None:
        info, size = np.finfo(dtype), model.template.size
        self.tiny, self._size, self._lag = float(info.tiny), size, model.shape[-1] // 2
        # One rounding, over the share of an rss that rounding may take.
        self._step = step = float(info.eps) / (tolerance / 16)
        self._flat = 8 * size * model.rounding**2
        self._relative = _SUM_ROUNDINGS * step + size * (2 * step) ** 2 + self._flat
        self._of_tile = uses_fft * size * (_FFT_ROUNDINGS[info.dtype.type] * step) ** 2

    def bound(
        self, tile_energy: float, origin: float, roundings: float = 0
    ) -> tuple[float, float]:
        """`relative` and `absolute`, if the sums have that many more `roundings`."""
        absolute = self._of_tile * tile_energy if self._of_tile else 0.0
        absolute += self._flat * origin * origin if self._flat else 0.0
        return self._relative + roundings * self._step, absolute + math.sqrt(self.tiny)

    def should_pass(self, y: NDArray, tile_energy: float, conditioning: float) -> bool:
        """Whether nearly all windows should pass, judged by some pairs of samples.

        `y` is the flat tile about its origin. Where it drifts, the worst window has
        about three times the mean energy.
        """
        relative, absolute = self.bound(tile_energy, 0)
        step = len(y) // 200 | 1
        some = y[: len(y) - self._lag : step]
        with np.errstate(all="ignore"):
            change = some - y[self._lag :: step]
            rss, energy = float(change @ change) / 2, float(some @ some)
        least = 3 * relative * energy + 2 * absolute * len(some) / self._size
        return rss * conditioning > least
