"""Searching data of any size tile by tile."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skshape._detection import constants
from skshape._detection.measurement import no_rows
from skshape._detection.peaks import greedy, pairs_within
from skshape._detection.query import Query
from skshape._detection.samples import Samples
from skshape._detection.search import search
from skshape._execution.tiles import Region, map_parts, plan_tiles
from skshape._validation.data import is_lazy


@dataclass(frozen=True)
class Grid:
    """Data on an even grid. A signal's samples may lie a little off it."""

    data: NDArray
    noise: NDArray | None = None
    is_known: bool = True  # if not, `noise` only says how the samples compare
    offsets: NDArray | None = None

    def __getitem__(self, region: Region) -> list[NDArray]:
        return [layer[region] for layer in self.layers]

    @property
    def layers(self) -> list[NDArray]:
        """The arrays that there are, in the order above."""
        return [a for a in (self.data, self.noise, self.offsets) if a is not None]


def search_tiles(grid: Grid, query: Query, n_jobs: int | None) -> NDArray:
    """All rows of the grid, in array order. The tiles depend on its shape alone."""
    shapes, shape = query.shapes, grid.data.shape
    margin = 2 * shapes.filter_reach(shapes.scales[-1])
    size = max(constants.TILE_SIZE * max(len(shape) - 1, 1), np.prod(5 * margin))
    regions = plan_tiles(shape, (2 * margin + 1).tolist(), size, edges=False)
    if np.prod(shape) <= size:
        regions = [tuple(slice(0, n) for n in shape)]
    low, high = np.transpose(
        [[(s.start, s.stop) for s in r] for r in regions], (2, 0, 1)
    )
    starts = (low - margin).clip(0)
    parts = [
        tuple(map(slice, *ends)) for ends in zip(starts, high + margin, strict=True)
    ]
    source: Any = grid
    if any(map(is_lazy, grid.layers)):
        source, parts = np.stack(grid.layers), [(..., *part) for part in parts]  # type: ignore[arg-type]
    found = map_parts(
        partial(_search_tile, query, grid.is_known), source, parts, n_jobs
    )

    # A peak on a border is kept by both tiles, whose fits differ a little; then once.
    rows, tile = np.concatenate(found), np.repeat(range(len(found)), [*map(len, found)])
    rows["position"] += starts[tile]
    inside = np.minimum(
        rows["position"] + 0.5 - low[tile], high[tile] - 0.5 - rows["position"]
    )
    depth = (inside / rows["widths"]).min(axis=1)
    keep, near = depth > -0.5, np.flatnonzero(abs(depth) < 2)
    points = rows["position"][near] / shapes.sigma
    i, j = pairs_within(
        points, (rows["widths"][near] / shapes.sigma).min(axis=1), points
    )
    twice = tile[near[i]] != tile[near[j]]
    keep[near] &= greedy(i[twice], j[twice], depth[near])
    rows = rows[keep]
    return rows[np.lexsort(rows["position"].T[::-1])]


def _search_tile(query: Query, is_known: bool, layers: Any, _: object) -> NDArray:
    data, noise, offsets = layers[0], *[*layers[1:], None, None][:2]
    samples = Samples.make(data, noise, is_known, query.shapes.sigma)
    if samples is None:
        return no_rows(data.ndim)
    return search(
        query, samples, None if offsets is None else offsets + np.arange(len(data))
    )
