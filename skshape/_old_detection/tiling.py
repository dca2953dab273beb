"""Searching data of any size, tile by tile."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skshape._execution.progress import observed
from skshape._execution.tiles import Region, map_parts
from skshape._kernels.pairs import pairs_within
from skshape._old_detection.binning import Binned, Blocks
from skshape._old_detection.grid import Grid
from skshape._old_detection.peaks import greedy
from skshape._old_detection.query import Query
from skshape._old_detection.rows import Measured, blank_rows
from skshape._old_detection.search import search
from skshape._old_detection.steps import find_steps
from skshape._old_detection.tiles import MARGIN, Tiles, as_samples, featureless
from skshape._validation.data import is_lazy

STEP_MARGIN = 4096
"""Samples, at the least. A step is measured on the whole plateau to either side."""

BORDER_SLACK = 0.5
"""Widths by which a peak may lie outside the tile that found it. Two tiles fit a peak
on their border a little differently, and each might otherwise leave it to the other."""

BORDER_ZONE = 2
"""Widths from a border within which a peak may have been found by both tiles."""


def search_tiles(grid: Grid, query: Query, n_jobs: int | None) -> Measured:
    """All rows of the grid, in array order."""
    shapes = query.shapes
    margin = MARGIN * shapes.filter_reach(shapes.scales[-1])
    if query.is_step:
        margin = np.maximum(margin, STEP_MARGIN)
    tiles = Tiles.plan(grid.data.shape, margin)
    parts = _search_regions(grid, tiles.regions, query, n_jobs)

    rows = np.concatenate([part.rows for part in parts])
    tile_of_row = np.repeat(np.arange(len(parts)), [len(part.rows) for part in parts])
    rows["position"] += tiles.corners[tile_of_row]
    depth = _depth_in_tile(rows, tiles.starts[tile_of_row], tiles.stops[tile_of_row])
    is_repeat = _is_repeat(rows, tile_of_row, depth, shapes.sigma)
    rows = rows[(depth > -BORDER_SLACK) & ~is_repeat]
    return tiles.joined(rows[np.lexsort(rows["position"].T[::-1])], parts)


def _search_regions(
    grid: Grid, regions: list[Region], query: Query, n_jobs: int | None
) -> list[Any]:
    """What is found in each region, with positions that count from its own corner."""
    search_one: Any = partial(_search_layers, query, grid.is_noise_known)
    source: Any = grid
    if not any(is_lazy(layer) for layer in grid.layers):
        return map_parts(
            observed(search_one, len(regions), "tile"), source, regions, n_jobs
        )
    # Dask schedules the work if it is given a single array.
    of_all_layers = [(slice(None), *region) for region in regions]
    return map_parts(search_one, np.stack(grid.layers), of_all_layers, n_jobs)


def _search_layers(
    query: Query, is_noise_known: bool, layers: Any, _workspace: object
) -> Measured:
    """The search of one region, given its part of each of `Grid.layers`."""
    shapes = query.shapes
    if blocks := Blocks.plan(shapes, layers, shapes.sigma * min(shapes.scales[0], 1)):
        if binned := Binned.make(query, blocks, is_noise_known, layers):
            return binned.restored(search(binned.query, binned.samples))
    elif samples := as_samples(query, is_noise_known, layers):
        if query.is_step:
            return Measured(find_steps(query, samples))
        return search(query, samples)
    return featureless(query, layers[0], blank_rows(0, layers[0].ndim))


def _depth_in_tile(rows: NDArray, starts: NDArray, stops: NDArray) -> NDArray:
    """How far each row lies inside its tile, in its own widths; below 0 if outside."""
    from_start = rows["position"] + 0.5 - starts  # a sample reaches 0.5 to either side
    to_stop = stops - 0.5 - rows["position"]
    return (np.minimum(from_start, to_stop) / rows["widths"]).min(axis=1)


def _is_repeat(
    rows: NDArray, tile_of_row: NDArray, depth: NDArray, sigma: NDArray
) -> NDArray:
    """Mask of the rows whose peak was also found by a tile in which it lies deeper.

    Rows of two tiles are the same peak if they are less than its width apart.
    """
    near_border = np.flatnonzero(abs(depth) < BORDER_ZONE)
    points = rows["position"][near_border] / sigma
    radii = (rows["widths"][near_border] / sigma).min(axis=1)
    i, j = pairs_within(points, radii, points)
    tiles = tile_of_row[near_border]
    across = tiles[i] != tiles[j]
    is_repeat = np.zeros(len(rows), bool)
    is_repeat[near_border] = ~greedy(i[across], j[across], depth[near_border])
    return is_repeat
