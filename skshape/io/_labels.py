"""The labels of stamps, as a review saves them."""

import numpy as np
from numpy.typing import NDArray

from skshape.io._contents import PathLike
from skshape.io._listing import open_listing


def read_labels(
    path: PathLike, n_stamps: int, *, file: PathLike | None = None
) -> tuple[NDArray, NDArray]:
    """Read which stamps were reviewed, and which of those are real.

    Parameters
    ----------
    path : str or path
        A table with the columns ``row``, from 0, and ``label``, real or bogus.
    n_stamps : int
        How many stamps there are.
    file : str or path, default=None
        Whose rows to take, if the table has a column ``file`` with several.

    Returns
    -------
    rows : ndarray of int
        In rising order. Of two labels for one row, the later counts.
    y : ndarray of int
        1 for real, and 0 for bogus.

    Examples
    --------
    >>> from pathlib import Path
    >>> from skshape.io import read_labels
    >>> _ = Path("review.csv").write_text("row,label\\n7,real\\n2,bogus\\n")
    >>> read_labels("review.csv", 10)
    (array([2, 7]), array([0, 1]))
    """
    return labels_of(path, n_stamps, file)


def labels_of(
    path: PathLike, n_stamps: int, file: PathLike | None, may_have_none: bool = False
) -> tuple[NDArray, NDArray]:
    """As `read_labels`."""
    with open_listing(path, file, may_have_none) as table:
        if "row" in table and not len(table.values("row")):
            return np.empty(0, int), np.empty(0, int)
        is_real = table.is_real()
        if is_real is None or "row" not in table:
            raise ValueError(
                "A review of stamps has the columns row, and label with real or bogus. "
                "For a review of a search, use it as a list of points."
            )
        rows = table.numbers("row")
    for row in rows[(rows < 0) | (rows >= n_stamps) | (rows % 1 != 0)][:1]:
        raise ValueError(
            f"It labels row {row:g}, and there are {n_stamps} stamps. Is it the review "
            "of another file?"
        )
    rows, latest = np.unique(rows[::-1].astype(int), return_index=True)
    return rows, is_real[::-1][latest].astype(int)
