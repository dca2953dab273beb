"""How far each sample is trusted, and what stands in for a poor one in a filter."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

FILL_WIDTH = 0.5
"""Width of the neighbourhood that stands in for a sample, in units of sigma. It is
narrower than a peak, so that a hole in a peak is filled to nearly the peak's height."""

LEAST_FILL_WIDTH = 0.5
"""That width's least value in samples: a narrower Gaussian barely reaches the next."""

BASELINE_WIDTH = 4.0
"""Width of the surroundings from which a peak's baseline is known, in units of sigma.
It is about as far as the matched filter looks."""

SURE_ERRORS = 4.0
"""Its own standard errors from its neighbours, beyond which a sample holds a signal."""

LEAST_DENSITY = 1e-6
"""A weight that is added under every peak, so that a gap can be divided by."""


@dataclass(frozen=True)
class Weights:
    """Each sample's inverse variance, which is 0 if the sample is missing."""

    each: NDArray  # in units of `unit`
    gains: NDArray  # the root of their mean under a peak at each sample; typically 1
    unit: float  # the typical mean weight under a peak, as given
    _fill_width: NDArray  # of a sample's neighbourhood, on each axis
    _weight_nearby: NDArray  # the mean weight in that neighbourhood
    _nearest_known: tuple[NDArray, ...]  # see `_nearest_with_weight`

    @classmethod
    def make(cls, weights: NDArray, sigma: NDArray) -> Self:
        """The weights for peaks of width `sigma`.

        As given, a sample of typical noise has weight 1, and some must be above 0.
        """
        density = ndimage.gaussian_filter(weights, sigma)
        unit = np.median(density[weights > 0])
        if weights.max() > 1:  # some are more precise than is typical
            # A few such samples measure a peak no better than its baseline is known.
            around = ndimage.gaussian_filter(weights, sigma * BASELINE_WIDTH)
            density = np.minimum(density, np.maximum(around, unit))
        each = weights / unit
        fill_width = np.maximum(sigma * FILL_WIDTH, LEAST_FILL_WIDTH)
        weight_nearby = ndimage.gaussian_filter(each, fill_width)
        nearest_known = _nearest_with_weight(weight_nearby, sigma)
        weight_nearby += np.finfo(float).tiny  # it is divided by
        gains = np.sqrt(density / unit + LEAST_DENSITY)
        return cls(each, gains, unit, fill_width, weight_nearby, nearest_known)

    def fill(self, values: NDArray, white: float) -> NDArray:
        """`values`, with poor samples moved towards the mean of their neighbours.

        A missing sample becomes that mean. One that weighs half as much as its
        neighbours moves halfway, and one that weighs as much or more stays as it is.
        So does one that differs from them by far more than its own error, as the top of
        a bright peak does. `white` is the variance of a sample of weight 1.
        """
        total = ndimage.gaussian_filter(values * self.each, self._fill_width)
        mean = total / self._weight_nearby
        if self._nearest_known:
            mean = mean[self._nearest_known]
        difference = values - mean
        by_weight = np.minimum(self.each / self._weight_nearby, 1)
        squared_errors = difference**2 * self.each / white
        by_signal = 1 - SURE_ERRORS**2 / np.maximum(squared_errors, SURE_ERRORS**2)
        return mean + np.maximum(by_weight, by_signal) * difference

    def mirrored_into_holes(self, filled: NDArray) -> NDArray:
        """Filled values, with the data around each wide hole mirrored into it.

        `fill` carries the nearest value on, which makes a plateau of a peak on the rim.
        """
        if not self._nearest_known:
            return filled
        here = np.ix_(*map(np.arange, filled.shape))
        mirrored = tuple(
            (2 * rim - index).clip(0, index.size - 1)
            for rim, index in zip(self._nearest_known, here, strict=True)
        )
        return filled[mirrored]


def _nearest_with_weight(weights: NDArray, sigma: NDArray) -> tuple[NDArray, ...]:
    """An index that replaces each sample of weight 0 by the nearest that has weight.

    It fills the middle of a wide hole, and is empty if there is none.
    """
    if weights.all():
        return ()
    indices = ndimage.distance_transform_edt(
        weights == 0, sampling=1 / sigma, return_distances=False, return_indices=True
    )
    return tuple(indices)
