"""Peaks that are hard to find or to keep whole, and what must not change them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.signal import lfilter

from skshape import detect
from skshape.datasets import make_image
from skshape.metrics import precision_recall_f1
from skshape.templates import gaussian

T = np.arange(2000.0)
CENTERS = np.array([250.3, 700.6, 1200.1, 1700.8])
STRICT = {"false_alarms": 1e-3}


def noisy(clean, seed=0):
    return np.random.default_rng(seed).normal(clean)


def peaks(heights, sigma=4.0, centers=CENTERS):
    profiles = np.exp(-(((T[:, None] - centers) / sigma) ** 2) / 2)
    return profiles @ np.broadcast_to(heights, len(centers))


@pytest.mark.parametrize("factor", [1e-6, 0.08, 300])
def test_a_template_array_times_a_number_only_divides_the_amplitudes(factor):
    image = make_image((120, 120), 30, amplitude=(8, 300), random_state=0)[0]
    template = gaussian((15, 15), 1.5)
    plain, scaled = (detect(image, template=k * template) for k in (1, factor))
    assert len(plain) >= 30
    for name in ("position_0", "snr", "area"):
        assert_allclose(scaled[name], plain[name], rtol=1e-3)
    for name in ("amplitude", "amplitude_error"):
        assert_allclose(factor * scaled[name], plain[name], rtol=1e-3)


@pytest.mark.parametrize(
    "options",
    [
        {"sigma": 0.75},
        {"sigma": 1.5, "template": "moffat"},
        {"sigma": 3, "template": "moffat"},
    ],
    ids=["too narrow", "a Moffat's core", "a Moffat as wide"],
)
def test_any_bell_of_about_the_width_finds_a_crowded_field(options):
    image, true, _ = make_image((150, 150), 150, amplitude=(4, 60), random_state=0)
    assert precision_recall_f1(true, detect(image, **options), 1)[2] > 0.97


@pytest.mark.parametrize("sigma", [1.5, 5])
def test_the_root_of_the_counts_as_noise_loses_no_bright_peak(sigma):
    counts = np.random.default_rng(0).poisson(3 + peaks([1e4, 1e5, 1e6, 1e7], sigma))
    table = detect(counts, sigma, noise=np.sqrt(counts.clip(1)), **STRICT)
    assert_allclose(table["position_0"], CENTERS, atol=0.1)


@pytest.mark.parametrize("unit", [1e-6, 1e6])
def test_a_missing_sample_sets_no_noise_level(unit):
    data = unit * noisy(peaks(10))
    data[40] = np.nan
    assert_allclose(detect(data, 4, **STRICT)["position_0"], CENTERS, atol=1)


@pytest.mark.parametrize("slope", [20, 60])
def test_a_steep_ramp_is_no_rounding(slope):
    table = detect(noisy(slope * T + peaks(4)), 4, **STRICT)
    assert_allclose(table["position_0"], CENTERS, atol=2)


@pytest.mark.parametrize("sigma", [1.5, 3])
@pytest.mark.parametrize("seed", range(8))
def test_a_peak_far_over_the_ceiling_is_one_row(sigma, seed):
    center = np.array([1000 + seed / 8])
    data = noisy(peaks(1e5, sigma, center), seed).clip(max=255)
    assert_allclose(detect(data, sigma, **STRICT)["position_0"], center, atol=1)


@pytest.mark.parametrize("offset", [(0, 0), (0, 2), (1, -3)])
def test_a_hot_pixel_on_a_star_does_not_hide_it(offset):
    image = noisy(30 * gaussian((61, 61), 1.5))
    image[tuple(np.add(offset, 30))] += 900
    (row,) = detect(image, 1.5, **STRICT)
    assert_allclose(row[["position_0", "position_1"]].tolist(), 30, atol=0.2)
    assert row["amplitude"] == pytest.approx(30, rel=0.15)


def test_stars_above_one_another_in_a_volume_are_no_ring():
    volume = np.tile(40 * gaussian((7, 41, 41), 1.2), (4, 1, 1))
    table = detect(noisy(volume), 1.2, **STRICT)
    assert_allclose(table["position_0"], [3, 10, 17, 24], atol=0.2)


def test_shot_noise_seldom_splits_a_faint_line():
    centers, rng = np.arange(50.0, 2000, 100), np.random.default_rng(0)
    lines = 0.02 + peaks(rng.uniform(3, 10, 20), 5, centers)
    counts = [len(detect(rng.poisson(lines), 5)) for _ in range(15)]
    assert 297 <= sum(counts) <= 302


def test_a_faint_wide_peak_keeps_the_width_of_its_scale():
    centers = np.array([500.0, 1500])
    tables = [
        detect(noisy(peaks(2, 16, centers), seed), 4, scales=[1, 2, 4])
        for seed in range(12)
    ]
    assert np.median(np.concatenate(tables)["sigma"]) == pytest.approx(16, rel=0.1)


@pytest.mark.parametrize("sigma", [9, 14, 18])
def test_a_wave_is_a_train_of_peaks_at_any_sigma_that_resolves_it(sigma):
    table = detect(noisy(-25 * np.cos(2 * np.pi * T[:960] / 64)), sigma)
    assert_allclose(table["position_0"], np.arange(32, 960, 64), atol=3)


@pytest.mark.parametrize("seed", range(3))
def test_each_row_is_a_bump_of_the_data_with_an_area_of_its_sign(seed):
    rng = np.random.default_rng(seed)
    clean = lfilter([0.1], [1, -0.9], peaks(10 ** rng.uniform(2, 5.5, 4), 5))
    table = detect(rng.normal(clean), 6, sign="both", **STRICT)
    assert len(table) == 4
    top = np.interp(table["position_0"], T, clean)
    assert_allclose(table["baseline"] + table["amplitude"], top, rtol=0.1)
    assert (table["area"] > 0).all()


@pytest.mark.parametrize("sigma", [1.2, 4])
def test_a_brighter_peak_of_the_same_shape_has_the_higher_snr(sigma):
    table = detect(noisy(peaks([10, 300, 1e4, 1e6], sigma)), sigma, **STRICT)
    assert len(table) == 4 and (np.diff(table["snr"]) > 0).all()


@pytest.mark.parametrize("index", [10, 1000])
def test_a_fill_value_is_left_out_wherever_it_lies(index):
    data = noisy(peaks(10))
    data[index] = 3.4e38
    assert_allclose(detect(data, 4, **STRICT)["position_0"], CENTERS, atol=1)
