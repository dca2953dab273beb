"""From fitted peaks to rows, on one baseline. Nothing is decided here.

`detect` ends with this step, and `measure` takes it on peaks where the user puts them.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import map_coordinates

from skshape._kernels import fit_report
from skshape._kernels import footprints as summed
from skshape._kernels.bayes_factor import log_bayes
from skshape._kernels.peaks import AMPLITUDE, LOG_WIDTH, POSITION, WINGS
from skshape._old_detection import quality
from skshape._old_detection.area import areas
from skshape._old_detection.background import Background
from skshape._old_detection.baseline import Settled, settle
from skshape._old_detection.final_fit import FinalFit
from skshape._old_detection.fit import Fitter
from skshape._old_detection.noise import Noise
from skshape._old_detection.peaks import select
from skshape._old_detection.query import Query
from skshape._old_detection.rows import Measured, blank_rows
from skshape._old_detection.samples import Samples
from skshape._old_detection.shares import Summands, all_sums
from skshape._old_detection.visibility import prominence


def measure(
    query: Query, background: Background, noise: Noise, fit: FinalFit
) -> Measured:
    """A row for each listed peak, in the data's units.

    `noise` is the search's. That of `fit` also counts what is left of a crowd.
    """
    fitter, samples = fit.fitter, fit.fitter.samples
    settled = settle(query, fit, background, noise)
    peaks, baseline = settled.forms, settled.baseline
    # Shot noise and misfit show as scatter, and the errors grow with it.
    covariance = fit.covariance * np.maximum(peaks["scatter"], 1)[:, None, None] ** 2
    rows = _rows_of_forms(query, replace(fit, peaks=peaks, covariance=covariance))
    _add_sums(rows, fitter, settled, covariance)
    position = peaks["position"]
    level = map_coordinates(baseline, position.T, order=1, mode="nearest")
    level += _earlier_steps(fitter, peaks)
    rows["baseline"] = samples.plane(position) + samples.unit * level
    return _with_model(query, samples, rows[peaks["is_listed"]], baseline, fitter.noise)


def without_peaks(
    query: Query, samples: Samples, background: Background, noise: Noise
) -> Measured:
    """The result for data in which nothing was found."""
    rows = blank_rows(0, samples.values.ndim)
    return _with_model(query, samples, rows, background.values, noise)


def _with_model(
    query: Query, samples: Samples, rows: NDArray, baseline: NDArray, noise: Noise
) -> Measured:
    if not query.wants_model:
        return Measured(rows)
    everywhere = np.moveaxis(np.indices(baseline.shape), 0, -1)
    spread = noise.spread_at(everywhere.reshape(-1, baseline.ndim))
    spread = samples.unit * spread.reshape(baseline.shape)
    return Measured(
        rows,
        baseline=samples.plane(everywhere) + samples.unit * baseline,
        noise_factor=spread / samples.given_noise,
    )


def _rows_of_forms(query: Query, fit: FinalFit) -> NDArray:
    """Rows with the columns that the fit gives."""
    fitter, peaks, shapes = fit.fitter, fit.peaks, query.shapes
    unit, ndim = fitter.samples.unit, fitter.residual.ndim
    rows = blank_rows(len(peaks), ndim)
    for name in ("position", "snr", "kind", "wings", "tail"):
        rows[name] = peaks[name]
    for name in ("significance", "scatter", "is_sure"):
        rows[name] = peaks[name]
    rows["shape_probability"] = fit.kind_probability
    rows["log_bayes"] = _log_bayes(fit, query)
    if query.wants_doubtful:  # a classifier may read it
        rows["prominence"] = np.nan_to_num(prominence(fitter, peaks))

    covariance = fit.covariance
    errors = np.sqrt(abs(covariance.diagonal(0, 1, 2)))
    rows["error"] = errors[:, POSITION:LOG_WIDTH][:, -ndim:]

    per_template = unit / shapes.given_height[peaks["kind"].astype(int)]
    rows["amplitude"] = per_template * peaks["amplitude"]
    rows["amplitude_error"] = per_template * errors[:, AMPLITUDE]
    rows["height"] = per_template * abs(peaks["height"])

    # ln(sigma) is the mean of ln(width) over the axes.
    rows["widths"] = shapes.sigma * np.exp(peaks["log_width"])
    rows["sigma"] = np.exp(np.log(rows["widths"]).mean(axis=1))
    of_widths = covariance[:, LOG_WIDTH:WINGS, LOG_WIDTH:WINGS].sum(axis=(1, 2))
    rows["sigma_error"] = rows["sigma"] * np.sqrt(abs(of_widths)) / ndim
    return rows


def _add_sums(
    rows: NDArray, fitter: Fitter, settled: Settled, covariance: NDArray
) -> None:
    """Fill in the areas, and the columns that say how far a row can be trusted."""
    peaks, footprints, has_foot = settled.peaks, settled.footprints, settled.has_foot
    unit = fitter.samples.unit
    summands = Summands.make(fitter)
    sums = all_sums(fitter, summands, peaks, footprints)
    # A clipped top fits better as two, and leaves shoulders, without being a blend.
    is_saturated = quality.is_saturated(fitter, peaks)
    is_blended = quality.overlaps_any(fitter, peaks, select(peaks, peaks["is_own"]))
    is_blended |= peaks["fits_as_pair"] & ~is_saturated
    has_shoulder = quality.has_shoulder(fitter, peaks) & ~is_saturated
    area = areas(
        fitter, peaks, covariance, footprints, summands, sums, has_foot, is_blended
    )
    rows["area"], rows["area_error"] = unit * area.value, unit * np.sqrt(area.variance)

    rows["misfit"] = quality.misfit(sums, fitter.noise.spread_at(peaks["position"]))
    rows["is_saturated"] = is_saturated
    rows["is_at_edge"] = quality.is_at_edge(fitter, peaks)
    rows["is_blended"] = is_blended | has_shoulder
    rows["has_gap"] = sums[:, summed.MISSING] > 0
    if fitter.residual.ndim == 2:
        widths = fitter.widths(peaks)
        rows["elongation"], rows["angle"] = quality.elongation_and_angle(sums, widths)


def _earlier_steps(fitter: Fitter, peaks: NDArray) -> NDArray:
    """The sum of the steps before each peak: they are part of the level under it."""
    rises = fitter.compiled.rise[peaks["kind"].astype(int)] * peaks["amplitude"]
    order = peaks["position"][:, -1].argsort()
    return rises[order].cumsum()[order.argsort()] - rises


def _log_bayes(fit: FinalFit, query: Query) -> NDArray:
    """The ln BF of `skshape.bayes` for each peak's window, in its residual."""
    columns = [fit_report.ALONG, fit_report.ACROSS, fit_report.COUNT]
    along, across, count = fit.ordinary[:, columns].T.copy()
    terms = len(fit.fitter.problem.powers) + 1
    if query.block_size > 1:
        # Add back the residual that averaging removed, in units of the means' noise.
        lost = query.sample_noise_ratio * np.sqrt(count * (1 - 1 / query.block_size))
        across = np.hypot(across, lost)
        count *= query.block_size
    out = np.empty(len(along))
    log_bayes(along, across, count - terms, query.sign, out)
    return out
