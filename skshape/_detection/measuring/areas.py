"""A peak's area: its sum in an aperture and its fit, blended by their errors.

The sum is true for any shape, but noisy. The fit is precise, but lacks what the
template lacks. So the fit is multiplied by the ratio of the two that the peaks of its
frame have in common, which is an aperture correction. The area then moves from there
to the sum, as far as the sum is the surer of the two.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from skshape._detection.drawing import FARTHEST, draw
from skshape._detection.noise import Noise
from skshape._detection.peaks import select
from skshape._detection.shapes import Shapes

BASELINE_VARIANCE = {1: 0.3, 2: 0.15, 3: 0.3}
"""Over that of an aperture's sum, by the number of axes: simulated in white noise."""

LEAST_OWN_VARIANCE = 0.25
"""Of a sum's variance: the least that it does not have in common with the fit's."""

LEAST_SUM, SHORTFALL_DOUBT = 0.95, 6.0
"""A form whose width is fitted seldom holds more than the data, as it lacks their
wings. What a sum has less than this share of it is the baseline's fault, and counts so
many times as its error."""

MISFIT_LEEWAY = 4.0
"""Times its misfit, over its height: by how much more a poor fit may be too great."""

CONTESTED_DOUBT = 1.5
"""Times what a peak gets of the samples that are mostly another's: the error of
that."""

WINGS_DOUBT = 0.2
"""Of what a line has beyond its plain fit: the error of that. Wings merge with a line's
baseline, whereas a spot's sky is known from all around it."""

CHANCE_ERRORS = 2.0
"""Standard errors by which noise may raise what is measured on an aperture's rim."""

LEAST_SPREAD, USUAL_SPREAD, MOST_SPREAD = 0.02, 0.05, 0.08
"""How far the ratios of one frame's peaks differ. The usual counts as one more peak."""

ODD_ERRORS = 2.5
"""Standard errors from the common ratio, beyond which a peak has a shape of its own."""

RATIO_PASSES = 3
"""Each gives less weight to the peaks that the last one found odd."""


class Estimate(NamedTuple):
    """Values, and their variances."""

    value: NDArray
    variance: NDArray


SPOT_RATIO = Estimate(np.array(1.1), np.array(0.1**2))
"""What to expect of the default Gaussian in images and volumes. Optics and air give a
spot wings: its fit to a Moffat profile with beta from 2.5 to 4.8 lacks 5 to 20%."""

OTHER_RATIO = Estimate(np.array(1.0), np.array(0.1**2))
"""The same for a line, and for a template that the user chose."""


def areas(noise: Noise, peaks: NDArray, sums: NDArray, is_typical: NDArray) -> Estimate:
    """Those of peaks with these `sums`. The typical ones set the common ratio."""
    shapes, forms = noise.shapes, _integrals(noise.shapes, peaks)
    excess = noise.excess_in_sums(peaks)
    white = peaks["noise"] ** 2 * sums["white"]
    noise_variance = white * excess * (1 + BASELINE_VARIANCE[shapes.ndim])
    shot_variance = _shot_noise(peaks, sums, white, abs(forms))
    fit_variance = (
        peaks["plain_area_error"] * peaks["noise"] / peaks["fit_noise"]
    ) ** 2
    # Within another's aperture, a sum is mostly the fit.
    noise_variance = np.maximum(noise_variance, fit_variance)
    total = Estimate(forms + sums["residual"], noise_variance + shot_variance)
    fit = Estimate(
        peaks["plain_area"], fit_variance * np.maximum(peaks["scatter"], 1) ** 2
    )

    shortfall = _shortfall(peaks, forms, total.value)
    doubt = (
        np.maximum(noise_variance - fit_variance, LEAST_OWN_VARIANCE * noise_variance)
        + (SHORTFALL_DOUBT * shortfall) ** 2
        + (CONTESTED_DOUBT * sums["contested"]) ** 2
        + _unevenness(sums, peaks["noise"] ** 2, excess) * sums["count"] ** 2
    )
    doubt[~(peaks["is_true"] & np.isfinite(total.value + total.variance))] = np.inf
    prior = SPOT_RATIO if shapes.is_flexible and shapes.ndim > 1 else OTHER_RATIO
    area = blended(fit, total, doubt, peaks["frame"], is_typical, prior)

    # Smooth noise that is skewed is made of fainter spots, and no exposure changes it.
    is_confusion = (noise.side[peaks["frame"]] != 0) & (shapes.ndim > 1)
    with np.errstate(invalid="ignore"):  # an aperture without data has no share
        changing = (noise_variance / excess + shot_variance) / total.variance
    variance = area.variance * np.where(is_confusion, np.fmin(changing, 1), 1)
    if shapes.ndim == 1:
        variance += (WINGS_DOUBT * (area.value - fit.value)) ** 2
    return Estimate(area.value, variance)


def blended(
    fit: Estimate,
    total: Estimate,
    doubt: NDArray,
    frames: NDArray,
    is_typical: NDArray,
    prior: Estimate,
) -> Estimate:
    """`doubt` is the variance that a sum does not share with its fit, or inf."""
    is_summed = doubt < np.inf
    fits, sums = (np.where(is_summed, each.value, 0) for each in (fit, total))
    squares = fits**2 + np.finfo(float).tiny ** 0.5
    own_shape = USUAL_SPREAD**2 * squares  # the variance of a true area about the fit's
    for _ in range(RATIO_PASSES):
        weights = np.where(is_typical, 1 / (doubt + own_shape), 0)
        precision = np.bincount(frames, weights * squares) + 1 / prior.variance
        votes = (
            np.bincount(frames, weights * fits * sums) + prior.value / prior.variance
        )
        ratio = (votes / precision)[frames]
        difference = sums - ratio * fits
        spread = _spread(frames, difference, doubt, own_shape, weights, squares)
        usual = spread[frames] * squares
        own_shape = usual + np.maximum(
            difference**2 - ODD_ERRORS**2 * (doubt + usual), 0
        )
    trust = own_shape / (own_shape + doubt)
    fit_variance = (
        np.fmin(ratio**2 * fit.variance, total.variance) + squares / precision[frames]
    )
    return Estimate(
        ratio * fit.value + trust * difference,
        (1 - trust) * fit_variance + trust * np.where(is_summed, total.variance, 0),
    )


def _spread(
    frames: NDArray,
    difference: NDArray,
    doubt: NDArray,
    own_shape: NDArray,
    weights: NDArray,
    squares: NDArray,
) -> NDArray:
    """The variance of each frame's ratios, from the sums that are sure enough."""
    sureness, doubt = (weights * own_shape) ** 2, np.where(weights > 0, doubt, 0)
    excess = np.minimum(difference**2 - doubt, 9 * (own_shape + doubt)) / squares
    seen = np.bincount(frames, sureness * excess) + USUAL_SPREAD**2
    variance = seen / (np.bincount(frames, sureness) + 1)
    return np.minimum(np.maximum(variance, LEAST_SPREAD**2), MOST_SPREAD**2)


def _shortfall(peaks: NDArray, forms: NDArray, totals: NDArray) -> NDArray:
    """By how much each sum is less than its fit allows."""
    squares = peaks["across"] ** 2 / np.maximum(peaks["count"], 1)
    misfit = np.sqrt(np.maximum(squares - 1, 0)) * peaks["noise"]
    share = LEAST_SUM - MISFIT_LEEWAY * misfit / (abs(peaks["amplitude"]) + 1e-300)
    least = np.maximum(share, 1 / 2) * np.minimum(abs(peaks["plain_area"]), abs(forms))
    lack = np.maximum(least - totals * np.sign(forms), 0)
    return np.where(peaks["is_width_free"], lack, 0)


def _shot_noise(
    peaks: NDArray, sums: NDArray, white: NDArray, sizes: NDArray
) -> NDArray:
    """The variance that each peak adds to its sum: its size times its frame's gain.

    Second differences show it, but so they do a bright peak's misfit. So the gain is
    fitted to all peaks, each weighted by the variance of what it shows.
    """
    freedom = np.maximum(sums["count"], 1) / 4  # neighbouring differences are alike
    variance = 2 * np.maximum(sums["grain"], white) ** 2 / freedom
    is_used = peaks["is_true"] & np.isfinite(sizes + variance)
    weights, frames = np.where(is_used, sizes / variance, 0), peaks["frame"]
    sizes, excess = np.where(is_used, [sizes, sums["grain"] - white], 0)
    precision = np.bincount(frames, weights * sizes) + 1e-300
    gain = np.bincount(frames, weights * excess) / precision
    return np.maximum(gain - precision**-0.5, 0)[frames] * sizes


def _unevenness(sums: NDArray, white: NDArray, excess: NDArray) -> NDArray:
    """The mean square by which the baseline misses the rim, beyond what noise gives."""
    count = np.maximum(sums["rim_count"], 1)
    by_mean = sums["rim"] ** 2 - CHANCE_ERRORS**2 * white * excess / count
    most = white * excess * (1 + CHANCE_ERRORS * np.sqrt(2 / count))
    return np.fmax(np.fmax(by_mean, (sums["rim_square"] - most) / 4), 0)


def _integrals(shapes: Shapes, peaks: NDArray) -> NDArray:
    """That of each fitted form. One with wings is integrated along a ray."""
    volumes = shapes.forms.area[peaks["kind"]] * peaks["widths"].prod(axis=1)
    rows = np.flatnonzero(peaks["wings"])
    if len(rows):
        units = select(peaks, rows)
        units["position"], units["widths"], units["amplitude"] = 0, 1, 1
        units["frame"], units["negligible"] = np.arange(len(rows)), 0
        t = np.linspace(-1, 1, 201)
        ray = FARTHEST[3 - shapes.ndim] * t**3  # whose points lie closer in the middle
        weights = t**2 * abs(ray) ** (shapes.ndim - 1)
        values = np.zeros((len(rows), 1, 1, len(ray)), np.float32)
        draw(values, np.tile(ray, (len(rows), 1)), shapes.forms, units, 1.0)
        volumes[rows] *= values[:, 0, 0] @ weights / (np.exp(-(ray**2) / 2) @ weights)
    return volumes * peaks["amplitude"]
