"""Each difference under the matched filter, and the error of that at each pixel."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from skshape._detection.noise.levels import trust
from skshape._moving import sky
from skshape._moving.differencing import NO_NOISE, Differences
from skshape._moving.stacks import MEDIAN_SIZE, for_each, median_over_time, new_stack

SCATTER_ERRORS = 3.0
"""Standard errors from which a pixel's scatter over time counts as its own."""

SCATTER_VARIANCE = 1.36
"""That of the logarithm of a median of absolute values, times their number."""


@dataclass(frozen=True)
class Responses:
    """An error is its frame's for the pixel's class, times the pixel's excess."""

    values: NDArray  # a stack: the amplitude of a source at each pixel
    errors: NDArray  # (frames, classes); inf for a frame without data
    classes: NDArray
    excess: NDArray
    usual: NDArray  # each frame's usual error

    @classmethod
    def make(
        cls,
        differences: Differences,
        template: NDArray,
        sigma: float,
        least_noise: NDArray,
        n_jobs: int | None,
    ) -> Self:
        """For a template of odd lengths. Each frame has at least its `least_noise`."""
        stack, kernel = differences.stack, template / np.sum(template**2)
        values = new_stack(stack.shape)
        brightness = sky.Brightness(differences.still, differences.noise, sigma)

        def respond(k: int) -> NDArray:
            is_missing = np.isnan(stack[k])
            frame = np.where(is_missing, 0, stack[k]) if is_missing.any() else stack[k]
            values[k] = sky.correlated(frame, kernel)
            values[k][is_missing] = np.nan
            return brightness.spreads(values[k])

        errors = np.array(for_each(respond, len(stack), n_jobs))
        least = np.maximum(least_noise, NO_NOISE * differences.noise)
        errors = np.maximum(errors, np.linalg.norm(kernel) * least[:, None])
        errors = np.nan_to_num(errors, nan=np.inf).astype(np.float32)
        usual = errors[:, brightness.usual]
        excess = _excess(values, errors, brightness.classes, sigma)
        return cls(values, errors, brightness.classes, excess, usual)

    def errors_at(self, places: NDArray) -> NDArray:
        """For places of shape (frames, ..., 2)."""
        at = np.rint(places).astype(int).clip(0, np.subtract(self.classes.shape, 1))
        pixels = at[..., 0], at[..., 1]
        frames = np.arange(len(at)).reshape(-1, *[1] * (at.ndim - 2))
        return self.errors[frames, self.classes[pixels]] * self.excess[pixels]

    def errors_of(self, k: int) -> NDArray:
        """At each pixel of frame `k`."""
        return self.errors[k].take(self.classes) * self.excess


def _excess(
    values: NDArray, errors: NDArray, classes: NDArray, sigma: float
) -> NDArray:
    """How much more than its class each pixel scatters, as a variable star does.

    It is measured on every other pixel, as the responses are smooth.
    """
    thinned, sizes = values[:, ::2, ::2], new_stack(values[:, ::2, ::2].shape)
    for k, frame in enumerate(thinned):
        np.divide(abs(frame), errors[k].take(classes[::2, ::2]), out=sizes[k])
    ratios = sky.smoothed(median_over_time(sizes) / MEDIAN_SIZE, sigma / 2)
    logs = np.log(np.maximum(ratios, 1))
    excess = np.exp(
        logs * trust(logs, SCATTER_ERRORS**2 * SCATTER_VARIANCE / len(values))
    )
    return excess.repeat(2, 0).repeat(2, 1)[: classes.shape[0], : classes.shape[1]]
