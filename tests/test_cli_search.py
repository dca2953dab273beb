"""``skshape detect`` with error bars, uneven coordinates and several shapes."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from test_cli import column, skshape  # noqa: F401

from skshape import TemplateDetector, detect, io
from skshape.cli import main
from skshape.datasets import make_image
from skshape.io._sampling import places_in_samples
from skshape.templates import pulse

# ruff: noqa: F811

RNG = np.random.default_rng(0)
STEP = 0.25
EVEN = 500 + STEP * np.arange(900)
GAPPED = np.delete(EVEN, np.s_[302:306])
GAPPED[500:] += 1000


def line(t, center=575.3):
    """A peak of 30 noise levels and 5 samples."""
    noise = np.random.default_rng(0).normal(size=len(t))
    return 30 * np.exp(-((t - center) ** 2) / 2 / 1.25**2) + noise


def save(name, header, *columns):
    rows = (",".join(map(str, row)) for row in zip(*columns, strict=True))
    Path(name).write_text("\n".join([header, *rows]))


@pytest.mark.parametrize(
    ("coordinate", "has_gaps"),
    [
        (EVEN, False),
        (EVEN[::-1], False),
        (np.geomspace(1, 1000, 60), False),
        (np.round(1.3 * np.arange(900)), False),
        (np.arange(900) // 10 * 1.0, False),
        (GAPPED, True),
        (GAPPED[::-1], True),
        (np.r_[0:600, 600:1500:3] * 1.0, True),
        (np.r_[0:600, 5000:5300] // 10 * 1.0, True),
    ],
)
def test_only_gaps_and_jumps_move_the_samples(coordinate, has_gaps):
    places = places_in_samples(coordinate)
    assert (places is not None) == has_gaps
    if has_gaps:
        assert np.median(np.diff(places)) == pytest.approx(1)


@pytest.mark.parametrize("t", [GAPPED, GAPPED[::-1], RNG.permutation(GAPPED)])
def test_a_gap_under_a_peak_leaves_it_its_width_in_either_unit(skshape, t):
    save("a.csv", "t,y", t, line(t))
    for options, unit in [("--sigma 5", STEP), ("--sigma 1.25 --units coordinate", 1)]:
        out = skshape(f"detect a.csv --coordinate t {options} --plot a.png")
        assert_allclose(column(out, "coordinate"), [575.3], atol=0.1)
        assert_allclose(column(out, "sigma"), [1.25 / unit], rtol=0.07)
        assert_allclose(column(out, "area"), [30 * 1.25 * 2.507 / unit], rtol=0.1)
        assert abs(t[round(column(out, "position_0")[0])] - 575.3) < 1


@pytest.mark.parametrize("options", ["", "--key y", "--model m"])
def test_shuffled_dates_are_sorted_and_lengths_are_seconds(skshape, options):
    t = RNG.permutation(GAPPED)
    dates, y = np.datetime64("2024-01-01") + (60 * t).astype("m8[s]"), line(t)
    save("a.csv", "when,y", dates, y)
    if "model" in options:
        pytest.importorskip("skops")
        detector = TemplateDetector(np.timedelta64(75, "s"))
        io.save_model(detector.fit([y], coordinate=[dates]), "m")
    else:
        options += " --sigma 75 --units coordinate"
    out = skshape(f"detect a.csv {options}")
    assert [text[:16] for text in column(out, "coordinate", str)] == [
        "2024-01-01T09:35"
    ]
    assert_allclose(column(out, "sigma"), [75], rtol=0.07)


@pytest.mark.parametrize("key", ["", "--key y"])
def test_a_column_called_time_is_the_coordinate_in_any_order(skshape, key):
    t = np.r_[EVEN[::2], EVEN[1::2]]
    save("a.csv", "Time (d),y,err", t, line(t), RNG.uniform(0.9, 1, 900))
    out = skshape(f"detect a.csv --sigma 5 --noise err {key}")
    assert_allclose(column(out, "coordinate"), [575.3], atol=0.1)


def test_the_baseline_is_a_number_or_a_column(skshape):
    y = line(EVEN) + EVEN / 10
    save("a.csv", "t,y,ground", EVEN, y, EVEN / 10)
    out = skshape("detect a.csv --key y --sigma 5 --baseline ground")
    assert_allclose(column(out, "baseline"), [57.5], atol=0.1)
    out = skshape("detect a.csv --key y --sigma 5 --baseline 40")
    assert column(out, "baseline") == [40]


def test_noise_is_a_number_or_a_column(skshape, capsys):
    errors = np.where(abs(EVEN - 650) < 5, 200.0, 1)
    y = line(EVEN) + 100 * np.exp(-((EVEN - 650) ** 2) / 3)
    save("a.csv", "t,y,err", EVEN, y, errors)
    out = skshape("detect a.csv --sigma 5 --noise err")
    assert column(out, "snr") == detect(y, 5, noise=errors)["snr"].tolist()
    assert_allclose(column(out, "coordinate"), [575.3], atol=0.1)

    np.savetxt("two.txt", np.c_[EVEN, y])
    for level in (1, 2):
        found = column(skshape(f"detect two.txt --sigma 5 --noise {level}"), "snr")
        assert found == detect(y, 5, noise=level)["snr"].tolist()

    np.savetxt("three.txt", np.c_[EVEN, y, errors])
    assert main(["detect", "three.txt", "--sigma", "5", "--noise", "2"]) == 0
    numbered, warning = capsys.readouterr()
    assert numbered == out
    assert "For a level, write 2.0" in warning


@pytest.mark.parametrize(("name", "power"), [("ERR", 1), ("VAR", 2), ("IVAR", -2)])
def test_noise_is_an_extension_with_a_map_for_each_frame(skshape, name, power):
    fits = pytest.importorskip("astropy.io.fits")
    image = make_image((50, 60), 4, random_state=0)[0].astype(float)
    noise = np.ones((2, 50, 60)) * [[[2]], [[1000]]]
    parts = fits.PrimaryHDU([image, image]), fits.ImageHDU(noise**power, name=name)
    fits.HDUList(list(parts)).writeto("a.fits")
    out = skshape(f"detect a.fits --frames --sigma 1.5 --noise {name}")
    assert set(column(out, "frame")) == {0}
    assert_allclose(column(out, "snr"), detect(image, 1.5, noise=2)["snr"], 1e-6)


@pytest.mark.parametrize("suffix", ["ecsv", "parquet", "hdf5", "fits"])
def test_shapes_units_and_durations_are_written_in_each_format(skshape, suffix):
    Table = pytest.importorskip("astropy.table").Table
    y = line(EVEN) + 40 * np.roll(pulse(900, 5), 200)
    save("a.csv", "k (1/cm),flux (Jy)", EVEN, y)
    options = "--sigma 1.25 --units coordinate --template gaussian,pulse"
    skshape(f"detect a.csv {options} -o out.{suffix}")
    table = Table.read(f"out.{suffix}")
    assert list(table["shape"]) == ["gaussian", "pulse"]
    units = [table[name].unit for name in ("baseline", "sigma_error", "area")]
    assert units == ["Jy", "1/cm", "Jy/cm"]

    dates = np.datetime64("2024-01-01") + np.arange(900).astype("m8[m]")
    found = detect(y, np.timedelta64(5, "m"), coordinate=dates, template="pulse")
    io.write_table(found[:0], f"none.{suffix}")
    io.write_table(found, f"times.{suffix}")
    for name in ("sigma", "coordinate"):
        assert_array_equal(io.read_array(f"times.{suffix}", name), found[name])


def test_a_pulse_is_one_row_with_the_area_of_its_tail(skshape):
    shape = 40 * pulse(900, 5)
    np.save("a.npy", shape + RNG.normal(size=900))
    out = skshape("detect a.npy --sigma 5 --template pulse")
    assert_allclose(column(out, "area"), [shape.sum()], rtol=0.05)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("a.csv", "'t' may not be the coordinate.*--coordinate=NAME"),
        ("a.csv --noise err", "Nothing is named 'err'"),
        ("a.npy --noise -1", "--noise must be above 0"),
        ("a.npz --key y --noise short", r"'short' has shape \(9,\)"),
        ("a.npy --units coordinate", "no signal with one"),
        ("a.npy --threshold 0.2", "--threshold needs --model"),
    ],
)
def test_a_mistake_in_noise_or_units_is_named(skshape, options, cause):
    save("a.csv", "t,y", RNG.permutation(EVEN), line(EVEN))
    np.save("a.npy", line(EVEN))
    np.savez("a.npz", y=line(EVEN), short=np.ones(9))
    skshape(f"detect {options}", error=cause)
