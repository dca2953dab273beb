"""astropy Tables in ECSV, Parquet and HDF5, as KBMOD saves its results."""

import warnings
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skshape._extras import require
from skshape.io._contents import Contents, Entry, check_fits_in_memory, reading_as

# astropy's name for the format of each extension, and the package that it needs.
FORMATS = {
    ".ecsv": ("ascii.ecsv", "astropy"),
    ".parquet": ("parquet", "pyarrow"),
    ".parq": ("parquet", "pyarrow"),
    ".hdf5": ("hdf5", "h5py"),
    ".h5": ("hdf5", "h5py"),
    ".fits": ("fits", "astropy"),
}
# Parquet flattens images; KBMOD keeps their shapes in the metadata, under this key.
IMAGE_SHAPES = "image_column_shapes"


def open_table(path: Path, stack: ExitStack) -> Contents:
    """The columns, by name."""
    name, package = FORMATS[path.suffix.lower()]
    table_class = require("astropy.table").Table
    require(package)
    with reading_as(f"an astropy Table in {path.suffix}"), warnings.catch_warnings():
        check_fits_in_memory(_unpacked_size(path, name))
        warnings.filterwarnings("error", ".*multiple tables")
        table = table_class.read(path.absolute(), format=name)
        for column, shape in (table.meta.get(IMAGE_SHAPES) or {}).items():
            if column in table.colnames and len(table):
                table[column] = _stack_cells(table[column]).reshape(-1, *shape)
    return table_contents(table)


def table_contents(table: Any) -> Contents:
    """A table's columns as entries."""
    entries = {}
    for name, column in table.columns.items():
        shape = column.shape
        if getattr(column, "dtype", None) == np.dtype(object):
            shape += max(map(np.shape, column), default=())
        entries[name] = Entry(shape, partial(_stack_cells, column))
    return Contents(entries, table)


def _stack_cells(column: Any) -> NDArray:
    """One array for a column that holds an array, or None, in each cell."""
    values = np.ma.asarray(column) if np.ma.is_masked(column) else np.asarray(column)
    shapes = set(map(np.shape, values)) - {(), (0,)} if values.dtype == object else ()
    if len(shapes) > 1:
        raise ValueError(f"The column's cells differ in shape: {sorted(shapes)}.")
    for shape in shapes:
        blank = np.full(shape, np.nan, np.float32)
        return np.array([c if np.shape(c) == shape else blank for c in values])
    return values


def _unpacked_size(path: Path, name: str) -> int:
    sizes = [path.stat().st_size]
    if name == "parquet":
        about = require("pyarrow.parquet").read_metadata(path)
        groups = (about.row_group(i) for i in range(about.num_row_groups))
        n_values = (
            g.column(k).num_values for g in groups for k in range(g.num_columns)
        )
        sizes.append(4 * sum(n_values))
    if name == "hdf5":
        with require("h5py").File(path) as file:
            file.visititems(lambda _, item: sizes.append(getattr(item, "nbytes", 0)))
    return max(sizes)
