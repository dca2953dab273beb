"""`TemplateDetector`, `cut_stamps` and the metrics."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.ndimage import convolve1d, gaussian_filter
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV

from skshape import TemplateDetector, cut_stamps, detect
from skshape.datasets import make_image, make_signal
from skshape.metrics import match_positions, precision_recall_f1
from skshape.templates import gaussian

X, y, _ = zip(
    *(
        make_signal(2000 + 100 * i, 12, amplitude=(2, 5), random_state=i)
        for i in range(6)
    ),
    strict=True,
)


def test_without_labels_it_follows_the_rules_of_detect():
    detector = TemplateDetector(5, false_alarms=1).fit(X)
    assert_array_equal(detector.detect(X[0]), detect(X[0], 5, false_alarms=1))
    assert_array_equal(detector.detect(X)[1]["position_0"], detector.predict(X)[1])


def test_labels_teach_it_to_pass_over_peaks_of_the_wrong_kind():
    def scene(seed):
        image, positions, _ = make_image(
            (150, 150), 30, amplitude=(8, 20), random_state=seed
        )
        hot = np.random.default_rng(seed).random(image.shape) < 0.001
        return image + 60 * hot, positions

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
    assert search.fit(X, y).best_params_ == {"sigma": 5}
    assert pickle.loads(pickle.dumps(search)).score(X, y) == search.score(X, y) > 0.9


def test_labels_teach_it_which_events_of_a_train_to_keep():
    beats, data = np.arange(50, 8000, 100), np.zeros(8000)
    data[beats], data[beats[::4] + 50] = 300, 200  # some extra ones fall in between
    signal = gaussian_filter(data, 3) + np.random.default_rng(0).normal(size=8000)
    detector = TemplateDetector(3, min_distance=30, min_amplitude="auto", tolerance=2)
    assert detector.fit([signal]).score([signal], [beats]) < 0.9
    assert detector.fit([signal], [beats]).score([signal], [beats]) == 1


def test_positions_in_the_wrong_order_get_a_warning():
    image, positions, _ = make_image((100, 100), 9, random_state=0)
    with pytest.warns(UserWarning, match="row, column"):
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
    assert detector.fit([clean], [[]]).score([clean, 0 * clean], [[], []]) == 1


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
