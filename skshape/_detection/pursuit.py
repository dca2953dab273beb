"""One peak more, or one fewer? Adding, dropping, splitting and reshaping them."""

import itertools
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import map_coordinates
from scipy.special import softmax

from skshape._detection import candidates, constants
from skshape._detection.fit import CLOSE, Fitted, Fitter
from skshape._detection.noise import Noise
from skshape._detection.peaks import greedy, joined, peak_table, select
from skshape._detection.prominence import is_covered, is_distinct, merged, screened
from skshape._detection.query import Query
from skshape._detection.selection import may_be_bright
from skshape._kernels.least_squares import COST, COUNT
from skshape._kernels.peaks import KIND, WINGS

ADDING_ROUNDS = 6
"""Rounds in which peaks may come. Later ones only drop and refit."""

SETTLED_SHARE = 0.027
"""Of the peaks. Once fewer come or go in a round, another would change little."""


@dataclass(frozen=True)
class Progress:
    """What the rounds so far have found."""

    peaks: NDArray
    tried: NDArray  # every candidate that was fitted, kept or not
    changes: int  # how many peaks came, went or had to be fitted anew in the last round

    @classmethod
    def start(cls, ndim: int) -> Self:
        """Before the first round."""
        return cls(peak_table(0, ndim), peak_table(0, ndim), 0)

    @property
    def is_settled(self) -> bool:
        """Whether the last round changed next to nothing."""
        return not self.changes or self.changes < SETTLED_SHARE * len(self.peaks)


def pursue(query: Query, fitter: Fitter, noise: Noise, found: Progress) -> Progress:
    """One round: drop the peaks that this noise explains, and add those it does not."""
    new = candidates.extremes(noise.responses)
    if noise.is_crowd:
        new = select(new, ~_is_trough(new, noise.measured.skew, query.sign))
    if noise.rounds > ADDING_ROUNDS:
        new = new[:0]
    peaks = candidates.rescored(found.peaks, noise.responses, fitter)
    is_faint = peaks["snr"] < peaks["threshold"]
    peaks = drop(fitter, peaks, is_faint)
    new = _admit(query, fitter, noise, new, peaks, strict=True)
    new = candidates.untried(new, found.tried, query.shapes.sigma)
    changes = len(new) + int(is_faint.sum())
    if noise.has_new_colour:
        peaks["is_stale"], peaks["is_tried"] = True, False
        changes += len(peaks)
    if not changes and not noise.is_provisional:
        return Progress(peaks, found.tried, 0)
    count = len(peaks)
    peaks = add(fitter, peaks, new)
    changes = max(changes, len(peaks) - count)  # splits count too
    return Progress(peaks, joined(found.tried, new), changes)


def add_doubtful(query: Query, fitter: Fitter, noise: Noise, peaks: NDArray) -> NDArray:
    """The peaks, and the candidates down to the query's share of the threshold."""
    if query.leniency == 1:
        return peaks
    new = candidates.extremes(noise.responses, query.leniency)
    new = _admit(query, fitter, noise, new, peaks, strict=query.bright_only)
    new["is_doubtful"] = True  # fitted once and alone, so they change no other
    fitter.draw(new, -1.0)
    return joined(peaks, new)


def _is_trough(new: NDArray, skew: float, sign: int) -> NDArray:
    """Whether each is of the sign not asked for, and lies between a crowd's peaks."""
    side = skew if abs(skew) > constants.CROWD_SKEW else 0
    return (new["height"] * sign < 0) & (new["height"] * side <= 0)


def _admit(
    query: Query,
    fitter: Fitter,
    noise: Noise,
    new: NDArray,
    peaks: NDArray,
    *,
    strict: bool,
) -> NDArray:
    if query.bright_only:
        new = select(new, may_be_bright(new, peaks, query.sign))
    if not len(new):
        return new
    new = screened(fitter, peaks, new, strict)
    return candidates.without_sidelobes(new, noise.responses, fitter, query.sign)


def add(fitter: Fitter, peaks: NDArray, new: NDArray) -> NDArray:
    """Take the candidates in, and fit until no peak is stale."""
    for _ in range(constants.ROUNDS // 2):
        new, keep = merged(fitter, new, *fitter.overlaps(new)[:2])
        new = select(new, keep)
        if keep.all():
            break
    fitter.draw(new, -1.0)
    peaks = joined(peaks, new)
    for _ in range(constants.ROUNDS // 2 + 1):
        if peaks["is_stale"].any():
            peaks = _reshape(fitter, _refit(fitter, peaks))
    return peaks


def drop(fitter: Fitter, peaks: NDArray, unwanted: NDArray) -> NDArray:
    """The other peaks, stale where they were close to an unwanted one."""
    if not unwanted.any():
        return peaks
    fitter.draw(select(peaks, unwanted), 1.0)
    i, j, distance = fitter.overlaps(peaks)
    peaks = select(peaks)
    peaks["is_stale"][j[unwanted[i] & (distance < CLOSE)]] = True
    return select(peaks, ~unwanted)


def choose_kind(fitter: Fitter, peaks: NDArray) -> tuple[NDArray, NDArray]:
    """Give each peak the template with the highest evidence; also its probability.

    The evidence is Laplace's, with a prior on the amplitude that has no scale.
    """
    fits, rows = [], np.arange(len(peaks))
    for kind in range(len(fitter.shapes.area)):
        trial = select(peaks)
        trial["kind"] = kind
        fits.append(fitter.instead(peaks, trial))
    misfit = np.min([_misfit(fit) for fit in fits], axis=0)
    evidence = []
    for new, report, covariance in fits:
        fixed = (
            np.eye(covariance.shape[1]) * (covariance.diagonal(0, 1, 2) == 0)[:, None]
        )
        volume = np.linalg.slogdet(covariance + fixed)[1] / 2 - np.log(
            abs(new["amplitude"])
        )
        evidence.append(volume - report[:, COST] / misfit / 2)
    logs = np.nan_to_num(np.array(evidence), nan=-float(np.finfo(np.float32).max))
    best = np.argmax(logs, axis=0)
    new = select(joined(*(fit.peaks for fit in fits)), best * len(peaks) + rows)
    new["is_stale"] |= new["kind"] != peaks["kind"]
    _replace(fitter, peaks, new)
    return new, softmax(logs, axis=0)[best, rows]


def _replace(fitter: Fitter, old: NDArray, new: NDArray) -> None:
    fitter.draw(old, 1.0)
    fitter.draw(new, -1.0)


def _refit(fitter: Fitter, peaks: NDArray) -> NDArray:
    """Fit the groups with a stale peak, and drop what the fit does not bear out."""
    labels = fitter.groups(peaks)
    due = np.isin(labels, labels[peaks["is_stale"]])
    before = select(peaks, due)
    after, _, covariance = fitter.fit(before, labels[due])
    shift = abs(after["position"] - before["position"]) / fitter.widths(after)
    outgrown = (fitter.halves(after) > fitter.halves(before)) | (shift > 1)
    after["is_stale"] = outgrown.any(axis=1)
    _simplify(fitter, after, covariance)
    growth = after["log_width"] - before["log_width"]
    change = abs(np.c_[shift, growth, 1 - before["amplitude"] / after["amplitude"]])
    errors = np.zeros(len(peaks))  # by which each has changed
    errors[due] = change.max(axis=1) * after["strength"] / after["scatter"].clip(1)
    peaks = select(peaks)
    peaks[due] = after
    i, j, distance = fitter.overlaps(peaks)
    felt = errors[i] * np.exp(-((4 * distance) ** 2) / 2) > 0.5
    peaks["is_stale"][j[felt & (labels[i] != labels[j])]] = True

    bar = np.minimum(peaks["threshold"], constants.LENIENCY * peaks["snr"])
    sound = (peaks["strength"] >= bar) & (peaks["amplitude"] * peaks["height"] > 0)
    sound &= is_covered(fitter, peaks)
    pairs = sound[i] & sound[j] & (due[i] | due[j])
    new, keep = merged(fitter, peaks, i[pairs], j[pairs], fitted=True)
    moved = new["log_width"][:, 0] != peaks["log_width"][:, 0]
    _replace(fitter, select(peaks, moved), select(new, moved))
    return drop(fitter, new, ~(sound & keep))


def _simplify(fitter: Fitter, peaks: NDArray, covariance: NDArray) -> None:
    """Take wings and tails away, in place, where they no longer earn their price."""
    rows, form = np.flatnonzero(peaks["wings"]), slice(WINGS, KIND)
    values, block = peaks["parameters"][rows, form], covariance[rows, form, form]
    precision = np.linalg.pinv(np.nan_to_num(block))
    gain = np.einsum("pi,pij,pj->p", values, precision, values)
    rows = rows[gain < peaks["threshold"][rows] ** 2]
    old = select(peaks, rows)
    peaks["parameters"][rows, form], peaks["is_stale"][rows] = 0, True
    _replace(fitter, old, select(peaks, rows))


def _reshape(fitter: Fitter, peaks: NDArray) -> NDArray:
    """Where a peak misfits, try another template, or wings and a tail, or a pair."""
    due = ~peaks["is_tried"] & (peaks["excess"] > peaks["threshold"] ** 2)
    due &= peaks["strength"] > 2 * peaks["threshold"]
    if not due.any():
        return peaks
    i, j, distance = fitter.overlaps(peaks)
    close = due[i] & due[j] & (distance < 0.5)
    due &= greedy(i[close], j[close], peaks["strength"])
    old = select(peaks, due)
    old["is_tried"] = True
    if len(fitter.shapes.area) > 1:
        old = choose_kind(fitter, old)[0]
    best, report, _ = fitter.instead(old, old)
    cost, price = report[:, COST], old["threshold"] ** 2  # as for any new peak

    if fitter.shapes.is_flexible:
        trial = select(best)
        for name in ("wings", "tail")[: 1 + (fitter.residual.ndim == 1)]:
            trial[name][trial[name] == 0] = constants.PRECISION  # which sets it free
        fit = fitter.instead(old, trial)
        better = (fit.report[:, COST] < cost - price * _misfit(fit)) | (
            old["wings"] != 0
        )
        best["parameters"][better] = fit.peaks["parameters"][better]
        best["is_stale"] |= better
        cost = np.where(better, fit.report[:, COST], cost)

    fit = fitter.instead(old, _split(fitter, old))
    pairs, better = fit.peaks, fit.report[::2, COST] < cost - price * _misfit(fit)[::2]
    better &= pairs["amplitude"][::2] * pairs["amplitude"][1::2] > 0
    for side in (0, 1):
        rows = 2 * np.flatnonzero(better)
        first, second = select(pairs, rows + side), select(pairs, rows + 1 - side)
        better[better] = is_distinct(fitter, first, second)
    pairs["is_stale"], pairs["is_tried"] = True, False
    new = joined(select(best, ~better), select(pairs, better.repeat(2)))
    _replace(fitter, old, new)
    return joined(select(peaks, ~due), new)


def _misfit(fit: Fitted) -> NDArray:
    """Reduced chi-square, where it is above 1."""
    return np.maximum(fit.report[:, COST] / np.maximum(fit.report[:, COUNT], 1), 1)


def _split(fitter: Fitter, peaks: NDArray) -> NDArray:
    """Two narrower peaks for each, on the line along which the data are longest."""
    ndim, rows = fitter.residual.ndim, np.arange(len(peaks))
    lines = np.array([*itertools.product((-1.0, 0, 1), repeat=ndim)])
    lines = lines[: len(lines) // 2, None]
    lines /= np.linalg.norm(lines, axis=2, keepdims=True)
    offsets, position = lines * fitter.widths(peaks), peaks["position"]
    left: Any = sum(
        map_coordinates(
            fitter.residual, (position + side * offsets).T, order=1, mode="nearest"
        )
        for side in (-1, 1)
    )
    length = np.log(np.linalg.norm(lines * np.exp(peaks["log_width"]), axis=2))
    offset = (
        offsets[(left.T / peaks["amplitude"] + length).argmax(axis=0), rows] / 2**0.5
    )
    pairs = select(peaks, rows.repeat(2))
    pairs["position"] += np.stack([-offset, offset], axis=1).reshape(-1, ndim)
    narrower = pairs["log_width"].max(axis=1) - np.log(2) / 2
    pairs["log_width"] = np.minimum(narrower, pairs["log_width"].min(axis=1))[:, None]
    pairs["wings"] = pairs["tail"] = 0
    return pairs
