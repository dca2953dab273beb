"""Learning from labels how wide the peaks are, and which candidates to accept."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.linear_model import LogisticRegression

from skshape._detection.features import FEATURES, describe
from skshape._detection.labels import Labels
from skshape._detection.options import Options
from skshape._detection.scale import are_steps
from skshape._detection.selection import list_candidates

ENOUGH_WIDTHS = 10
"""True candidates after which no further record is searched to check sigma. If sigma
has to be corrected, each record that was searched so far is searched again."""

FEWEST_WIDTHS = 5
"""True candidates that it takes to overrule sigma: a median of fewer is unsteady."""

SIGMA_TOLERANCE = 0.5
"""The |ln(width / sigma)| up to which sigma is kept. Within that factor, 1.65, a filter
loses too little for a second search to pay."""

LEAST_MATCHED_SHARE = 0.25
"""If fewer of the labels have a candidate, they are more likely in the wrong units or
order than merely faint, and the user is warned."""

MISS_COST = 1.5
"""In false detections. F1 is highest where a miss costs a little more than one."""

MOST_ITERATIONS = 1000
"""Of the logistic regression, whose features are unscaled and may converge slowly."""

CALIBRATION_FOLDS = 2
"""For a classifier without probabilities: the fewest possible, as labels are scarce."""

LABELS_FOR_EQUAL_WEIGHT = 5.0
"""True labels at which the classifier weighs as much as the rules of `detect`. So a
few clicks change little, and a few dozen decide."""


def propose(options: Options, labels: list[Labels]) -> tuple[Options, list[NDArray]]:
    """The options with the sigma that the labels show, and each record's candidates.

    Sigma is checked on the first records only, so that few are searched twice.
    """
    candidates, stretches = _search_first_records(options, labels)
    first = labels[0].record
    has_fixed_width = are_steps(candidates[-1]) or bool(options.array_templates(first))
    if not has_fixed_width and _is_sigma_far_off(stretches):
        corrected = options.sigmas(first) * np.median(stretches)
        options, candidates = options.with_sigma(corrected, first), []
    for known in labels[len(candidates) :]:
        candidates.append(list_candidates(options, known.record).rows)
    return options, candidates


def _search_first_records(
    options: Options, labels: list[Labels]
) -> tuple[list[NDArray], list[float]]:
    """The candidates of the first records, and each true one's width over sigma."""
    candidates = []
    stretches: list[float] = []
    for known in labels:
        rows = list_candidates(options, known.record).rows
        candidates.append(rows)
        is_true, _ = known.judge(rows["position"])
        by_axis = rows["widths"][is_true] / options.sigmas(known.record)
        stretches.extend(np.exp(np.log(by_axis).mean(axis=1)))
        if len(stretches) >= ENOUGH_WIDTHS:
            break
    return candidates, stretches


def _is_sigma_far_off(stretches: list[float]) -> bool:
    """Whether the true candidates' widths, over sigma, show that it should change."""
    if len(stretches) < FEWEST_WIDTHS:
        return False
    return abs(np.log(np.median(stretches))) > SIGMA_TOLERANCE


def examples(
    options: Options, labels: list[Labels], candidates: list[NDArray]
) -> tuple[NDArray, NDArray]:
    """The features of the candidates that are known to be true or false, and which."""
    features, verdicts = [], []
    for known, rows in zip(labels, candidates, strict=True):
        is_true, is_judged = known.judge(rows["position"])
        features.append(describe(options, known.record, rows, FEATURES)[is_judged])
        verdicts.append(is_true[is_judged])
    is_true = np.concatenate(verdicts)
    n_labels = sum(len(known.positions) for known in labels)
    if is_true.sum() < LEAST_MATCHED_SHARE * n_labels:
        warnings.warn(
            f"Only {is_true.sum()} of the true positions have a candidate within "
            "tolerance. Are they in samples and in array order, (row, column), and "
            "do sigma and sign suit them?",
            stacklevel=3,
        )
    return np.vstack(features), is_true


def learn(estimator: Any, features: NDArray, is_true: NDArray) -> tuple[Any, float]:
    """A fitted copy of `estimator`, and its weight beside the rules, from 0 to 1.

    They are None and 0 if there are too few true or too few false examples.
    """
    n_true = np.count_nonzero(is_true)
    n_rarer = min(n_true, len(is_true) - n_true)
    if n_rarer == 0:
        return None, 0.0
    if estimator is None:
        # The features are logarithms of ratios, so one penalty suits them unscaled.
        estimator = LogisticRegression(
            class_weight={0: 1, 1: MISS_COST}, max_iter=MOST_ITERATIONS
        )
    if not hasattr(estimator, "predict_proba"):
        if n_rarer < CALIBRATION_FOLDS:
            return None, 0.0
        estimator = CalibratedClassifierCV(estimator, cv=CALIBRATION_FOLDS)
    classifier = clone(estimator).fit(features, is_true.astype(int))
    return classifier, float(n_true / (n_true + LABELS_FOR_EQUAL_WEIGHT))


def probability(
    classifier: Any, weight: float, features: NDArray, is_accepted: NDArray
) -> NDArray:
    """The probability that each candidate is true.

    It is a weighted mean of the classifier's and of the verdict of the rules, which is
    1 where `is_accepted` and 0 elsewhere.
    """
    by_rules = np.where(is_accepted, 1.0, 0.0)
    if classifier is None or len(features) == 0:
        return by_rules
    true_column = list(classifier.classes_).index(1)
    learned = classifier.predict_proba(features)[:, true_column]
    return weight * learned + (1 - weight) * by_rules
