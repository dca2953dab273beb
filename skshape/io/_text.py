"""Text tables, read by pandas. What could be misread is refused, with its line."""

import re
from dataclasses import dataclass
from functools import partial
from io import StringIO
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skshape._extras import require
from skshape.io._contents import Contents, Entry, check_fits_in_memory

OPTIONS = (
    "If need be, give the separator as in sep=';', a decimal comma as decimal=',', "
    "the number of lines above the header as skip_rows=N, or encoding=utf-16."
)
_WHITESPACE = r"\s+"
_MEMORY_PER_BYTE = 10


@dataclass(frozen=True)
class TextTable:
    """A text file, and how it is written."""

    path: Path
    sep: str | None
    decimal: str
    skip_rows: int
    encoding: str

    def open(self) -> Contents:
        """The columns, by the header's names or else by number from 0."""
        rows = self._rows()
        names = self._header(rows[min(rows)]) if rows else []
        lines = list(rows)
        if names:
            del rows[lines[0]]
        if not rows:
            raise ValueError(f"The file holds no rows of numbers. {OPTIONS}")
        frame = self._parse(rows)

        used = [i for i in frame if frame[i].notna().any() or any(names[i : i + 1])]
        if names and used and used[-1] >= len(names):
            raise ValueError(
                f"Line {min(rows)} has {used[-1] + 1} values, but the header above it "
                f"has {len(names)} name(s). {OPTIONS}"
            )
        self._check_no_cell_is_lost(rows, lines, len(used))
        if self._separator == _WHITESPACE and len(names) != frame.shape[1]:
            names = []  # some have spaces in them
        entries: dict[str, Entry] = {}
        for i in used:
            name = names[i] if names and names[i] and names[i] not in entries else i
            entries[str(name)] = Entry((len(frame),), partial(self._numbers, frame[i]))
            if re.search(r"\d[;\t]-?\d", str(frame[i].iloc[0])):  # another separator
                self._numbers(frame[i])
        return Contents(entries)

    @property
    def _separator(self) -> str:
        if self.sep is None:
            return "," if self.path.suffix.lower() == ".csv" else _WHITESPACE
        return self.sep.replace(r"\t", "\t")

    def _rows(self) -> dict[int, str]:
        """The lines that hold something, by their number from 1."""
        check_fits_in_memory(_MEMORY_PER_BYTE * self.path.stat().st_size)
        text = self.path.read_text(self.encoding, errors="replace")
        if "\0" in text:
            raise ValueError(
                "The extension is none of .npy, .npz, .fits, .tif, .png, .ecsv, "
                ".parquet and .hdf5, and the file is not plain text. For text from "
                "Windows, try encoding=utf-16."
            )
        blank = " \t" + self._separator * (len(self._separator) == 1)
        return {
            number: line
            for number, line in enumerate(text.split("\n"), 1)
            if number > self.skip_rows and line.strip(blank)
        }

    def _parse(self, rows: dict[int, str], **options: Any) -> Any:
        """A DataFrame of the rows, indexed by their line numbers."""
        pandas, numbers = require("pandas"), list(rows)
        try:
            frame = pandas.read_csv(
                StringIO("\n".join(rows.values())),
                sep=self._separator,
                decimal=self.decimal,
                header=None,
                skipinitialspace=True,
                low_memory=False,
                **options,
            )
            return frame.set_axis(numbers)
        except ValueError as error:
            cause = re.sub(
                r"(?<=line )\d+", lambda n: str(numbers[int(n[0]) - 1]), str(error)
            )
            raise ValueError(
                f"The rows do not line up ({cause.strip()}). {OPTIONS}"
            ) from error

    def _header(self, line: str) -> list[str]:
        """The names in the first row, or none if it is numbers."""
        row = {1: line.removeprefix("# ")}
        cells = (
            self._parse(row, dtype=str, na_filter=False).iloc[0].str.strip().tolist()
        )
        kinds = [dtype.kind for dtype in self._parse(row).dtypes]
        pairs = list(zip(kinds, cells, strict=True))
        has_words = any(k not in "iuf" and re.search(r"[^\W\d]", c) for k, c in pairs)
        # A column may be named 2, but beside 2.5 a word is a spoilt measurement.
        has_fractions = any(k == "f" and self.decimal in c for k, c in pairs)
        is_index = cells == ["", "0"]  # as pandas writes a Series
        return cells if (has_words and not has_fractions) or is_index else []

    def _check_no_cell_is_lost(
        self, rows: dict[int, str], lines: list[int], n_columns: int
    ) -> None:
        """An empty cell leaves no mark in a single column, nor between spaces."""
        if n_columns == 1:
            gaps = np.diff(lines)
            empty = [lines[i] + 1 for i in np.flatnonzero(gaps > gaps.min(initial=2))]
            empty += [min(rows)] * (rows[min(rows)] == '""')  # as under a title
            if empty:
                raise ValueError(
                    f"Line {min(empty)} is empty. Write nan there if a sample is "
                    "missing; else remove it, or pass it over with skip_rows=N."
                )
        if n_columns > 2 and self._separator == _WHITESPACE:
            for number, line in rows.items():
                if len(line.split()) < n_columns:
                    raise ValueError(
                        f"Line {number} has fewer than {n_columns} values. Write nan "
                        r"for an empty cell or, if there are tabs, pass sep='\t'."
                    )

    def _numbers(self, column: Any) -> NDArray:
        if column.isna().all():
            raise ValueError(f"Column {column.name}, counted from 0, is empty.")
        if column.dtype.kind in "iuf":
            return column.to_numpy()
        cells = column.dropna().astype(str)
        plain = cells.str.translate({ord("."): "?", ord(self.decimal): "."})
        bad = cells[require("pandas").to_numeric(plain, errors="coerce").isna()]
        number, cell = next(iter((bad if len(bad) else cells).items()))
        raise ValueError(
            f"Line {number} has {cell[:40]!r} where a number should be. {OPTIONS} "
            "Write nan for a missing sample, or choose another column with key=NAME."
        )
