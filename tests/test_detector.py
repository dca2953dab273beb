"""`TemplateDetector`, `cut_stamps` and the metrics."""

import copy
import pickle

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from scipy.ndimage import convolve1d, gaussian_filter
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.svm import LinearSVC

from skshape import TemplateDetector, cut_stamps, detect
from skshape.datasets import make_image, make_signal
from skshape.io import load_model, save_model
from skshape.metrics import match_positions, precision_recall_f1
from skshape.templates import gaussian

X, y, _ = zip(
    *(
        make_signal(2000 + 100 * i, 12, amplitude=(2, 5), random_state=i)
        for i in range(6)
    ),
    strict=True,
)


def two_kinds(seed):
    """A signal in which only the narrow peaks are wanted, and where those are."""
    rng, positions = np.random.default_rng(seed), np.arange(75, 6000, 150)
    is_wanted = rng.random(len(positions)) < 0.5
    peaks = [rng.uniform(6, 12) * gaussian(150, 4 if w else 8) for w in is_wanted]
    return rng.normal(np.concatenate(peaks)), positions[is_wanted]


MIXED, WANTED = zip(*map(two_kinds, range(4)), strict=True)


@pytest.fixture(scope="module")
def learned():
    return TemplateDetector(4, tolerance=3).fit(MIXED[:2], WANTED[:2])


def test_without_labels_it_follows_the_rules_of_detect():
    detector = TemplateDetector(5, false_alarms=1).fit(X)
    assert_array_equal(detector.detect(X[0]), detect(X[0], 5, false_alarms=1))
    assert_array_equal(detector.detect(X)[1]["position_0"], detector.predict(X)[1])


def test_labels_teach_it_to_pass_over_peaks_of_the_wrong_kind():
    def scene(seed):
        image, positions, _ = make_image(
            (150, 150), 30, amplitude=(8, 20), random_state=seed
        )
        seeds = np.random.default_rng(seed).random(image.shape) < 0.001
        return image + 300 * gaussian_filter(1.0 * seeds, (1, 3)), positions

    images, positions = zip(*map(scene, range(3)), strict=True)
    detector = TemplateDetector(1.5, tolerance=2)
    assert detector.fit(images[:2]).score(images[2:], positions[2:]) < 0.8
    assert (
        detector.fit(images[:2], positions[:2]).score(images[2:], positions[2:]) > 0.93
    )
    assert detector.predict(images)[0].shape[1] == 2


def test_grid_search_finds_the_width_and_the_result_pickles():
    search = GridSearchCV(
        TemplateDetector(scales=[1], tolerance=3), {"sigma": [1, 5, 25]}, cv=2
    )
    assert search.fit(X, y).best_estimator_.sigma_ == pytest.approx(5, rel=0.3)
    assert pickle.loads(pickle.dumps(search)).score(X, y) == search.score(X, y) > 0.9


def test_labels_teach_it_which_events_of_a_train_to_keep():
    beats, data = np.arange(50, 8000, 100), np.zeros(8000)
    data[beats], data[beats[::4] + 50] = 300, 200  # some extra ones fall in between
    signal = gaussian_filter(data, 3) + np.random.default_rng(0).normal(size=8000)
    detector = TemplateDetector(3, min_distance=30, min_amplitude="auto", tolerance=2)
    assert detector.fit([signal]).score([signal], [beats]) < 0.9
    assert detector.fit([signal], [beats]).score([signal], [beats]) == 1


def test_the_table_gains_a_probability_that_the_threshold_cuts(learned):
    detector = copy.copy(learned)
    rules, table = detect(MIXED[2], 4), detector.detect(MIXED[2])
    assert table.dtype.names == (*rules.dtype.names, "probability")
    every = detector.set_params(threshold=0).detect(MIXED[2])
    assert_array_equal(table, every[every["probability"] >= 0.5])
    assert len(every) >= len(rules) > len(table)
    assert 0 <= every["probability"].min() < every["probability"].max() <= 1

    def scores(threshold):
        (found,) = detector.set_params(threshold=threshold).predict(MIXED[2:3])
        return np.array(precision_recall_f1(WANTED[2], found, 3)[:2])

    assert np.sign(scores(0.97) - scores(0.02)).tolist() == [1, -1]


@pytest.mark.parametrize(
    "estimator",
    [None, RandomForestClassifier(10, random_state=0), LinearSVC()],
    ids=repr,
)
def test_any_classifier_learns_and_is_left_unfitted(estimator):
    detector = TemplateDetector(4, tolerance=3, estimator=estimator)
    assert detector.fit(MIXED[:2]).score(MIXED[2:], WANTED[2:]) < 0.75
    assert detector.fit(MIXED[:2], WANTED[:2]).score(MIXED[2:], WANTED[2:]) > 0.95
    assert not hasattr(estimator, "classes_")


def test_the_features_are_the_same_for_all_data(learned):
    image, spots, _ = make_image((80, 80), 9, random_state=0)
    other = TemplateDetector(1.5, min_distance=13, tolerance=2).fit([image], [spots])
    assert other.feature_names_ == learned.feature_names_
    assert len(set(other.feature_names_)) == learned.classifier_.n_features_in_


@pytest.mark.parametrize("region", [np.s_[:3000], np.arange(6000) < 3000])
def test_nothing_outside_the_labelled_region_counts_as_false(region, learned):
    part, regions = [at[at < 3000] for at in WANTED], [region] * 2
    assert learned.score(MIXED[2:], part[2:], region=regions) > 0.95
    assert learned.score(MIXED[2:], part[2:], region=[None] * 2) < 0.8

    detector = clone(learned).fit(MIXED[:2], part[:2], region=regions)
    table = detector.detect(MIXED[2])
    assert detector.score(MIXED[2:], WANTED[2:]) > 0.9
    misled = detector.fit(MIXED[:2], part[:2]).set_params(threshold=0).detect(MIXED[2])
    assert misled["probability"].max() < np.median(table["probability"])


def test_a_region_of_an_image_is_in_array_order():
    image, spots, _ = make_image((60, 120), 12, amplitude=(8, 9), random_state=0)
    detector, left = TemplateDetector(1.5, tolerance=2).fit([image]), spots[:, 1] < 60
    assert detector.score([image], [spots[left]], region=[np.s_[:, :60]]) == 1
    assert detector.score([image], [spots[left]], region=[np.s_[:60]]) < 0.8


@pytest.mark.parametrize("count", [1, 3, 10])
@pytest.mark.parametrize("first", [0, 1, 2])
def test_a_few_labels_are_no_worse_than_none(count, first):
    detector, clicks = TemplateDetector(5, tolerance=4), np.sort(y[first])[:count]
    expected = detector.fit(X[:1]).score(X[3:], y[3:])
    region = np.s_[: int(clicks[-1]) + 10]
    detector.fit([X[first]], [clicks], region=[region])
    assert detector.score(X[3:], y[3:]) >= expected


@pytest.mark.parametrize("region", [np.s_[:0], None], ids=["all true", "all false"])
def test_with_labels_of_one_kind_it_follows_the_rules(region):
    clicks = y[0][:3] if region else []
    detector = TemplateDetector(5, tolerance=4).fit(X[:1], [clicks], region=[region])
    assert_allclose(
        detector.predict(X[1:2])[0], detect(X[1], 5)["position_0"], atol=0.5
    )


@pytest.mark.parametrize(("sigma", "expected"), [(2.2, 5), (4.5, 4.5), (11, 5)])
def test_labels_correct_a_sigma_that_is_far_off(sigma, expected):
    detector = TemplateDetector(sigma, tolerance=4).fit(X[:2], y[:2])
    assert detector.sigma_ == pytest.approx(expected, rel=0.15)
    assert detector.sigma == sigma


@pytest.mark.parametrize(
    ("origin", "unit"),
    [(2.4e6, 0.125), (np.datetime64("2020"), np.timedelta64(1, "h"))],
)
def test_labels_and_predictions_are_on_the_coordinate(origin, unit):
    order = np.random.default_rng(0).permutation(6000)
    data, true = [x[order] for x in MIXED], [origin + at * unit for at in WANTED]
    given = {"coordinate": [origin + order * unit] * 2, "noise": [1, np.ones(6000)]}
    detector = TemplateDetector(4 * unit, tolerance=3 * unit)
    detector.fit(data[:2], true[:2], **given)
    assert detector.score(data[2:], true[2:], **given) > 0.95
    found = (detector.predict(data[2:], **given)[0] - origin) / unit
    assert precision_recall_f1(WANTED[2], found, 3)[2] > 0.95
    pytest.importorskip("skops")
    save_model(detector, "model.skops")
    assert load_model("model.skops").score(data[2:], true[2:], **given) > 0.95


@pytest.mark.parametrize("is_routed", [False, True])
def test_cross_validation_splits_the_regions_with_the_records(is_routed):
    detector, part = TemplateDetector(4, tolerance=3), [at[at < 3000] for at in WANTED]
    with sklearn.config_context(enable_metadata_routing=is_routed):
        if is_routed:
            detector.set_fit_request(region=True).set_score_request(region=True)
        scores = cross_val_score(
            detector, MIXED, part, cv=2, params={"region": [np.s_[:3000]] * 4}
        )
    assert (scores > 0.9).tolist() == [is_routed] * 2  # only routing reaches `score`


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"template": "learned"},
        {"template": {"narrow": gaussian(41, 4), "wide": "lorentzian"}},
        {"estimator": LinearSVC()},
    ],
    ids=["plain", "learned", "dict", "calibrated"],
)
def test_a_copy_a_pickle_and_a_model_file_find_the_same(options):
    pytest.importorskip("skops")
    detector = TemplateDetector(4, tolerance=3, **options).fit(MIXED[:1], WANTED[:1])
    save_model(detector, "model.skops")
    expected = detector.detect(MIXED[2])
    assert len(expected) > 10
    for other in (
        clone(detector).fit(MIXED[:1], WANTED[:1]),
        pickle.loads(pickle.dumps(detector)),
        load_model("model.skops"),
    ):
        assert_array_equal(other.detect(MIXED[2]), expected)


@pytest.mark.parametrize(
    ("parameters", "arguments", "cause"),
    [
        ({"threshold": 1.5}, {}, "threshold is a probability"),
        ({"threshold": -1}, {}, "threshold"),
        ({"estimator": "forest"}, {}, "estimator must be a classifier"),
        ({"template": "learned"}, {"y": [[]]}, "no example"),
        ({}, {"y": [[[10, 200]]]}, r"y\[0\] lie outside.*in samples"),
        ({}, {"y": [[[70, 10]]]}, r"swapped.*\(row, column\)"),
        ({}, {"region": [np.ones((80, 30), bool)]}, "region must be a boolean mask"),
        ({}, {"region": [np.s_[:2.5]]}, "slices of indices"),
        ({}, {"region": np.s_[:10]}, "region must be a list"),
        ({}, {"noise": [1, 1]}, "noise must be a list"),
        ({}, {"noise": [-1]}, "noise"),
    ],
)
def test_bad_labels_and_parameters_are_explained(parameters, arguments, cause):
    arguments = {"X": [gaussian((30, 80), 2)], "y": [[[15, 40]]]} | arguments
    with pytest.raises(ValueError, match=cause):
        TemplateDetector(2, tolerance=2, **parameters).fit(**arguments)


def test_indices_are_no_positions_on_dates():
    detector = TemplateDetector(
        np.timedelta64(4, "D"), tolerance=np.timedelta64(3, "D")
    )
    with pytest.raises(ValueError, match=r"pass coordinate\[indices\]"):
        detector.fit(
            MIXED[:1], WANTED[:1], coordinate=[np.arange(6000).astype("M8[D]")]
        )


def test_positions_in_the_wrong_order_are_refused():
    image, positions, _ = make_image((100, 100), 9, random_state=0)
    with pytest.raises(ValueError, match="row, column"):
        TemplateDetector(1.5, tolerance=1).fit([image], [positions[:, ::-1]])


def test_sigma_is_settled_in_fit():
    assert TemplateDetector().fit(X).sigma_ == pytest.approx(5, rel=0.2)


@pytest.mark.parametrize(
    ("sign", "heights"), [("positive", [9]), ("negative", [-9]), ("both", [9, -9])]
)
def test_a_learned_template_is_the_shape_at_the_true_positions(sign, heights):
    shape = np.r_[gaussian(33, 2)[:16], gaussian(33, 4)[16:]]
    impulses, positions = np.zeros(6000), np.arange(50, 6000, 100)
    impulses[positions] = np.resize(heights, len(positions))
    signal = convolve1d(impulses, shape) + np.random.default_rng(0).normal(size=6000)
    detector = TemplateDetector(4, template="learned", sign=sign, tolerance=1)
    assert_allclose(detector.fit([signal], [positions]).template_, shape, atol=0.07)
    assert detector.score([signal], [positions]) == 1
    assert_allclose(np.roll(detector.fit([signal]).template_, 1), shape, atol=0.2)


def test_a_given_array_is_copied_in_fit():
    template = gaussian(41, 5)
    detector = TemplateDetector(template=template).fit(X)
    expected = detector.detect(X[0])
    template[:] = 0
    assert_array_equal(detector.detect(X[0]), expected)


def test_labels_of_one_kind_still_fit():
    clean = gaussian_filter(1.0 * (np.arange(300) % 100 == 50), 3)
    detector = TemplateDetector(3, tolerance=2)
    assert detector.fit([clean], [[50, 150, 250]]).score([clean], [[50, 150, 250]]) == 1
    assert detector.fit([0 * clean], [[]]).score([0 * clean], [[]]) == 1


@pytest.mark.parametrize(
    ("tolerance", "data", "truth", "cause"),
    [
        (None, X, y, "Set tolerance"),
        (2, X, y[1:], "each of the 6"),
        (2, X[0], None, r"\[data\]"),
        (2, [X[0], np.eye(30)], None, "axes"),
        (2, X[:1], [np.eye(2)], r"\(k, 1\)"),
        (2, X[:1], [[np.nan]], "finite"),
    ],
)
def test_bad_input_is_explained(tolerance, data, truth, cause):
    with pytest.raises(ValueError, match=cause):
        TemplateDetector(5, tolerance=tolerance).fit(data, truth)


def test_it_must_be_fitted():
    with pytest.raises(NotFittedError):
        TemplateDetector(5).predict(X)


def test_stamps_are_centred_keep_channels_and_are_nan_beyond_the_edge():
    data = np.ma.masked_equal(np.arange(60, dtype="f4").reshape(2, 5, 6), 8)
    padded = np.pad(
        data.filled(np.nan), [(0, 0), (9, 9), (9, 9)], constant_values=np.nan
    )
    stamps = cut_stamps(data, [[0.4, 0.6], [4, 5], [-5, 9]], (3, 4))
    assert stamps.dtype == np.float32
    assert_array_equal(
        stamps, [padded[:, 8:11, 8:12], padded[:, 12:15, 12:16], padded[:, 3:6, 16:20]]
    )
    assert cut_stamps(data[0], [], 3).shape == (0, 3, 3)
    with pytest.raises(ValueError, match=r"\(k, ndim\)"):
        cut_stamps(data[0], [2, 3], 3)


@pytest.mark.parametrize("library", ["numpy", "pandas", "astropy.table", "dask.array"])
def test_stamps_are_cut_at_a_tables_positions(library):
    image, _, _ = make_image((60, 60), 3, amplitude=(300, 400), random_state=0)
    table, module = detect(image, 1.5), pytest.importorskip(library)
    if library == "dask.array":
        image = module.from_array(image, 16)
    elif library != "numpy":
        table = (module.DataFrame if library == "pandas" else module.Table)(table)
    assert list(cut_stamps(image, table, 5).reshape(3, 25).argmax(axis=1)) == [12] * 3


def test_matching_makes_as_many_pairs_as_possible_and_then_the_closest():
    assert_array_equal(match_positions([0, 2, 4], [2, 4, 6], 2), [[0, 1, 2], [0, 1, 2]])
    assert_array_equal(
        match_positions([[0, 0]], [[3, 4], [0, 1], [0, 2]], 5), [[0], [1]]
    )
    assert_array_equal(match_positions([7, 7], [7], 0)[1], [0])
    with pytest.raises(ValueError, match="coordinates"):
        match_positions([1], [[1, 2]], 1)


@pytest.mark.parametrize(
    ("true", "found", "expected"),
    [
        ([1, 9], [1, 2, 3], (1 / 3, 1 / 2, 0.4)),
        ([], [], (1, 1, 1)),
        ([1], [], (1, 0, 0)),
    ],
)
def test_precision_recall_and_f1(true, found, expected):
    assert precision_recall_f1(true, found, 2) == pytest.approx(expected)


def test_matching_in_batches_gives_the_pairs_of_the_whole(monkeypatch):
    true, found = np.random.default_rng(0).uniform(0, 100, (2, 400, 2))
    whole = match_positions(true, found, 3)
    monkeypatch.setattr("skshape.metrics._CLUSTERS_AT_ONCE", 7)
    assert_array_equal(match_positions(true, found, 3), whole)
