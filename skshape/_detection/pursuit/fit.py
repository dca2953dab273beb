"""Which peaks are fitted together, and with what noise and bounds."""

from dataclasses import dataclass, replace
from functools import cache
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from skshape._detection.drawing import draw
from skshape._detection.neighbors import close_pairs, grouped
from skshape._detection.noise.spectrum import Spectrum
from skshape._detection.peaks import joined, on_three_axes, replace_rows, select
from skshape._detection.pursuit.groups import fit_groups
from skshape._detection.pursuit.window import Room, Setting
from skshape._detection.query import Query, as_indices
from skshape._detection.samples import Samples
from skshape._detection.shapes import WINDOW_REACH, Shapes

TOGETHER = {1: 0.65, 2: 0.5, 3: 0.5}
"""Of the distance at which two windows touch, by the number of axes. Lines' flanks
still meet at 5 sigma. Spots meet only along one line, and their common box is
costly."""

GROUP_SIZE = 4
"""Peaks that are fitted together. A longer chain is fitted link by link."""

GROUP_WIDTH_RATIO = 3.0
"""Peaks whose widths differ by more are fitted apart. They hardly disturb each other,
and in the large window the narrow one would be judged by a coarser noise. A close pair
that was taken for one peak is less wide, and so gives way to its two lines."""

WINDOW_STRETCH = {1: 1.5, 2: 1.0, 3: 0.8}
"""Of a bump's window, by the number of axes. In the usual one, fitting the slope under
a line raises the error of its position by a tenth; a cube's corners show plenty of
ground."""

WIDEST_FIT = {1: 16.0, 2: 8.0, 3: 4.0}
"""Multiples of the largest scale, by the number of axes: a window's cost grows with
that power of its width."""

WIDEST_TRIAL = 4.0
"""The same while widths are being tried: a wider peak is another trial's."""

WHITE_EXCESS = 1.5
"""Noise with no more than this times its white power is fitted as white."""

LAST_OCTAVE = 0.3
"""Octaves before the first white one, at which the cosines end."""

MOST_STEPS = 15
"""Most fits take two to five. A peak that is still moving is fitted again later."""

FIRST_ROOM = 1000
"""Samples for a window. A larger one doubles that."""

FELT_CHANGE = 1.0
"""The change in chi-square by which a fit must move the data under a neighbour, for
that to be fitted again."""

Pairs = tuple[NDArray, NDArray, NDArray]


@dataclass(frozen=True)
class Fitter:
    """Fits peaks, and keeps the residual from which they have all been taken off."""

    samples: Samples
    residual: NDArray  # the one array that changes in place
    background: NDArray  # that is off it too
    shapes: Shapes
    setting: Setting
    color: NDArray  # of the noise that it assumes, in each frame

    @classmethod
    def make(
        cls,
        query: Query,
        samples: Samples,
        residual: NDArray,
        background: NDArray,
        spectrum: Spectrum | None = None,
    ) -> Self:
        """The fitter for noise of this spectrum or, without one, for white noise."""
        shapes, n_frames = query.shapes, len(samples)
        spectrum = spectrum or Spectrum(0.0, np.zeros((n_frames, 1)))
        log_excess = spectrum.log_power - spectrum.log_power[:, -1:]
        n_colored = (log_excess > np.log(WHITE_EXCESS)).sum(axis=1)
        is_own = shapes.is_bump and not shapes.is_window_given
        widest = WIDEST_TRIAL if query.is_trial else WIDEST_FIT[shapes.ndim]
        setting = Setting(
            reach=shapes.reach * (WINDOW_STRETCH[shapes.ndim] if is_own else 1),
            does_grow=not shapes.is_window_given,
            powers=_monomials(shapes.ndim, query.degree),
            sigma=shapes.sigma,
            coarsest=spectrum.coarsest,
            log_excess=log_excess,
            limits=np.where(
                n_colored > 0, 2 ** (spectrum.coarsest + n_colored - LAST_OCTAVE), 0
            ),
            narrowest=shapes.narrowest,
            widest=shapes.widths_at(widest * shapes.scales[-1]),
            may_have_wings=shapes.is_flexible,
            n_steps=MOST_STEPS,
        )
        return cls(samples, residual, background, shapes, setting, spectrum.color)

    def take_off(self, peaks: NDArray) -> None:
        """Subtract the peaks from the residual."""
        draw(self.residual, self.samples.locations, self.shapes.forms, peaks, -1.0)

    def put_back(self, peaks: NDArray) -> None:
        """Add the peaks to the residual again."""
        draw(self.residual, self.samples.locations, self.shapes.forms, peaks, 1.0)

    def background_at(self, peaks: NDArray) -> NDArray:
        """The background under each peak."""
        return self.background[*as_indices(peaks, self.background.shape).T]

    def overlaps(self, peaks: NDArray) -> Pairs:
        """Each pair whose windows overlap, once, and its distance over the greatest."""
        sizes = (peaks["widths"] / self.shapes.sigma)[:, -self.shapes.ndim :].max(
            axis=1
        )
        unit = np.maximum(self.shapes.reach, 1) * self.shapes.sigma
        return close_pairs(peaks, unit, np.maximum(sizes, self.shapes.scales[0]))

    def fit_due(self, peaks: NDArray, pairs: Pairs) -> tuple[NDArray, Pairs]:
        """Fit each group in which a peak needs it, in place; the highest goes first.

        The `pairs` are the `overlaps`. A peak that feels the change of one in another
        group then needs a fit in its turn. Returns the mask of those that were fitted,
        and the overlaps that they now have.
        """
        i, j, distance = pairs
        sizes = peaks["widths"].prod(axis=1) ** (1 / self.shapes.ndim)
        ratio = sizes[i] / sizes[j]
        belong = (distance < TOGETHER[self.shapes.ndim]) & (
            np.maximum(ratio, 1 / ratio) < GROUP_WIDTH_RATIO
        )
        closest_first = np.flatnonzero(belong)[distance[belong].argsort()]
        labels = grouped(i[closest_first], j[closest_first], len(peaks), GROUP_SIZE)
        due = np.flatnonzero(np.bincount(labels, peaks["needs_fit"])[labels])
        heights = np.bincount(labels, abs(peaks["amplitude"]))[labels[due]]
        due = due[np.lexsort((labels[due], -heights))]
        starts = np.flatnonzero(np.diff(labels[due], prepend=-1, append=-1))
        old = select(peaks, due)
        new = self._fit(old, select(old), starts, is_kept=True)
        new["needs_fit"], new["baseline"] = False, self.background_at(new)
        replace_rows(peaks, due, new)

        change = np.zeros(len(peaks))
        change[due] = _change(old, new)
        i, j, distance = pairs = self.overlaps(peaks)
        apart = 2 * WINDOW_REACH * distance  # in sigmas
        felt = np.where(labels[i] != labels[j], np.exp(-(apart**2) / 2), 0)
        peaks["needs_fit"][j[change[i] * felt > FELT_CHANGE]] = True
        peaks["needs_fit"][i[change[j] * felt > FELT_CHANGE]] = True
        was_due = np.zeros(len(peaks), bool)
        was_due[due] = True
        return was_due, pairs

    def instead(self, peaks: NDArray, others: NDArray) -> NDArray:
        """Each of `others`, fitted in the place of a peak. The residual is kept."""
        return self._fit(
            peaks, select(others), np.arange(len(peaks) + 1), is_kept=False
        )

    def alone_and_in_pairs(
        self, peaks: NDArray, others: NDArray
    ) -> tuple[NDArray, NDArray]:
        """Each peak fitted anew, and then without wings beside one of the `others`."""
        order = np.arange(2 * len(peaks)).reshape(2, -1).T.ravel()
        new = select(joined(peaks, others), order)
        new["noise"][1::2] = peaks["noise"]
        old = select(new)
        old["amplitude"][1::2] = 0
        plain = replace(self, setting=self.setting._replace(may_have_wings=False))
        pairs = plain._fit(old, new, np.arange(0, len(new) + 1, 2), is_kept=False)
        return self.instead(peaks, peaks), pairs.reshape(-1, 2)

    def with_likeliest_kinds(self, peaks: NDArray) -> NDArray:
        """The peaks, each with the template of the highest evidence.

        That is by Laplace's approximation with a prior on the amplitude that has no
        scale, ln(sqrt(det(covariance)) / |amplitude|) - chi-square / 2, in noise whose
        variance is raised by the best template's misfit.
        """
        trials = []
        for kind in range(self.shapes.n_kinds):
            trial = select(peaks)
            trial["widths"] *= self.shapes.bell[peaks["kind"]] / self.shapes.bell[kind]
            trial["kind"] = kind
            trials.append(self.instead(peaks, trial))
        fits = joined(*trials).reshape(len(trials), -1)
        misfit = np.maximum(
            fits["cost"].min(axis=0) / np.maximum(fits["count"][0], 1), 1
        )
        size = np.maximum(abs(fits["amplitude"]), np.finfo(float).tiny)
        evidence = fits["log_volume"] - np.log(size) - fits["cost"] / misfit / 2
        evidence = np.nan_to_num(evidence, nan=float(np.finfo(np.float32).min))
        best, rows = evidence.argmax(axis=0), np.arange(len(peaks))
        new = select(fits.ravel(), best * len(peaks) + rows)
        new["shape_probability"] = softmax(evidence, axis=0)[best, rows]
        self.put_back(peaks)
        self.take_off(new)
        return new

    def in_white_noise(self, peaks: NDArray, are_subtracted: NDArray) -> NDArray:
        """The peaks as they are, with the report of an ordinary least-squares fit."""
        setting = self.setting._replace(
            reach=self.shapes.reach, limits=np.zeros(len(self.samples)), n_steps=0
        )
        off = select(peaks)
        off["amplitude"][~are_subtracted] = 0
        return replace(self, setting=setting).instead(off, peaks)

    def _fit(
        self, old: NDArray, new: NDArray, starts: NDArray, is_kept: bool
    ) -> NDArray:
        samples, forms, setting = self.samples, self.shapes.forms, self.setting
        size, n_peaks = FIRST_ROOM, int(np.diff(starts).max(initial=1))
        while len(starts) > 1:
            room = Room.make(setting, size, n_peaks)
            done, needed = fit_groups(
                self.residual, samples.weights, samples.locations, forms, setting,
                room, old, new, starts, is_kept,
            )  # fmt: skip
            starts, size = starts[done:], max(needed, 2 * size) + 8
        new["fit_color"] = self.color[new["frame"]]
        return new


def _change(old: NDArray, new: NDArray) -> NDArray:
    """About the chi-square between each peak's two forms, over its misfit."""
    shifts = (new["position"] - old["position"]) / new["widths"]
    stretches = np.log(new["widths"] / old["widths"])
    forms = (new["wings"] - old["wings"]) ** 2 + (new["tail"] - old["tail"]) ** 2
    relative = (
        np.vecdot(shifts, shifts) + np.vecdot(stretches, stretches)
    ) / 2 + forms / 10
    squares = (new["amplitude"] - old["amplitude"]) ** 2 + new[
        "amplitude"
    ] ** 2 * relative
    misfit = np.maximum(new["cost"] / np.maximum(new["count"], 1), 1)
    return squares / new["amplitude_error"] ** 2 / misfit


@cache
def _monomials(ndim: int, degree: int) -> NDArray:
    """Their exponents on each axis."""
    exponents = np.argwhere(np.ones(on_three_axes(np.full(ndim, degree + 1), 1)))
    return np.ascontiguousarray(exponents[exponents.sum(axis=1) <= degree])
