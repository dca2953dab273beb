"""Opening a file with the reader for its extension."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from skshape.io import _arrays, _fits, _hdf5, _pictures, _tables, _text
from skshape.io._columns import TextOptions
from skshape.io._contents import Contents, Entries, Entry, PathLike, check_has_bytes

_FITS = [".fits", ".fit", ".fts"]
_OPENERS = {
    ".npy": _arrays.open_npy,
    ".npz": _arrays.open_npz,
    **dict.fromkeys(
        [*_FITS, *(s + packing for s in _FITS for packing in (".gz", ".bz2")), ".fz"],
        _fits.open_fits,
    ),
    **dict.fromkeys([".tif", ".tiff", ".btf", ".tf8", ".tf2"], _pictures.open_tiff),
    ".png": _pictures.open_png,
    **dict.fromkeys([".ecsv", ".ecsv.gz"], _tables.open_ecsv),
    **dict.fromkeys([".parquet", ".parq"], _tables.open_parquet),
    **dict.fromkeys([".hdf5", ".h5", ".hdf", ".nxs"], _hdf5.open_hdf5),
}
_LEAST_NUMBERED = 9  # columns that make an array: the pixels of a 3x3 stamp
_NUMBER_IN_NAME = re.compile(r"(?:[^\W\d]+[ .]?)?(-?\d+(?:[.,]\d+)?)")


@contextmanager
def open_file(file: PathLike, given: TextOptions | None = None) -> Iterator[Contents]:
    """The file's entries. One of any unknown extension is a text table."""
    path, given = Path(file), given or TextOptions()
    name = path.name.lower()
    check_has_bytes(path)
    with ExitStack() as stack:
        if suffix := next(filter(name.endswith, _OPENERS), None):
            contents = _OPENERS[suffix](path, stack)
        elif name.endswith((".xlsx", ".xlsm")):
            contents = _text.open_xlsx(path, given)
        else:
            contents = _text.open_text(path, given)
        yield Contents(contents.entries | _numbered(contents.entries))


def _numbered(entries: Entries) -> Entries:
    """Columns p0, p1, ... also as one array "p", and 0, 1, ... as "all"."""
    families: dict[tuple[str, str], list[Entry]] = defaultdict(list)
    for name, entry in entries.items():
        if entry.table and entry.kind == "number" and len(entry.shape) == 1:
            stem = re.sub(r"[\W_]*\d[\W_\d]*$|^\d+x\d+$|^r\d+_?c\d+$", "", entry.name)
            if stem != entry.name:
                families[name.removesuffix(entry.name), stem or "all"].append(entry)
    for columns in families.values():
        if _axis_of(columns) is None:
            columns.sort(
                key=lambda column: [*map(int, re.findall(r"\d+", column.name))]
            )
    return {
        prefix + stem: Entry(
            (*columns[0].shape, len(columns)),
            partial(_side_by_side, columns),
            name=stem,
            group=columns[0].group,
            table=columns[0].table,
            is_spare=True,
            coordinate=_axis_of(columns),
            parts=tuple(prefix + column.name for column in columns),
        )
        for (prefix, stem), columns in families.items()
        if len(columns) >= _LEAST_NUMBERED and prefix + stem not in entries
    }


def _axis_of(columns: list[Entry]) -> Entry | None:
    """The numbers in names such as 400.5 or nm_400.5, if they are a coordinate.

    They must rise or fall, and not merely count the columns from 0 or 1.
    """
    matches = [_NUMBER_IN_NAME.fullmatch(column.name) for column in columns]
    if not all(matches):
        return None
    values = np.array([float(m[1].replace(",", ".")) for m in matches if m])
    steps = np.diff(values)
    is_count = values.min() <= 1 and (abs(steps) == 1).all()
    if is_count or not ((steps > 0).all() or (steps < 0).all()):
        return None
    return Entry(values.shape, lambda: values)


def _side_by_side(columns: list[Entry]) -> NDArray:
    values = [column.load() for column in columns]
    return (np.ma if any(map(np.ma.is_masked, values)) else np).stack(values, axis=1)
