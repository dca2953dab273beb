"""What `detect` finds, and what it must not."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.ndimage import gaussian_filter
from scipy.signal import lfilter
from scipy.stats import poisson

from skshape import detect
from skshape._detection.records import tiles
from skshape.datasets import make_five_peaks, make_image, make_signal
from skshape.metrics import match_positions, precision_recall_f1
from skshape.templates import gaussian

import reference

T = np.arange(1000.0)
# With so few false alarms allowed, any extra detection in these tests is a fault.
STRICT = {"false_alarms": 1e-3}
ON_EACH = pytest.mark.parametrize(
    ("ndim", "sigma"), [(1, 4), (2, 1.5)], ids=["signal", "image"]
)


def bump(center, sigma=4.0):
    return np.exp(-(((T - center) / sigma) ** 2) / 2)


def noise(shape=1000, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def scene(ndim, sigma):
    """Noise, and a function for the squared distance in sigmas from a point in it."""
    shape = [(1000,), (100, 100)][ndim - 1]
    u = (np.indices(shape) - shape[0] / 2 - 0.3) / sigma
    return noise(shape), lambda shift=0: (u[0] - shift) ** 2 + (u[1:] ** 2).sum(axis=0)


def shifts(table, ndim, sigma):
    return (table["position_0"] - [500.3, 50.3][ndim - 1]) / sigma


@pytest.mark.parametrize(
    ("sigma", "scales"), [(6, None), (8, None), (4, [4, 1, 2]), (20, None)]
)
def test_a_wrong_sigma_is_put_right_where_peaks_fill_the_data(sigma, scales):
    signal, _, amplitudes = make_five_peaks()
    table = detect(signal, sigma, scales=scales)
    assert_allclose(table["sigma"], [150**0.5] * 5, rtol=0.2)
    assert_allclose(table["amplitude"], amplitudes, rtol=0.15)


@pytest.mark.parametrize(
    ("sigma", "slack"), [(150**0.5, 1), (None, 1), (7, 1.5), (20, 1.5)]
)
def test_the_published_signal_has_exactly_five_peaks(sigma, slack):
    signal, positions, amplitudes = make_five_peaks()
    table = detect(signal, sigma)
    assert_allclose(table["position_0"], positions, atol=2 * slack)
    assert_allclose(table["amplitude"], amplitudes, rtol=0.2 * slack)


@pytest.mark.parametrize(
    ("shape", "sigma"),
    [
        ((20_000,), 3),
        ((200, 300), 1.5),
        ((200, 300), (1, 2.5)),
        ((30, 60, 60), (1, 1.5, 1.5)),
    ],
)
def test_positions_reach_the_cramer_rao_bound_and_snr_is_in_standard_errors(
    shape, sigma
):
    data, positions, amplitudes = make_image(
        shape, 90, sigma=sigma, amplitude=(15, 16), random_state=0
    )
    table = detect(data, sigma, **STRICT)
    i, j = match_positions(positions, table, 1)
    assert len(i) == len(table) == 90
    sigmas = np.broadcast_to(sigma, len(shape))
    snr = 15.5 * np.sqrt(np.prod(np.sqrt(np.pi) * sigmas))
    errors = [
        (table[f"position_{k}"][j] - positions[i, k]) / s for k, s in enumerate(sigmas)
    ]
    assert np.std(errors) < (1.5 if len(shape) == 3 else 1.3) * 2**0.5 / snr
    assert_allclose(table["sigma"], np.prod(sigmas) ** (1 / len(shape)), rtol=0.15)
    assert 0.8 * snr < np.median(table["snr"]) < 1.05 * snr
    misses = abs(table["amplitude"][j] - amplitudes[i])
    assert np.quantile(misses, 0.95) < 5 * 15.5 / snr


def test_log_bayes_is_that_of_the_window_at_the_fitted_position():
    data = 10 * bump(500.3) + noise()
    (found,) = detect(data, 4, **STRICT)
    template = bump(found["position_0"], found["sigma"])[484:517]
    expected = reference.log_bayes_factor(data[484:517], template, background=1)
    # The background that is taken off first is not quite a line.
    assert found["log_bayes"] == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize(
    "form",
    [
        lambda x: x * 1e-200,
        lambda x: x * 1e200,
        lambda x: x + 1e9 + 30 * T,
        lambda x: np.float32(x * 1e-30),
        lambda x: (x * 100 + 5000).astype(">u2"),
        lambda x: x.tolist(),
    ],
)
def test_units_offsets_slopes_and_dtypes_do_not_move_the_peaks(form):
    data = make_signal(random_state=0)[0]
    before = form(data)
    assert_allclose(
        detect(before, 5)["position_0"], detect(data, 5)["position_0"], atol=0.05
    )
    assert_array_equal(before, form(data))


NOISES = {
    "white": lambda rng, shape: rng.normal(size=shape),
    "autoregressive": lambda rng, shape: lfilter(
        [1], [1, -0.95], rng.normal(size=shape)
    ),
    "counts": lambda rng, shape: rng.poisson(3, shape),
    "growing": lambda rng, shape: rng.normal(size=shape) * np.linspace(1, 5, shape[-1]),
    "smoothed": lambda rng, shape: gaussian_filter(rng.normal(size=shape), 2),
    "counts as floats": lambda rng, shape: 0.37 * rng.poisson(0.3, shape),
    "clipped": lambda rng, shape: rng.normal(size=shape).clip(0),
    "gaps": lambda rng, shape: np.where(
        rng.random(shape) < 0.1, np.nan, rng.normal(size=shape)
    ),
}


def assert_false_alarms(make, shape, sigma, *, each, draws, factor, fewer=None):
    """The count is within chance of a mean that is at most `factor` times too high.

    In short records and in counts, whose noise is hard to know, it may be far too low.
    """
    rng = np.random.default_rng(0)
    tables = [detect(make(rng, shape), sigma, false_alarms=each) for _ in range(draws)]
    least = poisson.ppf(0.005, each * draws / (fewer or factor))
    most = poisson.isf(0.005, each * draws * factor)
    assert least <= sum(map(len, tables)) <= most


@pytest.mark.parametrize("name", NOISES)
@pytest.mark.parametrize(("shape", "sigma"), [((8000,), 3), ((160, 160), 1.5)])
def test_false_alarms_is_the_mean_count_in_pure_noise(name, shape, sigma):
    factor = 1.1 if name == "white" else 1.7
    fewer = 3 if name in ("counts as floats", "clipped") else None
    counts = {"each": 3, "draws": 16, "factor": factor, "fewer": fewer}
    assert_false_alarms(NOISES[name], shape, sigma, **counts)


@pytest.mark.parametrize("name", ["white", "smoothed", "autoregressive"])
@pytest.mark.parametrize("length", [150, 400])
def test_false_alarms_holds_in_short_records(name, length):
    fewer = 5 if (name, length) == ("white", 150) else None
    counts = {"each": 0.3, "draws": 100, "factor": 1.7, "fewer": fewer}
    assert_false_alarms(NOISES[name], length, 4, **counts)


@pytest.mark.parametrize(
    "make",
    [
        lambda rng, shape: rng.poisson(0.01, shape),
        lambda rng, shape: rng.standard_t(2.5, shape),
        lambda rng, shape: 16 * np.round(rng.normal(100, 0.2, shape)),
    ],
    ids=["rare counts", "heavy tails", "a quiet camera"],
)
@pytest.mark.parametrize(("shape", "sigma"), [((8000,), 3), ((160, 160), 1.5)])
def test_lone_counts_and_outliers_are_no_peaks(make, shape, sigma):
    rng = np.random.default_rng(0)
    assert (
        sum(len(detect(make(rng, shape), sigma, false_alarms=1)) for _ in range(5)) < 30
    )


@ON_EACH
@pytest.mark.parametrize("height", [100, 1000, 30_000])
def test_a_saturated_peak_is_one_detection_in_its_middle(ndim, sigma, height):
    data, squared = scene(ndim, sigma)
    table = detect(
        np.minimum(data + height * np.exp(-squared() / 2), 50), sigma, **STRICT
    )
    assert_allclose(shifts(table, ndim, sigma), [0], atol=0.15)


@ON_EACH
@pytest.mark.parametrize("level", [1, 0])
@pytest.mark.parametrize(("shift", "height"), [(4, 20), (3, 200), (3, 70)])
def test_overlapping_peaks_each_get_their_own_amplitude(
    ndim, sigma, level, shift, height
):
    data, squared = scene(ndim, sigma)
    data = (
        level * data
        + 200 * np.exp(-squared() / 2)
        + height * np.exp(-squared(shift) / 2)
    )
    table = detect(data, sigma, **STRICT)
    assert_allclose(shifts(table, ndim, sigma), [0, shift], atol=0.1)
    assert_allclose(table["amplitude"], [200, height], atol=1.5 * level + 0.2)


@ON_EACH
@pytest.mark.parametrize("sign", ["positive", "both"])
@pytest.mark.parametrize(
    "profile",
    [lambda d: np.exp(-2 * d), lambda d: np.exp(-d / 12), lambda d: 1 / (1 + d / 1.4)],
    ids=["narrow", "broad", "lorentzian"],
)
def test_a_strong_peak_of_another_shape_is_one_detection(ndim, sigma, sign, profile):
    data, squared = scene(ndim, sigma)
    table = detect(data + 500 * profile(squared()), sigma, sign=sign, **STRICT)
    assert_allclose(shifts(table, ndim, sigma), [0], atol=0.1)


@pytest.mark.parametrize("shape", [(240, 240), (24, 96, 96)], ids=["image", "volume"])
def test_the_wings_of_stars_are_no_detections(shape):
    cell, within = np.divmod(np.indices(shape), 24)
    height = 30 * 1.3 ** (cell[-1] + cell[-2])
    stars = height * (1 + ((within - 11.7) ** 2).sum(axis=0) / 9.7) ** -2.5  # Moffat's
    table = detect(stars + np.sqrt(1 + stars / 5) * noise(shape), 1.5, **STRICT)
    assert len(table) == np.prod(shape) / 24 ** len(shape)


@pytest.mark.parametrize("height", [60, 100, 200])
def test_the_wings_of_broad_lorentzian_lines_are_no_detections(height):
    lines = np.tile(height / (1 + ((T - 500) / 9.4) ** 2), 10)
    assert len(detect(lines + noise(10_000), 4, **STRICT)) == 10


@pytest.mark.parametrize(("shift", "height"), [(14, 200), (18, 100)])
def test_satellites_on_both_sides_are_no_wings(shift, height):
    lines = 1000 * bump(500) + height * (bump(500 - shift) + bump(500 + shift))
    table = detect(lines + noise(), 4, **STRICT)
    assert_allclose(table["position_0"], [500 - shift, 500, 500 + shift], atol=0.5)


@ON_EACH
def test_a_pair_too_close_for_the_filter_is_parted_by_its_sag(ndim, sigma):
    data, squared = scene(ndim, sigma)
    data += 100 * (np.exp(-squared(-1.15) / 1.1) + np.exp(-squared(1.15) / 1.1))
    table = detect(data, sigma, **STRICT)
    assert_allclose(shifts(table, ndim, sigma), [-1.15, 1.15], atol=0.1)
    assert_allclose(table["amplitude"], 100, rtol=0.1)


def test_noise_on_a_flat_top_is_no_sag():
    tops = np.tile(300 * np.minimum(5 * bump(500), 1), 20)
    assert len(detect(np.random.default_rng(0).poisson(5 + tops), 4, **STRICT)) == 20


@ON_EACH
@pytest.mark.parametrize("breadth", [1, 2])
def test_a_dip_has_no_shoulders_and_is_found_with_its_sign(ndim, sigma, breadth):
    data, squared = scene(ndim, sigma)
    data -= 300 * np.exp(-squared() / 2 / breadth**2)
    assert len(detect(data, sigma, **STRICT)) == 0
    (dip,) = detect(data, sigma, sign="negative", **STRICT)
    assert_allclose(
        [dip["amplitude"], dip["sigma"]], [-300, breadth * sigma], rtol=0.02
    )


def test_peaks_at_the_edge_and_beside_a_gap_are_found_and_no_others():
    data = noise() + 0.5 * T + 30 * (bump(2) + bump(396) + bump(700) + bump(997))
    data[400:500], data[700] = np.nan, np.inf
    assert_allclose(detect(data, 4, **STRICT)["position_0"], [2, 396, 700, 997], atol=1)


@pytest.mark.parametrize("height", [30, 1000, -100])
@pytest.mark.parametrize("start", [0, 300], ids=["edge", "gap"])
@pytest.mark.parametrize("inside", [1, 2, 4, 6])
def test_a_cut_peak_is_not_lost_to_its_own_sidelobe(height, start, inside):
    data = noise() + 0.2 * T + height * bump(start + inside)
    data[start // 2 : start] = np.nan
    table = detect(data, 4, sign="both", false_alarms=1e-4)
    assert_allclose(table["position_0"], [start + inside], atol=1)


@pytest.mark.parametrize("seed", range(5))
def test_min_distance_keeps_peaks_exactly_that_far_apart_and_one_of_closer_ones(seed):
    data = 50 * (bump(300.5) + bump(330.5)) + noise(seed=seed) * (seed > 0)
    assert len(detect(data, 4, min_distance=30, **STRICT)) == 2
    assert len(detect(data, 4, min_distance=32, **STRICT)) == 1
    assert detect(data, 4, min_distance=32) == detect(data.copy(), 4, min_distance=32)


def test_a_masked_hot_pixel_is_no_detection_and_an_unmasked_one_hides_nothing():
    image, positions, _ = make_image((100, 100), 4, amplitude=(9, 10), random_state=0)
    image = image.astype("f4")
    image[0, 0] = 3e38
    assert (
        precision_recall_f1(positions, detect(np.ma.masked_greater(image, 99), 1.5), 1)[
            2
        ]
        == 1
    )
    assert precision_recall_f1(positions, detect(image, 1.5), 1)[1] == 1


@pytest.mark.parametrize("level", [-40, 40])
@pytest.mark.parametrize("shape", [(1000,), (100, 100)])
def test_a_constant_stretch_is_no_detection(shape, level):
    data = noise(shape)
    data[(slice(shape[0] // 3, shape[0] * 2 // 3),) * len(shape)] = level
    assert len(detect(data, 1.5, sign="both", **STRICT)) == 0


@pytest.mark.parametrize(
    "options", [{"sigma": 2}, {}, {"sigma": 2, "min_amplitude": "auto"}]
)
@pytest.mark.parametrize(
    "data",
    [
        noise((40, 50)),
        np.zeros((40, 50)),
        np.full((40, 50), np.nan),
        np.indices((40, 50)).sum(0) * 0.1,
    ],
)
def test_nothing_to_find_gives_an_empty_table_with_the_usual_columns(data, options):
    table = detect(data, **options, **STRICT)
    assert len(table) == 0
    assert " ".join(table.dtype.names) == (
        "position_0 position_1 amplitude sigma snr log_bayes error_0 error_1 "
        "amplitude_error sigma_error area area_error baseline sigma_0 sigma_1 "
        "misfit is_saturated is_at_edge is_blended has_gap elongation angle"
    )


@pytest.mark.parametrize("offset", [0, 1000])
@pytest.mark.parametrize("dtype", ["f8", "f4", "i4"])
@pytest.mark.parametrize("shape", [(1000,), (90, 90)])
def test_data_without_noise_gives_the_peaks_and_no_ripples(shape, dtype, offset):
    data, positions, amplitudes = make_image(
        shape, 5, sigma=2, amplitude=(100, 900), noise=0, random_state=0
    )
    table = detect((data + offset).astype(dtype), 2)
    i, j = match_positions(positions, table, 0.02)
    assert len(i) == len(table) == 5
    assert_allclose(
        table["amplitude"][j], amplitudes[i], atol=1 if dtype == "i4" else 0.1
    )


@pytest.mark.parametrize("sigma", [None, 1])
def test_peaks_barely_wider_than_a_sample_are_no_outliers(sigma):
    centers = np.arange(50, 1000, 100) + np.linspace(0, 0.9, 10)
    data = noise() + 100 * sum(bump(center, 0.6) for center in centers)
    assert_allclose(detect(data, sigma, **STRICT)["position_0"], centers, atol=0.1)


def test_evenly_crowded_peaks_do_not_hide_one_another():
    centers = np.arange(20, 990, 24)
    table = detect(noise() + 20 * sum(map(bump, centers)), 4, **STRICT)
    assert_allclose(table["position_0"], centers, atol=1)


@pytest.mark.parametrize("sign", ["positive", "negative"])
def test_the_lesser_lines_of_a_dense_spectrum_are_not_taken_for_noise(sign):
    rng, recall = np.random.default_rng(0), []
    for seed in range(5):
        centers = np.arange(100, 1300, 45) + rng.uniform(-8, 8, 27)
        lines = 1 / (1 + ((np.arange(3000)[:, None] - centers) / 4.5) ** 2)
        x = noise(3000, seed) + lines @ 10 ** rng.uniform(1.5, 3, 27)
        table = detect(x if sign == "positive" else -x, 4, sign=sign)
        recall.append(precision_recall_f1(centers, table, 4)[1])
    assert np.mean(recall) > 0.9


@pytest.mark.parametrize(("shape", "sigma"), [((8000,), 4), ((300, 300), 1.5)])
def test_smooth_noise_among_strong_peaks_is_not_taken_for_lines(shape, sigma):
    extra = []
    for seed in range(5):
        x, true, _ = make_image(
            shape, 12, sigma=sigma, amplitude=(150, 200), random_state=seed
        )
        texture = gaussian_filter(noise(shape, seed + 100), sigma)
        x += texture / texture.std() * np.linspace(0, 8, shape[-1])
        table = detect(x, sigma, false_alarms=1)
        assert precision_recall_f1(true, table, sigma)[1] == 1
        extra.append(len(table) - len(true))
    assert np.mean(extra) < 3


@pytest.mark.parametrize("zoom", [2, 3])
def test_repeated_pixels_are_correlated_noise(zoom):
    image, positions, _ = make_image((150, 150), 20, amplitude=(5, 9), random_state=0)
    table = detect(np.kron(image, np.ones((zoom, zoom))), 1.5 * zoom, **STRICT)
    assert precision_recall_f1(zoom * (positions + 0.5), table, 2 * zoom)[2] == 1


def test_scales_report_the_best_width_for_each_peak():
    data = noise() + 12 * (bump(200, 2) + bump(500, 4) + bump(800, 16))
    table = detect(data, 4, scales=[0.5, 1, 2, 4], **STRICT)
    assert_allclose(table["sigma"], [2, 4, 16], rtol=0.15)


@pytest.mark.parametrize(
    ("shape", "sigma"), [((5000,), 1.3), ((20_000,), 40), ((200, 200), 3)]
)
def test_sigma_is_found_from_the_data(shape, sigma):
    data, positions, _ = make_image(
        shape, 12, sigma=sigma, amplitude=(8, 12), random_state=0
    )
    table = detect(data, **STRICT)
    assert precision_recall_f1(positions, table, sigma)[2] == 1
    assert np.median(table["sigma"]) == pytest.approx(sigma, rel=0.1)


@pytest.mark.parametrize("level", [1, 0])
def test_steps_are_found_with_their_height(level):
    data = level * noise() + 20 * (T > 300) - 30 * (T > 500) + 15 * (T > 560)
    table = detect(data, 2, template="step", sign="both", **STRICT)
    assert_allclose(table["position_0"], [300.5, 500.5, 560.5], atol=0.6)
    assert_allclose(table["amplitude"], [20, -30, 15], atol=3)


def test_a_users_own_array_is_found_without_its_sidelobes():
    def chirp(center):
        return bump(center, 10) * np.cos((T - center) / 2 + (T - center) ** 2 / 150)

    table = detect(
        noise() + 30 * chirp(300.4) + 6 * chirp(700),
        template=chirp(500)[460:540],
        **STRICT,
    )
    assert_allclose(table["position_0"], [300.4, 700], atol=0.3)
    assert_allclose(table["amplitude"], [30, 6], atol=1)


@pytest.mark.parametrize("template", ["moffat", gaussian((15, 14), 1.5), gaussian])
def test_other_templates_work_on_images(template):
    image, positions, _ = make_image((100, 100), 6, amplitude=(10, 50), random_state=0)
    table = detect(
        image,
        3 if isinstance(template, str) else 1.5,
        template=template,
        width=13,
        **STRICT,
    )
    assert precision_recall_f1(positions, table, 0.5)[2] == 1


def test_min_amplitude_is_in_the_datas_units():
    data = 7 * (noise() + 10 * bump(200) + 30 * bump(500) - 30 * bump(800))
    table = detect(data, 4, sign="both", min_amplitude=7 * 20)
    assert_allclose(table["position_0"], [500, 800], atol=1)


@pytest.mark.parametrize("min_distance", [None, 30])
def test_auto_keeps_the_bright_population_as_it_fades(min_distance):
    data, beats = np.zeros(60_000), np.arange(50, 60_000, 100)
    data[beats], data[beats + 45] = 1, 0.2
    data = gaussian_filter(data * np.geomspace(3000, 200, 60_000), 3) + noise(60_000)
    assert len(detect(data, 3)) > 1.9 * len(beats)
    table = detect(data, 3, min_amplitude="auto", min_distance=min_distance)
    assert precision_recall_f1(beats, table, 2)[2] == 1


def test_auto_makes_no_population_out_of_false_alarms():
    assert len(detect(noise(20_000), 3, min_amplitude="auto", false_alarms=3)) < 9


def test_tiles_threads_memory_maps_and_dask_find_each_peak_once(monkeypatch, tmp_path):
    monkeypatch.setattr(tiles, "TILE_SIZE", 12_000)
    image = np.zeros((200, 200))
    image[10:-5:9, 10:-5:11] = 400
    image = gaussian_filter(image, 1.2) + noise(image.shape)
    np.save(tmp_path / "image.npy", image)
    table = detect(image, 1.2, **STRICT)
    assert len(table) == 21 * 17
    assert_array_equal(
        detect(np.load(tmp_path / "image.npy", "r"), 1.2, n_jobs=2, **STRICT), table
    )
    lazy = pytest.importorskip("dask.array").from_array(image, (37, 90))
    assert_array_equal(detect(lazy, 1.2, **STRICT), table)
    assert len(detect(lazy, **STRICT)) == len(table)


@pytest.mark.parametrize(
    ("data", "options", "cause"),
    [
        (T[:, None], {}, "ravel"),
        (np.zeros((4,) * 4), {}, "volume"),
        (noise((30, 30, 3)), {}, "colour"),
        (T, {"sigma": 0}, "sigma"),
        (T, {"sigma": 600}, "too wide"),
        (T, {"width": 1}, "width"),
        (T, {"false_alarms": 0}, "false_alarms"),
        (T, {"min_amplitude": "bright"}, "min_amplitude"),
        (T, {"min_distance": -1}, "min_distance"),
        (T, {"template": "learned"}, "TemplateDetector"),
        (T, {"template": np.eye(3)}, "template"),
        (noise((30, 30)), {"template": "step"}, "for signals"),
    ],
)
def test_bad_input_is_explained(data, options, cause):
    with pytest.raises(ValueError, match=cause):
        detect(data, **{"sigma": 2} | options)
