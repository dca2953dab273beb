"""Finding the table in rows of cells, among a title, a header, units and a footer.

The commonest pattern of values marks the rows of data, and the rest is told from where
it stands. What could be data is read, refused with its line, or left out with a
warning.
"""

import re
import warnings
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from itertools import chain, pairwise
from typing import Any, NamedTuple

import numpy as np

from skshape._validation.errors import OptionError
from skshape.io._cells import EMPTY, MISSING, NUMBER, VALUES, WORD, Cells
from skshape.io._columns import UNIT, Style, as_entry, named_entries
from skshape.io._contents import Entries

_HEADER_ROWS = 3  # names, units and a remark
_SUMMARY = re.compile(r"(?:(?:grand )?totals?|sum|mean|average|median|sd):?", re.I)


class Row(NamedTuple):
    """A line that holds something, with the `_cells.kinds` of its cells.

    For speed, it may stand for `n_lines` lines of the same kinds, whose cells follow
    one another. Single rows like them stand above and below it.
    """

    line: int
    cells: Sequence[str]
    kinds: str
    is_comment: bool = False
    n_lines: int = 1


class Fit(NamedTuple):
    """How a row agrees with the pattern of the data."""

    is_full: bool  # it has each value
    is_data: bool  # it has some, or says that they are missing, and nothing else
    has_value: bool
    starts_well: bool


def tables(rows: list[Row], style: Style) -> list[Entries]:
    """The columns of each table in the rows."""
    counts = _counted(row for row in rows if not row.is_comment)
    weights: dict[str, float] = defaultdict(float)
    for kinds, count in counts.items():
        pattern = re.sub(f"[^{VALUES}]", WORD, kinds).rstrip(WORD)
        if n_values := len(pattern) - pattern.count(WORD):
            # Words count against it, as a title may be a long list of settings.
            weights[pattern] += count * n_values**2 / len(pattern)
    if not weights:
        return []
    pattern = max(weights, key=weights.__getitem__)
    fits = {kinds: _fit(kinds, pattern) for kinds in counts}
    return [
        _table(section, pattern, fits, style)
        for section in _sections(rows, pattern, fits)
    ]


def _counted(rows: Iterable[Row], by: Callable[[str], Any] = str) -> Counter[Any]:
    """The number of lines that have each value of ``by(kinds)``."""
    counts: Counter[Any] = Counter()
    for row in rows:
        counts[by(row.kinds)] += row.n_lines
    return counts


def _lines(rows: Iterable[Row]) -> list[int]:
    return [*chain.from_iterable(range(r.line, r.line + r.n_lines) for r in rows)]


def _fit(kinds: str, pattern: str) -> Fit:
    pairs = zip(kinds.ljust(len(pattern), EMPTY), pattern, strict=False)
    found = "".join("=" if a == b else a for a, b in pairs if b != WORD)
    is_data = not found.strip("=" + MISSING + EMPTY) and bool(found.strip(EMPTY))
    return Fit(not found.strip("="), is_data, "=" in found, found[0] == "=")


def _sections(rows: list[Row], pattern: str, fits: dict[str, Fit]) -> list[list[Row]]:
    """A header between rows of data starts another table."""
    full = [i for i, r in enumerate(rows) if not r.is_comment and fits[r.kinds].is_full]
    n_values = len(pattern) - pattern.count(WORD)
    cuts, firsts = [0], [0]
    for k, (before, after) in enumerate(pairwise(full), 1):
        between = [i for i in range(before + 1, after) if not rows[i].is_comment]
        text = [i for i in between if not fits[rows[i].kinds].has_value]
        if n_values > 1 and any(rows[i].kinds.count(WORD) >= n_values for i in text):
            cuts.append(text[0])
            firsts.append(k)
    sections = [rows[a:b] for a, b in pairwise([*cuts, len(rows)])]
    sizes = np.diff([*firsts, len(full)])
    for i in np.flatnonzero((sizes == 1) & (sizes.max() > 1))[::-1]:
        _left_out(rows[full[firsts[i]]], "a title or footer")
        del sections[i]
    return sections


def _left_out(row: Row, role: str) -> None:
    text = " ".join(row.cells).strip()[:40]
    message = f"Line {row.line}, {text!r}, is taken for {role} and not for data."
    warnings.warn(message, stacklevel=1)


def _table(
    rows: list[Row], pattern: str, fits: dict[str, Fit], style: Style
) -> Entries:
    filled = {len(kinds.strip(EMPTY)) for kinds, fit in fits.items() if fit.is_full}
    is_single = filled == {1}
    rows = [row for row in rows if is_single or row.kinds.strip(EMPTY)]
    plain = [row for row in rows if not row.is_comment]
    start = _end_of_header_of_numbers(plain, pattern) if style.in_rows else 0
    above, body = _split(plain[start:], pattern, fits)
    above += plain[:start]
    above += [row for row in rows if row.is_comment and row.line < body[0].line]
    above.sort()
    headers = _headers(above[-_HEADER_ROWS:], pattern)
    if style.has_spaces:
        _check_no_cell_is_lost(body)
        widths = _counted(body, len)  # a name may have spaces in it
        headers = [header for header in headers if len(header) <= max(widths)]
    if is_single:
        _check_no_line_is_empty(_lines(r for r in rows if body[0] <= r <= body[-1]))
    if style.has_commas:
        _check_widths(body, [row for row in above if not row.is_comment][-1:], pattern)

    if (
        style.may_run_along_rows
        and len(body) <= (1 if headers else 2)
        and len(pattern) > 2 * len(body)
    ):
        return _along_rows(body, style)
    lines = _lines(body)
    cells: list[list[str]] = [[] for _ in range(max(_counted(body, len)))]
    for row in body:
        width = len(row.kinds)
        for i, column in enumerate(cells):
            column += row.cells[i::width] if i < width else [""] * row.n_lines
    return named_entries([Cells.of(column, lines) for column in cells], headers, style)


def _end_of_header_of_numbers(rows: list[Row], pattern: str) -> int:
    """The index after it; 0 if there is none. Its numbers rise or fall throughout."""
    first = next(
        k
        for k, row in enumerate(rows)
        if 2 * row.kinds.count(NUMBER) >= pattern.count(NUMBER)
    )
    row = rows[first]
    numbers = [
        c for c, kind in zip(row.cells, row.kinds, strict=False) if kind == NUMBER
    ]
    try:
        steps = np.diff([float(number.replace(",", ".")) for number in numbers])
    except ValueError:  # marks between thousands, which no name has
        return 0
    is_header = first + 1 < len(rows) and ((steps > 0).all() or (steps < 0).all())
    return first + 1 if is_header else 0


def _split(
    rows: list[Row], pattern: str, fits: dict[str, Fit]
) -> tuple[list[Row], list[Row]]:
    """The rows above the data, and those of the data, spoilt or not."""

    def stands_apart(i: int, neighbour: int) -> bool:
        """Whether a line parts this row from the data, which it is not like."""
        is_unlike = not fits[rows[i].kinds].is_data or len(rows[i].kinds) < len(pattern)
        return is_unlike and abs(rows[i].line - rows[neighbour].line) > 1

    full = [i for i, row in enumerate(rows) if fits[row.kinds].is_full]
    start, stop = full[0], full[-1] + 1
    while start and not stands_apart(start - 1, start):
        if not _is_early_data(rows[start - 1], pattern, fits):
            break
        start -= 1
    for i, row in enumerate(rows[stop:], stop):
        fit = fits[row.kinds]
        if (fit.is_data or fit.starts_well) and not stands_apart(i, i - 1):
            stop = i + 1
        elif row.kinds.strip(EMPTY):
            break
    while _is_summary(rows[stop - 1]) and not _is_summary(rows[start]):
        stop -= 1

    if start + 1 < stop and _is_numbering(rows[start], rows[start + 1 : stop]):
        start += 1
    elif start and fits[(row := rows[start - 1]).kinds].has_value:
        is_title = row.kinds[0] == WORD and stands_apart(start - 1, start)
        if not is_title:
            _left_out(row, "a title or header")
    for row in [row for row in rows[stop:] if fits[row.kinds].has_value][:1]:
        _left_out(row, "the start of a footer")
    return rows[:start], rows[start:stop]


def _is_summary(row: Row) -> bool:
    return row.n_lines == 1 and any(map(_SUMMARY.fullmatch, row.cells[:2]))


def _is_early_data(row: Row, pattern: str, fits: dict[str, Fit]) -> bool:
    """Whether a row just above the data is one of them, with gaps or spoilt."""
    fit = fits[row.kinds]
    if not row.kinds.strip(EMPTY):  # such rows are kept only in a single column
        return True
    text = "".join(row.cells)
    if len(row.kinds) < len(pattern) or not re.search(r"\w", text):
        return False
    if fit.is_data or (len(pattern) == 1 and re.fullmatch(r"[\W\d]+", text)):
        return True
    words = (c for c, k in zip(row.cells, row.kinds, strict=True) if k == WORD)
    has_digits = any(re.search(r"(?<![\w.])\d", word) for word in words)
    return fit.starts_well or (fit.has_value and has_digits)


def _is_numbering(row: Row, below: list[Row]) -> bool:
    """Whether the row is 0, 1, ..., as pandas heads columns that have no names."""
    has_index = row.cells[0] == ""
    names = list(row.cells[has_index:])
    if names != list(map(str, range(len(names)))):
        return False
    if has_index:
        return bool(names)
    if is_header := all("." in cell for r in below for cell in r.cells if cell):
        _left_out(row, "a header")
    return is_header


def _headers(above: list[Row], pattern: str) -> list[Sequence[str]]:
    """The rows that span the table, nearest first."""
    headers: list[Sequence[str]] = []
    for row in above[::-1]:
        width = len(row.kinds.rstrip(EMPTY))
        is_rule = not re.search(r"[\w%°]", "".join(row.cells))
        is_title = 2 * width <= len(pattern) and not UNIT.fullmatch(row.cells[0])
        is_title |= row is not above[-1] and NUMBER in row.kinds  # a setting
        if len(row.cells) >= len(pattern) and not is_rule and not is_title:
            headers.append(row.cells)
    return headers


def _check_no_line_is_empty(lines: list[int]) -> None:
    """In a single column, an empty cell and an empty line look the same."""
    gaps = np.diff(lines)
    for i in np.flatnonzero(gaps > gaps.min(initial=2))[:1]:
        raise ValueError(
            f"Line {lines[i] + 1} is empty, and may be a missing sample. Write nan "
            "there if it is, and else remove it."
        )


def _check_no_cell_is_lost(body: list[Row]) -> None:
    """Between spaces, an empty cell leaves no mark, and the next takes its place."""
    leading = cache(lambda kinds: len(re.sub(f"(?<=[^{WORD}]){WORD}.*", "", kinds)))
    usual = _counted(body, leading).most_common(1)[0][0]
    for row in body:
        count = leading(row.kinds)
        if count > usual or len(row.kinds) < usual * (usual > 2):
            raise ValueError(
                f"Line {row.line} has {count} cells, where most have {usual}. Write "
                "nan for an empty cell, and numbers without spaces."
            )


def _check_widths(body: list[Row], header: list[Row], pattern: str) -> None:
    """A comma within a number, if it is not quoted, shifts the cells after it."""
    widths = _counted(body, len)
    width = widths.most_common(1)[0][0]
    if header and len(header[0].cells) > 1:
        width = len(header[0].cells)
    for row in body if max(widths) > width else []:
        if NUMBER in row.kinds[width:]:
            raise OptionError(
                f"Line {row.line} has {len(row.cells)} cells, where the table has "
                f"{width}.",
                "Put numbers with a comma in quotes, or pass over a title with "
                "{skip_rows}.",
                skip_rows=body[0].line - 1,
            )


def _along_rows(body: list[Row], style: Style) -> Entries:
    """A signal saved as a row, perhaps with its coordinate in another."""
    start = min(len(row.kinds) - len(row.kinds.lstrip(WORD + EMPTY)) for row in body)
    stop = max(len(row.kinds.rstrip(EMPTY)) for row in body)
    cells = [[*row.cells, *[""] * stop][start:stop] for row in body]
    entries = {}
    for i, (row, values) in enumerate(zip(body, cells, strict=True)):
        column = Cells.of(values, [row.line] * len(values))
        entry = as_entry(column, set(style.decimal or ".,"), style)
        name = "".join(row.cells[:start][-1:])
        entries[name if name and name not in entries else str(i)] = entry
    return entries
