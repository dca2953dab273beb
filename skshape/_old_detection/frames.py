"""Many records at once: the frames of a stack, and the threads that work on them."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import Bunch

from skshape._execution import lazy
from skshape._execution.progress import observed
from skshape._execution.threads import run
from skshape._old_detection.options import Options
from skshape._old_detection.peaks import as_table
from skshape._old_detection.record import CheckedRecord
from skshape._validation.data import check_known_lengths, check_noise, is_lazy

Result = TypeVar("Result")

BATCH_SIZE = 2**24
"""Samples of lazy frames that are computed together. One at a time, each would compute
its whole chunk again."""


def as_frames(
    values: NDArray, noise: Any, coordinate: Any, name: str = "each frame of data"
) -> list[CheckedRecord]:
    """A record for each frame, with its part of the noise and of the coordinate."""
    check_known_lengths(values.shape, "data")
    if values.ndim < 2:
        raise ValueError(
            f"frames=True needs a stack, but data has shape {values.shape}."
        )
    if len(values) == 0:
        raise ValueError(f"data has no frames: its shape is {values.shape}.")
    noise = check_noise(noise, values.shape, allow_zero=False)
    noises: Any = [None] * len(values) if noise is None else noise
    if np.shape(coordinate) == values.shape:
        parts = zip(values, noises, np.asanyarray(coordinate), strict=True)
        return [CheckedRecord.make(*each, name) for each in parts]
    first = CheckedRecord.make(values[0], noises[0], coordinate, name)
    return [replace(first, data=values[k], noise=noises[k]) for k in range(len(values))]


def map_records(
    work: Callable[[Options, CheckedRecord, int], Result],
    options: Options,
    records: Sequence[CheckedRecord],
) -> list[Result]:
    """The work on each record, which also gets the options and the record's number.

    Threads go to the records if there are several, and else to its tiles.
    """
    if len(records) == 1:
        return [work(options, records[0], 0)]
    serial, results = replace(options, n_jobs=None), {}

    def work_on(numbered: tuple[int, CheckedRecord], _workspace: object) -> None:
        k, record = numbered
        results[k] = work(serial, record, k)

    reporting = observed(work_on, len(records), "frame")
    per_batch = max(BATCH_SIZE // math.prod(records[0].data.shape), 1)
    is_any_lazy = any(is_lazy(record.data) for record in records)
    if per_batch == 1 or not is_any_lazy:  # a large lazy frame is read tile by tile
        run(reporting, list(enumerate(records)), options.n_jobs)
    else:
        for start in range(0, len(records), per_batch):
            batch = _in_memory(records[start : start + per_batch])
            run(reporting, list(enumerate(batch, start)), options.n_jobs)
    return [results[k] for k in range(len(records))]


def with_frame_numbers(tables: list[NDArray]) -> NDArray:
    """The frames' tables as one, whose first column counts them from 0."""
    rows = np.concatenate(tables)
    frame = np.repeat(np.arange(len(tables)), [len(table) for table in tables])
    return as_table(
        frame=frame, **{name: rows[name] for name in rows.dtype.names or ()}
    )


def stacked(models: list[Bunch]) -> Bunch:
    """The frames' models as one."""
    return Bunch(
        **{key: np.stack([model[key] for model in models]) for key in models[0]}
    )


def _in_memory(records: Sequence[CheckedRecord]) -> list[CheckedRecord]:
    arrays = lazy.compute_together([(record.data, record.noise) for record in records])
    return [
        replace(record, data=data, noise=noise)
        for record, (data, noise) in zip(records, arrays, strict=True)
    ]
