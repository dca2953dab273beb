"""Sums over the apertures. Where those overlap, each sample is shared out."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from skshape._detection.boxes import Box, box_around
from skshape._detection.measuring.apertures import Apertures, across_rows
from skshape._detection.samples import Samples
from skshape._kernels.elementary import exp_minus
from skshape._kernels.jit import inline, jit_in_place

LINE_RIM = 1.5
"""Times a line's radius, to which its rim reaches. A spot's is its box's corners."""

SUMS = np.dtype(
    [
        ("residual", float),  # its share of that
        ("contested", float),  # the part of this from samples that are mostly others'
        ("count", float),  # its share of the samples
        ("white", float),  # the variance of the first in white noise of 1
        ("grain", float),  # the same by the residual's own second differences
        # Of the samples just outside, which are in no aperture:
        ("rim", float),  # the mean of the residual
        ("rim_square", float),
        ("rim_count", float),
        # Under a Gaussian of its widths:
        ("misfit", float),  # the root mean square of the residual
        ("moments", float, (6,)),  # of its share of the data: 1, y, x, yy, yx and xx
    ]
)


def total_claims(samples: Samples, peaks: NDArray, apertures: Apertures) -> NDArray:
    """How strongly the true peaks together claim each sample; 0 outside all."""
    claims = np.zeros(samples.values.shape, np.float32)
    _add_claims(claims, samples.locations, peaks, apertures)
    return claims


def sum_up(
    samples: Samples,
    residual: NDArray,
    claims: NDArray,
    peaks: NDArray,
    widths: NDArray,
    apertures: Apertures,
) -> NDArray:
    """The `SUMS` of each peak, which is as wide as a Gaussian of these `widths`.

    A peak that is not true has no part in the `claims`, and is not off the residual.
    """
    sums = np.empty(len(peaks), SUMS)
    rim = LINE_RIM if residual.shape[2] == 1 else 1.0
    _sum_up(
        residual, samples.weights, claims, samples.locations, peaks, widths, apertures,
        rim, sums,
    )  # fmt: skip
    return sums


@inline
def _box(peak: Any, widths: NDArray, radius: float, shape: tuple[int, int, int]) -> Box:
    half = radius * widths[0] + 1, radius * widths[1] + 1, radius * widths[2] + 1
    return box_around(peak["position"], half, shape)


@inline
def _strength(peak: Any, widths: NDArray) -> float:
    """A form's misfit grows with its size, so that its variance grows faster."""
    return (abs(peak["amplitude"]) * widths[2] + 1e-20) ** 1.5


@inline
def _claim(radii: NDArray, across: float, along: float) -> float:
    """It falls off as the variance of wings does, and ends with the aperture."""
    squared = across + along * along
    radius, base = radii[1] if along > 0 else radii[0], 1 + squared / 4
    return 1 / (base * base) if squared < radius * radius else 0.0


@jit_in_place
def _add_claims(
    claims: NDArray, locations: NDArray, peaks: NDArray, apertures: Apertures
) -> None:
    for p in range(len(peaks)):
        peak, widths, radii = peaks[p], apertures.widths[p], apertures.radii[p]
        if not peak["is_true"]:
            continue
        frame, center, strength = (
            peak["frame"],
            peak["position"],
            _strength(peak, widths),
        )
        box = _box(peak, widths, max(radii[0], radii[1]), claims.shape[1:])
        for i in range(box[0], box[3]):
            for j in range(box[1], box[4]):
                across = across_rows(center, widths, i, j)
                for k in range(np.uint64(box[2]), np.uint64(box[5])):
                    along = (locations[frame, k] - center[2]) / widths[2]
                    claims[frame, i, j, k] += strength * _claim(radii, across, along)


@jit_in_place
def _sum_up(
    residual: NDArray,
    weights: NDArray,
    claims: NDArray,
    locations: NDArray,
    peaks: NDArray,
    bell_widths: NDArray,
    apertures: Apertures,
    rim_reach: float,
    sums: NDArray,
) -> None:
    for p in range(len(peaks)):
        peak, widths, radii = peaks[p], apertures.widths[p], apertures.radii[p]
        frame, center, strength = (
            peak["frame"],
            peak["position"],
            _strength(peak, widths),
        )
        box = _box(
            peak, widths, rim_reach * max(radii[0], radii[1]), residual.shape[1:]
        )
        own_widths, last = bell_widths[p], residual.shape[3] - 1
        still_in = 0.0 if peak["is_true"] else peak["amplitude"]
        own = contested = count = mass = squares = grain = 0.0
        rim = rim_square = rim_count = core = misfit = 0.0
        m0 = my = mx = myy = myx = mxx = 0.0
        for i in range(box[0], box[3]):
            for j in range(box[1], box[4]):
                row, across = residual[frame, i, j], across_rows(center, widths, i, j)
                own_across = across_rows(center, own_widths, i, j)
                y = (j - center[1]) / own_widths[1]
                for k in range(box[2], box[5]):
                    offset = locations[frame, k] - center[2]
                    x, weight = offset / own_widths[2], 1.0
                    if weights.size:
                        weight = weights[frame, i, j, k]
                    claim = strength * _claim(radii, across, offset / widths[2])
                    total = max(claims[frame, i, j, k], claim)
                    if total == 0:
                        rim, rim_count = rim + weight * row[k], rim_count + weight
                        rim_square += weight * row[k] * row[k]
                    if claim == 0:
                        continue
                    share, bell = claim / total, exp_minus((own_across + x * x) / 2)
                    left = row[k] - still_in * bell
                    bend = row[max(k - 1, 0)] - 2 * row[k] + row[min(k + 1, last)]
                    own, count = own + share * left, count + share
                    contested += share * left * max(1 - 2 * share, 0.0)
                    mass, squares = mass + share * weight, squares + share * share
                    grain += (share * bend) ** 2 / 6
                    core += bell if weight > 0 else 0.0
                    misfit += bell * weight * left * left
                    light = bell * (share * left + peak["amplitude"] * bell)
                    m0, my, mx = m0 + light, my + light * y, mx + light * x
                    myy, myx = myy + light * y * y, myx + light * y * x
                    mxx += light * x * x
        out, moments = sums[p], sums[p]["moments"]
        out["residual"], out["contested"], out["count"] = own, contested, count
        out["white"], out["grain"] = squares * count / mass, grain
        out["rim"], out["rim_square"] = rim / rim_count, rim_square / rim_count
        out["rim_count"], out["misfit"] = rim_count, math.sqrt(misfit / core)
        moments[0], moments[1], moments[2] = m0, my, mx
        moments[3], moments[4], moments[5] = myy, myx, mxx
