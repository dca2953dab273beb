"""Cutting a record of any size into tiles, and putting their rows together again.

The tiles cover the record without overlap. Each is worked on with a margin around it,
so that a peak on its border is seen whole, and answers only for the peaks inside it.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from skshape._detection.neighbors import close_pairs, greedy
from skshape._detection.peaks import joined, select
from skshape._execution.tiles import Region, plan_tiles

TILE_SIZE = 1_300_000
"""Samples that are searched at a time, margins included. It bounds the memory, and
lets an image of 1024 by 1024 be searched whole."""

VOLUME_TILE_FACTOR = 2
"""A volume's tiles hold this many times more, as margins on three axes take more."""

FULL_CHANNELS = 8
"""With more channels, tiles are smaller, so that the memory stays bounded."""

LEAST_TILE_LENGTH = 5
"""In margins. Two of them are margin, so on a shorter tile most work is done twice."""

BORDER_SLACK = 0.5
"""Widths by which a peak may lie outside the tile that found it. Two tiles fit a peak
on their border a little differently, and each might otherwise leave it to the other."""


class Tile(NamedTuple):
    """Its indices on three axes: those that it answers for, and with its margin."""

    start: NDArray
    stop: NDArray
    corner: NDArray
    end: NDArray

    @property
    def region(self) -> Region:
        """Its index in the record, with the margin."""
        return tuple(map(slice, self.corner.tolist(), self.end.tolist()))

    def depth_of(self, peaks: NDArray) -> NDArray:
        """How far each peak lies inside it, in its own widths; below 0 if outside."""
        # A sample reaches 0.5 to either side. At the record's ends there is no border.
        start = np.where(self.start > self.corner, self.start - 0.5, -np.inf)
        stop = np.where(self.stop < self.end, self.stop - 0.5, np.inf)
        room = np.minimum(peaks["position"] - start, stop - peaks["position"])
        return (room / peaks["widths"]).min(axis=1)


def whole_tile(shape: tuple[int, ...]) -> Tile:
    """The one that is a whole record."""
    start, stop = np.zeros(3, int), np.array(shape)
    return Tile(start, stop, start, stop)


def cut_into_tiles(
    shape: tuple[int, ...], margin: NDArray, n_channels: int = 1
) -> list[Tile]:
    """They do not depend on the number of threads, so neither do the results."""
    usual_size = TILE_SIZE * VOLUME_TILE_FACTOR if shape[0] > 1 else TILE_SIZE
    usual_size = min(usual_size, usual_size * FULL_CHANNELS // n_channels)
    size = max(
        usual_size, math.prod(np.maximum(LEAST_TILE_LENGTH * margin, 1).tolist())
    )
    if math.prod(shape) <= size:
        return [whole_tile(shape)]
    tiles = []
    for region in plan_tiles(shape, (2 * margin + 1).tolist(), size, edges=False):
        start, stop = np.array([[span.start, span.stop] for span in region]).T
        tiles.append(
            Tile(
                start,
                stop,
                np.maximum(start - margin, 0),
                np.minimum(stop + margin, shape),
            )
        )
    return tiles


def without_repeats(
    tiles: list[Tile], tables: list[NDArray], sigma: NDArray
) -> NDArray:
    """The rows of all tiles, each from the one in which it lies deepest.

    Rows of two tiles are the same peak if they are less than its width apart.
    """
    depth = np.concatenate(
        [tile.depth_of(rows) for tile, rows in zip(tiles, tables, strict=True)]
    )
    numbers = np.repeat(np.arange(len(tiles)), [len(rows) for rows in tables])
    is_inside = depth > -BORDER_SLACK
    rows, depth, numbers = (
        select(joined(*tables), is_inside),
        depth[is_inside],
        numbers[is_inside],
    )
    near = np.flatnonzero(depth < 4 * BORDER_SLACK)
    on_border = select(rows, near)
    radii = (on_border["widths"] / sigma).min(axis=1) / 2
    i, j, _ = close_pairs(on_border, sigma, radii)
    across = numbers[near[i]] != numbers[near[j]]
    i, j = near[i[across]], near[j[across]]
    return select(rows, greedy(np.r_[i, j], np.r_[j, i], depth))
