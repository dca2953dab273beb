"""Searching data of any size tile by tile.

The tiles cover the grid without overlap. Each is searched with a margin around it, so
that a peak on its border is seen whole, and answers only for the peaks inside it.
"""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skshape._detection.grid import Grid
from skshape._detection.peaks import greedy, pairs_within
from skshape._detection.query import Query
from skshape._detection.rows import blank_rows
from skshape._detection.samples import Samples
from skshape._detection.search import search
from skshape._detection.steps import find_steps
from skshape._execution.tiles import Region, map_parts, plan_tiles
from skshape._validation.data import is_lazy

TILE_SIZE = 1_300_000
"""Samples that are searched at a time, margins included. It bounds the memory, and
lets an image of 1024 by 1024 be searched whole."""

VOLUME_TILE_FACTOR = 2
"""A volume's tiles hold this many times more, as margins on three axes take more."""

MARGIN = 2
"""In reaches of the widest filter: one for a peak on the border, and one for the
neighbours that this peak's filter sees."""

STEP_MARGIN = 4096
"""Samples, at the least. A step is measured on the whole plateau to either side."""

LEAST_TILE_LENGTH = 5
"""In margins. Two of them are margin, so on a shorter tile most work is done twice."""

BORDER_SLACK = 0.5
"""Widths by which a peak may lie outside the tile that found it. Two tiles fit a peak
on their border a little differently, and each might otherwise leave it to the other."""

BORDER_ZONE = 2
"""Widths from a border within which a peak may have been found by both tiles."""


def search_tiles(grid: Grid, query: Query, n_jobs: int | None) -> NDArray:
    """All rows of the grid, in array order. The tiles do not depend on `n_jobs`."""
    shapes = query.shapes
    margin = MARGIN * shapes.filter_reach(shapes.scales[-1])
    if query.is_step:
        margin = np.maximum(margin, STEP_MARGIN)
    tiles = _plan(grid.data.shape, margin)
    starts = np.array([[span.start for span in tile] for tile in tiles])
    stops = np.array([[span.stop for span in tile] for tile in tiles])

    outer_starts, outer_stops = (starts - margin).clip(0), stops + margin
    with_margins = [
        tuple(map(slice, start, stop))
        for start, stop in zip(outer_starts, outer_stops, strict=True)
    ]
    found = _search_regions(grid, with_margins, query, n_jobs)

    rows = np.concatenate(found)
    tile_of_row = np.repeat(np.arange(len(tiles)), [len(each) for each in found])
    rows["position"] += outer_starts[tile_of_row]
    depth = _depth_in_tile(rows, starts[tile_of_row], stops[tile_of_row])
    is_repeat = _is_repeat(rows, tile_of_row, depth, shapes.sigma)
    rows = rows[(depth > -BORDER_SLACK) & ~is_repeat]
    return rows[np.lexsort(rows["position"].T[::-1])]


def _plan(shape: tuple[int, ...], margin: NDArray) -> list[Region]:
    """The tiles, without their margins."""
    usual_size = TILE_SIZE * VOLUME_TILE_FACTOR if len(shape) == 3 else TILE_SIZE
    size = max(usual_size, np.prod(LEAST_TILE_LENGTH * margin))
    if np.prod(shape) <= size:
        return [tuple(slice(0, length) for length in shape)]
    return plan_tiles(shape, (2 * margin + 1).tolist(), size, edges=False)


def _search_regions(
    grid: Grid, regions: list[Region], query: Query, n_jobs: int | None
) -> list[NDArray]:
    """The rows of each region, with positions that count from its own corner."""
    search_one = partial(_search_layers, query, grid.is_noise_known)
    source: Any = grid
    if not any(is_lazy(layer) for layer in grid.layers):
        return map_parts(search_one, source, regions, n_jobs)
    # Dask schedules the work if it is given a single array.
    of_all_layers = [(slice(None), *region) for region in regions]
    return map_parts(search_one, np.stack(grid.layers), of_all_layers, n_jobs)


def _search_layers(
    query: Query, is_noise_known: bool, layers: Any, _workspace: object
) -> NDArray:
    """The rows of one region, given its part of each of `Grid.layers`."""
    data = layers[0]
    noise = layers[1] if len(layers) > 1 else None
    locations = layers[2] + np.arange(len(data)) if len(layers) > 2 else None
    samples = Samples.make(data, query.shapes.sigma, noise, is_noise_known, locations)
    if samples is None:
        return blank_rows(0, data.ndim)
    return find_steps(query, samples) if query.is_step else search(query, samples)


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
