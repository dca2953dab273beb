"""The last fit of the tracks, on the differences, and their coadded stamps."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from skshape._moving.differencing import Differences
from skshape._moving.plan import Plan
from skshape._moving.responses import Responses
from skshape._moving.sampling import sample
from skshape._moving.stacks import median_over_time

PASSES = 6
"""Of fitting the tracks and the sky under them in turn."""

ODD_ERRORS, VARIATION = 4.0, 0.3
"""A frame counts half if its amplitude lies so many errors, and this share, from the
track's. It may hold a cosmic ray."""

MISFIT_ERRORS = 2.0
"""Times the error that a stamp's own misfit implies: the most that it has. A bright and
slow source has made its own path look noisy."""

LONGEST_MOVE = 0.5
"""Sigmas by which one pass may move a track's end."""


class Fits(NamedTuple):
    """A row for each track."""

    tracks: NDArray
    errors: NDArray  # of those four numbers
    amplitude: NDArray
    amplitude_error: NDArray
    snr: NDArray
    n_frames: NDArray
    light: NDArray  # (tracks, frames): the amplitude in each frame, or NaN
    light_error: NDArray
    means: NDArray  # the weighted mean of its stamps
    medians: NDArray

    def take(self, rows: NDArray) -> "Fits":
        """Only these."""
        return Fits(*(array[rows] for array in self))


def fit_tracks(
    tracks: NDArray,
    differences: Differences,
    responses: Responses,
    plan: Plan,
    template: NDArray,
    has_sky: bool,
) -> Fits:
    """The template has a stamp's size. The differences and the sky change in place."""
    offsets = (
        np.moveaxis(np.indices(template.shape), 0, -1) - np.array(template.shape) // 2
    )
    slopes = np.array([_slope(template, axis) for axis in range(2)])
    stiffness = np.maximum((slopes**2).sum(axis=(1, 2)), np.finfo(np.float32).tiny)
    norm, terms = (
        np.sum(template**2),
        np.column_stack([np.ones(len(plan.phases)), plan.phases]),
    )
    for done in range(1, PASSES + 1):
        places = plan.places(tracks)
        stamps = sample(differences.stack, places[:, :, None, None] + offsets)
        coverage = np.tensordot(~np.isnan(stamps), template**2) / norm
        known = np.nan_to_num(stamps)
        light = np.tensordot(known, template) / norm / np.maximum(coverage, 1 / 2)
        left = np.nan_to_num(stamps - light[..., None, None] * template)
        by_misfit = MISFIT_ERRORS * np.sqrt(np.tensordot(left**2, template**2)) / norm
        errors = np.minimum(responses.errors_at(places), by_misfit)
        errors = np.maximum(errors, responses.usual[:, None])
        errors /= np.sqrt(np.maximum(coverage, 1 / 2))
        weights = _weights(light, np.where(coverage > 1 / 2, errors, np.inf))
        total = weights.sum(axis=0)
        amplitude = (weights * light).sum(axis=0) / total

        # Each frame's offset from the track, and the line through those.
        moves = (
            -np.tensordot(known, slopes, ((2, 3), (1, 2)))
            / stiffness
            / amplitude[:, None]
        )
        covariance = np.linalg.pinv(np.einsum("fk,fi,fj->kij", weights, terms, terms))
        line = covariance @ np.einsum("fk,fi,fka->kia", weights, terms, moves)
        longest = LONGEST_MOVE * plan.sigma
        tracks = tracks + line.reshape(-1, 4).clip(-longest, longest)
        if has_sky and done < PASSES:
            _renew_sky(differences, plan.places(tracks), amplitude, template)

    count = (weights > 0).sum(axis=0)
    misses = moves - np.einsum("fi,kia->fka", terms, line)
    scatter = (weights[..., None] * misses**2).sum(axis=0) / np.maximum(count - 2, 1)[
        :, None
    ]
    variance = np.maximum(scatter, norm / stiffness / amplitude[:, None] ** 2)
    variance[:, : 2 - plan.ndim] = 0
    of_line = np.diagonal(covariance, axis1=1, axis2=2)
    flicker = (weights * (light - amplitude) ** 2).sum(axis=0) / np.maximum(
        count - 1, 1
    )
    present = np.where(np.isnan(stamps), 0, weights[..., None, None])
    mass = present.sum(axis=0)
    return Fits(
        tracks,
        np.sqrt(of_line[:, :, None] * variance[:, None]).reshape(-1, 4),
        amplitude,
        np.sqrt(np.maximum(flicker, 1) / total),
        abs(amplitude) * np.sqrt(total),
        count,
        np.where(weights > 0, light, np.nan).T,
        np.where(weights > 0, errors, np.nan).T,
        (present * known).sum(axis=0) / np.where(mass > 0, mass, np.nan),
        median_over_time(stamps.reshape(*light.shape, template.size)).reshape(
            mass.shape
        ),
    )


def _slope(template: NDArray, axis: int) -> NDArray:
    """Along an axis, by its Fourier series; 0 if it has one sample."""
    waves = np.expand_dims(2j * np.pi * np.fft.fftfreq(template.shape[axis]), 1 - axis)
    return np.fft.ifft(np.fft.fft(template, axis=axis) * waves, axis=axis).real


def _weights(light: NDArray, errors: NDArray) -> NDArray:
    """Inverse variances, which are less for odd frames."""
    usual = median_over_time(np.where(errors < np.inf, light, np.nan)[:, None])[0]
    odd = (light - usual) / np.hypot(ODD_ERRORS * errors, VARIATION * usual)
    weights = 1 / errors.astype(float) ** 2 / (1 + odd**4)
    return np.where(weights.any(axis=0), weights, np.finfo(np.float32).tiny)


def _renew_sky(
    differences: Differences, places: NDArray, amplitude: NDArray, template: NDArray
) -> None:
    """Move to the sky what the tracks leave of the pixels that they touch.

    A slow source is a part of the frames' median, and so took some of itself off.
    """
    stack, half = differences.stack, np.array(template.shape) // 2
    nearest = np.rint(places).astype(int)
    pixels = nearest[:, :, None] + np.argwhere(np.ones(template.shape)) - half
    in_template = pixels - places[:, :, None] + half
    forms = sample(template.astype(np.float32)[None], in_template[None])[0]
    is_inside = ((pixels >= 0) & (pixels < stack.shape[1:])).all(axis=-1)
    frame, track, _ = np.nonzero(is_inside)
    touched, column = np.unique(
        np.ravel_multi_index(pixels[is_inside].T, stack.shape[1:]), return_inverse=True
    )
    flat = stack.reshape(len(stack), -1)
    left = flat[:, touched]
    np.subtract.at(
        left, (frame, column), amplitude[track] * np.nan_to_num(forms[is_inside])
    )
    change = median_over_time(left[:, :, None])[:, 0]
    flat[:, touched] -= change
    differences.still.flat[touched] += change
