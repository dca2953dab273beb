"""From fitted peaks to rows, on one baseline.

Each peak has an aperture, which reaches as far as the data fall away from it. The
baseline is the level of what no aperture covers. An area is the peak's share of what
lies above that in its aperture, moved toward its fit as far as the fit is the surer.
"""

import numpy as np
from numpy.typing import NDArray

from skshape._detection.measuring import quality
from skshape._detection.measuring.apertures import choose_apertures
from skshape._detection.measuring.areas import areas
from skshape._detection.measuring.baseline import move_to_baseline
from skshape._detection.measuring.sums import sum_up, total_claims
from skshape._detection.noise import Noise, Templates
from skshape._detection.peaks import select
from skshape._detection.pursuit.fit import Fitter
from skshape._detection.pursuit.heights import TOP_SHARE, top_heights
from skshape._detection.query import Found, Model, Query

RIDING = 0.1
"""Of its amplitude. If a peak's top lies higher above the baseline than that explains,
by this and the noise, it stands on another's flank."""


def measure_fitted(
    query: Query,
    templates: Templates,
    noise: Noise,
    fitter: Fitter,
    peaks: NDArray,
    is_listed: NDArray,
) -> Found:
    """The listed peaks with their measurements. The true ones are off the residual."""
    is_needed = is_listed | peaks["is_true"]
    peaks, is_listed = select(peaks, is_needed), is_listed[is_needed]
    _rescale_errors(fitter, peaks)
    if query.wants_doubtful:
        peaks["prominence"] = quality.prominence(fitter.samples, query.shapes, peaks)
    if len(peaks) and not query.is_trial:
        peaks["is_blended"] = quality.is_blended(templates, noise, fitter, peaks)
        _add_sums(noise, fitter, peaks, is_listed | (not query.is_measuring))
    elif fitter.samples.zero is not None:
        fitter.background[:] = fitter.samples.zero[:, None, None, None]
    model = Model(fitter.background, noise.at_samples()) if query.wants_model else None
    return Found(select(peaks, is_listed), model)


def _rescale_errors(fitter: Fitter, peaks: NDArray) -> None:
    """Bring each fit's errors from the noise that it assumed to the final one.

    "fit_noise" becomes the level at which they would hold in the final spectrum, so
    that noise / fit_noise is their factor; `areas` applies it to the plain area's.
    """
    color = fitter.color[peaks["frame"]] - peaks["fit_color"]
    share = peaks["smooth_share"]  # of which the fits allow for no more than 1
    peaks["fit_noise"] /= np.sqrt(np.exp(share.clip(max=1) * color) * share.clip(min=1))
    growth = peaks["noise"] / peaks["fit_noise"] * np.maximum(peaks["scatter"], 1)
    peaks["amplitude_error"] *= growth
    peaks["sigma_error"] *= growth
    peaks["error"] *= growth[:, None]


def _add_sums(
    noise: Noise, fitter: Fitter, peaks: NDArray, is_typical: NDArray
) -> None:
    """Fill in the columns that come from the baseline and the apertures."""
    shapes, samples = fitter.shapes, fitter.samples
    apertures, widths = (
        choose_apertures(noise, fitter, peaks),
        shapes.bell_widths(peaks),
    )
    claims = total_claims(samples, peaks, apertures)
    move_to_baseline(noise, fitter, peaks, apertures, claims)
    residual = samples.filled(fitter.residual, shapes.sigma)
    sums = sum_up(samples, residual, claims, peaks, widths, apertures)

    peaks["area"], variance = areas(noise, peaks, sums, is_typical)
    peaks["area_error"] = np.where(np.isnan(peaks["area"]), np.nan, np.sqrt(variance))
    peaks["misfit"] = sums["misfit"] / noise.spread_at(peaks)
    peaks["baseline"] = _ground(fitter, peaks)
    if shapes.ndim == 2:
        moments = sums["moments"], widths[:, 1:]
        peaks["elongation"], peaks["angle"] = quality.elongation_and_angle(*moments)


def _ground(fitter: Fitter, peaks: NDArray) -> NDArray:
    """The level on which each peak stands: the baseline, or another's flank."""
    shapes, baseline = fitter.shapes, fitter.background_at(peaks)
    if not shapes.is_bump:
        return baseline
    amplitude = peaks["amplitude"]
    with np.errstate(divide="ignore", invalid="ignore"):
        top = top_heights(fitter.samples, shapes, peaks) - baseline / amplitude
        excess = top - TOP_SHARE**shapes.ndim - RIDING - peaks["noise"] / abs(amplitude)
    return baseline + amplitude * np.fmax(excess, 0)
