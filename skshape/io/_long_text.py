"""Long text, whose two ends show its form, so that pandas can parse all its rows.

Wherever that might give another result than reading it line by line, ValueError is
raised, and the caller does that.
"""

import re
import warnings
from io import BytesIO
from pathlib import Path
from typing import Any

from skshape._extras import require
from skshape.io._cells import NUMBER, commonest_kind
from skshape.io._columns import (
    ID,
    TextOptions,
    as_entry,
    as_frame,
    entries_of,
    shared_marks,
)
from skshape.io._contents import Entries
from skshape.io._lines import (
    SPACES,
    as_lines,
    checked_blocks,
    dot_may_group,
    encoding_of,
)

_END = 2**13  # bytes at each end
_LONG = 8 * _END
_MISSING = ["", "nan", "NaN", "NA", "N/A", "#N/A", "#DIV/0!", "#VALUE!", "#NUM!"]
# A # that starts no comment: it stands within a line, or starts a spreadsheet's error.
_OTHER_HASH = re.compile(rb"#((?<=[^\n]#)|[A-Z])")


def read_long_table(raw: bytes, path: Path | None, given: TextOptions) -> Entries:
    """The columns of these bytes. `path` is a plain file that holds the same."""
    head_stop, tail_start = raw.find(b"\n", _END), raw.rfind(b"\n", 0, -_END) + 1
    if len(raw) < _LONG or not 0 < head_stop < tail_start or raw.find(b"\0") >= 0:
        raise ValueError("It has no long middle of plain lines.")
    encoding = given.encoding or encoding_of(raw[:head_stop] + raw[tail_start:])
    head = as_lines(raw[:head_stop].rstrip(b"\r"), encoding)
    tail = raw[tail_start:].splitlines(keepends=True)
    numbered = list(enumerate([*head, *as_lines(b"".join(tail), encoding)], 1))
    with warnings.catch_warnings(record=True) as left_out:
        warnings.simplefilter("always")
        (block,), sep = checked_blocks(numbered, given)
    first, last = block.body[0].line, block.body[-1].line
    if not first < len(head) < last or (len(sep) > 1 and sep != SPACES):
        raise ValueError("It is not one table from end to end, with a plain separator.")

    ends = as_frame(block)
    marks, numeric = shared_marks(ends, given), []
    for i, column in ends.items():
        if commonest_kind(column) == NUMBER and not column.str.fullmatch(ID).any():
            as_entry(column, marks, dot_may_group(sep, given)).load()  # may raise
            numeric.append(i)
    start = sum(map(len, raw[:head_stop].splitlines(keepends=True)[: first - 1]))
    footer = b"".join(tail[last - len(head) :])
    stop = len(raw) - len(footer)
    has_comments = raw.find(b"#", start, stop) >= 0 and not _OTHER_HASH.search(
        raw, start, stop
    )
    frame = _parse(
        path if path and not footer.strip() else BytesIO(raw[:stop]),
        ends,
        numeric,
        sep=sep,
        skiprows=first - 1,
        encoding=encoding,
        decimal="," if marks == {","} else ".",
        comment="#" if has_comments else None,
    )
    for i in numeric if len(marks) > 1 else []:
        if (
            not ends[i].str.contains(".", regex=False).any()
            and (frame[i] % 1 > 0).any()
        ):
            raise ValueError("A point among whole numbers may part thousands.")
    frame.index += first
    for warning in left_out:
        n_between = raw[head_stop:tail_start].count(b"\n") - 1
        warnings.warn(
            _renumbered(str(warning.message), len(head), n_between), stacklevel=1
        )
    return entries_of(block, frame, given, dot_may_group(sep, given))


def _parse(source: Any, ends: Any, numeric: list[int], sep: str, **options: Any) -> Any:
    """All the rows, with numbers in the `numeric` columns and text in the others."""
    pandas, text = require("pandas"), [i for i in ends if i not in numeric]
    if tuple(map(int, pandas.__version__.split(".")[:2])) < (3, 1):
        options["float_precision"] = "round_trip"  # which is all that later ones have
    with warnings.catch_warnings(action="ignore", category=pandas.errors.DtypeWarning):
        frame = pandas.read_csv(
            source,
            sep=sep,
            header=None,
            dtype=dict.fromkeys(text, object),
            keep_default_na=False,
            na_values=dict.fromkeys(numeric, _MISSING),
            skipinitialspace=sep != SPACES,
            skip_blank_lines=ends.shape[1] > 1,
            compression=None,
            **options,
        )
    if frame.shape[1] != ends.shape[1]:
        raise ValueError("The middle is not like the ends.")
    if any(frame[i].dtype.kind not in "if" for i in numeric):
        raise ValueError("A column of numbers holds something else.")
    is_missing = frame[numeric].isna()
    is_bare = is_missing.all(axis=1).any()
    if not numeric or is_bare or (sep == SPACES and is_missing.any(axis=None)):
        raise ValueError("A row may be no data, or a cell may have shifted.")
    for i in text:
        frame[i] = frame[i].fillna("").str.strip().astype(object)
        if "\n" in "".join(frame[i].tolist()):
            raise ValueError("A quotation mark may hide rows.")
    return frame


def _renumbered(message: str, n_head: int, n_between: int) -> str:
    """A warning about the two ends, with its line as the whole file counts it."""

    def shifted(number: re.Match[str]) -> str:
        line = int(number[0])
        return str(line + n_between if line > n_head else line)

    return re.sub(r"\d+", shifted, message, count=1)
