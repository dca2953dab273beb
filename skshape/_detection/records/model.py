"""The model that users get: a baseline, the peaks on it, and the noise."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.interpolate import make_lsq_spline
from scipy.sparse import csr_array
from sklearn.utils import Bunch

from skshape._detection.channels.table import of_channels
from skshape._detection.drawing import draw, write_boxes
from skshape._detection.peaks import on_three_axes, peak_table, select
from skshape._detection.query import Found, Model
from skshape._detection.records.options import Options
from skshape._detection.records.record import CheckedRecord
from skshape._validation.data import computed, copy_into

LEAST_PLATEAU = 2
"""Places between two bends of a staircase's baseline: a line needs that many."""


def make_model(options: Options, record: CheckedRecord, found: Found) -> Bunch:
    """Three arrays of the data's shape. The peaks are those of the rows."""
    if record.channel_axis is not None:
        each = map(partial(make_model, options), record.channels, by_channel(found))
        return stacked(list(each), record.channel_axis)
    peaks = sum_peaks(options, record, found.rows)
    given_noise = np.ones(peaks.shape)
    if record.noise is not None:
        copy_into(given_noise, computed(record.noise))
    if found.model:
        baseline, factor = found.model
    else:  # the search for steps leaves none
        rest = copy_into(np.empty(peaks.shape), computed(record.data)) - peaks
        places = record.axis.values if record.axis else np.arange(float(len(rest)))
        is_known = np.isfinite(rest + given_noise + places)
        baseline, factor = np.full((2, len(rest)), np.nan)
        if is_known.any():
            bends = found.rows["position"][:, 0]
            baseline = _drift(places[is_known], rest[is_known], bends, places)
            factor[:] = np.std(((rest - baseline) / given_noise)[is_known])
    return Bunch(baseline=baseline, peaks=peaks, noise=factor * given_noise)


def by_channel(found: Found) -> list[Found]:
    """What was found in each channel of a record."""
    tables = [rows.copy() for rows in of_channels(found.rows).T]
    if len(tables) == 1 or not found.model:
        return [Found(rows, found.model) for rows in tables]
    return list(map(Found, tables, map(Model, *found.model)))


def stacked(models: list[Bunch], axis: int = 0) -> Bunch:
    """The models of frames or of channels, as one."""
    return Bunch(
        **{key: np.stack([model[key] for model in models], axis) for key in models[0]}
    )


def draw_peaks(options: Options, record: CheckedRecord, rows: NDArray) -> csr_array:
    """Each row's fitted form on the flattened data, of shape (len(rows), data.size)."""
    values, indices, row_starts = [np.empty(0)], [np.empty(0, int)], [0]
    for index, form in _forms(options, record, rows):
        values.append(form)
        indices.append(index)
        row_starts.append(row_starts[-1] + len(form))
    return csr_array(
        (np.concatenate(values), np.concatenate(indices), row_starts),
        shape=(len(rows), record.data.size),
    )


def sum_peaks(options: Options, record: CheckedRecord, rows: NDArray) -> NDArray:
    """The sum of the rows' fitted forms, in the data's shape."""
    total = np.zeros(record.data.size)
    for index, form in _forms(options, record, rows):
        total[index] += form
    return total.reshape(record.data.shape)


def _forms(
    options: Options, record: CheckedRecord, rows: NDArray
) -> Iterator[tuple[NDArray, NDArray]]:
    """For each row, the flat indices that it covers, and its values there."""
    shapes, axis = options.shapes(record), record.axis
    peaks = peak_table(len(rows))
    for name in ("amplitude", "wings", "tail", "kind"):
        peaks[name] = rows[name]
    peaks["position"] = on_three_axes(rows["position"] / record.step, 0)
    peaks["widths"] = on_three_axes(rows["widths"] / record.step, 1)
    indices = np.arange(record.data.size).reshape(
        on_three_axes(np.array(record.data.shape), 1)
    )
    locations = np.arange(float(indices.shape[-1]))
    if axis:
        indices, locations = (
            indices[..., axis.order],
            axis.values[axis.order] / record.step,
        )
    is_known = np.isfinite(peaks["amplitude"])  # elsewhere nothing could be measured
    heights = peaks["amplitude"] * shapes.given_height[peaks["kind"]]
    peaks["amplitude"] = 1
    boxes = np.zeros((len(peaks), 6), int)
    known = select(peaks, is_known)
    shape: Any = indices.shape
    write_boxes(shapes.forms, known, shape, locations, boxes[: len(known)])
    boxes[is_known], boxes[~is_known] = boxes[: len(known)].copy(), 0
    peaks["position"][:, :2] -= boxes[:, :2]
    for k, box in enumerate(boxes.tolist()):
        covered = indices[*map(slice, box[:3], box[3:])]
        values = np.zeros((1, *covered.shape), np.float32)
        if covered.size:
            at = locations[None, box[2] : box[5]]
            draw(values, at, shapes.forms, peaks[k : k + 1], 1.0)
        yield covered.ravel(), heights[k] * values.ravel().astype(float)


def _drift(places: NDArray, rest: NDArray, bends: NDArray, at: NDArray) -> NDArray:
    """The line through `rest` that bends only at the steps, evaluated `at` places."""
    places, index = np.unique(places, return_inverse=True)
    means = np.bincount(index, rest) / np.bincount(index)
    if len(places) < LEAST_PLATEAU:
        return np.full(len(at), means[0])
    ranks = np.unique(places.searchsorted(bends))
    has_room = np.diff(ranks, append=len(places)) >= LEAST_PLATEAU
    inner = places[ranks[has_room & (ranks >= LEAST_PLATEAU)]]
    knots = np.r_[places[[0, 0]], inner, places[[-1, -1]]]
    return make_lsq_spline(places, means, knots, k=1)(at)
