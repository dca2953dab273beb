"""Boosted trees: scikit-learn grows them, and they are kept as plain arrays.

Its own fitted trees are no safe content for a model file, since it follows their
indices unchecked. They also run on OpenMP threads, which hang after ``fork``.
"""

import numpy as np
import sklearn
from numpy.typing import ArrayLike, NDArray
from scipy.special import expit, softmax
from sklearn.ensemble import HistGradientBoostingClassifier
from threadpoolctl import threadpool_limits

from skshape._kernels.trees import sum_trees

Trees = dict[str, NDArray]  # each array has an entry for each class, or one for two

_DEPTH = 5
_FEATURES_TRIED = 0.2  # share, at each split
# A threshold can equal a common value, as 0 for "missing". It is raised by this share
# of the feature's spread, so that rounding does not change that value's side.
_MARGIN = 1e-4
_N_CHECKED = 200  # rows on which the arrays are compared with scikit-learn's trees


def grow(X: NDArray, y: NDArray, weights: ArrayLike | None, seed: int) -> Trees:
    """Fit boosted trees to the labels."""
    booster = HistGradientBoostingClassifier(
        max_depth=_DEPTH,
        max_features=_FEATURES_TRIED,
        min_samples_leaf=int(np.clip(len(X) // 20, 2, 20)),
        early_stopping=False,
        random_state=seed,
    )
    with threadpool_limits(1, "openmp"):
        booster.fit(X, y, sample_weight=weights)
    try:
        trees = _as_arrays(booster)
        some = np.ascontiguousarray(X[:: len(X) // _N_CHECKED + 1])
        with threadpool_limits(1, "openmp"):
            expected = booster.predict_proba(some)
        if not np.allclose(probabilities(trees, some), expected, rtol=0, atol=1e-6):
            raise ValueError("Their probabilities differ from its own.")
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise ValueError(
            f"scikit-learn {sklearn.__version__} keeps its trees in a way that this "
            "skshape cannot read. Upgrade skshape, or pass a classifier of your own as "
            "the estimator of make_stamp_classifier."
        ) from error
    trees["thresholds"] += _MARGIN * X.std(axis=0)[trees["features"]]
    return trees


def _as_arrays(booster: HistGradientBoostingClassifier) -> Trees:
    """This reads private attributes, so `grow` checks the result."""
    by_class = zip(*booster._predictors, strict=True)
    arrays = np.array([[_as_full(tree.nodes) for tree in trees] for trees in by_class])
    return {
        "features": arrays[:, :, 0].astype(np.uintp),
        "thresholds": arrays[:, :, 1].copy(),
        "leaves": arrays[:, :, 2].copy(),
        "baseline": booster._baseline_prediction.ravel(),
    }


def _as_full(nodes: NDArray) -> NDArray:
    """Features, thresholds and leaves; an early leaf is both its own children."""
    places = np.zeros(2 * 2**_DEPTH, int)
    for k in range(1, 2**_DEPTH):
        node = nodes[places[k]]
        children = node["left"], node["right"]
        places[2 * k : 2 * k + 2] = places[k] if node["is_leaf"] else children
    splits, leaves = np.split(nodes[places], 2)
    return np.array([splits["feature_idx"], splits["num_threshold"], leaves["value"]])


def probabilities(trees: Trees, X: NDArray) -> NDArray:
    """Those of each class, for each row."""
    parts = features, thresholds, leaves = [
        trees[name] for name in ("features", "thresholds", "leaves")
    ]
    size = leaves.shape[-1]
    if (
        not features.shape == thresholds.shape == leaves.shape
        or size.bit_count() != 1
        or not np.all((features >= 0) & (features < X.shape[1]))
    ):
        raise ValueError("The model's trees are damaged. Train it again.")
    scores = np.array([sum_trees(X, *part) for part in zip(*parts, strict=True)])
    scores = scores.T + trees["baseline"]
    return softmax(scores, axis=1) if len(leaves) > 1 else expit(scores * [-1, 1])
