"""Text files and spreadsheets, as rows of cells."""

import csv
import gzip
import re
import warnings
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, dropwhile, groupby, islice
from pathlib import Path

import numpy as np

from skshape._extras import require
from skshape._validation.errors import OptionError
from skshape.io._cells import NUMBER, VALUES, WORD, forms_of, kinds
from skshape.io._columns import Style
from skshape.io._contents import (
    Contents,
    Entries,
    check_fits_in_memory,
    reading_as,
    unpacked_size,
)
from skshape.io._grid import Row, tables

_SPACES, _ONE_COLUMN = r"\s+", "\0"
_SEPARATORS = ["\t", ";", "|", ",", _SPACES, _ONE_COLUMN]  # rarest in a cell first
_MEMORY_PER_BYTE = 40
_SAMPLED_LINES = 500
_MARGIN = 8  # lines at each end of a stretch, which may be a header or a footer
# Neither a spreadsheet's error, such as #DIV/0!, nor the name of a column of percents.
_COMMENT = re.compile(r"\s*(?:#(?!N/A|N/?[DV]\b|[A-Z/\d]+[!?])|%(?=[ %])|//)[#% \t]*")
_REMARK = re.compile(r"(?<=\d)[ \t]+# [^\"]*$")
# Between spaces: quoted text, a name with its unit, or anything else.
_WORD = re.compile(r'"([^"]*)"|([^ \t]*[^\W\d] [(\[][^)\]]*[)\]]|[^ \t]+)')
_RUN_TOGETHER = re.compile(r"(?=.*\d[,;| \t])[-+\d.,:;|eE \t]+")


@dataclass(frozen=True)
class Form:
    """What the user says about a text file or a sheet. The rest is inferred."""

    sep: str | None = None
    decimal: str | None = None
    skip_rows: int = 0
    encoding: str = "utf-8-sig"
    may_run_along_rows: bool = False
    in_rows: bool = False  # each row holds a signal, so the header may be numbers

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise ValueError(f"decimal must be '.' or ','; got {self.decimal!r}.")


def open_text(path: Path, form: Form) -> Contents:
    """The columns of each table in the file."""
    lines = _lines(path, form.encoding)
    stated = re.fullmatch(r'"?sep=(.)"?\W*', lines[0], re.I)
    n_skipped = max(form.skip_rows, bool(stated))
    lines[:n_skipped] = [""] * min(n_skipped, len(lines))
    sep = form.sep or (stated[1] if stated else _separator(lines, form.decimal))
    sep = {r"\t": "\t", " ": _SPACES}.get(sep, sep)
    rows = list(_rows(lines, sep))
    style = Style(
        form.decimal,
        form.may_run_along_rows,
        form.in_rows,
        has_commas=sep == ",",
        has_spaces=sep == _SPACES,
        doubts_points=sep == ";" and not form.sep,
    )
    found = tables(rows, style)
    return _contents([(f"table{i}", table) for i, table in enumerate(found, 1)])


def open_xlsx(path: Path, form: Form) -> Contents:
    """The columns of each sheet. A formula gives the value that was saved with it."""
    openpyxl, sheets = require("openpyxl"), {}
    with reading_as("an Excel workbook"), warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")  # about styles
        with zipfile.ZipFile(path) as archive:
            check_fits_in_memory(10 * sum(m.file_size for m in archive.infolist()))
        with closing(openpyxl.load_workbook(path, True, data_only=True)) as book:
            for sheet in book.worksheets:
                sheet.reset_dimensions()  # which some programs state wrongly
                rows = [
                    _row(line, ["" if c is None else str(c) for c in cells] or [""])
                    for line, cells in enumerate(sheet.values, 1)
                    if line > form.skip_rows
                ]
                sheets[sheet.title] = list(dropwhile(lambda r: not any(r.cells), rows))
    style = Style(form.decimal, form.may_run_along_rows, form.in_rows)
    return _contents(
        [
            (f"{name} ({i})" if i > 1 else name, table)
            for name, rows in sheets.items()
            for i, table in enumerate(tables(rows, style), 1)
        ]
    )


def _contents(found: list[tuple[str, Entries]]) -> Contents:
    if not found:
        raise OptionError(
            "The file holds no rows of numbers.",
            "If they have an unusual separator, name it, as in {sep}.",
            sep=":",
        )
    return Contents.of([([name], table) for name, table in found])


def _lines(path: Path, encoding: str) -> list[str]:
    check_fits_in_memory(unpacked_size(path, _MEMORY_PER_BYTE))
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    with opener(path, "rt", encoding=encoding, errors="replace") as file:
        text = file.read()
    if "\0" in text:
        raise OptionError(
            "The file holds NUL bytes, so it is not plain text, and its extension is "
            "none of .npy, .npz, .fits, .tif, .png, .ecsv, .parquet, .hdf5 and .xlsx.",
            "For Unicode text from Windows, pass {encoding}.",
            encoding="utf-16",
        )
    return text.split("\n")


def _separator(lines: list[str], decimal: str | None) -> str:
    """The first that finds values in many lines, and leaves no numbers run together."""
    lines = list(filter(None, lines))
    sample = [line[:1000] for line in lines[:: len(lines) // _SAMPLED_LINES + 1]]
    sample = [line for line in sample if not _COMMENT.match(line)]
    counts, is_clean = {}, {}
    for sep in _SEPARATORS:
        rows = [_row(0, _split(line, sep)) for line in sample]
        parted = (r for r in rows if len(r.cells) > 1 or sep == _ONE_COLUMN)
        counts[sep] = sum(not set(row.kinds).isdisjoint(VALUES) for row in parted)
        is_clean[sep] = not any(
            kind == WORD and _RUN_TOGETHER.fullmatch(cell)
            for row in rows
            for cell, kind in zip(row.cells[:20], row.kinds, strict=False)
        )
    likely = [sep for sep in _SEPARATORS if 4 * counts[sep] >= max(counts.values())]
    sep = next((sep for sep in likely if is_clean[sep]), likely[0])
    is_unsure = sep == "," and _ONE_COLUMN in likely
    if is_unsure and (decimal == "," or _is_one_column(lines)):
        return _ONE_COLUMN
    return sep


def _is_one_column(lines: list[str]) -> bool:
    """Whether lines such as 1,5 stand under one name, and neither half is in order."""
    lines = [line.strip() for line in lines]
    start = kinds(lines).find(NUMBER)
    if start < 1 or kinds(_split(lines[start - 1], ",")) != WORD:
        return False
    pairs = re.findall(r"^(-?\d+(?:\.\d+)?),(\d+(?:\.\d+)?)$", "\n".join(lines), re.M)
    steps = np.sign(np.diff(np.array(pairs, float).reshape(-1, 2), axis=0))
    return len(steps) < 1 or abs(steps.mean(axis=0)).max() < 1


def _split(line: str, sep: str) -> Sequence[str]:
    if sep == _SPACES:
        return [quoted or plain for quoted, plain in _WORD.findall(line)]
    if len(sep) > 1:
        return re.split(sep, line)
    if '"' not in line:
        return line.split(sep)
    return next(csv.reader([line], delimiter=sep, skipinitialspace=True))


def _row(line: int, cells: Sequence[str], is_comment: bool = False) -> Row:
    cells = tuple(map(str.strip, cells))
    return Row(line, cells, kinds(cells), is_comment)


def _rows(lines: list[str], sep: str) -> Iterator[Row]:
    """The lines that hold something, numbered from 1."""
    numbered, runs = enumerate(lines, 1), _runs(lines, sep)
    for number, line in numbered:
        if n := runs.get(number):
            block = [line, *(line for _, line in islice(numbered, n - 1))]
            cells = (
                " ".join(block).split()
                if sep == _SPACES
                else sep.join(block).split(sep)
            )
            found = _row(number, _split(line, sep)).kinds
            yield Row(number, list(map(str.strip, cells)), found, n_lines=n)
        elif comment := _COMMENT.match(line):
            yield _row(
                number, _split(line[comment.end() :], sep) or [""], is_comment=True
            )
        elif '"' in line and len(sep) == 1:  # a quoted cell may span lines
            source = chain([line], _continued(numbered, sep, number))
            try:
                cells = next(csv.reader(source, delimiter=sep, skipinitialspace=True))
            except csv.Error as error:
                raise ValueError(f"Line {number} cannot be read: {error}.") from error
            yield _row(number, cells)
        elif line.strip():
            yield _row(
                number, _split(_REMARK.sub("", line) if "#" in line else line, sep)
            )


def _runs(lines: list[str], sep: str) -> dict[int, int]:
    """The first line and the length of each stretch that one `Row` can stand for."""

    @lru_cache(2**16)
    def plain_kinds(form: str) -> str:
        cells = _split(form, sep)
        is_plain = cells == (form.split() if sep == _SPACES else form.split(sep))
        is_plain &= not re.search('["#]', form) and not _COMMENT.match(form)
        return _row(0, cells).kinds * is_plain

    runs, start = {}, 1
    for found, alike in groupby(map(plain_kinds, forms_of(lines))):
        n = len(list(alike))
        if n > 2 * _MARGIN and not set(found).isdisjoint(VALUES):
            runs[start + _MARGIN] = n - 2 * _MARGIN
        start += n
    return runs


def _continued(
    numbered: Iterator[tuple[int, str]], sep: str, start: int
) -> Iterator[str]:
    """The further lines of a quoted cell, unless they are rows of data."""
    for _, line in numbered:
        found = kinds([cell.strip() for cell in line.split('"')[0].split(sep)])
        if not set(found if '"' not in line else found[:-1]).isdisjoint(VALUES):
            raise OptionError(
                f"The quotation mark in line {start} is not closed, and would hide the "
                "data below it.",
                "Close it, or pass over a title with {skip_rows}.",
                skip_rows=start,
            )
        yield "\n" + line
