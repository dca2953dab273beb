"""From fitted peaks to rows: their errors, their areas, and the published ln BF."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from skshape._detection import constants, pursuit
from skshape._detection.area import integral, summed
from skshape._detection.fit import Fitted, Fitter
from skshape._detection.peaks import as_table, select
from skshape._detection.prominence import prominence
from skshape._detection.threshold import sandwich_factor
from skshape._kernels import least_squares as kernel
from skshape._kernels import peaks as drawing
from skshape._kernels.bayes_factor import log_bayes


def no_rows(ndim: int) -> NDArray:
    """An empty table of rows. The last five fields are for the selection."""
    names = (
        "position amplitude sigma snr log_bayes error amplitude_error sigma_error area "
        "area_error baseline widths kind shape_probability wings tail "
        "height significance is_sure scatter prominence"
    )
    kinds = dict.fromkeys(["position", "error", "widths"], f"({ndim},)f8") | {
        "is_sure": "?"
    }
    return np.empty(0, [(name, kinds.get(name, "f8")) for name in names.split()])


def measure(fitter: Fitter, peaks: NDArray, sign: int, leniency: float) -> NDArray:
    """A row for each peak of this sign that reaches its share of the threshold."""
    ndim, shapes, unit = fitter.residual.ndim, fitter.shapes, fitter.samples.unit
    if not len(peaks):
        return no_rows(ndim)
    probability = np.ones(len(peaks))
    if len(shapes.area) > 1:
        peaks, probability = pursuit.choose_kind(fitter, peaks)
    peaks, report, covariance = _last_fit(fitter, peaks)
    rises = shapes.compiled.rise[peaks["kind"].astype(int)] * peaks["amplitude"]
    order = peaks["position"][:, -1].argsort()
    baseline = (
        report[:, kernel.BASELINE] + rises[order].cumsum()[order.argsort()] - rises
    )

    ordinary = fitter.white().instead(peaks, peaks, iterate=False).report
    snr = peaks["snr"] / sandwich_factor(_scatter(fitter, peaks, report, ordinary))
    position, limit = peaks["position"], np.subtract(fitter.residual.shape, 0.5)
    listed = (snr >= leniency * peaks["threshold"]) & (peaks["amplitude"] * sign >= 0)
    listed &= ((position > -0.5) & (position < limit)).all(axis=1)  # its top is inside
    listed &= peaks["amplitude"] * peaks["height"] > 0
    widest = np.log(constants.WIDEST * shapes.scales[-1]) - constants.PRECISION
    listed &= peaks["log_width"].mean(axis=1) < widest
    peaks, ordinary = select(peaks, listed), ordinary[listed]

    # Shot noise and misfit show as scatter.
    covariance = covariance[listed] * peaks["scatter"].clip(1)[:, None, None] ** 2

    def error(gradient: NDArray) -> NDArray:
        variance = np.einsum("...i,...ij,...j", gradient, covariance, gradient)
        return np.sqrt(abs(variance))

    axes = np.eye(drawing.N_FITTED)[drawing.LOG_WIDTH - ndim : drawing.LOG_WIDTH]
    widths = np.roll(axes.sum(axis=0), drawing.LOG_WIDTH - drawing.POSITION)
    sigma = np.exp(np.log(fitter.widths(peaks)).mean(axis=1))
    area, gradient = integral(fitter, peaks)
    area_error, baseline = abs(area) * error(gradient + widths), baseline[listed]
    may_misfit = (ordinary[:, kernel.SCATTER] > 2) | (fitter.problem.excess[0] > 2)
    rows, *sums = summed(fitter, peaks, area, area_error, may_misfit)
    area[rows], area_error[rows], baseline[rows] = sums
    evidence, terms = np.empty(len(peaks)), len(fitter.problem.powers) + 1
    along, across, count = ordinary[
        :, [kernel.ALONG, kernel.ACROSS, kernel.COUNT]
    ].T.copy()
    log_bayes(along, across, count - terms, sign, evidence)
    stands = np.zeros(len(peaks))
    if leniency < 1:  # only a selection reads it
        stands = np.nan_to_num(prominence(fitter, peaks, fitter.samples.values))
    return as_table(
        position=peaks["position"],
        amplitude=unit * peaks["amplitude"],
        sigma=sigma,
        snr=peaks["snr"],
        log_bayes=evidence,
        error=np.transpose([error(axis) for axis in axes]),
        amplitude_error=unit * error(np.eye(drawing.N_FITTED)[drawing.AMPLITUDE]),
        sigma_error=sigma * error(widths / ndim),
        area=unit * area,
        area_error=unit * area_error,
        baseline=fitter.samples.plane(peaks["position"]) + unit * baseline,
        widths=fitter.widths(peaks),
        kind=peaks["kind"],
        shape_probability=probability[listed],
        wings=peaks["wings"],
        tail=peaks["tail"],
        height=unit * abs(peaks["height"]),
        significance=snr[listed] / peaks["threshold"],
        is_sure=(snr[listed] >= peaks["threshold"]) & ~peaks["is_doubtful"],
        scatter=peaks["scatter"],
        prominence=stands,
    )


def _last_fit(fitter: Fitter, peaks: NDArray) -> Fitted:
    """Fit all the peaks once more, for their covariance; the doubtful ones alone."""
    ndim, shapes, sure = fitter.residual.ndim, fitter.shapes, ~peaks["is_doubtful"]
    labels = len(peaks) + np.arange(len(peaks))
    labels[sure] = fitter.groups(select(peaks, sure))
    # The peaks' parameters have taken a share of the smooth noise out of the residual.
    room = fitter.residual.size / np.prod(np.sqrt(2 * np.pi) * shapes.sigma)
    left = max(1 - (2 * ndim + 1) * sure.sum() / room, 0.5)
    excess = fitter.problem.excess
    excess = np.minimum((excess + 1) / left - 1, excess / left**2)
    if ndim == 1 and shapes.is_bump and not shapes.is_fixed:
        # On a short line, the background's slope would cost the position a tenth.
        shapes = replace(shapes, reach=shapes.reach * 3 // 2)
    problem = fitter.problem._replace(excess=excess)
    return replace(fitter, shapes=shapes, problem=problem).fit(peaks, labels)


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
