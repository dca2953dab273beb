"""The positions that a user gives to `measure`, and measuring a record at them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from skshape._detection.peaks import (
    by_frame,
    make_unknown,
    peak_table,
    replace_rows,
    select,
)
from skshape._detection.query import Found, Query
from skshape._detection.records.driver import search_records
from skshape._detection.records.options import Options
from skshape._detection.records.record import CheckedRecord
from skshape._detection.records.selection import for_each_record, runs_of_like
from skshape._validation.data import as_positions, column_names, is_table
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
    records: Sequence[CheckedRecord],
    places: Sequence[Places],
    vary: frozenset[str],
    wants_model: bool,
) -> list[Found]:
    """For each record, a row for each of its places, in their order."""
    results: list[Found] = []
    for run in runs_of_like(records):
        own = places[len(results) : len(results) + len(run)]
        given = peak_table(sum(len(each.positions) for each in own), run[0].data.ndim)
        given["frame"] = np.repeat(
            np.arange(len(run)), [len(each.positions) for each in own]
        )
        given["position"] = np.concatenate([each.positions for each in own])
        widths = np.concatenate([each.widths for each in own])
        has_widths = np.isfinite(widths).all(axis=1, keepdims=True)
        given["widths"] = np.where(has_widths, widths, options.sigmas(run[0]))
        query = options.query(
            run[0], is_measuring=True, vary=vary, wants_model=wants_model
        )
        results += for_each_record(
            *_measure(query, run, given, options.n_jobs), len(run)
        )
    return results


def _measure(
    query: Query, records: list[CheckedRecord], given: NDArray, n_jobs: int | None
) -> tuple[NDArray, list]:
    """A place that is given twice is fitted once. One outside the data is unknown."""
    inside = np.flatnonzero(records[0].holds(given["position"]))
    keys = np.column_stack([given["frame"], given["position"]])[inside]
    order = np.lexsort(keys.T[::-1])
    is_first = np.diff(keys[order], axis=0, prepend=np.nan).any(axis=1)
    distinct = select(given, inside[order[is_first]])
    measured, models = search_records(query, records, n_jobs, distinct)
    if "common_width" in query.vary and _widths_differ(measured):  # between tiles
        for own, rows in zip(
            *(by_frame(each, len(records)) for each in (distinct, measured)),
            strict=True,
        ):
            if np.isfinite(rows["sigma"]).any():
                own["widths"] = np.nanmedian(rows["widths"], axis=0)
        query = replace(query, vary=query.vary - {"common_width"})
        measured, models = search_records(query, records, n_jobs, distinct)

    rows = peak_table(len(given), records[0].data.ndim, query.n_channels)
    rows["frame"] = given["frame"]
    make_unknown(rows, np.ones(len(rows), bool))
    replace_rows(rows, inside[order], select(measured, is_first.cumsum() - 1))
    stays = np.isnan(rows["amplitude"]) | ("position" not in query.vary)
    rows["position"][stays] = given["position"][stays]
    return rows, models


def _widths_differ(rows: NDArray) -> bool:
    """Whether they do so within a frame."""
    known = select(rows, np.isfinite(rows["sigma"]))
    return bool(np.any((np.diff(known["sigma"]) != 0) & (np.diff(known["frame"]) == 0)))
