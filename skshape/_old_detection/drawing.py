"""The peaks that rows stand for, on a record's own samples."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from skshape._kernels import canvas
from skshape._kernels import peaks as kernels
from skshape._old_detection.options import Options
from skshape._old_detection.peaks import peak_table
from skshape._old_detection.record import CheckedRecord
from skshape._old_detection.shapes import Shapes, on_three_axes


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
    step, shape = options.gridded(record).step, record.data.shape
    shapes = options.shapes(record, step)
    # The compiled loops need the last axis in rising order, and in the grid's steps.
    if record.axis:
        locations = record.axis.values / step
    else:
        locations = np.arange(float(shape[-1]))
    rising = locations.argsort()[: np.isfinite(locations).sum()]  # NaN sorts last
    compiled = shapes.on(shape, locations[rising])
    volume_shape = on_three_axes(np.array(shape), 1)

    for parameters in _as_parameters(rows, step, shapes):
        if not np.isfinite(parameters).all():  # nothing could be measured there
            yield np.empty(0, int), np.empty(0)
            continue
        box, form = _draw_one(compiled, parameters, volume_shape)
        planes, lines, samples = map(np.arange, box[:3], box[3:])
        in_box = np.ix_(planes, lines, rising[samples])
        yield np.ravel_multi_index(in_box, tuple(volume_shape)).ravel(), form


def _as_parameters(rows: NDArray, step: float, shapes: Shapes) -> NDArray:
    """Each row's vector for the compiled loops, on a grid of this step."""
    peaks = peak_table(len(rows), len(shapes.sigma))
    peaks["position"] = rows["position"] / step
    peaks["log_width"] = np.log(rows["widths"] / step / shapes.sigma)
    for name in ("amplitude", "wings", "tail", "kind"):
        peaks[name] = rows[name]
    peaks["amplitude"] *= shapes.given_height[rows["kind"].astype(int)]
    return peaks["parameters"].copy()


def _draw_one(
    compiled: kernels.Shapes, parameters: NDArray, volume_shape: NDArray
) -> tuple[NDArray, NDArray]:
    """The box of samples that a peak covers, and its flattened values there.

    A box is the three indices at which it starts, and the three at which it stops.
    """
    box = np.empty(6, np.int64)
    level_at_rim = canvas.box_around(compiled, parameters, box)
    start, stop = 2, 5  # of the last axis, where they are still locations
    is_step = compiled.rise[int(parameters[kernels.KIND])] != 0
    if is_step:  # it lasts to the end of the data
        box[stop] = compiled.locations[-1] + 1
    box[[start, stop]] = compiled.locations.searchsorted(box[[start, stop]])
    box = box.clip(0, np.tile(volume_shape, 2))

    box[3:] = np.maximum(box[3:], box[:3])
    size = box[3:] - box[:3]
    out, lines = np.empty((1, size.prod())), canvas.make_scratch(tuple(size)).lines
    canvas.values_in(compiled, parameters, box, lines, out)
    form = out[0]
    if level_at_rim:  # wide wings are lowered to end at 0, as in the search
        form = (form - level_at_rim).clip(0)
    return box, parameters[kernels.AMPLITUDE] * form
