"""How much power the noise has at each scale, and whether it is a crowd of peaks."""

from dataclasses import dataclass, replace
from functools import lru_cache, reduce
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import fft
from scipy.special import ndtri

from skshape._detection import constants
from skshape._detection.samples import Samples, patches

_TINY = np.finfo(float).tiny


@dataclass(frozen=True)
class Spectrum:
    """The noise's power in each octave of frequency, from coarse to fine.

    Frequencies are in radians per sigma, so a peak's own scale is octave 0. White
    noise has its variance as its power.
    """

    octaves: NDArray
    power: NDArray
    skew: float  # of the values at the peaks' scale
    kurtosis: float
    count: float  # of independent values behind those two

    @classmethod
    def measure(
        cls, values: NDArray, samples: Samples, sigma: NDArray, reach: NDArray
    ) -> Self:
        """A low quantile of the band-passed values, which sparse peaks do not move."""
        parts, present = patches(values), samples.present
        used: Any = slice(None) if present is None else patches(present)
        if present is not None and not np.any(used):
            parts, used = values[None], present[None]
        axes, shape = range(1, parts.ndim), parts.shape[1:]
        octaves, bands, gains, counts = _bands(shape, tuple(sigma), max(reach / sigma))
        coefficients = fft.dctn(parts, axes=axes).astype(np.float32)
        *passed, z = (
            fft.idctn(coefficients * band, axes=axes, overwrite_x=True)[used].ravel()
            for band in bands
        )
        q, rank = constants.QUANTILE, int(constants.QUANTILE * z.size)
        normal = ndtri(0.5 + q / 2)
        lows = np.array([np.partition(abs(band), rank)[rank] for band in passed], float)
        power = (lows / normal) ** 2 / gains
        # Filling gaps smooths the finest noise away.
        power[-1] = max(power[-1], samples.least if present is None else samples.white)

        # A rise toward the coarse counts as far as it exceeds its standard error.
        variance = 2 * np.pi * q * (1 - q) * np.exp(normal**2) / normal**2
        variances = variance / counts * np.prod(shape) / z.size
        for k in reversed(range(len(power) - 1)):
            rise = np.log(max(power[k] / power[k + 1], 1 + constants.PRECISION))
            power[k] = power[k + 1] * np.exp(max(rise - variances[k] / rise, 0))
        count = z.size / np.prod(np.sqrt(2 * np.pi) * sigma)
        return cls(octaves, power, *_moments(z), count)

    @property
    def is_short(self) -> bool:
        """Whether there are too few values to tell a skewed distribution by."""
        return 1 / self.count**0.5 > constants.CROWD_SKEW

    @property
    def is_train(self) -> bool:
        """Whether the values are flat-topped, as those of evenly spaced peaks are."""
        limit = constants.TRAIN_KURTOSIS - 1 / self.count**0.5
        return not self.is_short and self.kurtosis < limit

    @property
    def is_crowd(self) -> bool:
        """Smooth noise is Gaussian. What is not shown to be, may be peaks."""
        limit = constants.CROWD_SKEW + 2 / self.count**0.5
        return self.is_short or self.is_train or abs(self.skew) > limit

    def limited(self) -> Self:
        """For smooth noise: a floor, so that a filter sharpens only so far."""
        least = self(np.ones(1))[0] / constants.SHARPENING
        return replace(self, power=np.maximum(self.power, least))

    def capped(self) -> Self:
        """For a crowd: a steep rise, down to their scale, is the peaks themselves."""
        steepest = 1 if self.is_train else constants.CROWD_SLOPE
        most = np.where(self.octaves[1:] > -2, steepest, np.inf)
        rises = np.minimum(self.power[:-1] / self.power[1:], most)
        return replace(self, power=np.cumprod([self.power[-1], *rises[::-1]])[::-1])

    def __call__(self, frequency: NDArray) -> NDArray:
        """The power at each frequency."""
        octave = np.log2(frequency + _TINY)
        return np.exp(np.interp(octave, self.octaves, np.log(self.power)))


def radial(angles: list[NDArray], sigma: NDArray | tuple[float, ...]) -> NDArray:
    """Radians per sigma, on the grid that has these radians per sample on its axes."""
    squares = [(angle * s) ** 2 for angle, s in zip(angles, sigma, strict=True)]
    return np.sqrt(reduce(np.add.outer, squares))


@lru_cache(4)
def _bands(
    shape: tuple[int, ...], sigma: tuple[float, ...], reach: float
) -> tuple[NDArray, ...]:
    """Octaves, and their bands on a cosine transform, with one for the peaks' scale.

    Also each octave's gain for white noise, and its number of independent values. A
    band falls off like a Gaussian in space, so a bright peak disturbs little of it.
    """
    frequency = radial([np.pi * np.arange(n) / n for n in shape], sigma)
    highest = 5  # radians per sigma, beyond which a Gaussian has no power
    finest = np.log2(min(np.pi * min(sigma), highest))
    octaves = finest - np.arange(max(finest + np.log2(3 * reach), 1))[::-1]
    squares = np.array([(frequency / 2**k) ** 2 for k in octaves])
    bands = squares * np.exp(1 - squares)
    bands[1:] **= 2  # the coarsest alone feels a curved background
    power = (bands**2).reshape(len(bands), -1)
    used = np.r_[power[:-1].sum(axis=1) > 0.5, True]
    power, octaves = power[used], octaves[used]
    counts = power.sum(axis=1) ** 2 / (power**2).sum(axis=1)
    peaks = (
        np.exp(-(frequency**2) / 8) * np.expm1(-((frequency * highest) ** 2) / 2) ** 2
    )
    bands = np.array([*bands[used], peaks])
    bands = np.where(bands > constants.PRECISION**2, bands, 0).astype(np.float32)
    return octaves, bands, power.mean(axis=1), counts


def _moments(z: NDArray) -> tuple[float, float]:
    """Skewness and kurtosis, of values clipped so that a few cannot decide them."""
    z = z - np.median(z)
    limit = 2 * constants.CLIP * np.median(abs(z)) / ndtri(0.75)
    z = z.clip(-limit, limit) if limit else z
    z = z.astype(float) - z.mean()
    z /= z.std() or 1
    return float(np.mean(z * z * z)), float(np.mean((z * z) ** 2))
