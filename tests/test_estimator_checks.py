"""scikit-learn's own conformance checks. Those that do not apply are named."""

import numpy as np
import pytest
from sklearn.utils import estimator_checks as checks

from skshape import (
    BayesTemplateTransformer,
    KLDivergenceTransformer,
    PeakFeatures,
    ShapeFeatures,
    TemplateBank,
    TemplateDetector,
    make_stamp_classifier,
)
from skshape.templates import gaussian

ESTIMATORS = [
    KLDivergenceTransformer(),
    BayesTemplateTransformer(),
    ShapeFeatures(),
    PeakFeatures(),
    TemplateBank(20),
]

NO_COLUMNS = "records may differ in length, so there is no number of features"
TOO_SHORT = "its rows have 2 samples, and a signal needs 3; it passes on longer ones"
NOT_FOR_RECORDS = {
    "check_n_features_in": NO_COLUMNS,
    "check_n_features_in_after_fitting": NO_COLUMNS,
    "check_estimators_empty_data_messages": NO_COLUMNS + " for the message to count",
    "check_fit2d_1feature": NO_COLUMNS + " for the message to count",
    "check_estimators_fit_returns_self": TOO_SHORT,
    "check_estimators_overwrite_params": TOO_SHORT,
    "check_fit_check_is_fitted": TOO_SHORT,
    "check_fit_idempotent": TOO_SHORT,
    "check_readonly_memmap_input": TOO_SHORT,
}

pytestmark = pytest.mark.filterwarnings(
    "ignore:A window of", "ignore:No peak was found", "ignore:X (has|does not have)"
)


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_every_estimator_check_passes(estimator):
    results = checks.check_estimator(estimator, on_fail=None)
    failures = {
        r["check_name"]: r["exception"] for r in results if r["status"] != "passed"
    }
    assert len(results) > 40 and not failures


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
@pytest.mark.parametrize(
    "check",
    [
        checks.check_dataframe_column_names_consistency,
        checks.check_get_feature_names_out_error,
        checks.check_transformer_get_feature_names_out,
        checks.check_transformer_get_feature_names_out_pandas,
        checks.check_set_output_transform,
        checks.check_set_output_transform_pandas,
        checks.check_global_output_transform_pandas,
    ],
)
def test_feature_names_and_set_output(estimator, check):
    check(type(estimator).__name__, estimator)


@pytest.mark.filterwarnings("ignore:Only .* of the true positions")
def test_the_detector_passes_every_check_that_suits_a_list_of_records():
    detector = TemplateDetector(1, scales=[1], tolerance=1)
    results = checks.check_estimator(detector, on_fail=None)
    failures = {r["check_name"] for r in results if r["status"] != "passed"}
    assert len(results) > 35 and failures == set(NOT_FOR_RECORDS)


class Lengthened(TemplateDetector):
    """Makes a signal with one peak of each short row, and keeps it read-only."""

    def fit(self, X, y):
        return super().fit(self._signals(X), [20] * 5)

    def predict(self, X):
        return np.concatenate(super().predict(self._signals(X)))

    def _signals(self, X):
        signals = [np.resize(row, 41) + 99 * gaussian(41, 2) for row in X[:5]]
        return np.broadcast_to(signals, np.shape(signals))


@pytest.mark.parametrize(
    "name", [name for name, reason in NOT_FOR_RECORDS.items() if reason == TOO_SHORT]
)
def test_the_detector_passes_the_checks_with_short_rows_on_longer_ones(name):
    getattr(checks, name)("TemplateDetector", Lengthened(2, tolerance=1))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    "check",
    [
        checks.check_classifiers_classes,
        checks.check_classifiers_one_label,
        checks.check_classifiers_regression_target,
        checks.check_estimators_pickle,
        checks.check_estimators_unfitted,
        checks.check_n_features_in_after_fitting,
    ],
)
def test_the_default_last_step_is_a_classifier(check):
    check("NetworkAndTrees", make_stamp_classifier()[-1])
