"""The table of peaks that the steps hand one another."""

import numpy as np
from numpy.typing import NDArray

from skshape._detection.shapes import on_three_axes
from skshape._kernels.extrema import close_pairs, survivors
from skshape._kernels.peaks import AMPLITUDE, KIND, LOG_WIDTH, POSITION, TAIL, WINGS

_FIELDS = [
    ("height", float),  # the amplitude by the filter, whose width is fixed
    ("snr", float),  # that height, in standard errors
    ("threshold", float),  # for snr
    ("strength", float),  # the fit's own snr
    ("scatter", float),  # the sandwich standard error, over the model's
    ("excess", float),  # chi-square under the peak, less its number of samples
    ("scale", float),  # of the filter that found it
    (
        "is_doubtful",
        bool,
    ),  # it was added last, below the threshold or in another's wings
    ("is_stale", bool),  # it has to be fitted again
    ("is_tried", bool),  # other forms have been tried for it
]


def peak_table(count: int, ndim: int) -> NDArray:
    """A zeroed table. `parameters` is the compiled loops' vector; others view it."""
    views = {
        "parameters": ((float, (KIND + 1,)), 0),
        "amplitude": (float, AMPLITUDE),
        "position": ((float, (ndim,)), POSITION + 3 - ndim),
        "log_width": ((float, (ndim,)), LOG_WIDTH + 3 - ndim),  # over the nominal
        "wings": (float, WINGS),
        "tail": (float, TAIL),
        "kind": (float, KIND),
    }
    views |= {name: (kind, KIND + 1 + i) for i, (name, kind) in enumerate(_FIELDS)}
    formats, indices = zip(*views.values(), strict=True)
    layout = {
        "names": list(views),
        "formats": formats,
        "offsets": [8 * i for i in indices],
        "itemsize": 8 * (indices[-1] + 1),
    }
    return np.zeros(count, np.dtype(layout))  # type: ignore[call-overload]


def joined(*tables: NDArray) -> NDArray:
    """The tables, one after another."""
    rows = np.dtype((np.void, tables[0].itemsize))
    return np.concatenate([t.view(rows) for t in tables]).view(tables[0].dtype)


def select(table: NDArray, rows: NDArray | None = None) -> NDArray:
    """A copy of some or all rows; whole rows are copied faster than field by field."""
    whole = table.view((np.void, table.itemsize))
    return (whole.copy() if rows is None else whole[rows]).view(table.dtype)


def as_table(**columns: NDArray) -> NDArray:
    """A structured array of these columns."""
    fields = [(name, c.dtype, c.shape[1:]) for name, c in columns.items()]
    table = np.empty(len(next(iter(columns.values()))), fields)
    for name, column in columns.items():
        table[name] = column
    return table


def pairs_within(a: NDArray, radius: NDArray, b: NDArray) -> tuple[NDArray, NDArray]:
    """Indices of the points of `a` and of `b` that are closer than a's `radius`."""
    if not len(a) or not len(b):
        return np.empty(0, int), np.empty(0, int)
    axis = np.argmax([np.ptp(column) for column in b.T])
    order = b[:, axis].argsort()
    first, last = (
        b[order, axis].searchsorted(a[:, axis] + r) for r in (-radius, radius)
    )
    a, b = on_three_axes(a, 0), on_three_axes(b[order], 0)
    i, j = close_pairs(a, np.array(radius, float), b, first, last)
    return i, order[j]


def greedy(i: NDArray, j: NDArray, heights: NDArray) -> NDArray:
    """Mask of those left when each, highest first, removes its lower partners."""
    rank = np.argsort(-heights, kind="stable").argsort()
    pairs = np.c_[i, j][rank[i] < rank[j]]
    keep = np.ones(len(rank), bool)
    survivors(pairs[rank[pairs[:, 0]].argsort()], keep)
    return keep


def thin(positions: NDArray, heights: NDArray, distance: NDArray | float) -> NDArray:
    """Mask of those left when each, highest first, removes those too close."""
    radius = np.broadcast_to(distance, len(heights))
    return greedy(*pairs_within(positions, radius, positions), heights)
