"""Which samples are no measurement, and what stands in for them in a filter."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from skshape._detection import constants


def find_missing(values: NDArray) -> NDArray:
    """Mask of NaN and inf, of fill values, and of stretches that are stuck."""
    missing = ~np.isfinite(values)
    missing |= _is_fill_value(np.where(missing, 0, values) if missing.any() else values)
    runs = [run for axis in range(values.ndim) for run in _long_runs(values, axis)]
    if runs:
        masks, levels, votes = zip(*runs, strict=True)
        distinct, which = np.unique(np.concatenate(levels), return_inverse=True)
        stuck = distinct[np.bincount(which, np.concatenate(votes)) <= 0]
        missing |= np.isin(values, stuck) & np.any(masks, axis=0)
    return missing


def _is_fill_value(values: NDArray) -> NDArray | bool:
    """Samples that dwarf all others, as 3.4e38 does: sums with them lose the rest."""
    limit = max(values.max(), -values.min()) * constants.PRECISION
    if np.median(abs(values[values.shape[0] // 2])) > limit:
        return False
    is_huge = abs(values) > limit
    rest = abs(values).max(where=~is_huge, initial=0)
    return is_huge & (0 < rest < limit * constants.PRECISION)


def _long_runs(values: NDArray, axis: int) -> list[tuple[NDArray, NDArray, NDArray]]:
    """Runs of equal values along an axis that are too long for chance, if any.

    Gives their mask, and each one's value and the vote of its two ends. An end votes
    for the run if the data leave it as they leave a floor or a ceiling: on one side,
    and without a jump. So the zeros between counts and a saturated top are kept.
    """
    lines, n = np.moveaxis(values, axis, -1), values.shape[axis]
    ties = lines[..., 1:] == lines[..., :-1]
    if not (ties[..., 1:] & ties[..., :-1]).any():
        return []
    ties = np.pad(ties, [(0, 0)] * (values.ndim - 1) + [(1, 0)]).ravel()
    first, last = np.flatnonzero(np.diff(ties, append=False)).reshape(-1, 2).T
    chance = (len(first) + 1) / (values.size - np.count_nonzero(ties) + 2)
    is_long = (last - first) * np.log(chance) < -2 * np.log(values.size)
    if not is_long.any():
        return []
    first, last, votes = first[is_long], last[is_long], np.zeros(is_long.sum())
    for end, outward in ((first, -np.arange(5)), (last, np.arange(5))):
        has_room = (end % n + outward[-1] >= 0) & (end % n + outward[-1] < n)
        beyond = lines.flat[end[has_room, None] + outward].reshape(-1, len(outward))
        beyond[np.isinf(beyond)] = np.nan
        away, steps = beyond - beyond[:, :1], abs(np.diff(beyond))
        later = steps[:, 1:].max(axis=1)
        is_natural = (away >= 0).all(axis=1) | (away <= 0).all(axis=1)
        is_natural &= (steps[:, 0] / 2 <= later) | (later == 0)
        votes[has_room] += np.where(is_natural, 1, -1) * np.isfinite(away).all(axis=1)
    change = np.zeros(values.size + 1, np.int8)
    change[first] += 1
    change[last + 1] -= 1
    inside = change[:-1].cumsum(dtype=np.int8).reshape(lines.shape) > 0
    return [(np.moveaxis(inside, -1, axis), lines.flat[first], votes)]


@dataclass(frozen=True)
class Weights:
    """How far each sample is trusted, as an inverse variance; 0 if it is missing."""

    each: NDArray
    density: NDArray  # their mean under a peak, which is typically 1
    unit: float  # the weight as given that became 1
    _width: NDArray
    _mass: NDArray
    _nearest: tuple[NDArray, ...]

    @classmethod
    def make(cls, weights: NDArray, sigma: NDArray) -> Self:
        """Weights for peaks of width `sigma`; some must be above 0."""
        density = ndimage.gaussian_filter(weights, sigma)
        unit, width = np.median(density[weights > 0]), np.maximum(sigma / 2, 0.5)
        if weights.max() > 1:  # a few precise samples are no better than their baseline
            around = ndimage.gaussian_filter(weights, sigma * constants.FILTER_REACH)
            density = np.minimum(density, np.maximum(around, unit))
        mass, nearest = ndimage.gaussian_filter(weights / unit, width), ()
        if not mass.all():
            nearest = ndimage.distance_transform_edt(mass == 0, 1 / sigma, False, True)
        mass += np.finfo(float).tiny
        return cls(weights / unit, density / unit, unit, width, mass, tuple(nearest))

    def fill(self, values: NDArray) -> NDArray:
        """`values`, each drawn to its neighbours' mean as far as they weigh more."""
        mean = ndimage.gaussian_filter(values * self.each, self._width) / self._mass
        mean = mean[self._nearest]
        return mean + np.minimum(self.each / self._mass, 1) * (values - mean)
