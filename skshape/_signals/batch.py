"""Signals as the bank takes them: float32, about 0, and with their gaps bridged."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from skshape._validation.data import copy_into

LARGEST = 1e15
"""Of the usual spread. The squares of more would overflow a float32."""


class Batch(NamedTuple):
    """Arrays have the axes (channel, signal, ...)."""

    values: NDArray
    starts: NDArray  # of the samples that are not padding
    stops: NDArray

    @classmethod
    def make(cls, X: NDArray, units: NDArray) -> Self:
        """From (signals, channels, samples), and the unit of each channel."""
        values = copy_into(np.empty(X.shape), X).swapaxes(0, 1)
        is_known, length = np.isfinite(values), values.shape[-1]
        starts = is_known.argmax(axis=-1)
        stops = np.where(is_known.any(-1), length - is_known[..., ::-1].argmax(-1), 0)
        for row in map(tuple, np.argwhere(~is_known.all(axis=-1))):
            known = np.flatnonzero(is_known[row])
            values[row] = (
                np.interp(np.arange(length), known, values[row][known])
                if len(known)
                else 0
            )
        values -= np.median(values[..., :: length // 16 + 1], axis=-1, keepdims=True)
        values /= units[:, None, None]
        return cls(
            values.clip(-LARGEST, LARGEST).astype(np.float32, "C"), starts, stops
        )

    def differenced(self) -> "Batch":
        """From each sample to the next."""
        return Batch(np.diff(self.values), self.starts, self.stops - 1)


def usual_spreads(X: NDArray) -> NDArray:
    """For each channel, the median range of its signals; 1 if that is 0."""
    values = np.ma.masked_invalid(copy_into(np.empty(X.shape), X))
    ranges = np.ma.median(values.max(axis=-1) - values.min(axis=-1), axis=0).filled(0)
    return np.where(ranges > 0, ranges, 1)
