"""From the peaks of single channels to events, which are fitted in every channel."""

import numpy as np
from numpy.typing import NDArray

from skshape._detection.channels.table import channel_frames
from skshape._detection.channels.together import find_together
from skshape._detection.neighbors import close_pairs, greedy
from skshape._detection.noise import Noise, Templates
from skshape._detection.peaks import joined, select
from skshape._detection.pursuit.candidates import read_at
from skshape._detection.pursuit.fit import Fitter
from skshape._detection.pursuit.heights import has_data
from skshape._detection.pursuit.rounds import fit_all
from skshape._detection.pursuit.verdicts import report_in_white_noise
from skshape._detection.query import Query

LEAST_LIKENESS = 0.4
"""The correlation of two peaks' bells from which they are one event: that of like ones
which are 1.9 sigma apart, and so could not be told apart in one channel."""

LEAST_WEIGHT = 1e-6
"""That of a fit which finds nothing, so that the weights of an event are not all 0."""


def as_events(
    query: Query,
    templates: Templates,
    noise: Noise,
    fitter: Fitter,
    peaks: NDArray,
    is_listed: NDArray,
) -> tuple[NDArray, NDArray]:
    """What `judged` gives, but with a row for each event in each of its channels."""
    parts = select(peaks, peaks["is_true"] & is_listed)
    others = select(peaks, peaks["is_true"] & ~is_listed)
    if query.is_measuring:
        rows = _given_events(parts)
    else:
        noise = noise.of_residual(fitter.residual)
        faint = find_together(query, templates, noise, fitter, joined(parts, others))
        rows = _found_events(query, noise, parts, faint)
    fitter.put_back(parts)
    peaks = _fitted(fitter, rows, others)
    return peaks, peaks["is_given"]


def _given_events(parts: NDArray) -> NDArray:
    """The rows of each given place, where their fits say on average."""
    _, event = np.unique(parts["number"], return_inverse=True)
    means, rows = _averaged(parts, event), select(parts)
    for name in ("position", "widths", "error", "sigma_error", "kind"):
        rows[name] = means[name][event]
    return rows


def _found_events(
    query: Query, noise: Noise, parts: NDArray, faint: NDArray
) -> NDArray:
    """The rows of the events that these peaks and `faint` ones make."""
    n, both = query.n_channels, joined(parts, faint)
    leaders = _leaders(query, both, len(parts))
    is_used = (np.arange(len(both)) < len(parts)) | (leaders == np.arange(len(both)))
    _, event = np.unique(leaders[is_used], return_inverse=True)
    events = _averaged(select(both, is_used), event)

    rows = select(events, np.arange(len(events)).repeat(n))
    rows["frame"] = channel_frames(events["frame"] // n, n)
    read_at(noise, rows)
    # A channel's own peak is off the residual, and was read with all the others off.
    rising = parts["snr"].argsort()
    own = n * event[rising] + parts["frame"][rising] % n
    for name in ("height", "snr", "threshold"):
        rows[name][own] = parts[name][rising]
    rows["snr"] *= np.where(query.is_asked_for(rows["height"]), 1, -1)
    rows["amplitude"] = rows["height"]
    return select(rows, has_data(noise.samples, query.shapes, rows))


def _leaders(query: Query, peaks: NDArray, n_own: int) -> NDArray:
    """For each peak, the strongest of its event. The first are single channels' own."""
    placed = select(peaks)
    placed["frame"] //= query.n_channels
    widths, sigma = query.shapes.bell_widths(peaks), query.shapes.sigma
    axes = slice(-query.shapes.ndim, None)
    i, j, _ = close_pairs(placed, sigma, 2 * (widths / sigma)[:, axes].max(axis=1))
    offsets = (peaks["position"][i] - peaks["position"][j])[:, axes]
    likeness = _correlation(offsets, widths[i, axes], widths[j, axes])
    is_own = np.arange(len(peaks)) < n_own
    are_resolved = is_own[i] & is_own[j] & (peaks["frame"][i] == peaks["frame"][j])
    close = np.flatnonzero((likeness > LEAST_LIKENESS) & ~are_resolved)
    close = close[likeness[close].argsort()]
    i, j = (
        np.column_stack([i, j])[close].ravel(),
        np.column_stack([j, i])[close].ravel(),
    )

    strength = np.where(is_own, peaks["snr"], -1 / peaks["significance"])
    is_leader, leaders = greedy(i, j, strength), np.arange(len(peaks))
    follows = is_leader[i] & ~is_leader[j]
    leaders[j[follows]] = i[follows]  # the most alike comes last, and stays
    return leaders


def _correlation(offsets: NDArray, a: NDArray, b: NDArray) -> NDArray:
    """That of two Gaussians of these widths, each on the last axis."""
    squares = a**2 + b**2
    return (np.sqrt(2 * a * b / squares) * np.exp(-(offsets**2) / squares / 2)).prod(-1)


def _averaged(parts: NDArray, event: NDArray) -> NDArray:
    """The strongest part of each event, with the mean position and width of all."""
    weights = np.fmax(parts["fit_snr"], 0) ** 2 + LEAST_WEIGHT
    order = np.lexsort((-weights, event))
    starts = np.flatnonzero(np.diff(event[order], prepend=-1))
    weights = (weights / np.bincount(event, weights)[event])[:, None]
    events = select(parts, order[starts])

    def total(values: NDArray) -> NDArray:
        return np.add.reduceat(values[order], starts)

    shifts = parts["position"] - events["position"][event]
    stretches = np.log(parts["widths"] / events["widths"][event])
    is_like = (parts["kind"] == events["kind"][event])[:, None]
    events["position"] += total(weights * shifts)
    events["widths"] *= np.exp(total(weights * np.where(is_like, stretches, 0)))
    weights *= (parts["noise"] / parts["fit_noise"])[:, None]
    events["error"] = np.sqrt(total((weights * parts["error"]) ** 2))
    events["sigma_error"] = np.sqrt(total((weights[:, 0] * parts["sigma_error"]) ** 2))
    return events


def _fitted(fitter: Fitter, rows: NDArray, others: NDArray) -> NDArray:
    """The rows with their amplitudes, and then the `others`, which are off already.

    The doubtful rows are fitted alone, and are not taken off.
    """
    rows["is_given"] = rows["needs_fit"] = True
    rows["is_position_free"] = rows["is_width_free"] = False
    rows["wings"] = rows["tail"] = 0
    rows["start_position"], rows["start_widths"] = rows["position"], rows["widths"]
    true, doubtful = select(rows, rows["is_true"]), select(rows, ~rows["is_true"])
    fitter.take_off(true)
    others["needs_fit"] = False
    peaks = fit_all(fitter, joined(true, others))
    nothing = select(doubtful)
    nothing["amplitude"] = 0
    peaks = joined(peaks, fitter.instead(nothing, doubtful))
    report_in_white_noise(fitter, peaks, peaks["is_true"])

    # These fits took the place for known. Its errors are those of the earlier ones.
    own, places = peaks["is_given"], joined(true, doubtful)
    for name in ("error", "sigma_error"):
        peaks[name][own] = places[name]
    doubt = places["sigma_error"] * fitter.shapes.ndim / 2
    for name in ("amplitude", "plain_area"):
        errors = peaks[f"{name}_error"]
        errors[own] = np.hypot(errors[own], doubt * peaks[name][own])
    return peaks
