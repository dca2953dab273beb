"""Scenes whose answer anyone can see, and changes to them that must not matter."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from skshape import detect
from skshape.datasets import make_image
from skshape.metrics import match_positions

scenes = runpy.run_path(str(Path(__file__).parents[1] / "benchmarks" / "scenes.py"))
FIELDS = pytest.mark.parametrize(
    ("shape", "sigma"), [((3000,), 4), ((130, 150), 1.5)], ids=["signal", "image"]
)
SEEDS = pytest.mark.parametrize("seed", range(2))


def field(shape, sigma, seed):
    return make_image(shape, 20, sigma=sigma, amplitude=(5, 60), random_state=seed)[0]


def positions(table):
    return np.column_stack([table[n] for n in table.dtype.names if "position" in n])


def search(data, sigma):
    return detect(data, sigma, false_alarms=1e-3)


def assert_same_places(first, second, tolerance):
    assert (
        len(match_positions(first, second, tolerance)[0]) == len(first) == len(second)
    )


@pytest.mark.parametrize("name", scenes["SCENES"])
def test_a_scene_holds(name):
    assert scenes["judge"](scenes["SCENES"][name], draws=2).holds


@FIELDS
@SEEDS
@pytest.mark.parametrize(
    ("dtype", "gain", "offset"), [("i4", 1, 0), ("f4", 16, 0), ("f8", 0.37, 1e6)]
)
def test_the_table_is_in_the_datas_units(shape, sigma, seed, dtype, gain, offset):
    data = np.round(4 * field(shape, sigma, seed))
    plain, other = (
        search(data, sigma),
        search((gain * data + offset).astype(dtype), sigma),
    )
    assert len(plain) >= 20
    assert_allclose(positions(other), positions(plain), atol=1e-3)
    for name in ("amplitude", "amplitude_error", "area"):
        assert_allclose(other[name], gain * plain[name], rtol=1e-3)
    assert_allclose(other["baseline"] - offset, gain * plain["baseline"], atol=0.01)


@FIELDS
@SEEDS
def test_mirrored_or_transposed_data_give_that_table(shape, sigma, seed):
    data = field(shape, sigma, seed)
    found = positions(search(data, sigma))
    mirrored = np.subtract(shape, 1) - positions(search(np.flip(data), sigma))
    assert_same_places(found, mirrored, 0.01)
    assert_same_places(found, positions(search(data.T, sigma))[:, ::-1], 0.01)


@FIELDS
@SEEDS
def test_cropping_a_few_samples_moves_nothing(shape, sigma, seed):
    data = field(shape, sigma, seed)
    cropped = positions(search(data[..., 3:], sigma))
    cropped[:, -1] += 3
    assert_same_places(positions(search(data, sigma)), cropped, 0.1 * sigma)


@FIELDS
@SEEDS
@pytest.mark.parametrize("trouble", ["bright peak", "spike", "gap", "dead stretch"])
def test_trouble_far_away_changes_nothing_here(shape, sigma, seed, trouble):
    data, far = field(shape, sigma, seed) + 100, shape[-1] * 9 // 10
    troubled, offsets = (
        data.copy(),
        np.indices(shape).T - [*np.divide(shape, 2)[:-1], far],
    )
    if trouble == "bright peak":
        troubled += 1e6 * np.exp(-(offsets**2).sum(axis=-1).T / sigma**2 / 2)
    elif trouble == "spike":
        troubled[(*np.floor_divide(shape, 2)[:-1], far)] = 1e9
    else:
        troubled[..., far : far + 8] = np.nan if trouble == "gap" else 0
    here = [positions(search(x, sigma)) for x in (data, troubled)]
    assert_same_places(*(at[at[:, -1] < 0.7 * shape[-1]] for at in here), 0.2 * sigma)


@pytest.mark.parametrize("shape", [(3,), (5,), (9,), (3, 3), (4, 40), (3, 5, 6)])
@pytest.mark.parametrize("sigma", [None, 1])
@pytest.mark.parametrize("missing", [0, 0.7])
def test_the_smallest_data_give_finite_rows_or_none(shape, sigma, missing):
    rng = np.random.default_rng(0)
    for _ in range(5):
        data = np.where(rng.random(shape) < missing, np.nan, rng.standard_cauchy(shape))
        table = detect(data, sigma, sign="both", false_alarms=5)
        assert np.isfinite(positions(table)).all()
        assert np.isfinite(table["amplitude"]).all()
