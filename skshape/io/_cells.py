"""What a cell of text holds, and a column of them as numbers or times."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from skshape._extras import require
from skshape._validation.errors import Option, OptionError

NUMBER, TIME, ARRAY, MISSING, EMPTY, WORD = "ntam_w"
VALUES = NUMBER + TIME + ARRAY

_GROUPING = "'\u2019\xa0\u2009\u202f"  # marks that can only part thousands
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY = (
    r"(?:\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](?:\d\d){1,2}|\d{4}-\d\d"
    rf"|\d\d?[- ]{_MONTH}[- ](?:\d\d){{1,2}}|{_MONTH}[- ](?:\d\d?,? )?\d{{4}})"
)
_CLOCK = r"\d+:\d\d(?::\d\d(?:,\d+)?)?(?:\.\d+)?(?: ?[ap]m)?"
_ZONE = r"(?: ?(?:z|utc|[-+]\d\d(?::?\d\d)?))?"


def _number(mark: str, groups: str) -> str:
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:[{groups}]\d{{3}})+)"
    digits = rf"(?:{whole}(?:[{mark}]\d*)?|[{mark}]\d+)"
    return rf"[-+\u2212]?(?:{digits}(?:[ed][-+]?\d+)?|inf(?:inity)?)"


_NUMBERS = {
    ".": re.compile(_number(".", "," + _GROUPING), re.I),
    ",": re.compile(_number(",", "." + _GROUPING), re.I),
}
_KINDS = re.compile(
    rf"(?P<n>{_NUMBERS['.'].pattern}|{_NUMBERS[','].pattern})(?<![,])"
    rf"|(?P<t>{_DAY}(?:(?:t|,? +){_CLOCK}{_ZONE})?|{_CLOCK})"
    r"|(?P<m>[-+]?nan|nat|n/?a|<na>|null|none|-{1,3}|#n/?[adv]|#[a-z/\d]+[!?])"
    r"|(?P<a>\[[\[ ]*(?:[-\d]|nan|null|inf)[^,]*,.*\])|(?P<_>)",
    re.I,
)
_DIGITS = str.maketrans("\1" + "0123456789", "0" + "1" * 10)


def forms_of(cells: Sequence[str]) -> list[str]:
    """The cells with 1 for each digit but a leading 0. A column has few such forms."""
    text = "\0".join(["", *cells]).replace("\x000", "\0\1").replace("-0", "-\1")
    return text.translate(_DIGITS).split("\0")[1:]


def kinds(cells: Sequence[str]) -> str:
    """A letter for each cell."""
    return "".join(map(_kind, forms_of(cells)))


@lru_cache(4096)
def _kind(form: str) -> str:
    match = _KINDS.fullmatch(form)
    return str(match.lastgroup) if match else WORD


class Cells(NamedTuple):
    """A column of text."""

    cells: Sequence[str]
    lines: Sequence[int]
    forms: Counter[str]

    @classmethod
    def of(cls, cells: Sequence[str], lines: Sequence[int]) -> "Cells":
        return cls(cells, lines, Counter(forms_of(cells)))

    def kind(self) -> str:
        """That of most cells that hold something."""
        counts = dict.fromkeys(WORD + VALUES + MISSING + EMPTY, 0)
        for form, count in self.forms.items():
            counts[_kind(form)] += count
        kind = max(VALUES + WORD, key=counts.__getitem__)
        return kind if counts[kind] else WORD

    def decimal_marks(self) -> set[str]:
        """Those with which all of its numbers make sense."""
        forms = [form for form in self.forms if _kind(form) == NUMBER]
        return {mark for mark in ".," if not _misfits(forms, mark)}

    def first(self, forms: set[str]) -> tuple[int, str]:
        """The line and the text of the first cell that has one of these forms."""
        i = next(i for i, form in enumerate(forms_of(self.cells)) if form in forms)
        return self.lines[i], self.cells[i]


def _misfits(forms: Sequence[str], mark: str) -> set[str]:
    """Beside 1.5, the cell 2,500 is more likely a slip than thousands."""
    other, has_fractions = ".,".replace(mark, ""), any(mark in form for form in forms)
    return {
        form
        for form in forms
        if not _NUMBERS[mark].fullmatch(form)
        or (has_fractions and other in form and mark not in form)
    }


def as_numbers(column: Cells, marks: set[str], doubts_points: bool) -> NDArray:
    """The column, read with the one of the decimal `marks` that suits it.

    Where both do, 1,234 is ambiguous. So is 1.234 beside 987, or if `doubts_points`.
    """
    cells, forms = column.cells, set(column.forms)
    gaps = {form for form in forms if _kind(form) in MISSING + EMPTY}
    misfits = {mark: _misfits(list(forms - gaps), mark) for mark in sorted(marks)[::-1]}
    mark = min(misfits, key=lambda mark: len(misfits[mark]))
    if misfits[mark]:
        raise misplaced(*column.first(misfits[mark]), "a number")
    doubts_points |= any(re.fullmatch(r"-?\d{3}", form) for form in forms)
    unsure = {form for form in forms if "," in form or ("." in form and doubts_points)}
    if unsure and len(marks) > 1 and not any(misfits.values()):
        line, cell = column.first(unsure)
        raise OptionError(
            f"Line {line} has {cell!r}, whose mark may part decimals or thousands.",
            "Name the decimal mark: {point} or {comma} as the case may be.",
            point=Option("decimal", "."),
            comma=Option("decimal", ","),
        )
    plain = str.maketrans(mark + "\u2212dD", ".-ee", ".,".replace(mark, "") + _GROUPING)
    if gaps:
        cells = [
            "nan" if f in gaps else c
            for c, f in zip(cells, forms_of(cells), strict=True)
        ]
    cells = "\0".join(cells).translate(plain).split("\0")
    is_whole = all(re.fullmatch(r"[-+]?\d{1,18}", f.translate(plain)) for f in forms)
    return np.array(list(map(int if is_whole else float, cells)))


def misplaced(line: int, cell: str, expected: str) -> ValueError:
    """The error for a cell that spoils its column."""
    return OptionError(
        f"Line {line} has {cell[:40]!r} where {expected} should be.",
        "Mend or remove it, or write nan for a missing sample. If it is above the "
        "table, pass {skip_rows}.",
        skip_rows=line,
    )


def as_arrays(cells: Sequence[str], lines: Sequence[int]) -> NDArray:
    """A column of JSON lists, as `write_table` writes stamps."""
    rows: list[NDArray] = []
    for line, cell in zip(lines, cells, strict=True):
        try:
            row = np.array(json.loads(cell), float)
            rows.append(row.reshape(rows[0].shape) if rows else row)
        except (ValueError, TypeError, RecursionError) as error:
            raise misplaced(line, cell, "a list of numbers like the others") from error
    return np.array(rows)


def are_times(column: NDArray) -> bool:
    """Whether a column of text or objects starts with dates or times."""
    found = kinds(np.ma.filled(column[:20], "").astype(str).tolist())
    return TIME in found and not found.strip(TIME + EMPTY + MISSING)


def as_times(cells: Sequence[str], lines: Sequence[int]) -> NDArray:
    """Dates as datetime64, in UTC if they state a zone; bare times as timedelta64."""
    pandas = require("pandas")
    text, found = pandas.Series(cells), np.array(list(kinds(cells)))
    text = text[~np.isin(found, [MISSING, EMPTY])]
    text = text.str.replace(r"(:\d\d),(\d)", r"\1.\2", regex=True)
    is_clock = bool(re.fullmatch(_CLOCK, text.iloc[0], re.I))
    readings = [_durations(text)] if is_clock else _dates(text)
    is_bad = min((times.isna() for times in readings), key=sum)
    is_bad |= found[~np.isin(found, [MISSING, EMPTY])] != TIME
    if is_bad.any():
        raise misplaced(lines[is_bad.idxmax()], text[is_bad.idxmax()], "a date or time")
    readings = [times for times in readings if times.notna().all()]
    ordered = [
        t for t in readings if t.is_monotonic_increasing or t.is_monotonic_decreasing
    ]
    first, *others = ordered or readings
    if others and not first.equals(others[0]):
        i = (first != others[0]).idxmax()
        raise OptionError(
            f"Line {lines[i]} has {text[i]!r}, whose day or month may come first.",
            "Write dates as 2024-01-31, or go without them by naming the signal with "
            "{key}.",
            key="NAME",
        )
    return first.dt.as_unit("us").reindex(range(len(cells))).to_numpy()


def _dates(text: Any) -> list[Any]:
    """One reading, or two if the day or the month may come first."""
    pandas, spellings = require("pandas"), [text]
    pattern = r"^(\d\d?)[-/.](\d\d?)[-/.](\d+)"
    if match := re.match(pattern, text.iloc[0]):
        orders = [r"\3-\2-\1"] + [r"\3-\1-\2"] * ("." not in match[0])
        spellings = [text.str.replace(pattern, order, regex=True) for order in orders]
        # Two-digit years, as POSIX reads them.
        for century, years in [("19", r"^(69|[7-9]\d)-"), ("20", r"^(\d\d)-")]:
            spellings = [
                s.str.replace(years, century + r"\1-", regex=True) for s in spellings
            ]
    options = {"format": "mixed", "errors": "coerce", "utc": True}
    readings = [
        pandas.to_datetime(s, **options).dt.tz_localize(None) for s in spellings
    ]
    if match:  # pandas would take an impossible month for the day
        months = [
            s.str.split("-").str[1].str.fullmatch(r"0?\d|1[012]") for s in spellings
        ]
        readings = [r.where(m.eq(True)) for r, m in zip(readings, months, strict=True)]
    return readings


def _durations(text: Any) -> Any:
    """Times of day run on past midnight."""
    pandas = require("pandas")
    if text.str.contains("m", case=False).any():
        times = _dates("1970-01-01 " + text)[0] - pandas.Timestamp(0)
    else:
        text = text.str.replace(r"^(\d+:\d\d)$", r"\1:00", regex=True)
        text = text.str.replace(r"^(\d+:\d\d\.)", r"0:\1", regex=True)
        times = pandas.to_timedelta(text, errors="coerce")
    day = pandas.Timedelta(days=1)
    return times + day * (times.diff() < -day / 2).cumsum() * int(times.max() < day)
