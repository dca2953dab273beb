"""The last fit of all the peaks, which gives their errors."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from skshape._kernels.peaks import LOG_WIDTH, POSITION
from skshape._old_detection.background import Background
from skshape._old_detection.fit import Fitter
from skshape._old_detection.noise import Noise, with_crowd_as_noise
from skshape._old_detection.peaks import select
from skshape._old_detection.progress import Progress
from skshape._old_detection.query import Query
from skshape._old_detection.reshaping import choose_kinds
from skshape._old_detection.samples import Samples

LEAST_NOISE_LEFT = 0.5
"""Of the smooth noise. However many peaks were fitted, they took no more than half."""

SIGNAL_WINDOW_STRETCH = 1.5
"""A signal's last window is longer by this. In the usual one, fitting the slope under
a peak raises the error of its position by a tenth."""


@dataclass(frozen=True)
class FinalFit:
    """The peaks after their last fit. Each array has a row for each."""

    fitter: Fitter
    peaks: NDArray
    report: NDArray
    covariance: NDArray
    ordinary: NDArray  # the report if the noise were white
    kind_probability: NDArray  # that its template is the right one


def final_fit(
    query: Query,
    samples: Samples,
    background: Background,
    noise: Noise,
    found: Progress,
) -> FinalFit:
    """Fit each peak with its likeliest template; doubtful ones are fitted alone."""
    noise = with_crowd_as_noise(query, samples, noise)
    fitter = Fitter.make(query, samples, noise, found.rest - background.values)
    peaks, probability = found.peaks, np.ones(len(found.peaks))
    if len(query.shapes.kinds) > 1:
        peaks, probability = choose_kinds(fitter, peaks)

    is_sure = ~peaks["is_doubtful"]
    labels = len(peaks) + np.arange(len(peaks))
    labels[is_sure] = fitter.groups(select(peaks, is_sure))
    peaks, report, covariance = _for_errors(fitter, is_sure.sum()).fit(peaks, labels)
    ordinary = fitter.ordinary().instead(peaks, peaks, iterate=False).report
    return FinalFit(fitter, peaks, report, covariance, ordinary, probability)


def _for_errors(fitter: Fitter, count: int) -> Fitter:
    """A fitter whose errors are true, once `count` peaks have been taken off.

    Their parameters have taken a share of the smooth noise out of the residual, so its
    power is raised again by that share.
    """
    ndim, shapes = fitter.residual.ndim, fitter.shapes
    independent = fitter.residual.size / np.prod(np.sqrt(2 * np.pi) * shapes.sigma)
    parameters = count * (
        1 + ndim * fitter.problem.priors.is_free[[POSITION, LOG_WIDTH]].sum()
    )
    share_left = max(1 - parameters / independent, LEAST_NOISE_LEFT)
    excess = fitter.problem.excess  # the power over the white power, less 1
    raised = (excess + 1) / share_left - 1
    # That would give white noise a color, so a small excess only grows in proportion.
    # The two meet where the excess is about 1.
    excess = np.minimum(raised, excess / share_left**2)
    if ndim == 1 and shapes.is_bump and not shapes.is_window_given:
        reach = (SIGNAL_WINDOW_STRETCH * shapes.reach).astype(int)
        shapes = replace(shapes, reach=reach)
    return replace(
        fitter, shapes=shapes, problem=fitter.problem._replace(excess=excess)
    )
