"""Which of the fitted peaks are true, and which are listed."""

import numpy as np
from numpy.typing import NDArray

from skshape._detection.noise import Noise, Templates
from skshape._detection.peaks import joined, select
from skshape._detection.pursuit.candidates import find_candidates
from skshape._detection.pursuit.fit import Fitter
from skshape._detection.pursuit.responses import take_in
from skshape._detection.pursuit.rounds import is_new
from skshape._detection.query import DOUBTFUL_SHARE, Query

WIDEST = 7.99
"""Multiple of the largest scale from which a bump counts as background. A spot's fit
ends at 8. One in a volume ends at 4, and a blob that is wider still is listed so."""


def judged(
    query: Query, templates: Templates, noise: Noise, fitter: Fitter, peaks: NDArray
) -> tuple[NDArray, NDArray]:
    """The peaks and any doubtful ones, and a mask of those that get a row.

    A true peak is given, or it is significant and has its top within the data. It is
    sure if it also has the sign that was asked for. Only true ones stay subtracted.
    """
    shapes, n_found = query.shapes, len(peaks)
    peaks["shape_probability"] = 1
    if shapes.n_kinds > 1 and len(peaks):
        peaks = fitter.with_likeliest_kinds(peaks)
    if query.wants_doubtful and query.n_channels == 1:
        peaks = joined(peaks, _doubtful(query, templates, noise, fitter, peaks))
    is_subtracted = np.arange(len(peaks)) < n_found
    report_in_white_noise(fitter, peaks, is_subtracted)
    peaks["significance"] = _significance(peaks, noise.threshold[peaks["frame"], 0])

    may_be_peak = _may_be_peak(query, peaks, fitter.residual.shape[1:])
    is_significant = is_subtracted & may_be_peak & (peaks["significance"] >= 1)
    peaks["is_true"] = is_significant | peaks["is_given"]
    fitter.put_back(select(peaks, is_subtracted & ~peaks["is_true"]))
    is_wanted = query.is_asked_for(peaks["amplitude"]) & may_be_peak
    peaks["is_sure"] = is_wanted & peaks["is_true"]
    if query.is_measuring:
        return peaks, peaks["is_given"]
    if query.wants_doubtful:
        return peaks, is_wanted & (peaks["significance"] >= DOUBTFUL_SHARE)
    return peaks, peaks["is_sure"]


def report_in_white_noise(fitter: Fitter, peaks: NDArray, is_off: NDArray) -> None:
    """Give the peaks, in place, the residuals that an ordinary fit would leave."""
    ordinary = fitter.in_white_noise(peaks, is_off)
    for name in ("along", "across", "count"):
        peaks[name] = ordinary[name]
    scatter = peaks["scatter"] * peaks["fit_noise"] / peaks["noise"]
    peaks["scatter"] = np.minimum(scatter, ordinary["scatter"])


def _may_be_peak(query: Query, peaks: NDArray, shape: tuple[int, ...]) -> NDArray:
    """Whether each has its filter's sign, lies within the data, and is not too wide."""
    shapes, at = query.shapes, peaks["position"]
    stretch = (peaks["widths"] / shapes.sigma).prod(axis=1) ** (1 / shapes.ndim)
    is_inside = ((at > -0.5) & (at < np.subtract(shape, 0.5))).all(axis=1)
    has_sign = peaks["amplitude"] * peaks["height"] > 0
    return has_sign & is_inside & (stretch < WIDEST * shapes.scales[-1])


def _significance(peaks: NDArray, normal_threshold: NDArray) -> NDArray:
    """Each peak's snr over its threshold, or over one that allows for its own scatter.

    For that, its error is the mean of the filter's and the sandwich estimate from its
    residuals. For N counts on a background of b those are sqrt(b) and sqrt(N), which
    gives the variance-stabilised statistic 2 (sqrt(N) - sqrt(b)).
    """
    by_scatter = normal_threshold * (1 + peaks["scatter"]) / 2
    return peaks["snr"] / np.maximum(by_scatter, peaks["threshold"])


def _doubtful(
    query: Query, templates: Templates, noise: Noise, fitter: Fitter, peaks: NDArray
) -> NDArray:
    """The further candidates down to a share of the threshold, each fitted alone.

    They are for "auto" or a classifier to judge, so they need not show in the data.
    They are not taken off the residual, and so change no other row.
    """
    new = find_candidates(noise, templates, DOUBTFUL_SHARE)
    new["baseline"] = fitter.background_at(new)
    new = select(new, is_new(fitter, new, peaks))
    new = take_in(query, noise, fitter.residual.copy(), new)
    new = select(new, query.is_asked_for(new["height"]))
    nothing = select(new)
    nothing["amplitude"], new["shape_probability"] = 0, 1
    return fitter.instead(nothing, new)
