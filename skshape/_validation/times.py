"""The times of frames."""

import numpy as np
from numpy.typing import ArrayLike, NDArray


def check_times(times: ArrayLike | None, count: int) -> NDArray:
    """As floats; dates and durations in seconds."""
    values = np.arange(count) if times is None else np.asarray(times)
    if values.shape != (count,):
        raise ValueError(
            f"times has shape {values.shape}, but there are {count} frames."
        )
    if values.dtype.kind in "OU":
        values = values.astype("datetime64[us]")
    if values.dtype.kind in "mM":
        values = (values - values[0]) / np.timedelta64(1, "s")
    values = values.astype(float)
    if not np.isfinite(values).all():
        raise ValueError("times must be finite. Leave out the frames that have none.")
    if len(np.unique(values)) < count:
        raise ValueError(
            "Some frames have equal times. Give each its own, in float64 if they are "
            "Julian dates, or leave out the repeats."
        )
    return values
