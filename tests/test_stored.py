"""Models stored by earlier releases open, and give what they gave then."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

from skshape import __version__
from skshape._base import FORMAT_VERSION
from skshape.io import load_model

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
        assert_allclose(output(model, stored), stored[path.name], rtol=1e-5, atol=1e-6)


def test_features_of_format_1_keep_their_columns_until_fitted_again():
    stored = pickle.loads((STORED / "format-1" / "features.pickle").read_bytes())
    stored = pickle.loads(pickle.dumps(stored))
    names = list(stored.get_feature_names_out())
    newer = list(stored.fit(np.zeros((1, 21, 21))).get_feature_names_out())
    assert len(names) == 40 < len(newer) and newer[:40] == names
