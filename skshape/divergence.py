"""The KL divergence of a stamp from a template: a function, and its transformer."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike, NDArray

from skshape._base import SampleTransformer
from skshape._execution.tiles import BatchFunction, map_batches
from skshape._stamps.divergence import Divergence
from skshape._validation.data import as_template, as_windows
from skshape._validation.parameters import Sigma, Width, check_sigma
from skshape._validation.template import Template, TemplateLike


def kl_divergence(
    stamps: ArrayLike,
    template: ArrayLike,
    *,
    subtract_min: bool = True,
    n_jobs: int | None = None,
) -> NDArray:
    r"""Kullback-Leibler divergence of each stamp from the template.

    Parameters
    ----------
    stamps : array-like of shape ``(..., *template.shape)``
        Axes before the template's are a batch. NaN, inf and masked pixels take the
        median of the others. A Dask array gives a lazy Dask array.
    template : array-like
        The shape to look for, without negative values.
    subtract_min : bool, default=True
        Take each stamp's minimum off it first. Without this, negative pixels raise.
    n_jobs : int, default=None
        Number of threads; None means 1, and -1 one per core.

    Returns
    -------
    divergence : ndarray of shape (...)
        Low means alike; never below 0. A constant or wholly missing stamp scores as
        a uniform one.

    Notes
    -----
    This is the stamp filter of KBMOD [1]_. With template :math:`x` and stamp :math:`y`:

    .. math::
        p = \frac{x}{\sum x}, \quad
        q = \frac{y - \min y}{\sum (y - \min y)} + 10^{-12}, \quad
        D = \sum_{p > 0} p \ln\frac pq

    References
    ----------
    .. [1] https://github.com/dirac-institute/kbmod

    Examples
    --------
    >>> from skshape import kl_divergence
    >>> kl_divergence([[5, 6, 7, 6, 5], [3, 3, 3, 3, 3]], [0, 1, 2, 1, 0]).round(2)
    array([0.  , 0.57])
    """
    template = _check_not_negative(as_template(template))
    stamps = as_windows(stamps, template.shape, "stamps")
    function = Divergence(template, subtract_min)
    return map_batches(function, stamps, template.ndim, (), n_jobs)[()]


def _check_not_negative(template: NDArray) -> NDArray:
    if template.min() < 0:
        raise ValueError(
            f"template has negative values, down to {template.min():g}, but the KL "
            "divergence reads it as a distribution. Clip it at 0."
        )
    return template


class KLDivergenceTransformer(SampleTransformer):
    """The KL divergence of each sample from a template; low means alike.

    A logistic regression on this one feature is KBMOD's stamp filter. See
    `kl_divergence` for the formula.

    Parameters
    ----------
    sigma : float or sequence of float, default=1.4
        Width of the template in samples, or one per axis.
    width : int or sequence of int, default=None
        The central part of each sample to use; None is all of it.
    template : str, callable or array-like, default="gaussian"
        A name from `skshape.templates`; a function of shape and sigma; an array,
        cropped or padded with zeros to `width`; or ``"learned"``, from the positive
        examples in `fit` and clipped at 0. ``"gaussian"`` is cut at 4 sigma, as
        ``scipy.ndimage.gaussian_filter`` cuts it.
    sample_shape : tuple of int, default=None
        Shape of one sample, channels included, if X has flat rows. Without it rows
        of 441 are 21x21, other squares from 49 up raise, and the rest are signals.
    channel_axis : int, default=None
        An axis of X whose entries are scored one by one.
    pos_label : object, default=None
        The label to learn a template from. Not needed for labels 0 and 1, -1 and 1,
        or booleans.
    n_jobs : int, default=None
        Number of threads; None means 1, and -1 one per core.

    Attributes
    ----------
    template_ : ndarray
        The template in use, of shape `width`.
    sample_shape_ : tuple of int
        Shape of one sample, channels included.
    channel_axis_ : int or None
        Axis of the channels once X has that shape.
    n_features_in_ : int
        Number of values in one sample.
    feature_names_in_ : ndarray of str
        Column names, if X had them.

    Examples
    --------
    >>> from skshape import KLDivergenceTransformer
    >>> from skshape.templates import gaussian
    >>> X = [gaussian((21, 21), 1.4), gaussian((21, 21), 2.8)]
    >>> KLDivergenceTransformer().fit_transform(X).round(2)
    array([[0.  ],
           [0.64]])
    """

    _reads_center_only = True

    def __init__(
        self,
        sigma: Sigma = 1.4,
        width: Width | None = None,
        *,
        template: TemplateLike = "gaussian",
        sample_shape: Width | None = None,
        channel_axis: int | None = None,
        pos_label: object = None,
        n_jobs: int | None = None,
    ) -> None:
        self.sigma = sigma
        self.width = width
        self.template = template
        self.sample_shape = sample_shape
        self.channel_axis = channel_axis
        self.pos_label = pos_label
        self.n_jobs = n_jobs

    def _fit_template(
        self, template: Template, samples: NDArray, y: ArrayLike | None
    ) -> NDArray:
        shape = samples.shape[2:]
        check_sigma(self.sigma, len(shape))
        window = shape if self.width is None else self._window(self.width, samples)
        template = self._learn(template, samples, y, window)
        return _check_not_negative(template.draw_distribution(window, self.sigma))

    def _channel_names(self) -> list[str]:
        return ["kl_divergence"]

    def _batch_function(self, dtype: np.dtype) -> BatchFunction:
        return Divergence(self.template_)
