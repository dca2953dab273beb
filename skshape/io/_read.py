"""From a file to what skshape works on: an array, data to search, or stamps."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from skshape._validation.data import as_array
from skshape.io import _arrays, _tables
from skshape.io._contents import (
    Contents,
    PathLike,
    check_fits_in_memory,
    check_has_bytes,
)
from skshape.io._text import OPTIONS, TextTable

_OPENERS = {
    **dict.fromkeys(_tables.FORMATS, _tables.open_table),
    **dict.fromkeys([".fits", ".fit", ".fts", ".fz"], _arrays.open_fits),
    **dict.fromkeys([".tif", ".tiff"], _arrays.open_tiff),
    ".npy": _arrays.open_npy,
    ".npz": _arrays.open_npz,
    ".png": _arrays.open_png,
}


class Stamps(NamedTuple):
    """What `read_stamps` returns.

    Examples
    --------
    >>> from skshape.io import Stamps
    >>> Stamps._fields
    ('X', 'table', 'columns')
    """

    X: NDArray
    """The stamps, one in each row."""
    table: Any
    """The astropy Table that they are a column of, or None."""
    columns: dict[str, NDArray]
    """The file's arrays that have one value for each stamp, such as labels."""


def read_array(path: PathLike, key: str | None = None) -> NDArray:
    """Read one array, memory-mapped where the file allows it.

    Parameters
    ----------
    path : str or path
        A ``.npy``, ``.npz``, FITS, TIFF or PNG file, or an astropy Table in ECSV,
        Parquet or HDF5.
    key : str, default=None
        Which array, extension, column or colour. If there are several and it is not
        given, the error lists them.

    Returns
    -------
    array : ndarray
        FITS integers are scaled, with NaN for BLANK.

    Examples
    --------
    >>> import numpy as np
    >>> from skshape.io import read_array
    >>> np.savez("arrays.npz", flux=[1, 2, 3], error=[0, 0, 1])
    >>> read_array("arrays.npz", "flux")
    array([1, 2, 3])
    """
    with _open(Path(path)) as contents:
        return contents.load(key)


def read_data(
    path: PathLike,
    key: str | None = None,
    *,
    coordinate: str | None = None,
    sep: str | None = None,
    decimal: str = ".",
    skip_rows: int = 0,
    encoding: str = "utf-8-sig",
) -> tuple[NDArray, NDArray | None]:
    """Read a signal, an image or a volume.

    A file of any extension that `read_array` does not know is a text table, whose
    first row is the header unless it is numbers. One column is the signal; of two,
    the first is the coordinate.

    Parameters
    ----------
    path : str or path
        The file.
    key : str, default=None
        Which array, extension, column or colour. Columns without a header are named
        "0", "1" and so on.
    coordinate : str, default=None
        With `key`, the column or array of a signal's coordinate, rising or falling.
    sep : str, default=None
        The separator in text: by default a comma in ``.csv``, and else whitespace.
    decimal : str, default="."
        The decimal mark.
    skip_rows : int, default=0
        Number of lines above the header.
    encoding : str, default="utf-8-sig"
        That of the text.

    Returns
    -------
    data : ndarray
        Without any axes of length 1. Rows with no coordinate are missing samples.
    coordinate : ndarray or None
        One value for each sample, in the file's order.

    Examples
    --------
    >>> from pathlib import Path
    >>> from skshape.io import read_data
    >>> _ = Path("line.csv").write_text("nm,flux\\n500,1.5\\n501,4\\n502,2\\n")
    >>> read_data("line.csv")
    (array([1.5, 4. , 2. ]), array([500., 501., 502.]))
    """
    text = TextTable(Path(path), sep, decimal, skip_rows, encoding)
    with _open(text.path, text) as contents:
        names = list(contents.entries)
        is_text = _opener(text.path) is None
        if key is None and len(names) == 2 and (is_text or contents.table is not None):
            coordinate = coordinate or names[0]
            key = names[coordinate == names[0]]
        if key is None and len(names) > 2 and is_text:
            raise ValueError(
                f"There are several columns: {contents.listing(names)}. Choose the "
                "signal with key=NAME, and any coordinate with coordinate=NAME."
            )
        axis = None if coordinate is None else contents.load(coordinate)
        data = as_array(contents.load(key), "The data").squeeze()
    return (data, None) if axis is None else _on_coordinate(data, axis)


def _on_coordinate(data: NDArray, axis: NDArray) -> tuple[NDArray, NDArray]:
    """The signal and its coordinate, checked; a row without one is a missing sample."""
    axis = np.ma.array(as_array(axis, "The coordinate"), float).filled(np.nan)
    known = np.flatnonzero(np.isfinite(axis))
    if data.ndim != 1 or axis.shape != data.shape or len(known) < 2:
        raise ValueError(
            f"The coordinate has {len(known)} values and the data have shape "
            f"{data.shape}; it needs one for each sample of a signal."
        )
    steps = np.sign(np.diff(axis[known]))
    turns = np.flatnonzero(steps * np.sign(steps.sum()) <= 0)
    if len(turns):
        before, after = axis[known[turns[0] : turns[0] + 2]]
        raise ValueError(
            f"The coordinate must rise or fall throughout, but {after:g} follows "
            f"{before:g}. Name the right column with coordinate=NAME, or only the "
            f"signal's with key=NAME; without a header, they count from 0. {OPTIONS}"
        )
    if len(known) < len(axis):
        data = np.ma.masked_where(~np.isfinite(axis), data)
    return data, np.interp(np.arange(len(axis)), known, axis[known])


def read_stamps(
    path: PathLike,
    key: str | Sequence[str] | None = None,
    *,
    prefer: Sequence[str] = (),
) -> Stamps:
    """Read a stack of stamps, and what the file says about each.

    Parameters
    ----------
    path : str or path
        A file that `read_array` takes, such as KBMOD's stamps or result tables.
    key : str or sequence of str, default=None
        Which array, extension or column; by default the only one that holds stamps.
        Several are stacked as channels, on axis 1.
    prefer : sequence of str, default=()
        The names to take without a `key`, if the file has them all.

    Returns
    -------
    stamps : Stamps
        The stamps `X`, any `table`, and the `columns` beside them.

    Examples
    --------
    >>> import numpy as np
    >>> from skshape.io import read_stamps
    >>> np.savez("stamps.npz", cutouts=np.zeros((2, 441)), label=[0, 1])
    >>> X, _, columns = read_stamps("stamps.npz")
    >>> X.shape, columns
    ((2, 441), {'label': array([0, 1])})
    """
    keys = [key] if key is None or isinstance(key, str) else list(key)
    with _open(Path(path)) as contents:
        shapes = {name: entry.shape for name, entry in contents.entries.items()}
        if key is None and prefer and set(prefer) <= set(shapes):
            keys = list(prefer)
        rows = [name for name, shape in shapes.items() if len(shape) > 1]
        images = [n for n in rows if len(shapes[n]) > 2 or shapes[n][1] == 441]
        names = [contents.choose(k, images or rows) for k in keys]
        if len({shapes[name] for name in names}) != 1 or names[0] not in rows:
            raise ValueError(
                "Stamps must be one in each row, and of one shape in all channels; got "
                f"{contents.listing(names)}."
            )
        parts = [as_array(contents.load(name), repr(name)) for name in names]
        columns = {
            name: contents.load(name)
            for name, shape in shapes.items()
            if shape == parts[0].shape[:1]
        }
    if len(parts) > 1:
        check_fits_in_memory(sum(part.nbytes for part in parts))
        stack = np.ma.stack if any(map(np.ma.is_masked, parts)) else np.stack
        parts = [stack(parts, axis=1)]
    return Stamps(parts[0], contents.table, columns)


def _opener(path: Path) -> Any:
    name = path.name.lower().replace(".fits.gz", ".fits")
    return _OPENERS.get(Path(name).suffix)


@contextmanager
def _open(path: Path, text: TextTable | None = None) -> Iterator[Contents]:
    check_has_bytes(path)
    with ExitStack() as stack:
        if opener := _opener(path):
            yield opener(path, stack)
        elif text:
            yield text.open()
        else:
            raise ValueError(f"The extension must be one of {', '.join(_OPENERS)}.")
