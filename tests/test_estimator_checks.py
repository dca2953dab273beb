"""scikit-learn's own conformance checks, none skipped."""

import pytest
from sklearn.utils import estimator_checks as checks

from skshape import (
    BayesTemplateTransformer,
    KLDivergenceTransformer,
    ShapeFeatures,
    make_stamp_classifier,
)

ESTIMATORS = [KLDivergenceTransformer(), BayesTemplateTransformer(), ShapeFeatures()]

pytestmark = pytest.mark.filterwarnings(
    "ignore:A window of", "ignore:X (has|does not have)"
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
