"""The table that users get: its columns, their order and their units."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from skshape._old_detection.axis import Axis
from skshape._old_detection.peaks import as_table
from skshape._old_detection.record import CheckedRecord
from skshape._validation.template import TemplatesLike

Columns = dict[str, NDArray]


def public_table(
    rows: NDArray,
    record: CheckedRecord,
    template: TemplatesLike,
    probability: NDArray | None = None,
) -> NDArray:
    """The table that `detect` documents, from the rows of a search for `template`.

    A detector that has learned from labels adds each row's `probability`.
    """
    columns = _one_for_each_axis("position", rows["position"])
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
        columns["shape"] = names[rows["kind"].astype(int)]
        columns["shape_probability"] = rows["shape_probability"]
    for name in ("misfit", "is_saturated", "is_at_edge", "is_blended", "has_gap"):
        columns[name] = rows[name]
    if record.data.ndim == 2:
        columns["elongation"], columns["angle"] = rows["elongation"], rows["angle"]
    if probability is not None:
        columns["probability"] = probability
    return as_table(**columns)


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
