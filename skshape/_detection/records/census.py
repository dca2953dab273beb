"""What the values of each frame are like: their range, middle and rounding."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import numpy as np
from numpy.typing import NDArray

THINNED_SIZE = 2**12
"""Samples behind a median of the data or their white noise, which is known to 2%."""

HUGE = 1e12
"""Times the distance between the quartiles. A value that far may be a fill value."""

MANY_TIES = 0.01
"""The share of equal values from which some may be stuck."""

FLOAT_PRECISION, DRIFT_PRECISION = 1e-6, 1e-3
"""Of the distance between the quartiles: a lesser second difference is that of floats,
or that of a smooth drift under rounded values."""

WHOLE, WHOLE_SHARE, FEWEST_STEPS = 0.1, 0.8, 10
"""Data are rounded if this share of their changes, and at least so many, lie within the
first of a whole number of steps. A fifth do so by chance."""

MOST_CHANGING = 0.95
"""Of the samples. If more change, the noise is several steps, and hides the
rounding."""

FEWEST_CLIPPED = 3
"""Samples that must share an extreme value. A peak between two samples gives two."""


@dataclass(frozen=True)
class Census:
    """A frame that has no values counts as 0."""

    low: NDArray
    high: NDArray
    median: NDArray
    step: NDArray  # to which the values are rounded, if that is coarse; else 0
    precision: NDArray  # below which a difference is that of floats
    has_suspects: NDArray  # values that repeat, or that dwarf the others
    has_missing: bool

    @classmethod
    def take(cls, data: NDArray) -> Self:
        """Infinite values become NaN, in place."""
        rows = data.reshape(len(data), -1)
        low, high = rows.min(axis=1), rows.max(axis=1)
        has_missing = not (np.isfinite(low).all() and np.isfinite(high).all())
        if has_missing:
            rows[np.isinf(rows)] = np.nan
            low = np.nan_to_num(np.fmin.reduce(rows, axis=1))
            high = np.nan_to_num(np.fmax.reduce(rows, axis=1))
        rising = np.sort(rows[:, thinned(rows.shape[1])], axis=1)  # NaN come last
        counts, each = np.isfinite(rising).sum(axis=1), np.arange(len(rows))
        lower, median, upper = rising[each, np.outer([1, 2, 3], counts) // 4]
        median = np.where(counts > 0, median, low)
        with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
            usual = np.where(counts > 0, upper - lower, 0)
            is_huge = high - low > HUGE * usual
            precision = FLOAT_PRECISION * usual + 2 * np.spacing(abs(median))
            step = _rounding_step(data, 10 * precision + DRIFT_PRECISION * usual)
        n_extreme = ((rows == low[:, None]) | (rows == high[:, None])).sum(axis=1)
        has_ties = (rising[:, 1:] == rising[:, :-1]).sum(axis=1) > MANY_TIES * counts
        has_suspects = (has_ties | is_huge | (n_extreme > 2)) & (high > low)
        return cls(low, high, median, step, precision, has_suspects, has_missing)


def _rounding_step(data: NDArray, ties: NDArray) -> NDArray:
    """The second differences of rounded data are whole steps, or else ties.

    That still shows if a smooth drift was taken off afterwards, as instruments do.
    """
    rows, length = data.reshape(len(data), -1), data.shape[-1]
    at, each = thinned(rows.shape[1]), np.arange(len(rows))
    at = at[at % length < length - 2]
    if not len(at):
        return np.zeros(len(data))
    changes = np.sort(abs(rows[:, at + 2] - 2 * rows[:, at + 1] + rows[:, at]), axis=1)
    is_real = changes > ties[:, None]
    counts, n_real = np.isfinite(changes).sum(axis=1), is_real.sum(axis=1)
    step = changes[each, np.minimum(counts - n_real + n_real // 10, len(at) - 1)]
    multiples = changes / step[:, None]
    n_whole = (is_real & (abs(multiples - multiples.round()) < WHOLE)).sum(axis=1)
    is_rounded = n_whole > np.maximum(WHOLE_SHARE * n_real, FEWEST_STEPS)
    return np.where(is_rounded & (n_real < MOST_CHANGING * counts), step, 0)


@lru_cache(16)
def thinned(size: int, most: int = THINNED_SIZE) -> NDArray:
    """Flat indices from all over an array. They fall in with no row's length."""
    if size <= most:
        return np.arange(size)
    shares = np.arange(most // 2) * (np.sqrt(5) - 1) / 2 % 1
    half = np.unique((shares * (size // 2)).astype(int))
    return np.r_[half, size - 1 - half[::-1]]


def piled_up(values: NDArray, extreme: float, sign: int) -> NDArray:
    """The indices of a frame's samples at a ceiling (1) or a floor (-1), if it is one.

    Values pile up there: more of them have the extreme value than have the next one.
    """
    is_extreme = values == extreme
    count = np.count_nonzero(is_extreme)
    if count >= FEWEST_CLIPPED:
        following = sign * np.nanmax(sign * values[~is_extreme])
        if count > np.count_nonzero(values == following):
            return np.argwhere(is_extreme)
    return np.empty((0, values.ndim), int)
