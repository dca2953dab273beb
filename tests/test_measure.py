"""What `detect` measures: areas, errors, known noise, uneven sampling and shapes."""

import tracemalloc
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.ndimage import gaussian_filter
from scipy.stats import exponnorm

from skshape import detect
from skshape.metrics import match_positions, precision_recall_f1
from skshape.templates import gaussian, lorentzian, moffat, pulse, streak

import reference

HOUR = np.timedelta64(1, "h")


def field(ndim, height, *, is_correlated=False, apart=0):
    """About 200 peaks, or pairs, in noise of level 1; their centres; their sigma."""
    rng = np.random.default_rng(0)
    cell, count, sigma = (160, 200, 4.0) if ndim == 1 else (28, 14, 1.5)
    centers = cell * (np.indices((count,) * ndim).reshape(ndim, -1).T + 0.5)
    centers += rng.uniform(-cell / 8, cell / 8, centers.shape)
    if apart:
        centers = np.r_[centers, centers + apart * sigma * np.eye(ndim)[-1]]
    data = rng.normal(size=(cell * count,) * ndim)
    if is_correlated:
        smooth = gaussian_filter(rng.normal(size=data.shape), 1.5 * sigma)
        data = (data + smooth / smooth.std() / 2) / np.hypot(1, 0.5)
    for center in centers:
        axes = [
            np.arange(-6 * sigma, 6 * sigma + 1, dtype=int) + int(c) for c in center
        ]
        axes = [axis[(axis >= 0) & (axis < len(data))] for axis in axes]
        data[np.ix_(*axes)] += height * reference.peak(axes, center, sigma)
    return data, centers, sigma


def matched(data, centers, sigma):
    """The rows of the true peaks, and how far each is off on each axis."""
    table = detect(data, 1.2 * sigma)
    at = np.transpose([table[f"position_{k}"] for k in range(data.ndim)])
    true, found = match_positions(centers, at, sigma)
    assert len(true) > 0.97 * max(len(centers), len(table))
    return table[found], at[found] - centers[true]


def rms(values):
    return np.sqrt(np.mean(np.square(values)))


def lines(x, centers, sigma, height=30):
    return height * np.exp(-(((x - np.c_[centers]) / sigma) ** 2) / 2).sum(axis=0)


def assert_within_errors(table, name, error, expected):
    assert len(table) == np.size(expected)
    assert (abs(table[name] - expected) < 4 * table[error]).all()


@pytest.mark.parametrize("ndim", [1, 2])
@pytest.mark.parametrize(
    ("height", "scene"),
    [(8, {}), (200, {}), (30, {"is_correlated": True}), (50, {"apart": 4})],
    ids=["faint", "bright", "correlated", "pairs"],
)
def test_errors_are_honest(ndim, height, scene):
    data, centers, sigma = field(ndim, height, **scene)
    table, offsets = matched(data, centers, sigma)
    area = height * (np.sqrt(2 * np.pi) * sigma) ** ndim
    pulls = {k: rms(offsets[:, k] / table[f"error_{k}"]) for k in range(ndim)}
    for name, true in {"amplitude": height, "sigma": sigma, "area": area}.items():
        pulls[name] = rms((table[name] - true) / table[f"{name}_error"])
    assert {name: p for name, p in pulls.items() if not 0.7 < p < 1.25} == {}


def test_errors_are_honest_for_lines_three_sigma_apart():
    test_errors_are_honest(1, 50, {"apart": 3})


@pytest.mark.parametrize("ndim", [1, 2])
def test_the_error_of_a_position_is_the_cramer_rao_bound(ndim):
    data, centers, sigma = field(ndim, 30)
    information = 30**2 * (np.sqrt(np.pi) * sigma) ** ndim / (2 * sigma**2)
    table, _ = matched(data, centers, sigma)
    assert rms(table["error_0"]) == pytest.approx(information**-0.5, rel=0.1)


def test_widths_area_and_baseline_are_measured_on_a_slope():
    ramp = 100 + np.arange(81) / 4
    image = np.random.default_rng(0).normal(ramp + 90 * gaussian((61, 81), (1.6, 2.5)))
    (row,) = detect(image, 2)
    assert " ".join(row.dtype.names) == (
        "position_0 position_1 amplitude sigma snr log_bayes error_0 error_1 "
        "amplitude_error sigma_error area area_error baseline sigma_0 sigma_1 "
        "misfit is_saturated is_at_edge is_blended has_gap elongation angle"
    )
    names = ["sigma_0", "sigma_1", "sigma", "area"]
    assert_allclose(row[names].tolist(), [1.6, 2.5, 2, 720 * np.pi], rtol=0.02)
    assert row["baseline"] == pytest.approx(110, abs=0.5)


@pytest.mark.parametrize(
    "peak",
    [
        lorentzian(2001, 4),
        pulse(601, 3, decay=1),
        pulse(601, 3, decay=2),
        pulse(601, 3, decay=4),
        gaussian(601, 3).clip(max=0.6),
        moffat((81, 81), 3.5),
    ],
    ids=["lorentzian", "short tail", "tail", "long tail", "saturated", "moffat"],
)
def test_a_peak_of_another_shape_is_one_row_with_its_whole_area(peak):
    data = np.random.default_rng(0).normal(50 + 500 * peak)
    tolerance = 0.03 if peak.ndim == 1 else 0.06  # a spot's far halo counts as sky
    assert detect(data, 3)["area"] == pytest.approx([500 * peak.sum()], rel=tolerance)


def test_a_step_has_no_area():
    data = np.random.default_rng(0).normal(np.repeat([0, 9], 200))
    assert np.isnan(detect(data, 2, template="step")["area"]).tolist() == [True]


def test_error_bars_weigh_the_samples():
    rng, x, centers = np.random.default_rng(0), np.arange(3000), np.r_[150:3000:300]
    noise = rng.choice([1.0, 30], len(x))
    table = detect(rng.normal(lines(x, centers, 5, 8), noise), 5, noise=noise)
    assert_within_errors(table, "position_0", "error_0", centers)
    assert table["amplitude_error"].max() < 1.5


def test_noise_is_believed_as_the_least_that_there_is():
    data = np.random.default_rng(0).normal(100 * gaussian(2001, 4))
    errors = [detect(data, 4, noise=n)["area_error"][0] for n in (None, 0.1, 1, 5)]
    assert_allclose(errors / errors[0], [1, 1, 1, 5], rtol=0.2)
    assert not len(detect(data, 4, noise=100))


@pytest.mark.parametrize("value", [np.inf, np.nan])
def test_a_sample_without_a_finite_noise_is_left_out(value):
    image = np.random.default_rng(0).normal(20 * gaussian((60, 60), 1.5))
    image[:, 10:13] += 50 * gaussian((60, 3), 1.5)
    noise = np.where(abs(np.arange(60) - 11) < 2, value, 1)  # one for each column
    assert_within_errors(detect(image, 1.5, noise=noise), "position_1", "error_1", 30)


def sampling(name):
    rng, even = np.random.default_rng(0), np.arange(0, 500, 0.25)
    return {
        "even": even,
        "falling": even[::-1],
        "shuffled": rng.permutation(even),
        "random": rng.uniform(0, 500, 2000),
        "geometric": np.geomspace(20, 500, 2000),
        "gaps": even[(even % 100 > 20) & (even % 100 < 85)],
        "repeats": np.arange(500.0).repeat(4),
        "integers": np.arange(500),
        "missing": np.where(rng.random(2000) < 0.1, np.nan, even),
    }[name]


@pytest.mark.parametrize(
    "name",
    [
        "even",
        "falling",
        "shuffled",
        "random",
        "geometric",
        "gaps",
        "repeats",
        "integers",
        "missing",
    ],
)
@pytest.mark.parametrize("origin", [0, 2_450_000])
def test_a_coordinate_may_have_any_order_and_spacing(name, origin):
    x, centers = sampling(name), np.array([50.3, 260.6, 444.1])
    data = np.random.default_rng(1).normal(np.nan_to_num(lines(x, centers, 2)))
    table = detect(data, 2.5, coordinate=origin + x, false_alarms=1e-3)
    table = np.sort(table, order="coordinate")
    assert_within_errors(table, "coordinate", "error_0", origin + centers)
    assert_within_errors(table, "sigma", "sigma_error", [2] * 3)
    assert_within_errors(table, "area", "area_error", [60 * np.sqrt(2 * np.pi)] * 3)
    assert table["error_0"].max() < 0.1
    assert not (abs(x[table["position_0"].round().astype(int)] - centers) > 0.7).any()


def test_width_and_min_distance_are_in_the_coordinates_units():
    x = np.arange(1000) / 100
    data = np.random.default_rng(0).normal(lines(x, [3, 3.5, 7], 0.04))
    search = partial(detect, data, 0.04, coordinate=x)
    assert [len(search(min_distance=d)) for d in (0.4, 0.6)] == [3, 2]
    expected = detect(data, 4, width=25)["log_bayes"]
    assert_allclose(search(width=0.245)["log_bayes"], expected, rtol=0.02)


@pytest.mark.parametrize("unit", ["h", "s", "ns"])
@pytest.mark.parametrize("sigma", [5 * HOUR, (5 * HOUR).item(), None])
def test_dates_give_dates_and_durations(unit, sigma):
    rng, start = np.random.default_rng(0), np.datetime64("2021-06-01", unit)
    hours = rng.choice(1000, 700, replace=False)
    data = rng.normal(lines(hours, [400], 5))
    table = detect(data, sigma, coordinate=start + hours * HOUR)
    assert_within_errors(table, "coordinate", "error_0", start + 400 * HOUR)
    assert_within_errors(table, "sigma", "sigma_error", 5 * HOUR)
    assert_within_errors(table, "area", "area_error", 150 * 3600 * np.sqrt(2 * np.pi))


@pytest.mark.parametrize("form", [np.asarray, np.ndarray.tolist])
def test_months_and_pythons_dates_are_a_coordinate(form):
    months = np.datetime64("1980-01") + np.arange(401)
    data = np.random.default_rng(0).normal(30 * gaussian(401, 4))
    table = detect(data, np.timedelta64(4, "M"), coordinate=form(months))
    assert_within_errors(table, "coordinate", "error_0", months[200])


def test_a_pandas_index_with_a_time_zone_is_a_coordinate():
    pandas = pytest.importorskip("pandas")
    times = pandas.date_range("2021-06-01", periods=501, freq="min", tz="UTC")
    series = pandas.Series(
        np.random.default_rng(0).normal(30 * gaussian(501, 4)), times
    )
    table = detect(series, pandas.Timedelta("4min"), coordinate=series.index)
    assert_within_errors(
        table, "coordinate", "error_0", np.datetime64("2021-06-01T04:10")
    )


def test_a_gap_of_years_costs_no_memory():
    seconds, centers = np.r_[0:1000, 10**9 : 10**9 + 1000], [500, 10**9 + 300]
    data = np.random.default_rng(0).normal(lines(seconds, centers, 4))
    table = detect(data, 4, coordinate=seconds)
    assert_within_errors(table, "coordinate", "error_0", centers)
    tracemalloc.start()
    try:
        detect(data, 4, coordinate=seconds)
        assert tracemalloc.get_traced_memory()[1] < 10**7
    finally:
        tracemalloc.stop()


def two_kinds(height, count):
    """Of lines that are equally wide: whether each is named rightly, how surely."""
    rng = np.random.default_rng(0)
    kinds = rng.integers(2, size=count)
    profiles = np.array([gaussian(301, 4), lorentzian(301, 4.7)])
    shapes = {"g": "gaussian", "l": "lorentzian"}
    table = detect(rng.normal(height * profiles[kinds].ravel()), 4, template=shapes)
    assert_array_equal(table["position_0"] // 301, range(count))
    return (table["shape"] == "l") == kinds, table["shape_probability"]


def test_gaussian_and_lorentzian_lines_are_told_apart():
    assert two_kinds(60, 60)[0].mean() >= 0.95


def test_the_probability_of_a_shape_is_calibrated():
    is_right, probability = two_kinds(10, 300)
    assert 0.6 < is_right.mean() < 0.95
    for group in np.array_split(probability.argsort(), 2):
        assert is_right[group].mean() == pytest.approx(
            probability[group].mean(), abs=0.1
        )


@pytest.mark.parametrize("guess", [0.75, 1, 1.4])
@pytest.mark.parametrize(("radius", "blur"), [(5, 1), (8, 1.5), (12, 2)])
def test_blurred_flat_discs_are_one_row_each_with_their_radius_and_area(
    radius, blur, guess
):
    rows, columns = np.indices((20 * radius, 20 * radius))
    centers = radius * np.array([[5, 5], [5, 14], [14, 9]]) + [0.3, 0.6]
    discs = sum(np.hypot(rows - r, columns - c) < radius for r, c in centers)
    image = np.random.default_rng(0).normal(gaussian_filter(20.0 * discs, blur))
    table = detect(image, guess * radius, template="disc", false_alarms=1e-3)
    assert len(table) == 3
    assert precision_recall_f1(centers, table, 0.3)[2] == 1
    assert_allclose(table["sigma"], radius, rtol=0.05)
    assert_allclose(table["area"], 20 * np.pi * radius**2, rtol=0.08)


@pytest.mark.parametrize("shape", [(400,), (40, 40, 40)], ids=["box", "ball"])
def test_a_disc_is_a_box_in_a_signal_and_a_ball_in_a_volume(shape):
    offsets = np.indices(shape) - shape[0] / 2 + 0.5
    inside = np.linalg.norm(offsets, axis=0) < 5
    data = np.random.default_rng(0).normal(gaussian_filter(20.0 * inside, 1))
    (row,) = detect(data, 5, template="disc", false_alarms=1e-3)
    assert row["sigma"] == pytest.approx(5, rel=0.05)
    assert row["area"] == pytest.approx(20 * inside.sum(), rel=0.08)


def test_a_dict_of_streaks_finds_trails_at_any_angle():
    shapes = {
        degrees: partial(streak, length=16, angle=np.radians(degrees))
        for degrees in range(0, 180, 30)
    }
    trails = np.vstack([shapes[degrees]((70, 70), 1.2) for degrees in (0, 60, 150)])
    table = detect(np.random.default_rng(0).normal(6 * trails), 1.2, template=shapes)
    assert table["shape"].tolist() == ["0", "60", "150"]
    assert_within_errors(table, "position_0", "error_0", [35, 105, 175])
    assert_within_errors(table, "area", "area_error", [2 * trails.sum()] * 3)


@pytest.mark.parametrize("decay", [0.2, 1, 4, 30])
def test_a_pulse_is_an_exponentially_modified_gaussian_with_its_top_centred(decay):
    fine = np.linspace(0, 5, 500_001)
    top = fine[exponnorm.pdf(fine, decay).argmax()]
    expected = exponnorm.pdf(top + np.arange(-100, 100) / 3, decay)
    expected /= expected.max()
    assert_allclose(pulse(200, 3, decay=decay), expected, atol=1e-5)
    image = pulse((9, 200), (2, 3), decay=decay)
    assert_allclose(image, np.outer(gaussian(9, 2), expected), atol=1e-5)


@pytest.mark.parametrize("angle", [0, 0.5, np.pi / 2, 2.5])
def test_a_streak_is_a_sum_of_gaussians_along_a_segment(angle):
    axes, direction = (
        [np.r_[-15:15], np.r_[-17:18]],
        np.r_[np.sin(angle), np.cos(angle)],
    )
    along = 11 * ((np.arange(400) + 0.5) / 400 - 0.5)
    expected = sum(reference.peak(axes, t * direction, 1.5) for t in along)
    actual = streak((30, 35), 1.5, length=11, angle=angle)
    assert_allclose(actual, expected / expected.max(), atol=1e-5)


def test_a_pulse_is_found_at_its_top_with_its_area():
    data = np.random.default_rng(0).normal(20 * pulse(1001, 3))
    table = detect(data, 4, template="pulse")
    assert_within_errors(table, "position_0", "error_0", 500)
    assert_within_errors(table, "area", "area_error", 20 * pulse(1001, 3).sum())


X = np.arange(200)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"noise": -1}, "noise"),
        ({"noise": 0}, "noise"),
        ({"noise": np.ones(199)}, r"noise has shape \(199,\)"),
        ({"coordinate": X[1:]}, r"coordinate has shape \(199,\)"),
        ({"coordinate": X * 0}, "coordinate needs 3 or more"),
        ({"coordinate": X / 1000}, "too wide.*coordinate's units"),
        ({"coordinate": X * HOUR}, "sigma must be a timedelta64"),
        ({"coordinate": X, "sigma": HOUR}, "sigma must be a number"),
        ({"sigma": HOUR}, "sigma is a duration: pass the times as coordinate"),
        ({"coordinate": X, "data": np.eye(200)}, "coordinate.*for signals"),
        ({"template": {}}, "template is an empty dict"),
        ({"template": {"a": "gaussian", "b": np.eye(5)}}, "template.*axes"),
        ({"template": partial(streak, length=5, angle=0)}, "streak is for images"),
        ({"template": partial(pulse, decay=0)}, "decay"),
    ],
)
def test_bad_input_is_explained(options, cause):
    with pytest.raises(ValueError, match=cause):
        detect(**{"data": gaussian(200, 4), "sigma": 4} | options)


@pytest.mark.parametrize(
    ("options", "cause"), [({"length": 0}, "length"), ({"angle": np.nan}, "angle")]
)
def test_a_bad_streak_is_explained(options, cause):
    with pytest.raises(ValueError, match=cause):
        streak((9, 9), 1, **{"length": 3, "angle": 0} | options)
