"""Differences of frames, and tracks across them."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage
from sklearn.base import clone

from skshape import (
    MovingDetector,
    cut_stamps,
    detect,
    detect_moving,
    difference_frames,
    io,
    measure,
)
from skshape._moving import sampling, stacks
from skshape._moving.plan import Plan
from skshape._moving.tree import Tree
from skshape.datasets import inject_moving, make_moving
from skshape.plot import TrackDisplay

from helpers import needs_jit

pytestmark = needs_jit
FRAMES, TIMES, TRACKS = make_moving(random_state=0)
CALL = {"times": TIMES, "max_speed": 4}
NAMES = ["position_0", "position_1", "velocity_0", "velocity_1"]
FOUR = np.array(
    [[30, 30, 2, 1], [30, 90, -1.5, 1], [90, 35, 0, -2.5], [85, 90, 1, -1.7]]
)


def noise(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype("f4")


def matched(table, tracks, reach=1.0):
    """The rows in the order of the tracks; there must be no other."""
    assert len(table) == len(tracks)
    rows = np.column_stack([table[name] for name in NAMES])
    order = np.linalg.norm(rows - tracks[:, None], axis=-1).argmin(axis=1)
    assert_allclose(rows[order], tracks, atol=reach)
    return table[order]


def plain_stacking(layers, plan, margins, shape):
    best = np.full(shape, -np.inf)
    for travel in plan.travels:
        corners = np.rint(plan.phases[:, None] * travel).astype(int) + margins
        pairs = zip(layers, corners, strict=True)
        total = sum(
            a[y : y + shape[0], x : x + shape[1]].astype(int) for a, (y, x) in pairs
        )
        best = np.maximum(best, total)
    return best


def test_the_tree_is_plain_stacking_where_no_shift_is_rounded():
    times = np.arange(-6, 7.0)
    velocities = 8 * (np.argwhere(np.ones((3, 3))) - 1)
    plan = Plan.make(times, (200, 200), 1.5, None, velocities)
    tree, shape = Tree.make(plan), np.array([20, 70])
    layers = np.random.default_rng(0).integers(-99, 99, (13, 140, 190), np.int16)
    corner = np.array([60, 60])
    expected = plain_stacking(layers, plan, corner, shape)
    assert_array_equal(tree.best_sums(layers, corner, shape), expected)


@pytest.mark.parametrize("count", [5, 16, 70])
def test_the_tree_loses_under_five_per_cent_of_a_track(count):
    rng, shares = np.random.default_rng(count), []
    times = np.sort(rng.uniform(0, 1, count))
    plan = Plan.make(times, (80, 80), 1.5, 30 / np.ptp(times), None)
    tree, corner, shape = Tree.make(plan), np.array([36, 36]), np.array([9, 9])
    for _ in range(6):
        track = np.r_[rng.uniform(39, 41, 2), rng.uniform(-20, 20, 2) / np.ptp(times)]
        response = inject_moving(
            np.zeros((count, 80, 80)), [track], 150, times=times, sigma=1.5 * 2**0.5
        )
        layers = response.round().astype(np.int16)
        best = tree.best_sums(layers, corner, shape).max()
        plain = plain_stacking(layers, plan, corner, shape).max()
        shares.append([best / plain, best / 150 / count])
    assert (np.mean(shares, axis=0) > [0.95, 0.92]).all()


def test_frames_are_sampled_exactly_where_they_are_a_parabola():
    def surface(y, x):
        return 0.1 * y * y - 0.2 * x * y + x

    places = np.random.default_rng(0).uniform(1, 17, (1, 50, 2))
    stack = surface(*np.indices((20, 20)))[None].astype("f4")
    assert_allclose(sampling.sample(stack, places)[0], surface(*places[0].T), atol=1e-4)
    assert np.isnan(sampling.sample(stack, places + 20)).all()


def test_tracks_among_drifting_stars_are_found_and_the_input_is_kept():
    before = FRAMES.copy()
    matched(detect_moving(FRAMES, **CALL), TRACKS)
    assert_array_equal(FRAMES, before)


@pytest.mark.parametrize("amplitude", [2, 1000])
def test_each_is_listed_once_and_measured_within_its_errors(amplitude):
    table = matched(
        detect_moving(
            inject_moving(noise(14, 120, 120), FOUR, amplitude), 1.5, max_speed=3
        ),
        FOUR,
    )
    errors = ["error_0", "error_1", "velocity_error_0", "velocity_error_1"]
    for k, (name, error) in enumerate(zip(NAMES, errors, strict=True)):
        assert (abs(table[name] - FOUR[:, k]) < 4 * table[error] + 0.01).all()
    assert_allclose(table["amplitude"], amplitude, rtol=0.01, atol=0.4)
    area = amplitude * 2 * np.pi * 1.5**2
    assert (abs(table["area"] - area) < 4 * table["area_error"]).all()


def test_false_alarms_holds_among_cosmic_rays():
    rng, count = np.random.default_rng(0), 0
    for seed in range(12):
        frames = noise(10, 80, 80, seed=seed)
        frames[*rng.integers(0, frames.shape, (30, 3)).T] += 200
        count += len(detect_moving(frames, 1.5, max_speed=2, false_alarms=1))
    assert 3 <= count <= 24


def test_a_bright_source_in_two_frames_is_no_track():
    frames = noise(12, 60, 60)
    frames[4:6] = inject_moving(frames[4:6], [[30, 30, 1, 1]], 500)
    assert len(detect_moving(frames, 1.5, max_speed=2)) == 0


def test_dates_any_order_gaps_and_unlike_noise():
    order = np.random.default_rng(0).permutation(14)
    levels = np.where(np.arange(14) % 3, 1, 6)[:, None, None]
    frames = inject_moving(levels * noise(14, 120, 120), FOUR, 2)
    frames[3], frames[8, :40] = np.nan, np.nan
    dates = np.datetime64("2024-01-01") + np.arange(14) * np.timedelta64(1, "s")
    table = detect_moving(frames[order], 1.5, times=dates[order], max_speed=3)
    assert matched(table, FOUR)["n_frames"].tolist() == [12, 12, 13, 13]


def test_given_velocities_and_both_signs():
    frames = inject_moving(noise(14, 120, 120), FOUR[:2], [2, -2])
    table = detect_moving(frames, 1.5, velocities=FOUR[:2, 2:], sign="both")
    assert np.sign(matched(table, FOUR[:2])["amplitude"]).tolist() == [1, -1]


def test_a_drifting_line_in_a_spectrogram():
    frames = inject_moving(noise(40, 600) + 9 * (np.arange(600) == 99), [[300, 1.3]], 2)
    (row,), model = detect_moving(frames, 1.5, max_speed=2, return_model=True)
    assert (row["position_0"], row["velocity_0"]) == pytest.approx((300, 1.3), abs=0.5)
    assert model.positions.shape == (40, 1, 1) and model.stamps.ndim == 2


def test_threads_dask_a_list_and_stacks_on_disk_give_the_same(monkeypatch):
    da, expected = pytest.importorskip("dask.array"), detect_moving(FRAMES, 1.5, **CALL)
    assert_array_equal(detect_moving(list(FRAMES), 1.5, **CALL, n_jobs=2), expected)
    assert_array_equal(detect_moving(da.from_array(FRAMES, 100), 1.5, **CALL), expected)
    monkeypatch.setattr(stacks, "MOST_IN_MEMORY", 0)
    assert_array_equal(detect_moving(FRAMES, 1.5, **CALL), expected)


def star_field(maps, sigmas=1.5, gains=1):
    rng = np.random.default_rng(1)
    stars, heights = (
        np.pad(rng.uniform(-10, 170, (70, 2)), ((0, 0), (0, 2))),
        10 * 30 ** rng.random(70),
    )
    each = zip(
        maps, *np.broadcast_arrays(sigmas, gains, maps[:, 0, 0])[:2], strict=True
    )
    blank = np.zeros((1, 160, 160))
    clean = [
        inject_moving(blank, stars, gain * heights / s**2, sigma=s, maps=[m])[0]
        for m, s, gain in each
    ]
    return noise(len(maps), 160, 160) + clean


def turned(angles, scales=1):
    factors = scales * np.exp(1j * np.asarray(angles))
    maps = np.moveaxis(
        [[factors.real, -factors.imag], [factors.imag, factors.real]], -1, 0
    )
    return np.concatenate([maps, (80 - maps @ [80, 80])[..., None]], axis=-1)


def test_frames_are_turned_scaled_and_matched_in_brightness_and_blur():
    maps = turned(
        [0.1, np.pi, -0.05, 0, 0.02, 0.3, 0], np.array([1, 1, 1.05, 1, 0.97, 1, 1])
    )
    frames = star_field(maps, np.linspace(1.3, 1.8, 7), np.linspace(0.7, 1.3, 7))
    frames[2:3] = inject_moving(frames[2:3], [[70, 95, 0, 0]], 12, maps=maps[2:3])
    result = difference_frames(frames)
    assert_allclose(result.maps, maps, atol=0.3)
    assert np.nanstd(result.differences / result.noise) < 1.3
    (row,) = detect(
        result.differences, 1.5, noise=result.noise, frames=True, min_amplitude=6
    )
    assert row[["frame", *NAMES[:2]]].item() == pytest.approx((2, 70, 95), abs=0.5)


@pytest.mark.parametrize("is_shifted_back", [False, True])
def test_hot_pixels_that_drift_against_the_stars_are_no_tracks(is_shifted_back):
    shifts, maps = 2 * np.arange(-5, 5), turned(np.zeros(10))
    maps[:, 1, 2] = shifts
    frames, rng = star_field(maps), np.random.default_rng(2)
    frames[:, *rng.integers(0, 160, (2, 300))] += rng.uniform(3, 14, 300)
    if is_shifted_back:
        frames = [
            ndimage.shift(f, (0, -s), order=0, cval=np.nan)
            for f, s in zip(frames, shifts, strict=True)
        ]
    assert len(detect_moving(frames, 1.5, max_speed=3)) == 0


def test_a_reference_serves_for_a_single_frame():
    maps = turned([0, 0.05])
    frame, reference = star_field(maps)
    result = difference_frames([frame], reference=reference)
    assert np.nanstd(result.differences) < 1.8 < frame.std() / 2


@pytest.mark.parametrize(
    ("frames", "options", "message"),
    [
        (FRAMES[:2], {}, "at least 3"),
        ([*FRAMES[:3], FRAMES[3, 1:]], {}, "differ in shape"),
        (FRAMES, {"times": np.zeros(12)}, "equal times"),
        (FRAMES, {"times": [1, 2]}, "12 frames"),
        (FRAMES, {"max_speed": 1e4}, "too large: .* tracks.*Lower max_speed"),
        (FRAMES, {"max_speed": 1, "velocities": [[1, 1]]}, "not both"),
        (FRAMES, {"velocities": [1, 2, 3]}, r"shape \(k, 2\)"),
        (
            [*FRAMES[:11], make_moving(random_state=1)[0][0]],
            {},
            r"\[11\].* do not match",
        ),
    ],
)
def test_bad_input_is_named(frames, options, message):
    with pytest.raises(ValueError, match=message):
        detect_moving(frames, 1.5, **options)


@pytest.mark.parametrize("value", [0, np.nan])
def test_empty_frames_give_an_empty_table_with_the_usual_columns(value):
    table = detect_moving(np.full((5, 40, 40), value), 1.5)
    assert len(table) == 0 and table.dtype == detect_moving(FRAMES, 1.5, **CALL).dtype


def test_each_frame_has_its_own_positions_in_measure_and_cut_stamps():
    frames = inject_moving(noise(5, 120, 120), FOUR, 50)
    places = FOUR[:, :2] + np.arange(-2, 3)[:, None, None] * FOUR[:, 2:]
    assert_allclose(
        measure(frames, places, 1.5)["amplitude"], np.full((5, 4), 50), atol=2
    )
    stamps = cut_stamps(frames, places, 7)
    assert stamps.shape == (4, 5, 7, 7) and (stamps[..., 3, 3] > 40).all()
    with pytest.raises(ValueError, match=r"need \(5, k, 2\)"):
        measure(frames, places[:3], 1.5)


def test_a_detector_learns_without_labels_and_is_stored():
    detector = clone(MovingDetector(1.5, max_speed=4, random_state=0)).fit(
        FRAMES, times=TIMES
    )
    table = detector.detect(FRAMES, times=TIMES)
    assert matched(table[table["snr"] > 8], TRACKS)["probability"].min() > 0.9
    assert len(table) <= len(TRACKS) + 2
    shares = detector.completeness_["share"]
    assert shares[0] < 0.3 and shares[-2:].min() > 0.8
    io.save_model(detector, "moving.skops")
    for stored in (pickle.loads(pickle.dumps(detector)), io.load_model("moving.skops")):
        assert_array_equal(stored.detect(FRAMES, times=TIMES), table)
    display = TrackDisplay.from_estimator(detector, FRAMES, times=TIMES)
    assert len(display.ax_.texts) == len(table)
