"""``skshape features``, and tables with a spectrum in each row."""

from io import StringIO
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from test_cli import skshape  # noqa: F401

from skshape.cli import main
from skshape.datasets import make_runs

# ruff: noqa: F811

pd = pytest.importorskip("pandas")
X, AREAS, POSITIONS = make_runs(
    6, length=400, n_peaks=4, absent=0, drift=1, random_state=0
)
NM = 400 + np.arange(400) / 4
IDS = ["007", "008", "=1+1", "010", "011", "012"]


def read(text):
    return pd.read_csv(StringIO(text), dtype={"id": str})


def wide(names=NM, **columns):
    return pd.concat([pd.DataFrame(columns), pd.DataFrame(X, columns=names)], axis=1)


def assert_areas(table, places, scale=1):
    areas = table.filter(regex="^area_")
    assert_allclose(scale * areas, AREAS, rtol=0.04, atol=20)
    assert_allclose(
        [float(name[5:]) for name in areas],
        places,
        atol=4 * np.ptp(places) / np.ptp(POSITIONS),
    )


@pytest.mark.parametrize("form", [{}, {"sep": ";", "decimal": ","}])
@pytest.mark.parametrize(
    "others", [{}, {"id": IDS}, {"id": IDS, "mM": np.arange(6) / 2}], ids=len
)
def test_a_header_of_wavelengths_is_the_coordinate_and_other_columns_stay(
    skshape, form, others
):
    wide(**others).to_csv("a.csv", index=False, **form)
    table = read(skshape("features a.csv --sigma 4 --plot a.png"))
    assert list(table)[:-5] == ["file", "frame", *others]
    assert table["alignment_quality"].min() > 0.9
    assert_areas(table, 400 + POSITIONS / 4)
    if others:
        assert table["id"].tolist() == ["007", "008", "'=1+1", *IDS[3:]]
    assert Path("a.png").exists()


def test_numbered_columns_and_bare_rows_count_points(skshape):
    wide([f"p{k}" for k in range(400)], id=IDS).to_csv("a.csv", index=False)
    np.savetxt("b.txt", X)
    np.save("c.npy", X)
    for name in ("a.csv", "b.txt", "c.npy"):
        assert_areas(read(skshape(f"features {name}")), POSITIONS)


def test_arrays_keep_their_labels_and_lengths_may_be_on_the_coordinate(skshape):
    np.savez("a.npz", counts=X, nm=NM, area=np.arange(6))
    table = read(
        skshape(
            "features a.npz --key counts --coordinate nm --sigma 1 --units coordinate"
        )
    )
    assert table["area"].tolist() == [*range(6)]
    assert_areas(table, 400 + POSITIONS / 4, scale=4)


def test_files_on_different_coordinates_are_put_on_one(skshape):
    for k, run in enumerate(X):
        np.savetxt(
            f"{k}.csv", np.c_[NM, run][k : 400 - 2 * k][:: (-1) ** k], delimiter=","
        )
    table = read(skshape("features 0.csv 1.csv 2.csv 3.csv 4.csv 5.csv --sigma 4"))
    assert table["file"].tolist() == [f"{k}.csv" for k in range(6)]
    assert_areas(table, 400 + POSITIONS / 4)


def test_detect_keeps_the_other_columns_of_each_row(skshape):
    wide(id=IDS, snr=np.arange(6)).to_csv("a.csv", index=False)
    table = read(skshape("detect a.csv --frames --sigma 4 --false-alarms 0.001"))
    assert table["id"][:8].tolist() == ["007"] * 4 + ["008"] * 4
    assert table["snr_"].tolist() == table["frame"].tolist()
    assert_allclose(table["coordinate"], np.tile(400 + POSITIONS / 4, 6), atol=2.5)


@pytest.mark.parametrize(
    ("second", "message"), [(X[1, :300], "one shape"), (None, "no peak to measure")]
)
def test_what_cannot_be_done_is_named_and_writes_nothing(capsys, second, message):
    np.save("a.npy", np.zeros(400))
    np.save("b.npy", np.zeros(400) if second is None else second)
    assert main(["features", "a.npy", "b.npy", "-o", "out.csv"]) == 1
    assert message in capsys.readouterr().err and not Path("out.csv").exists()
