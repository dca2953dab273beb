"""The positions that a user gives to `measure`, and measuring a record at them."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from skshape._execution.progress import observed
from skshape._execution.threads import run
from skshape._old_detection.binning import Binned, Blocks
from skshape._old_detection.grid import Grid
from skshape._old_detection.options import Options
from skshape._old_detection.placed import measure_placed
from skshape._old_detection.query import Query
from skshape._old_detection.record import CheckedRecord
from skshape._old_detection.rows import Measured, unknown_rows
from skshape._old_detection.selection import make_query
from skshape._old_detection.tiles import MARGIN, Tiles, as_samples, featureless
from skshape._validation.data import as_positions, column_names, computed, is_table
from skshape._validation.parameters import check_choice

MAY_VARY = ("position", "width", "common_width")


def check_vary(vary: str | Iterable[str]) -> frozenset[str]:
    """The names in `vary`, which may be just one."""
    names = (
        list(vary)
        if isinstance(vary, Iterable) and not isinstance(vary, str)
        else [vary]
    )
    for name in names:
        check_choice(name, MAY_VARY, "Each name in vary")
    if "width" in names and "common_width" in names:
        raise ValueError(
            'vary has both "width", for each peak its own, and "common_width", for '
            "all the same. Choose one."
        )
    return frozenset(names)


@dataclass(frozen=True)
class Places:
    """Positions and widths in a record's units, each of shape (k, ndim)."""

    positions: NDArray
    widths: NDArray  # NaN where none was given

    @classmethod
    def make(cls, given: Any, record: CheckedRecord) -> Self:
        """From an array of positions, or from a table of detections."""
        ndim, axis, names = record.data.ndim, record.axis, column_names(given)
        if axis is None and is_table(given) and "coordinate" in names:
            raise ValueError(
                "The table was made on a coordinate, and has its units. Pass the same "
                "coordinate here."
            )
        if axis is None:
            positions = as_positions(given, "positions")
        elif not is_table(given):
            positions = as_positions(axis.from_coordinate(given), "positions")
        elif "coordinate" in names:
            positions = axis.from_coordinate(given["coordinate"])[:, None]
        else:
            raise ValueError(
                "The table has no column 'coordinate'. Pass the coordinate to detect "
                "too, or give the positions on it as an array."
            )
        if len(positions) and positions.shape[1] != ndim:
            raise ValueError(
                f"positions have {positions.shape[1]} coordinate(s) each, but data has "
                f"shape {record.data.shape}. Give an array of shape (k, {ndim})."
            )
        positions = positions.reshape(len(positions), ndim)
        widths = np.full(positions.shape, np.nan)
        for k in range(ndim):
            name = f"sigma_{k}" if f"sigma_{k}" in names else "sigma"
            if name in names:
                lengths = np.asarray(given[name])
                widths[:, k] = axis.from_lengths(lengths) if axis else lengths
        return cls(positions, np.where(widths > 0, widths, np.nan))

    @property
    def has_widths(self) -> NDArray:
        """Whether each has a width on every axis."""
        return np.isfinite(self.widths).all(axis=1)

    def without_widths(self) -> Self:
        """The same positions, to be measured at the common sigma."""
        return replace(self, widths=np.full(self.widths.shape, np.nan))


def check_order(positions: Any) -> None:
    """Raise for a table of x and y, unless they are in the order of an array's axes."""
    names = [str(name).lower() for name in column_names(positions)]
    is_in_order = names in (["y", "x"], ["z", "y", "x"])
    if {"x", "y"} <= set(names) and not is_table(positions) and not is_in_order:
        raise ValueError(
            f"positions has the columns {names}, but in an array's axes y comes first. "
            "Select the columns y and x, in that order."
        )


def measure_places(
    options: Options,
    record: CheckedRecord,
    places: Places,
    vary: frozenset[str],
    wants_model: bool,
) -> Measured:
    """A row for each place, in their order. One that is given twice is fitted once."""
    gridded = options.gridded(record)
    query = make_query(options, record, gridded)
    query = replace(query, vary=vary, are_placed=True, wants_model=wants_model)
    is_inside = record.holds(places.positions)
    positions, first, index = np.unique(
        places.positions[is_inside], axis=0, return_index=True, return_inverse=True
    )
    widths = np.where(places.has_widths[:, None], places.widths, options.sigmas(record))
    on_grid = gridded.to_grid(positions), widths[is_inside][first] / gridded.step
    measured = _measure_tiles(gridded.grid, query, *on_grid, options.n_jobs)
    measured = gridded.to_record(measured, record)

    rows = unknown_rows(places.positions)
    rows[is_inside] = measured.rows[index.ravel()]
    stays = np.isnan(rows["amplitude"]) | ("position" not in vary)
    rows["position"][stays] = places.positions[stays]
    return measured._replace(rows=rows)


def _measure_tiles(
    grid: Grid, query: Query, positions: NDArray, widths: NDArray, n_jobs: int | None
) -> Measured:
    """A row for each of the positions, which lie within the grid."""
    shapes = query.shapes
    widest = (widths / shapes.sigma).max(initial=shapes.scales[-1])
    tiles = Tiles.plan(grid.data.shape, MARGIN * shapes.filter_reach(widest))
    regions, corners = tiles.regions, tiles.corners
    rows = unknown_rows(positions)
    parts = [Measured(rows)] * len(regions)

    def measure_one(k: int, _workspace: object) -> None:
        is_near = _is_within(positions, corners[k], tiles.stops[k] + tiles.margin)
        is_own = _is_within(positions, tiles.starts[k], tiles.stops[k])
        if not is_own.any() and not query.wants_model:
            return
        layers = [computed(layer) for layer in grid[regions[k]]]
        near = positions[is_near] - corners[k]
        parts[k] = _measure_layers(
            query, grid.is_noise_known, layers, near, widths[is_near]
        )
        rows[is_own] = parts[k].rows[is_own[is_near]]
        rows["position"][is_own] += corners[k]

    run(observed(measure_one, len(regions), "tile"), range(len(regions)), n_jobs)
    if "common_width" in query.vary and len(regions) > 1:  # each tile found its own
        is_known = np.isfinite(rows["sigma"])
        if is_known.any():
            widths = np.tile(
                np.median(rows["widths"][is_known], axis=0), (len(rows), 1)
            )
        fixed = replace(query, vary=query.vary - {"common_width"})
        return _measure_tiles(grid, fixed, positions, widths, n_jobs)
    return tiles.joined(rows, parts)


def _measure_layers(
    query: Query, is_noise_known: bool, layers: Any, positions: NDArray, widths: NDArray
) -> Measured:
    """The same in one region, given its part of each of `Grid.layers`."""
    narrowest = np.vstack([widths, query.shapes.sigma]).min(axis=0)
    if blocks := Blocks.plan(query.shapes, layers, narrowest):
        if binned := Binned.make(query, blocks, is_noise_known, layers):
            places = blocks.to_blocks(positions), blocks.blurred(widths)
            return binned.restored(
                measure_placed(binned.query, binned.samples, *places)
            )
    elif samples := as_samples(query, is_noise_known, layers):
        return measure_placed(query, samples, positions, widths)
    return featureless(query, layers[0], _rows_on_flat(layers[0], positions))


def _is_within(positions: NDArray, start: NDArray, stop: NDArray) -> NDArray:
    """Whether the sample nearest to each position lies from `start` to `stop`."""
    return np.all((positions >= start - 0.5) & (positions < stop - 0.5), axis=1)


def _rows_on_flat(data: NDArray, positions: NDArray) -> NDArray:
    """Data without any feature have an amplitude of 0 wherever they are known."""
    nearest = np.round(positions).astype(int).clip(0, np.subtract(data.shape, 1))
    rows = unknown_rows(positions)
    rows["baseline"] = np.ma.filled(data[tuple(nearest.T)].astype(float), np.nan)
    rows["has_gap"] = ~np.isfinite(rows["baseline"])
    for name in ("amplitude", "amplitude_error", "area", "area_error", "snr"):
        rows[name][~rows["has_gap"]] = 0
    return rows
