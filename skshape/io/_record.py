"""From a file to data to search, with all that the file says about its axes."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skshape._validation.data import as_array
from skshape._validation.errors import OptionError
from skshape.io._columns import TextOptions
from skshape.io._contents import Contents, Entry, Layout, Locate, PathLike
from skshape.io._coordinate import as_floats, interpolate
from skshape.io._open import open_file
from skshape.io._signal import (
    choose_signal,
    coordinate_beside,
    first_turn,
    is_plainly_coordinate,
)


@dataclass(frozen=True, eq=False)
class Record:
    """What `read_record` returns.

    Examples
    --------
    >>> import numpy as np
    >>> from skshape.io import Record
    >>> record = Record(np.zeros(3), np.array([500, 510, 520]), coordinate_unit="nm")
    >>> record.locate([[0.5]])
    {'coordinate': (array([505.]), 'nm')}
    """

    data: NDArray
    """Without any axes of length 1. Rows that lack their coordinate are masked."""
    coordinate: NDArray | None = None
    """A float, datetime64 or timedelta64 for each sample of a signal or of frames."""
    name: str = ""
    """That of the data's column or extension."""
    unit: str = ""
    """The data's, as the file spells it."""
    coordinate_name: str = ""
    """That of the coordinate's column."""
    coordinate_unit: str = ""
    """The coordinate's, as the file spells it."""
    has_frames: bool = False
    """Whether the first axis counts separate records, as in a time-lapse."""
    others: dict[str, NDArray] = field(default_factory=dict)
    """The further columns or extensions that were asked for."""
    columns: dict[str, NDArray] = field(default_factory=dict)
    """Whatever else has a value for each row of a table's data, such as an id."""
    _locate: Locate | None = field(default=None, repr=False)
    _entries: dict[str, Entry] = field(default_factory=dict, repr=False)  # of `others`
    _layout: Layout | None = field(default=None, repr=False)

    def locate(self, positions: Any) -> dict[str, tuple[NDArray, str]]:
        """Say where positions are in the file's own terms.

        Parameters
        ----------
        positions : array-like of shape (k, data.ndim)
            In samples.

        Returns
        -------
        columns : dict
            The values and the unit of ``coordinate``, of ``ra`` and ``dec``, or of
            columns such as ``x_um``; empty if the file states none.
        """
        positions = np.asarray(positions, float).reshape(-1, self.data.ndim)
        columns = self._locate(positions) if self._locate else {}
        if self.coordinate is not None:
            at = positions[:, -1].clip(0, self.data.shape[-1] - 1)
            if self.coordinate.ndim > 1:
                at = at + positions[:, 0].round() * self.data.shape[-1]
            values = interpolate(at, self.coordinate.ravel())
            columns["coordinate"] = (values, self.coordinate_unit)
        return columns


def read_record(
    path: PathLike,
    key: str | None = None,
    *,
    coordinate: str | None = None,
    others: Sequence[str] = (),
    in_rows: bool = False,
    sep: str | None = None,
    decimal: str | None = None,
    skip_rows: int = 0,
    encoding: str | None = None,
) -> Record:
    """Read a signal, an image or a volume, with its names, units and axes.

    Of a table's two columns, the one that rises or falls is the coordinate. Where
    several things could be meant, the error lists them.

    Parameters
    ----------
    path : str or path
        A file that `read_array` takes.
    key : str, default=None
        Which array, extension, table, column or colour. A text table's columns are
        also named "0", "1" and so on.
    coordinate : str, default=None
        The column or array of a signal's coordinate, in any order. One that is not
        named must rise or fall, unless it holds dates or has a name such as "time".
    others : sequence of str, default=()
        Further columns or extensions of the data's shape to read, such as errors.
    in_rows : bool, default=False
        Whether a table has a signal in each row, in columns whose names are numbers or
        end in them. Such numbers are its coordinate, unless they only count.
    sep : str, default=None
        The separator in text, if it is not to be inferred.
    decimal : {".", ","}, default=None
        The decimal mark, likewise.
    skip_rows : int, default=0
        Number of lines at the top to pass over unread.
    encoding : str, default=None
        That of the text, if it is none of UTF-8, UTF-16 and Windows-1252.

    Returns
    -------
    record : Record
        The `data`, and what the file says about them.

    Examples
    --------
    >>> from pathlib import Path
    >>> from skshape.io import read_record
    >>> _ = Path("log.csv").write_text("day;rain (mm)\\n30.1.2024;1,5\\n31.1.2024;0\\n")
    >>> record = read_record("log.csv", coordinate="day")
    >>> record.data, record.unit, record.coordinate.dtype.kind
    (array([1.5, 0. ]), 'mm', 'M')
    """
    given = TextOptions(sep, decimal, skip_rows, encoding, not in_rows, in_rows)
    with open_file(path, given) as contents:
        return record_in(contents, key, coordinate, others, in_rows)


def record_in(
    contents: Contents,
    key: str | None,
    coordinate: str | None,
    others: Sequence[str],
    in_rows: bool,
) -> Record:
    """As `read_record`, from a file that is open."""
    names = contents.candidates(key)
    if in_rows and key is None:
        names = [n for n, each in contents.entries.items() if each.parts] or names
    named = [*others, *filter(None, [coordinate])]
    taken = [name for other in named for name in contents.candidates(other)]
    free = [name for name in names if name not in taken] or names
    name, axis_name = choose_signal(contents, free, coordinate is not None)
    entry = contents.entries[name]
    if coordinate is not None:
        axis_name = _nearest(contents, coordinate, entry, "coordinate")
    is_needed = axis_name is not None
    axis_name = axis_name or coordinate_beside(contents, name, taken)

    data = _numbers(entry)
    if in_rows and entry.parts:  # even of a single row
        data = data.reshape(entry.shape)
    axis = contents.entries[axis_name] if axis_name else None
    is_signal = entry.coordinate and data.shape == entry.coordinate.shape
    if axis is None and (is_signal or (in_rows and data.ndim == 2)):
        axis = entry.coordinate
    values = None
    if axis is not None:
        values, is_missing = _coordinate(axis, data, coordinate is not None)
        if is_needed and is_missing.any():
            data = np.ma.masked_where(np.broadcast_to(is_missing, data.shape), data)
    beside = {n: contents.entries[_nearest(contents, n, entry, "key")] for n in others}
    is_stack = axis is not None or (entry.has_frames and entry.shape[0] > 1)
    used = [*taken, axis_name]
    return Record(
        data,
        values,
        entry.name,
        entry.unit,
        axis.name if axis else "",
        axis.unit if axis else "",
        data.ndim > 1 and is_stack,
        {other: _numbers(each, data) for other, each in beside.items()},
        _columns_beside(contents, entry, used) if entry.shape[1:] else {},
        _unsqueezing(entry),
        beside,
        entry.layout,
    )


def read_data(
    path: PathLike, key: str | None = None, **options: Any
) -> tuple[NDArray, NDArray | None]:
    """Read just the data and the coordinate of a file.

    Parameters
    ----------
    path : str or path
        The file.
    key : str, default=None
        Which array, extension, table, column or colour.
    **options
        Those of `read_record`.

    Returns
    -------
    data : ndarray
        A signal, an image or a volume.
    coordinate : ndarray or None
        One value for each sample of a signal, in the file's order.

    Examples
    --------
    >>> from pathlib import Path
    >>> from skshape.io import read_data
    >>> _ = Path("line.csv").write_text("nm,flux\\n500,1.5\\n501,4\\n502,2\\n")
    >>> read_data("line.csv")
    (array([1.5, 4. , 2. ]), array([500., 501., 502.]))
    """
    record = read_record(path, key, **options)
    return record.data, record.coordinate


def _nearest(contents: Contents, key: str, entry: Entry, option: str) -> str:
    """What `key` names, for preference in the entry's own table."""
    names = contents.candidates(key)
    near = [name for name in names if contents.group(name) == entry.group]
    return contents.only(near or names, option)


def _columns_beside(
    contents: Contents, entry: Entry, used: Sequence[str | None]
) -> dict[str, NDArray]:
    """What has a value for each of the entry's rows. A table's ids stay text."""
    columns = {}
    for name, other in contents.entries.items():
        is_beside = other.group == entry.group and other.shape == entry.shape[:1]
        if is_beside and name not in (*used, *entry.parts):
            columns[other.name] = (
                other.table()[other.name] if other.table else other.load()
            )
    return columns


def _numbers(entry: Entry, like: NDArray | None = None) -> NDArray:
    values = entry.load()
    if entry.kind != "number" and values.dtype != object and values.size:
        example = str(values.flat[0])[:40]
        raise ValueError(
            f"{entry.name!r} holds no numbers: it starts with {example!r}."
        )
    values = as_array(values, "The data").squeeze()
    if like is not None and values.shape != like.shape:
        raise ValueError(
            f"{entry.name!r} has shape {values.shape}, and the data {like.shape}."
        )
    return values


def _coordinate(entry: Entry, data: NDArray, is_named: bool) -> tuple[NDArray, NDArray]:
    """The coordinate, checked and with its gaps filled, and where those were."""
    values = entry.load().squeeze() if entry.kind == "time" else _numbers(entry)
    is_missing = np.isnan(as_floats(values))
    fits = data.ndim in (1, 2) and values.shape in (data.shape, data.shape[-1:])
    if not fits or (~is_missing).sum(axis=-1).min() < 2:
        raise ValueError(
            f"The coordinate has {np.sum(~is_missing)} values and the data have shape "
            f"{data.shape}; it needs one for each sample of a signal."
        )
    turn = None if is_named else first_turn(values)
    if turn and not is_plainly_coordinate(entry):
        raise OptionError(
            f"{entry.name!r} may not be the coordinate, as it neither rises nor falls "
            f"throughout: {turn[1]} follows {turn[0]}.",
            "Name the coordinate with {coordinate}, which may then be in any order, or "
            "only the signal with {key}. If a line is one number with a decimal comma, "
            "pass {decimal}.",
            coordinate="NAME",
            key="NAME",
            decimal=",",
        )
    if not is_missing.any():
        return np.asarray(values, None if entry.kind == "time" else float), is_missing
    at = np.arange(values.shape[-1])
    rows = [interpolate(at, row) for row in values.reshape(-1, len(at))]
    return np.reshape(rows, values.shape), is_missing


def _unsqueezing(entry: Entry) -> Locate | None:
    """The entry's `locate`, for positions without the axes of length 1."""
    locate, kept = entry.locate, np.not_equal(entry.shape, 1)
    return locate and (lambda positions: locate(positions @ np.eye(len(kept))[kept]))
