"""The model that rows stand for, on a record's own samples: peaks and a baseline."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from scipy.interpolate import make_interp_spline
from scipy.sparse import csr_array

from skshape._detection.options import Options
from skshape._detection.peaks import peak_table
from skshape._detection.record import CheckedRecord
from skshape._detection.shapes import Shapes, on_three_axes
from skshape._kernels import peaks as kernels


def draw_peaks(options: Options, record: CheckedRecord, rows: NDArray) -> csr_array:
    """Each row's fitted form on the flattened data, of shape (len(rows), data.size)."""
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

    values, indices, row_starts = [np.empty(0)], [np.empty(0, int)], [0]
    for parameters in _as_parameters(rows, step, shapes):
        box, form = _draw_one(compiled, parameters, volume_shape)
        planes, lines, samples = map(np.arange, box[:3], box[3:])
        in_box = np.ix_(planes, lines, rising[samples])
        values.append(form)
        indices.append(np.ravel_multi_index(in_box, tuple(volume_shape)).ravel())
        row_starts.append(row_starts[-1] + len(form))
    return csr_array(
        (np.concatenate(values), np.concatenate(indices), row_starts),
        shape=(len(rows), volume_shape.prod()),
    )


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
    box, level_at_rim = kernels.footprint(compiled, parameters)
    start, stop = 2, 5  # of the last axis, where they are still locations
    is_step = compiled.rise[int(parameters[kernels.KIND])] != 0
    if is_step:  # it lasts to the end of the data
        box[stop] = compiled.locations[-1] + 1
    box[[start, stop]] = compiled.locations.searchsorted(box[[start, stop]])
    box = box.clip(0, np.tile(volume_shape, 2))

    out = np.empty((1, np.prod((box[3:] - box[:3]).clip(0))))
    kernels.evaluate(compiled, parameters, box, out, False)  # without derivatives
    form = out[0]
    if level_at_rim:  # wide wings are lowered to end at 0, as in the search
        form = (form - level_at_rim).clip(0)
    return box, parameters[kernels.AMPLITUDE] * form


def draw_baseline(options: Options, record: CheckedRecord, rest: NDArray) -> NDArray:
    """A baseline under `rest`, which is the record's data less their peaks.

    It is made of straight lines between the medians of blocks as wide as a window.
    """
    gridded = options.gridded(replace(record, data=rest))
    values = gridded.grid.data
    window = 2 * options.shapes(record, gridded.step).reach + 1
    if not np.isfinite(values).any():
        return np.full(rest.shape, np.nan)
    counts = np.maximum(values.shape // window, 1)
    baseline = _block_medians(values, counts)
    for axis, (count, length) in enumerate(zip(counts, values.shape, strict=True)):
        centers = (np.arange(count) + 0.5) * length / count - 0.5
        degree = 1 if count > 1 else 0
        line = make_interp_spline(centers, baseline, degree, axis=axis)
        if record.axis:
            baseline = line(gridded.to_grid(record.axis.values))
        else:
            baseline = line(np.arange(length))
    return baseline


def _block_medians(values: NDArray, counts: NDArray) -> NDArray:
    """The medians of so many blocks on each axis. An empty one copies the nearest."""
    block_by_axis = [
        np.arange(length) * count // length
        for count, length in zip(counts, values.shape, strict=True)
    ]
    is_known = np.isfinite(values)
    block_numbers = np.arange(counts.prod()).reshape(counts)
    blocks = block_numbers[np.ix_(*block_by_axis)][is_known]
    filled_blocks = np.unique(blocks)
    medians = np.full(counts, np.nan)
    medians.flat[filled_blocks] = ndimage.median(
        values[is_known], blocks, filled_blocks
    )
    nearest = ndimage.distance_transform_edt(
        np.isnan(medians), return_distances=False, return_indices=True
    )
    return medians[tuple(nearest)]
