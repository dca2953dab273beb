"""From raw frames to what has changed in each."""

import warnings
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from skshape._moving import registration, sensor, sky
from skshape._moving.frames import STAR_SIGMA, Frames
from skshape._moving.sampling import warped
from skshape._moving.stacks import for_each, median_over_time, new_stack, spread

LEAST_DRIFT = 0.1
"""Pixels. Frames that lie closer are not resampled: the sky's kernel shifts it so
far."""

PATTERN_DRIFT = 1.5
"""Pixels from the middle frame, that the usual one must lie for the sensor's pattern to
be told from the sky."""

NO_NOISE = 1e-3
"""Of the usual noise: the least that any frame is given."""


@dataclass(frozen=True)
class Differences:
    """In the pixels of the middle frame."""

    stack: NDArray
    still: NDArray
    maps: NDArray  # from those pixels to each frame's own: (frames, 2, 3)
    noise: float  # that of the usual frame


def difference(
    frames: Frames,
    sigma: float,
    *,
    align: bool,
    subtract: bool,
    reference: Frames | None = None,
    n_jobs: int | None = None,
) -> Differences:
    """The frames, aligned and less the still sky, as far as either is asked for."""
    stack, count = new_stack(frames.shape), len(frames)

    def load(k: int) -> None:
        stack[k] = frames.flattened(k, sigma)

    for_each(load, count, n_jobs, "frame")
    found = _maps(frames, n_jobs) if align else None
    maps = np.tile(registration.IDENTITY, (count, 1, 1))
    if found is not None:
        maps = found
        _align(stack, maps, sigma, subtract and reference is None, n_jobs)

    still = np.zeros(frames.shape[1:], np.float32)
    if reference is not None:
        still = _aligned_reference(reference, frames, sigma, found is not None)
    elif subtract:
        still = sky.believed(median_over_time(stack), stack[count // 2], count, sigma)
    noise = _usual_noise(stack, still)
    has_stars = found is not None or reference is not None or not align
    blurrer = sky.Blurrer(np.nan_to_num(still), noise) if has_stars else None

    def take_off(k: int) -> None:
        stack[k] -= blurrer.like(stack[k]) if blurrer else still
        stack[k] += sensor.mending(stack[k], sigma)

    for_each(take_off, count, n_jobs)
    stack[:, np.isnan(still)] = np.nan
    return Differences(stack, np.nan_to_num(still), maps, noise)


def noise_of(differences: Differences, frames: Frames) -> NDArray:
    """That of each sample: its frame's on sky of that brightness, or the user's."""
    brightness = sky.Brightness(differences.still, differences.noise, STAR_SIGMA)
    noise = new_stack(frames.shape)
    for k, frame in enumerate(differences.stack):
        least = max(frames.least_noise(k), NO_NOISE * differences.noise)
        noise[k] = np.fmax(brightness.spreads(frame), least).take(brightness.classes)
    return noise


def _maps(frames: Frames, n_jobs: int | None) -> NDArray | None:
    """None if there are no still sources. Signals are never moved."""
    if frames.ndim == 1 or len(frames.sources(len(frames) // 2)) < registration.FEWEST:
        return None
    sources = for_each(frames.sources, len(frames), n_jobs)
    maps = registration.register(sources, np.prod(frames.shape[1:]))
    if maps is not None and np.isnan(maps).any():
        numbers = np.flatnonzero(np.isnan(maps[:, 0, 0])).tolist()
        warnings.warn(
            f"Frames {numbers} (counted from 0) have too few sources to align, and "
            "were left out.",
            stacklevel=4,
        )
    return maps


def _align(
    stack: NDArray, maps: NDArray, sigma: float, has_pattern: bool, n_jobs: int | None
) -> None:
    """Resample the frames in place, once what is fixed on the sensor is off them."""
    height, width = stack.shape[1:]
    corners = np.array([[0, 0, height, height], [0, width, 0, width], [1, 1, 1, 1]])
    drifts = abs(maps @ corners - corners[:2]).max(axis=(1, 2))
    if has_pattern:
        has_drifted = bool(np.nanmedian(drifts) > PATTERN_DRIFT)
        sensor.take_off_pattern(stack, maps, sigma, has_drifted, n_jobs)

    def move(k: int) -> None:
        if not drifts[k] < LEAST_DRIFT:
            stack[k] = warped(stack[k], maps[k])

    for_each(move, len(stack), n_jobs)


def _aligned_reference(
    reference: Frames, frames: Frames, sigma: float, align: bool
) -> NDArray:
    image = reference.flattened(0, sigma)
    if not align:
        return image
    matrix = registration.match(frames.sources(len(frames) // 2), reference.sources(0))
    if np.isnan(matrix).any():
        raise ValueError(
            "The sources in the reference do not match those of the frames. Pass "
            "align=False if all are aligned already."
        )
    return warped(image, matrix)


def _usual_noise(stack: NDArray, still: NDArray) -> float:
    """Data without noise get a millionth of their range."""
    frames = stack[:: len(stack) // 5 + 1]
    noises = [spread(frame - still) for frame in frames]
    noise = np.median(np.nan_to_num(noises))
    return float(noise or 1e-6 * np.fmax.reduce(abs(frames), None, initial=0) or 1)
