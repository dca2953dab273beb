"""One round of the pursuit: drop peaks, add candidates, fit them and reshape them.

Functions that are named by a verb also change the fitter's residual, so that it always
lacks just the peaks that they return.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from skshape._old_detection import candidates
from skshape._old_detection.background import Background
from skshape._old_detection.fit import CLOSE, Fitter, Overlaps
from skshape._old_detection.neighbors import is_distinct_from, merged
from skshape._old_detection.noise import Noise
from skshape._old_detection.peaks import joined, mask_of, select
from skshape._old_detection.progress import Progress
from skshape._old_detection.query import Query
from skshape._old_detection.reshaping import drop_needless_forms, reshape
from skshape._old_detection.samples import Samples
from skshape._old_detection.shapes import WINDOW_REACH
from skshape._old_detection.significance import is_borne_out, rescored
from skshape._old_detection.visibility import is_covered, shows_in_the_data

ADDING_ROUNDS = 6
"""Rounds that take candidates. Later ones only settle the peaks that there are."""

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
    peaks = rescored(fitter, found.peaks)
    peaks = _drop(fitter, peaks, peaks["snr"] < peaks["threshold"])
    kept, tried, outdated = len(peaks), found.tried, 0
    if noise.has_new_color:  # then no earlier fit or try says anything
        peaks["needs_fit"], peaks["is_reshaped"] = True, False
        tried, outdated = tried[:0], kept

    new = peaks[:0]
    if found.rounds < ADDING_ROUNDS:
        new = _new_candidates(query, fitter, peaks, tried)
    peaks = _fit_and_reshape(fitter, joined(peaks, _take_in(fitter, new)))

    dropped = len(found.peaks) - kept
    # A candidate counts even if its fit dropped it, as others may have waited for it.
    added = max(len(new), len(peaks) - kept)
    changes = dropped + added
    if not len(
        new
    ):  # the helpers on an edge split and drop in turn, which is no change
        changes = abs(len(found.peaks) - len(peaks)) if dropped else 0
    return Progress(
        peaks,
        rest=np.add(fitter.residual, background.values, out=fitter.residual),
        tried=joined(tried, new),
        changes=changes + outdated,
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
    if not query.wants_doubtful:
        return found
    fitter = Fitter.make(query, samples, noise, found.rest - background.values)
    new = candidates.extremes(noise, query.threshold_share)
    # The responses are from before the last round's peaks were taken off.
    new = select(
        new, ~candidates.is_found_already(new, found.peaks, query.shapes.sigma)
    )
    new = select(new, is_distinct_from(fitter, new, found.peaks, trust_fit=True))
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
    if not len(new):
        return new
    new = select(new, ~candidates.is_trough(new, fitter.noise, query))
    shows = shows_in_the_data(fitter, new)
    new, hidden = select(new, shows), select(new, ~shows)
    is_distinct = is_distinct_from(fitter, new, peaks, trust_fit=False)
    new, rejected = select(new, is_distinct), joined(hidden, select(new, ~is_distinct))
    new = select(new, ~candidates.is_sidelobe_of(new, rejected, fitter.noise))
    new = candidates.without_sidelobes(new, fitter.noise, query)
    return select(new, candidates.has_a_try_left(new, tried, fitter.shapes.sigma))


def _take_in(fitter: Fitter, new: NDArray) -> NDArray:
    """Merge the candidates that are parts of one, and take them off the residual."""
    if not len(new):
        return new
    for _ in range(MERGE_PASSES):
        i, j, _ = fitter.overlaps(new)
        new, remains = merged(fitter, new, i, j, trust_fit=False)
        new = select(new, remains)
        if remains.all():
            break
    fitter.take_off(new)
    return new


def _fit_and_reshape(fitter: Fitter, peaks: NDArray) -> NDArray:
    """Fit and reshape the peaks that need it, for some passes."""
    for _ in range(FIT_PASSES):
        if not peaks["needs_fit"].any():
            break
        labels = fitter.groups(peaks)
        is_due = mask_of(labels[peaks["needs_fit"]], len(peaks))[labels]
        peaks, change = _refit(fitter, peaks, labels, is_due)
        overlaps = fitter.overlaps(peaks)
        peaks["needs_fit"] |= _is_disturbed(overlaps, change, labels)
        peaks = _drop_unsound_and_merge(fitter, peaks, overlaps, is_due)
        peaks = reshape(fitter, peaks)
    return peaks


def _refit(
    fitter: Fitter, peaks: NDArray, labels: NDArray, is_due: NDArray
) -> tuple[NDArray, NDArray]:
    """Fit the groups that are due. Returns all peaks, and how far each has changed."""
    before = select(peaks, is_due)
    fitted = fitter.fit(before, labels[is_due])
    fitted.peaks["needs_fit"] = _has_outgrown_window(fitter, before, fitted.peaks)
    after = drop_needless_forms(fitter, fitted)
    peaks, change = select(peaks), np.zeros(len(peaks))
    peaks[is_due], change[is_due] = after, _change_in_errors(fitter, before, after)
    return peaks, change


def _drop_unsound_and_merge(
    fitter: Fitter, peaks: NDArray, overlaps: Overlaps, was_fitted: NDArray
) -> NDArray:
    """Drop what the fit does not bear out, and merge what it does not keep apart."""
    is_sound = is_borne_out(peaks) & is_covered(fitter, peaks)
    i, j, _ = overlaps
    may_merge = is_sound[i] & is_sound[j] & (was_fitted[i] | was_fitted[j])
    new, remains = merged(fitter, peaks, i[may_merge], j[may_merge], trust_fit=True)
    fitter.update(peaks, new)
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
    share = np.column_stack([_shift(fitter, before, after), growth, rise]).max(axis=1)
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
