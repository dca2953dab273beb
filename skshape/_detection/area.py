"""A peak's area: the integral of its fitted form, or a plain sum where none fits."""

import numpy as np
from numpy.typing import NDArray

from skshape._detection import constants
from skshape._detection.fit import Fitter
from skshape._detection.peaks import select
from skshape._detection.shapes import as_volume, on_three_axes
from skshape._kernels import aperture
from skshape._kernels import peaks as drawing


def integral(fitter: Fitter, peaks: NDArray) -> tuple[NDArray, NDArray]:
    """Each peak's integral, and its logarithm's gradient but for the widths."""
    area = fitter.shapes.area[peaks["kind"].astype(int)] * peaks["amplitude"]
    area *= np.exp(peaks["log_width"].sum(axis=1))
    gradient = np.zeros((len(peaks), drawing.N_FITTED))
    gradient[:, drawing.AMPLITUDE] = 1 / peaks["amplitude"]
    flexible = peaks["wings"] != 0
    forms = peaks["parameters"][:, drawing.WINGS : drawing.KIND]
    gains = drawing.integrate(forms[flexible], fitter.residual.ndim)
    area[flexible] *= gains[:, 0]
    gradient[flexible, drawing.WINGS :] = gains[:, 1:] / gains[:, :1]
    return area, gradient


def summed(
    fitter: Fitter,
    peaks: NDArray,
    area: NDArray,
    area_error: NDArray,
    may_misfit: NDArray,
) -> tuple[NDArray, ...]:
    """The rows whose area is better summed; that sum, its error, and its baseline.

    Those are the peaks that leave far more under them than the ring around them
    holds, and clean ones with a long tail, whose end no form foretells.
    """
    is_tailing = abs(peaks["tail"]) > constants.SHARE / 2
    rows = np.flatnonzero((may_misfit | is_tailing) & fitter.shapes.is_flexible)
    peaks = select(peaks, rows)
    widths = np.maximum(fitter.widths(peaks), fitter.shapes.sigma)
    radii = constants.APERTURE * widths * (1 + 2 * abs(peaks["tail"]))[:, None]
    sums = aperture.sum_apertures(
        as_volume(fitter.residual), fitter.problem.weights, fitter.compiled,
        peaks["parameters"].copy(), on_three_axes(radii, 1), constants.CLIP,
    )  # fmt: skip
    left, level, misfit, spread, inside, wings, model = sums.T
    is_clean = spread < constants.SHARE**2 * abs(peaks["amplitude"])
    shown = (misfit > constants.CLIP * spread) | (is_tailing[rows] & is_clean)
    # A line's even wings are known well enough to count beyond the sum; a star's not.
    is_line = ~is_tailing[rows] & (fitter.residual.ndim == 1)
    total = left + np.where(is_line, area[rows], model)
    # The ring's noise enters twice, by the sum and by the level; the peak has its own.
    own = misfit**2 * np.prod(np.sqrt(2 * np.pi) * widths, axis=1)
    error = np.sqrt(2 * 2 * inside * spread**2 + own)
    error = np.maximum(error, area_error[rows] * ~is_tailing[rows])
    columns = rows, total, error, level + wings * ~is_line
    return tuple(column[shown] for column in columns)
