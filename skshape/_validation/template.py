"""From the `template` parameter to one object that can draw itself.

Only this module asks whether a template was a name, a function or an array.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.ndimage import affine_transform

from skshape import templates
from skshape._validation.data import as_template, central
from skshape._validation.parameters import Sigma, check_choice, check_sigma

Formula = Callable[[tuple[int, ...], Any], ArrayLike]
TemplateLike = str | Formula | ArrayLike
TemplatesLike = TemplateLike | Mapping[Any, TemplateLike]
Shape = tuple[int, ...]

_MOST_DENSITY = 16
"""A table's points for each sample that it is asked to cover. A shape far narrower than
a sample gets a shorter table, which still reaches as many of its widths."""


def check_template(template: TemplateLike) -> "Template":
    """The object for a name, a function of shape and sigma, or an array."""
    if callable(template):
        return Template(template)
    if not isinstance(template, str):
        return Sampled(as_template(template))
    names = [name for name in templates.__all__ if name != "streak"]  # needs an angle
    check_choice(template, [*names, "learned"], "template")
    special = {"gaussian": Gaussian, "learned": Unlearned, "step": Step}
    kind = special.get(template, Named)
    return kind(getattr(templates, template, templates.gaussian))


def check_templates(template: TemplatesLike, ndim: int) -> list["Template"]:
    """The objects for one template or a dict of them, to search data on `ndim` axes."""
    given = template.values() if isinstance(template, Mapping) else [template]
    checked = [check_template(each) for each in given]
    if not checked:
        raise ValueError("template is an empty dict; give it a name for each shape.")
    if any(isinstance(each, Unlearned) for each in checked):
        raise ValueError(
            'template="learned" needs examples: use TemplateDetector, without a dict.'
        )
    if any((1 if each.is_lasting else each.ndim or ndim) != ndim for each in checked):
        raise ValueError(
            f"template must have as many axes as the data, which has {ndim}; "
            '"step" is for signals.'
        )
    return checked


def as_fitted(template: Any, fitted: NDArray) -> Any:
    """The parameter if it is a formula, and else the array that `fit` kept for it."""
    is_named = isinstance(template, str) and template != "learned"
    return (
        template
        if is_named or callable(template) or isinstance(template, Mapping)
        else fitted
    )


@dataclass(frozen=True)
class Template:
    """A shape given by a formula."""

    source: Any

    is_gaussian = False
    is_scalable = False  # sigma is its only length, so it can be drawn finely
    is_lasting = False  # it ends at another level than it starts from, for good
    reach = 4  # sigmas to either side that a window needs

    @property
    def shape(self) -> Shape | None:
        """The window that it comes with, if any."""
        return None

    @property
    def ndim(self) -> int | None:
        """The number of axes that it is bound to, if any."""
        return self.shape and len(self.shape)  # type: ignore[return-value]

    def learn(self, from_examples: Callable[[], NDArray]) -> "Template":
        """The template to use, given a way to get the shape of its examples."""
        return self

    def draw(self, window: Shape, sigma: Sigma) -> NDArray:
        """The array that fills `window`, centred on ``window // 2``."""
        array = as_template(self.source(window, sigma))
        if array.shape != window:
            raise ValueError(
                f"template was asked for shape {window} but gave {array.shape}."
            )
        return array

    def draw_scaled(self, window: Shape, sigma: Sigma, scale: float) -> NDArray:
        """`draw`, made `scale` times as wide."""
        return self.draw(window, np.multiply(sigma, scale).tolist())

    def half_window(self, sigma: NDArray) -> NDArray:
        """Samples to either side that a fit needs, on each axis.

        That is `reach`, unless a longer shape is still above a tenth of its height.
        """
        half = np.maximum(np.round(self.reach * sigma), 3).astype(int)
        if self.is_gaussian or self.is_lasting:
            return half
        table, density = self.tabulate(half * {1: 16, 2: 16, 3: 2}[len(half)], sigma)
        high = np.argwhere(abs(table - table.flat[0]) > np.ptp(table) / 10)
        offsets = abs(high - np.array(table.shape) // 2)
        if (offsets == np.array(table.shape) // 2).any():  # it never comes down
            return half
        farthest = (offsets / density / sigma).max()
        return np.maximum(half, np.round((farthest + 1) * sigma).astype(int))

    def tabulate(self, half: NDArray, sigma: NDArray) -> tuple[NDArray, NDArray]:
        """The shape to `half` samples on either side, and its points per sample."""
        density = 4 / sigma if self.is_scalable else np.ones(len(sigma))
        window = 2 * np.ceil(half * np.minimum(density, _MOST_DENSITY)).astype(int) + 1
        widths = (sigma * density).tolist()
        one = widths[0] if len(set(widths)) == 1 else widths
        return self.draw(tuple(window.tolist()), one), density

    def draw_distribution(self, window: Shape, sigma: Sigma) -> NDArray:
        """`draw` as the KL divergence needs it, with zeros where it is not known."""
        return self.draw(window, sigma)


class Named(Template):
    """A shape from `skshape.templates`."""

    is_scalable = True


class Gaussian(Named):
    """The default shape."""

    is_gaussian = True

    def draw_distribution(self, window: Shape, sigma: Sigma) -> NDArray:
        """Zero beyond 4 sigma on any axis, as KBMOD has it."""
        box = [2 * int(4 * s + 0.5) + 1 for s in check_sigma(sigma, len(window))]
        return _pad(templates.gaussian(tuple(map(min, box, window)), sigma), window)


class Step(Named):
    """A change of level, which takes a wider window to tell from a slope."""

    is_lasting = True
    reach = 8


class Unlearned(Gaussian):
    """A shape that is still to be learned; until then, a Gaussian stands in."""

    def learn(self, from_examples: Callable[[], NDArray]) -> Template:
        return Learned(from_examples())


class Sampled(Template):
    """A shape given by an array, which has a width of its own."""

    @property
    def shape(self) -> Shape:
        return self.source.shape

    @property
    def is_lasting(self) -> bool:  # type: ignore[override]
        """Whether it is a step: its ends differ by most of its range."""
        values = self.source
        return values.ndim == 1 and abs(values[-1] - values[0]) > 0.75 * np.ptp(values)

    def draw(self, window: Shape, sigma: Sigma) -> NDArray:
        if self.ndim != len(window) or np.any(np.less(self.shape, window)):
            raise ValueError(
                f"template has shape {self.shape}, which does not cover a window of "
                f"width {window}. Give it the data's axes, and leave width at None."
            )
        return as_template(self.source[central(self.shape, window)])

    def draw_scaled(self, window: Shape, sigma: Sigma, scale: float) -> NDArray:
        """The array's edge is carried on to fill the window."""
        offset = np.array(self.shape) // 2 - np.array(window) // 2 / scale
        zoom = np.eye(len(window)) / scale
        return as_template(
            affine_transform(self.source, zoom, offset, window, order=1, mode="nearest")
        )

    def half_window(self, sigma: NDArray) -> NDArray:
        return np.maximum(np.array(self.shape) // 2, 1)

    def tabulate(self, half: NDArray, sigma: NDArray) -> tuple[NDArray, NDArray]:
        """The level of its rim counts as zero; in a signal, that of its start.

        A measured array is noisy there, so what is left of the rim soon fades out.
        """
        is_rim = np.ones(self.shape, bool)
        is_rim[(slice(1, -1),) * len(half)] = False
        level = np.median(self.source[is_rim]) if len(half) > 1 else self.source[0]
        pads = np.array(
            [
                (h - n // 2, h - (n - 1) // 2)
                for h, n in zip(half, self.shape, strict=True)
            ]
        )
        if self.is_lasting:
            return np.pad(self.source - level, pads, "edge"), np.ones(len(half))
        fades = np.minimum(pads, np.array(self.shape)[:, None] // 4 + 1)
        faded = np.pad(self.source - level, fades, "linear_ramp")
        return np.pad(faded, pads - fades), np.ones(len(half))

    def draw_distribution(self, window: Shape, sigma: Sigma) -> NDArray:
        return _pad(self.draw(tuple(map(min, window, self.shape)), sigma), window)


class Learned(Sampled):
    """A shape from examples, whose noise may dip below zero."""

    def draw_distribution(self, window: Shape, sigma: Sigma) -> NDArray:
        return as_template(super().draw_distribution(window, sigma).clip(min=0))


def _pad(array: NDArray, window: Shape) -> NDArray:
    padded = np.zeros(window)
    padded[central(window, array.shape)] = array
    return as_template(padded)
