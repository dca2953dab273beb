"""The noise: its spectrum, its level, and whether it is really a crowd of peaks.

The other steps ask a `Noise` for every error and threshold that they need.
"""

import itertools
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from skshape._old_detection.background import Background
from skshape._old_detection.crowd import Texture
from skshape._old_detection.filtering import Filter
from skshape._old_detection.level import Grain, Level
from skshape._old_detection.medians import Surface
from skshape._old_detection.progress import Progress
from skshape._old_detection.query import Query
from skshape._old_detection.response import Response
from skshape._old_detection.robust import LOG_VARIANCE_OF_QUIET, median, quiet_spread
from skshape._old_detection.samples import Samples
from skshape._old_detection.shapes import Shapes
from skshape._old_detection.spectrum import Patches, Spectrum
from skshape._old_detection.threshold import widened

ROUNDS_BEFORE_CROWD = 2
"""A few bright peaks are skewed as a crowd is, so they get two rounds to come off."""

SOURCE_LEVELS = 3.5
"""Robust noise levels beyond which a sample is not noise. Clipping Gaussian noise there
takes a thousandth of its variance."""

FEWEST_BLOCKS = 50
"""Blocks whose spread is known to about a quarter."""

SHARPENING = 30.0
"""The most by which fine detail may outweigh a peak's own scale in a filter. Smooth
noise would ask for more, but no template is exact enough for that."""

LOCAL_CROWD = 2.5
"""A patch whose response spreads this many times wider than is usual holds a crowd.
Much less would also cap the level of smooth noise that grows across the data."""

FURTHER_SCALE = 0.8
"""What each scale after the first counts as a test: they share some of their maxima."""

COLOR_FREQUENCIES = np.array([0.25, 1])
"""The noise's color is its power at these, over its white power: at the scale of a
fit's window, and at that of a peak."""

COLOR_CHANGE = 6.0
"""A factor in the color that makes all earlier fits out of date. Less than that
moves a fit by only a part of its error."""

FEWEST_FOR_WIDTH = 10
"""Peaks whose median width says something of the others."""

TOO_WIDE = 1.5
"""If that median is this many times sigma, the faint ones need a wider filter."""

WIDER_SCALE = 2.0
"""The scale of that filter. With the first, it covers widths up to 3 sigma."""


class Reading(NamedTuple):
    """What a filter finds at some samples."""

    amplitude: NDArray
    error: NDArray
    threshold: NDArray  # that amplitude over error must exceed


@dataclass(frozen=True)
class Noise:
    """All that is known of the noise in one round."""

    residual: NDArray  # the data less background and peaks, with gaps filled
    measured: Spectrum  # of that residual, crowd and all
    texture: Texture
    is_crowd: bool
    is_provisional: bool  # it looks like a crowd, but it is too early to say
    spectrum: Spectrum  # that the filters and the fits assume
    color: NDArray  # for which the peaks are fitted
    has_new_color: bool  # since the last round
    responses: list[Response]  # to each template at each scale, the narrowest first
    grain: Grain
    background_error: NDArray | None
    sigma: NDArray  # of the template, in samples
    _block_powers: dict[float, float] = field(default_factory=dict)

    @cached_property
    def variance(self) -> float:
        """Of a sample, by the spectrum."""
        return self.spectrum.variance(self.sigma)

    def read(self, response: Response, at: NDArray) -> Reading:
        """What one of the responses finds at these samples."""
        level, log_variance = response.level.at(at), response.level.log_variance_at(at)
        is_first = response is self.responses[0]
        slow = level / response.filter.spread if is_first else self._slow_factor(at)
        extra_white = self.grain.extra_variance(at, slow)
        extra = response.filter.white_gain**2 * extra_white
        gain, index = response.gain_at(at), tuple(at.T)
        error = np.sqrt(level**2 + extra) / gain
        if self.background_error is not None:
            error = np.hypot(error, self.background_error[index])
        threshold = widened(response.threshold, log_variance)
        return Reading(response.scaled[index] / gain, error, threshold)

    def white_spread_at(self, positions: NDArray) -> NDArray:
        """The standard deviation of its white part, in a sample of weight 1.

        This is for the fits, so it leaves out the grain: a peak's misfit adds to that,
        and would hide in it. What a fit does not expect shows as its `scatter`.
        """
        return np.sqrt(self.spectrum.white_power) * self._slow_factor(positions)

    def spread_at(self, positions: NDArray) -> NDArray:
        """The standard deviation of all of it, in a sample of weight 1."""
        return np.sqrt(self.variance) * self._slow_factor(positions)

    def power_at(self, positions: NDArray, lengths: NDArray) -> NDArray:
        """The variance of a sum over a stretch of so many sigmas, for each sample.

        Scattered sources swell the spectrum, yet most sums have none in them. So it is
        capped by how much the sums of blocks of that size usually differ.
        """
        to_half_octaves = np.round(2 * np.log2(lengths)) / 2
        octaves, index = np.unique(to_half_octaves, return_inverse=True)
        caps = np.array([self._power_of_blocks(2**octave) for octave in octaves])
        caps = np.maximum(caps[index], self.spectrum.white_power)
        power = np.minimum(self.spectrum(np.pi / lengths), caps)
        return power * self._slow_factor(positions) ** 2

    def _power_of_blocks(self, length: float) -> float:
        """An upper bound, from the differences between neighbouring blocks."""
        if length not in self._block_powers:
            sizes = np.ceil(length * self.sigma).astype(int)
            means = Surface.of_samples(self.residual).block_means(sizes).values
            steps, power = np.diff(means), np.inf
            if steps.size >= FEWEST_BLOCKS:
                doubt = np.exp(np.sqrt(LOG_VARIANCE_OF_QUIET / steps.size))
                power = doubt * sizes.prod() * quiet_spread(steps) ** 2 / 2
            self._block_powers[length] = power
        return self._block_powers[length]

    def without_sources(self, residual: NDArray) -> NDArray:
        """The residual, clipped where it holds a source that nobody has listed."""
        white = np.sqrt(self.spectrum.white_power)
        usual = SOURCE_LEVELS * max(quiet_spread(self.residual), white)
        is_high = abs(residual) > usual
        most = usual * np.maximum(self._slow_factor(np.argwhere(is_high)), 1)
        clipped = residual.copy()
        clipped[is_high] = residual[is_high].clip(-most, most)
        return clipped

    def _slow_factor(self, positions: NDArray) -> NDArray:
        """The slow level at each position, over the one that the spectrum predicts."""
        first = self.responses[0]
        return first.level.at(positions) / first.filter.spread


def estimate_noise(
    query: Query,
    samples: Samples,
    background: Background,
    found: Progress,
    previous: Noise | None,
) -> Noise:
    """The noise in what the background and the peaks `found` leave of the data."""
    shapes = query.shapes
    residual = samples.filled(found.rest - background.values)
    patches = Patches.transform(residual, samples)
    measured = Spectrum.measure(patches, samples, shapes)
    texture = Texture.measure(patches, samples, shapes.sigma, measured)
    looks_crowded = (
        texture.looks_crowded and not shapes.has_step
    )  # steps do not pile up
    # A crowd stays one: with its peaks taken off, it no longer looks it.
    was_crowd = previous is not None and previous.is_crowd
    is_crowd = was_crowd or (looks_crowded and _are_bright_peaks_off(found))
    if is_crowd:
        spectrum = texture.without_crowd(measured, samples.white_variance)
    else:
        spectrum = _blunted(measured)

    old_color = previous.color if previous else np.ones(len(COLOR_FREQUENCIES))
    color = spectrum(COLOR_FREQUENCIES) / spectrum.white_power
    has_new_color = abs(np.log(color / old_color)).max() > np.log(COLOR_CHANGE)
    scales = shapes.scales[:1]  # a search needs more; measuring reads only the first
    if not query.are_placed:
        scales = _scales_to_search(shapes, found.peaks)
    return Noise(
        residual,
        measured,
        texture,
        is_crowd,
        is_provisional=looks_crowded and not is_crowd,
        spectrum=spectrum,
        color=color if has_new_color else old_color,
        has_new_color=has_new_color,
        responses=_respond(query, samples, residual, spectrum, scales, is_crowd),
        grain=Grain(residual, samples, shapes.sigma),
        background_error=background.error,
        sigma=shapes.sigma,
    )


def with_crowd_as_noise(query: Query, samples: Samples, noise: Noise) -> Noise:
    """The noise for measuring: what is left of a crowd disturbs it as noise does."""
    if not noise.is_crowd:
        return noise
    spectrum, scales = _blunted(noise.measured), query.shapes.scales[:1]
    responses = _respond(query, samples, noise.residual, spectrum, scales, False)
    return replace(noise, is_crowd=False, spectrum=spectrum, responses=responses)


def _are_bright_peaks_off(found: Progress) -> bool:
    """Whether the peaks that stand out even of a crowd have had their rounds."""
    found_none = found.rounds > 0 and found.changes == 0
    return found_none or found.rounds >= ROUNDS_BEFORE_CROWD


def _blunted(spectrum: Spectrum) -> Spectrum:
    """The spectrum with a floor, so that a filter sharpens only so far."""
    floor = spectrum(np.ones(1))[0] / SHARPENING
    return replace(spectrum, power=np.maximum(spectrum.power, floor))


def _scales_to_search(shapes: Shapes, peaks: NDArray) -> tuple[float, ...]:
    """The shapes' scales; and a wider one if the peaks show that sigma is too small."""
    may_add = shapes.is_bump and shapes.scales == (1,) and not shapes.are_scales_given
    if may_add and len(peaks) >= FEWEST_FOR_WIDTH:
        usual_width = np.exp(median(peaks["log_width"].mean(axis=1)))
        if usual_width > TOO_WIDE:
            return (1.0, WIDER_SCALE)
    return shapes.scales


def _respond(
    query: Query,
    samples: Samples,
    residual: NDArray,
    spectrum: Spectrum,
    scales: tuple[float, ...],
    is_crowd: bool,
) -> list[Response]:
    """The response to each template at each scale; they share the false alarms."""
    kinds, signs = query.shapes.kinds, 2 if query.sign == 0 else 1
    tests = signs * len(kinds) * (1 + FURTHER_SCALE * (len(scales) - 1))
    false_alarms = query.false_alarms / tests
    responses = []
    for kind, scale in itertools.product(kinds, scales):
        matched = Filter.design(query, kind, scale, spectrum)
        response = Response.make(matched, residual, samples, query.size, false_alarms)
        if is_crowd:
            response = _without_whole_crowd(response)
        responses.append(_without_local_crowds(response, samples))
    return responses


def _without_whole_crowd(response: Response) -> Response:
    """A crowd swells the level, so it is brought down to what the spectrum predicts.

    It stays higher where the measured level is above its own median, and it is never
    raised.
    """
    level, predicted = response.level, response.filter.spread
    share = min(predicted / median(level.grid), 1)
    grid = np.maximum(np.minimum(level.grid, predicted), share * level.grid)
    level = replace(level, grid=grid, log_variance=share**2 * level.log_variance)
    return replace(response, level=level)


def _without_local_crowds(response: Response, samples: Samples) -> Response:
    """The level is capped in a patch of many peaks, unless the grain rises too."""
    level, cap = response.level, LOCAL_CROWD * response.filter.spread
    if level.grid.max() <= cap:
        return response
    least = np.sqrt(samples.least_variance)
    grain = Level.measure(samples.grain, samples, response.spacing, least).grid
    caps = cap * np.maximum(grain / median(grain), 1)
    return replace(response, level=replace(level, grid=np.minimum(level.grid, caps)))
