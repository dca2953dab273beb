"""Which samples are no measurement: NaN and inf, fill values, and stuck stretches."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from skshape._old_detection.sampling import thinned

HUGE_SHARE = 1e-6
"""Values above this share of the greatest are suspects together with it: a file may
have several fill values, such as 1e37 and 3.4e38."""

FILL_GAP = 1e-6
"""The suspects are fill values if all else lies below this share of the least that a
suspect can be. No instrument leaves six decades of its range unused."""

CHANCE_EXPONENT = 2
"""A run of equal values is long if its chance is below 1 / n ** this, for n samples.
It could start at any of them, so noise then holds one in every n records."""

SAMPLES_BEYOND = 4
"""Samples past the end of a run that show how the data leave it: one for the first
step, and three more for the steps to compare that with."""

JUMP_RATIO = 2
"""A first step this many times the greatest of the next ones is a jump. The flank of a
saturated peak is about as steep at the top as a little lower."""

STEEPEST_FLANK = 16
"""The most by which a peak's flank falls from one sample to the next. A Gaussian of
sigma 1.5 falls about that much at a thousandth of its height."""

DYING_AWAY = 3
"""Times the last step beyond a run that the second must be, to be more than noise."""

FEWEST_CLIPPED = 3
"""Samples that must share an extreme value. A peak between two samples gives two."""


def find_missing(values: NDArray) -> NDArray:
    """Mask of NaN and inf, of fill values, and of stretches that are stuck."""
    not_finite = ~np.isfinite(values)
    finite = np.where(not_finite, 0, values) if not_finite.any() else values
    return not_finite | _is_fill_value(finite) | _is_stuck(values)


def find_clipped(values: NDArray) -> dict[int, NDArray]:
    """The indices of the samples at a ceiling (1) and at a floor (-1), if there is one.

    Values pile up there: more of them have the extreme value than have the next one.
    """
    clipped = {}
    for sign, extreme in ((1, np.nanmax), (-1, np.nanmin)):
        is_extreme = values == extreme(values)
        count = np.count_nonzero(is_extreme)
        if count >= FEWEST_CLIPPED:
            others = values[~is_extreme & ~np.isnan(values)]
            if len(others) and count > np.count_nonzero(others == extreme(others)):
                clipped[sign] = np.argwhere(is_extreme)
    return clipped


def _is_fill_value(values: NDArray) -> NDArray:
    """Mask of the samples that dwarf all others, as 3.4e38 does in ``[2, 3.4e38, 5]``.

    Files use such numbers to say "no data". A sum with one of them loses the rest.
    """
    nothing = np.zeros(values.shape, bool)
    least_huge = max(values.max(), -values.min()) * HUGE_SHARE
    # The usual case is told from a sample: no value at all is tiny beside the greatest.
    sizes = abs(thinned(values))
    if not np.any((sizes > 0) & (sizes < least_huge * FILL_GAP)):
        return nothing
    is_huge = abs(values) > least_huge
    greatest_other = abs(values).max(where=~is_huge, initial=0)
    return is_huge if 0 < greatest_other < least_huge * FILL_GAP else nothing


@dataclass(frozen=True)
class _Runs:
    """The long runs of equal values along one axis."""

    inside: NDArray  # mask of their samples, in the data's shape
    levels: NDArray  # the value that each repeats
    votes: NDArray  # for each, its ends that look natural less those that do not


def _is_stuck(values: NDArray) -> NDArray:
    """Mask of the samples in a dead column, a blank border or the like.

    Those are long runs of equal values. But so are the zeros between counts and a
    saturated top, which are measurements. The ends tell them apart, and all the runs
    of one value are judged together: they are kept if most of their ends look natural.
    """
    by_axis = [_long_runs(values, axis) for axis in range(values.ndim)]
    found = [runs for runs in by_axis if runs is not None]
    if not found:
        return np.zeros(values.shape, bool)
    levels, level_of_run = np.unique(
        np.concatenate([runs.levels for runs in found]), return_inverse=True
    )
    votes = np.bincount(level_of_run, np.concatenate([runs.votes for runs in found]))
    in_a_run = np.any([runs.inside for runs in found], axis=0)
    return in_a_run & np.isin(values, levels[votes <= 0])


def _long_runs(values: NDArray, axis: int) -> _Runs | None:
    """The runs of equal values along an axis that are too long for chance, if any."""
    lines = np.moveaxis(values, axis, -1)
    equals_next = lines[..., 1:] == lines[..., :-1]
    has_three_in_a_row = (equals_next[..., 1:] & equals_next[..., :-1]).any()
    if not has_three_in_a_row:
        return None
    first, last = _ends_of_runs(equals_next)
    is_long = _is_too_long_for_chance(last - first, values.size)
    if not is_long.any():
        return None
    first, last = first[is_long], last[is_long]
    inside = _mask_of_spans(first, last, values.size).reshape(lines.shape)
    votes = _votes(lines, first, direction=-1) + _votes(lines, last, direction=1)
    return _Runs(np.moveaxis(inside, -1, axis), lines.flat[first], votes)


def _ends_of_runs(equals_next: NDArray) -> tuple[NDArray, NDArray]:
    """Flat indices of each run's first and last sample. No run spans two lines.

    The line ``[5, 7, 7, 7, 2]`` has one run, from 1 to 3.
    """
    one_before_each_line = [(0, 0)] * (equals_next.ndim - 1) + [(1, 0)]
    equals_previous = np.pad(equals_next, one_before_each_line).ravel()
    changes = np.flatnonzero(np.diff(equals_previous, append=False))
    return changes[0::2], changes[1::2]


def _is_too_long_for_chance(repeats: NDArray, size: int) -> NDArray:
    """Mask of the runs that rounding does not explain, given each one's repeats.

    The chance of a repeat is the share of new values that start a run, by Laplace's
    rule of succession. So coarsely rounded data may have longer runs.
    """
    new_values = size - repeats.sum()
    chance = (len(repeats) + 1) / (new_values + 2)
    return repeats * np.log(chance) < -CHANCE_EXPONENT * np.log(size)


def _mask_of_spans(first: NDArray, last: NDArray, size: int) -> NDArray:
    """A flat mask that is True from each `first` to its `last`, both included."""
    change = np.zeros(size + 1, np.int8)
    change[first] += 1
    change[last + 1] -= 1
    return change[:-1].cumsum(dtype=np.int8) > 0


def _votes(lines: NDArray, ends: NDArray, direction: int) -> NDArray:
    """For each end of a run: 1 if it looks natural, -1 if not, and 0 if unknown.

    It is unknown if the end of the data, a NaN or an inf is too near to tell.
    """
    length = lines.shape[-1]
    offsets = direction * np.arange(SAMPLES_BEYOND + 1)
    farthest = ends % length + offsets[-1]
    has_room = (farthest >= 0) & (farthest < length)
    paths = lines.flat[ends[has_room, None] + offsets].reshape(-1, len(offsets))
    is_known = np.isfinite(paths).all(axis=1)
    voters = np.flatnonzero(has_room)[is_known]
    votes = np.zeros(len(ends))
    votes[voters] = np.where(_leaves_naturally(paths[is_known]), 1, -1)
    return votes


def _leaves_naturally(paths: NDArray) -> NDArray:
    """Whether the data leave a run as they leave a floor or a ceiling.

    That is to one side, and without a jump. Each row of `paths` is a run's value and
    the samples beyond it: ``[9, 8, 6, 4, 3]`` comes down from a saturated top, but
    ``[0, 50, 51, 49, 50]`` jumps out of a dead column.
    """
    away = paths - paths[:, :1]
    keeps_to_one_side = (away >= 0).all(axis=1) | (away <= 0).all(axis=1)
    steps = abs(np.diff(paths))
    first_step, later_step = steps[:, 0], steps[:, 1:].max(axis=1)
    is_flat_beyond = later_step == 0  # so there is no step to compare with
    is_gradual = first_step / JUMP_RATIO <= later_step
    return keeps_to_one_side & (is_gradual | is_flat_beyond | _is_steep_flank(paths))


def _is_steep_flank(paths: NDArray) -> NDArray:
    """Whether the steps go on and die away, as in ``[255, 60, 12, 3, 1]``.

    That is the foot of a peak that is far above the ceiling. After a jump, the second
    step is only noise, like the last.
    """
    first, second, *_, last = np.diff(paths).T
    goes_on = (first * second > 0) & (abs(first) < STEEPEST_FLANK * abs(second))
    return goes_on & (abs(second) > DYING_AWAY * abs(last))
