"""Finding the block of numbers and its header, among a title, units and a footer.

The commonest pattern of values marks the rows of data, and the rest is told from where
it stands. What could be data is read, refused with its line, or left out with a
warning.
"""

import re
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from skshape.io._cells import EMPTY, GAPS, NUMBER, VALUES, WORD, kind

_HEADER_ROWS = 3  # names, units and a remark
_SUMMARY = re.compile(r"((grand )?totals?|sum|mean|average|median|sd):?", re.I)
_SPOILT = re.compile(
    r"[<>] ?(\d.*|lo[dq])|-?\d[\d.,]*[a-z*?]|over(flow|load)?|ovf|err", re.I
)
UNIT = re.compile(
    r"[(\[].*[)\]]|([GMkcmµμunp]?([smgVAWKCN]|Hz|eV|Pa|Jy|AU|Da)|sec|min|h|d|days?"
    r"|counts?|cps|ADU|a\.? ?u\.?|arb.*|units?|mag|ppm|deg|°\w?|Å|%|-|1)([/^⁻-].*)?|"
)


class Row(NamedTuple):
    """A line that holds something."""

    line: int
    cells: list[str]
    kinds: str  # a letter for each cell
    is_comment: bool
    n_lines: int = 1  # itself, and the like lines after it that it stands for

    @classmethod
    def of(cls, line: int, cells: Iterable[str], is_comment: bool = False) -> "Row":
        cells = [cell.strip() for cell in cells] or [""]
        return cls(line, cells, "".join(map(kind, cells)), is_comment)


class Block(NamedTuple):
    """One table."""

    above: list[Row]
    headers: list[Sequence[str]]  # those of `above` that span the table, nearest first
    body: list[Row]
    comments: list[Row]  # among those rows


class Fit(NamedTuple):
    """How a row agrees with the pattern, in the columns where that has values."""

    is_full: bool  # it has each value
    is_data: bool  # it has some, or says that they are missing, and nothing else
    has_value: bool
    has_first_value: bool


def line_numbers(rows: Sequence[Row]) -> NDArray:
    """Those of all the lines that the rows stand for."""
    firsts, counts = np.array([(row.line, row.n_lines) for row in rows]).T
    return np.arange(counts.sum()) + (firsts + counts - counts.cumsum()).repeat(counts)


def tally(rows: Iterable[Row], key: Callable[[Row], Any]) -> Counter:
    """How many lines have each key."""
    counts: Counter = Counter()
    for row in rows:
        counts[key(row)] += row.n_lines
    return counts


def find_blocks(rows: list[Row], may_have_numbers_as_names: bool) -> list[Block]:
    """The tables in the rows."""
    pattern = _commonest_pattern(rows)
    if not pattern:
        return []
    full = (r for r in rows if not r.is_comment and _fit(r.kinds, pattern).is_full)
    if any(len(row.kinds.strip(EMPTY)) > 1 for row in full):
        # Only in a single column can an empty row be a missing sample.
        rows = [row for row in rows if row.kinds.strip(EMPTY)]
    blocks = []
    for section in _sections(rows, pattern):
        plain = [row for row in section if not row.is_comment]
        start = (
            _after_numbers_as_names(plain, pattern) if may_have_numbers_as_names else 0
        )
        body = _body(plain[start:], pattern)
        above = [row for row in section if row.line < body[0].line]
        comments = [
            r for r in section if r.is_comment and body[0].line < r.line < body[-1].line
        ]
        headers = _headers(above[-_HEADER_ROWS:], pattern)
        blocks.append(Block(above, headers, body, comments))
    return blocks


def _commonest_pattern(rows: list[Row]) -> str:
    """The kinds of a row of data, with WORD wherever it has no value."""
    weights: Counter[str] = Counter()
    plain = (row for row in rows if not row.is_comment)
    for kinds, count in tally(plain, lambda row: row.kinds).items():
        pattern = re.sub(f"[^{VALUES}]", WORD, kinds).rstrip(WORD)
        if n_values := len(pattern) - pattern.count(WORD):
            # Words count against it, as a title may be a long list of settings.
            weights[pattern] += count * n_values**2 / len(pattern)  # type: ignore[assignment]
    return max(weights, key=weights.__getitem__, default="")


@lru_cache(4096)
def _fit(kinds: str, pattern: str) -> Fit:
    pairs = zip(kinds.ljust(len(pattern), EMPTY), pattern, strict=False)
    found, wanted = zip(*(pair for pair in pairs if pair[1] != WORD), strict=True)
    agrees = [a == b for a, b in zip(found, wanted, strict=True)]
    is_sound = all(ok or a in GAPS for ok, a in zip(agrees, found, strict=True))
    return Fit(all(agrees), is_sound and {*found} != {EMPTY}, any(agrees), agrees[0])


def _sections(rows: list[Row], pattern: str) -> list[list[Row]]:
    """A header between rows of data starts another table.

    One with a single row is left out as a title or a footer, if another has more.
    """
    full = [
        i
        for i, row in enumerate(rows)
        if not row.is_comment and _fit(row.kinds, pattern).is_full
    ]
    n_values = len(pattern) - pattern.count(WORD)
    cuts, full_rows = [0], [[full[0]]]
    for before, after in pairwise(full):
        text = [
            i
            for i in range(before + 1, after)
            if not rows[i].is_comment and not _fit(rows[i].kinds, pattern).has_value
        ]
        if n_values > 1 and any(rows[i].kinds.count(WORD) >= n_values for i in text):
            cuts.append(text[0])
            full_rows.append([])
        full_rows[-1].append(after)
    sections, most = [], max(map(len, full_rows))
    for (start, stop), own in zip(pairwise([*cuts, len(rows)]), full_rows, strict=True):
        if len(own) == 1 < most:
            _warn_left_out(rows[own[0]], "a title or footer")
        else:
            sections.append(rows[start:stop])
    return sections


def _body(rows: list[Row], pattern: str) -> list[Row]:
    """From the first full row to the last, and the spoilt ones that adjoin those."""
    fits = [_fit(row.kinds, pattern) for row in rows]

    def stands_apart(i: int, neighbour: int) -> bool:
        """Whether a line parts this row from the data, which it is not like."""
        is_unlike = not fits[i].is_data or len(rows[i].kinds) < len(pattern)
        return is_unlike and abs(rows[i].line - rows[neighbour].line) > 1

    full = [i for i, fit in enumerate(fits) if fit.is_full]
    start, stop = full[0], full[-1] + 1
    while (
        start > 0
        and not stands_apart(start - 1, start)
        and (
            _is_early_data(rows[start - 1], pattern)
            or (start > 1 and len(pattern) == 1 and _is_spoilt(rows[start - 1]))
        )
    ):
        start -= 1
    for i in range(stop, len(rows)):
        is_like = fits[i].is_data or fits[i].has_first_value or _is_spoilt(rows[i])
        if is_like and not stands_apart(i, i - 1):
            stop = i + 1
        elif rows[i].kinds.strip(EMPTY):
            break
    while _is_summary(rows[stop - 1]) and not _is_summary(rows[start]):
        stop -= 1

    first, below = rows[start], rows[start + 1 : stop]
    if below and _is_pandas_header(first, below, is_first=start == 0):
        start += 1
    elif start > 0 and fits[start - 1].has_value:
        is_title = rows[start - 1].kinds[0] == WORD and stands_apart(start - 1, start)
        if not is_title:
            _warn_left_out(rows[start - 1], "a title or header")
    if footer := [rows[i] for i in range(stop, len(rows)) if fits[i].has_value]:
        _warn_left_out(footer[0], "the start of a footer")
    return rows[start:stop]


def _is_spoilt(row: Row) -> bool:
    """Whether it is a lone cell such as instruments write in place of a number."""
    return len(row.cells) == 1 and bool(_SPOILT.fullmatch(row.cells[0]))


def _is_summary(row: Row) -> bool:
    return any(map(_SUMMARY.fullmatch, row.cells[:2]))


def _is_early_data(row: Row, pattern: str) -> bool:
    """Whether a row just above the data is one of them, with gaps or spoilt."""
    fit, text = _fit(row.kinds, pattern), "".join(row.cells)
    if not text:
        return True
    if len(row.kinds) < len(pattern) or not re.search(r"\w", text):
        return False
    if fit.is_data or (len(pattern) == 1 and re.fullmatch(r"[\W\d]+", text)):
        return True
    words = (c for c, k in zip(row.cells, row.kinds, strict=True) if k == WORD)
    has_digits = any(re.search(r"(?<![\w.])\d", word) for word in words)
    return fit.has_first_value or (fit.has_value and has_digits)


def _is_pandas_header(row: Row, below: list[Row], is_first: bool) -> bool:
    """It numbers the columns that have no names, and has no cell over an index."""
    corner, *names = row.cells
    if not corner and names:
        is_over_index = is_first and all(names) and all(r.cells[0] for r in below)
        return is_over_index or _counts(names)
    if _counts(row.cells) and all("." in c for r in below for c in r.cells if c):
        _warn_left_out(row, "a header")
        return True
    return False


def _counts(cells: list[str]) -> bool:
    return cells == list(map(str, range(len(cells))))


def _after_numbers_as_names(rows: list[Row], pattern: str) -> int:
    """The index after a header of numbers, which rise or fall; 0 if there is none."""
    least = pattern.count(NUMBER) / 2
    k, row = next((k, r) for k, r in enumerate(rows) if r.kinds.count(NUMBER) >= least)
    numbers = [cell.replace(",", ".") for cell in row.cells if kind(cell) == NUMBER]
    try:
        steps = np.diff(np.array(numbers, float))
    except ValueError:  # marks between thousands, which no name has
        return 0
    is_header = k + 1 < len(rows) and ((steps > 0).all() or (steps < 0).all())
    return k + 1 if is_header else 0


def _headers(above: list[Row], pattern: str) -> list[Sequence[str]]:
    headers: list[Sequence[str]] = []
    for row in above[::-1]:
        width = len(row.kinds.rstrip(EMPTY))
        is_rule = not re.search(r"[\w%°]", "".join(row.cells))
        is_title = 2 * width <= len(pattern) and not UNIT.fullmatch(row.cells[0])
        is_setting = row is not above[-1] and NUMBER in row.kinds
        if row.is_comment and any(not r.is_comment for r in above):
            is_setting |= any(re.search(r"(^| )-?\d", cell) for cell in row.cells)
        if len(row.cells) >= len(pattern) and not (is_rule or is_title or is_setting):
            headers.append(row.cells)
    return headers


def _warn_left_out(row: Row, role: str) -> None:
    text = " ".join(row.cells).strip()[:40]
    message = f"Line {row.line}, {text!r}, is taken for {role} and not for data."
    warnings.warn(message, stacklevel=1)
