"""The background under the peaks: curves, edges and gaps."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import ndimage
from scipy.linalg import solveh_banded

from skshape import detect
from skshape._detection.background import Trend
from skshape._detection.background.whittaker import penalty_bands
from skshape._detection.shapes import Shapes
from skshape._validation.template import check_templates
from skshape.templates import gaussian

import reference
from helpers import as_samples

T = np.arange(2000.0)
ROWS, COLUMNS = np.indices((150, 150))
STRICT = {"false_alarms": 1e-3}


def noisy(clean, seed=0):
    return np.random.default_rng(seed).normal(clean)


def bump(center, sigma=4.0):
    return np.exp(-(((T - center) / sigma) ** 2) / 2)


def trend_of(data, sigma):
    sigmas, samples = np.full(data.ndim, float(sigma)), as_samples(data)
    shapes = Shapes.make(check_templates("gaussian", data.ndim), sigmas, None, (1.0,))
    trend, residual = Trend.zero(samples.values.shape, shapes), samples.values.copy()
    trend.renew(residual, samples)
    assert_allclose(trend.values + residual, samples.values, atol=1e-6 * np.ptp(data))
    return trend.values.reshape(data.shape)


@pytest.mark.parametrize("order", [2, 3])
def test_lines_that_are_smoothed_together_are_smoothed_as_if_alone(order):
    values, weights = np.random.default_rng(0).random((2, 3, 20))
    bands = penalty_bands(np.full(values.shape, 1.5), order).reshape(order + 1, -1)
    bands[0] += weights.ravel()
    solved = solveh_banded(bands, (weights * values).ravel(), lower=True)
    lines = zip(values, weights, strict=True)
    assert_allclose(
        solved, np.ravel([reference.whittaker(*each, 1.5, order) for each in lines])
    )


@pytest.mark.parametrize(
    ("clean", "sigma"),
    [
        (2e-3 * (T - 700) ** 2, 4),
        (3000 * np.exp(-T / 600), 4),
        (0.2 * (ROWS - 40) ** 2 - 0.1 * (COLUMNS - 90) ** 2 + ROWS * COLUMNS / 9, 1.5),
    ],
    ids=["parabola", "exponential", "saddle"],
)
def test_the_background_follows_a_curve_up_to_the_ends(clean, sigma):
    background = trend_of(noisy(clean), sigma)
    assert abs(background - clean).max() < 0.005 * np.ptp(clean)
    assert np.median(abs(background - clean)) < 0.5


def test_a_bright_peak_does_not_move_the_trend():
    assert abs(trend_of(noisy(1e6 * bump(1000, 3)), 4)).max() < 1


def test_a_train_of_peaks_does_not_alias_into_the_trend():
    assert np.std(trend_of(100 * np.sin(T / 3.7), 4)[200:-200]) < 1


@pytest.mark.parametrize("times", [1, 2, 4, 8, 12])
def test_a_broad_peak_is_no_background(times):
    (row,) = detect(noisy(50 * bump(1000, 4 * times)), 4, **STRICT)
    assert_allclose([row["amplitude"], row["sigma"]], [50, 4 * times], rtol=0.05)


@pytest.mark.parametrize("seed", range(5))
def test_a_hump_has_no_narrow_rows_on_its_top(seed):
    table = detect(noisy(50 * bump(1000, 70), seed), 4, **STRICT)
    assert len(table) <= 1 and (table["sigma"] > 50).all()


@pytest.mark.parametrize("seed", range(10))
def test_the_baseline_is_the_background_under_each_peak_and_a_jump_is_no_row(seed):
    clean = 3e-4 * (T - 700) ** 2 + np.where(T > 1200, 80, 0)
    centers = np.array([300, 800, 1150, 1600])
    data = noisy(clean + 30 * sum(map(bump, centers)), seed)
    table = detect(data, 4, min_amplitude=2, **STRICT)
    assert_allclose(table["position_0"], centers, atol=0.5)
    assert_allclose(table["baseline"], clean[centers], atol=1.5)


@pytest.mark.parametrize("sign", ["positive", "both"])
@pytest.mark.parametrize("height", [6, -50, 1e4])
@pytest.mark.parametrize("length", [200, 2000])
def test_a_jump_is_no_peak(length, height, sign):
    data = noisy(np.where(T[:length] > 0.6 * length, height, 0))
    assert len(detect(data, 4, sign=sign, **STRICT)) == 0


@pytest.mark.parametrize("decay", [30, 100, 400])
@pytest.mark.parametrize("length", [200, 2000])
def test_a_steep_bend_at_the_end_is_no_peak(length, decay):
    assert len(detect(noisy(4000 * np.exp(-T[:length] / decay)), 4, **STRICT)) == 0


def test_shot_noise_in_a_cell_raises_no_false_alarms():
    glow = np.where(np.hypot(ROWS - 75, COLUMNS - 75) < 35, 2000, 20)
    glow = ndimage.gaussian_filter(glow.astype(float), 1.5)
    images = np.random.default_rng(0).poisson(glow, (6, *glow.shape))
    assert sum(len(detect(image, 1.5)) for image in images) <= 2


def test_foci_are_found_in_a_cell_of_a_thin_stack():
    stack = np.zeros((12, 1, 1)) + np.where(
        np.hypot(ROWS - 75, COLUMNS - 75) < 40, 90, 0
    )
    stack = stack + 80 * gaussian(stack.shape, 1.5)
    table = detect(np.random.default_rng(0).poisson(20 + stack), 1.5, **STRICT)
    assert_allclose(table[["position_0", "position_1"]].tolist(), [[6, 75]], atol=0.5)


@pytest.mark.parametrize("period", [25, 29, 33])
def test_the_parallel_flanks_of_a_wave_are_no_plateaus_of_a_jump(period):
    wave = 60 * np.sin(np.arange(4000) * 2 * np.pi / period)
    signal = np.random.default_rng(0).normal(wave)
    baseline = detect(signal, 1, return_model=True)[1].baseline
    assert abs(np.diff(baseline)).max() < 1.2 * abs(np.diff(wave)).max()
