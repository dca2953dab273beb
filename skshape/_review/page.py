"""The page: one HTML file that holds its cards, its style and its script."""

import csv
import json
from base64 import b64encode
from hashlib import sha256
from importlib.resources import files
from io import StringIO
from pathlib import Path
from string import Template

import numpy as np
from numpy.typing import NDArray

from skshape._review.cards import Card
from skshape.io import replacing, write_table
from skshape.io._contents import PathLike


def write_page(
    path: PathLike,
    cards: list[Card],
    columns: dict[str, NDArray],
    earlier: NDArray,
    *,
    marks_centre: bool,
) -> None:
    """Write the page, whole or not at all.

    `columns` say in the saved table which card is which. After a row for each card they
    have one for each of the `earlier` verdicts, which are saved with the new ones.
    """
    if not cards:
        cause = "all have a label already" if len(earlier) else "there is no candidate"
        raise ValueError(f"There is nothing to review: {cause}.")
    header, *rows = _as_cells(columns)
    labels = np.where(earlier, "real", "bogus").tolist()
    review = {
        "name": Path(path).stem,
        "marksCentre": marks_centre,
        "header": header,
        "cards": [
            {
                **card.picture,
                "isReal": card.is_real,
                "note": card.note,
                "score": card.score,
                "cells": cells,
            }
            for card, cells in zip(cards, rows, strict=False)
        ],
        "earlier": [
            [*cells, label]
            for cells, label in zip(rows[len(cards) :], labels, strict=True)
        ],
    }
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


def _as_cells(columns: dict[str, NDArray]) -> list[list[str]]:
    """The header and the rows, as any CSV of ours has them: a formula stays text."""
    text = StringIO()
    write_table(columns, text)
    return list(csv.reader(StringIO(text.getvalue())))


def _read(name: str) -> str:
    return files(__package__).joinpath(name).read_text("utf-8")


def _digest(text: str) -> str:
    return b64encode(sha256(text.encode()).digest()).decode()
