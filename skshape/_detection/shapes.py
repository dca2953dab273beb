"""The templates of a search, as the compiled loops take them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import spline_filter
from scipy.signal import peak_widths

from skshape._detection.forms import Forms
from skshape._detection.peaks import on_three_axes
from skshape._validation.parameters import Width, check_width
from skshape._validation.template import Template

WINDOW_REACH = 4
"""Widths to either side that a peak is fitted on: a Gaussian is 0.03% high there."""

LEAST_REACH = 3
"""Samples to either side, so that a narrow peak's window still shows its background."""

FAINT_WINGS = 0.02
"""The share of its height down to which a template's wings belong in the window."""

TABLE_WINDOWS = 16.0
"""Windows that a template's table covers, so that far wings are taken off too."""

BUMP_HEIGHT = 0.95
"""A template is a bump if its centre is this share of its range above its baseline."""

TWO_SCALES = (1.0, 2.0)
"""The default for bumps in a signal, as lines differ in width; and for the other named
bumps, whose sigma is a core radius that is easily guessed too small. Gaussian spots and
arrays are searched at one scale."""

NARROWEST = 0.5
"""Samples. A Gaussian that narrow has a seventh of its height in the next one."""

ONE_SAMPLE = 0.4
"""Samples. A Gaussian that narrow has only 4% of its height in the next one."""

NARROWEST_LINE, NARROWEST_SPOT = 1 / 3, 1 / 2
"""Of the finest scale, where that is less. The user then expects undersampled peaks."""

_HALF_HEIGHT_WIDTH = 2 * np.sqrt(2 * np.log(2))  # of a Gaussian, in sigmas


@dataclass(frozen=True, eq=False)
class Shapes:
    """What to look for. Lengths have three axes, as in the table of peaks.

    The templates are numbered by `kind`, and each is scaled to a height of 1.
    """

    forms: Forms
    sigma: NDArray  # the nominal width in samples; 1 on an axis that is not used
    reach: NDArray  # half the window, in widths; 0 on such an axis
    scales: tuple[float, ...]  # multiples of sigma to search at, in rising order
    is_window_given: bool  # then it does not grow with a peak
    is_bump: bool  # each template rises to its centre from a level baseline
    is_smooth: bool  # each is a named one that ends level, and has no finer detail
    is_step: bool  # the template is "step" alone, which has a search of its own
    # For each kind:
    given_height: NDArray  # before it was scaled
    bell: NDArray  # the sigmas of a Gaussian that is as wide at half height, in widths

    @classmethod
    def make(
        cls,
        templates: Sequence[Template],
        sigma: NDArray,
        window: Width | None,
        scales: tuple[float, ...] | None,
        is_step: bool = False,
    ) -> Self:
        """The shapes for users' parameters, on samples where they are `sigma` wide."""
        tables = [_Table.make(template, sigma) for template in templates]
        is_bump = all(table.is_bump for table in tables)
        if window is None:
            reach = np.max([table.reach for table in tables], axis=0)
        else:
            reach = np.array(check_width(window, len(sigma))) // 2
        if min(reach) < 1:
            raise ValueError(f"width must be 3 samples or more; got {window}.")
        is_core = len(templates) == 1 and templates[0].is_scalable
        is_core &= not templates[0].is_gaussian
        has_two = is_bump and (len(sigma) == 1 or is_core)
        default_scales = TWO_SCALES if has_two else (1.0,)
        return cls(
            _as_forms(tables, sigma),
            on_three_axes(sigma, 1),
            on_three_axes(reach / sigma, 0),
            scales or default_scales,
            is_window_given=window is not None,
            is_bump=is_bump,
            is_smooth=all(t.is_scalable and not t.is_lasting for t in templates),
            is_step=is_step,
            given_height=np.array([table.height for table in tables]),
            bell=on_three_axes(np.array([table.width / sigma for table in tables]), 1),
        )

    @property
    def ndim(self) -> int:
        """The number of axes that are used: the last ones."""
        return 3 - self.forms.first_axis

    @property
    def n_kinds(self) -> int:
        """The number of templates."""
        return len(self.given_height)

    @cached_property
    def is_flexible(self) -> bool:
        """Whether peaks may grow wings and tails: the default template is a guess."""
        return self.n_kinds == 1 and bool(self.forms.is_gaussian[0])

    @cached_property
    def has_step(self) -> bool:
        """Whether a template ends at another level than it starts from."""
        return bool(self.forms.rise.any())

    @cached_property
    def narrowest(self) -> NDArray:
        """The least width that a peak may have. A lone sample is narrower still."""
        share = NARROWEST_LINE if self.ndim == 1 else NARROWEST_SPOT
        return np.minimum(
            share * self.widths_at(self.scales[0]), NARROWEST / self.bell.max(axis=0)
        )

    @cached_property
    def fits_one_sample(self) -> bool:
        """Whether a peak may be so narrow that a lone sample is one."""
        return bool(
            (self.narrowest * self.bell.max(axis=0))[-self.ndim :].max() < ONE_SAMPLE
        )

    @cached_property
    def window_widths(self) -> NDArray:
        """The sigmas of a Gaussian whose window would be as long as the templates'."""
        return np.maximum(self.reach / WINDOW_REACH, 1) * self.sigma

    def widths_at(self, scale: float) -> NDArray:
        """Sigma times a scale, on the axes that are used."""
        return np.where(self.reach > 0, scale * self.sigma, 1)

    def bell_widths(self, peaks: NDArray) -> NDArray:
        """On each axis, the sigma of a Gaussian that is as wide as each peak."""
        return self.bell[peaks["kind"]] * peaks["widths"]

    def in_bins(self, sizes: NDArray) -> Self:
        """The same shapes, where a bin has so many samples on each axis."""
        return (
            self
            if sizes.max() == sizes.min() == 1
            else replace(self, sigma=self.sigma / sizes)
        )


class _Table(NamedTuple):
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
        is_lasting = template.is_lasting
        if not is_lasting:
            values = _faded(values)
        height = abs(values).max()
        values = values / height
        area = np.nan if is_lasting else values.sum() / density.prod()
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


def _as_forms(tables: list[_Table], sigma: NDArray) -> Forms:
    """The tables as splines, padded to one size."""
    density = np.array([table.density for table in tables]) * sigma
    sizes = np.array([table.values.shape for table in tables])
    largest = on_three_axes(sizes.max(axis=0), 1)
    splines = np.zeros((len(tables), *largest))
    for kind, margin in enumerate((sizes.max(axis=0) - sizes) // 2):
        if not tables[kind].is_gaussian:
            spline = spline_filter(tables[kind].values, mode="nearest")
            splines[kind] = np.pad(spline, np.c_[margin, margin], "edge")
    return Forms(
        first_axis=3 - len(sigma),
        is_gaussian=np.array([table.is_gaussian for table in tables]),
        tables=splines,
        density=on_three_axes(density, 1),
        extent=on_three_axes(sizes // 2 / density, 0),
        rise=np.array([table.values.flat[-1] for table in tables]),
        area=np.array([table.area for table in tables]) / sigma.prod(),
    )
