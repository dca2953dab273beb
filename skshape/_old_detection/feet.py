"""Making the peaks and the one baseline meet.

Each peak was fitted on a level of its own. Where that level is not the baseline's,
either the peak has a broad foot, which the fit has cut off, or the ground is rough
there.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from skshape._old_detection.fit import Fitter
from skshape._old_detection.noise import Noise
from skshape._old_detection.peaks import select
from skshape._old_detection.visibility import smoothed

NEAR_SHARE = 0.05
"""Of its amplitude. A peak whose own level is nearer than this is on the baseline."""

OFFSET_ERRORS = 4.0
"""Noise levels from which that distance is real."""

TOP_WIDTH = 0.3
"""Of a peak's width: the sigma over which the residual at its top is averaged."""

MOUND_WIDTH = 2.5
"""In a peak's widths: that over which the baseline bends to meet it."""

SIGN_ERRORS = 2.0
"""Standard errors by which feet must outnumber hollows, for chance to be ruled out."""

LIFTS, LIFT_SHARE = 6, 0.6
"""Peaks that overlap lift each other, so each is lifted in several steps, by this share
of what it lacks. Six of them leave less than 1%."""


class OnBaseline(NamedTuple):
    """The peaks, which of them have gained a foot, and what the baseline has gained."""

    peaks: NDArray
    is_raised: NDArray
    baseline_change: NDArray | float


def put_on_baseline(
    fitter: Fitter, peaks: NDArray, has_grown: NDArray, noise: Noise
) -> OnBaseline:
    """Raise the peaks that have a foot, and bend the baseline to those on rough ground.

    A foot has the peak's sign, and either stands out of the noise or falls away
    outward, so that its footprint `has_grown`. In a signal that is crowded, or in which
    most peaks have one, the smooth "noise" is itself feet. In an image it is the tissue
    or the nebula on which the spots lie.
    """
    position, amplitude = peaks["position"], peaks["amplitude"]
    offset = smoothed(fitter, fitter.residual, position, fitter.widths(peaks))
    grain = noise.white_spread_at(position)
    is_off = abs(offset) > np.maximum(
        NEAR_SHARE * abs(amplitude), OFFSET_ERRORS * grain
    )
    is_raised = is_off & (offset * amplitude > 0)
    surplus = is_raised.sum() - (is_off & ~is_raised).sum()
    are_feet_usual = noise.is_crowd or surplus > SIGN_ERRORS * np.sqrt(is_off.sum())
    if not (are_feet_usual and fitter.residual.ndim == 1):
        least = OFFSET_ERRORS * noise.spread_at(position)
        # Smooth noise falls away from its own humps too, so the peak must be real.
        is_raised &= (abs(offset) > least) | (has_grown & (abs(amplitude) > least))

    peaks, is_on_rough = select(peaks), is_off & ~is_raised
    change: NDArray | float = 0.0
    if is_on_rough.any():
        peaks[is_on_rough] = _with_own_amplitudes(fitter, select(peaks, is_on_rough))
        change = _take_ground_off(fitter, select(peaks, is_on_rough))
    if is_raised.any():
        peaks[is_raised] = lifted(fitter, select(peaks, is_raised))
    return OnBaseline(peaks, is_raised, change)


def _with_own_amplitudes(fitter: Fitter, peaks: NDArray) -> NDArray:
    """Fit the amplitudes again: the helpers that they were fitted with are gone."""
    fitted = fitter.freeing(frozenset()).instead(peaks, peaks)
    return _with_amplitudes(fitter, peaks, fitted.peaks["amplitude"])


def _take_ground_off(fitter: Fitter, peaks: NDArray) -> NDArray:
    """Take a low mound or hollow from under each peak; returns the sum of them."""
    before, mounds = fitter.residual.copy(), select(peaks)
    mounds["log_width"] += np.log(MOUND_WIDTH)
    mounds["wings"] = mounds["tail"] = 0
    for _ in range(LIFTS):
        lack = smoothed(
            fitter, fitter.residual, peaks["position"], fitter.widths(peaks)
        )
        mounds["amplitude"] = LIFT_SHARE * np.nan_to_num(lack)
        fitter.take_off(mounds)
    return before - fitter.residual


def lifted(fitter: Fitter, peaks: NDArray) -> NDArray:
    """The peaks with their tops on the data. Their places and widths stay."""
    for _ in range(LIFTS):
        widths = TOP_WIDTH * fitter.widths(peaks)
        lack = smoothed(fitter, fitter.residual, peaks["position"], widths)
        amplitudes = peaks["amplitude"] + LIFT_SHARE * np.nan_to_num(lack)
        peaks = _with_amplitudes(fitter, peaks, amplitudes)
    return peaks


def _with_amplitudes(fitter: Fitter, peaks: NDArray, amplitudes: NDArray) -> NDArray:
    """Change them in the residual too. A peak that would turn over stays as it is."""
    new = select(peaks)
    keeps_sign = amplitudes * peaks["amplitude"] > 0
    new["amplitude"][keeps_sign] = amplitudes[keeps_sign]
    fitter.exchange(peaks, new)
    return new
