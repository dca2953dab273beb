"""Where a peak misfits: another template, wings and a tail, or two peaks for one.

A template is chosen by its evidence. The others add parameters, so they have the price
of a new peak: chi-square must fall by the squared threshold, times any misfit.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import map_coordinates
from scipy.special import softmax

from skshape._kernels.peaks import TAIL, WINGS
from skshape._old_detection.fit import Fitted, Fitter
from skshape._old_detection.neighbors import is_distinct
from skshape._old_detection.peaks import greedy, joined, select
from skshape._old_detection.visibility import directions

WORTH_RESHAPING = 2.0
"""Times the threshold that a peak must reach, for its shape to be told from others."""

ONE_AT_A_TIME = 0.5
"""Of the distance at which windows touch. Of closer peaks only the greatest is
reshaped at once, as each would claim the same misfit."""

SQUARE_WINGS = -2.0
"""Below it a top is flat. A tail would only draw its position off the middle."""

FREED = 1e-6
"""Wings and a tail are fitted if they are not 0, so this start sets them free."""

_TAIL_ALONE, _WINGS_AND_TAIL = slice(TAIL, TAIL + 1), slice(WINGS, TAIL + 1)


def reshape(fitter: Fitter, peaks: NDArray) -> NDArray:
    """Give each peak that misfits the form that fits best."""
    is_due = _is_due(fitter, peaks)
    if not is_due.any():
        return peaks
    old = select(peaks, is_due)
    old["is_reshaped"] = True
    if len(fitter.shapes.kinds) > 1:
        old, _ = choose_kinds(fitter, old)
    plain = fitter.instead(old, old)
    single, cost = plain.peaks, plain.cost
    if fitter.shapes.is_flexible:
        single, cost = _with_wings_if_earned(fitter, old, plain)

    pairs = fitter.instead(old, _split(fitter, old))
    single["fits_as_pair"] = _fits_better(pairs, cost)
    is_pair = _are_both_distinct(fitter, pairs.peaks, single["fits_as_pair"])
    halves = select(pairs.peaks, is_pair.repeat(2))
    halves["needs_fit"] = True
    halves["is_reshaped"] = halves["fits_as_pair"] = False
    new = joined(select(single, ~is_pair), halves)
    fitter.exchange(old, new)
    return joined(select(peaks, ~is_due), new)


def give_wings(fitter: Fitter, peaks: NDArray) -> NDArray:
    """Only the wings and tails, for peaks whose number and order are given."""
    is_due, peaks = _is_due(fitter, peaks), select(peaks)
    if is_due.any():
        old = select(peaks, is_due)
        new, _ = _with_wings_if_earned(fitter, old, fitter.instead(old, old))
        fitter.exchange(old, new)
        peaks[is_due] = new
    return peaks


def drop_needless_forms(fitter: Fitter, fitted: Fitted) -> NDArray:
    """Take away the wings and tails that no longer lower chi-square by enough.

    A tail must do so alone, and wings may do so together with their tail.
    """
    peaks = select(fitted.peaks)
    for name, form in (("tail", _TAIL_ALONE), ("wings", _WINGS_AND_TAIL)):
        rows = np.flatnonzero(peaks[name])
        if not len(rows):
            continue
        values = fitted.peaks["parameters"][rows, form]
        precision = np.linalg.pinv(np.nan_to_num(fitted.covariance[rows, form, form]))
        gain = np.einsum("pi,pij,pj->p", values, precision, values)  # in chi-square
        peaks["parameters"][rows[gain < peaks["threshold"][rows] ** 2], form] = 0
    peaks["tail"][peaks["wings"] < SQUARE_WINGS] = 0
    peaks["needs_fit"] |= fitter.update(fitted.peaks, peaks)
    return peaks


def choose_kinds(fitter: Fitter, peaks: NDArray) -> tuple[NDArray, NDArray]:
    """Give each peak the template of the highest evidence; also its probability."""
    fits = []
    for kind in fitter.shapes.kinds:
        trial = select(peaks)
        trial["kind"] = kind
        fits.append(fitter.instead(peaks, trial))
    misfit = np.min([fit.misfit for fit in fits], axis=0)
    evidence = np.array([_log_evidence(fit, misfit) for fit in fits])
    best, rows = np.argmax(evidence, axis=0), np.arange(len(peaks))
    new = select(joined(*(fit.peaks for fit in fits)), best * len(peaks) + rows)
    new["needs_fit"] |= new["kind"] != peaks["kind"]
    fitter.exchange(peaks, new)
    return new, softmax(evidence, axis=0)[best, rows]


def _log_evidence(fit: Fitted, misfit: NDArray) -> NDArray:
    """Laplace's approximation, with a prior on the amplitude that has no scale.

    It is ln(sqrt(det(covariance)) / |amplitude|) - chi-square / 2, in noise whose
    variance is raised by the best template's `misfit`.
    """
    covariance = fit.covariance.copy()
    peak, parameter = np.nonzero(covariance.diagonal(0, 1, 2) == 0)
    covariance[peak, parameter, parameter] = 1  # those that were not fitted drop out
    volume = np.linalg.slogdet(covariance)[1] / 2 - np.log(abs(fit.peaks["amplitude"]))
    evidence = volume - fit.cost / misfit / 2
    return np.nan_to_num(evidence, nan=float(np.finfo(np.float32).min))


def _is_due(fitter: Fitter, peaks: NDArray) -> NDArray:
    """Whether each peak misfits by enough to pay for another form, not yet tried."""
    is_due = ~peaks["is_reshaped"] & (peaks["extra_chi2"] > peaks["threshold"] ** 2)
    is_due &= peaks["fit_snr"] > WORTH_RESHAPING * peaks["threshold"]
    if not is_due.any():
        return is_due
    i, j, distance = fitter.overlaps(peaks)
    compete = is_due[i] & is_due[j] & (distance < ONE_AT_A_TIME)
    return is_due & greedy(i[compete], j[compete], peaks["fit_snr"])


def _with_wings_if_earned(
    fitter: Fitter, old: NDArray, plain: Fitted
) -> tuple[NDArray, NDArray]:
    """The `plain` peaks, or better ones with wings and, in a signal, a tail; costs."""
    trial = select(plain.peaks)
    trial["wings"][trial["wings"] == 0] = FREED
    if fitter.residual.ndim == 1:
        trial["tail"][trial["tail"] == 0] = FREED
    winged = fitter.instead(old, trial)
    price = old["threshold"] ** 2 * winged.misfit
    takes_wings = (winged.cost < plain.cost - price) | (old["wings"] != 0)
    best = select(plain.peaks)
    best["parameters"][takes_wings] = winged.peaks["parameters"][takes_wings]
    best["needs_fit"] |= takes_wings
    return best, np.where(takes_wings, winged.cost, plain.cost)


def _fits_better(pairs: Fitted, single_cost: NDArray) -> NDArray:
    """Whether each two of `pairs` have one sign, and fit better than a single peak.

    The price is paid in the noise under the peaks, which shot noise raises.
    """
    first, second = pairs.peaks[::2], pairs.peaks[1::2]
    scatter = np.maximum(first["scatter"], second["scatter"])
    price = first["threshold"] ** 2 * np.maximum(pairs.misfit[::2], scatter**2)
    are_alike = first["amplitude"] * second["amplitude"] > 0
    return are_alike & (pairs.cost[::2] < single_cost - price)


def _are_both_distinct(fitter: Fitter, pairs: NDArray, is_due: NDArray) -> NDArray:
    """Whether the data show the two peaks of each pair apart; False if not due."""
    rows, verdict = np.flatnonzero(is_due), np.zeros(len(is_due), bool)
    first, second = select(pairs, 2 * rows), select(pairs, 2 * rows + 1)
    first_shows = is_distinct(fitter, second, first, trust_fit=False)
    verdict[rows] = first_shows & is_distinct(fitter, first, second, trust_fit=False)
    return verdict


def _split(fitter: Fitter, peaks: NDArray) -> NDArray:
    """Two narrower peaks for each, which together have its variance.

    They lie on the line along which the data are longest. A Gaussian that is too short
    by a share e leaves about e times its amplitude at its two inflections together, so
    that residual adds to the logarithm of its length.
    """
    ndim, position = fitter.residual.ndim, peaks["position"]
    lines = directions(ndim)[:, None]
    offsets = lines * fitter.widths(peaks)  # (lines, peaks, axes)
    ends = np.moveaxis(np.array([position - offsets, position + offsets]), -1, 0)
    left = map_coordinates(fitter.residual, ends, order=1, mode="nearest").sum(axis=0)
    log_length = np.log(np.linalg.norm(lines * np.exp(peaks["log_width"]), axis=2))
    best = (left / peaks["amplitude"] + log_length).argmax(axis=0)

    # Half of the variance goes into their distance, and half stays in their widths.
    offset = offsets[best, np.arange(len(peaks))] / np.sqrt(2)
    pairs = select(peaks, np.arange(len(peaks)).repeat(2))
    pairs["position"] += np.stack([-offset, offset], axis=1).reshape(-1, ndim)
    narrower = pairs["log_width"].max(axis=1) - np.log(np.sqrt(2))
    pairs["log_width"] = np.minimum(narrower, pairs["log_width"].min(axis=1))[:, None]
    pairs["wings"] = pairs["tail"] = 0
    return pairs
