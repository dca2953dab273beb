"""What belongs to the sensor and not to the sky: its pattern and hot pixels."""

import numpy as np
from numpy.typing import NDArray
from scipy import fft, ndimage

from skshape._detection.binning import NO_WEIGHTS
from skshape._detection.records.outliers import mend_outliers
from skshape._moving.sampling import inverse, warped
from skshape._moving.stacks import for_each, median_over_time, new_stack, spread

SHARPEST = 0.8
"""Of sigma, and at most in pixels. What is sharper in a difference is a hot pixel."""

PATCH = 1024
"""Pixels on each side of the part on which two frames' hot pixels are compared."""

HOT_ERRORS, HOT_RATIO = 3.0, 2.0
"""A pixel is hot if it is so many noise levels above this times its highest
neighbour."""

SURE_ERRORS = 6.0
"""Standard errors by which an offset must join more hot pixels than those beside it."""

_BESIDE = np.array([[0, 1, 0], [1, 0, 1], [0, 1, 0]], bool)


def take_off_pattern(
    stack: NDArray, maps: NDArray, sigma: float, has_drifted: bool, n_jobs: int | None
) -> None:
    """From frames that still lie as they were given, in place.

    The pattern is the median of what the still sky leaves of them. It can be told from
    the sky only if that has drifted, or if the frames were shifted onto each other.
    """
    left = new_stack(stack.shape)

    def onto_sky(k: int) -> None:
        left[k] = warped(stack[k], maps[k])

    for_each(onto_sky, len(stack), n_jobs)
    still = median_over_time(left)

    def without_sky(k: int) -> None:
        own = np.nan if np.isnan(maps[k]).any() else warped(still, inverse(maps[k]))
        left[k] = stack[k] - own

    for_each(without_sky, len(stack), n_jobs)
    offsets = _offsets(left)
    pattern = np.zeros_like(still)
    if offsets.any():
        on_sensor = new_stack(stack.shape)
        for k, offset in enumerate(offsets):
            on_sensor[k] = np.roll(left[k], -offset, (0, 1))
        pattern = median_over_time(on_sensor)
    elif has_drifted:
        pattern = median_over_time(left)

    def take_off(k: int) -> None:
        own = np.roll(pattern, offsets[k], (0, 1))
        stack[k] += mending(left[k] - own, sigma) - own

    for_each(take_off, len(stack), n_jobs)


def mending(difference: NDArray, sigma: float) -> NDArray:
    """What must be added to take its hot pixels out."""
    before = np.where(np.isnan(difference), np.float32(0), difference)
    after, noise = before.copy(), spread(difference)
    if noise > 0:
        sharpest = SHARPEST * min(sigma, 1)
        mend_outliers(after[None, None], NO_WEIGHTS, np.array([noise]), sharpest)
    return after - before


def _offsets(left: NDArray) -> NDArray:
    """The whole pixels by which each frame has its hot pixels from the middle one's.

    All are 0 unless most frames show theirs.
    """

    def transform(frame: NDArray) -> NDArray:
        patch = np.nan_to_num(frame[:PATCH, :PATCH])
        beside = ndimage.maximum_filter(patch, footprint=_BESIDE).clip(0)
        return fft.rfft2(patch > HOT_ERRORS * spread(patch) + HOT_RATIO * beside)

    shape, middle = np.minimum(left.shape[1:], PATCH), transform(left[len(left) // 2])
    offsets, n_sure = np.zeros((len(left), 2), int), 0
    for k, frame in enumerate(left):
        sums = fft.irfft2(transform(frame) * middle.conj(), shape.tolist())
        beside = ndimage.maximum_filter(sums, footprint=_BESIDE, mode="wrap")
        z = (sums - beside) / np.sqrt(abs(beside) + 1)
        top = np.unravel_index(z.argmax(), z.shape)
        if z[top] > SURE_ERRORS:
            offsets[k], n_sure = (top + shape // 2) % shape - shape // 2, n_sure + 1
    return offsets if n_sure > len(left) / 2 else 0 * offsets
