"""`detect` on real data and on simulations, beside its peers."""

import sys
import warnings
from functools import partial

import numpy as np
from photutils.detection import DAOStarFinder
from scipy.ndimage import gaussian_filter
from scipy.signal import find_peaks, lfilter
from skimage.feature import blob_log
from threadpoolctl import threadpool_limits
from wfdb.processing import xqrs_detect

from skshape import TemplateDetector, detect
from skshape.datasets import make_five_peaks, make_image
from skshape.metrics import match_positions
from skshape.templates import gaussian

from common import publish, race, real_data, table, timed

BEATS = {"sign": "both", "min_distance": 72, "min_amplitude": "auto"}
FWHM = 2.355


def f1(pairs, tolerance):
    """F1 pooled over pairs of true and found positions."""
    matched = sum(len(match_positions(*pair, tolerance)[0]) for pair in pairs)
    return f"{2 * matched / sum(len(true) + len(found) for true, found in pairs):.3f}"


def beat_f1(records, found):
    def scored(positions, flutter):
        inside = (flutter[:, :1] <= positions) & (positions <= flutter[:, 1:])
        return positions[~inside.any(axis=0)]

    pairs = zip(records, found, strict=True)
    return f1(
        [
            [scored(p, r["flutter"].reshape(-1, 2)) for p in (r["beats"], beats)]
            for r, beats in pairs
        ],
        54,
    )


def dao(image, threshold, sigma=1.5):
    stars = DAOStarFinder(threshold, FWHM * sigma)(image)
    return (
        np.empty((0, 2))
        if stars is None
        else np.column_stack([stars["y_centroid"], stars["x_centroid"]])
    )


def heartbeats():
    records = list(real_data("ecg/*.npz").values())
    signals = [record["signal"] for record in records]
    detect(signals[0], 4, **BEATS)
    ours, peers, seconds = [], [], np.zeros(2)
    for x in signals:
        found, our_time = timed(partial(detect, x, 4, **BEATS))
        beats, peer_time = timed(
            partial(xqrs_detect, (x - x.mean()) / 200, 360, verbose=False)
        )
        ours.append(found["position_0"])
        peers.append(beats)
        seconds += our_time, peer_time

    slower = seconds[1] / seconds[0]

    learned = [None] * len(records)
    for half in (0, 1):
        detector = TemplateDetector(4, **BEATS, tolerance=54)
        detector.fit(signals[half::2], [record["beats"] for record in records[half::2]])
        learned[1 - half :: 2] = detector.predict(signals[1 - half :: 2])
    return [
        [
            "heartbeats",
            f"F1 {beat_f1(records, ours)}",
            f"XQRS {beat_f1(records, peers)}, in {slower:.1f}x the time",
        ],
        [
            "the same, `TemplateDetector` on held-out records",
            f"F1 {beat_f1(records, learned)}",
            "",
        ],
    ]


def spots():
    rows = []
    for name, data in real_data("spots/*.npz").items():
        image, true = data["image"], data["coords"]
        noise = 1.4826 * np.median(abs(image - np.median(image)))
        blobs, *tuned = (
            f1([(true, blob_log(image / image.max(), 1.5, 1.5, 1, level)[:, :2])], 3)
            for level in np.geomspace(0.2, 0.02, 20)  # the first is its default
        )
        stars = dao(image - np.median(image), 5 * noise)
        peers = f"`DAOStarFinder` {f1([(true, stars)], 3)}, "
        peers += f"`blob_log` {blobs}, or {max(tuned)} if tuned on the labels"
        rows.append(
            [
                name,
                f"F1 {f1([(true, detect(image, 1.5, min_amplitude='auto'))], 3)}",
                peers,
            ]
        )

        cut = image.shape[1] // 2
        halves = [image[:, :cut], image[:, cut:]]
        truths = [true[true[:, 1] < cut], true[true[:, 1] >= cut] - (0, cut)]
        detector, pairs = TemplateDetector(1.5, min_amplitude="auto", tolerance=3), []
        for train, test in [(0, 1), (1, 0)]:
            detector.fit([halves[train]], [truths[train]])
            pairs.append((truths[test], detector.detect(halves[test])))
        rows.append(
            [
                "the same, `TemplateDetector` on the held-out half",
                f"F1 {f1(pairs, 3)}",
                "",
            ]
        )
    return rows


def spectra():
    counts = np.zeros((2, 3), int)
    for data in real_data("raman/*.npz").values():
        shift, y = data["shift"], data["counts"]
        noise = 1.4826 * np.median(abs(np.diff(y))) / 2**0.5
        ours = detect(y, 5 / np.median(np.diff(shift)))["position_0"]
        for row, found in zip(
            counts, [ours, find_peaks(y, prominence=8 * noise)[0]], strict=True
        ):
            lines = np.interp(found, np.arange(len(y)), shift)
            matched, _ = match_positions(data["lines"], lines, 8)
            row += (
                len(matched),
                len(data["lines"]),
                np.sum((lines > 1850) & (lines < 2500)),
            )
    ours, peer = ("{} of {}, and {} in the empty band".format(*row) for row in counts)
    return [["spectral lines", ours, f"`find_peaks` at 8 noise levels: {peer}"]]


def real():
    signal, true, _ = make_five_peaks()
    rows = []
    for name, sigma in [
        ("five peaks, given sigma", 150**0.5),
        ("five peaks, no sigma", None),
    ]:
        found = detect(signal, sigma)["position_0"]
        error = abs(found[:, None] - true).min(axis=1).max()
        rows.append([name, f"{len(found)} found, within {error:.1f} samples", ""])
    rows += heartbeats() + spots() + spectra()
    publish("accuracy.md", "detection", table(["data", "skshape", "peers"], rows))


def false_alarms():
    rng = np.random.default_rng(0)
    white = partial(rng.normal, 0, 1)
    kinds = {
        "white": white,
        "AR(1), 0.95": lambda shape: lfilter([1], [1, -0.95], white(shape)),
        "Poisson, 5": partial(rng.poisson, 5),
        "growing 5x": lambda shape: white(shape) * np.linspace(1, 5, shape[-1]),
        "smoothed by 2": lambda shape: gaussian_filter(white(shape), 2),
        "Poisson, 0.1": partial(rng.poisson, 0.1),
    }
    rows = []
    for shape, sigma in [
        ((2000,), 4),
        ((100_000,), 4),
        ((512, 512), 1.5),
        ((48, 64, 64), 1.5),
    ]:
        means = [
            np.mean(
                [len(detect(kind(shape), sigma, false_alarms=1)) for _ in range(40)]
            )
            for kind in kinds.values()
        ]
        rows.append(["x".join(map(str, shape)), *(f"{mean:.1f}" for mean in means)])
    publish(
        "accuracy.md",
        "false alarms",
        table(["detections with `false_alarms=1`", *kinds], rows),
    )


def sensitivity():
    """Each peer's threshold is set so that it finds as much in pure noise as we do."""
    levels, rows, rng = [3, 4, 5, 6, 7, 8, 10, 30, 100], [], np.random.default_rng(0)

    def prominent(x, threshold):
        return find_peaks(x, prominence=threshold, wlen=65)[0]

    def filtered(x, threshold):
        band = gaussian_filter(x, 4) - gaussian_filter(x, 20)
        return find_peaks(band, threshold / 10)[0]

    in_signals = {
        "`find_peaks`, by prominence": prominent,
        "`find_peaks` after a band-pass": filtered,
    }
    for shape, sigma, peers in [
        ((200_000,), 4, in_signals),
        ((700, 700), 1.5, {"`DAOStarFinder`": dao}),
    ]:
        tools = {
            "`detect`": lambda x, _, sigma=sigma: detect(x, sigma, false_alarms=1),
            **peers,
        }
        blanks, peak = (
            rng.normal(size=(12, *shape)),
            gaussian((41,) * len(shape), sigma),
        )
        allowed = sum(len(tools["`detect`"](x, None)) for x in blanks)
        cases = [
            make_image(shape, 400, sigma=sigma, amplitude=(a, a), random_state=0)[:2]
            for a in np.divide(levels, np.linalg.norm(peak))
        ]
        for name, tool in tools.items():
            low, high = 1.0, 12.0
            for _ in range(10 * (name in peers)):
                middle = (low + high) / 2
                too_many = sum(len(tool(x, middle)) for x in blanks) > allowed
                low, high = (middle, high) if too_many else (low, middle)
            recall = [
                len(match_positions(true, tool(x, high), 2 * sigma)[0]) / 400
                for x, true in cases
            ]
            rows.append(
                [f"{len(shape)}-D recall, {name}", *(f"{r:.2f}" for r in recall)]
            )

        errors = []
        for level, (x, true) in zip(levels, cases, strict=True):
            found = detect(x, sigma)
            i, j = match_positions(true, found, 2 * sigma)
            bound = 2**0.5 * sigma / level
            errors.append(
                f"{np.std(found['position_0'][j] - true[i, 0]) / bound:.2f}"
                if level >= 10
                else ""
            )
        rows.append(
            [f"{len(shape)}-D position error over the Cramer-Rao bound", *errors]
        )
    publish(
        "accuracy.md",
        "sensitivity",
        table(["amplitude in standard errors", *levels], rows),
    )


def speed():
    rows = []
    for side, n_spots in [
        (1024, 1250),
        (2048, 0),
        (2048, 5000),
        (2048, 20_000),
        (4096, 20_000),
    ]:
        image = make_image((side, side), n_spots, amplitude=(5, 20), random_state=0)[
            0
        ].astype("f4")
        blobs = partial(blob_log, image, 1.5, 1.5, 1, threshold=1.5)
        ours, *peers = race(
            partial(detect, image, 1.5), partial(dao, image, 4), blobs, rounds=3
        )
        rows.append(
            [
                f"{side}x{side}, {n_spots:,} spots",
                f"{ours * 1e3:.0f}",
                *(f"{t / ours:.1f}x" for t in peers),
            ]
        )
    header = [
        "`detect(image, 1.5)`",
        "ms",
        "speed over `DAOStarFinder`",
        "over `blob_log` at one sigma",
    ]
    publish("performance.md", "detection", table(header, rows))


def main():
    warnings.filterwarnings("ignore", module="photutils")
    with threadpool_limits(1):
        for part in (false_alarms, sensitivity, speed, real):
            if part.__name__ in sys.argv or not set(sys.argv[1:]) - {"--write"}:
                part()


if __name__ == "__main__":
    main()
