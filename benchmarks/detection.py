"""`detect` on whole records and in pure noise, beside its peers."""

import warnings
from functools import partial
from time import process_time

import numpy as np
from photutils.detection import DAOStarFinder
from scipy.ndimage import gaussian_filter
from scipy.signal import find_peaks, lfilter
from wfdb.processing import xqrs_detect

from skshape import detect
from skshape.datasets import make_five_peaks, make_image
from skshape.metrics import match_positions
from skshape.templates import gaussian

from common import publish, real_data, run_parts, table, timed
from scorecard import white_noise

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
    detect(records[0]["signal"][:20_000], 4, **BEATS)
    ours, peers, seconds = [], [], np.zeros(2)
    for x in (record["signal"] for record in records):
        found, our_time = timed(partial(detect, x, 4, **BEATS), process_time)
        peer = partial(xqrs_detect, (x - x.mean()) / 200, 360, verbose=False)
        beats, peer_time = timed(peer, process_time)
        ours.append(found["position_0"])
        peers.append(beats)
        seconds += our_time, peer_time
    slower = seconds[1] / seconds[0]
    peer = f"XQRS {beat_f1(records, peers)}, in {slower:.2f}x the time"
    return [["heartbeats", f"F1 {beat_f1(records, ours)}", peer]]


def spectra():
    counts = np.zeros((2, 3), int)
    for data in real_data("raman/*.npz").values():
        shift, y = data["shift"], data["counts"]
        noise = white_noise(y)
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
    rows += heartbeats() + spectra()
    publish("accuracy.md", "detection", table(["data", "skshape", "peers"], rows))


def false_alarms(draws=20):
    rng = np.random.default_rng(0)
    white = partial(rng.normal, 0, 1)
    kinds = {
        "white": white,
        "AR(1), 0.95": lambda shape: lfilter([1], [1, -0.95], white(shape)),
        "smoothed by 2 samples": lambda shape: gaussian_filter(white(shape), 2),
        "growing 5x": lambda shape: white(shape) * np.linspace(1, 5, shape[-1]),
        "counts, 5 a sample": partial(rng.poisson, 5),
        "counts, 0.01 a sample": partial(rng.poisson, 0.01),
        "clipped at its mean": lambda shape: white(shape).clip(0),
        "rounded to 2.5 noise levels": lambda shape: np.round(white(shape) / 2.5),
        "heavy-tailed: Student's t, 3": partial(rng.standard_t, 3),
    }
    sigmas = {(2000,): 4, (50_000,): 4, (256, 256): 1.5, (24, 48, 48): 1.5}

    def count(kind, shape):
        tables = (
            detect(kind(shape), sigmas[shape], false_alarms=1) for _ in range(draws)
        )
        return f"{sum(map(len, tables)) / draws:.1f}"

    rows = [[name, *(count(kind, s) for s in sigmas)] for name, kind in kinds.items()]
    header = ["detections with `false_alarms=1`", *map(dimensions, sigmas)]
    publish("accuracy.md", "false alarms", table(header, rows))


def sensitivity():
    """Each peer's threshold is set so that it finds as much in pure noise as we do."""
    levels, rows, rng = [3, 4, 5, 6, 7, 8, 10, 30], [], np.random.default_rng(0)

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
    publish(
        "accuracy.md",
        "sensitivity",
        table(["amplitude in standard errors", *levels], rows),
    )


def dimensions(shape):
    return "x".join(map(str, shape))


if __name__ == "__main__":
    warnings.filterwarnings("ignore", module="photutils")
    run_parts(false_alarms, sensitivity, real)
