"""Cutting a grid of any size into tiles, and putting their models together again.

The tiles cover the grid without overlap. Each is worked on with a margin around it, so
that a peak on its border is seen whole, and answers only for the peaks inside it.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from skshape._execution.tiles import Region, plan_tiles
from skshape._old_detection.query import Query
from skshape._old_detection.rows import Measured
from skshape._old_detection.samples import Samples
from skshape._validation.data import copy_into

TILE_SIZE = 1_300_000
"""Samples that are searched at a time, margins included. It bounds the memory, and
lets an image of 1024 by 1024 be searched whole."""

VOLUME_TILE_FACTOR = 2
"""A volume's tiles hold this many times more, as margins on three axes take more."""

MARGIN = 2
"""In reaches of the widest filter: one for a peak on the border, and one for the
neighbours that this peak's filter sees."""

LEAST_TILE_LENGTH = 5
"""In margins. Two of them are margin, so on a shorter tile most work is done twice."""


@dataclass(frozen=True)
class Tiles:
    """The tiles of a grid. `starts` and `stops` have the shape (tiles, axes)."""

    starts: NDArray
    stops: NDArray
    margin: NDArray

    @classmethod
    def plan(cls, shape: tuple[int, ...], margin: NDArray) -> Self:
        """They do not depend on the number of threads, so neither do the results."""
        usual_size = TILE_SIZE * VOLUME_TILE_FACTOR if len(shape) == 3 else TILE_SIZE
        size = max(usual_size, np.prod(LEAST_TILE_LENGTH * margin))
        if np.prod(shape) <= size:
            return cls(np.zeros((1, len(shape)), int), np.array([shape]), margin)
        tiles = plan_tiles(shape, (2 * margin + 1).tolist(), size, edges=False)
        starts = np.array([[span.start for span in tile] for tile in tiles])
        stops = np.array([[span.stop for span in tile] for tile in tiles])
        return cls(starts, stops, margin)

    @property
    def corners(self) -> NDArray:
        """Where each starts, with its margin."""
        return (self.starts - self.margin).clip(0)

    @property
    def regions(self) -> list[Region]:
        """The index of each, with its margin."""
        return list(map(_region, self.corners, self.stops + self.margin))

    def joined(self, rows: NDArray, parts: list[Measured]) -> Measured:
        """These rows, and the model of the grid if those of the regions have one."""
        if parts[0].baseline is None:
            return Measured(rows)
        baselines = [part.baseline for part in parts]
        factors = [part.noise_factor for part in parts]
        return Measured(rows, self._stitched(baselines), self._stitched(factors))

    def _stitched(self, arrays: list[Any]) -> NDArray:
        whole = np.empty(self.stops.max(axis=0))
        for start, stop, corner, array in zip(
            self.starts, self.stops, self.corners, arrays, strict=True
        ):
            whole[_region(start, stop)] = array[_region(start - corner, stop - corner)]
        return whole


def as_samples(query: Query, is_noise_known: bool, layers: Any) -> Samples | None:
    """Those of a region, given its part of each of `Grid.layers`."""
    data = layers[0]
    noise = layers[1] if len(layers) > 1 else None
    locations = layers[2] + np.arange(len(data)) if len(layers) > 2 else None
    return Samples.make(data, query.shapes.sigma, noise, is_noise_known, locations)


def featureless(query: Query, data: NDArray, rows: NDArray) -> Measured:
    """The result for data that are missing or flat: they are their own baseline."""
    if not query.wants_model:
        return Measured(rows)
    return Measured(rows, copy_into(np.empty(data.shape), data), np.zeros(data.shape))


def _region(start: NDArray, stop: NDArray) -> Region:
    return tuple(map(slice, start, stop))
