"""Finding skshape's parts in a fitted scikit-learn model."""

from collections.abc import Iterator
from typing import Any

from sklearn.frozen import FrozenEstimator

from skshape._base import SampleTransformer


def unwrap(estimator: Any) -> Any:
    """The fitted model inside any search, threshold or frozen estimator."""
    if isinstance(estimator, FrozenEstimator):
        return unwrap(estimator.estimator)
    for name in ("best_estimator_", "estimator_"):
        if hasattr(estimator, name):
            return unwrap(getattr(estimator, name))
    return estimator


def fitted_parts(estimator: Any) -> Iterator[Any]:
    """A model, and then the steps and transformers within it."""
    estimator = unwrap(estimator)
    yield estimator
    for name in ("steps", "transformer_list", "transformers_"):
        for _, part, *_ in getattr(estimator, name, ()):
            yield from fitted_parts(part)


def find_transformer(estimator: Any) -> SampleTransformer | None:
    """The first fitted skshape transformer in a model."""
    parts = fitted_parts(estimator)
    return next((part for part in parts if hasattr(part, "sample_shape_")), None)
