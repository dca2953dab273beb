"""A table that lists things in data files: points, or the labels of stamps."""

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

    def __init__(self, contents: Contents, file: Path | None) -> None:
        self.entries = {
            entry.name.lower(): entry
            for entry in contents.entries.values()
            if not entry.is_spare
        }
        self.rows: NDArray | slice = slice(None)
        if "file" in self:
            self.rows = _rows_of(file, self.values("file"))

    def __contains__(self, name: str) -> bool:
        return name in self.entries

    def values(self, name: str) -> NDArray:
        return self.entries[name].load()[self.rows]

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
        words = np.strings.lower(np.strings.strip(self.values("label").astype(str)))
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
def open_listing(path: PathLike, file: PathLike | None) -> Iterator[Listing]:
    """The rows that are about `file`; all, if there is no column of files."""
    with open_file(path) as contents:
        yield Listing(contents, None if file is None else Path(file))


def _rows_of(file: Path | None, column: NDArray) -> NDArray:
    listed = np.strings.lstrip(column.astype(str), "'")
    same = names = sorted(set(listed.tolist()))
    if file is not None:  # it may have been moved since
        same = [n for n in names if Path(n).resolve() == file.resolve()] or [
            n for n in names if Path(n).name == file.name and not Path(n).exists()
        ]
    if names and len(same) != 1:
        raise ValueError(
            f"The column 'file' does not single out {file or 'one'}; it has "
            f"{names[:_MOST_NAMED]}. Give each file a table of its own."
        )
    return np.isin(listed, same)
