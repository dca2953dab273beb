"""Where the data have an edge: a jump in a baseline, a seam, or the rim of a cell.

Edges are looked for in the means of bins that are a few sigma long.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from skshape._old_detection.medians import Surface, running_median, running_medians
from skshape._old_detection.robust import median
from skshape._old_detection.samples import Samples
from skshape._old_detection.shapes import WINDOW_REACH, Shapes

BIN_WIDTHS = 2
"""Widths of the widest filter to a bin. The background has no finer feature but its
edges, and those show as a change from one bin to the next."""

PLATEAU = 6
"""Bins for which a level must last to be background. A shorter one is a flat-topped
peak, and a star that is 10 million times too bright for its camera is still that."""

CONTRAST = 4.0
"""Times the usual rise from bin to bin that makes a rise abrupt. On the flanks of a
smooth texture or of a broad peak the ratio stays below 3."""

SLOPE_CHANGE_WEIGHT = 2.5
"""A change of slope counts so many times toward the usual rise. The steep front of a
tailing peak is followed by a slope that soon undoes it, and so is no edge."""


@dataclass(frozen=True)
class Edges:
    """The bins, and the edges in them."""

    bin_sizes: NDArray  # in samples, on each axis
    heights: Surface  # of the edge in each bin; 0 where there is none

    @cached_property
    def exist(self) -> bool:
        """Whether there is any."""
        return bool(self.heights.values.any())


def find_edges(samples: Samples, shapes: Shapes) -> Edges:
    """The bins where the level changes abruptly, and for good.

    Running medians keep such a change, but no peak. They cut corners too, so an edge is
    followed from where they keep it for as far as the data stay abrupt.
    """
    sizes = bin_sizes(shapes)
    bins = Surface.of_samples(samples.continued(samples.values)).block_means(sizes)
    slopes, reaches = bins.slopes(PLATEAU), plateau_reaches(bins)
    medians = Surface(
        running_medians(bins.values, bins.ramps(slopes), reaches), bins.places
    )
    bin_noise = np.sqrt(samples.white_variance / sizes.prod())

    # Each rise is from the bin before to the bin after, beyond the slope's own.
    def rises(surface: Surface, axis: int) -> NDArray:
        return 2 * sizes[axis] * abs(surface.gradient(axis) - slopes[axis])

    kept = {axis: rises(medians, axis) for axis in np.flatnonzero(reaches).tolist()}
    heights, is_lasting = np.zeros(bins.values.shape), np.zeros(bins.values.shape, bool)
    if all(rise.max() <= CONTRAST * bin_noise for rise in kept.values()):
        return Edges(sizes, Surface(heights, bins.places))
    for axis, kept_rise in kept.items():
        rise = rises(bins, axis)
        usual = _usual_rise(rise, 2 * sizes[axis] * slopes[axis], axis)
        least = CONTRAST * np.maximum(usual, bin_noise)
        heights = np.maximum(heights, np.where(rise > least, rise, 0))
        is_lasting |= (rise > least) & (kept_rise > least)

    all_neighbors = np.ones((3,) * heights.ndim, bool)
    is_edge = ndimage.binary_propagation(is_lasting, all_neighbors, heights > 0)
    return Edges(sizes, Surface(np.where(is_edge, heights, 0), bins.places))


def bin_sizes(shapes: Shapes) -> NDArray:
    """The samples in a bin, on each axis."""
    widths = np.maximum(shapes.sigma, shapes.reach / WINDOW_REACH) * shapes.scales[-1]
    return np.maximum(np.round(BIN_WIDTHS * widths), 1).astype(int)


def plateau_reaches(bins: Surface) -> NDArray:
    """`PLATEAU` on each axis; 0 on one too short for that, as a thin stack's is."""
    return np.where(np.array(bins.values.shape) > 2 * PLATEAU, PLATEAU, 0)


def _usual_rise(rise: NDArray, slope: NDArray, axis: int) -> NDArray:
    """The rise that noise, texture or a bend would give at each bin."""
    nearby = running_median(rise, axis, PLATEAU)
    size = 2 * PLATEAU + 1
    slope_change = ndimage.maximum_filter1d(slope, size, axis)
    slope_change -= ndimage.minimum_filter1d(slope, size, axis)
    # Noise alone changes the slopes by about `nearby`; only the rest is a bend.
    bend = SLOPE_CHANGE_WEIGHT * (slope_change - nearby)
    return np.maximum(np.maximum(nearby, bend), median(nearby))
