"""What the parameters mean, and the transformers at work in scikit-learn."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import Pipeline, make_pipeline, make_union

from skshape import BayesTemplateTransformer as Bayes
from skshape import KLDivergenceTransformer as KL
from skshape.datasets import make_stamps
from skshape.templates import disc, gaussian, lorentzian

import reference
from helpers import K, S, Z, assert_scores

EVERYTHING = ("center", "max", "offset", "amplitude", "map")


@pytest.mark.parametrize(
    ("shape", "options", "window", "sigma"),
    [
        ((150,), {}, (150,), 150**0.5),
        ((150,), {"width": 49}, (49,), 7),
        ((150,), {"sigma": 3}, (25,), 3),
        ((21, 21), {}, (13, 13), 1.4),
        ((21, 9), {"sigma": (1, 2)}, (9, 9), (1, 2)),
        ((8, 9, 10), {"width": (3, 4, 5)}, (3, 4, 5), 1.4),
    ],
)
def test_bayes_defaults_for_sigma_and_width(shape, options, window, sigma):
    fitted = Bayes(**options).fit(np.zeros((1, *shape)))
    assert_allclose(fitted.template_, gaussian(window, sigma))


def test_bayes_features_of_the_small_example():
    bayes = Bayes(template=K, features=EVERYTHING)
    amplitude = np.polyfit(K, Z[:5], 1)[0]
    assert_scores(bayes.fit_transform([Z])[0], np.r_[S[4], S[2], 2, amplitude, S])
    names = bayes.get_feature_names_out()
    assert list(names[:3]) == ["log_bayes_center", "log_bayes_max", "offset"]
    assert list(names[3:6]) == ["amplitude", "log_bayes_map_0", "log_bayes_map_1"]


@pytest.mark.parametrize("shape", [(2, 5000), (3, 60, 70), (30, 12, 11)])
def test_the_best_window_is_the_best_of_the_map_inside(shape, small_tiles):
    X = np.random.default_rng(0).normal(size=shape)
    X[0, 3] = np.nan
    bayes = Bayes(1.0, 6, features=("max", "offset", "map"), sign="both").fit(X)
    for best, offset, *scores in bayes.transform(X):
        inside = np.reshape(scores, shape[1:])[(slice(3, -2),) * (len(shape) - 1)]
        position = np.add(np.unravel_index(inside.argmax(), inside.shape), 3)
        assert best == pytest.approx(inside.max(), rel=1e-6)
        assert offset == pytest.approx(
            np.linalg.norm(position - np.array(shape[1:]) // 2)
        )


def test_windows_without_samples_score_as_constant_ones():
    X = np.stack([np.full((21, 21), np.nan), np.ones((21, 21))])
    blank, constant = Bayes(features=EVERYTHING).fit_transform(X)
    assert_scores(blank[:4], constant[:4])
    assert_scores(blank[4:], np.full(441, reference.log_bayes_of_r(0, 167)))
    assert blank[3] == 0


def test_kl_width_is_the_central_part():
    X = np.random.default_rng(0).random((4, 30, 31))
    assert_allclose(KL(width=21).fit_transform(X), KL().fit_transform(X[:, 5:26, 5:26]))


@pytest.mark.parametrize("transformer", [KL, Bayes])
def test_a_template_is_a_name_a_callable_or_an_array(transformer):
    X = np.random.default_rng(0).random((4, 15, 15))
    named = transformer(2.0, 9, template="lorentzian").fit_transform(X)
    for template in (lorentzian, lorentzian((9, 9), 2), lorentzian((13, 13), 2)):
        assert_allclose(transformer(2.0, 9, template=template).fit_transform(X), named)


@pytest.mark.parametrize("transformer", [KL, Bayes])
def test_a_disc_is_known_by_its_name(transformer):
    X = np.random.default_rng(0).random((4, 15, 15))
    named = transformer(3.0, 11, template="disc").fit(X)
    assert_allclose(named.template_, disc((11, 11), 3))


def test_kl_pads_a_small_template_with_zeros():
    X = np.random.default_rng(0).random((4, 21, 21))
    small = KL(template=gaussian((13, 13), 1.4))
    assert_allclose(small.fit_transform(X), KL().fit_transform(X))


@pytest.mark.parametrize("transformer", [KL, Bayes])
@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"sigma": 0}, "sigma"),
        ({"sigma": np.nan}, "sigma"),
        ({"sigma": (1, 2, 3)}, "sigma"),
        ({"width": 23}, "width"),
        ({"width": 5.5}, "width"),
        ({"width": 1}, "width"),
        ({"template": "square"}, "template"),
        ({"template": np.ones((5, 5))}, "template"),
        ({"template": np.eye(23)}, "template"),
        ({"template": K}, "template"),
        ({"template": lambda shape, sigma: np.eye(3)}, "template"),
        ({"sample_shape": (9, 49)}, "sample_shape"),
        ({"channel_axis": 0}, "channel_axis"),
    ],
)
def test_a_bad_parameter_is_named_in_fit(transformer, options, named):
    with pytest.raises(ValueError, match=named):
        transformer(**options).fit(np.zeros((2, 21, 21)))


@pytest.mark.parametrize(
    ("transformer", "named"),
    [
        (KL(template="ricker"), "negative"),
        (Bayes(features=()), "features"),
        (Bayes(features="middle"), "features"),
        (Bayes(width=9, template=np.eye(5)), "width"),
    ],
)
def test_each_transformer_checks_its_own_parameters(transformer, named):
    with pytest.raises(ValueError, match=named):
        transformer.fit(np.zeros((2, 21, 21)))


def test_two_samples_warn_and_score_zero():
    with pytest.warns(UserWarning, match="fitted exactly"):
        assert not Bayes().fit_transform([[1, 2], [4, 3]]).any()


def test_the_published_filter_scores_near_92_percent_and_the_union_beats_it():
    X, y = make_stamps(3000, random_state=0)
    alone = cross_val_score(make_pipeline(KL(), LogisticRegression()), X, y).mean()
    union = make_pipeline(make_union(KL(), Bayes()), LogisticRegression(max_iter=500))
    assert 0.89 < alone < 0.95
    assert cross_val_score(union, X, y).mean() > alone


def best_parameters(X, y, bayes, grid):
    model = Pipeline([("bayes", bayes), ("classify", LogisticRegression())])
    grid = {f"bayes__{name}": values for name, values in grid.items()}
    return GridSearchCV(model, grid, cv=3, scoring="roc_auc").fit(X, y).best_params_


@pytest.mark.parametrize("sigma", [1.0, 2.0])
def test_grid_search_recovers_the_sigma_of_the_data(sigma):
    y = np.arange(3000) % 2
    X = np.random.default_rng(0).normal(size=(3000, 21, 21))
    X[y == 1] += gaussian((21, 21), sigma) * 1.5 / sigma
    grid = {"sigma": [0.5, 1.0, 2.0, 4.0]}
    assert best_parameters(X, y, Bayes(width=21, features="center"), grid) == {
        "bayes__sigma": sigma
    }


@pytest.mark.parametrize(("neighbour", "width"), [(0, 21), (30, 7)])
def test_grid_search_prefers_a_narrow_window_among_neighbours(neighbour, width):
    rng = np.random.default_rng(0)
    source, y = gaussian((21, 21), 1.4), np.arange(3000) % 2
    X = rng.normal(size=(3000, 21, 21)) + y[:, None, None] * source
    for stamp in X:
        stamp += (
            neighbour * rng.random() * np.roll(source, rng.choice([-8, 8], 2), (0, 1))
        )
    bayes = Bayes(1.4, features="center")
    assert best_parameters(X, y, bayes, {"width": [7, 21]}) == {"bayes__width": width}
