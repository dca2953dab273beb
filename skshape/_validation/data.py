"""Where users' data becomes a clean array.

A clean array is real and numeric, and is never a copy of an array that was given: it
may be masked, memory-mapped, strided or lazy (Dask). It is converted piece by piece,
with `copy_into`.
"""

import math
from collections.abc import Sequence
from itertools import count, takewhile
from numbers import Integral
from typing import Any

import numpy as np
import scipy.sparse
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import check_array

MOST_CHANNELS = 1000
"""More are surely the samples of a signal whose channels are on its other axis."""

MOST_COLORS = 4
"""Red, green, blue and alpha."""

LEAST_LENGTH = 3
"""Samples on each axis of what is searched: a peak is a top with two sides."""


def is_lazy(data: object) -> bool:
    """Whether `data` is a Dask array; told without importing Dask."""
    return hasattr(data, "__dask_graph__") and hasattr(data, "numblocks")


def computed(data: Any) -> NDArray:
    """`data` in memory, if it is lazy."""
    return data.compute() if is_lazy(data) else data


def check_known_lengths(shape: Sequence[float], name: str) -> None:
    """Raise if a length is NaN, as in a Dask array that was indexed by a lazy mask."""
    if any(math.isnan(length) for length in shape):
        raise ValueError(
            f"{name} is a Dask array whose chunk sizes are unknown. Call its "
            "compute_chunk_sizes() first."
        )


def result_dtype(data: NDArray) -> type[np.floating]:
    """float32 gives float32, and all else float64."""
    return np.float32 if data.dtype.type is np.float32 else np.float64


def as_array(data: Any, name: str) -> NDArray:
    """`data` as a clean array, keeping its mask."""
    if scipy.sparse.issparse(data):
        raise TypeError(f"{name} is sparse; dense data is needed. Use .toarray().")
    if isinstance(data, list | tuple):
        data = _stack(data, name)
    values: Any
    if is_lazy(data):
        values = data
    elif hasattr(data, "iloc"):  # pandas has column types and missing values of its own
        values = check_array(
            data,
            ensure_all_finite=False,
            ensure_2d=False,
            ensure_min_samples=0,
            ensure_min_features=0,
            input_name=name,
        )
    else:
        values = np.asarray(data)

    if values.dtype == object:
        values = values.astype(float)
    if values.dtype.kind == "c":
        raise ValueError(
            f"Complex data not supported: {name} has dtype {values.dtype}. "
            "Take its real part or its absolute value."
        )
    if values.dtype.kind not in "biuf":
        kind = "strings" if values.dtype.kind in "SUT" else f"dtype {values.dtype}"
        raise ValueError(f"{name} must be numeric, but holds {kind}. Convert it first.")
    mask = getattr(data, "_mask", None)  # NumPy's and astropy's name for it
    if isinstance(mask, np.ndarray) and mask.shape == values.shape:
        return np.ma.MaskedArray(values, mask)
    return values


def _stack(rows: Sequence[Any], name: str) -> NDArray:
    has_masks = any(map(np.ma.isMaskedArray, rows))
    try:
        return np.ma.stack(rows) if has_masks else np.asarray(rows)
    except ValueError as error:
        raise ValueError(
            f"{name} is ragged: its rows do not all have the same shape. "
            "Cut them to one shape, or pad them with NaN."
        ) from error


def as_template(template: ArrayLike) -> NDArray:
    """`template` as a new float64 array that is finite and has a shape to look for."""
    if isinstance(template, str) or callable(template):
        raise ValueError(
            f"template must be an array here; got {template!r}. "
            "Make one with skshape.templates, as in gaussian((21, 21), 1.4)."
        )
    values: NDArray = np.ma.array(as_array(template, "template"), float).filled(np.nan)
    if values.ndim == 0 or values.size == 0:
        raise ValueError(f"template is empty: its shape is {values.shape}.")
    if not np.isfinite(values).all():
        raise ValueError("template holds NaN or inf; replace them with numbers.")
    if values.min() == values.max():
        raise ValueError(
            f"template is flat over its shape {values.shape}, so there is nothing to "
            "look for. Use a larger width, a smaller sigma or another array."
        )
    return np.array(values, order="C")


def as_windows(data: ArrayLike, shape: tuple[int, ...], name: str) -> NDArray:
    """A clean array whose last axes have the template's `shape`."""
    windows = as_array(data, name)
    if windows.shape[-len(shape) :] == shape:
        return windows
    if windows.shape[-1:] == (math.prod(shape),):
        return windows.reshape(*windows.shape[:-1], *shape)
    raise ValueError(
        f"{name} has shape {windows.shape}, which does not end in the template's "
        f"shape {shape}. Make the template in the shape of one of them, or use "
        "scan to slide it along."
    )


def as_searchable(data: ArrayLike, name: str) -> NDArray:
    """A clean signal, image or volume."""
    values = as_array(data, name)
    check_known_lengths(values.shape, name)
    if not 1 <= values.ndim <= 3 or min(values.shape) < LEAST_LENGTH:
        raise ValueError(
            f"{name} must be a signal, an image or a volume, with 3 or more samples on "
            f"each axis; got shape {values.shape}. For a signal in a column or a row, "
            "pass data.ravel(); for a stack of them, frames=True."
        )
    check_not_colored(values.shape, name)
    return values


def check_frame_positions(given: tuple[int, ...], shape: tuple[int, ...]) -> None:
    """Raise unless positions of this shape are those of each frame of a stack."""
    if (given[0], given[2]) != (shape[0], len(shape) - 1):
        raise ValueError(
            f"positions have shape {given}, but those of each frame of data of shape "
            f"{shape} need ({shape[0]}, k, {len(shape) - 1})."
        )


def check_not_colored(shape: tuple[int, ...], name: str) -> None:
    """Raise for the shape of an image with its channels on the last axis."""
    if len(shape) == 3 and shape[-1] <= MOST_COLORS:
        raise ValueError(
            f"{name} has shape {shape}, as a colour image does. Pass "
            "channel_axis=-1 or, if it is a thin volume, move that axis to the front."
        )


def check_channel_axis(axis: Any, shape: tuple[int, ...], has_frames: bool) -> int:
    """That of the channels in data of this shape, counted from the first."""
    check_known_lengths(shape, "data")
    ndim, first = len(shape), 1 if has_frames else 0
    is_axis = isinstance(axis, Integral) and -ndim <= int(axis) < ndim
    if ndim < first + 2 or not is_axis or axis % ndim < first or shape[axis] == 0:
        others = " other than that of the frames" if has_frames else ""
        raise ValueError(
            f"channel_axis={axis!r} must be an axis of the data{others}, with at least "
            f"one more for the samples; their shape is {shape}."
        )
    if shape[axis] > MOST_CHANNELS:
        raise ValueError(
            f"channel_axis={axis} has {shape[axis]:,} channels in data of shape "
            f"{shape}, and at most {MOST_CHANNELS:,} are allowed. Is it the right axis?"
        )
    return int(axis) % ndim


def check_regions(regions: ArrayLike, shape: tuple[int, ...], ndim: int) -> NDArray:
    """Labels for records of `ndim` axes, broadcast to the `shape` of any stack."""
    labels = as_array(regions, "regions")
    if labels.shape not in (shape, shape[-ndim:]):
        raise ValueError(
            f"regions has shape {labels.shape}, but needs a label for each sample of "
            f"one channel: shape {shape[-ndim:]}."
        )
    labels = labels.filled(0) if np.ma.isMaskedArray(labels) else labels  # type: ignore[attr-defined]
    if labels.dtype.kind == "f" and not np.all(labels % 1 == 0):
        raise ValueError(
            "regions must be whole numbers: 0 for what is not to be searched, and a "
            "label for each region, as from scipy.ndimage.label."
        )
    return np.broadcast_to(labels, shape)


def check_noise(
    noise: ArrayLike | None, shape: tuple[int, ...], *, allow_zero: bool = True
) -> NDArray | None:
    """Each sample's standard deviation, as a clean array broadcast to `shape`.

    It is inf or NaN where a sample is to be left out. The values of a lazy one are
    checked as they are computed.
    """
    if noise is None:
        return None
    values: Any = as_array(noise, "noise")
    _check_broadcasts(values, shape, "noise")
    if values.ndim == 0 and not is_lazy(values) and np.isnan(values):
        raise ValueError("noise is NaN. Give a number, or None to have it measured.")
    if is_lazy(values):
        meta = np.empty((0,) * values.ndim, values.dtype)
        values = values.map_blocks(_check_sign, allow_zero, meta=meta)
        return np.broadcast_to(values, shape)
    return np.broadcast_to(_check_sign(values, allow_zero), shape)


def check_baseline(
    baseline: ArrayLike | None, shape: tuple[int, ...]
) -> NDArray | None:
    """The level under the peaks, as a clean array broadcast to `shape`."""
    if baseline is None:
        return None
    values = as_array(baseline, "baseline")
    _check_broadcasts(values, shape, "baseline")
    if np.ma.isMaskedArray(values):  # broadcasting would drop the mask
        values = np.ma.array(values, float).filled(np.nan)
    if not is_lazy(values) and not np.isfinite(values).any():
        raise ValueError(
            "baseline has no finite value. Give None to have it estimated."
        )
    return np.broadcast_to(values, shape)


def _check_broadcasts(values: NDArray, shape: tuple[int, ...], name: str) -> None:
    if values.ndim > len(shape) or any(
        n not in (1, m) for n, m in zip(values.shape[::-1], shape[::-1], strict=False)
    ):
        check_known_lengths(values.shape, name)
        raise ValueError(
            f"{name} has shape {values.shape}, which does not broadcast to the data's "
            f"shape {shape}. Give one number, or one for each sample."
        )


def _check_sign(noise: NDArray, allow_zero: bool) -> NDArray:
    if np.ma.isMaskedArray(noise):  # broadcasting would drop the mask
        noise = np.ma.array(noise, result_dtype(noise)).filled(np.nan)
    least = np.fmin.reduce(noise, None, float, initial=np.inf)
    if least < 0 or (least == 0 and not allow_zero):
        raise ValueError(
            f"noise holds {least:g}, but a standard deviation must be positive. Give "
            "such samples a floor, or inf or NaN to leave them out."
        )
    return noise


def column_names(table: Any) -> Any:
    names = getattr(getattr(table, "dtype", None), "names", None)
    return names or getattr(table, "columns", ())


def is_table(positions: object) -> bool:
    """Whether this is a table of detections: NumPy's, pandas' or astropy's."""
    return "position_0" in column_names(positions)


def as_positions(positions: Any, name: str) -> NDArray:
    """Positions, or a table of detections, as finite floats of shape (k, ndim)."""
    if is_table(positions):
        axes = takewhile(
            column_names(positions).__contains__, map("position_{}".format, count())
        )
        positions = np.column_stack([positions[axis] for axis in axes])
    values: NDArray = np.ma.array(as_array(positions, name), float).filled(np.nan)
    if not np.isfinite(values).all():
        raise ValueError(f"{name} must be finite positions; leave out the NaN and inf.")
    if values.ndim not in (1, 2):
        raise ValueError(
            f"{name} must be finite positions of shape (k, ndim), or (k,) for a "
            f"signal; got shape {values.shape}."
        )
    return values[:, None] if values.ndim == 1 else values


def central(shape: Sequence[int], width: Sequence[int]) -> tuple[Any, ...]:
    """Index of the part of the last axes that shares their centre."""
    starts = [n // 2 - w // 2 for n, w in zip(shape, width, strict=True)]
    return (..., *(slice(s, s + w) for s, w in zip(starts, width, strict=True)))


def copy_into(out: NDArray, values: NDArray) -> NDArray:
    """Convert `values` into the float array `out`, with NaN where they are masked."""
    out[...] = values
    if np.ma.is_masked(values):
        out[np.ma.getmask(values)] = np.nan
    return out
