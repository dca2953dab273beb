"""Opening text files and spreadsheets."""

import gzip
import warnings
from contextlib import closing
from itertools import dropwhile
from pathlib import Path

from skshape._extras import require
from skshape._validation.errors import OptionError
from skshape.io import _doubts
from skshape.io._columns import Cells, TextOptions, as_frame, entries_of, shared_marks
from skshape.io._contents import Contents, Entries, memory_size, reading_as
from skshape.io._grid import Row, find_blocks
from skshape.io._lines import checked_blocks, dot_may_group, encoding_of
from skshape.io._outline import Lines
from skshape.io._parsing import read_cells

_BYTES_FOR_EACH = 8  # of memory, for a byte of text
_LARGEST = 2**34  # bytes, where the memory's size is unknown


def open_text(path: Path, given: TextOptions) -> Contents:
    """The columns of each table in the file."""
    raw = _read(path)
    lines = Lines.of(raw.decode(given.encoding or encoding_of(raw), "replace"))
    del raw
    blocks, sep = checked_blocks(lines, given)
    return _contents(
        {
            f"table{i}": entries_of(
                block,
                read_cells(lines, block, sep, given),
                given,
                dot_may_group(sep, given),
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
            frame = as_frame(block)
            cells = Cells(frame, shared_marks(frame, given), frame.__getitem__)
            entries = entries_of(block, cells, given, dot_may_group=False)
            tables[f"{name} ({i})" if i > 1 else name] = entries
    return _contents(tables)


def _read(path: Path) -> bytes:
    most = int(min(memory_size() / _BYTES_FOR_EACH, _LARGEST))
    size = path.stat().st_size
    if path.suffix.lower() == ".gz":
        with reading_as("gzip"), gzip.open(path) as file:
            size = file.seek(most)  # which stops at the end
    if size >= most:
        raise MemoryError(
            f"The text is over {most / 1e9:.1f} GB, too much for the memory. "
            "Split it, or save it as Parquet."
        )
    raw = path.read_bytes()
    return gzip.decompress(raw) if path.suffix.lower() == ".gz" else raw


def _contents(tables: dict[str, Entries]) -> Contents:
    if not tables:
        raise OptionError(
            "The file holds no rows of numbers.",
            "If they have an unusual separator, name it, as in {sep}.",
            sep=":",
        )
    return Contents.of([([name], table) for name, table in tables.items()])
