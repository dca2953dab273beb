"""One tile of the user's data, made ready for a search."""

import math

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import maximum_filter, minimum_filter

from skshape._detection.noise import Blocks
from skshape._execution.workspace import Workspace
from skshape._regression.sliding import probe
from skshape._validation.data import copy_into

# The largest sample is scaled to 2 to this power: noise 60 orders of magnitude below
# it then still fits a float32 response.
_HEADROOM = 100


class Tile:
    """`data` in float64 about a typical value, in `unit`s, with NaN where missing."""

    def __init__(self, values: NDArray, reach: NDArray, work: Workspace) -> None:
        self.data = data = copy_into(work.empty(*values.shape), values)
        largest = max(data.max(), -data.min())
        if not np.isfinite(largest):
            data[np.isinf(data)] = np.nan
            largest = np.fmax.reduce(abs(data), axis=None, initial=0)
        few = data.reshape(-1)[:: data.size // 256 | 1]
        self._holds_counts = not np.any(few % 1 > 0)
        self.unit = math.ldexp(1.0, max(math.frexp(largest)[1] - _HEADROOM, -1020))
        self._origin = probe(data.reshape(-1))[0] / self.unit
        data *= 1 / self.unit
        data -= self._origin
        _hide_constant_stretches(data, reach)

        is_float = values.dtype.kind == "f"
        self._rounding = 2 * float(np.finfo(values.dtype if is_float else float).eps)
        self.least_noise = 2.0**-_HEADROOM if is_float else 12**-0.5 / self.unit

    def skewness(self, noise: Blocks) -> float:
        """That of Poisson counts with this noise, if the values are whole numbers."""
        deviation = float(np.median(noise.values)) * self.unit
        return 1 / max(deviation, 0.7) if self._holds_counts else 0.0

    def rounding_at(self, positions: NDArray) -> NDArray:
        """How much the data's dtype has rounded it there: no noise is less."""
        level = np.nan_to_num(self.data[tuple(np.rint(positions).astype(int).T)])
        return self._rounding * (abs(level) + abs(self._origin))


def _hide_constant_stretches(data: NDArray, reach: NDArray) -> None:
    """Mark saturated or padded stretches as missing, if the rest is noisy.

    They are wider than any flat-topped peak; their edges would pass for peaks.
    """
    size = 2 * np.ceil(1.5 * reach).astype(int) + 1
    rows = data[tuple(slice(None, None, n) for n in size[:-1])].ravel()
    run = size[-1] // 2
    runs = rows[: len(rows) // run * run].reshape(-1, run)
    if not np.any(np.ptp(runs[runs[:, 0] == runs[:, -1]], axis=1) == 0):  # a quick look
        return
    known = np.nan_to_num(data, nan=np.inf)
    constant = minimum_filter(known, size) == maximum_filter(known, size)
    constant = maximum_filter(constant & (known < np.inf), size)
    steps = np.diff(data[~constant])
    if len(steps) > size.prod() and np.mean(steps[1:] * steps[:-1] < 0) > 0.15:
        data[constant] = np.nan
