"""The table that users get: its columns, their order and their units."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from skshape._detection.channels.table import of_channels
from skshape._detection.peaks import as_table, joined
from skshape._detection.query import Found
from skshape._detection.records.axis import Axis
from skshape._detection.records.record import CheckedRecord
from skshape._detection.records.selection import runs_of_like
from skshape._validation.template import TemplatesLike

Columns = dict[str, NDArray]


def public_table(
    rows: NDArray,
    record: CheckedRecord,
    template: TemplatesLike,
    probability: NDArray | None = None,
    has_frames: bool = False,
    regions: NDArray | None = None,
) -> NDArray:
    """The table that `detect` documents, from the rows of a search for `template`.

    A detector that has learned from labels adds each row's `probability`. The rows
    of several frames need their `regions`, if there are any.
    """
    columns = {"frame": rows["frame"]} if has_frames else {}
    columns |= _one_for_each_axis("position", rows["position"])
    for name in ("amplitude", "sigma", "snr", "log_bayes"):
        columns[name] = rows[name]
    columns |= _one_for_each_axis("error", rows["error"])
    for name in ("amplitude_error", "sigma_error", "area", "area_error", "baseline"):
        columns[name] = rows[name]
    if record.data.ndim > 1:
        columns |= _one_for_each_axis("sigma", rows["widths"])
    if record.axis:
        columns |= _on_coordinate(columns, record.axis)
    if isinstance(template, Mapping):
        names = np.array([str(key) for key in template])
        columns["shape"] = names[rows["kind"]]
        columns["shape_probability"] = rows["shape_probability"]
    for name in ("misfit", "is_saturated", "is_at_edge", "is_blended", "has_gap"):
        columns[name] = rows[name]
    if record.data.ndim == 2:
        columns["elongation"], columns["angle"] = rows["elongation"], rows["angle"]
    if record.channel_axis is not None:
        for k, channel in enumerate(of_channels(rows).T):
            for name in ("amplitude", "amplitude_error", "area", "area_error"):
                columns[f"{name}_channel_{k}"] = channel[name]
    if record.regions is not None:
        own = record.regions_at(rows["position"]) if regions is None else regions
        columns["region"] = own
    if probability is not None:
        columns["probability"] = probability
    return as_table(**columns)


def table_of_frames(
    results: Sequence[Found],
    records: Sequence[CheckedRecord],
    template: TemplatesLike,
    has_frames: bool,
) -> NDArray:
    """The same for all the frames of a stack. With `has_frames`, it numbers them."""
    tables, start = [], 0
    for run in runs_of_like(records):
        each = [found.rows for found in results[start : start + len(run)]]
        rows, regions = joined(*each), None
        if run[0].regions is not None:
            places = (own["position"] for own in each)
            regions = np.concatenate(list(map(CheckedRecord.regions_at, run, places)))
        rows["frame"] += start
        tables.append(public_table(rows, run[0], template, None, has_frames, regions))
        start += len(run)
    return tables[0] if len(tables) == 1 else np.concatenate(tables)


def _one_for_each_axis(prefix: str, values: NDArray) -> Columns:
    """The columns ``prefix_0``, ``prefix_1``, ... of an array of shape (k, ndim)."""
    return {f"{prefix}_{axis}": column for axis, column in enumerate(values.T)}


def _on_coordinate(columns: Columns, axis: Axis) -> Columns:
    """The columns that a coordinate adds or changes. The position stays an index."""
    positions = columns["position_0"]
    return {
        "coordinate": axis.to_coordinate(positions),
        "position_0": axis.to_index(positions),
        "sigma": axis.to_length(columns["sigma"]),
        "error_0": axis.to_length(columns["error_0"]),
        "sigma_error": axis.to_length(columns["sigma_error"]),
    }
