"""Opening text files and spreadsheets."""

import gzip
import mmap
import warnings
from contextlib import ExitStack, closing, suppress
from itertools import dropwhile
from pathlib import Path
from typing import Any

from skshape._extras import require
from skshape._validation.errors import OptionError
from skshape.io import _doubts
from skshape.io._columns import TextOptions, as_frame, entries_of
from skshape.io._contents import Contents, Entries, reading_as
from skshape.io._grid import Row, find_blocks
from skshape.io._lines import (
    as_lines,
    checked_blocks,
    dot_may_group,
    encoding_of,
)
from skshape.io._long_text import read_long_table

_LARGEST = 2**29  # bytes to read line by line, which takes some 15 times as many


def open_text(path: Path, given: TextOptions) -> Contents:
    """The columns of each table in the file."""
    with ExitStack() as stack:
        is_packed = path.suffix.lower() == ".gz"
        raw: Any = _unpacked(path) if is_packed else stack.enter_context(_mapped(path))
        with suppress(ValueError):  # a fault is met again below, with its line
            table = read_long_table(raw, None if is_packed else path, given)
            return _contents({"table1": table})
        _check_size(raw)
        raw = raw[:]
    lines = as_lines(raw, given.encoding or encoding_of(raw))
    blocks, sep = checked_blocks(list(enumerate(lines, 1)), given)
    return _contents(
        {
            f"table{i}": entries_of(
                block, as_frame(block), given, dot_may_group(sep, given)
            )
            for i, block in enumerate(blocks, 1)
        }
    )


def open_xlsx(path: Path, given: TextOptions) -> Contents:
    """The columns of each sheet. A formula gives the value that was saved with it."""
    openpyxl, sheets = require("openpyxl"), {}
    with reading_as("an Excel workbook"), warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")  # about styles
        with closing(openpyxl.load_workbook(path, True, data_only=True)) as book:
            for sheet in book.worksheets:
                sheet.reset_dimensions()  # which some programs state wrongly
                rows = [
                    Row.of(line, ["" if cell is None else str(cell) for cell in cells])
                    for line, cells in enumerate(sheet.values, 1)
                    if line > given.skip_rows
                ]
                sheets[sheet.title] = list(dropwhile(lambda r: not any(r.cells), rows))
    tables = {}
    for name, rows in sheets.items():
        for i, block in enumerate(find_blocks(rows, given.in_rows), 1):
            _doubts.check_single_column(block)
            entries = entries_of(block, as_frame(block), given, dot_may_group=False)
            tables[f"{name} ({i})" if i > 1 else name] = entries
    return _contents(tables)


def _mapped(path: Path) -> mmap.mmap:
    with path.open("rb") as file:
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)


def _unpacked(path: Path) -> bytes:
    with reading_as("gzip"), gzip.open(path) as file:
        raw = file.read(_LARGEST)
    _check_size(raw)
    return raw


def _check_size(raw: bytes) -> None:
    if len(raw) >= _LARGEST:
        raise MemoryError(
            f"The text is over {_LARGEST / 1e9:.1f} GB, and is no plain table in a "
            "plain file. Unpack it, mend it, or save it as Parquet."
        )


def _contents(tables: dict[str, Entries]) -> Contents:
    if not tables:
        raise OptionError(
            "The file holds no rows of numbers.",
            "If they have an unusual separator, name it, as in {sep}.",
            sep=":",
        )
    return Contents.of([([name], table) for name, table in tables.items()])
