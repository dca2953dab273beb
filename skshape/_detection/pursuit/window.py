"""A fit's window, and the linear terms that are projected out of its samples.

The noise is white, with a weight for each sample, plus cosines across the window whose
variances come from its spectrum. So each cosine is a term with a normal prior. The
monomials of the background are terms without one.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from skshape._detection.boxes import Box, box_around
from skshape._detection.drawing import make_palette
from skshape._detection.forms import N_ROWS
from skshape._detection.noise.spectrum import SHARPENING
from skshape._detection.peaks import peak_table
from skshape._detection.pursuit.short_rows import add_multiple, dot
from skshape._detection.shapes import LEAST_REACH
from skshape._kernels.jit import inline, part

MOST_COSINES = 32
"""Beyond so many, the finest count as white noise: each costs about as much as a
parameter does."""

LEAST_EXCESS = 0.1
"""Of the white power: what a cosine must add to be worth a term."""

SHRINK = 0.9
"""The factor by which the highest frequency is lowered until there are that few."""

USUAL_MISFIT = 0.05
"""Of its height: how far a real peak is from any form. Where that exceeds the white
noise, its fine detail is no surer than its coarse shape, and gets no more weight."""

WINGS_STRETCH = 0.5
"""By this much a window grows for the widest wings."""

WINDOW_STEPS = 2
"""Sizes of window to an octave. A small change of width then needs no new window."""

# What is kept of each unknown.
NOW, BEST, MEAN, PRECISION, LOW, HIGH, LONGEST, GRADIENT, CHANGE, N_FACTS = range(10)


class Setting(NamedTuple):
    """What all the fits of one call share."""

    reach: NDArray  # half a window, in widths
    does_grow: bool  # with a peak's width
    powers: NDArray  # (terms, 3): exponents of the background's monomials
    sigma: NDArray
    coarsest: float  # the first octave of the noise's spectrum
    log_excess: NDArray  # (frames, octaves): ln of its power over the white one
    limits: NDArray  # for each frame, the frequency from which it counts as white
    narrowest: NDArray  # the least widths
    widest: NDArray
    may_have_wings: bool
    n_steps: int  # 0 only reports on the peaks as they are


class Window(NamedTuple):
    """The samples of one fit."""

    box: Box
    size: int
    n_terms: int


class Room(NamedTuple):
    """The arrays in which one fit after another is worked out."""

    # Along the window's samples:
    points: NDArray
    scales: NDArray  # that turn each into noise levels; 0 if it is missing
    target: NDArray  # the data, with the peaks that are to be fitted in them
    terms: NDArray
    rows: NDArray  # for `evaluate`
    columns: NDArray  # the derivative by each unknown, and last the residual
    # For each cosine:
    orders: NDArray  # its half waves on each axis
    precisions: NDArray  # of its prior
    # For each unknown:
    overlaps: NDArray  # of its column with the terms
    unknowns: NDArray  # its peak, and its row of `evaluate`
    facts: NDArray
    normal: NDArray  # the lower triangle of the normal matrix
    factor: NDArray  # its Cholesky factor, with the diagonal inverted
    # For each peak:
    plain: NDArray  # its fit without wings
    palette: NDArray

    @classmethod
    def make(cls, setting: Setting, size: int, n_peaks: int) -> "Room":
        """For so many samples and peaks at a time."""
        n_terms = len(setting.powers) + (MOST_COSINES if setting.limits.any() else 0)
        most, size = n_peaks * N_ROWS + 1, max(size, n_terms)
        return cls(
            np.empty((3, size)),
            np.empty(size),
            np.empty(size),
            np.empty((n_terms, size)),
            np.empty((N_ROWS, size)),
            np.empty((most, size)),
            np.empty((MOST_COSINES, 3), np.int64),
            np.empty(MOST_COSINES),
            np.empty((most, n_terms)),
            np.empty((most, 2), np.int64),
            np.empty((most, N_FACTS)),
            np.empty((most, most)),
            np.empty((most, most)),
            peak_table(n_peaks),
            make_palette(),
        )


@part
def window_of(peaks: NDArray, setting: Setting, shape: tuple[int, int, int]) -> Box:
    """The box that holds the window of each peak."""
    box = shape[0], shape[1], shape[2], 0, 0, 0
    for p in range(len(peaks)):
        peak = peaks[p]
        half = _half(peak, setting, 0), _half(peak, setting, 1), _half(peak, setting, 2)
        own = box_around(peak["position"], half, shape)
        box = (
            min(box[0], own[0]), min(box[1], own[1]), min(box[2], own[2]),
            max(box[3], own[3]), max(box[4], own[4]), max(box[5], own[5]),
        )  # fmt: skip
    return box


@part
def _half(peak: Any, setting: Setting, axis: int) -> float:
    """So far to each side, a window has the same odd length wherever its peak lies."""
    width = peak["start_widths"][axis]
    if setting.does_grow:
        by_form = 1 + abs(peak["tail"]) + WINGS_STRETCH * max(peak["wings"], 0.0)
        octaves = math.log2(max(by_form * peak["widths"][axis] / width, 1.0))
        width *= 2.0 ** (math.floor(WINDOW_STEPS * octaves + 0.5) / WINDOW_STEPS)
    least = LEAST_REACH if setting.does_grow else 1
    return max(math.floor(setting.reach[axis] * width + 0.5), least) + 0.499


@part
def choose_cosines(
    setting: Setting, peaks: NDArray, box: Box, room: Room
) -> tuple[int, float]:
    """List the half waves on each axis of the cosines that matter, and their priors.

    Returns their number, and the factor by which any that were left out raise the
    white variance.
    """
    sigma, limit = setting.sigma, setting.limits[peaks[0]["frame"]]
    if limit == 0:
        return 0, 1.0
    logs, share, width, height = setting.log_excess[peaks[0]["frame"]], 0.0, np.inf, 0.0
    for p in range(len(peaks)):
        share += min(peaks[p]["smooth_share"], 1.0) / len(peaks)
        width = min(width, peaks[p]["start_widths"][2])
        height = max(height, abs(peaks[p]["amplitude"]) / peaks[p]["noise"])
    own = _power(logs, setting.coarsest, share, sigma[2] / width)
    floor = max(own / SHARPENING, min(own, (USUAL_MISFIT * height) ** 2), 1.0)

    n0, n1, n2 = box[3] - box[0], box[4] - box[1], box[5] - box[2]
    f0, f1, f2 = np.pi * sigma[0] / n0, np.pi * sigma[1] / n1, np.pi * sigma[2] / n2
    while True:
        count = 0
        for a in range(min(n0, int(limit / f0) + 1)):
            for b in range(min(n1, int(limit / f1) + 1)):
                for c in range(min(n2, int(limit / f2) + 1)):
                    at = math.sqrt((a * f0) ** 2 + (b * f1) ** 2 + (c * f2) ** 2)
                    if not 0 < at < limit:
                        continue
                    excess = _power(logs, setting.coarsest, share, at) / floor - 1
                    if excess < LEAST_EXCESS:
                        continue
                    if count < MOST_COSINES:
                        orders = room.orders[count]
                        orders[0], orders[1], orders[2] = a, b, c
                        squares = _squares(a, n0) * _squares(b, n1) * _squares(c, n2)
                        room.precisions[count] = squares / excess
                    count += 1
        if count <= MOST_COSINES:
            return count, floor
        limit *= SHRINK
        floor = max(_power(logs, setting.coarsest, share, limit), floor)


@inline
def _squares(order: int, length: int) -> float:
    """The sum of a cosine's squares along an axis."""
    return length / 2 if order else length


@part
def _power(logs: NDArray, coarsest: float, share: float, frequency: float) -> float:
    """The noise's, over the white one, if it has this share of its smooth part."""
    at = min(max(math.log2(frequency) - coarsest, 0.0), len(logs) - 1.0)
    k = int(at)
    usual = math.exp(logs[k] + (at - k) * (logs[min(k + 1, len(logs) - 1)] - logs[k]))
    return 1 + share * (usual - 1)


@part
def write_terms(window: Window, powers: NDArray, room: Room) -> None:
    """Write rows Q for which v - Q'Q v is v less the terms that are fitted to it.

    They are the monomials and the cosines, times the roots of the weights, and made
    orthonormal by Gram and Schmidt. A prior's precision adds to a squared norm.
    """
    box, n, terms, overlaps = window.box, window.size, room.terms, room.overlaps[0]
    for axis in range(3):
        places, middle = room.points[axis], (box[axis] + box[3 + axis] - 1) / 2
        scale, across = 2 / (box[3 + axis] - box[axis]), room.rows[axis]
        for m in range(n):
            across[m] = (places[m] - middle) * scale  # from -1 to 1
    for t in range(window.n_terms):
        row, k = terms[t], t - len(powers)
        for m in range(n):
            row[m] = room.scales[m]
        for axis in range(3):
            across = room.rows[axis]
            for _ in range(powers[t, axis] if k < 0 else 0):
                for m in range(n):
                    row[m] *= across[m]
            if k >= 0 and room.orders[k, axis]:
                _times_cosine(row, across, room.orders[k, axis], n, room.rows[3:])
        squared = dot(row, row, n) * (1 + 1e-12) + (room.precisions[k] if k >= 0 else 0)
        for s in range(t):
            overlaps[s] = dot(terms[s], row, n)
            squared -= overlaps[s] * overlaps[s]
        for s in range(t):
            add_multiple(row, -overlaps[s], terms[s], n)
        scale = 1 / math.sqrt(max(squared, 1e-30))
        for m in range(n):
            row[m] *= scale


@inline
def _times_cosine(
    row: NDArray, across: NDArray, order: int, n: int, spare: NDArray
) -> None:
    """By Chebyshev's recurrence, from a polynomial for the first that errs by 1e-4.

    Unlike `math.cos`, that vectorises.
    """
    first, before = spare[0], spare[1]
    for m in range(n):
        x = across[m]
        first[m] = x * (1.5703 - x * x * (0.6422 - 0.0719 * x * x))
        before[m], row[m] = row[m], row[m] * first[m]
    for _ in range(1, order):
        for m in range(n):
            before[m], row[m] = row[m], 2 * first[m] * row[m] - before[m]


@part
def project_out(values: NDArray, window: Window, room: Room) -> None:
    """Take the terms that are fitted to the values off them, in place."""
    overlaps = room.overlaps[0]
    for t in range(window.n_terms):
        overlaps[t] = dot(room.terms[t], values, window.size)
    for t in range(window.n_terms):
        add_multiple(values, -overlaps[t], room.terms[t], window.size)
