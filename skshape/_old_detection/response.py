"""A filter's response to the residual, and how high noise would get in it."""

from dataclasses import dataclass
from functools import reduce
from typing import Self

import numpy as np
from numpy.typing import NDArray

from skshape._kernels.extrema import find_extrema
from skshape._old_detection.correlation import correlate
from skshape._old_detection.filtering import Filter
from skshape._old_detection.level import Level
from skshape._old_detection.samples import Samples
from skshape._old_detection.sampling import patches
from skshape._old_detection.shapes import as_volume
from skshape._old_detection.threshold import rice_threshold

FLOAT32_NOISE = 1e-6
"""With a white variance above this, the rounding of float32 sums is far below it."""

LEAST_ROUGHNESS = 0.3
"""Of the roughest axis: the least that is believed of another."""


@dataclass(frozen=True)
class Response:
    """The response is scaled at each sample, so that its noise is as even as can be.

    It is lowered at the ends of the data, where mirrored noise counts twice, and where
    the weights are low.
    """

    filter: Filter
    scaled: NDArray
    end_gains: list[NDArray]  # along each axis
    weight_gains: NDArray | None  # at each sample
    spacing: NDArray  # on each axis, from which its values are independent
    level: Level  # the spread of `scaled`
    threshold: float  # in such levels

    @classmethod
    def make(
        cls,
        matched: Filter,
        residual: NDArray,
        samples: Samples,
        size: tuple[int, ...],
        false_alarms: float,
    ) -> Self:
        """Filter the residual, with a threshold for so many false alarms in `size`."""
        dtype = np.float32 if samples.white_variance > FLOAT32_NOISE else np.float64
        scaled = correlate(residual, matched.kernel, dtype)
        end_gains, weight_gains = matched.end_gains(scaled.shape), None
        for axis, gains in enumerate(end_gains):
            near_ends = np.flatnonzero(gains < 1)
            scaled.swapaxes(axis, -1)[..., near_ends] *= gains[near_ends]
        roughness = matched.roughness
        if samples.weights:
            weight_gains = samples.weights.gains
            scaled *= weight_gains
        elif scaled.ndim > 1:
            roughness = roughness * _anisotropy(scaled, roughness)

        spacing = np.maximum(1 / roughness, 1)
        least = np.sqrt(samples.least_variance) * matched.white_gain
        level = Level.measure(scaled, samples, spacing, least)
        threshold = rice_threshold(size, roughness, false_alarms)
        return cls(matched, scaled, end_gains, weight_gains, spacing, level, threshold)

    def gain_at(self, at: NDArray) -> NDArray:
        """The factor by which the response is scaled at these samples."""
        by_axis = [gains[i] for gains, i in zip(self.end_gains, at.T, strict=True)]
        gain = reduce(np.multiply, by_axis)
        if self.weight_gains is None:
            return gain
        return gain * self.weight_gains[tuple(at.T)]

    def extremes(self, threshold_share: float) -> NDArray:
        """The maxima and minima that may reach a share of the threshold, as samples."""
        least = threshold_share * self.threshold * self.level.grid.min()
        found = find_extrema(as_volume(self.scaled), least)
        if self.weight_gains is not None:
            # Error bars that grow with a peak make a hollow of its scaled response.
            unscaled = (self.scaled / self.weight_gains).astype(np.float32)
            found = np.union1d(found, find_extrema(as_volume(unscaled), least))
        return np.column_stack(np.unravel_index(found, self.scaled.shape))


def _anisotropy(response: NDArray, expected: NDArray) -> NDArray:
    """The response's roughness on each axis over the expected, as a share of the most.

    The spectrum is the same in all directions, but the noise of a scan is not.
    """
    blocks = patches(response)
    slopes = [np.mean(abs(np.diff(blocks, axis=k))) for k in range(1, blocks.ndim)]
    ratios = slopes / expected
    if not ratios.any():
        return np.ones(len(ratios))
    return (ratios / ratios.max()).clip(LEAST_ROUGHNESS)
