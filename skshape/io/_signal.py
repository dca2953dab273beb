"""Which of a table's columns is the signal, and which its coordinate."""

import re
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray

from skshape._validation.errors import OptionError
from skshape.io._contents import Contents, Entry
from skshape.io._coordinate import as_floats
from skshape.io._noise import names_noise

_COORDINATE = re.compile(
    r"(time|days?|[bhm]?jd|wave(length|number)?|freq(uency)?|m/z)( ?[(\[].*)?", re.I
)
_EVEN = 0.1  # of a step, by which rounding may change it
_DISTINCT = 0.9  # the share of its values; a clock that restarts repeats more


def first_turn(values: NDArray) -> tuple[object, object] | None:
    """Two neighbours that keep these values from being a coordinate, if any.

    Rounding may make some equal, and most if they are times.
    """
    for row in values.reshape(-1, values.shape[-1]):
        floats = as_floats(row)
        is_known = ~np.isnan(floats)
        if not is_known.all():
            row, floats = row[is_known], floats[is_known]
        if len(row) < 2:
            return np.nan, np.nan
        along, against = floats[1:] > floats[:-1], floats[1:] < floats[:-1]
        if along.sum() < against.sum():
            along, against = against, along
        lead = (along.sum() - against.sum()) / len(along)
        may_tie = lead > (0 if values.dtype.kind in "mM" else 0.5)
        is_turn = against if may_tie else ~along
        if is_turn.any():
            return row[is_turn.argmax()], row[is_turn.argmax() + 1]
    return None


def choose_signal(
    contents: Contents, names: list[str], has_coordinate: bool
) -> tuple[str, str | None]:
    """The signal among these names, and the coordinate if one is wanted and there."""
    entries = contents.entries
    values = [name for name in names if entries[name].kind != "text"] or names
    is_table = len({entries[n].group for n in values}) == 1 and entries[values[0]].table
    shapes = {entries[name].shape for name in values}
    room = 1 if has_coordinate else 2
    if is_table:
        values = _telling(contents, values, room)
    elif len(shapes) > 1 or len(shapes.pop()) > 1:
        room = 1
    times = [name for name in values if entries[name].kind == "time"]
    signals = [name for name in values if name not in times] or values
    if len(values) > room or times:
        arrays = [n for n, entry in entries.items() if {*entry.parts} & {*values}]
        if len(signals) > 1 and any(map(names_noise, signals)):
            raise OptionError(
                f"There are several candidates: {contents.listing(signals + arrays)}.",
                "Choose with {key}. On the command line, --noise names error bars.",
                key="NAME",
            )
        signal = contents.only(signals + arrays)
        return signal, next((n for n in times if n != signal and room > 1), None)
    if len(values) == 1:
        if is_table and len(names) > 1 and not has_coordinate:
            _check_is_no_coordinate(contents, values[0], names)
        return values[0], None

    ordered = [name for name in values if first_turn(entries[name].load()) is None]
    if len(ordered) != 1 and not is_table:
        contents.only(values)
    coordinate = (
        _of_two_ordered(contents, *ordered)
        if len(ordered) == 2
        else (ordered or values)[0]
    )
    return contents.only([n for n in values if n != coordinate]), coordinate


def _of_two_ordered(contents: Contents, first: str, second: str) -> str:
    """The coordinate: the one that is named as such, and else the first."""
    entries = [contents.entries[name] for name in (first, second)]
    is_named = [is_plainly_coordinate(entry) for entry in entries]
    if any(is_named):
        return first if is_named[0] else second
    if _is_even(entries[1]) and not _is_even(entries[0]):
        raise OptionError(
            f"Both {first!r} and {second!r} rise or fall, and only the second does so "
            "evenly.",
            "Name the coordinate with {coordinate}.",
            coordinate="NAME",
        )
    return first


def _is_even(entry: Entry) -> bool:
    steps = np.diff(as_floats(entry.load()))
    return bool(np.ptp(steps) <= _EVEN * abs(steps).max())


def _telling(contents: Contents, names: list[str], room: int) -> list[str]:
    """Without the columns that only describe a row, count the rows, or are constant."""
    entries = contents.entries
    arrays = [name for name in names if len(entries[name].shape) > 1]
    if arrays:
        n, *cell = entries[arrays[0]].shape
        return arrays if len(names) - len(arrays) < 2 or n < np.prod(cell) else names
    if len(names) > room:
        names = [name for name in names if not _has_steps(entries[name], 0)] or names
    is_last_coordinate = room == 2 and not any(
        _is_ordered(entries[name]) for name in names[1:3]
    )
    if (
        len(names) > room
        and _has_steps(entries[names[0]], 1)
        and not is_last_coordinate
    ):
        return names[1:]
    return names


def _has_steps(entry: Entry, step: int) -> bool:
    with suppress(ValueError):
        floats = as_floats(entry.load())
        return bool(np.all(np.diff(floats[~np.isnan(floats)]) == step))
    return False


def _is_ordered(entry: Entry) -> bool:
    with suppress(ValueError):
        return entry.kind != "text" and first_turn(entry.load()) is None
    return False


def is_plainly_coordinate(entry: Entry) -> bool:
    """Whether its dates or its name say so, in whatever order its values are."""
    with suppress(ValueError):
        if entry.kind == "time" or _COORDINATE.fullmatch(entry.name):
            values = entry.load()
            is_distinct = len(np.unique(values)) > _DISTINCT * values.size
            return values.dtype.kind in "Miuf" and is_distinct
    return False


def _check_is_no_coordinate(contents: Contents, name: str, names: list[str]) -> None:
    """A lone ordered column, beside others without numbers, is hardly the signal."""
    others = [n for n in names if contents.entries[n].kind == "text"]
    if others and _is_ordered(contents.entries[name]):
        example = str(contents.entries[others[0]].load()[0])
        raise OptionError(
            f"{name!r} looks like a coordinate, and {others[0]!r} holds no numbers: it "
            f"starts with {example[:40]!r}.",
            "Mend that, or search the former with {key}.",
            key=name,
        )


def coordinate_beside(contents: Contents, signal: str, taken: list[str]) -> str | None:
    """In the signal's table, its times, or an ordered column that stands out."""
    entry = contents.entries[signal]
    names = [
        name
        for name, other in contents.entries.items()
        if other.table
        and not other.is_spare
        and other.group == entry.group
        and other.shape == entry.shape
    ]
    ordered = [
        name
        for name in names
        if name not in [signal, *taken] and _is_ordered(contents.entries[name])
    ]
    if times := [name for name in ordered if contents.entries[name].kind == "time"]:
        return times[0]
    for name in names:
        other = contents.entries[name]
        if name not in [signal, *taken, *ordered] and is_plainly_coordinate(other):
            return name
    if len(ordered) == 2 and _has_steps(contents.entries[ordered[0]], 1):
        return ordered[1]
    if len(ordered) == 1 or (ordered and ordered[0] == names[0]):
        return ordered[0]
    return None
