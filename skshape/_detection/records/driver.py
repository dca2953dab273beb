"""The search of records of any size and number, for `detect` and `measure` alike.

Small records go through it together, as the frames of a stack, and a large one goes
tile by tile. Lengths here count a record's usual steps, on three axes.
"""

import itertools
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skshape._detection.channels.table import as_event_rows, in_each_channel
from skshape._detection.noise.filters import filter_reach
from skshape._detection.peaks import (
    joined,
    on_last_axes,
    on_three_axes,
    peak_table,
    select,
)
from skshape._detection.query import Found, Model, Query
from skshape._detection.records.grid import Grid
from skshape._detection.records.loading import Loaded
from skshape._detection.records.piece import Piece, load_piece, search_piece
from skshape._detection.records.record import CheckedRecord
from skshape._detection.records.tiles import (
    Tile,
    cut_into_tiles,
    whole_tile,
    without_repeats,
)
from skshape._execution import lazy
from skshape._execution.progress import reporter
from skshape._execution.threads import run
from skshape._validation.data import computed, is_lazy

STACK_SIZE = 2**17
"""Samples of small records that are searched together. More would not fit the cache."""

MARGIN = 2
"""In reaches of the widest filter: one for a peak on a tile's border, and one for the
neighbours that this peak's filter sees."""

STEP_MARGIN = 4096
"""Samples, at the least. A step is measured on the whole plateau to either side."""

MUCH_MASKED = 0.2
"""The share of the samples from which the user is told that they were left out."""


def search_records(
    query: Query,
    records: Sequence[CheckedRecord],
    n_jobs: int | None,
    given: NDArray | None = None,
    bins_per_sigma: float | None = None,
) -> tuple[NDArray, list[Model]]:
    """The rows of like records, by frame and in array order; and any model of each.

    Records are alike if they share their shape and coordinate. The `given` peaks, in
    the order of their frames, are measured, and their rows keep that order. Both tables
    are in the records' units. The query's lengths count the records' steps. The model
    of several channels has them on its first axis.
    """
    first = records[0]
    ndim, step = first.data.ndim, first.step
    given = peak_table(0) if given is None else _in_steps(given, step)
    tiles = _tiles(query, first, given)
    records = [channel for record in records for channel in record.channels]
    given = in_each_channel(given, query.n_channels)
    stacks = stacks_of(records, query.n_channels)
    borders = given["frame"].searchsorted(
        [*(stack.start for stack in stacks), len(records)]
    )
    pieces = [
        Piece.cut(records, stack, tile, given[start:stop], bins_per_sigma)
        for stack, (start, stop) in zip(
            stacks, itertools.pairwise(borders), strict=True
        )
        for tile in tiles
    ]
    results = _search_pieces(query, pieces, n_jobs, len(tiles) > 1)
    if not query.is_trial:
        _warn_of_mask(sum(n for _, n in results) / sum(piece.size for piece in pieces))

    tables, models = [], []
    for k in range(0, len(pieces), len(tiles)):
        parts = [found for found, _ in results[k : k + len(tiles)]]
        tables.append(_joined_rows(query, tiles, [part.rows for part in parts]))
        if parts[0].model:
            models += _models(first, tiles, [part.model for part in parts])
    rows = _in_units(joined(*tables), ndim, step)
    if query.n_channels > 1:
        each = range(0, len(models), query.n_channels)
        stacked = [np.stack(models[k : k + query.n_channels], axis=1) for k in each]
        return as_event_rows(query, rows), [Model(*arrays) for arrays in stacked]
    if not query.is_measuring:
        rows = select(rows, np.lexsort((*rows["position"].T[::-1], rows["frame"])))
    return rows, models


def load_stack(
    query: Query, records: Sequence[CheckedRecord], stack: range, bins_per_sigma: float
) -> tuple[Grid, Loaded]:
    """These of the like records, whole, as the samples that a search would take."""
    shape = on_three_axes(np.array(records[0].ordered_shape), 1)
    tile = whole_tile(tuple(shape.tolist()))
    piece = Piece.cut(records, stack, tile, peak_table(0), bins_per_sigma)
    layers = [[a if a is None else computed(a) for a in each] for each in piece.layers]
    return load_piece(query, piece, layers)[:2]


def stacks_of(records: Sequence[CheckedRecord], n_channels: int = 1) -> list[range]:
    """The numbers of those that go together, as so many in a row must."""
    numbers = range(len(records))
    size = n_channels * max(STACK_SIZE // (n_channels * records[0].data.size), 1)
    return [numbers[start : start + size] for start in numbers[::size]]


def _tiles(query: Query, record: CheckedRecord, given: NDArray) -> list[Tile]:
    """Uneven samples may lie anywhere, and so are not cut."""
    shape = on_three_axes(np.array(record.ordered_shape), 1)
    if record.axis and not record.axis.is_even:
        return [whole_tile(tuple(shape.tolist()))]
    shapes = query.shapes
    widest = (given["widths"] / shapes.sigma).max(initial=shapes.scales[-1])
    margin = MARGIN * filter_reach(shapes, widest)
    if shapes.is_step:
        margin[-1] = max(margin[-1], STEP_MARGIN)
    return cut_into_tiles(tuple(shape.tolist()), margin, query.n_channels)


def _search_pieces(
    query: Query, pieces: list[Piece], n_jobs: int | None, has_tiles: bool
) -> list[tuple[Found, int]]:
    """Dask schedules the work on lazy data, and reads each of their chunks once."""
    if any(is_lazy(array) for piece in pieces for array in piece.arrays()):
        return lazy.compute_calls(search_piece, query, pieces)
    results, count = {}, sum(len(piece.frames) for piece in pieces)
    report = reporter(1 if query.is_trial else count, "tile" if has_tiles else "frame")

    def search_one(k: int, _workspace: object) -> None:
        results[k] = search_piece(query, pieces[k], pieces[k].layers)
        report(len(pieces[k].frames))

    run(search_one, range(len(pieces)), n_jobs)
    return [results[k] for k in range(len(pieces))]


def _warn_of_mask(share: float) -> None:
    if share > MUCH_MASKED:
        warnings.warn(
            f"{share:.0%} of the samples were left out as no measurement: they repeat "
            "one value, from which the data jump, as a fill value or a blank border "
            "does. To search them too, add a little noise.",
            stacklevel=2,
        )


def _joined_rows(query: Query, tiles: list[Tile], tables: list[NDArray]) -> NDArray:
    if len(tiles) == 1:
        return tables[0]
    if not query.is_measuring:
        return without_repeats(tiles, tables, query.shapes.sigma)
    rows = joined(*tables)
    return select(rows, rows["number"].argsort())


def _models(record: CheckedRecord, tiles: list[Tile], parts: list[Any]) -> list[Model]:
    """For each frame of a stack, its model at the record's own samples."""
    wholes = np.empty((2, len(parts[0].baseline), *tiles[-1].stop))
    for tile, part in zip(tiles, parts, strict=True):
        own: Any = tuple(map(slice, tile.start - tile.corner, tile.stop - tile.corner))
        wholes[:, :, *map(slice, tile.start, tile.stop)] = np.array(part)[:, :, *own]
    return [Model(*map(record.from_order, frame)) for frame in wholes.swapaxes(0, 1)]


def _in_steps(given: NDArray, step: float) -> NDArray:
    peaks = peak_table(len(given))
    peaks["frame"], peaks["number"] = given["frame"], np.arange(len(given))
    peaks["position"] = on_three_axes(given["position"] / step, 0)
    peaks["widths"] = on_three_axes(given["widths"] / step, 1)
    return peaks


def _in_units(peaks: NDArray, ndim: int, step: float) -> NDArray:
    rows = on_last_axes(peaks, ndim)
    if step != 1:
        for name in (
            "position",
            "widths",
            "error",
            "sigma",
            "sigma_error",
            "area",
            "area_error",
        ):
            rows[name] *= step
    return rows
