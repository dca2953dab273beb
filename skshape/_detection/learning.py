"""Learning from labels which candidates to accept."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.linear_model import LogisticRegression

from skshape._detection import constants
from skshape._detection.labels import Labels
from skshape._detection.options import Options
from skshape._detection.record import Record
from skshape._detection.selection import greatest_nearby, typical_of

FEATURES = (
    "brightness", "dominance", "room", "significance", "width", "elongation",
    "gain", "scatter", "is_sure", "evidence", "prominence",
)  # fmt: skip


def learn(estimator: Any, features: NDArray, is_true: NDArray) -> tuple[Any, float]:
    """A fitted classifier and its weight beside the rules; none for one class."""
    if is_true.all() or not is_true.any():
        return None, 0.0
    if estimator is None:
        # The features are logarithms of ratios, so one penalty suits them unscaled. F1
        # is highest where a miss costs a little more than a false detection.
        estimator = LogisticRegression(class_weight={0: 1, 1: 1.5}, max_iter=1000)
    if not hasattr(estimator, "predict_proba"):
        if min(is_true.sum(), (~is_true).sum()) < 2:  # too few to calibrate on
            return None, 0.0
        estimator = CalibratedClassifierCV(estimator, cv=2)
    count = is_true.sum()
    classifier = clone(estimator).fit(features, is_true.astype(int))
    return classifier, float(count / (count + constants.FEW_LABELS))


def probability(
    classifier: Any, weight: float, features: NDArray, by_rules: NDArray
) -> NDArray:
    """That each candidate is true: a mean of the classifier's word and the rules'."""
    if classifier is None or not len(features):
        return by_rules.astype(float)
    learned = classifier.predict_proba(features) @ (classifier.classes_ == 1)
    return weight * learned + (1 - weight) * by_rules


def propose(
    options: Options, records: list[Record], labels: list[Labels]
) -> tuple[Options, list[NDArray]]:
    """Each record's candidates, and the options with the sigma that the labels show.

    That is judged on the first records, so that few are searched twice.
    """
    candidates, stretches = [], np.empty((0, records[0].data.ndim))
    for record, known in zip(records, labels, strict=True):
        candidates.append(options.rows(record, constants.LENIENCY))
        true = candidates[-1][known.judge(candidates[-1]["position"])[0]]
        stretches = np.r_[stretches, true["widths"] / options.sigmas(record)]
        if len(stretches) >= 2 * constants.FEW_LABELS:
            break
    stretch = np.exp(np.log(stretches).mean(axis=1))
    is_bound = np.isnan(candidates[-1]["area"]).any() or options.is_sampled(records[0])
    if len(stretch) >= constants.FEW_LABELS and not is_bound:
        factor = np.median(stretch)
        if abs(np.log(factor)) > constants.WIDTH_PRIOR:
            options = options.with_sigma(
                options.sigmas(records[0]) * factor, records[0]
            )
            candidates = []
    rest = records[len(candidates) :]
    return options, candidates + [options.rows(r, constants.LENIENCY) for r in rest]


def examples(
    options: Options,
    records: list[Record],
    labels: list[Labels],
    candidates: list[NDArray],
) -> tuple[NDArray, NDArray]:
    """The features of the candidates that the labels speak for, and which are true."""
    features, verdicts = [], []
    for record, known, rows in zip(records, labels, candidates, strict=True):
        is_true, counts = known.judge(rows["position"])
        features.append(describe(options, record, rows, FEATURES)[counts])
        verdicts.append(is_true[counts])
    is_true = np.concatenate(verdicts)
    if is_true.sum() < sum(len(known.positions) for known in labels) / 4:
        warnings.warn(
            f"Only {is_true.sum()} of the true positions have a candidate within "
            "tolerance. Are they in samples and in array order, (row, column), and "
            "do sigma and sign suit them?",
            stacklevel=3,
        )
    return np.vstack(features), is_true


def describe(
    options: Options, record: Record, rows: NDArray, names: Sequence[str]
) -> NDArray:
    """The named features of each candidate. They are free of units."""
    sigma, distance = options.sigmas(record), options.distance(record)
    position, height, typical = rows["position"], rows["height"], typical_of(rows)
    nearby = greatest_nearby(rows, distance)
    stands_out = (height >= nearby) & (height > constants.BRIGHT_SHARE / 2 * typical)
    stretch = rows["widths"] / sigma
    ratios = {
        "brightness": height / typical,
        "dominance": height / nearby,
        "room": _room(position, stands_out),
        "significance": rows["significance"],
        "width": stretch.prod(axis=1) ** (1 / len(sigma)),
        "elongation": stretch.max(axis=1) / stretch.min(axis=1),
        "gain": abs(rows["amplitude"]) / height,
        "scatter": rows["scatter"].clip(0.5),
    }
    features = {name: np.log(ratio.clip(1e-3, 1e3)) for name, ratio in ratios.items()}
    features["is_sure"] = rows["is_sure"].astype(float)
    features["evidence"] = np.arcsinh(np.nan_to_num(rows["log_bayes"]))
    features["prominence"] = np.arcsinh(rows["prominence"])
    return np.column_stack([features[name] for name in names])


def _room(positions: NDArray, bright: NDArray) -> NDArray:
    """The distance to the two nearest bright peaks, over its usual value, up to 1.

    In a train of events, one that is not part of it has about half the usual room.
    """
    if bright.sum() < 4:
        return np.ones(len(positions))
    tree = KDTree(positions[bright])
    gaps = tree.query(positions, 3)[0]
    room = np.where(bright, gaps[:, 1:].sum(axis=1), gaps[:, :2].sum(axis=1))
    nearest = tree.query(positions, min(tree.n, constants.NEIGHBORS // 4))[1]
    return np.minimum(room / np.median(room[bright][nearest], axis=1), 1)
