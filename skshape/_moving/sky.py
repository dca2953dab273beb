"""The still sky: where there is one, and how each frame shows it."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy import ndimage

from skshape._detection.noise.correlation import correlate
from skshape._detection.noise.levels import trust
from skshape._moving.stacks import spread

KERNEL_REACH = 4
"""Pixels to either side of the kernel that gives the sky a frame's blur."""

MOST_PIXELS, PIXELS_PER_TAP = 20_000, 10
"""On stars, to which that kernel is fitted; and the fewest for each of its taps."""

FAINTEST, MISFIT = 5.0, 0.03
"""Noise levels from which a pixel is on a star, and the share of a star's height by
which it usually misfits."""

SURE_ERRORS = 4.0
"""Standard errors from which the median of the frames shows a source."""

CHANCE_VARIANCE = 1.25
"""Times that of the noise: what the variance of an empty sky's median may reach."""

BRIGHTNESS_STEPS = 2.0 ** np.arange(-2, 13)
"""In noise levels of a frame: the borders between classes of the sky's brightness."""

FEWEST_IN_CLASS, MOST_IN_CLASS = 100, 10_000
"""Pixels that give a class its own noise, and those on which that is measured."""


def correlated(frame: NDArray, kernel: NDArray) -> NDArray:
    """The frame, which has no NaN, under a kernel of odd lengths."""
    return correlate(frame[None, None], kernel.astype(np.float32)[None, None, None])[
        0, 0, 0
    ]


def smoothed(frame: NDArray, sigma: float) -> NDArray:
    """By a Gaussian, with missing samples as 0."""
    widths = np.where(np.array(frame.shape) > 1, sigma, 0)
    return ndimage.gaussian_filter(np.nan_to_num(frame), widths)


def believed(median: NDArray, one_frame: NDArray, count: int, sigma: float) -> NDArray:
    """The median of so many frames, as far as it is more than their noise.

    Taking off an empty sky would only add noise, and take a part of each slow source.
    """
    smooth = smoothed(median, sigma)
    error = spread(smoothed(one_frame - median, sigma)) * np.sqrt(np.pi / 2 / count)
    if not error > 0:
        return median
    overall = trust(np.array(spread(smooth) / error), CHANCE_VARIANCE)
    near = np.where(np.array(median.shape) > 1, 2 * round(2 * sigma) + 1, 1)
    is_source = ndimage.maximum_filter(abs(smooth) > SURE_ERRORS * error, near)
    return median * np.where(is_source, np.float32(1), np.float32(min(3 * overall, 1)))


class Blurrer:
    """Gives the sky each frame's brightness and blur, by a kernel that is fitted."""

    def __init__(self, sky: NDArray, noise: float) -> None:
        self.sky, side = sky, 2 * KERNEL_REACH + 1
        tops = ndimage.maximum_filter(sky, side - 2) / noise
        inner = tops[KERNEL_REACH:-KERNEL_REACH, KERNEL_REACH:-KERNEL_REACH]
        corners = np.argwhere(inner > FAINTEST)
        corners = corners[:: len(corners) // MOST_PIXELS + 1]
        self.at = tuple((corners + KERNEL_REACH).T)
        self.weights = 1 / (1 + (MISFIT * tops[self.at]) ** 2)
        self.terms = np.empty((0, side**2))
        if len(corners):
            windows = sliding_window_view(sky, (side, side))[*corners.T]
            self.terms = windows.reshape(-1, side**2).astype(float)

    def like(self, frame: NDArray) -> NDArray:
        """The sky as this frame shows it; as it is, if there are too few stars."""
        left = (frame - self.sky)[self.at]
        is_known, n_taps = ~np.isnan(left), self.terms.shape[1]
        if is_known.sum() < PIXELS_PER_TAP * n_taps:
            return self.sky
        terms = self.terms[is_known]
        weighted = terms.T * self.weights[is_known]
        change = np.linalg.lstsq(weighted @ terms, weighted @ left[is_known])[0]
        return self.sky + correlated(self.sky, change.reshape(2 * KERNEL_REACH + 1, -1))


class Brightness:
    """Classes of the sky's brightness. What a star leaves grows with it."""

    def __init__(self, sky: NDArray, noise: float, sigma: float) -> None:
        nearby = smoothed(abs(smoothed(sky, sigma / 2)), sigma) / noise
        self.classes = np.digitize(nearby, BRIGHTNESS_STEPS).astype(np.uint8)
        counts = np.bincount(self.classes.ravel(), minlength=len(BRIGHTNESS_STEPS) + 1)
        members = np.split(self.classes.argsort(None, "stable"), counts.cumsum()[:-1])
        self.members = [each[:: len(each) // MOST_IN_CLASS + 1] for each in members]
        self.usual = int(counts.argmax())

    def spreads(self, frame: NDArray) -> NDArray:
        """That of the frame in each class, which does not fall as the sky rises."""
        values = frame.ravel()
        own = np.array(
            [
                spread(values[each]) if len(each) >= FEWEST_IN_CLASS else np.nan
                for each in self.members
            ]
        )
        own[: self.usual + 1] = spread(values[self.members[self.usual]])
        return np.fmax.accumulate(own)
