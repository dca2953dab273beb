"""Which of the fitted peaks are listed. The others only served to clean the data."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from skshape._detection.final_fit import FinalFit
from skshape._detection.fit import Fitter
from skshape._detection.peaks import select
from skshape._detection.query import Query
from skshape._detection.shapes import WIDEST
from skshape._detection.significance import has_filters_sign, significance
from skshape._detection.visibility import shows_in_the_data


def listed(query: Query, fit: FinalFit) -> FinalFit:
    """The peaks that are significant and that show in the data: those are sure.

    If the query wants doubtful ones, the others stay too, down to its share of the
    threshold.
    """
    fitter, peaks = fit.fitter, select(fit.peaks)
    peaks["significance"] = significance(fitter, peaks, fit.report, fit.ordinary)
    is_wanted = query.is_asked_for(peaks["amplitude"]) & has_filters_sign(peaks)
    is_wanted &= _is_inside(fitter, peaks) & ~_is_background(fitter, peaks)

    is_significant = (peaks["significance"] >= 1) & ~peaks["is_doubtful"]
    rows = np.flatnonzero(is_wanted & is_significant)
    peaks["is_sure"][rows] = shows_in_the_data(fitter, select(peaks, rows))
    is_listed = peaks["is_sure"]
    if query.wants_doubtful:
        is_listed = is_wanted & (peaks["significance"] >= query.threshold_share)
    return replace(fit, peaks=peaks).only(is_listed)


def _is_inside(fitter: Fitter, peaks: NDArray) -> NDArray:
    """Whether each peak's top lies within the data."""
    position, end = peaks["position"], np.subtract(fitter.residual.shape, 0.5)
    return np.all((position > -0.5) & (position < end), axis=1)


def _is_background(fitter: Fitter, peaks: NDArray) -> NDArray:
    """Whether each is too wide to count as a peak."""
    width = np.exp(peaks["log_width"].mean(axis=1))
    widest = WIDEST * fitter.shapes.scales[-1]
    return (width > widest) | np.isclose(width, widest)
