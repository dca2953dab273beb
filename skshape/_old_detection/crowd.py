"""Is what looks like smooth noise really a crowd of peaks?

Both have much power at the peaks' scale. But noise is Gaussian there, whereas a crowd
is skewed to the side of its peaks or, if they are evenly spaced, is like a sine.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from skshape._old_detection.robust import MEDIAN_ABSOLUTE, median
from skshape._old_detection.samples import Samples
from skshape._old_detection.spectrum import (
    Patches,
    Spectrum,
    as_gains,
    cosine_frequencies,
)

BAND_SIGMAS = (0.5, 5.0)
"""The peaks' scale is what lies between Gaussian blurs of these multiples of sigma."""

MOMENT_CLIP = 6.0
"""Standard deviations at which values are clipped, so that a few cannot decide."""

CROWD_SKEW = 0.25
"""The skewness from which the data are a crowd."""

WHITE_GRAIN = 0.6
"""The noise is white at the finest scales if its grain has this share of the power in
the spectrum's finest octave. Smoothed or drifting noise has less."""


class _Bars(NamedTuple):
    """What it takes for smooth data to count as a crowd.

    Of n values, chance may move a moment by its number here over the root of n.
    """

    chance_skew: float
    chance_kurtosis: float
    fewest_values: int  # with fewer, the data cannot be shown to be noise


LOW_BARS = _Bars(chance_skew=2.0, chance_kurtosis=1.0, fewest_values=16)
"""For data whose finest noise is white. Smooth bumps are then seldom noise, so a record
shorter than 40 sigma is given the benefit of the doubt."""

HIGH_BARS = _Bars(chance_skew=4.0, chance_kurtosis=2.0, fewest_values=12)
"""For data whose finest noise is smooth, where coarser bumps are likely noise too. Only
a record shorter than 30 sigma is given that benefit."""

TRAIN_KURTOSIS = 2.2
"""Below it the data are a train of peaks: halfway from a sine's 1.5 to noise's 3."""

LONGEST_PERIOD = 18
"""In sigmas. A wave of this period has crests 3 times as wide as sigma, which are no
longer the peaks that were asked for."""

FREQUENCY_BINS = np.linspace(0, 5, 251)
"""In radians per sigma. They tell that period to 5%."""

STEEPEST_RISE = 6.0
"""The most by which noise gains in power per octave under a crowd; a drift gains 4."""

MOST_OVER_GRAIN = 16.0
"""The most by which the white power under a train exceeds that of the grain. A dense
train leaks into the finest octave, but not into differences between samples."""

COARSEST_OCTAVE = -2
"""Of a crowd's own power. What is coarser still is noise, however steeply it rises."""


@dataclass(frozen=True)
class Texture:
    """The distribution of the values at the peaks' scale."""

    skew: float
    kurtosis: float
    count: float  # of independent values behind these
    bars: _Bars
    patches: Patches
    sigma: tuple[float, ...]

    @classmethod
    def measure(
        cls, patches: Patches, samples: Samples, sigma: NDArray, spectrum: Spectrum
    ) -> Self:
        """The texture of patches that have this spectrum, for peaks of `sigma`."""
        (passed,) = patches.band_passed(_gain(patches.shape, tuple(sigma))[None])
        count = passed.size / math.prod(math.sqrt(2 * np.pi) * sigma)
        is_white = samples.white_variance > WHITE_GRAIN * spectrum.white_power
        bars = LOW_BARS if is_white else HIGH_BARS
        return cls(*_skew_and_kurtosis(passed), count, bars, patches, tuple(sigma))

    @property
    def is_short(self) -> bool:
        """Whether there are too few values to tell anything by."""
        return self.count < self.bars.fewest_values

    @property
    def is_skewed(self) -> bool:
        """Whether one side has more or greater peaks than the other."""
        chance = self.bars.chance_skew / np.sqrt(self.count)
        return abs(self.skew) > CROWD_SKEW + chance

    @property
    def is_train(self) -> bool:
        """Whether the values are those of evenly spaced peaks of about this width."""
        is_flat = self.kurtosis < TRAIN_KURTOSIS - self.bars.chance_kurtosis / np.sqrt(
            self.count
        )
        return is_flat and not self.is_short and self._period < LONGEST_PERIOD

    @property
    def looks_crowded(self) -> bool:
        """Whether the values are not shown to be noise."""
        return self.is_short or self.is_train or self.is_skewed

    @property
    def side(self) -> int:
        """1 if a crowd here is one of peaks, -1 if of dips, and 0 if it is unclear."""
        return int(np.sign(self.skew)) if abs(self.skew) > CROWD_SKEW else 0

    @cached_property
    def _period(self) -> float:
        """That of the median frequency of the power at the peaks' scale, in sigmas."""
        shape = self.patches.shape
        passed = self.patches.coefficients * _gain(shape, self.sigma)
        power = np.sum(passed.astype(float) ** 2, axis=0)
        frequency = cosine_frequencies(shape, self.sigma)
        powers, borders = np.histogram(frequency, FREQUENCY_BINS, weights=power)
        return 2 * np.pi / borders[1:][powers.cumsum().searchsorted(powers.sum() / 2)]

    def without_crowd(self, spectrum: Spectrum, grain_variance: float) -> Spectrum:
        """The noise under a crowd: a steep rise in power is the peaks' own.

        Going from fine to coarse, power[k] is at most `STEEPEST_RISE` times
        power[k + 1]. Under a train, whose power may all lie in one octave, it is equal.
        """
        power, white, steepest = spectrum.power, spectrum.white_power, STEEPEST_RISE
        if self.is_train:
            white, steepest = min(white, MOST_OVER_GRAIN * grain_variance), 1
        limits = np.where(spectrum.octaves[1:] > COARSEST_OCTAVE, steepest, np.inf)
        rises = np.minimum(power[:-1] / power[1:], limits)
        from_fine = np.cumprod([white, *rises[::-1]])
        return replace(spectrum, power=from_fine[::-1])


@lru_cache(4)
def _gain(shape: tuple[int, ...], sigma: tuple[float, ...]) -> NDArray:
    """What passes the peaks' scale, on a cosine transform of this shape."""
    frequency = cosine_frequencies(shape, sigma)
    fine, coarse = (np.exp(-((frequency * s) ** 2) / 2) for s in BAND_SIGMAS)
    return as_gains(fine * (1 - coarse) ** 2)


def _skew_and_kurtosis(values: NDArray) -> tuple[float, float]:
    z = values - median(values)
    limit = MOMENT_CLIP * median(abs(z)) / MEDIAN_ABSOLUTE
    z = (z.clip(-limit, limit) if limit else z).astype(float)
    z -= z.sum() / len(z)
    squares = z * z
    variance = squares.sum() / len(z) or 1
    third, fourth = (
        np.einsum("i,i", squares, other) / len(z) for other in (z, squares)
    )
    return float(third / variance**1.5), float(fourth / variance**2)
