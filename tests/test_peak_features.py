"""From many drifting records to one matrix."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.ndimage import gaussian_filter1d
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from skshape import PeakFeatures, detect, io
from skshape.datasets import make_runs
from skshape.plot import AlignmentDisplay

import reference

X, AREAS, POSITIONS = make_runs(30, n_peaks=8, random_state=1)
T = np.arange(1000)
CLOSE = {"rtol": 0.03, "atol": 20}  # the noise of an area is about 5


@pytest.fixture(scope="module")
def fitted():
    return PeakFeatures(4).fit(X[:20])


def runs(centers, heights, widths=4.0):
    """A noisy run for each row of centres."""
    profiles = np.exp(-(((T - np.asarray(centers)[..., None]) / widths) ** 2) / 2)
    clean = (np.asarray(heights)[..., None] * profiles).sum(axis=1)
    return np.random.default_rng(0).normal(clean)


def test_each_peak_is_one_column_also_in_new_runs_and_where_it_is_absent(fitted):
    assert (AREAS == 0).any()
    assert_allclose(fitted.transform(X), AREAS, **CLOSE)
    assert_allclose(fitted.positions_, POSITIONS, atol=6)
    assert_allclose(fitted.sigmas_, 4, rtol=0.05)


def test_a_row_depends_on_its_own_sample_alone(fitted):
    threads = pickle.loads(pickle.dumps(fitted)).set_params(n_jobs=2)
    assert_array_equal(fitted.transform(X[25:26]), threads.transform(X[22:])[3:4])


def test_it_is_stored_small_and_opens_from_a_model_file(fitted):
    assert len(pickle.dumps(fitted)) < 2000
    io.save_model(fitted, "features.skops")
    assert_array_equal(
        io.load_model("features.skops").transform(X[:2]), fitted.transform(X[:2])
    )


def test_a_grid_search_tunes_it_and_predicts_the_smallest_peak():
    model = make_pipeline(PeakFeatures(4), RidgeCV())
    grid = {"peakfeatures__max_shift": [0, None]}
    search = GridSearchCV(model, grid, cv=2).fit(X, AREAS[:, AREAS.mean(0).argmin()])
    assert search.best_params_ == {"peakfeatures__max_shift": None}
    assert search.best_score_ > 0.95


def test_a_bent_drift_and_a_common_broadening_are_followed():
    rng, centers = (
        np.random.default_rng(0),
        np.linspace(80, 920, 14) + np.arange(14) % 3 * 9,
    )
    bends = rng.uniform(-8, 8, (12, 1)) * np.sin(centers / 160)
    heights, widths = rng.uniform(20, 200, (12, 14)), rng.uniform(3.5, 5, (12, 1, 1))
    features = PeakFeatures(4).fit_transform(runs(centers + bends, heights, widths))
    assert_allclose(
        features, np.sqrt(2 * np.pi) * widths[:, 0] * heights, rtol=0.05, atol=20
    )


def test_two_kinds_of_sample_with_a_lone_peak_each_are_not_drawn_together():
    features = PeakFeatures(4).fit(runs([[300], [330]] * 5, [[50]]))
    assert_allclose(features.positions_, [300, 330], atol=0.5)


@pytest.mark.parametrize(("min_share", "count"), [(0.1, 4), (0.3, 3)])
def test_min_share_decides_on_a_rare_peak(min_share, count):
    heights = np.full((10, 4), 50.0)
    heights[2:, 1] = 0
    data = runs([[100, 350, 600, 800]], heights)
    assert len(PeakFeatures(4, min_share=min_share).fit(data).positions_) == count


@pytest.mark.parametrize("sign", ["negative", "both"])
def test_dips_have_negative_areas(sign):
    assert_allclose(
        PeakFeatures(4, sign=sign).fit_transform(-X[:12]), -AREAS[:12], **CLOSE
    )


def test_a_falling_coordinate_gives_its_units_and_the_names():
    angle = 60 - T / 50
    features = PeakFeatures(0.08, coordinate=angle, features=["area", "sigma"])
    matrix = features.fit_transform(X[:12])
    assert_allclose(50 * matrix[:, :8], AREAS[:12, ::-1], rtol=0.05, atol=30)
    assert_allclose(matrix[:, 8:][AREAS[:12, ::-1] > 500], 0.08, rtol=0.05)
    names = [
        f"{name}_{at:.2f}" for name in ("area", "sigma") for at in features.positions_
    ]
    assert features.get_feature_names_out().tolist() == names


def test_dates_are_a_coordinate():
    times = np.datetime64("2024-01-01T00:00") + T
    features = PeakFeatures(np.timedelta64(4, "m"), coordinate=times)
    assert_allclose(features.fit_transform(X[:12]) / 60, AREAS[:12], **CLOSE)
    assert features.get_feature_names_out()[0].startswith("area_2024-01-01T")


def test_positions_from_one_drifted_run_serve_for_all():
    k = (AREAS > 0).all(axis=1).argmax()
    table = detect(X[k], 4, false_alarms=1e-3)
    features = PeakFeatures(positions=table)
    assert_allclose(features.fit_transform(X), AREAS, rtol=0.05, atol=25)
    assert_array_equal(features.positions_, table["position_0"])


def test_a_given_position_beside_a_peak_is_not_moved_onto_it():
    data = runs([[300, 600]] * 6, [[80, 80]])
    assert abs(PeakFeatures(4, positions=[330]).fit_transform(data)).max() < 20


def test_images_are_shifted():
    rng, axes = np.random.default_rng(0), [np.arange(70), np.arange(90)]
    spots = np.array([[15, 20], [22, 70], [40, 40], [52, 18], [55, 66]])
    heights, shifts = rng.uniform(15, 60, (8, 5)), rng.uniform(-4, 4, (8, 2))
    heights[3, 2] = 0
    images = [
        rng.normal(
            sum(
                h * reference.peak(axes, at + shift, 1.5)
                for h, at in zip(row, spots, strict=True)
            )
        )
        for row, shift in zip(heights, shifts, strict=True)
    ]
    features = PeakFeatures(1.5, features="amplitude")
    assert_allclose(features.fit_transform(images), heights, rtol=0.05, atol=1.5)
    row, column = features.positions_[0]
    assert features.get_feature_names_out()[0] == f"amplitude_{row:.0f}_{column:.0f}"
    display = AlignmentDisplay.from_estimator(features, images)
    assert (
        np.nanmean(display.after, axis=0)[10:-10, 10:-10].max()
        > 2 * display.before.mean(axis=0).max()
    )


def test_a_blank_gives_zeros_and_only_a_gap_at_a_peak_gives_nan(fitted):
    data = np.array([np.zeros(1000), runs([[0]], [[0]])[0], X[25], X[25], T * np.nan])
    data[2, ::17] = np.nan
    data[3, int(POSITIONS[0]) - 35 : int(POSITIONS[0]) + 25] = np.nan
    zeros, noise, holed, cut, empty = fitted.transform(data)
    assert not zeros.any() and abs(noise).max() < 20 and np.isnan(empty).all()
    assert_allclose(holed, AREAS[25], **CLOSE)
    assert np.isnan(cut[0])
    assert_allclose(cut[2:], AREAS[25, 2:], **CLOSE)


def test_odd_samples_do_not_disturb_the_fit():
    data = np.vstack([np.zeros(1000), T * np.nan, X[:12]])
    assert_allclose(PeakFeatures().fit_transform(data)[2:], AREAS[:12], **CLOSE)


def test_a_peak_that_drifts_out_of_some_runs_leaves_no_hole():
    shifts = np.linspace(-12, 12, 10)[:, None]
    matrix = PeakFeatures(4).fit_transform(
        runs(np.add([200, 450, 520, 800, 992], shifts), [[60] * 5])
    )
    assert matrix.shape == (10, 4) and np.isfinite(matrix).all()


def test_a_batch_without_peaks_has_no_columns_and_says_so():
    with pytest.warns(UserWarning, match="No peak was found"):
        features = PeakFeatures(4, min_share=0.5).fit(runs([[0]] * 6, [[0]]))
    assert features.transform(X[:3]).shape == (3, 0)


@pytest.mark.parametrize(
    ("options", "data", "message"),
    [
        ({}, [X[0], X[1, :900]], "ragged.*pad them with NaN"),
        ({"features": ["height"]}, X[:2], "Each of features must be one of"),
        ({"features": []}, X[:2], "must not be empty"),
        ({"min_share": 10}, X[:2], "from 0 to 1"),
        ({"max_shift": -1}, X[:2], "max_shift"),
        ({"sign": "up"}, X[:2], "sign"),
        ({"positions": [5, 5]}, X[:2], "repeat"),
        ({"positions": [2000]}, X[:2], "outside the samples"),
        ({"coordinate": [T, T]}, X[:2], "share one"),
    ],
)
def test_bad_input_is_named(options, data, message):
    with pytest.raises(ValueError, match=message):
        PeakFeatures(4, **options).fit(data)


def test_samples_of_another_length_are_refused(fitted):
    with pytest.raises(ValueError, match=r"900 features.*expecting 1000"):
        fitted.transform(X[:2, :900])


def test_the_display_shows_the_tops_on_their_marks():
    model = make_pipeline(FunctionTransformer(np.negative), PeakFeatures(4)).fit(
        -X[:12]
    )
    display = AlignmentDisplay.from_estimator(model, -X[:12])
    at = display.positions.round().astype(int)
    assert_allclose(
        display.after[:, at], AREAS[:12] / (4 * np.sqrt(2 * np.pi)), rtol=0.03, atol=4
    )
    assert [len(ax.lines) for ax in display.axes_] == [12, 12]
    with pytest.raises(ValueError, match="no fitted PeakFeatures"):
        AlignmentDisplay.from_estimator(RidgeCV(), X)


def drifting(places, drift=0):
    rng = np.random.default_rng(0)
    areas = rng.uniform(300, 1500, (20, len(places)))
    offsets = np.arange(1000) - np.c_[places] - rng.uniform(-drift, drift, (20, 1, 1))
    peaks = np.exp(-(offsets**2) / 32) / np.sqrt(32 * np.pi)
    return rng.normal((areas[..., None] * peaks).sum(axis=1)), areas


FIVE = [150, 330, 480, 700, 850]


@pytest.mark.parametrize("gap", [12, 16, 20, 26])
def test_a_neighbour_does_not_pull_a_peak_off_its_place(gap):
    X, areas = drifting([200, 200 + gap])
    np.testing.assert_allclose(PeakFeatures(4).fit_transform(X), areas, rtol=0.05)


def test_a_later_run_may_drift_farther_than_any_in_training():
    X, areas = drifting(FIVE, 2)
    found = PeakFeatures(4).fit(X).transform(np.roll(X[:1], 20))
    np.testing.assert_allclose(found, areas[:1], rtol=0.05)


def test_a_drift_of_twenty_sigmas_is_followed():
    X, areas = drifting(FIVE, 80)
    np.testing.assert_allclose(PeakFeatures(4).fit_transform(X), areas, rtol=0.06)


def test_a_drift_that_grows_ever_faster_is_followed():
    rng, centers = np.random.default_rng(0), np.r_[60:500:37, 560, 650, 760, 850]
    drift = np.linspace(0, 90, 12)[:, None] * (centers / 850) ** 3
    heights = np.tile(rng.uniform(30, 300, len(centers)), (12, 1))
    found = PeakFeatures(4).fit_transform(runs(centers + drift, heights))
    assert_allclose(found, heights * 4 * np.sqrt(2 * np.pi), rtol=0.05, atol=20)


def test_two_peaks_that_no_sample_has_both_of_keep_their_columns():
    centers = np.add([90, 200, 340, 356, 480, 610], np.linspace(-9, 9, 12)[:, None])
    heights = np.full((12, 6), 40.0)
    heights[::2, 2] = heights[1::2, 3] = 0
    found = PeakFeatures(4).fit_transform(runs(centers, heights))
    assert_allclose(found, heights * 4 * np.sqrt(2 * np.pi), rtol=0.05, atol=20)


def test_a_line_that_moves_on_its_own_stays_in_one_column():
    centers = np.tile(np.array(FIVE, float), (16, 1))
    centers[:, 2] += np.random.default_rng(0).permutation(np.linspace(-25, 25, 16))
    features = PeakFeatures(4)
    found = features.fit_transform(runs(centers, [[50] * 5]))
    assert_allclose(found, np.full((16, 5), 200 * np.sqrt(2 * np.pi)), rtol=0.05)
    shift = features.align(runs(centers, [[50] * 5])).shift
    assert_allclose(features.positions_ + shift, centers, atol=2)


@pytest.mark.parametrize("ground", [50 * np.sin(T / 60), 1500 * np.exp(-T / 250)])
def test_the_baseline_is_as_soft_as_the_ground_needs(ground):
    X, areas = drifting(FIVE, 5)
    curved, level = PeakFeatures(4), PeakFeatures(4).fit(X)
    assert_allclose(curved.fit_transform(X + ground), areas, rtol=0.1, atol=25)
    assert curved.stiffness_ < level.stiffness_


def test_a_peak_that_has_no_column_adds_little_to_its_neighbour():
    X, areas = drifting(FIVE)
    stranger = 100 * np.exp(-((T - FIVE[1] - 30) ** 2) / 32)
    assert_allclose(PeakFeatures(4).fit(X).transform(X + stranger), areas, atol=100)


def test_align_gives_the_samples_their_shifts_and_names_the_failed():
    shifts = np.linspace(-10, 10, 9)[:, None]
    X = runs(FIVE + shifts, [[50] * 5])
    features = PeakFeatures(4).fit(X)
    X[7] = runs([[40, 235, 590, 610, 940]], [[50] * 5])[0]
    with pytest.warns(UserWarning, match="Samples 7 .* left unshifted"):
        result = features.align(X)
    good = np.arange(9) != 7
    assert_allclose(result.shift[good], shifts[good].repeat(5, 1), atol=0.4)
    assert_allclose(result.aligned[good][:, FIVE], 50, atol=4)
    assert_allclose(result.aligned[7], X[7], atol=1e-9)
    assert result.quality[good].min() > 0.9 > 0.5 > result.quality[7]


def test_an_area_is_the_same_whatever_else_is_asked_for():
    both = PeakFeatures(4, features=["amplitude", "area"]).fit_transform(X[:8])
    assert_array_equal(both[:, 8:], PeakFeatures(4).fit_transform(X[:8]))


@pytest.mark.parametrize("feature", ["area", "amplitude"])
def test_a_peak_that_is_shifted_out_of_a_sample_is_finite(feature):
    X = drifting([60, 330, 480, 700, 850], 2)[0]
    features = PeakFeatures(4, features=feature).fit(X)
    assert np.isfinite(features.transform(np.roll(X[:1], -80))).all()


def test_a_sigma_in_other_units_is_refused():
    with pytest.raises(ValueError, match="far less than the step"):
        PeakFeatures(0.04).fit(drifting(FIVE)[0])


def test_filtered_noise_does_not_pass_for_peaks_or_lower_the_baseline():
    x, rng = np.arange(2000), np.random.default_rng(0)
    heights = rng.uniform(0.7, 1.3, (20, 4)) * [200, 3, 80, 30]
    bells = np.exp(-(((x - np.c_[[300, 800, 1200, 1700]]) / 8) ** 2) / 2)
    ground = 2 * np.sin(x / 500 + np.c_[:20])
    noise = gaussian_filter1d(rng.normal(0, 0.1, ground.shape), 2)
    areas = PeakFeatures(8).fit_transform(heights @ bells + ground + noise)
    assert_allclose(areas, heights * bells.sum(axis=1), rtol=0.01, atol=5)
