"""Error bars as weights in `scan` and `log_bayes_factor`."""

import numpy as np
import pytest

from skshape import log_bayes_factor, scan
from skshape.templates import gaussian, moffat

import reference
from helpers import K, S, Z, assert_scores, needs_jit

BARS = np.array([1, 2, 0.5, 1, 3, 1, 0.7, 2])


def test_reference_is_the_ratio_of_the_two_marginal_likelihoods():
    y, noise = Z[:5], BARS[:5]
    amplitude, offset = np.ogrid[0.005:40:0.01, -40:40:0.1]

    def evidence(amplitude):  # the noise level, with a prior of 1 / level, is out
        terms = zip(y, K, noise, strict=True)
        chi2 = sum(((v - offset - amplitude * x) / s) ** 2 for v, x, s in terms)
        return np.sum(chi2 ** (-len(y) / 2))

    ratio = evidence(amplitude) * 0.01 / 40 / evidence(0)
    score = reference.log_bayes_factor(y, K, amplitude_range=40, noise=noise)
    assert score == pytest.approx(np.log(ratio), abs=1e-3)


@needs_jit
@pytest.mark.parametrize("seed", range(36))
def test_weighted_scan_matches_the_reference_on_random_problems(seed, small_tiles):
    rng = np.random.default_rng(seed)
    shape, template = [
        ((5000,), gaussian(31, 4)),
        ((5000,), rng.random(300)),
        ((70, 90), gaussian((9, 8), 1.5)),
        ((70, 90), moffat((19, 18), 3)),
        ((70, 90), rng.random((5, 4))),
        ((14, 16, 30), gaussian((3, 5, 4), 1)),
    ][seed % 6]
    noise = np.exp(rng.normal(0, rng.choice([0.2, 1, 3]), shape))
    noise[shape[0] // 2 :] *= rng.choice([1, 1e3, 1e-5])
    data = (noise * rng.normal(size=shape)).astype(rng.choice(["f4", "f8"]))
    data[rng.random(shape) < rng.choice([0, 0.02])] = np.nan
    noise[rng.random(shape) < rng.choice([0, 0.02])] = rng.choice([np.inf, np.nan])
    options = {
        "noise": noise * 10.0 ** rng.integers(-100, 100),
        "sign": str(rng.choice(["positive", "negative", "both"])),
        "background": int(rng.integers(3)),
        "amplitude_range": [None, None, 1e3][rng.integers(3)],
    }
    positions = rng.integers(0, shape, (100, len(shape)))
    assert_scores(
        scan(data, template, **options)[tuple(positions.T)],
        reference.scan(data, template, positions, **options),
    )


@pytest.mark.parametrize("shape", [(6,), (5, 6), (4, 1, 1), (4, 5, 6)])
def test_noise_broadcasts_to_the_windows(shape):
    rng = np.random.default_rng(0)
    windows, template = rng.normal(size=(4, 5, 6)), gaussian((5, 6), 1)
    noise = rng.uniform(0.1, 3, shape)
    full = np.broadcast_to(noise, windows.shape)
    expected = [
        reference.log_bayes_factor(window, template, noise=bars)
        for window, bars in zip(windows, full, strict=True)
    ]
    assert_scores(log_bayes_factor(windows, template, noise=noise), expected)
    assert_scores(scan(windows, template, noise=noise)[:, 2, 3], expected)
    rows = windows.reshape(4, -1)
    assert_scores(log_bayes_factor(rows, template, noise=full.reshape(4, -1)), expected)


@pytest.mark.parametrize("noise", [3, 1e-200, np.full(8, 7, "u1")])
def test_even_noise_changes_nothing(noise):
    assert_scores(scan(Z, K, noise=noise), S)


@pytest.mark.parametrize("bars", [BARS, np.ones(8)])
def test_infinite_nan_and_masked_noise_leave_a_sample_out(bars):
    out = Z == 2
    expected = reference.scan(np.where(out, np.nan, Z), K, noise=bars)
    masked = np.ma.array(np.where(out, -1, bars), mask=out)
    for noise in np.where(out, np.inf, bars), np.where(out, np.nan, bars), masked:
        data = np.where(out, 1e30, Z)
        assert_scores(scan(data, K, noise=noise), expected)
        assert_scores(log_bayes_factor(data[3:], K, noise=noise[3:]), expected[5])
        assert data[5] == 1e30
    assert np.isnan(scan(Z, K, noise=np.inf)).all()


@needs_jit
@pytest.mark.parametrize("width", [31, 400])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("bar", [1e-200, 1e-15, 1e-3, 1e200])
def test_a_wild_error_bar_changes_only_the_windows_that_hold_it(bar, dtype, width):
    rng = np.random.default_rng(0)
    data, noise = rng.normal(size=6000).astype(dtype), rng.uniform(1, 2, 6000)
    template = gaussian(width, width / 8)
    clean = scan(data, template, noise=noise)
    noise[3000] = bar
    apart = abs(np.arange(6000) - 3000) > width // 2
    assert_scores(scan(data, template, noise=noise)[apart], clean[apart])


def test_memory_maps_and_threads_give_the_same_scores(tmp_path, small_tiles):
    data, noise = np.random.default_rng(0).uniform(1, 2, (2, 9000)).astype(">f4")
    np.save(tmp_path / "noise.npy", noise)
    mapped = np.load(tmp_path / "noise.npy", mmap_mode="r")
    np.testing.assert_array_equal(
        scan(data, K, noise=mapped, n_jobs=2), scan(data, K, noise=noise)
    )


@pytest.mark.parametrize("shape", [(), (8,), (30, 1), (30, 8)])
@pytest.mark.parametrize("function", [scan, log_bayes_factor])
def test_data_and_noise_may_each_be_lazy(function, shape):
    da = pytest.importorskip("dask.array")
    rng = np.random.default_rng(0)
    data, noise = rng.normal(size=(30, 8)), rng.uniform(1, 9, shape)
    noise = np.ma.masked_greater(noise, 8)
    template = gaussian((3, 5), 1) if function is scan else gaussian(8, 1)
    expected = function(data, template, noise=noise)
    lazy_data, lazy_noise = da.from_array(data, (7, 3)), da.from_array(noise, 4)
    for bars in noise, lazy_noise:
        result = function(lazy_data, template, noise=bars)
        assert isinstance(result, da.Array)
        assert_scores(result.compute(), expected)
    assert_scores(function(data, template, noise=lazy_noise), expected)
    with pytest.raises(ValueError, match="noise holds -"):
        function(lazy_data, template, noise=-lazy_noise).compute()


@pytest.mark.parametrize("function", [scan, log_bayes_factor])
@pytest.mark.parametrize(
    "noise",
    [-1, 0, -np.inf, [1, np.nan, -1, 1, 1], [1, 2], np.ones((2, 5)), "low", 1j],
)
def test_bad_noise_is_named(function, noise):
    with pytest.raises(ValueError, match="noise"):
        function(Z[:5], K, noise=noise)
