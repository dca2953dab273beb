"""The table of peaks that the steps hand one another."""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skshape._kernels.extrema import survivors
from skshape._kernels.pairs import pairs_within
from skshape._kernels.peaks import AMPLITUDE, KIND, LOG_WIDTH, POSITION, TAIL, WINGS

_FIELDS = [
    # By the filter that reads it best, whose width is fixed:
    ("height", float),  # the amplitude
    ("snr", float),  # that height, in standard errors
    ("threshold", float),  # for snr
    ("scale", float),  # of the filter that first found it
    # By its last fit:
    ("fit_snr", float),  # the amplitude, in standard errors
    ("scatter", float),  # the error that its residuals imply, over the noise's
    ("extra_chi2", float),  # chi-square under the peak, less its number of samples
    # What the pursuit has yet to do. A new peak needs a fit, and so does one whose form
    # or neighbours have changed; a fit clears that. Other forms are tried for a peak
    # once, and again only if it has been split or merged, or the noise's color is new.
    ("needs_fit", bool),
    ("is_reshaped", bool),
    ("fits_as_pair", bool),  # two would fit better, but the data do not part them
    ("is_doubtful", bool),  # it was added after the last round
    # Set by the listing:
    ("significance", float),  # snr over the threshold, with its scatter allowed for
    ("is_sure", bool),  # it is listed without "auto" or a classifier
    ("is_listed", bool),  # it gets a row
    ("is_own", bool),  # it is a true peak, even if of the other sign
    ("is_helper", bool),  # it is significant, but only stands in for something else
]


def peak_table(count: int, ndim: int) -> NDArray:
    """A table of `count` peaks on `ndim` axes, filled with zeros.

    A row starts with `parameters`, the vector that the compiled loops take. The fields
    from `amplitude` to `kind` are names for parts of that vector, and share its memory:
    to set ``peaks["amplitude"]`` is to set ``peaks["parameters"][:, AMPLITUDE]``.
    """
    return np.zeros(count, _layout(ndim))


@cache
def _layout(ndim: int) -> np.dtype:
    n_parameters = KIND + 1
    unused_axes = 3 - ndim  # the vector has room for three, and the last are used
    # Each field's format, and the slot at which it starts. A slot holds one float.
    fields: dict[str, tuple[Any, int]] = {
        "parameters": ((float, (n_parameters,)), 0),
        "amplitude": (float, AMPLITUDE),
        "position": ((float, (ndim,)), POSITION + unused_axes),
        "log_width": ((float, (ndim,)), LOG_WIDTH + unused_axes),  # ln(width / sigma)
        "wings": (float, WINGS),
        "tail": (float, TAIL),
        "kind": (float, KIND),
    }
    for slot, (name, dtype) in enumerate(_FIELDS, start=n_parameters):
        fields[name] = (dtype, slot)
    n_slots = n_parameters + len(_FIELDS)
    fields["anchor"] = ((float, (ndim,)), n_slots)  # where the user put it, if anywhere
    slot_size = np.dtype(float).itemsize
    layout = {
        "names": list(fields),
        "formats": [dtype for dtype, _ in fields.values()],
        "offsets": [slot * slot_size for _, slot in fields.values()],
        "itemsize": (n_slots + ndim) * slot_size,
    }
    return np.dtype(layout)  # type: ignore[call-overload]


def joined(*tables: NDArray) -> NDArray:
    """The tables, one after another."""
    # As plain bytes, they are copied faster than field by field.
    whole = np.concatenate([table.view(np.uint8) for table in tables])
    return whole.view(tables[0].dtype)


def select(table: NDArray, rows: NDArray | None = None) -> NDArray:
    """A copy of the rows with these indices or under this mask; by default, of all.

    Indexing would do the same, but field by field, which takes ten times as long.
    """
    if rows is None:
        return table.take(np.arange(len(table)))
    return table.compress(rows) if rows.dtype == bool else table.take(rows)


def as_table(**columns: NDArray) -> NDArray:
    """A structured array of these columns, which are equally long."""
    fields = [(name, each.dtype, each.shape[1:]) for name, each in columns.items()]
    first_column = next(iter(columns.values()))
    table = np.empty(len(first_column), fields)
    for name, column in columns.items():
        table[name] = column
    return table


def lengths(vectors: NDArray) -> NDArray:
    """The length of each row. NumPy's `norm` is slow along a short axis."""
    return np.sqrt(np.einsum("ij,ij->i", vectors, vectors))


def mask_of(indices: NDArray, length: int) -> NDArray:
    """A mask of this length that is True at these indices."""
    mask = np.zeros(length, bool)
    mask[indices] = True
    return mask


def greedy(i: NDArray, j: NDArray, heights: NDArray) -> NDArray:
    """Mask of the peaks that are left when each ``i[k]`` removes a lower ``j[k]``.

    The highest goes first, and one that has been removed removes no other. So of the
    heights ``[3, 2, 1]`` with the pairs (0, 1) and (1, 2), the first and last are left.
    """
    is_left = np.ones(len(heights), bool)
    if not len(i):
        return is_left
    rank = np.argsort(-heights, kind="stable").argsort()  # 0 for the highest
    pairs = np.column_stack([i, j])[rank[i] < rank[j]]
    highest_first = rank[pairs[:, 0]].argsort()
    survivors(pairs[highest_first], is_left)
    return is_left


def thin(positions: NDArray, heights: NDArray, distance: NDArray | float) -> NDArray:
    """Mask of the peaks left when each removes the lower ones within `distance`."""
    radius = np.broadcast_to(distance, len(heights))
    i, j = pairs_within(positions, radius, positions)
    return greedy(i, j, heights)
