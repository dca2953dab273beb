"""The frames of a stack as records."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from skshape._detection.records.record import CheckedRecord
from skshape._validation.data import check_baseline, check_known_lengths, check_noise


def as_frames(
    values: NDArray,
    noise: Any,
    coordinate: Any,
    name: str = "each frame of data",
    baseline: Any = None,
) -> list[CheckedRecord]:
    """A record for each frame, with its part of the other arrays."""
    check_known_lengths(values.shape, "data")
    if values.ndim < 2:
        raise ValueError(
            f"frames=True needs a stack, but data has shape {values.shape}."
        )
    if len(values) == 0:
        raise ValueError(f"data has no frames: its shape is {values.shape}.")
    noise = check_noise(noise, values.shape, allow_zero=False)
    baseline = check_baseline(baseline, values.shape)

    def part(array: Any, k: int) -> Any:
        return None if array is None else array[k]

    frames = range(len(values))
    if np.shape(coordinate) == values.shape:
        each = np.asanyarray(coordinate)
        return [
            CheckedRecord.make(
                values[k], part(noise, k), each[k], name, part(baseline, k)
            )
            for k in frames
        ]
    axis = CheckedRecord.make(values[0], None, coordinate, name).axis
    return [
        CheckedRecord(values[k], part(noise, k), axis, part(baseline, k))
        for k in frames
    ]
