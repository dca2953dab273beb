"""Files as instruments and archives write them: what they hold, and where it is."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skshape import detect, io
from skshape.cli import main
from skshape.datasets import make_five_peaks, make_image, make_stamps

fits = pytest.importorskip("astropy.io.fits")
Table = pytest.importorskip("astropy.table").Table
Time = pytest.importorskip("astropy.time").Time
tifffile = pytest.importorskip("tifffile")
h5py = pytest.importorskip("h5py")
imagecodecs = pytest.importorskip("imagecodecs")
pandas = pytest.importorskip("pandas")

SIGNAL, AXIS = make_five_peaks()[0].round(3), 400 + np.arange(1000) / 2
FIELDS = [make_image((40, 50), 4, random_state=seed)[0] for seed in range(3)]
MOVIE = (1000 + 20 * np.array(FIELDS)).astype("u2")
IMAGE, CURVE = MOVIE[0], Table({"TIME": AXIS, "FLUX": SIGNAL}, units=["d", "mJy"])
DAYS = np.datetime64("2024-01-01") + np.arange(1000)
STAMPS = make_stamps(4, random_state=0)[0]


def save_fits(path, *hdus):
    fits.HDUList([fits.PrimaryHDU(), *hdus]).writeto(path)


def save_tess(path):
    table = CURVE.copy()
    table.add_columns([np.arange(1000), SIGNAL[::-1]], names=["CADENCENO", "FLUX_ERR"])
    aperture = fits.ImageHDU(np.ones((11, 11), "i4"), name="APERTURE")
    save_fits(path, fits.BinTableHDU(table, name="LIGHTCURVE"), aperture)


def save_two_tables(path):
    times = Table({"START": [0.0, 5], "STOP": [4.0, 9]})
    save_fits(path, fits.BinTableHDU(times, name="GTI"), fits.BinTableHDU(CURVE))


def save_chips(path):
    save_fits(path, *(fits.ImageHDU(MOVIE[i], name="SCI", ver=2 - i) for i in (1, 0)))


def save_ascii(path):
    columns = [fits.Column(k, "F12.3", array=c.value) for k, c in CURVE.columns.items()]
    save_fits(path, fits.TableHDU.from_columns(columns))


def save_hdf5(path, **datasets):
    with h5py.File(path, "w") as file:
        for name, data in datasets.items():
            packing = "gzip" if name == "y" else None
            file.create_dataset(f"entry/{name}", data=data, compression=packing)


def save_png(path):
    with open(path, "wb") as file:
        file.write(imagecodecs.png_encode(np.stack([*MOVIE], axis=-1)))


def search(name, *options):
    assert main(["detect", name, "-o", "out.ecsv", *options]) == 0
    return Table.read("out.ecsv")


def assert_same_table(found, data, sigma):
    expected = detect(data, sigma)
    assert len(expected) > 0
    for name in expected.dtype.names:
        assert_allclose(found[name], expected[name], rtol=1e-9)


SIGNALS = {
    "tess.fits": (save_tess, "FLUX"),
    "two.fits": (save_two_tables, "2"),
    "ascii.fits": (save_ascii, None),
    "row.fits": (Table({"wave": [AXIS], "flux": [SIGNAL], "z": [0.1]}).write, None),
    "mjd.ecsv": (Table({"y": SIGNAL, "t": Time(AXIS, format="mjd")}).write, None),
    "plain.h5": (lambda path: save_hdf5(path, y=SIGNAL, z=AXIS), None),
    "two.npz": (lambda path: np.savez(path, y=SIGNAL, x=AXIS), None),
    "fields.npy": (lambda path: np.save(path, CURVE.as_array()), None),
    "a.xlsx": (CURVE.to_pandas().to_excel, None),
    "a.tsv.gz": (lambda path: CURVE.to_pandas().to_csv(path, sep="\t"), None),
    "header.fits": (
        lambda path: fits.writeto(
            path, SIGNAL, fits.Header({"CRVAL1": 400, "CDELT1": 0.5, "CRPIX1": 1})
        ),
        None,
    ),
}
IMAGES = {
    "chips.fits": (save_chips, "sci,2", IMAGE),
    "big.fits": (lambda p: fits.writeto(p, IMAGE.astype("u8")), None, IMAGE),
    "a.fit.gz": (lambda p: fits.writeto(p, IMAGE), None, IMAGE),
    "a.btf": (lambda p: tifffile.imwrite(p, IMAGE, bigtiff=True), None, IMAGE),
    "a.hdf5": (lambda p: save_hdf5(p, a=IMAGE, b=MOVIE[1]), "b", MOVIE[1]),
    "a.png": (save_png, "blue", MOVIE[2]),
    "a.txt": (lambda p: np.savetxt(p, IMAGE, "%d"), "all", IMAGE),
}


@pytest.mark.parametrize("name", SIGNALS)
def test_a_signal_gives_the_table_of_its_array_on_its_coordinate(name):
    save, key = SIGNALS[name]
    save(name)
    found = search(name, "--sigma=12", *[f"--key={key}"] * bool(key))
    assert_same_table(found, SIGNAL, 12)
    assert_allclose(found["coordinate"], 400 + found["position_0"] / 2)


@pytest.mark.parametrize("name", IMAGES)
def test_an_image_gives_the_table_of_its_array(name):
    save, key, image = IMAGES[name]
    save(name)
    found = search(name, "--sigma=1.5", *[f"--key={key}"] * bool(key))
    assert_same_table(found, image, 1.5)


@pytest.mark.parametrize(
    ("save", "key", "listed"),
    [
        (save_tess, None, r"'LIGHTCURVE/FLUX' \(1000,\).*'APERTURE' \(11, 11\)"),
        (save_tess, "1", r"'LIGHTCURVE/FLUX' \(1000,\), .*'LIGHTCURVE/FLUX_ERR'"),
        (save_two_tables, None, "'GTI/START'.*'2/FLUX'"),
        (save_chips, "SCI", "'SCI,1'.*'SCI,2'"),
    ],
)
def test_whatever_could_be_meant_is_listed(save, key, listed):
    save("a.fits")
    with pytest.raises(ValueError, match=f"several candidates: .*{listed}"):
        io.read_data("a.fits", key)


def test_a_record_has_its_names_units_and_further_columns():
    save_tess("a.fits")
    record = io.read_record("a.fits", "flux", others=["flux_err"])
    assert (record.name, record.unit) == ("FLUX", "mJy")
    assert (record.coordinate_name, record.coordinate_unit) == ("TIME", "d")
    assert_array_equal(record.others["flux_err"], SIGNAL[::-1])
    with pytest.raises(ValueError, match=r"'APERTURE' has shape \(11, 11\)"):
        io.read_record("a.fits", "flux", others=["aperture"])


@pytest.mark.parametrize("suffix", ["ecsv", "fits", "parquet", "hdf5"])
@pytest.mark.parametrize("unit", ["mV", "counts", "a.u.", "µV"])
def test_formats_that_can_hold_units_get_them(suffix, unit):
    pandas.DataFrame({"t (s)": AXIS, f"y ({unit})": SIGNAL}).to_csv("a.csv")
    assert main(["detect", "a.csv", "--sigma=12", "-o", f"out.{suffix}"]) == 0
    table = Table.read(f"out.{suffix}")
    assert str(table["amplitude"].unit) == unit.replace("µ", "u")
    assert (table["coordinate"].unit, table["snr"].unit) == ("s", None)


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("a.ecsv", Table({"t": Time(DAYS.astype(str)), "y": SIGNAL}).write),
        (
            "a.hdf5",
            lambda p: Table({"t": DAYS.astype("S10"), "y": SIGNAL}).write(p, path="t"),
        ),
        ("a.parquet", pandas.DataFrame({"t": DAYS, "y": SIGNAL}).to_parquet),
        ("a.csv", pandas.DataFrame({"t": DAYS, "y": SIGNAL}).to_csv),
    ],
)
def test_dates_are_answered_with_dates(name, save):
    save(name)
    found = search(name, "--sigma=12")
    days = (np.array(found["coordinate"], "M8[us]") - DAYS[0]) / np.timedelta64(1, "D")
    assert_allclose(days, detect(SIGNAL, 12)["position_0"])


def test_a_time_column_in_fits_is_the_coordinate():
    Table({"t": Time(AXIS + 6e4, format="mjd"), "y": SIGNAL}).write("a.fits")
    assert_allclose(
        io.read_data("a.fits")[1], AXIS + 6e4 + 2400000.5, atol=1e-6, rtol=0
    )


def test_each_row_of_spectra_is_searched_on_its_own_coordinate():
    waves, fluxes = [AXIS, 2 * AXIS], [SIGNAL, SIGNAL[::-1]]
    Table({"id": [7, 8], "wave": waves, "flux": fluxes}).write("a.fits")
    found = search("a.fits", "--sigma=12", "--plot=a.png")
    for i in (0, 1):
        rows = found[found["frame"] == i]
        assert_same_table(rows, fluxes[i], 12)
        assert_allclose(rows["coordinate"], (i + 1) * (400 + rows["position_0"] / 2))


@pytest.mark.parametrize(
    ("types", "centre"),
    [
        (("RA---TAN", "DEC--TAN"), (0, 0)),
        (("GLON-TAN", "GLAT-TAN"), (266.405, -28.936)),
    ],
)
def test_a_celestial_wcs_gives_ra_and_dec(types, centre):
    first = detect(IMAGE, 1.5)[0]
    header = fits.Header({"CTYPE1": types[0], "CTYPE2": types[1], "CDELT1": -0.01})
    header.update(CDELT2=0.01, CRPIX1=first["position_1"] + 1)
    header.update(CRPIX2=first["position_0"] + 1)
    fits.writeto("a.fits", IMAGE[None], header)
    found = search("a.fits", "--sigma=1.5")
    assert found["ra"].unit == found["dec"].unit == "deg"
    offsets = (
        (found["ra"][0] - centre[0] + 180) % 360 - 180,
        found["dec"][0] - centre[1],
    )
    assert_allclose(offsets, 0, atol=1e-3)
    if centre == (0, 0):
        rise = 0.01 * (found["position_0"] - first["position_0"])
        assert_allclose(found["dec"], rise, atol=1e-4)


OME = {
    "PhysicalSizeX": 0.1,
    "PhysicalSizeY": 0.2,
    "PhysicalSizeZ": 2,
    "TimeIncrement": 2,
}
IMAGEJ = {"unit": "micron", "spacing": 2, "finterval": 2}


def save_tiff(flavour, data, axes):
    metadata = {"axes": axes} | (OME if flavour == "ome" else IMAGEJ)
    options = {flavour: True, "photometric": "minisblack", "resolution": (10, 5)}
    tifffile.imwrite("a.tif", data, metadata=metadata, **options)


@pytest.mark.parametrize("flavour", ["ome", "imagej"])
def test_a_time_lapse_is_frames_and_its_channel_is_chosen(flavour):
    save_tiff(flavour, np.stack([MOVIE[::-1], MOVIE], axis=1), "TCYX")
    with pytest.raises(ValueError, match=r"'0' \(3, 40, 50\), '1' \(3, 40, 50\)"):
        io.read_data("a.tif")
    found = search("a.tif", "--sigma=1.5", "--key=1")
    for i, frame in enumerate(MOVIE):
        assert_same_table(found[found["frame"] == i], frame, 1.5)
    assert_allclose(found["time_s"], 2 * found["frame"])
    assert_allclose(found["y_um"], 0.2 * found["position_0"])
    assert_allclose(found["x_um"], 0.1 * found["position_1"])
    assert found["x_um"].unit == "um"


@pytest.mark.parametrize("flavour", ["ome", "imagej"])
def test_z_is_a_volume(flavour):
    save_tiff(flavour, MOVIE, "ZYX")
    record = io.read_record("a.tif")
    assert not record.has_frames
    located = {k: v[0][0] for k, v in record.locate([[1, 10, 30]]).items()}
    assert located == pytest.approx({"z_um": 2, "y_um": 2, "x_um": 3})


def test_a_printers_resolution_is_no_pixel_size():
    for unit, expected in [("INCH", []), ("CENTIMETER", ["y_cm", "x_cm"])]:
        tifffile.imwrite("a.tif", IMAGE, resolution=(72, 72), resolutionunit=unit)
        assert list(io.read_record("a.tif").locate([[1, 1]])) == expected


def save_kbmod(order=(0, 1, 2, 3)):
    """Results whose stamps stand beside them, as `Results.write_column` saves those."""
    header = fits.Header({"NUMRES": 4, "ISIMG": True, "COLNAME": "coadd_sum"})
    hdus = [fits.PrimaryHDU(header=header)]
    for i, stamp in enumerate(STAMPS):
        hdus.append(fits.CompImageHDU(stamp, name=f"IMG_{i}", quantize_level=-0.01))
        hdus[-1].header["uuid"] = f"id{i}"
    fits.HDUList(hdus).writeto("run_coadd_sum.fits")
    ids = [f"id{i}" for i in order]
    Table({"likelihood": np.ones(len(ids)), "uuid": ids}).write("run.parquet")


def test_kbmods_stamp_files_are_read_alone_or_for_the_rows_of_their_results():
    save_kbmod(order=[3, 1])
    assert_allclose(io.read_stamps("run_coadd_sum.fits").X, STAMPS, atol=0.01)
    for key in (None, "coadd_sum", "stamp"):
        X, table, _ = io.read_stamps("run.parquet", key)
        assert_allclose(X, STAMPS[[3, 1]], atol=0.01)
        assert table.colnames == ["likelihood", "uuid"]


def test_stamps_of_another_run_are_refused_and_never_overwritten(capsys):
    save_kbmod(order=[0, 9])
    with pytest.raises(ValueError, match="1 stamps for these 2 rows"):
        io.read_stamps("run.parquet")
    assert main(["vet", "m", "run.parquet", "-o", "run_coadd_sum.fits"]) == 1
    assert "is an input" in capsys.readouterr().err


@pytest.mark.parametrize("name", ["stamp", "coadd_sum"])
def test_of_several_coadds_the_default_is_kbmods_own(name):
    Table({"coadd_mean": -STAMPS, name: STAMPS}).write("a.ecsv")
    assert_array_equal(io.read_stamps("a.ecsv").X, STAMPS)
    assert_array_equal(io.read_stamps("a.ecsv", prefer=["stamp"]).X, STAMPS)
    assert_array_equal(io.read_stamps("a.ecsv", "coadd_mean").X, -STAMPS)
