"""Blocks of text that could be read in two ways. Each check names the line."""

import re

import numpy as np

from skshape._validation.errors import Option, OptionError
from skshape.io._cells import EMPTY, NUMBER, WORD
from skshape.io._grid import Block, Row, line_numbers, tally


def check_single_column(block: Block) -> None:
    """Nothing beside a lone column shows where it has gaps, or where it starts."""
    body = block.body
    if any(len(row.kinds.strip(EMPTY)) > 1 for row in body):
        return
    lines = np.sort(line_numbers([*body, *block.comments]))
    steps = np.diff(lines)  # all are 2 in a file with doubled line ends
    for i in np.flatnonzero(steps > steps.min(initial=2))[:1]:
        raise ValueError(
            f"Line {lines[i] + 1} is empty, and may be a missing sample. Write nan "
            "there if it is, and else remove it."
        )
    first, *rest = ("".join(row.cells) for row in body)
    has_title = any(not row.is_comment for row in block.above)
    if has_title and _is_unlike_a_sample(first, rest, sum(r.n_lines for r in body) - 1):
        raise OptionError(
            f"Line {body[0].line} has {first!r}, which may end the title or be the "
            "first sample.",
            "Pass {title} if it is no sample, and {sample} if it is.",
            title=Option("skip_rows", body[0].line),
            sample=Option("skip_rows", body[0].line - 1),
        )


def _is_unlike_a_sample(cell: str, rest: list[str], n_rest: int) -> bool:
    """Whether it is a year or the number of samples, and stands out among them."""
    if not rest or not (re.fullmatch(r"(19|20)\d\d", cell) or cell == str(n_rest)):
        return False
    counts = [int(other) for other in rest if other.isdecimal()]
    if 2 * len(counts) < len(rest):  # most have a fraction
        return len(cell) > 1
    low, high = min(counts), max(counts)
    return len(cell) > 1 and not 2 * low - high <= int(cell) <= 2 * high - low


def check_no_cell_is_lost(block: Block) -> None:
    """Between spaces, an empty cell leaves no mark, and the next takes its place."""
    remark = re.compile(f"(?<=[^{WORD}]){WORD}.*")  # words after the values

    def n_cells(row: Row) -> int:
        return len(remark.sub("", row.kinds))

    usual = tally(block.body, n_cells).most_common(1)[0][0]
    for row in block.body:
        count = n_cells(row)
        if count > usual or (usual > 2 and len(row.kinds) < usual):
            raise ValueError(
                f"Line {row.line} has {count} cells, where most have {usual}. Write "
                "nan for an empty cell, and numbers without spaces."
            )


def check_no_cell_is_split(block: Block) -> None:
    """Between commas, one within a number shifts the cells after it."""
    width = tally(block.body, lambda row: len(row.cells)).most_common(1)[0][0]
    for header in [row for row in block.above if not row.is_comment][-1:]:
        width = len(header.cells) if len(header.cells) > 1 else width
    for row in block.body:
        if NUMBER in row.kinds[width:]:
            raise OptionError(
                f"Line {row.line} has {len(row.cells)} cells, where the table has "
                f"{width}.",
                "Put numbers with a comma in quotes, give rows of unlike lengths a "
                "header as long as the longest, or pass over a title with {skip_rows}.",
                skip_rows=block.body[0].line - 1,
            )
