"""Which samples cannot be a measurement: NaN and inf, fill values and dead stretches.

A file says "no data" with one number that it repeats. But the zeros between counts, a
saturated top and a meter at rest repeat a number too, and those are measurements. So a
number is masked only if all of these hold:

- it comes in runs that are too long for chance, or lies far from the samples beside it;
- the data leave it by a jump, and are then level and noisy, as if nothing had happened;
- it is neither the ground on which peaks stand, nor their clipped tops.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

CHANCE_EXPONENT = 2
"""A run of equal values is long if its chance is below 1 / n ** this, for n samples.
It could start at any of them, so noise then holds one in every n records."""

SAMPLES_BEYOND = 4
"""Samples past the end of a run that show how the data leave it."""

LEVEL_SHARE, LEVEL_ERRORS = 0.12, 3.0
"""The data are level after a jump if they then move on by less than this share of it,
or by less than so many standard errors. The flank of a peak moves on by more."""

LEAST_JUMP = 1.5
"""In rounding steps. Coarsely rounded data leave each of their runs by one step."""

FAR, ABSURD = 10.0, 300.0
"""Jumps of so many noise levels are not noise, and not the flank of a clipped pulse."""

LONGEST_PEAK = 24.0
"""In sigmas: what lasts longer is background."""

WIDEST_TRAIL = 4.0
"""In sigmas. Where a trail is wider, it is the star itself."""

SHORTEST_PLATEAU = 4
"""Samples from which a level can lie between two steps."""

MOST_CODES = 3
"""Fill values that may lie beyond one another, as -9999, -999 and 0 do."""


def find_stuck(values: NDArray, sigma: NDArray, is_step: bool) -> NDArray:
    """Mask of the fill values and dead stretches in one frame, which may have NaN.

    If steps are looked for, a constant stretch may be one of their levels.
    """
    values, is_stuck = values.copy(), np.zeros(values.shape, bool)
    steps = np.diff(np.unique(values.ravel()[:: values.size // 4096 + 1]))
    step = np.fmin.reduce(steps, initial=np.inf) if len(steps) > 1 else 0.0
    for _ in range(MOST_CODES):
        found = np.zeros(values.shape, bool)
        for level in _suspects(values):
            runs = _Runs.find(values, level)
            if runs.is_left_by_a_jump(step) and not runs.is_a_shape(sigma, is_step):
                found |= runs.inside
        if not found.any():
            break
        is_stuck |= found
        values[found] = np.nan
    return is_stuck


def find_trails(values: NDArray, ceiling: float, sigma: NDArray) -> NDArray:
    """Mask of the lines at an image's ceiling that are longer than any peak.

    They are where a saturated star has bled along its columns, or the detector is hot.
    """
    is_clipped, is_trail = values == ceiling, np.zeros(values.shape, bool)
    for along, across in ((1, 2), (2, 1)):
        length, width = LONGEST_PEAK * sigma[along], WIDEST_TRAIL * sigma[across]
        if np.count_nonzero(is_clipped, along).max() >= int(length):
            is_long = _in_runs_of(is_clipped, length, along)
            is_trail |= is_long & ~_in_runs_of(is_clipped, width, across)
    return is_trail


def _in_runs_of(mask: NDArray, length: float, axis: int) -> NDArray:
    """The mask without its shorter runs along an axis."""
    size = np.where(np.arange(mask.ndim) == axis, int(length) | 1, 1)
    return ndimage.grey_opening(mask, tuple(size))


def _suspects(values: NDArray) -> set[float]:
    """The least, the greatest, zero, and the value that most often repeats."""
    if np.isnan(values).all():
        return set()
    suspects = {np.nanmin(values), np.nanmax(values), 0.0}
    repeats = values[..., 1:][values[..., 1:] == values[..., :-1]]
    if len(repeats):
        levels, counts = np.unique(repeats, return_counts=True)
        suspects.add(levels[counts.argmax()])
    return {level for level in suspects if level in values}


class _Runs(NamedTuple):
    """The runs of one value that are too long for chance or, if there is none, all."""

    level: float
    is_greatest: bool
    are_long: bool
    inside: NDArray  # mask of their samples
    beyond: NDArray  # for each of their ends, the distances of the next samples from it
    noise: float  # the usual change between the last two of those

    @classmethod
    def find(cls, values: NDArray, level: float) -> "_Runs":
        is_level = values == level
        axes = [axis for axis, length in enumerate(values.shape) if length > 1]
        long_runs = np.any([_in_long_runs(is_level, axis) for axis in axes], axis=0)
        are_long = bool(long_runs.any())
        inside = long_runs if are_long else is_level
        paths = np.vstack([_paths_from(inside, values, axis) for axis in axes])
        beyond = paths[np.isfinite(paths).all(axis=1)].astype(float)
        noise = abs(beyond[:, -1] - beyond[:, -2]).sum() / max(len(beyond), 1)
        is_greatest = not (values > level).any()
        return cls(level, is_greatest, are_long, inside, beyond - level, noise)

    @property
    def jump(self) -> float:
        """How far the first samples beyond lie from the level."""
        return abs(self.beyond[:, 0]).mean()

    def is_left_by_a_jump(self, step: float) -> bool:
        """Whether the data beyond are noisy, and level from their first sample on."""
        if not len(self.beyond) or self.noise == 0 or self.jump < LEAST_JUMP * step:
            return False
        if not self.are_long and self.jump < FAR * max(self.noise, step):
            return False
        moved = abs(abs(self.beyond[:, -1]).mean() - self.jump)
        error = self.noise / np.sqrt(len(self.beyond))
        by_chance = min(LEVEL_ERRORS * error, self.jump)  # a steep flank is no noise
        return moved <= max(LEVEL_SHARE * self.jump, by_chance)

    def is_a_shape(self, sigma: NDArray, is_step: bool) -> bool:
        """Whether the runs are the ground under peaks, their tops, or a plateau."""
        lengths = _mean_lengths(self.inside)
        is_plausible = self.jump < ABSURD * self.noise
        if is_step:
            is_level = is_plausible or self.level == 0
            return is_level and lengths.min() >= SHORTEST_PLATEAU
        sigma = sigma[np.array(self.inside.shape) > 1]
        if self.inside.mean() > 1 / 2:
            return all(_mean_lengths(~self.inside) < LONGEST_PEAK * sigma)
        is_peak_sized = all((lengths > sigma) & (lengths < LONGEST_PEAK * sigma))
        return self.is_greatest and is_plausible and is_peak_sized


def _mean_lengths(mask: NDArray) -> NDArray:
    """That of the mask's runs, along each axis that has more than one sample."""
    n_runs = [
        np.count_nonzero(np.diff(mask, axis=axis, prepend=False, append=False)) / 2
        for axis, length in enumerate(mask.shape)
        if length > 1
    ]
    return np.count_nonzero(mask) / np.maximum(n_runs, 1)


def _in_long_runs(mask: NDArray, axis: int) -> NDArray:
    """The mask without those of its runs along an axis that chance explains.

    The chance of a repeat is the share of new values that start a run, by Laplace's
    rule of succession. So coarsely rounded data may have longer runs.
    """
    lines = np.moveaxis(mask, axis, -1)
    changes = np.diff(lines, prepend=False, append=False)
    starts, stops = np.flatnonzero(changes).reshape(-1, 2).T
    repeats = stops - starts - 1
    chance = (len(starts) + 1) / (mask.size - repeats.sum() + 2)
    is_long = (repeats > 1) & (
        repeats * np.log(chance) < -CHANCE_EXPONENT * np.log(mask.size)
    )
    if not is_long.any():
        return np.zeros(mask.shape, bool)
    changes.flat[starts[~is_long]] = changes.flat[stops[~is_long]] = False
    return np.moveaxis(np.logical_xor.accumulate(changes, -1)[..., :-1], -1, axis)


def _paths_from(mask: NDArray, values: NDArray, axis: int) -> NDArray:
    """For each end of the mask's runs along an axis, a row of the next samples."""
    is_inside, lines = np.moveaxis(mask, axis, -1), np.moveaxis(values, axis, -1)
    paths = []
    for direction in (slice(None), slice(None, None, -1)):
        ahead = is_inside[..., direction]
        is_end = ahead[..., :-SAMPLES_BEYOND] & ~ahead[..., 1 : 1 - SAMPLES_BEYOND]
        *line, end = (index[:, None] for index in np.nonzero(is_end))
        index = (*line, end + np.arange(1, SAMPLES_BEYOND + 1))
        is_clear = ~ahead[index].any(axis=1)
        paths.append(lines[..., direction][index][is_clear])
    return np.vstack(paths)
