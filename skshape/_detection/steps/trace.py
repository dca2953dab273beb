"""A signal as the search for steps takes it, with the model of its noise."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import ndimage
from scipy.special import ndtri

from skshape._detection.samples import Samples
from skshape._detection.steps import stretches as kernel

LONGEST_SPIKE = 3
"""Samples. A level this brief is cut off if it lies `SPIKE_HEIGHT` above, or below, the
levels on both its sides: 0 0 9 9 9 0 0 is a spike, and not two steps.

A level between its neighbours stays, as in 0 0 5 5 5 9 9, and may be a plateau.
"""

SPIKE_HEIGHT = 5.0
"""Standard deviations. Normal noise passes this less than once in a million samples."""

SURROUNDINGS = 31
"""The samples that show the noise at a place: enough to know it within a quarter."""

ORDINARY_SHARE = 0.9
"""Of the differences of neighbours. The greater ones may be steps, and are capped."""

ROUNDING = 1e-6
"""Of the data's range. Smaller differences may be those of single precision."""

Span = tuple[int, int]
"""The start and the stop of a run of samples."""


class Color(NamedTuple):
    """Noise that is the sum of white noise and a first-order autoregression."""

    decay: float  # the autoregression's coefficient; 1 is a random walk
    slow_share: float  # its share in the variance of the differences of neighbours


WHITE = Color(0.0, 0.0)


class Lines(NamedTuple):
    """What is fitted to each of some stretches."""

    evidence: NDArray  # its logarithm
    slope: NDArray  # 0 where a level has more evidence than a line
    variance: NDArray  # the factor on the variances of `Trace.noise`
    dof: NDArray  # the degrees of freedom of that factor


@dataclass(frozen=True)
class Trace:
    """The samples that are present. The data are `unit` x `values`."""

    values: NDArray  # in units of the record's typical noise
    times: NDArray
    weights: NDArray
    typical: NDArray  # the variance of the noise around each sample, and at least 1
    unit: float
    least_variance: float  # that the noise can have
    color: Color = WHITE
    kurtosis: float = 0.0  # of the whitened noise, in excess of the normal one

    @classmethod
    def make(cls, samples: Samples) -> Self:
        """The trace of two or more samples, with their spikes cut off."""
        values = samples.values.ravel().astype(float)
        weights = (
            samples.weights.ravel().astype(float)
            if samples.has_weights
            else np.ones(len(values))
        )
        present = weights > 0
        values, times, weights = values[present], samples.locations[0], weights[present]
        is_exact = present.all() and np.ptp(weights) == 0 and is_exact_staircase(values)
        least = ROUNDING**2 if is_exact else samples.least_noise[0] ** 2
        values = without_spikes(values, weights, samples.white_noise[0] ** 2)

        squares = _squared_changes(values, weights)
        capped = np.minimum(squares, np.quantile(squares, ORDINARY_SHARE))
        variance = max(capped.mean(), least)
        return cls(
            values / np.sqrt(variance),
            times[present],
            weights,
            typical=np.maximum(_local_variance(values, weights) / variance, 1),
            unit=np.sqrt(variance),
            least_variance=least / variance,
        )

    def __len__(self) -> int:
        return len(self.values)

    def take(self, index: NDArray) -> Self:
        """Only these samples."""
        return replace(
            self,
            values=self.values[index],
            times=self.times[index],
            weights=self.weights[index],
            typical=self.typical[index],
        )

    def mirrored(self) -> Self:
        """The same samples from last to first, at minus their times."""
        backwards = self.take(np.arange(len(self))[::-1])
        return replace(backwards, times=-backwards.times)

    @cached_property
    def noise(self) -> NDArray:
        """The noise as the kernels take it; neighbours differ by a variance of 2."""
        decay, share = self.color
        gaps = np.diff(self.times, prepend=self.times[0] - 1)
        # What the autoregression gains in one unit of time; the kernels call it KICK.
        new_variance = share * (1 + decay) / self.weights
        noise = np.empty((5, len(self)))
        noise[kernel.TYPICAL] = self.typical
        noise[kernel.WHITE] = (1 - share) / self.weights
        noise[kernel.DECAY] = decay**gaps
        if decay < 1:
            noise[kernel.START] = new_variance / (1 - decay**2)
            noise[kernel.KICK] = noise[kernel.START] * (1 - noise[kernel.DECAY] ** 2)
        else:  # where a random walk starts is a part of the level, so any value serves
            noise[kernel.START] = new_variance
            noise[kernel.KICK] = new_variance * gaps
        return noise

    def fit(self, spans: ArrayLike) -> Lines:
        """A level or a line for each of the spans."""
        fits = kernel.fit_stretches(
            self.values,
            self.times,
            self.noise,
            self.least_variance,
            np.array(spans, np.int64),
        )
        return Lines(*fits.T)


def is_exact_staircase(values: NDArray) -> bool:
    """Whether most neighbours tie, and no level is as brief as a spike.

    Then the few changes are steps, and no sign of rare counts or of coarse rounding.
    """
    is_smooth = np.all(abs(values - _running_median(values)) < ROUNDING)
    return bool(is_smooth and np.median(abs(np.diff(values))) < ROUNDING)


def without_spikes(values: NDArray, weights: NDArray, white: float) -> NDArray:
    """The values; but their running median where they lie far from it."""
    median = _running_median(values)
    # That median may be the value of the least precise sample nearby.
    lowest = ndimage.minimum_filter1d(weights, 2 * LONGEST_SPIKE + 1)
    variance = np.maximum(_local_variance(values, weights), white) / lowest
    is_spike = (values - median) ** 2 > SPIKE_HEIGHT**2 * variance
    return np.where(is_spike, median, values)


def _running_median(values: NDArray) -> NDArray:
    """A median over so many samples that it follows steps, but not spikes."""
    size = min(2 * LONGEST_SPIKE + 1, 2 * len(values) - 1)
    return ndimage.median_filter(values, size, mode="mirror")


def _squared_changes(values: NDArray, weights: NDArray) -> NDArray:
    """From each two neighbours, an estimate of white noise's variance at weight 1."""
    return np.diff(values) ** 2 / (1 / weights[1:] + 1 / weights[:-1])


def _local_variance(values: NDArray, weights: NDArray) -> NDArray:
    """The white variance at each sample, by a running median, which ignores steps."""
    squares = _squared_changes(values, weights)
    size = min(SURROUNDINGS, 2 * len(squares) - 1)
    normal_median = ndtri(0.75) ** 2  # of the square of a standard normal variable
    median = ndimage.median_filter(squares, size, mode="reflect") / normal_median
    median = np.pad(median, 1, "edge")
    return (median[1:] + median[:-1]) / 2
