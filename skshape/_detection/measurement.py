"""From fitted peaks to rows: their errors, their areas, and their ln BF."""

import numpy as np
from numpy.typing import NDArray

from skshape._detection.area import areas
from skshape._detection.final_fit import FinalFit
from skshape._detection.query import Query
from skshape._detection.rows import blank_rows
from skshape._detection.visibility import prominence
from skshape._kernels import least_squares as kernel
from skshape._kernels.bayes_factor import log_bayes
from skshape._kernels.peaks import AMPLITUDE, LOG_WIDTH, POSITION, WINGS


def measure(query: Query, fit: FinalFit) -> NDArray:
    """A row for each peak, in the data's units."""
    peaks, samples, shapes = fit.peaks, fit.fitter.samples, query.shapes
    ndim = samples.values.ndim
    rows = blank_rows(len(peaks), ndim)
    for name in ("position", "snr", "kind", "wings", "tail", "significance", "scatter"):
        rows[name] = peaks[name]
    rows["is_sure"] = peaks["is_sure"]
    rows["shape_probability"] = fit.kind_probability

    # Shot noise and misfit show as scatter, and the errors grow with it.
    covariance = fit.covariance * np.maximum(peaks["scatter"], 1)[:, None, None] ** 2
    errors = np.sqrt(abs(covariance.diagonal(0, 1, 2)))
    rows["error"] = errors[:, POSITION:LOG_WIDTH][:, -ndim:]

    per_template = samples.unit / shapes.given_height[peaks["kind"].astype(int)]
    rows["amplitude"] = per_template * peaks["amplitude"]
    rows["amplitude_error"] = per_template * errors[:, AMPLITUDE]
    rows["height"] = per_template * abs(peaks["height"])

    # ln(sigma) is the mean of ln(width) over the axes.
    rows["widths"] = shapes.sigma * np.exp(peaks["log_width"])
    rows["sigma"] = np.exp(np.log(rows["widths"]).mean(axis=1))
    of_widths = covariance[:, LOG_WIDTH:WINGS, LOG_WIDTH:WINGS].sum(axis=(1, 2))
    rows["sigma_error"] = rows["sigma"] * np.sqrt(abs(of_widths)) / ndim

    area, area_error, baseline = areas(fit, covariance)
    rows["area"], rows["area_error"] = samples.unit * area, samples.unit * area_error
    rows["baseline"] = samples.plane(peaks["position"]) + samples.unit * baseline
    rows["log_bayes"] = _log_bayes(fit, query.sign)
    if query.wants_doubtful:  # a classifier may read it
        rows["prominence"] = np.nan_to_num(prominence(fit.fitter, peaks))
    return rows


def _log_bayes(fit: FinalFit, sign: int) -> NDArray:
    """The ln BF of `skshape.bayes` for each peak's window, in its residual."""
    columns = [kernel.ALONG, kernel.ACROSS, kernel.COUNT]
    along, across, count = fit.ordinary[:, columns].T.copy()
    terms = len(fit.fitter.problem.powers) + 1
    out = np.empty(len(along))
    log_bayes(along, across, count - terms, sign, out)
    return out
