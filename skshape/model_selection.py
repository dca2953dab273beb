"""How well a detector does on labels that it has not seen."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.spatial import KDTree
from sklearn.base import clone
from sklearn.utils import Bunch

from skshape._detection.learning.labels import Labels, as_labels
from skshape.detection import TemplateDetector

_MOST_FOLDS = 5

_N_STRIPS = 3
"""Few, since each costs two searches of the whole record."""

_Part = dict[int, Labels]
"""Labels by the number of their record."""


def cross_validate_detector(
    detector: TemplateDetector,
    X: Sequence[ArrayLike],
    y: Sequence[ArrayLike],
    *,
    rejected: Sequence[Any] | None = None,
    region: Sequence[Any] | None = None,
    noise: Sequence[Any] | None = None,
    coordinate: Sequence[Any] | None = None,
) -> Bunch:
    """Search each labelled part with a copy of the detector that was fitted elsewhere.

    Whole records are held out, in up to five folds, if several have true positions. A
    single one is cut into three strips with about equal numbers of them.

    Parameters
    ----------
    detector : TemplateDetector
        With a `tolerance`. It is not changed.
    X, y, rejected, region, noise, coordinate : list
        As in `TemplateDetector.fit`.

    Returns
    -------
    result : Bunch
        ``hits``, ``misses`` and ``false`` have the positions in each record, as
        `TemplateDetector.predict` gives them. ``precision``, ``recall`` and ``f1`` are
        pooled over all. ``n_folds`` were held out, each of ``split``: "whole records"
        or "strips". ``probability_of_misses`` and ``probability_of_false`` have that of
        each mistake, which is NaN for a miss without a candidate.

    Examples
    --------
    >>> from skshape import TemplateDetector, cross_validate_detector
    >>> from skshape.datasets import make_signal
    >>> X, y, _ = zip(*(make_signal(random_state=seed) for seed in range(3)))
    >>> result = cross_validate_detector(TemplateDetector(5, tolerance=5), X, y)
    >>> result.n_folds, result.f1 > 0.9
    (3, True)
    """
    records = detector._records(X, noise, coordinate)
    labels = as_labels(records, y, region, detector.tolerance, rejected)
    n_true = sum(len(known.positions) for known in labels)
    if n_true < _N_STRIPS:
        raise ValueError(
            f"There are {n_true} points; at least {_N_STRIPS} true ones are needed. "
            "Label some more."
        )
    split, folds = _folds(labels)

    outcomes: list[list[tuple[NDArray, ...]]] = [[] for _ in records]
    for train, test in folds:
        fitted = clone(detector)._fit([records[k] for k in train], [*train.values()])
        fitted.threshold = 0
        searches = fitted._search_records([records[k] for k in test])
        for k, (_, found, probability) in zip(test, searches, strict=True):
            at = found.rows["position"]
            probability = np.ones(len(at)) if probability is None else probability
            hits, misses, false = test[k].outcomes(
                at[probability >= detector.threshold]
            )
            chances = (
                _probability_near(each, at, probability, test[k].tolerance)
                for each in (misses, false)
            )
            outcomes[k].append((hits, misses, false, *chances))

    result = Bunch(n_folds=len(folds), split=split)
    joined = [[*map(np.concatenate, zip(*parts, strict=True))] for parts in outcomes]
    for kind, name in enumerate(["hits", "misses", "false"]):
        pairs = zip(records, joined, strict=True)
        result[name] = [record.as_given(own[kind]) for record, own in pairs]
    result.probability_of_misses = [own[-2] for own in joined]
    result.probability_of_false = [own[-1] for own in joined]
    n_hits, n_false = (sum(map(len, result[name])) for name in ("hits", "false"))
    result.precision, result.recall = n_hits / max(n_hits + n_false, 1), n_hits / n_true
    result.f1 = 2 * n_hits / (n_true + n_hits + n_false)
    return result


def _probability_near(
    positions: NDArray, candidates: NDArray, probability: NDArray, tolerance: float
) -> NDArray:
    """That of the candidate at each position; NaN where there is none."""
    _, nearest = KDTree(candidates).query(
        positions, distance_upper_bound=tolerance + 1e-9
    )
    return np.append(probability, np.nan)[nearest]


def _folds(labels: list[Labels]) -> tuple[str, list[tuple[_Part, _Part]]]:
    """What is held out, and the parts to train and to test on."""
    richest_first = sorted(enumerate(labels), key=lambda item: -len(item[1].positions))
    n = min(sum(len(known.positions) > 0 for known in labels), _MOST_FOLDS)
    if n == 1:
        return "strips", list(_strips(*richest_first[0], richest_first[1:]))
    return "whole records", [_hold_out(richest_first, k, n) for k in range(n)]


def _hold_out(items: list[tuple[int, Labels]], k: int, n: int) -> tuple[_Part, _Part]:
    """Every `n`-th, from the `k`-th on."""
    test = dict(items[k::n])
    return {number: known for number, known in items if number not in test}, test


def _strips(
    number: int, known: Labels, empty: list[tuple[int, Labels]]
) -> Iterator[tuple[_Part, _Part]]:
    """Cut along the axis where the labels spread most. Empty records go round."""
    indices, shape = known.indices(known.positions), known.record.data.shape
    axis = np.ptp(indices, axis=0).argmax()
    groups = np.array_split(np.sort(indices[:, axis]), _N_STRIPS)
    cuts = [(a[-1] + b[0]) / 2 for a, b in pairwise(groups)]
    strips: NDArray = np.digitize(np.indices(shape, sparse=True)[axis], cuts)
    for k in range(_N_STRIPS):
        train, test = _hold_out(empty, k, _N_STRIPS)
        is_held = np.broadcast_to(strips == k, shape)
        yield (
            {number: known.within(~is_held)} | train,
            {number: known.within(is_held)} | test,
        )
