"""Which of the fitted peaks are listed. The others only served to clean the data."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from skshape._old_detection.final_fit import FinalFit
from skshape._old_detection.fit import Fitter
from skshape._old_detection.peaks import select
from skshape._old_detection.query import Query
from skshape._old_detection.shapes import WIDEST
from skshape._old_detection.significance import has_filters_sign, significance
from skshape._old_detection.visibility import shows_in_the_data


def with_verdicts(query: Query, fit: FinalFit) -> FinalFit:
    """The same fit, with each peak marked as a true one or a helper, and as listed.

    A true peak is significant and shows in the data. It is sure if it also has the sign
    that was asked for. If the query wants doubtful ones, the others of that sign are
    listed too, down to its share of the threshold.
    """
    fitter, peaks = fit.fitter, select(fit.peaks)
    peaks["significance"] = significance(fitter, peaks, fit.report, fit.ordinary)
    is_significant = (peaks["significance"] >= 1) & ~peaks["is_doubtful"]
    is_too_wide = _is_background(fitter, peaks)
    may_be_peak = has_filters_sign(peaks) & ~is_too_wide
    rows = np.flatnonzero(is_significant & may_be_peak)
    peaks["is_own"][rows] = shows_in_the_data(fitter, select(peaks, rows))

    is_wanted = query.is_asked_for(peaks["amplitude"]) & _is_inside(fitter, peaks)
    peaks["is_sure"] = peaks["is_listed"] = is_wanted & peaks["is_own"]
    if query.wants_doubtful:
        is_likely = peaks["significance"] >= query.threshold_share
        peaks["is_listed"] = is_wanted & may_be_peak & is_likely
    peaks["is_helper"] = is_significant & ~peaks["is_own"]
    return replace(fit, peaks=peaks)


def _is_inside(fitter: Fitter, peaks: NDArray) -> NDArray:
    """Whether each peak's top lies within the data."""
    position, end = peaks["position"], np.subtract(fitter.residual.shape, 0.5)
    return np.all((position > -0.5) & (position < end), axis=1)


def _is_background(fitter: Fitter, peaks: NDArray) -> NDArray:
    """Whether each is too wide to count as a peak."""
    width = np.exp(peaks["log_width"].mean(axis=1))
    widest = WIDEST * fitter.shapes.scales[-1]
    return (width > widest) | np.isclose(width, widest)
