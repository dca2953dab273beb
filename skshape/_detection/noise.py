"""The noise: its spectrum, its level, and whether it is really a crowd of peaks."""

import itertools
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from skshape._detection.filtering import Filter, Response
from skshape._detection.level import Level
from skshape._detection.query import Query
from skshape._detection.samples import Samples
from skshape._detection.spectrum import Spectrum

ROUNDS_BEFORE_CROWD = 2
"""A few bright peaks are skewed as a crowd is, so they get two rounds to come off."""

REMEASURE_SHARE = 0.09
"""Of the peaks. If no more than that came or went, the spectrum is as it was."""

COLOUR_CHANGE = 6.0
"""A factor in the noise's coarse power over its fine one that calls for new fits."""


@dataclass(frozen=True)
class Noise:
    """All that is known of the noise after some rounds."""

    measured: Spectrum  # of the residual
    is_crowd: bool
    spectrum: Spectrum  # that the filters and the fits assume
    responses: list[Response]  # of the residual, to each template at each scale
    filled: NDArray  # the residual, as the filters saw it
    colour: NDArray  # for which the peaks are fitted
    rounds: int
    is_provisional: bool = False  # it looks like a crowd, but it is too early to say
    has_new_colour: bool = False

    @property
    def white(self) -> Level:
        """The level of its white part, which follows that of the first response."""
        response = self.responses[0]
        share = self.spectrum.power[-1] ** 0.5 / response.filter.spread
        return replace(response.level, grid=response.level.grid * share)


def estimate_noise(
    query: Query,
    samples: Samples,
    residual: NDArray,
    changes: int,
    count: int,
    previous: Noise | None,
) -> Noise:
    """The noise in the residual of `count` peaks, after so many `changes` to them."""
    shapes, filled = query.shapes, samples.filled(residual)
    if previous and changes <= REMEASURE_SHARE * count:
        measured = previous.measured
    else:
        reach = shapes.reach * shapes.scales[-1]
        measured = Spectrum.measure(filled, samples, shapes.sigma, reach)
    looks_crowded = measured.is_crowd and not shapes.is_step
    if previous is None:
        is_crowd, rounds, colour = False, 1, np.zeros(2)
    else:
        are_bright_ones_off = previous.rounds >= ROUNDS_BEFORE_CROWD or not changes
        is_crowd = previous.is_crowd or (looks_crowded and are_bright_ones_off)
        rounds, colour = previous.rounds + 1, previous.colour
    spectrum = measured.capped() if is_crowd else measured.limited()
    rises = np.log(spectrum(np.array([0.25, 1])) / spectrum.power[-1])
    has_new_colour = abs(rises - colour).max() > np.log(COLOUR_CHANGE)
    return Noise(
        measured,
        is_crowd,
        spectrum,
        _respond(query, samples, filled, spectrum, is_crowd),
        filled,
        rises if has_new_colour else colour,
        rounds,
        is_provisional=looks_crowded and not is_crowd,
        has_new_colour=has_new_colour,
    )


def as_measured(query: Query, samples: Samples, noise: Noise) -> Noise:
    """The noise that is really left, even under a crowd: errors are taken from it."""
    if not noise.is_crowd:
        return noise
    spectrum = noise.measured.limited()
    responses = _respond(query, samples, noise.filled, spectrum, False)
    return replace(noise, is_crowd=False, spectrum=spectrum, responses=responses)


def _respond(
    query: Query, samples: Samples, filled: NDArray, spectrum: Spectrum, is_crowd: bool
) -> list[Response]:
    """The response to each template at each scale; they share the false alarms."""
    shapes = query.shapes
    tests = [*itertools.product(range(len(shapes.area)), shapes.scales)]
    count = query.false_alarms / len(tests) / (1 if query.sign else 2)
    responses = []
    for kind, scale in tests:
        matched = Filter.design(shapes, kind, scale, spectrum, query.degree)
        responses.append(
            Response.make(matched, filled, samples, query.size, count, is_crowd)
        )
    return responses
