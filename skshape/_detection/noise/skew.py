"""How skewed the residual is: at the peaks' scale, and in its single samples."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from skshape._detection.samples import Samples

MOMENT_CLIP = 3.5
"""Standard deviations at which values are clipped, so that a few decide no skewness."""

CHANCE_SKEW = 4.0
"""Over the root of the number of peaks that the data could hold: a skewness at their
scale that Gaussian noise seldom reaches."""

CHANCE_OF_WHITENED = 2.2 * math.sqrt(6)
"""The same for a whitened signal, over the root of its independent values: 2.2 standard
errors."""

WHITENED_OCTAVES = (-1.5, 2.5)
"""Those in which a train of peaks has its wave and that wave's overtones."""

LEAST_POWER = 1e-4
"""Of that at the peaks' scale: the least by which an octave is whitened."""

CORRELATION_RANGE = (0.01, 0.9999)
"""Of neighbouring samples, within which a correlation length can be had from it."""

FARTHEST_NOISE = 10.0
"""Standard deviations. Even exponential noise passes that once in 60,000 samples."""

MOST_OVER_BENDS = 4.0
"""The noise's skewness over that of its second differences. It is 2.4 if it is
white."""

SKEW_RUN = 256
"""Samples behind each skewness: enough to hold some of the rarest counts."""


class Skew(NamedTuple):
    """The skewness of each frame at the peaks' scale, and what noise would give."""

    value: NDArray
    chance: NDArray  # that Gaussian noise seldom passes
    gain: NDArray | float  # the share of the single samples' skewness that shows in it


def band_skew(
    band: NDArray, spreads: NDArray, counts: NDArray, n_peaks: NDArray, gain: float
) -> Skew:
    """That of rows with these spreads, which are 0 but for `counts` values."""
    value = _clipped_skewness(band, spreads, counts)
    return Skew(value, CHANCE_SKEW / np.sqrt(n_peaks), gain)


def whitened(
    bands: NDArray, power: NDArray, octaves: NDArray, white: NDArray
) -> NDArray:
    """The sum of each signal's bands, each weighted to the same power.

    At the peaks' scale, which is the last band, a dense train is a plain wave. It is
    skewed only with its overtones. Those count as far as they are not white noise.
    """
    power = np.maximum(power, LEAST_POWER * power[:, -1:]) + np.finfo(np.float32).tiny
    is_used = (octaves > WHITENED_OCTAVES[0]) & (octaves < WHITENED_OCTAVES[1])
    shares = np.ones(power.shape)
    shares[:, :-1] = np.where(is_used, 1 - white[:, None] ** 2 / power[:, :-1], 0)
    gains = np.maximum(shares, 0) / np.sqrt(power)
    return (gains.astype(np.float32)[:, None] @ bands)[:, 0]


def signal_skew(values: NDArray, spreads: NDArray, counts: NDArray) -> Skew:
    """That of `whitened` signals, whose own smoothness says what chance can do."""
    squares = np.vecdot(values, values).astype(float) + np.finfo(np.float32).tiny
    correlation = np.vecdot(values[:, 1:], values[:, :-1]) / squares
    # The sum of the cubed correlations at all lags, if they fall as a Gaussian does.
    length = np.sqrt(np.pi / 3 / -np.log(correlation.clip(*CORRELATION_RANGE)))
    length = np.maximum(length, 1)
    spreads = np.maximum(spreads, np.sqrt(LEAST_POWER**2 * squares / counts))
    return Skew(
        _clipped_skewness(values, spreads, counts),
        CHANCE_OF_WHITENED * np.sqrt(length / counts),
        length**-0.5,
    )


def sample_skew(patches: NDArray, samples: Samples, fine_spread: NDArray) -> NDArray:
    """The median over runs of samples, without those that are too far out for noise.

    Where most samples tie, the others are the measure of that.
    """
    of_untied = samples.white_noise / np.sqrt(np.maximum(1 - samples.ties, 1e-4))
    limit = FARTHEST_NOISE * np.maximum(fine_spread, of_untied)
    scaled = patches.reshape(len(patches), -1) / limit[:, None].astype(np.float32)
    scaled[abs(scaled) > 1] = 0
    of_samples = _median_skewness(scaled)
    # Faint peaks skew the samples too, but not their second differences.
    bends = scaled[:, 1:-1] - (scaled[:, :-2] + scaled[:, 2:]) / 2
    chance = np.sqrt(6 / bends.shape[1])
    most = MOST_OVER_BENDS * (abs(_median_skewness(bends)) + chance)
    return np.clip(of_samples, -most, most)


def _median_skewness(rows: NDArray) -> NDArray:
    length = min(SKEW_RUN, rows.shape[1])
    whole_runs = rows[:, : rows.shape[1] // length * length]
    skews = np.sort(_skewness(whole_runs.reshape(len(rows), -1, length), length))
    return (skews[:, skews.shape[1] // 2] + skews[:, (skews.shape[1] - 1) // 2]) / 2


def _clipped_skewness(values: NDArray, spreads: NDArray, counts: NDArray) -> NDArray:
    scaled = values / spreads[:, None].astype(np.float32)
    return _skewness(np.maximum(np.minimum(scaled, MOMENT_CLIP), -MOMENT_CLIP), counts)


def _skewness(values: NDArray, counts: NDArray | int) -> NDArray:
    """Along the last axis, of values from about -1 to 1."""
    squares = values * values
    sums = values.sum(axis=-1), squares.sum(axis=-1), np.vecdot(squares, values)
    mean, second, third = (each.astype(float) / counts for each in sums)
    variance = np.maximum(second - mean**2, 1e-4 * second + 1e-20)
    return (third - 3 * mean * variance - mean**3) / variance**1.5
