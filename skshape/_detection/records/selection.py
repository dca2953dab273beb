"""Running the search on records, and keeping the rows that the user asked for."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skshape._detection.learning.bright import is_bright
from skshape._detection.neighbors import points_of, thin
from skshape._detection.peaks import by_frame, joined, select
from skshape._detection.query import Found, Model
from skshape._detection.records.driver import search_records
from skshape._detection.records.options import Options
from skshape._detection.records.record import CheckedRecord

SHOULDER_WEIGHT = 0.3
"""The share of its height with which a candidate in another peak's wings competes
under `min_distance`. Most of that height is the other's, which it must not displace."""


def list_detections(
    options: Options, records: Sequence[CheckedRecord], wants_model: bool = False
) -> list[Found]:
    """For each record, the rows that `detect` lists."""
    if options.is_auto:
        pairs = zip(
            list_candidates(options, records, wants_model), records, strict=True
        )
        return [
            found._replace(
                rows=select(found.rows, is_auto(found.rows, options, record))
            )
            for found, record in pairs
        ]
    return _within_limits(options, records, wants_model=wants_model)


def list_candidates(
    options: Options,
    records: Sequence[CheckedRecord],
    wants_model: bool = False,
    wants_contrast: bool = False,
) -> list[Found]:
    """The rows within the user's limits, down to well below the noise threshold."""
    wants = {"wants_model": wants_model, "wants_contrast": wants_contrast}
    return _within_limits(options, records, wants_doubtful=True, **wants)


def is_accepted(rows: NDArray, options: Options, record: CheckedRecord) -> NDArray:
    """Mask of the rows that the rules of `detect` accept, without any learning."""
    return is_auto(rows, options, record) if options.is_auto else rows["is_sure"]


def is_auto(rows: NDArray, options: Options, record: CheckedRecord) -> NDArray:
    """Mask of those that ``min_amplitude="auto"`` accepts."""
    is_fitted, accepted = ~rows["is_unfitted"], np.zeros(len(rows), bool)
    accepted[is_fitted] = is_bright(select(rows, is_fitted), options.distance(record))
    return accepted & ~_is_shoulder(rows)


def runs_of_like(records: Sequence[CheckedRecord]) -> list[list[CheckedRecord]]:
    """The records in runs that can be searched together."""
    return [list(run) for _, run in itertools.groupby(records, CheckedRecord.layout)]


def for_each_record(rows: NDArray, models: list[Model], count: int) -> list[Found]:
    """What `search_records` gives for so many."""
    tables = by_frame(rows, count)
    return list(map(Found, tables, models) if models else map(Found, tables))


def _within_limits(
    options: Options, records: Sequence[CheckedRecord], **wants: Any
) -> list[Found]:
    results = []
    for run in runs_of_like(records):
        distance, query = options.distance(run[0]), options.query(run[0], **wants)
        rows, models = search_records(query, run, options.n_jobs)
        if run[0].regions is not None:
            rows = joined(*map(_in_regions, by_frame(rows, len(run)), run))
        if options.min_amplitude is not None and not options.is_auto:
            rows = select(rows, abs(rows["amplitude"]) >= float(options.min_amplitude))
        if distance:
            heights = abs(rows["amplitude"])
            # A faint one's filter is steadier than its fit, and channels' units differ.
            if query.wants_doubtful or query.n_channels > 1:
                heights = rows["height"] * np.where(
                    _is_shoulder(rows), SHOULDER_WEIGHT, 1
                )
            points = points_of(rows["frame"], rows["position"], distance)
            rows = select(rows, thin(points, heights, distance))
        results += for_each_record(rows, models, len(run))
    return results


def _in_regions(rows: NDArray, record: CheckedRecord) -> NDArray:
    return select(rows, record.regions_at(rows["position"]) != 0)


def _is_shoulder(rows: NDArray) -> NDArray:
    """Mask of the high rows that may be only part of a greater peak."""
    return ((rows["significance"] > 1) & ~rows["is_sure"]) | rows["is_unfitted"]
