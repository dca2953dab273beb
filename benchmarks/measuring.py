"""How well `detect` and `measure` measure, beside `curve_fit`, photutils and sep."""

from functools import reduce

import numpy as np
import sep
from astropy.io import fits
from astropy.table import Table
from photutils.psf import CircularGaussianSigmaPRF, PSFPhotometry
from scipy.optimize import curve_fit
from scipy.signal import lfilter
from scipy.stats import exponnorm, median_abs_deviation

from skshape import detect, measure
from skshape.metrics import match_positions

from common import DATA, publish, race, real_data, run_parts, table, timed
from scenes import lorentz, paint, scattered

# The shape, the peaks' sigma, the step between them, and correlated noise's AR(1).
FIELDS = {"signal": ((30_000,), 4, 150, 0.8), "image": ((420, 420), 1.5, 30, 0.5)}


def rms(values):
    return f"{np.sqrt(np.mean(np.square(values))):.2f}"


def gaussians(shape, centers, height, widths):
    canvas = np.zeros(shape)
    for center, width in zip(centers, widths, strict=True):
        window = around(center, 8 * width, shape)
        axes = (np.r_[span] - c for span, c in zip(window, center, strict=True))
        profiles = [np.exp(-((axis / width) ** 2) / 2) for axis in axes]
        canvas[window] += height * reduce(np.multiply.outer, profiles)
    return canvas


def around(center, reach, shape):
    ends = np.round([center - reach, center + reach + 1]).astype(int).clip(0, shape)
    return tuple(map(slice, *ends))


def simulate(rng, field, kind, height):
    """The data, the true centres and widths, and the rows that match them."""
    shape, sigma, step, correlation = FIELDS[field]
    at, noise = scattered(rng, shape, step, 3), rng.normal(size=shape)
    if kind == "pairs":
        turns = rng.normal(size=at.shape)
        at = np.r_[
            at, at + 3.3 * sigma * turns / np.linalg.norm(turns, axis=1)[:, None]
        ]
    if kind == "correlated":
        for axis in range(len(shape)):
            noise = lfilter([1], [1, -correlation], noise, axis)
    widths = sigma * rng.uniform(0.85, 1.2, len(at))
    data = gaussians(shape, at, height, widths) + noise / noise.std()
    rows = detect(data, sigma)
    i, j = match_positions(at, rows, sigma)
    return data, at[i], widths[i], rows[j], f"{len(i)} of {len(at)}"


def errors():
    rng, lines = np.random.default_rng(0), []
    for field in FIELDS:
        for kind in ("white", "correlated", "pairs"):
            for height in (8, 200):
                data, at, widths, rows, found = simulate(rng, field, kind, height)
                area = height * (np.sqrt(2 * np.pi) * widths) ** data.ndim
                pulls = [(rows["position_0"] - at[:, 0]) / rows["error_0"]]
                for name, true in [
                    ("amplitude", height),
                    ("sigma", widths),
                    ("area", area),
                ]:
                    pulls.append((rows[name] - true) / rows[f"{name}_error"])
                lines.append([f"{field}, {kind}", height, found, *map(rms, pulls)])
    header = ["data", "height", "found", "position", "amplitude", "sigma", "area"]
    publish("accuracy.md", "errors", table(header, lines))


def fitted_center(data, center, height, width):
    """By `curve_fit`: a Gaussian on an offset, started at the truth."""

    def model(grid, offset, height, width, *center):
        return offset + height * np.exp(-(((grid.T - center) / width) ** 2).sum(1) / 2)

    window = around(center, 4 * width, data.shape)
    grid = np.mgrid[window].reshape(data.ndim, -1)
    return curve_fit(model, grid, data[window].ravel(), [0, height, width, *center])[0][
        3:
    ]


def positions():
    rng, lines = np.random.default_rng(1), []
    for field in FIELDS:
        for height in (8, 30, 200):
            ours, peer = [], []
            for _ in range(3):
                data, at, widths, rows, _ = simulate(rng, field, "white", height)
                snr = height * (np.sqrt(np.pi) * widths) ** (data.ndim / 2)
                bound = np.sqrt(2) * widths / snr
                centers = [
                    fitted_center(data, center, height, width)[0]
                    for center, width in zip(at, widths, strict=True)
                ]
                ours.extend((rows["position_0"] - at[:, 0]) / bound)
                peer.extend((centers - at[:, 0]) / bound)
            lines.append([field, height, rms(ours), rms(peer)])
    header = ["error over the Cramér-Rao bound", "height", "`detect`", "`curve_fit`"]
    publish("accuracy.md", "positions", table(header, lines))


def spitzer(catalogue):
    def agreement(found, flux):
        i, j = match_positions(catalogue["coords"], found, 1.5)
        with np.errstate(invalid="ignore"):
            offsets = 2.5 * np.log10(flux[j] / catalogue["flux"][i])
        scatter = median_abs_deviation(
            np.nan_to_num(offsets, nan=np.inf), scale="normal"
        )
        return f"{len(i)} of {len(catalogue['flux'])}, to {scatter:.3f} mag"

    image = fits.getdata(DATA / "measure" / "spitzer.fits").astype(float)
    rows = detect(image, 0.9)
    background = sep.Background(image)
    image -= background
    stars = sep.extract(image, 3, err=background.globalrms)
    flux = sep.sum_circle(image, stars["x"], stars["y"], 3)[0]
    peer = agreement(np.c_[stars["y"], stars["x"]], flux)
    return ["Spitzer stars", agreement(rows, rows["area"]), f"sep: {peer}"]


def lactose(runs):
    def model(t, area, center, sigma, tail, offset, slope):
        return area * exponnorm.pdf(t, tail, center, sigma) + offset + slope * t

    ours, peer, count, t = [], [], 0, np.arange(runs.shape[1])
    for run in runs:
        ends = np.r_[t[:50], t[-50:]]
        slope, offset = np.polyfit(ends, run[ends], 1)
        total = np.sum(run - offset - slope * t)
        rows = detect(run)
        count += len(rows)
        ours.append(rows["area"].max(initial=0) / total - 1)
        start = total, run.argmax(), 15, 1, offset, slope
        peer.append(curve_fit(model, t, run, start)[0][0] / total - 1)
    ours, peer = (f"areas {min(off):+.1%} to {max(off):+.1%}" for off in (ours, peer))
    rows = f"{count} rows in {len(runs)} runs"
    return ["lactose", f"{rows}, {ours}", f"`curve_fit`: {peer}"]


def microlensing(name, event):
    rows = detect(event["flux"], noise=event["error"], coordinate=event["time"])
    widths = ", ".join(f"{sigma:.1f}" for sigma in rows["sigma"])
    return [f"microlensing, {name}", f"{len(rows)} row(s), of sigma {widths} days", ""]


def real():
    data = real_data("measure/*.npz")
    lines = [spitzer(data["spitzer"]), lactose(data["lactose"]["signal"])]
    lines.append(light_curves(data["frames"]))
    lines += [microlensing(name, data[name]) for name in ("ob05086", "ob03235")]
    publish("accuracy.md", "measured", table(["data", "skshape", "peer"], lines))


def shapes(count=400):
    rng, shape, lines = np.random.default_rng(2), (200 * count,), []
    templates = {name: name for name in ("gaussian", "lorentzian")}
    for height in (5, 8, 15, 60):
        at, is_lorentzian = scattered(rng, shape, 200, 10), rng.random(count) < 0.5
        clean = paint(shape, at[is_lorentzian], height, 4, lorentz)
        clean += gaussians(shape, at[~is_lorentzian], height, [4] * sum(~is_lorentzian))
        rows = detect(rng.normal(clean), 4, template=templates)
        i, j = match_positions(at, rows, 4)
        is_right = (rows["shape"][j] == "lorentzian") == is_lorentzian[i]
        shares = is_right.mean(), rows["shape_probability"][j].mean()
        lines.append([height, f"{len(i)} of {count}", *(f"{s:.3f}" for s in shares)])
    header = [
        "height",
        "found",
        "share with the right shape",
        "mean `shape_probability`",
    ]
    publish("accuracy.md", "shapes", table(header, lines))


def known_positions(sigma=1.5, height=10):
    rng, shape = np.random.default_rng(3), (1988, 1988)
    at = scattered(rng, shape, 14, 2)
    image = rng.normal(gaussians(shape, at, height, [sigma] * len(at)))
    true = height * 2 * np.pi * sigma**2

    def ours():
        return measure(image, at, sigma)["area"]

    def apertures():
        rest = image - sep.Background(image)
        return sep.sum_circle(rest, at[:, 1], at[:, 0], 3 * sigma)[0]

    def fit_each():
        model = CircularGaussianSigmaPRF(sigma=np.sqrt(sigma**2 - 1 / 12))
        model.x_0.fixed = model.y_0.fixed = True
        places = Table({"x": at[:, 1], "y": at[:, 0]})
        photometry = PSFPhotometry(model, 11, aperture_radius=3 * sigma)
        return np.asarray(photometry(image, init_params=places)["flux_fit"])

    seconds, of_apertures = race(ours, apertures, rounds=2)
    fitted, of_fits = timed(fit_each)
    lines = [
        [
            name,
            f"{1e6 * time / len(at):.0f}",
            f"{time / seconds:.2f}x",
            f"{flux.mean() / true:.3f}",
            f"{flux.std() / true:.3f}",
        ]
        for name, time, flux in [
            ("`measure`", seconds, ours()),
            ("photutils' `PSFPhotometry`", of_fits, fitted),
            ("sep's apertures", of_apertures, apertures()),
        ]
    ]
    header = [
        f"{len(at):,} spots",
        "µs a spot",
        "time over `measure`'s",
        "flux over the true one",
        "scatter",
    ]
    publish("performance.md", "known positions", table(header, lines))


def light_curves(data):
    frames, at = data["frames"].astype(float), data["coords"]

    def scatter(flux):
        flux = flux / np.median(flux, axis=0)
        return np.median((flux / np.median(flux, axis=1, keepdims=True)).std(axis=0))

    def aperture(frame, radius):
        rest = frame - sep.Background(frame)
        x, y, _ = sep.winpos(rest, at[:, 1], at[:, 0], 1.0)
        return sep.sum_circle(rest, x, y, radius)[0]

    rows = measure(frames, at, 1.0, vary=("position", "common_width"))
    peer = min(
        scatter([aperture(f, radius) for f in frames]) for radius in (2, 3, 4, 5)
    )
    stated = np.median(rows["area_error"] / rows["area"])
    ours = f"scatter {scatter(rows['area']):.2%}, stated error {stated:.2%}"
    return ["light curves", ours, f"sep: scatter {peer:.2%}"]


if __name__ == "__main__":
    run_parts(errors, positions, shapes, real, known_positions)
