"""The first fit of the peaks that the user gives to `measure`."""

import numpy as np
from numpy.typing import NDArray

from skshape._detection.peaks import by_frame
from skshape._detection.pursuit.candidates import NEGLIGIBLE
from skshape._detection.pursuit.fit import Fitter
from skshape._detection.pursuit.rounds import fit_all
from skshape._detection.query import Query, as_indices

COMMON_STRETCH = "common_stretch"
"""In `Query.vary`: the given widths keep their ratios, but follow the bright peaks'."""

SHAPE_SPREAD = 0.05
"""How far the logarithms of like peaks' widths differ. It keeps one very bright peak
from deciding the common width alone."""

MOST_STRETCH = 2.5
"""Of a known width. A fit that goes beyond has spread from an empty place to a peak."""

SURE_WIDTH, DARK_WEIGHT = 5.0, 1e-9
"""The signal-to-noise ratio from which a peak's width counts, and the others'
weight."""


def fit_given(query: Query, fitter: Fitter, peaks: NDArray) -> NDArray:
    """Take them off the residual, with what the query lets vary."""
    if not len(peaks):
        return peaks
    has_common_width = not query.vary.isdisjoint({"common_width", COMMON_STRETCH})
    peaks["start_position"], peaks["start_widths"] = peaks["position"], peaks["widths"]
    peaks["is_given"] = peaks["needs_fit"] = True
    peaks["is_position_free"] = "position" in query.vary
    peaks["is_width_free"] = "width" in query.vary or has_common_width
    peaks["noise"] = peaks["grain"] = fitter.samples.white_noise[peaks["frame"]]
    peaks["negligible"] = NEGLIGIBLE * peaks["noise"]
    peaks["amplitude"] = fitter.residual[*as_indices(peaks, fitter.residual.shape).T]
    fitter.take_off(peaks)
    peaks = fit_all(fitter, peaks)
    if has_common_width:
        fitter.put_back(peaks)
        for own in by_frame(peaks, len(fitter.samples)):
            _share_widths(own, keeps_ratios=COMMON_STRETCH in query.vary)
        peaks["is_width_free"], peaks["needs_fit"] = False, True
        fitter.take_off(peaks)
        peaks = fit_all(fitter, peaks)
    return peaks


def _share_widths(peaks: NDArray, keeps_ratios: bool) -> None:
    """Give one frame's peaks their median width, weighted by precision, in place."""
    if len(peaks):
        given = peaks["start_widths"] if keeps_ratios else 1
        precisions = 1 / (peaks["sigma_error"] ** 2 + SHAPE_SPREAD**2)
        weights = np.where(peaks["fit_snr"] > SURE_WIDTH, precisions, DARK_WEIGHT)
        ratios = peaks["widths"] / given
        if keeps_ratios:
            is_astray = abs(np.log(ratios)).max(axis=1) > np.log(MOST_STRETCH)
            ratios[is_astray], weights[is_astray] = 1, DARK_WEIGHT
        stretch = np.quantile(ratios, 0.5, 0, weights=weights, method="inverted_cdf")
        peaks["widths"] = peaks["start_widths"] = given * stretch
