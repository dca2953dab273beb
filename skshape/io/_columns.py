"""The columns of a text table as entries, with their names and units."""

import re
from collections.abc import Sequence
from contextlib import suppress
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from skshape._extras import require
from skshape.io import _cells
from skshape.io._cells import ARRAY, TIME, WORD, Cells
from skshape.io._contents import Entries, Entry

_NAME_AND_UNIT = re.compile(r"(.+?) ?[(\[](.+)[)\]]")
UNIT = re.compile(
    r"[(\[].*[)\]]|(?:[GMkcmµμunp]?(?:[smgVAWKCN]|Hz|eV|Pa|Jy|AU|Da)|sec|min|h|d|days?"
    r"|counts?|cps|ADU|a\.? ?u\.?|arb.*|units?|mag|ppm|deg|°\w?|Å|%|-|1)(?:[/^⁻-].*)?|"
)


class Style(NamedTuple):
    """What is known of a table beside its cells."""

    decimal: str | None
    may_run_along_rows: bool
    in_rows: bool  # each holds a signal
    has_commas: bool = False  # between its cells
    has_spaces: bool = False  # likewise
    doubts_points: bool = False  # as they may part thousands


def named_entries(
    columns: list[Cells], headers: list[Sequence[str]], style: Style
) -> Entries:
    """Entries by the header's names, or else by number from 0."""
    units: Sequence[str] = []
    if len(headers) > 1 and all(map(UNIT.fullmatch, headers[0])):
        units, *headers = headers
    marks = [column.decimal_marks() for column in columns]
    shared = set(".,").intersection(*filter(None, marks)) or set(".,")
    entries: Entries = {}
    text: dict[str, Sequence[str]] = {}
    table = cache(partial(_as_table, entries, text))
    for i, column in enumerate(columns):
        names = [name for header in headers for name in header[i : i + 1]] or [""]
        if not any(column.cells) and not names[0]:
            continue
        name = names[0] if names[0] and names[0] not in entries else str(i)
        while name in entries:
            name += "_"
        named = _NAME_AND_UNIT.fullmatch(name)
        stem, unit = named.groups() if named else (name, "")
        days = columns[i - 1].cells
        if is_clock := i > 0 and _is_date_and_time(days[0], column.cells[0]):
            both = [f"{a} {b}".strip() for a, b in zip(days, column.cells, strict=True)]
            day, load = [*entries][-1], partial(_cells.as_times, both, column.lines)
            entries[day] = entries[day]._replace(load=cache(load))
        entries[name] = as_entry(column, set(style.decimal or shared), style)._replace(
            unit="".join(units[i : i + 1]).strip("()[]-") or unit,
            aliases=(stem, *names[1:], str(i)),
            table=table,
            is_spare=is_clock,
        )
        text[name] = column.cells
    return entries


def _is_date_and_time(day: str, clock: str) -> bool:
    is_clock = re.match(r"\d+:", clock) and ":" not in day
    return bool(is_clock) and _cells.kinds([day, clock]) == 2 * TIME


def as_entry(column: Cells, marks: set[str], style: Style) -> Entry:
    cells, lines, kind = column.cells, column.lines, column.kind()
    shape = (len(cells),)
    if kind == WORD:
        return Entry(shape, partial(np.array, cells, str), "text")
    if kind == TIME:
        return Entry(shape, cache(partial(_cells.as_times, cells, lines)), "time")
    if kind == ARRAY:
        arrays = _cells.as_arrays(cells, lines)
        return Entry(arrays.shape, lambda: arrays, has_frames=True)
    load = partial(_cells.as_numbers, column, marks, style.doubts_points)
    return Entry(shape, cache(load))


def _as_table(entries: Entries, text: dict[str, Sequence[str]]) -> Any:
    """An astropy Table. Ids such as 007, and all that is no number, stay text."""

    def values(name: str) -> NDArray:
        is_id = re.search(r"^(0\d+|\d{19,})$", "\n".join(text[name]), re.M)
        if entries[name].kind == "number" and not is_id:
            with suppress(ValueError):
                return entries[name].load()
        return np.array(text[name], str)

    return require("astropy.table").Table({name: values(name) for name in text})
