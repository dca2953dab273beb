"""What the estimators have in common: their stored state, and how they read X."""

import copy
from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from skshape._execution import lazy
from skshape._execution.tiles import BatchFunction, map_batches
from skshape._validation.data import central, is_lazy, result_dtype
from skshape._validation.examples import common_shape, positive_examples
from skshape._validation.layout import arrange, as_batch, read_layout, stamp_columns
from skshape._validation.parameters import Width, check_width
from skshape._validation.template import Template, TemplateLike, check_template

# Raise this when fitted state changes its meaning, and migrate in `_migrate`.
FORMAT_VERSION = 4


class VersionedEstimator(BaseEstimator):
    """An estimator whose stored state says which format it is in."""

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "_format_version": FORMAT_VERSION}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dict(state)
        version = state.pop("_format_version")
        if version > FORMAT_VERSION:
            raise ValueError(
                f"This {type(self).__name__} was stored in format version {version} by "
                f"a newer skshape; this one reads up to version {FORMAT_VERSION}. "
                "Upgrade skshape to load it."
            )
        super().__setstate__(state)
        if version < FORMAT_VERSION:
            self._migrate(version)

    def _migrate(self, version: int) -> None:
        """Bring attributes that were stored in an earlier format up to this one."""


class SampleTransformer(TransformerMixin, VersionedEstimator, ABC):
    """A transformer that scores each channel of each sample on its own."""

    template: TemplateLike
    sample_shape: Width | None
    channel_axis: int | None
    pos_label: object
    n_jobs: int | None

    _prefers_signals = False  # rows of an even square's length are signals
    _reads_center_only = False  # batches are cropped to the template's shape

    @property
    def _batch_divisor(self) -> float:
        """Makes batches smaller, where they need many copies."""
        return 1

    @abstractmethod
    def _fit_template(
        self, template: Template, samples: NDArray, y: ArrayLike | None
    ) -> NDArray:
        """Check the parameters against (samples, channels, ...); the template."""

    @abstractmethod
    def _channel_names(self) -> list[str]:
        """Names of one channel's features."""

    @abstractmethod
    def _batch_function(self, dtype: np.dtype) -> BatchFunction:
        """What turns a batch of one-channel samples of this dtype into features."""

    def fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        """Note the samples' shape and make the template.

        Parameters
        ----------
        X : array-like of shape (n_samples, ...)
            Signals, images or volumes, or flat rows of them, or a table's column
            whose cells they are; several such columns are channels. Only a learned
            template reads the values.
        y : array-like of shape (n_samples,), default=None
            Labels, used only to learn a template.

        Returns
        -------
        self : object
            The fitted transformer.
        """
        validate_data(self, X, skip_check_array=True, ensure_2d=False)
        batch = as_batch(X, least=1)
        template = check_template(self.template)
        n_columns, axis = len(stamp_columns(X)), self.channel_axis
        shape, axis = read_layout(
            batch,
            self.sample_shape,
            1 if axis is None and n_columns > 1 else axis,
            ndim=template.ndim,
            prefers_signals=self._prefers_signals,
        )
        samples = arrange(batch, shape, axis, type(self).__name__)
        self._check_fits(template, samples.shape[2:])
        self.template_ = self._fit_template(template, samples, y)
        self.sample_shape_, self.channel_axis_ = shape, axis
        self.n_features_in_ = n_columns or int(np.prod(shape))
        return self

    def transform(self, X: ArrayLike) -> NDArray:
        """Score each sample.

        Parameters
        ----------
        X : array-like of shape (n_samples, ...)
            Samples of the shape seen in `fit`, or flat rows of them. NaN, inf and
            masked values are missing. A Dask array gives a lazy Dask array.

        Returns
        -------
        features : ndarray of shape (n_samples, n_features_out)
            Channel after channel; float32 for float32, and float64 otherwise.
        """
        check_is_fitted(self)
        if not isinstance(X, np.ndarray) or hasattr(self, "feature_names_in_"):
            validate_data(self, X, reset=False, skip_check_array=True, ensure_2d=False)
        batch = as_batch(X, least=0)
        if not is_lazy(batch):
            return self._transform(batch)
        _, n_columns = self._transform(np.empty((0, *batch.shape[1:]))).shape
        on_block = copy.copy(self)._transform  # as fitted now, whenever it is computed
        dtype = result_dtype(batch)
        return lazy.map_samples(on_block, batch, batch.ndim - 1, (n_columns,), dtype)

    def _transform(self, batch: NDArray) -> NDArray:
        samples = self._arrange(batch)
        if self._reads_center_only:
            samples = samples[central(samples.shape[2:], self.template_.shape)]
        n_features = len(self._channel_names())
        function = self._batch_function(samples.dtype)
        features = map_batches(
            function,
            samples,
            samples.ndim - 2,
            (n_features,),
            self.n_jobs,
            self._batch_divisor,
        )
        return features.reshape(-1, samples.shape[1] * n_features)

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> NDArray:
        """Names of the columns that `transform` returns.

        Parameters
        ----------
        input_features : array-like of str, default=None
            Only checked against the names seen in `fit`.

        Returns
        -------
        names : ndarray of str objects
            With channels, each ends in ``_ch0``, ``_ch1`` and so on.
        """
        OneToOneFeatureMixin.get_feature_names_out(self, input_features)
        names = self._channel_names()
        if self.channel_axis_ is not None:
            channels = range(self.sample_shape_[self.channel_axis_ - 1])
            names = [f"{name}_ch{c}" for c in channels for name in names]
        return np.array(names, dtype=object)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "template_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.three_d_array = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def _arrange(self, batch: NDArray) -> NDArray:
        """A view as (samples, channels, ...), checked against what was fitted."""
        layout = self.sample_shape_, self.channel_axis_, type(self).__name__
        return arrange(batch, *layout)

    def _window(self, width: Width, samples: NDArray) -> tuple[int, ...]:
        """`width` for each axis, checked to fit in the samples."""
        shape = samples.shape[2:]
        window = check_width(width, len(shape))
        if np.any(np.greater(window, shape)):
            raise ValueError(
                f"width={width} is larger than the samples, whose shape is {shape}."
            )
        return window

    def _check_fits(self, template: Template, shape: tuple[int, ...]) -> None:
        is_cropped = getattr(self, "width", None) is not None
        if template.shape and (
            template.ndim != len(shape)
            or (not is_cropped and np.any(np.greater(template.shape, shape)))
        ):
            raise ValueError(
                f"template has shape {template.shape}, which does not fit in samples "
                f"of shape {shape}. Crop it, or set sample_shape or channel_axis."
            )

    def _learn(
        self,
        template: Template,
        samples: NDArray,
        y: ArrayLike | None,
        window: tuple[int, ...],
    ) -> Template:
        def from_examples() -> NDArray:
            examples = positive_examples(y, self.pos_label, len(samples))
            windows = samples[central(samples.shape[2:], window)]
            return common_shape(windows, examples, len(window))

        return template.learn(from_examples)
