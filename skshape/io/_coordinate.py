"""A file's coordinate, of numbers or times: from indices to its values, and back."""

import numpy as np
from numpy.typing import NDArray

from skshape._validation.data import as_array


def as_floats(values: NDArray) -> NDArray:
    """Numbers or times as floats, with NaN for whatever is missing."""
    if values.dtype.kind in "mM":
        times = np.ma.filled(values, values.dtype.type("NaT"))
        known = times[~np.isnat(times)]
        return (times - (known[0] if len(known) else times)) / np.timedelta64(1, "s")
    floats = np.ma.filled(as_array(values, "The coordinate").astype(float), np.nan)
    floats[np.isinf(floats)] = np.nan
    return floats


def interpolate(at: NDArray, values: NDArray) -> NDArray:
    """Numbers or times at fractional indices, passing over missing ones."""
    floats = as_floats(values)
    known = np.flatnonzero(~np.isnan(floats))
    if values.dtype.kind not in "mM":
        return np.interp(at, known, floats[known])
    # Floats cannot hold every nanosecond, so they only measure from the nearest time.
    before = known[(np.searchsorted(known, at, "right") - 1).clip(0)]
    seconds = np.interp(at, known, floats[known]) - floats[before]
    return np.asarray(values)[before] + np.round(1e6 * seconds).astype("m8[us]")


def indices_of(values: NDArray, coordinate: NDArray) -> NDArray:
    """Where values lie among the samples of a coordinate that rises or falls."""
    kinds = {array.dtype.kind for array in (values, coordinate)}
    if len(values) and (len(kinds) == 1 or kinds <= set("iuf")):
        axis, at = on_one_scale(coordinate, values)
        order = axis.argsort(kind="stable")
        indices = np.interp(at, axis[order], order, np.nan, np.nan)
    else:
        indices = np.full(len(values), np.nan)
    for value in values[np.isnan(indices)][:1]:
        raise ValueError(
            f"The point at {value} lies outside the data, whose coordinate runs from "
            f"{coordinate[0]} to {coordinate[-1]}."
        )
    return indices


def on_one_scale(first: NDArray, second: NDArray) -> list[NDArray]:
    """Both as floats, with times counted from the same moment."""
    return np.split(as_floats(np.ma.concatenate([first, second])), [len(first)])
