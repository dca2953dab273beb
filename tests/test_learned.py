"""Templates learned from examples."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from skshape import BayesTemplateTransformer, KLDivergenceTransformer, ShapeFeatures
from skshape.templates import gaussian

SHAPE = gaussian((13, 13), (1, 2.2))
rng = np.random.default_rng(0)
y = np.arange(400) % 2
X = rng.normal(100, 1, (400, 13, 13)) + y[:, None, None] * 8 * SHAPE
X[y == 0] += 8 * SHAPE.T


@pytest.fixture(
    params=[KLDivergenceTransformer, BayesTemplateTransformer, ShapeFeatures]
)
def learner(request):
    return request.param(template="learned")


def test_the_template_is_the_positives_shape_despite_bright_wrong_labels(learner):
    stamps, labels = X.copy(), y.copy()
    labels[:40:2] = 1
    stamps[:40:2] *= 1e6
    stamps[1, 6, 6], stamps[3], stamps[5, 0, 0] = np.nan, np.nan, 3.4e38
    assert_allclose(learner.fit(stamps, labels).template_, SHAPE, atol=0.06)


def test_without_labels_it_is_learned_from_all_samples(learner):
    assert_allclose(learner.fit(X[y == 1]).template_, learner.fit(X, y).template_)


def test_channels_without_a_source_do_not_spoil_it(learner):
    stamps = np.stack([X, np.random.default_rng(1).normal(size=X.shape), X], axis=-1)
    learner.set_params(channel_axis=-1).fit(stamps, y)
    assert_allclose(learner.template_, SHAPE, atol=0.06)


@pytest.mark.parametrize(
    ("labels", "pos_label"),
    [(y == 1, None), (2 * y - 1, None), (np.where(y, "a", "b"), "a")],
)
def test_any_labels_will_do(learner, labels, pos_label):
    expected = learner.fit(X, y).template_
    assert_allclose(
        learner.set_params(pos_label=pos_label).fit(X, labels).template_, expected
    )


@pytest.mark.parametrize(
    ("stamps", "labels", "cause"),
    [
        (X, y + 1, "pass pos_label"),
        (X, 0 * y, "No sample"),
        (X, y[1:], "399"),
        (0 * X, y, "flat"),
    ],
)
def test_unusable_examples_are_explained(learner, stamps, labels, cause):
    with pytest.raises(ValueError, match=cause):
        learner.fit(stamps, labels)


def test_a_dask_array_teaches_the_same_template(learner):
    lazy = pytest.importorskip("dask.array").from_array(X, 70)
    assert_allclose(learner.fit(lazy, y).template_, learner.fit(X, y).template_)
