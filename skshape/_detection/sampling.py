"""Evenly spread parts of an array, on which a statistic is quick to take.

Mirrored data give the mirrored parts, so they also give the mirrored table.
"""

import itertools
import math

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


def mirrored_index(at: NDArray, shape: tuple[int, ...]) -> tuple[NDArray, ...]:
    """An index for the samples `at`, of shape (..., ndim); -1 stands for sample 1."""
    last = np.subtract(shape, 1)
    return tuple(np.moveaxis((last - abs(last - abs(at))).clip(0), -1, 0))


def thinned(values: NDArray) -> NDArray:
    """Single samples from all over the array, enough for a median."""
    most = 2 * round(THINNED_SIZE ** (1 / values.ndim) / 2)  # even, for the symmetry
    return values[np.ix_(*(evenly(n, min(n, most)) for n in values.shape))]


def patches(values: NDArray) -> NDArray:
    """A stack of whole blocks from all over the array, along a new first axis."""
    lengths, counts = list(values.shape), [1] * values.ndim
    if values.size > WHOLE_SIZE:
        # Short axes are taken whole, and leave more of the samples to the long ones.
        shortest_first = np.argsort(values.shape)
        for done, axis in enumerate(shortest_first):
            taken = math.prod(lengths[k] * counts[k] for k in shortest_first[:done])
            axes_left = values.ndim - done
            length = (SAMPLE_SIZE / taken) ** (1 / axes_left)
            if length < lengths[axis]:
                counts[axis] = PATCHES_PER_AXIS[axes_left]
                lengths[axis] = fft.next_fast_len(int(length / counts[axis]), True)
    spans = [
        [slice(start, start + length) for start in evenly(n - length + 1, count)]
        for n, length, count in zip(values.shape, lengths, counts, strict=True)
    ]
    return np.stack([values[region] for region in itertools.product(*spans)])
