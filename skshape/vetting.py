"""Telling real sources from artefacts: a bank of features, and a classifier on it."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, clone
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from skshape._base import SampleTransformer
from skshape._execution.tiles import BatchFunction
from skshape._stamps.features import FeatureBank
from skshape._validation.parameters import (
    Sigma,
    Width,
    check_scales,
    check_sigma,
    default_width,
)
from skshape._validation.template import Template, TemplateLike

# The part of a stamp that is read reaches this many sigmas of the largest scale.
_REACH = 3.5


class ShapeFeatures(SampleTransformer):
    """A bank of unit-free, finite features that describe what is at a stamp's centre.

    The manual's page on vetting lists them. Only the central part of a stamp is read:
    3.5 sigma of the largest scale to either side, which is 21x21 by default.

    Parameters
    ----------
    sigma : float or sequence of float, default=1.4
        Rough width of a real source in samples, or one per axis.
    scales : sequence of float, default=(0.5, 1, 2)
        Multiples of `sigma` at which the template is tried.
    template : str, callable or array-like, default="gaussian"
        A name from `skshape.templates`; a function of shape and sigma; an array,
        stretched to each scale; or ``"learned"``, from the positive examples in `fit`.
    sample_shape : tuple of int, default=None
        Shape of one sample, channels included, if X has flat rows. Without it rows
        of 441 are 21x21, other squares from 49 up raise, and the rest are signals.
    channel_axis : int, default=None
        An axis of X whose entries are described one by one.
    pos_label : object, default=None
        The label to learn a template from. Not needed for labels 0 and 1, -1 and 1,
        or booleans.
    n_jobs : int, default=None
        Number of threads; None means 1, and -1 one per core.

    Attributes
    ----------
    template_ : ndarray
        The template at scale 1, in the shape of the part that is read.
    templates_ : ndarray of shape ``(len(scales), *template_.shape)``
        The template at each scale.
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
    >>> from skshape import ShapeFeatures
    >>> from skshape.datasets import make_stamps
    >>> X, y = make_stamps(10, random_state=0)
    >>> features = ShapeFeatures(scales=[1]).fit(X)
    >>> list(features.get_feature_names_out()[:3])
    ['log_bayes_center_x1', 'log_bayes_all_x1', 'kl_x1']
    """

    _reads_center_only = True
    _batch_divisor = 8

    def __init__(
        self,
        sigma: Sigma = 1.4,
        *,
        scales: Sequence[float] = (0.5, 1, 2),
        template: TemplateLike = "gaussian",
        sample_shape: Width | None = None,
        channel_axis: int | None = None,
        pos_label: object = None,
        n_jobs: int | None = None,
    ) -> None:
        self.sigma = sigma
        self.scales = scales
        self.template = template
        self.sample_shape = sample_shape
        self.channel_axis = channel_axis
        self.pos_label = pos_label
        self.n_jobs = n_jobs

    def _fit_template(
        self, template: Template, samples: NDArray, y: ArrayLike | None
    ) -> NDArray:
        shape = samples.shape[2:]
        sigma, scales = check_sigma(self.sigma, len(shape)), check_scales(self.scales)
        reach = default_width([s * max(scales) for s in sigma], _REACH)
        window = tuple(map(min, map(max, reach, template.shape or reach), shape))
        template = self._learn(template, samples, y, window)
        self.templates_ = np.array(
            [template.draw_scaled(window, self.sigma, scale) for scale in scales]
        )
        return template.draw_scaled(window, self.sigma, 1)

    def _bank(self) -> FeatureBank:
        sigma = check_sigma(self.sigma, self.template_.ndim)
        templates = self.templates_.tobytes(), self.templates_.shape
        return _make_bank(*templates, sigma, check_scales(self.scales))

    def _channel_names(self) -> list[str]:
        return self._bank().names

    def _batch_function(self, dtype: np.dtype) -> BatchFunction:
        return self._bank()


# Setting up costs as much as the features of a hundred stamps.
@lru_cache(maxsize=8)
def _make_bank(
    templates: bytes,
    shape: tuple[int, ...],
    sigma: tuple[float, ...],
    scales: tuple[float, ...],
) -> FeatureBank:
    return FeatureBank(
        np.frombuffer(templates).reshape(shape), np.array(sigma), np.array(scales)
    )


def make_stamp_classifier(
    sigma: Sigma = 1.4,
    *,
    estimator: BaseEstimator | None = None,
    sample_shape: Width | None = None,
    channel_axis: int | None = None,
    n_jobs: int | None = None,
    random_state: int | np.random.RandomState | None = None,
) -> Pipeline:
    """A Pipeline that tells real sources from artefacts, with no tuning.

    Parameters
    ----------
    sigma : float or sequence of float, default=1.4
        Rough width of a real source in samples, or one per axis.
    estimator : classifier, default=None
        The last step, which is cloned. The default is a perceptron with one hidden
        layer and strong weight decay; ``LogisticRegression()`` gives a model whose
        coefficients can be read beside the features' names.
    sample_shape : tuple of int, default=None
        Shape of one sample, channels included, if X has flat rows.
    channel_axis : int, default=None
        The axis of X that holds channels, such as science, reference and difference.
    n_jobs : int, default=None
        Number of threads for the features.
    random_state : int or RandomState, default=None
        Seed of the classifier, if it takes one.

    Returns
    -------
    pipeline : sklearn.pipeline.Pipeline
        With the steps ``"features"``, ``"clip"``, ``"scale"`` and ``"classifier"``.
        Features are clipped to their range in training, so that a source brighter
        than any seen is judged like the brightest.

    Examples
    --------
    >>> from skshape import make_stamp_classifier
    >>> from skshape.datasets import make_stamps
    >>> X, y = make_stamps(600, random_state=0)
    >>> model = make_stamp_classifier(random_state=0).fit(X[:400], y[:400])
    >>> model.score(X[400:], y[400:]) > 0.95
    True
    """
    if estimator is None:
        estimator = MLPClassifier(
            (64,), alpha=1.0, learning_rate_init=0.003, tol=1e-3, max_iter=1000
        )
    classifier = clone(estimator)
    if random_state is not None and "random_state" in classifier.get_params():
        classifier.set_params(random_state=random_state)
    features = ShapeFeatures(
        sigma, sample_shape=sample_shape, channel_axis=channel_axis, n_jobs=n_jobs
    )
    return Pipeline(
        [
            ("features", features),
            ("clip", MinMaxScaler(clip=True)),
            ("scale", StandardScaler()),
            ("classifier", classifier),
        ]
    )
