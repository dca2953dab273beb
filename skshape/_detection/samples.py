"""The data as the steps take them: about 0, without units, and with their weights."""

import itertools
import math
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import fft, ndimage
from scipy.special import ndtri

from skshape._detection import constants
from skshape._detection.mask import find_missing
from skshape._detection.shapes import as_volume
from skshape._detection.weights import Weights
from skshape._validation.data import copy_into


@dataclass(frozen=True)
class Samples:
    """One array in memory. The data as given are a plane plus `unit` times `values`."""

    values: NDArray
    weights: Weights | None  # None if all are equal
    offset: float  # of that plane, at the middle
    slopes: NDArray
    unit: float
    white: float  # the variance of white noise, in a sample of weight 1
    least: float  # the least that it can be anywhere

    @classmethod
    def make(
        cls, data: NDArray, noise: NDArray | None, is_known: bool, sigma: NDArray
    ) -> Self | None:
        """None if the data are flat. Unless `is_known`, `noise` only gives weights."""
        values = copy_into(np.empty(data.shape), data)
        missing, weights, known = find_missing(values), None, 0.0
        if noise is not None:
            noise = copy_into(np.empty(data.shape), noise)
            missing |= ~(noise < np.inf)
        if missing.all():
            return None
        if noise is not None or missing.any():
            noise = np.where(missing, np.inf, 1.0 if noise is None else noise)
            typical = np.median(noise[~missing])
            weights = Weights.make((typical / noise) ** 2, sigma)
            known = is_known * typical / np.sqrt(weights.unit)
        if weights:
            values[missing] = np.nan
        steps = np.diff(np.unique(_thinned(values)))
        step = np.min(steps, where=steps > 0, initial=np.inf)
        offset, slopes = _level(values)
        if weights:
            values[missing] = 0
        unit = max(values.max(), -values.min())
        if unit <= np.spacing(abs(offset) + abs(slopes) @ values.shape) * 2**8:
            return None
        values /= unit
        white, least = _white_noise(values, weights, step / unit)
        # Sums round in proportion to the greatest value, which is now 1.
        rounding = np.clip(white, constants.PRECISION**4, constants.PRECISION**2)
        rounding = rounding / 100 if white > rounding / 2 else constants.PRECISION**2
        least = max(least, rounding, (known / unit) ** 2)
        return cls(values, weights, offset, slopes, unit, max(white, least), least)

    @cached_property
    def present(self) -> NDArray | None:
        """Mask of the samples that are measurements; None if all are."""
        return None if self.weights is None else self.weights.each > 0

    @cached_property
    def grain(self) -> NDArray:
        """Second differences on all axes: the white noise, and little of any peak."""
        grain = self.filled(self.values)
        for axis in range(grain.ndim):
            grain = ndimage.correlate1d(grain, _SECOND / np.linalg.norm(_SECOND), axis)
        return grain

    @property
    def volume_weights(self) -> NDArray:
        """The weights on three axes, for the compiled loops; empty if all are equal."""
        return as_volume(self.weights.each if self.weights else np.empty(0))

    def plane(self, positions: NDArray) -> NDArray:
        """What was taken off the data at these positions."""
        middle = np.subtract(self.values.shape, 1) / 2
        return self.offset + (positions - middle) @ self.slopes

    def filled(self, values: NDArray) -> NDArray:
        """`values` as a filter should see them."""
        return self.weights.fill(values) if self.weights else values


_SECOND = np.array([1.0, -2.0, 1.0])


def _level(values: NDArray) -> tuple[float, NDArray]:
    """Take a plane off `values`, in place, that peaks do not tilt; and return it."""
    middle, slopes = np.subtract(values.shape, 1) / 2, np.zeros(values.ndim)
    for axis, n in enumerate(values.shape):
        lines, lag = np.moveaxis(values, axis, -1), max(n // 4, 1)
        slopes[axis] = (
            _median(_thinned(lines[..., lag:]) - _thinned(lines[..., :-lag])) / lag
        )
        ramp = slopes[axis] * (np.arange(n) - middle[axis])
        values -= ramp.reshape(-1, *[1] * (values.ndim - 1 - axis))
    offset = _median(_thinned(values))
    values -= offset
    return offset, slopes


def _thinned(values: NDArray) -> NDArray:
    """Evenly spread samples, enough for a median."""
    most = 2 * round(constants.SAMPLE_SIZE ** (1 / values.ndim) / 4)
    return values[np.ix_(*(evenly(n, min(n, most)) for n in values.shape))]


def _median(values: NDArray) -> float:
    finite = values[np.isfinite(values)]
    return float(np.median(finite)) if len(finite) else 0.0


def _white_noise(
    values: NDArray, weights: Weights | None, step: float
) -> tuple[float, float]:
    """The variance of white noise, from second differences, and the least it can be.

    Rounding gives a twelfth of the squared step. And where most samples tie, the
    quiet between rare counts is no sign of less noise.
    """
    each = weights.each if weights else np.broadcast_to(1.0, values.shape)
    if weights and values.ndim == 1:
        values, each = values[each > 0], each[each > 0]
    values, each = patches(values), patches(each)
    rounding = step**2 / 12 if step <= 2 else 0.0
    variances = 1 / np.where(each > 0, each, np.nan)
    for axis in range(1, values.ndim):
        values, v = np.moveaxis(values, axis, 0), np.moveaxis(variances, axis, 0)
        values, variances = np.diff(values, 2, axis=0), v[:-2] + 4 * v[1:-1] + v[2:]
    size = (abs(values) / np.sqrt(variances))[np.isfinite(variances)]
    changes = size[size > constants.PRECISION * np.sqrt(rounding)]
    if not len(changes):
        return rounding, rounding
    limit = constants.CLIP * np.median(changes) / ndtri(0.75)
    share = len(changes) / len(size)
    variance = share * np.mean(changes[changes <= limit] ** 2)
    return variance, max(variance * (1 - share), rounding)


def patches(values: NDArray) -> NDArray:
    """A stack of evenly spread parts, which is enough to measure the noise on."""
    lengths, counts = list(values.shape), [1] * values.ndim
    if values.size > 2 * constants.SAMPLE_SIZE:
        left = float(constants.SAMPLE_SIZE)
        for done, axis in enumerate(np.argsort(values.shape)):
            length = left ** (1 / (values.ndim - done))
            if length < lengths[axis]:
                counts[axis] = 2 * math.ceil(length ** (1 / 4) / 4)
                lengths[axis] = fft.next_fast_len(int(length / counts[axis]), True)
            left /= lengths[axis] * counts[axis]
    spans = [
        [slice(start, start + length) for start in evenly(n - length + 1, count)]
        for n, length, count in zip(values.shape, lengths, counts, strict=True)
    ]
    return np.stack([values[region] for region in itertools.product(*spans)])


def evenly(length: int, count: int) -> NDArray:
    """Indices that are their own mirror image, but for the middle of an odd count."""
    indices = ((np.arange(count) + 0.5) * length / count).astype(int)
    indices[: count // 2] = length - 1 - indices[::-1][: count // 2]
    return indices
