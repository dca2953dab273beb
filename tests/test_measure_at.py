"""`measure`: peaks at known positions, in one record and over frames."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.ndimage import gaussian_filter
from test_measure import HOUR, field, lines, rms

from skshape import detect, measure
from skshape._detection.records import tiles
from skshape.templates import gaussian, moffat

import reference

T = np.arange(600)
SIGNAL = np.random.default_rng(0).normal(20 + lines(T, [150, 400], 4))
STARS = np.array([[20.3, 30.6], [50.1, 70.2], [75.8, 25.4], [30.5, 95.0]])


def stars(heights, seed=0, sigma=1.5, shift=0.0, wings=0.0):
    axes = np.arange(100), np.arange(120)
    clean = sum(
        height * reference.peak(axes, at + shift, sigma, wings)
        for height, at in zip(heights, STARS, strict=True)
    )
    return np.random.default_rng(seed).normal(100 + clean)


def pulls(table, name, true=0):
    return (table[name] - true) / table[f"{name}_error"]


def test_rows_come_in_the_given_order_with_the_columns_of_detect():
    table = measure(SIGNAL, [400, 280, 150], 4)
    assert table.dtype == detect(SIGNAL, 4).dtype
    assert table["position_0"].tolist() == [400, 280, 150]
    assert table["sigma"] == pytest.approx(4)
    assert not table["error_0"].any()
    assert abs(pulls(table, "amplitude", [30, 0, 30])).max() < 3


def test_a_lone_amplitude_is_that_of_least_squares_on_a_slope():
    window = np.s_[150 - 24 : 150 + 25]
    terms = np.c_[lines(T, [150], 4, 1), np.ones(600), T][window]
    expected = np.linalg.lstsq(terms, SIGNAL[window])[0][0]
    row = measure(SIGNAL, [150, 400], 4)[0]
    assert row["amplitude"] == pytest.approx(expected, abs=0.1)
    error = np.sqrt(np.linalg.inv(terms.T @ terms)[0, 0])
    assert row["amplitude_error"] == pytest.approx(error, rel=0.2)


@pytest.mark.parametrize("shape", [(50_000,), (600, 600), (70, 90, 90)])
@pytest.mark.parametrize("correlation", [0, 1.5])
def test_where_nothing_is_the_amplitude_is_noise_of_the_stated_size(shape, correlation):
    rng = np.random.default_rng(0)
    data = gaussian_filter(rng.normal(size=shape), correlation)
    data = data / data.std() + rng.normal(0, 0.5, shape)
    count = 1000 if len(shape) < 3 else 200  # more would fit much of the noise away
    table = measure(
        data, rng.uniform(5, np.subtract(shape, 5), (count, len(shape))), 1.5
    )
    z = pulls(table, "amplitude")
    assert abs(z.mean()) < 3 / count**0.5
    assert 0.85 < z.std() < 1.15
    assert 0.7 < pulls(table, "area").std() < 1.2


@pytest.mark.parametrize("ndim", [1, 2])
@pytest.mark.parametrize("height", [3, 50])
def test_known_pairs_closer_than_they_can_be_seen_are_measured(ndim, height):
    data, centers, sigma = field(ndim, height, apart=1.5)
    table = measure(data, centers, sigma)
    area = height * (np.sqrt(2 * np.pi) * sigma) ** ndim
    assert table["is_blended"].all()
    for name, true in {"amplitude": height, "area": area}.items():
        assert abs(pulls(table, name, true).mean()) < 0.5
        assert 0.8 < rms(pulls(table, name, true)) < 1.3


def test_positions_and_widths_vary_only_if_asked():
    table = measure(SIGNAL, [152, 397], 3, vary=("position", "width"))
    assert_allclose(table["position_0"], [150, 400], atol=0.3)
    assert_allclose(table["sigma"], 4, atol=0.3)
    table = measure(SIGNAL, [152, 397], 3, vary="position")
    assert_allclose(table["position_0"], [150, 400], atol=0.3)
    assert_allclose(table["sigma"], 3)


def test_a_position_that_may_vary_stays_near_where_nothing_is():
    at = np.arange(50, 20_000, 100)
    table = measure(
        np.random.default_rng(0).normal(size=20_000), at, 3, vary="position"
    )
    assert abs(table["position_0"] - at).max() < 6
    assert abs(pulls(table, "amplitude").mean()) < 0.25


def test_a_common_width_comes_from_the_bright_peaks():
    table = measure(stars([200, 100, 0, 2], sigma=2), STARS, 1.4, vary="common_width")
    assert np.ptp(table["sigma_0"]) == np.ptp(table["sigma_1"]) == 0
    assert table["sigma"] == pytest.approx(2, rel=0.03)


def test_a_table_gives_its_positions_and_widths():
    data = np.random.default_rng(0).normal(lines(T, [150], 3) + lines(T, [400], 7))
    found = detect(data, 4)
    again = measure(data, found)
    assert_allclose(again["sigma"], found["sigma"])
    assert_allclose(again["amplitude"], found["amplitude"], rtol=0.01)
    assert_allclose(again["area"], found["area"], rtol=0.02)
    assert_allclose(measure(data, found, 5)["sigma"], 5)


def test_without_a_width_it_is_found_or_is_an_arrays_own():
    assert measure(SIGNAL, [150])["sigma"] == pytest.approx(4, rel=0.1)
    template = moffat((21, 21), 2)
    image = np.random.default_rng(0).normal(300 * moffat((61, 61), 2))
    table = measure(image, [[30, 30]], template=template / template.sum())
    assert table["amplitude"] == pytest.approx(300 * template.sum(), rel=0.01)


def test_a_light_curve_goes_through_frames_in_which_the_star_is_dark():
    curve = np.array([80, 40, 0, 0, 60])
    frames = [stars([h, 300, 200, 100], k, shift=k / 5) for k, h in enumerate(curve)]
    options = {"vary": ("position", "common_width"), "return_model": True}
    table, model = measure(frames, STARS, 1.2, **options)
    assert table.shape == (5, 4)
    assert abs(pulls(table[:, 0], "area", curve * 4.5 * np.pi)).max() < 3.5
    assert np.std(frames - model.baseline - model.peaks) == pytest.approx(1, abs=0.03)
    assert_array_equal(measure(frames, STARS, 1.2, n_jobs=2, **options)[0], table)


def test_stars_with_wings_get_their_whole_light_and_unlisted_ones_do_no_harm():
    image = stars([3000, 1500, 40, 2000], wings=0.3)
    total = reference.peak((np.arange(-80, 81),) * 2, np.zeros(2), 1.5, 0.3).sum()
    table = measure(image, STARS[:3], 1.5, vary="common_width")
    assert_allclose(table["area"][:2], np.array([3000, 1500]) * total, rtol=0.03)
    assert abs(pulls(table[2], "area", 40 * total)) < 3


@pytest.mark.parametrize("true_sigma", [1.0, 2.2, 3.0])
def test_areas_hold_if_the_fixed_width_is_wrong(true_sigma):
    heights = np.array([6, 70, 50, 25])
    table = measure(stars(heights, sigma=true_sigma), STARS, 1.5)
    assert table["sigma"] == pytest.approx(1.5)
    assert abs(pulls(table, "area", heights * 2 * np.pi * true_sigma**2)).max() < 3.5
    assert table["area_error"][1] < 0.06 * table["area"][1]


def test_a_table_of_x_and_y_is_not_taken_for_rows_and_columns():
    table = pytest.importorskip("pandas").DataFrame(STARS[:, ::-1], columns=["X", "Y"])
    with pytest.raises(ValueError, match="y comes first"):
        measure(stars([9] * 4), table, 1.5)
    assert measure(stars([9] * 4), table[["Y", "X"]], 1.5)["snr"].min() > 10


def test_lines_with_wings_are_measured_within_their_errors():
    t, centers = np.arange(6000), np.arange(300, 6000, 600)
    clean = (300 / (1 + ((t[:, None] - centers) / 4.7) ** 2)).sum(axis=1)
    table = measure(np.random.default_rng(0).normal(clean), centers, 4)
    assert_allclose(table["area"], 300 * 4.7 * np.pi, rtol=0.05)
    assert rms(pulls(table, "area", 300 * 4.7 * np.pi)) < 2


def test_signals_may_be_frames_with_their_own_noise():
    noise = np.array([[1.0], [3], [9]])
    data = np.random.default_rng(0).normal(lines(T, [150, 400], 4), noise)
    table = measure(data, [150, 400], 4, noise=noise, frames=True)
    errors = table["amplitude_error"].mean(axis=1)
    assert_allclose(errors / errors[0], [1, 3, 9], rtol=0.2)


def test_positions_lie_on_the_coordinate():
    order = np.random.default_rng(0).permutation(600)
    times = np.datetime64("2024-03-01T00") + T * HOUR
    at = np.r_[times[[150, 400]], times[-1] + 9 * HOUR]
    table = measure(SIGNAL[order], at, 4 * HOUR, coordinate=times[order])
    assert_array_equal(table["coordinate"], at)
    expected = [*measure(SIGNAL, [150, 400], 4)["amplitude"], np.nan]
    assert_allclose(table["amplitude"], expected, rtol=0.01)
    again = measure(SIGNAL, table, coordinate=times)
    assert_allclose(again["amplitude"], expected, rtol=0.01)


def test_outside_the_data_and_in_a_gap_nothing_is_known():
    data = np.where(abs(T - 280) < 40, np.nan, SIGNAL)
    table = measure(data, [-3, 150, 280, 1e9], 4, vary="position")
    assert np.isnan(table["area"]).tolist() == [True, False, True, True]
    assert table["position_0"][[0, 2, 3]].tolist() == [-3, 280, 1e9]


def test_flat_data_hold_nothing():
    table = measure(np.full(100, 7.0), [50], 3)
    assert table[["amplitude", "area", "baseline"]].tolist() == [(0, 0, 7)]


def test_a_position_that_is_given_twice_is_measured_once():
    table = measure(SIGNAL, [150, 400, 150], 4)
    assert_array_equal(table, measure(SIGNAL, [150, 400], 4)[[0, 1, 0]])


@pytest.mark.parametrize(
    ("data", "positions", "shape"),
    [
        (SIGNAL, [], (0,)),
        (stars([0] * 4), [], (0,)),
        (np.stack([stars([0] * 4)] * 3), np.empty((0, 2)), (3, 0)),
        (SIGNAL, detect(SIGNAL, 4)[:0], (0,)),
    ],
)
def test_no_positions_give_an_empty_table(data, positions, shape):
    assert measure(data, positions, 2).shape == shape


@pytest.mark.parametrize(
    ("data", "positions", "options", "message"),
    [
        (SIGNAL, [[1, 2]], {}, r"shape \(k, 1\)"),
        (SIGNAL, 150, {}, r"shape \(k, 1\)"),
        (SIGNAL, [np.nan], {}, "finite"),
        (SIGNAL, [150], {"vary": "height"}, "vary.*'common_width'"),
        (SIGNAL, [150], {"vary": ["width", "common_width"]}, "Choose one"),
        (SIGNAL, [150], {"frames": "yes"}, "frames must be"),
        (SIGNAL, detect(SIGNAL, 4), {"coordinate": T}, "no column 'coordinate'"),
        (SIGNAL, detect(SIGNAL, 8, coordinate=2 * T), {}, "the same coordinate"),
        (SIGNAL, [150], {"frames": True}, "needs a stack"),
        (np.eye(30), [4, 9], {}, r"\[\[row, column\]\]"),
        (np.eye(30), [4, 9, 12], {"frames": False}, r"shape \(k, 2\)"),
        (np.eye(30), STARS.T, {}, r"shape \(k, 2\)"),
    ],
)
def test_bad_arguments_are_named(data, positions, options, message):
    with pytest.raises(ValueError, match=message):
        measure(data, positions, 2, **options)


def test_tiles_change_little_and_inputs_stay_as_they_are(monkeypatch):
    data, centers, sigma = field(2, 50)
    data.flags.writeable = centers.flags.writeable = False
    whole = measure(data, centers, 1.2 * sigma, vary="common_width")
    monkeypatch.setattr(tiles, "TILE_SIZE", 30_000)
    tiled, model = measure(
        data, centers, 1.2 * sigma, vary="common_width", return_model=True
    )
    assert np.ptp(tiled["sigma"]) == 0
    assert_allclose(tiled["amplitude"], whole["amplitude"], rtol=0.015)
    assert np.std(data - model.baseline - model.peaks) == pytest.approx(1, abs=0.02)


def test_a_volume_may_have_a_width_for_each_axis():
    volume = np.random.default_rng(0).normal(40 * gaussian((21, 41, 41), (1, 2, 2)))
    (row,) = measure(volume, [[10, 20, 20]], (1, 2, 2))
    assert abs(pulls(row, "area", 160 * (2 * np.pi) ** 1.5)) < 3
