"""The speed of `detect`, `measure` and `TemplateDetector`, beside their peers."""

import tracemalloc
import warnings
from contextlib import suppress
from functools import partial

import numpy as np
import sep
from photutils.detection import DAOStarFinder
from photutils.psf import CircularGaussianPRF, PSFPhotometry, SourceGrouper
from scipy.ndimage import gaussian_filter
from scipy.optimize import curve_fit
from scipy.signal import find_peaks
from skimage.feature import blob_log

from skshape import TemplateDetector, detect, measure
from skshape.templates import gaussian

from common import machine, publish, race, run_parts, table, timed

FWHM = 2.355
rng = np.random.default_rng(1)


def field(shape, count, sigma=1.5):
    """Float32 Gaussians from 5 to 50 noise levels high, and where they are."""
    at, clean = rng.integers(0, shape, (count, len(shape))), np.zeros(shape)
    volume = (np.sqrt(2 * np.pi) * sigma) ** len(shape)
    clean[tuple(at.T)] = volume * rng.uniform(5, 50, count)
    return rng.normal(gaussian_filter(clean, sigma)).astype("f4"), at


def dao(image):
    return DAOStarFinder(3, FWHM * 1.5)(image)


def extract(image):
    return sep.extract(image - sep.Background(image), 1.5, err=1.0)


def find_and_fit_stars(image):
    """photutils' way to what `detect` does: overlapping stars are fitted together."""
    model = CircularGaussianPRF(fwhm=FWHM * 1.5)
    model.fwhm.fixed = False
    finder, grouper = DAOStarFinder(3, FWHM * 1.5), SourceGrouper(8)
    return PSFPhotometry(model, 11, finder=finder, grouper=grouper, aperture_radius=4)(
        image
    )


def fit_lines(signal, peaks):
    def line(x, amplitude, center, sigma, level):
        return amplitude * np.exp(-(((x - center) / sigma) ** 2) / 2) + level

    for at in peaks:
        x = np.arange(max(at - 16, 0), min(at + 17, len(signal)))
        with suppress(RuntimeError):  # it did not converge
            curve_fit(line, x, signal[x], [signal[at], at, 4, 0])


def find_and_fit_lines(signal):
    fit_lines(signal, find_peaks(gaussian_filter(signal, 2), prominence=3)[0])


def log_at(sigma):
    return partial(
        blob_log, min_sigma=sigma, max_sigma=sigma, num_sigma=1, threshold=1.5
    )


def row(name, ours, peer_name, peer, records, rounds=3):
    """The milliseconds that we take for one record, and our speed over the peer's."""
    times = race(*(lambda f=f: [*map(f, records)] for f in (ours, peer)), rounds=rounds)
    return [
        name,
        f"{1e3 * times[0] / len(records):,.0f}",
        peer_name,
        f"{times[1] / times[0]:.2f}x",
    ]


def detection():
    sep.set_extract_pixstack(2048**2)
    cells = 40.0 * (gaussian_filter(rng.normal(size=(500, 500)), 25) > 0)
    in_cells = (field(cells.shape, 80)[0] + gaussian_filter(cells, 1.5)).astype("f4")
    any_width = partial(
        blob_log, max_sigma=16, num_sigma=9, threshold=1.5, log_scale=True
    )
    three_widths = partial(blob_log, max_sigma=2, num_sigma=3, threshold=3)
    by_hand, finder = "`find_peaks` and `curve_fit`", "`DAOStarFinder`"

    def fields(*args, copies=1):
        return [field(*args)[0] for _ in range(copies)]

    stars = fields((2048, 2048), 5000)
    cases = [
        ("2048x2048, no spots", 1.5, finder, dao, fields((2048, 2048), 0)),
        ("2048x2048, 5,000 spots", 1.5, finder, dao, stars),
        ("the same", 1.5, "sep", extract, stars),
        ("2048x2048, 20,000 spots", 1.5, finder, dao, fields((2048, 2048), 20_000)),
        (
            "1024x1024, 1,250 spots",
            1.5,
            "`PSFPhotometry`",
            find_and_fit_stars,
            fields((1024, 1024), 1250),
        ),
        ("64x64, 10 spots", 1.5, finder, dao, fields((64, 64), 10, copies=30)),
        ("500x500, 80 spots in cells", 1.5, "`blob_log`", three_widths, [in_cells]),
        (
            "1200x1200, 200 blobs of sigma 12",
            12,
            "`blob_log`",
            log_at(12),
            fields((1200, 1200), 200, 12),
        ),
        (
            "512x512, 100 blobs, no `sigma`",
            None,
            "`blob_log`",
            any_width,
            fields((512, 512), 100, 5),
        ),
        (
            "40x160x160, 250 spots",
            1.5,
            "`blob_log`",
            log_at(1.5),
            fields((40, 160, 160), 250),
        ),
        (
            "64x64x64, a blob of sigma 8",
            8,
            "`blob_log`",
            log_at(8),
            fields((64, 64, 64), 1, 8),
        ),
        (
            "1,000 samples, 5 lines",
            4,
            by_hand,
            find_and_fit_lines,
            fields((1000,), 5, 4, copies=30),
        ),
        (
            "a million samples, 5,000 lines",
            4,
            by_hand,
            find_and_fit_lines,
            fields((10**6,), 5000, 4),
        ),
    ]
    rows = [
        row(name, partial(detect, sigma=sigma), *peer, rounds=2)
        for name, sigma, *peer in cases
    ]
    header = ["`detect`", "ms", "peer", "speed over the peer"]
    text = f"{table(header, rows)}\n\n{machine('photutils', 'sep', 'scikit-image')}"
    publish("performance.md", "detection", text)


def others():
    """Each beside `detect` on the same records."""
    rows = []
    for name, shape, count, sigma, copies in [
        ("1,000 samples, 5 lines", (1000,), 5, 4, 30),
        ("64x64, 10 spots", (64, 64), 10, 1.5, 30),
        ("1024x1024, 1,250 spots", (1024, 1024), 1250, 1.5, 1),
    ]:
        X, y = zip(*(field(shape, count, sigma) for _ in range(copies)), strict=True)
        learner = TemplateDetector(sigma, tolerance=2)
        search, *times = race(
            lambda X=X, sigma=sigma: [detect(x, sigma) for x in X],
            lambda X=X, y=y, sigma=sigma: [
                measure(*each, sigma) for each in zip(X, y, strict=True)
            ],
            partial(learner.fit, X, y),
            partial(learner.predict, X),
            rounds=2,
        )
        rows.append(
            [name, *(f"{1e3 * t / copies:,.0f} ms, {t / search:.1f}x" for t in times)]
        )
    header = [
        "a record, and its time over `detect`'s",
        "`measure`",
        "`TemplateDetector.fit`",
        "its `predict`",
    ]
    publish("performance.md", "beside detect", table(header, rows))


def cost(data, sigma):
    """Seconds and, in a run of its own, the most MB that the search holds."""
    tracemalloc.start()
    detect(data, sigma)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return min(timed(partial(detect, data, sigma))[1] for _ in range(2)), peak / 1e6


def growth():
    def one_peak(shape, sigma):
        return rng.normal(20 * gaussian(shape, sigma)), sigma

    def spots(shape, count):
        return field(shape, count)[0], 1.5

    cases = {
        "1024x1024 with 1,250 spots; ten times both": (
            spots((1024, 1024), 1250),
            spots((5120, 2048), 12_500),
        ),
        "512x512 with 2,500 spots; ten times both": (
            spots((512, 512), 2500),
            spots((2560, 1024), 25_000),
        ),
        "a million samples, sigma 4; sigma 40,000": (
            one_peak((10**6,), 4),
            one_peak((10**6,), 40_000),
        ),
        "1024x1024, sigma 2; sigma 100": (
            one_peak((1024, 1024), 2),
            one_peak((1024, 1024), 100),
        ),
        "100x100x100, sigma 2; sigma 20": (
            one_peak((100,) * 3, 2),
            one_peak((100,) * 3, 20),
        ),
    }
    detect(*spots((256, 256), 600))
    rows = []
    for name, pair in cases.items():
        (first, low), (second, high) = (cost(*each) for each in pair)
        rows.append([name, f"{second / first:.1f}x", f"{low:.0f}; {high:.0f}"])
    header = ["two inputs", "time of the second over the first", "peak MB"]
    publish("performance.md", "detection growth", table(header, rows))


def threads():
    image = field((4096, 4096), 10_000)[0]
    one, two = race(*(partial(detect, image, 1.5, n_jobs=n) for n in (1, 2)), rounds=2)
    text = f"On 4096x4096 with 10,000 spots, `n_jobs=2` is {one / two:.2f}x as fast."
    publish("performance.md", "detection threads", text)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    run_parts(detection, others, growth, threads)
