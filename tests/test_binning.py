"""Wide spots are searched in blocks, with the results that all the samples give."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose

from skshape import detect
from skshape._detection import binning
from skshape.templates import gaussian

import reference

CENTERS = np.array([[60.3, 70.8], [75.5, 210.1], [190.2, 130.6], [200.9, 240.4]])
AXES = np.arange(263), np.arange(301)
CLEAN = 50 + AXES[1] / 30 + sum(20 * reference.peak(AXES, at, 8) for at in CENTERS)


@pytest.mark.parametrize("case", ["plain", "noise", "missing"])
def test_blocks_give_what_the_samples_give(monkeypatch, case):
    rng, noise = np.random.default_rng(0), None
    data = rng.normal(CLEAN, 2)
    if case == "noise":
        noise = rng.uniform(1, 3, CLEAN.shape)
        data = rng.normal(CLEAN, noise)
    if case == "missing":
        data[65, 75] = data[:, 280] = np.nan
    table, model = detect(data, 8, noise=noise, return_model=True)
    monkeypatch.setattr(binning, "LEAST_SIGMA", np.inf)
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


def test_a_blob_as_wide_as_its_volume_needs_little_memory():
    data = np.random.default_rng(0).normal(30 * gaussian((40, 40, 40), 15))
    detect(data[:20, :20, :20], 2)  # compiles
    tracemalloc.start()
    table = detect(data, 15)
    _, most = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert table["position_0"] == pytest.approx([20], abs=0.5)
    assert most < 300e6
