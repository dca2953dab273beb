"""The Bayes factor's published values, and its agreement with the plain formula."""

import numpy as np
import pytest
from scipy.signal import find_peaks

from skshape import log_bayes_factor, log_evidence_flat, log_evidence_shape, scan
from skshape.datasets import make_five_peaks
from skshape.templates import gaussian, moffat, step

import reference
from helpers import K, S, Z, assert_scores

PUBLISHED = [105.806133, 45.506700, 146.606947, 130.425572, 69.279372]
UNIT_FREE = [147.366282, 87.494966, 187.889642, 171.908849, 111.121347]


def test_scan_of_the_small_example():
    assert_scores(scan(Z, K), S)


@pytest.mark.parametrize(("prior", "expected"), [(1e20, PUBLISHED), (None, UNIT_FREE)])
def test_five_peak_signal_has_the_published_maxima(prior, expected):
    signal, _, amplitudes = make_five_peaks()
    scores = scan(signal, gaussian(150, 150**0.5), amplitude_range=prior)
    peaks, _ = find_peaks(scores, height=40, distance=50)
    assert list(amplitudes.round(2)) == [82.42, 48.00, 117.35, 90.90, 57.17]
    assert list(peaks) == [96, 251, 507, 668, 839]
    np.testing.assert_allclose(scores[peaks], expected, atol=1e-6)


def test_a_few_percent_of_noise_windows_score_above_zero():
    noise = np.random.default_rng(0).normal(size=(4000, 150))
    share = np.mean(log_bayes_factor(noise, gaussian(150, 150**0.5)) > 0)
    assert share == pytest.approx(0.035, abs=0.01)


@pytest.mark.parametrize("seed", range(48))
def test_scan_matches_the_reference_on_random_problems(seed):
    rng = np.random.default_rng(seed)
    ndim = 1 + seed % 3
    window = rng.integers(3, [40, 9, 6][ndim - 1], ndim) + 1
    shape = window + rng.integers(0, [300, 20, 6][ndim - 1], ndim)
    template = [gaussian(window, window / 5), rng.random(window), step(window, 1)][
        seed // 3 % 3
    ]
    data = rng.normal(size=shape) * 10.0 ** rng.integers(-8, 8) + rng.choice(
        [0, 1, 1e3]
    )
    data[rng.random(shape) < rng.choice([0, 0.02, 0.6])] = np.nan
    data = data.astype(rng.choice(["f4", "f8"]) if np.nanstd(data) > 0.1 else "f8")
    options = {
        "sign": str(rng.choice(["positive", "negative", "both"])),
        "background": int(rng.integers(3)),
        "amplitude_range": [None, 1e3][rng.integers(2)],
    }
    assert_scores(
        scan(data, template, **options), reference.scan(data, template, **options)
    )


@pytest.mark.parametrize("background", [0, 1])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize(
    ("shape", "template"),
    [
        ((9000,), gaussian(31, 5)),
        ((6000,), gaussian(600, 40)),
        ((90, 100), gaussian((9, 12), 1.5)),
        ((90, 100), gaussian((9, 9), 1.5).astype("f4")),
        ((90, 100), moffat((19, 18), 3)),
        ((16, 18, 40), gaussian((3, 5, 4), 1)),
    ],
)
def test_every_method_holds_across_tiles(
    shape, template, dtype, background, small_tiles
):
    rng = np.random.default_rng(0)
    data = rng.normal(size=shape).astype(dtype)
    data[shape[0] * 2 // 3 :] += 1e4
    data.flat[[500, 3000]] = 1e9, np.nan
    positions = rng.integers(0, shape, (150, len(shape)))
    positions[:2] = np.zeros(len(shape)), np.subtract(shape, 1)
    scores = scan(data, template, background=background)
    expected = reference.scan(data, template, positions, background=background)
    assert_scores(scores[tuple(positions.T)], expected)


@pytest.mark.parametrize("background", [0, 1, 2])
def test_windows_match_the_reference(background):
    rng = np.random.default_rng(1)
    template = gaussian((5, 6), 1)
    windows = rng.normal(size=(3, 8, 5, 6)) + rng.normal(0, 3, (3, 8, 1, 1)) * template
    windows[rng.random(windows.shape) < 0.03] = np.nan
    expected = [
        [reference.log_bayes_factor(w, template, background=background) for w in row]
        for row in windows
    ]
    assert_scores(log_bayes_factor(windows, template, background=background), expected)


def test_evidences_match_the_reference_and_differ_by_the_bayes_factor():
    windows = np.random.default_rng(2).normal(size=(6, 4, 5))
    windows[0, 0, 0] = np.nan
    template = gaussian((4, 5), 1)
    flat = np.array([reference.log_evidence_flat(w) for w in windows])
    factor = [
        reference.log_bayes_factor(w, template, amplitude_range=1e20) for w in windows
    ]
    assert_scores(log_evidence_flat(windows, ndim=2), flat)
    assert_scores(log_evidence_shape(windows, template), flat + factor)


def test_both_evidences_of_a_constant_are_infinite():
    assert log_evidence_flat(np.full(5, 0.1)) == np.inf
    assert log_evidence_shape(np.full(5, 0.1), K) == np.inf


def test_both_signs_average_the_two_bayes_factors():
    either = np.logaddexp(scan(Z, K), scan(Z, K, sign="negative")) - np.log(2)
    assert_scores(scan(Z, K, sign="both"), either)


def test_scan_is_nan_only_where_too_few_samples_remain():
    data = np.r_[Z, np.full(6, np.nan), Z]
    assert list(np.flatnonzero(np.isnan(scan(data, K)))) == [8, 9, 10, 11, 12, 13]
    wings = np.r_[np.zeros(4), 1, np.zeros(4)]
    assert np.isnan(log_bayes_factor([1, 5, 2, 4, np.nan, 3, 1, 0, 2], wings))


def test_one_window_gives_a_scalar_and_flat_rows_are_accepted():
    stamp, template = np.random.default_rng(0).random((5, 5)), gaussian((5, 5), 1)
    assert np.isscalar(log_bayes_factor(stamp, template))
    assert log_bayes_factor(stamp.ravel(), template) == log_bayes_factor(
        stamp, template
    )
