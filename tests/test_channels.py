"""Several channels at once, and regions."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage
from test_cli import column, skshape  # noqa: F401

from skshape import (
    TemplateDetector,
    count_by_region,
    cross_validate_detector,
    cut_stamps,
    detect,
    measure,
    review_detections,
)
from skshape._detection.records import tiles
from skshape.datasets import make_image
from skshape.metrics import match_positions
from skshape.plot import ChannelDisplay, PeakFitDisplay

from helpers import needs_jit

# ruff: noqa: F811

pytestmark = needs_jit
SIGMA = 1.5
SNR = SIGMA * np.sqrt(np.pi)  # of a spot of height 1
GRID = 20.0 + 40 * np.argwhere(np.ones((5, 5)))


def spots(heights, seed=0, at=GRID):
    """Channels last; `heights` broadcast to (spots, channels)."""
    heights = np.broadcast_to(heights, (len(at), np.shape(heights)[-1]))
    y, x = np.exp(-(((np.arange(200) - at.T[..., None]) / SIGMA) ** 2) / 2)
    clean = np.einsum("ky,kx,kc->yxc", y, x, heights)
    return np.random.default_rng(seed).normal(clean)


def hits(table, at=GRID):
    count = len(match_positions(at, table, 2.5)[0])
    return count, len(table) - count


def test_each_channel_has_its_own_amplitude_unit_and_background():
    units = np.array([1, 1e4, 1e-3])
    image = (spots([20, 8, 0]) + np.array([5, -300, 0])) * units
    table, model = detect(image, SIGMA, channel_axis=-1, return_model=True)
    assert hits(table) == (25, 0)
    for k, height in enumerate([20, 8, 0] * units):
        error = table[f"amplitude_channel_{k}"] - height
        assert 0.6 < np.std(error / table[f"amplitude_error_channel_{k}"]) < 1.4
        area = table[f"area_channel_{k}"].mean() / (2 * np.pi * SIGMA**2)
        assert area == pytest.approx(height, rel=0.07, abs=0.3 * units[k])
    assert_allclose(table["area"], sum(table[f"area_channel_{k}"] for k in range(3)))
    residual = (image - model.baseline - model.peaks) / model.noise
    assert_allclose(residual.std(axis=(0, 1)), 1, atol=0.1)


def test_evidence_adds_up():
    image = spots(np.full(4, 3.8 / SNR))
    assert hits(detect(image[..., 0], SIGMA))[0] < 8
    found, extra = hits(detect(image, SIGMA, channel_axis=-1))
    assert found >= 21
    assert extra == 0


def test_one_channel_of_twelve_is_enough_beside_dead_ones():
    image = spots(np.eye(12)[3] * 9 / SNR)
    image[..., 0], image[..., 1] = 0, np.nan
    table = detect(image, SIGMA, channel_axis=2)
    assert hits(table) == (25, 0)
    assert np.isnan(table["amplitude_channel_1"]).all()
    assert np.isfinite(table["amplitude"]).all()


@pytest.mark.parametrize("shared", [0, 1, 1e3])
@pytest.mark.parametrize("sign", ["positive", "both"])
def test_false_alarms_hold_even_if_channels_share_their_noise(shared, sign):
    rng = np.random.default_rng(1)
    noise = rng.normal(size=(20, 5, 2000)) + shared * rng.normal(size=(20, 1, 2000))
    table = detect(noise, 4, frames=True, channel_axis=1, false_alarms=1, sign=sign)
    assert (0 if shared else 5) <= len(table) <= 28


def test_each_channel_may_have_its_own_sign():
    table = detect(spots([10, -10]), SIGMA, channel_axis=-1, sign="both")
    assert hits(table) == (25, 0)
    assert_allclose(table["amplitude_channel_1"], -10, atol=2)
    assert_allclose(abs(table["amplitude"]), 20, atol=4)


def test_one_channel_is_the_plain_search():
    image = spots([8])
    plain, one = detect(image[..., 0], SIGMA), detect(image, SIGMA, channel_axis=-1)
    assert_array_equal(one[list(plain.dtype.names)].tolist(), plain.tolist())
    assert_array_equal(one["area_channel_0"], plain["area"])


def test_tiles_and_dask_give_the_same_events(monkeypatch):
    da = pytest.importorskip("dask.array")
    image = spots([10, 5], at=GRID - 0.5)
    whole = detect(image, channel_axis=-1)
    monkeypatch.setattr(tiles, "TILE_SIZE", 120**2)
    parts = detect(da.from_array(image, 70), SIGMA, channel_axis=-1)
    assert len(parts) == len(whole) == len(match_positions(whole, parts, 0.1)[0]) == 25


def test_measure_fits_one_position_for_all_channels():
    image = spots([20, 0, -10])
    at = np.r_[GRID + 0.8, [[-9, 5]]]
    table = measure(image, at, SIGMA, vary="position", channel_axis=-1)
    assert_allclose(table["position_1"][:-1], GRID[:, 1], atol=0.15)
    assert_allclose(table["amplitude_channel_2"][:-1], -10, atol=1.5)
    assert np.isnan(table["area_channel_0"][-1])
    stack = measure([image, 2 * image], GRID, SIGMA, channel_axis=-1)
    assert_allclose(stack["area_channel_0"][1], 2 * stack["area_channel_0"][0], 1e-3)


def test_stamps_keep_the_axis_of_the_channels():
    image = spots([5, 5, 5])
    stamps = cut_stamps(image, GRID, 5, channel_axis=-1)
    assert_array_equal(stamps[1], image[18:23, 58:63])
    assert cut_stamps(image.T, GRID, 5, channel_axis=0).shape == (25, 3, 5, 5)


@pytest.mark.parametrize("call", [measure, lambda *a: cut_stamps(*a[:2], 5)])
def test_a_colour_image_is_sent_to_channel_axis(call):
    with pytest.raises(ValueError, match="channel_axis"):
        call(spots([5, 5, 5]), GRID, SIGMA)


@pytest.mark.parametrize(
    ("options", "text"),
    [
        ({"channel_axis": 3}, "must be an axis"),
        ({"channel_axis": 0, "frames": True}, "other than that of the frames"),
        ({"channel_axis": 2, "regions": np.ones((9, 9))}, "a label for each sample"),
        ({"channel_axis": 2, "regions": np.full((200, 200), 0.5)}, "whole numbers"),
    ],
)
def test_bad_arguments_are_named(options, text):
    with pytest.raises(ValueError, match=text):
        detect(spots([5, 5]), SIGMA, **options)


KINDS = np.array([[8, 8], [11, 0], [0, 11]])[np.arange(25) % 3]
IN_BOTH = GRID[::3]


def test_the_learner_can_demand_both_markers(tmp_path):
    X, y = [spots(KINDS, seed) for seed in range(4)], [IN_BOTH] * 4
    detector = TemplateDetector(SIGMA, tolerance=2, channel_axis=-1).fit(X[:3], y[:3])
    detector = pickle.loads(pickle.dumps(detector))
    assert hits(detector.detect(X[3]), IN_BOTH) == (9, 0)
    assert cross_validate_detector(detector, X, y).recall == 1
    with pytest.raises(ValueError, match="learned from 2 channel"):
        detector.predict([spots([8, 8, 8])])
    review_detections(X[:1], tmp_path / "page.html", detector)
    assert "[2,19,19]" in (tmp_path / "page.html").read_text().replace(" ", "")
    shown = PeakFitDisplay.from_estimator(detector, X[3], channel=1)
    assert_array_equal(shown.data, X[3][..., 1])


def cells(gap, seed):
    """Sixteen squares of unlike brightness, with a spot in all but the first."""
    labels = np.kron(
        np.arange(1, 17).reshape(4, 4), np.pad(np.ones((50 - gap,) * 2, int), (0, gap))
    )
    at = 22.0 + 50 * np.argwhere(np.ones((4, 4)))[1:]
    levels = np.r_[0, np.random.default_rng(seed).uniform(20, 200, 16)]
    return spots([5], seed, at)[..., 0] + levels[labels], labels, at


@pytest.mark.parametrize("gap", [0, 2, 12])
@pytest.mark.parametrize("seed", range(3))
def test_a_rim_is_no_peak(gap, seed):
    image, labels, at = cells(gap, seed)
    table = detect(image, SIGMA, regions=labels)
    assert hits(table, at) == (15, 0)
    counts = count_by_region(table, labels)
    assert counts["count"].tolist() == [0] + [1] * 15
    assert counts["area"][1:].mean() == pytest.approx(10 * np.pi * SIGMA**2, rel=0.15)


def test_regions_do_not_cut_a_slope_into_steps():
    _, labels, at = cells(0, 0)
    slope = 3.0 * np.arange(200)
    image = spots([5], 0, at)[..., 0] + slope
    table, model = detect(image, SIGMA, regions=labels, return_model=True)
    assert hits(table, at) == (15, 0)
    assert abs(model.baseline - slope).mean() < 0.2
    assert_allclose(table["baseline"], 3 * table["position_1"], atol=3)


def test_nothing_is_listed_outside_the_regions():
    labels = ndimage.label(np.add.outer(np.arange(200) < 80, np.zeros(200)))[0]
    table = detect([spots([9])[..., 0]] * 2, SIGMA, regions=7 * labels, frames=True)
    assert table["region"].tolist() == [7] * 20
    assert len(detect(spots([9])[..., 0], SIGMA, regions=0 * labels)) == 0


def test_the_display_marks_what_shows_in_each_channel():
    image = spots(KINDS)
    table = detect(image, SIGMA, channel_axis=-1)
    display = ChannelDisplay.from_table(image, table, channel_axis=-1, names="ab")
    assert [ax.get_title() for ax in display.axes_] == ["a: 17 of 25", "b: 17 of 25"]


def test_the_command_line_names_channels_and_counts_regions(skshape):
    tifffile = pytest.importorskip("tifffile")
    image = spots(np.c_[KINDS, np.zeros(25)]).astype(np.float32)
    described = {"axes": "CYX", "Channel": {"Name": ["gamma", "bp1", "dapi"]}}
    tifffile.imwrite("a.ome.tif", np.moveaxis(image, -1, 0), metadata=described)
    np.save("cells.npy", np.add.outer(np.digitize(range(200), [0, 80, 190]), [0] * 200))
    out = skshape(
        "detect a.ome.tif --channels gamma,bp1 --regions cells.npy --per-region n.csv "
        "--plot a.png --residual rest.npy"
    )
    assert np.sum(np.greater(column(out, "amplitude_channel_bp1"), 5)) == 17
    with open("n.csv") as counts:
        assert column(counts.read(), "count") == [10, 15, 0]
    assert np.load("rest.npy").shape == (2, 200, 200)

    np.savetxt("p.csv", IN_BOTH, delimiter=",", header="y,x", comments="")
    np.save("a.npy", image)
    out = skshape("measure a.npy --channel-axis 2 --channels 2,0 --points p.csv")
    assert_allclose(column(out, "amplitude_channel_0"), 8, atol=2)
    skshape("train a.ome.tif --channels gamma,bp1 --points p.csv -o m.skops")
    assert len(column(skshape("detect a.ome.tif --model m.skops"), "snr")) == 9
    assert "--channels=gamma,bp1" in skshape("review a.ome.tif --channels gamma,bp1")


def test_the_columns_of_a_table_are_leads(skshape):
    leads = spots([10, -10, 3])[20]
    table = np.c_[np.arange(200) / 10, leads]
    np.savetxt("a.csv", table, delimiter=",", header="time,I,II,III", comments="")
    out = skshape("detect a.csv --channels I,II --sign both --sigma 1.5 --plot a.png")
    assert_allclose(column(out, "coordinate"), [2, 6, 10, 14, 18], atol=0.05)
    assert_allclose(column(out, "amplitude_channel_II"), -10, atol=3)


def test_sigma_is_found_from_every_channel_of_a_large_image():
    spots, true, _ = make_image((512, 512), 60, amplitude=(10, 30), random_state=0)
    blobs = make_image((512, 512), 6, sigma=12, random_state=1)[0]
    table = detect(np.stack([blobs, spots]), channel_axis=0)
    assert len(match_positions(true, table, 1)[0]) == len(true)


def test_the_command_finds_sigma_within_the_regions(skshape):
    spots = make_image((120, 120), 8, amplitude=(10, 30), random_state=0)[0]
    blobs = make_image((120, 600), 20, sigma=5, amplitude=(10, 30), random_state=1)[0]
    image, cells = np.hstack([spots, blobs]), np.tile(np.arange(720) < 120, (120, 1))
    np.savez("a.npz", image=image, cells=cells)
    out = skshape("detect a.npz --key image --regions cells")
    assert_allclose(column(out, "snr"), detect(image, regions=cells)["snr"], rtol=1e-5)
