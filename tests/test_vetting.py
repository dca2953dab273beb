"""The feature bank, and the classifier made from it."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.ndimage import gaussian_filter
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline

from skshape import ShapeFeatures, make_stamp_classifier
from skshape._stamps import trees
from skshape.datasets import make_stamps
from skshape.templates import gaussian

import reference

X, y = make_stamps(1200, random_state=0)
NOISE = np.random.default_rng(0).normal(size=(300, 21, 21))
SOURCE = gaussian((21, 21), 1.4)


def features(stamps, **options):
    bank = ShapeFeatures(**options).fit(stamps)
    return dict(
        zip(bank.get_feature_names_out(), bank.transform(stamps).T, strict=True)
    )


def test_the_two_methods_features_match_the_reference():
    stamps = NOISE[:20] + np.linspace(-5, 10, 20)[:, None, None] * SOURCE
    found = features(stamps)
    for scale, core in [(0.5, np.s_[8:13, 8:13]), (1, np.s_[6:15, 6:15])]:
        template = gaussian((21, 21), 1.4 * scale)
        whole = [reference.log_bayes_factor(s, template) for s in stamps]
        center = [reference.log_bayes_factor(s[core], template[core]) for s in stamps]
        divergence = [reference.kl_divergence(s, template) for s in stamps]
        assert_allclose(np.sinh(found[f"log_bayes_all_x{scale}"]), whole, atol=1e-5)
        assert_allclose(np.sinh(found[f"log_bayes_center_x{scale}"]), center, atol=1e-5)
        assert_allclose(np.exp(found[f"kl_x{scale}"]) - 0.05, divergence, atol=1e-8)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("step", [1e-4, 0.5])
def test_the_whole_stamps_features_match_the_reference(dtype, step):
    rng = np.random.default_rng(0)
    stamps = rng.standard_t(3, (20, 36, 45)) + np.linspace(-3, 3, 45)
    stamps = ((stamps / step).round() + 1000).astype(dtype)
    found = features(stamps)
    for i, stamp in enumerate(stamps.astype(float)):
        for name, value in reference.stamp_context(stamp, stamp[8:29, 12:33]).items():
            assert found[name][i] == pytest.approx(value, abs=1e-4), name


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_level_and_noise_are_those_of_the_pixels_present(dtype):
    stamps = (3 * NOISE[:30] + 2 * SOURCE).round(1).astype(dtype)
    for i, stamp in enumerate(stamps):
        stamp.flat[: 5 * i] = np.nan
    found = np.sinh(features(stamps)["ring_0"])
    expected = [
        (s[10, 10] - np.nanmedian(s)) / reference.stamp_noise(s) for s in stamps
    ]
    assert_allclose(found, expected, atol=1e-5)


def test_single_precision_gives_nearly_the_same_features():
    bank = ShapeFeatures().fit(X)
    assert_allclose(bank.transform(X), bank.transform(X.astype(float)), atol=1e-4)


def test_what_lies_far_from_the_centre_can_mark_an_artefact():
    stamps, _ = make_stamps(400, width=41, real_fraction=1, random_state=0)
    is_real = np.arange(400) % 2
    stamps[0::4, 3] += 2
    stamps[2::4, 33:36, 4:7] += 8
    model = make_stamp_classifier(random_state=0).fit(stamps[:300], is_real[:300])
    assert model.score(stamps[300:], is_real[300:]) > 0.97


def test_amplitudes_are_in_noise_levels():
    found = features(7 * (NOISE + 5 * SOURCE))
    assert np.sinh(found["ring_0"]).mean() == pytest.approx(5, rel=0.06)
    assert np.sinh(features(7 * NOISE)["snr_x1"]).std() == pytest.approx(1, rel=0.15)


@pytest.mark.parametrize(
    ("name", "stamps"),
    [
        ("shift_x1", NOISE + 10 * np.roll(SOURCE, 1, axis=0)),
        ("elongation_x1", NOISE + 10 * gaussian((21, 21), (1, 2.5))),
        ("size_x1", NOISE + 10 * gaussian((21, 21), 2.5)),
        ("lowest_center", NOISE + 10 * (SOURCE - np.roll(SOURCE, 2, axis=0))),
        ("highest_all", NOISE + 30 * np.roll(SOURCE, 8, axis=0)),
        ("texture_1", gaussian_filter(NOISE, (0, 1, 1))),
        ("excess", NOISE + 100 * SOURCE),
        ("flat", np.where(np.arange(21) < 5, 0, NOISE)),
        ("missing", np.where(np.arange(21) < 5, np.nan, NOISE)),
    ],
)
def test_each_feature_rises_with_the_flaw_that_it_is_named_for(name, stamps):
    assert np.median(features(stamps)[name]) > features(NOISE + 10 * SOURCE)[name].max()


@pytest.mark.parametrize(
    "shape", [(7, 7), (8, 63), (63, 63), (3,), (40,), (1, 30), (7, 8, 9)]
)
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_features_are_finite_and_tame_for_any_stamp(shape, dtype):
    rng, top = np.random.default_rng(0), np.finfo(dtype).max
    noise, peak = rng.normal(size=shape), gaussian(shape, 1.4)
    stamps = [noise, 0 * noise, peak, peak > 0.99, noise * np.nan, np.sign(noise) * top]
    stamps += [np.where(noise > 1, fault, noise) for fault in (np.nan, -np.inf, top)]
    stamps += [np.indices(shape)[-1] * 0.1, noise * np.finfo(dtype).smallest_subnormal]
    values = ShapeFeatures().fit_transform(np.array(stamps, dtype))
    assert values.dtype == dtype and abs(values).max() < 30


@pytest.mark.parametrize("template", [gaussian((21, 21), 1.4), gaussian((15, 15), 1.4)])
def test_an_array_template_is_stretched_to_each_scale(template):
    stretched = ShapeFeatures(template=template).fit(X).templates_
    assert_allclose(stretched, ShapeFeatures().fit(X).templates_, atol=0.11)


@pytest.mark.parametrize("scales", [(), (1, 1), (0, 1)])
def test_bad_scales_are_named(scales):
    with pytest.raises(ValueError, match="scales"):
        ShapeFeatures(scales=scales).fit(X)


@pytest.fixture(
    scope="module", params=[None, LogisticRegression()], ids=["default", "linear"]
)
def model(request):
    return make_stamp_classifier(estimator=request.param, random_state=0).fit(X, y)


def test_the_classifier_is_a_plain_pipeline_that_works_untuned(model):
    assert type(model) is Pipeline and isinstance(model[0], ShapeFeatures)
    assert model.score(*make_stamps(1000, random_state=1)) > 0.98


def test_sources_far_brighter_than_any_in_training_are_accepted(model):
    bright, _ = make_stamps(100, snr=(300, 30_000), real_fraction=1, random_state=1)
    assert model.predict(bright).mean() > 0.95
    assert model.predict([SOURCE])


def test_a_bad_pixel_or_column_does_not_hide_a_source(model):
    sources = X[y == 1]
    sources[::2, 10, 10], sources[1::2, :, 10] = np.nan, np.nan
    assert model.predict(sources).mean() > 0.97


def test_blank_stamps_are_as_unlike_a_source_as_noise(model):
    blank = model.predict_proba([np.full((21, 21), np.nan), np.ones((21, 21))])[:, 1]
    assert blank.max() <= np.quantile(model.predict_proba(NOISE)[:, 1], 0.6)


def test_the_seed_decides_the_model_and_the_given_estimator_is_untouched():
    estimator = LogisticRegression()
    make_stamp_classifier(estimator=estimator, random_state=0).fit(X[:50], y[:50])
    assert estimator.random_state is None and not hasattr(estimator, "coef_")
    first, second = (
        make_stamp_classifier(random_state=1).fit(X[:50], y[:50]) for _ in range(2)
    )
    assert_array_equal(first.predict_proba(X), second.predict_proba(X))


@pytest.mark.parametrize("hole", [np.s_[:, :7], np.s_[:, 17:24], np.s_[:, :20, :20]])
def test_holes_do_not_make_noise_look_real_to_the_default(hole):
    stamps, labels = make_stamps(500, width=41, snr=(4, 20), random_state=0)
    model = make_stamp_classifier(random_state=0).fit(stamps, labels)
    noise = np.random.default_rng(1).normal(size=(500, 41, 41)).astype("f4")
    whole = model.predict(noise).mean()
    noise[hole] = np.nan
    assert model.predict(noise).mean() <= whole + 0.01


def test_labels_of_one_class_are_refused():
    with pytest.raises(ValueError, match=r"one class, 'bogus'.*inject_sources"):
        make_stamp_classifier().fit(X[:20], ["bogus"] * 20)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_stored_trees_give_scikit_learns_probabilities(n_classes):
    train, test = np.random.default_rng(0).integers(9, size=(2, 400, 6)).astype(float)
    labels = (train[:, 0] + train[:, 1] * train[:, 2]) // 9 % n_classes
    booster = HistGradientBoostingClassifier(
        max_depth=5, max_features=0.2, random_state=0
    )
    found = trees.probabilities(trees.grow(train, labels, None, 0), test)
    assert_allclose(found, booster.fit(train, labels).predict_proba(test), atol=1e-12)


@pytest.mark.parametrize("name", ["features", "leaves"])
def test_damaged_trees_are_refused(name):
    model = make_stamp_classifier(random_state=0).fit(X[:50], y[:50])
    arrays = model[-1].trees_
    arrays[name] = arrays[name] + 999 if name == "features" else arrays[name][..., 1:]
    with pytest.raises(ValueError, match="damaged"):
        model.predict(X)
