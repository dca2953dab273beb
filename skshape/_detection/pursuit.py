"""One round of the pursuit: drop peaks, add candidates, fit them and reshape them."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from skshape._detection import candidates
from skshape._detection.background import Background
from skshape._detection.fit import CLOSE, Fitter, Overlaps
from skshape._detection.neighbors import is_distinct_from, merged
from skshape._detection.noise import Noise
from skshape._detection.peaks import joined, select
from skshape._detection.progress import Progress
from skshape._detection.query import Query
from skshape._detection.reshaping import reshaped, without_unearned_wings
from skshape._detection.samples import Samples
from skshape._detection.shapes import WINDOW_REACH
from skshape._detection.significance import is_borne_out, rescored
from skshape._detection.visibility import is_covered, shows_in_the_data

ADDING_ROUNDS = 6
"""Rounds in which peaks may come. Later ones only drop and refit, to come to an end."""

MERGE_PASSES = 3
"""Over the new candidates. Each pass can double the width of a flat top."""

FIT_PASSES = 4
"""Of fitting and reshaping in a round: for a peak, its form, and their neighbours."""

FELT_CHANGE = 0.5
"""Standard errors by which a peak must change at a neighbour to disturb it."""


def pursue(
    query: Query,
    samples: Samples,
    background: Background,
    noise: Noise,
    found: Progress,
) -> Progress:
    """Drop the peaks that this noise explains, and add those that it does not."""
    fitter = Fitter.make(query, samples, noise, found.rest - background.values)
    peaks, tried = rescored(fitter, found.peaks), found.tried
    is_faint = peaks["snr"] < peaks["threshold"]
    peaks = _drop(fitter, peaks, is_faint)
    changes = int(is_faint.sum())
    if noise.has_new_color:  # then no earlier fit or try says anything
        peaks["needs_fit"], peaks["is_reshaped"], tried = True, False, tried[:0]
        changes += len(peaks)

    new = peaks[:0]
    if found.rounds < ADDING_ROUNDS:
        new = _new_candidates(query, fitter, peaks, tried)
    count = len(peaks)
    peaks = _fitted(fitter, joined(peaks, _taken_in(fitter, new)))
    gained = len(peaks) - count  # by candidates that stayed, and by splits
    return Progress(
        peaks,
        rest=fitter.residual + background.values,
        tried=joined(tried, new),
        changes=max(changes + len(new), gained),
        rounds=found.rounds + 1,
    )


def with_doubtful(
    query: Query,
    samples: Samples,
    background: Background,
    noise: Noise,
    found: Progress,
) -> Progress:
    """Also the candidates down to the query's share of the threshold, not yet fitted.

    They are for "auto" or a classifier to judge, so they need not show in the data, and
    they may lie in the wings of greater peaks.
    """
    if query.leniency == 1:
        return found
    fitter = Fitter.make(query, samples, noise, found.rest - background.values)
    new = candidates.extremes(noise, query.leniency)
    new = select(new, is_distinct_from(fitter, new, found.peaks, are_fitted=True))
    new = candidates.without_sidelobes(new, noise, query)
    new["is_doubtful"] = True
    fitter.take_off(new)
    rest = fitter.residual + background.values
    return replace(found, peaks=joined(found.peaks, new), rest=rest)


def _new_candidates(
    query: Query, fitter: Fitter, peaks: NDArray, tried: NDArray
) -> NDArray:
    """The candidates that are worth a fit in this round."""
    new = candidates.extremes(fitter.noise)
    new = select(new, ~candidates.is_trough(new, fitter.noise, query.sign))
    is_peak = shows_in_the_data(fitter, new)
    is_peak[is_peak] = is_distinct_from(
        fitter, select(new, is_peak), peaks, are_fitted=False
    )
    new, misfits = select(new, is_peak), select(new, ~is_peak)
    new = select(new, ~candidates.is_sidelobe_of(new, misfits, fitter.noise))
    new = candidates.without_sidelobes(new, fitter.noise, query)
    return select(new, candidates.is_untried(new, tried, fitter.shapes.sigma))


def _taken_in(fitter: Fitter, new: NDArray) -> NDArray:
    """The candidates, merged where they are parts of one, and off the residual."""
    for _ in range(MERGE_PASSES):
        i, j, _ = fitter.overlaps(new)
        new, remains = merged(fitter, new, i, j, are_fitted=False)
        new = select(new, remains)
        if remains.all():
            break
    fitter.take_off(new)
    return new


def _fitted(fitter: Fitter, peaks: NDArray) -> NDArray:
    """The peaks, fitted and reshaped until none needs it."""
    for _ in range(FIT_PASSES):
        if not peaks["needs_fit"].any():
            break
        peaks = reshaped(fitter, _refitted(fitter, peaks))
    return peaks


def _refitted(fitter: Fitter, peaks: NDArray) -> NDArray:
    """Fit the groups that need it, and drop what the fit does not bear out."""
    labels = fitter.groups(peaks)
    is_due = np.isin(labels, labels[peaks["needs_fit"]])
    before = select(peaks, is_due)
    fitted = fitter.fit(before, labels[is_due])
    fitted.peaks["needs_fit"] = _has_outgrown_window(fitter, before, fitted.peaks)
    after = without_unearned_wings(fitter, fitted)
    peaks = select(peaks)
    peaks[is_due] = after

    overlaps = fitter.overlaps(peaks)
    change = np.zeros(len(peaks))
    change[is_due] = _change_in_errors(fitter, before, after)
    peaks["needs_fit"] |= _is_disturbed(overlaps, change, labels)

    is_sound = is_borne_out(peaks) & is_covered(fitter, peaks)
    i, j, _ = overlaps
    may_merge = is_sound[i] & is_sound[j] & (is_due[i] | is_due[j])
    new, remains = merged(fitter, peaks, i[may_merge], j[may_merge], are_fitted=True)
    has_widened = new["log_width"][:, 0] != peaks["log_width"][:, 0]
    fitter.exchange(select(peaks, has_widened), select(new, has_widened))
    return _drop(fitter, new, ~(is_sound & remains))


def _shift(fitter: Fitter, before: NDArray, after: NDArray) -> NDArray:
    """How far each peak has moved on each axis, in its widths."""
    return abs(after["position"] - before["position"]) / fitter.widths(after)


def _has_outgrown_window(fitter: Fitter, before: NDArray, after: NDArray) -> NDArray:
    """Whether each peak has widened past its window, or moved by over a width."""
    has_widened = fitter.reaches(after) > fitter.reaches(before)
    return np.any(has_widened | (_shift(fitter, before, after) > 1), axis=1)


def _change_in_errors(fitter: Fitter, before: NDArray, after: NDArray) -> NDArray:
    """By about how many of its standard errors each peak has changed."""
    growth = abs(after["log_width"] - before["log_width"])
    rise = abs(1 - before["amplitude"] / after["amplitude"])
    share = np.c_[_shift(fitter, before, after), growth, rise].max(axis=1)
    return share * after["fit_snr"] / np.maximum(after["scatter"], 1)


def _is_disturbed(overlaps: Overlaps, change: NDArray, labels: NDArray) -> NDArray:
    """Whether each peak feels the change of one that was fitted in another group."""
    i, j, distance = overlaps
    felt = change[i] * np.exp(-((WINDOW_REACH * distance) ** 2) / 2)
    is_disturbed = np.zeros(len(change), bool)
    is_disturbed[j[(felt > FELT_CHANGE) & (labels[i] != labels[j])]] = True
    return is_disturbed


def _drop(fitter: Fitter, peaks: NDArray, is_unwanted: NDArray) -> NDArray:
    """The other peaks. Those that were close to an unwanted one need a new fit."""
    if not is_unwanted.any():
        return peaks
    fitter.put_back(select(peaks, is_unwanted))
    i, j, distance = fitter.overlaps(peaks)
    peaks = select(peaks)
    peaks["needs_fit"][j[is_unwanted[i] & (distance < CLOSE)]] = True
    return select(peaks, ~is_unwanted)
