"""Classifying whole signals by the shapes that they hold."""

from __future__ import annotations

import warnings
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, softmax
from sklearn.base import ClassifierMixin, OneToOneFeatureMixin, TransformerMixin
from sklearn.linear_model import Ridge, RidgeCV
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import Tags, check_random_state, check_scalar
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from skshape._base import VersionedEstimator
from skshape._execution import lazy
from skshape._execution.threads import run
from skshape._signals.bank import Bank
from skshape._signals.batch import Batch, usual_spreads
from skshape._signals.matching import EXCESS, SUMMARIES
from skshape._validation.data import computed, is_lazy
from skshape._validation.layout import as_batch

_MOST_SOURCES = 2000
"""Signals from which templates are cut. More would add no variety."""

_BATCH_SIZE, _MOST_IN_BATCH = 2**18, 64
"""Samples that a thread takes at a time, and the most signals."""

_ALPHAS = np.logspace(-1, 5, 13)
"""The penalties of ridge regression among which leaving one out chooses."""

_MOST_LEFT_OUT = 2000
"""Samples from which it chooses: its time grows with their cube, and a larger number
hardly changes the best penalty."""

_FARTHEST = 3.0
"""Standard deviations at which a feature is clipped. One that was nearly constant in
training would else decide alone."""

_MOST_SHARPNESS = 50.0
"""Of the softmax. The scores are about -1 and 1, so that is far more than any needs."""


class TemplateBank(TransformerMixin, VersionedEstimator):
    """How each of many short templates, cut from the training signals, matches.

    A template is `width` samples of one channel or of its differences, at a stride from
    1 to the signals' whole length. It slides along each signal, and gives six features.
    Of its best match they are the ``log_bayes`` of `scan`, the ``place`` from 0 to 1
    and the ``amplitude``. Of all windows they are the ``share_alike`` and the
    ``share_large``, whose correlation and amplitude pass the template's bars, and the
    root of the mean ``excess`` over the second bar. Amplitudes count `units_`.

    Parameters
    ----------
    n_templates : int, default=2000
        Number of templates.
    width : int, default=9
        Number of samples in each; fewer if the signals are shorter.
    channel_axis : int, default=None
        The axis of X that holds channels, if X has three.
    random_state : int or RandomState, default=None
        Seed of the draw.
    n_jobs : int, default=None
        Number of threads; None means 1, and -1 one per core.

    Attributes
    ----------
    templates_ : ndarray of shape (n_templates, width)
        Each of mean 0 and norm 1.
    strides_, channels_, are_differenced_ : ndarray of shape (n_templates,)
        The samples between each one's taps, its channel, and whether it is matched to
        the differences.
    bars_ : ndarray of shape (n_templates, 2)
        Those of the correlation, and of the amplitude.
    units_ : ndarray of shape (n_channels,)
        The usual range of each channel's signals.
    signal_shape_ : tuple of int
        That of one sample of X.
    n_features_in_ : int
        The number of values in it.
    feature_names_in_ : ndarray of str objects
        The columns of X, if it had names.

    Examples
    --------
    >>> import numpy as np
    >>> from skshape import TemplateBank
    >>> X = np.random.default_rng(0).normal(size=(20, 100))
    >>> TemplateBank(50, random_state=0).fit_transform(X).shape
    (20, 300)
    """

    def __init__(
        self,
        n_templates: int = 2000,
        *,
        width: int = 9,
        channel_axis: int | None = None,
        random_state: int | np.random.RandomState | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_templates = n_templates
        self.width = width
        self.channel_axis = channel_axis
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Cut the templates.

        Parameters
        ----------
        X : array-like of shape (n_signals, n_points), or with an axis of channels
            Pad shorter signals with NaN. Gaps within one are bridged by straight lines.
        y : None
            Ignored.

        Returns
        -------
        self : object
            The fitted transformer.
        """
        check_scalar(self.n_templates, "n_templates", Integral, min_val=1)
        check_scalar(self.width, "width", Integral, min_val=3)
        validate_data(self, X, skip_check_array=True, ensure_2d=False)
        given, rng = as_batch(X, least=1), check_random_state(self.random_state)
        if 0 in given.shape:
            raise ValueError(
                f"X has 0 feature(s) (shape={given.shape}) while a minimum of 1 is "
                "required."
            )
        rows = np.sort(rng.permutation(len(given))[:_MOST_SOURCES])
        signals = computed(self._with_channels(given)[rows])
        self.units_ = usual_spreads(signals)
        batch = Batch.make(signals, self.units_)
        (
            self.templates_,
            self.strides_,
            self.channels_,
            self.are_differenced_,
            self.bars_,
        ) = Bank.draw(batch, self.n_templates, self.width, rng)
        self.signal_shape_ = given.shape[1:]
        self.n_features_in_ = int(np.prod(self.signal_shape_))
        return self

    def transform(self, X: ArrayLike) -> NDArray:
        """Match every template to each signal.

        Parameters
        ----------
        X : array-like of shape (n_signals, ...)
            Signals of the shape seen in `fit`. A Dask array gives a lazy one.

        Returns
        -------
        features : float32 ndarray of shape (n_signals, 6 * n_templates)
            The first feature of all the templates, then the next. A template that is
            longer than a signal matches it as it would a flat one.
        """
        check_is_fitted(self)
        validate_data(self, X, reset=False, skip_check_array=True, ensure_2d=False)
        given = as_batch(X, least=0)
        if given.shape[1:] != self.signal_shape_:
            raise ValueError(
                f"X has {np.prod(given.shape[1:])} features, but TemplateBank is "
                f"expecting {self.n_features_in_} features as input, in signals of "
                f"shape {self.signal_shape_}. Cut them to that, or pad them with NaN."
            )
        signals, shape = self._with_channels(given), (len(SUMMARIES) * len(self.bars_),)
        if is_lazy(signals):
            return lazy.map_samples(self._features, signals, 2, shape, np.float32)
        out = np.empty((len(signals), *shape), np.float32)
        size = min(_BATCH_SIZE // self.n_features_in_ + 1, _MOST_IN_BATCH)

        def work(start: int, _workspace: object) -> None:
            out[start : start + size] = self._features(signals[start : start + size])

        run(work, range(0, len(signals), size), self.n_jobs)
        _warn_of_empty(signals)
        return out

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> NDArray:
        """Names of the columns that `transform` returns.

        Parameters
        ----------
        input_features : array-like of str, default=None
            Only checked against the names seen in `fit`.

        Returns
        -------
        names : ndarray of str objects
            A feature and the number of a template, as in ``log_bayes_17``.
        """
        OneToOneFeatureMixin.get_feature_names_out(self, input_features)
        numbers = range(len(self.templates_))
        return np.array([f"{name}_{k}" for name in SUMMARIES for k in numbers], object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.three_d_array = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags

    def _with_channels(self, X: NDArray) -> NDArray:
        """As (signals, channels, samples)."""
        if X.ndim == 2 and self.channel_axis is None:
            return X[:, None]
        if X.ndim == 3 and self.channel_axis in (1, -2, 2, -1):
            return X if self.channel_axis in (1, -2) else X.swapaxes(1, 2)
        raise ValueError(
            f"X has shape {X.shape}, and channel_axis is {self.channel_axis}. Give a "
            "signal in each row, or three axes and that of the channels, 1 or 2."
        )

    def _features(self, signals: NDArray) -> NDArray:
        names = "templates_", "strides_", "channels_", "are_differenced_", "bars_"
        bank = Bank(*(getattr(self, name) for name in names))
        summaries = bank.summarize(Batch.make(signals, self.units_))
        summaries[:, EXCESS] = np.sqrt(summaries[:, EXCESS])
        return summaries.reshape(len(signals), -1)


def _warn_of_empty(signals: NDArray) -> None:
    """Name those that have no value. Only one that starts with a gap can be such."""

    def lack_all(values: NDArray) -> Any:
        return ~np.ma.filled(np.isfinite(values), False).any(axis=(1, 2))

    suspects = np.flatnonzero(lack_all(signals[..., :1]))
    empty = suspects[lack_all(signals[suspects])]
    if len(empty):
        warnings.warn(
            f"{len(empty)} signal(s) have no value, the first in row {empty[0]}. They "
            "get the features of a flat line, so leave out any verdict on them.",
            stacklevel=3,
        )


class RidgeSoftmax(ClassifierMixin, VersionedEstimator):
    """Ridge regression on each class, whose scores a softmax makes probabilities.

    Leaving one out sets both the penalty and the softmax's sharpness, on up to 2,000
    samples. It is the last step of `make_signal_classifier`, and takes scaled features.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels.
    coef_ : ndarray of shape (n_classes, n_features)
        The weights in each class's log odds.
    intercept_ : ndarray of shape (n_classes,)
        Their constants.
    alpha_ : float
        The penalty.
    """

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Fit it to features and their labels."""
        features, labels = validate_data(self, X, y, dtype=[np.float64, np.float32])
        check_classification_targets(labels)
        self.classes_, numbers = np.unique(labels, return_inverse=True)
        count = len(self.classes_)
        if count < 2:
            raise ValueError("y has one class, and a classifier needs two or more.")
        is_own = numbers[:, None] == np.arange(count)
        features = np.clip(features, -_FARTHEST, _FARTHEST, dtype=float)
        signs = np.where(is_own, 1.0, -1.0)
        some = np.random.RandomState(0).permutation(len(labels))[:_MOST_LEFT_OUT]
        ridge = RidgeCV(
            _ALPHAS, scoring="neg_mean_squared_error", store_cv_results=True
        ).fit(features[some], signs[some])
        self.alpha_ = ridge.alpha_
        held_out = ridge.cv_results_[..., _ALPHAS.searchsorted(self.alpha_)]
        if len(some) < len(labels):
            ridge = Ridge(self.alpha_, copy_X=False).fit(features, signs)

        # By Laplace's rule of succession, so that few samples leave it unsure.
        targets = np.where(is_own[some], len(some) + 1, 1) / (len(some) + count)
        sharpness = minimize_scalar(
            lambda factor: -np.sum(targets * log_softmax(factor * held_out, axis=1)),
            bounds=(1 / _MOST_SHARPNESS, _MOST_SHARPNESS),
        ).x
        self.coef_ = sharpness * ridge.coef_
        self.intercept_ = sharpness * ridge.intercept_
        return self

    def predict_proba(self, X: ArrayLike) -> NDArray:
        """The probability of each class."""
        check_is_fitted(self)
        features = validate_data(self, X, reset=False).clip(-_FARTHEST, _FARTHEST)
        return softmax(
            features @ self.coef_.T.astype(np.result_type(features, np.float32))
            + self.intercept_,
            axis=1,
        )

    def predict(self, X: ArrayLike) -> NDArray:
        """The likeliest class."""
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]


def make_signal_classifier(
    *,
    channel_axis: int | None = None,
    random_state: int | np.random.RandomState | None = None,
    n_jobs: int | None = None,
) -> Pipeline:
    """A Pipeline that tells signals of any number of classes apart, with no tuning.

    Parameters
    ----------
    channel_axis : int, default=None
        The axis of X that holds channels, if X has three.
    random_state : int or RandomState, default=None
        Seed of the templates.
    n_jobs : int, default=None
        Number of threads for the features.

    Returns
    -------
    pipeline : sklearn.pipeline.Pipeline
        With the steps ``"bank"``, ``"scale"`` and ``"classifier"``. It gives
        probabilities, and `plot.TemplateDisplay` shows its reasons.

    Examples
    --------
    >>> import numpy as np
    >>> from skshape import make_signal_classifier
    >>> from skshape.templates import gaussian, ricker
    >>> y = np.arange(60) % 2
    >>> shapes = np.array([gaussian(80, 4), ricker(80, 4)])
    >>> X = np.random.default_rng(0).normal(8 * shapes[y])
    >>> make_signal_classifier(random_state=0).fit(X[:30], y[:30]).score(X[30:], y[30:])
    1.0
    """
    bank = TemplateBank(
        channel_axis=channel_axis, random_state=random_state, n_jobs=n_jobs
    )
    steps = {"bank": bank, "scale": StandardScaler(), "classifier": RidgeSoftmax()}
    return Pipeline(list(steps.items()))
