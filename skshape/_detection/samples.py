"""The data as the steps take them: a stack of frames, about 0 and without units."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

FILL_WIDTH = 0.5
"""In sigmas, and at least in samples: the width of the neighbourhood that stands in for
a sample. It is narrower than a peak, so a hole in one is filled to nearly its
height."""

LEAST_FILL_WEIGHT = 1e-3
"""Of the typical weight. Where the neighbours have less, a stand-in fades to 0."""

SURE_ERRORS = 4.0
"""Its own standard errors from its neighbours, beyond which a sample holds a signal."""


@dataclass(frozen=True)
class PerFrame:
    """Fields of which each array, unless it is empty, has an entry for each frame."""

    def take(self, frames: NDArray) -> Self:
        """Only the frames under this mask."""
        if frames.all():
            return self
        changes = {}
        for name, value in vars(self).items():
            if isinstance(value, PerFrame):
                changes[name] = value.take(frames)
            elif isinstance(value, np.ndarray) and value.size:
                changes[name] = value[frames]
        return replace(self, **changes)


@dataclass(frozen=True)
class Samples(PerFrame):
    """Frames on one grid.

    A stack has the axes (frame, plane, row, column). Its weights are inverse variances,
    typically 1 under a peak and 0 where a sample is missing; they are empty if all are
    1. Each frame is searched as if it were alone.
    """

    values: NDArray  # a float32 stack, from -1 to 1, and 0 where they are missing
    weights: NDArray
    gains: NDArray  # the root of the mean weight under a peak; empty with the weights
    locations: NDArray  # of the samples on the last axis, which may lie off the grid
    white_noise: NDArray  # its standard deviation, in a sample of weight 1
    least_noise: NDArray  # the least that this can be anywhere
    ties: NDArray  # the share of the samples that equal their neighbours
    planes: NDArray  # the median of each plane of a volume; else 0
    zero: NDArray | None = None  # the value of the user's baseline, if there is one

    def __len__(self) -> int:
        return len(self.values)

    @property
    def has_weights(self) -> bool:
        """Whether the samples differ in weight."""
        return self.weights.size > 0

    def filled(self, stack: NDArray, sigma: NDArray) -> NDArray:
        """The stack as a filter should see it: poor samples move to their neighbours.

        A missing sample becomes their mean. One that weighs half as much as they do
        moves halfway, and one that weighs as much or more stays as it is. So does one
        that differs from them by far more than its error, as a bright peak's top does.
        """
        if not self.has_weights:
            return stack
        width = np.maximum(FILL_WIDTH * sigma, FILL_WIDTH)
        nearby = np.maximum(blurred(self.weights, width), LEAST_FILL_WEIGHT)
        mean = blurred(stack * self.weights, width) / nearby
        difference = stack - mean
        noise = self.white_noise[:, None, None, None].astype(np.float32)
        squared_errors = (difference / noise) ** 2 * self.weights
        by_signal = 1 - SURE_ERRORS**2 / np.maximum(squared_errors, SURE_ERRORS**2)
        kept = np.maximum(np.minimum(self.weights / nearby, 1), by_signal)
        return stack - (1 - kept) * difference


def blurred(stack: NDArray, widths: NDArray) -> NDArray:
    """Each frame, averaged under a Gaussian of these widths."""
    used = np.where(np.array(stack.shape[1:]) > 1, widths, 0)
    return ndimage.gaussian_filter(stack, (0, *used))
