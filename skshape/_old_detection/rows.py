"""The rows that a search gives back, before the user's limits apply."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray


class Measured(NamedTuple):
    """Rows and, if the query wants a model, two arrays of the data's shape."""

    rows: NDArray
    baseline: NDArray | None = None
    noise_factor: NDArray | None = None  # the noise over the given one, or over 1


def blank_rows(count: int, ndim: int) -> NDArray:
    """A table of zeros. `detect` describes the fields that have no comment."""
    each_axis = (ndim,)
    fields: list[tuple] = [
        ("position", float, each_axis),
        ("amplitude", float),
        ("sigma", float),
        ("snr", float),
        ("log_bayes", float),
        ("error", float, each_axis),  # of the position
        ("amplitude_error", float),
        ("sigma_error", float),
        ("area", float),
        ("area_error", float),
        ("baseline", float),
        ("widths", float, each_axis),
        ("shape_probability", float),
        ("misfit", float),
        ("is_saturated", bool),
        ("is_at_edge", bool),
        ("is_blended", bool),
        ("has_gap", bool),
        ("elongation", float),
        ("angle", float),
        # To draw it:
        ("kind", float),  # the number of its template
        ("wings", float),
        ("tail", float),
        # For "auto" and for a classifier:
        ("height", float),  # the absolute amplitude by the filter, which is steadier
        ("significance", float),  # its snr over the threshold, with its scatter
        ("is_sure", bool),  # it is listed without "auto" or a classifier
        ("scatter", float),  # its residuals over the noise
        ("prominence", float),  # above its surroundings, over its amplitude
        ("contrast", float),  # its amplitude by a Laplacian; below 0 if that disagrees
        ("is_unfitted", bool),  # only that Laplacian found it
    ]
    return np.zeros(count, fields)


def unknown_rows(positions: NDArray) -> NDArray:
    """Rows for positions at which nothing can be measured: NaN, and in a gap."""
    rows = blank_rows(*positions.shape)
    for name in rows.dtype.names or ():
        if rows[name].dtype == float:
            rows[name] = np.nan
    rows["position"], rows["kind"], rows["has_gap"] = positions, 0, True
    return rows
