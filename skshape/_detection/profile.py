"""A template at every position and width, and the lengths that follow from it."""

import itertools
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import map_coordinates
from scipy.signal import correlate

from skshape._kernels import peaks as kernels
from skshape._regression.model import WindowModel
from skshape._validation.data import as_template
from skshape._validation.parameters import Sigma, Width, check_sigma, check_width
from skshape._validation.template import Step, TemplateLike, check_template

# Points of a template's table along each axis, by the number of axes.
_TABLE_POINTS = {1: 4097, 2: 513, 3: 97}


@dataclass(frozen=True)
class Profile:
    """What to look for. Lengths are in samples, one per axis, at a width of 1."""

    shape: kernels.Shape
    background: int
    core: NDArray  # two peaks closer than this cannot be told apart
    sidelobe: float  # the highest false match beside a true one, over the true one
    is_bump: bool  # it rises to its centre from a level baseline

    @classmethod
    def make(
        cls,
        template: TemplateLike,
        sigma: Sigma | None,
        width: Width | None,
        background: int,
        ndim: int,
    ) -> Self:
        """The profile for users' parameters; only an array can do without `sigma`."""
        kind = check_template(template)
        array, table = kind.source if kind.shape else None, np.empty((0,) * ndim)
        axes_needed = 1 if isinstance(kind, Step) else getattr(array, "ndim", ndim)
        if axes_needed != ndim:
            raise ValueError(
                f"template must have as many axes as the data, which has {ndim}; "
                '"step" is for signals.'
            )
        if sigma is None:
            sigma = _spread(as_template(template))  # type: ignore[arg-type]
        sigmas = np.array(check_sigma(sigma, ndim))
        n_points = (_TABLE_POINTS[ndim],) * ndim
        if array is not None:
            reach = extent = np.maximum(np.array(array.shape) // 2, 1.0)
            axes = [
                n // 2 + e * np.linspace(-1, 1, p)
                for n, e, p in zip(array.shape, extent, n_points, strict=True)
            ]
            table = map_coordinates(
                array, np.meshgrid(*axes, indexing="ij"), mode="nearest"
            )
        else:
            reach = np.maximum(sigmas * kind.reach, 2.5)
            extent = sigmas * (5.5 if kind.is_separable else 12)
            if not kind.is_separable:
                table = kind.draw(n_points, (n_points[0] - 1) / 24)
        if width is not None:
            reach = np.array(check_width(width, ndim)) // 2 * 1.0
        if table.size:
            table = table - table[(0,) + (n_points[0] // 2,) * (ndim - 1)]

        powers = itertools.product(*[[0]] * (3 - ndim), *[range(background + 1)] * ndim)
        shape = kernels.Shape(
            sigma=three(sigmas, 1.0),
            reach=three(reach, 0.0),
            extent=three(extent, 0.0),
            table=table[(None,) * (3 - ndim)],
            first_axis=3 - ndim,
            powers=np.array([p for p in powers if sum(p) <= background]),
        )
        is_bump = not table.size or (table.flat[table.size // 2] > 0.95 * np.ptp(table))
        return cls(shape, background, *_self_match(shape, background), bool(is_bump))

    @property
    def sigma(self) -> NDArray:
        """The template's nominal width."""
        return self.shape.sigma[self.shape.first_axis :]

    @property
    def precision(self) -> float:
        """The share of a peak that drawing it can leave: tables are cut and coarse."""
        return 1e-2 if self.shape.table.size else 1e-4

    @property
    def reach(self) -> NDArray:
        """Half the window."""
        return self.shape.reach[self.shape.first_axis :]

    @property
    def window_in_cores(self) -> float:
        """The reach over the core."""
        return (self.reach / self.core).max()

    def window(self, scale: float) -> NDArray:
        """The template on its window, at a multiple of its width."""
        return _sample(self.shape, scale, self.reach * scale)


def three(values: NDArray, fill: float) -> NDArray:
    """Per-axis values on the kernels' three axes."""
    padding = np.full((*values.shape[:-1], 3 - values.shape[-1]), fill)
    return np.concatenate([padding, values], axis=-1)


def _sample(shape: kernels.Shape, scale: float, reach: NDArray) -> NDArray:
    half = three((reach + 0.5).astype(int), 0)
    zeros = np.zeros(2 * half[shape.first_axis :] + 1)
    return subtract(zeros, shape, np.array([[*half, scale, -1]], dtype=float))


def subtract(data: NDArray, shape: kernels.Shape, peaks: NDArray) -> NDArray:
    """Take the kernels' `peaks` off `data`, in place."""
    ends = kernels.subtract(data[(None,) * shape.first_axis], shape, peaks)
    if data.ndim == 1 and shape.table.size:  # a step never comes down again
        rises = np.bincount(ends, peaks[:, kernels.AMPLITUDE], len(data) + 1)
        data -= shape.table.flat[-1] * rises[:-1].cumsum()
    return data


def _spread(array: NDArray) -> list[float]:
    """The sigma of the Gaussian whose slopes are as steep as the array's."""
    level = (array - array.flat[0]) / np.ptp(array)
    slopes = [np.sum(np.diff(level, axis=k) ** 2) for k in range(array.ndim)]
    return [
        min(np.sqrt(np.sum(level**2) / (2 * slope or 1)), n / 4)
        for slope, n in zip(slopes, array.shape, strict=True)
    ]


def _self_match(shape: kernels.Shape, background: int) -> tuple[NDArray, float]:
    """The core and the sidelobe of the filter's response to its own template."""
    reach = shape.reach[shape.first_axis :]
    model = WindowModel(_sample(shape, 1.0, reach), background, np.dtype(float))
    if model.template_norm == 0 or model.template.size <= len(model.terms) + 1:
        raise ValueError(
            f"The template, on a window of width {model.shape}, is flat once "
            f"background={background} is taken out. Use a larger width."
        )
    weights = model.basis[-1].reshape(model.shape)
    response = correlate(_sample(shape, 1.0, 3 * reach), weights, "valid")
    center = np.array(response.shape) // 2
    response /= response[tuple(center)]
    core = []
    for axis, at in enumerate(center):
        line = np.moveaxis(response, axis, -1)[tuple(np.delete(center, axis))][at:]
        end = np.argmax(np.append(line, 0) <= 0.25)
        core.append(np.interp(0.25, np.append(line, 0)[[end, end - 1]], [end, end - 1]))
    distance = np.linalg.norm((np.indices(response.shape).T - center) / core, axis=-1).T
    return np.array(core), float(response[distance > 1.5].max(initial=0))


def directions(ndim: int) -> NDArray:
    """Unit vectors, one of each opposite pair, some 25 degrees apart."""
    vectors = np.array([*itertools.product(range(-2, 3), repeat=ndim)])[: 5**ndim // 2]
    vectors = vectors[np.gcd.reduce(abs(vectors), axis=1) == 1]
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
