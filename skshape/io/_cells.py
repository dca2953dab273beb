"""What a cell of text holds, and a column of them as numbers, times or arrays.

A column is a pandas Series of text, whose index holds the line numbers. A cell's form
is the cell with 1 for every digit but 0; it is of the same kind, and there are few.
"""

import json
import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skshape._extras import require
from skshape._validation.errors import Option, OptionError

NUMBER, TIME, ARRAY, MISSING, EMPTY, WORD = "ntam_w"
VALUES, GAPS = NUMBER + TIME + ARRAY, MISSING + EMPTY

_GROUPING = "'\u2019\xa0\u2009\u202f"  # marks that can only part thousands
_OTHER_MARK = {".": ",", ",": "."}
_NUMBER = r"""[-+\u2212]? (
    ( (\d+ | [1-9]\d?\d? ([{thousands}]\d\d\d)+) ([{mark}]\d*)? | [{mark}]\d+ )
    ([ed][-+]?\d+)?  # Fortran writes d
    | inf(inity)? ) (?<!,)
"""
_NUMBERS = {
    mark: re.compile(
        _NUMBER.format(mark=mark, thousands=other + _GROUPING), re.I | re.X
    )
    for mark, other in _OTHER_MARK.items()
}
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_CLOCK = r"\d+:\d\d(:\d\d(,\d+)?)?(\.\d+)?(\ ?[ap]m)?"
_DATE = rf"""
    ( \d{{4}} [-/.] \d\d? [-/.] \d\d? | \d{{4}}-\d\d  # 2024-01-31, 2024-01
    | \d\d? [-/.] \d\d? [-/.] (\d\d){{1,2}}           # 31.01.24, 1/31/2024
    | \d\d? [- ] {_MONTH} [- ] (\d\d){{1,2}}          # 31 Jan 2024
    | {_MONTH} [- ] (\d\d?,?\ )? \d{{4}} )            # January 31, 2024
    ( (t|,?\ +) {_CLOCK} (\ ?(z|utc|[-+]\d\d(:?\d\d)?))? )?
"""
_KINDS = [
    *((NUMBER, pattern) for pattern in _NUMBERS.values()),
    (TIME, re.compile(f"{_DATE}|{_CLOCK}", re.I | re.X)),
    (MISSING, re.compile(r"[-+]?nan|nat|n/?a|<na>|null|none|-{1,3}", re.I)),
    (MISSING, re.compile(r"#n/?[adv]|#[a-z/\d]+[!?]", re.I)),  # a spreadsheet's errors
    (ARRAY, re.compile(r"\[[\[ ]*([-\d]|nan|null|inf)[^,]*,.*\]", re.I)),
    (EMPTY, re.compile("")),
]
_TO_FORM = str.maketrans("23456789", "1" * 8)  # only a 0 differs from other digits
_YEAR_LAST = r"^(\d\d?)[-/.](\d\d?)[-/.](\d+)"
_N_SAMPLED = 20  # cells that tell whether a column of a typed table holds times


def kind(cell: str) -> str:
    """One of the letters above."""
    return _kind_of_form(cell.translate(_TO_FORM))


@lru_cache(2**16)
def _kind_of_form(form: str) -> str:
    return next((kind for kind, pattern in _KINDS if pattern.fullmatch(form)), WORD)


def _translated(column: Any, table: dict[int, Any]) -> list[str]:
    """All the cells at once, which is far quicker than each."""
    return "\0".join(column.tolist()).translate(table).split("\0")[: len(column)]


def _each(function: Callable[[str], Any], column: Any) -> NDArray:
    """What it says of each cell's form. Even a long column has few forms."""
    forms = _translated(column, _TO_FORM)
    answers = {form: function(form) for form in set(forms)}
    return np.array([*map(answers.__getitem__, forms)])


def commonest_kind(column: Any) -> str:
    """That of most cells that hold something."""
    kinds = _each(kind, column)
    counts = {each: np.sum(kinds == each) for each in VALUES + WORD}
    return max(counts, key=counts.__getitem__) if any(counts.values()) else WORD


def misplaced(column: Any, is_bad: Any, expected: str) -> ValueError:
    """The error for the first cell that spoils its column."""
    line, cell = next(column[is_bad].items())
    return OptionError(
        f"Line {line} has {cell[:40]!r} where {expected} should be.",
        "Mend or remove it, or write nan for a missing sample. If it is above the "
        "table, pass {skip_rows}.",
        skip_rows=line,
    )


def decimal_marks(column: Any) -> set[str]:
    """Those with which all of its numbers make sense."""
    numbers = {
        form for form in set(_translated(column, _TO_FORM)) if kind(form) == NUMBER
    }
    return {mark for mark in _NUMBERS if not _misfits(numbers, mark)}


def _misfits(forms: set[str], mark: str) -> set[str]:
    """Beside 1.5, the cell 2,500 is more likely a slip than thousands."""
    has_fractions = any(mark in form for form in forms)
    return {
        form
        for form in forms
        if not _NUMBERS[mark].fullmatch(form)
        or (has_fractions and _OTHER_MARK[mark] in form and mark not in form)
    }


def as_numbers(column: Any, marks: set[str], dot_may_group: bool) -> NDArray:
    """The column, read with the one of the decimal `marks` that suits it.

    Where both do, 1,234 is ambiguous. So is 1.234 beside 987, or if `dot_may_group`.
    """
    forms = set(_translated(column, _TO_FORM))
    gaps = {form for form in forms if kind(form) in GAPS}
    misfits = {mark: _misfits(forms - gaps, mark) for mark in _NUMBERS if mark in marks}
    mark = min(misfits, key=lambda mark: len(misfits[mark]))
    if misfits[mark]:
        raise misplaced(column, _each(misfits[mark].__contains__, column), "a number")
    dot_may_group |= any(re.fullmatch(r"-?\d{3}", form) for form in forms)
    unsure = {form for form in forms if "," in form or ("." in form and dot_may_group)}
    if unsure and len(marks) > 1 and not any(misfits.values()):
        line, cell = next(column[_each(unsure.__contains__, column)].items())
        raise OptionError(
            f"Line {line} has {cell!r}, whose mark may part decimals or thousands.",
            "Name the decimal mark: {point} or {comma} as the case may be.",
            point=Option("decimal", "."),
            comma=Option("decimal", ","),
        )
    if gaps:
        column = column.mask(_each(gaps.__contains__, column), "nan")
    plain = str.maketrans(mark + "\u2212dD", ".-ee", _OTHER_MARK[mark] + _GROUPING)
    is_whole = all(re.fullmatch(r"[-+]?\d{1,18}", f.translate(plain)) for f in forms)
    return np.array(_translated(column, plain), int if is_whole else float)


def as_arrays(column: Any) -> NDArray:
    """A column of JSON lists, as `write_table` writes stamps."""
    rows: list[NDArray] = []
    for line, cell in column.items():
        try:
            row = np.array(json.loads(cell), float)
            rows.append(row.reshape(rows[0].shape) if rows else row)
        except (ValueError, TypeError, RecursionError) as error:
            expected = "a list of numbers like the others"
            raise misplaced(column, column.index == line, expected) from error
    return np.array(rows)


def are_times(column: NDArray) -> bool:
    """Whether an array of text or objects starts with dates or times."""
    kinds = set(map(kind, np.ma.filled(column[:_N_SAMPLED], "").astype(str).tolist()))
    return kinds - {*GAPS} == {TIME}


def as_times(column: Any) -> NDArray:
    """Dates as datetime64, in UTC if they state a zone; bare times as timedelta64."""
    kinds = _each(kind, column)
    is_gap = np.isin(kinds, [*GAPS])
    text = column[~is_gap].str.replace(r"(:\d\d),(\d)", r"\1.\2", regex=True)
    is_clock = re.fullmatch(_CLOCK, text.iloc[0], re.I)
    readings = [_durations(text)] if is_clock else _dates(text)
    is_bad = min((t.isna() for t in readings), key=np.sum) | (kinds[~is_gap] != TIME)
    if is_bad.any():
        raise misplaced(text, is_bad, "a date or time")
    readings = [times for times in readings if times.notna().all()]
    ordered = [
        t for t in readings if t.is_monotonic_increasing or t.is_monotonic_decreasing
    ]
    first, *others = ordered or readings
    if others and not first.equals(others[0]):
        line, cell = next(text[first != others[0]].items())
        raise OptionError(
            f"Line {line} has {cell!r}, whose day or month may come first.",
            "Write dates as 2024-01-31, or go without them by naming the signal with "
            "{key}.",
            key="NAME",
        )
    known = first.dt.as_unit("us").to_numpy()
    times = np.full(len(column), "NaT", known.dtype)
    times[~is_gap] = known
    return times


def _dates(text: Any) -> list[Any]:
    """One reading, or two if the day or the month may come first."""
    to_datetime = require("pandas").to_datetime

    def parse(text: Any, form: str) -> Any:
        return to_datetime(text, format=form, errors="coerce", utc=True).dt.tz_localize(
            None
        )

    if not (start := re.match(_YEAR_LAST, text.iloc[0])):
        return [parse(text, "mixed")]
    # Told only which comes first, pandas would swap them where the month is impossible.
    days = text.str.replace(_YEAR_LAST + ".*", r"\1 \2 \3", regex=True)
    clocks = parse(text.str.replace(_YEAR_LAST, "1970-01-01", regex=True), "mixed")
    year = "%y" if len(start[3]) == 2 else "%Y"
    orders = ["%d %m"] if "." in start[0] else ["%d %m", "%m %d"]
    since_midnight = clocks - np.datetime64("1970-01-01")
    return [parse(days, f"{order} {year}") + since_midnight for order in orders]


def _durations(text: Any) -> Any:
    """Times of day run on past midnight."""
    pandas = require("pandas")
    if text.str.contains("m", case=False).any():
        times = _dates("1970-01-01 " + text)[0] - pandas.Timestamp(0)
    else:
        has_fractions = text.str.match(r"\d+:\d\d\.").any()  # those are of seconds
        in_full = r"0:\1" if has_fractions else r"\1:00"
        text = text.str.replace(r"^(\d+:[\d.]+)$", in_full, regex=True)
        times = pandas.to_timedelta(text, errors="coerce")
    day = pandas.Timedelta(days=1)
    return (
        times + day * (times.diff() < -day / 2).cumsum() if times.max() < day else times
    )
