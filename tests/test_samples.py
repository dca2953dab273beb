"""The forms that X takes, and hard stamps, for every transformer."""

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skshape import BayesTemplateTransformer, KLDivergenceTransformer, ShapeFeatures
from skshape.datasets import make_stamps
from skshape.templates import gaussian

X = make_stamps(12, random_state=0)[0].astype(float)


@pytest.fixture(
    params=[KLDivergenceTransformer, BayesTemplateTransformer, ShapeFeatures]
)
def transformer(request):
    return request.param()


def test_stamps_and_flat_rows_give_the_same_scores(transformer):
    rows, expected = X.reshape(12, 441), transformer.fit_transform(X)
    assert_allclose(transformer.transform(rows), expected)
    assert_allclose(transformer.fit_transform(rows), expected)
    assert_allclose(transformer.transform(np.asfortranarray(X)), expected)
    assert_allclose(transformer.transform(list(X)), expected)
    assert transformer.transform(X[:0]).shape == (0, expected.shape[1])
    assert X.flags.writeable


def test_a_data_frame_gives_the_same_scores_under_its_index(transformer):
    pandas = pytest.importorskip("pandas")
    frame = pandas.DataFrame(X.reshape(12, 441), index=range(5, 17)).add_prefix("p")
    scores = clone(transformer).set_output(transform="pandas").fit_transform(frame)
    assert_allclose(scores, transformer.fit_transform(X))
    assert list(scores.index) == list(frame.index)


@pytest.mark.parametrize(
    "cell",
    [np.array, np.ndarray.tolist, np.ravel, lambda x: np.fromiter(x, object)],
    ids=["array", "list", "flat", "nested"],
)
def test_a_column_of_stamps_joins_a_catalogue(transformer, cell):
    pandas = pytest.importorskip("pandas")
    frame = pandas.DataFrame({"a": list(map(cell, X)), "mag": 1.5}, index=range(5, 17))
    expected = transformer.fit_transform(X)
    # In its pandas output, scikit-learn 1.6 drops the index of any Series.
    for chosen in [["a"]] if sklearn.__version__.startswith("1.6.") else ["a", ["a"]]:
        both = ColumnTransformer([("s", transformer, chosen)], remainder="passthrough")
        found = both.set_output(transform="pandas").fit_transform(frame)
        assert_allclose(found, np.c_[expected, frame["mag"]])
        assert list(found) == list(both.get_feature_names_out())
        assert list(found.index) == list(frame.index)
    with pytest.raises(ValueError, match="ColumnTransformer"):
        transformer.fit(frame)


def test_columns_of_stamps_are_channels_and_an_empty_cell_is_missing(transformer):
    cells, stamps = np.empty((6, 2), object), X.copy()
    cells.flat[1:] = np.fromiter(X[1:], object)
    stamps[0] = np.nan
    expected = transformer.fit_transform(stamps).reshape(6, -1)
    assert_allclose(transformer.fit_transform(cells), expected, atol=1e-6)
    cells[0, 0] = X[0, :9]
    with pytest.raises(ValueError, match="ragged"):
        transformer.transform(cells)


def test_channels_are_scored_one_by_one_in_any_layout(transformer):
    first = X.reshape(4, 3, 21, 21)
    last = np.moveaxis(first, 1, -1)
    expected = transformer.fit_transform(X).reshape(4, -1)
    for data, axis, shape in [
        (first, 1, None),
        (last, -1, None),
        (first, 1, (21, 21)),
        (first.reshape(4, 3, 441), 1, None),
        (last.reshape(4, 441, 3), 2, None),
        (last.reshape(4, 441, 3), 2, (21, 21)),
        (first.reshape(4, -1), 1, (3, 21, 21)),
        (last.reshape(4, -1), -1, (21, 21, 3)),
    ]:
        transformer.set_params(channel_axis=axis, sample_shape=shape)
        assert_allclose(transformer.fit_transform(data), expected, atol=1e-6)
        assert transformer.get_feature_names_out()[-1].endswith("_ch2")


@pytest.mark.parametrize("length", [49, 121, 961])
def test_other_square_rows_are_ambiguous(transformer, length):
    rows, side = np.zeros((2, length)), int(length**0.5)
    with pytest.raises(ValueError, match=rf"\({side}, {side}\).*\({length},\)"):
        transformer.fit(rows)
    for shape in [(side, side), (length,)]:
        assert (
            transformer.set_params(sample_shape=shape).fit(rows).sample_shape_ == shape
        )


def test_even_squares_are_signals_only_to_the_bayes_transformer():
    assert BayesTemplateTransformer().fit(np.zeros((2, 100))).sample_shape_ == (100,)
    with pytest.raises(ValueError, match="ambiguous"):
        KLDivergenceTransformer().fit(np.zeros((2, 100)))


@pytest.mark.parametrize(("window", "shape"), [(7, (121,)), ((7, 7), (11, 11))])
def test_an_array_template_settles_what_square_rows_are(transformer, window, shape):
    transformer.set_params(template=gaussian(window, 1)).fit(np.zeros((2, 121)))
    assert transformer.sample_shape_ == shape


@pytest.mark.parametrize(
    ("shape", "message"),
    [
        ((2, 31, 31), r"\(31, 31\).*\(21, 21\).*Crop"),
        ((2, 9, 49), r"\(9, 49\).*\(21, 21\).*Crop"),
        ((21, 21), r"\(21,\).*\(21, 21\).*X\[None\]"),
    ],
)
def test_another_shape_is_refused_with_both_shapes_and_the_cure(
    transformer, shape, message
):
    with pytest.raises(ValueError, match=message):
        transformer.fit(X).transform(np.zeros(shape))


@pytest.mark.parametrize(
    ("factor", "offset"), [(1e-15, 0), (1e15, 0), (1e-200, 0), (1, 1e4)]
)
def test_units_do_not_change_the_scores(transformer, factor, offset):
    expected = transformer.fit_transform(X)
    assert_allclose(transformer.transform(X * factor + offset), expected, atol=1e-5)


def test_a_pixel_at_the_float32_limit_gives_finite_scores(transformer):
    stamps = X.astype("f4")
    stamps[:8, 10, 9], stamps[4:, 3, 3] = 3.4e38, -3.4e38
    scores = transformer.fit_transform(stamps)
    assert scores.dtype == np.float32 and np.isfinite(scores).all()


def test_missing_pixels_do_not_make_noise_look_real(transformer):
    model = make_pipeline(transformer, StandardScaler(), LogisticRegression())
    model.fit(*make_stamps(1500, random_state=0))
    noise = np.random.default_rng(1).normal(size=(500, 21, 21))
    whole = model.predict(noise).mean()
    for hole in [np.s_[:, :7], np.s_[:, 7:14], np.s_[:, :10, :10]]:
        holed = noise.copy()
        holed[hole] = np.nan
        assert model.predict(holed).mean() <= whole + 0.01
    if not isinstance(transformer, KLDivergenceTransformer):  # there it is uniform
        blank = model.predict_proba(np.full((1, 21, 21), np.nan))[0, 1]
        assert blank <= np.quantile(model.predict_proba(noise)[:, 1], 0.75)


def test_changing_the_template_after_fit_changes_nothing(transformer):
    template = gaussian((21, 21), 2)
    expected = transformer.set_params(template=template).fit_transform(X)
    template[:] = np.eye(21)
    assert (transformer.transform(X) == expected).all()
