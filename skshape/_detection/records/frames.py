"""From a user's arrays to records: the frames of a stack, and their channels."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skshape._detection.records.record import CheckedRecord
from skshape._validation.data import (
    as_array,
    check_baseline,
    check_channel_axis,
    check_known_lengths,
    check_noise,
    check_regions,
)


def make_records(
    data: Any,
    noise: Any,
    coordinate: Any,
    baseline: Any = None,
    regions: Any = None,
    channel_axis: int | None = None,
    has_frames: bool = False,
    name: str = "data",
) -> list[CheckedRecord]:
    """One record, or one for each frame, from the arguments of `detect`."""
    values = as_array(data, name)
    if channel_axis is not None:
        return _with_channels(
            values, noise, coordinate, baseline, regions, channel_axis, has_frames, name
        )
    if has_frames:
        records = as_frames(values, noise, coordinate, baseline=baseline)
    else:
        records = [CheckedRecord.make(values, noise, coordinate, name, baseline)]
    if regions is None:
        return records
    labels = check_regions(regions, values.shape, records[0].data.ndim)
    pairs = zip(records, labels if has_frames else [labels], strict=True)
    return [replace(record, regions=own) for record, own in pairs]


def _with_channels(
    values: NDArray,
    noise: Any,
    coordinate: Any,
    baseline: Any,
    regions: Any,
    channel_axis: int,
    has_frames: bool,
    name: str,
) -> list[CheckedRecord]:
    axis = check_channel_axis(channel_axis, values.shape, has_frames)
    noise = check_noise(noise, values.shape, allow_zero=False)
    arrays = values, noise, check_baseline(baseline, values.shape)

    def of_channel(k: int) -> list[CheckedRecord]:
        index = (slice(None),) * axis + (k,)
        data, noise, baseline = (a if a is None else a[index] for a in arrays)
        return make_records(
            data, noise, coordinate, baseline, regions, None, has_frames, name
        )

    channels = [of_channel(k) for k in range(values.shape[axis])]
    own_axis = axis - 1 if has_frames else axis
    return [
        replace(first, channel_axis=own_axis, others=tuple(others))
        for first, *others in zip(*channels, strict=True)
    ]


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
