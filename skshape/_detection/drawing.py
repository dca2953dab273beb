"""The model that rows stand for, on a record's own samples: peaks and a baseline."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from scipy.interpolate import make_interp_spline
from scipy.sparse import csr_array

from skshape._detection.options import Options
from skshape._detection.peaks import peak_table
from skshape._detection.record import Record
from skshape._detection.shapes import on_three_axes
from skshape._kernels.peaks import evaluate, footprint


def draw_peaks(options: Options, record: Record, rows: NDArray) -> csr_array:
    """Each row's fitted form, as a row of values for the flattened data."""
    step, shape = options.gridded(record).step, record.data.shape
    shapes = options.shapes(record, step)
    at = record.axis.values / step if record.axis else np.arange(float(shape[-1]))
    order = at.argsort()[: np.isfinite(at).sum()]
    compiled, size = shapes.on(shape, at[order]), on_three_axes(np.array(shape), 1)

    peaks = peak_table(len(rows), len(shape))
    peaks["position"] = rows["position"] / step
    peaks["log_width"] = np.log(rows["widths"] / step / shapes.sigma)
    for name in ("amplitude", "wings", "tail", "kind"):
        peaks[name] = rows[name]
    values, indices = [np.empty(0)], [np.empty(0, int)]
    for peak, vector in zip(peaks, peaks["parameters"].copy(), strict=True):
        box, cut = footprint(compiled, vector)
        if compiled.rise[int(peak["kind"])]:  # a step lasts
            box[5] = compiled.locations[-1] + 1
        box[2::3] = compiled.locations.searchsorted(box[2::3])
        box = box.clip(0, np.tile(size, 2))
        planes, lines, samples = map(np.arange, box[:3], box[3:])
        index = np.ravel_multi_index(np.ix_(planes, lines, order[samples]), tuple(size))
        form = np.empty((1, index.size))
        evaluate(compiled, vector, box, form, False)
        values.append(peak["amplitude"] * ((form[0] - cut).clip(0) if cut else form[0]))
        indices.append(index.ravel())
    starts = np.cumsum([*map(len, values)])
    parts = np.concatenate(values), np.concatenate(indices), starts
    return csr_array(parts, (len(rows), size.prod()))


def draw_baseline(options: Options, record: Record, rest: NDArray) -> NDArray:
    """Straight lines between the medians of `rest`, in blocks as wide as a window.

    The search fits a background only under its peaks; this one spans the record.
    """
    gridded = options.gridded(replace(record, data=rest))
    grid, window = gridded.grid.data, 2 * options.shapes(record, gridded.step).reach + 1
    counts = np.maximum(grid.shape // window, 1)
    places = np.ix_(*map(np.arange, grid.shape))
    blocks = tuple(
        k * n // m for k, n, m in zip(places, counts, grid.shape, strict=True)
    )
    known = np.isfinite(grid)
    if not known.any():
        return np.full(rest.shape, np.nan)
    labels = np.ravel_multi_index(blocks, tuple(counts))[known]
    used, level = np.unique(labels), np.full(counts, np.nan)
    level.flat[used] = ndimage.median(grid[known], labels, used)
    nearest = ndimage.distance_transform_edt(np.isnan(level), None, False, True)
    level = level[tuple(nearest)]
    for axis, (n, length) in enumerate(zip(counts, grid.shape, strict=True)):
        centers = (np.arange(n) + 0.5) * length / n - 0.5
        at = gridded.to_grid(record.axis.values) if record.axis else np.arange(length)
        level = make_interp_spline(centers, level, min(n - 1, 1), axis=axis)(at)
    return level
