"""Models stored by earlier releases open, and give what they gave then."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression

from skshape import (
    MovingDetector,
    PeakFeatures,
    TemplateDetector,
    __version__,
    make_stamp_classifier,
)
from skshape._base import FORMAT_VERSION
from skshape._stamps import trees
from skshape.datasets import make_signal, make_stamps
from skshape.io import load_model
from skshape.metrics import precision_recall_f1

from store import STORED, output


def test_every_released_format_has_stored_models():
    versions = range(1, FORMAT_VERSION + ("dev" not in __version__))
    assert all(list(STORED.glob(f"format-{n}/*.pickle")) for n in versions)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize(
    "path",
    sorted([*STORED.glob("*/*.pickle"), *STORED.glob("*/*.skops")]),
    ids=lambda path: f"{path.parent.name}/{path.name}",
)
def test_a_stored_model_gives_its_stored_output(path):
    is_skops = path.suffix == ".skops"
    model = load_model(path) if is_skops else pickle.loads(path.read_bytes())
    with np.load(path.with_name("expected.npz")) as stored:
        actual, expected = output(model, stored), stored[path.name]
    if isinstance(model, TemplateDetector) and path.parent.name == "format-1":
        # Its table had fewer columns, and its sigma was seldom a measured one.
        assert precision_recall_f1(expected[:, 0], actual[:, 0], 1)[2] >= 0.95
        assert_allclose(actual[:, 1], expected[:, 1], rtol=0.1)
    elif isinstance(model, TemplateDetector):
        # The search may have changed since: it may have more columns, or fit otherwise.
        assert len(actual) == len(expected)
        assert_allclose(actual[:, 0], expected[:, 0], atol=0.5)
        assert_allclose(actual[:, 1:3], expected[:, 1:3], rtol=0.15)
        if model.feature_names_:
            assert_allclose(actual[:, -1], expected[:, -1], atol=0.02)
    elif isinstance(model, MovingDetector):
        assert_allclose(actual, expected, atol=0.2)
    elif isinstance(model, PeakFeatures):  # which rests on the search too
        assert_allclose(actual, expected, rtol=0.01, atol=20)  # 3 standard errors
    else:
        assert_allclose(actual, expected, rtol=1e-5, atol=1e-6)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize("name", ["rules.pickle", "detector.pickle"])
def test_a_detector_of_format_1_is_whole_and_can_be_stored_again(name):
    stored = pickle.loads((STORED / "format-1" / name).read_bytes())
    signal = make_signal(random_state=0)[0]
    assert vars(stored).keys() == vars(clone(stored).fit([signal])).keys()
    again = pickle.loads(pickle.dumps(stored))
    assert_array_equal(again.detect(signal), stored.detect(signal))


def test_features_of_format_1_keep_their_columns_until_fitted_again():
    stored = pickle.loads((STORED / "format-1" / "features.pickle").read_bytes())
    stored = pickle.loads(pickle.dumps(stored))
    names = list(stored.get_feature_names_out())
    newer = list(stored.fit(np.zeros((1, 21, 21))).get_feature_names_out())
    assert len(names) == 40 < len(newer) and newer[:40] == names


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
def test_a_model_with_columns_from_the_oldest_scikit_learn_opens():
    """It was made by 0.2.0's ``skshape train --with flux band``, under 1.6."""
    X, y = make_stamps(200, random_state=0)
    flux = np.r_[np.nan, (y + np.sin(np.arange(200)))[1:4]]
    columns = {"flux": flux, "band": [*"rggr"], "stamps": list(X[:4])}
    table = pytest.importorskip("pandas").DataFrame(columns)
    model = load_model(STORED / "format-2-with-columns.skops")
    expected = [0.999426, 8.59405e-05, 0.00135852, 0.999845]
    assert_allclose(model.predict_proba(table)[:, 1], expected, rtol=1e-3)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
def test_a_detector_needs_only_the_coefficients_of_its_classifier(monkeypatch):
    stored = pickle.loads((STORED / "format-2" / "detector.pickle").read_bytes())
    monkeypatch.delattr(LogisticRegression, "predict_proba")
    assert stored.detect(make_signal(random_state=0)[0])["probability"].max() > 0.9


@pytest.mark.parametrize("change", ["gone", "other"])
def test_trees_that_scikit_learn_keeps_otherwise_give_an_error(monkeypatch, change):
    def as_full(nodes):
        return nodes["no such field"] if change == "gone" else 0 * original(nodes)

    original = trees._as_full
    monkeypatch.setattr(trees, "_as_full", as_full)
    with pytest.raises(ValueError, match="keeps its trees in a way"):
        make_stamp_classifier().fit(*make_stamps(60, random_state=0))
