"""A peak's area: the integral of its fitted form, corrected by its share of the data.

The integral is precise, but too low if the peak has wings that the form lacks. The
share is true for any shape, but noisy. So each peak's ratio of the two is drawn toward
the ratio that the peaks have in common, as far as its own is in doubt. A bright peak
keeps its share, and a faint one gets the wings that the bright ones show.
"""

import numpy as np
from numpy.typing import NDArray

from skshape._kernels import peaks as drawing
from skshape._old_detection.fit import Fitter
from skshape._old_detection.footprints import Footprints
from skshape._old_detection.peaks import select
from skshape._old_detection.ratios import ODD_ERRORS, Estimate, Prior, drawn_together
from skshape._old_detection.shares import Share, Summands, shares

ODD_SHARE = 0.15
"""Of a spot's area. Stars' wings differ by less, even with faint neighbours in them."""

LIKE_WINGS = 0.01
"""How far the wings of like spots differ. So the brightest does not decide alone."""

WINGS_ERRORS = 2.0
"""Standard errors by which a spot's own wings must differ from the common ones."""

LIKE_WIDTHS = 1.5
"""The factor within which spots are summed in the same footprint. It then still reaches
2.7 widths of the widest, whose fitted form counts beyond that."""

FAR_WINGS_DOUBT = 0.12
"""Of the area in a peak's wings. That much lies so far out that it cannot be told from
the baseline."""

WINGS_DOUBT = 0.05
"""How far the integral of a form with fitted wings may be off: true wings differ.
A tail adds as much as it is lopsided, since no form foretells where it ends."""

VARIANCE_MARGIN = 1.25
"""A share's variance is known to about this factor. Were it too low, noise would pass
for a spread of the peaks' shapes, and their areas would take that noise on."""

LEAST_OWN_VARIANCE = 0.25
"""Of a share's variance: the least that it does not have in common with the fit's."""


SPOT_PRIOR = Prior(1.1, 0.15)
"""For the default Gaussian in images and volumes. Optics and air give a spot wings: the
Gaussian that fits a Moffat profile with beta from 2.5 to 4.8 lacks 5 to 20% of it."""

OTHER_PRIOR = Prior(1.0, 0.1)
"""For a line, and for a template that the user chose."""


def areas(
    fitter: Fitter,
    peaks: NDArray,
    covariance: NDArray,
    footprints: Footprints,
    summands: Summands,
    sums: NDArray,
    has_foot: NDArray,
    is_blended: NDArray,
) -> Estimate:
    """The areas. Only a bump with a footprint of its own is given a share."""
    area = _integrals(fitter, peaks, covariance)
    is_own = peaks["is_own"]
    if not fitter.shapes.is_bump or not is_own.any():
        return area
    own, sums = select(peaks, is_own), sums[is_own]
    fit = Estimate(area.value[is_own], area.variance[is_own])
    outside = footprints.level_outside(fitter.residual)
    share = shares(fitter, own, fit.value, footprints, sums, outside)
    has_foot = has_foot[is_own]
    plain = _plain_integrals(fitter, own, fit.value)
    best = _best(fitter, own, fit, plain, share, has_foot)
    are_alike = _are_alike(fitter, own)
    if fitter.residual.ndim > 1 and (footprints.has_grown.any() or not are_alike):
        least = Footprints.least(fitter, _with_usual_widths(own))
        core = shares(fitter, own, fit.value, least, least.sums(*summands), outside)
        inner = _best(fitter, own, fit, plain, core, has_foot)
        best = _with_common_wings(inner, best, core, share, are_alike)
    # A sum does not tell how two peaks divide it, so a blend keeps the fit's doubt.
    least_variance = np.where(is_blended[is_own], fit.variance, 0)
    area.value[is_own] = best.value
    area.variance[is_own] = np.maximum(best.variance, least_variance)
    return area


def _with_usual_widths(peaks: NDArray) -> NDArray:
    """Those near the median get it, so that a width's noise does not move a rim."""
    usual, result = np.median(peaks["log_width"], axis=0), select(peaks)
    is_near = np.all(abs(peaks["log_width"] - usual) < np.log(LIKE_WIDTHS), axis=1)
    result["log_width"][is_near] = usual
    return result


def _are_alike(fitter: Fitter, peaks: NDArray) -> bool:
    """Whether the user has said that these spots all have one shape."""
    has_one_width = not np.ptp(peaks["log_width"], axis=0).any()
    is_width_fixed = not fitter.problem.priors.is_free[drawing.LOG_WIDTH]
    return is_width_fixed and has_one_width


def _integrals(fitter: Fitter, peaks: NDArray, covariance: NDArray) -> Estimate:
    """The integral of each fitted form."""
    per_amplitude = fitter.shapes.area[peaks["kind"].astype(int)]
    per_amplitude = per_amplitude * np.exp(peaks["log_width"].sum(axis=1))
    gradient = np.zeros((len(peaks), drawing.N_FITTED))  # over `per_amplitude`
    gradient[:, drawing.AMPLITUDE] = 1
    gradient[:, drawing.LOG_WIDTH : drawing.WINGS] = peaks["amplitude"][:, None]

    has_wings = peaks["wings"] != 0
    if has_wings.any():
        forms = peaks["parameters"][has_wings, drawing.WINGS : drawing.KIND]
        gain, *slopes = drawing.integrate(forms, fitter.residual.ndim).T
        per_amplitude[has_wings] *= gain
        by_form = slopes / gain * peaks["amplitude"][has_wings]
        gradient[has_wings, drawing.WINGS :] = by_form.T
    variance = abs(np.einsum("pi,pij,pj->p", gradient, covariance, gradient))
    return Estimate(per_amplitude * peaks["amplitude"], per_amplitude**2 * variance)


def _plain_integrals(fitter: Fitter, peaks: NDArray, integrals: NDArray) -> NDArray:
    """The `integrals` as they would be if no peak had been given wings."""
    has_wings, plain = peaks["wings"] != 0, integrals.copy()
    without = fitter.without_wings(select(peaks, has_wings))
    plain[has_wings] = _integrals(fitter, without.peaks, without.covariance).value
    return plain


def _best(
    fitter: Fitter,
    peaks: NDArray,
    fit: Estimate,
    plain: NDArray,
    share: Share,
    has_foot: NDArray,
) -> Estimate:
    """The best estimate from the `fit` and the `share`.

    A peak that has wings or `has_foot` has shown that it is no plain one, and gets its
    share as far as that is precise. Those with wings also tell the others what a plain
    fit misses.
    """
    has_wings = peaks["wings"] != 0
    # Shot noise moves the share and the fit alike, so their ratio has none.
    least = LEAST_OWN_VARIANCE * share.noise_variance
    own_variance = np.maximum(share.noise_variance - fit.variance, least)
    scale = np.where(plain == 0, np.finfo(np.float32).tiny, plain)
    ratios = Estimate(share.value / scale, VARIANCE_MARGIN * own_variance / scale**2)
    is_spot = fitter.shapes.is_flexible and fitter.residual.ndim > 1
    prior = SPOT_PRIOR if is_spot else OTHER_PRIOR
    ratio = drawn_together(ratios, prior, is_typical=~has_foot)

    # A misfit raises the fit's errors, but does not disturb the share.
    without_misfit = fit.variance / np.maximum(peaks["scatter"], 1) ** 2
    most = np.maximum(share.variance, without_misfit)
    fit_variance = np.minimum(fit.variance * ratio.value**2, most)
    value = plain * ratio.value
    variance = fit_variance + plain**2 * ratio.variance

    of_form = (WINGS_DOUBT + abs(peaks["tail"])) * fit.value
    doubt = np.maximum(of_form**2, np.finfo(float).tiny)
    trust = np.where(has_foot, 1, doubt / (doubt + share.noise_variance))
    is_odd = has_wings | has_foot
    value[is_odd] = (fit.value + trust * (share.value - fit.value))[is_odd]
    variance[is_odd] = (trust * share.variance + (1 - trust) * fit.variance)[is_odd]
    in_wings = np.where(peaks["wings"] > 0, value - plain, 0)
    variance += (FAR_WINGS_DOUBT * in_wings) ** 2
    # A share of the other sign says only that the baseline is poor there.
    is_sound = value * fit.value > 0
    return Estimate(
        np.where(is_sound, value, fit.value),
        np.where(is_sound, variance, np.maximum(fit.variance, share.variance)),
    )


def _with_common_wings(
    inner: Estimate, own: Estimate, core: Share, whole: Share, are_alike: bool
) -> Estimate:
    """The spots' `inner` areas, times one factor for the wings.

    That is an aperture correction: the median of `whole` over `core`, in which the
    bright spots count most. A spot whose `own` area is far from that has another shape
    after all.
    """
    is_clear = core.value**2 > ODD_ERRORS**2 * core.noise_variance
    factor = 1.0
    if is_clear.any():
        ratios = whole.value[is_clear] / core.value[is_clear]
        weights = 1 / (
            core.noise_variance[is_clear] / core.value[is_clear] ** 2 + LIKE_WINGS**2
        )
        factor = np.quantile(ratios, 0.5, weights=weights, method="inverted_cdf").item()
    value = factor * inner.value
    leeway = (
        ODD_SHARE * abs(value)
        if are_alike
        else WINGS_ERRORS * np.sqrt(whole.noise_variance)
    )
    is_odd = is_clear & (abs(own.value - value) > leeway)
    return Estimate(
        np.where(is_odd, own.value, value),
        np.where(is_odd, own.variance, factor**2 * inner.variance),
    )
