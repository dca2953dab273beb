"""The commands, as a user types them."""

import csv
import io as streams
import os
import re
import shlex
import sys
from pathlib import Path

import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier

from skshape import ShapeFeatures, detect, io, make_stamp_classifier
from skshape._detection.records import tiles
from skshape.cli import _vet, main
from skshape.cli._console import showing_waits
from skshape.cli._parser import make_parser
from skshape.datasets import make_five_peaks, make_image, make_stamps
from skshape.templates import gaussian

from helpers import run_python

SIGNAL, PEAKS, _ = make_five_peaks()
X, y = make_stamps(300, random_state=0)


@pytest.fixture
def skshape(capsys):
    """Run a command line; its status must be 1 exactly if an `error` is expected."""

    def run(line, error=None):
        status = main(shlex.split(line))
        out, err = capsys.readouterr()
        if missing := re.search(r"needs (\w+), which is not installed", err):
            pytest.importorskip(missing[1])
        err = re.sub(r"(?m)^skshape: read .*\n", "", err)
        assert status == (error is not None), err
        assert re.fullmatch(f"skshape: error: .*{error}.*\n" if error else "", err)
        return out

    return run


def column(text, name, kind=float):
    return [kind(row[name]) for row in csv.DictReader(streams.StringIO(text))]


def test_help_has_a_working_example_of_each_command_and_imports_no_numpy(tmp_path):
    code = "import sys, atexit; from skshape.cli import main\n"
    code += "atexit.register(lambda: print('numpy' in sys.modules)); main(['--help'])"
    text = run_python(code, tmp_path)
    examples = re.findall(r"^  skshape (.*)", text, re.M)
    commands = [make_parser().parse_args(line.split()).command for line in examples]
    assert commands == [
        "detect",
        "measure",
        "features",
        "moving",
        "train",
        "review",
        "vet",
        "demo",
    ]
    assert text.endswith("False\n")


def test_the_demo_finds_five_peaks_and_saves_its_pictures(skshape):
    out = skshape("demo")
    assert float(re.search(r"accuracy: ([\d.]+)%", out)[1]) > 93
    assert re.findall(r"^ +[\d.]+ +(\d+) ", out, re.M) == list(map(str, PEAKS))
    pytest.importorskip("matplotlib")
    pictures = list(Path(out.split(" in ")[-1].strip()).glob("*.png"))
    assert len({path.read_bytes() for path in pictures}) == 7


def test_detect_prints_the_table_of_the_python_call(skshape):
    image = make_image((80, 90), 9, sigma=(1, 2), random_state=0)[0]
    np.save("a.npy", image)
    out = skshape("detect a.npy --sigma 1,2 --width 9,17 --min-amplitude 5 --sign both")
    table = detect(image, (1, 2), width=(9, 17), min_amplitude=5, sign="both")
    assert out.split()[0].split(",") == list(table.dtype.names)
    assert column(out, "position_1") == table["position_1"].tolist() != []


def test_frames_are_searched_one_by_one(skshape):
    np.save("a.npy", [SIGNAL, 0 * SIGNAL, SIGNAL[::-1]])
    out = skshape("detect a.npy --frames")
    assert column(out, "frame", int) == [0] * 5 + [2] * 5
    assert_allclose(column(out, "position_0"), [*PEAKS, *(999 - PEAKS[::-1])], atol=2)


def test_no_frames_overrules_the_file(skshape):
    Table = pytest.importorskip("astropy.table").Table
    image = make_image((40, 50), 4, random_state=0)[0]
    Table({"row": image}).write("a.ecsv")
    out = skshape("detect a.ecsv --no-frames --sigma 1.5")
    assert_allclose(column(out, "position_1"), detect(image, 1.5)["position_1"], 1e-5)


def test_files_with_dates_clocks_and_no_coordinate_share_a_table(skshape):
    times = (np.datetime64("2024-01-01T00:00:00") + 60 * np.arange(1000)).astype(str)
    for name, start in [("dates.csv", 0), ("clock.csv", 11)]:
        rows = (
            f"{t[start:]},{value}\n" for t, value in zip(times, SIGNAL, strict=True)
        )
        Path(name).write_text("".join(rows))
    np.save("a.npy", SIGNAL)
    out = skshape("detect dates.csv clock.csv a.npy --sigma 12")
    found, minutes = column(out, "coordinate", str), column(out, "position_0")[0]
    clock = f"{int(minutes // 60):02}:{int(minutes % 60):02}:"
    assert (found[0][:17], found[5][:6], found[10]) == (
        f"2024-01-01T{clock}",
        clock,
        "",
    )


def test_a_warning_names_its_file(capsys):
    pytest.importorskip("pandas")
    pytest.importorskip("charset_normalizer")
    np.savetxt("a.txt", np.c_[np.arange(1000), SIGNAL], footer="Sum 9", comments="")
    assert main(["detect", "a.txt", "--sigma", "12"]) == 0
    assert capsys.readouterr().err.startswith("skshape: warning: a.txt: Line 1001, ")


def test_a_template_comes_from_a_file(skshape):
    np.save("a.npy", SIGNAL[:, None])
    np.save("shape.npy", gaussian(99, 12))
    out = skshape("detect a.npy --template shape.npy --min-amplitude auto")
    assert_allclose(column(out, "position_0"), PEAKS, atol=2)


def test_good_files_are_done_and_bad_ones_listed(skshape):
    np.savetxt("=falling.txt", np.column_stack([5000 - 2 * np.arange(1000), SIGNAL]))
    np.save("$x_$.npy", SIGNAL)
    Path("bad.npy").write_text("text")
    line = "detect =falling.txt bad.npy $x_$.npy --sigma 12 --plot p.png"
    out = skshape(line, error="bad.npy: The file cannot be read")
    assert column(out, "file", str) == ["'=falling.txt"] * 5 + ["$x_$.npy"] * 5
    expected = [*(5000 - 2 * PEAKS), *[np.nan] * 5]
    assert_allclose(column(out, "coordinate"), expected, atol=4)
    assert set(map(str, Path().glob("*.png"))) == {"p-1-=falling.png", "p-3-$x_$.png"}


@pytest.mark.parametrize("suffix", ["ecsv", "parquet", "fits"])
@pytest.mark.parametrize("n_peaks", [5, 0])
def test_the_extension_chooses_the_format(skshape, suffix, n_peaks):
    np.save("a.npy", SIGNAL * n_peaks)
    skshape(f"detect a.npy a.npy --sigma 12 -o out.{suffix}")
    table = pytest.importorskip("astropy.table").Table.read(f"out.{suffix}")
    assert_allclose(table["position_0"], 2 * list(PEAKS[:n_peaks]), atol=2)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("detect none.csv", "none.csv: No such file"),
        ("detect a.npz", "'X' .*'label' .*--key=NAME"),
        ("detect a.npy --sigma -1", "sigma must be"),
        ("detect a.csv", "a.csv: Line 2 has 'key=3' .* pass --skip-rows=2"),
        ("detect a.csv -o ./a.csv", "is an input"),
        ("detect a.csv -o link.csv", "is an input"),
        ("detect a.npy -o b.csv --plot b.csv", "two outputs"),
        ("detect a.npy -o b.xlsx", "b.xlsx: The extension"),
        ("detect a.npy -o nowhere/b.csv", "in a folder that exists"),
        ("train a.npz -o a.npz", "is an input"),
        ("train --real a.npz -o m", "--real and --bogus"),
        ("train a.npy -o m", "a.npy: Stamps must be"),
        ("train a.npz --labels name -o m", r"\['a', 'b'\].*--pos-label"),
        ("train a.npz --labels nothing -o m", r"--labels=NAME.*'name'"),
        ("train a.npz --labels three -o m", r"\['-1', '0', '1'\]"),
        ("train a.npz --labels gaps -o m", "missing values"),
        ("train a.npz --labels id --pos-label 3 -o m", "1 real and 299 bogus"),
        ("train a.npz --groups label -o m", "5 groups"),
        ("train --real a.npz --bogus square.npy -o m", r"\(21, 21\).*\(100,\)"),
        ("train --real square.npy --bogus square.npy -o m", "--sample-shape=10,10"),
        ("vet a.npy a.npz", "a.npy: .*skops"),
    ],
)
def test_a_mistake_gets_one_line_and_writes_nothing(skshape, line, cause):
    np.save("a.npy", SIGNAL)
    np.save("square.npy", np.ones((9, 100)))
    names, gaps, ids = np.where(y, "a", "b"), np.where(y, 1, np.nan), np.arange(300)
    np.savez("a.npz", X=X, label=y, name=names, gaps=gaps, id=ids, three=ids % 3 - 1)
    Path("a.csv").write_text("1;2\n2;key=3\n3;1")
    os.link("a.csv", "link.csv")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert skshape(line, error=cause) == ""
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_missing_extra_is_named(capsys, monkeypatch):
    Path("a.png").write_text("x")
    monkeypatch.setitem(sys.modules, "PIL.Image", None)
    assert main(["detect", "a.png"]) == 1
    assert "pip install pillow" in capsys.readouterr().err


def test_ctrl_c_leaves_no_output(capsys, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    np.save("a.npy", SIGNAL)
    monkeypatch.setattr(os, "replace", interrupt)
    assert main(["detect", "a.npy", "--sigma", "12", "-o", "b.csv"]) == 130
    assert (os.listdir(), capsys.readouterr().err) == (
        ["a.npy"],
        "skshape: interrupted\n",
    )


def test_a_terminal_gets_a_progress_bar(capsys, monkeypatch):
    pytest.importorskip("tqdm")
    np.save("a.npy", SIGNAL)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    main(["detect", "a.npy", "a.npy", "--sigma", "12"])
    assert "0/2" in capsys.readouterr().err


def test_a_terminal_sees_the_tiles_of_one_large_record(capsys, monkeypatch):
    pytest.importorskip("tqdm")
    np.save("a.npy", np.tile(SIGNAL, 8))
    monkeypatch.setattr(tiles, "TILE_SIZE", 4500)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    main(["detect", "a.npy", "--sigma", "12"])
    assert re.search(r"0/[2-9] .*tile", capsys.readouterr().err)


@pytest.mark.skipif(numba.config.DISABLE_JIT, reason="nothing compiles")
@pytest.mark.parametrize("is_terminal", [False, True])
def test_only_a_terminal_is_told_of_compiling_and_once(
    capsys, monkeypatch, is_terminal
):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: is_terminal)
    with showing_waits():
        for _ in range(2):
            numba.njit(lambda: 1)()
    assert capsys.readouterr().err.count("compiling") == (1 if is_terminal else 0)


def test_train_then_vet_on_kbmod_files(skshape, monkeypatch):
    monkeypatch.setattr(_vet, "_BATCH", 64)
    np.save(
        "<i>real.npy",
        np.vstack([np.full((3, 441), np.nan), X[y == 1].reshape(-1, 441)]),
    )
    np.save("bogus.npy", X[y == 0])
    out = skshape(
        "train --real <i>real.npy --bogus bogus.npy -o m --recall 0.9 --report r.html"
    )
    assert float(re.search(r"AUC: ([\d.]+)", out)[1]) > 0.97
    assert "3 with no pixels left out" in out
    assert re.search(r"\n +real +15 +135\n", out)
    page = Path("r.html").read_text()
    assert "&lt;i&gt;real.npy" in page
    assert re.findall(r'(?:src|href)="(\w+)', page) == ["data"] * 6

    new, truth = make_stamps(200, random_state=1)
    new[np.argmin(truth)] = np.nan
    np.save("new.npy", new.reshape(-1, 441))
    out, model = skshape("vet m new.npy --n-jobs 2"), io.load_model("m")
    assert_allclose(column(out, "probability"), model.predict_proba(new)[:, 1], 1e-4)
    is_real = np.array(column(out, "verdict", str)) == "real"
    assert_array_equal(is_real, model.predict(new))
    assert np.mean(is_real == truth) > 0.9


@pytest.mark.parametrize(
    ("labels", "options"),
    [(y * 1.0, ""), (np.where(y, "Real", "bogus"), ""), (1 - y, "--pos-label 0")],
)
def test_a_table_trains_on_channels_and_keeps_its_columns(skshape, labels, options):
    Table = pytest.importorskip("astropy.table").Table
    table = Table({"a": X, "b": X[::-1], "label": labels, "id": np.arange(300) // 2})
    table["verdict"] = "old"
    table.write("t.parquet")
    skshape(f"train t.parquet --key a --key b --groups id -o m {options}")
    skshape("vet m t.parquet -o out.parquet")
    result = Table.read("out.parquet")
    assert result.colnames == [*table.colnames, "probability", "verdict_1"]
    assert_array_equal(result["b"], X[::-1].reshape(-1, 441))
    assert np.mean((result["verdict_1"] == "real") == y) > 0.95
    skshape("vet m t.parquet --key b --key a", error="--key 'a' --key 'b', in that")
    np.save("a.npy", X)
    skshape("vet m a.npy", error=r"a.npy: .*\(21, 21\).*\(2, 21, 21\)")


def test_vet_takes_classifiers_saved_from_python_and_no_other_model(skshape):
    np.save("a.npy", X)
    model = make_stamp_classifier(estimator=LogisticRegression())
    named = FixedThresholdClassifier(model, threshold=0.6, pos_label="real")
    for fitted in (model.fit(X, y), named.fit(X, np.where(y, "real", "spurious"))):
        io.save_model(fitted, "m")
        verdicts = np.array(column(skshape("vet m a.npy"), "verdict", str))
        assert np.mean((verdicts == "real") == y) > 0.95
    io.save_model(ShapeFeatures().fit(X), "m")
    skshape("vet m a.npy", error="m: This is a ShapeFeatures")
