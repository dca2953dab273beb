"""Is a fitted peak more than noise?

The filters decide that, since the threshold is true only for their fixed widths. The
fit must bear them out, and the peak's own residuals may raise its error.
"""

import numpy as np
from numpy.typing import NDArray

from skshape._kernels import fit_report
from skshape._kernels.canvas import project
from skshape._old_detection.fit import Fitter
from skshape._old_detection.peaks import select
from skshape._old_detection.shapes import as_volume, on_three_axes

BEYOND_FILTER = 2.0
"""Times the widest filter's scale, from which that filter misses a peak's flat top."""

WIDE_FIT_SHARE = 0.5
"""The share of its fit's snr that such a peak is given: the fit was free to choose a
width, and noise gains by that."""

GAP_LEAD = 1.41
"""The most by which a filter's snr may exceed the fit's, where samples have weights.
The filter sees stand-ins for the poor ones, and the fit does not. This is the root of
2: half of what the filter saw may be made up."""

LEAST_FIT_SHARE = 0.5
"""Of the filter's snr: what a fit must reach, if it does not reach the threshold."""

OUTLIER_WIDTH = 0.78
"""Of the finest scale. A narrower peak may be an outlier. It is half a standard
deviation of the widths' prior below the nominal."""

BRIGHT = 3.0
"""Times the threshold, from which a peak's width is known well enough to believe."""

BRIGHT_WIDTH = 0.5
"""Of the finest scale: the width at which such a peak is tried as well."""


def rescored(fitter: Fitter, peaks: NDArray) -> NDArray:
    """The peaks, each as the best filter reads it with all the others taken off."""
    peaks, noise = select(peaks), fitter.noise
    if not len(peaks):
        return peaks
    shape = np.array(fitter.residual.shape)
    at = np.round(peaks["position"]).astype(int).clip(0, shape - 1)
    widest = noise.responses[-1].filter.scale
    is_wide = peaks["log_width"].min(axis=1) > np.log(BEYOND_FILTER * widest)
    peaks["snr"] = np.where(is_wide, WIDE_FIT_SHARE * peaks["fit_snr"], 0)
    peaks["height"] = peaks["amplitude"]
    for response in noise.responses:
        own_response = project(
            fitter.compiled,
            peaks["parameters"].copy(),
            as_volume(response.filter.kernel),
            on_three_axes(at, 0),
            on_three_axes(shape, 1),
        )
        reading = noise.read(response, at)  # of the residual, without the peak itself
        height = own_response * peaks["amplitude"] + reading.amplitude
        snr = height * np.sign(peaks["amplitude"]) / reading.error
        is_better = snr / reading.threshold > peaks["snr"] / peaks["threshold"]
        peaks["height"][is_better] = height[is_better]
        peaks["snr"][is_better] = snr[is_better]
        peaks["threshold"][is_better] = reading.threshold[is_better]
    if fitter.samples.weights:
        peaks["snr"] = np.minimum(peaks["snr"], GAP_LEAD * peaks["fit_snr"])
    return peaks


def is_borne_out(peaks: NDArray) -> NDArray:
    """Whether each peak's fit finds about what its filter did."""
    least = np.minimum(peaks["threshold"], LEAST_FIT_SHARE * peaks["snr"])
    return (peaks["fit_snr"] >= least) & has_filters_sign(peaks)


def has_filters_sign(peaks: NDArray) -> NDArray:
    """Whether each peak's fit has the sign that its filter found."""
    return peaks["amplitude"] * peaks["height"] > 0


def significance(
    fitter: Fitter, peaks: NDArray, whitened: NDArray, ordinary: NDArray
) -> NDArray:
    """Each peak's snr over its threshold, once its own scatter is allowed for.

    Its error becomes the mean of the filter's and the sandwich estimate from its
    residuals (White 1980), if that is greater. For N counts on a background of b those
    are sqrt(b) and sqrt(N), which gives the variance-stabilised statistic
    2 (sqrt(N) - sqrt(b)). A lone count or a hot pixel then has an snr of 2 at most.

    `whitened` and `ordinary` are the reports of the two kinds of fit. An outlier
    scatters in both, unlike a sharp edge, so the lesser scatter counts.
    """
    scatter = np.minimum(
        _scatter(fitter, peaks, whitened), _scatter(fitter.ordinary(), peaks, ordinary)
    )
    return peaks["snr"] / np.maximum((1 + scatter) / 2, 1) / peaks["threshold"]


def _scatter(fitter: Fitter, peaks: NDArray, report: NDArray) -> NDArray:
    """Each amplitude's sandwich standard error, over the filter's.

    An outlier fits a very narrow peak well, so such a peak is judged as if it had the
    nominal width. A bright one may also pass at half of that.
    """
    finest = fitter.shapes.scales[0]
    scatter = _scatter_in(report, peaks)
    is_narrow = (peaks["log_width"] < np.log(OUTLIER_WIDTH * finest)).any(axis=1)
    if not is_narrow.any():
        return scatter
    scatter[is_narrow] = _scatter_if_wider(fitter, select(peaks, is_narrow), finest)
    is_bright = is_narrow & (peaks["snr"] > BRIGHT * peaks["threshold"])
    at_half = _scatter_if_wider(fitter, select(peaks, is_bright), BRIGHT_WIDTH * finest)
    scatter[is_bright] = np.minimum(scatter[is_bright], at_half)
    return scatter


def _scatter_if_wider(fitter: Fitter, peaks: NDArray, least_scale: float) -> NDArray:
    """The same, for plain peaks of at least this scale in their places."""
    plain = select(peaks)
    plain["log_width"] = np.maximum(plain["log_width"], np.log(least_scale))
    plain["wings"] = plain["tail"] = 0
    return _scatter_in(fitter.instead(peaks, plain, iterate=False).report, peaks)


def _scatter_in(report: NDArray, peaks: NDArray) -> NDArray:
    """A report's sandwich error, over the greater of its own and the filter's error."""
    fit_error, filter_error = (
        report[:, fit_report.ERROR],
        abs(peaks["height"]) / peaks["snr"],
    )
    sandwich_error = report[:, fit_report.SCATTER] * fit_error
    return sandwich_error / np.maximum(fit_error, filter_error)
