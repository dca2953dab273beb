"""From a file to an array, or to stamps."""

import math
import warnings
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from skshape._validation.data import as_array
from skshape.io import _kbmod
from skshape.io._contents import Contents, PathLike, check_fits_in_memory
from skshape.io._open import open_file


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
        A NumPy, FITS, TIFF, PNG or HDF5 file, or a table in ECSV, Parquet, Excel or
        plain text.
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
    with open_file(path) as contents:
        return contents.entries[contents.only(contents.candidates(key))].load()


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
        Several are stacked as channels, on axis 1. Numbered columns, such as ``p0``,
        ``p1`` and so on, are the pixels of the stamps ``p``.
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
    return stamps_and_names(path, key, prefer)[0]


def stamps_and_names(
    path: PathLike, key: str | Sequence[str] | None, prefer: Sequence[str]
) -> tuple[Stamps, list[str]]:
    """As `read_stamps`, with the names of what was taken."""
    keys = [key] if key is None or isinstance(key, str) else list(key)
    with open_file(path) as contents:
        if key is None and prefer and all(map(contents.find, prefer)):
            keys = list(prefer)
        names = [_stamps_named(contents, key) for key in keys]
        entries = [contents.entries[name] for name in names]
        if keys == [None]:
            _kbmod.check_is_no_other_coadd(prefer, entries[0].name)
        if len({entry.shape for entry in entries}) != 1 or len(entries[0].shape) < 2:
            raise ValueError(
                "Stamps must be one in each row, and of one shape in all channels; got "
                f"{contents.listing(names)}."
            )
        parts = [as_array(entry.load(), repr(entry.name)) for entry in entries]
        pixels = {name for entry in entries for name in entry.parts}
        columns = _columns_beside(contents, len(parts[0]), pixels)
        if entries[0].name == "all" and pixels and len(parts) == 1:
            parts[0], labels = _without_labels(parts[0], entries[0].parts)
            columns = labels | columns
        table = entries[0].table() if entries[0].table else None
    if len(parts) > 1:
        check_fits_in_memory(sum(part.nbytes for part in parts))
        stack = np.ma.stack if any(map(np.ma.is_masked, parts)) else np.stack
        parts = [stack(parts, axis=1)]
    return Stamps(parts[0], table, columns), names


def _stamps_named(contents: Contents, key: str | None) -> str:
    names = contents.candidates(key)
    names += [
        n for n, entry in contents.entries.items() if {*entry.parts} & {*names[1:]}
    ]
    shapes = {name: contents.entries[name].shape for name in names}
    rows = [name for name in names if len(shapes[name]) > 1]
    images = [n for n in rows if shapes[n][2:] or shapes[n][1] == _kbmod.STAMP_LENGTH]
    return contents.only(_kbmod.usual(images) or rows or names)


def _columns_beside(contents: Contents, n: int, pixels: set[str]) -> dict[str, NDArray]:
    """What has a value for each stamp, by its short name if that is clear."""
    beside = {
        k: e for k, e in contents.entries.items() if e.shape == (n,) and k not in pixels
    }
    counts, columns = Counter(entry.name for entry in beside.values()), {}
    for name, entry in beside.items():
        try:
            columns[entry.name if counts[entry.name] == 1 else name] = entry.load()
        except ValueError as error:  # which need not keep the stamps from being read
            warnings.warn(f"{name!r} cannot be used. {error}", stacklevel=1)
    return columns


def _without_labels(
    X: NDArray, names: Sequence[str]
) -> tuple[NDArray, dict[str, NDArray]]:
    """Under no header, a first or last column of 0 and 1 is no pixel."""
    if math.isqrt(X.shape[1]) ** 2 != X.shape[1]:
        for end, rest in [(-1, slice(-1)), (0, slice(1, None))]:
            if np.isin(X[:, end], [-1, 0, 1]).all() and np.ptp(X[:, end]):
                return X[:, rest], dict.fromkeys([names[end], "label"], X[:, end])
    return X, {}
