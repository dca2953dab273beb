"""The residual in bands of frequency, on which the noise is measured.

Frequencies are in radians per sigma, so a peak's own scale is frequency 1, or octave 0.
"""

import itertools
import math
from functools import lru_cache, reduce
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import fft
from scipy.special import ndtri

from skshape._detection.noise.skew import (
    Skew,
    band_skew,
    sample_skew,
    signal_skew,
    whitened,
)
from skshape._detection.samples import Samples
from skshape._detection.shapes import Shapes

SAMPLE_SIZE = 2**15
"""Samples on which the noise is measured, which gives it to a few per cent."""

WHOLE_SIZE = 2**16
"""Data up to this size are taken whole, as patches would save little."""

PATCHES_PER_AXIS = {1: 8, 2: 2, 3: 2}
"""By the number of axes. More would cover the data better, but each would be too short
to show the noise's coarse power."""

HIGHEST_FREQUENCY = 5
"""At the finest scale. Beyond it a Gaussian has no power, so the noise does not
matter."""

LONGEST_WAVE = 3
"""The coarsest octave has one radian in about this many of a window's reaches."""

LEAST_BAND_WEIGHT = 0.5
"""An octave needs this sum of squared gains to be measured; short data have less."""

NEGLIGIBLE_GAIN = 1e-12
"""Lesser gains are set to 0, as float32 is slow with their denormal products."""

PEAK_BAND = (0.5, 5.0)
"""The peaks' scale is what lies between Gaussian blurs of these multiples of sigma."""

QUANTILE = 0.35
"""Of the absolute values. Peaks may fill the rest without moving it much."""

_QUANTILE_SIZE = ndtri(0.5 + QUANTILE / 2)

_LOG_VARIANCE = (
    2 * np.pi * QUANTILE * (1 - QUANTILE) * np.exp(_QUANTILE_SIZE**2)
) / _QUANTILE_SIZE**2  # of ln(power), times the number of independent values

SMOOTHEST_SKEWED = {1: 2.5, 2: 1.0, 3: 1.0}
"""Times its white part, up to which skewed noise may spread at the peaks' scale, as
that of a windowed periodogram does. What is smoother still is made of peaks."""


class Bands(NamedTuple):
    """What the residual of each frame is like. Octaves go from coarse to fine."""

    coarsest: float  # the first octave
    power: NDArray  # (frames, octaves). White noise has its variance as its power
    log_variance: NDArray  # of that estimate's logarithm
    skews: list[Skew]  # at the peaks' scale; and of a signal, also once it is whitened
    peak_count: NDArray  # of the wider peaks that a frame could hold side by side
    noise_skew: NDArray  # that of the single samples of the noise


def measure_bands(residual: NDArray, samples: Samples, shapes: Shapes) -> Bands:
    """The power is from a low quantile of each band's values, which few peaks move."""
    patches, axes = _patches(residual), range(-shapes.ndim, 0)
    reach = shapes.reach.max() * shapes.scales[-1]
    sigma = tuple(shapes.sigma[-shapes.ndim :].tolist())
    plan = _plan(patches.shape[-shapes.ndim :], sigma, reach, min(shapes.scales[0], 1))
    coefficients = fft.dctn(patches, axes=axes)[:, None]
    passed = fft.idctn(coefficients * plan.gains, axes=axes, overwrite_x=True)
    passed = passed.reshape(*passed.shape[:2], -1)
    counts = np.full(len(passed), passed.shape[-1])
    if samples.has_weights:
        is_present = (_patches(samples.weights) > 0).reshape(len(passed), 1, -1)
        passed, counts = passed * is_present, np.maximum(is_present.sum(axis=(1, 2)), 1)

    power = _spreads(passed, counts) ** 2 / plan.passed_power
    at_peak = np.maximum(np.sqrt(power[:, -1]), samples.least_noise)
    n_peaks = counts / math.prod(math.sqrt(2 * np.pi) * s for s in sigma)
    spreads = at_peak * np.sqrt(plan.passed_power[-1])
    views = [band_skew(passed[:, -1], spreads, counts, n_peaks, plan.skew_gain)]
    if shapes.ndim == 1:  # spots do not line up as a wave
        views.append(_whitened_skew(passed, counts, plan, samples.white_noise))

    fine_spread = np.sqrt(power[:, -4:-1].mean(axis=1))
    smoothest = SMOOTHEST_SKEWED[shapes.ndim] * samples.white_noise
    noise_skew = sample_skew(patches, samples, fine_spread)
    share = counts[:, None] / math.prod(patches.shape[2:])
    return Bands(
        plan.coarsest,
        power[:, :-1],
        _LOG_VARIANCE / (plan.counts[:-1] * share),
        views,
        n_peaks / max(shapes.scales[-1] / 2, 1) ** shapes.ndim,
        noise_skew * np.minimum(smoothest / at_peak, 1),
    )


def _spreads(bands: NDArray, counts: NDArray) -> NDArray:
    """The standard deviation in each band of each frame, which is 0 where missing."""
    sizes = abs(bands)
    sizes.sort()
    ranks = sizes.shape[-1] - counts + (QUANTILE * counts).astype(int)
    return sizes[np.arange(len(sizes)), :, ranks] / _QUANTILE_SIZE


def _whitened_skew(
    bands: NDArray, counts: NDArray, plan: "_Plan", white: NDArray
) -> Skew:
    power = np.vecdot(bands, bands) / counts[:, None] / plan.passed_power
    octaves = plan.coarsest + np.arange(bands.shape[1] - 1)
    values = whitened(bands, power, octaves, white)
    return signal_skew(values, _spreads(values[:, None], counts)[:, 0], counts)


def radial(angles: list[NDArray], sigma: tuple[float, ...]) -> NDArray:
    """Radians per sigma, on the grid that has these radians per sample on its axes."""
    squares = [(angle * s) ** 2 for angle, s in zip(angles, sigma, strict=True)]
    return np.sqrt(reduce(np.add.outer, squares))


class _Plan(NamedTuple):
    """For each octave, and last for the peaks' scale."""

    coarsest: float
    gains: NDArray  # on a cosine transform
    passed_power: NDArray  # the variance that it passes of white noise of variance 1
    counts: NDArray  # of independent values that it leaves
    skew_gain: float


@lru_cache(16)
def _plan(
    shape: tuple[int, ...], sigma: tuple[float, ...], reach: float, finest_scale: float
) -> _Plan:
    """The bands for patches of this shape, and windows that `reach` so many sigmas.

    With s the squared ratio of a frequency to the band's own, the gain is
    (s exp(1 - s)) ** 2. That falls off like a Gaussian in space, so a bright peak
    disturbs little of it, and it is blind to a curved background. The coarsest band is
    not squared, and so feels what curvature is left.
    """
    frequency = radial([np.pi * np.arange(n) / n for n in shape], sigma)
    finest = np.log2(min(np.pi * min(sigma), HIGHEST_FREQUENCY / finest_scale))
    octaves = finest - np.arange(max(finest + np.log2(LONGEST_WAVE * reach), 1))[::-1]
    squares = np.array([(frequency / 2**octave) ** 2 for octave in octaves])
    gains = squares * np.exp(1 - squares)
    gains[1:] **= 2
    is_used = (gains**2).reshape(len(gains), -1).sum(axis=1) > LEAST_BAND_WEIGHT
    is_used[-1] = True
    fine, coarse = (np.exp(-((frequency * s) ** 2) / 2) for s in PEAK_BAND)
    gains = np.array([*gains[is_used], fine * (1 - coarse) ** 2])

    squared = (gains**2).reshape(len(gains), -1) + NEGLIGIBLE_GAIN
    impulse = np.zeros(shape)
    impulse[tuple(n // 2 for n in shape)] = 1
    taps = fft.idctn(fft.dctn(impulse) * gains[-1])
    gains = np.where(gains > NEGLIGIBLE_GAIN, gains, 0).astype(np.float32)
    return _Plan(
        float(octaves[is_used][0]),
        gains.reshape(len(gains), *[1] * (4 - len(shape)), *shape),
        squared.mean(axis=1),
        squared.sum(axis=1) ** 2 / (squared**2).sum(axis=1),
        float(
            np.sum(taps**3) / (np.sum(taps**2) + NEGLIGIBLE_GAIN) ** 1.5
            + NEGLIGIBLE_GAIN
        ),
    )


def _patches(stack: NDArray) -> NDArray:
    """Whole blocks from all over each frame, along a new second axis."""
    if stack[0].size <= WHOLE_SIZE:
        return stack[:, None]
    return np.stack([stack[:, *box] for box in _patch_boxes(stack.shape[1:])], axis=1)


@lru_cache(16)
def _patch_boxes(shape: tuple[int, ...]) -> list[tuple[slice, ...]]:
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


def evenly(length: int, count: int) -> NDArray:
    """`count` indices below `length`, evenly spread: 1, 3, 6 and 8 for four of ten."""
    indices = ((np.arange(count) + 0.5) * length / count).astype(int)
    half = count // 2
    indices[:half] = length - 1 - indices[::-1][:half]
    return indices
