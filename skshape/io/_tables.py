"""astropy's Tables in ECSV, Parquet and HDF5."""

from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skshape._extras import require
from skshape.io import _kbmod
from skshape.io._cells import are_times, as_times
from skshape.io._contents import (
    Contents,
    Entries,
    Entry,
    check_fits_in_memory,
    kind_of,
    reading_as,
)

# astropy's name for the format of each extension, and the package that it needs.
FORMATS = {
    ".ecsv": ("ascii.ecsv", "astropy"),
    ".parquet": ("parquet", "pyarrow"),
    ".parq": ("parquet", "pyarrow"),
    ".hdf5": ("hdf5", "h5py"),
    ".h5": ("hdf5", "h5py"),
    ".fits": ("fits", "astropy"),
}


def open_ecsv(path: Path, stack: ExitStack) -> Contents:
    """The columns, by name."""
    return Contents.of([(["data"], read_table(path, "ECSV", format="ascii.ecsv"))])


def open_parquet(path: Path, stack: ExitStack) -> Contents:
    """The columns, by name. Nested ones, as in a survey's alerts, are passed over."""
    with reading_as("Parquet"):
        about = require("pyarrow.parquet").read_metadata(path)
        schema = about.schema.to_arrow_schema()
    groups = (about.row_group(i) for i in range(about.num_row_groups))
    n_values = sum(g.column(k).num_values for g in groups for k in range(g.num_columns))
    check_fits_in_memory(4 * n_values)
    nested = [field.name for field in schema if _has_fields(field.type)]
    if len(nested) == len(schema):
        raise ValueError(f"All its columns are nested: {nested}. Flatten the table.")
    if b"table_meta_yaml" in (schema.metadata or {}):  # astropy's, with units
        columns = read_table(
            path, "Parquet", format="parquet", exclude_names=nested or None
        )
    else:
        with reading_as("Parquet"):
            table = _plain_table(path, [n for n in schema.names if n not in nested])
        columns = _with_stamps(path, "Parquet", table)
    return Contents.of([(["data"], columns)])


def _plain_table(path: Path, names: list[str]) -> Any:
    """As pandas or Arrow wrote it. An index is a column, if it has a name."""
    arrow, columns = require("pyarrow"), {}
    table = require("pyarrow.parquet").read_table(path, columns=names)
    for name in (n for n in names if not n.startswith("__index_level_")):
        column = table[name]
        if arrow.types.is_dictionary(column.type):
            column = column.cast(column.type.value_type)
        if arrow.types.is_decimal(column.type):
            column = column.cast(arrow.float64())
        columns[name] = column.to_numpy()
        if column.type in (arrow.string(), arrow.large_string()):
            columns[name] = column.fill_null("").to_numpy().astype(str)
    return require("astropy.table").Table(columns, copy=False)


def _has_fields(arrow_type: Any) -> bool:
    """Whether it is a record or a map, or a list of those."""
    types = require("pyarrow.types")
    if types.is_struct(arrow_type) or types.is_map(arrow_type):
        return True
    return hasattr(arrow_type, "value_field") and _has_fields(arrow_type.value_type)


def read_table(file: Path, kind: str, **options: Any) -> Entries:
    """The columns of a table of this `kind`, which astropy reads with the options."""
    table_class = require("astropy.table").Table
    with reading_as(kind):
        table = table_class.read(file.absolute(), **options)
    return _with_stamps(file, kind, table)


def _with_stamps(file: Path, kind: str, table: Any) -> Entries:
    with reading_as(kind):
        for column, shape in (table.meta.get(_kbmod.IMAGE_SHAPES) or {}).items():
            if column in table.colnames and len(table):
                table[column] = _stack_cells(table[column]).reshape(-1, *shape)
    return columns_of(table) | _kbmod.columns_beside(file, table)


def columns_of(table: Any) -> Entries:
    """A table's columns as entries. Times in a numeric format, such as MJD, keep it."""
    entries = {}
    for name, column in table.columns.items():
        unit = getattr(column, "unit", None) or ""
        if isinstance(column, require("astropy.time").TimeBase):
            is_number = kind_of(np.asarray(column[:1].value).dtype) == "number"
            unit = {"sec": "s", "jd": "d", "mjd": "d"}.get(column.format, "")
            column = column.value if is_number else column.datetime64
        if not isinstance(column, np.ndarray):  # such as sky coordinates
            continue
        shape, kind = column.shape, kind_of(column.dtype)
        if column.dtype == object:
            shape += max(map(np.shape, column), default=())
            kind = "number" if len(shape) > 1 else kind
        entry = Entry(shape, partial(_stack_cells, column), kind, str(unit))
        if kind == "text" and len(shape) == 1 and are_times(column):
            cells = np.ma.filled(column, "").astype(str).tolist()
            text = require("pandas").Series(cells, range(1, len(cells) + 1), object)
            entry = Entry(shape, partial(as_times, text), "time")
        entries[name] = entry._replace(
            aliases=_kbmod.aliases(name), table=lambda: table, has_frames=len(shape) > 1
        )
    return entries


def _stack_cells(column: Any) -> NDArray:
    """One array for a column that holds an array, or None, in each cell."""
    mask = getattr(column, "mask", False)
    values = (
        np.ma.array(np.asarray(column), mask=mask)
        if np.any(mask)
        else np.asarray(column)
    )
    shapes = set(map(np.shape, values)) - {(), (0,)} if values.dtype == object else ()
    if len(shapes) > 1:
        raise ValueError(f"The column's cells differ in shape: {sorted(shapes)}.")
    for shape in shapes:
        blank = np.full(shape, np.nan, np.float32)
        return np.array([c if np.shape(c) == shape else blank for c in values])
    return values
