"""How much power the noise has at each scale.

Frequencies are in radians per sigma, so a peak's own scale is frequency 1, or octave 0.
"""

import math
import sys
from dataclasses import dataclass
from functools import lru_cache, reduce
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from skshape._old_detection.robust import LOG_VARIANCE_OF_QUIET, quiet_spread
from skshape._old_detection.samples import Samples
from skshape._old_detection.shapes import Shapes

HIGHEST_FREQUENCY = 5
"""Beyond it a Gaussian peak has no power, so the noise there does not matter."""

LONGEST_WAVE = 3
"""The coarsest octave has one radian in about this many of a window's reaches."""

LEAST_BAND_WEIGHT = 0.5
"""An octave needs this sum of squared gains to be measured; short data have less."""

VARIANCE_POINTS = 4096
"""Frequencies over which the power is averaged, for the variance of a sample."""

NEGLIGIBLE_GAIN = 1e-12
"""Lesser gains are set to 0, as float32 is slow with their denormal products."""


@dataclass(frozen=True)
class Spectrum:
    """The noise's power in each octave, from coarse to fine.

    White noise has its variance as its power. The finest octave counts as white.
    """

    octaves: NDArray
    power: NDArray

    @classmethod
    def measure(cls, patches: "Patches", samples: Samples, shapes: Shapes) -> Self:
        """From a low quantile of the band-passed values, which few peaks move."""
        reach = max(shapes.reach / shapes.sigma) * shapes.scales[-1]
        bands = _bands(patches.shape, tuple(shapes.sigma), reach)
        passed = patches.band_passed(bands.gains)
        power = np.array([quiet_spread(band) ** 2 for band in passed])
        power /= bands.passed_power
        # Filling gaps smooths the finest noise away.
        least = (
            samples.least_variance
            if samples.present is None
            else samples.white_variance
        )
        power[-1] = max(power[-1], least)
        counts = bands.counts * passed.shape[1] / math.prod(patches.shape)
        return cls(bands.octaves, _rising(power, LOG_VARIANCE_OF_QUIET / counts))

    @property
    def white_power(self) -> float:
        """The variance of the noise's white part."""
        return self.power[-1]

    def variance(self, sigma: NDArray) -> float:
        """That of one sample: the mean power over all frequencies that the grid has."""
        return float(self.at_octaves(_octaves_of_grid(tuple(sigma))).mean())

    def __call__(self, frequency: NDArray) -> NDArray:
        """The power at each frequency."""
        return self.at_octaves(to_octaves(frequency))

    def at_octaves(self, octaves: NDArray) -> NDArray:
        """The power at the frequencies that have these logarithms."""
        return np.exp(np.interp(octaves, self.octaves, np.log(self.power)))


def to_octaves(frequency: NDArray) -> NDArray:
    """The logarithm to base 2, which is finite even for 0."""
    return np.log2(frequency + sys.float_info.min)


@lru_cache(4)
def _octaves_of_grid(sigma: tuple[float, ...]) -> NDArray:
    count = round(VARIANCE_POINTS ** (1 / len(sigma)))
    angles = np.pi * (np.arange(count) + 0.5) / count
    return np.sort(to_octaves(radial([angles] * len(sigma), sigma)), axis=None)


def radial(angles: list[NDArray], sigma: NDArray | tuple[float, ...]) -> NDArray:
    """Radians per sigma, on the grid that has these radians per sample on its axes."""
    squares = [(angle * s) ** 2 for angle, s in zip(angles, sigma, strict=True)]
    return np.sqrt(reduce(np.add.outer, squares))


@lru_cache(4)
def cosine_frequencies(shape: tuple[int, ...], sigma: tuple[float, ...]) -> NDArray:
    """The frequency of each coefficient of a cosine transform of this shape."""
    return radial([np.pi * np.arange(length) / length for length in shape], sigma)


def as_gains(gains: NDArray) -> NDArray:
    """Gains as `Patches.band_passed` takes them."""
    return np.where(gains > NEGLIGIBLE_GAIN, gains, 0).astype(np.float32)


class Patches(NamedTuple):
    """The cosine transforms of a stack of blocks, on which the noise is measured."""

    coefficients: NDArray
    is_present: NDArray | None  # in the blocks; None if all samples are

    @classmethod
    def transform(cls, values: NDArray, samples: Samples) -> Self:
        """Those of `values`, which have the samples' gaps."""
        blocks, is_present = samples.patches(values)
        coefficients = fft.dctn(blocks, axes=range(1, blocks.ndim))
        return cls(coefficients.astype(np.float32), is_present)

    @property
    def shape(self) -> tuple[int, ...]:
        """Of one block."""
        return self.coefficients.shape[1:]

    def band_passed(self, gains: NDArray) -> NDArray:
        """For each of the `gains`, a row of the filtered samples that are present."""
        filtered = gains[:, None] * self.coefficients
        passed = fft.idctn(filtered, axes=range(2, filtered.ndim), overwrite_x=True)
        if self.is_present is None:
            return passed.reshape(len(gains), -1)
        return passed[:, self.is_present]


def _rising(power: NDArray, log_variance: NDArray) -> NDArray:
    """The powers, made to rise toward the coarse, and only as far as they surely do.

    A rise of r in ln(power), with variance v, counts as r - v / r, and not below 0.
    """
    power = power.copy()
    for k in reversed(range(len(power) - 1)):
        rise = math.log(max(power[k] / power[k + 1], 1))
        is_sure = rise**2 > log_variance[k]
        power[k] = power[k + 1] * (
            math.exp(rise - log_variance[k] / rise) if is_sure else 1
        )
    return power


class _Bands(NamedTuple):
    """For each octave, from coarse to fine."""

    octaves: NDArray
    gains: NDArray  # on a cosine transform
    passed_power: NDArray  # the variance that it passes of white noise of variance 1
    counts: NDArray  # of independent values that it leaves


@lru_cache(4)
def _bands(shape: tuple[int, ...], sigma: tuple[float, ...], reach: float) -> _Bands:
    """The bands for blocks of this shape, and windows that `reach` so many sigmas.

    With s the squared ratio of a frequency to the band's own, the gain is
    (s exp(1 - s)) ** 2. That falls off like a Gaussian in space, so a bright peak
    disturbs little of it, and it is blind to a curved background. The coarsest band is
    not squared, and so feels what curvature is left.
    """
    frequency = cosine_frequencies(shape, sigma)
    finest = np.log2(min(np.pi * min(sigma), HIGHEST_FREQUENCY))
    count = max(finest + np.log2(LONGEST_WAVE * reach), 1)
    octaves = finest - np.arange(count)[::-1]
    squares = np.array([(frequency / 2**octave) ** 2 for octave in octaves])
    gains = squares * np.exp(1 - squares)
    gains[1:] **= 2

    squared = (gains**2).reshape(len(gains), -1)
    is_used = squared.sum(axis=1) > LEAST_BAND_WEIGHT
    is_used[-1] = True
    squared = squared[is_used]
    counts = squared.sum(axis=1) ** 2 / (squared**2).sum(axis=1)
    gains = as_gains(gains[is_used])
    return _Bands(octaves[is_used], gains, squared.mean(axis=1), counts)
