"""What ``skshape detect`` and ``skshape measure`` write: one table, and residuals."""

from argparse import Namespace
from collections.abc import Callable, Collection, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import Bunch

from skshape import io
from skshape._extras import require
from skshape.cli import _outputs
from skshape.cli._console import USER_ERRORS, about, describe, progress, say
from skshape.io._frames import Frame, Source
from skshape.io._write import as_strings, write_array

_IN_DATA_UNITS = ("amplitude", "amplitude_error", "baseline")
_LENGTHS = ("sigma", "sigma_error", "error_0")
_AREAS = ("area", "area_error")


class Column(NamedTuple):
    values: NDArray
    unit: str = ""


Columns = dict[str, Column]


def for_each_file(path: Path | None, files: list[Path]) -> list[Path | None]:
    """The name of an output for each file; numbered if there are several."""
    if path is None or len(files) == 1:
        return [path] * len(files)
    return [path.with_stem(f"{path.stem}-{i}-{f.stem}") for i, f in enumerate(files, 1)]


def write_all(args: Namespace, columns_of: Callable[[int], Columns]) -> int:
    """Write one table for the files, given by number; returns the exit status.

    The bad ones are listed, and the rest are still done.
    """
    results = []
    for k, path in progress(list(enumerate(args.files)), "file"):
        try:
            with about(path):
                columns = columns_of(k)
        except USER_ERRORS as error:
            say(f"error: {describe(error)}")
            continue
        name = Column(np.full(_length(columns), str(path)))
        results.append({"file": name} | columns if len(args.files) > 1 else columns)
    if results:
        write_columns(results, args.output)
    return 0 if len(results) == len(args.files) else 1


def write_columns(results: list[Columns], path: Path | None) -> None:
    """Write those of several files or frames as one table."""
    columns = concatenate(results)
    _outputs.write_result(
        {name: column.values for name, column in columns.items()},
        path,
        {name: column.unit for name, column in columns.items()},
    )


def with_channel_names(columns: Columns, source: Source) -> Columns:
    """``area_channel_red`` in the place of ``area_channel_0``."""

    def named(name: str) -> str:
        start, found, number = name.partition("_channel_")
        return start + found + source.channel_names[int(number)] if found else name

    return {named(name): column for name, column in columns.items()}


def as_columns(
    source: Source, tables: Sequence[NDArray], lengths: str | None
) -> Columns:
    """The tables of a file's frames as one, with what the file knows of each row."""
    frames, units = source.frames, _units(source.record, lengths)
    parts = [_columns(*pair) for pair in zip(frames, tables, strict=True)]
    values = {name: np.concatenate([p[name] for p in parts]) for name in parts[0]}
    axes = [f"position_{k}" for k in range(len(source.frame_shape))]
    if source.has_frames:
        values["frame"] = np.repeat(np.arange(len(frames)), list(map(len, tables)))
        axes.insert(0, "frame")
    located = source.record.locate(np.column_stack([values[axis] for axis in axes]))
    columns = {name: Column(v, units.get(name, "")) for name, v in values.items()}
    columns = with_channel_names(columns, source)
    columns |= {k: Column(*v) for k, v in located.items() if k not in columns}
    if source.has_frames:
        for name, column in source.record.columns.items():
            columns[unused_name(name, columns)] = Column(
                np.asanyarray(column)[values["frame"]]
            )
    return columns


def unused_name(name: str, taken: Collection[str]) -> str:
    """The name; with an underscore at its end, if one of our own columns has it."""
    return unused_name(f"{name}_", taken) if name in taken else name


def write_residual(source: Source, models: Sequence[Bunch], path: Path) -> None:
    """Write the data less the model: that of each frame, or of the whole."""
    data = source.whole.data
    fitted = np.reshape([model.baseline + model.peaks for model in models], data.shape)
    with about(path):
        write_array(np.ma.filled(data - fitted, np.nan), path)


def _columns(frame: Frame, table: NDArray) -> dict[str, NDArray]:
    """The table, with the file's own coordinate."""
    columns = {name: table[name] for name in table.dtype.names or ()}
    if frame.coordinate is not None:
        positions = columns.get("coordinate", table["position_0"])
        columns["coordinate"] = frame.to_coordinate(positions)
    return columns


def _units(record: io.Record, lengths: str | None) -> dict[str, str]:
    """Of each column. In samples, an area is a sum, and has the data's unit."""
    length, area = "", record.unit
    if lengths == "coordinate" and record.coordinate is not None:
        length = "s" if record.coordinate.dtype.kind in "mM" else record.coordinate_unit
        area = _product(area, length)
    return {
        "coordinate": record.coordinate_unit,
        **dict.fromkeys(_IN_DATA_UNITS, record.unit),
        **dict.fromkeys(_LENGTHS, length),
        **dict.fromkeys(_AREAS, area),
    }


def _product(first: str, second: str) -> str:
    """Of two units. Only the formats that astropy writes can hold it."""
    if not (first and second and find_spec("astropy")):
        return ""
    unit = require("astropy.units").Unit
    try:
        return str(unit(first) * unit(second))
    except ValueError:
        return f"{first} * {second}"


def concatenate(results: list[Columns]) -> Columns:
    """One table, with gaps in the columns that a file does not have."""
    rank = {"file": 0, "frame": 1, "point": 2, "position": 3, "coordinate": 4}
    names = list(dict.fromkeys(name for columns in results for name in columns))
    names.sort(key=lambda name: rank.get(name.partition("_")[0], len(rank)))
    return {name: _joined(results, name) for name in names}


def _length(columns: Columns) -> int:
    return len(next(iter(columns.values())).values)


def _joined(results: list[Columns], name: str) -> Column:
    """It keeps a unit that all files share. Dates beside numbers become text."""
    given = [columns[name] for columns in results if name in columns]
    kinds = {column.values.dtype.kind for column in given}
    is_text = "U" in kinds or (len(kinds) > 1 and not kinds.isdisjoint("mM"))
    gap = "" if is_text else np.nan
    if not is_text and not kinds.isdisjoint("mM"):
        gap = given[0].values.dtype.type("NaT")
    parts = [c[name].values if name in c else np.full(_length(c), gap) for c in results]
    units = {column.unit for column in given}
    values = np.concatenate(list(map(as_strings, parts)) if is_text else parts)
    return Column(values, units.pop() if len(units) == 1 else "")
