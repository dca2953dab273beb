"""The page: one HTML file that holds its cards, its style and its script."""

import csv
import json
import re
from base64 import b64encode
from hashlib import sha256
from importlib.resources import files
from io import StringIO
from pathlib import Path
from string import Template

import numpy as np
from numpy.typing import NDArray

from skshape._review.cards import Card, Subject
from skshape.io import replacing, write_table
from skshape.io._contents import PathLike
from skshape.io._write import as_strings

_MARK_LENGTH = 6  # hexadecimal digits


def write_page(
    path: PathLike,
    cards: list[Card],
    columns: dict[str, NDArray],
    earlier: NDArray,
    subject: Subject,
    *,
    n_unlabelled: int,
    marks_centre: bool,
) -> str:
    """Write the page, whole or not at all; returns the name of the table that it saves.

    `columns` say in that table which card is which. After a row for each card they
    have one for each of the `earlier` verdicts, which are saved with the new ones.
    """
    if not cards:
        cause = "all have a label already" if len(earlier) else "there is no candidate"
        raise ValueError(f"There is nothing to review: {cause}.")
    names, *rows = _as_cells(columns)
    others = subject.other_rows
    extra = [name for name in (others or [{}])[0] if name not in (*names, "label")]
    rows = [cells + [""] * len(extra) for cells in rows]
    header = [*names, *extra, "label"]
    labels = np.where(earlier, "real", "bogus").tolist()
    shown = [as_strings(columns[name]) for name in ("row", "id") if name in columns]
    review = {
        "title": subject.title,
        "channels": list(subject.channels),
        "marksCentre": marks_centre,
        "nUnlabelled": n_unlabelled,
        "header": header,
        "cards": [
            {
                **card.picture,
                "isReal": card.is_real,
                "note": card.note,
                "score": card.score,
                "name": card.detail or ", ".join(str(column[k]) for column in shown),
                "cells": rows[k],
            }
            for k, card in enumerate(cards)
        ],
        "earlier": [[row.get(name, "") for name in header] for row in others]
        + [
            [*row, label] for row, label in zip(rows[len(cards) :], labels, strict=True)
        ],
    }
    # No other page, and no data, can have this name.
    mark = sha256(json.dumps(review).encode()).hexdigest()[:_MARK_LENGTH]
    stem = re.sub(r"[^\w.-]+", "_", Path(path).stem).lstrip("._-") or "review"
    review["name"] = saved_as = f"{stem}-labels-{mark}.csv"
    data = json.dumps(review).replace("<", "\\u003c")  # no text can end the element
    script = _read("page.js")
    page = Template(_read("page.html")).substitute(
        style=_read("page.css"),
        script=script,
        script_hash=_digest(script),
        data=data,
        data_hash=_digest(data),
    )
    with replacing(path) as temporary:
        temporary.write_text(page, "utf-8", newline="\n")
    return saved_as


def _as_cells(columns: dict[str, NDArray]) -> list[list[str]]:
    """The header and the rows, as any CSV of ours has them: a formula stays text."""
    text = StringIO()
    write_table(columns, text)
    return list(csv.reader(StringIO(text.getvalue())))


def _read(name: str) -> str:
    return files(__package__).joinpath(name).read_text("utf-8")


def _digest(text: str) -> str:
    return b64encode(sha256(text.encode()).digest()).decode()
