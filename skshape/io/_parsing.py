"""The cells of a table that was found in a text, as pandas splits and converts them."""

import warnings
from functools import cache, partial
from io import BytesIO
from typing import Any

from skshape._extras import require
from skshape.io._cells import NUMBER, commonest_kind
from skshape.io._columns import ID, Cells, TextOptions, as_frame, shared_marks
from skshape.io._grid import Block, line_numbers
from skshape.io._lines import SPACES
from skshape.io._outline import Lines

_MISSING = ["", "nan", "NaN", "NA", "N/A", "#N/A", "#DIV/0!", "#VALUE!", "#NUM!"]
_MOST_ROWS_ALONG = 2  # a signal that was saved as a row, and its coordinate


def read_cells(lines: Lines, block: Block, sep: str, given: TextOptions) -> Cells:
    """A column that is plainly one of numbers has those, and any other has text."""
    seen = as_frame(block)
    marks = shared_marks(seen, given)
    if len(seen) <= _MOST_ROWS_ALONG:
        return Cells(seen, marks, seen.__getitem__)
    parse = partial(_parse, *_bare_table(lines, block, sep), block, seen.shape[1])
    numeric = [
        i
        for i, column in seen.items()
        if commonest_kind(column) == NUMBER and not column.str.fullmatch(ID).any()
    ]
    frame = parse(numeric, decimal="," if marks == {","} else ".")
    as_text = cache(lambda: parse([]))
    for i in numeric:
        # Where either mark would do, a fraction may be thousands.
        if frame[i].dtype.kind not in ("if" if len(marks) == 1 else "i"):
            frame[i] = as_text()[i]
    marks = marks if len(marks) == 1 else shared_marks(frame, given)
    return Cells(frame, marks, lambda i: as_text()[i])


def _bare_table(lines: Lines, block: Block, sep: str) -> tuple[bytes, str]:
    """The block's rows without anything else, and the separator that they then have."""
    plain = " " if sep == SPACES else sep if len(sep.encode()) == 1 else "\x1f"
    plain = plain.replace("\0", "\x1f")
    parts: list[Any] = []
    for row in block.body:
        quoted = ('"' + cell.replace('"', '""') + '"' for cell in row.cells)
        parts.append(f"{plain.join(quoted)}\n".encode())
        if row.n_lines > 1:
            like = lines.run(row.line, row.line + row.n_lines - 1)
            if plain == "\x1f":
                like = memoryview(bytes(like).replace(sep.encode(), b"\x1f"))
            parts.append(like)
    return b"".join(parts), SPACES if sep == SPACES else plain


def _parse(
    text: bytes, sep: str, block: Block, width: int, numeric: list[int], **options: Any
) -> Any:
    """With numbers in the `numeric` columns, if they have nothing else."""
    pandas, others = require("pandas"), sorted(set(range(width)) - set(numeric))
    if tuple(map(int, pandas.__version__.split(".")[:2])) < (3, 1):
        options["float_precision"] = "round_trip"  # which is all that later ones have
    with warnings.catch_warnings(action="ignore", category=pandas.errors.DtypeWarning):
        frame = pandas.read_csv(
            BytesIO(text),
            sep=sep,
            names=range(width),
            dtype=dict.fromkeys(others, object),
            keep_default_na=False,
            na_values=dict.fromkeys(numeric, _MISSING),
            skipinitialspace=sep != SPACES,
            skip_blank_lines=False,
            **options,
        )
    for i in others:
        frame[i] = frame[i].fillna("").str.strip().astype(object)
    frame.index = line_numbers(block.body)
    return frame
