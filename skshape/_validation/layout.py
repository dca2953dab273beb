"""How the rows of an estimator's X divide into samples, channels and axes."""

import math
from itertools import accumulate
from numbers import Real
from operator import mul
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skshape._validation.data import as_array, is_lazy
from skshape._validation.errors import Option, OptionError
from skshape._validation.parameters import Width, check_width

# Rows of this length are 21x21 stamps, as KBMOD saves them.
_KBMOD_LENGTH = 441
_LEAST_SQUARE = 49
_LEAST_SIDE = 7  # of a stamp


def as_batch(X: Any, least: int) -> NDArray:
    """A clean array of at least `least` samples, each of at least two values."""
    if columns := stamp_columns(X):
        parts = [_stack_cells(column) for column in columns]
        X = parts[0] if len(parts) == 1 else as_array(parts, "X").swapaxes(0, 1)
    X = as_array(X, "X")
    if X.ndim < 2:
        raise ValueError(
            f"X must have one sample in each row; got shape {X.shape}. Reshape your "
            "data with X[None] if it is a single signal."
        )
    if X.shape[0] < least:
        raise ValueError(f"X has 0 sample(s) (shape={X.shape}); at least 1 is needed.")
    return X


def stamp_columns(X: Any) -> list[NDArray]:
    """The columns of X, if it is a column or a table whose cells are samples."""
    dtypes = (
        X.dtypes
        if hasattr(X, "columns") and hasattr(X, "iloc")
        else [getattr(X, "dtype", None)]
    )
    if (
        is_lazy(X)
        or not hasattr(X, "__array__")
        or all(getattr(t, "kind", "O") != "O" for t in dtypes)
    ):
        return []
    cells = np.asarray(X)
    if (
        cells.dtype != object
        or cells.ndim not in (1, 2)
        or not any(map(_is_sample, cells.flat))
    ):
        return []
    return list(cells.reshape(len(cells), -1).T)


def _is_sample(cell: object) -> bool:
    return isinstance(cell, list | tuple) or getattr(cell, "ndim", 0) > 0


def _stack_cells(column: NDArray) -> NDArray:
    """One array of the cells; an empty one is a sample whose values are all missing."""
    present = np.fromiter(map(_is_sample, column), bool)
    if not present.any() or any(isinstance(c, Real | str) and c == c for c in column):
        raise ValueError(
            "X mixes stamps with single values. Pass only its columns of stamps, or "
            "join those to the others with sklearn.compose.ColumnTransformer."
        )
    # Parquet's nested lists arrive as arrays of arrays.
    cells = [
        c.tolist() if getattr(c, "dtype", 0) == "O" else c for c in column[present]
    ]
    stamps = as_array(cells, "X")
    if present.all():
        return stamps
    padded = np.ma.masked_all((len(column), *stamps.shape[1:]), stamps.dtype)
    padded[present] = stamps
    return padded


def read_layout(
    X: NDArray,
    sample_shape: Width | None,
    channel_axis: int | None,
    *,
    ndim: int | None = None,
    prefers_signals: bool = False,
) -> tuple[tuple[int, ...], int | None]:
    """The shape of one sample with its channels, and the axis of those in X.

    `ndim` is the number of axes that the template is known to have.
    """
    shape = X.shape[1:]
    size = math.prod(shape)
    if size < 2:
        raise ValueError(
            f"Found array with {size} feature(s) (shape={X.shape}) while a minimum of "
            "2 is required. Put each signal in a row, not a column."
        )
    axis: int | None
    if sample_shape is not None:
        given = check_width(sample_shape, np.size(sample_shape), "sample_shape")
        if channel_axis is not None and X.ndim > 2:
            axis = _check_channel_axis(channel_axis, X.ndim)
            if size == shape[axis - 1] * math.prod(given):  # it is that of one channel
                at = 0 if axis == 1 else len(given)
                given = (*given[:at], shape[axis - 1], *given[at:])
                channel_axis = at + 1
        if math.prod(given) != size or not _same_order(shape, given):
            raise ValueError(
                f"sample_shape={sample_shape} does not fit X, whose samples have shape "
                f"{shape}. For flat rows it must include any channels."
            )
        shape = given
    axis = (
        None
        if channel_axis is None
        else _check_channel_axis(channel_axis, len(shape) + 1)
    )

    if sample_shape is None and len(shape) == 1 + (axis is not None):
        at = 1 if axis == 1 else 0
        stamp = _unflatten(shape[at], ndim, prefers_signals)
        shape = (*shape[:at], *stamp, *shape[at + 1 :])
        axis = len(shape) if axis == 2 else axis
    return shape, axis


def guess_channel_axis(shape: tuple[int, ...]) -> int | None:
    """The first or last axis of a batch's stamps, if it is too short to be a side."""
    axes = (1, -1) if len(shape) > 2 else ()
    return next((axis for axis in axes if shape[axis] < _LEAST_SIDE), None)


def _check_channel_axis(channel_axis: int, ndim: int) -> int:
    valid = [*range(1, ndim), *range(1 - ndim, 0)] if ndim > 2 else []
    if channel_axis not in valid:
        raise ValueError(
            f"channel_axis={channel_axis!r} must be an axis of X other than the first, "
            f"and leave one to score; X has {ndim} axes. For flat rows, give "
            "sample_shape with the channels in it."
        )
    return int(channel_axis) % ndim


def _unflatten(length: int, ndim: int | None, prefers_signals: bool) -> tuple[int, ...]:
    side = math.isqrt(length)
    if side**2 != length or ndim == 1:
        return (length,)
    if length == _KBMOD_LENGTH or ndim == 2:
        return (side, side)
    if length < _LEAST_SQUARE or (prefers_signals and side % 2 == 0):
        return (length,)
    raise OptionError(
        f"Rows of {length} values are ambiguous.",
        "Pass {stamps} for flattened stamps, or {signals} for signals.",
        stamps=Option("sample_shape", (side, side)),
        signals=Option("sample_shape", (length,)),
    )


def _same_order(flat: tuple[int, ...], shape: tuple[int, ...]) -> bool:
    """Whether `flat` is `shape` with some neighbouring axes merged."""
    return set(accumulate(flat, mul)) <= {1, *accumulate(shape, mul)}


def arrange(
    X: NDArray, shape: tuple[int, ...], channel_axis: int | None, owner: str
) -> NDArray:
    """A view of X as (samples, channels, ...), given the layout seen in `fit`."""
    size, expected = math.prod(X.shape[1:]), math.prod(shape)
    if X.shape[1:] != shape:
        if size != expected or not _same_order(X.shape[1:], shape):
            counts = f"X has {size} features, but {owner} is expecting {expected} "
            cure = "Crop or pad the samples to that shape, or fit again on the new one."
            raise ValueError(
                (f"{counts}features as input. " if size != expected else "")
                + f"X has shape {X.shape}, so its samples have shape {X.shape[1:]}; "
                f"{owner} was fitted on samples of shape {shape}. "
                + ("For a single sample, pass X[None]." if X.shape == shape else cure)
            )
        X = X.reshape(-1, *shape)
    return X[:, None] if channel_axis is None else np.moveaxis(X, channel_axis, 1)
