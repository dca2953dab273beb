"""One round of the pursuit: drop peaks, add candidates, and fit what has changed.

The fitter's residual always lacks just the peaks in the table.
"""

import numpy as np
from numpy.typing import NDArray

from skshape._detection.noise import Noise, Templates
from skshape._detection.peaks import joined, select
from skshape._detection.pursuit.candidates import find_candidates
from skshape._detection.pursuit.fit import TOGETHER, Fitter, Pairs
from skshape._detection.pursuit.responses import read_again, take_in
from skshape._detection.pursuit.visibility import are_distinct, shows_in_the_data
from skshape._detection.query import Query

FIT_PASSES = 4
"""Of fitting in a round: for a new peak, its neighbours, and theirs."""

LEAST_FIT_SHARE = 0.5
"""Of the threshold: what a fit must reach, without the sample that counts most."""

INCUMBENCY = 2.0
"""Times as great as a known peak, that a candidate must be to take its place."""

NEW_COLOR = np.log(3)
"""A change in `Spectrum.color` that makes a fit out of date. Less than that moves it by
only a part of its error."""

NEW_NOISE = np.log(2)
"""The same for the logarithm of the white noise."""

NEW_BACKGROUND = 3.0
"""The same for the background under it, in the errors of its amplitude."""


def pursue(
    query: Query, templates: Templates, noise: Noise, fitter: Fitter, peaks: NDArray
) -> tuple[NDArray, NDArray]:
    """The peaks after this round, and how many have changed in each frame."""

    def counts(rows: NDArray) -> NDArray:
        return np.bincount(rows, minlength=len(fitter.samples))

    changes = counts(peaks["frame"][:0])
    if len(peaks):
        read_again(noise, templates, peaks)
        has_moved = _has_background_moved(fitter, peaks)
        peaks["needs_fit"] |= has_moved | _has_noise_changed(fitter, peaks)
        is_faint = (peaks["snr"] < peaks["threshold"]) & ~peaks["is_given"]
        changes = counts(peaks["frame"][has_moved | is_faint])
        if is_faint.any():
            peaks = _without(fitter, peaks, is_faint, fitter.overlaps(peaks))
    kept = counts(peaks["frame"])

    new = find_candidates(noise, templates)
    if len(new):
        new["baseline"] = fitter.background_at(new)
        new = select(new, ~_is_trough(query, noise, new))
        new = select(new, shows_in_the_data(fitter.samples, fitter.shapes, new))
        new = select(new, is_new(fitter, new, peaks))
        peaks = joined(peaks, take_in(query, noise, fitter.residual, new))
    peaks = fit_all(fitter, peaks)
    return peaks, changes + np.maximum(counts(peaks["frame"]) - kept, 0)


def _is_trough(query: Query, noise: Noise, new: NDArray) -> NDArray:
    """Whether each is a hollow between the members of a crowd, and not asked for."""
    is_opposite = np.sign(new["height"]) != noise.side[new["frame"]]
    return (
        noise.is_crowd[new["frame"]] & is_opposite & ~query.is_asked_for(new["height"])
    )


def is_new(fitter: Fitter, new: NDArray, peaks: NDArray) -> NDArray:
    """Mask of the candidates that are no part of a peak that is known."""
    if not len(peaks) or not len(new):
        return np.ones(len(new), bool)
    both = joined(new, peaks)
    both["amplitude"][len(new) :] *= INCUMBENCY
    i, j, _ = fitter.overlaps(both)
    mixed = (i < len(new)) != (j < len(new))
    is_own = are_distinct(fitter.samples, fitter.shapes, both, i[mixed], j[mixed])
    return is_own[: len(new)]


def fit_all(fitter: Fitter, peaks: NDArray) -> NDArray:
    """Fit the peaks that need it, and drop those that prove to be nothing, or parts."""
    if not peaks["needs_fit"].any():
        return peaks
    is_unsound, is_fresh = np.zeros(len(peaks), bool), peaks["needs_fit"].copy()
    pairs = fitter.overlaps(peaks)
    for done in range(FIT_PASSES + 1):
        i, j, _ = pairs
        due = (is_fresh[i] | is_fresh[j]) & ~is_unsound[i] & ~is_unsound[j]
        is_unsound |= ~are_distinct(
            fitter.samples, fitter.shapes, peaks, i[due], j[due]
        )
        if is_unsound.any():
            peaks = _without(fitter, peaks, is_unsound, pairs)
            pairs = _pairs_of_kept(pairs, ~is_unsound)
        if done == FIT_PASSES or not peaks["needs_fit"].any():
            break
        is_fresh, pairs = fitter.fit_due(peaks, pairs)
        is_unsound = is_fresh & ~peaks["is_given"]
        is_unsound[is_unsound] = ~_is_borne_out(fitter, select(peaks, is_unsound))
    return peaks


def _is_borne_out(fitter: Fitter, peaks: NDArray) -> NDArray:
    """Whether each fit finds about what its filter did, and shows in the data."""
    snr = peaks["fit_snr"]
    if fitter.shapes.fits_one_sample:
        snr = np.fmax(snr, abs(peaks["plain_area"]) / peaks["plain_area_error"])
    is_high = snr >= LEAST_FIT_SHARE * peaks["threshold"]
    shows = shows_in_the_data(fitter.samples, fitter.shapes, peaks, are_fitted=True)
    return is_high & (peaks["amplitude"] * peaks["height"] > 0) & shows


def _has_background_moved(fitter: Fitter, peaks: NDArray) -> NDArray:
    """Whether it has under each peak, since that was fitted."""
    error = peaks["amplitude_error"] * np.maximum(peaks["scatter"], 1)
    return abs(fitter.background_at(peaks) - peaks["baseline"]) > NEW_BACKGROUND * error


def _has_noise_changed(fitter: Fitter, peaks: NDArray) -> NDArray:
    """The same for the noise's colour and level."""
    is_other_color = abs(fitter.color[peaks["frame"]] - peaks["fit_color"]) > NEW_COLOR
    return is_other_color | (
        abs(np.log(peaks["noise"] / peaks["fit_noise"])) > NEW_NOISE
    )


def _without(
    fitter: Fitter, peaks: NDArray, is_unwanted: NDArray, pairs: Pairs
) -> NDArray:
    """The other peaks. Those that were close to an unwanted one need a new fit."""
    fitter.put_back(select(peaks, is_unwanted))
    i, j, distance = pairs
    is_close = distance < TOGETHER[fitter.shapes.ndim]
    peaks["needs_fit"][j[is_close & is_unwanted[i]]] = True
    peaks["needs_fit"][i[is_close & is_unwanted[j]]] = True
    return select(peaks, ~is_unwanted)


def _pairs_of_kept(pairs: Pairs, is_kept: NDArray) -> Pairs:
    i, j, distance = pairs
    rows, numbers = is_kept[i] & is_kept[j], is_kept.cumsum() - 1
    return numbers[i[rows]], numbers[j[rows]], distance[rows]
