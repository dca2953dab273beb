"""Which tracks are tried, and how high the best of them gets in pure noise."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.polynomial.hermite_e import hermeval
from numpy.typing import NDArray
from scipy.optimize import brentq

from skshape._validation.parameters import check_positive

STEP = 1.5
"""In sigmas: between the travels that are tried. It costs a track 0.8% on average."""

DEFAULT_TRAVEL = 0.25
"""Of the frame's shorter side."""

MOST_TRACKS = 2e13
"""A search of so many takes an hour or more."""

THRESHOLD_RANGE = (3.0, 12.0)
"""In standard deviations. Below it the formula fails."""


@dataclass(frozen=True)
class Plan:
    """Lengths are in pixels, and have two axes even in a signal."""

    phases: NDArray  # the times, from -1/2 to 1/2
    span: float  # of the times, in the user's unit
    travels: NDArray  # (k, 2): how far each track that is tried moves in that span
    step: float
    sigma: float
    size: int  # pixels of a frame
    ndim: int

    @classmethod
    def make(
        cls,
        times: NDArray,
        shape: tuple[int, ...],
        sigma: float,
        max_speed: Any,
        velocities: Any,
    ) -> Self:
        """For frames of this shape. Raises if the search is too large."""
        span, step, ndim = float(np.ptp(times)), STEP * sigma, len(shape)
        if velocities is None:
            most = DEFAULT_TRAVEL * min(shape)
            if max_speed is not None:
                most = check_positive(max_speed, "max_speed") * span
            count = 2 * most / step if ndim == 1 else np.pi * (most / step) ** 2
            _check_size(count, most, shape, span)
            travels = _disc(most, step, ndim)
        elif max_speed is not None:
            raise ValueError("Give max_speed or velocities, and not both.")
        else:
            travels = span * _check_velocities(velocities, ndim)
            _check_size(len(travels), abs(travels).max(), shape, span)
        phases = (times - times.min()) / span - 1 / 2
        travels = np.pad(travels, ((0, 0), (2 - ndim, 0)))
        return cls(phases, span, travels, step, sigma, math.prod(shape), ndim)

    def places(self, tracks: NDArray) -> NDArray:
        """Where tracks of shape (..., 4) lie in each frame: (frames, ..., 2)."""
        return tracks[..., :2] + np.multiply.outer(self.phases, tracks[..., 2:])

    def threshold(self, false_alarms: float) -> float:
        """The sum over its error that noise passes so often.

        It is Rice's formula, on the axes of position and on those of travel too.
        """
        roughness, d = 1 / (np.sqrt(2) * self.sigma), self.ndim
        places = self.size * roughness**d
        travels = len(self.travels) * (self.step * roughness * self.phases.std()) ** d

        def maxima(z: float, axes: int) -> float:
            hermite = float(hermeval(z, np.eye(axes)[-1]))
            return hermite * np.exp(-(z**2) / 2) / (2 * np.pi) ** ((axes + 1) / 2)

        def excess(z: float) -> float:
            return places * (maxima(z, d) + travels * maxima(z, 2 * d)) - false_alarms

        low, high = THRESHOLD_RANGE
        return (
            low
            if excess(low) < 0
            else high
            if excess(high) > 0
            else brentq(excess, low, high)
        )


def _disc(radius: float, step: float, ndim: int) -> NDArray:
    count = math.ceil(radius / step)
    grid = step * (np.argwhere(np.ones((2 * count + 1,) * ndim)) - count)
    return grid[np.linalg.norm(grid, axis=1) <= radius + step / 2]


def _check_velocities(velocities: Any, ndim: int) -> NDArray:
    values = np.asarray(velocities, float)
    values = values[:, None] if ndim == values.ndim == 1 else values
    if values.shape[1:] != (ndim,) or not (values.size and np.isfinite(values).all()):
        raise ValueError(
            f"velocities must be finite, and of shape (k, {ndim}); got {values.shape}."
        )
    return values


def _check_size(
    count: float, travel: float, shape: tuple[int, ...], span: float
) -> None:
    tracks = count * math.prod(shape)
    if tracks > MOST_TRACKS or travel > 2 * max(shape):
        raise ValueError(
            f"The search is too large: {tracks:.1e} tracks, which travel up to "
            f"{travel:,.0f} pixels over frames of shape {shape}. Lower max_speed, "
            f"which is in pixels for each unit of the times (they span {span:g}), "
            "give velocities, or search a part of the frames."
        )
