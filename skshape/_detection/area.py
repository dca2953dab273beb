"""A peak's area: the integral of its fitted form, or a plain sum where none fits."""

import numpy as np
from numpy.typing import NDArray

from skshape._detection.final_fit import FinalFit
from skshape._detection.robust import CLIP
from skshape._detection.shapes import as_volume, on_three_axes
from skshape._kernels import aperture
from skshape._kernels import peaks as drawing
from skshape._kernels.least_squares import BASELINE, SCATTER

APERTURE = 5.0
"""Widths to which an area is summed: more holds more tail, but also more noise."""

TAIL_STRETCH = 2.0
"""By this much the aperture grows for each unit of tail."""

LONG_TAIL = 0.15
"""From this tail on, no form foretells where a peak ends."""

MISFIT_SCATTER = 2.0
"""A peak may misfit if its residuals scatter this many times more than the noise."""

HIDING_EXCESS = 2.0
"""Any peak may misfit if the noise's coarse power exceeds its white power by this many
times that power: a misfit would pass for such noise."""

SURE_MISFIT = 3.0
"""Times the scatter in the ring around it, by which a peak surely misfits."""

CLEAN_RING = 0.09
"""Of the amplitude. With less scatter in its ring, a long tail is better summed."""


def areas(fit: FinalFit, covariance: NDArray) -> tuple[NDArray, NDArray, NDArray]:
    """Each peak's area, the error of that, and the baseline that it stands on."""
    area, error = _integrals(fit, covariance)
    baseline = fit.baseline.copy()
    if not fit.fitter.shapes.is_flexible:  # any other template is believed as it is
        return area, error, baseline
    rows = np.flatnonzero(_may_misfit(fit) | _is_tailing(fit.peaks))
    is_better, *summed = _sums(fit.only(rows), area[rows], error[rows])
    for column, values in zip((area, error, baseline), summed, strict=True):
        column[rows[is_better]] = values[is_better]
    return area, error, baseline


def _integrals(fit: FinalFit, covariance: NDArray) -> tuple[NDArray, NDArray]:
    """The integral of each fitted form, and its error."""
    peaks, ndim = fit.peaks, fit.fitter.residual.ndim
    area = fit.fitter.shapes.area[peaks["kind"].astype(int)] * peaks["amplitude"]
    area *= np.exp(peaks["log_width"].sum(axis=1))
    gradient = np.zeros((len(peaks), drawing.N_FITTED))  # of ln(area)
    gradient[:, drawing.AMPLITUDE] = 1 / peaks["amplitude"]
    gradient[:, drawing.LOG_WIDTH : drawing.WINGS] = 1

    has_wings = peaks["wings"] != 0
    forms = peaks["parameters"][has_wings, drawing.WINGS : drawing.KIND]
    gain, *slopes = drawing.integrate(forms, ndim).T
    area[has_wings] *= gain
    gradient[has_wings, drawing.WINGS :] = (slopes / gain).T
    variance = np.einsum("pi,pij,pj->p", gradient, covariance, gradient)
    return area, abs(area) * np.sqrt(abs(variance))


def _is_tailing(peaks: NDArray) -> NDArray:
    return abs(peaks["tail"]) > LONG_TAIL


def _may_misfit(fit: FinalFit) -> NDArray:
    could_hide = fit.fitter.problem.excess[0] > HIDING_EXCESS
    return (fit.ordinary[:, SCATTER] > MISFIT_SCATTER) | could_hide


def _sums(
    fit: FinalFit, integral: NDArray, integral_error: NDArray
) -> tuple[NDArray, NDArray, NDArray, NDArray]:
    """Whether each area is better summed; that sum, its error, and its baseline.

    The sum is taken above the level of a ring that reaches twice as far.
    """
    fitter, peaks, is_tailing = fit.fitter, fit.peaks, _is_tailing(fit.peaks)
    widths = np.maximum(fitter.widths(peaks), fitter.shapes.sigma)
    radii = APERTURE * widths * (1 + TAIL_STRETCH * abs(peaks["tail"]))[:, None]
    sums = aperture.sum_apertures(
        as_volume(fitter.residual),
        fitter.problem.weights,
        fitter.compiled,
        peaks["parameters"].copy(),
        on_three_axes(radii, 1),
        CLIP,
    )
    ring_spread, peak_spread = sums[:, aperture.SPREAD], sums[:, aperture.MISFIT]
    is_clean = ring_spread < CLEAN_RING * abs(peaks["amplitude"])
    is_better = (peak_spread > SURE_MISFIT * ring_spread) | (is_tailing & is_clean)

    # In a signal, even wings are known well enough to count beyond the aperture.
    trusts_wings = ~is_tailing & (fitter.residual.ndim == 1)
    of_form = np.where(trusts_wings, integral, sums[:, aperture.MODEL])
    area = of_form + sums[:, aperture.LEFT]
    form_in_ring = np.where(trusts_wings, 0, sums[:, aperture.WINGS])
    background = fit.baseline - fit.report[:, BASELINE]
    baseline = background + sums[:, aperture.LEVEL] + form_in_ring

    sample_variance = 2 * ring_spread**2  # the spread is that of means of two samples
    of_sum = of_level = sums[:, aperture.INSIDE] * sample_variance
    of_misfit = peak_spread**2 * np.prod(np.sqrt(2 * np.pi) * widths, axis=1)
    error = np.sqrt(of_sum + of_level + of_misfit)
    error = np.where(is_tailing, error, np.maximum(error, integral_error))
    return is_better, area, error, baseline
