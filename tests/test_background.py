"""The background under the peaks: curves, edges and gaps."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import ndimage

from skshape import detect
from skshape._old_detection.background import estimate_background
from skshape._old_detection.edges import find_edges
from skshape._old_detection.medians import Surface, running_median
from skshape._old_detection.samples import Samples
from skshape._old_detection.shapes import Shapes
from skshape._validation.template import check_templates
from skshape.templates import gaussian

T = np.arange(2000.0)
ROWS, COLUMNS = np.indices((150, 150))
STRICT = {"false_alarms": 1e-3}


def noisy(clean, seed=0):
    return np.random.default_rng(seed).normal(clean)


def bump(center, sigma=4.0):
    return np.exp(-(((T - center) / sigma) ** 2) / 2)


def background_of(data, sigma):
    """The first round's background in the data's units, and whether it saw an edge."""
    sigmas = np.full(data.ndim, float(sigma))
    shapes = Shapes.make(check_templates("gaussian", data.ndim), sigmas, None, None)
    samples = Samples.make(data, sigmas)
    edges = find_edges(samples, shapes)
    values = estimate_background(samples, shapes, edges, samples.values).values
    plane = samples.plane(np.moveaxis(np.indices(data.shape), 0, -1))
    return plane + samples.unit * values, edges.exist


@pytest.mark.parametrize("axis", [0, 1, 2])
@pytest.mark.parametrize("reach", [1, 4])
def test_a_running_median_is_that_of_ndimage(axis, reach):
    values = np.random.default_rng(0).normal(size=(7, 9, 12))
    expected = ndimage.median_filter(values, 2 * reach + 1, mode="mirror", axes=[axis])
    assert_allclose(running_median(values, axis, reach), expected)


@pytest.mark.parametrize("shape", [(70,), (3, 70), (70, 45)])
@pytest.mark.parametrize("reach", [2, 9, 60])
@pytest.mark.parametrize("ends", ["even", "odd"])
def test_a_running_median_is_that_of_each_padded_window(shape, reach, ends):
    values, axis = np.random.default_rng(0).normal(size=shape).round(1), shape.index(70)
    pads = [(reach, reach) if length == 70 else (0, 0) for length in shape]
    padded = np.pad(values, pads, "reflect", reflect_type=ends)
    windows = np.lib.stride_tricks.sliding_window_view(padded, 2 * reach + 1, axis)
    assert_allclose(running_median(values, axis, reach, ends), np.median(windows, -1))


def test_curves_follow_a_cubic_past_the_ends_and_lines_are_those_of_interp():
    rng = np.random.default_rng(0)
    old, new = np.sort(rng.uniform(0, 9, (2, 7))), [np.linspace(-1, 10, 30)] * 2

    def cubic(places):
        return np.outer(places[0] ** 3 - places[0], 2 - places[1] ** 2)

    assert_allclose(Surface(cubic(old), old).curves_at(new), cubic(new), atol=1e-6)
    line = rng.normal(size=7)
    expected = np.interp(new[0], old[0], line)
    assert_allclose(Surface(line, old[:1]).lines_at(new[:1]), expected)


def test_odd_ends_keep_a_rising_curve_whole():
    curve = np.exp(np.arange(12) / 3)
    assert_allclose(running_median(curve, 0, 4, "odd"), curve)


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
    background, has_edge = background_of(noisy(clean), sigma)
    assert not has_edge
    assert abs(background - clean).max() < 0.005 * np.ptp(clean)
    assert np.median(abs(background - clean)) < 0.5


@pytest.mark.parametrize(
    ("clean", "sigma"),
    [
        (np.where(T > 900, 8, 0), 4),
        (np.where(T > 900, -1e4, 0) + T / 5, 4),
        (np.where(COLUMNS > 70, 30, 0) + ROWS, 1.5),
    ],
    ids=["small jump", "great jump on a slope", "seam"],
)
def test_the_background_keeps_an_edge(clean, sigma):
    background, has_edge = background_of(noisy(clean), sigma)
    assert has_edge
    middle = slice(clean.shape[-1] * 4 // 10, clean.shape[-1] * 6 // 10)
    assert abs(background - clean)[..., middle].max() < 2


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
