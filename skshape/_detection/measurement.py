"""From fitted peaks to rows: their errors, their areas, and the published ln BF."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from skshape._detection import pursuit
from skshape._detection.area import integral, summed
from skshape._detection.fit import Fitted, Fitter
from skshape._detection.peaks import as_table, select
from skshape._detection.prominence import prominence
from skshape._kernels import least_squares as kernel
from skshape._kernels import peaks as drawing
from skshape._kernels.bayes_factor import log_bayes


class FinalFit(NamedTuple):
    """The peaks after their last fit, with a row for each in every array."""

    peaks: NDArray
    report: NDArray
    covariance: NDArray
    ordinary: NDArray  # the report if the noise were white
    probability: NDArray  # that its template is the right one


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


def final_fit(fitter: Fitter, peaks: NDArray) -> FinalFit:
    """Fit all the peaks once more, each with its likeliest template."""
    probability = np.ones(len(peaks))
    if len(fitter.shapes.area) > 1:
        peaks, probability = pursuit.choose_kind(fitter, peaks)
    peaks, report, covariance = _last_fit(fitter, peaks)
    ordinary = fitter.white().instead(peaks, peaks, iterate=False).report
    return FinalFit(peaks, report, covariance, ordinary, probability)


def measure(
    fitter: Fitter,
    fit: FinalFit,
    listed: NDArray,
    snr: NDArray,
    sign: int,
    leniency: float,
) -> NDArray:
    """A row for each of the `listed` peaks."""
    ndim, shapes, unit = fitter.residual.ndim, fitter.shapes, fitter.samples.unit
    peaks, report, covariance, ordinary, probability = fit
    rises = shapes.compiled.rise[peaks["kind"].astype(int)] * peaks["amplitude"]
    order = peaks["position"][:, -1].argsort()
    baseline = (
        report[:, kernel.BASELINE] + rises[order].cumsum()[order.argsort()] - rises
    )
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
