"""Files that could be misread without a word, and what each must give."""

from decimal import Decimal
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from test_cli import column, skshape  # noqa: F401

from skshape import (
    KLDivergenceTransformer,
    ShapeFeatures,
    TemplateDetector,
    io,
    templates,
)
from skshape._detection.learning.labels import as_labels, as_records
from skshape.cli import main
from skshape.datasets import make_stamps

# ruff: noqa: F811

fits, h5py, pd, tifffile = map(
    pytest.importorskip, ("astropy.io.fits", "h5py", "pandas", "tifffile")
)
NM = np.arange(400.0, 700)


def spectrum(name, nm=NM, height=30, header="nm,flux", error=None):
    flux = np.random.default_rng(0).normal(height * np.exp(-((nm - 550) ** 2) / 18))
    table = np.c_[nm, flux] if error is None else np.c_[nm, flux, error]
    np.savetxt(name, table, delimiter=",", header=header, comments="")


def test_a_table_is_measured_at_its_coordinate_on_another_grid(skshape):
    spectrum("a.csv"), spectrum("b.csv", NM - 10), spectrum("blank.csv", height=0)
    Path("p.csv").write_text("position_0,coordinate\n150,550\n")
    out = skshape("measure a.csv b.csv --points p.csv --sigma 3")
    assert column(out, "position_0") == [150, 160]
    skshape("detect a.csv blank.csv --sigma 3 -o rows.csv")
    out = skshape("measure a.csv blank.csv --points rows.csv --sigma 3")
    assert column(out, "file", str) == ["a.csv"]


def test_the_data_are_not_their_own_points(skshape):
    spectrum("a.csv")
    skshape("train a.csv --points a.csv -o m", error="the data themselves")


def test_noise_must_share_the_coordinate_and_is_converted(skshape):
    spectrum("a.csv", header="nm,flux (Jy),error (mJy)", error=0 * NM + 2000)
    out = skshape("detect a.csv --key flux --noise error --sigma 3")
    assert column(out, "amplitude_error") == pytest.approx([1.1], rel=0.4)
    np.savetxt("error.csv", np.c_[NM[::-1], 1 + NM % 2], delimiter=",")
    skshape("detect a.csv --key flux --noise error.csv", error="another coordinate")


def test_masked_samples_may_have_errors_of_zero(skshape):
    spectrum("a.csv", header="nm,flux,error,bad", error=np.c_[NM > 409, NM <= 409])
    out = skshape("detect a.csv --key flux --noise error --mask bad --sigma 3")
    assert_allclose(column(out, "coordinate"), [550], atol=0.5)


@pytest.mark.parametrize(
    "line", ["measure a.csv --points p.csv", "review a.csv", "features a.csv b.csv"]
)
def test_a_command_says_how_it_read_its_data(capsys, line):
    spectrum("a.csv"), spectrum("b.csv"), Path("p.csv").write_text("nm\n550\n")
    assert main([*line.split(), "--sigma=3"]) == 0
    assert "read a.csv: signal 300; data 'flux'" in capsys.readouterr().err


def test_quoted_numbers_of_a_wcs_are_numbers():
    header = {"CTYPE1": "RA---TAN", "CTYPE2": "DEC--TAN", "CRPIX1": 1, "CRPIX2": "1"}
    header |= {"CRVAL1": "124.61", "CRVAL2": "-5.5", "CDELT1": -1e-3, "CDELT2": 1e-3}
    fits.writeto("a.fits", np.zeros((9, 9)), fits.Header(header))
    located = io.read_record("a.fits").locate([[0, 0]])
    assert_allclose([located["ra"][0], located["dec"][0]], [[124.61], [-5.5]])


@pytest.mark.parametrize("more", [{}, {"CD1_1": 7.0}, {"CDELT1": 3.0}])
def test_a_spectral_axis_is_that_of_astropy(more):
    header = fits.Header({"CRVAL1": 4000.0, "CRPIX1": 2.0, "PC1_1": 2.0} | more)
    fits.writeto("a.fits", np.ones((3, 20)), header)
    wcs = pytest.importorskip("astropy.wcs").WCS(header, naxis=1, fix=False)
    found = io.read_record("a.fits", in_rows=True).coordinate
    assert_allclose(found, wcs.pixel_to_world_values(np.arange(20)))


def test_a_mask_is_applied_beside_a_further_image():
    mask, image = np.eye(5, dtype=np.uint8), np.ones((5, 5))
    more = fits.ImageHDU(mask, name="MASK"), fits.ImageHDU(image, name="SKY")
    fits.HDUList([fits.PrimaryHDU(image), *more]).writeto("a.fits")
    assert_array_equal(io.read_record("a.fits").data.mask, mask)


def test_a_tiff_has_the_scale_that_imagej_shows():
    text = "ImageJ=1.53\nimages=5\nslices=5\nunit=um\nspacing=-2.0\n"
    options = {"resolution": (2e4, 2e4), "resolutionunit": 3, "metadata": None}
    tifffile.imwrite("a.tif", np.zeros((5, 8, 8), "u2"), description=text, **options)
    located = io.read_record("a.tif").locate([[1, 4, 6]])
    assert [located[f"{axis}_um"][0][0] for axis in "zyx"] == pytest.approx([2, 2, 3])


def test_a_clicked_centre_of_mass_shifts_nothing():
    options = {"imagej": True, "resolution": (4, 4), "metadata": {"unit": "um"}}
    tifffile.imwrite("a.tif", np.zeros((99, 99), "u2"), **options)
    Path("p.csv").write_text(" ,X,Y,XM,YM\n1,15.750,17.000,63,68\n")
    assert_allclose(io.read_points("p.csv", io.read_record("a.tif")).y, [[[68, 63]]])


def test_hdf5_follows_its_links_and_names_a_missing_file():
    with h5py.File("source.h5", "w") as file:
        file["x"] = np.arange(1.0, 6)
    layout = h5py.VirtualLayout((5,), float)
    layout[:] = h5py.VirtualSource("source.h5", "x", (5,))
    with h5py.File("a.h5", "w") as file:
        file.create_virtual_dataset("virtual", layout)
        file["linked"] = h5py.ExternalLink("source.h5", "x")
    for key in ("virtual", "linked"):
        assert_array_equal(io.read_array("a.h5", key), np.arange(1, 6))
    Path("source.h5").unlink()
    for key in ("virtual", "linked"):
        with pytest.raises(ValueError, match=r"source\.h5, which is missing"):
            io.read_array("a.h5", key)


def test_a_nexus_signal_is_the_default_and_is_unpacked():
    with h5py.File("a.nxs", "w") as file:
        group = file.create_group("entry/data")
        group.attrs.update(signal="counts", axes="angle")
        group["counts"], group["angle"] = [2, -1, 8, 4], [10.0, 11, 12, 13]
        group["counts"].attrs.update(_FillValue=-1, scale_factor=0.5, add_offset=1)
        file["size"] = [1, 2, 3]
        file["size"].attrs["units"] = np.bytes_("µm".encode())
    data, coordinate = io.read_data("a.nxs")
    assert (data.tolist(), coordinate.tolist()) == ([2, None, 5, 3], [10, 11, 12, 13])
    assert io.read_record("a.nxs", "size").unit == "µm"


@pytest.mark.parametrize("index", [None, "time"])
def test_parquet_from_pandas_needs_no_option(index):
    pytest.importorskip("pyarrow")
    flux = [Decimal(text) for text in ("5.5", "9.5", "2.5", "1.5", "7.5")]
    table = pd.DataFrame({"time": [1.0, 2, 3, 4, 6], "flux": flux})
    table = table.assign(band=pd.Categorical([*"rgrrg"])).iloc[[0, 1, 3, 4]]
    (table.set_index(index) if index else table).to_parquet("a.parquet")
    assert_allclose(io.read_data("a.parquet"), [[5.5, 9.5, 1.5, 7.5], [1, 2, 4, 6]])


@pytest.mark.parametrize("header", ['"time\n(s)","flux\n(a.u.)"', ",220.0"])
@pytest.mark.parametrize("length", [20, 30_000])
def test_a_header_costs_no_row_and_adds_none(header, length):
    rows = [f"{k / 2},{k % 7}.5" for k in range(length)]
    Path("a.csv").write_text("\n".join([header, *rows]))
    assert_array_equal(io.read_data("a.csv")[0], np.arange(length) % 7 + 0.5)


def test_a_column_of_durations_has_one_format():
    Path("a.csv").write_text("t,y\n0:58.5,1\n0:59,5\n0:59.5,2\n1:00,3\n")
    seconds = io.read_data("a.csv")[1] / np.timedelta64(1, "s")
    assert seconds.tolist() == [58.5, 59, 59.5, 60]


def test_a_label_of_zero_rejects_its_point():
    Path("p.csv").write_text("x,y,label\n3,4,1\n5,6,0\n")
    assert_array_equal(
        io.read_points("p.csv", np.zeros((9, 9))), [[[[4, 3]]], [[[6, 5]]]]
    )


def test_a_rejected_wing_does_not_judge_its_source():
    records = as_records([np.zeros((30, 30))], None, None)
    (labels,) = as_labels(records, [[]], None, 3, [[[10, 12.5], [20, 20.5]]])
    assert labels.judge(np.array([[10.0, 10], [20, 20]]))[1].tolist() == [False, True]


def test_a_dithered_patch_is_still_flat():
    X = 40 * make_stamps(20, random_state=0)[0]
    X[:, :5] = 0
    bank = ShapeFeatures().fit(X)
    names = [name.endswith("flat") for name in bank.get_feature_names_out()]
    dithered = X + np.random.default_rng(0).uniform(-0.3, 0.3, X.shape)
    assert_allclose(
        bank.transform(dithered)[:, names], bank.transform(X)[:, names], 0.1
    )


def test_a_model_file_holds_our_templates_and_refuses_other_code():
    pytest.importorskip("skops")
    for template in (templates.gaussian, partial(templates.pulse, decay=6)):
        io.save_model(TemplateDetector(template=template), "m.skops")
        assert_array_equal(io.load_model("m.skops").template(21, 2), template(21, 2))
    with pytest.raises(ValueError, match="as an array"):
        io.save_model(KLDivergenceTransformer(template=lambda *_: 1), "other.skops")
    assert not Path("other.skops").exists()
