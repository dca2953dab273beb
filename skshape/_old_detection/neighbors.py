"""Is it a peak of its own, or a part of a greater neighbour?

The corners of a flat top, the lumps of a ring and the shoulders of a dip each show in
the data, but they belong to that neighbour.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from skshape._old_detection.fit import Fitter
from skshape._old_detection.peaks import greedy, joined, lengths, mask_of, select
from skshape._old_detection.shapes import WIDEST
from skshape._old_detection.visibility import (
    deepest_sag,
    height_error,
    heights_at,
    prominence,
)

SAME_PLACE = 0.5
"""Widths of the greater peak within which another is the same one, found twice."""

RESOLUTION = 5.0
"""Times its neighbour's flank that a peak must be for a fit to keep them apart. Equal
ones are then 1.8 sigma apart."""

WIDEST_PLAIN = 3.0
"""Times sigma. Wider peaks that a fit keeps apart may be the two halves of a disc."""

HUMP_RATIO = 8.0
"""A peak this many times as wide as another is only the ground that it stands on."""

OWN_TOP = 1.5
"""Its own widths from the greater peak, within which a peak has no top of its own."""

VALLEY_START = -0.75
"""Widths from the lesser peak at which the way to the greater one starts: behind it, as
a misfit draws a candidate toward the greater."""

VALLEY_END = 6.0
"""Widths at which that way ends at the latest. The lesser peak's foot lies within."""

VALLEY_POINTS = 9
"""Points on the way between two peaks. They are then less than a width apart."""

VALLEY_ERRORS = 1.5
"""Standard errors by which the data must sag between two peaks. More would lose
faint close pairs."""

PIECE_WIDTH = 0.7
"""Of the usual width: that of the two halves of a peak, which share its variance."""

PIECES_DISTANCE = 2.5
"""Usual widths. Farther apart, two peaks are too wide to be the halves of one."""

PIECES_ERRORS = 3.0
"""Standard errors that the sag between two such pieces needs. Noise gives 1.5 on the
top of one faint peak in thirty."""

LEAST_VALLEY = 0.012
"""Of the lesser amplitude: a shallower sag is no valley, however low the noise."""

CIRCLE_POINTS = 11
"""On the circle about the greater peak. A prime misses no lattice's hollows."""

ABOVE_CIRCLE = 0.3
"""Of its amplitude, by which a peak must top the lowest of them: more than shot noise
makes of a ring."""

BESIDE_DIP = 0.3
"""The prominence that a peak needs beside one of the other sign. A dip's shoulder is
level with its surroundings, and has none."""

CORNER_HEIGHT = 0.5
"""A part of a peak that has this share of its amplitude, and stands out by this share
of its own, is a corner of a flat top: both then lie above its half height."""

FLAT_TOP_WIDTH = 2.0
"""Times sigma, from which a peak made of such corners is given a flat top."""

FLAT_TOP_WINGS = -4
"""The wings that it starts with: halfway to the flattest."""


def is_distinct(
    fitter: Fitter, greater: NDArray, lesser: NDArray, *, trust_fit: bool
) -> NDArray:
    """Whether the lesser of each pair is a peak of its own.

    The data must show that. If we `trust_fit`, it is also enough that the two peaks'
    parameters set them clearly apart.
    """
    if not len(lesser):
        return np.zeros(0, bool)
    offset = (greater["position"] - lesser["position"]) / fitter.widths(greater)
    distance = lengths(offset)
    over_flank = _height_over_flank(greater, lesser, distance)
    if not fitter.shapes.is_bump:  # the data have no tops and valleys to look for
        return over_flank > RESOLUTION

    distinct = np.zeros(len(lesser), bool)
    if trust_fit:
        distinct = (over_flank > RESOLUTION) & _are_plain(fitter, greater, lesser)
        rows = np.flatnonzero(~distinct)
    else:
        # A candidate lower than a flank of the other sign is that flank's misfit.
        rows = np.flatnonzero(_are_alike(greater, lesser) | (over_flank > 1))
    if len(rows):
        pairs = select(greater, rows), select(lesser, rows)
        distinct[rows] = _stands_apart(fitter, *pairs)
    return (distinct & (distance > SAME_PLACE)) | _is_on_hump(greater, lesser)


def is_distinct_from(
    fitter: Fitter, new: NDArray, peaks: NDArray, *, trust_fit: bool
) -> NDArray:
    """Whether each `new` candidate is distinct from all greater `peaks` beside it."""
    if not len(peaks) or not len(new):
        return np.ones(len(new), bool)
    i, j, _ = fitter.overlaps(joined(new, peaks))
    is_mixed = (i >= len(new)) & (j < len(new))
    old, young = i[is_mixed] - len(new), j[is_mixed]
    is_greater = _size(peaks)[old] > _size(new)[young]
    old, young = old[is_greater], young[is_greater]
    distinct = is_distinct(
        fitter, select(peaks, old), select(new, young), trust_fit=trust_fit
    )
    return ~mask_of(young[~distinct], len(new))


def merged(
    fitter: Fitter, peaks: NDArray, i: NDArray, j: NDArray, *, trust_fit: bool
) -> tuple[NDArray, NDArray]:
    """Of the pairs `i` and `j`, merge each lesser peak that is not distinct.

    Returns the peaks, and a mask of those that remain. One whose parts were corners of
    a flat top has moved to their middle and widened.
    """
    if not len(i):
        return peaks, np.ones(len(peaks), bool)
    size = _size(peaks)
    is_greater = size[i] >= size[j]
    whole, part = i[is_greater], j[is_greater]
    distinct = is_distinct(
        fitter, select(peaks, whole), select(peaks, part), trust_fit=trust_fit
    )
    if distinct.all():
        return peaks, np.ones(len(peaks), bool)
    whole, part = whole[~distinct], part[~distinct]
    remains = greedy(whole, part, size)
    is_merged = remains[whole] & ~remains[part]
    whole, part = whole[is_merged], part[is_merged]
    is_corner = _is_corner(fitter, select(peaks, whole), select(peaks, part))
    if is_corner.any():
        peaks = _spread_over_corners(fitter, peaks, whole[is_corner], part[is_corner])
    return peaks, remains


def _size(peaks: NDArray) -> NDArray:
    """The root of each peak's energy. Of two peaks, the greater has more."""
    return abs(peaks["amplitude"]) * np.exp(peaks["log_width"].sum(axis=1) / 2)


def _are_alike(greater: NDArray, lesser: NDArray) -> NDArray:
    """Whether they have the same sign."""
    return greater["amplitude"] * lesser["amplitude"] > 0


def _is_on_hump(greater: NDArray, lesser: NDArray) -> NDArray:
    """Whether the greater is far wider than the filter that found the lesser."""
    return np.exp(greater["log_width"].mean(axis=1)) > HUMP_RATIO * lesser["scale"]


def _are_plain(fitter: Fitter, greater: NDArray, lesser: NDArray) -> NDArray:
    """Whether both have widths at which a fit may be trusted to part them."""
    widest = np.exp(np.maximum(greater["log_width"], lesser["log_width"]).max(axis=1))
    return (widest < WIDEST_PLAIN) & ~_may_be_pieces(fitter, greater, lesser)


def _may_be_pieces(fitter: Fitter, greater: NDArray, lesser: NDArray) -> NDArray:
    """Whether two narrow peaks lie so close that they make one of the usual width.

    Shot noise breaks a faint peak into such pieces.
    """
    usual = (
        fitter.shapes.scales[0]
        * fitter.shapes.gaussian_sigma[greater["kind"].astype(int)]
    )
    distance = lengths((greater["position"] - lesser["position"]) / usual)
    wider = np.maximum(fitter.widths(greater), fitter.widths(lesser)) / usual
    are_narrow = wider.min(axis=1) < PIECE_WIDTH
    return are_narrow & (distance < PIECES_DISTANCE) & _are_alike(greater, lesser)


def _height_over_flank(greater: NDArray, lesser: NDArray, distance: NDArray) -> NDArray:
    """The lesser's amplitude over the greater's Gaussian at this distance in widths.

    A narrower peak needs less height to be seen on a flank, as curvature goes with
    height over width squared. Below the nominal width it earns no more.
    """
    log_ratio = (lesser["log_width"].clip(0) - greater["log_width"]).mean(axis=1)
    width_ratio = np.exp(np.minimum(log_ratio, 0))
    flank = abs(greater["amplitude"]) * np.exp(-(distance**2) / 2) * width_ratio**2
    with np.errstate(divide="ignore", over="ignore", invalid="ignore"):
        return abs(lesser["amplitude"]) / flank


def _stands_apart(fitter: Fitter, greater: NDArray, lesser: NDArray) -> NDArray:
    """Whether the data show the lesser of each pair apart from the greater."""
    offset = (greater["position"] - lesser["position"]) / fitter.widths(lesser)
    has_own_top = lengths(offset) >= OWN_TOP
    alike = _are_alike(greater, lesser)

    def passes(test: Callable[..., NDArray], is_due: NDArray) -> NDArray:
        """The test's verdict on the pairs that are due, and False for the others."""
        verdict = np.zeros(len(lesser), bool)
        if is_due.any():
            pairs = select(greater, is_due), select(lesser, is_due)
            verdict[is_due] = test(fitter, *pairs)
        return verdict

    is_apart = passes(_has_valley_between, has_own_top & alike)
    is_apart |= passes(_stands_out_beside_dip, has_own_top & ~alike)
    return passes(_is_off_any_ring, is_apart)


def _has_valley_between(fitter: Fitter, greater: NDArray, lesser: NDArray) -> NDArray:
    """Whether the data sag, by more than their noise, from one peak to the other."""
    widths, offset = fitter.widths(lesser), greater["position"] - lesser["position"]
    distance = lengths(offset / widths)
    end = np.minimum(distance, VALLEY_END)
    along = np.linspace(VALLEY_START, end, VALLEY_POINTS, axis=1) / distance[:, None]
    points = lesser["position"][:, None] + along[..., None] * offset[:, None]
    sag = deepest_sag(heights_at(fitter, lesser, points))

    # A sag is the mean of two heights less a third.
    middle = points[:, VALLEY_POINTS // 2]
    error = np.sqrt(1 / 2 + 1) * height_error(fitter, lesser, middle)
    may_be_pieces = _may_be_pieces(fitter, greater, lesser)
    errors = np.where(may_be_pieces, PIECES_ERRORS, VALLEY_ERRORS)
    least = errors * error + LEAST_VALLEY
    is_hidden = np.isnan(sag) | np.isnan(least)  # by a gap
    return (sag >= least) | is_hidden


def _stands_out_beside_dip(fitter: Fitter, _: NDArray, lesser: NDArray) -> NDArray:
    """Whether the lesser is more than the shoulder of one of the other sign."""
    stands = prominence(fitter, lesser)
    return (stands >= BESIDE_DIP) | np.isnan(stands)  # unknown, between gaps


def _is_off_any_ring(fitter: Fitter, greater: NDArray, lesser: NDArray) -> NDArray:
    """Whether the data are lower elsewhere at that distance from the greater peak.

    If not, the lesser is a lump of its ring or halo. The circle lies in the last two
    axes. A signal has none, and its satellites on both sides are peaks.
    """
    if fitter.residual.ndim == 1:
        return np.ones(len(lesser), bool)
    sigma = fitter.shapes.sigma
    offset = (lesser["position"] - greater["position"]) / sigma
    turns = np.exp(2j * np.pi * np.arange(CIRCLE_POINTS) / CIRCLE_POINTS)
    turned = np.outer(offset[:, -1] + 1j * offset[:, -2], turns)
    circle = offset[:, None].repeat(CIRCLE_POINTS, axis=1)
    circle[..., -1], circle[..., -2] = turned.real, turned.imag
    heights = heights_at(fitter, lesser, greater["position"][:, None] + circle * sigma)
    is_level = heights[:, 0] - np.fmin.reduce(heights, axis=1) < ABOVE_CIRCLE
    # Right above the greater peak in a volume, the circle never leaves the lesser.
    is_on_axis = abs(turned[:, 0]) < OWN_TOP
    return ~is_level | is_on_axis


def _is_corner(fitter: Fitter, whole: NDArray, part: NDArray) -> NDArray:
    """Whether each part is as high as the whole, as the corner of a flat top is."""
    is_corner = np.zeros(len(part), bool)
    if fitter.shapes.is_bump:
        rows = np.flatnonzero(part["amplitude"] / whole["amplitude"] > CORNER_HEIGHT)
        is_corner[rows] = prominence(fitter, select(part, rows)) > CORNER_HEIGHT
    return is_corner


def _spread_over_corners(
    fitter: Fitter, peaks: NDArray, whole: NDArray, corner: NDArray
) -> NDArray:
    """Each `whole` takes the mean and the variance of itself and its corners."""
    rows = np.unique(whole)
    parts, owner = (
        select(peaks, np.r_[rows, corner]),
        rows.searchsorted(np.r_[rows, whole]),
    )
    widths, position = fitter.widths(parts), parts["position"]
    mass = abs(parts["amplitude"]) * widths.prod(axis=1)
    share = (mass / np.bincount(owner, mass)[owner])[:, None]
    mean, variance = np.zeros((2, len(rows), position.shape[1]))
    np.add.at(mean, owner, share * position)
    np.add.at(variance, owner, share * (widths**2 + (position - mean[owner]) ** 2))

    peaks = select(peaks)
    stretch = (
        np.sqrt(variance)
        / fitter.shapes.gaussian_sigma[peaks["kind"][rows].astype(int)]
    )
    peaks["position"][rows] = mean
    peaks["log_width"][rows] = np.log(
        np.minimum(stretch, WIDEST * fitter.shapes.scales[-1])
    )
    if fitter.shapes.is_flexible:
        peaks["wings"][rows[stretch.min(axis=1) > FLAT_TOP_WIDTH]] = FLAT_TOP_WINGS
    peaks["needs_fit"][rows], peaks["is_reshaped"][rows] = True, False
    return peaks
