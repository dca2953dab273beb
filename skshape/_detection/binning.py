"""Searching for wide spots in the means of blocks, where they are a few samples wide.

A filter's size and a fit's cost grow with sigma to the power of the axes, and a wide
Gaussian loses nothing in such means. So time and memory follow the data alone.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from skshape._detection.mask import find_clipped, find_missing
from skshape._detection.medians import Surface
from skshape._detection.peaks import mask_of
from skshape._detection.quality import CORE
from skshape._detection.query import Query
from skshape._detection.rows import Measured, blank_rows
from skshape._detection.samples import Samples
from skshape._detection.search import search
from skshape._detection.tiles import featureless
from skshape._kernels.pairs import pairs_within
from skshape._validation.data import copy_into

LEAST_SIGMA = 2.5
"""In blocks. A spot half as wide as was said is then still well sampled."""

FEWEST_BLOCKS = 12
"""On each axis, so that there is some background and noise to measure."""


@dataclass(frozen=True)
class Blocks:
    """Whole blocks centred in an array. At most half of one is left at an end."""

    sizes: NDArray
    counts: NDArray
    start: NDArray

    @classmethod
    def plan(cls, query: Query, shape: tuple[int, ...]) -> Self | None:
        """None if the search needs every sample.

        A signal is cheap as it is, and a user's template may have fine detail.
        """
        shapes, lengths = query.shapes, np.array(shape)
        if len(shape) == 1 or not shapes.is_flexible or shapes.is_window_given:
            return None
        narrowest = shapes.sigma * min(shapes.scales[0], 1)
        sizes = np.minimum(narrowest // LEAST_SIGMA, lengths // FEWEST_BLOCKS)
        sizes = np.maximum(sizes, 1).astype(int)
        if len(shape) == 2:  # square blocks keep a spot's elongation and angle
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

    def at_samples(self, values: NDArray, shape: tuple[int, ...]) -> NDArray:
        """The blocks' values at each sample, by straight lines."""
        first = self.to_samples(np.zeros(len(shape)))
        places = [
            center + size * np.arange(count)
            for center, size, count in zip(first, self.sizes, self.counts, strict=True)
        ]
        return Surface(values, places).lines_at([np.arange(float(n)) for n in shape])


def search_blocks(
    query: Query, blocks: Blocks, is_noise_known: bool, layers: Any
) -> Measured:
    """The search of a region's data and any noise, in their own samples and units."""
    values = copy_into(np.empty(layers[0].shape), layers[0])
    weights = np.where(find_missing(values), 0.0, 1.0)
    if len(layers) > 1:
        weights *= np.nan_to_num(copy_into(np.empty(values.shape), layers[1]) ** -2.0)
    coarse = replace(
        query,
        shapes=query.shapes.in_blocks(blocks.sizes),
        size=tuple(np.maximum(query.size // blocks.sizes, 1).tolist()),
    )
    mean_weights = blocks.means(weights)
    mean_weights[mean_weights == 0] = np.nan
    means = blocks.means(np.where(weights > 0, values, 0) * weights) / mean_weights
    noise = (blocks.sizes.prod() * mean_weights) ** -0.5
    has_noise = len(layers) > 1
    samples = Samples.make(
        means,
        coarse.shapes.sigma,
        noise if has_noise or not weights.all() else None,
        has_noise and is_noise_known,
    )
    if samples is None:
        return featureless(query, values, blank_rows(0, values.ndim))

    clipped = find_clipped(np.where(weights > 0, values, np.nan))
    clipped = {sign: blocks.to_blocks(at) for sign, at in clipped.items()}
    rows, baseline, factor = search(coarse, replace(samples, clipped=clipped))
    gaps = np.argwhere(blocks.means(weights == 0) > 0)
    rows["has_gap"] |= _is_near(rows, gaps, coarse.shapes.sigma)
    rows = _rows_in_samples(rows, blocks)
    if baseline is None or factor is None:
        return Measured(rows)
    if not has_noise and weights.all():  # then it is a block's noise, not a sample's
        factor = factor * np.sqrt(blocks.sizes.prod())
    return Measured(
        rows, *(blocks.at_samples(a, values.shape) for a in (baseline, factor))
    )


def _is_near(rows: NDArray, points: NDArray, sigma: NDArray) -> NDArray:
    """Whether any of the points lies in each row's core."""
    radii = CORE * (rows["widths"] / sigma).mean(axis=1)
    near, _ = pairs_within(rows["position"] / sigma, radii, points / sigma)
    return mask_of(near, len(rows))


def _rows_in_samples(rows: NDArray, blocks: Blocks) -> NDArray:
    """A mean of n samples keeps the area, and adds (n^2 - 1) / 12 to a width^2."""
    rows, sizes = rows.copy(), blocks.sizes
    blurred = rows["widths"] * sizes
    rows["widths"] = np.sqrt(np.maximum(blurred**2 - (sizes**2 - 1) / 12, 1))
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
