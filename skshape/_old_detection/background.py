"""The background: a smooth trend, which gives way to running medians near an edge.

A smooth surface cannot follow a cell's rim or a jump in a baseline. Running medians
can, but they also follow part of the noise and of any broad peak. So they are used only
around the edges that the data have.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from skshape._old_detection.edges import PLATEAU, Edges, plateau_reaches
from skshape._old_detection.medians import Surface, running_medians
from skshape._old_detection.samples import Samples
from skshape._old_detection.shapes import Shapes

BLOCK_BINS = (4, 8)
"""The least and the most bins to a block of the trend, on each axis. A peak fills too
little of the least to move its median; the most still follows a steep continuum."""

WANTED_BLOCKS = 8
"""Blocks are made shorter where that gives an axis this many, enough for a bend."""

TREND_REACH = 4
"""Blocks to either side whose median a block takes. It leaves out any peak that is
narrow enough to be listed."""

TREND_PASSES = 2
"""Medians lag behind a curve. A second pass, on what the first left, catches up."""

SHORT_REACHES = (0.1, 0.4, 1, 2)
"""Bins to either side of the short running medians that go before the long one.

Beside an edge, a long median picks the extreme of the noise on its own side. So short
ones take that noise away first, each 2 to 4 times as long as the last.
"""

ON_EDGE = 2
"""Bins from an edge within which the short medians serve: the long one cuts corners."""

NEAR_EDGE = 32
"""Bins from an edge within which the trend rings with it, and is not used."""

FADE_SHARE = 1 / 6
"""Of those two distances: the sigma over which one estimate fades into the next."""

EDGE_ERROR = 0.03
"""Of an edge's height: about how far the medians are off on it."""

NOISE_ERROR = 0.7
"""In noise levels: that in a signal, where they only lean toward the other side."""

CORNER_ERROR = 0.2
"""Of what the long median cuts off a corner: about what the short ones cut off too."""


@dataclass(frozen=True)
class Background:
    """The background at each sample, and its own error where that matters."""

    values: NDArray
    edges: Edges  # that it keeps
    error: NDArray | None = None


def estimate_background(
    samples: Samples, shapes: Shapes, edges: Edges, rest: NDArray
) -> Background:
    """The background of `rest`, which is the data less the peaks found so far."""
    if shapes.has_step:  # then a change of level is what is looked for
        return Background(np.zeros(rest.shape), edges)
    data = Surface.of_samples(samples.continued(rest))
    bins = data.block_means(edges.bin_sizes)
    trend = _trend(bins).curves_at(data.places)
    if not edges.exist:
        return Background(trend, edges)

    short, long = _short_and_long_medians(data, bins, edges.bin_sizes)
    on_edge = _within(edges, ON_EDGE).lines_at(data.places)
    near_edge = _within(edges, NEAR_EDGE).lines_at(data.places)
    medians = long + on_edge * (short - long)
    values = trend + near_edge * (medians - trend)
    heights = ndimage.maximum_filter(edges.heights.values, 3)
    if rest.ndim == 1:  # a signal's edges have no corners
        error = np.where(heights > 0, NOISE_ERROR * np.sqrt(samples.white_variance), 0)
        return Background(
            values, edges, Surface(error, bins.places).lines_at(data.places)
        )
    error = EDGE_ERROR * Surface(heights, bins.places).lines_at(data.places)
    error += CORNER_ERROR * on_edge * abs(short - long)
    return Background(values, edges, error)


def _trend(bins: Surface) -> Surface:
    """The points of a smooth surface that follows curves up to the data's ends."""
    counts = np.array(bins.values.shape)
    sizes = np.minimum(np.clip(counts // WANTED_BLOCKS, *BLOCK_BINS), counts)
    trend = _smoothed_blocks(bins, sizes)
    for _ in range(1, TREND_PASSES):
        left = Surface(bins.values - trend.curves_at(bins.places), bins.places)
        correction = _smoothed_blocks(left, sizes)
        trend = Surface(trend.values + correction.values, trend.places)
    return trend


def _smoothed_blocks(bins: Surface, sizes: NDArray) -> Surface:
    """The running medians of the blocks' medians."""
    blocks = bins.block_medians(sizes)
    ramps = blocks.own_ramps(TREND_REACH)
    medians = running_medians(blocks.values, ramps, [TREND_REACH] * len(ramps), "odd")
    return Surface(medians, blocks.places)


def _short_and_long_medians(
    data: Surface, bins: Surface, bin_sizes: NDArray
) -> tuple[NDArray, NDArray]:
    """Running medians at each sample: over a peak's length, and over a plateau's."""
    slopes = [
        Surface(s, bins.places).lines_at(data.places) for s in bins.slopes(PLATEAU)
    ]
    ramps, short = data.ramps(slopes), data.values
    for reach in SHORT_REACHES:
        short = running_medians(short, ramps, np.round(reach * bin_sizes).astype(int))
    return short, running_medians(short, ramps, plateau_reaches(bins) * bin_sizes)


def _within(edges: Edges, distance: int) -> Surface:
    """A weight for each bin: 1 on an edge, a half at this distance, and 0 far away."""
    is_within = ndimage.maximum_filter(edges.heights.values > 0, 2 * distance + 1)
    fade = max(FADE_SHARE * distance, 1)
    weights = ndimage.gaussian_filter(is_within.astype(float), fade)
    return Surface(weights, edges.heights.places)
