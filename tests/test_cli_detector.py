"""From lists of points to a detector that ``skshape detect --model`` applies."""

import re
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression
from test_cli import column, skshape  # noqa: F401
from test_cli_search import save

from skshape import TemplateDetector, io
from skshape.cli import main
from skshape.metrics import precision_recall_f1

from helpers import field

# ruff: noqa: F811


IMAGE, POINTS = field(0)
N = len(POINTS)


def imagej(name, points, header="X,Y"):
    save(
        name,
        f" ,Area,{header}",
        range(1, 999)[: len(points)],
        [0] * len(points),
        *points.T,
    )


def napari(name, points):
    axes = ",".join(f"axis-{k}" for k in range(points.shape[1]))
    save(name, f"index,{axes}", range(len(points)), *points.T)


def figures(out):
    """The cross-validated precision and recall."""
    return [float(text) / 100 for text in re.findall(r"([\d.]+)%", out)]


def test_clicks_teach_a_detector_what_the_rules_get_wrong(skshape):
    (second, clicks), (new, truth) = field(1), field(2)
    for name, image in zip("abc", (IMAGE, second, new), strict=True):
        np.save(name, image)
    imagej("a.csv", POINTS[:, ::-1])
    napari("b.csv", clicks)
    out = skshape("train a.npy b.npy --points a.csv b.csv -o m --report r.html")
    assert Path("r.html").read_text().count("<img") == 2
    assert "Folds: 2, of whole records" in out
    assert min(figures(out)) > 0.9

    def found(options):
        out = skshape(f"detect c.npy {options}")
        return np.c_[column(out, "position_0"), column(out, "position_1")]

    assert precision_recall_f1(truth, found("--sigma 1.5"), 1)[0] < 0.6
    assert precision_recall_f1(truth, found("--model m --plot c.png"), 1)[2] > 0.95
    assert_allclose(found("--model m"), io.load_model("m").predict([new])[0])
    assert len(found("--model m --threshold 0.99999")) < len(truth)

    skshape("detect a.npy b.npy --model m -o both.csv")
    out = skshape("train b.npy a.npy --points both.csv --sigma 1.5 -o again")
    assert min(figures(out)) > 0.9


@pytest.mark.parametrize("region", ["x=0:98", ":,:98", "mask.npy"])
def test_one_file_is_split_within_its_labelled_region(skshape, capsys, region):
    image, points = field(0, (100, 230))
    np.save("a.npy", image)
    np.save("mask.npy", 255 * (np.indices(image.shape)[1] < 98).astype("u1"))
    napari("a.csv", points[points[:, 1] < 98])
    line = "train a.npy --points a.csv --sigma 1.5 -o m"
    out = skshape(f"{line} --region {region}")
    assert "Folds: 3, of strips" in out
    assert min(figures(out)) > 0.85
    assert io.load_model("m").score([image], [points]) > 0.9
    if region == "mask.npy":
        assert main(line.split()) == 0
        out, warning = capsys.readouterr()
        assert "precision: unknown" in out
        assert "look like a sample" in warning
        assert io.load_model("m").score([image], [points]) > 0.9


@pytest.mark.parametrize("pixel", [0.1, 1])
def test_imagej_counts_frames_from_one_and_in_microns_or_pixels(skshape, pixel):
    tifffile = pytest.importorskip("tifffile")
    stack = np.float32([field(1)[0], IMAGE])
    metadata = {"axes": "TYX", "unit": "um"}
    tifffile.imwrite(
        "a.tif", stack, imagej=True, resolution=(10, 10), metadata=metadata
    )
    imagej("a.csv", np.c_[pixel * POINTS[:, ::-1], [2] * N], "X,Y,Slice")
    out = skshape("train a.tif --points a.csv --region frame=1:2 --sigma 1.5 -o m")
    assert min(figures(out)) > 0.85


@pytest.mark.parametrize("header", ["position_0", "coordinate", "nm"])
def test_a_model_keeps_the_units_of_its_training(skshape, header):
    rng = np.random.default_rng(0)
    t = rng.permutation(np.r_[400:450:0.1, 700:750:0.1])
    lines = np.r_[405:450:10, 705:750:10]
    y = 20 * np.exp(-((t[:, None] - lines) ** 2) / 0.18).sum(axis=1)
    save("a.csv", "nm,y,err", t, y + rng.normal(size=len(t)), np.ones(len(t)))
    rows = abs(t[:, None] - lines).argmin(axis=0)
    save("p.csv", header, rows if header == "position_0" else lines)
    reading = "a.csv --coordinate nm --noise err"
    out = skshape(f"train {reading} --points p.csv --sigma 0.3 --units coordinate -o m")
    assert figures(out) == [1, 1]
    out = skshape(f"detect {reading} --model m")
    assert_allclose(column(out, "coordinate"), lines, atol=0.1)
    assert_allclose(column(out, "sigma"), 0.3, rtol=0.2)
    skshape(f"detect {reading} --model m --units samples", error="--units=coordinate")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (" ,X,Y,Slice\n1,123,456,3\n", [[2, 456, 123]]),
        (" \tLabel\tX\tY\tCh\tSlice\tFrame\n1\ta.tif\t1.5\t2\t2\t4\t1", [[3, 2, 1.5]]),
        ("X;Y;Slice\n1,5;2,25;1\n3;4;2", [[0, 2.25, 1.5], [1, 4, 3]]),
        ("x,y,z\n1,2,3\n4,5,6", [[3, 2, 1], [6, 5, 4]]),
        ("index,axis-0,axis-1,axis-2,axis-3\n0,1.0,2.0,3.0,4.0", [[2, 3, 4]]),
        ("frame,position_0,position_1,x_um\n1,2,3,9", [[1, 2, 3]]),
        ("index,axis-0,axis-1,axis-2\r\n", []),
    ],
)
def test_points_are_read_in_array_order(text, expected):
    Path("p.csv").write_text(text)
    (points,), _ = io.read_points("p.csv", np.zeros((9, 9, 9)))
    assert points.tolist() == expected


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("a.npy --points swapped.csv", "swapped.csv: .* lie on a peak.* swapped"),
        ("wide.npy --points tall.csv", "outside the data.* swapped"),
        ("a.npy --points far.csv", r"outside the data, of shape \(100, 100\). Are"),
        ("a.npy --points bare.csv", "bare.csv: .*X and Y"),
        ("a.npy --points two.csv", "2 points; at least 3"),
        ("a.npy wide.npy --points a.csv", "one table for each file"),
        ("a.npy --points a.csv a.csv", "1 files and 2 of --points"),
        ("a.npy --points a.csv --region z=0:9", "any of x, y;"),
        ("a.npy --points a.csv --region x=0:9", "points lie outside --region"),
        ("a.npy --points a.csv --region y=200:", "lies outside the data"),
        ("a.npy --points a.csv --region wide.npy", "wide.npy has shape"),
        ("a.npy --points a.csv --recall 0.9", "--recall is for stamps"),
        ("a.npy --tolerance 2", "--tolerance is for a detector"),
        ("a.npy wide.npy", "give --points"),
        ("a.npy --points a.csv -o a.csv", "is an input"),
    ],
)
def test_a_mistake_in_the_points_is_named(skshape, options, cause):
    np.save("a.npy", IMAGE)
    np.save("wide.npy", IMAGE[:50])
    napari("a.csv", POINTS)
    napari("two.csv", POINTS[:2])
    napari("far.csv", 3 * POINTS)
    imagej("swapped.csv", POINTS)
    imagej("tall.csv", POINTS[POINTS[:, 0] < 50])
    np.savetxt("bare.csv", POINTS)
    skshape(f"train --sigma 1.5 -o m {options}", error=cause)
    assert not Path("m").exists()


def test_a_model_that_finds_none_of_its_points_is_not_saved(capsys):
    pytest.importorskip("skops")
    np.save("a.npy", IMAGE)
    napari("a.csv", np.array([[2, 2], [2, 50], [50, 2], [98, 98]]))
    assert main(["train", "a.npy", "--points", "a.csv", "--sigma=1.5", "-om"]) == 1
    assert "finds none of its own points" in capsys.readouterr().err
    assert not Path("m").exists()


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("detect a.npy --model classifier", "classifier: .* with skshape vet"),
        ("vet detector a.npy", "detector: .* with skshape detect --model"),
        ("detect a.npy --model unfitted", "no fitted detector"),
        ("detect a.npy --model detector --sigma 2", "--sigma is part of the model"),
        ("detect a.npy --model detector --threshold 0.2", "fitted to points"),
        ("detect row.npy --model detector", "row.npy: The model searches 2-D data"),
    ],
)
def test_a_model_of_the_wrong_kind_is_named(skshape, line, cause):
    np.save("a.npy", IMAGE)
    np.save("row.npy", IMAGE[0])
    io.save_model(LogisticRegression().fit([[0], [1]], [0, 1]), "classifier")
    io.save_model(TemplateDetector(1.5).fit([IMAGE]), "detector")
    io.save_model(TemplateDetector(), "unfitted")
    skshape(line, error=cause)
