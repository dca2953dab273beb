"""The samples that belong to each peak, and its share of those that several claim."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from skshape._kernels import footprints as kernel
from skshape._old_detection.fit import Fitter
from skshape._old_detection.noise import Noise
from skshape._old_detection.peaks import select
from skshape._old_detection.shapes import WINDOW_REACH, as_volume, on_three_axes

GROWTH = 1.5
"""The ratio of a shell's outer radius to its inner one."""

MOST_GROWTH = {1: 7, 2: 4, 3: 2}
"""Shells that a footprint may gain, by the number of axes: to 68, 20 or 9 widths."""

LINEAR_LEVELS = 2.0
"""Noise levels up to which the residual counts in full when a footprint grows."""

SHELL_ERRORS = 2.5
"""Standard errors by which a shell must exceed the next to belong to the peak."""


@dataclass(frozen=True)
class Footprints:
    """For each peak, the distance to which it reaches, in its widths."""

    layout: kernel.Layout
    radii: NDArray  # (peaks, 2): back and forth in a signal, and else the same twice
    claims: NDArray  # of all the peaks on each sample; 0 where none reaches
    has_grown: NDArray  # beyond the peak's window

    @classmethod
    def least(cls, fitter: Fitter, peaks: NDArray) -> Self:
        """Those that just hold each peak's window."""
        return cls._with_radii(fitter, peaks, _least_radii(fitter, peaks))

    @classmethod
    def grown(
        cls, fitter: Fitter, peaks: NDArray, has_false_wings: NDArray, noise: Noise
    ) -> Self:
        """Each grows for as long as its next shell stands above the one beyond.

        What the fitted form leaves of a peak's wings or tail dies away outward, whereas
        the background stays level.
        """
        radii, ndim = _least_radii(fitter, peaks), fitter.residual.ndim
        radii[has_false_wings] *= GROWTH**2  # their true ones reach that far
        if ndim > 1:  # in a signal, any source fills a shell
            fitter = replace(fitter, residual=_compressed(fitter.residual, noise))
        for side in range(2 if ndim == 1 else 1):
            growing = np.arange(len(peaks))
            for _ in range(MOST_GROWTH[ndim]):
                inner = radii[growing, side]
                growing = growing[
                    _still_falls(fitter, select(peaks, growing), inner, side, noise)
                ]
                if not len(growing):
                    break
                radii[growing, side] *= GROWTH
        if ndim > 1:
            radii[:, 1] = radii[:, 0]
        return cls._with_radii(fitter, peaks, radii)

    def level_outside(self, residual: NDArray) -> tuple[NDArray, NDArray]:
        """The mean and weight of the shell around each; on a signal's worse side."""
        means, weights = [], []
        for side in range(2 if residual.ndim == 1 else 1):
            mean, weight = _in_shell(
                residual, self.layout, self.radii[:, side].copy(), side
            )
            means.append(np.nan_to_num(mean))
            weights.append(weight)
        worse = np.argmax(np.abs(means), axis=0)
        return np.choose(worse, means), np.choose(worse, weights)

    def sums(self, residual: NDArray, grain: NDArray, is_gap: NDArray) -> NDArray:
        """Each peak's sums, whose columns are named in `_kernels.footprints`."""
        sums = np.zeros((len(self.radii), kernel.N_SUMS))
        kernel.footprint_sums(
            as_volume(residual),
            as_volume(grain),
            as_volume(self.claims),
            as_volume(is_gap),
            self.layout,
            self.radii,
            np.empty(residual.shape[-1]),
            sums,
        )
        return sums

    @classmethod
    def _with_radii(cls, fitter: Fitter, peaks: NDArray, radii: NDArray) -> Self:
        layout, claims = _layout(fitter, peaks), np.zeros(fitter.residual.shape)
        kernel.add_claims(as_volume(claims), layout, radii)
        has_grown = np.any(radii > _least_radii(fitter, peaks), axis=1)
        return cls(layout, radii, claims, has_grown)


def _compressed(residual: NDArray, noise: Noise) -> NDArray:
    """As it is within the noise, and logarithmic beyond.

    Wings fill a shell, and still show. A source that nobody has listed is a few bright
    samples, and would otherwise pass for wings.
    """
    scale = LINEAR_LEVELS * np.sqrt(noise.variance)
    compressed = residual / scale
    return np.multiply(np.arcsinh(compressed, compressed), scale, compressed)


def _layout(fitter: Fitter, peaks: NDArray) -> kernel.Layout:
    return kernel.Layout(
        centers=on_three_axes(peaks["position"], 0),
        widths=on_three_axes(fitter.widths(peaks), 1),
        amplitudes=peaks["amplitude"].copy(),
        locations=fitter.compiled.locations,
        weights=fitter.problem.weights,
    )


def _least_radii(fitter: Fitter, peaks: NDArray) -> NDArray:
    """Those of the peaks' windows. A long template's reaches more than 4 widths."""
    shapes = fitter.shapes
    radius = float(WINDOW_REACH)
    if not shapes.is_window_given:
        radius = max(radius, np.min(shapes.reach / shapes.gaussian_sigma.max(axis=0)))
    return np.full((len(peaks), 2), radius)


def _still_falls(
    fitter: Fitter, peaks: NDArray, inner: NDArray, side: int, noise: Noise
) -> NDArray:
    """Whether the residual in the shell from `inner` exceeds 0 and that in the next."""
    layout, means, variances = _layout(fitter, peaks), [], []
    for start in (inner, GROWTH * inner):
        mean, weight = _in_shell(fitter.residual, layout, start, side)
        thickness = (GROWTH - 1) * start * np.exp(peaks["log_width"].mean(axis=1))
        means.append(mean)
        variances.append(noise.power_at(peaks["position"], thickness) / weight)
    near, far = np.sign(peaks["amplitude"]) * means
    return (near > 0) & (near - far > SHELL_ERRORS * np.sqrt(sum(variances)))


def _in_shell(
    residual: NDArray, layout: kernel.Layout, inner: NDArray, side: int
) -> tuple[NDArray, NDArray]:
    """Each shell's mean and weight, NaN beyond the data. Only signals have sides."""
    sums = np.empty((len(inner), 2, 2))
    kernel.shell_sums(as_volume(residual), layout, inner, GROWTH * inner, sums)
    total, weight = (sums[:, side] if residual.ndim == 1 else sums.sum(axis=1)).T
    weight = np.where(weight > 0, weight, np.nan)
    return total / weight, weight
