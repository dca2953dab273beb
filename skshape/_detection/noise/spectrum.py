"""How much power the noise has at each scale, and whether that is really a crowd's.

Many peaks add power at their own scale, just as smooth noise does. But noise is
Gaussian there, and spread over several octaves. A crowd is skewed to the side of its
peaks or, if they are evenly spaced, has its power in one octave.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from skshape._detection.noise.bands import Bands
from skshape._detection.samples import PerFrame, Samples
from skshape._kernels.jit import jit_in_place

CROWD_SKEW = 0.15
"""By so much a crowd's skewness is above what the noise and chance give."""

FEWEST_VALUES = 14
"""With fewer, in a record of 35 sigma, smooth bumps cannot be shown to be noise."""

WAVE_OCTAVES = (-1.6, 1.2)
"""A wave with a period from 19 down to 3 sigma has crests like the peaks that are
looked for."""

WAVE_CONTRAST = 10.0
"""Times the power two or three octaves to either side, that a wave has in its own."""

STEEPEST_RISE = 4.0
"""The most by which noise gains in power per octave under a crowd, as a drift does."""

COARSEST_OF_CROWD = -2
"""The octave. What is coarser still is noise, however steeply it rises."""

SHARPENING = 30.0
"""The most by which fine detail may outweigh a peak's own scale in a filter. Smooth
noise would ask for more, but no template is exact enough for that."""

COLOR_OCTAVE = -1.0
"""Between the scale of a peak and that of its window."""


@dataclass(frozen=True)
class Spectrum(PerFrame):
    """The noise's power in each octave, from coarse to fine. The finest is white."""

    coarsest: float  # the first octave
    log_power: NDArray  # (frames, octaves)

    @classmethod
    def make(
        cls, bands: Bands, samples: Samples, is_crowd: NDArray, finest_scale: float
    ) -> Self:
        """That of the noise alone, given what was measured."""
        power = np.maximum(bands.power, samples.least_noise[:, None] ** 2)
        if samples.has_weights:  # filling gaps smooths the finest noise away
            has_gaps = samples.weights.min(axis=(1, 2, 3)) == 0
            white = np.where(has_gaps, samples.white_noise**2, 0)
            power[:, -1] = np.maximum(power[:, -1], white)
        log_power = np.log(power)
        n_coarse = math.ceil(COARSEST_OF_CROWD - bands.coarsest)
        _make_rising(log_power, bands.log_variance, is_crowd, n_coarse)
        at_peak = cls(bands.coarsest, log_power).log_at(-math.log2(finest_scale))
        floor = at_peak[:, None] - math.log(SHARPENING)
        return cls(bands.coarsest, np.maximum(log_power, floor))

    @property
    def white(self) -> NDArray:
        """The standard deviation of the noise's white part."""
        return np.exp(self.log_power[:, -1] / 2)

    @property
    def color(self) -> NDArray:
        """The logarithm of the power that disturbs a fit, over the white power."""
        return self.log_at(COLOR_OCTAVE) - self.log_power[:, -1]

    def log_at(self, octaves: NDArray | float) -> NDArray:
        """For each frame, the logarithm of the power at these octaves."""
        last = self.log_power.shape[1] - 1
        at = np.minimum(np.maximum(octaves - self.coarsest, 0), last)
        below = at.astype(int)
        low = self.log_power[:, below]
        return low + (at - below) * (
            self.log_power[:, np.minimum(below + 1, last)] - low
        )


def looks_crowded(bands: Bands) -> NDArray:
    """Whether each frame's power at the peaks' scale is not shown to be noise."""
    excesses = [
        abs(skew.value) - skew.gain * abs(bands.noise_skew) - skew.chance
        for skew in bands.skews
    ]
    is_skewed = np.max(excesses, axis=0) > CROWD_SKEW
    return is_skewed | (bands.peak_count < FEWEST_VALUES) | _has_wave(bands)


def crowded_side(bands: Bands) -> NDArray:
    """1 where the residual is skewed as by peaks, -1 as by dips, and else 0."""
    skew = bands.skews[0].value
    return np.where(abs(skew) > CROWD_SKEW, np.sign(skew), 0)


def _has_wave(bands: Bands) -> NDArray:
    """Whether an octave at the peaks' scale stands out of those to both sides."""
    power, has_wave = bands.power, np.zeros(len(bands.power), bool)
    for k in range(2, power.shape[1] - 1):
        if WAVE_OCTAVES[0] < bands.coarsest + k < WAVE_OCTAVES[1]:
            coarser = power[:, max(k - 3, 0) : k - 1].max(axis=1)
            finer = power[:, min(k + 2, power.shape[1] - 1)]
            is_top = power[:, k] > power[:, k - 1]
            has_wave |= is_top & (
                power[:, k] > WAVE_CONTRAST * np.maximum(coarser, finer)
            )
    return has_wave


@jit_in_place
def _make_rising(
    log_power: NDArray, log_variance: NDArray, is_crowd: NDArray, n_coarse: int
) -> None:
    """Make the powers rise toward the coarse, and only as far as they surely do.

    A rise of r with variance v counts as r - v / r, and not below 0. Under a crowd, a
    rise is the peaks' own if it is steep, or if coarser octaves do not keep it up.
    """
    for frame in range(len(log_power)):
        row, coarser = log_power[frame], -np.inf
        for k in range(len(row) if is_crowd[frame] else 0):
            if k < max(n_coarse, 1):
                coarser = max(coarser, row[k])
            elif k < len(row) - 1:
                row[k] = min(row[k], coarser)
        before = row[-1]
        for k in range(len(row) - 2, -1, -1):
            rise, variance = row[k] - before, log_variance[frame, k]
            rise = rise - variance / rise if rise > math.sqrt(variance) else 0.0
            before += rise
            if is_crowd[frame] and k + 1 >= n_coarse:
                rise = min(rise, math.log(STEEPEST_RISE))
            row[k] = row[k + 1] + rise
