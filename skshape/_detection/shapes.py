"""The templates of a search, as the compiled loops take them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import spline_filter

from skshape._detection import constants
from skshape._kernels import peaks as kernels
from skshape._validation.parameters import Width, check_width
from skshape._validation.template import Template


@dataclass(frozen=True)
class Shapes:
    """What to look for. Lengths are in samples, one for each axis."""

    compiled: kernels.Shapes
    reach: NDArray  # half the window, at the nominal width
    scales: tuple[float, ...]  # multiples of that width to search at, in rising order
    is_fixed: bool  # the window was given, so it does not grow with a peak
    is_bump: bool  # each rises to its centre from a level baseline
    area: NDArray  # of each template, at the nominal width

    @classmethod
    def make(
        cls,
        templates: Sequence[Template],
        sigmas: NDArray,
        width: Width | None,
        scales: tuple[float, ...] | None,
    ) -> Self:
        """The shapes for users' parameters, on a grid where they are `sigmas` wide."""
        ndim = len(sigmas)
        reaches = [t.half_window(sigmas) for t in templates]
        drawn = [
            _tabulate(t, sigmas, r) for t, r in zip(templates, reaches, strict=True)
        ]
        tables, densities = zip(*drawn, strict=True)
        density, sizes = np.array(densities), np.array([t.shape for t in tables])
        margins = (sizes.max(axis=0) - sizes) // 2
        coefficients = [
            np.pad(spline_filter(table, mode="nearest"), np.c_[margin, margin], "edge")
            for table, margin in zip(tables, margins, strict=True)
        ]
        is_gaussian = np.array([t.is_separable for t in templates])
        compiled = kernels.Shapes(
            first_axis=3 - ndim,
            sigma=on_three_axes(sigmas, 1),
            locations=np.empty(0),
            is_gaussian=is_gaussian,
            tables=np.array([as_volume(c) for c in coefficients]),
            density=on_three_axes(density, 1),
            extent=on_three_axes(sizes // 2 / density, 0),
            rise=np.array([t.flat[-1] for t in tables]) * ~is_gaussian,
        )
        area = np.array([t.sum() for t in tables]) / density.prod(axis=1)
        area[is_gaussian] = np.prod(np.sqrt(2 * np.pi) * sigmas)
        area[compiled.rise != 0] = np.nan
        reach = np.max(reaches, axis=0)
        if width is not None:
            reach = np.array(check_width(width, ndim)) // 2
        is_bump = all(t.flat[t.size // 2] >= 0.95 * np.ptp(t) for t in tables)
        if min(reach) < 1:
            raise ValueError(f"width must be 3 samples or more; got {width}.")
        # Lines in a spectrum differ in width; the spots of one image seldom do.
        scales = scales or ((1.0, 2.0) if ndim == 1 and is_bump else (1.0,))
        return cls(compiled, reach, scales, width is not None, is_bump, area)

    @property
    def sigma(self) -> NDArray:
        """The nominal width."""
        return self.compiled.sigma[self.compiled.first_axis :]

    @property
    def is_flexible(self) -> bool:
        """Whether peaks may grow wings and tails: the default template is a guess."""
        return self.compiled.is_gaussian.tolist() == [True]

    @property
    def is_step(self) -> bool:
        """Whether a template ends at another level. Steps do not pile up as a crowd."""
        return bool(self.compiled.rise.any())

    def filter_reach(self, scale: float) -> NDArray:
        """Half the size of the filter at this scale."""
        stretch = scale * constants.FILTER_REACH ** (1 / len(self.reach))
        return np.ceil(self.reach * stretch).astype(int)

    def draw(self, kind: int, scale: float, half: NDArray) -> NDArray:
        """A template at a multiple of its width, to `half` samples on either side."""
        canvas, peak = np.zeros(2 * half + 1), np.zeros(kernels.KIND + 1)
        peak[: kernels.LOG_WIDTH] = 1, *on_three_axes(half, 0)
        peak[kernels.WINGS - len(half) : kernels.WINGS] = np.log(scale)
        peak[kernels.KIND] = kind
        kernels.draw(as_volume(canvas), self.on(canvas.shape), peak[None], 1.0)
        return canvas

    def on(
        self, shape: tuple[int, ...], locations: NDArray | None = None
    ) -> kernels.Shapes:
        """The compiled shapes for data whose samples are even, or at `locations`."""
        even = np.arange(float(shape[-1]))
        return self.compiled._replace(
            locations=even if locations is None else locations
        )


def on_three_axes(values: NDArray, fill: int) -> NDArray:
    """Values for each axis, along their last one, as the compiled loops count axes."""
    padded = np.full((*values.shape[:-1], 3), fill, values.dtype)
    padded[..., 3 - values.shape[-1] :] = values
    return padded


def as_volume(array: NDArray) -> NDArray:
    """A view with three axes."""
    return array.reshape((1,) * (3 - array.ndim) + array.shape)


def _tabulate(
    template: Template, sigma: NDArray, reach: NDArray
) -> tuple[NDArray, ...]:
    """The template on an odd grid, and that grid's points per sample.

    Its outer part fades to zero, so that taking a peak off the data leaves no edge.
    """
    ndim = len(sigma)
    if template.is_separable:
        return np.zeros((1,) * ndim), np.ones(ndim)
    half = np.ceil(reach * (2 * constants.WIDEST) ** (1 / ndim)).astype(int)
    table, density = template.tabulate(half, sigma)
    if template.is_lasting:
        return table, density
    for axis, n in enumerate(table.shape):
        outward = (2 * abs(np.linspace(-1, 1, n)) - 1).clip(0)
        fade = (1 + np.cos(np.pi * outward)) / 2
        table = table * np.expand_dims(fade, [k for k in range(ndim) if k != axis])
    return table, density
