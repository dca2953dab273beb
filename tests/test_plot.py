"""The displays hold the right numbers, and draw them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.pipeline import make_pipeline

from skshape import (
    BayesTemplateTransformer,
    KLDivergenceTransformer,
    TemplateDetector,
    detect,
    make_stamp_classifier,
    measure,
    scan,
)
from skshape.datasets import make_five_peaks, make_image, make_stamps
from skshape.plot import (
    FitDisplay,
    GalleryDisplay,
    PeakFitDisplay,
    ProbabilityDisplay,
    ScanDisplay,
    ScoreDisplay,
)
from skshape.templates import gaussian, lorentzian, pulse, ricker

plt = pytest.importorskip("matplotlib.pyplot")

X, y = make_stamps(400, random_state=0)
WORDS = np.where(y == 1, "real", "spurious")


def published_filter(labels=y):
    return make_pipeline(KLDivergenceTransformer(), LogisticRegression()).fit(X, labels)


def drawn(display):
    display.figure_.canvas.draw()
    return display


@pytest.mark.parametrize("output", ["default", "pandas"])
def test_the_curve_of_a_one_score_pipeline_is_its_own(output):
    model = published_filter().set_output(transform=output).fit(X, y)
    search = GridSearchCV(model, {}, cv=2).fit(X, y)
    display = drawn(ScoreDisplay.from_estimator(search, X, y))
    expected = model[-1].coef_[0] * display.curve[0] + model[-1].intercept_
    assert_allclose(display.curve[1], 1 / (1 + np.exp(-expected)), rtol=1e-4)
    counts = [patch.get_data().values.sum() for patch in display.ax_.patches]
    assert counts == [200, 200]


def test_a_score_is_chosen_by_name_and_its_curve_rises_with_the_positive_class():
    bayes = BayesTemplateTransformer().fit(X)
    display = ScoreDisplay.from_estimator(
        bayes, X, WORDS, feature="log_bayes_max", pos_label="real"
    )
    assert_array_equal(display.scores, bayes.transform(X)[:, 1])
    assert display.class_names == ["spurious", "real"]
    assert display.curve[1, 0] < 0.5 < display.curve[1, -1]


def test_scores_that_are_not_finite_are_left_out():
    display = ScoreDisplay.from_scores([0, 0, 1, 1], [1, np.nan, 2, np.inf])
    assert_array_equal(display.scores, [1, 2])


def test_probabilities_are_those_of_the_positive_class_on_the_given_axes():
    model, (_, ax) = published_filter(WORDS), plt.subplots()
    display = ProbabilityDisplay.from_estimator(
        model, X, WORDS, threshold=0.3, pos_label="real", ax=ax
    )
    assert_array_equal(drawn(display).probabilities, model.predict_proba(X)[:, 0])
    assert ax.lines[0].get_xdata() == [0.3, 0.3]


@pytest.mark.parametrize(
    ("select", "rows"),
    [
        ("false_positives", [1, 0]),
        ("false_negatives", [4, 3]),
        ("true_positives", [5]),
        ("true_negatives", [2]),
        ("most_confident", [5, 1, 0]),
        ("least_confident", [0, 3, 2]),
        ([4, 0], [4, 0]),
        (np.arange(6) == 2, [2]),
        ([], []),
    ],
)
def test_a_gallery_shows_the_selection_with_the_surest_first(select, rows):
    p, labels = np.array([0.5, 0.8, 0.25, 0.4, 0.1, 0.9]), [0, 0, 0, 1, 1, 1]
    display = GalleryDisplay.from_predictions(
        X[:6].reshape(6, 441), p, labels, select=select, max_stamps=3
    )
    assert drawn(display).indices.tolist() == rows
    assert_array_equal(display.stamps[:, 0], X[rows])
    assert_array_equal(display.probabilities, p[rows])


def test_a_gallery_follows_the_models_threshold_and_channels():
    channels = np.stack([X, -X], axis=-1)
    model = make_stamp_classifier(estimator=LogisticRegression(), channel_axis=-1)
    frozen = FrozenEstimator(model.fit(channels, y))
    strict = FixedThresholdClassifier(frozen, threshold=0.97).fit(channels, y)
    display = GalleryDisplay.from_estimator(
        strict, channels, y, select="false_negatives", max_stamps=400
    )
    missed = (y == 1) & (model.predict_proba(channels)[:, 1] < 0.97)
    assert sorted(display.indices) == np.flatnonzero(missed).tolist()
    assert len(display.ax_.images) == 2 * missed.sum() > 0


@pytest.mark.parametrize("shape", [(30,), (7, 9), (7, 8, 9)])
@pytest.mark.parametrize("value", [np.nan, 1.0, 3e38])
def test_flat_missing_and_extreme_stamps_are_drawn(shape, value):
    stamps = np.full((2, *shape), value, "f4")
    stamps[0].flat[0] *= -1
    gallery = drawn(GalleryDisplay.from_predictions(stamps, [0.1, 0.9]))
    fit = drawn(FitDisplay.from_template(stamps[0], gaussian(shape, 1.4)))
    assert len(gallery.ax_.images) + len(gallery.ax_.lines) == 2
    assert np.isfinite(fit.fit).all()


def test_the_fit_is_the_templates_on_its_background_despite_holes():
    bayes = BayesTemplateTransformer(background=1, channel_axis=1)
    model = make_pipeline(bayes.fit(np.zeros((1, 2, 21, 21))))
    stamp = np.multiply.outer([7, -2], gaussian((21, 21), 1.4)) + np.arange(21)
    holed = np.ma.masked_where(stamp > 16, stamp)
    display = drawn(FitDisplay.from_estimator(model, holed))
    assert_allclose(display.amplitudes, [7, -2])
    assert_allclose(display.fit, stamp[:, 4:17, 4:17])
    assert display.axes_.shape == (2, 3)


def test_a_scan_marks_the_detections_on_the_coordinate():
    signal, positions, _ = make_five_peaks()
    detector, (figure, axes) = TemplateDetector(12).fit([signal]), plt.subplots(1, 2)
    display = ScanDisplay.from_estimator(
        detector, signal, threshold=20, coordinate=-2 * np.arange(1000), ax=axes[1]
    )
    assert_array_equal(
        display.log_bayes, scan(signal, detector.template_, background=1)
    )
    marks = drawn(display).axes_[0].collections[0].get_offsets()
    assert_allclose(marks[:, 0], -2 * positions, atol=4)
    assert display.axes_[1].lines[-1].get_ydata() == [20, 20]
    assert figure.axes == [axes[0], *display.axes_]


@pytest.mark.parametrize("shape", [(40, 60), (12, 40, 60)])
def test_marks_on_images_are_at_column_and_row(shape):
    image, positions, _ = make_image(shape, 3, random_state=0)
    template = gaussian((9,) * len(shape), 1.5)
    display = drawn(ScanDisplay.from_template(image, template, positions=positions))
    assert_allclose(display.axes_[1].collections[0].get_offsets(), positions[:, :-3:-1])


def test_a_long_record_keeps_its_extremes_and_gets_a_close_up_on_its_dates():
    signal = np.random.default_rng(0).normal(size=200_000)
    signal[[77_777, 150_001]] = 50, -40
    times = np.datetime64("1970-01-01", "h") + np.arange(len(signal))
    display = ScanDisplay.from_template(
        signal,
        gaussian(9, 1),
        positions=[77_777],
        coordinate=times,
        coordinate_label="$t",
    )
    heights = drawn(display).axes_[0].lines[0].get_ydata()
    assert (heights.max(), heights.min(), len(heights)) == (50, -40, 5000)
    days, heights = display.close_up_axes_[0].lines[0].get_data()
    assert_array_equal(heights, signal[np.round(24 * days).astype(int)])
    assert heights.max() == 50
    assert display.axes_[1].get_xlabel() == "$t"


def test_a_crowded_field_keeps_its_spots_and_gets_a_close_up_of_a_few():
    rng = np.random.default_rng(0)
    image, spots = rng.normal(size=(700, 900)), rng.integers(0, 700, (3000, 2))
    image[333, 555] = 99
    display = ScanDisplay.from_template(image, gaussian((5, 5), 1), positions=spots)
    whole, part = drawn(display).axes_[0], display.close_up_axes_[0]
    assert whole.images[0].get_array()[333 // 2, 555 // 2] == 99
    assert len(whole.collections[0].get_offsets()) == 3000
    left, right, bottom, top = (int(edge + 0.5) for edge in part.images[0].get_extent())
    assert_array_equal(part.images[0].get_array(), image[top:bottom, left:right])
    inside = ((spots >= (top, left)) & (spots < (bottom, right))).all(axis=1)
    assert_array_equal(part.collections[0].get_offsets(), spots[inside, ::-1])
    assert 30 < inside.sum() < 300


@pytest.mark.parametrize(
    "template",
    ["pulse", "step", "learned", ricker, gaussian(40, 5), {1: "moffat", 2: "ricker"}],
    ids=["name", "step", "learned", "function", "array", "dict"],
)
def test_every_kind_of_detector_is_shown(template):
    signal = make_five_peaks()[0]
    signal += 50 * (np.arange(1000) > 400)
    detector = TemplateDetector(8, template=template).fit([signal])
    (found,) = detector.predict([signal])
    assert len(found)
    marks = drawn(ScanDisplay.from_estimator(detector, signal)).positions
    table = drawn(PeakFitDisplay.from_estimator(detector, signal)).table
    assert_array_equal([marks[:, 0], table["position_0"]], [found, found])


def test_a_scan_of_a_dict_is_the_greatest_of_its_shapes():
    signal = make_five_peaks()[0]
    detector = TemplateDetector(8, template={1: "gaussian", 2: "ricker"}).fit([signal])
    width = len(detector.template_)
    each = [scan(signal, f(width, 8), background=1) for f in (gaussian, ricker)]
    display = ScanDisplay.from_estimator(detector, signal)
    assert_allclose(display.log_bayes, np.max(each, axis=0), rtol=0.01, atol=0.01)


def test_a_scan_searches_on_the_coordinate_that_the_detector_was_fitted_on():
    signal, positions, _ = make_five_peaks()
    times = np.datetime64("2020-01-01", "h") + np.arange(1000)
    detector = TemplateDetector(np.timedelta64(12, "h"))
    detector.fit([signal], coordinate=[times])
    display = drawn(ScanDisplay.from_estimator(detector, signal, coordinate=times))
    assert_allclose(display.positions[:, 0], positions, atol=2)


@pytest.mark.parametrize(
    ("peak", "template"),
    [
        (gaussian(600, 4), "gaussian"),
        (lorentzian(600, 4), "gaussian"),
        (pulse(600, 4), {"other": "moffat", "own": "pulse"}),
        (gaussian((50, 61), (1.5, 2.5)), "gaussian"),
        (gaussian((20, 30, 41), 1.5), "gaussian"),
    ],
)
def test_a_peak_fit_takes_the_data_apart(peak, template):
    slope = np.linspace(100, 110, peak.shape[-1]) + 0 * peak
    data = np.random.default_rng(0).normal(300 * peak + slope)
    data.flat[5:9], sigma = np.nan, 4 if peak.ndim == 1 else 2
    display = drawn(PeakFitDisplay.from_data(data, sigma, template=template))
    assert_array_equal(display.table, detect(data, sigma, template=template))
    assert_allclose(display.components.toarray(), [300 * peak.ravel()], atol=3)
    assert_allclose(display.baseline, slope, atol=2)
    assert np.nanstd(display.residual) == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize("unit", [0.25, np.timedelta64(1, "h")])
def test_a_peak_fit_follows_a_shuffled_coordinate_and_its_noise(unit):
    rng, origin = np.random.default_rng(0), 7 if unit == 0.25 else np.datetime64("2020")
    ticks = rng.permutation(np.r_[0:400, 10**5 : 10**5 + 400])
    peaks = 40 * np.exp(-(((ticks - np.c_[[200, 10**5 + 100]]) / 5) ** 2) / 2)
    noise = rng.uniform(0.5, 2, 800)
    data = rng.normal(peaks.sum(axis=0) + 9, noise)
    data[0], noise[0] = 1e6, np.inf
    display = PeakFitDisplay.from_data(
        data, 5 * unit, noise=noise, coordinate=origin + ticks * unit
    )
    assert_allclose(drawn(display).components.toarray(), peaks, atol=2)
    x, residual = display.axes_[1].lines[0].get_data()
    assert (np.diff(x) > 0).all() and np.nanstd(residual) == pytest.approx(1, abs=0.1)


def test_a_peak_fit_shows_the_model_of_detect_and_of_measure():
    signal = make_five_peaks()[0]
    model = detect(signal, 12, return_model=True)[1]
    display = PeakFitDisplay.from_data(signal, 12)
    assert_allclose(display.fit, model.baseline + model.peaks)
    at = [100, 400, 2000]
    table, model = measure(signal, at, 12, return_model=True)
    display = drawn(PeakFitDisplay.from_positions(signal, at, 12))
    assert_array_equal(display.table["area"], table["area"])
    assert_allclose(display.fit, model.baseline + model.peaks)


def test_the_residual_of_a_large_image_keeps_both_signs():
    image = np.random.default_rng(0).normal(size=(30, 700))
    image[9, 99], image[20, 300] = -60, 50
    display = PeakFitDisplay.from_data(image, 2, min_amplitude=99)
    shown = display.axes_[3].images[0].get_array()
    assert_allclose([shown.min(), shown.mean(), shown.max()], [-60, 0, 50], atol=0.3)


@pytest.mark.parametrize("shape", [(12_000,), (40, 700)])
@pytest.mark.parametrize("value", [np.nan, 0.0])
def test_a_peak_fit_of_nothing_is_drawn_with_its_close_up(shape, value):
    display = drawn(PeakFitDisplay.from_data(np.full(shape, value), 2))
    assert_array_equal(display.fit, display.data)
    assert len(display.close_up_axes_) == len(display.axes_) == 2 * len(shape)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (
            lambda: PeakFitDisplay.from_estimator(published_filter(), X[0]),
            "must be a fitted TemplateDetector",
        ),
        (
            lambda: ScoreDisplay.from_scores(WORDS, y),
            r"labels \['real', 'spurious'\]: pass pos_label",
        ),
        (
            lambda: ScoreDisplay.from_estimator(published_filter(), X, y, feature=1),
            r"feature must be one of 0; got 1",
        ),
        (
            lambda: GalleryDisplay.from_predictions(X, y, select="true_positives"),
            r"needs the true labels: pass y",
        ),
        (
            lambda: GalleryDisplay.from_predictions(X, y, select="best"),
            r"select must be one of .*; got 'best'",
        ),
        (
            lambda: FitDisplay.from_estimator(LogisticRegression(), X[0]),
            r"holds no fitted skshape transformer",
        ),
        (
            lambda: FitDisplay.from_template(X[0], gaussian((31, 31), 2)),
            r"shape \(21, 21\).*covers the template, of shape \(31, 31\)",
        ),
        (
            lambda: ScanDisplay.from_template(X[0], X[1], positions=[3]),
            r"positions must have shape \(k, 2\); got \(1, 1\)",
        ),
        (
            lambda: ScanDisplay.from_template(X[0], X[1], coordinate=[3]),
            "coordinate must have one value for each sample",
        ),
    ],
)
def test_bad_input_is_explained(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()


def test_the_fit_of_a_rejected_stamp_names_the_features_against_it():
    X, y = make_stamps(400, random_state=0)
    model = make_stamp_classifier(estimator=LogisticRegression()).fit(X, y)
    stamp = X[model.predict_proba(X)[:, 1].argsort()[50]]
    parts = model[-1].coef_[0] * model[:-1].transform(stamp[None])[0]
    name = model[0].get_feature_names_out()[parts.argmin()]
    display = FitDisplay.from_estimator(model, stamp)
    assert next(iter(display.reasons.items())) == (
        name,
        pytest.approx(parts.min(), 1e-3),
    )
    assert name in display.axes_[-1, 1].get_xlabel()
