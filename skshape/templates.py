"""Shapes to look for.

Each function takes the array's ``shape`` and a width ``sigma`` in samples, one
number or one per axis. It returns a float64 array of height 1, centred on index
``shape // 2`` and never cut. Below, :math:`\\rho` is the distance from that centre
in units of sigma.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr

from skshape._validation.parameters import (
    Sigma,
    Width,
    check_positive,
    check_sigma,
    check_width,
)

__all__ = ["gaussian", "lorentzian", "moffat", "ricker", "step"]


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


def _coordinates(shape: Width, sigma: Sigma) -> tuple[NDArray, ...]:
    widths = check_width(shape, np.size(shape), "shape")
    sigmas = check_sigma(sigma, len(widths))
    axes = [(np.arange(w) - w // 2) / s for w, s in zip(widths, sigmas, strict=True)]
    return tuple(np.meshgrid(*axes, indexing="ij"))


def _squared_distance(shape: Width, sigma: Sigma) -> NDArray:
    return np.sum(np.square(_coordinates(shape, sigma)), axis=0)
