"""All that is known of the noise. The other steps ask it for errors and thresholds.

The error of a filter's response is its own spread around that place. Peaks may swell
that, so it is capped by what the spectrum predicts. Shot noise may rise within a few
samples, so the white noise is measured closer by, from second differences.
"""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from skshape._detection import spread
from skshape._detection.noise import threshold as thresholds
from skshape._detection.noise.bands import measure_bands, radial
from skshape._detection.noise.filters import Filters, Templates
from skshape._detection.noise.levels import (
    Levels,
    in_each_frame,
    median_of_sorted,
    nodes,
    trust,
)
from skshape._detection.noise.spectrum import Spectrum, crowded_side, looks_crowded
from skshape._detection.query import Query, as_indices
from skshape._detection.samples import PerFrame, Samples
from skshape._detection.shapes import Shapes

GRAIN_SIDES = {1: (1, 1, 61), 2: (1, 9, 9), 3: (1, 9, 9)}
"""Samples behind the white noise at a place: few enough to lie within a cell."""

GRAIN_SIGMAS = 4
"""Those are spread out until they span this many sigmas, to cover a peak."""

SURE_GRAIN = 0.25
"""The logarithm of a ratio of white noises that may be chance: 2 standard errors."""

QUIETEST = 0.01
"""Of the frame's white noise: the least at any place."""

MOST_NODES = 128
"""Places at which a frame's usual white noise is measured."""

LOCAL_CROWD = 2.5
"""A patch whose response spreads this many times wider than is usual holds a crowd.
Much less would also cap the level of smooth noise that grows across the data."""

SUM_OCTAVE = -1.35
"""The octave at which noise disturbs a sum over 8 sigma."""

MOST_RISE = 4.0
"""Times its power at a peak's scale. Coarse noise beyond that goes into the
baseline."""


class Reading(NamedTuple):
    """What a filter finds at some samples. The table of peaks names the last three."""

    height: NDArray
    error: NDArray
    thresholds: NDArray  # for height over error, of a peak and of a dip
    noise: NDArray
    grain: NDArray
    smooth_share: NDArray


@dataclass(frozen=True)
class Noise(PerFrame):
    """The noise in one round. From `responses` on, the second axis counts filters."""

    shapes: Shapes
    samples: Samples
    residual: NDArray  # with its gaps filled
    spectrum: Spectrum
    is_crowd: NDArray
    looks_crowded: NDArray  # even if it is too early to say
    side: NDArray  # 1 if the residual is skewed as by peaks, -1 as by dips, or else 0
    grain: NDArray  # the usual white noise, by second differences
    filters: Filters
    responses: NDArray  # to the residual
    scaled: NDArray  # those times the gains, which makes their noise even
    levels: Levels  # of `scaled`
    threshold: NDArray  # in Gaussian noise of a known level
    skew: NDArray

    @property
    def least_heights(self) -> NDArray:
        """Below which `scaled` is nowhere significant."""
        floor = self.filters.white_gain * self.samples.least_noise[:, None]
        least = np.minimum(self.levels.least, self.filters.spread)
        return self.threshold * np.maximum(least, floor)

    @property
    def usual_errors(self) -> NDArray:
        """About those of `scaled`."""
        floor = self.filters.white_gain * self.samples.least_noise[:, None]
        return np.maximum(np.minimum(self.levels.usual, self.filters.spread), floor)

    def of_residual(self, residual: NDArray) -> Self:
        """The same noise, with the responses to a later residual."""
        samples, shapes = self.samples, self.shapes
        filled = samples.filled(residual, shapes.sigma * min(shapes.scales[0], 1))
        responses = self.filters.respond(filled)
        scaled = _evened(responses, samples)
        return replace(self, residual=filled, responses=responses, scaled=scaled)

    def white_at(self, at: NDArray) -> NDArray:
        """The white noise around these samples, over the usual one."""
        usual = self.grain[at[:, 0]]
        least = np.maximum(self.samples.least_noise[at[:, 0]], QUIETEST * usual)
        grain = _grains(self.residual, self.samples, self.shapes, at)
        offset = np.where(grain >= 0, np.log(np.fmax(grain, least) / usual), 0)
        return np.exp(offset * trust(offset, SURE_GRAIN**2))

    def read(self, at: NDArray, k: NDArray, white_ratio: NDArray) -> Reading:
        """What filter `k` finds at each of these samples, given their `white_at`."""
        frame = at[:, 0]
        own, is_crowd = (frame, k), self.is_crowd[frame]
        expected, white_gain = self.filters.spread[own], self.filters.white_gain[own]
        ratio, log_variance = self.levels.at(at, k)
        most = np.where(is_crowd, 1, LOCAL_CROWD) * np.maximum(white_ratio, 1)
        level = np.minimum(ratio * self.levels.usual[own] / expected, most)

        # Second differences see a part of smooth noise. Only that is known to rise.
        usual_white = self.spectrum.white[frame]
        white_share = np.minimum(self.grain[frame] / usual_white, 1)
        growth = np.sqrt(1 + white_share**2 * np.maximum(white_ratio**2 - 1, 0))
        extra = np.where(white_ratio > 1, np.maximum(growth**2 - level**2, 0), 0)
        error = np.sqrt(
            (level * expected) ** 2 + extra * (white_gain * usual_white) ** 2
        )
        error = np.maximum(error, white_gain * self.samples.least_noise[frame])
        error *= self._at_ends(at, self.levels.roughness[own])
        if self.samples.has_weights:
            error /= self.samples.gains[*at.T]

        log_variance[is_crowd] = 0
        normal = thresholds.for_estimated_level(self.threshold[own], log_variance)
        # Rare counts, which mostly tie, are less skewed where there are more of them.
        skew = self.skew[own] / (1 + self.samples.ties[frame] * (growth - 1))
        skews = np.maximum([skew, -skew], 0)
        noise = usual_white * np.minimum(white_ratio, growth)
        return Reading(
            self.responses[frame, k, *at[:, 1:].T],
            error,
            thresholds.for_skewed_noise(normal, skews),
            noise,
            noise * white_share,
            (np.maximum(level, 1) / growth) ** 2,
        )

    def excess_in_sums(self, peaks: NDArray) -> NDArray:
        """The variance of a sum over each peak, over that in its white noise alone."""
        at_sum = self._above_baseline(np.array([SUM_OCTAVE]))[:, 0]
        usual = np.exp(at_sum - self.spectrum.log_power[:, -1])
        return 1 + peaks["smooth_share"] * (usual[peaks["frame"]] - 1)

    def spread_at(self, peaks: NDArray) -> NDArray:
        """The standard deviation of a sample of weight 1 around each peak."""
        at = as_indices(peaks, self.residual.shape)
        ratio, _ = self.levels.at(at, np.zeros(len(at), int))
        return self._spreads()[peaks["frame"]] * ratio

    def at_samples(self) -> NDArray:
        """The same at every sample."""
        return self._spreads()[:, None, None, None] * self.levels.at_samples()

    def _spreads(self) -> NDArray:
        sigma = tuple(self.shapes.sigma[-self.shapes.ndim :].tolist())
        return np.sqrt(np.exp(self._above_baseline(_all_octaves(sigma))).mean(axis=1))

    def _above_baseline(self, octaves: NDArray) -> NDArray:
        """The logarithm of the power at these octaves that the baseline leaves."""
        most = self.spectrum.log_at(np.zeros(1)) + np.log(MOST_RISE)
        return np.minimum(self.spectrum.log_at(octaves), most)

    def _at_ends(self, at: NDArray, roughness: NDArray) -> NDArray:
        """The factor by which the mirrored noise beyond an end raises an error."""
        index = at[:, 1:]
        room = np.minimum(index, np.subtract(self.residual.shape[1:], 1) - index)
        correlation = np.exp(-(((2 * room + 1) * roughness) ** 2) / 2)
        return np.sqrt((1 + correlation[:, -self.shapes.ndim :]).prod(axis=1))


def estimate_noise(
    query: Query,
    templates: Templates,
    samples: Samples,
    residual: NDArray,
    was_crowd: NDArray,
    is_suspected: NDArray,
) -> Noise:
    """The noise in the residual. A crowd stays one when its peaks come off."""
    shapes, finest = query.shapes, min(query.shapes.scales[0], 1)
    residual = samples.filled(residual, shapes.sigma * finest)
    bands = measure_bands(residual, samples, shapes)
    looks = looks_crowded(bands) & (not shapes.has_step)  # steps do not pile up
    is_crowd = was_crowd | (looks & is_suspected)
    spectrum = Spectrum.make(bands, samples, is_crowd, finest)
    filters = Filters.design(templates, spectrum)
    responses = filters.respond(residual)
    scaled = _evened(responses, samples)
    levels = Levels.measure(
        scaled, filters.spread, samples, templates.peaks["widths"], shapes.ndim
    )

    threshold = thresholds.rice_threshold(
        query.size, levels.roughness.reshape(-1, 3), query.false_alarms_per_filter
    )
    # Where the noise has two levels, this may be the higher and the spectrum the lower.
    grain = _usual_grain(residual, samples, shapes)
    return Noise(
        shapes,
        samples,
        residual,
        spectrum,
        is_crowd,
        looks,
        crowded_side(bands),
        np.where(is_crowd, grain, np.minimum(grain, spectrum.white)),
        filters,
        responses,
        scaled,
        levels,
        threshold.reshape(levels.usual.shape),
        bands.noise_skew[:, None] * filters.skew_gain,
    )


def _evened(responses: NDArray, samples: Samples) -> NDArray:
    return responses * samples.gains[:, None] if samples.has_weights else responses


@lru_cache(4)
def _all_octaves(sigma: tuple[float, ...]) -> NDArray:
    """Those of frequencies that are spread evenly over all that a grid has."""
    count = round(512 ** (1 / len(sigma)))
    angles = np.pi * (np.arange(count) + 0.5) / count
    return np.log2(radial([angles] * len(sigma), sigma)).ravel()


def _grains(
    residual: NDArray, samples: Samples, shapes: Shapes, at: NDArray
) -> NDArray:
    """The white noise around each of these samples; NaN where there is none to see."""
    sides = np.array(GRAIN_SIDES[shapes.ndim])
    strides = np.maximum(GRAIN_SIGMAS * shapes.sigma / sides + 0.5, 1).astype(int)
    each, ties = strides[None].repeat(len(residual), 0), QUIETEST * samples.white_noise
    found = spread.grains(residual, samples.weights, at, each, sides, ties, 1)
    is_seen = found[:, spread.COUNT] > np.minimum(sides, residual.shape[1:]).prod() / 4
    return np.where(is_seen, found[:, spread.SPREAD], np.nan)


def _usual_grain(residual: NDArray, samples: Samples, shapes: Shapes) -> NDArray:
    mesh = nodes(residual.shape[1:], GRAIN_SIDES[shapes.ndim], MOST_NODES)
    grains = _grains(residual, samples, shapes, in_each_frame(mesh, len(residual)))
    usual = median_of_sorted(np.sort(grains.reshape(len(residual), -1), axis=-1))
    least = np.maximum(samples.least_noise, QUIETEST * samples.white_noise)
    return np.maximum(usual, least)
