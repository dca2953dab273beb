"""Evenly spread parts of an array, on which a statistic is quick to take.

Mirrored data give the mirrored parts, so they also give the mirrored table.
"""

import itertools
import math
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from scipy import fft

SAMPLE_SIZE = 2**16
"""Samples on which the noise is measured, which gives it to a few per cent."""

WHOLE_SIZE = 2**17
"""Data up to this size are taken whole, as parts would save little."""

THINNED_SIZE = 2**14
"""Samples behind a median of the data, which gives it to 1% of their spread."""

PATCHES_PER_AXIS = {1: 8, 2: 2, 3: 2}
"""By the number of axes. More would cover the data better, but each would be too short
to show the noise's coarse power."""


def evenly(length: int, count: int) -> NDArray:
    """`count` indices below `length`, evenly spread: 1, 3, 6 and 8 for four of ten."""
    indices = ((np.arange(count) + 0.5) * length / count).astype(int)
    half = count // 2
    indices[:half] = length - 1 - indices[::-1][:half]
    return indices


def windows_around(
    values: NDArray, centers: NDArray, reach: int, strides: NDArray | int = 1
) -> NDArray:
    """For each centre, a row of the samples up to `reach` strides away on each axis.

    The ends are mirrored, so that sample -1 is sample 1.
    """
    last, steps = np.subtract(values.shape, 1), np.arange(-reach, reach + 1)[:, None]
    at = np.maximum(last - abs(last - abs(centers[:, None] + steps * strides)), 0)
    flat = at[:, :, 0]
    for axis in range(1, values.ndim):
        flat = flat[:, :, None] * values.shape[axis] + at[:, None, :, axis]
        flat = flat.reshape(len(centers), len(steps) ** (axis + 1))
    return values.take(flat)


def nearest_samples(positions: NDArray, shape: tuple[int, ...]) -> NDArray:
    """The indices of the samples nearest to positions of shape (k, ndim)."""
    return np.round(positions).astype(int).clip(0, np.subtract(shape, 1))


def between_samples(response: NDArray, tops: NDArray) -> NDArray:
    """The positions of the extremes at these flat indices, by parabolas."""
    at = np.column_stack(np.unravel_index(tops, response.shape))
    positions, last = at.astype(float), np.subtract(response.shape, 1)
    for axis, step in enumerate(np.eye(response.ndim, dtype=int)):
        before = response[tuple(np.maximum(at - step, 0).T)]
        after = response[tuple(np.minimum(at + step, last).T)]
        bend = 2 * response.flat[tops] - before - after
        positions[:, axis] += (after - before) / np.where(bend == 0, np.inf, 2 * bend)
    return positions.clip(at - 0.5, at + 0.5)


def thinned(values: NDArray) -> NDArray:
    """Single samples from all over the array, enough for a median."""
    most = 2 * round(THINNED_SIZE ** (1 / values.ndim) / 2)  # even, for the symmetry
    return values[np.ix_(*(evenly(n, min(n, most)) for n in values.shape))]


def patches(values: NDArray) -> NDArray:
    """A stack of whole blocks from all over the array, along a new first axis."""
    if values.size <= WHOLE_SIZE:
        return values[None]
    return np.stack([values[region] for region in _patch_regions(values.shape)])


@lru_cache(16)
def _patch_regions(shape: tuple[int, ...]) -> list[tuple[slice, ...]]:
    lengths, counts = list(shape), [1] * len(shape)
    # Short axes are taken whole, and leave more of the samples to the long ones.
    shortest_first = np.argsort(shape)
    for done, axis in enumerate(shortest_first):
        taken = math.prod(lengths[k] * counts[k] for k in shortest_first[:done])
        axes_left = len(shape) - done
        length = (SAMPLE_SIZE / taken) ** (1 / axes_left)
        if length < lengths[axis]:
            counts[axis] = PATCHES_PER_AXIS[axes_left]
            lengths[axis] = fft.next_fast_len(int(length / counts[axis]), True)
    spans = [
        [slice(start, start + length) for start in evenly(n - length + 1, count)]
        for n, length, count in zip(shape, lengths, counts, strict=True)
    ]
    return list(itertools.product(*spans))
