"""Files of arrays, tables and models: read as they were saved, or refused."""

import io as streams
import mmap
import os
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.preprocessing import FunctionTransformer

from skshape import TemplateDetector, io
from skshape.datasets import make_signal, make_stamps

fits = pytest.importorskip("astropy.io.fits")
Table = pytest.importorskip("astropy.table").Table
tifffile = pytest.importorskip("tifffile")
Image = pytest.importorskip("PIL.Image")

VOLUME = np.random.default_rng(0).integers(1, 60_000, (6, 20, 30), dtype="u2")
IMAGE, GREY = VOLUME[0], (VOLUME[0] // 256).astype("u1")
STAMPS = make_stamps(4, random_state=0)[0]
STAMPS[1] = np.nan


def save_fits(path, *hdus):
    fits.HDUList([fits.PrimaryHDU(), *hdus]).writeto(path)


def save_pages(path, **options):
    with tifffile.TiffWriter(path) as tiff:
        for page in VOLUME:
            tiff.write(page, **options)


def save_dataset(path):
    with pytest.importorskip("h5py").File(path, "w") as file:
        file["a/b"] = VOLUME


FILES = {
    "a.npy": (VOLUME, lambda p: np.save(p, VOLUME)),
    "a.npz": (VOLUME, lambda p: np.savez_compressed(p, VOLUME)),
    "unsigned.fits": (VOLUME, lambda p: fits.writeto(p, VOLUME)),
    "float.FIT": (VOLUME, lambda p: fits.writeto(p, VOLUME.astype("f4"))),
    "a.fits.gz": (VOLUME, lambda p: fits.writeto(p, VOLUME)),
    "extension.fits": (IMAGE, lambda p: save_fits(p, fits.ImageHDU(IMAGE))),
    "a.fits.fz": (IMAGE, lambda p: save_fits(p, fits.CompImageHDU(IMAGE))),
    "a.tif": (VOLUME, lambda p: tifffile.imwrite(p, VOLUME)),
    "imagej.tif": (
        VOLUME,
        lambda p: tifffile.imwrite(p, VOLUME, imagej=True, metadata={"axes": "ZYX"}),
    ),
    "lzw.tiff": (VOLUME, lambda p: tifffile.imwrite(p, VOLUME, compression="lzw")),
    "pages.tif": (VOLUME, save_pages),
    "bare_pages.tif": (VOLUME, lambda p: save_pages(p, metadata=None)),
    "16.png": (IMAGE, lambda p: Image.fromarray(IMAGE).save(p)),
    "rgba.png": (GREY, lambda p: Image.fromarray(GREY).convert("RGBA").save(p)),
    "plain.h5": (VOLUME, save_dataset),
    "palette.png": (GREY, lambda p: Image.fromarray(GREY).convert("P").save(p)),
}


@pytest.mark.parametrize("name", FILES)
def test_arrays_come_back_as_they_were_saved(name):
    expected, save = FILES[name]
    save(name)
    assert_array_equal(io.read_array(name), expected)


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("share", [0, 0.02, 0.4, 0.6])
def test_a_file_that_is_cut_short_is_refused(name, share):
    FILES[name][1](name)
    os.truncate(name, int(share * os.path.getsize(name)))
    with pytest.raises(ValueError, match=r"empty|cut short"):
        io.read_array(name)


@pytest.mark.parametrize(
    "suffix",
    [".npy", ".npz", ".fits", ".tif", ".png", ".ecsv", ".parquet", ".h5", ".xlsx"],
)
def test_a_pickle_under_any_name_is_refused(suffix):
    Path(f"a{suffix}").write_bytes(pickle.dumps(VOLUME))
    with pytest.raises(ValueError, match="another kind"):
        io.read_array(f"a{suffix}")


@pytest.mark.parametrize("save", [np.save, np.savez])
def test_arrays_of_python_objects_are_refused(save):
    save("a", np.array([{}, []], dtype=object))
    with pytest.raises(ValueError, match=r"cannot be read as .*numbers.*[Oo]bject"):
        io.read_array(next(Path().glob("a.*")))


@pytest.mark.parametrize("name", ["a.npy", "float.FIT", "a.tif", "plain.h5"])
def test_plain_files_are_mapped_whatever_the_memory(name, monkeypatch):
    FILES[name][1](name)
    monkeypatch.setattr(os, "sysconf", lambda _: 1, raising=False)
    array = io.read_array(name)
    while isinstance(array, np.ndarray):
        array = array.base
    assert isinstance(array, mmap.mmap)


def test_what_fits_no_memory_is_refused_with_its_size_before_it_is_read():
    header = {"descr": "<f8", "fortran_order": False, "shape": (10**6, 10**7)}
    with zipfile.ZipFile("a.npz", "w") as archive, archive.open("x.npy", "w") as file:
        np.lib.format.write_array_header_1_0(file, header)
    with pytest.raises(MemoryError, match=r"80,000\.0 GB"):
        io.read_array("a.npz")


@pytest.mark.parametrize(
    ("scale", "zero", "blank"),
    [(0.5, 10, -99), (1, 0, -99), (1, 32768, -99), (2, 0, 0)],
)
def test_fits_integers_are_scaled_and_blanks_are_missing(scale, zero, blank):
    hdu = fits.PrimaryHDU(np.array([[1, blank], [3, 4]], "i2"))
    hdu.header.update(BSCALE=scale, BZERO=zero, BLANK=blank)
    hdu.writeto("a.fits")
    expected = np.array([[1, np.nan], [3, 4]]) * scale + zero
    assert_array_equal(io.read_array("a.fits"), expected)


RGB = np.stack([GREY, GREY // 2, GREY // 3], axis=-1)
CANDIDATES = {
    "a.npz": ("b", lambda p: np.savez(p, a=GREY, b=GREY // 2)),
    "a.fits": (
        "SCI",
        lambda p: save_fits(
            p, fits.ImageHDU(GREY), fits.ImageHDU(GREY // 2, name="SCI")
        ),
    ),
    "a.png": ("green", lambda p: Image.fromarray(RGB).save(p)),
    "a.tif": ("green", lambda p: tifffile.imwrite(p, RGB)),
    "channels.tif": (
        "1",
        lambda p: tifffile.imwrite(
            p, np.moveaxis(RGB, 2, 0)[:2], metadata={"axes": "CYX"}
        ),
    ),
}


@pytest.mark.parametrize("name", CANDIDATES)
def test_several_candidates_are_listed_and_one_is_chosen_by_key(name):
    key, save = CANDIDATES[name]
    save(name)
    for wrong in (None, "nothing"):
        with pytest.raises(ValueError, match=rf"'{key}' \(20, 30\)"):
            io.read_array(name, wrong)
    assert_array_equal(io.read_array(name, key), GREY // 2)


def results(suffix):
    """A table as KBMOD writes it."""
    table = Table({"x": [1, 2, 3, 4], "psi_curve": np.ones((4, 9)), "stamp": STAMPS})
    if suffix == ".parquet":
        table["stamp"] = np.array([None, *STAMPS.reshape(4, -1)], object)[1:]
        table.meta["image_column_shapes"] = {"stamp": [21, 21], "gone": [3, 3]}
    options = {"path": "results", "serialize_meta": True} if suffix == ".hdf5" else {}
    table.write(f"results{suffix}", **options)
    return f"results{suffix}"


@pytest.mark.parametrize("target", [".ecsv", ".parquet", ".hdf5", ".fits"])
@pytest.mark.parametrize("source", [".ecsv", ".parquet", ".hdf5"])
def test_result_tables_give_their_stamps_and_keep_them_in_any_format(source, target):
    X, table, columns = io.read_stamps(results(source))
    assert_array_equal(np.ma.filled(X, np.nan), STAMPS)
    assert list(columns) == ["x"]
    io.write_table(table, f"out{target}")
    X, again, _ = io.read_stamps(f"out{target}")
    assert_array_equal(np.ma.filled(X, np.nan), STAMPS)
    assert again.colnames == ["x", "psi_curve", "stamp"]


def test_cells_without_a_stamp_are_missing_and_ragged_ones_are_refused():
    cells = np.array([STAMPS[0].tolist(), None, [[1.0]]], object)
    Table({"stamp": cells[:2]}).write("a.ecsv")
    assert_array_equal(io.read_stamps("a.ecsv").X, STAMPS[:2])
    Table({"stamp": cells}).write("b.ecsv")
    with pytest.raises(ValueError, match="differ in shape"):
        io.read_stamps("b.ecsv")


def test_several_keys_become_channels_in_their_order():
    np.savez("a.npz", a=STAMPS, b=-STAMPS, label=np.arange(4))
    assert_array_equal(io.read_stamps("a.npz", ["b", "a"]).X[:, 0], -STAMPS)
    with pytest.raises(ValueError, match="one shape"):
        io.read_stamps("a.npz", ["a", "label"])


def test_csv_keeps_numbers_exact_and_formulas_as_text():
    table = Table({"=name": ["@a", "-12:30:00", "-1+1"], "v": np.float32([-0.1, 2, 3])})
    table["list"] = [[1, 2], [3, 4], [5, 6]]
    table["gap"] = np.ma.masked_equal([1, 2, 3], 2)
    io.write_table(table, text := streams.StringIO())
    assert text.getvalue().splitlines() == [
        "'=name,v,list,gap",
        '\'@a,-0.1,"[1, 2]",1',
        '-12:30:00,2.0,"[3, 4]",',
        '\'-1+1,3.0,"[5, 6]",3',
    ]


def test_an_interrupted_write_leaves_the_old_file_and_nothing_else():
    io.write_table(np.ones(1, [("a", int)]), "a.csv")
    with pytest.raises(KeyboardInterrupt), io.replacing("a.csv") as temporary:
        temporary.write_text("half")
        raise KeyboardInterrupt
    with pytest.raises(ValueError, match=r"does not fit in \.fits"):
        io.write_table({"name": ["é"]}, "a.fits")
    with pytest.raises(ValueError, match="in a folder that exists"):
        io.write_table({"a": [1]}, "nowhere/a.csv")
    assert os.listdir() == ["a.csv"]
    assert Path("a.csv").read_text() == "a\n1\n"


def test_a_fitted_detector_survives_a_model_file():
    X, y, _ = zip(*(make_signal(random_state=seed) for seed in range(4)), strict=True)
    detector = TemplateDetector(5, tolerance=5).fit(X, y)
    io.save_model(detector, "model.skops")
    assert_allclose(io.load_model("model.skops").predict(X)[0], y[0], atol=2)


def test_a_model_with_foreign_code_or_a_pickle_is_not_loaded():
    io.save_model(FunctionTransformer(os.path.basename), "model.skops")
    with pytest.raises(ValueError, match=r"does not write.*basename"):
        io.load_model("model.skops")
    trusted = [f"{os.path.__name__}.basename"]
    assert io.load_model("model.skops", trusted=trusted).func is os.path.basename
    Path("model.pkl").write_bytes(pickle.dumps(TemplateDetector()))
    with pytest.raises(ValueError, match="pickles are never read"):
        io.load_model("model.pkl")
