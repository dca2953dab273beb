"""Stamps as the page holds them: small, and with one byte for each sample."""

import math
from base64 import b64encode
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skshape._validation.data import computed, copy_into

LONGEST = {1: 240, 2: 64}
"""Samples along a curve and along an image's side. A card could not show more."""

WHITE, MISSING = 254, 255
"""The byte of the highest value, and that of a sample without one."""

OUTLYING_SHARE = 0.02
"""Of an image's pixels at each end. They set its greys only if near the centre."""


def encode(stamps: NDArray) -> list[dict[str, Any]]:
    """From (stamps, channels, ...). Of a volume, the middle plane is taken."""
    middle = [length // 2 for length in stamps.shape[2:-2]]
    planes = stamps[:, :, *middle]
    values = _shrunk(copy_into(np.empty(planes.shape, np.float64), computed(planes)))
    low, high = _ranges(values)
    scaled = np.divide(
        values - low, high - low, np.full(values.shape, 0.5), where=high > low
    )
    levels = np.where(np.isnan(values), MISSING, np.rint(WHITE * scaled.clip(0, 1)))
    return [
        {"shape": values.shape[1:], "bytes": b64encode(each.tobytes()).decode()}
        for each in levels.astype(np.uint8)
    ]


def _shrunk(values: NDArray) -> NDArray:
    """The means of blocks, with NaN for whatever is missing."""
    is_known = np.isfinite(values)
    sums, counts = np.where(is_known, values, 0), is_known.astype(np.int32)
    block = math.ceil(max(values.shape[2:]) / LONGEST[values.ndim - 2])
    for axis in range(2, values.ndim) if block > 1 else ():
        starts = np.arange(0, values.shape[axis], block)
        sums, counts = (np.add.reduceat(each, starts, axis) for each in (sums, counts))
    return np.divide(sums, counts, np.full(sums.shape, np.nan), where=counts > 0)


def _ranges(values: NDArray) -> tuple[NDArray, NDArray]:
    """The lowest and the highest value to show, for each channel of each stamp."""
    axes = tuple(range(2, values.ndim))
    if len(axes) == 1:
        return np.fmin.reduce(values, 2, keepdims=True), np.fmax.reduce(
            values, 2, keepdims=True
        )
    ordered = np.sort(values.reshape(*values.shape[:2], 1, -1))  # with NaN last
    last = np.maximum((~np.isnan(ordered)).sum(axis=-1, keepdims=True) - 1, 0)
    n_outlying = (OUTLYING_SHARE * last).astype(int)
    low = np.take_along_axis(ordered, n_outlying, -1)
    high = np.take_along_axis(ordered, last - n_outlying, -1)
    rows, columns = (slice(n // 3, n - n // 3) for n in values.shape[2:])
    centre = values[:, :, rows, columns]
    return (
        np.fmin(low, np.fmin.reduce(centre, axes, keepdims=True)),
        np.fmax(high, np.fmax.reduce(centre, axes, keepdims=True)),
    )
