"""Files as their own programs write them, which are easily read wrongly in silence."""

import os
import re
import signal
import stat
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from test_cli import column, skshape  # noqa: F401

from skshape import KLDivergenceTransformer, _base, detect, io
from skshape.cli import _results, main
from skshape.datasets import make_image, make_stamps
from skshape.io._noise import _kind_by_name

from helpers import run_python

# ruff: noqa: F811

fits = pytest.importorskip("astropy.io.fits")
nddata = pytest.importorskip("astropy.nddata")
Table = pytest.importorskip("astropy.table").Table
tifffile = pytest.importorskip("tifffile")

IMAGE = 20 * make_image((80, 90), 6, amplitude=(10, 20), random_state=0)[0]
NOISE = np.full(IMAGE.shape, 20.0)
FOUND = detect(IMAGE, 1.5, noise=NOISE)
COVER = np.zeros(IMAGE.shape, bool)  # hides the first star
COVER[tuple(slice(max(int(p) - 7, 0), int(p) + 8) for p in FOUND[0].tolist()[:2])] = (
    True
)
COVERED = detect(np.ma.array(IMAGE, mask=COVER), 1.5, noise=NOISE)


def snr(skshape, options):
    return column(skshape(f"detect {options} --sigma 1.5"), "snr")


@pytest.mark.parametrize(
    ("kind", "power"),
    [("StdDevUncertainty", 1), ("VarianceUncertainty", 2), ("InverseVariance", -2)],
)
def test_ccddata_is_read_as_its_header_says_and_without_its_mask(skshape, kind, power):
    uncertainty = getattr(nddata, kind)(NOISE**power)
    nddata.CCDData(IMAGE, uncertainty, COVER, unit="adu").write("a.fits")
    assert len(COVERED) == len(FOUND) - 1
    assert_allclose(snr(skshape, "a.fits --noise UNCERT"), COVERED["snr"], 1e-5)


@pytest.mark.parametrize(
    ("name", "power"),
    [("B_IVAR", -2), ("FLUX_VAR", 2), ("WHT", -2), ("ERR", 1), ("VAR_POISSON", 2)],
)
def test_a_map_of_the_noise_is_what_its_name_says(skshape, name, power):
    fits.HDUList(
        [fits.PrimaryHDU(IMAGE), fits.ImageHDU(NOISE**power, name=name)]
    ).writeto("a.fits")
    assert_allclose(snr(skshape, f"a.fits --noise {name}"), FOUND["snr"], 1e-5)


@pytest.mark.parametrize(
    ("names", "kind"),
    [
        (["stat_err", "error (wt%)", "e_flux", "fluxErr", "u", "2"], "deviation"),
        (["sigma^2", "sigma²", "STAT", "fluxVar", "VAR,2"], "variance"),
        (["1/sigma^2", "1/var", "inv_var", "InverseVariance"], "inverse-variance"),
        (["inv_sigma", "weight_err", "fluxvar"], None),
    ],
)
def test_the_name_of_a_column_of_noise_is_read_whole(names, kind):
    assert [_kind_by_name(name, is_table=True) for name in names] == [kind] * len(names)


def test_points_of_other_frames_or_files_are_refused_and_one_line_may_be_a_point():
    Path("p.csv").write_text("x,y,frame\n30,10,0\n5,12,2\n")
    with pytest.raises(ValueError, match="several frames"):
        io.read_points("p.csv", IMAGE)
    Path("p.csv").write_text("X,Y,Slice,Frame\r30,10,3,1\r5,12,3,2\r")
    assert [len(y) for y in io.read_points("p.csv", [IMAGE] * 3).y] == [1, 1, 0]
    Path("a.npy").touch()
    Path("p.csv").write_text("file,x,y\na.npy,30,10\n")
    with pytest.raises(ValueError, match="does not single out"):
        io.read_points("p.csv", IMAGE, file="day2/a.npy")
    np.savetxt("p.txt", [50])
    assert io.read_points("p.txt", IMAGE[0]).y[0].tolist() == [[50]]


def test_a_weight_of_zero_in_a_file_of_its_own_leaves_the_sample_out(skshape):
    fits.writeto("a.fits", IMAGE)
    for name in ("a.weight.fits", "map.fits"):
        fits.writeto(name, np.where(COVER, 0, NOISE**-2))
    for options in ("a.weight.fits", "map.fits --noise-is inverse-variance"):
        assert_allclose(snr(skshape, f"a.fits --noise {options}"), COVERED["snr"], 0.02)
    skshape("detect a.fits --noise map.fits", error="does not say.*--noise-is")
    skshape("detect a.fits --noise a.weight.fits -o a.weight.fits", error="is an input")


@pytest.mark.parametrize("mask", ["DQ", "bad.npy"])
def test_a_mask_is_an_extension_or_a_file_and_the_reading_is_told(capsys, mask):
    flags = fits.ImageHDU(4 * COVER.astype("i2"), name="DQ")
    fits.HDUList([fits.PrimaryHDU(), fits.ImageHDU(IMAGE, name="SCI"), flags]).writeto(
        "a.fits"
    )
    np.save("bad.npy", COVER)
    line = f"detect a.fits --key SCI --sigma 1.5 --noise 20.0 --mask {mask}"
    assert main(line.split()) == 0
    out, err = capsys.readouterr()
    assert_allclose(column(out, "snr"), COVERED["snr"], 1e-5)
    assert err == (
        "skshape: read a.fits: image 80 x 90; data 'SCI'; noise 20.0; "
        f"{COVER.sum()} samples left out\n"
    )


def test_a_distortion_in_lookup_tables_is_applied():
    wcs = pytest.importorskip("astropy.wcs")
    world = wcs.WCS(naxis=2)
    world.wcs.ctype, world.wcs.cdelt = ["RA---TAN", "DEC--TAN"], [-1e-3, 1e-3]
    shifts = np.full((5, 5), 3, "f4")
    world.cpdis1 = world.cpdis2 = wcs.DistortionLookupTable(
        shifts, (1, 1), (1, 1), (20, 20)
    )
    hdus = world.to_fits()
    hdus[0].data = IMAGE
    hdus.writeto("a.fits.gz")
    located = io.read_record("a.fits.gz").locate([[30, 10]])
    found = [located[name][0][0] for name in ("ra", "dec")]
    assert_allclose(found, world.all_pix2world([[10, 30]], 0)[0], 1e-9)


@pytest.mark.parametrize("name", ["a.fits", "a.fits.bz2"])
@pytest.mark.parametrize(
    ("shape", "axis", "cards", "expected"),
    [
        ((3,), 1, {"CTYPE1": "VELO-LSR"}, [2, 3, 4]),
        ((3,), 1, {"CTYPE1": "WAVE-LOG", "DC-FLAG": 1}, [1e2, 1e3, 1e4]),
        ((3,), 1, {"DC-FLAG": 1}, [1e2, 1e3, 1e4]),
        ((3, 1, 1), 3, {"CTYPE3": "FREQ", "CRVAL1": 9, "CDELT1": 9}, [2, 3, 4]),
    ],
)
def test_a_spectrum_has_its_coordinate(name, shape, axis, cards, expected):
    cards = cards | {f"CRVAL{axis}": 2, f"CDELT{axis}": 1, f"CRPIX{axis}": 1}
    fits.writeto(name, np.ones(shape), fits.Header(cards))
    assert_allclose(io.read_data(name)[1], expected)


def test_an_ome_tiff_in_several_files_is_read_whole_or_not_at_all():
    planes = np.arange(1, 25, dtype="u2").reshape(2, 3, 4)
    data = "".join(
        f'<TiffData FirstC="{c}" IFD="0" PlaneCount="1"><UUID FileName="{c}.ome.tif">'
        f"urn:uuid:{c}</UUID></TiffData>"
        for c in (0, 1)
    )
    for c, plane in enumerate(planes):
        xml = (
            '<?xml version="1.0"?><OME xmlns="http://www.openmicroscopy.org/Schemas/'
            f'OME/2016-06" UUID="urn:uuid:{c}"><Image ID="Image:0"><Pixels '
            'DimensionOrder="XYCZT" Type="uint16" SizeX="4" SizeY="3" SizeC="2" '
            f'SizeZ="1" SizeT="1">{data}</Pixels></Image></OME>'
        )
        tifffile.imwrite(f"{c}.ome.tif", plane, description=xml, metadata=None)
    for name in ("0.ome.tif", "1.ome.tif"):
        assert_array_equal([io.read_array(name, key) for key in "01"], planes)
    os.remove("1.ome.tif")
    with pytest.raises(ValueError, match="1 of its 2 planes are missing"):
        io.read_array("0.ome.tif", "1")


def test_nested_parquet_columns_are_passed_over():
    arrow = pytest.importorskip("pyarrow")
    columns = {"time": [1.0, 2, 3], "flux": [5.0, 9, 2]}
    nested = {"candidate": [{"ra": 1.0}] * 3, "history": [[{"jd": 2}]] * 3}
    pytest.importorskip("pyarrow.parquet").write_table(
        arrow.table(nested | columns), "a.parquet"
    )
    assert_array_equal(io.read_data("a.parquet"), [columns["flux"], columns["time"]])


def points(text, shape=(128, 100), axes="YX", key=None, **options):
    """Those of a table, in a TIFF that is saved with these options."""
    if metadata := options.pop("imagej", None):
        options |= {"imagej": True, "metadata": {"axes": axes} | metadata}
    tifffile.imwrite("a.tif", np.zeros(shape, "u2"), **options)
    Path("p.csv").write_text(text)
    y = io.read_points("p.csv", io.read_record("a.tif", key)).y
    return [(k, *point) for k, each in enumerate(y) for point in each.tolist()]


MICRONS = {"imagej": {"unit": "um"}, "resolution": (1 / 0.107, 1 / 0.107)}


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (" ,Area,X,Y\n1,0,63,68\n", {}),
        (" ,Area,X,Y\n1,0,63,68\n", {"resolution": (72, 72), "resolutionunit": 2}),
        (
            " ,Area,X,Y\n1,0,0.210,0.227\n",
            {"resolution": (300, 300), "resolutionunit": 2},
        ),
        ("X,Y\n63,68\n", {"resolution": (300, 300), "resolutionunit": 2}),
        (" ,Area,X,Y\n1,0,6.741,7.276\n", MICRONS),
        (" ,Area,X,Y\n1,0,31.5,34\n", {"resolution": (2e4, 2e4), "resolutionunit": 3}),
        (
            " ,X,Y\n1,6.741,6.313\n",
            MICRONS | {"imagej": {"unit": "um", "inverty": True}},
        ),
        (" ,X,Y\n1,5.671,7.276\n", MICRONS | {"imagej": {"unit": "um", "xorigin": 10}}),
        ("x_calibrated,y_calibrated\n6.741,7.276\n", MICRONS),
        (" ,Area,X,Y,XM,YM\n1,14,63.5,68.5,63.52,68.49\n", {}),
        (" ,Area,X,Y\n1,0.16,6.794,7.330\n", MICRONS),
    ],
)
def test_imagej_counts_in_the_calibration_of_the_tiff(text, options):
    assert_allclose(points(text, **dict(options)), [(0, 68, 63)], atol=0.15)


@pytest.mark.parametrize(
    ("text", "pixel", "cause"),
    [
        (" ,X,Y\n1,0.010,0.011\n", 0.00016, "too coarse"),
        ("X,Y\n20,30\n", 2, "may count"),
    ],
)
def test_points_that_leave_doubt_are_refused(text, pixel, cause):
    with pytest.raises(ValueError, match=cause):
        points(text, imagej={"unit": "mm"}, resolution=(1 / pixel, 1 / pixel))


@pytest.mark.parametrize(
    "text",
    [
        " ,X,Y,Ch,Frame\n1,6.741,7.276,1,1\n2,5.136,7.490,1,4\n",
        "Type,Slice,X,Y,Value,C-pos,Z-pos,T-pos\n1,1,63,68,9,1,1,1\n1,7,48,70,9,1,1,4\n",
        "index,axis-0,axis-1,axis-2,axis-3\n0,0.0,0.0,68,63\n1,3.0,0.0,70,48\n",
    ],
)
def test_points_keep_their_frame_in_a_stack_with_channels(text):
    found = points(text, (5, 2, 128, 100), "TCYX", "0", **MICRONS)
    assert_allclose(found, [(0, 68, 63), (3, 70, 48)], atol=0.01)


def test_imagejs_signed_integers_have_the_values_that_it_shows():
    shown = np.array([[-724, 0], [5, 9]])
    line = {"cf": 0, "c0": -32768.0, "c1": 1.0, "vunit": "Gray Value"}
    tifffile.imwrite("a.tif", (shown + 32768).astype("u2"), imagej=True, metadata=line)
    assert_array_equal(io.read_array("a.tif"), shown)


def test_kbmods_stamp_is_not_taken_for_the_sum():
    means = np.ones((3, 21, 21))
    Table({"coadd_mean": means, "stamp": means}).write("a.ecsv")
    with pytest.raises(ValueError, match="Nothing is named 'coadd_sum'"):
        io.read_stamps("a.ecsv", "coadd_sum")
    with pytest.raises(ValueError, match="another kind of coadd"):
        io.read_stamps("a.ecsv", prefer=["coadd_sum"])


def test_kbmods_unrated_rows_are_left_out_and_its_y_is_no_label(skshape, capsys):
    X, y = make_stamps(60, random_state=0)
    labels = np.where(y, "Valid (1)", "Noise (2)").astype("U20")
    labels[:7], labels[7:10] = "Not Classified (0)", "Unknown (3)"
    table = Table({"x": y, "y": y, "stamp": X.astype("f2")})
    table.write("bare.hdf5", path="results")
    skshape("train bare.hdf5 -o m", error="Choose --labels")
    table["user_class"] = labels.astype("S")
    table.write("rated.hdf5", path="results")
    assert main(["train", "rated.hdf5", "-o", "m"]) == 0
    out, err = capsys.readouterr()
    assert f"{y[10:].sum()} real and {50 - y[10:].sum()} bogus" in out
    assert "10 stamps are unrated" in err


def test_an_output_keeps_its_mode_and_is_refused_if_read_only(skshape, monkeypatch):
    np.save("a.npy", IMAGE)
    Path("out.csv").touch(0o600)
    skshape("detect a.npy --sigma 1.5 -o out.csv")
    assert stat.S_IMODE(os.stat("out.csv").st_mode) == 0o600
    os.chmod("out.csv", 0o400)
    skshape("detect absent.npy -o out.csv", error="out.csv is read-only")
    monkeypatch.setattr(os, "access", lambda *_: False)
    skshape("detect absent.npy -o new.csv", error="folder of new.csv is not writable")


def test_a_full_disk_gives_one_line_and_leaves_nothing(tmp_path):
    pytest.importorskip("resource")
    np.save("a.npy", np.tile(IMAGE, (6, 6)))
    code = """if True:
        import resource, signal, sys
        from skshape.cli import main
        main("detect a.npy --sigma 1.5 -o first.csv".split())
        sys.stderr = sys.stdout
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (12_000, 12_000))
        print(main("detect a.npy --sigma 1.5 -o out.hdf5".split()))
    """
    text = run_python(code, tmp_path)
    assert re.search(r"\nskshape: error: out.hdf5: File too large\n1\n$", text)
    assert sorted(os.listdir()) == ["a.npy", "first.csv"]


def test_sigterm_gives_one_line_and_leaves_nothing(skshape, monkeypatch):
    def write_and_stop(table, path, units):
        with io.replacing(path) as temporary:
            temporary.write_text("half")
            signal.raise_signal(signal.SIGTERM)

    np.save("a.npy", IMAGE)
    monkeypatch.setattr(_results._outputs, "write_result", write_and_stop)
    skshape("detect a.npy --sigma 1.5 -o out.csv", error="stopped by SIGTERM")
    assert os.listdir() == ["a.npy"]


def test_a_model_of_a_newer_format_says_so_first(monkeypatch):
    with monkeypatch.context() as newer:
        newer.setattr(_base, "FORMAT_VERSION", 99)
        io.save_model(KLDivergenceTransformer(), "m")
    with pytest.raises(ValueError, match=r"^This KLDivergenceTransformer .* newer"):
        io.load_model("m")


def test_imagejs_labels_name_the_channels():
    planes = np.arange(2 * 8 * 9, dtype="u2").reshape(2, 8, 9)
    about = {"axes": "CYX", "Labels": ["DAPI", "GFP"]}
    pytest.importorskip("tifffile").imwrite(
        "a.tif", planes, imagej=True, metadata=about
    )
    assert_array_equal(io.read_record("a.tif", "GFP").data, planes[1])
