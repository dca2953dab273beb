"""The templates of a search, as the compiled loops take them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import spline_filter
from scipy.signal import peak_widths

from skshape._kernels import peaks as kernels
from skshape._kernels.canvas import draw
from skshape._validation.parameters import Width, check_width
from skshape._validation.template import Template

WIDEST = 8.0
"""Multiple of the largest scale from which a bump counts as background."""

WINDOW_REACH = 4
"""Widths to either side that a peak is fitted on: a Gaussian is 0.03% high there."""

LEAST_REACH = 3
"""Samples to either side, so that a narrow peak's window still shows its background."""

FAINT_WINGS = 0.02
"""The share of its height down to which a template's wings belong in the window."""

FILTER_WINDOWS = 4.0
"""Windows that a filter covers: it is then nine tenths as keen as an endless one."""

LARGE_FILTER = 2**18
"""Samples from which a filter is slow to design. It is then no longer than the data,
beyond which it would see only their mirror image."""

TABLE_WINDOWS = 16.0
"""Windows that a template's table covers, so that far wings are taken off too."""

BUMP_HEIGHT = 0.95
"""A template is a bump if its centre is this share of its range above its baseline."""

SIGNAL_SCALES = (1.0, 2.0)
"""The default for bumps in a signal: lines in a spectrum differ in width. The spots of
one image seldom do, and are searched at one scale."""

_HALF_HEIGHT_WIDTH = 2 * np.sqrt(2 * np.log(2))  # of a Gaussian, in sigmas


@dataclass(frozen=True)
class Shapes:
    """What to look for. Lengths are in samples, one for each axis.

    The templates are numbered by `kind`, and each is scaled to a height of 1.
    """

    compiled: kernels.Shapes
    reach: NDArray  # half the window, at the nominal width
    scales: tuple[float, ...]  # multiples of that width to search at, in rising order
    are_scales_given: bool
    is_window_given: bool  # then it does not grow with a peak
    is_bump: bool  # each template rises to its centre from a level baseline
    is_smooth: bool  # each is a named one that ends level, and has no finer detail
    # For each kind, at the nominal width:
    given_height: NDArray  # before it was scaled
    area: NDArray  # NaN for a step
    gaussian_sigma: NDArray  # that of a Gaussian that is as wide at half its height

    @classmethod
    def make(
        cls,
        templates: Sequence[Template],
        sigma: NDArray,
        window: Width | None,
        scales: tuple[float, ...] | None,
    ) -> Self:
        """The shapes for users' parameters, on a grid where they are `sigma` wide."""
        tables = [_Table.make(template, sigma) for template in templates]
        is_bump = all(table.is_bump for table in tables)
        if window is None:
            reach = np.max([table.reach for table in tables], axis=0)
        else:
            reach = np.array(check_width(window, len(sigma))) // 2
        if min(reach) < 1:
            raise ValueError(f"width must be 3 samples or more; got {window}.")
        default_scales = SIGNAL_SCALES if len(sigma) == 1 and is_bump else (1.0,)
        return cls(
            _compile(tables, sigma),
            reach,
            scales or default_scales,
            are_scales_given=scales is not None,
            is_window_given=window is not None,
            is_bump=is_bump,
            is_smooth=all(t.is_scalable and not t.is_lasting for t in templates),
            given_height=np.array([table.height for table in tables]),
            area=np.array([table.area for table in tables]),
            gaussian_sigma=np.array([table.width for table in tables]),
        )

    @property
    def sigma(self) -> NDArray:
        """The nominal width, as the user's `sigma` has it."""
        return self.compiled.sigma[self.compiled.first_axis :]

    @property
    def kinds(self) -> range:
        """The templates' numbers."""
        return range(len(self.area))

    @property
    def is_flexible(self) -> bool:
        """Whether peaks may grow wings and tails: the default template is a guess."""
        return self.compiled.is_gaussian.tolist() == [True]

    @property
    def has_step(self) -> bool:
        """Whether a template ends at another level than it starts from."""
        return bool(self.compiled.rise.any())

    def in_blocks(self, sizes: NDArray) -> Self:
        """The same shapes, for the means of blocks of these sizes."""
        compiled, on_axes = self.compiled, on_three_axes(sizes, 1)
        return replace(
            self,
            compiled=compiled._replace(
                sigma=compiled.sigma / on_axes,
                density=compiled.density * on_axes,
                extent=compiled.extent / on_axes,
            ),
            reach=np.ceil(self.reach / sizes).astype(int),
            area=self.area / sizes.prod(),
            gaussian_sigma=self.gaussian_sigma / sizes,
        )

    def filter_reach(
        self, scale: float, size: tuple[int, ...] | None = None
    ) -> NDArray:
        """Half the filter at this scale; if that dwarfs data of this `size`, theirs."""
        stretch = scale * FILTER_WINDOWS ** (1 / len(self.reach))
        reach = np.ceil(self.reach * stretch).astype(int)
        if size and np.prod(2.0 * reach + 1) > max(math.prod(size), LARGE_FILTER):
            return np.minimum(reach, np.maximum(np.array(size) // 2, LEAST_REACH))
        return reach

    def draw(self, kind: int, scale: float, half: NDArray) -> NDArray:
        """A template at a multiple of its width, to `half` samples on either side."""
        canvas, peak = np.zeros(2 * half + 1), np.zeros(kernels.KIND + 1)
        peak[kernels.AMPLITUDE], peak[kernels.KIND] = 1, kind
        peak[kernels.POSITION : kernels.LOG_WIDTH] = on_three_axes(half, 0)
        log_width = np.full(len(half), np.log(scale))
        peak[kernels.LOG_WIDTH : kernels.WINGS] = on_three_axes(log_width, 0)
        draw(as_volume(canvas), self.on(canvas.shape), peak[None], 1.0)
        return canvas

    def on(
        self, shape: tuple[int, ...], locations: NDArray | None = None
    ) -> kernels.Shapes:
        """The compiled shapes for data whose samples are even, or at `locations`."""
        if locations is None:
            locations = np.arange(float(shape[-1]))
        return self.compiled._replace(locations=locations)


def on_three_axes(values: NDArray, fill: int) -> NDArray:
    """Values for each axis, as the compiled loops take them: (5, 7) is (fill, 5, 7)."""
    padded = np.full((*values.shape[:-1], 3), fill, values.dtype)
    padded[..., 3 - values.shape[-1] :] = values
    return padded


def as_volume(array: NDArray) -> NDArray:
    """A view with three axes."""
    return array.reshape((1,) * (3 - array.ndim) + array.shape)


@dataclass(frozen=True)
class _Table:
    """One template on an odd grid, centred. A Gaussian has a formula, and one point."""

    values: NDArray
    density: NDArray  # the grid's points per sample
    is_gaussian: bool
    is_bump: bool
    reach: NDArray
    height: float
    area: float
    width: NDArray

    @classmethod
    def make(cls, template: Template, sigma: NDArray) -> Self:
        ndim, reach = len(sigma), template.half_window(sigma)
        if template.is_gaussian:
            point, area = np.zeros((1,) * ndim), np.prod(np.sqrt(2 * np.pi) * sigma)
            return cls(point, np.ones(ndim), True, True, reach, 1.0, area, sigma)

        half = np.ceil(reach * TABLE_WINDOWS ** (1 / ndim)).astype(int)
        values, density = template.tabulate(half, sigma)
        if not template.is_lasting:
            values = _faded(values)
        height = abs(values).max()
        values = values / height
        area = np.nan if template.is_lasting else values.sum() / density.prod()
        is_bump = values.flat[values.size // 2] >= BUMP_HEIGHT * np.ptp(values)
        width = sigma
        if is_bump:
            width = _gaussian_width(values) / density
            # A needlessly wide window is slow, and is fitted with a coarser noise.
            needed = np.maximum(WINDOW_REACH * width, _wings(values) / density + width)
            reach = np.minimum(reach, np.round(needed).clip(LEAST_REACH).astype(int))
        return cls(values, density, False, is_bump, reach, height, area, width)


def _faded(values: NDArray) -> NDArray:
    """The outer half fades to zero, so that taking a peak off leaves no edge."""
    for axis, length in enumerate(values.shape):
        outward = (2 * abs(np.linspace(-1, 1, length)) - 1).clip(0)
        fade = (1 + np.cos(np.pi * outward)) / 2
        values = np.moveaxis(np.moveaxis(values, axis, -1) * fade, -1, axis)
    return values


def _gaussian_width(bump: NDArray) -> NDArray:
    """On each axis, the sigma of the Gaussian that is as wide at half its height."""
    center = np.array(bump.shape) // 2
    widths = []
    for axis in range(bump.ndim):
        line = np.moveaxis(bump, axis, -1)[tuple(np.delete(center, axis))]
        widths.append(peak_widths(line, [line.argmax()])[0][0])
    return np.array(widths) / _HALF_HEIGHT_WIDTH


def _wings(bump: NDArray) -> NDArray:
    """How far from its centre, on each axis, a bump is more than faint."""
    offsets = np.argwhere(abs(bump) > FAINT_WINGS) - np.array(bump.shape) // 2
    return abs(offsets).max(axis=0)


def _compile(tables: list[_Table], sigma: NDArray) -> kernels.Shapes:
    """The tables as splines, padded to one size."""
    density = np.array([table.density for table in tables])
    sizes = np.array([table.values.shape for table in tables])
    splines = []
    for table, margin in zip(tables, (sizes.max(axis=0) - sizes) // 2, strict=True):
        spline = spline_filter(table.values, mode="nearest")
        splines.append(as_volume(np.pad(spline, np.c_[margin, margin], "edge")))
    return kernels.Shapes(
        first_axis=3 - len(sigma),
        sigma=on_three_axes(sigma, 1),
        locations=np.empty(0),
        is_gaussian=np.array([table.is_gaussian for table in tables]),
        tables=np.array(splines),
        density=on_three_axes(density, 1),
        extent=on_three_axes(sizes // 2 / density, 0),
        rise=np.array([table.values.flat[-1] for table in tables]),
    )
