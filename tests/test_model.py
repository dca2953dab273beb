"""The one baseline, the model on it, and the columns that warn of a poor row."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from test_measure import lines

from skshape import TemplateDetector, detect
from skshape._detection.measuring.apertures import Apertures
from skshape._detection.measuring.sums import sum_up, total_claims
from skshape._detection.peaks import peak_table
from skshape.templates import gaussian, lorentzian

import reference
from helpers import as_samples

T = np.arange(1500)
CENTERS = [200, 700, 1200]


def noisy(clean, seed=0):
    return np.random.default_rng(seed).normal(clean)


def ellipse(long, short, angle, profile=lambda r: np.exp(-(r**2) / 2)):
    rows, columns = np.mgrid[-60:61, -60:61]
    along = rows * np.sin(angle) + columns * np.cos(angle)
    across = rows * np.cos(angle) - columns * np.sin(angle)
    return profile(np.hypot(along / long, across / short))


@pytest.mark.parametrize("coordinate", [None, T / 7, T[::-1] ** 1.1])
def test_the_model_is_that_of_the_table(coordinate):
    ground, peaks = 100 + 20 * np.sin(T / 300), lines(T, CENTERS, 5)
    data = noisy(ground + peaks)
    table, model = detect(data, coordinate=coordinate, return_model=True)
    assert_array_equal(table, detect(data, coordinate=coordinate))
    under = np.interp(table["position_0"], T, model.baseline)
    assert_allclose(table["baseline"], under, atol=0.05)
    assert_allclose(model.baseline, ground, atol=1.2)
    assert_allclose(model.peaks, peaks, atol=2)
    assert_allclose(model.noise, 1, atol=0.25)


def test_the_models_noise_follows_the_given_one():
    noise = np.where(T < 750, 0.01, 0.05)
    data = np.random.default_rng(0).normal(lines(T, CENTERS, 5, 1), noise)
    model = detect(data, 5, noise=noise, return_model=True)[1]
    assert_allclose(model.noise, noise, rtol=0.25)


def test_without_peaks_the_model_is_a_baseline():
    table, model = detect(noisy(np.full((60, 70), 9.0)), 2, return_model=True)
    assert len(table) == 0
    assert not model.peaks.any()
    assert_allclose(model.baseline, 9, atol=0.6)
    assert_array_equal(detect(np.ones(50), 2, return_model=True)[1].baseline, 1)


def test_the_model_of_steps_is_a_staircase():
    clean = np.repeat([50.0, 70, 60], 500) + T / 200
    table, model = detect(noisy(clean), template="step", sign="both", return_model=True)
    assert len(table) == 2
    assert np.quantile(abs(model.baseline + model.peaks - clean), 0.99) < 0.4
    assert_allclose(model.noise, 1, atol=0.15)


def test_a_detector_gives_the_same_model():
    data = noisy(lines(T, CENTERS, 5))
    model = TemplateDetector(5).fit([data]).detect(data, return_model=True)[1]
    assert_array_equal(model.peaks, detect(data, 5, return_model=True)[1].peaks)


@pytest.mark.parametrize("call", [{}, {"sigma": 3, "scales": [1, 2, 8]}])
def test_a_broad_line_under_narrow_ones_has_its_own_row(call):
    clean = lines(T, [735, 750, 768], 3, 40) + lines(T, [750], 30, 30)
    table = detect(noisy(50 + clean), **call)
    assert np.sort(table["sigma"]) == pytest.approx([3, 3, 3, 30], rel=0.15)
    assert table["area"].sum() == pytest.approx(clean.sum(), rel=0.1)


@pytest.mark.parametrize("height", [8, 30, 300])
@pytest.mark.parametrize("gap", [14, 16, 20])
def test_two_like_lines_are_two_rows_and_their_blur_is_none(height, gap):
    table = detect(noisy(lines(T, [300, 300 + gap], 4, height)), 4, false_alarms=1e-3)
    assert table["position_0"] == pytest.approx([300, 300 + gap], abs=1.5)


@pytest.mark.parametrize("angle", [0.0, 0.8])
def test_a_galaxy_gets_its_whole_light(angle):
    clean = 100 * ellipse(5, 2.5, angle, lambda r: np.exp(-r))
    assert detect(noisy(clean), 3)["area"] == pytest.approx([clean.sum()], rel=0.1)


@pytest.mark.parametrize("angle", [0.1, 0.8, 2.2])
@pytest.mark.parametrize("height", [30, 1000])
def test_an_oblique_ellipse_is_one_row(angle, height):
    clean = height * ellipse(4, 2, angle)
    (row,) = detect(noisy(clean), 2.5, false_alarms=1e-3)
    assert row["elongation"] == pytest.approx(2, rel=0.1)
    assert row["angle"] == pytest.approx(angle, abs=0.06)
    assert row["area"] == pytest.approx(clean.sum(), rel=0.06)


def test_each_flag_marks_its_own_peak():
    clean = lines(T, [6, 300, 314, 800, 1100], 4) + lines(T, [550], 4, 200)
    data = noisy(clean).clip(max=100)
    data[802:805] = np.nan
    table = detect(data, 4)
    flags = ["is_at_edge", "is_blended", "is_saturated", "has_gap"]
    flagged = [np.flatnonzero(table[name]).tolist() for name in flags]
    assert (len(table), flagged) == (6, [[0], [1, 2], [3], [4]])


@pytest.mark.parametrize("seed", range(4))
def test_a_shoulder_is_a_row_or_a_warning(seed):
    clean = lines(T, [500], 4, 1000) + lines(T, [509.6], 4, 300)
    table = detect(noisy(clean, seed), 4, false_alarms=1e-3)
    assert table["is_blended"].all()
    assert len(table) == 2 or table["misfit"][0] > 3
    assert table["area"].sum() == pytest.approx(clean.sum(), rel=0.03)


def test_steps_have_flags_too():
    data = noisy(np.repeat([0.0, 20, 40], 200))
    data[398:402] = np.nan
    assert detect(data, template="step")["has_gap"].tolist() == [False, True]


def test_the_misfit_is_one_for_the_right_shape_and_more_for_another():
    data = noisy(300 * np.r_[gaussian(3001, 4), lorentzian(3001, 4)])
    right, wrong = detect(data, template=gaussian(41, 4))["misfit"]
    assert 0.5 < right < 1.5
    assert wrong > 3


@pytest.mark.parametrize("seed", range(4))
def test_the_compiled_shares_are_the_plain_ones_and_add_up(seed):
    rng, peaks = np.random.default_rng(seed), peak_table(5)
    values, radii = rng.normal(size=(9, 20, 25)), rng.uniform(2, 5, 5)
    peaks["position"], widths = (
        rng.uniform(0, values.shape, (5, 3)),
        rng.uniform(1, 3, (5, 3)),
    )
    peaks["amplitude"], peaks["is_true"] = rng.normal(size=5), True
    samples, apertures = as_samples(values), Apertures(widths, np.c_[radii, radii])
    claims = total_claims(samples, peaks, apertures)
    shares = sum_up(samples, samples.values, claims, peaks, widths, apertures)[
        "residual"
    ]
    expected = reference.shares(
        values, peaks["position"], widths, peaks["amplitude"], radii
    )
    assert_allclose(shares, expected, atol=1e-3)
    assert shares.sum() == pytest.approx(values[claims[0] > 0].sum(), abs=1e-3)
