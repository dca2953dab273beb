"""``skshape moving``."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from test_cli import column, skshape  # noqa: F401
from test_moving import FRAMES, TIMES, TRACKS

from helpers import needs_jit

# ruff: noqa: F811

pytestmark = needs_jit
BY_ROW = TRACKS[TRACKS[:, 0].argsort()]


def test_fits_frames_give_tracks_on_the_sky(skshape):
    fits, time = (
        pytest.importorskip(f"astropy.{name}") for name in ("io.fits", "time")
    )
    wcs = {"CTYPE1": "RA---TAN", "CTYPE2": "DEC--TAN", "CRVAL1": 0.0, "CRVAL2": 60.0}
    wcs |= {"CRPIX1": 100, "CRPIX2": 100, "CDELT1": -2 / 3600, "CDELT2": 2 / 3600}
    for k, (frame, hours) in enumerate(zip(FRAMES, TIMES, strict=True)):
        date = time.Time(60000 + hours / 24, format="mjd").isot
        fits.writeto(f"{k:02}.fits", frame, fits.Header(wcs | {"DATE-OBS": date}))
    names = " ".join(f"{k:02}.fits" for k in [*range(6, 12), *range(6)])
    out = skshape(f"moving {names} --max-speed 4 --stamps coadds.npy --plot a.png")
    order = np.argsort(column(out, "position_0"))
    assert_allclose(np.take(column(out, "position_1"), order), BY_ROW[:, 1], atol=0.7)
    assert_allclose(np.take(column(out, "dec_rate"), order), 2 * BY_ROW[:, 2], atol=0.3)
    assert_allclose(np.take(column(out, "ra_rate"), order), -2 * BY_ROW[:, 3], atol=0.3)
    assert_allclose(column(out, "mjd"), 60000 + (TIMES[0] + TIMES[-1]) / 48)
    assert np.load("coadds.npy").shape == (5, 21, 21)


def test_a_stack_takes_a_list_of_times(skshape):
    np.save("stack.npy", FRAMES)
    np.savetxt("times.txt", TIMES)
    out = skshape("moving stack.npy --times times.txt --sigma 1.5 --max-speed 4")
    assert_allclose(np.sort(column(out, "position_0")), BY_ROW[:, 0], atol=0.7)
