"""From a tile of the user's data to samples: masked, mended, binned and scaled."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from skshape._detection import spread
from skshape._detection.background.regions import region_planes
from skshape._detection.binning import NO_WEIGHTS, bin_sums
from skshape._detection.records.census import THINNED_SIZE, Census, piled_up, thinned
from skshape._detection.records.grid import Grid
from skshape._detection.records.mask import find_stuck, find_trails
from skshape._detection.records.outliers import mend_outliers
from skshape._detection.samples import Samples, blurred
from skshape._detection.shapes import Shapes

ROUNDING = 1e-6
"""Of the data's range: the noise that is assumed if they have less than a hundredth of
that. Ripples from the search's own float32 sums are then no peaks."""

MOST_PRECISE = 1e9
"""Times the typical sample's precision. The square of more would overflow a float32."""

BASELINE_WIDTH = 4.0
"""In sigmas: the surroundings from which a peak's baseline is known."""

LEAST_GAIN = 1e-3
"""That in a gap, so that it can be divided by."""


@dataclass(frozen=True)
class Loaded:
    """Samples, and what it takes to speak of them in the data's own terms.

    The data of each frame are its `offset` plus its `unit` times the values.
    """

    samples: Samples
    offset: NDArray
    unit: NDArray  # 0 for a frame that is flat
    noise_factor: NDArray  # the data's noise over the given one, for a bin's noise of 1
    hidden_scatter: NDArray  # within a bin, over the noise of its mean
    gaps: NDArray  # the frame and the position of each missing sample
    clipped: dict[int, NDArray]  # the same for those at a ceiling (1) or a floor (-1)
    n_stuck: int  # samples that were masked for their value
    planes: NDArray | None  # under the regions, at each sample, which the values lack


def load(
    data: NDArray,
    noise: NDArray | None,
    grid: Grid,
    shapes: Shapes,
    regions: NDArray | None = None,
) -> Loaded:
    """From a stack of floats with NaN where they are missing, which is overwritten.

    `noise` and `regions` are stacks too, or None.
    The lengths of `shapes` count samples.
    """
    if noise is not None:
        data[~np.isfinite(noise)] = np.nan
    census = Census.take(data)
    clipped, n_stuck = _clipped(data, census), _mask(data, census, shapes)
    if n_stuck:
        census = Census.take(data)
    unit = np.maximum(census.high - census.median, census.median - census.low)
    divisor = np.where(unit > 0, unit, 1)
    data -= _each_frame(census.median)
    values = np.divide(data, _each_frame(divisor), data).astype(np.float32, copy=False)
    weights, given_noise, gaps = _weigh(values, noise, census.has_missing)

    # Where most samples tie, as the zeros between rare counts do, a stretch without a
    # count is no quieter than the rest. So the least noise nears the whole as they do.
    white, ties = _white_noise(values, weights, census.precision / divisor, shapes.ndim)
    least = np.maximum(white * np.sqrt(ties), census.step / divisor / np.sqrt(12))
    if noise is not None:
        least = np.maximum(least, given_noise / divisor)
    if not shapes.fits_one_sample:
        narrowest = float(shapes.narrowest[-shapes.ndim :].min())
        mend_outliers(values, weights, np.maximum(white, least), narrowest)
    least = np.maximum(least, _float_noise(values, white))
    white = np.maximum(white, least)

    planes = None
    if regions is not None and not shapes.has_step:
        planes = region_planes(values, weights, regions, white)
        values -= planes

    locations = np.tile(np.arange(float(len(grid.centers[-1]))), (len(values), 1))
    bin_weight, hidden_scatter = np.ones(len(values)), np.zeros(len(values))
    if not grid.is_plain:
        before = _usual_change(values)
        values, weights, bin_weight = _in_bins(values, weights, grid, locations)
        hidden_scatter = before / np.maximum(_usual_change(values), least / bin_weight)
    gains = NO_WEIGHTS
    if weights.size:
        weights, gains, typical = _under_a_peak(weights, shapes.sigma / grid.sizes)
        bin_weight = bin_weight * typical
    root, ties = np.sqrt(bin_weight), ties ** grid.sizes.prod()
    noises = white / root, least / root
    return Loaded(
        Samples(
            values, weights, gains, locations, *noises, ties, _plane_levels(values)
        ),
        census.median.astype(float),
        unit.astype(float),
        unit * root / given_noise,
        hidden_scatter,
        gaps,
        clipped,
        n_stuck,
        planes,
    )


def _each_frame(numbers: NDArray) -> NDArray:
    return numbers[:, None, None, None]


def _clipped(data: NDArray, census: Census) -> dict[int, NDArray]:
    clipped = {}
    for sign, extremes in ((1, census.high), (-1, census.low)):
        each = [
            np.insert(piled_up(data[k], extremes[k], sign), 0, k, axis=1)
            for k in np.flatnonzero(census.has_suspects)
        ]
        clipped[sign] = np.concatenate([np.empty((0, 4), int), *each])
    return clipped


def _mask(data: NDArray, census: Census, shapes: Shapes) -> int:
    """Make NaN of what is no measurement, in place, and count it."""
    count = 0
    for k in np.flatnonzero(census.has_suspects):
        is_stuck = find_stuck(data[k], shapes.sigma, shapes.is_step)
        if shapes.ndim == 2 and shapes.is_flexible:
            widest = shapes.widths_at(shapes.scales[-1])
            is_stuck |= find_trails(data[k], census.high[k], widest)
        data[k][is_stuck] = np.nan
        count += int(np.count_nonzero(is_stuck))
    return count


def _weigh(
    values: NDArray, noise: NDArray | None, has_missing: bool
) -> tuple[NDArray, NDArray, NDArray]:
    """The weights, the given noise at a weight of 1, and the indices of the gaps.

    Missing values become 0, in place.
    """
    typical = np.ones(len(values))
    if noise is None and not has_missing:
        return NO_WEIGHTS, typical, np.empty((0, 4), int)
    is_missing = np.isnan(values)
    values[is_missing] = 0
    weights = np.where(is_missing, np.float32(0), np.float32(1))
    if noise is not None:
        typical = _medians(noise, ~is_missing)
        with np.errstate(over="ignore"):
            ratios = np.minimum(_each_frame(typical) / noise, MOST_PRECISE)
        weights = np.where(is_missing, 0, ratios**2).astype(np.float32)
    if (weights == 1).all():
        weights = NO_WEIGHTS
    return weights, typical, np.argwhere(is_missing)


def _medians(stack: NDArray, is_counted: NDArray) -> NDArray:
    """For each frame, that of the samples that are counted; 1 if there is none."""
    pairs = zip(stack, is_counted, strict=True)
    return np.array([np.median(a[mask]) if mask.any() else 1.0 for a, mask in pairs])


def _white_noise(
    values: NDArray, weights: NDArray, ties: NDArray, ndim: int
) -> tuple[NDArray, NDArray]:
    """Its standard deviation in each frame, and the share of the samples that tie."""
    shape = np.array(values.shape[1:])
    strides = np.ceil(shape / THINNED_SIZE ** (1 / ndim)).astype(int)
    middles = np.empty((len(values), 4), np.int64)
    middles[:, 0], middles[:, 1:] = np.arange(len(values)), shape // 2
    each, sides = strides[None].repeat(len(values), 0), -(-shape // strides)
    found = spread.grains(
        values, weights, middles, each, sides, ties.astype(float), ndim
    )
    untied = found[:, spread.NONZERO] / np.maximum(found[:, spread.COUNT], 1)
    return found[:, spread.SPREAD], 1 - untied


def _float_noise(values: NDArray, white: NDArray) -> NDArray:
    """That which is assumed in each frame that has next to none; else 0."""
    height = np.maximum(values.max(axis=(1, 2, 3)), -values.min(axis=(1, 2, 3)))
    floor = ROUNDING * np.where(height > 0, height, 1)
    return np.where(white < floor / 100, floor, 0)


def _usual_change(values: NDArray) -> NDArray:
    """The median from one sample to the next or, if most tie, that of as much noise."""
    rows = values.reshape(len(values), -1)
    at = thinned(rows.shape[1] - 1)
    changes = abs(rows[:, at + 1] - rows[:, at])
    median = np.median(changes, axis=1)
    by_squares = ndtri(3 / 4) * np.sqrt(np.mean(changes**2, axis=1))
    return np.where(median > 0, median, by_squares)


def _plane_levels(values: NDArray) -> NDArray:
    rows = values.reshape(*values.shape[:2], -1)
    if values.shape[1] == 1:
        return np.zeros(rows.shape[:2], np.float32)
    return np.median(rows[..., thinned(rows.shape[-1])], axis=-1)


def _in_bins(
    values: NDArray, weights: NDArray, grid: Grid, locations: NDArray
) -> tuple[NDArray, NDArray, NDArray]:
    """The bins' means, their weights, and the unit of those. `locations` follow."""
    totals, masses = bin_sums(values, weights, grid.bins)
    divisors = np.where(masses > 0, masses, 1)
    if grid.offsets is not None:
        offsets = np.broadcast_to(grid.offsets, values.shape).astype(np.float32, "C")
        locations += (bin_sums(offsets, weights, grid.bins)[0] / divisors)[:, 0, 0]
    full = np.full(len(values), grid.sizes.prod())
    is_even = grid.offsets is None and not weights.size
    weights = NO_WEIGHTS if is_even else (masses / full[0]).astype(np.float32)
    return (totals / divisors).astype(np.float32), weights, full


def _under_a_peak(weights: NDArray, sigma: NDArray) -> tuple[NDArray, NDArray, NDArray]:
    """The weights, scaled so that their mean under a peak is typically 1.

    Also returns the root of that mean at each sample, and each frame's divisor.
    """
    density = blurred(weights, sigma)
    unit = _medians(density, weights > 0)
    per_unit = _each_frame(1 / unit).astype(np.float32)
    density *= per_unit
    if density.max() > 2:
        # A few precise samples measure a peak no better than its baseline is known.
        around = blurred(weights, sigma * BASELINE_WIDTH) * per_unit
        density = np.minimum(density, np.maximum(around, 2))
    return weights * per_unit, np.maximum(np.sqrt(density), LEAST_GAIN), unit
