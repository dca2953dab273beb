"""The Bayes factor of a template in a window: functions, and their transformer."""

from __future__ import annotations

import math
import warnings
from collections.abc import Sequence
from functools import partial

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import gammaln

from skshape._base import SampleTransformer
from skshape._execution.tiles import BatchFunction, as_floats, map_batches
from skshape._execution.workspace import Workspace
from skshape._regression.model import WindowModel
from skshape._regression.scoring import Scorer, get_scorer
from skshape._validation.data import (
    as_array,
    as_template,
    as_windows,
    central,
    check_known_lengths,
    check_noise,
    computed,
    is_lazy,
)
from skshape._validation.parameters import (
    Sigma,
    Width,
    check_choice,
    check_sigma,
    default_width,
)
from skshape._validation.template import Template, TemplateLike

_OF_BEST_WINDOW = ("max", "offset", "amplitude")
_FEATURE_NAMES = {
    "center": "log_bayes_center",
    "max": "log_bayes_max",
    "offset": "offset",
    "amplitude": "amplitude",
    "map": "log_bayes_map",
}


def log_bayes_factor(
    windows: ArrayLike,
    template: ArrayLike,
    *,
    noise: ArrayLike | None = None,
    sign: str = "positive",
    background: int = 0,
    amplitude_range: float | None = None,
) -> NDArray:
    r"""Log of the evidence for the template in each window, over that for noise.

    A window is either ``amplitude * template + background + noise`` or
    ``background + noise``. Amplitude, background and noise level are integrated out.

    Parameters
    ----------
    windows : array-like of shape ``(..., *template.shape)``
        Axes before the template's are a batch. NaN, inf and masked samples are left
        out. A Dask array gives a lazy Dask array.
    template : array-like
        The shape to look for.
    noise : float or array-like, default=None
        Each sample's standard deviation, above 0; it broadcasts to `windows`. Only
        its ratios count, as the level is integrated out. inf or NaN leaves a sample
        out.
    sign : {"positive", "negative", "both"}, default="positive"
        The sign of the amplitude.
    background : {0, 1, 2}, default=0
        Degree of the background: an offset, a slope or a curve.
    amplitude_range : float, default=None
        Width of the amplitude's prior, in the data's units; 1e20 gives the published
        values. By default it is the largest amplitude that the window's variance
        could hold, and the result is free of units.

    Returns
    -------
    log_bayes : ndarray of shape (...)
        High means alike. NaN where too few samples remain to fit.

    Notes
    -----
    With :math:`r` the correlation of the window :math:`y` and the template :math:`x`
    once :math:`k` background terms are fitted, :math:`\nu = N - k - 1`, and :math:`T`
    Student's distribution function [1]_:

    .. math::
        \ln BF = \ln B(\tfrac12, \tfrac\nu2) - \tfrac\nu2 \ln(1 - r^2)
        + \ln T_\nu\left(r \sqrt{\nu / (1 - r^2)}\right)
        + \left[\tfrac12 \ln\frac{\operatorname{var} y}{\operatorname{var} x}
        - \ln \text{range}\right]

    The bracket is there only with `amplitude_range`. :math:`1 - r^2` is rounded up
    to :math:`2^{-66}`, so that a perfect match is finite. With `noise`, the fit, the
    correlation and the variances are weighted by ``1 / noise**2``.

    References
    ----------
    .. [1] Bayesian Inference-based Template Search (BITS), arXiv:2109.12462.

    Examples
    --------
    >>> from skshape import log_bayes_factor
    >>> log_bayes_factor([[0, 1, 3, 1, 0], [3, 1, 0, 2, 0]], [0, 1, 2, 1, 0]).round(2)
    array([ 5.02, -0.67])
    """
    template, given = as_template(template), as_array(windows, "windows")
    windows = as_windows(given, template.shape, "windows")
    noise = _noise_of(given, noise)
    beside = [] if noise is None else [noise.reshape(windows.shape)]
    scorer = get_scorer(template, windows.dtype, sign, background, amplitude_range)
    function = scorer.score_windows
    return map_batches(function, windows, template.ndim, (), None, beside=beside)[()]


def _noise_of(data: NDArray, noise: ArrayLike | None) -> NDArray | None:
    """`noise` in the shape of `data`, and lazy only if that is."""
    noise = check_noise(noise, data.shape, allow_zero=False)
    return noise if is_lazy(data) else computed(noise)


def log_evidence_flat(windows: ArrayLike, *, ndim: int = 1) -> NDArray:
    r"""Log of the evidence that each window is an offset plus noise.

    Parameters
    ----------
    windows : array-like
        The last `ndim` axes are one window. Missing samples are left out.
    ndim : int, default=1
        Number of axes of a window.

    Returns
    -------
    log_evidence : ndarray
        :math:`\ln\Gamma(\frac{N-1}2) - \frac{N-1}2 \ln(\pi \operatorname{var} y)
        - \frac N2 \ln N`. It is +inf for a constant window, and NaN for one with
        fewer than two samples.

    Examples
    --------
    >>> from skshape import log_evidence_flat
    >>> print(log_evidence_flat([0, 1, 3, 1, 0]).round(2))
    -6.68
    """
    windows = as_array(windows, "windows")
    check_choice(ndim, range(1, max(windows.ndim, 1) + 1), "ndim")
    if windows.ndim == 0 or 0 in windows.shape[-ndim:]:
        raise ValueError(f"windows are empty: their shape is {windows.shape}.")
    model = WindowModel(np.zeros(windows.shape[-ndim:]), 0, windows.dtype)
    return map_batches(partial(_evidence_flat, model), windows, ndim, (), None)[()]


def log_evidence_shape(
    windows: ArrayLike, template: ArrayLike, *, amplitude_range: float | None = 1e20
) -> NDArray:
    """Log of the evidence that each window holds the template.

    Parameters
    ----------
    windows : array-like of shape ``(..., *template.shape)``
        Axes before the template's are a batch. Missing samples are left out.
    template : array-like
        The shape to look for.
    amplitude_range : float or None, default=1e20
        Width of the amplitude's prior, as published.

    Returns
    -------
    log_evidence : ndarray of shape (...)
        The sum of `log_evidence_flat` and `log_bayes_factor`.

    Examples
    --------
    >>> from skshape import log_evidence_shape
    >>> y, template = [0, 1, 3, 1, 0], [0, 1, 2, 1, 0]
    >>> print(log_evidence_shape(y, template, amplitude_range=10).round(2))
    -3.58
    """
    template = as_template(template)
    windows = as_windows(windows, template.shape, "windows")
    factor = log_bayes_factor(windows, template, amplitude_range=amplitude_range)
    return log_evidence_flat(windows, ndim=template.ndim) + factor


def _evidence_flat(model: WindowModel, batch: NDArray, work: Workspace) -> NDArray:
    windows = as_floats(batch, len(model.shape), work)
    fit = model.fit_each(windows)
    count = np.isfinite(windows).reshape(len(windows), -1).sum(axis=1)
    n = np.where(count > 1, count, np.nan)
    with np.errstate(divide="ignore"):
        log_variance = 2 * np.log(fit.across) - np.log(n)
    half = (n - 1) / 2
    return gammaln(half) - half * (math.log(math.pi) + log_variance) - n / 2 * np.log(n)


def scan(
    data: ArrayLike,
    template: ArrayLike,
    *,
    noise: ArrayLike | None = None,
    sign: str = "positive",
    background: int = 0,
    amplitude_range: float | None = None,
    n_jobs: int | None = None,
) -> NDArray:
    """`log_bayes_factor` of the window centred on every sample.

    Each score depends only on its own window: a spike, a gap or an offset elsewhere
    does not change it.

    Parameters
    ----------
    data : array-like
        A signal, image or volume; axes before the template's are a batch. Missing
        samples and those beyond the edge are left out. A Dask array gives a lazy
        Dask array.
    template : array-like
        The shape to look for, centred on index ``width // 2``.
    noise : float or array-like, default=None
        Each sample's standard deviation, above 0; it broadcasts to `data`. Only
        its ratios count, as the level is integrated out. inf or NaN leaves a sample
        out.
    sign : {"positive", "negative", "both"}, default="positive"
        The sign of the amplitude.
    background : {0, 1, 2}, default=0
        Degree of the background in each window: an offset, a slope or a curve.
    amplitude_range : float, default=None
        Width of the amplitude's prior; see `log_bayes_factor`.
    n_jobs : int, default=None
        Number of threads; None means 1, and -1 one per core.

    Returns
    -------
    log_bayes : ndarray of the shape of `data`
        NaN only where too few samples remain to fit. Noise often scores above 0;
        to decide what is there, use `detect`.

    Examples
    --------
    >>> from skshape import scan
    >>> scan([0, 1, 3, 1, 0, 2, 0, 1], [0, 1, 2, 1, 0])[2:6].round(2)
    array([ 5.02, -0.43, -0.67,  0.19])

    A wild sample with a wide error bar does little harm:

    >>> data, noise = [0, 1, 3, 1, 9], [1, 1, 1, 1, 100]
    >>> print(scan(data, [0, 1, 2, 1, 0], noise=noise)[2].round(2))
    4.82
    """
    template, data = as_template(template), as_array(data, "data")
    shape = data.shape[-template.ndim :]
    check_known_lengths(shape, "data")
    if data.ndim < template.ndim or np.any(np.greater(template.shape, shape)):
        raise ValueError(
            f"template has shape {template.shape}, which does not fit in the last axes "
            f"of data, of shape {data.shape}. Use a smaller template; for a signal in "
            "a column, pass data.ravel()."
        )
    scorer = get_scorer(template, data.dtype, sign, background, amplitude_range)
    return scorer.scan(data, _noise_of(data, noise), n_jobs=n_jobs)


class BayesTemplateTransformer(SampleTransformer):
    """Features from the log Bayes factor of a template in each sample.

    Parameters
    ----------
    sigma : float or sequence of float, default=None
        Width of the template in samples, or one per axis. None is the square root of
        `width` for signals, as published, and 1.4 for images and volumes.
    width : int or sequence of int, default=None
        Size of the window. None reaches 4 sigma to either side, within the sample;
        it is the whole signal if `sigma` is None too, and an array's own shape.
    template : str, callable or array-like, default="gaussian"
        A name from `skshape.templates`; a function of shape and sigma; an array, of
        which the central `width` is used; or ``"learned"``, from the positive
        examples in `fit`.
    features : sequence of str, default=("center", "max")
        ``"center"`` is ln BF of the centred window and ``"max"`` that of the best
        window inside the sample. ``"offset"`` is that window's distance from the
        centre and ``"amplitude"`` the one fitted there. ``"map"`` is ln BF at every
        position. A window with too few samples scores as a constant one.
    sign : {"positive", "negative", "both"}, default="positive"
        The sign of the amplitude.
    background : {0, 1, 2}, default=0
        Degree of the background in each window: an offset, a slope or a curve.
    amplitude_range : float, default=None
        Width of the amplitude's prior; see `log_bayes_factor`.
    sample_shape : tuple of int, default=None
        Shape of one sample, channels included, if X has flat rows. Without it rows
        of 441 are 21x21, other odd squares from 49 up raise, and the rest are signals.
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
        The template in use; its shape is the window's.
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
    >>> from skshape import BayesTemplateTransformer
    >>> X = [[0, 1, 3, 1, 0, 2, 0, 1]]
    >>> bayes = BayesTemplateTransformer(template=[0, 1, 2, 1, 0])
    >>> bayes.fit_transform(X).round(2)
    array([[-0.67,  5.02]])
    """

    _prefers_signals = True

    def __init__(
        self,
        sigma: Sigma | None = None,
        width: Width | None = None,
        *,
        template: TemplateLike = "gaussian",
        features: Sequence[str] = ("center", "max"),
        sign: str = "positive",
        background: int = 0,
        amplitude_range: float | None = None,
        sample_shape: Width | None = None,
        channel_axis: int | None = None,
        pos_label: object = None,
        n_jobs: int | None = None,
    ) -> None:
        self.sigma = sigma
        self.width = width
        self.template = template
        self.features = features
        self.sign = sign
        self.background = background
        self.amplitude_range = amplitude_range
        self.sample_shape = sample_shape
        self.channel_axis = channel_axis
        self.pos_label = pos_label
        self.n_jobs = n_jobs

    def _fit_template(
        self, template: Template, samples: NDArray, y: ArrayLike | None
    ) -> NDArray:
        features = self._features()
        if not features or len(set(features)) < len(features):
            raise ValueError(f"features must not be empty or repeat; got {features}.")
        for feature in features:
            check_choice(feature, _FEATURE_NAMES, "Each of features")

        shape = samples.shape[2:]
        sigma = 1.4 if self.sigma is None and len(shape) > 1 else self.sigma
        window = shape
        if sigma is not None:
            reach = default_width(check_sigma(sigma, len(shape)))
            window = tuple(map(min, reach, shape))
        if self.width is not None:
            window = self._window(self.width, samples)
        elif template.shape:
            window = template.shape
        sigma = math.sqrt(window[0]) if sigma is None else sigma

        array = self._learn(template, samples, y, window).draw(window, sigma)
        if array.size <= len(self._scorer(array, samples.dtype).model.terms) + 1:
            warnings.warn(
                f"A window of {array.size} samples is fitted exactly, so all scores "
                "will be 0. Use longer samples, a larger width or a lower background.",
                stacklevel=3,
            )
        return array

    def _features(self) -> tuple[str, ...]:
        return (
            (self.features,) if isinstance(self.features, str) else tuple(self.features)
        )

    def _scorer(self, template: NDArray, dtype: np.dtype) -> Scorer:
        options = self.sign, self.background, self.amplitude_range
        return get_scorer(template, dtype, *options)

    def _channel_names(self) -> list[str]:
        n_channels = (
            self.sample_shape_[self.channel_axis_ - 1] if self.channel_axis_ else 1
        )
        positions = range(self.n_features_in_ // n_channels)
        names = []
        for feature in self._features():
            name = _FEATURE_NAMES[feature]
            names += [f"{name}_{i}" for i in positions] if feature == "map" else [name]
        return names

    def _batch_function(self, dtype: np.dtype) -> BatchFunction:
        return partial(_features, self._scorer(self.template_, dtype), self._features())


def _features(
    scorer: Scorer, features: tuple[str, ...], batch: NDArray, work: Workspace
) -> NDArray:
    window = scorer.model.shape
    shape = batch.shape[-len(window) :]
    columns: dict[str, NDArray] = {}
    if not set(features).isdisjoint(_OF_BEST_WINDOW):
        rows = scorer.best_windows(batch, work)
        columns.update(zip((*_OF_BEST_WINDOW, "center"), rows, strict=True))
    elif "center" in features:
        columns["center"] = scorer.score_windows(batch[central(shape, window)], work)
    if "map" in features:
        columns["map"] = scorer.scan(batch).reshape(-1, math.prod(shape))
    table = np.column_stack([columns[feature] for feature in features])
    return np.where(np.isnan(table), scorer.flat_score, table)
