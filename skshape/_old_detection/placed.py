"""Measuring peaks where the user puts them, in one array in memory."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from skshape._kernels.peaks import LOG_WIDTH, WINGS
from skshape._old_detection.background import estimate_background
from skshape._old_detection.edges import find_edges
from skshape._old_detection.final_fit import final_fit
from skshape._old_detection.fit import Fitter
from skshape._old_detection.measurement import measure, without_peaks
from skshape._old_detection.noise import ROUNDS_BEFORE_CROWD, estimate_noise
from skshape._old_detection.peaks import peak_table, select
from skshape._old_detection.progress import Progress
from skshape._old_detection.query import Query
from skshape._old_detection.reshaping import give_wings
from skshape._old_detection.robust import quiet_spread
from skshape._old_detection.rows import Measured, unknown_rows
from skshape._old_detection.samples import Samples
from skshape._old_detection.visibility import is_covered, smoothed

COMMON_STRETCH = "common_stretch"
"""In `Query.vary`: the given widths keep their ratios, but follow the brightest
peaks'."""

WIDTH_PASSES = 3
"""Of the first fit, if widths are fitted: a window grows with its peak between them."""

WRONG_WIDTH = 1.2
"""The factor from which a given width is wrong. Footprints make up for less."""

BRIGHTEST = 25
"""Peaks on which a given width is tried. Their median is precise enough."""

SHOWS_WIDTH = 15.0
"""The signal-to-noise ratio from which a peak's width is known to a tenth."""

SURE_LEVELS = 5.0
"""Noise levels that the data must reach there: that ratio takes the noise for white."""

SHAPE_SPREAD = 0.05
"""How far the logarithms of like peaks' widths differ. It keeps one very bright peak
from deciding the common width alone."""


def measure_placed(
    query: Query, samples: Samples, positions: NDArray, widths: NDArray
) -> Measured:
    """A row for each position, in their order. One with no sample near it is unknown.

    If the widths are fixed and prove wrong, the amplitudes are still those at the given
    widths. The areas and the baseline are not bound to them, and come from the true
    ones.
    """
    measured, stretch = _measure(query, samples, positions, widths)
    if abs(np.log(stretch)).max() < np.log(WRONG_WIDTH):
        return measured
    true, _ = _measure(query, samples, positions, stretch * widths)
    for name in ("area", "area_error", "baseline"):
        measured.rows[name] = true.rows[name]
    return true._replace(rows=measured.rows)


def _measure(
    query: Query, samples: Samples, positions: NDArray, widths: NDArray
) -> tuple[Measured, NDArray]:
    """The rows at these widths, and the factor by which those should be wider.

    The peaks are fitted once in white noise. With them off, the background and the
    noise are estimated again, and the search's last fit and its measuring follow.
    """
    edges, found = find_edges(samples, query.shapes), Progress.start(samples)
    background = estimate_background(samples, query.shapes, edges, found.rest)
    noise = estimate_noise(query, samples, background, found, previous=None)
    fitter = Fitter.make(query, samples, noise, found.rest - background.values)
    peaks = _peaks_at(fitter, positions, widths)
    has_data = is_covered(fitter, peaks)
    rows, stretch = unknown_rows(positions), np.ones(positions.shape[1])
    if not has_data.any():
        return without_peaks(query, samples, background, noise)._replace(
            rows=rows
        ), stretch

    peaks = _fit_first(query, fitter, select(peaks, has_data))
    if query.shapes.is_bump and query.vary.isdisjoint({"width", "common_width"}):
        stretch = _stretch_of_brightest(fitter, peaks)
    if COMMON_STRETCH in query.vary:
        peaks = _with_widths(fitter, peaks, peaks["log_width"] + np.log(stretch))
        stretch = np.ones(len(stretch))
    if query.shapes.is_flexible and samples.values.ndim == 1:
        # A line's wings reach beyond any footprint. Spots get an aperture correction.
        peaks["threshold"] = noise.responses[0].threshold
        peaks = give_wings(fitter.ordinary(), peaks)
    rest = fitter.residual + background.values
    found = replace(found, peaks=peaks, rest=rest, rounds=ROUNDS_BEFORE_CROWD)
    background = estimate_background(samples, query.shapes, edges, rest)
    quiet = background.values + noise.without_sources(rest - background.values)
    noise = estimate_noise(
        query, samples, background, replace(found, rest=quiet), noise
    )
    fit = final_fit(query, samples, background, noise, found)

    fit.peaks["is_own"] = fit.peaks["is_listed"] = fit.peaks["is_sure"] = True
    fit.peaks["height"] = fit.peaks["amplitude"]
    measured = measure(query, background, noise, fit)
    measured.rows["snr"] = (
        abs(measured.rows["amplitude"]) / measured.rows["amplitude_error"]
    )
    rows[has_data] = measured.rows
    return measured._replace(rows=rows), stretch


def _peaks_at(fitter: Fitter, positions: NDArray, widths: NDArray) -> NDArray:
    """Peaks as high as the residual is at their positions."""
    peaks = peak_table(*positions.shape)
    peaks["position"] = peaks["anchor"] = positions
    peaks["log_width"] = np.log(widths / fitter.shapes.sigma)
    peaks["scale"] = np.exp(peaks["log_width"].mean(axis=1))
    heights = smoothed(fitter, fitter.residual, positions, np.zeros(positions.shape))
    peaks["amplitude"] = np.nan_to_num(heights)
    peaks["height"] = peaks["amplitude"]  # which no fit changes
    return peaks


def _fit_first(query: Query, fitter: Fitter, peaks: NDArray) -> NDArray:
    """Take the peaks off the residual, by ordinary least squares."""
    fitter.take_off(peaks)
    ordinary = fitter.ordinary()
    if query.vary.isdisjoint({"width", "common_width"}):
        return ordinary.fit(peaks, fitter.groups(peaks)).peaks
    with_widths = ordinary.freeing(query.vary | {"width"})
    for _ in range(WIDTH_PASSES):
        peaks, _, covariance = with_widths.fit(peaks, fitter.groups(peaks))
    if "common_width" not in query.vary:
        return peaks
    return _with_widths(fitter, peaks, _weighted_median(peaks["log_width"], covariance))


def _with_widths(fitter: Fitter, peaks: NDArray, log_widths: NDArray) -> NDArray:
    """Fit the peaks again, at these widths."""
    new = select(peaks)
    new["log_width"] = log_widths
    fitter.exchange(peaks, new)
    return fitter.ordinary().fit(new, fitter.groups(new)).peaks


def _stretch_of_brightest(fitter: Fitter, peaks: NDArray) -> NDArray:
    """On each axis, the fitted widths of the brightest peaks over the given ones."""
    brightest = np.argsort(-abs(peaks["fit_snr"]))[:BRIGHTEST]
    given = select(peaks, brightest[abs(peaks["fit_snr"][brightest]) > SHOWS_WIDTH])
    least = SURE_LEVELS * quiet_spread(fitter.noise.residual)
    given = select(given, abs(given["height"]) > least)
    if not len(given):
        return np.ones(fitter.residual.ndim)
    trial = (
        replace(fitter, residual=fitter.residual.copy()).ordinary().freeing({"width"})
    )
    fitted = given
    for _ in range(WIDTH_PASSES):
        fitted, _, covariance = trial.fit(fitted, trial.groups(fitted))
    return np.exp(
        _weighted_median(fitted["log_width"] - given["log_width"], covariance)
    )


def _weighted_median(log_widths: NDArray, covariance: NDArray) -> NDArray:
    """On each axis, their median, weighted by their precision."""
    ndim = log_widths.shape[1]
    variances = covariance.diagonal(0, 1, 2)[:, LOG_WIDTH:WINGS][:, -ndim:]
    weights = 1 / (variances + SHAPE_SPREAD**2)
    return np.quantile(log_widths, 0.5, 0, weights=weights, method="inverted_cdf")
