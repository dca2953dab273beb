"""Given baselines, what a small change of the input leaves alone, and likely slips."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from test_measure import lines

from skshape import PeakFeatures, TemplateDetector, cut_stamps, detect, measure
from skshape.templates import gaussian

T = np.arange(2000)
CENTERS = np.array([250.3, 700.6, 1200.1, 1700.8])
PEAKS = lines(T, CENTERS, 4, 60)
SIGNAL = np.random.default_rng(2).normal(PEAKS + T / 50)
AREA = PEAKS.sum() / 4


@pytest.mark.parametrize("job", [detect, lambda x, **o: measure(x, CENTERS, **o)])
def test_areas_stand_on_the_baseline_that_is_given(job):
    table, model = job(SIGNAL, sigma=4, baseline=T / 50, return_model=True)
    assert_array_equal(model.baseline, T / 50)
    assert_allclose(table["baseline"], CENTERS / 50, atol=0.02)
    assert_allclose(table["area"], AREA, rtol=0.03)


def test_a_pedestal_above_a_given_baseline_counts_as_area():
    data = SIGNAL - T / 50 + lines(T, CENTERS, 9, 10)
    assert_allclose(detect(data, 4, baseline=0)["area"], AREA * (1 + 9 / 24), rtol=0.05)


def test_estimators_take_a_baseline():
    runs = np.random.default_rng(3).normal(PEAKS + 7, size=(4, 2000))
    assert_allclose(PeakFeatures(4, baseline=7).fit_transform(runs), AREA, rtol=0.04)
    table = TemplateDetector(4).fit(runs).detect(runs[0], baseline=7)
    assert table["baseline"].tolist() == [7] * 4


def test_a_baseline_of_another_shape_is_refused():
    with pytest.raises(ValueError, match="baseline"):
        detect(SIGNAL, 4, baseline=np.zeros(7))


def test_measure_at_the_rows_of_detect_gives_their_areas():
    table = detect(SIGNAL, 4)
    assert_allclose(measure(SIGNAL, table)["area"], table["area"], rtol=0.01)


@pytest.mark.parametrize(
    "changed",
    [
        lambda: detect(SIGNAL, 4.04),
        lambda: detect(SIGNAL[:-3], 4),
        lambda: detect(np.r_[SIGNAL, np.full(200, np.nan)], 4),
    ],
    ids=["sigma", "cut", "a strip of NaN"],
)
def test_small_changes_leave_areas_within_their_errors(changed):
    table = detect(SIGNAL, 4)
    assert (abs(changed()["area"] - table["area"]) < 1.5 * table["area_error"]).all()


def test_a_coordinate_that_counts_the_samples_changes_nothing():
    plain, counted = detect(SIGNAL, 4), detect(SIGNAL, 4, coordinate=T)
    for name in plain.dtype.names:
        assert_allclose(counted[name], plain[name], rtol=1e-6)


def test_a_jump_is_in_the_baseline_and_hides_no_peak():
    ground = 500.0 * (T > 724)
    table, model = detect(SIGNAL + ground, 4, return_model=True)
    assert_allclose(table["area"], AREA, rtol=0.05)
    assert_allclose(model.baseline, ground + T / 50, atol=5)


def test_a_record_of_which_much_is_masked_gives_a_warning():
    data = np.where(T < 600, -999, SIGNAL)
    with pytest.warns(UserWarning, match="30% of the samples were left out"):
        assert len(detect(data, 4)) == 3


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("count", [1, 2, 4])
def test_the_zeros_around_noiseless_peaks_are_no_fill_value(dtype, count):
    clean = lines(T, CENTERS[:count], 4).astype(dtype)
    assert_allclose(detect(clean, 4)["position_0"], CENTERS[:count], atol=0.01)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sigma": 0.05}, "far less than the step"),
        ({"sigma": 4, "scales": [1e-9]}, "multiples of sigma"),
        ({"sigma": 4, "noise": np.nan}, "noise"),
    ],
)
def test_a_likely_slip_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        detect(SIGNAL, **options)


@pytest.mark.parametrize(
    "job",
    [
        lambda image: detect(image, 2),
        lambda image: measure(image, [[60, 60]], 2),
        lambda image: cut_stamps(image, [[60, 60]], 11),
    ],
)
def test_a_colour_image_is_named_as_one(job):
    image = np.random.default_rng(0).normal(
        gaussian((120, 120), 2)[..., None] * [9, 5, 2]
    )
    with pytest.raises(ValueError, match="channel"):
        job(image)


def test_a_detector_lists_nothing_where_all_is_what_it_was_taught_to_reject():
    rng, bumps = np.random.default_rng(0), lines(T, CENTERS + 150, 4, 10)
    records = rng.normal(PEAKS + bumps, size=(4, 2000))
    detector = TemplateDetector(4, tolerance=4).fit(records, [CENTERS] * 4)
    assert len(detector.detect(rng.normal(bumps))) == 0
    assert len(detector.detect(rng.normal(PEAKS + bumps))) == 4
