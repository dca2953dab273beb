"""The columns of a block of text as entries, with their names and units."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from skshape._extras import require
from skshape.io import _cells
from skshape.io._cells import ARRAY, EMPTY, TIME, WORD
from skshape.io._contents import Entries, Entry
from skshape.io._grid import UNIT, Block

_NAME_AND_UNIT = re.compile(r"(.+?) ?[(\[](.+)[)\]]")
_NAME_OF_ID = re.compile(r"(.*[_ ])?(id|name)|object|source|sample|file", re.I)
ID = r"0\d+|\d{19,}"  # which would not survive as a number


@dataclass(frozen=True)
class TextOptions:
    """What the user says about a text file or a sheet. The rest is inferred."""

    sep: str | None = None
    decimal: str | None = None
    skip_rows: int = 0
    encoding: str | None = None
    may_run_along_rows: bool = False
    in_rows: bool = False  # each row holds a signal, so the header may be numbers

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise ValueError(f"decimal must be '.' or ','; got {self.decimal!r}.")


class Cells(NamedTuple):
    """Those of a table, by line number."""

    frame: Any  # a DataFrame of text, in which some columns may be numbers already
    marks: set[str]  # the decimal marks that suit every column
    as_text: Callable[[int], Any]  # gives a column as it was written


def as_frame(block: Block) -> Any:
    """The cells as a DataFrame of text, by line number."""
    width = max(len(row.cells) for row in block.body)
    cells = [row.cells + [""] * (width - len(row.cells)) for row in block.body]
    lines = [row.line for row in block.body]
    return require("pandas").DataFrame(cells, lines, dtype=object)


def shared_marks(frame: Any, given: TextOptions) -> set[str]:
    """The decimal marks that suit every column."""
    if given.decimal:
        return {given.decimal}
    marks = (_cells.decimal_marks(frame[i]) for i in frame if frame[i].dtype == object)
    return set(".,").intersection(*filter(None, marks)) or set(".,")


def entries_of(
    block: Block, cells: Cells, given: TextOptions, dot_may_group: bool
) -> Entries:
    """By the header's names, or else by number from 0."""
    frame, marks, as_text = cells
    headers, (n_rows, n_columns) = block.headers, frame.shape
    is_short = n_rows <= (1 if headers else 2)
    n_filled = max(len(row.kinds.rstrip(EMPTY + WORD)) for row in block.body)
    if given.may_run_along_rows and is_short and n_filled > 2 * n_rows:
        return _along_rows(block, frame, set(given.decimal or ".,"), dot_may_group)
    units: Sequence[str] = []
    if len(headers) > 1 and all(map(UNIT.fullmatch, headers[0])):
        units, *headers = headers
    entries: Entries = {}
    columns: dict[str, Any] = {}
    table = cache(partial(_as_table, entries, columns))
    for i in range(n_columns):
        names = [name for header in headers for name in header[i : i + 1]] or [""]
        if not names[0] and frame[i].dtype == object and not any(frame[i]):
            continue
        name = names[0] if names[0] and names[0] not in entries else str(i)
        while name in entries:
            name += "_"
        named = _NAME_AND_UNIT.fullmatch(name)
        stem, unit = named.groups() if named else (name, "")
        if is_clock := i > 0 and _is_date_and_time(*block.body[0].cells[i - 1 : i + 1]):
            day, both = [*entries][-1], (frame[i - 1] + " " + frame[i]).str.strip()
            entries[day] = entries[day]._replace(
                load=cache(partial(_cells.as_times, both))
            )
        entries[name] = as_entry(frame[i], marks, dot_may_group)._replace(
            unit="".join(units[i : i + 1]).strip("()[]-") or unit,
            aliases=(stem, *names[1:], str(i)),
            table=table,
            is_spare=is_clock,
            as_text=partial(as_text, i),
        )
        columns[name] = frame[i]
    return entries


def _is_date_and_time(day: str = "", clock: str = "") -> bool:
    are_times = _cells.kind(day) == _cells.kind(clock) == TIME
    return are_times and ":" not in day and bool(re.match(r"\d+:", clock))


def as_entry(column: Any, marks: set[str], dot_may_group: bool) -> Entry:
    """Its cells are converted, and so checked, only once it is chosen."""
    if column.dtype != object:
        return Entry(column.shape, partial(np.array, column))
    kind = _cells.commonest_kind(column)
    if kind == WORD:
        return Entry(column.shape, partial(np.array, column, str), "text")
    if kind == TIME:
        return Entry(column.shape, cache(partial(_cells.as_times, column)), "time")
    if kind == ARRAY:
        arrays = _cells.as_arrays(column)
        return Entry(arrays.shape, lambda: arrays, has_frames=True)
    load = partial(_cells.as_numbers, column, marks, dot_may_group)
    return Entry(column.shape, cache(load))


def _along_rows(
    block: Block, frame: Any, marks: set[str], dot_may_group: bool
) -> Entries:
    """A signal saved as a row, perhaps with its coordinate in another."""
    start = min(len(r.kinds) - len(r.kinds.lstrip(WORD + EMPTY)) for r in block.body)
    stop = max(len(row.kinds.rstrip(EMPTY)) for row in block.body)
    entries = {}
    for i, (line, cells) in enumerate(frame.iterrows()):
        name = cells.iloc[start - 1] if start else ""
        column = cells.iloc[start:stop].set_axis([line] * (stop - start)).astype(object)
        entry = as_entry(column, marks, dot_may_group)
        entries[name if name and name not in entries else str(i)] = entry
    return entries


def _as_written(entry: Entry, text: NDArray) -> NDArray:
    """Its numbers if they read the same as the text, which 1234.10 does not."""
    with suppress(ValueError):
        if np.array_equal(entry.load().astype(str), text):
            return entry.load()
    return text


def _as_table(entries: Entries, columns: dict[str, Any]) -> Any:
    """An astropy Table. Ids such as 007, and all that is no number, stay text."""

    def values(name: str) -> NDArray:
        column = columns[name]
        if _NAME_OF_ID.fullmatch(name):
            column = entries[name].as_text()  # type: ignore[misc]
            return _as_written(entries[name], np.array(column, str))
        is_id = column.dtype == object and column.str.fullmatch(ID).any()
        if entries[name].kind == "number" and not is_id:
            with suppress(ValueError):
                return entries[name].load()
        return np.array(column, str)

    return require("astropy.table").Table({name: values(name) for name in columns})
