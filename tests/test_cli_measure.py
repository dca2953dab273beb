"""``skshape measure``, and ``--residual``."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from test_cli import column, skshape  # noqa: F401
from test_cli_search import EVEN, line, save
from test_measure_at import STARS, stars

from skshape import detect, io, measure
from skshape.cli import main

# ruff: noqa: F811

FRAMES = np.stack([stars([h, 90, 80, 70], k) for k, h in enumerate([50, 0, 30])])


def test_each_file_is_measured_at_the_points(skshape):
    for k, frame in enumerate(FRAMES):
        np.save(f"{k}.npy", frame)
    save("p.csv", "X,Y", *STARS.T[::-1])
    out = skshape(
        "measure 0.npy 1.npy 2.npy --points p.csv --sigma 1.3 "
        "--vary position,common_width"
    )
    assert out.startswith("file,point,position_0,position_1,")
    expected = measure(FRAMES, STARS, 1.3, vary=["position", "common_width"])
    assert_allclose(column(out, "area"), expected["area"].ravel(), rtol=1e-5)


def test_the_table_of_detect_serves_for_every_frame(skshape):
    np.save("first.npy", FRAMES[0])
    np.save("all.npy", FRAMES)
    skshape("detect first.npy --sigma 1.5 -o p.csv")
    out = skshape("measure all.npy --frames --points p.csv --residual rest.npy")
    assert_allclose(column(out, "frame"), np.repeat([0, 1, 2], 4))
    assert_allclose(column(out, "amplitude")[::4], [50, 0, 30], atol=2.5)
    assert np.load("rest.npy").std(axis=(1, 2)) == pytest.approx(1, abs=0.04)


@pytest.mark.parametrize("options", ["--sigma 5", "--sigma 1.25 --units coordinate"])
def test_a_signals_points_lie_on_its_coordinate(skshape, options):
    order = np.random.default_rng(0).permutation(len(EVEN))
    save("a.csv", "nm,flux", EVEN[order], line(EVEN)[order])
    save("p.csv", "nm", [575.3, 650])
    out = skshape(
        f"measure a.csv --coordinate nm --points p.csv {options} --residual r.csv"
    )
    assert_allclose(column(out, "coordinate"), [575.3, 650], atol=0.13)
    assert_allclose(column(out, "amplitude"), [30, 0], atol=1.5)
    rest = (
        np.loadtxt("r.csv", skiprows=1)
        - np.loadtxt("a.csv", skiprows=1, delimiter=",")[:, 1]
    )
    assert EVEN[order][rest.argmin()] == pytest.approx(575.3, abs=0.3)


@pytest.mark.parametrize("suffix", ["npy", "fits", "tif"])
def test_detect_writes_its_residual(skshape, suffix):
    pytest.importorskip({"npy": "numpy", "fits": "astropy", "tif": "tifffile"}[suffix])
    np.save("a.npy", FRAMES[0])
    skshape(f"detect a.npy --sigma 1.5 --residual r.{suffix}")
    model = detect(FRAMES[0], 1.5, return_model=True)[1]
    expected = FRAMES[0] - model.baseline - model.peaks
    assert_allclose(io.read_array(f"r.{suffix}"), expected, atol=1e-9)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--points p.csv --residual a.npy", "is an input"),
        ("--points p.csv -o p.csv", "is an input"),
        ("--points p.csv --residual r.png", "must be .npy"),
        ("--points p.csv --vary height", "common_width"),
        ("--points frames.csv", "several frames"),
    ],
)
def test_mistakes_are_named(skshape, capsys, options, message):
    pytest.importorskip("pandas")
    pytest.importorskip("charset_normalizer")
    np.save("a.npy", FRAMES[0])
    save("p.csv", "X,Y", *STARS.T[::-1])
    Path("frames.csv").write_text("frame,position_0,position_1\n0,5,6\n1,5,6\n")
    assert main(f"measure a.npy --sigma 1.5 {options}".split()) == 1
    assert message in capsys.readouterr().err


@pytest.mark.parametrize("options", ["--sigma 5", "--sigma 1.25 --units coordinate"])
def test_a_line_is_measured_on_each_frames_own_coordinate(skshape, options):
    nm = np.array([EVEN, EVEN + 10])
    np.savez("a.npz", nm=nm, flux=[*map(line, nm)])
    save("p.csv", "nm", [575.3, 650])
    out = skshape(f"measure a.npz --key flux --coordinate nm --points p.csv {options}")
    assert_allclose(column(out, "coordinate"), [575.3, 650] * 2)
    assert_allclose(*column(out, "amplitude")[::2], rtol=0.1)


def test_a_coarse_clock_does_not_move_the_points_of_detect(skshape):
    save("a.csv", "time,flux", np.arange(len(EVEN)) // 20, line(EVEN))
    skshape("detect a.csv --coordinate time --sigma 5 -o p.csv")
    out = skshape("measure a.csv --coordinate time --sigma 5 --points p.csv")
    found = column(Path("p.csv").read_text(), "position_0")
    assert_allclose(column(out, "position_0"), found, atol=1e-3)


def test_the_channels_of_a_movie_share_one_map_of_the_noise(skshape):
    np.savez("a.npz", red=FRAMES, green=2 * FRAMES)
    np.save("noise.npy", np.ones(FRAMES.shape[1:]))
    save("p.csv", "X,Y", *STARS.T[::-1])
    out = skshape(
        "measure a.npz --channels red,green --frames --noise noise.npy --points p.csv "
        "--sigma 1.5 --residual rest.npy"
    )
    assert_allclose(column(out, "amplitude_channel_green")[::4], [100, 0, 60], atol=5)
    assert_allclose(np.load("rest.npy").std(axis=(2, 3)), [[1, 2]] * 3, rtol=0.05)
