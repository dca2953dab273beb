"""Fitting wide peaks in the means of blocks, where they are a few samples wide.

A filter's size and a fit's cost grow with sigma to the power of the axes, and a wide,
smooth peak loses nothing in such means. So time and memory follow the data alone.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from skshape._kernels.pairs import pairs_within
from skshape._old_detection.mask import find_clipped, find_missing
from skshape._old_detection.medians import Surface
from skshape._old_detection.peaks import mask_of
from skshape._old_detection.quality import CORE
from skshape._old_detection.query import Query
from skshape._old_detection.rows import Measured
from skshape._old_detection.samples import Samples
from skshape._old_detection.shapes import Shapes
from skshape._validation.data import copy_into

LEAST_SIGMA = 2.5
"""In blocks. A spot half as wide as was said is then still well sampled."""

LEAST_TABLED_SIGMA = 4
"""That for the other named templates, whose tables have so many points to a sigma."""

LEAST_SIGNAL_SIGMA = 16
"""That in a signal, which is cheap, and whose lines may differ much in width."""

LEAST_REACH = 6
"""Blocks to either side that a window keeps, if the user has made it short."""

SCATTER_PAIRS = 4096
"""Enough to give the scatter within the blocks to 2%."""

FEWEST_BLOCKS = 12
"""On each axis, so that there is some background and noise to measure."""


@dataclass(frozen=True)
class Blocks:
    """Whole blocks centred in an array. At most half of one is left at an end."""

    sizes: NDArray
    counts: NDArray
    start: NDArray

    @classmethod
    def plan(cls, shapes: Shapes, layers: Any, narrowest: NDArray) -> Self | None:
        """For peaks no narrower than that. None if every sample is needed.

        A user's template may have fine detail, and a signal with a coordinate is on a
        grid that suits its sigma already.
        """
        lengths, has_coordinate = np.array(layers[0].shape), len(layers) > 2
        if not shapes.is_smooth or has_coordinate:
            return None
        least = LEAST_SIGMA if shapes.is_flexible else LEAST_TABLED_SIGMA
        sizes = narrowest // (LEAST_SIGNAL_SIGMA if len(lengths) == 1 else least)
        sizes = np.min(
            [sizes, lengths // FEWEST_BLOCKS, shapes.reach // LEAST_REACH], 0
        )
        sizes = np.maximum(sizes, 1).astype(int)
        if len(lengths) == 2:  # square blocks keep a spot's elongation and angle
            sizes[:] = sizes.min()
        if sizes.max() == 1:
            return None
        return cls(sizes, lengths // sizes, lengths % sizes // 2)

    def means(self, values: NDArray) -> NDArray:
        """The mean of each block."""
        whole = tuple(map(slice, self.start, self.start + self.counts * self.sizes))
        return Surface.of_samples(values[whole]).block_means(self.sizes).values

    def to_blocks(self, positions: NDArray) -> NDArray:
        """Where positions in the array lie among the blocks."""
        return (positions - self.start + 0.5) / self.sizes - 0.5

    def to_samples(self, positions: NDArray) -> NDArray:
        """The reverse of `to_blocks`."""
        return (positions + 0.5) * self.sizes - 0.5 + self.start

    def blurred(self, widths: NDArray) -> NDArray:
        """In blocks, the widths of peaks that have these in the array."""
        return np.sqrt(widths**2 + _blur_variance(self.sizes)) / self.sizes

    def at_samples(self, values: NDArray, shape: tuple[int, ...]) -> NDArray:
        """The blocks' values at each sample, by straight lines."""
        first = self.to_samples(np.zeros(len(shape)))
        places = [
            center + size * np.arange(count)
            for center, size, count in zip(first, self.sizes, self.counts, strict=True)
        ]
        return Surface(values, places).lines_at([np.arange(float(n)) for n in shape])


@dataclass(frozen=True)
class Binned:
    """A region in blocks, and the way back to its own samples and units."""

    query: Query
    samples: Samples
    blocks: Blocks
    shape: tuple[int, ...]  # of the region
    gaps: NDArray  # the indices of the blocks that lack a sample
    noise_scale: float  # a sample's noise factor, over the one that the blocks give

    @classmethod
    def make(
        cls, query: Query, blocks: Blocks, is_noise_known: bool, layers: Any
    ) -> Self | None:
        """From the region's data and any noise. None if they are missing or flat."""
        values, has_noise = (
            copy_into(np.empty(layers[0].shape), layers[0]),
            len(layers) > 1,
        )
        weights = np.where(find_missing(values), 0.0, 1.0)
        unit = 1.0  # of the noise, whose own square may overflow
        if has_noise:
            given = copy_into(np.empty(values.shape), layers[1])
            unit = min(np.fmin.reduce(given, None), np.finfo(float).max)
            weights *= np.nan_to_num((unit / given) ** 2)
        mean_weights = blocks.means(weights)
        mean_weights[mean_weights == 0] = np.nan
        means = blocks.means(np.where(weights > 0, values, 0) * weights) / mean_weights
        coarse = replace(
            query,
            shapes=query.shapes.in_blocks(blocks.sizes),
            size=tuple(np.maximum(query.size // blocks.sizes, 1).tolist()),
            block_size=int(blocks.sizes.prod()),
            sample_noise_ratio=_usual_step(values) / (_usual_step(means) or np.inf),
        )
        noise, noise_scale = None, np.sqrt(blocks.sizes.prod())
        if has_noise or not weights.all():
            noise, noise_scale = unit / np.sqrt(blocks.sizes.prod() * mean_weights), 1.0
        is_known = has_noise and is_noise_known
        samples = Samples.make(means, coarse.shapes.sigma, noise, is_known)
        if samples is None:
            return None
        clipped = find_clipped(np.where(weights > 0, values, np.nan))
        clipped = {sign: blocks.to_blocks(at) for sign, at in clipped.items()}
        gaps = np.argwhere(blocks.means(weights == 0) > 0)
        samples = replace(samples, clipped=clipped)
        return cls(coarse, samples, blocks, values.shape, gaps, noise_scale)

    def restored(self, measured: Measured) -> Measured:
        """What was measured in the blocks, for the region's samples."""
        rows, baseline, factor = measured
        has_gap = _is_near(rows, self.gaps, self.query.shapes.sigma)
        rows = _rows_in_samples(rows, self.blocks)
        rows["has_gap"] |= has_gap
        if baseline is None or factor is None:
            return Measured(rows)
        baseline = self.blocks.at_samples(baseline, self.shape)
        factor = self.blocks.at_samples(self.noise_scale * factor, self.shape)
        return Measured(rows, baseline, factor)


def _usual_step(values: NDArray) -> float:
    """The usual difference of neighbours: a measure of white noise.

    That is the median, or the mean where most are equal, as in quiet whole numbers.
    """
    flat, stride = values.ravel(), values.size // SCATTER_PAIRS + 1
    with np.errstate(invalid="ignore", over="ignore"):
        steps = abs(flat[1::stride] - flat[:-1:stride])
    steps = steps[np.isfinite(steps)]
    return float(np.median(steps) or steps.mean()) if len(steps) else 0.0


def _blur_variance(sizes: NDArray) -> NDArray:
    """What a mean of so many samples adds to a squared width."""
    return (sizes**2 - 1) / 12


def _is_near(rows: NDArray, points: NDArray, sigma: NDArray) -> NDArray:
    """Whether any of the points lies in each row's core."""
    radii = CORE * (rows["widths"] / sigma).mean(axis=1)
    near, _ = pairs_within(rows["position"] / sigma, radii, points / sigma)
    return mask_of(near, len(rows))


def _rows_in_samples(rows: NDArray, blocks: Blocks) -> NDArray:
    """A block's mean keeps a peak's area, but makes it wider and lower."""
    rows, sizes = rows.copy(), blocks.sizes
    blurred = rows["widths"] * sizes
    least = np.minimum(blurred**2, 1)  # noise may make a peak narrower than the blur
    rows["widths"] = np.sqrt(np.maximum(blurred**2 - _blur_variance(sizes), least))
    for name in ("amplitude", "amplitude_error", "height"):
        rows[name] *= np.prod(blurred / rows["widths"], axis=1)
    sigma = np.exp(np.log(rows["widths"]).mean(axis=1))
    rows["sigma_error"] *= sigma / rows["sigma"]
    rows["sigma"] = sigma
    rows["position"] = blocks.to_samples(rows["position"])
    rows["error"] *= sizes
    for name in ("area", "area_error"):
        rows[name] *= sizes.prod()
    return rows
