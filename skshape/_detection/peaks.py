"""The one table of peaks. A candidate is a row of it, and so is a finished detection.

During the search lengths count the samples of the grid, and there are always three
axes, of which a signal or an image uses the last. Afterwards the table has the record's
own axes and units.
"""

from functools import cache

import numpy as np
from numpy.typing import NDArray

_ON_EACH_AXIS = (
    "position",
    "widths",  # the template's sigma
    "start_position",  # where it was found or given
    "start_widths",  # of the filter that reads it best, or as given
    "error",  # of the position
)
_COUNTS = (
    "frame",
    "kind",  # the number of its template; 0, unless the user gave a dict
    "filter",  # that found it
    "number",  # among those that were given
)
_NUMBERS = (
    # Its form:
    "amplitude",
    "wings",  # above 0 it falls off slowly, and below 0 its top is flat
    "tail",  # makes one side longer
    "negligible",  # the height below which it is not drawn
    # By the filter that reads it best, whose width is fixed:
    "height",  # the amplitude
    "snr",
    "threshold",  # for snr
    "noise",  # the standard deviation of the white noise around it
    "grain",  # the part of that which differs from each sample to the next
    "smooth_share",  # of the noise's usual smooth part, next to the white one
    # By its last fit:
    "amplitude_error",
    "sigma_error",  # over sigma, until the table gets the data's units
    "plain_area",  # the integral of the template, fitted without wings or a tail
    "plain_area_error",
    "fit_noise",  # that the errors stand for
    "fit_color",  # see `Spectrum.color`
    "fit_snr",  # without the sample that counts most
    "cost",  # chi-square in its window
    "log_volume",  # of the parameters that the data allow
    "scatter",  # the error that its own residuals imply, over that from the noise
    "count",  # of the samples in its window
    "along",  # the length of the data in that window along the peak, in noise levels
    "across",  # and at right angles to it
    # As `detect` describes them:
    "sigma",
    "log_bayes",
    "area",
    "area_error",
    "baseline",
    "shape_probability",
    "misfit",
    "elongation",
    "angle",
    # For "auto" and for a classifier:
    "significance",  # its snr over the threshold, once its scatter is allowed for
    "prominence",  # above the median around it, over its amplitude
    "contrast",  # its amplitude by a Laplacian; below 0 if that disagrees
)
_FLAGS = (
    "is_given",  # the user put it there
    "is_position_free",
    "is_width_free",
    "needs_fit",
    "is_true",  # it is significant and shows in the data, whatever its sign
    "is_sure",  # it is listed without "auto" or a classifier
    "is_unfitted",  # only the Laplacian found it
    "is_saturated",
    "is_at_edge",
    "is_blended",
    "has_gap",
)


def peak_table(count: int, ndim: int = 3, n_channels: int = 1) -> NDArray:
    """A table of `count` peaks, filled with zeros.

    With several channels, each row holds one for each of them in its field "channels".
    """
    return np.zeros(count, _layout(ndim, n_channels))


@cache
def _layout(ndim: int, n_channels: int) -> np.dtype:
    fields: list[tuple] = [(name, float, (ndim,)) for name in _ON_EACH_AXIS]
    fields += [(name, np.int64) for name in _COUNTS]
    fields += [(name, float) for name in _NUMBERS]
    fields += [(name, bool) for name in _FLAGS]
    if n_channels > 1:
        fields.append(("channels", _layout(ndim, 1), (n_channels,)))
    return np.dtype(fields, align=True)


def on_last_axes(peaks: NDArray, ndim: int) -> NDArray:
    """The table for data that have only the last `ndim` of the three axes."""
    rows = peak_table(len(peaks), ndim)
    for name in _ON_EACH_AXIS:
        rows[name] = peaks[name][:, -ndim:]
    others = [*_COUNTS, *_NUMBERS, *_FLAGS]
    rows[others] = peaks[others]
    return rows


def make_unknown(peaks: NDArray, is_unknown: NDArray) -> None:
    """Mark the rows at which nothing can be measured: they get NaN, and a gap."""
    if is_unknown.any():
        for name in ("widths", "error", *_NUMBERS):
            peaks[name][is_unknown] = np.nan
        peaks["has_gap"][is_unknown] = True
        if "channels" in (peaks.dtype.names or ()):
            make_unknown(peaks["channels"], is_unknown)


def joined(*tables: NDArray) -> NDArray:
    """The tables, one after another."""
    # As plain bytes, they are copied faster than field by field.
    whole = np.concatenate([table.view(np.uint8) for table in tables])
    return whole.view(tables[0].dtype)


def select(table: NDArray, rows: NDArray | None = None) -> NDArray:
    """A copy of the rows with these indices or under this mask; by default, of all.

    Indexing would do the same, but field by field, which takes ten times as long.
    """
    if rows is None:
        return joined(table)
    return table.compress(rows) if rows.dtype == bool else table.take(rows)


def replace_rows(table: NDArray, rows: NDArray, new: NDArray) -> None:
    """``table[rows] = new``, in a tenth of the time."""
    whole_row = f"V{table.itemsize}"
    table.view(whole_row)[rows] = new.view(whole_row)


def as_table(**columns: NDArray) -> NDArray:
    """A structured array of these columns, which are equally long."""
    fields = [(name, each.dtype, each.shape[1:]) for name, each in columns.items()]
    table = np.empty(len(next(iter(columns.values()))), fields)
    for name, column in columns.items():
        table[name] = column
    return table


def by_frame(peaks: NDArray, n_frames: int) -> list[NDArray]:
    """The rows of each frame, from a table that is in the order of its frames."""
    return np.split(peaks, peaks["frame"].searchsorted(np.arange(1, n_frames)))


def on_three_axes(values: NDArray, fill: float) -> NDArray:
    """Values for each axis, as the search takes them: (5, 7) is (fill, 5, 7)."""
    padded = np.full((*values.shape[:-1], 3), fill, values.dtype)
    padded[..., 3 - values.shape[-1] :] = values
    return padded
