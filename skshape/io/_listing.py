"""A table that lists things in data files: points, or the labels of stamps."""

import hashlib
import os
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from skshape.io._contents import Contents, PathLike
from skshape.io._coordinate import as_floats
from skshape.io._open import open_file

_MOST_NAMED = 20  # columns or files, in a message


class Listing:
    """The columns by their names in lower case, with only the rows of one file."""

    def __init__(
        self, contents: Contents, file: Path | None, may_have_none: bool
    ) -> None:
        self.entries = {
            entry.name.lower(): entry
            for entry in contents.entries.values()
            if not entry.is_spare
        }
        self.rows: NDArray | slice = slice(None)
        if "file" in self:
            self.rows = _rows_of(file, self.texts("file"), may_have_none)
        if (
            file
            and "checksum" in self
            and {*self.texts("checksum")} - {"", checksum(file)}
        ):
            raise ValueError(
                f"These are the labels of other data that were also named {file.name}. "
                "If that file was only saved again, remove the column 'checksum'."
            )

    def __contains__(self, name: str) -> bool:
        return name in self.entries

    def values(self, name: str) -> NDArray:
        return self.entries[name].load()[self.rows]

    def texts(self, name: str) -> NDArray:
        """As they were written."""
        entry = self.entries[name]
        return np.array((entry.as_text or entry.load)(), str)[self.rows]

    def numbers(self, name: str) -> NDArray:
        entry = self.entries[name]
        if entry.kind == "number":
            floats = as_floats(self.values(name))
            if not np.isnan(floats).any():
                return floats
        raise ValueError(f"{entry.name!r} must have a number in every row.")

    def is_real(self) -> NDArray | None:
        """The verdicts of a review, if it has them.

        ImageJ's tables have a column of the same name, for the image's title.
        """
        if "label" not in self:
            return None
        values = self.values("label")
        if (
            values.dtype.kind in "biuf"
            and 0 in values
            and np.isin(values, (0, 1)).all()
        ):
            return values == 1
        words = np.strings.lower(np.strings.strip(values.astype(str)))
        is_verdict = np.isin(words, ["real", "bogus"])
        for word in words[~is_verdict][:1] if is_verdict.any() else []:
            raise ValueError(f"A label is {str(word)!r}. Write real or bogus.")
        return words == "real" if is_verdict.any() else None

    def lacking(self, wanted: str) -> ValueError:
        """The error for a table whose columns are not those that are `wanted`."""
        names = [entry.name for entry in self.entries.values()][:_MOST_NAMED]
        return ValueError(
            f"The columns are {names}, which does not say where the points are. Name "
            f"them in a header: {wanted}."
        )


@contextmanager
def open_listing(
    path: PathLike, file: PathLike | None, may_have_none: bool = False
) -> Iterator[Listing]:
    """The rows that are about `file`; all, if there is no column of files."""
    with open_file(last_saved(Path(path))) as contents:
        yield Listing(contents, None if file is None else Path(file), may_have_none)


def rows_of_others(path: Path, file: Path) -> list[dict[str, str]]:
    """Those that are not about `file`, as they were written."""
    with open_listing(path, file, may_have_none=True) as table:
        if isinstance(table.rows, slice):
            return []
        table.rows = ~table.rows
        columns = {name: table.texts(name).tolist() for name in table.entries}
    return [
        dict(zip(columns, row, strict=True))
        for row in zip(*columns.values(), strict=True)
    ]


def last_saved(path: Path) -> Path:
    """A page's labels may have been saved again, and numbered by the browser."""
    if not re.fullmatch(r".*-labels-[0-9a-f]+", path.stem) or not path.exists():
        return path
    copy = re.compile(re.escape(path.stem) + r"(?: ?\(|-)(\d+)\)?\.csv")
    copies = filter(None, map(copy.fullmatch, os.listdir(path.parent)))
    if newest := max(copies, key=lambda match: int(match[1]), default=None):
        warnings.warn(f"It was saved again, so {newest[0]} is read.", stacklevel=1)
        return path.with_name(newest[0])
    return path


def checksum(file: Path) -> str:
    """What tells a file from another of its name."""
    with file.open("rb") as data:
        return "sha256:" + hashlib.file_digest(data, "sha256").hexdigest()[:12]


def _rows_of(file: Path | None, column: NDArray, may_have_none: bool) -> NDArray:
    listed = np.strings.lstrip(column.astype(str), "'")
    same = names = sorted(set(listed.tolist()))
    if file is not None:  # it may have been moved since
        same = [n for n in names if Path(n).resolve() == file.resolve()] or [
            n for n in names if Path(n).name == file.name and not Path(n).exists()
        ]
    if names and len(same) != 1 and (same or not may_have_none):
        raise ValueError(
            f"The column 'file' does not single out {file or 'one'}; it has "
            f"{names[:_MOST_NAMED]}. Give each file a table of its own."
        )
    return np.isin(listed, same)
