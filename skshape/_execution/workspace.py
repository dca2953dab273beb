"""Memory that one thread reuses from tile to tile."""

import math

import numpy as np
from numpy.typing import DTypeLike, NDArray


class Workspace:
    """A stack of reused arrays: fresh ones cost a page fault per 4 kB.

    Arrays in use never share memory. One that is taken inside ``with work.scope():``
    is given back at its end, and must not be read after that.
    """

    def __init__(self) -> None:
        self.spectra: dict[object, NDArray] = {}
        self._buffers: list[NDArray] = []
        self._scopes: list[int] = []
        self._in_use = 0

    def empty(self, *shape: int, dtype: DTypeLike = np.float64) -> NDArray:
        """An array of arbitrary values, of a dtype of at most eight bytes."""
        size, slot = math.prod(shape), self._in_use
        if slot == len(self._buffers) or len(self._buffers[slot]) < size:
            buffer = np.empty(size + 7)
            skip = -buffer.ctypes.data % 64 // 8 if size > 4096 else 0
            self._buffers[slot : slot + 1] = [buffer[skip:]]  # starts on a cache line
        self._in_use += 1
        return np.ndarray(shape, dtype, self._buffers[slot])

    def scope(self) -> "Workspace":
        """A context that gives back the arrays taken within it."""
        return self

    def __enter__(self) -> None:
        self._scopes.append(self._in_use)

    def __exit__(self, *error: object) -> None:
        self._in_use = self._scopes.pop()
