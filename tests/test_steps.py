"""`detect` with template="step"."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import lfilter
from scipy.special import ndtr

from skshape import TemplateDetector, detect
from skshape._detection.records.options import Options
from skshape._detection.records.record import CheckedRecord
from skshape._detection.records.selection import list_candidates, list_detections
from skshape.plot import PeakFitDisplay

T = np.arange(1000)
AT, HEIGHTS = np.array([250.5, 500.5, 800.5]), np.array([10, -12, 15])


def steps(data, sigma=None, **options):
    defaults = {"sign": "both", "false_alarms": 0.001}
    return detect(data, sigma, template="step", **defaults | options)


def stairs(at=AT, heights=HEIGHTS, width=0.01, times=T):
    return ndtr((times[:, None] - np.array(at)) / width) @ heights


def noise(seed=0, decay=0.0, n=1000):
    return lfilter([1], [1, -decay], np.random.default_rng(seed).normal(size=n))


def test_a_height_is_the_difference_of_the_means_on_its_two_sides():
    data = stairs() + noise()
    means = np.array([part.mean() for part in np.split(data, [251, 501, 801])])
    table = steps(data)
    assert_array_equal(table["position_0"], AT)
    assert_allclose(table["amplitude"], np.diff(means))
    assert_allclose(table["baseline"], means[:-1])
    inverse = 1 / np.array([251, 250, 300, 199])
    errors = np.sqrt(inverse[1:] + inverse[:-1])
    assert_allclose(table["amplitude_error"], errors, rtol=0.1)


@pytest.mark.parametrize(
    "background",
    [
        noise() + 0.5 * T,
        noise() + 10 * np.sin(T / 50),
        noise(decay=0.8),
        noise(decay=1),
        noise() + 40 * (T % 97 < 2),
        np.round(0.4 * noise()),
    ],
    ids=["slope", "wave", "autoregression", "random walk", "spikes", "rounded"],
)
def test_steps_are_found_on(background):
    table = steps(stairs() + background)
    assert_allclose(table["position_0"], AT, atol=0.5)
    assert np.all(abs(table["amplitude"] - HEIGHTS) < 3.5 * table["amplitude_error"])


WITHOUT_STEPS = {
    "a ramp": noise() + 0.1 * T,
    "a curve": noise() + (T / 30) ** 2,
    "a slow sine": noise() + 30 * np.sin(T / 20),
    "a fast sine": noise() + 30 * np.sin(T / 6),
    "corners": noise() + 0.3 * abs(T % 300 - 150),
    "a random walk": noise(decay=1),
    "a change of noise": noise() * np.where(T < 500, 1, 5),
    "rare counts": np.random.default_rng(0).poisson(0.2, 1000),
    "a clean sine": np.sin(T / 30),
    "a clean curve": np.exp(T / 200),
}


@pytest.mark.parametrize("data", WITHOUT_STEPS.values(), ids=WITHOUT_STEPS)
def test_there_is_no_step_in(data):
    assert len(steps(data)) == 0


@pytest.mark.parametrize("level", [1, 0])
@pytest.mark.parametrize(("width", "sigma"), [(2, None), (8, None), (8, 8)])
def test_a_gradual_edge_is_one_step_of_its_width(width, sigma, level):
    table = steps(5 * stairs(width=width) + level * noise(), sigma)
    assert_allclose(table["position_0"], AT, atol=0.5)
    assert_allclose(table["amplitude"], 5 * HEIGHTS, rtol=0.02)
    assert_allclose(table["sigma"], width, rtol=0.1)


def test_a_step_that_settles_slowly_has_its_full_height():
    data = lfilter([0.15], [1, -0.85], 20 * stairs()) + noise()
    assert_allclose(steps(data, 5)["amplitude"], 20 * HEIGHTS, rtol=0.02)


def test_a_staircase_without_noise_is_exact():
    at, heights = [5.5, 200.5, 206.5, 213.5, 700.5], [0.02, 1, 1, 1, -30]
    table = steps(stairs(at, heights))
    assert_array_equal(table["position_0"], at)
    assert_allclose(table["amplitude"], heights, rtol=1e-5)


def test_steps_may_lie_close_together_and_near_the_ends():
    at, heights = [4.5, 400.5, 406.5, 994.5], [20, 20, -20, 20]
    assert_array_equal(steps(stairs(at, heights) + noise())["position_0"], at)


def test_each_level_of_a_bleaching_trace_has_its_own_noise():
    at = [11.5, 30.5, 44.5, 90.5]
    molecules = 4 - stairs(at, np.ones(4))
    data = 400 * molecules + np.sqrt(25 + 900 * molecules) * noise()
    assert_allclose(steps(data, sign="negative")["position_0"], at, atol=0.5)


def test_sign_selects_among_the_same_steps():
    data = stairs() + noise()
    assert_array_equal(steps(data, sign="positive")["position_0"], AT[[0, 2]])
    assert_array_equal(steps(data, sign="negative")["position_0"], AT[[1]])


@pytest.mark.parametrize("decay", [0, 0.7, 1])
def test_false_alarms_are_as_many_as_were_asked_for(decay):
    counts = [len(steps(noise(seed, decay, 200), false_alarms=1)) for seed in range(40)]
    assert 1 / 3 < np.mean(counts) < 3


def test_a_long_memory_does_not_raise_the_threshold_of_a_long_record():
    records = [noise(seed, 0.9, 10_000) for seed in range(8)]
    assert 1 < np.mean([len(steps(data, false_alarms=3)) for data in records]) < 9


def test_errors_are_as_large_as_the_scatter():
    scores = []
    for seed in range(12):
        table = steps(2 * stairs(width=3) + noise(seed, 0.5))
        scores.append(
            [
                (table["amplitude"] - 2 * HEIGHTS) / table["amplitude_error"],
                (table["position_0"] - AT) / table["error_0"],
                (table["sigma"] - 3) / table["sigma_error"],
            ]
        )
    assert_allclose(np.sqrt(np.mean(np.square(scores), axis=(0, 2))), 1, atol=0.5)


def test_mirrored_data_give_the_mirrored_table():
    data = stairs(width=2) + noise(decay=0.5)
    table, mirrored = (
        steps(data, false_alarms=3),
        steps(data[::-1], false_alarms=3)[::-1],
    )
    assert_allclose(999 - mirrored["position_0"], table["position_0"])
    assert_allclose(-mirrored["amplitude"], table["amplitude"])
    assert_allclose(mirrored["baseline"], table["baseline"] + table["amplitude"])
    assert_allclose(mirrored["snr"], table["snr"])


@pytest.mark.parametrize(("gain", "offset"), [(1.0, 0), (1e-12, 0), (-3e9, 1e14)])
def test_counts_give_the_same_steps_in_any_unit(gain, offset):
    counts = np.random.default_rng(0).poisson(20 + stairs())
    table, scaled = steps(counts), steps(gain * counts + offset)
    assert_allclose(table["position_0"], AT, atol=2)
    assert_allclose(scaled["position_0"], table["position_0"])
    assert_allclose(scaled["amplitude"], gain * table["amplitude"], rtol=1e-6)


def test_a_step_in_a_gap_lies_in_its_middle_with_an_error_to_match():
    data = stairs() + noise()
    data[100:140] = data[481:521] = np.nan
    table = steps(data)
    assert_allclose(table["position_0"], AT)
    assert table["error_0"][1] == pytest.approx(41 / np.sqrt(12), rel=0.05)


def test_samples_of_great_noise_count_little():
    levels = np.where(T % 3 == 0, 1, 100)
    table = steps(stairs() + levels * noise(), noise=levels)
    assert_allclose(table["position_0"], AT, atol=2)
    assert_allclose(table["amplitude"], HEIGHTS, atol=0.6)


def test_steps_are_found_on_an_uneven_coordinate():
    times = np.sort(np.random.default_rng(1).uniform(0, 1000, 1000))
    table = steps(stairs(times=times) + noise(), coordinate=times / 10)
    assert_allclose(table["coordinate"], AT / 10, atol=0.3)
    assert_allclose(table["amplitude"], HEIGHTS, atol=0.4)


def test_a_faint_step_shows_in_a_long_record():
    data = noise(n=50_000) + 0.15 * (np.arange(50_000) > 20_000)
    assert_allclose(steps(data)["position_0"], [20_000], atol=500)


@pytest.mark.parametrize("n", range(3, 9))
def test_a_few_samples_of_noise_give_no_step(n):
    assert len(steps(noise(n=n))) == 0


@pytest.mark.parametrize("width", [0.01, 4])
def test_the_display_draws_the_steps_through_the_data(width):
    pytest.importorskip("matplotlib")
    data = 10 * stairs(width=width) + noise()
    display = PeakFitDisplay.from_data(data, template="step", sign="both")
    assert abs(display.residual).max() < 5


def test_doubtful_candidates_change_no_sure_row():
    options = Options.for_measuring(1, "step", None, 1, None)
    records = [CheckedRecord.make(stairs() + noise(), None, None)]
    sure, rows = (
        f(options, records)[0].rows for f in (list_detections, list_candidates)
    )
    assert rows["amplitude"][rows["is_sure"]].tolist() == sure["amplitude"].tolist()
    assert len(rows) > len(sure)
    assert rows["significance"].min() >= 0.5


def test_a_detector_learns_which_steps_are_wanted():
    unwanted = stairs([100.5, 650.5], [2, -2])
    signals = [stairs() + unwanted + noise(seed) for seed in range(7)]
    detector = TemplateDetector(template="step", sign="both", tolerance=5)
    detector.fit(signals[:6], [AT] * 6)
    assert_allclose(detector.detect(signals[6])["position_0"], AT)
