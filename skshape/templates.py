"""Shapes to look for.

Each function takes the array's ``shape`` and a width ``sigma`` in samples, one
number or one per axis. It returns a float64 array of height 1, centred on index
``shape // 2`` and never cut. Below, :math:`\\rho` is the distance from that centre
in units of sigma.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize_scalar
from scipy.special import log_ndtr, ndtr

from skshape._validation.parameters import (
    Sigma,
    Width,
    check_positive,
    check_sigma,
    check_width,
)

__all__ = [
    "disc",
    "gaussian",
    "lorentzian",
    "moffat",
    "pulse",
    "ricker",
    "step",
    "streak",
]

_DISC_EDGE = 0.2
"""The blur of a disc's edge, in radii. `detect` draws a template at 4 points per sigma:
between them this edge is interpolated to 1% of the height, and one of 0.15 to 3%."""


def gaussian(shape: Width, sigma: Sigma) -> NDArray:
    r"""A Gaussian peak, :math:`\exp(-\rho^2 / 2)`.

    Parameters
    ----------
    shape : int or tuple of int
        Shape of the result.
    sigma : float or sequence of float
        Standard deviation. The full width at half height is 2.355 sigma.

    Examples
    --------
    >>> from skshape.templates import gaussian
    >>> gaussian(5, 1).round(2)
    array([0.14, 0.61, 1.  , 0.61, 0.14])
    """
    return np.exp(-_squared_distance(shape, sigma) / 2)


def lorentzian(shape: Width, sigma: Sigma) -> NDArray:
    r"""A spectral line with wide wings, :math:`1 / (1 + \rho^2)`.

    Parameters
    ----------
    shape : int or tuple of int
        Shape of the result.
    sigma : float or sequence of float
        Half width at half height.

    Examples
    --------
    >>> from skshape.templates import lorentzian
    >>> lorentzian(5, 1)
    array([0.2, 0.5, 1. , 0.5, 0.2])
    """
    return moffat(shape, sigma, beta=1)


def moffat(shape: Width, sigma: Sigma, beta: float = 2.5) -> NDArray:
    r"""A star seen through the atmosphere, :math:`(1 + \rho^2)^{-\beta}`.

    Parameters
    ----------
    shape : int or tuple of int
        Shape of the result.
    sigma : float or sequence of float
        Core radius, often called alpha. For the default `beta` the full width at
        half height is 1.13 sigma.
    beta : float, default=2.5
        How steeply the wings fall.

    Examples
    --------
    >>> from skshape.templates import moffat
    >>> moffat(5, 1, beta=2)
    array([0.04, 0.25, 1.  , 0.25, 0.04])
    """
    return (1 + _squared_distance(shape, sigma)) ** -check_positive(beta, "beta")


def disc(shape: Width, sigma: Sigma) -> NDArray:
    r"""A flat-topped disc: a box in a signal, and a ball in a volume.

    Its profile is a box blurred by a Gaussian of a fifth of the radius, in proportion
    to :math:`\Phi(5 (1 - \rho)) - \Phi(-5 (1 + \rho))`. The soft edge lets its
    position and size be fitted between samples. Where the edge in the data is much
    sharper or softer, `detect` still gives the radius to a few per cent, but the
    amplitude and the area may be off by a fifth.

    Parameters
    ----------
    shape : int or tuple of int
        Shape of the result.
    sigma : float or sequence of float
        Radius, at which it has half its height. One per axis gives an ellipse.

    Examples
    --------
    >>> from skshape.templates import disc
    >>> disc(11, 3).round(2)
    array([0.  , 0.05, 0.5 , 0.95, 1.  , 1.  , 1.  , 0.95, 0.5 , 0.05, 0.  ])
    """

    def blurred_box(rho: Any) -> Any:
        return ndtr((1 - rho) / _DISC_EDGE) - ndtr(-(1 + rho) / _DISC_EDGE)

    return blurred_box(np.sqrt(_squared_distance(shape, sigma))) / blurred_box(0)


def ricker(shape: Width, sigma: Sigma) -> NDArray:
    r"""A peak in a trough, :math:`(1 - \rho^2 / d) \exp(-\rho^2 / 2)` on d axes.

    This is minus the Laplacian of a Gaussian, and its integral is zero.

    Parameters
    ----------
    shape : int or tuple of int
        Shape of the result.
    sigma : float or sequence of float
        Standard deviation of that Gaussian.

    Examples
    --------
    >>> from skshape.templates import ricker
    >>> ricker(5, 1).round(2)
    array([-0.41,  0.  ,  1.  ,  0.  , -0.41])
    """
    rho2 = _squared_distance(shape, sigma)
    return (1 - rho2 / rho2.ndim) * np.exp(-rho2 / 2)


def step(shape: Width, sigma: Sigma) -> NDArray:
    """A rise from 0 to 1 along the last axis: the integral of a Gaussian.

    Parameters
    ----------
    shape : int or tuple of int
        Shape of the result.
    sigma : float or sequence of float
        Standard deviation of that Gaussian; a small one gives a sharp step.

    Examples
    --------
    >>> from skshape.templates import step
    >>> step(5, 1).round(2)
    array([0.02, 0.16, 0.5 , 0.84, 0.98])
    """
    return ndtr(_coordinates(shape, sigma)[-1])


def pulse(shape: Width, sigma: Sigma, *, decay: float = 4.0) -> NDArray:
    r"""A peak that rises quickly and falls slowly along the last axis.

    This is the exponentially modified Gaussian,
    :math:`e^{-u / \tau} \Phi(u - 1 / \tau)`, moved so that its top is at the centre.

    Parameters
    ----------
    shape : int or tuple of int
        Shape of the result.
    sigma : float or sequence of float
        Standard deviation of the Gaussian, over which it rises.
    decay : float, default=4.0
        The time constant :math:`\tau` of its fall, in units of sigma.

    Examples
    --------
    >>> from skshape.templates import pulse
    >>> pulse(9, 1).round(2)
    array([0.01, 0.07, 0.35, 0.8 , 1.  , 0.88, 0.7 , 0.55, 0.42])
    """
    rate = 1 / check_positive(decay, "decay")
    *across, along = _coordinates(shape, sigma)

    def minus_log(u: Any) -> Any:
        return rate * u - log_ndtr(u - rate)

    top = minimize_scalar(minus_log)
    return np.exp(top.fun - minus_log(along + top.x) - sum(u * u for u in across) / 2)


def streak(shape: Width, sigma: float, *, length: float, angle: float) -> NDArray:
    """A trail in an image: a line segment, blurred by a Gaussian.

    Parameters
    ----------
    shape : tuple of two int
        Shape of the result.
    sigma : float
        Standard deviation of the blur.
    length : float
        Of the segment, in samples.
    angle : float
        Its direction in radians: 0 is along a row, and pi / 2 along a column. At
        pi / 4, the row and the column rise together.

    Examples
    --------
    >>> from skshape.templates import streak
    >>> streak((3, 5), 0.5, length=3, angle=0).round(1)
    array([[0. , 0.1, 0.1, 0.1, 0. ],
           [0.2, 0.8, 1. , 0.8, 0.2],
           [0. , 0.1, 0.1, 0.1, 0. ]])
    """
    if np.shape(shape) != (2,):
        raise ValueError(f"A streak is for images: shape must be a pair; got {shape}.")
    if not np.isfinite(angle):
        raise ValueError(f"angle must be a finite number of radians; got {angle}.")
    rows, columns = _coordinates(shape, check_positive(sigma, "A streak's sigma"))
    half = check_positive(length, "length") / sigma / 2
    along = abs(columns * np.cos(angle) + rows * np.sin(angle))
    across = rows * np.cos(angle) - columns * np.sin(angle)
    covered = (ndtr(half - along) - ndtr(-half - along)) / (ndtr(half) - ndtr(-half))
    return covered * np.exp(-(across**2) / 2)


def _coordinates(shape: Width, sigma: Sigma) -> tuple[NDArray, ...]:
    widths = check_width(shape, np.size(shape), "shape")
    sigmas = check_sigma(sigma, len(widths))
    axes = [(np.arange(w) - w // 2) / s for w, s in zip(widths, sigmas, strict=True)]
    return tuple(np.meshgrid(*axes, indexing="ij"))


def _squared_distance(shape: Width, sigma: Sigma) -> NDArray:
    return np.sum(np.square(_coordinates(shape, sigma)), axis=0)
