"""The one baseline: the search's background, drawn through what no peak covers."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from skshape._old_detection.background import Background, estimate_background
from skshape._old_detection.feet import lifted, put_on_baseline
from skshape._old_detection.final_fit import FinalFit
from skshape._old_detection.fit import Fitter
from skshape._old_detection.footprints import Footprints
from skshape._old_detection.medians import Surface
from skshape._old_detection.noise import Noise
from skshape._old_detection.peaks import select
from skshape._old_detection.query import Query
from skshape._old_detection.samples import Samples
from skshape._old_detection.visibility import smoothed

SMOOTHING = 1.5
"""The sigma, in bins, over which the uncovered residual is averaged. That is about the
size of a footprint, so the baseline under a peak comes from a ring as large."""

ENOUGH_SHARE = 0.3
"""Where less than this share of that average is uncovered, a wider one helps out."""

COARSER = 2
"""The ratio of each such average's width to the last one's."""

FAR_WINGS = 0.6
"""In an image, wings beyond this (a Moffat beta of 1.7) hold much of their light
outside the window in which they were fitted."""


VALLEY_SHARE = 0.5
"""Of a dip's depth: how far above the background a valley's own level lies."""

LONG_TAIL = 0.3
"""A line with more of a tail than this is plainly lopsided."""

POOR_SCATTER = 1.5
"""Residuals of so many noise levels show that a form does not fit."""


class Settled(NamedTuple):
    """The peaks on the baseline, which is in the units of the samples' values."""

    peaks: NDArray  # as they are off the residual
    forms: NDArray  # as they are listed: a line keeps wings that are off for its sum
    baseline: NDArray
    footprints: Footprints  # of the true peaks
    has_foot: NDArray  # which its fitted form lacks


def settle(
    query: Query, fit: FinalFit, background: Background, noise: Noise
) -> Settled:
    """Draw the baseline and put the peaks on it. The fitter's residual follows."""
    fitter, peaks, shapes = fit.fitter, select(fit.peaks), query.shapes
    is_valley = _is_valley(fitter, peaks)
    peaks["is_own"] &= ~is_valley
    peaks["is_helper"] |= is_valley
    is_own, has_false_wings = peaks["is_own"], _has_false_wings(peaks)
    has_foot = has_false_wings.copy()
    baseline = _take_wings_off(fitter, peaks, has_false_wings, background)
    # What a helper stood in for goes to a footprint, or else to the baseline.
    fitter.put_back(select(peaks, peaks["is_helper"]))
    own = select(peaks, is_own)
    footprints = Footprints.grown(fitter, own, has_false_wings[is_own], noise)
    if not shapes.has_step:  # a step has no footprint to stay out of
        rest, is_covered = fitter.residual, footprints.claims > 0
        if query.are_placed:  # a search would have taken the other sources off
            rest = noise.without_sources(rest)
        level = _level_of_uncovered(
            fitter.samples, rest, is_covered, background.edges.bin_sizes
        )
        baseline = baseline + level
        fitter.residual[...] -= level
    if shapes.is_bump:
        met = put_on_baseline(fitter, own, footprints.has_grown, noise)
        peaks[is_own] = met.peaks
        has_foot[is_own] |= met.is_raised
        baseline = baseline + met.baseline_change
    forms = select(peaks)
    if fitter.residual.ndim == 1 and has_false_wings.any():
        # Without its tail, a line's top would move, so it is listed with it.
        forms["parameters"][has_false_wings] = fit.peaks["parameters"][has_false_wings]
        with_tails = replace(fitter, residual=fitter.residual.copy())
        with_tails.exchange(select(peaks, has_foot), select(forms, has_foot))
        forms[has_foot] = lifted(with_tails, select(forms, has_foot))
    return Settled(peaks, forms, baseline, footprints, has_foot)


def _is_valley(fitter: Fitter, peaks: NDArray) -> NDArray:
    """Whether each is of the unlisted sign, and only the gap between two listed ones.

    Such a dip hangs from a level far above the background, and does not reach below it.
    """
    is_valley = peaks["is_own"] & ~peaks["is_listed"]
    dips = select(peaks, is_valley)
    level = smoothed(fitter, fitter.residual, dips["position"], fitter.widths(dips))
    is_valley[is_valley] = -level / dips["amplitude"] > VALLEY_SHARE
    return is_valley


def _has_false_wings(peaks: NDArray) -> NDArray:
    """Whether each form may reach much farther than its peak does.

    Fitted wings fall as a power of the distance. A galaxy, or the tail of a line, falls
    exponentially, and is like them only within the window.
    """
    if peaks["position"].shape[1] > 1:
        return peaks["wings"] > FAR_WINGS
    has_tail = (peaks["wings"] > 0) & (abs(peaks["tail"]) > LONG_TAIL)
    return has_tail & (peaks["scatter"] > POOR_SCATTER)


def _take_wings_off(
    fitter: Fitter, peaks: NDArray, has_false_wings: NDArray, background: Background
) -> NDArray:
    """Make those peaks plain, and return the background that goes with that.

    The old one has sunk to make up for the false wings. The true ones go back into the
    residual, for a footprint to take up.
    """
    if not has_false_wings.any():
        return background.values
    plain = fitter.without_wings(select(peaks, has_false_wings)).peaks
    fitter.exchange(select(peaks, has_false_wings), plain)
    peaks["parameters"][has_false_wings] = plain["parameters"]
    rest = fitter.residual + background.values
    edges = background.edges
    values = estimate_background(fitter.samples, fitter.shapes, edges, rest).values
    fitter.residual[...] = rest - values
    return values


def _level_of_uncovered(
    samples: Samples, residual: NDArray, is_covered: NDArray, sizes: NDArray
) -> NDArray:
    """A smooth level through the uncovered residual, at every sample.

    It is what the search's background lacks of the baseline, and 0 if all is covered.
    """
    weights = np.where(
        is_covered, 0.0, samples.weights.each if samples.weights else 1.0
    )
    sums = Surface.of_samples(weights * residual)
    bins = (
        sums.block_means(sizes),
        Surface.of_samples(weights).block_means(sizes),
    )
    return Surface(_bridged(*bins), bins[0].places).lines_at(sums.places)


def _bridged(weighted: Surface, weights: Surface) -> NDArray:
    """The local weighted mean. Across a wide hole it comes from a coarser grid."""
    total, weight = (
        ndimage.gaussian_filter(each.values, SMOOTHING) for each in (weighted, weights)
    )
    lacking = np.maximum(ENOUGH_SHARE - weight, 0)
    wider: NDArray | float = 0.0
    if lacking.any() and weight.size > 1:
        sizes = np.full(weight.ndim, COARSER)
        coarse = weighted.block_means(sizes), weights.block_means(sizes)
        wider = Surface(_bridged(*coarse), coarse[0].places).lines_at(weights.places)
    return (total + lacking * wider) / (weight + lacking)
