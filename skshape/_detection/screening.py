"""Which of the fitted peaks are listed."""

import numpy as np
from numpy.typing import NDArray

from skshape._detection import constants
from skshape._detection.fit import Fitter
from skshape._detection.measurement import FinalFit
from skshape._detection.peaks import select
from skshape._detection.query import Query
from skshape._detection.threshold import sandwich_factor
from skshape._kernels import least_squares as kernel


def listed(query: Query, fitter: Fitter, fit: FinalFit) -> tuple[NDArray, NDArray]:
    """Mask of the peaks to list, and each one's height over its own scatter."""
    peaks = fit.peaks
    scatter = _scatter(fitter, peaks, fit.report, fit.ordinary)
    snr = peaks["snr"] / sandwich_factor(scatter)
    is_significant = snr >= query.leniency * peaks["threshold"]
    keep = is_significant & _has_sign(peaks, query.sign) & _is_inside(fitter, peaks)
    return keep & ~_is_background(fitter, peaks), snr


def _has_sign(peaks: NDArray, sign: int) -> NDArray:
    """Whether the fit has the sign that is asked for, and the filter agrees."""
    amplitude = peaks["amplitude"]
    return (amplitude * sign >= 0) & (amplitude * peaks["height"] > 0)


def _is_inside(fitter: Fitter, peaks: NDArray) -> NDArray:
    """Whether each peak's top lies within the data."""
    position, end = peaks["position"], np.subtract(fitter.residual.shape, 0.5)
    return np.all((position > -0.5) & (position < end), axis=1)


def _is_background(fitter: Fitter, peaks: NDArray) -> NDArray:
    """Whether each is too wide to count as a peak."""
    widest = np.log(constants.WIDEST * fitter.shapes.scales[-1]) - constants.PRECISION
    return peaks["log_width"].mean(axis=1) >= widest


def _scatter(
    fitter: Fitter, peaks: NDArray, whitened: NDArray, ordinary: NDArray
) -> NDArray:
    """Each amplitude's sandwich standard error, over the filter's.

    An outlier fits a narrow peak well, so those are judged at the nominal width, or
    also at half of it if bright. An outlier shows both in the whitened residuals
    and in the plain ones, unlike a sharp edge.
    """
    finest = np.log(fitter.shapes.scales[0])
    narrow = (peaks["log_width"] < finest - constants.WIDTH_PRIOR / 2).any(axis=1)
    is_bright = peaks["snr"] * constants.SHARE > peaks["threshold"]
    ratios = []
    for each, report in ((fitter, whitened.copy()), (fitter.white(), ordinary.copy())):
        for rows, least in ((narrow, finest), (narrow & is_bright, finest - np.log(2))):
            old, plain = select(peaks, rows), select(peaks, rows)
            plain["log_width"] = plain["log_width"].clip(least)
            plain["wings"] = plain["tail"] = 0
            report[rows] = each.instead(old, plain, iterate=False).report
            share = report[:, kernel.ERROR] * peaks["snr"] / abs(peaks["height"])
            ratios.append(report[:, kernel.SCATTER] * np.minimum(share, 1))
    return np.min(ratios, axis=0)
