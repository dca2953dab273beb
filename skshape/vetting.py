"""Telling real sources from artefacts: a bank of features, and a classifier on it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from skshape._base import SampleTransformer, VersionedEstimator
from skshape._execution.tiles import BatchFunction
from skshape._execution.workspace import Workspace
from skshape._stamps import trees
from skshape._stamps.features import TIE, FeatureBank
from skshape._validation.parameters import (
    Sigma,
    Width,
    check_scales,
    check_sigma,
    default_width,
)
from skshape._validation.template import Template, TemplateLike

# The central part of a stamp reaches this many sigmas of the largest scale.
_REACH = 3.5
_FLOATS = (np.float64, np.float32)

# The columns of models in format 1, which did not store their names.
_FORMAT_1_AT_SCALE = (
    "log_bayes_center log_bayes_all kl snr size shift elongation misfit"
)
_FORMAT_1_REST = (
    "ring_0 ring_1 ring_2 ring_3 ring_4 ring_5 ring_6 highest_center lowest_center "
    "highest_all lowest_all texture_1 texture_3 excess flat missing"
)


class ShapeFeatures(SampleTransformer):
    """A bank of unit-free, finite features of a stamp's centre and its surroundings.

    The manual's page on vetting lists them. The template is compared with the central
    part: 3.5 sigma of the largest scale to either side, which is 21x21 by default.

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
        The template at scale 1, in the shape of the central part.
    templates_ : ndarray of shape ``(len(scales), *template_.shape)``
        The template at each scale.
    columns_ : list of str
        Names of one channel's features. A stored model keeps to these.
    sample_shape_ : tuple of int
        Shape of one sample, channels included.
    channel_axis_ : int or None
        Axis of the channels once X has that shape.
    n_features_in_ : int
        Number of values in one sample, or of a table's columns of stamps.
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
        self._always_float64, self._tie = False, TIE
        bank = self._bank(shape, samples.dtype)
        self.columns_ = list(bank(np.zeros((1, *shape)), Workspace()))
        return template.draw_scaled(window, self.sigma, 1)

    @property
    def _batch_divisor(self) -> float:
        """Only the centres are copied, so large stamps can have larger batches."""
        return max(2 * self.template_.size / math.prod(self._stamp_shape()), 1 / 3)

    def _stamp_shape(self) -> tuple[int, ...]:
        axes = enumerate(self.sample_shape_, 1)
        return tuple(n for axis, n in axes if axis != self.channel_axis_)

    def _migrate(self, version: int) -> None:
        if version < 4 and hasattr(self, "templates_"):
            self._tie = 0.0
        if version < 2 and hasattr(self, "templates_"):
            self._always_float64 = True
            self.columns_ = [
                *(
                    f"{name}_x{scale:g}"
                    for scale in check_scales(self.scales)
                    for name in _FORMAT_1_AT_SCALE.split()
                ),
                *_FORMAT_1_REST.split(),
            ]

    def _bank(self, shape: tuple[int, ...], dtype: np.dtype) -> FeatureBank:
        is_single = dtype.type is np.float32 and not self._always_float64
        templates = self.templates_.tobytes(), self.templates_.shape
        sigma, scales = check_sigma(self.sigma, len(shape)), check_scales(self.scales)
        return _make_bank(
            *templates, sigma, scales, shape, np.float32 if is_single else np.float64
        )

    def _channel_names(self) -> list[str]:
        return self.columns_

    def _batch_function(self, dtype: np.dtype) -> BatchFunction:
        bank = self._bank(self._stamp_shape(), dtype)

        def features(batch: NDArray, work: Workspace) -> NDArray:
            columns = bank(batch, work, self._tie)
            return np.array([columns[name] for name in self.columns_]).T

        return features


# Setting up costs as much as the features of a hundred stamps.
@lru_cache(maxsize=8)
def _make_bank(
    templates: bytes,
    templates_shape: tuple[int, ...],
    sigma: tuple[float, ...],
    scales: tuple[float, ...],
    shape: tuple[int, ...],
    dtype: type,
) -> FeatureBank:
    arrays = np.frombuffer(templates).reshape(templates_shape)
    return FeatureBank(arrays, np.array(sigma), np.array(scales), shape, dtype)


class NetworkAndTrees(ClassifierMixin, VersionedEstimator):
    """The default last step of `make_stamp_classifier`: the mean of two classifiers.

    A small network does best where the classes part smoothly and labels are few, and
    boosted trees where a few sharp rules decide. The features must be standardized.

    Parameters
    ----------
    alpha : float, default=1.0
        The network's weight decay.
    random_state : int or RandomState, default=None
        Seed of both.

    Attributes
    ----------
    classes_ : ndarray
        The labels, in order.
    network_ : sklearn.neural_network.MLPClassifier
        A perceptron with one hidden layer.
    trees_ : dict of ndarray
        The trees of a `sklearn.ensemble.HistGradientBoostingClassifier`.
    n_features_in_ : int
        Number of features.
    feature_names_in_ : ndarray of str
        Their names, if X had them.
    """

    def __init__(
        self,
        *,
        alpha: float = 1.0,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.alpha = alpha
        self.random_state = random_state

    def fit(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Fit both to features and labels; weights need scikit-learn 1.7."""
        features, labels = validate_data(self, X, y, dtype=_FLOATS)
        check_classification_targets(labels)
        classes, codes = np.unique(labels, return_inverse=True)
        if len(classes) < 2:
            raise ValueError(
                f"y has only one class, {classes.tolist()[0]!r}; both real and bogus "
                "stamps are needed. With artefacts alone, make the real ones with "
                "skshape.datasets.inject_sources."
            )
        seed = check_random_state(self.random_state).randint(2**31 - 1)
        weights = {} if sample_weight is None else {"sample_weight": sample_weight}
        self.network_ = MLPClassifier(
            (64,),
            alpha=self.alpha,
            learning_rate_init=0.003,
            tol=1e-3,
            max_iter=1000,
            random_state=seed,
        ).fit(features, codes, **weights)
        self.trees_ = trees.grow(features, codes, sample_weight, seed)
        self.classes_ = classes
        return self

    def predict_proba(self, X: ArrayLike) -> NDArray:
        """The probability of each class, of shape (n_samples, n_classes)."""
        check_is_fitted(self)
        features = validate_data(self, X, reset=False, dtype=_FLOATS, order="C")
        of_trees = trees.probabilities(self.trees_, features)
        total = of_trees + self.network_.predict_proba(features)
        return total / total.sum(axis=1, keepdims=True)

    def predict_log_proba(self, X: ArrayLike) -> NDArray:
        """The logarithm of `predict_proba`."""
        return np.log(self.predict_proba(X))

    def predict(self, X: ArrayLike) -> NDArray:
        """The likeliest class of each sample."""
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]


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
        The last step, which is cloned. The default averages a small network and
        boosted trees; ``LogisticRegression()`` gives a model whose coefficients can
        be read beside the features' names.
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
    classifier = NetworkAndTrees() if estimator is None else clone(estimator)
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
