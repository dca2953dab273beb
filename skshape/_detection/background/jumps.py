"""Jumps in a signal's baseline, and straight seams across an image.

The smooth trend cannot follow them, and a filter answers them more strongly than the
peaks nearby. So they are taken off the samples before the search. A jump lies between
two plateaus of the same slope, which the front of a pulse does not.
"""

import numpy as np
from numpy.typing import NDArray

from skshape._detection.background.lines import bridged, running_median
from skshape._detection.background.trend import cell_sizes
from skshape._detection.binning import bin_sums
from skshape._detection.shapes import Shapes

STRIPS = 4
"""Of an image. A seam is what all of them have in common."""

FEWEST_CELLS = 7
"""Of the trend's, on a line: one for a jump, and a plateau to each side."""

PLATEAU = 3
"""Cells for which a level must last: 24 sigma in a signal. Less is a peak's flat
top."""

CONTRAST = 4.0
"""Times the usual change over two cells, from which one is worth a closer look."""

LEAST_JUMP = 5.0
"""In noise levels. A lesser jump hides no peak that shows in a plot."""

LEVEL = 0.02
"""Of a jump: how far half of each plateau may lie from a line, beyond the noise."""

LASTING = 10.0
"""Cells within which the change of slope at a jump must not undo it."""

ABRUPT = 0.9
"""The share of a jump that lies between its plateaus. The bend from one flank of a wave
to the next is more gradual."""

PASSES = 8
"""Of fitting a line to a plateau. The first line is tilted by noise and by peaks."""

ON_JUMP = 0.25
"""Of a cell: 2 sigma. A peak that near to the middle of a jump has the same flank."""


def take_off_jumps(
    stack: NDArray, weights: NDArray, noise: NDArray, shapes: Shapes
) -> NDArray | None:
    """Level the frames, which have this white noise, in place. Returns what was taken.

    That is None if there is no jump.
    """
    taken = None
    for axis in range(-min(shapes.ndim, 2), 0):
        size = round(cell_sizes(shapes)[axis])
        if stack.shape[axis] < FEWEST_CELLS * size:
            continue
        lines = bridged(_profiles(stack, weights, axis), (-1,))
        noises = noise.repeat(lines.shape[1])
        rises = _rises(lines.reshape(len(noises), -1), size, noises).reshape(
            lines.shape
        )
        least, most = rises.min(axis=1), rises.max(axis=1)
        common = np.maximum(least, 0) + np.minimum(most, 0)
        if common.any():
            levels = common.cumsum(axis=-1)[:, None, None].swapaxes(axis, -1)
            stack -= levels * (weights > 0) if weights.size else levels
            taken = levels if taken is None else taken + levels
    return taken if taken is None else np.broadcast_to(taken, stack.shape)


def _profiles(stack: NDArray, weights: NDArray, axis: int) -> NDArray:
    """The means across each frame's strips, as (frames, strips, samples), or NaN."""
    if stack.shape[-2] == 1:
        return (
            np.where(weights > 0, stack, np.nan)[:, 0] if weights.size else stack[:, 0]
        )
    bins = [np.zeros(stack.shape[1], int)]
    bins += [np.arange(n) * min(STRIPS, n) // n for n in stack.shape[2:]]
    bins[axis] = np.arange(stack.shape[axis])
    totals, masses = bin_sums(stack, weights, tuple(bins))
    return (totals / np.where(masses > 0, masses, np.nan))[:, 0].swapaxes(axis, -1)


def _rises(lines: NDArray, size: int, noise: NDArray) -> NDArray:
    """By how much the jumps raise each sample of the lines over the one before it."""
    rises, reach = np.zeros(lines.shape, np.float32), PLATEAU * size
    line, middle = _suspects(lines, size, noise)
    if not len(line):
        return rises
    offsets = np.arange(-reach, reach)
    zones = lines[line[:, None], middle[:, None] + offsets]
    before, misfit_before = _plateaus(zones, offsets < -size / 2, noise[line])
    after, misfit_after = _plateaus(zones, offsets > size / 2, noise[line])
    differences = after - before
    heights, bends = (
        abs(differences[:, reach]),
        abs(differences[:, size] - differences[:, 0]),
    )
    misfit = np.maximum(misfit_before, misfit_after) - noise[line]
    least = np.max([LEAST_JUMP * noise[line], LASTING * bends, misfit / LEVEL], axis=0)
    for k in np.flatnonzero(heights > least):
        own = rises[line[k], middle[k] - reach : middle[k] + reach]
        step = _step((zones[k] - before[k]) / differences[k], size)
        is_abrupt = np.ptp(step[abs(offsets) <= size / 2]) > ABRUPT
        if is_abrupt and not own[reach - size : reach + size].any():  # not seen before
            own[1:] += differences[k, reach] * np.diff(step)
    return rises


def _plateaus(zones: NDArray, side: NDArray, noise: NDArray) -> tuple[NDArray, NDArray]:
    """The straight line under one side of each zone, and its median distance from that.

    Each pass gives less weight to the peaks that the last one left.
    """
    terms = np.column_stack([np.ones(len(side)), np.arange(len(side))])
    values, own, half = zones[:, side], terms[side], side.sum() // 2
    slopes = np.median(values[:, 1:] - values[:, :-1], axis=1, keepdims=True)
    left = values - slopes * own[:, 1]
    left -= np.median(left, axis=1, keepdims=True)
    for _ in range(PASSES):
        usual = np.sort(abs(left))[:, half] + noise
        weighted = own.T / (1 + (left / usual[:, None]) ** 2)[:, None] ** 2
        line = np.linalg.solve(weighted @ own, weighted @ values[..., None])[..., 0]
        left = values - line @ own.T
    return line @ terms.T, np.sort(abs(left))[:, half]


def _suspects(lines: NDArray, size: int, noise: NDArray) -> tuple[NDArray, NDArray]:
    """The line and the sample of each great change in the cells' running median."""
    cells = lines[:, : lines.shape[1] // size * size].reshape(len(lines), -1, size)
    means = cells.mean(axis=-1)
    ramps = np.zeros(means.shape)
    ramps[:, 1:] = running_median(np.diff(means)).cumsum(axis=1)
    levels = running_median(means - ramps)
    changes = abs(levels[:, 2:] - levels[:, :-2])
    usual = np.sort(changes)[:, changes.shape[1] // 2]
    least = np.maximum(CONTRAST * usual, LEAST_JUMP * noise)[:, None]
    line, cell = np.nonzero(changes > least)
    if not len(line):
        return line, cell

    # It lies where it best parts the samples that are nearer to either level.
    at = (cell[:, None] * size + np.arange(-size, 4 * size)).clip(0, cells[0].size - 1)
    in_cells = line[:, None] * means.shape[1] + (at + 0.5) / size - 0.5
    ramp = np.interp(in_cells, np.arange(ramps.size), ramps.ravel())
    before, after = levels[line, cell, None], levels[line, cell + 2, None]
    rest = lines[line[:, None], at] - ramp - (before + after) / 2
    sides = np.sign(rest * (after - before))
    middle = (cell - 1) * size + sides.cumsum(axis=1).argmin(axis=1) + 1
    has_room = np.minimum(middle, lines.shape[1] - middle) >= PLATEAU * size
    return line[has_room], middle[has_room]


def _step(shares: NDArray, size: int) -> NDArray:
    """A step from 0 to 1 that follows these values. A cell has `size` of them.

    Outward from its middle it stays at the farthest that they have come, so a peak
    beside it is no part of it. Under a peak it rises with that peak's integral, as
    Shirley's background does.
    """
    middle = np.sign(shares - 1 / 2).cumsum().argmin() + 1
    offsets, outward = (np.arange(len(shares)) - middle) / size, abs(shares - 1 / 2)
    if outward[abs(offsets) <= ON_JUMP].max() > 1:
        offsets -= offsets[np.where(abs(offsets) <= 2 * ON_JUMP, outward, 0).argmax()]
        peak = shares - np.heaviside(offsets, 1 / 2)
        integral = np.cumsum(np.where(abs(offsets) <= 2 * ON_JUMP, peak**2, 0))
        return integral / integral[-1]
    lower = np.minimum.accumulate(shares[:middle][::-1])[::-1]
    return np.r_[lower, np.maximum.accumulate(shares[middle:])].clip(0, 1)
