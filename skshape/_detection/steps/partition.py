"""The straight stretches, and the colour of noise, that explain a signal best."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import betaln

from skshape._detection.steps.stretches import best_partition
from skshape._detection.steps.trace import WHITE, Color, Trace

CLOSENESS = 0.5
"""Of two possible starts of a stretch, only the better is kept once they lie closer
together than this share of the stretch's length so far. That saves trying them all."""

FIRST_LENGTH = 20.0
"""The mean length of a stretch that is assumed at first: short, to miss no stairs."""

LARGEST_SHIFT = 8
"""Samples. Dropping starts early, by `CLOSENESS`, misplaces a boundary by so few."""

DECAYS = (0.3, 0.6, 0.8, 0.9, 0.97, 1.0)
"""The autoregressions that are tried: memories from one sample to a random walk."""

SLOW_SHARES = (0.001, 0.01, 0.1, 0.4, 1.0)
"""The shares of slow noise that are tried, from a faint drift to no white noise."""

COLOR_COST = 2.0
"""The ln evidence that a colour must gain over white noise: 1 for each parameter."""

COLOR_PARTS = 4
"""A long signal's colour comes from so many parts of it, which saves time."""

COLOR_PART_SIZE = 2048
"""The samples in each part. Slower drift than they show is left to the trends."""

FIRST_DECAY_FACTOR = 0.9
"""Refining a colour first tries this multiple of its decay: a move within the grid."""

FIRST_SHARE_FACTOR = 0.5
"""And this multiple of its slow share, whose grid is much coarser."""

COLOR_TOLERANCE = 0.01
"""Of a refined decay or share: less than the finest spacing of `DECAYS`."""

EVIDENCE_TOLERANCE = 0.05
"""Of the ln evidence. Colours whose odds differ by 5% are as good as each other."""


def find_color(trace: Trace) -> Color:
    """The colour of noise under which the best partition has the most evidence.

    Stairs in white noise can mimic a random walk, and the reverse. So each colour of a
    grid gets its own partition, and only the winner is refined with its partition held.
    """
    if len(trace) > COLOR_PARTS * COLOR_PART_SIZE:
        starts = np.linspace(0, len(trace) - COLOR_PART_SIZE, COLOR_PARTS).astype(int)
        trace = trace.take(np.add.outer(starts, np.arange(COLOR_PART_SIZE)).ravel())
    colors = [Color(decay, share) for decay in DECAYS for share in SLOW_SHARES]
    spans, evidence = {}, {}
    for color in [WHITE, *colors]:
        trial = replace(trace, color=color)
        spans[color] = _partition(trial)
        evidence[color] = _log_evidence(trial, spans[color])
    best = max(colors, key=evidence.__getitem__)
    if evidence[best] < evidence[WHITE] + COLOR_COST:
        return WHITE
    return _refined(trace, best, spans[best])


def find_stretches(trace: Trace) -> NDArray:
    """The stretches of the best partition, as rows (start, stop).

    The partition has to choose between close boundaries before it has seen all that
    follows them. So each is then moved to where its two stretches have most evidence.
    """
    bounds = np.r_[0, _partition(trace)[:, 1]]
    for k in range(1, len(bounds) - 1):
        start, cut, stop = bounds[k - 1 : k + 2]
        cuts = np.arange(
            max(cut - LARGEST_SHIFT, start + 1), min(cut + LARGEST_SHIFT + 1, stop)
        )
        before = trace.fit(np.column_stack([np.full_like(cuts, start), cuts]))
        after = trace.fit(np.column_stack([cuts, np.full_like(cuts, stop)]))
        bounds[k] = cuts[np.argmax(before.evidence + after.evidence)]
    return np.column_stack([bounds[:-1], bounds[1:]])


def _partition(trace: Trace) -> NDArray:
    """The stretches with the most evidence, where each costs ln(their mean length).

    That length is the number of places where it could have begun. So steps that are
    many need less evidence each. A first partition shows how many they are.
    """
    first = _partition_at(trace, FIRST_LENGTH)
    return _partition_at(trace, len(trace) / len(first)) if len(first) > 1 else first


def _partition_at(trace: Trace, mean_length: float) -> NDArray:
    last_start = best_partition(
        trace.values, trace.times, trace.noise, trace.least_variance,
        np.log(mean_length), CLOSENESS,
    )  # fmt: skip
    bounds = [len(trace)]
    while bounds[-1] > 0:
        bounds.append(last_start[bounds[-1] - 1])
    bounds.reverse()
    return np.column_stack([bounds[:-1], bounds[1:]])


def _log_evidence(trace: Trace, spans: NDArray) -> float:
    """The ln evidence of a partition, if boundaries come at an unknown rate."""
    prior = betaln(len(spans), len(trace) - len(spans) + 1)
    return float(trace.fit(spans).evidence.sum() + prior)


def _refined(trace: Trace, color: Color, spans: NDArray) -> Color:
    """The colour near this one that gives these stretches the most evidence."""

    def loss(point: NDArray) -> float:
        return -_log_evidence(replace(trace, color=Color(*point)), spans)

    decay, share = color
    first_trials = [
        color,
        Color(FIRST_DECAY_FACTOR * decay, share),
        Color(decay, FIRST_SHARE_FACTOR * share),
    ]
    options = {
        "initial_simplex": np.array(first_trials),
        "xatol": COLOR_TOLERANCE,
        "fatol": EVIDENCE_TOLERANCE,
    }
    bounds = [(0, 1), (0, 1)]
    fit = minimize(loss, color, method="Nelder-Mead", bounds=bounds, options=options)
    return Color(*fit.x)
