"""From the `template` parameter to one object that can draw itself.

Only this module asks whether a template was a name, a function or an array.
"""

from collections.abc import Callable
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
Shape = tuple[int, ...]


def check_template(template: TemplateLike) -> "Template":
    """The object for a name, a function of shape and sigma, or an array."""
    if callable(template):
        return Template(template)
    if not isinstance(template, str):
        return Sampled(as_template(template))
    check_choice(template, [*templates.__all__, "learned"], "template")
    special = {"gaussian": Gaussian, "learned": Unlearned, "step": Step}
    kind = special.get(template, Template)
    return kind(getattr(templates, template, templates.gaussian))


def as_fitted(template: TemplateLike, fitted: NDArray) -> TemplateLike:
    """The parameter if it is a formula, and else the array that `fit` kept for it."""
    is_named = isinstance(template, str) and template != "learned"
    return template if is_named or callable(template) else fitted


@dataclass(frozen=True)
class Template:
    """A shape given by a formula."""

    source: Any

    is_separable = False  # a product of Gaussians, one for each axis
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

    def draw_distribution(self, window: Shape, sigma: Sigma) -> NDArray:
        """`draw` as the KL divergence needs it, with zeros where it is not known."""
        return self.draw(window, sigma)


class Gaussian(Template):
    """The default shape."""

    is_separable = True

    def draw_distribution(self, window: Shape, sigma: Sigma) -> NDArray:
        """Zero beyond 4 sigma on any axis, as KBMOD has it."""
        box = [2 * int(4 * s + 0.5) + 1 for s in check_sigma(sigma, len(window))]
        return _pad(templates.gaussian(tuple(map(min, box, window)), sigma), window)


class Step(Template):
    """A change of level, which takes a wider window to tell from a slope."""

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
