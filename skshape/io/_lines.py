"""From bytes to lines of text, and from those to rows of cells."""

import csv
import re
from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np

from skshape._extras import require
from skshape._validation.errors import OptionError
from skshape.io import _doubts
from skshape.io._cells import NUMBER, VALUES, WORD, kind
from skshape.io._columns import TextOptions
from skshape.io._grid import Block, Row, find_blocks
from skshape.io._outline import Lines

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # the first that fits: any text is cp1252
SPACES, ONE_COLUMN = r"\s+", "\0"
_SIGNS = ["\t", ";", "|", ","]  # rarest in a cell first
_FAIR_SHARE = 0.25  # of the characters that the best separator covers
_N_SAMPLED, _LONGEST_SAMPLED = 100, 1000  # lines, and characters of each
# Neither a spreadsheet's error, such as #DIV/0!, nor the name of a column of percents.
_COMMENT = re.compile(r"\s*(#(?!N/A|N/?[DV]\b|[A-Z/\d]+[!?])|%(?=[ %])|//)[#% ]*")
_REMARK = re.compile(r'(?<=\d)[ \t]+# [^"]*$')
# Between spaces: quoted text, a name with its unit, or anything else.
_WORD = re.compile(r'"([^"]*)"|([^ \t]*[^\W\d] [(\[][^)\]]*[)\]]|[^ \t]+)')
_RUN_TOGETHER = re.compile(r"(?=.*\d[,;| \t])[-+\d.,:;|eE \t]+")


def encoding_of(raw: bytes) -> str:
    matches = require("charset_normalizer").from_bytes(
        raw, cp_isolation=_ENCODINGS, threshold=float("inf"), preemptive_behaviour=False
    )
    if not matches:
        raise OptionError(
            "The file is not text in UTF-8, UTF-16 or Windows-1252, and its extension "
            "is not that of another format that skshape reads.",
            "If it is text, name its encoding, as in {encoding}.",
            encoding="shift-jis",
        )
    return min((match.encoding for match in matches), key=_ENCODINGS.index)


def checked_blocks(lines: Lines, given: TextOptions) -> tuple[list[Block], str]:
    """The tables in the lines, checked; and their separator."""
    stated = re.fullmatch(r'"?sep=(.)"?\W*', lines.line(0), re.I)  # as Excel reads
    first = min(max(given.skip_rows, 1 if stated else 0), lines.length)
    sample = [*map(lines.line, lines.sample(first))]
    sep = given.sep or (stated[1] if stated else _find_separator(sample, given.decimal))
    sep = {r"\t": "\t", " ": SPACES}.get(sep, sep)
    shown = lines.outline(first, partial(_pattern, sep=sep)).tolist()
    counts = dict(zip(shown, np.diff(shown, append=lines.length).tolist(), strict=True))
    rows = _as_rows(((k + 1, lines.line(k)) for k in shown), sep)
    blocks = find_blocks(
        [row._replace(n_lines=counts[row.line - 1]) for row in rows], given.in_rows
    )
    for block in blocks:
        _doubts.check_single_column(block)
        if sep == ",":
            _doubts.check_no_cell_is_split(block)
        width = max(len(row.cells) for row in block.body)
        if sep == "\t":  # after a #, it may end the first name or only indent it
            block.headers[:] = [
                names[1:] if len(names) > width and not names[0] else names
                for names in block.headers
            ]
        if sep == SPACES:  # a name may have spaces in it
            _doubts.check_no_cell_is_lost(block)
            block.headers[:] = [names for names in block.headers if len(names) <= width]
    return blocks, sep


def _pattern(line: str, sep: str) -> str:
    """The kinds of its cells, if it has values and pandas would split it as we do."""
    is_odd = line.count('"') % 2 or (sep == SPACES and re.search(r" [(\[]", line))
    if is_odd or _COMMENT.match(line) or _REMARK.search(line):
        return ""
    kinds = Row.of(0, _split(line, sep)).kinds
    return "" if set(kinds).isdisjoint(VALUES) else kinds


def dot_may_group(sep: str, given: TextOptions) -> bool:
    """Where semicolons part the cells, a dot often groups thousands."""
    return sep == ";" and not given.sep


def _find_separator(lines: list[str], decimal: str | None) -> str:
    """Each is scored by the characters that it turns into values.

    A remark may have numbers between spaces too. So, of those with a fair share of the
    best score, a sign that gives each column a name goes first, and then one that
    leaves no numbers run together.
    """
    lines = [line for line in lines if line.strip() and not _COMMENT.match(line)]
    sample = [
        line[:_LONGEST_SAMPLED] for line in lines[:: len(lines) // _N_SAMPLED + 1]
    ]
    covered, is_clean = {}, {}
    for sep in [*_SIGNS, SPACES, ONE_COLUMN]:
        rows = [Row.of(0, _split(line, sep)) for line in sample]
        parted = [row for row in rows if len(row.cells) > 1 or sep == ONE_COLUMN]
        covered[sep] = sum(len(c) for r in parted for c in r.cells if kind(c) in VALUES)
        words = (cell for row in rows for cell in row.cells if kind(cell) == WORD)
        is_clean[sep] = not any(map(_RUN_TOGETHER.fullmatch, words))
    fair = [
        sep for sep in covered if covered[sep] >= _FAIR_SHARE * max(covered.values())
    ]
    signs = [sep for sep in _SIGNS if sep in fair]
    clean = [sep for sep in signs if is_clean[sep]]
    named = [
        sep
        for sep in signs
        if _has_header(lines, sep) and (is_clean[sep] or covered[sep] > covered[SPACES])
    ]
    sep = max(named or clean or fair, key=covered.__getitem__)
    may_be_decimals = sep == "," and ONE_COLUMN in fair
    if may_be_decimals and (decimal == "," or _is_one_column(lines)):
        return ONE_COLUMN
    return sep


def _has_header(lines: list[str], sep: str) -> bool:
    """Whether the first line has only names, and as many as the next has cells."""
    rows = [Row.of(0, _split(line, sep)) for line in lines[:2]]
    width = len(rows[-1].cells) if rows else 0
    return len(rows) == 2 and width > 1 and rows[0].kinds == WORD * width


def _is_one_column(lines: list[str]) -> bool:
    """Whether lines such as 1,5 stand under one name, and neither half is in order."""
    lines = [line.strip() for line in lines]
    start = next((i for i, line in enumerate(lines) if kind(line) == NUMBER), 0)
    if start == 0 or Row.of(0, _split(lines[start - 1], ",")).kinds != WORD:
        return False
    pairs = re.findall(r"^(-?\d+(?:\.\d+)?),(\d+(?:\.\d+)?)$", "\n".join(lines), re.M)
    steps = np.sign(np.diff(np.array(pairs, float).reshape(-1, 2), axis=0))
    return len(steps) < 1 or abs(steps.mean(axis=0)).max() < 1


def _split(line: str, sep: str) -> list[str]:
    if sep == SPACES:
        return [quoted or plain for quoted, plain in _WORD.findall(line)]
    if len(sep) > 1 or '"' not in line:
        return line.split(sep)
    return next(csv.reader([line], delimiter=sep, skipinitialspace=True))


def _as_rows(numbered: Iterable[tuple[int, str]], sep: str) -> Iterator[Row]:
    """Those of the numbered lines that hold something."""
    numbered = iter(numbered)
    for number, line in numbered:
        if comment := _COMMENT.match(line):
            yield Row.of(number, _split(line[comment.end() :], sep), is_comment=True)
        elif '"' in line and len(sep) == 1:
            source = _quoted_lines(number, line, numbered, sep)
            try:
                cells = next(csv.reader(source, delimiter=sep, skipinitialspace=True))
            except csv.Error as error:
                raise ValueError(f"Line {number} cannot be read: {error}.") from error
            yield Row.of(number, cells)
        elif line.strip():
            yield Row.of(number, _split(_REMARK.sub("", line), sep))


def _quoted_lines(
    number: int, line: str, below: Iterator[tuple[int, str]], sep: str
) -> Iterator[str]:
    """A line, and as many more as a quoted cell asks for, unless they hold data."""
    yield line
    for _, line in below:
        cells = line.split('"')[0].split(sep)
        hidden = cells[:-1] if '"' in line else cells
        if any(kind(cell.strip()) in VALUES for cell in hidden):
            raise OptionError(
                f"The quotation mark in line {number} is not closed, and would hide "
                "the data below it.",
                "Close it, or pass over a title with {skip_rows}.",
                skip_rows=number,
            )
        yield "\n" + line
