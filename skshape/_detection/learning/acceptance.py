"""Learning which candidates to accept: a classifier, and a rule beside it.

Labels come in three kinds. They may be complete, so that all else is false; or a sample
of the true peaks, which can only choose among the rules; or verdicts on single
candidates, true and false.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.model_selection import cross_val_predict

from skshape._detection.learning.features import FEATURES
from skshape._detection.learning.rules import GIVEN, best_rule

MISS_COST = 1.8
"""In false detections. F1 is highest where a miss costs more than one."""

PRESUMED_MISS_COST = 0.3
"""The same for a peak that is only presumed true. Some of those are artefacts that were
not marked, and must not outvote the marked ones of their kind."""

MOST_ITERATIONS = 1000
"""Of the logistic regression, whose features are unscaled and may converge slowly."""

CALIBRATION_FOLDS = 2
"""For a classifier without probabilities: the fewest possible, as labels are scarce."""

CHECKING_FOLDS = 3
"""Of the cross-validation that shows what can be learned from the labels."""

LABELS_FOR_EQUAL_WEIGHT = 6.0
"""Labels at which the classifier weighs as much as the rule. So a few clicks change
little, and a few dozen decide."""

MINOR_WEIGHT = 0.45
"""Below 0.5, a classifier can rank the candidates but not overturn the rule."""

F1_MARGIN = 0.02
"""A classifier that is this much worse than the rule, held out, gets that weight."""

LEAST_LABELLED_SHARE = 0.5
"""The labels are a sample if a smaller share of the likeliest candidates has one."""

FEWEST_LIKELIEST = 5
"""The likeliest are half as many as there are labels, but at least so many."""


class Examples(NamedTuple):
    """Candidates, and what the labels and each of the rules say of them."""

    features: NDArray
    is_true: NDArray
    is_judged: NDArray  # the labels speak of it
    accepted: dict[str, NDArray]

    def take(self, mask: NDArray) -> "Examples":
        """Only these."""
        accepted = {rule: each[mask] for rule, each in self.accepted.items()}
        return Examples(
            self.features[mask], self.is_true[mask], self.is_judged[mask], accepted
        )

    def feature(self, name: str) -> NDArray:
        """One of `FEATURES`."""
        return self.features[:, FEATURES.index(name)]


class Acceptance(NamedTuple):
    """A probability is the weighted mean of the classifier's and the rule's verdict."""

    classifier: Any = None
    weight: float = 0.0
    rule: str = GIVEN
    is_from_sample: bool = False

    def probability(self, features: NDArray, is_accepted: NDArray) -> NDArray:
        """Of each candidate, given whether the rule accepts it."""
        by_rule = np.where(is_accepted, 1.0, 0.0)
        if self.classifier is None or len(features) == 0:
            return by_rule
        learned = _probability_of_true(self.classifier, features)
        return self.weight * learned + (1 - self.weight) * by_rule


def _probability_of_true(classifier: Any, features: NDArray) -> NDArray:
    """A logistic regression's comes from its coefficients.

    Its own method fails where it was fitted under another version of scikit-learn.
    """
    is_logistic = type(classifier) is LogisticRegression
    if is_logistic and getattr(classifier, "multi_class", None) != "multinomial":
        return expit(features @ classifier.coef_[0] + classifier.intercept_[0])
    return classifier.predict_proba(features)[:, list(classifier.classes_).index(1)]


def learn_from_positions(estimator: Any, examples: Examples) -> Acceptance:
    """From true positions alone, be they all or a sample."""
    examples = examples.take(examples.is_judged)
    features, is_true = examples.features, examples.is_true
    if is_true.all() or not is_true.any():
        return Acceptance()
    rule = best_rule(examples.accepted, is_true)
    by_rule, held_out = examples.accepted[rule], _held_out(features, is_true)
    rankings = [examples.feature("significance"), examples.feature("contrast")]
    share = _labelled_share(
        rankings if held_out is None else [*rankings, held_out], is_true
    )

    if share < LEAST_LABELLED_SHARE:
        classifier = _fitted(estimator, features, by_rule | is_true, MISS_COST)
        return Acceptance(classifier, _weight(classifier, MINOR_WEIGHT), rule, True)
    weight = _weight_for(is_true.sum())
    if held_out is not None:
        loss = f1_score(is_true, by_rule) - f1_score(is_true, held_out >= 0.5)
        weight = min(weight, MINOR_WEIGHT) if loss >= F1_MARGIN else weight
    # Each label also stands for the true peaks that were overlooked.
    classifier = _fitted(estimator, features, is_true, MISS_COST / share)
    return Acceptance(classifier, _weight(classifier, weight), rule)


def learn_from_verdicts(estimator: Any, examples: Examples) -> Acceptance:
    """From candidates that were each called true or false."""
    is_true, by_rule = examples.is_true, examples.accepted[GIVEN]
    n_corrections = np.sum(examples.is_judged & (is_true != by_rule))
    if n_corrections == 0:
        return Acceptance()
    n_labels = examples.is_judged.sum()
    miss_cost, weight = 1.0, _weight_for(n_labels)
    if not is_true.any():  # only artefacts were marked, so the rule supplies the rest
        is_true = by_rule & ~examples.is_judged
        miss_cost, weight = (
            PRESUMED_MISS_COST,
            _weight_for(n_labels / PRESUMED_MISS_COST),
        )
    # Without these, a rejected artefact that is bright could teach that faint is true.
    significance = examples.feature("significance")
    is_noise = ~by_rule & (significance < significance[is_true].min(initial=np.inf))
    is_used = examples.is_judged | is_true | is_noise
    classifier = _fitted(
        estimator, examples.features[is_used], is_true[is_used], miss_cost
    )
    return Acceptance(classifier, _weight(classifier, weight))


def _weight_for(n_labels: float) -> float:
    return float(n_labels / (n_labels + LABELS_FOR_EQUAL_WEIGHT))


def _weight(classifier: Any, wanted: float) -> float:
    return 0.0 if classifier is None else wanted


def _count_rarer(is_true: NDArray) -> int:
    return int(min(is_true.sum(), (~is_true).sum()))


def _logistic(miss_cost: float) -> LogisticRegression:
    """The features are logarithms of ratios, so one penalty suits them unscaled."""
    weights = {0: max(1 / miss_cost, 1), 1: max(miss_cost, 1)}
    return LogisticRegression(class_weight=weights, max_iter=MOST_ITERATIONS)


def _fitted(
    estimator: Any, features: NDArray, is_true: NDArray, miss_cost: float
) -> Any:
    """A fitted copy of `estimator`; None if either class has too few examples."""
    estimator = _logistic(miss_cost) if estimator is None else estimator
    fewest = 1
    if not hasattr(estimator, "predict_proba"):
        fewest = CALIBRATION_FOLDS
        estimator = CalibratedClassifierCV(estimator, cv=CALIBRATION_FOLDS)
    if _count_rarer(is_true) < fewest:
        return None
    return clone(estimator).fit(features, is_true.astype(int))


def _held_out(features: NDArray, is_true: NDArray) -> NDArray | None:
    """Probabilities from a logistic regression that did not see the candidate."""
    if _count_rarer(is_true) < CHECKING_FOLDS:
        return None
    return cross_val_predict(
        _logistic(MISS_COST),
        features,
        is_true.astype(int),
        cv=CHECKING_FOLDS,
        method="predict_proba",
        params={},  # scikit-learn 1.6 fails on None, if metadata are routed
    )[:, 1]


def _labelled_share(rankings: list[NDArray], is_true: NDArray) -> float:
    """The share of the true peaks that has a label, as far as any ranking can tell.

    The likeliest candidates are all true, so those without a label were passed over.
    """
    n_true = is_true.sum()
    count = max(n_true // 2, min(n_true, FEWEST_LIKELIEST))
    return max(is_true[np.argsort(-ranking)[:count]].mean() for ranking in rankings)
