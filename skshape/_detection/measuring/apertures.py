"""The samples that belong to each peak.

An aperture is an ellipsoid about a peak, or in a signal a stretch to either side, whose
radius counts the peak's widths. It holds the fitted form, and then grows for as long as
the data still fall outward as wings do.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from skshape._detection.boxes import box_around
from skshape._detection.forms import reach_of
from skshape._detection.noise import Noise
from skshape._detection.pursuit.fit import Fitter
from skshape._detection.shapes import WINDOW_REACH
from skshape._kernels.jit import inline, jit_in_place

NARROWEST_SPOT = 1.1
"""Samples: the least width of a spot's aperture. Halos do not shrink with cores."""

FAINT = 0.01
"""The share of its height down to which a fitted form lies within its aperture."""

WORTH_GROWING = 20.0
"""The signal-to-noise ratio from which a peak's wings can show beyond 4 widths."""

GROWTH = 1.5
"""The ratio of a ring's outer radius to its inner one."""

STEEPEST_WINGS = 4.0
"""Over the squared radius: the most that wings fall from one ring to the next, as a
share of the amplitude. It is several times a Lorentzian's fall."""

STEEPEST_SPOT_WINGS = 0.5
"""The same for a spot whose width is fitted: several times a Moffat profile's fall. The
edge of a cell falls more."""

MOST_SHARED_RADIUS = 8.0
"""The lines of a record have like wings, and spots of one fixed width are alike too
wide for it. So the faint ones get the usual radius of the bright ones, up to this."""


class _Rings(NamedTuple):
    """When a ring belongs to its peak."""

    errors: float  # standard errors by which it must lie above the next one
    share: float  # of the peak's area, that it must hold besides
    margin: float  # the aperture then ends at this times its radius
    farthest: float  # inner radius


RINGS = {
    1: _Rings(2.0, 0.01, GROWTH, 60.0),
    2: _Rings(2.5, 0.05, 1.0, 20.0),
    3: _Rings(2.5, 0.01, 1.0, 8.0),
}
"""By the number of axes. A line's baseline rests on the samples just beyond its
aperture, so those must be clear. A spot's rings are large, and bring much noise and
many others."""


class Apertures(NamedTuple):
    """Those of some peaks."""

    widths: NDArray  # on three axes, in samples
    radii: NDArray  # toward the start of the last axis and toward its end


def choose_apertures(noise: Noise, fitter: Fitter, peaks: NDArray) -> Apertures:
    """For peaks of which the true ones are off the fitter's residual."""
    shapes, samples, ndim = fitter.shapes, fitter.samples, fitter.shapes.ndim
    widths = shapes.bell_widths(peaks)
    if ndim == 2:
        widths[:, 1:] = np.maximum(widths[:, 1:], NARROWEST_SPOT)
    least = float(WINDOW_REACH)
    if not shapes.is_window_given:  # then a template's wings have set the window
        least = max(least, (shapes.reach / shapes.bell.max(axis=0))[-ndim:].min())
    radii = np.full((len(peaks), 2), least)
    _grow(
        fitter.residual, fitter.background, samples.weights, samples.locations, peaks,
        widths, peaks["noise"] ** 2 * noise.excess_in_sums(peaks), RINGS[ndim], radii,
    )  # fmt: skip
    has_fixed_widths = np.any(peaks["is_given"] & ~peaks["is_width_free"])
    if ndim == 1 or has_fixed_widths:
        frames = peaks["frame"]
        sizes = np.where(peaks["is_true"], abs(peaks["amplitude"]) * widths[:, -1], 0)
        logs = np.bincount(frames, sizes * np.log(radii.min(axis=1)))
        usual = np.exp(logs / np.maximum(np.bincount(frames, sizes), 1e-300))
        radii = np.maximum(radii, np.minimum(usual, MOST_SHARED_RADIUS)[frames, None])
    return Apertures(widths, radii)


@jit_in_place
def _grow(
    residual: NDArray,
    background: NDArray,
    weights: NDArray,
    locations: NDArray,
    peaks: NDArray,
    widths: NDArray,
    powers: NDArray,
    rings: _Rings,
    radii: NDArray,
) -> None:
    """Widen each aperture, in noise of these powers.

    What a form leaves of wings dies away outward, whereas a crest in the ground falls
    ever faster. So a ring is taken only once the next fall is known to be no greater.
    """
    for p in range(len(peaks)):
        peak, own = peaks[p], radii[p]
        for side in range(2 if peak["wings"] else 0):
            tail = max(peak["tail"] if side else -peak["tail"], 0.0)
            own[side] = max(own[side], reach_of(peak["wings"], tail, FAINT))
        if not (peak["is_true"] and peak["snr"] > WORTH_GROWING):
            continue
        is_fitted_spot = peak["is_width_free"] and residual.shape[2] > 1
        steepest = STEEPEST_SPOT_WINGS if is_fitted_spot else STEEPEST_WINGS
        inner, last_fall, reach = min(own[0], own[1]), np.inf, 0.0
        while True:
            fall, count, variance = _fall(
                residual, background, weights, locations, peak, widths[p], inner
            )
            chance = (
                rings.errors * math.sqrt(powers[p] * variance) / abs(peak["amplitude"])
            )
            if abs(fall) > last_fall + chance:
                break
            own[0], own[1] = max(own[0], reach), max(own[1], reach)
            held = fall * count * abs(peak["amplitude"] / peak["plain_area"])
            is_wing = chance < fall < steepest / inner**2 and held > rings.share
            if not is_wing or inner > rings.farthest:
                break
            inner, last_fall = GROWTH * inner, fall
            reach = rings.margin * inner


@inline
def _fall(
    residual: NDArray,
    background: NDArray,
    weights: NDArray,
    locations: NDArray,
    peak: Any,
    widths: NDArray,
    inner: float,
) -> tuple[float, float, float]:
    """From the ring at this radius to the next, over the amplitude.

    Also returns the first ring's weight, and the fall's variance in white noise of 1.
    Only samples whose opposite is there too count, so that a slope cancels. The fall
    is the lesser of those with and without the background, which may bend by itself.
    """
    frame, center, shape = peak["frame"], peak["position"], residual.shape
    middle, outer = GROWTH * inner, GROWTH * GROWTH * inner
    half = (
        _both_ways(center[0], outer * widths[0], shape[1]),
        _both_ways(center[1], outer * widths[1], shape[2]),
        _both_ways(center[2], outer * widths[2], shape[3]),
    )
    box, places = box_around(center, half, shape[1:]), locations[frame]
    near = far = near_ground = far_ground = n_near = n_far = np.float64(0)
    for i in range(box[0], box[3]):
        for j in range(box[1], box[4]):
            across = across_rows(center, widths, i, j)
            for k in range(np.uint64(box[2]), np.uint64(box[5])):
                squared = across + ((places[k] - center[2]) / widths[2]) ** 2
                weight = weights[frame, i, j, k] if weights.size else 1.0
                in_both = weight if inner * inner <= squared < outer * outer else 0.0
                in_near = in_both if squared < middle * middle else 0.0
                value, ground = residual[frame, i, j, k], background[frame, i, j, k]
                near, far = near + in_near * value, far + (in_both - in_near) * value
                near_ground += in_near * ground
                far_ground += (in_both - in_near) * ground
                n_near, n_far = n_near + in_near, n_far + in_both - in_near
    fall = (near / n_near - far / n_far) / peak["amplitude"]
    with_ground = fall + (near_ground / n_near - far_ground / n_far) / peak["amplitude"]
    if fall < 0 and peak["wings"] > 0:  # the fitted wings are too high
        fall, with_ground = -fall, -with_ground
    return min(fall, with_ground), n_near, 1 / n_near + 1 / n_far


@inline
def _both_ways(center: float, half: float, length: int) -> float:
    return min(half, center + 0.5, length - 0.5 - center)


@inline
def across_rows(center: NDArray, widths: NDArray, plane: int, row: int) -> float:
    """The squared distance of a row of samples from a centre, in widths."""
    return ((plane - center[0]) / widths[0]) ** 2 + ((row - center[1]) / widths[1]) ** 2
