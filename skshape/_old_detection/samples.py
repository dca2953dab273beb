"""The data as the steps take them: about 0, without units, and with their weights."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from skshape._kernels.grain import second_differences
from skshape._old_detection.mask import find_clipped, find_missing
from skshape._old_detection.outliers import mend_outliers
from skshape._old_detection.robust import CLIP, MEDIAN_ABSOLUTE, median
from skshape._old_detection.sampling import patches, thinned
from skshape._old_detection.shapes import as_volume
from skshape._old_detection.weights import Weights
from skshape._validation.data import copy_into

SLOPE_LAG = 0.25
"""The share of an axis across which the plane's slope is taken. A long lag is precise,
and this one still leaves three quarters of the samples to vote."""

FLAT_SPACINGS = 256
"""Data that stay within this many float64 spacings of their plane are that plane."""

NO_NOISE = 1e-24
"""A white variance below this is the rounding of float64, for values of at most 1."""

FLOAT32_ROUNDING = 1e-12
"""The variance that is assumed for data without noise, so that ripples from the
search's own float32 sums are no peaks."""

QUIETEST_SHARE = 0.01
"""Of the white variance: the least that is assumed anywhere in data that have noise."""

TIE = 1e-6
"""In rounding errors: a difference below this is one between equal values."""


@dataclass(frozen=True)
class Samples:
    """One array in memory. The data as given are a plane plus `unit` times `values`."""

    values: NDArray  # from -1 to 1, and 0 where they are missing
    weights: Weights | None  # None if all are equal
    locations: NDArray | None  # of a signal's samples, if they are not evenly spaced
    offset: float  # of the plane, at the middle of the data
    slopes: NDArray  # of the plane, on each axis
    unit: float
    white_variance: float  # of the noise in a sample of weight 1, from the grain
    least_variance: float  # the least that this can be anywhere
    given_noise: float  # of a sample of weight 1, in the data's units; 1 if none was
    clipped: dict[int, NDArray]  # the samples at a ceiling (1) and at a floor (-1)

    @classmethod
    def make(
        cls,
        data: NDArray,
        sigma: NDArray,
        noise: NDArray | None = None,
        is_noise_known: bool = True,
        locations: NDArray | None = None,
    ) -> Self | None:
        """The samples of `data`; None if they are all missing or lie in a plane.

        Unless `is_noise_known`, `noise` only says how the samples compare.
        """
        values = copy_into(np.empty(data.shape), data)
        is_missing = find_missing(values)
        if noise is not None:
            noise = copy_into(np.empty(data.shape), noise)
            is_missing |= ~np.isfinite(noise)
        if is_missing.all():
            return None
        weights, given_noise = _weigh(noise, is_missing, sigma)
        if weights:
            values[is_missing] = np.nan
        step, clipped = _rounding_step(values), find_clipped(values)
        offset, slopes = _take_plane_off(values)
        if weights:
            values[is_missing] = 0

        unit = max(values.max(), -values.min())
        plane_size = abs(offset) + abs(slopes) @ values.shape
        if unit <= FLAT_SPACINGS * np.spacing(plane_size):
            return None
        values /= unit
        white, least = _white_noise(values, weights, step / unit)
        least = max(least, _arithmetic_floor(white))
        if noise is not None and is_noise_known:
            least = max(least, (given_noise / unit) ** 2)
        white = max(white, least)
        mend_outliers(values, is_missing, np.sqrt(white))
        return cls(
            values,
            weights,
            locations,
            offset,
            slopes,
            unit,
            white,
            least,
            given_noise,
            clipped,
        )

    @cached_property
    def present(self) -> NDArray | None:
        """Mask of the samples that are measurements; None if all are."""
        return None if self.weights is None else self.weights.each > 0

    @cached_property
    def grain(self) -> NDArray:
        """The `grain_of` the data."""
        return grain_of(self.filled(self.values))

    @property
    def volume_weights(self) -> NDArray:
        """The weights on three axes, for the compiled loops; empty if all are equal."""
        return as_volume(self.weights.each if self.weights else np.empty(0))

    def plane(self, positions: NDArray) -> NDArray:
        """What was taken off the data at these positions, in the data's units."""
        middle = np.subtract(self.values.shape, 1) / 2
        return self.offset + (positions - middle) @ self.slopes

    def filled(self, values: NDArray) -> NDArray:
        """`values` as a filter should see them, with stand-ins for the poor samples."""
        return (
            self.weights.fill(values, self.white_variance) if self.weights else values
        )

    def continued(self, values: NDArray) -> NDArray:
        """`values` as the background should see them: a hole is like its rim."""
        filled = self.filled(values)
        return self.weights.mirrored_into_holes(filled) if self.weights else filled

    def patches(self, values: NDArray) -> tuple[NDArray, NDArray | None]:
        """Blocks of `values` to measure the noise on, and `present` in them."""
        blocks = patches(values)
        if self.present is None:
            return blocks, None
        is_present = patches(self.present)
        if not is_present.any():  # they all fell into gaps
            return values[None], self.present[None]
        return blocks, is_present


def grain_of(values: NDArray) -> NDArray:
    """Second differences along all axes in turn, scaled to keep white noise as it is.

    Little is left of a peak or of the background, so this shows the white noise alone.
    """
    volume, grain = as_volume(np.ascontiguousarray(values)), np.empty(values.shape)
    second_differences(volume, np.empty(values.shape[-1] + 2), as_volume(grain))
    return grain


def _weigh(
    noise: NDArray | None, is_missing: NDArray, sigma: NDArray
) -> tuple[Weights | None, float]:
    """The samples' weights, and the given noise of a sample of weight 1."""
    if noise is None and not is_missing.any():
        return None, 1.0
    noise = np.where(is_missing, np.inf, 1.0 if noise is None else noise)
    typical = median(noise[~is_missing])
    weights = Weights.make((typical / noise) ** 2, sigma)
    return weights, typical / np.sqrt(weights.unit)


def _rounding_step(values: NDArray) -> float:
    """The least difference between two values, such as 1 for counts.

    It is 0 if no two values tie: on a steep ramp, that difference is only the slope.
    """
    steps = np.diff(np.sort(thinned(values), axis=None))
    is_rounded = (steps == 0).any() and (steps > 0).any()
    return float(steps[steps > 0].min()) if is_rounded else 0.0


def _take_plane_off(values: NDArray) -> tuple[float, NDArray]:
    """Subtract, in place, a plane that peaks do not tilt. Returns offset and slopes."""
    slopes = np.zeros(values.ndim)
    for axis, length in enumerate(values.shape):
        lines = values.swapaxes(axis, -1)  # a view
        lag = max(int(SLOPE_LAG * length), 1)
        rises = thinned(lines[..., lag:]) - thinned(lines[..., :-lag])
        slopes[axis] = _median(rises) / lag
        lines -= slopes[axis] * (np.arange(length) - (length - 1) / 2)
    offset = _median(thinned(values))
    values -= offset
    return offset, slopes


def _median(values: NDArray) -> float:
    """The median of the finite values; 0 if there are none."""
    finite = values[np.isfinite(values)]
    return float(median(finite)) if len(finite) else 0.0


def _white_noise(
    values: NDArray, weights: Weights | None, step: float
) -> tuple[float, float]:
    """The variance of white noise, and the least that it can be anywhere.

    Rounding to a `step` gives step ** 2 / 12. And where most samples tie, as the zeros
    between rare counts do, a stretch without a count is no quieter than the rest. So
    the least variance nears the whole as the share of ties nears 1.
    """
    rounding = step**2 / 12
    sizes = _second_differences(values, weights)
    changes = sizes[sizes > TIE * np.sqrt(rounding)]
    if not len(changes):
        return rounding, rounding
    limit = CLIP * median(changes) / MEDIAN_ABSOLUTE
    changed_share = len(changes) / len(sizes)
    variance = changed_share * np.mean(changes[changes <= limit] ** 2)
    return variance, max(variance * (1 - changed_share), rounding)


def _second_differences(values: NDArray, weights: Weights | None) -> NDArray:
    """Their sizes where no sample is missing, scaled as for samples of weight 1."""
    each = weights.each if weights else np.broadcast_to(1.0, values.shape)
    if weights and values.ndim == 1:  # a signal's gaps can be closed up
        values, each = values[each > 0], each[each > 0]
    values, each = patches(values), patches(each)
    variances = 1 / np.where(each > 0, each, np.nan)
    for axis in range(1, values.ndim):
        values, v = np.moveaxis(values, axis, 0), np.moveaxis(variances, axis, 0)
        values, variances = np.diff(values, 2, axis=0), v[:-2] + 4 * v[1:-1] + v[2:]
    return (abs(values) / np.sqrt(variances))[np.isfinite(variances)]


def _arithmetic_floor(white: float) -> float:
    """The variance below which the search's own rounding would pass for peaks."""
    if white < NO_NOISE:
        return FLOAT32_ROUNDING
    return QUIETEST_SHARE * min(white, FLOAT32_ROUNDING)
