"""Wide spots are searched in bins, with the results that all the samples give."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose

from skshape import detect, measure, templates
from skshape._detection.records import piece
from skshape.templates import gaussian

import reference

CENTERS = np.array([[60.3, 70.8], [75.5, 210.1], [190.2, 130.6], [200.9, 240.4]])
AXES = np.arange(263), np.arange(301)
CLEAN = 50 + AXES[1] / 30 + sum(20 * reference.peak(AXES, at, 8) for at in CENTERS)


def keep_every_sample(monkeypatch):
    monkeypatch.setattr(piece, "bin_sizes", lambda *_: np.ones(3))


@pytest.mark.parametrize("case", ["plain", "noise", "missing"])
def test_bins_give_what_the_samples_give(monkeypatch, case):
    rng, noise = np.random.default_rng(0), None
    data = rng.normal(CLEAN, 2)
    if case == "noise":
        noise = rng.uniform(1, 3, CLEAN.shape)
        data = rng.normal(CLEAN, noise)
    if case == "missing":
        data[65, 75] = data[:, 280] = np.nan
    table, model = detect(data, 8, noise=noise, return_model=True)
    keep_every_sample(monkeypatch)
    expected = detect(data, 8, noise=noise)

    assert len(table) == len(expected) == 4
    errors = {"position_0": "error_0", "position_1": "error_1"}
    errors |= {name: f"{name}_error" for name in ("amplitude", "sigma", "area")}
    for name, error in errors.items():
        assert (abs(table[name] - expected[name]) < expected[error]).all(), name
        assert_allclose(table[error], expected[error], rtol=0.35, err_msg=error)
    assert table["has_gap"].tolist() == expected["has_gap"].tolist()
    residual = (data - model.baseline - model.peaks) / model.noise
    assert np.nanstd(residual) == pytest.approx(1, abs=0.1)


def test_a_clipped_top_is_still_flagged():
    data = np.random.default_rng(0).normal(100 * gaussian((121, 121), 10))
    assert detect(data.clip(max=95), 10)["is_saturated"].tolist() == [True]


@pytest.mark.parametrize(
    ("shape", "sigma", "options"),
    [
        ((6000,), 100, {}),
        ((6000,), 100, {"template": "pulse"}),
        ((260, 300), 12, {"template": "moffat"}),
        ((260, 300), 12, {"width": 81}),
    ],
)
@pytest.mark.parametrize("is_placed", [False, True])
def test_signals_other_templates_and_known_places_are_binned_too(
    monkeypatch, shape, sigma, options, is_placed
):
    form = getattr(templates, options.get("template", "gaussian"))
    data = np.random.default_rng(0).normal(10 * form(shape, sigma))

    def find():
        if is_placed:
            return measure(data, [np.array(shape) // 2], sigma, **options)
        return detect(data, sigma, false_alarms=1e-3, **options)

    (row,) = find()
    keep_every_sample(monkeypatch)
    (expected,) = find()
    assert row != expected
    assert abs(row["position_0"] - expected["position_0"]) <= expected["error_0"]
    for name in ("amplitude", "sigma", "area"):
        assert row[name] == pytest.approx(expected[name], rel=0.03), name


@pytest.mark.parametrize(
    "job",
    [
        lambda data: detect(data, 15),
        lambda data: detect(data, 15, template="moffat"),
        lambda data: detect(data, 2, scales=[1, 8]),
        lambda data: measure(data, [[20, 20, 20]], 15),
    ],
    ids=["gaussian", "moffat", "scales", "measure"],
)
def test_a_blob_as_wide_as_its_volume_needs_little_memory(job):
    data = np.random.default_rng(0).normal(30 * gaussian((40, 40, 40), 15))
    detect(data[:20, :20, :20], 2)  # compiles
    tracemalloc.start()
    table = job(data)
    _, most = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert table["position_0"] == pytest.approx([20], abs=1.5)  # a tenth of its width
    assert most < 100e6


def test_an_axis_that_is_not_binned_keeps_its_narrow_width():
    sigma = (0.8, 6, 6)
    data = np.random.default_rng(0).normal(50 * gaussian((15, 65, 65), sigma))
    (row,) = detect(data, sigma, false_alarms=1e-3)
    assert (row["sigma_0"], row["amplitude"]) == pytest.approx((0.8, 50), rel=0.03)


@pytest.mark.parametrize("unit", [1e-170, 1e170])
def test_the_unit_of_the_data_and_their_noise_does_not_matter(unit):
    data = np.random.default_rng(0).normal(CLEAN)
    table = detect(unit * data, 8, noise=unit)
    assert_allclose(
        table["amplitude"] / unit, detect(data, 8, noise=1)["amplitude"], 1e-3
    )


@pytest.mark.parametrize("noise", [None, 30.0])
@pytest.mark.parametrize("height", [1, 20])
def test_the_bayes_factor_is_that_of_the_samples(monkeypatch, height, noise):
    rng = np.random.default_rng(0)
    image = 30 * rng.normal(height * gaussian((200, 200), 8))
    (binned,) = detect(image, 8, noise=noise)
    keep_every_sample(monkeypatch)
    (plain,) = detect(image, 8, noise=noise)
    assert binned["log_bayes"] == pytest.approx(plain["log_bayes"], rel=0.25)


def test_the_bayes_factor_of_quiet_whole_numbers_is_that_of_the_samples(monkeypatch):
    rng = np.random.default_rng(0)
    image = rng.normal(100 + gaussian((200, 200), 8), 0.35).round()
    (binned,) = detect(image, 8)
    keep_every_sample(monkeypatch)
    (plain,) = detect(image, 8)
    assert binned["log_bayes"] == pytest.approx(plain["log_bayes"], rel=0.5)
