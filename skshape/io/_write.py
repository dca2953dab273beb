"""Writing tables and arrays, whole or not at all."""

import csv
import json
import os
import re
import shutil
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TextIO

import numpy as np
from numpy.typing import NDArray

from skshape._extras import require
from skshape.io._contents import PathLike
from skshape.io._kbmod import IMAGE_SHAPES
from skshape.io._tables import FORMATS

_WRITABLE_BY_ANYONE = 0o222
_CELLS_AT_ONCE = 2**16
# What a spreadsheet would run; signed numbers and sexagesimal angles are harmless.
_FORMULA = re.compile(r"[\t\r]|\s*(?![+-][\d.: ]*$)[=+@-]")


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """A temporary path, whose file takes the place of `path` if all goes well.

    Parameters
    ----------
    path : str or path
        The file to write. After an error or Ctrl-C it is as it was before.

    Yields
    ------
    temporary : pathlib.Path
        Where to write. It has the same name, in a hidden folder beside `path`.

    Examples
    --------
    >>> from skshape.io import replacing
    >>> with replacing("notes.txt") as temporary:
    ...     temporary.write_text("whole")
    5
    """
    target = Path(path).resolve()
    check_is_writable(path)
    with TemporaryDirectory(prefix=".skshape-", dir=target.parent) as folder:
        temporary = Path(folder, Path(path).name)
        yield temporary
        if target.exists():
            shutil.copymode(target, temporary)
        os.replace(temporary, target)


def check_is_writable(path: PathLike) -> None:
    """Raise unless a file can be put there. One that is read-only is not replaced."""
    target = Path(path).resolve()
    if not target.parent.is_dir() or (target.exists() and not target.is_file()):
        raise ValueError(f"{path} must be a file's name, in a folder that exists.")
    if not os.access(target.parent, os.W_OK | os.X_OK):
        raise PermissionError(f"The folder of {path} is not writable. Choose another.")
    if target.exists() and not (
        os.access(target, os.W_OK) and target.stat().st_mode & _WRITABLE_BY_ANYONE
    ):
        raise PermissionError(
            f"{path} is read-only. Remove it, or choose another name."
        )


def write_table(
    table: Any, file: PathLike | TextIO, *, units: Mapping[str, str] | None = None
) -> None:
    """Write a table, whole or not at all.

    Parameters
    ----------
    table : structured ndarray, dict of columns or astropy.table.Table
        Such as the result of `skshape.detect`.
    file : str, path or open text file
        The extension tells the format: ``.csv``, ``.ecsv``, ``.parquet``, ``.hdf5`` or
        ``.fits``. An open file gets CSV.
    units : dict, default=None
        The units of some columns, by name. CSV cannot hold them.

    Notes
    -----
    In CSV, a cell that holds an array is a JSON list, and text that a spreadsheet
    would take for a formula gets an apostrophe in front. The other formats are exact.
    Dates and times are ISO 8601 text, and durations read as a clock does.

    Examples
    --------
    >>> import sys
    >>> from skshape.io import write_table
    >>> write_table({"file": ["=a.tif"], "snr": [1.5]}, sys.stdout)
    file,snr
    '=a.tif,1.5
    """
    if not isinstance(file, str | os.PathLike):
        return _write_csv(table, file)
    suffix = Path(file).suffix.lower()
    if suffix != ".csv" and suffix not in FORMATS:
        raise ValueError(f"The extension must be one of .csv, {', '.join(FORMATS)}.")
    with replacing(file) as temporary:
        if suffix == ".csv":
            with temporary.open(
                "w", encoding="utf-8", errors="backslashreplace", newline=""
            ) as text:
                _write_csv(table, text)
        else:
            _write_with_astropy(table, temporary, units or {}, *FORMATS[suffix])


def write_array(array: NDArray, path: Path) -> None:
    """Write an array, whole or not at all. In CSV, a signal is one column."""
    suffix = path.suffix.lower()
    if suffix == ".csv" and array.ndim == 1:
        return write_table({"value": array}, path)
    with replacing(path) as temporary:
        if suffix == ".npy":
            with temporary.open("wb") as file:
                np.save(file, array)
        elif suffix == ".fits":
            require("astropy.io.fits").writeto(temporary, array)
        elif suffix in (".tif", ".tiff"):
            tifffile = require("tifffile")
            tifffile.imwrite(temporary, np.atleast_2d(array), photometric="minisblack")
        else:
            raise ValueError(
                "The extension must be .npy, .fits or .tif; or .csv, for one signal."
            )


def _write_with_astropy(
    table: Any, path: Path, units: Mapping[str, str], name: str, package: str
) -> None:
    table = require("astropy.table").Table(table, copy=False)
    require(package)
    for key, column in list(table.columns.items()):
        kind = getattr(column, "dtype", np.dtype(object)).kind
        if kind in "mM":  # which astropy writes in none of these formats
            table[key] = as_strings(np.asarray(column))
        elif units.get(key):
            _set_unit(column, units[key], name)
    shapes = {k: list(c.shape[1:]) for k, c in table.columns.items() if c.ndim > 2}
    table.meta = {k: v for k, v in table.meta.items() if k != IMAGE_SHAPES}
    if shapes and name != "fits":  # whose header cannot hold them, and need not
        table.meta[IMAGE_SHAPES] = shapes
    try:
        with warnings.catch_warnings():
            # FITS has a way for long keywords, and holds any unit as text.
            warnings.filterwarnings("ignore", "Keyword name|.* did not parse as fits")
            if name == "hdf5":
                path.write_bytes(_as_hdf5(table))
            else:
                table.write(path, format=name)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"This table does not fit in {path.suffix} ({error}). Write .ecsv instead."
        ) from error


def _as_hdf5(table: Any) -> memoryview:
    """In memory, since the HDF5 library crashes on a disk that fills up."""
    buffer = BytesIO()
    with require("h5py").File(buffer, "w") as file:
        table.write(file, format="hdf5", path="data", serialize_meta=True)
    return buffer.getbuffer()


def _set_unit(column: Any, text: str, name: str) -> None:
    """FITS holds only ASCII, and astropy writes only the units of its standard."""
    column.unit = require("astropy.units").Unit(text, parse_strict="silent")
    if name == "fits":
        try:
            column.unit.to_string("fits").encode("ascii")
        except ValueError:
            plain = str(column.unit).encode("ascii", "ignore").decode()
            column.unit = require("astropy.units").UnrecognizedUnit(plain)


def as_strings(values: NDArray) -> NDArray:
    """The values as text, with durations as a clock shows them."""
    if values.dtype.kind == "S":
        return np.strings.decode(values, "utf-8", "replace")
    if values.dtype.kind != "m":
        return values.astype(str)
    known = np.where(np.isnat(values), np.timedelta64(0), values)
    hours, rest = np.divmod(abs(known), np.timedelta64(1, "h"))
    clock = np.datetime_as_string(np.datetime64(0, "s") + rest)
    cells = [
        f"{'-' * int(sign < 0)}{hour:02}{time[13:]}"
        for sign, hour, time in zip(known.astype(int), hours, clock, strict=True)
    ]
    return np.where(np.isnat(values), "NaT", np.array(cells, str))


def _write_csv(table: Any, file: TextIO) -> None:
    if isinstance(table, np.ndarray):
        table = {name: table[name] for name in table.dtype.names or ()}
    elif not isinstance(table, dict):  # times and sky coordinates become numbers
        table = require("astropy.table").represent_mixins_as_columns(table).columns
    writer, columns = csv.writer(file, lineterminator="\n"), list(table.values())
    writer.writerow(map(_as_text, table))
    step = _CELLS_AT_ONCE // max(sum(np.size(c[:1]) for c in columns), 1) + 1
    for start in range(0, len(columns[0]), step):
        cells = [_cells(column[start : start + step]) for column in columns]
        writer.writerows(zip(*cells, strict=True))


def _cells(column: Any) -> list[str]:
    values = np.ma.asarray(column)
    if values.ndim > 1 or values.dtype == object:
        return [
            _as_text(cell)
            if isinstance(cell, str)
            else json.dumps(cell, default=_plain)
            for cell in values.tolist()
        ]
    cells = np.where(np.ma.getmaskarray(values), "", as_strings(np.asarray(values)))
    texts = cells.tolist()
    if values.dtype.kind not in "SU":
        return texts
    safe = {text: _as_text(text) for text in set(texts)}
    return [safe[text] for text in texts]


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else str(value)


def _as_text(cell: str) -> str:
    return "'" * bool(_FORMULA.match(cell)) + cell.replace("\r", "\n")
