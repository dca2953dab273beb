"""The search of a stack of frames in memory: its steps, in their order.

    data = background + sum of (amplitude x shape at a position and width) + noise

Each of the three terms is best estimated with the other two known, so they take turns.
`measure` is the same search, which starts from the peaks that the user gives.
"""

import itertools

import numpy as np
from numpy.typing import NDArray

from skshape._detection.background import Trend
from skshape._detection.background.jumps import take_off_jumps
from skshape._detection.channels.events import as_events
from skshape._detection.learning.contrast import with_contrast
from skshape._detection.measuring.stage import measure_fitted
from skshape._detection.noise import Noise, Templates, estimate_noise
from skshape._detection.peaks import joined, select
from skshape._detection.pursuit.fit import Fitter
from skshape._detection.pursuit.given import fit_given
from skshape._detection.pursuit.rounds import pursue
from skshape._detection.pursuit.verdicts import judged
from skshape._detection.query import Found, Model, Query, as_indices
from skshape._detection.samples import Samples

MOST_ROUNDS = 8
"""Most searches settle in two. A crowd takes more, and gains little later."""

TRIAL_ROUNDS = 4
"""While widths are being tried: enough to fit the first peaks of a crowd twice."""

SETTLED_SHARE = 0.05
"""Once a smaller share of the peaks changes in a round, another would gain little."""

ROUNDS_BEFORE_CROWD = 2
"""A few bright peaks are skewed as a crowd is, so they get two rounds to come off."""


def search(query: Query, samples: Samples, given: NDArray) -> Found:
    """The peaks of each frame, the `given` ones among them, in the samples' units.

    Their values are levelled in place.
    """
    jumps = None
    if samples.zero is None and not query.shapes.has_step:
        jumps = take_off_jumps(
            samples.values, samples.weights, samples.white_noise, query.shapes
        )
    rows, model = _search_level_frames(query, samples, given)
    if jumps is not None:
        rows["baseline"] += jumps[*as_indices(rows, jumps.shape).T]
        model = model and model._replace(baseline=model.baseline + jumps)
    return Found(rows, model)


def _search_level_frames(query: Query, samples: Samples, given: NDArray) -> Found:
    """The frames go through each step together, and each record leaves once settled.

    A crowd has so many peaks that they pass for noise. A frame that looks like one is
    first suspected, and is taken for one if it still does so a round later.
    """
    templates = Templates.make(query.shapes, query.degree, tuple(query.size.tolist()))
    residual, trend = (
        samples.values.copy(),
        Trend.zero(samples.values.shape, query.shapes),
    )
    peaks = given
    if len(given):
        trend.renew(residual, samples)
        peaks = fit_given(
            query, Fitter.make(query, samples, residual, trend.values), given
        )
    frames, results = np.arange(len(samples)), []
    is_crowd = is_suspected = np.zeros(len(samples), bool)
    most = TRIAL_ROUNDS if query.is_trial else MOST_ROUNDS
    for rounds in itertools.count(1):
        trend.renew(residual, samples)
        noise = estimate_noise(
            query, templates, samples, residual, is_crowd, is_suspected
        )
        # Until some peaks are off, the spectrum is theirs, and would mislead the fits.
        spectrum = noise.spectrum if rounds > 1 or len(given) else None
        fitter = Fitter.make(query, samples, residual, trend.values, spectrum)
        peaks, changes = pursue(query, templates, noise, fitter, peaks)

        counts = np.bincount(peaks["frame"], minlength=len(frames))
        is_quiet = changes <= SETTLED_SHARE * counts
        is_settled = is_quiet & (noise.is_crowd | ~noise.looks_crowded)
        is_settled = is_settled.reshape(-1, query.n_channels).all(axis=1)
        is_settled = is_settled.repeat(query.n_channels)
        if is_settled.all() or rounds == most:
            break
        is_crowd = noise.is_crowd
        is_suspected = noise.looks_crowded & (
            is_quiet | (rounds >= ROUNDS_BEFORE_CROWD)
        )
        if is_settled.any():
            done = noise.take(is_settled), residual[is_settled], trend.take(is_settled)
            found = _finish(query, templates, *done, _in_frames(peaks, is_settled))
            results.append((frames[is_settled], found))
            rest = ~is_settled
            samples, trend = samples.take(rest), trend.take(rest)
            frames, residual, peaks = (
                frames[rest],
                residual[rest],
                _in_frames(peaks, rest),
            )
            is_crowd, is_suspected = is_crowd[rest], is_suspected[rest]
    found = _finish(query, templates, noise, residual, trend, peaks)
    return _in_order([*results, (frames, found)])


def _finish(
    query: Query,
    templates: Templates,
    noise: Noise,
    residual: NDArray,
    trend: Trend,
    peaks: NDArray,
) -> Found:
    """The verdicts and the measurements, for frames that have settled."""
    fitter = Fitter.make(query, noise.samples, residual, trend.values, noise.spectrum)
    peaks, is_listed = judged(query, templates, noise, fitter, peaks)
    if query.n_channels > 1:
        peaks, is_listed = as_events(query, templates, noise, fitter, peaks, is_listed)
    found = measure_fitted(query, templates, noise, fitter, peaks, is_listed)
    if not query.wants_contrast:
        return found
    rows = with_contrast(query, templates, noise, trend.values, found.rows)
    return found._replace(rows=rows)


def _in_frames(peaks: NDArray, is_kept: NDArray) -> NDArray:
    """The peaks of the frames under this mask, which are numbered anew."""
    peaks = select(peaks, is_kept[peaks["frame"]])
    peaks["frame"] = (is_kept.cumsum() - 1)[peaks["frame"]]
    return peaks


def _in_order(results: list[tuple[NDArray, Found]]) -> Found:
    """What was found in several sets of frames, as one."""
    if len(results) == 1:
        return results[0][1]
    for frames, found in results:
        found.rows["frame"] = frames[found.rows["frame"]]
    rows = joined(*(found.rows for _, found in results))
    if results[0][1].model is None:
        return Found(rows)
    order = np.concatenate([frames for frames, _ in results]).argsort()
    arrays = zip(*(found.model for _, found in results), strict=True)
    return Found(rows, Model(*(np.concatenate(each)[order] for each in arrays)))
