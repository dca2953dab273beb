"""Lists of points, as ImageJ, napari and ``skshape detect`` write them."""

import re
from itertools import count, takewhile
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from skshape.cli._frames import Source
from skshape.io._contents import Contents
from skshape.io._open import open_file
from skshape.io._signal import as_floats

_ROWS_AND_COLUMNS = [("y", "x"), ("ym", "xm"), ("row", "column"), ("row", "col")]
_COUNTED_FROM_ONE = ("Slice", "Frame")  # as ImageJ spells them
_LONGEST_HEADER = 2**12  # bytes


def read_points(
    path: Path, source: Source, file: Path, units: str, is_shared: bool
) -> list[NDArray]:
    """The points of `file` as indices of shape (k, ndim), with any frame first.

    ImageJ does not say whether it counts in pixels or in a TIFF's units, so there may
    be two readings. A signal's indices are those of its sorted samples.
    """
    ndim = len(source.shape)
    if _is_bare_header(path):
        return [np.empty((0, ndim))]
    with open_file(path) as contents:
        table = _Table(contents, file)
        if is_shared and "file" not in table.names:
            raise ValueError(
                "It has no column 'file' to say whose points these are. Give one table "
                "for each file, in the same order."
            )
        if source.frames[0].data.ndim == 1:
            return [_in_signals(table, source, units)]
        if (points := table.in_array_order(source)) is not None:
            return [points]
        points = _from_x_and_y(table, ndim)
    located = source.record.locate(np.ones(source.record.data.ndim))
    size = {name[:2]: values[0] for name, (values, _) in located.items()}
    if not {"y_", "x_"} <= size.keys():
        return [points]
    return [points / [*[1] * (ndim - 2), size["y_"], size["x_"]], points]


def _is_bare_header(path: Path) -> bool:
    """Whether it lists nothing, as for a control that has no peaks."""
    with path.open("rb") as file:
        return bool(
            re.fullmatch(rb"[^\n\0]*[A-Za-z][^\n\0]*\s*", file.read(_LONGEST_HEADER))
        )


class _Table:
    """The columns, with only the rows of one file if it lists several."""

    def __init__(self, contents: Contents, file: Path) -> None:
        self.entries = {n: e for n, e in contents.entries.items() if not e.is_spare}
        self.names = {entry.name.lower(): n for n, entry in self.entries.items()}
        self.rows: NDArray | slice = slice(None)
        if "file" in self.names:
            listed = np.strings.lstrip(self.values("file").astype(str), "'")
            names = set(listed.tolist())
            same = [n for n in names if Path(n).resolve() == file.resolve()] or [
                n for n in names if Path(n).name == file.name
            ]
            if names and len(same) != 1:
                raise ValueError(
                    f"The column 'file' does not single out {file}; it has "
                    f"{sorted(names)[:9]}. Give each file a table of its own."
                )
            self.rows = np.isin(listed, same)

    def values(self, name: str) -> NDArray:
        return self.entries[self.names[name]].load()[self.rows]

    def numbers(self, name: str) -> NDArray:
        entry = self.entries[self.names[name]]
        if (
            entry.kind != "number"
            or np.isnan(floats := as_floats(self.values(name))).any()
        ):
            raise ValueError(f"{entry.name!r} must have a number in every row.")
        return floats - (entry.name in _COUNTED_FROM_ONE)

    def in_array_order(self, source: Source) -> NDArray | None:
        """The points, if they are skshape's, napari's or a bare array."""
        ndim, entries = len(source.shape), list(self.entries.values())
        ours, napari = (
            list(takewhile(self.names.__contains__, map(name.format, count())))
            for name in ("position_{}", "axis-{}")
        )
        if ours and len(ours) < ndim and "frame" in self.names:
            ours.insert(0, "frame")
        elif ours and "frame" in self.names and len(set(self.numbers("frame"))) > 1:
            raise ValueError(
                "The points belong to several frames, and here they serve for one, or "
                "for all alike. Keep the rows of one frame."
            )
        if names := ours or napari:
            points = np.column_stack([self.numbers(name) for name in names])
        elif len(entries) == 1 and len(entries[0].shape) == 2:
            points = self.numbers(*self.names)
        else:
            return None
        while points.shape[1] > ndim and (points[:, 0] == points[:1, 0]).all():
            points = points[:, 1:]  # a channel, or an axis of length 1
        if points.shape[1] != ndim:
            raise ValueError(
                f"The points have {points.shape[1]} axes, and the data have shape "
                f"{source.shape}."
            )
        return points

    def unknown(self, wanted: str) -> ValueError:
        return ValueError(
            f"The columns are {list(self.entries)[:20]}, which does not say where the "
            f"points are. Name them in a header: {wanted}."
        )


def _from_x_and_y(table: _Table, ndim: int) -> NDArray:
    names = next((p for p in _ROWS_AND_COLUMNS if {*p} <= table.names.keys()), None)
    if names is None:
        raise table.unknown("X and Y, axis-0 and axis-1, or position_0 and position_1")
    outer = [table.numbers(n) for n in ("frame", "slice", "z") if n in table.names]
    if len(outer) < ndim - 2:
        raise table.unknown(
            "a stack needs Slice or Frame, counted from 1, or z from 0. To measure "
            "the same points in each of its images, add --frames"
        )
    while len(outer) > ndim - 2:  # on an axis that the data lack, all are the first
        outer.pop(int(np.argmin([values.sum() for values in outer])))
    return np.column_stack([*outer, *map(table.numbers, names)])


def _in_signals(table: _Table, source: Source, units: str) -> NDArray:
    """A row's number is the surer word, unless the rows are out of order."""
    names, own = table.names, source.record.coordinate_name.lower()
    named = [n for n in ("coordinate", own) if n in names and not n.isdigit()]
    named *= source.frames[0].coordinate is not None
    is_unordered = any(frame.rows is not None for frame in source.frames)
    points = None if named and is_unordered else table.in_array_order(source)
    values = None
    if points is None:
        if not named and "x" not in names and len(names) > 1:
            raise table.unknown("position_0 for samples, or coordinate")
        if source.has_frames and "frame" not in names:
            raise table.unknown("several signals need a frame")
        name = [*named, *names.keys() & {"x"}, *names][0]
        values = table.values(name) if named or units == "coordinate" else None
        along = table.numbers(name) if values is None else np.zeros(len(values))
        frames = [table.numbers("frame")] if source.has_frames else []
        points = np.column_stack([*frames, along])

    for i, frame in enumerate(source.frames):
        mine = points[:, 0].round() == i if source.has_frames else slice(None)
        if values is not None and frame.coordinate is not None:
            points[mine, -1] = _indices(values[mine], frame.coordinate)
        elif frame.rows is not None:
            at = points[mine, -1].round().astype(int)
            ranks = frame.rows.argsort().take(at, mode="clip")
            points[mine, -1] = np.where((at >= 0) & (at < len(frame.rows)), ranks, at)
    return points


def _indices(values: NDArray, coordinate: NDArray) -> NDArray:
    """Where values lie among the samples of a coordinate that rises or falls."""
    kinds = {array.dtype.kind for array in (values, coordinate)}
    if len(values) and (len(kinds) == 1 or kinds <= set("iuf")):
        floats = as_floats(np.ma.concatenate([coordinate, values]))
        axis, at = np.split(floats, [len(coordinate)])
        order = axis.argsort(kind="stable")
        indices = np.interp(at, axis[order], order, np.nan, np.nan)
    else:
        indices = np.full(len(values), np.nan)
    for value in values[np.isnan(indices)][:1]:
        raise ValueError(
            f"The point at {value} lies outside the data, whose coordinate runs from "
            f"{coordinate[0]} to {coordinate[-1]}."
        )
    return indices
