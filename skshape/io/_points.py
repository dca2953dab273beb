"""Lists of points, as ImageJ, napari and skshape write them."""

import re
from itertools import count, takewhile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from skshape._validation.data import as_array
from skshape.io import _imagej
from skshape.io._cells import NUMBER, kind
from skshape.io._contents import PathLike
from skshape.io._coordinate import on_one_scale
from skshape.io._frames import Frame, Source
from skshape.io._listing import Listing, open_listing
from skshape.io._record import Record

_ROWS_AND_COLUMNS = [
    ("y", "x"),
    ("ym", "xm"),
    ("y_calibrated", "x_calibrated"),
    ("row", "column"),
    ("row", "col"),
]
_COUNTED_FROM_ONE = ("Slice", "Frame")  # as ImageJ spells them
_SLACK = 0.01  # samples
_LONGEST_HEADER = 2**12  # bytes


class Points(NamedTuple):
    """What `read_points` returns: the labels of `TemplateDetector.fit`.

    Examples
    --------
    >>> from skshape.io import Points
    >>> Points._fields
    ('y', 'rejected')
    """

    y: list[NDArray]
    """The true positions in each frame, of shape (k, ndim)."""
    rejected: list[NDArray] | None
    """Likewise those that a review calls bogus; None if the table is no review."""


def read_points(
    path: PathLike, data: Any, *, file: PathLike | None = None, units: str = "samples"
) -> Points:
    """Read a list of points from ImageJ, napari, ``skshape detect`` or a review.

    Parameters
    ----------
    path : str or path
        The table.
    data : Record, array-like or list of array-like
        What the points lie in. A `Record` knows a TIFF's calibration, channels and
        frames. A list holds frames, which the table must then number.
    file : str or path, default=None
        Whose rows to take, if the table has a column ``file`` with several.
    units : {"samples", "coordinate"}, default="samples"
        Of a signal's positions: in the result, and in a column that is named ``x``.

    Returns
    -------
    points : Points
        Lists with an entry for each frame, or with just one. Positions are in the
        order of the array's axes.

    Examples
    --------
    >>> import numpy as np
    >>> from pathlib import Path
    >>> from skshape.io import read_points
    >>> _ = Path("clicks.csv").write_text("X,Y\\n30,10\\n5,12\\n")
    >>> read_points("clicks.csv", np.zeros((20, 40))).y
    [array([[10., 30.],
           [12.,  5.]])]
    """
    if units not in ("samples", "coordinate"):
        raise ValueError(f'units must be "samples" or "coordinate"; got {units!r}.')
    source = _as_source(data)
    points, is_real = read_positions(path, source, file, units)
    if units == "coordinate" and source.frames[0].coordinate is None:
        raise ValueError('units="coordinate" needs a Record that has a coordinate.')

    true, false = (
        [
            _as_in_file(at, frame, units)
            for at, frame in zip(each, source.frames, strict=True)
        ]
        for each in by_verdict(points, is_real, source)
    )
    return Points(true, None if is_real is None else false)


def read_positions(
    path: PathLike,
    source: Source,
    file: PathLike | None,
    units: str | None,
    is_shared: bool = False,
    may_have_none: bool = False,
) -> tuple[NDArray, NDArray | None]:
    """The points of `file`, with any frame first, and any verdicts on them."""
    if file is not None and Path(file).exists() and Path(path).samefile(file):
        raise ValueError(
            "These are the data themselves. Name the table of their points."
        )
    if _is_bare_header(Path(path)):
        return np.empty((0, len(source.shape))), None
    with open_listing(path, file, may_have_none) as table:
        if is_shared and "file" not in table:
            raise ValueError(
                "It has no column 'file' to say whose points these are. Give one table "
                "for each file, in the same order."
            )
        if len(source.frame_shape) == 1:
            return _in_signals(table, source, units), table.is_real()
        points = _in_array_order(table, source)
        if points is None:
            points = _from_x_and_y(table, source)
        return points, table.is_real()


def by_frame(points: NDArray, source: Source) -> list[NDArray]:
    """The points of each frame, without its number."""
    if not source.has_frames:
        return [points]
    frames = points[:, 0].round()
    for frame in frames[(frames < 0) | (frames >= len(source.frames))][:1]:
        raise ValueError(
            f"A point lies outside the data: in frame {frame:.0f}, counted from 0, of "
            f"{len(source.frames)}."
        )
    return [points[frames == i, 1:] for i in range(len(source.frames))]


def by_verdict(
    points: NDArray, is_real: NDArray | None, source: Source
) -> tuple[list[NDArray], list[NDArray]]:
    """The true and the false points of each frame. Without verdicts, all are true."""
    is_true = np.ones(len(points), bool) if is_real is None else is_real
    return by_frame(points[is_true], source), by_frame(points[~is_true], source)


def _as_source(data: Any) -> Source:
    if isinstance(data, list | tuple) and len(data) and np.ndim(data[0]):
        frames = [Frame(as_array(each, "data")) for each in data]
        return Source(Record(frames[0].data), frames[0], frames, len(frames) > 1)
    record = data if isinstance(data, Record) else Record(as_array(data, "data"))
    return Source.make(record, Frame(record.data), record.has_frames, None)


def _as_in_file(positions: NDArray, frame: Frame, units: str) -> NDArray:
    if units == "coordinate":
        return frame.to_coordinate(positions[:, 0])
    return frame.to_rows(positions)


def _is_bare_header(path: Path) -> bool:
    """Whether it lists nothing, as for a control that has no peaks."""
    with path.open("rb") as file:
        start = file.read(_LONGEST_HEADER)
    lines = start.decode("latin-1").strip().splitlines()
    if len(lines) != 1 or len(start) == _LONGEST_HEADER or "\0" in lines[0]:
        return False
    return all(kind(word) != NUMBER for word in re.split(r"[\s,;:|\[\]{}]+", lines[0]))


def _indices(table: Listing, name: str) -> NDArray:
    """A column, counted from 0."""
    first = 1 if table.entries[name].name in _COUNTED_FROM_ONE else 0
    return table.numbers(name) - first


def _in_array_order(table: Listing, source: Source) -> NDArray | None:
    """The points, if they are skshape's, napari's or a bare array."""
    ndim, entries = len(source.shape), list(table.entries.values())
    ours, napari = (
        list(takewhile(table.__contains__, map(name.format, count())))
        for name in ("position_{}", "axis-{}")
    )
    if ours and len(ours) < ndim and "frame" in table:
        ours.insert(0, "frame")
    elif ours and "frame" in table and len(set(table.numbers("frame"))) > 1:
        raise ValueError(
            "The points belong to several frames, and here they serve for one, or "
            "for all alike. Keep the rows of one frame."
        )
    layout = source.record._layout
    if layout and len(napari) == len(layout.axes):  # it writes every axis of the file
        napari = [napari[layout.axes.index(axis)] for axis in layout.data_axes]
    if names := ours or napari:
        points = np.column_stack([_indices(table, name) for name in names])
    elif len(entries) == 1 and len(entries[0].shape) == 2:
        points = table.numbers(*table.entries)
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


def _from_x_and_y(table: Listing, source: Source) -> NDArray:
    names = next((p for p in _ROWS_AND_COLUMNS if all(n in table for n in p)), None)
    if names is None:
        raise table.lacking("X and Y, axis-0 and axis-1, or position_0 and position_1")
    in_plane = np.column_stack([table.numbers(name) for name in names])
    layout, n_outer = source.record._layout, len(source.shape) - 2
    calibration = layout.calibration if layout else None
    if all(name in table for name in ("type", "slice", "value")):
        return np.column_stack([*_cell_counter_planes(table, source), in_plane])
    if table.entries[names[1]].name in ("X", "XM"):
        in_plane = _imagej.in_pixels(in_plane, calibration, source.shape[-2:])
        columns = in_plane[:, 1] if calibration else None
        in_plane[_is_particle(table, columns)] -= 0.5  # its pixels reach from 0 to 1
    elif "x_calibrated" in names and calibration:
        in_plane = in_plane / calibration.size + calibration.origin

    outer = [_indices(table, n) for n in ("frame", "slice", "z") if n in table]
    if len(outer) < n_outer:
        raise table.lacking(
            "a stack needs Slice or Frame, counted from 1, or z from 0. To measure "
            "the same points in each of its images, add --frames"
        )
    while len(outer) > n_outer:  # the data lack an axis: that on which nothing varies
        surplus = min(
            range(len(outer)), key=lambda k: (np.ptp(outer[k]), outer[k].sum())
        )
        _check_is_one_frame(outer.pop(surplus), source)
    return np.column_stack([*outer, in_plane])


def _check_is_one_frame(planes: NDArray, source: Source) -> None:
    """Points of several frames may be pooled only to serve for all of a stack's."""
    if len(set(planes)) > 1 and len(source.shape) >= source.record.data.ndim:
        raise ValueError(
            f"The points lie in several frames or slices, and data of shape "
            f"{source.shape} have no axis for those. Keep the rows of one."
        )


def _cell_counter_planes(table: Listing, source: Source) -> tuple[NDArray, ...]:
    """Its Slice counts through all the planes: channels, then depth, then time."""
    layout, outer = source.record._layout, source.record.data.shape[:-2]
    n_outer = len(source.shape) - 2
    if n_outer == 0:
        return ()
    planes = _indices(table, "slice").astype(int) // (
        layout.n_channels if layout else 1
    )
    by_axis = np.divmod(planes, outer[1]) if len(outer) == 2 else (planes,)
    return by_axis[-n_outer:]


def _is_particle(table: Listing, columns: NDArray | None) -> NDArray:
    """Mask of ImageJ's rows that are the centre of an area, and no clicked point.

    A point's centre of mass is in pixels, like these `columns`, whatever its X is in.
    """
    if "x" not in table:
        is_particle = np.ones(len(table.numbers("xm")), bool)
        return table.numbers("area") > 0 if "area" in table else is_particle
    is_particle = np.zeros(len(table.numbers("x")), bool)
    if "xm" in table:
        is_particle |= table.numbers("xm") != table.numbers("x")
        if columns is not None:
            is_particle &= abs(table.numbers("xm") - columns) > 1
    if "area" in table:
        is_particle |= table.numbers("area") > 0
    return is_particle


def _agree(values: NDArray, points: NDArray, source: Source) -> bool:
    """Whether these values are the coordinate's at the points, within rounding."""
    for own, frame in enumerate(source.frames):
        mine = points[:, 0].round() == own if source.has_frames else slice(None)
        at, coordinate = points[mine, -1], frame.coordinate
        assert coordinate is not None
        if len(at) and (values.dtype.kind in "mM") == (coordinate.dtype.kind in "mM"):
            axis, given = on_one_scale(coordinate, values[mine])
            around = np.interp([at - _SLACK, at + _SLACK], np.arange(len(axis)), axis)
            if not np.all((around.min(0) <= given) & (given <= around.max(0))):
                return False
    return True


def _in_signals(table: Listing, source: Source, units: str | None) -> NDArray:
    """position_0 counts only if any coordinate's column bears it out.

    It is then the more exact, as a clock may be coarser than the sampling.
    """
    named = None
    if source.frames[0].coordinate is not None:
        name = source.record.coordinate_name.lower()
        stem, unit = re.split(r" ?[(\[]", name)[0], source.record.coordinate_unit
        names = "coordinate", name, stem, unit.lower()
        named = next((n for n in names if n in table and not n.isdigit()), None)
    points, values = _in_array_order(table, source), None
    if named and points is not None and not _agree(table.values(named), points, source):
        points = None
    if points is None:
        if not named and "x" not in table and len(table.entries) > 1:
            raise table.lacking("position_0 for samples, or coordinate")
        if source.has_frames and "frame" not in table:
            raise table.lacking("several signals need a frame")
        name = named or ("x" if "x" in table else next(iter(table.entries)))
        values = table.values(name) if named or units == "coordinate" else None
        along = table.numbers(name) if values is None else np.zeros(len(values))
        if "frame" in table and not source.has_frames:
            _check_is_one_frame(table.numbers("frame"), source)
        frames = [_indices(table, "frame")] if source.has_frames else []
        points = np.column_stack([*frames, along])

    for i, frame in enumerate(source.frames):
        mine = points[:, 0].round() == i if source.has_frames else slice(None)
        if values is not None and frame.coordinate is not None:
            points[mine, -1] = frame.from_coordinate(values[mine])
        else:
            points[mine, -1] = frame.from_rows(points[mine, -1])
    return points
