"""A peak's share of the data in its footprint, and the errors of that sum."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import nnls
from scipy.stats import linregress

from skshape._kernels import footprints as summed
from skshape._old_detection.baseline import ENOUGH_SHARE
from skshape._old_detection.fit import Fitter
from skshape._old_detection.footprints import Footprints
from skshape._old_detection.peaks import select
from skshape._old_detection.quality import gaps
from skshape._old_detection.samples import grain_of

BASELINE_VARIANCE = {1: 0.65, 2: 0.3, 3: 0.15}
"""Over that of a footprint's sum, by the number of axes: as simulated in white noise.
It is about the footprint's samples over those around it, from which the baseline
comes."""

FEWEST_FOR_LAW = 5
"""Peaks from which it can be seen how their grain grows with their area."""

SIGNIFICANT = 3.0
"""Standard errors from which a difference is not put down to chance."""


class Share(NamedTuple):
    """Shares of the data, and the two parts of their variance."""

    value: NDArray
    noise_variance: NDArray  # of the noise in the footprint and in its baseline
    shot_variance: NDArray  # of the peak's own counts

    @property
    def variance(self) -> NDArray:
        """The whole of it."""
        return self.noise_variance + self.shot_variance


class Summands(NamedTuple):
    """The arrays that are summed in footprints."""

    residual: NDArray  # with its gaps filled
    grain: NDArray
    is_gap: NDArray

    @classmethod
    def make(cls, fitter: Fitter) -> Self:
        """From the fitter's residual, as it is now."""
        residual = fitter.samples.filled(fitter.residual)
        return cls(
            residual, grain_of(residual), gaps(fitter.samples, fitter.shapes.sigma)
        )


def all_sums(
    fitter: Fitter, summands: Summands, peaks: NDArray, footprints: Footprints
) -> NDArray:
    """Each peak's sums. A doubtful one takes no share away from the others.

    One that is neither true nor listed gets zeros.
    """
    is_own = peaks["is_own"]
    sums = np.zeros((len(peaks), summed.N_SUMS))
    sums[is_own] = footprints.sums(*summands)
    is_doubtful = peaks["is_listed"] & ~is_own
    if is_doubtful.any():
        doubtful = Footprints.least(fitter, select(peaks, is_doubtful))
        sums[is_doubtful] = doubtful.sums(*summands)
    return sums


def shares(
    fitter: Fitter,
    peaks: NDArray,
    integral: NDArray,
    footprints: Footprints,
    sums: NDArray,
    outside: tuple[NDArray, NDArray],
) -> Share:
    """Each peak's share of the data above the baseline, given its form's integral.

    `outside` is the `Footprints.level_outside` of all its wings.
    """
    noise, position = fitter.noise, peaks["position"]
    count = np.maximum(sums[:, summed.COUNT], 1)
    mean_weight = np.maximum(sums[:, summed.WEIGHT] / count, np.finfo(np.float32).eps)
    length = footprints.radii.sum(axis=1) * np.exp(peaks["log_width"].mean(axis=1))
    power = noise.power_at(position, length)
    covered = np.count_nonzero(footprints.claims > 0) / footprints.claims.size
    uncovered = max(1 - covered, ENOUGH_SHARE)
    of_baseline = BASELINE_VARIANCE[fitter.residual.ndim] / uncovered
    of_noise = count * power / mean_weight * (1 + of_baseline)
    # A baseline that misses the data around the footprint is as poor within it.
    level, weight = outside
    is_poor = level**2 * weight > SIGNIFICANT**2 * power
    of_noise[is_poor] += (count * level)[is_poor] ** 2
    of_white = count * noise.white_spread_at(position) ** 2 / mean_weight
    value = integral + sums[:, summed.SHARE]
    of_peak = _shot_variance(value, sums[:, summed.VARIANCE], of_white)
    return Share(value, of_noise, of_peak)


def _shot_variance(area: NDArray, grain: NDArray, of_white: NDArray) -> NDArray:
    """The variance that each peak adds to its own sum, from the squared `grain` in it.

    A poorly sampled peak's misfit is grain too, but leaves its sum as it is. Shot noise
    grows with the area, and misfit with its square; if the peaks show the latter
    clearly, only the former counts.
    """
    extra, size = np.maximum(grain - of_white, 0), abs(area)
    is_clear = (extra > of_white) & (size > 0)
    if len(np.unique(size[is_clear])) < FEWEST_FOR_LAW:
        return extra
    line = linregress(np.log(size[is_clear]), np.log(extra[is_clear]))
    if line.slope - SIGNIFICANT * line.stderr < 1:
        return extra
    weights = 1 / np.maximum(grain, of_white)
    (per_area, _), _ = nnls(np.c_[size, size**2] * weights[:, None], extra * weights)
    return np.minimum(extra, per_area * size)
